"""Running an exchange in a synchronous caller's own thread, so that there is no second loop.

The caller steps the gate's coroutines itself, and does their blocking I/O between two steps. One
background event loop keeps the timers and runs users' async code; no chunk goes there.
"""

import asyncio
import sys
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextvars import Context, copy_context
from functools import partial
from typing import Any, TypeVar, cast

from .._core import Drive
from .._gate.calls import log
from .._gate.loops import Loop, wait_for_all, wake
from . import background

T = TypeVar("T")

# A turn is short. One that lasts this long is that of the very thread that is asking.
_TURN_SECONDS = 1


def _begin(work: Coroutine[Any, Any, object]) -> Any:
    """An event loop in the caller's thread would adopt the generators that begin here, and close
    them as it ends."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, None)
    try:
        return work.send(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


class _Remote(asyncio.Future[None]):
    """A task on the background loop. Cancelled or not, it is done once that task has ended."""

    task: asyncio.Task[None]

    def cancel(self, msg: object = None) -> bool:
        if not self.done():
            background.current.loop.call_soon_threadsafe(lambda: self.task.cancel())
        return not self.done()


class Strand:
    """As much of an event loop as one exchange needs, without a thread of its own.

    Its code runs in turns, one thread at a time. A callback that arrives during a turn is left to
    the thread that has it, so the background loop never waits for a caller.
    """

    def __init__(self) -> None:
        self.background = background.current.started()
        self.turn = threading.Lock()
        self.ready: deque[Callable[[], object]] = deque()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """In the caller's thread, until `work` has a result."""
        try:
            next(self.drive(work))
        except StopIteration as stop:
            return cast(T, stop.value)
        raise AssertionError("work that yields chunks must be driven")

    def drive(self, work: Coroutine[Any, Any, object]) -> Iterator[bytes]:
        """Between two turns it makes the blocking call, or gives the chunk, that `work` yields."""
        return Drive(self, work, partial(_begin, work))

    def wait(self, future: asyncio.Future[Any] | None) -> Any:
        if future is not None:
            if self.background.is_this_thread():
                raise RuntimeError("async code that a gate calls cannot use GateTransport")
            future._asyncio_future_blocking = False  # as a task does
            is_done = threading.Event()
            self.call_soon_threadsafe(future.add_done_callback, lambda _: is_done.set())
            is_done.wait()

    def finish(self, work: Coroutine[Any, Any, object]) -> None:
        """As `run`, for clean-up, which the garbage collector or a signal may ask for anywhere."""
        is_ours = threading.current_thread().name.startswith("holdback-")
        if sys.is_finalizing() or self.background.is_inherited:  # its thread is gone
            work.close()
        elif not is_ours and self.turn.acquire(timeout=_TURN_SECONDS):
            self.turn.release()
            self.run(work)
        else:
            self.call_soon_threadsafe(self.create_task, work)

    def run_ready(self) -> None:
        while self.ready and self.turn.acquire(blocking=False):
            try:
                if self.ready:
                    self.ready.popleft()()
            finally:
                self.turn.release()

    def submit(self, work: Coroutine[Any, Any, None]) -> asyncio.Future[None]:
        """A real task, on the background loop."""
        remote = _Remote(loop=cast(Loop, self))

        def start() -> None:
            remote.task = asyncio.create_task(work)
            remote.task.add_done_callback(lambda _: self.call_soon_threadsafe(wake, remote))

        self.background.loop.call_soon_threadsafe(start)
        return remote

    async def in_background(self, awaitable: Awaitable[T]) -> T:
        async def run() -> None:
            await asyncio.wait([task := asyncio.ensure_future(awaitable)])
            tasks.append(task)

        tasks: list[asyncio.Future[T]] = []
        await wait_for_all(cast(Loop, self), [self.submit(run())])
        return tasks[0].result()

    # The methods of an event loop. All but `call_soon_threadsafe` are called during a turn.

    def call_soon(self, callback: Any, *arguments: Any, context: Context | None = None) -> None:
        run = (copy_context() if context is None else context).run
        self.ready.append(partial(run, callback, *arguments))

    def call_soon_threadsafe(self, callback: Any, *arguments: Any) -> None:
        self.call_soon(callback, *arguments)
        self.run_ready()

    def call_later(self, delay: float, callback: Any, *arguments: Any, context: Any = None) -> Any:
        run = (copy_context() if context is None else context).run
        return self.background.timer(delay, self, partial(run, callback, *arguments))

    def create_future(self) -> asyncio.Future[Any]:
        return asyncio.Future(loop=cast(Loop, self))

    def create_task(self, work: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
        """For the gate's own coroutines, which wait only for futures and are never cancelled."""
        done, context = self.create_future(), copy_context()

        def step(_future: object = None) -> None:
            try:
                awaited = work.send(None)
            except StopIteration as stop:
                return done.set_result(stop.value)
            except Exception as error:
                done.set_exception(error)
                return log.error("a synchronous transport's task raised %s", type(done.exception()))
            except BaseException:  # KeyboardInterrupt, which is the caller's
                done.cancel()
                raise
            if awaited is None:
                return self.call_soon(step, context=context)
            awaited._asyncio_future_blocking = False
            awaited.add_done_callback(step, context=context)

        self.call_soon(step, context=context)
        return done

    def run_in_executor(self, _executor: None, function: Callable[[], T]) -> asyncio.Future[T]:
        async def call() -> T:
            if self.background.is_this_thread():  # which has all the deadlines to keep
                return await self.in_background(asyncio.to_thread(function))
            return function()

        return self.create_task(call())

    def get_debug(self) -> bool:
        return False
