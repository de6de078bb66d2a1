"""An exchange whose I/O blocks, for the synchronous transports and boto3."""

from abc import abstractmethod
from collections.abc import AsyncIterable, Callable, Generator, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from math import inf
from time import monotonic
from types import coroutine
from typing import Any, Self

from .._gate import Attempt
from .blocking import Strand
from .exchange import Exchange


@coroutine
def blocking(call: Callable[[], Any]) -> Generator[Any, Any, Any]:
    """Has the strand's caller make the call, between two turns."""
    return (yield call)


class BlockingChunks:
    """Not an async generator, which an event loop in the caller's thread would close as it ends."""

    deadline = inf

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self.blocking_read = partial(next, map(bytes, chunks), None)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        if (chunk := await blocking(self.blocking_read)) is None:
            raise StopAsyncIteration
        if monotonic() > self.deadline:
            raise TimeoutError
        return chunk


class BlockingExchange(Exchange):
    """A subclass sets `strand`, and in `call_upstream` the response's `_chunks`."""

    strand: Strand
    _chunks: BlockingChunks
    _has_ended = False

    @abstractmethod
    def close_connection(self) -> None:
        """In the caller's thread. May be called twice, or without a call."""

    def iterate(self, body: AsyncIterable[bytes]) -> Iterator[bytes]:
        if isinstance(body, Attempt):
            return self.strand.drive(body._pieces())
        return iter(self._chunks.blocking_read, None)  # upstream's own, which passes

    def within(self, seconds: float) -> AbstractAsyncContextManager[object]:
        self._chunks.deadline = monotonic() + seconds
        return nullcontext()

    async def close_upstream(self) -> None:
        """The connection belongs to the caller's thread, which closes it in `close_blocking`."""

    def end(self) -> None:
        """Leaves the connection alone: the garbage collector may call under its pool's lock."""
        if not self._has_ended:
            self._has_ended = True
            self.strand.finish(self.close())

    def close_blocking(self) -> None:
        try:
            self.end()
        finally:
            self.close_connection()
