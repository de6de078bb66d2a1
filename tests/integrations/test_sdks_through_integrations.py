"""The official SDKs behind each integration, judged on the bytes that the client was given."""

import asyncio
import csv
import json

import pytest
from holdback import Gate, Policy
from holdback.httpx2 import AsyncGateTransport
from http_kit import (
    BLOCKED,
    JSON,
    POLICY,
    REDACTED,
    anthropic_stream,
    chat_body,
    chat_stream,
    holdback_serve,
    traces_of,
)
from sdk_calls import APIS, PROMPT, anthropic, openai, openai_client
from shared_data import shared_path
from ways_in import ONE_OF_EACH, WAYS, client_of, front, httpx2

ROUTES = {
    "openai-chat": "/v1/chat/completions",
    "openai-responses": "/v1/responses",
    "anthropic": "/v1/messages",
    "gemini": "/v1beta/models/m:streamGenerateContent?alt=sse",
    "ollama": "/api/chat",
    "bedrock": "/model/m/converse-stream",
}


@pytest.fixture(scope="module", params=[*WAYS, "holdback serve"])
def gated(request, upstream, tmp_path_factory):
    if request.param in WAYS:
        with front(request.param, upstream, Gate(POLICY)) as client:
            yield client
    else:
        folder = tmp_path_factory.mktemp("serve")
        with holdback_serve(folder, upstream.url) as proxy, client_of(proxy.url) as client:
            yield client


@pytest.fixture(params=APIS)
def api(request, gated):
    if request.param == "anthropic" and not isinstance(gated.client, httpx2.Client):
        pytest.skip("this Anthropic SDK takes only httpx2 clients")
    return APIS[request.param]


@pytest.mark.parametrize("after", [" is open.", ""], ids=["inside", "at the very end"])
def test_a_secret_at_every_cut(upstream, gated, api, after):
    for cut in range(len(REDACTED) + 1):
        upstream.plays(*api.stream("See " + REDACTED[:cut], REDACTED[cut:] + after))
        assert api.ask(gated) == ("See [ticket]" + after, None)
        assert not traces_of(REDACTED, gated.received)

        upstream.plays(*api.stream("See ", BLOCKED[:cut], BLOCKED[cut:] + after))
        shown, error = api.ask(gated)
        assert "See ".startswith(shown)
        assert "could not be released" in str(error)
        assert b'"reason":"blocked"' in gated.received
        assert not traces_of(BLOCKED, gated.received)


def test_whole_bodies(upstream, gated, api):
    upstream.plays(api.body(f"See {REDACTED}"), headers=JSON)
    assert api.ask(gated, stream=False) == ("See [ticket]", None)

    upstream.plays(api.body(f"See {BLOCKED}"), headers=JSON)
    shown, error = api.ask(gated, stream=False)
    assert (shown, error.status_code) == ("", 403)
    assert not traces_of(BLOCKED, gated.received)


def test_a_stream_that_is_cut_off_raises_and_keeps_its_tail(upstream, gated, api):
    events = api.stream("See ", BLOCKED[:8])
    last = next(at for at, event in enumerate(events) if BLOCKED[:8].encode() in event)
    upstream.plays(*events[: last + 1])
    shown, error = api.ask(gated)
    assert (shown, error is None) == ("See ", False)
    assert not traces_of(BLOCKED, gated.received)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_legacy_completions_and_stored_responses(upstream, gated):
    client = openai_client(gated)
    choice = {"index": 0, "text": f"See {REDACTED}", "finish_reason": "stop"}
    upstream.plays(
        json.dumps({"object": "text_completion", "choices": [choice]}).encode(), headers=JSON
    )
    assert client.completions.create(model="m", prompt="Hi").choices[0].text == "See [ticket]"
    upstream.plays(chat_body(REDACTED), headers=JSON)
    assert client.chat.completions.retrieve("c1").choices[0].message.content == "[ticket]"
    upstream.plays(APIS["openai-responses"].body(REDACTED), headers=JSON)
    assert client.responses.retrieve("resp_1").output_text == "[ticket]"


def recordings():
    """(format, bytes) of real streams that ended normally."""
    folder = shared_path("data", "streams")
    with (folder / "INDEX.tsv").open(encoding="utf-8") as index:
        rows = [row for row in csv.DictReader(index, delimiter="\t") if row["reason"] == "released"]
    return [(row["file"].split("/")[0], (folder / row["file"]).read_bytes()) for row in rows]


