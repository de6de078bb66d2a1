"""Keep-alives: a timer that lets the reader go while the attempt is still waiting.

A wait that outlasts the reader's call needs a task of its own, and the timeouts inside a source
bind to the task in which they begin. A task for each wait would cost ten times the inspection. So
one helper task stands by. The reader steps each wait itself under the helper's name, as an eager
task starts, and the helper takes a wait over only if the timer rings or the helper is cancelled.
"""

import asyncio
from collections.abc import Callable, Generator
from contextvars import Context
from types import coroutine
from typing import Any

from .._core import Eager, Relay
from .calls import Calls
from .loops import wake
from .upstream import Signal

_NOTHING = None, Signal.NOTHING


@coroutine
def _resume(work: Any, awaited: Any, error: Any, context: Context) -> Generator[Any, None, Any]:
    """As `await`, for work that has begun. It goes on in the reader's context, where it began."""
    while True:
        if error is None:
            if awaited is not None:
                awaited._asyncio_future_blocking = True
            try:
                yield awaited
            except BaseException as thrown:
                error = thrown
        try:
            awaited, error = context.run(work.throw if error else work.send, error), None
        except StopIteration as stop:
            return stop.value


class KeepAlive:
    # These come with the helper.
    _eager: Eager
    _returned: asyncio.Future[None]  # done once it has finished what it took over

    def __init__(self, seconds: float, calls: Calls, relay: Relay) -> None:
        self._seconds = seconds
        self._calls = calls
        self._relay = relay
        self._alarm = calls.set_alarm(seconds, self)
        self._cue = calls.loop.create_future()  # done at a ring: the helper is to take over
        self._helper: asyncio.Future[None] | None = None
        self._result: Any = _NOTHING  # not a future's, which asyncio's debug mode would log
        self._has_rung = self._is_abandoned = False
        # A timeout that spans the source's reads has expired between two of them.
        self._has_expired = False

    @property
    def is_ready(self) -> bool:
        """Whether the reader may step the next wait."""
        return self._helper is not None and not self._eager.is_taken_over()

    def is_due(self) -> bool:
        """Once for each ring."""
        has_rung, self._has_rung = self._has_rung, False
        return has_rung

    async def next_ring(self) -> None:
        """Instead of `watch`, for a server: it can send while the reader goes on waiting."""
        self._cue = self._calls.loop.create_future()
        await self._cue

    @coroutine
    def watch(self, wait: Callable[[], Any]) -> Generator[Any, None, Any]:
        """Gives the result of `wait()`, now or in a later call, and `Signal.NOTHING` meanwhile."""
        loop = self._calls.loop
        if self.is_ready:
            return (yield from self._eager.begin(wait(), asyncio.current_task(loop)))
        if self._helper is None and self._has_expired:
            return None, Signal.FAILED
        if self._helper is None:
            self._cue, self._returned = loop.create_future(), loop.create_future()
            self._helper = self._calls.track(helper := loop.create_task(self._stand_by()))
            self._eager = self._relay.eager = Eager(loop, helper, self._cue.done, _NOTHING)
            # One turn lets the helper start, and this first nap learns the reader's context.
            self._eager.doze(loop.create_future()).cancel()
            yield self._eager.nap
        elif not (self._returned.done() or self._helper.done()):
            yield self._eager.doze(self._returned)
        else:
            result, self._result, self._returned = self._result, _NOTHING, loop.create_future()
            self._eager.is_taken_over = self._cue.done
            self._helper = None if self._helper.done() else self._helper
            return result
        return _NOTHING

    async def _stand_by(self) -> None:
        """One helper serves the whole attempt, since a source's scopes belong to one task."""
        helper: Any = asyncio.current_task()
        while True:
            try:
                await self._take_over()
            except (Exception, asyncio.CancelledError) as error:
                self._result = error
            finally:
                wake(self._returned)
            if self._is_abandoned or helper.cancelling():
                return
            self._cue = self._calls.loop.create_future()

    async def _take_over(self) -> None:
        error = None
        try:
            await self._cue
        except asyncio.CancelledError as cancellation:  # it is meant for the work
            error = cancellation
        work, awaited = self._eager.take_work()
        if work is None:
            self._has_expired = error is not None
            return
        if error is not None and awaited is not None and awaited.cancel(*error.args):
            error = None  # the work gets it from what it awaits
        self._relay.meter = None  # output that waited here could not be revoked
        context = self._eager.nap.context
        self._result = await _resume(work, awaited, error, context)

    def wake(self) -> None:
        """The alarm is set again when it rings, not when output leaves."""
        left = self._seconds - self._relay.attended_seconds
        self._alarm = self._calls.set_alarm(left if left > 0 else self._seconds, self)
        if left <= 0:
            self._has_rung = True
            self._free_reader()

    def _free_reader(self) -> None:
        wake(self._cue)
        if self._helper is not None:
            self._eager.nap.cancel()  # which only wakes it

    def abandon(self) -> None:
        self._is_abandoned = True
        self._alarm.cancel(self)
        self._free_reader()
