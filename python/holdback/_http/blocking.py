"""Running an exchange for synchronous code, so that there is no second release path.

Gates run on one background loop. Blocking I/O stays in the caller's thread, which would only wait.
"""

import asyncio
import os
import sys
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import Future
from functools import cache, partial
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")

_THREAD_NAME = "holdback-transport"
_starting = threading.Lock()


@cache
def _loop_of(_process: int) -> asyncio.AbstractEventLoop:
    """One for each process, since a thread does not survive a fork."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_THREAD_NAME, daemon=True).start()
    return loop


class Bridge:
    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._process = os.getpid()
        with _starting:
            self._loop = _loop_of(self._process)

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """In the caller's thread: does the coroutine's blocking calls until it has a result."""
        result = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        result.add_done_callback(lambda _: self._jobs.put(lambda: None))
        try:
            while not result.done():
                self._jobs.get()()
        finally:
            result.cancel()
        return result.result()

    def finish(self, coroutine: Coroutine[Any, Any, object]) -> None:
        """As `run`, for clean-up, which the garbage collector may ask for anywhere at any time."""
        if sys.is_finalizing() or self._process != os.getpid():  # the loop's thread is gone
            coroutine.close()
        elif threading.current_thread().name == _THREAD_NAME:
            asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        else:
            self.run(coroutine)

    async def call(self, function: Callable[[], T]) -> T:
        """On the loop: has the caller's thread call `function`."""
        answer: Future[T] = Future()

        def job() -> None:
            if answer.set_running_or_notify_cancel():
                try:
                    answer.set_result(function())
                except Exception as error:
                    answer.set_exception(error)

        self._jobs.put(job)
        return await asyncio.wrap_future(answer)

    async def iterate(self, chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
        while (chunk := await self.call(partial(next, chunks, None))) is not None:
            yield chunk
