"""Reading a source in the consumer's own task, in a way that can be interrupted."""

import asyncio
import inspect
from asyncio import CancelledError, current_task
from collections.abc import AsyncIterable, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from enum import Enum
from time import monotonic
from types import AsyncGeneratorType
from typing import Any

from .calls import log_failure
from .values import Source


class Signal(Enum):
    END = "end"
    FAILED = "failed"
    INTERRUPTED = "interrupted"


class Upstream:
    """One source. A read costs no task, future or timer: `interrupt` cancels the reading task
    and `read` takes that cancellation back, as `asyncio.timeout` does."""

    __slots__ = (
        "_attempt_id",
        "_closers",
        "_interrupted",
        "_loop",
        "_reader_left",
        "_source",
        "cancelling",
        "error",
        "next_chunk",
        "reader",
        "since",
    )

    def __init__(self, source: Source[Any], attempt_id: str) -> None:
        if not isinstance(source, AsyncIterable) and not callable(source):
            raise TypeError(
                "a source is an async iterable, or a callable that returns an async context "
                f"manager around one; got {type(source).__name__}"
            )
        self._source = source
        self._attempt_id = attempt_id
        self._closers: list[Callable[[], Awaitable[object]]] = []
        self.reader: asyncio.Task[Any] | None = None
        self._reader_left: asyncio.Future[None] | None = None
        self._interrupted = False
        self.cancelling = 0  # the reader's count of cancellations when the read began
        self.since = 0.0
        self.error: BaseException | None = None

    @property
    def silence(self) -> float:
        """Seconds that the current read has waited. A slow consumer is not silence."""
        return 0.0 if self.reader is None else monotonic() - self.since

    async def open(self) -> Signal | None:
        self._loop = asyncio.get_running_loop()
        self.next_chunk: Callable[[], Awaitable[Any]] = self._connect
        signal: Signal | None = await self.read()
        return signal

    async def _connect(self) -> None:
        stream: Any = self._source
        if not isinstance(stream, AsyncIterable):
            stream = stream()
            if inspect.iscoroutine(stream):
                stream = await stream
        if stream is not self._source and isinstance(stream, AbstractAsyncContextManager):
            manager = stream
            stream = await manager.__aenter__()
            self._closers.append(lambda: manager.__aexit__(None, None, None))
        if hasattr(stream, "aclose"):
            self._closers.append(stream.aclose)
        iterator = aiter(stream)
        if iterator is not stream and hasattr(iterator, "aclose"):
            self._closers.append(iterator.aclose)
        self.next_chunk = iterator.__anext__

    async def read(self) -> Any:
        """The next chunk or a `Signal`. Raises only the task's own cancellation."""
        if self._interrupted:
            return Signal.INTERRUPTED
        task: Any = current_task(self._loop)
        self.reader, self.cancelling, self.since = task, task.cancelling(), monotonic()
        try:
            chunk = await self.next_chunk()
        except BaseException as error:
            return self.end_read(None, error)
        return self.end_read(chunk)

    def end_read(self, chunk: Any, error: BaseException | None = None) -> Any:
        task: Any = self.reader
        self.reader = None
        only_our_cancel = False
        if self._reader_left is not None:
            only_our_cancel = task.uncancel() <= self.cancelling
            self._reader_left.set_result(None)
        if isinstance(error, StopAsyncIteration):
            if isinstance(self._source, AsyncGeneratorType):
                self._closers.clear()  # it has closed itself
            chunk = Signal.END
        elif isinstance(error, Exception) or (
            # The source awaited something that was cancelled; nobody cancelled the reader.
            isinstance(error, CancelledError) and not (only_our_cancel or task.cancelling())
        ):
            log_failure("the source", self._attempt_id, error)
            self.error = error
            chunk = Signal.FAILED
        elif error is not None and not (only_our_cancel and isinstance(error, CancelledError)):
            raise error
        return Signal.INTERRUPTED if self._interrupted else chunk

    def interrupt(self) -> None:
        """Ends the current read and all later ones."""
        if self._interrupted:
            return
        self._interrupted = True
        if self.reader is not None and self.reader is not current_task(self._loop):
            self._reader_left = self._loop.create_future()
            self.reader.cancel()

    async def close(self, seconds: float) -> None:
        self.interrupt()
        self.error = None
        if not self._closers and self.reader is None:
            return
        try:
            async with asyncio.timeout(seconds), AsyncExitStack() as stack:
                try:
                    if self.reader is not None and self._reader_left is not None:
                        # A generator cannot be closed while another task is inside it.
                        await asyncio.wait([self._reader_left])
                finally:
                    for closer in self._closers:
                        stack.push_async_callback(closer)
                    self._closers.clear()
        except Exception as error:
            log_failure("closing the source", self._attempt_id, error)
