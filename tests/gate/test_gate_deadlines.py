"""Deadlines hold against code that does not cooperate, and load stays bounded."""

import asyncio
import gc
import threading
import time
from collections import Counter
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest
from gate_kit import (
    HANG,
    POLICY,
    STOP,
    WHO,
    Script,
    allow,
    audited,
    chat,
    hang,
    is_idle,
    on_both_loops,
    other_tasks,
    read_text,
    read_wire,
    run_python,
    turns,
    until,
)
from holdback import Gate, Limits, Policy, Rule, Scanner, Verdict


def seconds_without_a_processor():
    """How long this thread has waited for its turn, which on a busy machine is not our delay."""
    statistics = Path("/proc/thread-self/schedstat")
    return int(statistics.read_text().split()[1]) / 1e9 if statistics.exists() else 0


class Stubborn:
    """Scanners that allow only once the test lets them go."""

    def __init__(self):
        self.let_go = threading.Event()
        self.threads = set()

    def plain(self, candidate):
        self.threads.add(threading.get_ident())
        self.let_go.wait()
        return Verdict.allow()

    async def deaf(self, candidate):
        while not self.let_go.is_set():
            with suppress(asyncio.CancelledError):
                await asyncio.sleep(0.25)
        return Verdict.allow()

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        self.let_go.set()
        await until(lambda: not other_tasks())


@pytest.mark.parametrize("kind", ["plain", "deaf"])
@on_both_loops
async def test_a_thousand_attempts_on_a_hung_scanner(kind):
    deadline = 0.5
    async with Stubborn() as stubborn:
        gate, records = audited(
            unit="answer",
            scanners=[Scanner(getattr(stubborn, kind))],
            limits=Limits(scanner_timeout=deadline, max_streams=800),
            max_workers=8,
        )
        threads = threading.active_count()
        gc.collect()  # or other tests' garbage may be collected on this one's time
        started = time.monotonic() - seconds_without_a_processor()
        results = await asyncio.gather(
            *(read_text(gate.text(Script("Hello.", STOP), **WHO)) for _ in range(1000))
        )
        elapsed = time.monotonic() - seconds_without_a_processor() - started
        print(f"{kind}: {elapsed:.2f} s")
        assert elapsed < deadline + 1
        assert threading.active_count() - threads <= 8
        assert {sent for sent, _ in results} == {""}
        assert Counter(error.reason for _, error in results) == {"timeout": 800, "overloaded": 200}
        assert is_idle(gate)

        # What hangs keeps its slot, so another attempt adds neither a thread nor a task.
        tasks = len(other_tasks())
        _, error = await read_text(gate.text(Script("Hello.", STOP)))
        assert error.reason == ("timeout" if kind == "plain" else "overloaded")
        assert len(stubborn.threads) <= 8
        assert len(other_tasks()) == tasks

    # The late verdicts changed nothing, and the gate has recovered.
    assert Counter(record["decision"] for record in records) == {"withheld": 1001}
    assert await read_text(gate.text(Script("Hello.", STOP))) == ("Hello.", None)


@on_both_loops
async def test_a_scanner_that_blocks_the_loop_past_its_deadline_is_too_late():
    async def blocks(candidate):
        time.sleep(0.1)  # noqa: ASYNC251
        return Verdict.allow()

    gate = Gate(
        POLICY, unit="answer", scanners=[Scanner(blocks)], limits=Limits(scanner_timeout=0.02)
    )
    sent, error = await read_text(gate.text(Script("Hello.", STOP)))
    assert (sent, error.reason) == ("", "timeout")


def test_a_hung_worker_does_not_keep_the_process_alive():
    code = """
import asyncio, threading
from holdback import Gate, Limits, Policy, Scanner, Withheld
scanner = Scanner(lambda candidate: threading.Event().wait())
gate = Gate(Policy([]), unit="answer", scanners=[scanner], limits=Limits(scanner_timeout=0.1))
try:
    asyncio.run(gate.check("Hello."))
except Withheld as error:
    print(error.reason)
"""
    assert asyncio.run(run_python(code)) == "timeout"


def test_importing_the_package_does_not_import_asyncio():
    code = "import sys, holdback; print('asyncio' in sys.modules, holdback.Gate.__name__)"
    assert asyncio.run(run_python(code)) == "False Gate"


@on_both_loops
async def test_the_total_deadline_ends_a_stalled_reader():
    gate, records = audited(limits=Limits(total_timeout=0.2))
    source = Script(*chat("One ", "two"))
    async with gate.wire(source, "openai-chat") as attempt:
        await anext(attempt)
        await until(lambda: source.closed and records)
        assert is_idle(gate)
        (last,) = [data async for data in attempt]
    assert b"timeout" in last


@on_both_loops
async def test_idle_time_is_upstream_silence_only():
    gate = Gate(POLICY, limits=Limits(idle_timeout=0.25))
    async with gate.text(Script("One ", *[0.02, "o"] * 15, STOP)) as attempt:
        await anext(attempt)
        await asyncio.sleep(0.3)
        assert "".join([text async for text in attempt]) == "o" * 15


