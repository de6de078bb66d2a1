"""How long an attempt may take: in all, in upstream's silence, and after the completion signal."""

from collections.abc import Callable
from time import monotonic
from typing import Any

from .._limits import Limits
from .calls import Calls
from .upstream import Upstream


class Deadlines:
    def __init__(
        self, limits: Limits, calls: Calls, upstream: Upstream, stop: Callable[[str], None]
    ) -> None:
        self._calls = calls
        self._upstream = upstream
        self._stop = stop
        self._idle_timeout = limits.idle_timeout
        self._end = monotonic() + limits.total_timeout
        self._tail_waited = 0.0
        self._alarm = calls.set_alarm(self.seconds_left, self)

    @property
    def seconds_left(self) -> float:
        return min(self._end - monotonic(), self._idle_timeout - self._upstream.silence)

    def wake(self) -> None:
        """The one alarm is set again when it rings, not when a chunk arrives."""
        if (left := self.seconds_left) > 0:
            self._alarm = self._calls.set_alarm(left, self)
        else:
            self._stop("timeout")

    def cancel(self) -> None:
        self._alarm.cancel(self)

    async def read_tail(self, seconds: float, give_up: Callable[[], None]) -> Any:
        """Calls `give_up` once such reads have waited that many seconds together."""
        if self._tail_waited >= seconds:
            give_up()
        started = monotonic()
        timer = self._calls.loop.call_later(seconds - self._tail_waited, give_up)
        try:
            return await self._upstream.read()
        finally:
            timer.cancel()
            self._tail_waited += monotonic() - started
