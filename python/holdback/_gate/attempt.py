"""An attempt as its user sees it."""

from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from typing import TYPE_CHECKING, Any, AnyStr, Generic, Self

from .._core import ShortCut
from .events import Events
from .values import Event, Order, Outcome, check_keep_alive

if TYPE_CHECKING:
    from .live import Run
    from .shadow import Shadow
    from .upstream import Inlet


class Attempt(Generic[AnyStr]):
    """One response on its way through a gate. Enter it once, then iterate it.

    It may be entered, iterated and left in different tasks of one loop, by one reader at a time.
    """

    def __init__(self, order: Order, course: "Run | Shadow") -> None:
        self._order = order
        self._course = course
        self._is_entered = self._is_iterated = self._has_events = False

    @property
    def id(self) -> str:
        return self._order.id

    @property
    def outcome(self) -> Outcome | None:
        """None until the attempt has ended; always set once it has been left."""
        return self._course.outcome

    def cancel(self) -> None:
        """Revokes release, cancels scanners, returns the budget and closes the source."""
        self._course.stop("cancelled")

    def events(self, *, keep_alive: float | None = None) -> AsyncIterator[Event]:
        """Instead of iterating a text attempt: events that close with `end`, never `Withheld`.

        With `keep_alive`, the current status is repeated after that many seconds of silence.
        """
        check_keep_alive(keep_alive)
        if self._order.wire:
            raise TypeError("events() is for gate.text; gate.text(chunks, format) takes wire bytes")
        if not self._is_entered or self._is_iterated or self._has_events:
            raise RuntimeError("call events() once, inside `async with`, instead of iterating")
        self._course.keep_alive(keep_alive)
        self._has_events = True
        return Events(self._course)

    async def __aenter__(self) -> Self:
        """Admission. Raises `Withheld` before the source is touched."""
        if self._is_entered:
            raise RuntimeError("an attempt can be entered only once")
        self._is_entered = True
        await self._course.enter()
        return self

    async def __aexit__(
        self, exc_type: type[BaseException] | None, exc: object, traceback: object
    ) -> None:
        if not self._is_entered:
            return self.cancel()
        await self._course.leave(exc_type)

    def __aiter__(self) -> Self:
        return self

    def __anext__(self) -> Coroutine[Any, Any, AnyStr]:
        if not self._is_iterated:
            if not self._is_entered:
                raise RuntimeError("enter the attempt first: async with gate.text(...) as attempt")
            if self._has_events:
                raise RuntimeError("this attempt is being read through events()")
            self._is_iterated = True
        return ShortCut(self._course.relay, self._course.next)

    def _keep_alive(self, seconds: float | None) -> None:
        """For an integration, which learns that it has a stream only once it has entered."""
        self._course.keep_alive(seconds)

    def _send_keep_alives(self, seconds: float, send: Callable[[bytes], Any]) -> Awaitable[None]:
        """For a server to run beside the reader, instead of `_keep_alive`. It never returns."""
        return self._course.send_keep_alives(seconds, send)

    def _explain_failure(self, reason: str) -> None:
        """For an integration whose source is about to raise: the reason that its client gets."""
        self._course.explain_failure(reason)

    def _inlet(self, source: object) -> "Inlet | None":
        """For a server that can send from a callback. None unless it reads `source` directly."""
        return self._course.inlet(source)

    def _pieces(self) -> Coroutine[Any, Any, None]:
        """For a strand to drive instead of iterating: it yields each piece."""
        return ShortCut(self._course.relay, self._course.next, repeats=True)

    def __repr__(self) -> str:
        return f"<Attempt {self.id} {self.outcome.reason if self.outcome else 'open'}>"
