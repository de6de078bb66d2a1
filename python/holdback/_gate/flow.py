"""Moving an attempt forward, one step at a time: read, push, review, commit."""

import asyncio
from collections.abc import Callable
from time import monotonic
from typing import Any, AnyStr

from .. import _core
from .calls import log
from .lifecycle import Lifecycle, Phase
from .settings import Request, Settings
from .upstream import Signal
from .values import Done, Source, utf8_size

# Bytes of work done on the loop before other tasks get a turn. More at once goes to a thread.
TURN_BYTES = 64 * 1024
_UNIT_COST = 256

# How long a source may take to end after its completion signal.
_TAIL_SECONDS = 1.0
_AFTER_DONE_SECONDS = 0.25

_PROVIDER_ENDINGS = ("truncated", "refused", "upstream_error")


class Flow(Lifecycle[AnyStr]):
    """Nothing is read until the consumer asks, so a slow reader or scanner queues nothing."""

    __slots__ = ("_input_ended", "_itemized", "_tail_seconds", "_units")

    def __init__(self, settings: Settings, request: Request, source: Source[Any]) -> None:
        super().__init__(settings, request, source)
        self._meter.credit = self._fresh_credit()
        self._input_ended = False
        self._itemized = False
        self._tail_seconds = _TAIL_SECONDS
        self._units: list[_core.Pending] = []  # the one under review, and the one after it

    async def _step(self) -> None:
        if self._job is not None:
            await asyncio.wait([self._job])
        elif self._phase is Phase.READING:
            await self._take(await self._upstream.read())
        elif self._phase is Phase.REVIEWING:
            await self._pace()
            await self._review_unit()
        elif self._phase is Phase.TAIL:
            await self._take(await self._read_tail())
        elif self._phase is Phase.FINISHED:
            self._settle()

    async def _take(self, chunk: Any) -> None:
        if self._outcome is not None:
            return
        if isinstance(chunk, Signal):
            await self._take_signal(chunk)
        elif self._request.format is not None and isinstance(chunk, bytes | bytearray | memoryview):
            await self._push(bytes(chunk))
        elif self._request.format is None and isinstance(chunk, str):
            await self._push(chunk)
        elif self._request.format is None and isinstance(chunk, Done):
            await self._take_done(chunk)
        else:
            wanted = "bytes" if self._request.format else "str or Done"
            log.warning("the source yielded %s, not %s", type(chunk).__name__, wanted)
            self._stop("invalid_event")

    async def _take_signal(self, signal: Signal) -> None:
        if signal is Signal.END:
            await self._finish("stop" if self._request.complete_on_exhaustion else None)
        elif self._phase is Phase.TAIL:
            self._settle()
        else:
            self._stop("upstream_error")

    async def _take_done(self, done: Done) -> None:
        """Looks at what follows `Done` first, since a late error or late text wins."""
        self._tail_seconds = _AFTER_DONE_SECONDS
        while (later := await self._read_tail()) in ("", done):
            pass
        if self._outcome is not None:
            return
        if later is Signal.END or later is Signal.INTERRUPTED:
            await self._finish(done.reason)
        else:
            self._stop("upstream_error" if later is Signal.FAILED else "invalid_tail")

    async def _read_tail(self) -> Any:
        if self._tail_seconds <= 0:
            return Signal.INTERRUPTED
        started = monotonic()
        timer = self._loop.call_later(self._tail_seconds, self._upstream.interrupt)
        try:
            return await self._upstream.read()
        finally:
            timer.cancel()
            self._tail_seconds -= monotonic() - started

    def _fresh_credit(self) -> int:
        """Any chunk can complete an event or an answer, whose cost grows with what is held."""
        if self._settings.policy._has_slow_rules and self._request.format is not None:
            return 0
        return TURN_BYTES - self._session.held_bytes // 64

    async def _pace(self) -> None:
        """One chunk can hold many thousands of units that need no waiting."""
        self._meter.credit -= _UNIT_COST
        if self._meter.credit < 0:
            self._meter.credit = self._fresh_credit()
            await asyncio.sleep(0)

    async def _push(self, chunk: str | bytes) -> None:
        if self._ledger.wants_input:
            self._ledger.received(chunk)
        self._session.owe_verdict(self._owes_verdict)
        cost = len(chunk) + _core.CHUNK_COST
        if cost > self._meter.credit:
            self._meter.credit = self._fresh_credit()
            if cost > self._meter.credit:
                too_large = self._settings.limits.max_total_bytes < len(chunk)
                size = 0 if too_large else utf8_size(chunk)  # the core refuses it uncopied
                return await self._off_loop(self._session.push, chunk, size)
            await asyncio.sleep(0)  # a source that never waits must not starve the loop
            if self._outcome is not None:
                return
        self._meter.credit -= cost
        self._absorb(self._session.push(chunk))

    async def _finish(self, done: str | None) -> None:
        self._input_ended = True
        self._session.owe_verdict(self._owes_verdict)
        if self._settings.policy._has_slow_rules or self._session.held_bytes > 4 * TURN_BYTES:
            await self._off_loop(self._session.finish, done, 0)
        else:
            self._absorb(self._session.finish(done))

    async def _off_loop(self, method: Callable[[Any], Any], argument: Any, size: int) -> None:
        """The session takes one caller at a time, so a stop meanwhile waits in `_stopping`."""

        def collect(job: asyncio.Future[Any]) -> None:
            self._job = None
            if job.cancelled() or job.exception() is not None:
                self._stopping = self._stopping or ("scanner_failed", False)
            elif self._stopping is None:
                self._absorb(job.result())
            else:
                self._post(job.result())
            if self._stopping is not None:
                self._stop(*self._stopping)

        self._charge(in_flight=size)
        if self._outcome is None:
            self._routine = False
            job = self._job = self._loop.run_in_executor(None, method, argument)
            job.add_done_callback(collect)
            await asyncio.wait([job])

    async def _review_unit(self) -> None:
        if self._review is None:  # the attempt ended meanwhile
            return
        last = self._is_last_text()
        unit = self._units.pop(0)
        redactions = await self._review.approve(unit, last)
        if self._outcome is None and monotonic() > self._deadline:
            self._stop("timeout")
        if self._outcome is not None:
            return
        self._session.owe_verdict(self._owes_verdict)
        try:
            output = self._session.commit(unit.number, redactions)
        except ValueError:
            log.warning("a scanner's spans cannot be applied in attempt %s", self.id)
            self._stop("scanner_failed", True)
        else:
            self._absorb(output)

    def _look_ahead(self) -> bool:
        while len(self._units) < 2 and (unit := self._session.next_pending()):
            self._units.append(unit)
        return bool(self._units)

    def _is_last_text(self) -> bool:
        finished = self._input_ended or self._session.finish_reason is not None
        return self._units[1].kind == "end" if self._units[1:] else finished

    def _post(self, output: Any) -> None:
        if self._itemized:
            self._outbox.extend(self._session.take_items())
        elif output:
            self._outbox.append(output)

    def _absorb(self, output: Any) -> None:
        """Takes what the session returned and decides what comes next."""
        session, review = self._session, self._review
        self._routine = False
        self._post(output)
        self._phase = Phase.READING
        while review and session.reason is None and self._look_ahead():
            if self._meter.credit < 0 or review.needed_for(self._units[0], self._is_last_text()):
                self._phase = Phase.REVIEWING
                break
            self._meter.credit -= _UNIT_COST
            self._post(session.commit(self._units.pop(0).number))
        if (reason := session.reason) is not None:
            passes_ending = self._request.wire and reason in _PROVIDER_ENDINGS
            if reason != "released" and not passes_ending:
                return self._settle()
            self._phase = Phase.FINISHED if self._input_ended else Phase.TAIL
        elif self._input_ended and self._phase is Phase.READING:
            return self._stop("incomplete")
        self._charge()
