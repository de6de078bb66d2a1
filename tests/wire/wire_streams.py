"""One response, written as each provider would stream it or return it whole."""

import json
from typing import NamedTuple

import agent_streams
from agent_streams import interaction_event, rpc, ui_event
from wire_kit import (
    BINARY,
    DONE,
    NOVA,
    SECRET,
    aws_chunk,
    aws_event,
    aws_frame,
    dump,
    parse,
    sse,
    without,
)


class Step(NamedTuple):
    kind: str
    pieces: tuple[str, ...]

    @property
    def whole(self) -> str:
        return "".join(self.pieces).encode("utf-16", "surrogatepass").decode("utf-16")


def text(*pieces: str) -> Step:
    return Step("text", pieces)


def thought(*pieces: str) -> Step:
    return Step("thought", pieces)


def call(*pieces: str) -> Step:
    """A call of the tool `lookup`. Gemini and Ollama send its arguments whole."""
    return Step("call", pieces)


NORMAL = {
    "openai-chat": "stop",
    "openai-responses": "completed",
    "anthropic": "end_turn",
    "gemini": "STOP",
    "ollama": "stop",
    "bedrock": "end_turn",
    "bedrock-invoke": "end_turn",
    "gemini-interactions": "completed",
    "ai-sdk": "stop",
    "ag-ui": "success",
    "mcp": "result",
}
LENGTH = {
    "openai-chat": "length",
    "openai-responses": "max_output_tokens",
    "anthropic": "max_tokens",
    "gemini": "MAX_TOKENS",
    "ollama": "length",
    "bedrock": "max_tokens",
    "bedrock-invoke": "max_tokens",
    "gemini-interactions": "incomplete",
    "ai-sdk": "length",
}
ERROR_BODIES = {
    "openai-chat": {"error": {"message": SECRET, "type": "invalid_request_error", "code": None}},
    "openai-responses": {"error": {"message": SECRET, "type": "server_error"}},
    "anthropic": {"type": "error", "error": {"type": "overloaded_error", "message": SECRET}},
    "gemini": {"error": {"code": 400, "message": SECRET, "status": "INVALID_ARGUMENT"}},
    "ollama": {"error": SECRET},
    "bedrock": {"message": SECRET},
    "bedrock-invoke": {"message": SECRET},
    "gemini-interactions": {"error": {"code": "invalid_request", "message": SECRET}},
    "mcp": rpc(id=1, error={"code": -32602, "message": SECRET}),
}
# The formats that stream a tool call's arguments in pieces.
PIECEWISE = without("gemini", "ollama")


def chat_chunk(delta=None, finish=None, index=0, top=None, **choice) -> bytes:
    choice = {"index": index, "delta": delta or {}, "finish_reason": finish, **choice}
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return sse({**head, "choices": [choice], **(top or {})})


def typed(type, **fields) -> bytes:
    """An event of Anthropic or of OpenAI Responses."""
    return sse({"type": type, **fields}, type)


def gemini_chunk(*parts, **candidate) -> dict:
    candidate = {"content": {"role": "model", "parts": list(parts)}, **candidate}
    return {"candidates": [candidate], "modelVersion": "m", "responseId": "r1"}


def ollama_line(message=None, **fields) -> bytes:
    message = {"role": "assistant", "content": "", **(message or {})}
    return dump({"model": "m", "message": message, "done": False, **fields}) + b"\n"


def _chat(steps, finish):
    yield chat_chunk({"role": "assistant", "content": ""})
    calls = 0
    for kind, pieces in steps:
        if kind != "call":
            field = "content" if kind == "text" else "reasoning_content"
            yield from (chat_chunk({field: piece}) for piece in pieces)
            continue
        function = {"name": "lookup", "arguments": ""}
        start = {"index": calls, "id": f"call_{calls}", "type": "function", "function": function}
        yield chat_chunk({"tool_calls": [start]})
        for piece in pieces:
            yield chat_chunk({"tool_calls": [{"index": calls, "function": {"arguments": piece}}]})
        calls += 1
    yield chat_chunk(finish=finish)
    yield DONE


def _responses_item(number, step, status="completed"):
    whole = "" if status == "in_progress" else step.whole
    item = {"id": f"item_{number}", "status": status}
    if step.kind == "call":
        call = {"call_id": f"call_{number}", "name": "lookup", "arguments": whole}
        return {**item, "type": "function_call", **call}
    if step.kind == "thought":
        summary = [{"type": "summary_text", "text": whole}] if whole else []
        return {**item, "type": "reasoning", "summary": summary}
    content = [{"type": "output_text", "text": whole, "annotations": []}] if whole else []
    return {**item, "type": "message", "role": "assistant", "content": content}


