"""Gate.wire on uvloop: its cost an event at 1,000 streams, and its memory at 10,000."""

import asyncio
import zlib
from functools import cache

import holdback
import pytest
import uvloop
import workloads
from measuring import compete, in_laps, in_new_process, note, resident_bytes


@cache
def streams(half, count, characters):
    openings = (text[:characters] for text in workloads.halves()[half])
    return workloads.event_streams(workloads.without_findings(openings)[:count])


async def upstream(events):
    for event in events:
        await asyncio.sleep(0)  # the streams take turns, as they do on sockets
        yield event


async def relay(source):
    async for chunk in source:
        yield chunk


async def through_relay(_gate, events):
    checksum = 0
    async for data in relay(upstream(events)):
        checksum = zlib.crc32(data, checksum)  # the output is dropped, as a server's is once sent
    return checksum


async def through_gate(gate, events):
    checksum = 0
    async with gate.wire(upstream(events), "openai-chat") as attempt:
        async for data in attempt:
            checksum = zlib.crc32(data, checksum)
    return checksum


@in_laps
@pytest.mark.parametrize(
    ("contender", "deliver"), [("holdback", through_gate), ("bare async relay", through_relay)]
)
def test_cost_an_event(benchmark, contender, deliver):
    def deliver_all(gate, sources):
        async def together():
            return await asyncio.gather(*(deliver(gate, events) for events in sources))

        return uvloop.run(together())

    def prepare():
        gate = holdback.Gate(workloads.mixed_policy())
        deliver_all(gate, streams(0, 1000, 1200))
        return gate, timed

    timed = streams(1, 1000, 1200)
    assert len(timed) == 1000
    count = sum(map(len, timed))
    received = compete(benchmark, "gate", contender, deliver_all, prepare=prepare, event=count)
    assert received == [zlib.crc32(b"".join(events)) for events in timed]


def open_at_once(count):
    """(streams that arrived intact, most open at once, peak growth of resident memory)."""
    sources = [events for events in streams(1, 200, 400) if len(events) > 100]
    checksums = [zlib.crc32(b"".join(events)) for events in sources]
    gate, open_now = holdback.Gate(workloads.mixed_policy()), 0

    async def deliver(number):
        nonlocal open_now
        checksum = 0
        # A socket gives each stream its own bytes, so what the gate keeps of them must count.
        source = (bytes(memoryview(e)) async for e in upstream(sources[number % len(sources)]))
        async with gate.wire(source, "openai-chat") as attempt:
            open_now += 1
            async for data in attempt:
                checksum = zlib.crc32(data, checksum)
            open_now -= 1
        return checksum == checksums[number % len(sources)] and attempt.outcome.reason == "released"

    async def deliver_all():
        for number in range(len(sources)):
            await deliver(number)
        before = peak = resident_bytes()
        most_open, results = 0, asyncio.gather(*map(deliver, range(count)))
        while not results.done():
            await asyncio.sleep(0)
            peak, most_open = max(peak, resident_bytes()), max(most_open, open_now)
        return sum(results.result()), most_open, peak - before

    return uvloop.run(deliver_all())


def test_memory_of_ten_thousand_streams(benchmark):
    workloads.halves()  # skips here if the corpus is absent
    intact, most_open, growth = benchmark.pedantic(in_new_process, (open_at_once, 10_000))
    assert intact == most_open == 10_000
    name = "10,000 concurrent wire streams, resident memory each"
    note(benchmark, name, growth / 10_000 / 1024, "KiB", at_most=12)
