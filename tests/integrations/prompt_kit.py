"""An input gate in a real transport, before an upstream in memory."""

import asyncio
import json
from typing import Any, NamedTuple

import pytest
from holdback import Gate, Policy
from http_kit import JSON, chat_body

httpx2 = pytest.importorskip("httpx2")

DEFAULT = Policy.default()
GATE = Gate(DEFAULT)
CARD, CARD_LABEL = "4111" + "1" * 12, "[REDACTED:pii.credit_card]"
EMAIL, EMAIL_LABEL = "jane@acme.io", "[REDACTED:pii.email]"
PASSWORD, PASSWORD_LABEL = "Tq7" + "vLm2Xw9Rk4Zp", "[REDACTED:secrets.password]"
both_transports = pytest.mark.parametrize("blocking", [False, True], ids=["async", "sync"])


class Sent(NamedTuple):
    response: Any
    request: Any  # what upstream got, or None

    @property
    def body(self) -> bytes:
        assert self.request is not None, self.response.text
        return self.request.content

    @property
    def refusal(self) -> tuple[int, str]:
        assert self.request is None
        return self.response.status_code, self.response.json()["error"]["reason"]


def encoded(prompt) -> bytes:
    return prompt if isinstance(prompt, bytes) else json.dumps(prompt).encode()


def send(prompt, input_gate=GATE, *, blocking=True, headers=(), gate=GATE, **options) -> Sent:
    from holdback.httpx2 import AsyncGateTransport, GateTransport

    seen = []

    def upstream(request):
        seen.append(request)
        return httpx2.Response(200, headers=JSON, content=chat_body("Hi"))

    options |= {"input_gate": input_gate, "transport": httpx2.MockTransport(upstream)}
    url = "http://127.0.0.1/v1/chat/completions"
    request = {"content": encoded(prompt), "headers": JSON | dict(headers)}

    async def post():
        async with httpx2.AsyncClient(transport=AsyncGateTransport(gate, **options)) as client:
            return await client.post(url, **request)

    if blocking:
        with httpx2.Client(transport=GateTransport(gate, **options)) as client:
            response = client.post(url, **request)
    else:
        response = asyncio.run(post())
    return Sent(response, seen[0] if seen else None)


def forwarded(prompt, input_gate=GATE, **options):
    return json.loads(send(prompt, input_gate, **options).body)


def is_untouched(prompt, input_gate=GATE, **options) -> bool:
    return send(prompt, input_gate, **options).body == encoded(prompt)


def turn(role, content, **more):
    return {"model": "m", "messages": [{"role": role, "content": content, **more}]}


def gemini_turn(role, *parts):
    return {"contents": [{"role": role, "parts": list(parts)}]}


def _function(arguments):
    return [{"id": "c1", "type": "function", "function": {"name": "f", "arguments": arguments}}]


# A prompt whose history has a tool call with these arguments.
CALLS = {
    "openai-chat": lambda it: turn("assistant", None, tool_calls=_function(json.dumps(it))),
    "openai-responses": lambda it: {
        "input": [{"type": "function_call", "call_id": "c1", "arguments": json.dumps(it)}]
    },
    "anthropic": lambda it: turn("assistant", [{"type": "tool_use", "id": "c1", "input": it}]),
    "gemini": lambda it: gemini_turn("model", {"functionCall": {"name": "f", "args": it}}),
    "ollama": lambda it: turn("assistant", "", tool_calls=_function(it)),
    "bedrock": lambda it: turn("assistant", [{"toolUse": {"toolUseId": "c1", "input": it}}]),
}
# One that has this result of a tool.
RESULTS = {
    "openai-chat result": lambda it: turn("tool", json.dumps(it), tool_call_id="c1"),
    "openai-responses result": lambda it: {
        "input": [{"type": "function_call_output", "call_id": "c1", "output": json.dumps(it)}]
    },
    "anthropic result": lambda it: turn(
        "user", [{"type": "tool_result", "tool_use_id": "c1", "content": json.dumps(it)}]
    ),
    "anthropic result in parts": lambda it: turn(
        "user", [{"type": "tool_result", "content": [{"type": "text", "text": json.dumps(it)}]}]
    ),
    "gemini result": lambda it: gemini_turn("user", {"functionResponse": {"response": it}}),
    "bedrock result": lambda it: turn("user", [{"toolResult": {"content": [{"json": it}]}}]),
}
