"""Load past a gate's default budget, and waits past its deadlines, which are shortened."""

import asyncio
from contextlib import AsyncExitStack

from holdback import Done, Gate, Limits, Policy, Scanner, Withheld
from oversteps import MIB, refused

POLICY = Policy([])


async def read(gate, source):
    try:
        async with gate.text(source) as attempt:
            async for _ in attempt:
                pass
    except Withheld as withheld:
        return withheld.reason
    return "released"


async def forever(_candidate=None):
    await asyncio.Event().wait()


@refused("overloaded")
def endless_streams():
    async def main():
        gate = Gate(POLICY)
        async with AsyncExitStack() as attempts:
            try:
                while True:
                    await attempts.enter_async_context(gate.text(silence()))
            except Withheld as withheld:
                return withheld.reason

    return asyncio.run(main())


@refused("overloaded")
def held_answers_past_512_mib():
    piece = "a" * (MIB // 32)

    async def large_answer():
        for _ in range(20 * 32):
            yield piece
            await asyncio.sleep(0)  # in step, so that every buffer has just grown at the refusal
        await forever()

    async def main():
        gate = Gate(POLICY, unit="answer")
        readers = [asyncio.create_task(read(gate, large_answer())) for _ in range(62)]
        return await next(asyncio.as_completed(readers))

    return asyncio.run(main())


async def silence():
    yield await forever()


@refused("timeout")
def silent_upstream():
    return asyncio.run(read(Gate(POLICY, limits=Limits(idle_timeout=0.05)), silence()))


@refused("timeout")
def endless_empty_deltas():
    async def deltas():
        while True:
            yield ""

    return asyncio.run(read(Gate(POLICY, limits=Limits(total_timeout=0.05)), deltas()))


@refused("timeout")
def hanging_scanner():
    async def deltas():
        yield "Hello."
        yield Done("stop")

    limits = Limits(scanner_timeout=0.05)
    gate = Gate(POLICY, unit="answer", scanners=[Scanner(forever)], limits=limits)
    return asyncio.run(read(gate, deltas()))
