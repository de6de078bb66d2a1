"""Restoring a vault's tokens in a stream that must pass whatever it holds, for shadow mode."""

from collections.abc import Iterator
from typing import Any

from .. import _core
from .values import Order

_LENGTH_BYTES = 4


class Restorer:
    """A session without rules, which steps aside where it would end the stream.

    It is given one line or frame at a time, so that what it refuses can pass as it came. All that
    follows passes too, with its tokens. As in any session, a tool call that a length limit has
    cut off is dropped.
    """

    def __init__(self, options: _core.Options, order: Order) -> None:
        self._session = _core.Session(
            options,
            order.format,
            wire=order.wire,
            body=order.body,
            attempt_id=order.id,
            vault=order.vault,
        )
        self._order = order
        self._empty: Any = b"" if order.wire else ""
        self._unanswered: list[Any] = []  # input since the last output
        self._has_frames = (order.format or "").startswith("bedrock") and not order.body
        self._frame = bytearray()

    def push(self, chunk: Any) -> Any:
        if not isinstance(chunk, bytes | bytearray | memoryview if self._order.wire else str):
            return chunk
        return self._empty.join([self._take(piece) for piece in self._pieces(chunk)])

    def finish(self) -> Any:
        """What is held, however the source has ended."""
        output = self._take(bytes(self._frame)) if self._frame else self._empty
        if self._session.reason is None:
            output += self._unless_refused(self._session.finish("stop"))
        return output

    def _pieces(self, chunk: Any) -> Iterator[Any]:
        if not self._order.wire:
            yield chunk
        elif not self._has_frames:
            yield from bytes(chunk).splitlines(keepends=True)
        else:
            frame = self._frame
            frame += chunk
            while len(frame) >= (size := max(int.from_bytes(frame[:_LENGTH_BYTES]), _LENGTH_BYTES)):
                yield bytes(frame[:size])
                del frame[:size]

    def _take(self, piece: Any) -> Any:
        if self._session.reason is not None:
            return piece
        self._unanswered.append(piece)
        return self._unless_refused(self._session.push(piece))

    def _unless_refused(self, output: Any) -> Any:
        if (reason := self._session.reason) is None:
            if output:
                self._unanswered.clear()
            return output
        # Our own error event names the attempt, and a provider's own ending does not.
        is_providers = self._order.wire and self._order.id.encode() not in output
        if reason == "released" or (reason in ("truncated", "refused") and is_providers):
            return output
        return self._empty.join(self._unanswered)
