"""Asking the official SDKs for an answer, in each of their three formats."""

import json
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


def anthropic_client(front):
    return anthropic.Anthropic(
        base_url=front.url, api_key="none", http_client=front.client, max_retries=0
    )


def _chat(front, shown, stream, prompt):
    create = openai_client(front).chat.completions.create
    if not stream:
        return shown.append(create(model="m", messages=prompt).choices[0].message.content)
    for chunk in create(model="m", messages=prompt, stream=True):
        shown.extend(choice.delta.content or "" for choice in chunk.choices)


def _responses(front, shown, stream, prompt):
    responses = openai_client(front).responses
    if not stream:
        return shown.append(responses.create(model="m", input=prompt).output_text)
    with responses.stream(model="m", input=prompt) as events:
        for event in events:
            if event.type == "response.output_text.delta":
                shown.append(event.delta)
        assert events.get_final_response().output_text == "".join(shown)


def _messages(front, shown, stream, prompt):
    messages = anthropic_client(front).messages
    request = {"model": "claude", "max_tokens": 9, "messages": prompt}
    if not stream:
        return shown.append(messages.create(**request).content[0].text)
    with messages.stream(**request) as events:
        for text in events.text_stream:
            shown.append(text)


def _chat_arguments(front, stream, prompt):
    completions, request = openai_client(front).chat.completions, {"model": "m", "messages": prompt}
    if stream:
        with completions.stream(**request) as events:
            completion = events.get_final_completion()
    else:
        completion = completions.create(**request)
    return json.loads(completion.choices[0].message.tool_calls[0].function.arguments)


def _responses_arguments(front, stream, prompt):
    answer = openai_client(front).responses.create(model="m", input=prompt, stream=stream)
    if not stream:
        return json.loads(answer.output[-1].arguments)
    deltas = (it.delta for it in answer if it.type == "response.function_call_arguments.delta")
    return json.loads("".join(deltas))


def _messages_arguments(front, stream, prompt):
    messages = anthropic_client(front).messages
    request = {"model": "claude", "max_tokens": 9, "messages": prompt}
    if not stream:
        return messages.create(**request).content[-1].input
    with messages.stream(**request) as events:
        return events.get_final_message().content[-1].input


class Api(NamedTuple):
    format: str
    call: Callable
    stream: Callable
    body: Callable
    arguments: Callable  # of the tool call that ends an answer

    def ask(self, front, *, stream=True, prompt=PROMPT):
        """(the text that the SDK showed, the error that it raised or None)."""
        shown = []
        try:
            self.call(front, shown, stream, prompt)
        except ERRORS as error:
            return "".join(shown), error
        return "".join(shown), None


APIS = {
    format: Api(format, *functions)
    for format, *functions in [
        ("openai-chat", _chat, kit.chat_stream, kit.chat_body, _chat_arguments),
        (
            "openai-responses",
            _responses,
            kit.responses_stream,
            kit.responses_body,
            _responses_arguments,
        ),
        ("anthropic", _messages, kit.anthropic_stream, kit.anthropic_body, _messages_arguments),
    ]
}
