"""Each way of reading a gate on one stream, beside a bare async relay of the same source."""

import asyncio
import json
import random
from functools import cache

import pytest
import uvloop
from holdback import Done, Gate, Policy
from holdback._cli._workload import deltas, openai_events
from measuring import note, paired
from workloads import planted_answer

AT_MOST = 2.2
ROUNDS = 15
CHARACTERS = 10_000

# Name: (whether it reads provider bytes, the attempt's options, those of `events()` if it is used).
WAYS = {
    "wire": (True, {}, None),
    "wire, keep-alives": (True, {"keep_alive": 10}, None),
    "wire, recipient": (True, {"recipient": "u1"}, None),
    "text": (False, {}, None),
    "text, recipient": (False, {"recipient": "u1"}, None),
    "events()": (False, {}, {}),
    "events(), keep-alives": (False, {}, {"keep_alive": 10}),
    "events(), keep-alives, recipient": (False, {"recipient": "u1"}, {"keep_alive": 10}),
}


async def taking_turns(chunks):
    for chunk in chunks:
        await asyncio.sleep(0)
        yield chunk


async def awaiting_futures(chunks):
    loop = asyncio.get_running_loop()
    for chunk in chunks:
        arrival = loop.create_future()
        loop.call_soon(arrival.set_result, chunk)
        yield await arrival


async def never_waiting(chunks):
    for chunk in chunks:
        yield chunk


SOURCES = {
    "yields to the loop": taking_turns,
    "waits for a future": awaiting_futures,
    "never waits": never_waiting,
}


@cache
def chunks_of(is_wire):
    pieces = deltas(planted_answer(CHARACTERS)[0])
    return openai_events(pieces, random.Random(0)) if is_wire else [*pieces, Done("stop")]


async def relay(source):
    async for chunk in source:
        yield chunk


async def through_relay(source):
    return [chunk async for chunk in relay(source)]


async def through_gate(gate, source, is_wire, options, events):
    attempt = (
        gate.wire(source, "openai-chat", **options) if is_wire else gate.text(source, **options)
    )
    async with attempt:
        if events is None:
            return [piece async for piece in attempt]
        return [event.text async for event in attempt.events(**events)]


def text_of(pieces):
    if isinstance(pieces[0], str):
        return "".join(pieces)
    lines = [line for line in b"".join(pieces).splitlines() if line.startswith(b"data: {")]
    return "".join(json.loads(line[6:])["choices"][0]["delta"].get("content", "") for line in lines)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("source", SOURCES)
def test_cost_beside_a_relay(benchmark, source, way):
    gate, chunks = Gate(Policy.default()), chunks_of(WAYS[way][0])
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        run = runner.get_loop().run_until_complete
        bare, gated = paired(
            benchmark,
            lambda: run(through_relay(SOURCES[source](chunks))),
            lambda: run(through_gate(gate, SOURCES[source](chunks), *WAYS[way])),
            rounds=ROUNDS,
        )
    assert bare.result == chunks
    assert text_of(gated.result) == planted_answer(CHARACTERS)[1]
    micros = [f"{side.seconds / len(chunks) * 1e6:.2f}" for side in (gated, bare)]
    name = f"Gate, {way}; source {source} ({micros[0]} and {micros[1]} µs)"
    bound = None if source == "never waits" else AT_MOST
    note(benchmark, name, gated.ratio, "× a relay", at_most=bound)