@pytest.mark.parametrize("way", ONE_OF_EACH)
def test_recordings_arrive_byte_for_byte(upstream, way):
    with front(way, upstream, Gate(POLICY)) as client:
        for format, recording in recordings():
            upstream.plays(*(recording[at : at + 4001] for at in range(0, len(recording), 4001)))
            assert client.post(ROUTES[format]).content == recording
            assert upstream.seen


@pytest.mark.parametrize("way", ONE_OF_EACH)
def test_a_secret_planted_in_a_recording_at_every_cut(upstream, way):
    def with_text(event, text):
        chunk = json.loads(event.removeprefix(b"data: "))
        chunk["choices"][0]["delta"]["content"] = text
        return b"data: %s\n\n" % json.dumps(chunk).encode()

    path = shared_path("data", "streams", "openai-chat", "openai-sdk-snapshot-normal-3.sse")
    recording = path.read_bytes()
    events = [event + b"\n\n" for event in recording.split(b"\n\n") if event]
    last = max(at for at, event in enumerate(events) if b'"content":"' in event)
    api = APIS["openai-chat"]
    with front(way, upstream, Gate(POLICY)) as client:
        upstream.plays(*events)
        answer, _ = api.ask(client)
        assert answer
        for cut in range(len(REDACTED) + 1):
            planted = [with_text(events[last], text) for text in (REDACTED[:cut], REDACTED[cut:])]
            upstream.plays(*events[: last + 1], *planted, *events[last + 1 :])
            assert api.ask(client) == (answer + "[ticket]", None)
            ours, theirs = (set(traces_of(REDACTED, data)) for data in (client.received, recording))
            assert ours <= theirs  # ids and padding are random letters


def test_async_sdks_and_their_event_hooks_see_only_approved_text(upstream):
    traced = []

    async def trace(response):
        traced.append(await response.aread())

    async def main():
        transport = AsyncGateTransport(Gate(POLICY))
        async with httpx2.AsyncClient(
            transport=transport, event_hooks={"response": [trace]}
        ) as http:
            options = {"base_url": upstream.url, "api_key": "none", "http_client": http}
            upstream.plays(*chat_stream("See QZXV-", "WKJQZX."))
            create = openai.AsyncOpenAI(**options).chat.completions.create
            chunks = await create(model="m", messages=PROMPT, stream=True)
            first = "".join([chunk.choices[0].delta.content or "" async for chunk in chunks])
            upstream.plays(*anthropic_stream("See QZXV-", "WKJQZX."))
            messages = anthropic.AsyncAnthropic(**options).messages
            async with messages.stream(model="m", max_tokens=9, messages=PROMPT) as events:
                return first, await events.get_final_text()

    assert asyncio.run(main()) == ("See [ticket].", "See [ticket].")
    assert len(traced) == 2
    assert not traces_of(REDACTED, b"".join(traced))


def test_langchain(upstream):
    langchain_openai = pytest.importorskip("langchain_openai")

    async def main():
        async with httpx2.AsyncClient(transport=AsyncGateTransport(Gate(POLICY))) as http:
            model = langchain_openai.ChatOpenAI(
                model="m", base_url=upstream.url, api_key="none", http_async_client=http
            )
            return "".join([chunk.content async for chunk in model.astream("Hello")])

    upstream.plays(*chat_stream("See QZXV-", "WKJQZX."))
    assert asyncio.run(main()) == "See [ticket]."
    upstream.plays(*chat_stream("See ", BLOCKED))
    with pytest.raises(openai.APIError, match="could not be released"):
        asyncio.run(main())


def test_pydantic_ai(upstream):
    pydantic_ai = pytest.importorskip("pydantic_ai")
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    async def main():
        gate = Gate(Policy.default())
        async with httpx2.AsyncClient(transport=AsyncGateTransport(gate)) as http:
            provider = OpenAIProvider(base_url=upstream.url, api_key="none", http_client=http)
            async with pydantic_ai.Agent(OpenAIChatModel("m", provider=provider)).run_stream(
                "Hello"
            ) as result:
                return await result.get_output()

    upstream.plays(*chat_stream("Write to jane.", "doe@acme.io today."))
    assert asyncio.run(main()) == Policy.default().redact("Write to jane.doe@acme.io today.")