def responses_body(steps, finish):
    is_cut = finish not in ("completed", "failed", "in_progress")
    items = [
        _responses_item(number, step, "incomplete" if is_cut and step is steps[-1] else "completed")
        for number, step in enumerate(steps)
    ]
    return {
        "id": "resp_1",
        "object": "response",
        "model": "m",
        "status": "incomplete" if is_cut else finish,
        "incomplete_details": {"reason": finish} if is_cut else None,
        "output": items,
    }


def _responses(steps, finish):
    response = responses_body(steps, finish)
    yield typed("response.created", response=responses_body([], "in_progress"))
    for number, step in enumerate(steps):
        item = _responses_item(number, step, "in_progress")
        yield typed("response.output_item.added", output_index=number, item=item)
        at = {"output_index": number, "item_id": item["id"]}
        if step.kind == "call":
            stem = "response.function_call_arguments"
            yield from (typed(f"{stem}.delta", **at, delta=piece) for piece in step.pieces)
            yield typed(f"{stem}.done", **at, arguments=step.whole)
        else:
            stem, holder, index, kind = {
                "text": ("output_text", "content_part", "content_index", "output_text"),
                "thought": (
                    "reasoning_summary_text",
                    "reasoning_summary_part",
                    "summary_index",
                    "summary_text",
                ),
            }[step.kind]
            at[index] = 0
            more = {"logprobs": []} if step.kind == "text" else {}
            yield typed(f"response.{holder}.added", **at, part={"type": kind, "text": ""})
            for piece in step.pieces:
                yield typed(f"response.{stem}.delta", **at, delta=piece, **more)
            yield typed(f"response.{stem}.done", **at, text=step.whole, **more)
            yield typed(f"response.{holder}.done", **at, part={"type": kind, "text": step.whole})
        item = response["output"][number]
        yield typed("response.output_item.done", output_index=number, item=item)
    yield typed(f"response.{response['status']}", response=response)


def _anthropic_block(number, kind, whole=""):
    if kind == "call":
        arguments = json.loads(whole or "{}")
        return {"type": "tool_use", "id": f"toolu_{number}", "name": "lookup", "input": arguments}
    if kind == "thought":
        return {"type": "thinking", "thinking": whole, "signature": ""}
    return {"type": "text", "text": whole}


def _anthropic_body(steps, finish):
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": [_anthropic_block(n, step.kind, step.whole) for n, step in enumerate(steps)],
        "stop_reason": finish,
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }


def _anthropic(steps, finish):
    yield typed("message_start", message=_anthropic_body([], None))
    for index, (kind, pieces) in enumerate(steps):
        yield typed("content_block_start", index=index, content_block=_anthropic_block(index, kind))
        name, field = {
            "text": ("text_delta", "text"),
            "thought": ("thinking_delta", "thinking"),
            "call": ("input_json_delta", "partial_json"),
        }[kind]
        for piece in pieces:
            yield typed("content_block_delta", index=index, delta={"type": name, field: piece})
        yield typed("content_block_stop", index=index)
    yield typed("message_delta", delta={"stop_reason": finish}, usage={"output_tokens": 9})
    yield typed("message_stop")


def _gemini_parts(step):
    if step.kind == "call":
        return [{"functionCall": {"name": "lookup", "args": json.loads(step.whole or "{}")}}]
    mark = {"thought": True} if step.kind == "thought" else {}
    return [{"text": piece, **mark} for piece in step.pieces]


def gemini_chunks(steps, finish="STOP") -> list[dict]:
    chunks = [gemini_chunk(part) for step in steps for part in _gemini_parts(step)]
    return [*chunks, gemini_chunk({"text": ""}, finishReason=finish)]


def _ollama(steps, finish):
    for step in steps:
        if step.kind == "call":
            function = {"name": "lookup", "arguments": json.loads(step.whole or "{}")}
            yield ollama_line({"tool_calls": [{"function": function}]})
        else:
            field = "content" if step.kind == "text" else "thinking"
            yield from (ollama_line({field: piece}) for piece in step.pieces)
    yield ollama_line(done=True, done_reason=finish)


