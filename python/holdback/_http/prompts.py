"""A request's JSON body, which only the core parses unless `choose` asks for it."""

import asyncio
import json
from dataclasses import fields
from functools import partial
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qs

from .. import _core
from ..routing import Request

# A larger body is parsed in a thread, in order not to stall the event loop.
_MAX_INLINE_BYTES = 2**20


class Outline(NamedTuple):
    prompt: bytes | None  # the body in UTF-8, if it is JSON
    expects: Literal["stream", "body", "either", "nothing"]
    request_id: str | None  # the JSON of the id under which the client, or a server, waits


async def read_outline(request: Request, format: str, body: bytes, *, may_block: bool) -> Outline:
    """Raises `Withheld` as `_core.outline` does."""
    read = partial(_read, request, format, body)
    is_inline = may_block or len(body) <= _MAX_INLINE_BYTES
    return read() if is_inline else await asyncio.get_running_loop().run_in_executor(None, read)


def _read(request: Request, format: str, body: bytes) -> Outline:
    if not (encoding := json.detect_encoding(body)).startswith("utf-8"):
        body = body.decode(encoding, "replace").encode()
    asks_for_stream = bool(request.query) and parse_qs(request.query).get("stream") == ["true"]
    is_json, expects, request_id = _core.outline(
        body, format, request.method, request.path, asks_for_stream
    )
    return Outline(body if is_json else None, expects, request_id)


class RequestWithPrompt(Request):
    """Its `json` is parsed on first use."""

    __slots__ = ("_body",)
    _body: bytes

    @classmethod
    def of(cls, request: Request, prompt: bytes) -> Request:
        own = object.__new__(cls)
        for name in {field.name for field in fields(Request)} - {"json"}:
            object.__setattr__(own, name, getattr(request, name))
        object.__setattr__(own, "_body", prompt)
        return own

    def __getattr__(self, name: str) -> Any:
        if name != "json":
            raise AttributeError(name)
        object.__setattr__(self, name, parsed := json.loads(self._body))
        return parsed
