"""`GateTransport` under the real SDK: every kind of check, in any thread, however it is left."""

import asyncio
import contextvars
import gc
import os
import signal
import subprocess
import sys
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from holdback import Gate, Limits, Scanner, Verdict
from holdback.httpx2 import AsyncGateTransport, GateTransport
from holdback.routing import Choice
from holdback.stores import MemoryStore
from http_kit import BLOCKED, JSON, POLICY, REDACTED, SSE, chat_body, chat_stream, wait_until
from sdk_calls import PROMPT, openai
from ways_in import CHAT, httpx2

SENTENCES = "One is fine. ", "Ask Ann. ", f"See {REDACTED}."
APPROVED = "One is fine. Ask Ann. See [ticket]."
OPENING = chat_stream("One ", "two ", "three ")[:4]


def audited(**options):
    records = []
    return Gate(POLICY, audit=records.append, **options), records


def reasons(records):
    return [record["reason"] for record in records]


def is_idle(gate):
    return (gate.open_streams, gate.buffered_bytes) == (0, 0)


def sdk(upstream, gate, **options):
    http = httpx2.Client(transport=GateTransport(gate, **options))
    return openai.OpenAI(base_url=upstream.url, api_key="none", http_client=http, max_retries=0)


def start(client):
    return client.chat.completions.create(model="m", messages=PROMPT, stream=True)


def text_of(chunks):
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


def in_style(style, function):
    async def later(argument):
        await asyncio.sleep(0)
        return function(argument)

    return later if style == "async" else function


def allow(_candidate):
    return Verdict.allow()


@pytest.mark.parametrize("style", ["plain", "async"])
@pytest.mark.parametrize("when", ["blocking", "parallel", "final"])
def test_scanners(upstream, when, style):
    def gated(function):
        return audited(unit="sentence", scanners=[Scanner(in_style(style, function), when=when)])

    upstream.plays(*chat_stream(*SENTENCES))
    with sdk(upstream, gated(allow)[0]) as client:
        assert text_of(start(client)) == APPROVED
    gate, records = gated(lambda c: Verdict.deny() if "Ann" in c.text else Verdict.allow())
    with sdk(upstream, gate) as client, pytest.raises(openai.APIError, match="not be released"):
        text_of(start(client))
    assert [(r["reason"], r["retract"]) for r in records] == [("blocked", True)]
    assert is_idle(gate)


@pytest.mark.parametrize("style", ["plain", "async"])
def test_every_callback_runs_in_the_callers_context(upstream, style):
    user, seen, store = contextvars.ContextVar("user"), {}, MemoryStore()

    def noting(name, result):
        return in_style(style, lambda _: seen.update({name: user.get()}) or result)

    scanner = Scanner(noting("scanner", Verdict.redact([(0, 3, "It")])))
    gate = Gate(
        POLICY,
        unit="answer",
        scanners=[scanner],
        authorize=noting("authorizer", True),
        audit=noting("audit", None),
        store=store,
    )
    upstream.plays(*chat_stream(*SENTENCES))
    user.set("u1")
    with sdk(upstream, gate, choose=noting("choose", Choice(recipient="u1"))) as client:
        chunks = start(client)
        assert text_of(chunks) == "It" + APPROVED[3:]
    assert seen == dict.fromkeys(["choose", "authorizer", "scanner", "audit"], "u1")
    attempt_id = chunks.response.headers["holdback-attempt-id"]
    assert b"[ticket]" in asyncio.run(gate.derive(scanners=[]).replay(attempt_id, recipient="u1"))


def test_an_authorizer_and_an_input_gate_refuse_before_the_upstream_call(upstream):
    upstream.plays(*chat_stream("Hi"))
    denying = Gate(POLICY, unit="answer", scanners=[Scanner(lambda _: Verdict.deny())])
    for gate, prompts in [(Gate(POLICY, authorize=lambda _: False), None), (Gate(POLICY), denying)]:
        refused = pytest.raises(openai.PermissionDeniedError)
        with sdk(upstream, gate, input_gate=prompts) as client, refused:
            start(client)
    assert upstream.seen == []


