"""Keep-alives cost no task a chunk, and a source cannot tell that its reader went away."""

import asyncio
import contextlib
import contextvars
import dataclasses
import pickle

import pytest
from gate_kit import (
    HANG,
    POLICY,
    STOP,
    WHO,
    Script,
    audited,
    chat,
    chunk,
    content,
    hang,
    is_idle,
    on_both_loops,
    payloads,
    read_events,
    read_wire,
    turns,
    until,
)
from holdback import Event, Gate, Limits, Scanner

WORDS = ["One ", "two ", "three ", "CASE-1"]  # the last is held


@on_both_loops
async def test_one_task_serves_all_chunks():
    tasks = set()

    async def source():
        for event in chat(*["word ", "CASE-1", "x "] * 100):
            await asyncio.sleep(0)
            tasks.update(asyncio.all_tasks())
            yield event

    await read_wire(Gate(POLICY).wire(source(), "openai-chat", keep_alive=30))
    assert len(tasks) == 2


@on_both_loops
async def test_they_flow_while_chunks_do_and_only_while_something_is_held():
    steps = [step for event in chat(*"x" * 30) for step in (event, 0.004)]
    attempt = Gate(POLICY, unit="answer").wire(Script(*steps), "openai-chat", keep_alive=0.03)
    sent = await read_wire(attempt)
    assert (sent.startswith(b":"), content(sent)) == (True, "x" * 30)

    first, *rest = chat("One ", "two")
    attempt = Gate(POLICY).wire(Script(first, 0.05, *rest), "openai-chat", keep_alive=0.005)
    assert await read_wire(attempt) == b"".join([first, *rest])


@pytest.mark.parametrize("library", ["asyncio", "anyio"])
@pytest.mark.parametrize("keep_alive", [0.005, 30])
@on_both_loops
async def test_a_timeout_inside_the_source_stays_inside(library, keep_alive):
    within = asyncio.timeout if library == "asyncio" else pytest.importorskip("anyio").fail_after

    async def source():
        for word in WORDS:
            yield chunk(word)
        for _ in range(2):
            try:
                if library == "asyncio":
                    async with within(0.03):
                        await hang(None)
                with within(0.03):
                    await hang(None)
            except TimeoutError:
                yield chunk("2")
        for event in chat():
            yield event

    sent = b""
    async with Gate(POLICY).wire(source(), "openai-chat", keep_alive=keep_alive) as attempt:
        while data := await asyncio.wait_for(anext(attempt, b""), 20):  # each in another task
            sent += data
            await asyncio.sleep(0.05 if data.startswith(b":") else 0)
    assert (content(sent), b": keep" in sent) == ("One two three CASE-122", keep_alive < 1)
    assert asyncio.current_task().cancelling() == 0


@on_both_loops
async def test_a_read_that_spans_a_keep_alive_keeps_its_context():
    name = contextvars.ContextVar("name")

    async def source():
        for word in WORDS:
            token = name.set(word)
            await asyncio.sleep(0.02)
            name.reset(token)  # which raises in any other context
            yield word
        yield STOP

    events = await read_events(Gate(POLICY).text(source()), keep_alive=0.005)
    assert (events[-1].reason, "".join(e.text for e in events)) == ("released", "".join(WORDS))
    assert sum(event.kind == "status" for event in events) > len(WORDS)


@on_both_loops
async def test_a_chunk_that_arrives_while_the_reader_is_away_can_be_revoked():
    go_on = asyncio.Event()
    gate, records = audited()
    source = Script(*map(chunk, WORDS), go_on, *chat(" and more "))
    async with gate.wire(source, "openai-chat", keep_alive=0.005, **WHO) as attempt:
        sent = b""
        while not (data := await anext(attempt)).startswith(b":"):
            sent += data
        go_on.set()
        await turns()
        assert source.reads == len(WORDS) + 1
        attempt.cancel()
        assert [data async for data in attempt] == []
    assert (records[0]["reason"], records[0]["bytes_released"]) == ("cancelled", len(sent))
    assert source.closed
    assert is_idle(gate)


@pytest.mark.parametrize("scanners", [[], [Scanner(hang)]], ids=["source", "scanner"])
@on_both_loops
async def test_they_do_not_put_off_a_deadline(scanners):
    limits = Limits(idle_timeout=0.1, scanner_timeout=0.1)
    gate, records = audited(unit="sentence", scanners=scanners, limits=limits)
    script = chunk("One. Two"), HANG
    sent = await read_wire(gate.wire(Script(*script), "openai-chat", keep_alive=0.005))
    assert (b": keep" in sent, payloads(sent)[-1]["error"]["reason"]) == (True, "timeout")

    source = Script(*script)
    async with gate.wire(source, "openai-chat", keep_alive=0.005) as attempt:
        await anext(attempt)
        await until(lambda: source.closed and len(records) == 2)
    assert is_idle(gate)


