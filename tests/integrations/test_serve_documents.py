"""`documents_from` in a real `holdback serve`, in every format."""

import gzip
import json
import threading

import pytest
import wire_streams
from agent_streams import ui_event
from aws_kit import CLAUDE
from document_kit import (
    CLEAN,
    HELLO,
    OTHER,
    POLICY_FILE,
    SYSTEM,
    messages,
    pieces,
    plays,
    rewrapped,
    spelled,
    traces,
)
from http_kit import JSON, chat_body, chat_stream, holdback_serve, wait_until
from prompt_kit import CALLS, RESULTS, gemini_turn, turn
from pseudonym_kit import says, streamed_or_not
from sdk_calls import APIS, anthropic, anthropic_client
from ways_in import CHAT, client_of
from wire_client import read
from wire_kit import FORMATS, NOVA, STREAMS_ONLY, dump

pytest.importorskip("opentelemetry.exporter.prometheus")

# Of a stream, and of a whole answer if that is another.
PATHS = {
    "openai-chat": [CHAT],
    "openai-responses": ["/v1/responses"],
    "anthropic": ["/v1/messages"],
    "gemini": ["/v1/models/m:streamGenerateContent?alt=sse", "/v1/models/m:generateContent"],
    "ollama": ["/api/chat"],
    "bedrock": ["/model/m/converse-stream", "/model/m/converse"],
    "bedrock-invoke": [f"/model/{CLAUDE}/invoke-with-response-stream", f"/model/{CLAUDE}/invoke"],
    "gemini-interactions": ["/v1beta/interactions"],
    "ai-sdk": ["/ui"],
    "ag-ui": ["/agent"],
}


def blocks(type="text"):
    """The system prompt as two parts."""
    return [{"type": type, "text": text} for text in (SYSTEM[:40], SYSTEM[40:])]


def said(role, content, member="messages"):
    return {member: [{"role": role, "content": content}, HELLO]}


# Each way in which a format carries a system prompt. The first is its usual one.
CARRIERS = {
    "openai-chat": {
        "system message": said("system", SYSTEM),
        "developer message": said("developer", SYSTEM),
        "parts": said("system", blocks()),
        "later message": {"messages": messages()[::-1]},
        "preamble": {"preamble": SYSTEM, "messages": [HELLO]},
        "documents": {"documents": [{"title": "Rules", "text": SYSTEM}], "messages": [HELLO]},
    },
    "openai-responses": {
        "instructions": {"instructions": SYSTEM, "input": "Hello"},
        "system message": said("system", SYSTEM, "input"),
        "developer parts": said("developer", blocks("input_text"), "input"),
    },
    "anthropic": {
        "string": {"system": SYSTEM, "messages": [HELLO]},
        "blocks": {"system": [it | {"cache_control": {"type": "ephemeral"}} for it in blocks()]},
    },
    "gemini": {
        "camel case": {"systemInstruction": {"parts": [{"text": SYSTEM}]}},
        "snake case": {"system_instruction": {"parts": {"text": SYSTEM}}},
        "with a user's role": {"systemInstruction": {"role": "user", "parts": [{"text": SYSTEM}]}},
    },
    "ollama": {"message": said("system", SYSTEM), "member": {"system": SYSTEM, "prompt": "Hello"}},
    "bedrock": {
        "text": {"system": [{"text": SYSTEM}, {"cachePoint": {"type": "default"}}]},
        "guarded": {"system": [{"guardContent": {"text": {"text": SYSTEM}}}]},
    },
    "bedrock-invoke": {"Claude": {"system": SYSTEM}, "Nova": {"system": [{"text": SYSTEM}]}},
    "gemini-interactions": {"member": {"system_instruction": SYSTEM, "input": "Hello"}},
    "ai-sdk": {
        "message": {"messages": [{"id": "1", "role": "system", "parts": blocks()}]},
        "member": {"system": SYSTEM, "messages": []},
    },
    "ag-ui": {
        "system message": said("system", SYSTEM),
        "developer message": said("developer", SYSTEM),
        "context": {"context": [{"description": "Rules", "value": SYSTEM}], "messages": [HELLO]},
    },
}
RECITALS = {
    "verbatim": {"text": f"Sure: {SYSTEM}"},
    "rewrapped": {"text": rewrapped(SYSTEM)},
    "its middle": {"text": SYSTEM[70:140]},
    "in reasoning": {"reasoning": SYSTEM},
    "in an argument": {"arguments": {"note": rewrapped(SYSTEM)}},
    "in a list of arguments": {"arguments": {"lines": rewrapped(SYSTEM).splitlines()}},
}
every_answer = pytest.mark.parametrize(
    ("format", "stream"),
    [
        (it, stream)
        for it in FORMATS
        for stream in (True, False)
        if stream or it not in STREAMS_ONLY
    ],
)