@on_both_loops
async def test_a_timeout_leaves_no_cancellation_behind_in_the_task():
    gate = Gate(POLICY, limits=Limits(idle_timeout=0.02))
    _, error = await read_text(gate.text(Script(HANG)))
    assert error.reason == "timeout"
    assert asyncio.current_task().cancelling() == 0


@on_both_loops
async def test_deadlines_cover_connecting_closing_and_the_authorizer():
    @asynccontextmanager
    async def never_opens():
        yield await hang(None)

    @asynccontextmanager
    async def never_closes():
        yield Script("Hi", STOP)
        await hang(None)

    gate = Gate(POLICY, limits=Limits(idle_timeout=0.2, scanner_timeout=0.05))
    assert (await read_text(gate.text(never_opens)))[1].reason == "timeout"
    assert await read_text(gate.text(never_closes)) == ("Hi", None)
    assert (await read_text(gate.derive(authorize=hang).text(Script())))[1].reason == "timeout"
    assert is_idle(gate)


@pytest.mark.parametrize("start", [[], [STOP]])
@on_both_loops
async def test_a_source_that_never_waits_cannot_outrun_its_deadlines(start):
    async def spin():
        for item in start:
            yield item
        while True:
            yield ""

    gate = Gate(POLICY, limits=Limits(total_timeout=0.1 if not start else 30))
    attempt = gate.text(spin())
    await read_text(attempt)
    assert attempt.outcome.reason == ("released" if start else "timeout")


@on_both_loops
async def test_a_slow_reader_or_scanner_slows_the_source():
    source = Script(*["One. "] * 100, STOP)
    async with Gate(POLICY).text(source) as attempt:
        await anext(attempt)
        await turns(200)
        assert source.reads == 1

    source = Script(*["One. "] * 100, STOP)
    attempt = Gate(POLICY, unit="sentence", scanners=[Scanner(hang)]).text(source)
    task = asyncio.create_task(read_text(attempt))
    await turns(200)
    assert source.reads <= 2
    attempt.cancel()
    await task


@on_both_loops
async def test_bytes_are_one_budget_across_derived_gates():
    gate = Gate(POLICY, unit="answer", limits=Limits(max_buffered_bytes=15_000))
    roomy = gate.derive(limits=Limits())
    finish = asyncio.Event()
    first = asyncio.create_task(read_text(gate.text(Script("x" * 10_000, finish, STOP))))
    await until(lambda: roomy.buffered_bytes >= 10_000)
    assert (await read_text(roomy.text(Script("y" * 10_000, STOP))))[1].reason == "overloaded"
    finish.set()
    assert await first == ("x" * 10_000, None)
    assert await read_text(roomy.text(Script("y" * 10_000, STOP))) == ("y" * 10_000, None)


async def loop_turns_during(work):
    count = 0
    task = asyncio.create_task(work)
    while not task.done():
        count += 1
        await asyncio.sleep(0)
    return count, task.result()


@on_both_loops
async def test_the_loop_runs_during_one_large_chunk():
    async def once(*items):
        for item in items:
            yield item

    text = "Ask Project Nightjar. " * 100_000
    count, (sent, _) = await loop_turns_during(read_text(Gate(POLICY).text(once(text, STOP))))
    assert sent == POLICY.redact(text)
    assert count > 20

    stream = b"".join(chat(*["word " * 2000] * 200))
    attempt = Gate(POLICY).wire(once(stream), "openai-chat")
    count, sent = await loop_turns_during(read_wire(attempt))
    assert sent == stream
    assert count > 20


@pytest.mark.parametrize(
    "options", [{}, {"authorize": lambda scope: True}, {"scanners": [Scanner(allow, when="final")]}]
)
@on_both_loops
async def test_the_loop_runs_between_the_many_units_of_one_chunk(options):
    gate = Gate(POLICY, unit="sentence", **options)
    sentences = run = longest_run = 0

    def other_work():
        nonlocal run
        run = 0

    async with gate.text(Script("A.\n" * 5000, STOP)) as attempt:
        async for event in attempt.events():
            asyncio.get_running_loop().call_soon(other_work)
            sentences += event.text.count("\n")
            run += 1
            longest_run = max(longest_run, run)
    assert sentences == 5000
    assert longest_run < 1000


@pytest.mark.parametrize("wire", [False, True])
@on_both_loops
async def test_regex_engine_rules_run_off_the_loop(wire):
    pytest.importorskip("regex")
    policy = Policy([Rule("twice", pattern=r"\b(\w+) \1\b", engine="regex", action="redact")])
    gate = Gate(policy, unit="answer")
    threads = set()

    def note_thread(frame, event, argument):
        if "_regex_engine" in frame.f_code.co_filename:
            threads.add(threading.current_thread())

    threading.setprofile(note_thread)
    try:
        if wire:
            sent = (await read_wire(gate.wire(Script(*chat("so so good")), "openai-chat"))).decode()
        else:
            sent, _ = await read_text(gate.text(Script("so so good", STOP)))
    finally:
        threading.setprofile(None)
    assert "[REDACTED:twice] good" in sent
    assert threads
    assert threading.main_thread() not in threads