@on_both_loops
async def test_a_text_event_is_the_dataclass_that_it_claims_to_be():
    events = await read_events(Gate(POLICY).text(Script("One ", "two ", "three ", STOP)))
    event, expected = events[-2], Event("text", text="three ")
    assert (type(event), event, hash(event)) == (Event, expected, hash(expected))
    assert pickle.loads(pickle.dumps(event)) == expected
    with pytest.raises(dataclasses.FrozenInstanceError):
        event.text = ""


@pytest.mark.parametrize(
    "forgery", [("CASE-123456", None, None), (("CASE-123456", None, None), "")]
)
@on_both_loops
async def test_a_source_cannot_forge_a_step(forgery):
    events = await read_events(Gate(POLICY).text(Script("One ", "two ", forgery, STOP)))
    assert (events[-1].reason, "".join(e.text for e in events)) == ("invalid_event", "One two ")


@on_both_loops
async def test_a_second_reader_is_turned_away():
    go_on = asyncio.Event()
    async with Gate(POLICY).text(Script("One ", "two ", go_on, "three ", STOP)) as attempt:
        assert [await anext(attempt), await anext(attempt)] == ["One ", "two "]
        first = asyncio.create_task(anext(attempt))
        await turns()
        with pytest.raises(RuntimeError, match="one reader"):
            await anext(attempt)
        go_on.set()
        assert await first == "three "


@pytest.mark.parametrize("ending", ["released", "cancelled"])
@pytest.mark.parametrize("outer", [0.003, 0.007, 30])
@pytest.mark.parametrize("inner", [0.003, 0.007, 30])
@on_both_loops
async def test_one_attempt_as_the_source_of_another(inner, outer, ending):
    gate, records = audited()
    steps = [step for event in chat(*WORDS, *WORDS) for step in (event, 0.01)]
    source = Script(*steps) if ending == "released" else Script(*steps[:8], HANG)
    attempt = gate.text(lambda: gate.wire(source, "openai-chat", keep_alive=inner), "openai-chat")
    if ending == "cancelled":
        asyncio.get_running_loop().call_later(0.1, attempt.cancel)
    events = await read_events(attempt, keep_alive=outer)
    assert [record["reason"] for record in records] == [ending] * 2
    assert ending == "cancelled" or "".join(event.text for event in events) == "".join(WORDS * 2)
    assert source.closed
    assert is_idle(gate)


@on_both_loops
async def test_another_task_may_leave_while_the_reader_waits():
    steps = []

    async def source():
        try:
            for word in WORDS:
                yield chunk(word)
            steps.append("waits")
            await hang(None)
        finally:
            await asyncio.sleep(0.02)
            steps.append("cleaned up")

    async def read():
        return [data async for data in attempt]

    async with Gate(POLICY).wire(source(), "openai-chat", keep_alive=30) as attempt:
        reader = asyncio.create_task(read())
        await until(lambda: steps)
    assert content(b"".join(await reader)) == "One two three "
    assert steps == ["waits", "cleaned up"]


@pytest.mark.parametrize("library", ["asyncio", "anyio"])
@pytest.mark.parametrize("slow", ["source", "reader"])
@on_both_loops
async def test_a_timeout_around_the_whole_source_holds(library, slow):
    fail_after = pytest.importorskip("anyio").fail_after

    async def source():
        async with contextlib.AsyncExitStack() as stack:
            if library == "asyncio":
                await stack.enter_async_context(asyncio.timeout(0.1))
            else:
                stack.enter_context(fail_after(0.1))
            for event in chat(*WORDS * 20):
                await asyncio.sleep(0.02 if slow == "source" else 0)
                yield event

    async with Gate(POLICY).wire(source(), "openai-chat", keep_alive=0.005) as attempt:
        async for _ in attempt:
            await asyncio.sleep(0.02 if slow == "reader" else 0)
    assert attempt.outcome.reason == "upstream_error"


@on_both_loops
async def test_a_source_that_cancels_its_attempt_is_closed():
    closed = []

    async def source():
        try:
            yield "One "
            attempt.cancel()
            await asyncio.sleep(0.05)
            yield "two"
        finally:
            closed.append(True)

    events = await read_events(attempt := Gate(POLICY).text(source()), keep_alive=30)
    assert (events[-1].reason, closed) == ("cancelled", [True])
