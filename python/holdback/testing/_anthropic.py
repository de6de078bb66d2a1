"""Writes `anthropic` streams and bodies."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ._streams import SOURCE_URL, TOOL, Finish, Part, text

_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}
_DELTAS = {
    "text": ("text_delta", "text"),
    "reasoning": ("thinking_delta", "thinking"),
    "tool": ("input_json_delta", "partial_json"),
}
_OPAQUE = "c2NyaXB0ZWQ="
_MESSAGE: dict[str, Any] = {
    "id": "msg_1",
    "type": "message",
    "role": "assistant",
    "model": "scripted",
    "content": [],
    "stop_reason": None,
    "stop_sequence": None,
    "usage": {"input_tokens": 9, "output_tokens": 1},
}


def _json(value: dict[str, Any]) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode()


def _event(name: str, **fields: Any) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (name.encode(), _json({"type": name, **fields}))


_OPENING = (_event("message_start", message=_MESSAGE), _event("ping"))


class Anthropic:
    reasoning_fields: Sequence[str] = ("thinking",)
    last_event = _event("message_stop")

    def completed(self, *parts: Part, finish: Finish = "stop", head_start: int = 0) -> list[bytes]:
        """The event that starts a block has the first `head_start` of its pieces."""
        events = [*_OPENING]
        for index, part in enumerate(parts):
            events += [*_open(index, part, head_start), _event("content_block_stop", index=index)]
        ending = {"stop_reason": _STOP_REASONS[finish], "stop_sequence": None}
        usage = {"output_tokens": 9}
        return [*events, _event("message_delta", delta=ending, usage=usage), self.last_event]

    def unfinished(self, *pieces: str) -> list[bytes]:
        return [*_OPENING, *_open(0, text(*pieces), head_start=0)]

    def body(self, *parts: Part, finish: Finish = "stop") -> list[bytes]:
        content = [_block(part) for part in parts]
        return [_json(_MESSAGE | {"content": content, "stop_reason": _STOP_REASONS[finish]})]

    def error_event(self, message: str) -> bytes:
        return _event("error", error={"type": "overloaded_error", "message": message})

    def error_body(self, message: str) -> list[bytes]:
        error = {"type": "invalid_request_error", "message": message}
        return [_json({"type": "error", "error": error})]


def _block(part: Part, signature: str = _OPAQUE) -> dict[str, Any]:
    joined = "".join(part.pieces)
    if part.kind == "tool":
        value = json.loads(joined or "{}")
        return {"type": "tool_use", "id": "toolu_1", "name": TOOL, "input": value}
    if part.kind == "reasoning":
        return {"type": "thinking", "thinking": joined, "signature": signature}
    citations = {} if part.cites is None else {"citations": [_citation(part.cites)]}
    return {"type": "text", "text": joined, **citations}


def _open(index: int, part: Part, head_start: int) -> Iterator[bytes]:
    """A block's events, but for its stop."""

    def delta(kind: str, **fields: Any) -> bytes:
        return _event("content_block_delta", index=index, delta={"type": kind, **fields})

    start = _block(Part(part.kind, part.pieces[:head_start]), signature="")
    yield _event("content_block_start", index=index, content_block=start)
    if part.cites is not None:
        yield delta("citations_delta", citation=_citation(part.cites))
    kind, field = _DELTAS[part.kind]
    yield from (delta(kind, **{field: piece}) for piece in part.pieces[head_start:])
    if part.kind == "reasoning":
        yield delta("signature_delta", signature=_OPAQUE)


def _citation(title: str) -> dict[str, str]:
    source = {"url": SOURCE_URL, "title": title, "cited_text": "Water", "encrypted_index": _OPAQUE}
    return {"type": "web_search_result_location", **source}
