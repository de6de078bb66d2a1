"""Writes `openai-chat` streams, and cuts them."""

import json
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

DONE = b"data: [DONE]\n\n"

_HEAD = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}


def event(delta: dict[str, Any], **choice: Any) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": None} | choice
    return f"data: {json.dumps(_HEAD | {'choices': [choice]}, ensure_ascii=False)}\n\n".encode()


OPENING = event({"role": "assistant", "content": ""})


def completed(*events: bytes, finish: str = "stop") -> list[bytes]:
    return [OPENING, *events, event({}, finish_reason=finish), DONE]


def deltas(*pieces: str, field: str = "content") -> list[bytes]:
    return [event({field: piece}) for piece in pieces]


def tool_call(name: str, *arguments: str) -> list[bytes]:
    start = {"id": "call_1", "type": "function", "function": {"name": name, "arguments": ""}}
    parts: list[dict[str, Any]] = [
        start,
        *({"function": {"arguments": piece}} for piece in arguments),
    ]
    events = [event({"tool_calls": [{"index": 0} | part]}) for part in parts]
    return completed(*events, finish="tool_calls")


def with_logprobs(*tokens: str, as_ids: bool = False) -> bytes:
    """One event of several tokens. With `as_ids`, as vLLM can write them, only `bytes` spells."""
    entries = [
        {"token": "token_id:7" if as_ids else token, "logprob": -0.5, "bytes": [*token.encode()]}
        for token in tokens
    ]
    logprobs = {"content": [entry | {"top_logprobs": [entry]} for entry in entries]}
    return event({"content": "".join(tokens)}, logprobs=logprobs)


def escaped(text: str) -> str:
    """Every character as a JSON escape."""
    return "\\u" + text.encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")


def cut(events: Sequence[bytes], inside: bytes) -> list[bytes]:
    """The same bytes, with each event also cut in the middle of its first `inside`."""
    chunks = []
    for data in events:
        middle = [data.index(inside) + len(inside) // 2] if inside in data else []
        chunks += [data[start:end] for start, end in pairwise([0, *middle, len(data)])]
    return chunks
