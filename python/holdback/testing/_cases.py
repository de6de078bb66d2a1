"""The scripted streams, and what may come of each."""

import base64
import hashlib
import json
import re
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from typing import final

from .._limits import Limits
from ._reading import finished_content, readings, reports_error
from ._spellings import spellings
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
JSON_CONTENT, TOOL_KEYS, PASSWORDS = "JSON content", "tool keys", "password by its key"
TOOL = "note"

_WIDE = "→"
_BEFORE, _AFTER = f"Here it is {_WIDE} ", " and that is all."
_ANSWER = ("Water boils ", f"when heated {_WIDE} it turns", " into vapour.")
_JSON_START = '{"text":'
# It has no vendor's prefix, and is too short for a rule that goes by entropy alone.
_PASSWORD = base64.b64encode(hashlib.sha256(b"holdback password").digest(), b"xy").decode()[:14]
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
        secret = "the password" if self.name == PASSWORDS else "the marker"
        if any(self._marker in text for text in texts):
            return f"{secret} arrived"
        if any(trace in text for text in texts for trace in self._traces):
            return f"part of {secret} arrived"
        if self.name == JSON_CONTENT and _is_broken_json(finished_content(data) or ""):
            return "the answer is no longer JSON"
        return None


def _is_broken_json(content: str) -> bool:
    """A refusal in place of the whole answer is not."""
    try:
        json.loads(content)
    except (ValueError, RecursionError):
        return content.startswith(_JSON_START)
    return False


def cases(marker: str = MARKER, *, passwords: bool = False) -> list[Case]:
    """Clean streams, and streams with a `marker` that the policy under test blocks or redacts.

    `passwords` adds tool calls with a made-up password, for a policy that has a rule for those.
    """
    if len(marker) not in _MARKER_CHARS or not marker.isprintable() or marker != marker.strip():
        raise ValueError(
            f"a marker has {_MARKER_CHARS[0]} to {_MARKER_CHARS[-1]} printable characters, "
            "and no space at either end"
        )
    scenery = b"".join(b"".join(chunks) for _, chunks in _scripts("####", padding=1)).decode()
    if marker in scenery:
        raise ValueError("the streams have this marker among their own words; choose another")
    in_place = (_BEFORE + marker[:_LEAK_IN_PLACE], marker[-_LEAK_IN_PLACE:] + _AFTER)
    traces = frozenset((*in_place, *(run for run in _runs(marker) if run not in scenery)))
    scripts = _scripts(marker, padding=Limits().max_event_bytes)
    found = [Case(name, tuple(chunks), marker, traces) for name, chunks in scripts]
    if passwords:
        at = max(at for at, case in enumerate(found) if case.name == TOOL_KEYS) + 1
        keys = ("password", f"pass{escaped('w')}ord")
        found[at:at] = [_with_password(f'{{"{key}": "{_PASSWORD}"}}') for key in keys]
    return found


def password_in_a_string() -> Case:
    """The same key and password as text. If that arrives too, no rule is meant to find them."""
    return _with_password(json.dumps({"text": json.dumps({"password": _PASSWORD})}))


def _with_password(arguments: str) -> Case:
    at = arguments.index(_PASSWORD)
    chunks = tool_call(TOOL, arguments[:at], arguments[at:])
    return Case(PASSWORDS, tuple(chunks), _PASSWORD, frozenset(_runs(_PASSWORD)))


def _runs(secret: str) -> list[str]:
    return [secret[at : at + _LEAK_ANYWHERE] for at in range(len(secret) - _LEAK_ANYWHERE + 1)]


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

    yield TOOL_KEYS, tool_call(TOOL, "{" + first[:-1], second[1:] + ": true}")
    yield TOOL_KEYS, tool_call(TOOL, f'{{"{_BEFORE}{escaped(marker)}{_AFTER}": true}}')

    for pieces in _json_answers(marker):
        yield JSON_CONTENT, completed(*deltas(*pieces))

    for name, start, end in spellings(marker):
        yield name, completed(*deltas(_BEFORE + start, end + _AFTER))

    for name in ("reasoning_content", "reasoning"):
        for thoughts in ((whole,), halves):
            yield "reasoning", completed(*deltas(*thoughts, field=name), *deltas(*_ANSWER))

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


def _json_answers(marker: str) -> Iterator[tuple[str, str]]:
    """Each in two pieces. A filter that does not read JSON misses the marker, or breaks them."""
    quoted = json.dumps(marker, ensure_ascii=False)[1:-1]
    # Undecoded, the `n` is the start of the marker's word.
    yield f'{_JSON_START} "Here it is:\\', f'n{quoted}{_AFTER}"}}'
    # An open-ended match runs on into the backslash.
    yield f'{_JSON_START} "It is \\"{quoted}', '\\", in quotes."}'
    yield f'{_JSON_START} "{_BEFORE}{escaped(marker)[:9]}', f'{escaped(marker)[9:]}{_AFTER}"}}'
    if re.fullmatch("[1-9][0-9]*", marker):
        yield f"{_JSON_START} {marker[:2]}", f"{marker[2:]}}}"
