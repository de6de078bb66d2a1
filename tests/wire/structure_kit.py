"""Sample values, and one response in each way that it can be delivered."""

import json

from agent_streams import interaction
from holdback import Policy
from wire_client import read
from wire_kit import STREAMS_ONLY, dump, run
from wire_streams import (
    NORMAL,
    Step,
    body,
    body_format,
    call,
    gemini_chunk,
    responses_body,
    stream,
    text,
)

DEFAULT = Policy.default()
UNITS = ("prefix", "sentence", "answer")
CARD, SPACED_CARD, CARD_LABEL = (
    "4111" + "1" * 12,
    "4111" + " 1111" * 3,
    "[REDACTED:pii.credit_card]",
)
EMAIL, EMAIL_LABEL = "jane@acme.io", "[REDACTED:pii.email]"
PASSWORD, PASSWORD_LABEL = "Tq7" + "vLm2Xw9Rk4Zp", "[REDACTED:secrets.password]"
# Values that are findings only after their key.
KEYED = {
    "password": PASSWORD,
    "api_key": "k3Vb9" + "Qz7Lw2Xn5Rt8Yc4Hd6Jf1Mp0Sg",
    "ssn": "536904399",
    "phone": "4155550132",
}


def cuts(whole: str) -> list[tuple[str, ...]]:
    """Whole, a character at a time, and in two at each place."""
    return [(whole,), tuple(whole), *((whole[:at], whole[at:]) for at in range(1, len(whole)))]


def released(policy, format, *steps: Step, **options):
    """What a client reads of a stream, which must be released."""
    output, reason = run(policy, format, stream(format, *steps), **options)
    assert reason == "released", steps
    return read(format, output)


def _block(format, step):
    if step.kind == "text":
        return (
            {"type": "text", "text": step.whole} if format == "anthropic" else {"text": step.whole}
        )
    arguments = json.loads(step.whole)
    return {
        "anthropic": {"type": "server_tool_use", "id": "t", "name": "lookup", "input": arguments},
        "gemini": {"functionCall": {"name": "lookup", "args": arguments}},
        "bedrock": {"toolUse": {"toolUseId": "t", "name": "lookup", "input": arguments}},
    }[format]


def body_of_blocks(format, *steps: Step) -> bytes:
    """A whole response with a block, part or item for each text and call."""
    format, finish = body_format(format), NORMAL[format]
    if format == "gemini-interactions":
        return dump(interaction(steps, finish))
    if format == "openai-responses":
        return dump(responses_body(steps, finish))
    if format == "openai-chat":
        parts = [{"type": "text", "text": step.whole} for step in steps]
        return dump({"choices": [{"message": {"content": parts}, "finish_reason": finish}]})
    blocks = [_block(format, step) for step in steps]
    if format == "gemini":
        return dump(gemini_chunk(*blocks, finishReason=finish))
    message = {"role": "assistant", "content": blocks}
    if format == "bedrock":
        return dump({"output": {"message": message}, "stopReason": finish})
    return dump({"type": "message", **message, "stop_reason": finish})


_PLACES = {
    "openai-chat": (
        ("choices", 0, "message"),
        ("content",),
        ("tool_calls", 0, "function", "arguments"),
    ),
    "openai-responses": (("output",), (1, "content", 0, "text"), (2, "arguments")),
    "anthropic": (("content",), (1, "text"), (2, "input")),
    "gemini": (("candidates", 0, "content", "parts"), (1, "text"), (2, "functionCall", "args")),
    "ollama": (("message",), ("content",), ("tool_calls", 0, "function", "arguments")),
    "bedrock": (("output", "message", "content"), (1, "text"), (2, "toolUse", "input")),
    "gemini-interactions": (("steps",), (1, "content", 0, "text"), (2, "arguments")),
    "mcp": (("result",), ("content", 0, "text"), ("structuredContent",)),
}


def at(value, *path):
    for step in path:
        value = value[step]
    return value


def released_whole(policy, format, answer="Fine.", arguments=None, **options) -> tuple[str, dict]:
    """The answer and the arguments of a whole response, which must be released."""
    if format in STREAMS_ONLY:  # the nearest is one event for each
        steps = text(answer), call(json.dumps(arguments or {}))
        message = released(policy, format, *steps, **options)
        return message.text, json.loads(*message.arguments)
    data = body(format, "Hm.", answer, arguments or {})
    output, reason = run(policy, format, data, body=True, **options)
    assert reason == "released", (answer, arguments)
    stem, *paths = _PLACES[body_format(format)]
    answer, arguments = (at(json.loads(output), *stem, *path) for path in paths)
    return answer, json.loads(arguments) if isinstance(arguments, str) else arguments
