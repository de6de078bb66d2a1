"""The one thread behind all synchronous transports: an event loop, and their timers."""

import asyncio
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from math import inf
from time import monotonic
from typing import Any, Self


class Timer:
    def __init__(self, timers: "dict[Timer, float]", strand: Any, callback: Callable[[], object]):
        self._timers, self._strand, self._callback = timers, strand, callback

    def ring(self) -> None:
        """In the strand's turn, unless it has been cancelled or has rung by then."""
        self._strand.call_soon_threadsafe(lambda: self._timers.pop(self, 0) and self._callback())

    def cancel(self) -> None:
        self._timers.pop(self, None)


class Background:
    """Waking its thread costs as much as a hundred chunks, so only the earliest timer does that."""

    def __init__(self) -> None:
        self.is_inherited = False  # from before a fork, which its thread has not survived
        self._starting = threading.Lock()
        self._thread = threading.Thread(target=self._serve, name="holdback-transport", daemon=True)
        self._timers: dict[Timer, float] = {}
        self._next_look = inf
        self._handle: asyncio.Handle | None = None

    def started(self) -> Self:
        with self._starting:
            if self._thread.ident is None:
                self.loop = asyncio.new_event_loop()
                self._thread.start()
        return self

    def _serve(self) -> None:
        while True:  # every deadline depends on this thread, whatever users' code raises in it
            with suppress(SystemExit, KeyboardInterrupt):
                self.loop.run_forever()

    def is_this_thread(self) -> bool:
        return self._thread is threading.current_thread()

    def timer(self, delay: float, strand: Any, callback: Callable[[], object]) -> Timer:
        timer = Timer(self._timers, strand, callback)
        moment = self._timers[timer] = monotonic() + delay
        if moment < self._next_look:
            self.loop.call_soon_threadsafe(self._look, moment)
        return timer

    def _look(self, wanted: float = 0) -> None:
        self._next_look = inf  # first, so that a timer that the copy misses wakes the thread
        timers, now = self._timers.copy(), monotonic()
        for timer, moment in timers.items():
            if moment <= now:
                self.loop.call_soon(timer.ring)
        if self._handle is not None:
            self._handle.cancel()
        # `wanted` may be cancelled already. Keeping it spares the next such timer the wake-up.
        self._next_look = min(
            (m for m in (wanted, *timers.values()) if m > now), default=now + 3600
        )
        self._handle = self.loop.call_later(self._next_look - now, self._look)


def _after_fork() -> None:
    global current
    current.is_inherited = True
    current = Background()


current = Background()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
