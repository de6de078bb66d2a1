"""Reading a source in the consumer's own task, in a way that can be interrupted."""

import asyncio
import inspect
from asyncio import CancelledError, current_task
from collections.abc import AsyncIterable, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, nullcontext
from enum import Enum, auto
from types import AsyncGeneratorType
from typing import Any, NamedTuple

from .._core import Relay
from .calls import log_failure
from .loops import Loop, is_strand
from .values import Source


class Signal(Enum):
    """What a wait gives instead of a chunk."""

    END = auto()
    FAILED = auto()
    INTERRUPTED = auto()
    NOTHING = auto()  # the wait was for something else, or a keep-alive has broken it off


class Inlet(NamedTuple):
    """How a source may have a chunk inspected without waking the reader, who is waiting for it.

    `offer(chunk)` gives output, to be sent at once; or None, and the source yields the chunk as
    usual; or a step, and it yields `follow(step)`.
    """

    offer: Callable[[bytes], Any]
    follow: Callable[[Any], Signal]


class Upstream:
    """One source. A read costs no task, future or timer: `interrupt` cancels the reading task
    and `read` takes that cancellation back, as `asyncio.timeout` does."""

    def __init__(self, source: Source[Any], attempt_id: str) -> None:
        if not isinstance(source, AsyncIterable) and not callable(source):
            raise TypeError(
                "a source is an async iterable, or a callable that returns an async context "
                f"manager around one; got {type(source).__name__}"
            )
        self._source: Source[Any] | None = source
        self._attempt_id = attempt_id
        self._closers: list[Callable[[], Awaitable[object]]] = []
        self.relay = Relay()
        self._reader_left: asyncio.Future[None] | None = None
        self.error: BaseException | None = None

    @property
    def silence(self) -> float:
        """Seconds that the current read has waited. A slow consumer is not silence."""
        return self.relay.silence or 0.0

    @property
    def is_stuck(self) -> bool:
        """Whether a read is on a strand, which has no task to cancel."""
        return self.relay.silence is not None and self.relay.reader is None

    def reads(self, iterator: object) -> bool:
        """Whether its chunks come straight from that, with no decompression or other layer."""
        return getattr(self.relay.next_chunk, "__self__", None) is iterator

    async def open(self, loop: Loop) -> Any:
        self.relay.event_loop = None if is_strand(loop) else loop
        self.relay.next_chunk, self.relay.cut_short = self._connect, self._cut_short
        return await self.read()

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
        self.relay.next_chunk = iterator.__anext__
        if self.relay.event_loop is None:
            self.relay.blocking_read = getattr(iterator, "blocking_read", None)

    async def read(self) -> Any:
        """The next chunk or a `Signal`. Raises only the task's own cancellation."""
        self.relay.meter = None
        return (await self.relay)[1]

    def _cut_short(self, error: BaseException | None) -> Signal:
        task = self.relay.reader
        only_our_cancel = False
        if task is not None and self._reader_left is not None:
            only_our_cancel = task.uncancel() <= self.relay.cancelling
            self._reader_left.set_result(None)
        if isinstance(error, StopAsyncIteration):
            if isinstance(self._source, AsyncGeneratorType):
                self._closers.clear()  # it has closed itself
        elif isinstance(error, Exception) or (
            # The source awaited something that was cancelled; nobody cancelled the reader.
            isinstance(error, CancelledError)
            and not (only_our_cancel or task is None or task.cancelling())
        ):
            log_failure("the source", self._attempt_id, error)
            self.error = error
        elif error is not None and not (only_our_cancel and isinstance(error, CancelledError)):
            raise error
        if self.relay.is_interrupted:
            return Signal.INTERRUPTED
        return Signal.END if isinstance(error, StopAsyncIteration) else Signal.FAILED

    def interrupt(self) -> None:
        """Ends the current read and all later ones."""
        relay, reader = self.relay, self.relay.reader
        if reader and not self._reader_left and reader is not current_task(reader.get_loop()):
            self._reader_left = reader.get_loop().create_future()
            reader.cancel()
        relay.is_interrupted = True

    async def close(self, seconds: float) -> None:
        """A source whose read is stuck is left to its transport, which closes the connection."""
        self.interrupt()
        self.error = self._source = self.relay.next_chunk = None
        if self.relay.silence is None:  # so that nothing waits for the garbage collector
            self.relay.eager, self.relay.cut_short = None, lambda _: Signal.INTERRUPTED
        if self.is_stuck or not (self._closers or self.relay.reader):
            return
        deadline = asyncio.timeout(seconds) if self.relay.event_loop else nullcontext()
        try:
            async with deadline, AsyncExitStack() as stack:
                try:
                    if self.relay.reader and self._reader_left:
                        # A generator cannot be closed while another task is inside it.
                        await asyncio.wait([self._reader_left])
                finally:
                    for closer in self._closers:
                        stack.push_async_callback(closer)
                    self._closers.clear()
        except Exception as error:
            log_failure("closing the source", self._attempt_id, error)
