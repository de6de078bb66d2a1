"""Asking the official SDKs for an answer, in each of their three formats."""

from collections.abc import Callable
from typing import NamedTuple

import http_kit as kit
import pytest

openai = pytest.importorskip("openai")
anthropic = pytest.importorskip("anthropic")

ERRORS = (openai.APIError, anthropic.APIError)
PROMPT = [{"role": "user", "content": "Hello"}]


def openai_client(front):
    url = f"{front.url}/v1"
    return openai.OpenAI(base_url=url, api_key="none", http_client=front.client, max_retries=0)


def _chat(front, shown, stream):
    create = openai_client(front).chat.completions.create
    if not stream:
        return shown.append(create(model="m", messages=PROMPT).choices[0].message.content)
    for chunk in create(model="m", messages=PROMPT, stream=True):
        shown.extend(choice.delta.content or "" for choice in chunk.choices)


def _responses(front, shown, stream):
    responses = openai_client(front).responses
    if not stream:
        return shown.append(responses.create(model="m", input="Hello").output_text)
    with responses.stream(model="m", input="Hello") as events:
        for event in events:
            if event.type == "response.output_text.delta":
                shown.append(event.delta)
        assert events.get_final_response().output_text == "".join(shown)


def _messages(front, shown, stream):
    messages = anthropic.Anthropic(
        base_url=front.url, api_key="none", http_client=front.client, max_retries=0
    ).messages
    request = {"model": "claude", "max_tokens": 9, "messages": PROMPT}
    if not stream:
        return shown.append(messages.create(**request).content[0].text)
    with messages.stream(**request) as events:
        for text in events.text_stream:
            shown.append(text)


class Api(NamedTuple):
    call: Callable
    stream: Callable
    body: Callable

    def ask(self, front, *, stream=True):
        """(the text that the SDK showed, the error that it raised or None)."""
        shown = []
        try:
            self.call(front, shown, stream)
        except ERRORS as error:
            return "".join(shown), error
        return "".join(shown), None


APIS = {
    "openai-chat": Api(_chat, kit.chat_stream, kit.chat_body),
    "openai-responses": Api(_responses, kit.responses_stream, kit.responses_body),
    "anthropic": Api(_messages, kit.anthropic_stream, kit.anthropic_body),
}
