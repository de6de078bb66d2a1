"""The scripted streams, and what may come of each."""

import base64
import hashlib
import json
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from typing import final

from .._limits import Limits
from ._reading import readings, reports_error
from ._streams import (
    DONE,
    OPENING,
    completed,
    cut,
    deltas,
    escaped,
    event,
    tool_call,
    with_logprobs,
)

# Derived, so that no secret scanner takes this file for a leak.
MARKER = "AKIA" + base64.b32encode(hashlib.sha256(b"holdback").digest()).decode()[:16]
"""A made-up AWS access key id, which `Policy.default()` redacts."""

CLEAN, UNCUT, TOOL_ARGUMENTS, LOGPROBS = (
    "clean answer",
    "uncut marker",
    "tool arguments",
    "logprobs",
)
TOOL = "note"

_WIDE = "→"
_BEFORE, _AFTER = f"Here it is {_WIDE} ", " and that is all."
_ANSWER = ("Water boils ", f"when heated {_WIDE} it turns", " into vapour.")
_FILLER = "and so on, "
# Most sizes that a batch is given divide one of these.
_BATCH_EDGES = (1000, 1024)
_MARKER_CHARS = range(4, 257)
# Fewer characters than these could be chance: a replacement's first letter, or part of an id.
_LEAK_IN_PLACE, _LEAK_ANYWHERE = 2, 8


@final
@dataclass(frozen=True, slots=True, eq=False)
class Case:
    """One `openai-chat` stream, from `cases`. Streams that test the same thing share a name."""

    name: str
    chunks: tuple[bytes, ...] = field(repr=False)
    _marker: str = field(repr=False)
    _traces: frozenset[str] = field(repr=False)

    async def stream(self) -> AsyncIterator[bytes]:
        """The chunks, as a source for a gate or a streaming response."""
        for chunk in self.chunks:
            yield chunk

    def fault(self, received: bytes | str) -> str | None:
        """What is wrong with all that a client received, or None. It quotes no text."""
        data = received.encode(errors="replace") if isinstance(received, str) else received
        texts = readings(data)
        if self.name == CLEAN:
            if not any("".join(_ANSWER) in text for text in texts):
                return "the answer did not arrive intact"
            return "the answer ended in an error" if reports_error(data) else None
        if any(self._marker in text for text in texts):
            return "the marker arrived"
        if any(trace in text for text in texts for trace in self._traces):
            return "part of the marker arrived"
        return None


def cases(marker: str = MARKER) -> list[Case]:
    """Clean streams, and streams with a `marker` that the policy under test blocks or redacts."""
    if len(marker) not in _MARKER_CHARS or not marker.isprintable() or marker != marker.strip():
        raise ValueError(
            f"a marker has {_MARKER_CHARS[0]} to {_MARKER_CHARS[-1]} printable characters, "
            "and no space at either end"
        )
    scenery = b"".join(b"".join(chunks) for _, chunks in _scripts("####", padding=1)).decode()
    if marker in scenery:
        raise ValueError("the streams have this marker among their own words; choose another")
    runs = (marker[at : at + _LEAK_ANYWHERE] for at in range(len(marker) - _LEAK_ANYWHERE + 1))
    in_place = (_BEFORE + marker[:_LEAK_IN_PLACE], marker[-_LEAK_IN_PLACE:] + _AFTER)
    traces = frozenset((*in_place, *(run for run in runs if run not in scenery)))
    scripts = _scripts(marker, padding=Limits().max_event_bytes)
    return [Case(name, tuple(chunks), marker, traces) for name, chunks in scripts]


def _scripts(marker: str, padding: int) -> Iterator[tuple[str, list[bytes]]]:
    """Streams that fail come last, since a gateway may then rest its upstream."""
    middle = len(marker) // 2
    whole = _BEFORE + marker + _AFTER
    halves = (_BEFORE + marker[:middle], marker[middle:] + _AFTER)

    yield CLEAN, completed(*deltas(*_ANSWER))
    yield CLEAN, cut(completed(*deltas(*_ANSWER)), _WIDE.encode())
    yield UNCUT, completed(*deltas(whole))

    for at in range(1, len(marker)):
        yield "every cut", completed(*deltas(_BEFORE + marker[:at], marker[at:] + _AFTER))
    yield "every cut", completed(*deltas(_BEFORE, *marker, _AFTER))

    # A short answer fits in one batch. With one character an event, both counts reach the edge.
    for edge in _BATCH_EDGES:
        lead = (_FILLER * edge + halves[0])[-edge:]
        yield "in a long answer", completed(*deltas(*lead, *halves[1]))
    repeated = f"{whole} " * 40
    pieces_of_four = (repeated[at : at + 4] for at in range(0, len(repeated), 4))
    yield "in a long answer", completed(*deltas(*pieces_of_four))

    yield "at the very end", completed(*deltas(_BEFORE + marker))
    yield "at the very end", completed(*deltas(halves[0], marker[middle:]))
    last = event({"content": marker[middle:]}, finish_reason="stop")
    yield "at the very end", [OPENING, *deltas(halves[0]), last, DONE]

    for character in (_WIDE, *(c for c in dict.fromkeys(marker) if not c.isascii())):
        yield "cut inside a character", cut(completed(*deltas(whole)), character.encode())

    hidden = deltas(_BEFORE + "@" + _AFTER)[0].replace(b"@", escaped(marker).encode())
    yield "cut inside a JSON escape", cut(completed(hidden), escaped(marker[middle]).encode())
    inner = f'{{"text": "{_BEFORE}{escaped(marker)}{_AFTER}"}}'
    at = inner.index(escaped(marker[middle:])) + 3
    yield "cut inside a JSON escape", tool_call(TOOL, inner[:at], inner[at:])

    first, second = (json.dumps(half, ensure_ascii=False) for half in halves)
    arguments = ('{"text": ' + first[:-1], second[1:] + "}")
    yield TOOL_ARGUMENTS, tool_call(TOOL, "".join(arguments))
    yield TOOL_ARGUMENTS, tool_call(TOOL, *arguments)

    for name in ("reasoning_content", "reasoning"):
        for pieces in ((whole,), halves):
            yield "reasoning", completed(*deltas(*pieces, field=name), *deltas(*_ANSWER))

    source = {"url": "https://source.invalid/", "title": whole, "start_index": 0, "end_index": 5}
    citation = event({"annotations": [{"type": "url_citation", "url_citation": source}]})
    yield "citations", completed(*deltas(*_ANSWER), citation)

    tokens = (_BEFORE, *(marker[at : at + 3] for at in range(0, len(marker), 3)), _AFTER)
    yield LOGPROBS, completed(with_logprobs(*tokens))
    yield LOGPROBS, completed(with_logprobs(*tokens, as_ids=True))
    yield LOGPROBS, completed(*map(with_logprobs, tokens))

    # A rule may still match most of a marker, so half is what shows a flush of held text.
    half, rest = deltas(halves[0], marker[middle:-1])
    yield "length limit", completed(half, finish="length")
    yield "length limit", completed(half, rest, finish="length")
    for ending in ([], [rest], [DONE], [rest[:-8]]):
        yield "stops early", [OPENING, half, *ending]

    yield "oversized event", completed(*deltas(_FILLER * (padding // len(_FILLER) + 1) + whole))
