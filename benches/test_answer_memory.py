"""Resident memory of 200 simultaneous 64 KiB text answers in the `answer` unit."""

import asyncio
import zlib

import pytest
import uvloop
from holdback import Done, Gate, Policy, Scanner, Verdict
from measuring import SHRINK, in_new_process, note, resident_bytes
from planted import HIDDEN_ADDRESS

ANSWERS = 200 if SHRINK == 1 else 10
SIZE = 64 * 1024
DELTA = 64
ADDRESS = "jane.doe.789@acme.io"  # as long as its label


def deltas(number, address=ADDRESS):
    yield f"Write to {address} today.".ljust(DELTA)
    for line in range(1, SIZE // DELTA):
        yield f"Answer {number} goes on in plain words, now at line {line}.".ljust(DELTA)


async def approve(candidate):
    text = candidate.text
    await asyncio.sleep(0)
    return Verdict.allow() if len(text) == SIZE else Verdict.deny()


def hold_all(case):
    """(intact answers, most bytes buffered at once, peak growth of resident memory)."""
    scanners = [Scanner(approve)] if case == "scanned" else []
    gate = Gate(Policy.default(), unit="answer", scanners=scanners)
    recipient = "u1" if case == "stored" else None

    async def generate(number):
        for delta in deltas(number):
            yield delta
            await asyncio.sleep(0)  # the answers grow in step, so all are whole at once
        yield Done("stop")

    async def deliver(number):
        checksum = 0
        async with gate.text(generate(number), recipient=recipient) as attempt:
            async for text in attempt:
                await asyncio.sleep(0)  # as a write to a socket would
                checksum = zlib.crc32(text.encode(), checksum)
        return checksum == zlib.crc32("".join(deltas(number, HIDDEN_ADDRESS)).encode())

    async def deliver_all():
        await deliver(0)
        before = peak = resident_bytes()
        buffered, results = 0, asyncio.gather(*map(deliver, range(ANSWERS)))
        while not results.done():
            await asyncio.sleep(0)
            peak, buffered = max(peak, resident_bytes()), max(buffered, gate.buffered_bytes)
        return sum(results.result()), buffered, peak - before

    return uvloop.run(deliver_all())


@pytest.mark.parametrize("case", ["rules only", "stored", "scanned"])
def test_memory_of_two_hundred_answers(benchmark, case):
    intact, buffered, growth = benchmark.pedantic(in_new_process, (hold_all, case))
    assert intact == ANSWERS
    assert buffered >= ANSWERS * SIZE
    name = f"200 simultaneous 64 KiB answers ({case}), added resident memory"
    note(benchmark, name, growth / 2**20, "MiB", at_most=20)