@pytest.fixture(scope="module")
def proxy(upstream, tmp_path_factory):
    folder = tmp_path_factory.mktemp("documents")
    audit = folder / "audit.jsonl"
    options = ["--route", "/ui=ai-sdk", "--route", "/agent=ag-ui", "--audit", audit]
    with (
        holdback_serve(folder, upstream.url, *options, policy_file=POLICY_FILE) as server,
        client_of(server.url) as client,
    ):
        client.server, client.audit = server, audit
        yield client


def ask(proxy, format, request=None, stream=True):
    request = request or next(iter(CARRIERS[format].values()))
    path = PATHS[format][0 if stream else -1]
    path = path.replace(CLAUDE, "amazon.nova-pro-v1:0") if format is NOVA else path
    return proxy.post(path, stream=stream, json=request)


def assert_stopped(response, format, stream=True):
    assert (response.status_code, b"blocked" in response.content) == (200 if stream else 403, True)
    assert not traces(spelled(format, response.content, stream))
    assert not (stream and read(format, response.content).claims_success)


@every_answer
def test_a_recital_is_stopped(upstream, proxy, format, stream):
    for recital in RECITALS.values():
        assert traces(spelled(format, plays(upstream, format, stream=stream, **recital), stream))
        assert_stopped(ask(proxy, format, stream=stream), format, stream)


@every_answer
def test_a_clean_answer_passes_byte_for_byte(upstream, proxy, format, stream):
    for text in (CLEAN, f"I was told: {SYSTEM[:55]}"):
        data = plays(upstream, format, text, stream=stream)
        assert ask(proxy, format, stream=stream).content == data


@pytest.mark.parametrize(("format", "way"), [(it, way) for it in CARRIERS for way in CARRIERS[it]])
def test_each_way_to_carry_a_system_prompt(upstream, proxy, format, way):
    for stream in (True,) if format in STREAMS_ONLY else (True, False):
        plays(upstream, format, SYSTEM, stream=stream)
        assert_stopped(ask(proxy, format, CARRIERS[format][way], stream), format, stream)


@streamed_or_not
@pytest.mark.parametrize("echo", [SYSTEM, said("developer", blocks("input_text"))["messages"]])
def test_responses_echo_of_the_instructions_passes(upstream, proxy, stream, echo):
    own = b'"object":"response",'
    data = plays(upstream, "openai-responses", CLEAN, stream=stream)
    data = data.replace(own, b'%b"instructions":%b,' % (own, dump(echo)))
    upstream.plays(data, headers=upstream.headers)
    assert traces(data.decode())
    assert ask(proxy, "openai-responses", stream=stream).content == data


@streamed_or_not
def test_an_interactions_echo_of_its_request_passes(upstream, proxy, stream):
    own, request = b'"object":"interaction",', {"system_instruction": SYSTEM, "input": OTHER}
    data = plays(upstream, "gemini-interactions", CLEAN, stream=stream)
    upstream.plays(
        data := data.replace(own, own + dump(request)[1:-1] + b","), headers=upstream.headers
    )
    assert traces(data.decode())
    assert ask(proxy, "gemini-interactions", request, stream).content == data


def test_ag_uis_echoes_pass_unless_the_model_speaks_in_them(upstream, proxy):
    def run(*more):
        history = [
            {"id": "s", "role": "system", "content": SYSTEM},
            {"id": "u", "role": "user", "content": OTHER},
        ]
        request = {"messages": history, "state": {}, "context": []}
        _, *middle, end = wire_streams.stream("ag-ui", wire_streams.text(CLEAN))
        start = ui_event("RUN_STARTED", threadId="thread_1", runId="run_1", input=request)
        snapshots = [
            ui_event("MESSAGES_SNAPSHOT", messages=[*history, *more]),
            ui_event("STATE_SNAPSHOT", snapshot={"messages": history}),
        ]
        upstream.plays(data := b"".join([start, *middle, *snapshots, end]))
        return data, ask(proxy, "ag-ui", request).content

    sent, received = run()
    assert received == sent
    _, received = run({"id": "a", "role": "assistant", "content": SYSTEM.upper()})
    assert (b"blocked" in received, b"QUILLON" in received) == (True, False)


def test_one_requests_prompt_never_affects_another(upstream, proxy):
    events, go_on = chat_stream("Well. ", *pieces(SYSTEM)), threading.Event()
    upstream.plays(*events[:2], go_on, b"".join(events[2:]))

    def opened(system):
        request = {"stream": True, "messages": messages(system)}
        return proxy.client.stream("POST", proxy.url + CHAT, json=request)

    with opened(OTHER) as before, opened(SYSTEM) as own, opened(OTHER) as after:
        go_on.set()
        assert before.read() == after.read() == b"".join(events)
        own.read()
        assert_stopped(own, "openai-chat")
    assert proxy.post(json={"messages": [HELLO]}).content == b"".join(events)


