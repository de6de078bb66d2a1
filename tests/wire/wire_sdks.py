"""The providers' own SDKs, reading given bytes through their accumulating helpers.

The clients of `ai-sdk` and `ag-ui` are JavaScript. Here their events are held to the protocols'
Python types, and an error event counts as raising, as it does in those clients.
"""

import asyncio
import functools
import io
import json
import re
from dataclasses import dataclass, field

import pytest
from agent_streams import rpc
from wire_client import read
from wire_kit import parse


@dataclass
class Final:
    text: str = ""
    arguments: list = field(default_factory=list)
    finish: str | None = None
    # All that the SDK has assembled, where it does so.
    whole: object = field(default=None, compare=False)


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
def _anthropic_bedrock():
    client = pytest.importorskip("anthropic").AnthropicBedrock
    return client(api_key="none", aws_region="us-east-1", http_client=_http_client())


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
        completion = stream.until_done().current_completion_snapshot
    choice = completion.choices[0]
    calls = [call.function.arguments for call in choice.message.tool_calls or []]
    arguments = [json.loads(call or "{}") for call in calls]
    return Final(choice.message.content or "", arguments, choice.finish_reason, completion)


def _read_responses():
    with _openai().responses.stream(model="m", input="Hello") as stream:
        events = list(stream)
        last = [event for event in events if hasattr(event, "response")][-1]
        response = stream.get_final_response() if last.type.endswith("completed") else last.response
    calls = [item.arguments for item in response.output if item.type == "function_call"]
    finish = response.incomplete_details.reason if response.incomplete_details else response.status
    # The final response is an echo, so only the snapshots show what became of the deltas.
    deltas = [event for event in events if event.type == "response.output_text.delta"]
    whole = response, {(it.output_index, it.content_index): it.snapshot for it in deltas}
    return Final(response.output_text, [json.loads(call or "{}") for call in calls], finish, whole)


def _read_anthropic():
    with _anthropic().beta.messages.stream(model="m", max_tokens=9, messages=MESSAGES) as stream:
        return _final_of(stream.get_final_message())


def _final_of(message):
    text = "".join(block.text for block in message.content if block.type == "text")
    arguments = [block.input for block in message.content if block.type.endswith("tool_use")]
    return Final(text, arguments, message.stop_reason, message)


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


def _read_bedrock(events=None):
    final, calls = Final(), {}
    for event in events or _bedrock().converse_stream(modelId="m")["stream"]:
        block = event.get("contentBlockDelta") or event.get("contentBlockStart") or {}
        delta = block.get("delta") or block.get("start") or {}
        final.text += delta.get("text", "")
        if "toolUse" in delta:
            index = block["contentBlockIndex"]
            calls[index] = calls.get(index, "") + delta["toolUse"].get("input", "")
        final.finish = event.get("messageStop", {}).get("stopReason", final.finish)
    final.arguments = [json.loads(call or "{}") for call in calls.values()]
    return final


def _read_bedrock_invoke():
    chunks = _bedrock().invoke_model_with_response_stream(modelId="m", body="{}")["body"]
    events = [json.loads(chunk["chunk"]["bytes"]) for chunk in chunks]
    if "type" not in events[0]:
        return _read_bedrock(events)
    with _anthropic_bedrock().messages.stream(model="m", max_tokens=9, messages=MESSAGES) as stream:
        return _final_of(stream.get_final_message())


def _read_interactions():
    final, calls = Final(), {}
    for event in _gemini().interactions.create(model="m", input="Hello", stream=True):
        if event.event_type == "error":  # this SDK never raises once a stream has begun
            raise SdkRaised(event.error.message)
        if event.event_type == "step.start" and event.step.type == "function_call":
            calls[event.index] = ""
        elif event.event_type == "step.delta" and event.delta.type == "arguments_delta":
            calls[event.index] += event.delta.arguments
        elif event.event_type == "step.delta" and event.delta.type == "text":
            final.text += event.delta.text
        elif event.event_type == "interaction.completed":
            final.finish = event.interaction.status
    final.arguments = [json.loads(call or "{}") for call in calls.values()]
    return final


