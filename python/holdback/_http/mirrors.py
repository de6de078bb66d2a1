"""The headers in which an MCP client repeats values of its request, for routers to read."""

import json
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from .headers import Headers

_PREFIXES = (b"mcp-param-", b"mcp-name")


def with_mirrors_redacted(headers: Headers, body: bytes, approved: bytes) -> Headers:
    """Gives each such header its value in the `approved` body. One without a value there goes."""
    if not any(name.startswith(_PREFIXES) for name, _ in headers):
        return headers
    new: dict[bytes, bytes] = {}
    for before, after in zip(_scalars(_parsed(body)), _scalars(_parsed(approved)), strict=True):
        # Equal values may differ once one is redacted for its key, and then that one counts.
        if before != after or _plain(before) not in new:
            new[_plain(before)] = new[_encoded(before)] = _spelled(after)
    return [
        (name, new[value] if name.startswith(_PREFIXES) else value)
        for name, value in headers
        if value in new or not name.startswith(_PREFIXES)
    ]


def _parsed(body: bytes) -> Any:
    # Two keys may be redacted alike, and a number is compared as it is written.
    return json.loads(
        body, object_pairs_hook=lambda pairs: [v for _, v in pairs], parse_int=str, parse_float=str
    )


def _scalars(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for inner in value:
            yield from _scalars(inner)
    else:
        yield value if isinstance(value, str) else json.dumps(value)


def _plain(text: str) -> bytes:
    return text.encode(errors="replace")


def _encoded(text: str) -> bytes:
    return b"=?base64?%b?=" % b64encode(_plain(text))


def _spelled(text: str) -> bytes:
    is_safe = text.isascii() and text.isprintable() and text == text.strip()
    return _plain(text) if is_safe and not text.startswith("=?base64?") else _encoded(text)