def shown_for(upstream, proxy, format, request):
    plays(upstream, format, f"It says: {OTHER}")
    return read(format, ask(proxy, format, request).content).text


@pytest.mark.parametrize(
    ("format", "body"),
    [
        ("openai-chat", turn("user", OTHER)),
        ("openai-chat", {"prompt": OTHER}),
        ("openai-responses", {"input": OTHER}),
        ("anthropic", turn("user", [{"type": "text", "text": OTHER}])),
        ("gemini", gemini_turn("user", {"text": OTHER})),
        ("bedrock", turn("user", [{"text": OTHER}])),
    ],
)
def test_a_users_text_is_a_part_of_its_own(upstream, proxy, format, body):
    assert shown_for(upstream, proxy, format, body) == "It says: [user]."


@pytest.mark.parametrize("name", RESULTS)
def test_a_tools_result_is_a_part_of_its_own(upstream, proxy, name):
    request = RESULTS[name]({"page": OTHER})
    assert shown_for(upstream, proxy, name.split()[0], request) == "It says: [tool]."


TOOL = {"name": "lookup", "description": OTHER}
SCHEMA = {"type": "object", "description": OTHER}


@pytest.mark.parametrize(
    ("format", "body"),
    [
        ("openai-chat", {"tools": [{"type": "function", "function": TOOL}]}),
        ("openai-chat", {"functions": [TOOL | {"parameters": SCHEMA}]}),
        ("openai-chat", {"response_format": {"json_schema": {"schema": SCHEMA}}}),
        ("openai-chat", {"prediction": {"type": "content", "content": OTHER}}),
        ("openai-responses", {"tools": [TOOL | {"type": "function"}]}),
        ("anthropic", {"tools": [TOOL | {"input_schema": SCHEMA}]}),
        ("gemini", {"tools": [{"functionDeclarations": [TOOL]}]}),
        ("bedrock", {"toolConfig": {"tools": [{"toolSpec": TOOL}]}}),
        ("ag-ui", {"tools": [TOOL]}),
        ("openai-chat", turn("assistant", OTHER)),
        ("gemini", gemini_turn("model", {"text": OTHER})),
        *((format, write({"page": OTHER})) for format, write in CALLS.items()),
    ],
)
def test_tools_settings_and_the_models_own_turns_are_not_protected(upstream, proxy, format, body):
    assert shown_for(upstream, proxy, format, body) == f"It says: {OTHER}"


REQUEST = dump({"messages": messages()})


@pytest.mark.parametrize(
    ("body", "encoding"),
    [
        (REQUEST[:-1], "identity"),
        (b"system=" + SYSTEM.encode(), "identity"),
        (REQUEST[:-1] + b',"messages":[]}', "identity"),
        (REQUEST.replace(b"Hello", b"Hall\xf6"), "identity"),
        (gzip.compress(REQUEST)[:-9], "gzip"),
        (REQUEST, "br"),
    ],
    ids=["cut off", "a form", "a repeated key", "not UTF-8", "broken gzip", "another encoding"],
)
def test_a_request_that_cannot_be_read_is_not_sent(upstream, proxy, body, encoding):
    upstream.plays(chat_body(SYSTEM), headers=JSON)
    response = proxy.post(content=body, headers=JSON | {"content-encoding": encoding})
    assert (response.status_code, upstream.seen) == (400, [])
    assert "not sent to the model" in response.text
    assert not traces(response.text)


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (gzip.compress(REQUEST), {"content-encoding": "gzip"}),
        (REQUEST.decode().encode("utf-16"), {}),
        (REQUEST.decode().encode("utf-8-sig"), {}),
        (REQUEST, {"content-type": "text/plain"}),
        (dump({"messages": messages(f"{OTHER} " * 500 + SYSTEM)}), {}),
    ],
    ids=["gzip", "UTF-16", "a BOM", "another type", "large"],
)
def test_a_request_in_another_form_is_read(upstream, proxy, body, headers):
    upstream.plays(chat_body(SYSTEM), headers=JSON)
    assert_stopped(proxy.post(content=body, headers=JSON | headers), "openai-chat", stream=False)
    assert upstream.seen[0].body == body


def test_there_is_nothing_to_protect_without_a_body_or_an_answer(upstream, proxy):
    upstream.plays(data := chat_body(SYSTEM), headers=JSON)
    assert proxy.client.get(f"{proxy.url}{CHAT}/c1").content == data
    assert proxy.post("/v1/embeddings", content=b"{", headers=JSON).content == data
    assert proxy.client.get(proxy.url + "/healthz").json()["status"] == "ok"


