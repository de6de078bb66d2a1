"""A request's JSON body, which only the core parses unless `choose` asks for it."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Any, Literal, NamedTuple, TypeVar
from urllib.parse import parse_qs

from .. import _core
from .._errors import Withheld
from .._gate import Gate
from ..routing import Request

T = TypeVar("T")

# A larger body is parsed in a thread, in order not to stall the event loop.
_MAX_INLINE_BYTES = 2**20
# The same for running rules over it or indexing its text, which is slower.
_MAX_INLINE_SCAN_BYTES = 2**16


class Outline(NamedTuple):
    prompt: bytes | None  # the body in UTF-8, if it is JSON
    expects: Literal["stream", "body", "either", "nothing"]
    rpc_id: str | None = None  # the JSON of the id under which the client, or a server, waits
    model: str | None = None


async def read_outline(request: Request, format: str, body: bytes, *, may_block: bool) -> Outline:
    """Raises `Withheld` as `_core.outline` does."""
    read = partial(_read, request, format, body)
    return await run_off_loop(read, is_inline=may_block or len(body) <= _MAX_INLINE_BYTES)


async def answering(gate: Gate, prompt: bytes, sent: bytes | None = None) -> Gate:
    """The gate for this prompt's answer. `sent` is the prompt as it went out, if that differs.

    It passes the values that `allow_from` finds in `prompt`, and protects the parts of both that
    `documents_from` names. Raises `Withheld` if there are such parts and they cannot be read.
    """
    policy, strand = gate.policy, gate._strand
    if not policy._compiled.reads_requests:
        return gate
    size = len(prompt) + len(sent or b"")
    is_inline = bool(strand) or (size <= _MAX_INLINE_SCAN_BYTES and not policy._has_slow_rules)
    try:
        own = await run_off_loop(partial(policy._answering, prompt, sent), is_inline=is_inline)
    except Withheld:
        if gate._needs_request:
            raise
        return gate  # a prompt that cannot be read allows nothing
    return gate.derive(policy=own)._on(strand)


async def run_off_loop(work: Callable[[], T], *, is_inline: bool) -> T:
    """In a thread, unless it `is_inline`."""
    return work() if is_inline else await asyncio.get_running_loop().run_in_executor(None, work)


def _read(request: Request, format: str, body: bytes) -> Outline:
    if not (encoding := json.detect_encoding(body)).startswith("utf-8"):
        body = body.decode(encoding, "replace").encode()
    asks_for_stream = bool(request.query) and parse_qs(request.query).get("stream") == ["true"]
    is_json, expects, rpc_id, model = _core.outline(
        body, format, request.method, request.path, asks_for_stream
    )
    return Outline(body if is_json else None, expects, rpc_id, model)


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
