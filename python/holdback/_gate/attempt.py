"""An attempt as its user sees it."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from types import TracebackType
from typing import AnyStr, Generic, Self

from .values import Event, Outcome


class Attempt(ABC, Generic[AnyStr]):
    """One response on its way through a gate. Enter it once, then iterate it.

    It may be entered, iterated and left in different tasks of one loop, by one reader at a time.
    """

    __slots__ = ()

    @property
    @abstractmethod
    def id(self) -> str: ...

    @property
    @abstractmethod
    def outcome(self) -> Outcome | None:
        """None until the attempt has ended; always set once it has been left."""

    @abstractmethod
    def cancel(self) -> None:
        """Revokes release, cancels scanners, returns the budget and closes the source."""

    @abstractmethod
    def events(self, *, keep_alive: float | None = None) -> AsyncIterator[Event]:
        """Instead of iterating a text attempt: events that close with `end`, never `Withheld`.

        With `keep_alive`, the current status is repeated after that many seconds of silence.
        """

    @abstractmethod
    async def __aenter__(self) -> Self:
        """Admission. Raises `Withheld` before the source is touched."""

    @abstractmethod
    async def __aexit__(
        self,
        exc_type: type[BaseException] | None,
        exc: BaseException | None,
        traceback: TracebackType | None,
    ) -> None: ...

    @abstractmethod
    async def __anext__(self) -> AnyStr: ...

    def __aiter__(self) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<Attempt {self.id} {self.outcome.reason if self.outcome else 'open'}>"
