"""The providers' own SDKs, reading given bytes through their accumulating helpers."""

import functools
import io
import json
from dataclasses import dataclass, field

import pytest


@dataclass
class Final:
    text: str = ""
    arguments: list = field(default_factory=list)
    finish: str | None = None


class SdkRaised(Exception):
    """The SDK raised its own error for a failed response."""


MESSAGES = [{"role": "user", "content": "Hello"}]
_next_body = [b""]


def _transport(module, content_type):
    http = pytest.importorskip(module)
    headers = {"content-type": content_type}
    return http.MockTransport(lambda _: http.Response(200, headers=headers, content=_next_body[0]))


def _http_client():
    transport = _transport("httpx2", "text/event-stream")
    return pytest.importorskip("httpx2").Client(transport=transport)


@functools.cache
def _openai():
    return pytest.importorskip("openai").OpenAI(api_key="none", http_client=_http_client())


@functools.cache
def _anthropic():
    return pytest.importorskip("anthropic").Anthropic(api_key="none", http_client=_http_client())


@functools.cache
def _gemini():
    http = pytest.importorskip("httpx").Client(transport=_transport("httpx", "text/event-stream"))
    genai = pytest.importorskip("google.genai")
    return genai.Client(api_key="none", vertexai=False, http_options={"httpx_client": http})


@functools.cache
def _ollama():
    transport = _transport("httpx", "application/x-ndjson")
    return pytest.importorskip("ollama").Client(transport=transport)


@functools.cache
def _bedrock():
    session = pytest.importorskip("botocore.session").get_session()
    from botocore import UNSIGNED, awsrequest, config

    class Raw(io.BytesIO):
        def stream(self):
            yield self.read()

    unsigned = config.Config(signature_version=UNSIGNED)
    client = session.create_client("bedrock-runtime", "us-east-1", config=unsigned)
    client.meta.events.register(
        "before-send",
        lambda request, **_: awsrequest.AWSResponse(request.url, 200, {}, Raw(_next_body[0])),
    )
    return client


def _read_chat():
    with _openai().chat.completions.stream(model="m", messages=MESSAGES) as stream:
        choice = stream.until_done().current_completion_snapshot.choices[0]
    calls = [call.function.arguments for call in choice.message.tool_calls or []]
    arguments = [json.loads(call or "{}") for call in calls]
    return Final(choice.message.content or "", arguments, choice.finish_reason)


def _read_responses():
    with _openai().responses.stream(model="m", input="Hello") as stream:
        last = [event for event in stream if hasattr(event, "response")][-1]
        response = stream.get_final_response() if last.type.endswith("completed") else last.response
    calls = [item.arguments for item in response.output if item.type == "function_call"]
    finish = response.incomplete_details.reason if response.incomplete_details else response.status
    return Final(response.output_text, [json.loads(call or "{}") for call in calls], finish)


def _read_anthropic():
    with _anthropic().beta.messages.stream(model="m", max_tokens=9, messages=MESSAGES) as stream:
        message = stream.get_final_message()
    text = "".join(block.text for block in message.content if block.type == "text")
    arguments = [block.input for block in message.content if block.type.endswith("tool_use")]
    return Final(text, arguments, message.stop_reason)


def _read_gemini():
    final = Final()
    for chunk in _gemini().models.generate_content_stream(model="m", contents="Hello"):
        final.text += chunk.text or ""
        final.arguments += [call.args or {} for call in chunk.function_calls or []]
        if chunk.candidates and chunk.candidates[0].finish_reason:
            final.finish = chunk.candidates[0].finish_reason.value
    return final


def _read_ollama():
    final = Final()
    for line in _ollama().chat(model="m", messages=MESSAGES, stream=True):
        final.text += line.message.content or ""
        final.arguments += [call.function.arguments for call in line.message.tool_calls or []]
        final.finish = line.done_reason
    return final


def _read_bedrock():
    final, calls = Final(), {}
    for event in _bedrock().converse_stream(modelId="m")["stream"]:
        block = event.get("contentBlockDelta") or event.get("contentBlockStart") or {}
        delta = block.get("delta") or block.get("start") or {}
        final.text += delta.get("text", "")
        if "toolUse" in delta:
            index = block["contentBlockIndex"]
            calls[index] = calls.get(index, "") + delta["toolUse"].get("input", "")
        final.finish = event.get("messageStop", {}).get("stopReason", final.finish)
    final.arguments = [json.loads(call or "{}") for call in calls.values()]
    return final


def read_with_sdk(format, data: bytes) -> Final:
    read, module, error = {
        "openai-chat": (_read_chat, "openai", "APIError"),
        "openai-responses": (_read_responses, "openai", "APIError"),
        "anthropic": (_read_anthropic, "anthropic", "APIStatusError"),
        "gemini": (_read_gemini, "google.genai.errors", "APIError"),
        "ollama": (_read_ollama, "ollama", "ResponseError"),
        "bedrock": (_read_bedrock, "botocore.exceptions", "EventStreamError"),
    }[format]
    failure = getattr(pytest.importorskip(module), error)
    _next_body[0] = data
    try:
        return read()
    except failure as raised:
        raise SdkRaised(str(raised)) from raised
