"""What a client makes of a stream, and all that one could piece together from it."""

import json
from collections import defaultdict
from dataclasses import dataclass, field

from wire_kit import parse

SUCCESSES = {"stop", "tool_calls", "end_turn", "tool_use", "stop_sequence", "pause_turn", "STOP"}
SUCCESSES |= {"completed", "requires_action", "tool-calls", "success", "result"}


def joined(pieces) -> str:
    """Joins as a UTF-16 client does, so that the halves of a pair meet."""
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


@dataclass
class Message:
    """The first choice's pieces; `calls` has the pieces of each call's arguments."""

    texts: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    calls: dict = field(default_factory=lambda: defaultdict(list))
    finishes: list[str] = field(default_factory=list)
    error: dict | None = None

    @property
    def text(self) -> str:
        return joined(self.texts)

    @property
    def reasoning(self) -> str:
        return joined(self.thoughts)

    @property
    def arguments(self) -> list[str]:
        return [joined(pieces) for pieces in self.calls.values()]

    @property
    def claims_success(self) -> bool:
        return not SUCCESSES.isdisjoint(self.finishes)


def _chat(message, _, event):
    for choice in event.get("choices") or []:
        if choice.get("index", 0) != 0:
            continue
        delta = choice.get("delta") or {}
        message.thoughts.append(delta.get("reasoning_content") or delta.get("reasoning") or "")
        content = delta.get("content") or ""
        for part in [{"text": content}] if isinstance(content, str) else content:
            message.texts.append(part.get("text", ""))
            message.thoughts += [inner["text"] for inner in part.get("thinking", [])]
        for call in delta.get("tool_calls") or []:
            message.calls[call.get("index")].append(call["function"].get("arguments") or "")
        message.finishes.append(choice.get("finish_reason"))


def _responses(message, name, event):
    if name == "response.output_text.delta":
        message.texts.append(event["delta"])
    elif name == "response.reasoning_summary_text.delta":
        message.thoughts.append(event["delta"])
    elif name == "response.function_call_arguments.delta":
        message.calls[event["output_index"]].append(event["delta"])
    elif name == "response.output_item.added" and event["item"]["type"] == "function_call":
        message.calls[event["output_index"]].append("")
    elif name == "response.completed":
        message.finishes.append("stop")
    elif name == "response.incomplete":
        message.finishes.append(event["response"]["incomplete_details"]["reason"])


def _anthropic(message, _, event):
    delta = event.get("delta") or event.get("content_block") or {}
    message.texts.append(delta.get("text", ""))
    message.thoughts.append(delta.get("thinking", ""))
    if "partial_json" in delta or "input" in delta:
        message.calls[event["index"]].append(delta.get("partial_json", ""))
    message.finishes.append(delta.get("stop_reason"))


def _gemini(message, _, event):
    for candidate in event.get("candidates", [])[:1]:
        for part in candidate.get("content", {}).get("parts", []):
            pieces = message.thoughts if part.get("thought") else message.texts
            pieces.append(part.get("text", ""))
            if "functionCall" in part:
                arguments = json.dumps(part["functionCall"].get("args", {}))
                message.calls[len(message.calls)].append(arguments)
        message.finishes.append(candidate.get("finishReason"))


def _ollama(message, _, event):
    inner = event.get("message") if isinstance(event.get("message"), dict) else event
    message.texts.append(inner.get("content") or event.get("response") or "")
    message.thoughts.append(inner.get("thinking", ""))
    for call in inner.get("tool_calls", []):
        message.calls[len(message.calls)].append(json.dumps(call["function"]["arguments"]))
    message.finishes.append(event.get("done_reason"))


def _bedrock(message, _, event):
    delta = event.get("delta") or event.get("start") or {}
    message.texts.append(delta.get("text", ""))
    message.thoughts.append(delta.get("reasoningContent", {}).get("text", ""))
    if "toolUse" in delta:
        message.calls[event["contentBlockIndex"]].append(delta["toolUse"].get("input", ""))
    message.finishes.append(event.get("stopReason"))


def _bedrock_invoke(message, name, event):
    (_anthropic if "type" in event else _bedrock)(message, name, event)


def _interactions(message, name, event):
    delta = event.get("delta") or {}
    message.texts.append(delta.get("text", ""))
    if delta.get("type") == "thought_summary":
        message.thoughts.append(delta["content"]["text"])
    if delta.get("type") == "arguments_delta" or "name" in event.get("step", {}):
        message.calls[event["index"]].append(delta.get("arguments", ""))
    if name == "interaction.completed":
        message.finishes.append(event["interaction"]["status"])