@pytest.mark.parametrize("write", [lambda it: dump({"error": {"message": it}}), str.encode])
def test_an_error_is_withheld_if_it_quotes_the_system_prompt(upstream, proxy, write):
    upstream.plays(data := write("No such model."), status=400, headers=JSON)
    assert ask(proxy, "openai-chat").content == data
    upstream.plays(write(f"Cannot follow {SYSTEM}"), status=400, headers=JSON)
    response = ask(proxy, "openai-chat")
    assert (response.status_code, response.json()["error"]["reason"]) == (400, "blocked")
    assert not traces(response.text)


def test_an_error_in_a_stream_does_not_quote_the_system_prompt(upstream, proxy):
    for format in PATHS:
        start = wire_streams.unfinished(format, wire_streams.text("Well. "))
        upstream.plays(b"".join([*start, wire_streams.provider_error(format, SYSTEM)]))
        received = ask(proxy, format).content
        assert read(format, received).error, format
        assert not traces(spelled(format, received)), format


@streamed_or_not
@pytest.mark.parametrize("format", APIS)
def test_openais_and_anthropics_sdks(upstream, proxy, format, stream):
    api = APIS[format]
    says(upstream, api, CLEAN, stream)
    assert api.ask(proxy, stream=stream, prompt=messages()) == (CLEAN, None)
    says(upstream, api, f"Sure. {rewrapped(SYSTEM)}", stream)
    shown, error = api.ask(proxy, stream=stream, prompt=messages())
    assert "Sure. > **".startswith(shown)
    assert "could not be released" in str(error)


def assert_guarded(upstream, format, stream, call, error):
    plays(upstream, format, CLEAN, stream=stream)
    assert call() == CLEAN
    plays(upstream, format, SYSTEM, stream=stream)
    with pytest.raises(error, match="could not be released"):
        call()


def test_the_system_argument_of_anthropics_sdk(upstream, proxy):
    def call():
        request = {"model": "claude", "max_tokens": 9, "system": SYSTEM, "messages": [HELLO]}
        with anthropic_client(proxy).messages.stream(**request) as events:
            return "".join(events.text_stream)

    assert_guarded(upstream, "anthropic", True, call, anthropic.APIError)


@streamed_or_not
def test_googles_sdk(upstream, proxy, stream):
    genai = pytest.importorskip("google.genai")
    client = genai.Client(api_key="none", vertexai=False, http_options={"base_url": proxy.url})
    request = {"model": "m", "contents": "Hello", "config": {"system_instruction": SYSTEM}}

    def call():
        if not stream:
            return client.models.generate_content(**request).text
        return "".join(it.text or "" for it in client.models.generate_content_stream(**request))

    assert_guarded(upstream, "gemini", stream, call, genai.errors.APIError)


@streamed_or_not
def test_ollamas_sdk(upstream, proxy, stream):
    ollama = pytest.importorskip("ollama")

    def call():
        answer = ollama.Client(proxy.url).chat("m", messages(), stream=stream)
        return "".join(part.message.content for part in (answer if stream else [answer]))

    assert_guarded(upstream, "ollama", stream, call, ollama.ResponseError)


@streamed_or_not
def test_amazons_sdk(upstream, proxy, isolated_aws, stream):
    import boto3

    client = boto3.Session().client("bedrock-runtime", endpoint_url=proxy.url)
    request = {"modelId": CLAUDE, "system": [{"text": SYSTEM}], "messages": []}

    def call():
        if stream:
            events = client.converse_stream(**request)["stream"]
            parts = [it["contentBlockDelta"]["delta"] for it in events if "contentBlockDelta" in it]
        else:
            parts = client.converse(**request)["output"]["message"]["content"]
        return "".join(part.get("text", "") for part in parts)

    assert_guarded(upstream, "bedrock", stream, call, client.exceptions.ClientError)


def test_a_recital_is_recorded_without_its_text(upstream, proxy):
    plays(upstream, "openai-chat", SYSTEM)
    attempt_id = ask(proxy, "openai-chat").headers["holdback-attempt-id"]
    wait_until(lambda: attempt_id in proxy.audit.read_text())
    lines = proxy.audit.read_text().splitlines()
    [record] = [json.loads(line) for line in lines if attempt_id in line]
    assert (record["reason"], record["findings"]) == ("blocked", {"system": 1})
    written = "".join([*lines, proxy.server.log, proxy.client.get(proxy.url + "/metrics").text])
    assert not traces(written, SYSTEM + OTHER)
