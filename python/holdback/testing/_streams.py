"""What a model says, apart from any format, and how its stream is cut."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple, Protocol

TOOL = "note"
SOURCE_URL = "https://source.invalid/"

Finish = Literal["stop", "length", "tool_calls"]


class Part(NamedTuple):
    """One block of an answer. A stream has an event for each piece."""

    kind: Literal["text", "reasoning", "tool"]
    pieces: Sequence[str]
    field: str = ""  # of reasoning, which has several names
    cites: str | None = None  # the title of a text's source


def text(*pieces: str, cites: str | None = None) -> Part:
    return Part("text", pieces, cites=cites)


def reasoning(field: str, *pieces: str) -> Part:
    return Part("reasoning", pieces, field)


def arguments(*pieces: str) -> Part:
    return Part("tool", pieces)


class Writer(Protocol):
    """Writes a format's streams, as lists of events."""

    reasoning_fields: Sequence[str]
    last_event: bytes

    def completed(self, *parts: Part, finish: Finish = "stop") -> list[bytes]: ...

    def unfinished(self, *pieces: str) -> list[bytes]:
        """A text, up to the event of its last piece."""


def escaped(text: str) -> str:
    """Every character as a JSON escape."""
    return "\\u" + text.encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")


def cut(events: Sequence[bytes], inside: bytes) -> list[bytes]:
    """The same bytes, with each event also cut in the middle of its first `inside`."""
    chunks = []
    for data in events:
        middle = [data.index(inside) + len(inside) // 2] if inside in data else []
        chunks += [data[start:end] for start, end in pairwise([0, *middle, len(data)])]
    return chunks
