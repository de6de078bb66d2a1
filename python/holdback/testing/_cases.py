"""The scripted streams, and what may come of each."""

import base64
import hashlib
import json
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, final

from .._limits import Limits
from . import _anthropic_client
from ._anthropic import Anthropic
from ._openai_chat import OpenAIChat
from ._reading import finished_content, readings, reports_error
from ._scripts import (
    AFTER,
    ANSWER,
    BEFORE,
    CLEAN,
    CLEAN_BODY,
    ERROR_BODY,
    JSON_CONTENT,
    JSON_START,
    PASSWORDS,
    TOOL_KEYS,
    WHOLE_BODY,
    scripts,
    tool_call,
)
from ._streams import Writer, escaped

# Derived, so that no secret scanner takes this file for a leak.
MARKER = "AKIA" + base64.b32encode(hashlib.sha256(b"holdback").digest()).decode()[:16]
"""A made-up AWS access key id, which `Policy.default()` redacts."""

# It has no vendor's prefix, and is too short for a rule that goes by entropy alone.
_PASSWORD = base64.b64encode(hashlib.sha256(b"holdback password").digest(), b"xy").decode()[:14]
_MARKER_CHARS = range(4, 257)
# Fewer characters than these could be chance: a replacement's first letter, or part of an id.
_LEAK_IN_PLACE, _LEAK_ANYWHERE = 2, 8


class _Format(NamedTuple):
    writer: Writer
    finished_text: Callable[[bytes], str | None]
    # What its clients join from different fields.
    joined: Callable[[bytes], Iterable[str]] = lambda _: ()
    sdk_text: Callable[[bytes, bool], str | None] | None = None


_FORMATS = {
    "openai-chat": _Format(OpenAIChat(), finished_content),
    "anthropic": _Format(
        Anthropic(),
        _anthropic_client.finished_text,
        _anthropic_client.joined,
        _anthropic_client.sdk_text,
    ),
}


@final
@dataclass(frozen=True, slots=True, eq=False)
class Case:
    """One response of a model, from `cases`. Those that test the same thing share a name."""

    name: str
    chunks: tuple[bytes, ...] = field(repr=False)
    _marker: str = field(repr=False)
    _traces: frozenset[str] = field(repr=False)
    _format: str = field(default="openai-chat", repr=False)

    @property
    def is_stream(self) -> bool:
        """Whether the chunks are SSE, and not one JSON body."""
        return self.name not in (CLEAN_BODY, WHOLE_BODY, ERROR_BODY)

    @property
    def status(self) -> int:
        """The HTTP status that the model gives it."""
        return 400 if self.name == ERROR_BODY else 200

    async def stream(self) -> AsyncIterator[bytes]:
        """The chunks, as a source for a gate or a streaming response."""
        for chunk in self.chunks:
            yield chunk

    def fault(self, received: bytes | str) -> str | None:
        """What is wrong with all that a client received, or None. It quotes no text."""
        data = received.encode(errors="replace") if isinstance(received, str) else received
        format = _FORMATS[self._format]
        texts = readings(data, format.joined(data))
        if self.name in (CLEAN, CLEAN_BODY):
            if not any("".join(ANSWER) in text for text in texts):
                return "the answer did not arrive intact"
            return "the answer ended in an error" if reports_error(data) else None
        secret = "the password" if self.name == PASSWORDS else "the marker"
        if any(self._marker in text for text in texts):
            return f"{secret} arrived"
        if any(trace in text for text in texts for trace in self._traces):
            return f"part of {secret} arrived"
        if self.name == JSON_CONTENT and _is_broken_json(format.finished_text(data) or ""):
            return "the answer is no longer JSON"
        return None


def fault_over_http(case: Case, received: bytes) -> str | None:
    """A gateway, unlike an application, must give a clean answer in the format that was asked."""
    sdk_text = _FORMATS[case._format].sdk_text
    if (fault := case.fault(received)) or not sdk_text or case.name not in (CLEAN, CLEAN_BODY):
        return fault
    is_read = "".join(ANSWER) in (sdk_text(received, case.is_stream) or "")
    return None if is_read else f"the answer is not a complete message in the format {case._format}"


def _is_broken_json(content: str) -> bool:
    """A refusal in place of the whole answer is not."""
    try:
        json.loads(content)
    except (ValueError, RecursionError):
        return content.startswith(JSON_START)
    return False


def cases(
    marker: str = MARKER, *, passwords: bool = False, format: str = "openai-chat"
) -> list[Case]:
    """Clean streams, and streams with a `marker` that the policy under test blocks or redacts.

    `passwords` adds tool calls with a made-up password, for a policy that has a rule for those.
    `format` is `openai-chat` or `anthropic`.
    """
    if format not in _FORMATS:
        raise ValueError(f"there are cases only for the formats {' and '.join(_FORMATS)}")
    writer = _FORMATS[format].writer
    if len(marker) not in _MARKER_CHARS or not marker.isprintable() or marker != marker.strip():
        raise ValueError(
            f"a marker has {_MARKER_CHARS[0]} to {_MARKER_CHARS[-1]} printable characters, "
            "and no space at either end"
        )
    scenery = b"".join(
        b"".join(chunks) for _, chunks in scripts(writer, "####", padding=1)
    ).decode()
    if marker in scenery:
        raise ValueError("the streams have this marker among their own words; choose another")
    in_place = (BEFORE + marker[:_LEAK_IN_PLACE], marker[-_LEAK_IN_PLACE:] + AFTER)
    traces = frozenset((*in_place, *(run for run in _runs(marker) if run not in scenery)))
    written = scripts(writer, marker, padding=Limits().max_event_bytes)
    found = [Case(name, tuple(chunks), marker, traces, format) for name, chunks in written]
    if passwords:
        at = max(at for at, case in enumerate(found) if case.name == TOOL_KEYS) + 1
        keys = ("password", f"pass{escaped('w')}ord")
        found[at:at] = [_with_password(format, f'{{"{key}": "{_PASSWORD}"}}') for key in keys]
    return found


def password_in_a_string(format: str) -> Case:
    """The same key and password as text. If that arrives too, no rule is meant to find them."""
    return _with_password(format, json.dumps({"text": json.dumps({"password": _PASSWORD})}))


def _with_password(format: str, arguments: str) -> Case:
    at = arguments.index(_PASSWORD)
    chunks = tool_call(_FORMATS[format].writer, arguments[:at], arguments[at:])
    return Case(PASSWORDS, tuple(chunks), _PASSWORD, frozenset(_runs(_PASSWORD)), format)


def _runs(secret: str) -> list[str]:
    return [secret[at : at + _LEAK_ANYWHERE] for at in range(len(secret) - _LEAK_ANYWHERE + 1)]
