"""Writes `openai-chat` streams."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ._streams import SOURCE_URL, TOOL, Finish, Part, text

_HEAD = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "scripted"}


def _event(delta: dict[str, Any], **choice: Any) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": None} | choice
    return f"data: {json.dumps(_HEAD | {'choices': [choice]}, ensure_ascii=False)}\n\n".encode()


_OPENING = _event({"role": "assistant", "content": ""})


class OpenAIChat:
    reasoning_fields: Sequence[str] = ("reasoning_content", "reasoning")
    last_event = b"data: [DONE]\n\n"

    def completed(self, *parts: Part, finish: Finish = "stop") -> list[bytes]:
        return self._around([_event(delta) for part in parts for delta in _deltas(part)], finish)

    def unfinished(self, *pieces: str) -> list[bytes]:
        return [_OPENING, *map(_event, _deltas(text(*pieces)))]

    def finishing_with_text(self, *pieces: str) -> list[bytes]:
        """The last piece and the finish reason share an event."""
        last = _event({"content": pieces[-1]}, finish_reason="stop")
        return [*self.unfinished(*pieces[:-1]), last, self.last_event]

    def with_logprobs(self, *groups: Sequence[str], as_ids: bool = False) -> list[bytes]:
        """An event for each group of tokens. With `as_ids`, as in vLLM, only `bytes` spells."""
        return self._around([_logprobs(tokens, as_ids) for tokens in groups], "stop")

    def _around(self, events: list[bytes], finish: Finish) -> list[bytes]:
        return [_OPENING, *events, _event({}, finish_reason=finish), self.last_event]


def _deltas(part: Part) -> Iterator[dict[str, Any]]:
    if part.kind == "tool":
        start = {"id": "call_1", "type": "function", "function": {"name": TOOL, "arguments": ""}}
        yield {"tool_calls": [{"index": 0, **start}]}
        for piece in part.pieces:
            yield {"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}
    else:
        yield from ({part.field or "content": piece} for piece in part.pieces)
    if part.cites is not None:
        source = {"url": SOURCE_URL, "title": part.cites, "start_index": 0, "end_index": 5}
        yield {"annotations": [{"type": "url_citation", "url_citation": source}]}


def _logprobs(tokens: Sequence[str], as_ids: bool) -> bytes:
    entries = [
        {"token": "token_id:7" if as_ids else token, "logprob": -0.5, "bytes": [*token.encode()]}
        for token in tokens
    ]
    logprobs = {"content": [entry | {"top_logprobs": [entry]} for entry in entries]}
    return _event({"content": "".join(tokens)}, logprobs=logprobs)
