"""An attempt's output as events."""

from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any, Self

from .._core import ShortCut
from .values import Event

if TYPE_CHECKING:
    from .live import Run
    from .shadow import Shadow


class _Draft:
    """An `Event` before it is frozen. The dataclass's own `__init__` takes five times as long."""

    __slots__ = Event.__slots__


def _text_event(text: str) -> Any:
    draft: Any = _Draft()
    draft.kind, draft.text, draft.name = "text", text, ""
    draft.status, draft.reason, draft.retract = None, None, False
    draft.__class__ = Event
    return draft


class Events:
    """A class, because a generator that is dropped half-way costs the loop a task to close."""

    def __init__(self, course: "Run | Shadow") -> None:
        course.itemize()
        self._course = course
        self._closing: list[Event] | None = None  # once the output is over; the last one first

    def __aiter__(self) -> Self:
        return self

    def __anext__(self) -> Awaitable[Event]:
        return ShortCut(self._course.relay, self._next, _text_event)

    async def _next(self, got: Any) -> Any:
        if self._closing is None:
            try:
                piece = await self._course.next(got)
            except StopAsyncIteration:
                reason, retract = self._course.ending.reason, self._course.ending.retract
                kinds: Any = ("end", "retract") if retract else ("end",)
                self._closing = [Event(kind, reason=reason, retract=retract) for kind in kinds]
            else:
                kind, name, text = piece if type(piece) is tuple else ("text", "", piece)
                return (
                    Event(kind, status=name)
                    if kind == "status"
                    else Event(kind, name=name, text=text)
                )
        if not self._closing:
            raise StopAsyncIteration
        return self._closing.pop()

    async def aclose(self) -> None:
        self._closing, self._course.relay.has_short_cut = [], False
