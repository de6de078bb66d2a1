"""Reading a source in the consumer's own task, in a way that can be interrupted."""

import asyncio
from asyncio import current_task
from collections.abc import AsyncIterable, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from enum import Enum
from time import monotonic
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
        "_next",
        "_reader",
        "_reader_left",
        "_since",
        "_source",
        "error",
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
        self._reader: asyncio.Task[Any] | None = None
        self._reader_left: asyncio.Future[None] | None = None
        self._interrupted = False
        self._since = 0.0
        self.error: Exception | None = None

    @property
    def silence(self) -> float:
        """Seconds that the current read has waited. A slow consumer is not silence."""
        return 0.0 if self._reader is None else monotonic() - self._since

    async def open(self) -> Signal | None:
        self._loop = asyncio.get_running_loop()
        self._next: Callable[[], Awaitable[Any]] = self._connect
        signal: Signal | None = await self.read()
        return signal

    async def _connect(self) -> None:
        stream: Any = self._source
        if not isinstance(stream, AsyncIterable):
            stream = stream()
        if stream is not self._source and isinstance(stream, AbstractAsyncContextManager):
            manager = stream
            stream = await manager.__aenter__()
            self._closers.append(lambda: manager.__aexit__(None, None, None))
        if hasattr(stream, "aclose"):
            self._closers.append(stream.aclose)
        iterator = aiter(stream)
        if iterator is not stream and hasattr(iterator, "aclose"):
            self._closers.append(iterator.aclose)
        self._next = iterator.__anext__

    async def read(self) -> Any:
        """The next chunk or a `Signal`. Raises only the task's own cancellation."""
        if self._interrupted:
            return Signal.INTERRUPTED
        task: Any = current_task(self._loop)
        cancelling = task.cancelling()
        self._reader = task
        self._since = monotonic()
        try:
            chunk = await self._next()
        except StopAsyncIteration:
            chunk = Signal.END
        except asyncio.CancelledError:
            if self._reader_left is None or task.cancelling() > cancelling + 1:
                raise
        except Exception as error:
            log_failure("the source", self._attempt_id, error)
            self.error = error
            chunk = Signal.FAILED
        finally:
            self._reader = None
            if self._reader_left is not None:
                task.uncancel()
                self._reader_left.set_result(None)
        return Signal.INTERRUPTED if self._interrupted else chunk

    def interrupt(self) -> None:
        """Ends the current read and all later ones."""
        if self._interrupted:
            return
        self._interrupted = True
        if self._reader is not None and self._reader is not current_task(self._loop):
            self._reader_left = self._loop.create_future()
            self._reader.cancel()

    async def close(self, seconds: float) -> None:
        self.interrupt()
        self.error = None
        try:
            async with asyncio.timeout(seconds), AsyncExitStack() as stack:
                for closer in self._closers:
                    stack.push_async_callback(closer)
                self._closers.clear()
                if self._reader is not None and self._reader_left is not None:
                    # A generator cannot be closed while another task is inside it.
                    await asyncio.wait([self._reader_left])
        except Exception as error:
            log_failure("closing the source", self._attempt_id, error)