def _validate_ai_sdk(chunk):
    types = pytest.importorskip("pydantic_ai.ui.vercel_ai.response_types")
    known = {it.model_fields["type"].default: it for it in types.BaseChunk.__subclasses__()}
    known.get(chunk["type"], types.DataChunk).model_validate(chunk)


@functools.cache
def _ag_ui_events():
    event = pytest.importorskip("ag_ui.core").Event
    return pytest.importorskip("pydantic").TypeAdapter(event)


def _read_ui(format, validate):
    for _, event in parse(format, _next_body[0]):
        validate(event)
    message = read(format, _next_body[0])
    if message.error:
        raise SdkRaised(message.error.get("errorText") or message.error["message"])
    arguments = [json.loads(call or "{}") for call in message.arguments]
    if format == "ai-sdk":  # the tool runs with these, whatever the deltas were
        events = parse(format, _next_body[0])
        assert arguments == [it["input"] for name, it in events if name == "tool-input-available"]
    return Final(message.text, arguments, message.finishes[-1])


async def _read_mcp():
    http, mcp = map(pytest.importorskip, ("httpx2", "mcp"))
    from mcp.client.streamable_http import streamable_http_client

    def answer(request):
        message = json.loads(request.content)
        if "id" not in message:
            return http.Response(202)
        if message["method"] == "initialize":
            about = {"capabilities": {}, "serverInfo": {"name": "s", "version": "1"}}
            result = about | {"protocolVersion": message["params"]["protocolVersion"]}
            return http.Response(200, json=rpc(id=message["id"], result=result))
        own_id = b'"jsonrpc":"2.0","id":%d' % message["id"]
        content = re.sub(rb'"jsonrpc":"2.0","id":\d+', own_id, _next_body[0])
        return http.Response(200, headers={"content-type": "text/event-stream"}, content=content)

    async with http.AsyncClient(transport=http.MockTransport(answer)) as http_client:
        transport = streamable_http_client("http://127.0.0.1/mcp", http_client=http_client)
        async with mcp.Client(transport, mode="legacy", validate_tool_results=False) as client:
            try:
                return await client.call_tool("lookup")
            except mcp.MCPError as error:
                return error


def _read_mcp_result():
    if isinstance(result := asyncio.run(_read_mcp()), Exception):
        raise result
    data = [] if result.structured_content is None else [result.structured_content]
    text = "".join(block.text for block in result.content)
    return Final(text, data, "isError" if result.is_error else "result")


def read_with_sdk(format, data: bytes) -> Final:
    read_all, module, error = {
        "openai-chat": (_read_chat, "openai", "APIError"),
        "openai-responses": (_read_responses, "openai", "APIError"),
        "anthropic": (_read_anthropic, "anthropic", "APIStatusError"),
        "gemini": (_read_gemini, "google.genai.errors", "APIError"),
        "ollama": (_read_ollama, "ollama", "ResponseError"),
        "bedrock": (_read_bedrock, "botocore.exceptions", "EventStreamError"),
        "bedrock-invoke": (_read_bedrock_invoke, "botocore.exceptions", "EventStreamError"),
        "gemini-interactions": (_read_interactions, None, None),
        "ai-sdk": (lambda: _read_ui(format, _validate_ai_sdk), None, None),
        "ag-ui": (lambda: _read_ui(format, _ag_ui_events().validate_python), None, None),
        "mcp": (_read_mcp_result, "mcp", "MCPError"),
    }[format]
    failure = getattr(pytest.importorskip(module), error) if module else ()
    _next_body[0] = data
    try:
        return read_all()
    except failure as raised:
        raise SdkRaised(str(raised)) from raised


def assembled_by_sdk(format, data: bytes):
    final = read_with_sdk(format, data)
    return final, final.whole
