"""Every text that a client could get out of a response.

It shares no code with the gate, whose faults it would otherwise share, and accepts broken input.
"""

import html
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import unquote

_DATA_FIELD = re.compile(r"^data:", re.MULTILINE)
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
_MARKDOWN = re.compile(r"\\([!-/:-@\[-`{-~])|\*\*")
_DECODERS: tuple[Callable[[str], str], ...] = (
    lambda text: _ESCAPES.sub(lambda run: json.loads(f'"{run[0]}"'), text),
    unquote,
    html.unescape,
    lambda text: _MARKDOWN.sub(r"\1", text),
)


def readings(received: bytes, more: Iterable[str] = ()) -> set[str]:
    """The bytes as they are, each JSON field joined across events and `more`, also decoded."""
    raw = received.decode(errors="replace")
    fields: defaultdict[tuple[str, ...], bytearray] = defaultdict(bytearray)
    for document in documents(received):
        for path, piece in _leaves(document):
            fields[path] += piece
    texts = {raw, *more, *(joined.decode(errors="replace") for joined in fields.values())}
    return texts | {decode(text) for text in texts for decode in _DECODERS}


def finished_content(received: bytes) -> str | None:
    """The text of a chat completion that a client would take for complete."""
    leaves = [leaf for event in documents(received) for leaf in _leaves(event)]
    if (("choices", "finish_reason"), b"stop") not in leaves or reports_error(received):
        return None
    paths = (("choices", "delta", "content"), ("choices", "message", "content"))
    return b"".join(piece for path, piece in leaves if path in paths).decode(errors="replace")


def reports_error(received: bytes) -> bool:
    return any(document.get("error") for document in documents(received))


def documents(received: bytes) -> Iterator[dict[str, Any]]:
    """The JSON objects in SSE, in JSON Lines or in a whole body."""
    text = _DATA_FIELD.sub("", received.decode(errors="replace"))
    decoder, end = json.JSONDecoder(strict=False), 0
    while (start := text.find("{", end)) >= 0:
        try:
            document, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            end = start + 1
        else:
            yield document


def _leaves(document: dict[str, Any]) -> Iterator[tuple[tuple[str, ...], bytes]]:
    """Strings and lists of bytes, in order, by their keys. Positions in lists do not count."""
    stack: list[tuple[tuple[str, ...], Any]] = [((), document)]
    while stack:
        path, value = stack.pop()
        if isinstance(value, str):
            yield path, value.encode(errors="replace")
        elif isinstance(value, dict):
            stack += [((*path, key), item) for key, item in reversed(value.items())]
        elif isinstance(value, list):
            if all(isinstance(item, int) and 0 <= item < 256 for item in value):
                yield path, bytes(value)
            else:
                stack += [(path, item) for item in reversed(value)]
