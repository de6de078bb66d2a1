"""Routes beside plain chat, through the SDKs that call them."""

import asyncio
import json

import pytest
from holdback import Gate
from http_kit import BLOCKED, JSON, POLICY, REDACTED, chat_body, chat_stream, event, responses_body
from sdk_calls import PROMPT, openai_client
from ways_in import front

every_way = pytest.mark.parametrize("way", ["httpx2", "httpx2 sync", "proxy"])


@every_way
def test_a_compacted_conversation_is_inspected(upstream, way):
    compacted = json.loads(responses_body(f"See {REDACTED}")) | {"object": "response.compaction"}
    del compacted["status"]
    compacted["output"].append({"type": "compaction", "id": "c", "encrypted_content": BLOCKED})
    upstream.plays(json.dumps(compacted).encode(), headers=JSON)
    with front(way, upstream, Gate(POLICY)) as client:
        message, rest = openai_client(client).responses.compact(model="m", input="Hi").output
    assert (message.content[0].text, rest.encrypted_content) == ("See [ticket]", BLOCKED)


@every_way
def test_mistral_on_vertex_and_a_probe_of_the_root(upstream, way):
    path = "/v1/projects/p/locations/l/publishers/mistralai/models/mistral-small"
    with front(way, upstream, Gate(POLICY)) as client:
        upstream.plays(*chat_stream(REDACTED[:6], REDACTED[6:]))
        assert "[ticket]" in client.post(path + ":streamRawPredict").text
        upstream.plays(chat_body(REDACTED), headers=JSON)
        assert "[ticket]" in client.post(path + ":rawPredict", stream=False).text
        assert client.client.head(client.url + "/").status_code == 200


@pytest.mark.parametrize("way", ["httpx2", "httpx2 sync", "middleware", "proxy"])
def test_a_classifier_gets_its_one_token(upstream, way):
    upstream.plays(chat_body("QZXV", finish="length"), headers=JSON)
    waived = {"release_truncated": "all", "accept_disclosure": True}
    for options, expected in [({}, ""), (waived, "QZXV")]:
        with front(way, upstream, Gate(POLICY, **options)) as client:
            create = openai_client(client).chat.completions.create
            [choice] = create(model="m", messages=PROMPT, max_tokens=1).choices
        assert (choice.message.content, choice.finish_reason) == (expected, "length")


def interaction(status, *texts):
    steps = [{"type": "model_output", "content": [{"type": "text", "text": it}]} for it in texts]
    return {"id": "v1_a", "object": "interaction", "model": "m", "status": status, "steps": steps}


def interaction_stream(*texts):
    events = [
        ("interaction.created", {"interaction": interaction("in_progress")}),
        ("step.start", {"index": 0, "step": {"type": "model_output"}}),
        *(("step.delta", {"index": 0, "delta": {"type": "text", "text": it}}) for it in texts),
        ("step.stop", {"index": 0}),
        ("interaction.completed", {"interaction": interaction("completed")}),
    ]
    return [event({"event_type": name} | members) for name, members in events]


@pytest.mark.parametrize("is_async", [False, True])
def test_googles_interactions_go_through_the_clients_transports(upstream, is_async):
    genai = pytest.importorskip("google.genai")
    from holdback.httpx import AsyncGateTransport, GateTransport

    gate = Gate(POLICY)
    options = {
        "base_url": upstream.url,
        "client_args": {"transport": GateTransport(gate, input_gate=gate)},
        "async_client_args": {"transport": AsyncGateTransport(gate, input_gate=gate)},
    }
    client = genai.Client(api_key="none", vertexai=False, http_options=options)

    async def ask(stream):
        api = client.aio.interactions if is_async else client.interactions
        answer = api.create(model="m", input=f"Is it {REDACTED}?", stream=stream)
        answer = await answer if is_async else answer
        if not stream:
            return answer.output_text
        return [it async for it in answer] if is_async else list(answer)

    async def main():
        upstream.plays(*interaction_stream("See ", REDACTED[:6], REDACTED[6:]))
        deltas = [it.delta.text for it in await ask(True) if it.event_type == "step.delta"]
        assert "".join(deltas) == "See [ticket]"
        assert json.loads(upstream.seen[0].body)["input"] == "Is it [ticket]?"
        upstream.plays(*interaction_stream("See ", BLOCKED[:6], BLOCKED[6:]))
        assert (await ask(True))[-1].error.code == "blocked"
        upstream.plays(json.dumps(interaction("completed", REDACTED)).encode(), headers=JSON)
        assert await ask(False) == "[ticket]"
        upstream.plays(json.dumps(interaction("completed", BLOCKED)).encode(), headers=JSON)
        with pytest.raises(Exception, match="could not be released"):
            await ask(False)
        assert len(upstream.seen) == 1

    asyncio.run(main())
