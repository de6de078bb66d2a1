"""The life of an attempt: admission, deadlines, budget and its one ending.

Every ending goes through `_settle`, which is synchronous, so that nothing can come between the
decision and its effect. `_wrap_up` then does what has to wait: closing, storing and reporting.
"""

import asyncio
from collections import deque
from collections.abc import MutableSequence
from enum import Enum, auto
from time import monotonic
from types import TracebackType
from typing import Any, AnyStr, Self

from .. import _core
from .._errors import Withheld
from .alarms import Alarm
from .attempt import Attempt
from .calls import Calls
from .ledger import Ledger
from .review import Review
from .settings import Request, Settings
from .upstream import Signal, Upstream
from .values import Outcome, Source, utf8_size


class Phase(Enum):
    NEW = auto()
    READING = auto()
    REVIEWING = auto()  # a unit waits for scanners or the authorizer
    TAIL = auto()  # the session has ended; harmless events may follow
    FINISHED = auto()  # all output is made; the consumer has yet to come back
    SETTLED = auto()


class Lifecycle(Attempt[AnyStr]):
    __slots__ = (
        "_alarm",
        "_attended",
        "_budget",
        "_calls",
        "_deadline",
        "_job",
        "_kept",
        "_ledger",
        "_loop",
        "_meter",
        "_outbox",
        "_outcome",
        "_phase",
        "_request",
        "_review",
        "_revoked",
        "_routine",
        "_session",
        "_settings",
        "_stopping",
        "_upstream",
        "_wrapping",
    )

    def __init__(self, settings: Settings, request: Request, source: Source[Any]) -> None:
        self._settings = settings
        self._request = request
        self._budget = settings.budget
        self._upstream = Upstream(source, request.id)
        self._session = _core.Session(
            settings.options,
            request.format,
            wire=request.wire,
            gated=settings.gated,
            body=request.body,
            attempt_id=request.id,
        )
        self._ledger = Ledger(settings, request)
        self._calls = Calls(settings.runner, settings.limits.scanner_timeout, request.id)
        self._review = (
            Review(settings, request.scope, self._calls, self._ledger, self._stop)
            if settings.gated
            else None
        )
        self._phase = Phase.NEW
        # Approved, not yet handed over. A deque is large, so only where many units can wait.
        self._outbox: MutableSequence[Any] = deque() if settings.gated else []
        self._outcome: Outcome | None = None
        self._meter = _core.Meter(self._session, self._budget, settings.limits.max_buffered_bytes)
        self._kept = 0  # charged to the budget besides what the session holds
        self._routine = False  # nothing to do but read, push and return
        self._attended = False  # the consumer is inside, and will wrap up if the attempt ends
        self._revoked = False  # the result must not be stored
        self._alarm: Alarm | None = None  # set while a stream slot is taken
        self._job: asyncio.Future[Any] | None = None  # set while a thread has the session
        self._stopping: tuple[str, bool] | None = None  # a stop that waits for that thread
        self._wrapping: asyncio.Future[None] | None = None

    @property
    def id(self) -> str:
        return self._request.id

    @property
    def outcome(self) -> Outcome | None:
        return self._outcome

    def cancel(self) -> None:
        self._abort("cancelled")

    def _abort(self, reason: str) -> None:
        if self._phase is Phase.NEW:
            self._stopping = self._stopping or (reason, False)
        else:
            self._stop(reason)

    async def __aenter__(self) -> Self:
        if self._phase is not Phase.NEW:
            raise RuntimeError("an attempt can be entered only once")
        self._loop = asyncio.get_running_loop()
        self._phase = Phase.READING
        self._ledger.start()
        self._attended = True
        try:
            await self._admit()
            admitted = self._outcome is None
            if admitted and await self._upstream.open() is Signal.FAILED:
                self._stop("upstream_error")
        except BaseException:
            self._stop("cancelled")
            await self._wrap_up()
            raise
        if self._outcome is not None:
            await self._wrap_up()
        self._attended = False
        if not admitted:
            raise self._withheld()
        return self

    async def _admit(self) -> None:
        limits = self._settings.limits
        if self._stopping:
            self._stop(*self._stopping)
        elif self._budget.open_streams >= limits.max_streams:
            self._stop("overloaded")
        elif self._request.refusal:
            self._stop(self._request.refusal)
        else:
            self._budget.open_streams += 1
            self._deadline = monotonic() + limits.total_timeout
            self._set_alarm(min(limits.total_timeout, limits.idle_timeout))
            if self._review:
                await self._review.authorize()

    async def __aexit__(
        self,
        exc_type: type[BaseException] | None,
        exc: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self._phase is Phase.NEW:
            return self.cancel()
        self._attended = True
        if exc_type is None and self._phase in (Phase.TAIL, Phase.FINISHED) and self._delivered():
            self._settle()
        else:
            self._stop("cancelled")
        await self._wrap_up()

    @property
    def _owes_verdict(self) -> bool:
        """The session is told before each call that can fail, since it writes the error event."""
        return self._review is not None and self._review.owes_verdict

    def _delivered(self) -> bool:
        return not self._outbox and self._job is None

    def _set_alarm(self, seconds: float) -> None:
        self._alarm = self._settings.runner.alarms.set(self._loop, seconds, self)

    def _check_deadlines(self) -> None:
        """The attempt's one alarm is set again when it rings, not when a chunk arrives."""
        left = min(
            self._deadline - monotonic(),
            self._settings.limits.idle_timeout - self._upstream.silence,
        )
        if left > 0:
            self._set_alarm(max(left, 0.001))
        else:
            self._stop("timeout")

    def _charge(self, in_flight: int = 0) -> None:
        """Brings the budget up to date with what this attempt retains."""
        limits, ledger = self._settings.limits, self._ledger
        charged = self._meter.held + self._kept
        held = self._session.held_bytes
        needed = held + (self._review.retained if self._review else 0)
        room = limits.max_buffered_bytes - self._budget.buffered_bytes + charged - in_flight
        # One attempt cannot drop another's copies, so half the budget is kept free of them.
        spare = min(limits.max_held_bytes, room - limits.max_buffered_bytes // 2)
        if (copies := ledger.retained) and needed + copies > spare:
            ledger.drop_copies()
            copies = 0
        total = needed + copies + in_flight
        if self._session.reason is None and total > charged:
            if needed > limits.max_held_bytes:
                return self._stop("too_large")
            if needed > room:
                return self._stop("overloaded")
        self._budget.buffered_bytes += total - charged
        self._meter.held, self._kept = held, total - held

    def _stop(self, reason: str, retract: bool = False) -> None:
        """Ends the attempt from anywhere. An ending that the consumer already has stands."""
        cancelled = reason == "cancelled"
        if self._outcome is not None:
            if cancelled:
                self._revoked = True
                self._outbox.clear()
            return
        self._revoked = True
        self._routine = False
        self._upstream.interrupt()
        if self._job is not None:
            if cancelled or self._stopping is None:
                self._stopping = (reason, retract)
            if self._review:
                self._review.abandon()
            return
        session = self._session
        cut_short, unsent = False, 0
        if cancelled or not self._request.wire:
            cut_short = bool(self._outbox) and session.reason == "released"
            unsent = sum(utf8_size(p[2] if isinstance(p, tuple) else p) for p in self._outbox)
            self._outbox.clear()
        session.owe_verdict(not cancelled and self._owes_verdict)
        error_event = session.fail(reason, retract=retract)
        if cancelled:
            unsent += len(error_event)
        elif error_event:
            self._outbox.append(error_event)
        self._settle(reason if cut_short else None, unsent)

    def _settle(self, reason: str | None = None, unsent: int = 0) -> None:
        session, review = self._session, self._review
        reason = reason or session.reason or "incomplete"
        self._outcome = Outcome(
            reason=reason,
            retract=session.retract,
            shadow=self._settings.shadow,
            finish_reason=session.finish_reason,
            bytes_inspected=session.bytes_inspected,
            bytes_released=session.bytes_released - unsent,
            findings=session.finding_counts() | (dict(review.redactions) if review else {}),
        )
        self._phase = Phase.SETTLED
        self._routine = False
        self._ledger.stop()
        self._upstream.interrupt()
        self._calls.abandon()
        if review:
            review.abandon()
            self._review = None
        if self._alarm is not None:
            self._alarm.cancel(self)
            self._budget.open_streams -= 1
        self._budget.buffered_bytes -= self._meter.held + self._kept
        self._wrap_up_soon()

    def _wrap_up_soon(self) -> None:
        """For an ending that the consumer is not there to see."""

        def start() -> None:
            if self._wrapping is None:
                self._wrapping = self._loop.create_task(self._close())

        if not self._attended and self._wrapping is None and self._outcome is not None:
            self._loop.call_soon(start)

    async def _wrap_up(self) -> None:
        """In the consumer's task if possible, since some sources must be closed where opened."""
        if self._wrapping is None:
            done = self._wrapping = self._loop.create_future()
            try:
                await self._close()
            finally:
                done.set_result(None)
        elif not self._wrapping.done():
            try:
                await asyncio.wait([self._wrapping])
            except asyncio.CancelledError:
                await asyncio.wait([self._wrapping])  # it is bounded, and must not outlive us
                raise

    async def _close(self) -> None:
        ledger, calls = self._ledger, self._calls
        try:
            await self._upstream.close(self._settings.limits.scanner_timeout)
            if self._job is not None:
                await asyncio.wait([self._job])
            await calls.drain()
            if not self._revoked and self._outcome and self._outcome.released:
                await ledger.store(calls)
                if self._revoked:
                    ledger.unstore(calls)
            self._report()
            await calls.drain()
        except asyncio.CancelledError:
            self._outbox.clear()
            ledger.unstore(calls)
            self._report()
            await calls.drain()
            raise

    def _report(self) -> None:
        if self._outcome is not None:
            self._ledger.report(self._outcome, self._calls)
        elif self._job is not None:
            self._job.add_done_callback(lambda _: self._report())

    def _withheld(self) -> Withheld:
        outcome = self._outcome or Outcome(reason="cancelled")  # a thread may still be ending it
        return Withheld(outcome.reason, attempt_id=self.id, retract=outcome.retract)