def test_a_shadow_gate_with_a_slow_scanner_delays_nothing(upstream):
    go_on = threading.Event()
    scanner = Scanner(lambda _: go_on.wait() and Verdict.deny())
    gate, records = audited(unit="sentence", scanners=[scanner], shadow=True)
    upstream.plays(*chat_stream("One. ", "Two. ", BLOCKED))
    with sdk(upstream, gate) as client:
        chunks = start(client)
        assert text_of(next(chunks) for _ in range(4)) == "One. Two. " + BLOCKED
        go_on.set()
        text_of(chunks)
    assert [(r["reason"], r["denied_by"]) for r in records] == [("blocked", "lambda")]
    assert is_idle(gate)


@pytest.mark.parametrize(
    "options", [{}, {"shadow": True}, {"scanners": [Scanner(allow, when="final")]}], ids=str
)
def test_chunks_do_not_need_the_background_loop(upstream, options):
    entered, go_on = threading.Event(), threading.Event()

    async def jam(_request):
        entered.set()
        go_on.wait(20)

    upstream.plays(*chat_stream(*["word "] * 100))
    with sdk(upstream, Gate(POLICY), choose=jam) as other, ThreadPoolExecutor() as pool:
        jammed = pool.submit(lambda: text_of(start(other)))
        entered.wait()
        with sdk(upstream, Gate(POLICY, **options)) as client:
            chunks = start(client)
            assert text_of(next(chunks) for _ in range(101)) == "word " * 100
            assert not jammed.done()
            go_on.set()
            text_of(chunks)


def test_threads_and_a_loop_share_one_gate(upstream):
    gate, records = audited(unit="sentence", scanners=[Scanner(allow, when="parallel")])
    upstream.plays(*chat_stream(*SENTENCES))

    async def asynchronously():
        http = httpx2.AsyncClient(transport=AsyncGateTransport(gate))
        async with openai.AsyncOpenAI(base_url=upstream.url, api_key="-", http_client=http) as ours:
            texts = [text_of([chunk async for chunk in await start(ours)]) for _ in range(10)]
        return [*texts, text_of(start(client))]  # also from a thread whose own loop is running

    with sdk(upstream, gate) as client, ThreadPoolExecutor(8) as pool:
        texts = pool.map(lambda _: text_of(start(client)), range(80))
        assert [*asyncio.run(asynchronously()), *texts] == [APPROVED] * 91
    assert reasons(records) == ["released"] * 91
    assert is_idle(gate)


@pytest.mark.parametrize("encoding", ["identity", "deflate"])
def test_a_response_outlives_its_thread_and_that_threads_loop(upstream, encoding):
    async def begin():
        chunks = start(client)
        return chunks, text_of([next(chunks), next(chunks)])

    events, packer = chat_stream(*SENTENCES), zlib.compressobj()
    if encoding == "deflate":
        events = [packer.compress(event) + packer.flush(zlib.Z_SYNC_FLUSH) for event in events]
        events.append(packer.flush())
    upstream.plays(*events, headers={**SSE, "content-encoding": encoding})
    with sdk(upstream, Gate(POLICY)) as client, ThreadPoolExecutor() as pool:
        response = client.with_streaming_response.chat.completions.create
        with response(model="m", messages=PROMPT, stream=True) as opened:
            assert b"[ticket]" in pool.submit(opened.read).result()
        chunks, first = pool.submit(asyncio.run, begin()).result()
        assert first + text_of(chunks) == APPROVED


@pytest.mark.parametrize("reads", [0, 3])
@pytest.mark.parametrize("is_kept", [True, False])
def test_an_abandoned_response_frees_its_slot_and_is_recorded(upstream, reads, is_kept):
    gate, records = audited(limits=Limits(total_timeout=0.5 if is_kept else 600))
    upstream.plays(*OPENING, threading.Event())
    with sdk(upstream, gate) as client:
        chunks = start(client)
        text_of(next(chunks) for _ in range(reads))
        assert gate.open_streams == 1
        if not is_kept:
            del chunks
            gc.collect()
        wait_until(lambda: records and is_idle(gate))
        if is_kept:
            with pytest.raises(openai.APIError):
                text_of(chunks)
    assert reasons(records) == ["timeout" if is_kept else "cancelled"]


