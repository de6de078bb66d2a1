"""Checking documents that have no wire format: prompts and error bodies."""

import json
import re
from collections.abc import Awaitable, Callable
from itertools import islice
from typing import Any, TypeAlias

from .._errors import Withheld

Check: TypeAlias = Callable[[str], Awaitable[str]]

# A document's strings are checked as one text, so it costs one scanner call and one audit record.
_SEPARATOR = "\n\N{SYMBOL FOR RECORD SEPARATOR}\n"
_MAX_DEPTH = 128
# Parsed, `[{},{},…]` takes 25 times its size. Marks inside strings count too, which is quicker.
_MAX_COMMAS_AND_BRACKETS = 1_000_000

# In a prompt: enums, ids and signatures, which a redaction would only break.
_NOT_PROSE = frozenset(
    {"model", "role", "type", "id", "call_id", "tool_call_id", "tool_use_id", "toolUseId"}
    | {"previous_response_id", "file_id", "media_type", "mime_type", "mimeType", "signature"}
    | {"thoughtSignature", "thought_signature", "encrypted_content", "encrypted_index"}
)
_MEDIA = frozenset({"data", "bytes", "images", "file_data", "url", "image_url", "redactedContent"})
_BASE64 = re.compile(r"(?:data:[\w/+.=;-]+;base64,)?[\w+/-]{128,}={0,2}", re.ASCII)
# Objects of the user's own design, where any key or number may be data.
_FREE_FORM = frozenset({"input", "args", "arguments", "response", "json", "metadata", "variables"})
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
# A line that starts an event of a stream, in server-sent events or JSON Lines.
_EVENT = re.compile(r'(?:^\ufeff?|[\r\n])(?:data: ?)?\{[ \t]*"')


def parse(body: bytes) -> Any:
    """Raises `ValueError` for what is not JSON, `Withheld` for JSON that readers may differ on."""

    def unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            raise Withheld("invalid_event")
        return members

    if sum(map(body.count, b",[{")) > _MAX_COMMAS_AND_BRACKETS:
        raise Withheld("too_large")
    try:
        return json.loads(body, object_pairs_hook=unambiguous)
    except RecursionError:
        raise Withheld("too_large") from None


def _unescaped(text: str) -> str:
    plain = _ESCAPES.sub(lambda escapes: str(json.loads(f'"{escapes[0]}"')), text)
    return plain.encode(errors="replace").decode()  # half a surrogate pair is not text


def _edited_with_escapes(text: str, edit: Callable[[str], str]) -> str:
    """Text that may quote JSON is read both ways. A finding that only escapes hide blocks."""
    edited = edit(text)
    if _ESCAPES.search(text) and edit(_unescaped(text)) != _unescaped(edited):
        raise Withheld("blocked")
    return edited


def _edited(value: Any, edit: Callable[[str], str], free: bool, key: str, depth: int) -> Any:
    if depth > _MAX_DEPTH:
        raise Withheld("too_large")
    if isinstance(value, dict):
        free = free or key in _FREE_FORM
        return {
            edit(str(name)) if free else name: _edited(member, edit, free, name, depth + 1)
            for name, member in value.items()
        }
    if isinstance(value, list):
        within = "" if key in _FREE_FORM else key  # a list under `input` holds messages
        return [_edited(item, edit, free, within, depth + 1) for item in value]
    if isinstance(value, str):
        if free or key == "arguments":
            return _edited_with_escapes(value, edit)
        is_opaque = key in _NOT_PROSE or (key in _MEDIA and _BASE64.fullmatch(value))
        return value if is_opaque else edit(value)
    if free and type(value) in (int, float):
        return value if (text := edit(str(value))) == str(value) else text
    return value


async def check_document(document: Any, check: Check, *, is_prompt: bool) -> Any:
    """The document itself if it is clean, or else a redacted copy. Raises `Withheld`."""
    texts: list[str] = []

    def collect(text: str) -> str:
        texts.append(text)
        return text

    _edited(document, collect, not is_prompt, "", 0)
    whole = _SEPARATOR.join(texts)
    if (approved := await check(whole)) == whole:
        return document
    if approved.count(_SEPARATOR) != sum(text.count(_SEPARATOR) + 1 for text in texts) - 1:
        raise Withheld("blocked")  # a finding runs from one string into the next
    pieces = iter(approved.split(_SEPARATOR))

    def restore(text: str) -> str:
        return _SEPARATOR.join(islice(pieces, text.count(_SEPARATOR) + 1))

    return _edited(document, restore, not is_prompt, "", 0)


async def check_error_body(body: bytes, check: Check) -> bytes:
    """JSON is checked on its decoded keys and values, anything else as UTF-8 text."""
    try:
        document = parse(body)
    except ValueError:
        if b"\0" in body:  # binary, or text in an encoding that would hide it from the rules
            raise Withheld("invalid_event") from None
        text = body.decode(errors="replace")
        if len(_EVENT.findall(text)) > 1:  # a stream, whose events may each hold part of a value
            raise Withheld("invalid_event") from None
        return str(await check_document(text, check, is_prompt=False)).encode() if body else body
    approved = await check_document(document, check, is_prompt=False)
    return body if approved is document else json.dumps(approved).encode()
