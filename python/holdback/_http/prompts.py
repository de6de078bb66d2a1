"""A request's JSON body, which only the core parses unless `choose` asks for it."""

import asyncio
import json
from dataclasses import fields
from functools import partial
from typing import Any, NamedTuple

from .. import _core
from ..routing import Request

# A larger body is parsed in a thread, in order not to stall the event loop.
_MAX_INLINE_BYTES = 2**20


class Prompt(NamedTuple):
    body: bytes  # in UTF-8
    stream: bool | None


async def read_prompt(body: bytes, *, may_block: bool) -> Prompt | None:
    """None if it is not JSON. Raises `Withheld` as `_core.outline` does."""
    read = partial(_read, body)
    is_inline = may_block or len(body) <= _MAX_INLINE_BYTES
    return read() if is_inline else await asyncio.get_running_loop().run_in_executor(None, read)


def _read(body: bytes) -> Prompt | None:
    if not (encoding := json.detect_encoding(body)).startswith("utf-8"):
        body = body.decode(encoding, "replace").encode()
    is_json, stream = _core.outline(body)
    return Prompt(body, stream) if is_json else None


class RequestWithPrompt(Request):
    """Its `json` is parsed on first use."""

    __slots__ = ("_body",)
    _body: bytes

    @classmethod
    def of(cls, request: Request, prompt: Prompt) -> Request:
        own = object.__new__(cls)
        for name in {field.name for field in fields(Request)} - {"json"}:
            object.__setattr__(own, name, getattr(request, name))
        object.__setattr__(own, "_body", prompt.body)
        return own

    def __getattr__(self, name: str) -> Any:
        if name != "json":
            raise AttributeError(name)
        object.__setattr__(self, name, parsed := json.loads(self._body))
        return parsed
