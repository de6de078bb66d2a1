"""Gate.wire on uvloop: its cost an event at 1,000 streams, and its memory at 10,000."""

import asyncio
import zlib
from functools import cache, partial

import holdback
import uvloop
import workloads
from measuring import SHRINK, Contender, Median, in_new_process, in_turns, note, resident_bytes
from planted import ADDRESS

STREAMS, OPEN_AT_ONCE = 1000 // SHRINK, 10_000 // SHRINK
PLANTED_IN_EVERY = 50


@cache
def streams(half, count, characters):
    """(events, what their text becomes if an address is planted in it) of answers' openings."""
    texts = [text[:characters] for text in workloads.halves()[half] if len(text) > 400]
    texts, expected = workloads.without_findings(texts)[:count], [None] * count
    for number in range(0, count, PLANTED_IN_EVERY):
        texts[number] = f"Write to {ADDRESS} now. {texts[number]}"
        expected[number] = workloads.expected_output(texts[number])
    return list(zip(workloads.event_streams(texts), expected, strict=True))


async def received(source, keeps):
    """A checksum, since a server drops the output once it is sent; or all of it."""
    if keeps:
        return b"".join([data async for data in source])
    checksum = 0
    async for data in source:
        checksum = zlib.crc32(data, checksum)
    return checksum


def is_right(result, events, text):
    return workloads.content_of(result) == text if text else result == zlib.crc32(b"".join(events))


async def upstream(events):
    for event in events:
        await asyncio.sleep(0)  # the streams take turns, as they do on sockets
        yield event


async def relay(source):
    async for chunk in source:
        yield chunk


async def through_relay(events, text):
    return await received(relay(upstream(events)), text)


async def through_gate(gate, events, text):
    async with gate.wire(upstream(events), "openai-chat") as attempt:
        return await received(attempt, text)


def deliver_all(deliver, sources):
    async def together():
        return await asyncio.gather(*(deliver(*source) for source in sources))

    return uvloop.run(together())


def test_cost_an_event(benchmark):
    """The gate's policy is new in each round, and has streamed other answers."""
    timed = streams(1, STREAMS, 800)
    count = sum(len(events) for events, _ in timed)

    def prepare():
        deliver = partial(through_gate, holdback.Gate(workloads.mixed_policy()))
        deliver_all(deliver, streams(0, STREAMS // 2, 800))
        return deliver, timed

    def redacted(results):
        assert all(is_right(it, *source) for it, source in zip(results, timed, strict=True))

    def unchanged(results):
        sent = [(b"".join(events), text) for events, text in timed]
        assert results == [data if text else zlib.crc32(data) for data, text in sent]

    contenders = {
        "gate": Contender(deliver_all, redacted, prepare, count),
        "relay": Contender(deliver_all, unchanged, lambda: (through_relay, timed), count),
    }
    gated, bare = in_turns(benchmark, contenders, rounds=5).values()
    micros = " and ".join(f"{Median(seconds) * 1e6:.1f}" for seconds in (gated, bare))
    extra = Median((one - other) * 1e6 for one, other in zip(gated, bare, strict=True))
    name = f"Gate.wire, an event, 1,000 streams, 24 rules ({micros} µs)"
    note(benchmark, name, extra, "µs more than a relay", at_most=2)


def open_at_once(count):
    """(streams that arrived intact, most open at once, peak growth of resident memory)."""
    sources = streams(1, min(count, 200), 400)
    gate, open_now = holdback.Gate(workloads.mixed_policy()), 0

    async def deliver(number):
        nonlocal open_now
        events, text = sources[number % len(sources)]
        # A socket gives each stream its own bytes, so what the gate keeps of them must count.
        source = (bytes(memoryview(event)) async for event in upstream(events))
        async with gate.wire(source, "openai-chat") as attempt:
            open_now += 1
            result = await received(attempt, text)
            open_now -= 1
        return is_right(result, events, text) and attempt.outcome.reason == "released"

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
    intact, most_open, growth = benchmark.pedantic(in_new_process, (open_at_once, OPEN_AT_ONCE))
    assert intact == most_open == OPEN_AT_ONCE
    name = "10,000 concurrent wire streams, resident memory each"
    note(benchmark, name, growth / OPEN_AT_ONCE / 1024, "KiB", at_most=12)