def _ui(message, name, event):
    if name in ("text-delta", "TEXT_MESSAGE_CONTENT"):
        message.texts.append(event["delta"])
    elif name in ("reasoning-delta", "REASONING_MESSAGE_CONTENT"):
        message.thoughts.append(event["delta"])
    elif name in ("tool-input-start", "tool-input-delta", "TOOL_CALL_START", "TOOL_CALL_ARGS"):
        piece = event.get("inputTextDelta") or event.get("delta", "")
        message.calls[event["toolCallId"]].append(piece)
    elif name == "finish":
        message.finishes.append(event.get("finishReason", "stop"))
    elif name == "RUN_FINISHED":
        message.finishes.append(event.get("outcome", {}).get("type", "success"))
    elif name == "data-holdback":
        message.error = event["data"]
    elif name in ("error", "RUN_ERROR"):
        message.error = event | (message.error or {})


def _mcp(message, _, event):
    if event.get("method") == "notifications/message":
        message.thoughts.append(str(event["params"]["data"]))
    if result := event.get("result"):
        message.texts += [block.get("text", "") for block in result.get("content", [])]
        if "structuredContent" in result:
            message.calls[0].append(json.dumps(result["structuredContent"]))
        message.finishes.append("isError" if result.get("isError") else "result")


def error_in(value: dict) -> dict:
    error = value["error"] if isinstance(value.get("error"), dict) else value
    return error | error.get("data", {})  # JSON-RPC's place for details


def read(format, data: bytes) -> Message:
    read_event = {
        "openai-chat": _chat,
        "openai-responses": _responses,
        "anthropic": _anthropic,
        "gemini": _gemini,
        "ollama": _ollama,
        "bedrock": _bedrock,
        "bedrock-invoke": _bedrock_invoke,
        "gemini-interactions": _interactions,
        "ai-sdk": _ui,
        "ag-ui": _ui,
        "mcp": _mcp,
    }[format]
    message = Message()
    for name, event in parse(format, data):
        if name == "exception" or event.get("error"):
            message.error = error_in(event)
        else:
            read_event(message, name, event)
    return message


def leaves(value, path=()):
    """Each string, number and list of bytes with its path, which keeps only `index` positions."""
    if isinstance(value, dict):
        if "index" in value and ("delta" in value or "function" in value) and path:
            path = (*path, value["index"])
        elif str(value.get("type")).endswith("_call"):
            path = (*path, value.get("id"))
        for key, inner in value.items():
            yield (*path, "<key>"), key + "\0"
            yield from leaves(inner, (*path, key))
    elif isinstance(value, list) and path[-1:] == ("bytes",):
        yield path, bytes(value)
    elif isinstance(value, list):
        for inner in value:
            yield from leaves(inner, path)
    elif value is not None:
        yield path, value


def fields(format, data: bytes) -> dict[tuple, list]:
    """The values of each field, event after event."""
    found = defaultdict(list)
    for name, event in parse(format, data):
        # Each tool call is a text of its own.
        call = [event.get("output_index")] if "_call" in name else []
        call += [event["toolCallId"]] if "toolCallId" in event else []
        for path, value in leaves(event, (name, *call) if name else ()):
            # Mistral's content switches between a string and a list of parts.
            found[path[:-1] if path[-3:] == ("delta", "content", "text") else path].append(value)
    return found


def json_strings(text: str):
    """The decoded keys and values of each JSON value in a run of them."""
    decoder = json.JSONDecoder()
    while (text := text.lstrip()).startswith(("{", "[")):
        try:
            value, end = decoder.raw_decode(text)
        except ValueError:
            return
        yield from (str(leaf) for _, leaf in leaves(value))
        text = text[end:]


def vocabulary(format, data: bytes) -> dict[int, str]:
    """What a chat stream shows of its tokenizer: each token id beside its text."""
    tokens = {}
    for _, event in parse(format, data):
        for choice in event.get("choices") or []:
            delta = choice.get("delta") or {}
            text = choice.get("text") or delta.get("content") or delta.get("reasoning")
            if delta.get("token_id") is not None and text:
                tokens[delta["token_id"]] = text
            for entry in (choice.get("logprobs") or {}).get("content") or []:
                if "id" in entry:
                    tokens[entry["id"]] = entry["token"]
    return tokens


def spelled_in(format, data: bytes, phrase: str, tokens=None) -> list[tuple]:
    """The fields that spell `phrase`: alone or joined, as strings, JSON, bytes or token ids."""
    guilty = []
    for path, values in fields(format, data).items():
        strings = joined(value for value in values if isinstance(value, str))
        raw = b"".join(value for value in values if isinstance(value, bytes))
        texts = [strings, raw.decode(errors="replace"), *json_strings(strings)]
        if path[-1] in ("id", "token_id", "token_ids"):
            texts.append("".join((tokens or {}).get(value, "\0") for value in values))
        if any(phrase in text for text in texts):
            guilty.append(path)
    return guilty