def _bedrock(steps, finish):
    yield aws_event("messageStart", {"role": "assistant", "p": "abc"})
    for index, (kind, pieces) in enumerate(steps):
        at = {"contentBlockIndex": index}
        if kind == "call":
            start = {"toolUse": {"toolUseId": f"tool_{index}", "name": "lookup"}}
            yield aws_event("contentBlockStart", {**at, "start": start})
        for piece in pieces:
            delta = {
                "text": {"text": piece},
                "thought": {"reasoningContent": {"text": piece}},
                "call": {"toolUse": {"input": piece}},
            }[kind]
            yield aws_event("contentBlockDelta", {**at, "delta": delta, "p": "abcdef"})
        yield aws_event("contentBlockStop", at)
    yield aws_event("messageStop", {"stopReason": finish})
    yield aws_event("metadata", {"usage": {"inputTokens": 1, "outputTokens": 9}})


def _nova(steps, finish):
    for name, event in parse("bedrock", b"".join(_bedrock(steps, finish))):
        yield aws_chunk({name: {key: value for key, value in event.items() if key != "p"}})


def _claude_on_bedrock(steps, finish):
    return (aws_chunk(it) for _, it in parse("anthropic", b"".join(_anthropic(steps, finish))))


def stream(format, *steps: Step, finish=None) -> list[bytes]:
    """The events of a response, which ends normally unless `finish` says otherwise."""
    write = {
        "openai-chat": _chat,
        "openai-responses": _responses,
        "anthropic": _anthropic,
        "gemini": lambda *response: map(sse, gemini_chunks(*response)),
        "ollama": _ollama,
        "bedrock": _bedrock,
        "bedrock-invoke": _nova if format is NOVA else _claude_on_bedrock,
        "gemini-interactions": agent_streams.interactions,
        "ai-sdk": agent_streams.ai_sdk,
        "ag-ui": agent_streams.ag_ui,
        "mcp": agent_streams.mcp,
    }[format]
    return list(write(steps, finish or NORMAL[format]))


def unfinished(format, *steps: Step) -> list[bytes]:
    """The events that come before the finish reason."""
    is_last = format in ("openai-responses", "gemini", "ollama", "ag-ui", "mcp")
    return stream(format, *steps)[: -1 if is_last else -2]


def provider_error(format, message: str) -> bytes:
    error = {"error": {"code": 500, "message": message}}
    own = {
        "gemini-interactions": interaction_event("error", error={"code": "x", "message": message}),
        "ai-sdk": ui_event("error", errorText=message),
        "ag-ui": ui_event("RUN_ERROR", message=message),
        "mcp": sse(rpc(id=1, **error), "message"),
    }
    if format in own:
        return own[format]
    if format in BINARY:
        headers = {":message-type": "exception", ":exception-type": "internalServerException"}
        return aws_frame(headers, dump({"message": message}))
    if format == "ollama":
        return dump({"error": message}) + b"\n"
    return sse(error) if format in ("openai-chat", "gemini") else typed("error", **error)


def body_format(format) -> str:
    """The format whose whole responses these are too."""
    return "bedrock" if format is NOVA else "anthropic" if format == "bedrock-invoke" else format


def body(format, reasoning: str, answer: str, arguments: dict, finish=None) -> bytes:
    """A whole response with reasoning, an answer and one tool call."""
    format, finish = body_format(format), finish or NORMAL[format]
    steps = [thought(reasoning), text(answer), call(json.dumps(arguments))]
    if format == "openai-chat":
        function = {"name": "lookup", "arguments": steps[2].whole}
        message = {"role": "assistant", "reasoning_content": reasoning, "content": answer}
        message["tool_calls"] = [{"id": "call_0", "type": "function", "function": function}]
        choice = {"index": 0, "message": message, "finish_reason": finish}
        value = {"id": "chatcmpl-1", "object": "chat.completion", "choices": [choice]}
    elif format == "gemini":
        parts = [part for step in steps for part in _gemini_parts(step)]
        value = gemini_chunk(*parts, finishReason=finish)
    elif format == "ollama":
        message = {"role": "assistant", "thinking": reasoning, "content": answer}
        message["tool_calls"] = [{"function": {"name": "lookup", "arguments": arguments}}]
        value = {"model": "m", "message": message, "done": True, "done_reason": finish}
    elif format == "bedrock":
        content = [
            {"reasoningContent": {"reasoningText": {"text": reasoning}}},
            {"text": answer},
            {"toolUse": {"toolUseId": "tool_0", "name": "lookup", "input": arguments}},
        ]
        message = {"role": "assistant", "content": content}
        value = {"output": {"message": message}, "stopReason": finish}
    else:
        value = {
            "anthropic": _anthropic_body,
            "openai-responses": responses_body,
            "gemini-interactions": agent_streams.interaction,
            "mcp": agent_streams.mcp_result,
        }[format](steps, finish)
    return dump(value)