def test_a_reader_alone_keeps_its_response_open(upstream):
    gate, records = audited()
    upstream.plays(*chat_stream(*SENTENCES))
    with GateTransport(gate) as transport:
        request = httpx2.Request("POST", upstream.url + CHAT, json={"stream": True})
        chunks = iter(transport.handle_request(request).stream)
        gc.collect()
        assert b"[ticket]" in b"".join(chunks)
    assert reasons(records) == ["released"]


def test_a_deadline_ends_the_attempt_while_the_caller_is_in_a_read(upstream):
    gate, records = audited(limits=Limits(idle_timeout=0.2))
    go_on = threading.Event()
    upstream.plays(*OPENING, go_on, *chat_stream("late ")[1:])
    with sdk(upstream, gate) as client, ThreadPoolExecutor() as pool:
        received = []
        reader = pool.submit(received.extend, start(client))
        wait_until(lambda: records and is_idle(gate))
        go_on.set()
        with pytest.raises(openai.APIError):
            reader.result()
    assert (reasons(records), text_of(received)) == (["timeout"], "One two three ")


@pytest.mark.parametrize("style", ["plain", "async"])
def test_a_hung_scanner_times_out(upstream, style):
    go_on = threading.Event()

    async def forever(_candidate):
        await asyncio.Event().wait()

    scanner = Scanner(forever if style == "async" else lambda _: go_on.wait())
    gate, records = audited(unit="answer", scanners=[scanner], limits=Limits(scanner_timeout=0.1))
    upstream.plays(chat_body("Hello"), headers=JSON)
    with sdk(upstream, gate) as client, pytest.raises(openai.APIStatusError, match="504"):
        client.chat.completions.create(model="m", messages=PROMPT)
    go_on.set()
    assert (reasons(records), is_idle(gate)) == (["timeout"], True)


@pytest.mark.skipif(os.name != "posix", reason="it sends a signal to a thread")
@pytest.mark.parametrize("shadow", [False, True])
@pytest.mark.parametrize("waits_for", ["headers", "a chunk", "a scanner"])
def test_keyboard_interrupt(upstream, waits_for, shadow):
    go_on = threading.Event()
    scanners = [Scanner(lambda _: go_on.wait(), when="final")]
    gate, records = audited(scanners=scanners, shadow=shadow, limits=Limits(scanner_timeout=30))
    scripts = {"headers": [go_on], "a chunk": [*OPENING, go_on], "a scanner": chat_stream("Hi")}
    upstream.plays(*scripts[waits_for])
    interrupt = threading.Timer(0.4, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with sdk(upstream, gate) as client:
        interrupt.start()
        with pytest.raises(KeyboardInterrupt):
            text_of(start(client))
        signal.signal(signal.SIGINT, handler)
        assert (reasons(records), is_idle(gate)) == (["cancelled"], True)
    go_on.set()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
def test_fork_and_exit(upstream):
    script = f"""
import os, sys, warnings, httpx2, openai
from holdback import Gate, Policy, Scanner, Verdict
from holdback.httpx2 import GateTransport

warnings.simplefilter("ignore", DeprecationWarning)
scanner = Scanner(lambda candidate: Verdict.allow(), when="final")
gate = Gate(Policy([]), scanners=[scanner], audit=lambda it: print(it["reason"], flush=True))

def start():
    http = httpx2.Client(transport=GateTransport(gate))
    client = openai.OpenAI(base_url={upstream.url!r}, api_key="none", http_client=http)
    return client.chat.completions.create(model="m", messages=[], stream=True)

list(start())
inherited, left_open = start(), start()
next(left_open)
if os.fork() == 0:
    list(start())
    try:
        next(inherited)
    except RuntimeError as error:
        print("refused" if "fork" in str(error) else error, flush=True)
    sys.exit()
assert os.wait()[1] == 0
list(inherited)
"""
    upstream.plays(*chat_stream("One ", "two"))
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert run.stdout.split() == ["released", "released", "refused", "released"]


def test_an_error_body_that_drips_is_cut_off(upstream):
    upstream.plays(*[b"x", 0.02] * 500, status=500)
    with httpx2.Client(
        transport=GateTransport(Gate(POLICY, limits=Limits(idle_timeout=0.3)))
    ) as http:
        assert http.post(upstream.url + CHAT, json={}).json()["error"]["reason"] == "upstream_error"
