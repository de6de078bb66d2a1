"""How a client asks for an answer, in each format that `holdback verify` plays."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ..testing._scripts import (
    BLOCK_START,
    JSON_CONTENT,
    LOGPROBS,
    PASSWORDS,
    REASONING,
    TOOL_ARGUMENTS,
    TOOL_KEYS,
    WHOLE_BODY,
)
from ..testing._streams import TOOL


@dataclass(frozen=True)
class Api:
    name: str
    plays: str
    route: str  # after /v1
    base_path: str  # of the base URL that its SDK takes
    path: Callable[[str], str]  # to post to, from that of the user's URL
    advice_on_path: str
    headers: Mapping[str, str]
    key_headers: tuple[str, ...]
    required: Mapping[str, Any]
    # By case. A gateway may drop from its answer what the request did not ask for.
    asked_for: Mapping[str, Mapping[str, Any]]


def _chat_path(given: str) -> str:
    base = given.rstrip("/") or "/v1"
    return f"{base}/chat/completions" if base.endswith("/v1") else given


def _messages_path(given: str) -> str:
    base = given.rstrip("/")
    return base if base.endswith("/messages") else f"{base.removesuffix('/v1')}/v1/messages"


_SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}
_WITH_A_CALL = (TOOL_ARGUMENTS, TOOL_KEYS, PASSWORDS)
_FUNCTIONS = {"tools": [{"type": "function", "function": {"name": TOOL, "parameters": _SCHEMA}}]}
_TOOLS = {"tools": [{"name": TOOL, "input_schema": _SCHEMA}]}
_THINKING = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
_JSON = {"type": "json_schema", "schema": _SCHEMA | {"additionalProperties": False}}

APIS = {
    "openai-chat": Api(
        name="chat completions",
        plays="streamed chat completions",
        route="/chat/completions",
        base_path="/v1",
        path=_chat_path,
        advice_on_path="which ends in /v1 or is the whole route",
        headers={},
        key_headers=("authorization: Bearer {}",),
        required={},
        asked_for={
            LOGPROBS: {"logprobs": True, "top_logprobs": 1},
            JSON_CONTENT: {"response_format": {"type": "json_object"}},
            **dict.fromkeys(_WITH_A_CALL, _FUNCTIONS),
        },
    ),
    "anthropic": Api(
        name="messages",
        plays="/v1/messages, streamed or whole as it asks",
        route="/messages",
        base_path="",
        path=_messages_path,
        advice_on_path="which is the base URL that Anthropic's SDK takes",
        headers={"accept": "application/json", "anthropic-version": "2026-10-21"},
        # The SDK sends the first, and its earlier versions the second.
        key_headers=("authorization: Bearer {}", "x-api-key: {}"),
        required={"max_tokens": 4096},
        asked_for={
            REASONING: _THINKING,
            JSON_CONTENT: {"output_config": {"format": _JSON}},
            WHOLE_BODY: _THINKING | _TOOLS,
            **dict.fromkeys((*_WITH_A_CALL, BLOCK_START), _TOOLS),
        },
    ),
}
