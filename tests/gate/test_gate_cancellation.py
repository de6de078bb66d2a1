"""After a cancel nothing is sent, stored or left running."""

import asyncio
import itertools
from contextlib import asynccontextmanager, suppress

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
    turns,
    until,
)
from holdback import Gate, Scanner, Withheld

DELTAS = ["One. ", "Two", ". Three", "."]


class SlowStore:
    """A write takes effect before it returns, as one over a network can."""

    def __init__(self):
        self.values = {}

    async def put(self, key, value):
        await turns(2)
        self.values[key] = value
        await turns(2)

    async def get(self, key):
        return self.values.get(key)

    async def delete(self, key):
        await turns(2)
        self.values.pop(key, None)


class Run:
    """One attempt in which every part suspends: source, scanners, authorizer, store and audit."""

    def __init__(self, unit, mode):
        self.mode = mode
        self.records, self.sent = [], []
        self.connected = self.saw_end = False
        self.store = SlowStore()
        whens = ["parallel", "final"] + ([] if unit == "prefix" else ["blocking"])
        self.gate = Gate(
            POLICY,
            unit=unit,
            scanners=[Scanner(allow, when=when, max_lag=1) for when in whens],
            authorize=self.authorize,
            audit=self.audit,
            store=self.store,
            shadow=mode == "shadow",
        )
        if mode in ("wire", "keep_alive"):
            keep_alive = 30 if mode == "keep_alive" else None
            self.source = Script(*chat(*DELTAS))
            self.attempt = self.gate.wire(self.connect, "openai-chat", keep_alive=keep_alive, **WHO)
        else:
            self.source = Script(*DELTAS, STOP)
            self.attempt = self.gate.text(self.connect, **WHO)

    async def authorize(self, scope):
        await turns(1)
        return True

    async def audit(self, record):
        await turns(2)
        self.records.append(record)

    @asynccontextmanager
    async def connect(self):
        await turns(1)
        self.connected = True
        try:
            yield self.source
        finally:
            self.connected = False
            await turns(1)

    async def consume(self):
        async with self.attempt as attempt:
            async for piece in attempt.events() if self.mode == "events" else attempt:
                if self.mode != "events" or piece.text:
                    self.sent.append(piece)
                else:
                    self.saw_end = piece.kind == "end"
                await turns(1)


@pytest.mark.parametrize("how", ["task", "attempt"])
@pytest.mark.parametrize("mode", ["text", "events", "wire", "keep_alive", "shadow"])
@pytest.mark.parametrize("unit", ["prefix", "sentence", "answer"])
@on_both_loops
async def test_cancel_at_every_await_point(unit, mode, how):
    for point in itertools.count(1):
        run = Run(unit, mode)
        task = asyncio.create_task(run.consume())
        await turns(point)
        if task.done():
            break
        sent, was_stored, saw_end = list(run.sent), bool(run.store.values), run.saw_end
        (task if how == "task" else run.attempt).cancel()
        with suppress(asyncio.CancelledError, Withheld):
            await task
        assert task.cancelled() == (how == "task"), point
        assert other_tasks() == set(), point
        await turns()
        assert run.sent == sent, point
        assert is_idle(run.gate), point
        assert not run.connected, point
        (record,) = run.records
        # Only a response whose text has all left can still count as released.
        assert record["reason"] in ("cancelled", "released"), point
        assert record["reason"] == "cancelled" or sent, point
        # A cancel is too late once the attempt has been stored and reported.
        assert not run.store.values or saw_end or (how == "attempt" and was_stored), point
    await task
    assert point > 15
    assert run.attempt.outcome.reason == "released"
    assert bool(run.store.values) == (mode != "shadow")


@pytest.mark.parametrize("when", ["blocking", "parallel", "final"])
@on_both_loops
async def test_cancel_stops_a_pending_scan(when):
    states = []

    async def scan(candidate):
        states.append("running")
        try:
            await hang(candidate)
        finally:
            states.append("stopped")

    gate, records = audited(unit="sentence", scanners=[Scanner(scan, when=when)])
    task = asyncio.create_task(read_text(gate.text(Script("One.", STOP))))
    await until(lambda: states)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert states == ["running", "stopped"]
    assert [record["reason"] for record in records] == ["cancelled"]


@on_both_loops
async def test_cancel_closes_the_source_while_the_consumer_is_away():
    gate, records = audited()
    source = Script("One ", HANG)
    async with gate.text(source) as attempt:
        await anext(attempt)
        attempt.cancel()
        await until(lambda: source.closed and records)


@on_both_loops
async def test_entered_iterated_and_left_in_three_tasks():
    gate, records = audited()
    source = Script("One ", HANG)
    attempt = await asyncio.create_task(gate.text(source).__aenter__())
    assert await anext(attempt) == "One "
    reader = asyncio.create_task(anext(attempt))
    await turns()
    await asyncio.create_task(attempt.__aexit__(None, None, None))
    with pytest.raises(Withheld, match="cancelled"):
        await reader
    assert reader.cancelling() == 0
    assert source.closed
    assert len(records) == 1
    assert is_idle(gate)


@on_both_loops
async def test_a_cancel_that_races_with_our_own_interruption_is_not_swallowed():
    gate, _ = audited()
    for first in ("task", "attempt"):
        attempt = gate.text(Script(HANG))
        task = asyncio.create_task(read_text(attempt))
        await turns()
        for target in (task, attempt) if first == "task" else (attempt, task):
            target.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task


@on_both_loops
async def test_leaving_early_or_by_an_error_cancels():
    gate, records = audited()
    async with gate.text(Script("One ", "two", STOP), **WHO) as attempt:
        await anext(attempt)
    with pytest.raises(Withheld, match="cancelled"):
        await anext(attempt)
    with pytest.raises(BrokenPipeError):
        async with gate.text(Script("One ", STOP), **WHO):
            raise BrokenPipeError
    assert [record["reason"] for record in records] == ["cancelled", "cancelled"]


@on_both_loops
async def test_cancel_while_a_thread_has_the_session():
    gate, records = audited(unit="answer")
    for point in range(1, 8):
        attempt = gate.text(Script("word " * 800_000, STOP), **WHO)
        task = asyncio.create_task(read_text(attempt))
        await turns(point)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert attempt.outcome.reason == "cancelled"
        assert len(records) == point
        assert is_idle(gate)


@on_both_loops
async def test_a_cancel_scope_that_keeps_cancelling():
    anyio = pytest.importorskip("anyio")
    gate, records = audited(unit="sentence", scanners=[Scanner(hang)])
    source = Script("One. Two", HANG)
    with anyio.move_on_after(0.05):
        await read_text(gate.text(source))
    await turns()
    assert source.closed
    assert [record["reason"] for record in records] == ["cancelled"]
    assert is_idle(gate)
