"""What has to wait once the outcome is fixed: closing the source, storing and reporting."""

import asyncio

from .calls import Calls
from .loops import INTERRUPTIONS, wait_for_all
from .report.recorder import Recorder
from .upstream import Upstream


class Closing:
    """It runs once, in the reader's task if possible: some sources must be closed where opened."""

    def __init__(self, upstream: Upstream, calls: Calls, recorder: Recorder) -> None:
        self._upstream = upstream
        self._calls = calls
        self._recorder = recorder
        self._done: asyncio.Future[None] | None = None

    def start(self) -> None:
        """In a task, for an ending that the reader is not there to see."""
        self._done = self._done or self._calls.loop.create_task(self._close())

    async def finish(self) -> None:
        loop = self._calls.loop
        if self._done is None:
            done = self._done = loop.create_future()
            try:
                await self._close()
            finally:
                done.set_result(None)
        elif not self._done.done():
            try:
                await wait_for_all(loop, [self._done])
            except asyncio.CancelledError:
                await wait_for_all(loop, [self._done])  # it is bounded, and must not outlive us
                raise

    async def _close(self) -> None:
        recorder, calls = self._recorder, self._calls
        try:
            await self._upstream.close(calls.timeout)
            await calls.drain()
            await recorder.store()
            recorder.report()
            await calls.drain()
        except INTERRUPTIONS:
            recorder.unstore()
            recorder.report()
            await calls.drain()
            raise
