"""Shadow mode: the source passes untouched while a real attempt judges a copy of it."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from types import TracebackType
from typing import Any, AnyStr, Self

from .. import _core
from .._errors import Withheld
from .._limits import Limits
from .attempt import Attempt
from .live import LiveAttempt
from .settings import Request, Settings
from .upstream import Signal, Upstream
from .values import Done, Event, Outcome, Source, check_keep_alive, utf8_size


@cache
def _decode_only(limits: Limits) -> _core.Options:
    """Tight limits are the judge's to try out; they must not cut the text that passes."""
    sizes = ("max_event_bytes", "max_total_bytes", "max_held_bytes")
    roomy = {name: max(getattr(limits, name), getattr(Limits(), name)) for name in sizes}
    return _core.Options(
        _core.CompiledPolicy([]),
        unit="immediate",
        limits=Limits(**roomy),
        accept_disclosure=True,
        allow_non_text=True,
    )


class _Backlog:
    """The judge's source: chunks that have passed and that it has not seen yet."""

    def __init__(self, settings: Settings, cancel: Callable[[], None]) -> None:
        self._settings = settings
        self._cancel = cancel
        self._chunks: deque[tuple[Any, int]] = deque()
        self._size = 0
        self._arrived = asyncio.Event()
        self._closed = False

    def add(self, chunk: Any) -> str | None:
        """A reason code if the chunk does not fit."""
        if self._closed:
            return None
        limits, budget = self._settings.limits, self._settings.budget
        if isinstance(chunk, bytearray | memoryview):
            chunk = bytes(chunk)
        # The judge applies the limits to the chunk that it is about to take.
        size = utf8_size(chunk) if self._chunks and isinstance(chunk, str | bytes) else 0
        if self._size + size > limits.max_held_bytes:
            return "too_large"
        if size and budget.buffered_bytes + size > limits.max_buffered_bytes:
            return "overloaded"
        self._chunks.append((chunk, size))
        self._account(size)
        self._arrived.set()
        return None

    def _account(self, size: int) -> None:
        self._size += size
        self._settings.budget.buffered_bytes += size

    def close(self) -> None:
        self._closed = True
        self._chunks.clear()
        self._account(-self._size)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        while not self._chunks:
            self._arrived.clear()
            await self._arrived.wait()
        chunk, size = self._chunks.popleft()
        self._account(-size)
        if chunk is Signal.INTERRUPTED:  # the consumer left at this point
            self._cancel()
        return chunk


class ShadowAttempt(Attempt[AnyStr]):
    def __init__(self, settings: Settings, request: Request, source: Source[Any]) -> None:
        self._settings = settings
        self._request = request
        self._upstream = Upstream(source, request.id)
        self._backlog = _Backlog(settings, lambda: self._judge.cancel())
        self._judge: LiveAttempt[Any] = LiveAttempt(
            settings, replace(request, keep_alive=None), self._backlog
        )
        self._judging: asyncio.Task[None] | None = None
        self._closing: asyncio.Task[None] | None = None
        self._ending: str | None = None  # how the stream that passed has ended
        self._decoder = None
        if request.format is not None and not request.wire:
            self._decoder = _core.Session(_decode_only(settings.limits), request.format)

    @property
    def id(self) -> str:
        return self._request.id

    @property
    def outcome(self) -> Outcome | None:
        return self._judge.outcome

    def cancel(self) -> None:
        self._stop_judging()
        if self._judging is not None and self._closing is None:
            self._closing = asyncio.create_task(self._close_source())

    def _stop_judging(self) -> None:
        self._ending = self._ending or "cancelled"
        self._upstream.interrupt()
        self._judge.cancel()
        self._backlog.close()

    async def _close_source(self) -> None:
        await self._upstream.close(self._settings.limits.scanner_timeout)

    async def __aenter__(self) -> Self:
        if self._judging is not None:
            raise RuntimeError("an attempt can be entered only once")
        self._judging = asyncio.create_task(self._run_judge())
        try:
            if await self._upstream.open() is Signal.FAILED:
                self._fail()
        except BaseException as error:
            await self.__aexit__(type(error), error, None)
            raise
        return self

    async def _run_judge(self) -> None:
        try:
            with suppress(Withheld):
                async with self._judge:
                    async for _ in self._judge:
                        pass
        finally:
            self._backlog.close()

    async def __aexit__(
        self,
        exc_type: type[BaseException] | None,
        exc: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        """Waits for the verdict on what has passed, unless cancelled."""
        assert self._judging is not None
        if exc_type is not None and issubclass(exc_type, asyncio.CancelledError):
            self._stop_judging()
        self._backlog.add(Signal.INTERRUPTED)
        self._ending = self._ending or "cancelled"
        try:
            await (self._closing or self._close_source())
            await asyncio.wait([self._judging])
        except asyncio.CancelledError:
            self._stop_judging()
            await asyncio.wait([self._judging])
            raise

    def _fail(self) -> None:
        """The source's own exception passes too."""
        self._ending = "upstream_error"
        self._backlog.add(Signal.FAILED)
        assert self._upstream.error is not None
        raise self._upstream.error

    async def _pass_one(self) -> Any:
        """What one read gives the consumer, which may be nothing."""
        if self._judging is None:
            raise RuntimeError("enter the attempt first: async with gate.text(...) as attempt")
        chunk = await self._upstream.read()
        if chunk is Signal.FAILED:
            self._fail()
        if chunk is Signal.INTERRUPTED:
            return None
        if reason := self._backlog.add(chunk):
            self._judge._abort(reason)
            self._backlog.close()
        if chunk is Signal.END or isinstance(chunk, Done):
            self._ending = "released"
            self._backlog.add(Signal.END)
            return self._decoder.finish() if self._decoder else None
        return self._decoder.push(chunk) if self._decoder else chunk

    async def __anext__(self) -> AnyStr:
        while self._ending is None:
            output: AnyStr = await self._pass_one()
            if output:
                return output
        if self._ending == "cancelled" and not self._request.wire:
            raise Withheld("cancelled", attempt_id=self.id)
        raise StopAsyncIteration

    def events(self, *, keep_alive: float | None = None) -> AsyncIterator[Event]:
        check_keep_alive(keep_alive)  # nothing is held, so there is no silence of ours to fill
        if self._request.wire:
            raise TypeError("events() is for gate.text; gate.text(chunks, format) takes wire bytes")
        return self._events()

    async def _events(self) -> AsyncIterator[Event]:
        if self._decoder:
            self._decoder.collect_items()
        yield Event("status", status="generating")
        while self._ending is None:
            if text := await self._pass_one():
                yield Event("text", text=text)
            for kind, name, text in self._decoder.take_items() if self._decoder else ():
                yield Event(kind, name=name, text=text)
        yield Event("end", reason=self._ending)
