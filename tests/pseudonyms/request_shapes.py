"""One conversation, written as each provider's clients send it."""

import json
from typing import Any, NamedTuple

from wire_kit import NOVA


class Message(NamedTuple):
    kind: str
    content: Any

    @property
    def origin(self) -> str:
        return {"call": "model", "result": "tool"}.get(self.kind, self.kind)


def system(text) -> Message:
    return Message("system", text)


def user(text) -> Message:
    return Message("user", text)


def model(text) -> Message:
    return Message("model", text)


def called(arguments: dict) -> Message:
    return Message("call", arguments)


def result(text) -> Message:
    return Message("result", text)


def _says(role, content, **more):
    return {"role": role, "content": content, **more}


def _parts(role, *parts):
    return {"role": role, "parts": list(parts)}


def _text(text, type="text"):
    return [{"type": type, "text": text}]


def _calls(arguments):
    function = {"name": "lookup", "arguments": arguments}
    return [{"id": "c1", "type": "function", "function": function}]


def _ui_tool(**members):
    return _parts("assistant", {"type": "tool-lookup", "toolCallId": "c1", **members})


_CALL = {"id": "c1", "name": "lookup"}
_CHAT = {
    "list": "messages",
    "system": lambda it: _says("system", it),
    "user": lambda it: _says("user", it),
    "model": lambda it: _says("assistant", it),
    "call": lambda it: _says("assistant", None, tool_calls=_calls(json.dumps(it))),
    "result": lambda it: _says("tool", it, tool_call_id="c1"),
}
# `root` is given where the system prompt is a member of the request, and not a message.
_SHAPES = {
    "openai-chat": _CHAT,
    "openai-responses": {
        "list": "input",
        "root": lambda it: {"instructions": it},
        "user": lambda it: _says("user", _text(it, "input_text")),
        "model": lambda it: _says("assistant", _text(it, "output_text"), type="message"),
        "call": lambda it: {"type": "function_call", **_CALL, "arguments": json.dumps(it)},
        "result": lambda it: {"type": "function_call_output", "call_id": "c1", "output": it},
    },
    "anthropic": {
        "list": "messages",
        "root": lambda it: {"system": _text(it)},
        "user": lambda it: _says("user", _text(it)),
        "model": lambda it: _says("assistant", _text(it)),
        "call": lambda it: _says("assistant", [{"type": "tool_use", **_CALL, "input": it}]),
        "result": lambda it: _says(
            "user", [{"type": "tool_result", "tool_use_id": "c1", "content": _text(it)}]
        ),
    },
    "gemini": {
        "list": "contents",
        "root": lambda it: {"systemInstruction": _parts("user", {"text": it})},
        "user": lambda it: _parts("user", {"text": it}),
        "model": lambda it: _parts("model", {"text": it}),
        "call": lambda it: _parts("model", {"functionCall": {**_CALL, "args": it}}),
        "result": lambda it: _parts("user", {"functionResponse": {**_CALL, "response": {"r": it}}}),
    },
    "ollama": _CHAT | {"call": lambda it: _says("assistant", "", tool_calls=_calls(it))},
    "bedrock": {
        "list": "messages",
        "root": lambda it: {"system": [{"text": it}]},
        "user": lambda it: _says("user", [{"text": it}]),
        "model": lambda it: _says("assistant", [{"text": it}]),
        "call": lambda it: _says("assistant", [{"toolUse": {"name": "lookup", "input": it}}]),
        "result": lambda it: _says("user", [{"toolResult": {"content": [{"text": it}]}}]),
    },
    "gemini-interactions": {
        "list": "input",
        "root": lambda it: {"system_instruction": it},
        "user": lambda it: {"type": "user_input", "content": _text(it)},
        "model": lambda it: {"type": "model_output", "content": _text(it)},
        "call": lambda it: {"type": "function_call", **_CALL, "arguments": it},
        "result": lambda it: {"type": "function_result", "call_id": "c1", "result": _text(it)},
    },
    "ai-sdk": {
        "list": "messages",
        "system": lambda it: _parts("system", *_text(it)),
        "user": lambda it: _parts("user", *_text(it)),
        "model": lambda it: _parts("assistant", *_text(it)),
        "call": lambda it: _ui_tool(state="input-available", input=it),
        "result": lambda it: _ui_tool(state="output-available", output=it),
    },
    "ag-ui": _CHAT
    | {
        "call": lambda it: _says("assistant", "", toolCalls=_calls(json.dumps(it))),
        "result": lambda it: _says("tool", it, toolCallId="c1"),
    },
}
SHAPES = tuple(_SHAPES)


def shape_of(format) -> str:
    """MCP has no conversation of its own."""
    others = {"bedrock-invoke": "anthropic", "mcp": "openai-chat"}
    return "bedrock" if format is NOVA else others.get(format, format)


def request(shape, *messages: Message) -> dict:
    """The messages are its last member, so that a longer history only adds to its bytes."""
    write, root, items = _SHAPES[shape], {"model": "m"}, []
    for before, (kind, content) in zip([None, *messages], messages, strict=False):
        if kind == "system" and "root" in write:
            root |= write["root"](content)
        elif (shape, kind) == ("ai-sdk", "result") and before and before.kind == "call":
            items[-1] = _ui_tool(state="output-available", input=before.content, output=content)
        else:
            items.append(write[kind](content))
    return root | {write["list"]: items}
