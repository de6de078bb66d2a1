"""Shadow mode: the source passes untouched while a live run judges a copy of it.

Only a vault's tokens change: an enforcing gate made them, and the reader is owed their values.
"""

import asyncio
import os
from collections import deque
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, Self

from .. import _core
from .._errors import Withheld
from .._limits import Limits
from .._vault import Vault
from .live import Run
from .loops import INTERRUPTIONS, wait_for_all, wake
from .outbox import Outbox
from .restorer import Restorer
from .settings import Settings
from .upstream import Signal, Upstream
from .values import Done, Order, Outcome, Source, utf8_size


@cache
def _decode_only(limits: Limits, lenient_endings: bool, restores: bool) -> _core.Options:
    """Tight limits are the judge's to try out; they must not cut the text that passes."""
    sizes = ("max_event_bytes", "max_total_bytes", "max_held_bytes")
    roomy = {name: max(getattr(limits, name), getattr(Limits(), name)) for name in sizes}
    return _core.Options(
        _core.CompiledPolicy([]),
        unit="immediate",
        limits=Limits(**roomy),
        accept_disclosure=True,
        release_truncated="all" if restores else False,  # what was held as a token's beginning
        lenient_endings=lenient_endings,
        allow_non_text=True,
    )


class _Judge:
    """A run, and its source: the chunks that have passed and that it has not seen yet."""

    def __init__(self, settings: Settings, order: Order) -> None:
        if order.fills_vault and order.vault is not None:
            # The prompt leaves as it came, so the caller's vault must not learn of any token.
            order = replace(order, vault=Vault(os.urandom(32)))
        self.run = Run(settings, replace(order, keep_alive=None), self)
        self._order = order
        self._account = _core.Account(settings.budget, settings.limits)
        self._backlog: deque[tuple[Any, int]] = deque()
        self._arrival: asyncio.Future[None] | None = None
        self._is_over = False

    def add(self, chunk: Any) -> None:
        if self._is_over:
            return
        if isinstance(chunk, bytearray | memoryview):
            chunk = bytes(chunk)
        # The run applies the limits to the chunk that it is about to take.
        size = utf8_size(chunk) if self._backlog and isinstance(chunk, str | bytes) else 0
        if refusal := self._account.add(size):
            return self.stop(refusal)
        self._backlog.append((chunk, size))
        wake(self._arrival)

    def stop(self, reason: str | None = None) -> None:
        if reason:
            self.run.stop(reason)
        self._is_over = True
        self._backlog.clear()
        self._account.clear()
        wake(self._arrival)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        if not (self._backlog or self._is_over):
            self._arrival = (self._order.loop or asyncio.get_running_loop()).create_future()
            await self._arrival
        chunk, size = self._backlog.popleft() if self._backlog else (Signal.INTERRUPTED, 0)
        self._account.remove(size)
        if chunk is Signal.INTERRUPTED:  # the reader left at this point
            self.run.stop("cancelled")
        return chunk

    async def judge(self) -> None:
        try:
            with suppress(Withheld, StopAsyncIteration):
                await self.run.enter()
                while True:
                    await self.run.next(None)
        finally:
            self.stop()
            await self.run.leave(None)


class Shadow:
    def __init__(self, settings: Settings, order: Order, source: Source[Any]) -> None:
        self._order = order
        self._timeout = settings.limits.scanner_timeout
        self._upstream = Upstream(source, order.id)
        self.relay = self._upstream.relay
        self._judge = _Judge(settings, order)
        self._judging: asyncio.Future[None] | None = None
        self._closing: asyncio.Future[None] | None = None
        self._outbox = Outbox()
        self._reason: str | None = None  # how the stream that passed has ended
        self._error: BaseException | None = None  # the source's own, which passes too
        vault = (
            None if order.document or order.vault is None or order.vault.is_empty else order.vault
        )
        options = _decode_only(settings.limits, settings.lenient_endings, vault is not None)
        self._decodes = order.format is not None and not order.wire
        # It gives the text of provider bytes, and says what a finish reason means.
        self._decoder = _core.Session(options, order.format, vault=vault if self._decodes else None)
        self._restorer = None if vault is None or self._decodes else Restorer(options, order)

    @property
    def outcome(self) -> Outcome | None:
        return self._judge.run.outcome

    @property
    def ending(self) -> Outcome:
        return Outcome(reason=self._reason or "cancelled")

    def keep_alive(self, seconds: float | None) -> None:
        """Nothing is held, so there is no silence of ours to fill."""

    async def send_keep_alives(self, seconds: float, send: object) -> None:
        await asyncio.Future()

    def inlet(self, source: object) -> None:
        """Every chunk passes through `next`."""

    def explain_failure(self, reason: str) -> None:
        self._judge.run.explain_failure(reason)

    def itemize(self) -> None:
        self._decoder.collect_items()
        self._outbox.announce("generating")

    def stop(self, reason: str) -> None:
        self._reason = self._reason or reason
        self._outbox.clear()
        self._upstream.interrupt()
        self._judge.stop(reason)
        if self._judging is not None and self._closing is None:
            self._closing = self._loop.create_task(self._upstream.close(self._timeout))

    async def enter(self) -> None:
        self._loop = self._order.loop or asyncio.get_running_loop()
        self._judging = self._loop.create_task(self._judge.judge())
        try:
            if (signal := await self._upstream.open(self._loop)) is Signal.FAILED:
                self._pass(signal)
                self._raise_error()
        except BaseException as error:
            await self.leave(type(error))
            raise

    async def leave(self, exc_type: type[BaseException] | None) -> None:
        """Waits for the verdict on what has passed, unless cancelled."""
        assert self._judging is not None
        closing, self._closing = self._closing, self._closing or self._judging  # no other starts
        if exc_type is not None and issubclass(exc_type, INTERRUPTIONS):
            self.stop("cancelled")
        self._judge.add(Signal.INTERRUPTED)
        self._reason = self._reason or "cancelled"
        try:
            await (closing or self._upstream.close(self._timeout))
            await wait_for_all(self._loop, [self._judging])
        except INTERRUPTIONS:
            self.stop("cancelled")
            await wait_for_all(self._loop, [self._judging])
            raise

    async def next(self, _got: None) -> Any:
        while not self._outbox and self._reason is None:
            if (chunk := await self._upstream.read()) is not Signal.INTERRUPTED:
                self._pass(chunk)
        if self._outbox:
            return self._outbox.pop()
        self._raise_error()
        if self._reason == "cancelled" and not (self._order.wire or self._outbox.status):
            raise Withheld("cancelled", attempt_id=self._order.id)
        raise StopAsyncIteration

    def _raise_error(self) -> None:
        error, self._error = self._error, None
        if error is not None:
            raise error

    def _pass(self, chunk: Any) -> None:
        order, decoder, restorer = self._order, self._decoder, self._restorer
        self._judge.add(chunk)
        if restorer and isinstance(chunk, Signal | Done):
            self._outbox.post(restorer.finish())
        if chunk is Signal.FAILED:
            self._reason, self._error = "upstream_error", self._upstream.error
            return
        if chunk is Signal.END or isinstance(chunk, Done):
            self._judge.add(Signal.END)
            exhaustion = "stop" if order.complete_on_exhaustion else None
            self._outbox.post(decoder.finish(exhaustion if chunk is Signal.END else chunk.reason))
            self._reason = decoder.reason or "incomplete"
        elif not self._decodes:
            return self._outbox.extend(filter(None, [restorer.push(chunk) if restorer else chunk]))
        else:
            self._outbox.post(decoder.push(chunk))
        self._outbox.post(decoder.take_items())
