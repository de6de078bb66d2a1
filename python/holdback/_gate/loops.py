"""Where an attempt runs: on an event loop, or on a strand in a synchronous caller's thread.

A strand has futures and timers but no asyncio tasks, so the gate waits only for futures.
"""

import asyncio
from collections.abc import Collection
from typing import Any, TypeAlias

Loop: TypeAlias = asyncio.AbstractEventLoop
# Either ends a wait from outside; the second reaches a strand.
INTERRUPTIONS = (asyncio.CancelledError, KeyboardInterrupt)


def is_strand(loop: object) -> bool:
    return not isinstance(loop, asyncio.AbstractEventLoop)


def wake(waiter: asyncio.Future[None] | None) -> None:
    if waiter is not None and not waiter.done():
        waiter.set_result(None)


async def wait_for_all(
    loop: Loop, futures: Collection[asyncio.Future[Any]], seconds: float | None = None
) -> None:
    """As `asyncio.wait`: it neither raises their errors nor cancels them."""
    pending, over = set(futures), loop.create_future()

    def count(future: asyncio.Future[Any]) -> None:
        pending.discard(future)
        if not pending:
            wake(over)

    for future in pending:
        future.add_done_callback(count)
    if seconds is not None:
        timer = loop.call_later(seconds, wake, over)
        over.add_done_callback(lambda _: timer.cancel())
    if pending:
        await over
