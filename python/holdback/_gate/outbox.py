"""Approved output that the reader has yet to take."""

from typing import Any

from .values import Status, utf8_size


class Outbox(list[Any]):
    """Pieces, the next one last. A deque would be ten times the size, for every open attempt."""

    __slots__ = ("status",)

    def __init__(self) -> None:
        self.status: Status | None = None  # the last one posted; None unless read as events

    def post(self, output: Any) -> None:
        """One piece, or a list of items."""
        if output:
            self[:0] = reversed(output) if type(output) is list else (output,)

    def announce(self, status: Status) -> None:
        if status != self.status:
            self.status = status
            self.post(("status", status, ""))

    def discard(self) -> int:
        """Returns how many bytes will not be sent after all."""
        size = sum(utf8_size(piece[2] if type(piece) is tuple else piece) for piece in self)
        self.clear()
        return size
