"""Keep-alives: a timer that lets the reader go while the attempt is still waiting.

A wait that outlasts the reader's call needs a task of its own, and the timeouts inside a source
bind to the task in which they begin. A task for each wait would cost ten times the inspection. So
one helper task stands by. The reader steps each wait itself under the helper's name, as an eager
task starts, and the helper takes a wait over only if the timer rings or the helper is cancelled.
"""

import asyncio
from collections.abc import Callable, Generator
from types import coroutine
from typing import Any

from .._core import Eager, Relay
from .calls import Calls
from .loops import wake
from .upstream import Signal

_SILENCE = None, Signal.SILENCE


@coroutine
def _resume(eager: Eager, error: Any) -> Generator[Any, None, Any]:
    """As `await`, for work that has begun. It goes on in the reader's context, where it began."""
    work, awaited, context = eager.work, eager.awaited, eager.nap.context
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
    _eager: Eager  # it comes with each helper

    def __init__(self, seconds: float, calls: Calls, relay: Relay) -> None:
        self._seconds = seconds
        self._calls = calls
        self._relay = relay
        self._alarm = calls.set_alarm(seconds, self)
        self._has_rung = False
        self._helper: asyncio.Future[None] | None = None
        self._cue = calls.loop.create_future()  # done once the helper is to take over
        self._result: Any = _SILENCE  # not the helper's own, which asyncio's debug mode would log

    @property
    def is_ready(self) -> bool:
        return self._helper is not None and not self._cue.done()

    def is_due(self) -> bool:
        """Once for each ring."""
        has_rung, self._has_rung = self._has_rung, False
        return has_rung

    @coroutine
    def watch(self, wait: Callable[[], Any]) -> Generator[Any, None, Any]:
        """Gives the result of `wait()`, now or in a later call, and `Signal.SILENCE` meanwhile."""
        loop, helper = self._calls.loop, self._helper
        if self.is_ready:
            return (yield from self._eager.begin(wait(), asyncio.current_task(loop)))
        if helper is None:
            self._cue = loop.create_future()
            self._helper = self._calls.track(helper := loop.create_task(self._stand_by()))
            self._eager = self._relay.eager = Eager(loop, helper, self._cue.done, _SILENCE)
            self._eager.doze(loop.create_future()).cancel()
            yield self._eager.nap  # for one turn: a task cancelled before its start runs nothing
        elif not helper.done():
            yield self._eager.doze(helper)
        else:
            result, self._result, self._helper = self._result, _SILENCE, None
            helper.result()
            return result
        return _SILENCE

    async def _stand_by(self) -> None:
        error = None
        try:
            await self._cue
        except asyncio.CancelledError as cancellation:  # it is meant for the work
            if self._eager.awaited is None or not self._eager.awaited.cancel(*cancellation.args):
                error = cancellation
        if self._eager.work is not None:
            self._relay.meter = None  # output that waited here could not be revoked
            self._result = await _resume(self._eager, error)

    def wake(self) -> None:
        """The alarm is set again when it rings, not when output leaves."""
        left = self._seconds - self._relay.attended_seconds
        self._alarm = self._calls.set_alarm(left if left > 0 else self._seconds, self)
        if left <= 0:
            self._has_rung = True
            self._hand_over()

    def _hand_over(self) -> None:
        if self._helper is not None:
            wake(self._cue)
            self._eager.nap.cancel()

    def abandon(self) -> None:
        self._alarm.cancel(self)
        self._hand_over()
