"""Timers that attempts share: a loop's own timer weighs as much as the rest of an attempt."""

from contextvars import Context, copy_context
from time import monotonic
from typing import Protocol

from .loops import Loop


class Sleeper(Protocol):
    def wake(self) -> None: ...


class Alarm:
    """Wakes its sleepers at one moment, each in its own context. It may ring early, never late."""

    def __init__(self, alarms: "Alarms", loop: Loop, moment: float) -> None:
        self._alarms = alarms
        self._key = loop, moment
        self.sleepers: dict[Sleeper, Context] = {}
        self._timer = loop.call_later(moment - monotonic(), self._ring, context=Context())

    def _ring(self) -> None:
        del self._alarms[self._key]
        for sleeper, context in list(self.sleepers.items()):
            self._key[0].call_soon(self._wake, sleeper, context=context)

    def _wake(self, sleeper: Sleeper) -> None:
        if self.sleepers.pop(sleeper, None) is not None:
            sleeper.wake()

    def cancel(self, sleeper: Sleeper) -> None:
        self.sleepers.pop(sleeper, None)
        if not self.sleepers and self._alarms.get(self._key) is self:
            self._timer.cancel()
            del self._alarms[self._key]


class Alarms(dict[tuple[Loop, float], Alarm]):
    """Threads can share it, since each touches only the keys of its own loop."""

    def set(self, loop: Loop, seconds: float, sleeper: Sleeper) -> Alarm:
        """A distant moment is rounded down to a second; whoever wakes early sets another alarm."""
        moment = monotonic() + max(seconds, 0.001)
        key = loop, moment - moment % 1 if seconds > 2 else moment
        if (alarm := self.get(key)) is None:
            alarm = self[key] = Alarm(self, *key)
        alarm.sleepers[sleeper] = copy_context()
        return alarm
