"""The one loop: wait for what the state names, give it to the core, and follow the core's step.

Nothing is read until the reader asks, so a slow reader or scanner queues nothing. Every ending
goes through `_settle`, which is synchronous, so that nothing comes between decision and effect.
"""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeAlias

from .._core import Pending
from .._errors import Withheld
from .calls import Calls, log
from .closing import Closing
from .deadlines import Deadlines
from .keep_alive import KeepAlive
from .loops import wait_for_all
from .outbox import Outbox
from .report.recorder import Recorder
from .review.reviewer import Reviewer
from .settings import Settings
from .state import State, Trigger, after
from .upstream import Inlet, Signal, Upstream
from .values import Done, Order, Outcome, Source

Step: TypeAlias = tuple[Any, Pending | None, str | None]  # output, unit to review, ending

# How long a source may take to end after its completion signal.
_TAIL_SECONDS = 1.0
_AFTER_DONE_SECONDS = 0.25

_PROVIDER_ENDINGS = ("truncated", "refused", "upstream_error")
_ONE_READER = "an attempt has one reader at a time"


class Run:
    """An attempt that enforces. Its collaborators are made when it is entered."""

    def __init__(self, settings: Settings, order: Order, source: Source[Any]) -> None:
        self._settings = settings
        self._order = order
        self._state = State.NEW
        self._subject: Any = None  # what the state is about: a `Done`, a thread's job or a unit
        self._stopping = (order.refusal, False) if order.refusal else None  # a stop that must wait
        self._needs_noting = True  # the recorder wants to see the output
        self._upstream = Upstream(source, order.id)
        # While it `is_attended`, the reader is inside, and will close if the attempt ends.
        self.relay = self._upstream.relay
        self._recorder = Recorder(settings, order)
        self._meter = settings.meter(order, self._recorder.on_input)
        self._outbox = Outbox()
        self._reviewer: Reviewer | None = None
        self._keep_alive: KeepAlive | None = None
        self._source_failure = "upstream_error"  # the reason, should the source raise
        self.outcome: Outcome | None = None

    def _move(self, trigger: Trigger, subject: Any = None) -> None:
        self._state, self._subject = after(self._state, trigger), subject

    # What the reader calls.

    async def enter(self) -> None:
        settings, order = self._settings, self._order
        self._move(Trigger.ENTER)
        loop = order.loop or asyncio.get_running_loop()
        calls = self._calls = Calls(settings.runner, loop, settings.limits, order.id)
        self._recorder.start(self._meter, calls)
        self._deadlines = Deadlines(settings.limits, calls, self._upstream, self.stop)
        if settings.gated:
            self._reviewer = Reviewer(settings, order, calls, self._recorder, self.stop)
        self.keep_alive(order.keep_alive)
        self.relay.is_attended = True
        try:
            if refusal := self._stopping[0] if self._stopping else self._meter.admit():
                self.stop(refusal)
            elif self._reviewer:
                await self._reviewer.authorize()
            is_admitted = self.outcome is None
            if is_admitted and await self._upstream.open(loop) is Signal.FAILED:
                self.stop(self._source_failure)
        except BaseException:
            self.stop("cancelled")
            raise
        finally:
            if self.outcome is not None:
                await self._closing.finish()
            self.relay.is_attended = False
        if not is_admitted:
            raise self._withheld()
        if self.outcome is None:
            self._move(Trigger.READ)

    def keep_alive(self, seconds: float | None) -> None:
        if seconds is not None and self.outcome is None:
            self._keep_alive = KeepAlive(seconds, self._calls, self.relay)

    async def send_keep_alives(self, seconds: float, send: Callable[[bytes], Any]) -> None:
        """Beside the reader, until it is cancelled. A send begins only while the reader waits."""
        timer = KeepAlive(seconds, self._calls, self.relay)
        try:
            while True:
                await timer.next_ring()
                if self.relay.is_attended and (filler := self._filler(timer)):
                    await send(filler)
        finally:
            timer.abandon()

    def inlet(self, source: object) -> Inlet | None:
        return Inlet(self.relay.offer, self._follow_offer) if self._upstream.reads(source) else None

    def explain_failure(self, reason: str) -> None:
        self._source_failure = reason

    def _follow_offer(self, step: Step) -> Signal:
        """At once, so that no stop comes between the core's step and its effect."""
        self.relay.has_short_cut = False
        self._follow(step)
        return Signal.NOTHING

    def itemize(self) -> None:
        self._meter.itemize()
        self._outbox.announce("generating")
        if self.outcome is not None:
            self._outbox.clear()

    async def next(self, got: Any) -> Any:
        """The next piece. `got` is None, or what a `ShortCut` got from the first wait."""
        relay, keep_alive = self.relay, self._keep_alive
        if got is None and relay.is_attended:
            is_being_left = self._state in (State.STOPPING, State.SETTLED)
            raise self._last_word() if is_being_left else RuntimeError(_ONE_READER)
        if got is None:
            relay.is_attended = True
        try:
            while got is not None or not (self._outbox or self.outcome):
                if got is None:
                    got = await (keep_alive.watch(self._wait) if keep_alive else self._wait())
                if isinstance(got, BaseException):
                    raise got
                # Bare output is a step with no unit and no ending.
                step, chunk = got if type(got) is tuple else ((got, None, None), None)
                got = None
                if step is not None:
                    self._follow(step)
                elif chunk is not Signal.NOTHING:
                    await self._take(chunk)
                elif filler := self._filler(keep_alive):
                    return filler
            return await self._hand_over()
        except StopAsyncIteration:
            raise
        except BaseException:
            self.stop("cancelled")  # a read that was cut short cannot be resumed
            self._close_soon()
            raise
        finally:
            relay.is_attended = False
            # The short cut may do the next read if this loop would only pass its output on.
            is_plain = not (
                self._outbox or self._needs_noting or self._reviewer or relay.meter is None
            )
            is_ready = keep_alive is None or keep_alive.is_ready
            relay.has_short_cut = is_plain and is_ready and self._state is State.READING

    async def leave(self, exc_type: type[BaseException] | None) -> None:
        self.relay.is_attended = True
        try:
            has_it_all = self._state in (State.TAIL, State.FINISHED) and not self._outbox
            if exc_type is None and has_it_all:
                self._settle()
            else:
                self.stop("cancelled")
            if self._state is State.STOPPING:
                await wait_for_all(self._calls.loop, [self._subject])
            await self._closing.finish()
        except BaseException:
            self._close_soon()
            raise
        finally:
            self.relay.is_attended = False

    # The waits, and what is done with their results.

    def _wait(self) -> Awaitable[Any]:
        """Gives what a `Relay` does: bare output; (step, chunk) for a step with more to it; or
        (None, chunk or `Signal`) for what the core has not seen. A wait that was done elsewhere
        gives its exception as a value."""
        if self._state is not State.READING:
            return self._wait_otherwise()
        self.relay.meter = None if self._reviewer else self._meter
        return self.relay

    async def _wait_otherwise(self) -> tuple[None, Any]:
        if self._state in (State.INSPECTING, State.STOPPING):
            await wait_for_all(self._calls.loop, [self._subject])
            return None, Signal.NOTHING
        await self._pace()
        if self._state is State.TAIL:
            return None, await self._deadlines.read_tail(_TAIL_SECONDS, self._end_tail)
        if self._state is State.CONFIRMING:
            self._confirm(await self._deadlines.read_tail(_AFTER_DONE_SECONDS, self._end_tail))
        elif self._state is State.REVIEWING:
            await self._review(self._subject)
        elif self._state is State.FINISHED:
            self._settle()
        return None, Signal.NOTHING

    async def _pace(self) -> None:
        """Neither a source that never waits nor a chunk of many units may starve the loop."""
        if not self._meter.spend():
            self._meter.start_turn()
            await asyncio.sleep(0)

    def _end_tail(self) -> None:
        if self._state is State.TAIL:
            self._settle()
        self._upstream.interrupt()

    def _confirm(self, later: Any) -> None:
        if self.outcome is not None or later in ("", self._subject):
            return
        if later is Signal.END or later is Signal.INTERRUPTED:
            self._finish(self._subject.reason)
        else:
            self.stop("upstream_error" if later is Signal.FAILED else "invalid_tail")

    async def _take(self, chunk: Any) -> None:
        """Whatever the relay did not give to the core itself."""
        order = self._order
        if self.outcome is not None:
            return
        if chunk is Signal.END:
            self._finish("stop" if order.complete_on_exhaustion else None)
        elif isinstance(chunk, Signal):
            self._settle() if self._state is State.TAIL else self.stop(self._source_failure)
        elif isinstance(chunk, Done) and order.format is None:
            self._move(Trigger.DONE, chunk)
        elif isinstance(chunk, bytes | bytearray | memoryview if order.takes_bytes else str):
            await self._push(chunk if isinstance(chunk, str) else bytes(chunk))
        else:
            wanted = "bytes" if order.format else "str or Done"
            log.warning("the source yielded %s, not %s", type(chunk).__name__, wanted)
            self.stop("invalid_event")

    async def _push(self, chunk: str | bytes) -> None:
        await self._pace()
        if self.outcome is not None:
            return
        if step := self._meter.push(chunk, self._owes_verdict):
            self._follow(step)
        elif refusal := self._meter.reserve(chunk):
            self.stop(refusal)
        else:
            self._offload(partial(self._meter.push_heavy, chunk, self._owes_verdict))

    def _finish(self, done: str | None) -> None:
        finish = partial(self._meter.finish, done, self._owes_verdict)
        self._offload(finish) if self._meter.is_heavy else self._follow(finish())

    def _offload(self, work: Callable[[], Step]) -> None:
        def collect(job: asyncio.Future[Step]) -> None:
            self._move(Trigger.RETURN)
            if job.cancelled() or job.exception() is not None:
                self.stop(*self._stopping or ("scanner_failed", False))
            elif self._stopping:
                self._outbox.post(job.result()[0])
                self.stop(*self._stopping)
            else:
                self._follow(job.result())

        self._move(Trigger.OFFLOAD, self._calls.loop.run_in_executor(None, work))
        self._subject.add_done_callback(collect)

    async def _review(self, unit: Pending) -> None:
        assert self._reviewer is not None
        redactions = await self._reviewer.approve(unit)
        if self.outcome is None and self._deadlines.seconds_left <= 0:
            self.stop("timeout")
        if self.outcome is not None:
            return
        if self._meter.is_counting:
            return self._move(Trigger.READ)
        try:
            step = self._meter.commit(redactions, self._reviewer.retained, self._owes_verdict)
        except ValueError:
            log.warning("a scanner's spans cannot be applied in attempt %s", self._order.id)
            self.stop("scanner_failed", True)
        else:
            self._follow(step)

    def _follow(self, step: Step) -> None:
        meter, reviewer, outbox = self._meter, self._reviewer, self._outbox
        output, unit, ending = step
        outbox.post(output)
        while unit and reviewer and not reviewer.is_needed_for(unit) and meter.spend():
            output, unit, ending = meter.commit((), 0, False)
            outbox.post(output)
        if ending is None:
            self._move(Trigger.UNIT if unit else Trigger.READ, unit)
            if reviewer and meter.is_counting:
                reviewer.abandon()
            if outbox.status:
                is_held = unit and reviewer and reviewer.holds_text(meter.is_finished)
                outbox.announce("checking" if is_held else "generating")
        elif meter.reason is None:
            self.stop(ending)
        elif ending == "released" or (self._order.wire and ending in _PROVIDER_ENDINGS):
            self._move(Trigger.LAST if meter.is_input_over else Trigger.ENDING)
        else:
            self._settle()

    @property
    def _owes_verdict(self) -> bool:
        """The core is told with each call that can fail, since it writes the error event."""
        return self._reviewer is not None and self._reviewer.owes_verdict

    # What the reader is given.

    def _filler(self, timer: KeepAlive | None) -> Any:
        """A keep-alive, if one is due: the status again, or harmless bytes while text is held."""
        if not (timer and timer.is_due()) or self._outbox or self.outcome:
            return None
        if self._outbox.status:
            return "status", self._outbox.status, ""
        if self._state in (State.INSPECTING, State.STOPPING) or not self._meter.held_bytes:
            return None
        return self._meter.keep_alive()

    async def _hand_over(self) -> Any:
        if len(self._outbox) > 1:
            await self._pace()
        if self.outcome is not None:
            await self._closing.finish()
        if not self._outbox:
            raise self._last_word()
        piece = self._outbox.pop()
        self._needs_noting = self._needs_noting and self._recorder.note_sent(piece)
        return piece

    @property
    def ending(self) -> Outcome:
        return self.outcome or Outcome(reason="cancelled")  # a thread may still be ending it

    def _withheld(self) -> Withheld:
        return Withheld(self.ending.reason, attempt_id=self._order.id, retract=self.ending.retract)

    def _last_word(self) -> Exception:
        is_wanted = self.ending.reason == "truncated" and self._settings.release_truncated
        is_told_in_band = self._order.wire or self._outbox.status
        is_quiet = self.ending.released or is_wanted or is_told_in_band
        return StopAsyncIteration() if is_quiet else self._withheld()

    # The ending.

    def stop(self, reason: str, retract: bool = False) -> None:
        """Ends the attempt from anywhere. An ending that the reader already has stands."""
        is_cancel, outbox = reason == "cancelled", self._outbox
        if self.outcome is not None:
            if is_cancel:
                self._recorder.revoke()
                outbox.clear()
            return
        self._recorder.revoke()
        if self._reviewer:
            self._reviewer.abandon()
        if self._state in (State.NEW, State.INSPECTING, State.STOPPING):
            if not self._stopping or (is_cancel and self._state is not State.NEW):
                self._stopping = reason, retract
            return self._move(Trigger.STOP, self._subject)
        is_cut_short, unsent = False, 0
        if is_cancel or not self._order.wire:
            is_cut_short = bool(outbox) and self._meter.reason == "released"
            unsent = outbox.discard()
        outbox.post(self._meter.fail(reason, retract, not is_cancel and self._owes_verdict))
        if is_cancel:
            unsent += outbox.discard()  # not even the error event
        if reason == "blocked" and self._meter.is_counting:
            self._stopping = None
            return  # shadow mode reads on, and settles as `blocked` at the end
        self._settle(reason if is_cut_short else None, unsent)

    def _settle(self, reason: str | None = None, unsent: int = 0) -> None:
        self._meter.close()
        self._closing = Closing(self._upstream, self._calls, self._recorder)
        self.outcome = self._recorder.settle(reason, unsent)
        self._move(Trigger.SETTLE)  # only now, so that an interrupt above leaves it to be stopped
        # What precedes a failure is handed over after the audit record is written.
        for piece in reversed(self._outbox) if self._needs_noting else ():
            self._recorder.note_sent(piece)
        self._needs_noting = False
        self._upstream.interrupt()
        self._deadlines.cancel()
        self._calls.abandon()
        for helper in (self._reviewer, self._keep_alive):
            if helper is not None:
                helper.abandon()
        del self._deadlines  # these refer back to this run, which should not wait for the collector
        self._reviewer = None
        if not self.relay.is_attended or self._upstream.is_stuck:
            self._close_soon()

    def _close_soon(self) -> None:
        """For an ending that no reader is there to see through."""
        if self.outcome is not None:
            self._calls.loop.call_soon(self._closing.start)
