"""`documents_from` in the integrations that run in an application's own process."""

import asyncio
import threading

import pytest
from aws_kit import CLAUDE, EVENTS, converse_stream
from document_kit import CLEAN, OTHER, POLICY, SYSTEM, messages, pieces, traces
from holdback import Gate, Policy, Rule
from holdback.routing import Choice
from http_kit import JSON, chat_body, chat_stream, event, wait_until
from prompt_kit import both_transports, send
from ways_in import WAYS, front
from wire_client import read

GATE, NO_RULES = Gate(POLICY), Policy()
REQUEST = {"messages": messages()}


def answer(upstream, client, text, **options):
    upstream.plays(b"".join(chat_stream(*pieces(text))))
    message = read("openai-chat", client.post(json=REQUEST, **options).content)
    return message.text, message.error and message.error["reason"]


@pytest.mark.parametrize("way", WAYS)
def test_one_gate_serves_both_ways(upstream, way):
    with front(way, upstream, GATE, input_gate=GATE) as client:
        assert answer(upstream, client, CLEAN) == (CLEAN, None)
        assert SYSTEM.encode() in upstream.seen[0].body
        assert answer(upstream, client, SYSTEM) == ("", "blocked")


@pytest.mark.parametrize("way", ["httpx2", "httpx2 sync", "middleware"])
def test_a_request_that_cannot_be_read_is_not_sent(upstream, way):
    upstream.plays(chat_body(SYSTEM), headers=JSON)
    with front(way, upstream, GATE) as client:
        assert (client.post(content=SYSTEM).status_code, upstream.seen) == (400, [])


def test_boto3(aws, isolated_aws):
    import boto3
    from holdback.boto3 import guard

    client = guard(boto3.Session().client("bedrock-runtime", endpoint_url=aws.url), GATE)

    def deltas(text):
        aws.plays(*converse_stream(*pieces(text)), headers=EVENTS)
        response = client.converse_stream(modelId=CLAUDE, system=[{"text": SYSTEM}], messages=[])
        events = (it.get("contentBlockDelta") for it in response["stream"])
        return filter(None, (it and it["delta"]["text"] for it in events))

    assert "".join(deltas(CLEAN)) == CLEAN
    with pytest.raises(client.exceptions.ClientError, match="could not be released"):
        next(deltas(SYSTEM))


def test_the_chosen_gate_judges(upstream):
    plain = Gate(NO_RULES)
    rule = Rule("own", documents_from=["system"], action="redact", replacement="[own]")
    gates = {
        "derived": plain.derive(policy=POLICY, unit="answer"),
        "extended": plain.derive(policy=NO_RULES.extend([rule])),
        "plain": GATE.derive(policy=NO_RULES),
    }

    def choose(request):
        return Choice(gate=gates.get(request.headers["x-gate"]))

    with front("httpx2", upstream, GATE, choose=choose) as client:
        answers = [answer(upstream, client, SYSTEM, headers={"x-gate": it}) for it in [*gates, ""]]
    assert answers == [("", "blocked"), ("[own].", None), (SYSTEM, None), ("", "blocked")]


@both_transports
def test_an_input_gate_keeps_a_rules_other_documents(blocking):
    gate = Gate(Policy([Rule("both", documents=[OTHER], documents_from=["system", "user"])]))
    assert send(REQUEST, gate, blocking=blocking).response.is_success
    assert send({"messages": messages(OTHER)}, gate, blocking=blocking).refusal == (403, "blocked")
    assert send({"messages": messages(OTHER)}, gate.derive(policy=POLICY)).response.is_success


@pytest.mark.parametrize("way", ["httpx2", "httpx2 sync"])
def test_shadow_mode_records_what_would_have_happened(upstream, way):
    records = []
    with front(way, upstream, Gate(POLICY, shadow=True, audit=records.append)) as client:
        assert answer(upstream, client, SYSTEM) == (SYSTEM, None)
        wait_until(lambda: records)
        upstream.plays(data := chat_body(SYSTEM), headers=JSON)
        assert client.post(content=SYSTEM).content == data
        wait_until(lambda: len(records) == 2)
    assert [record["reason"] for record in records] == ["blocked", "invalid_event"]
    assert not traces(repr(records))


def test_a_shadow_input_gate_lets_no_unread_request_through():
    assert send(SYSTEM.encode(), Gate(POLICY, shadow=True), gate=GATE).refusal[0] == 400


def test_the_store_has_the_answer_as_its_request_left_it(upstream):
    upstream.plays(b"".join(chat_stream(*pieces(OTHER))))
    with front("httpx2", upstream, GATE, choose=lambda _: Choice(recipient="ann")) as client:
        response = client.post(json={"prompt": OTHER})
    attempt_id = response.headers["holdback-attempt-id"]
    with pytest.raises(ValueError, match="documents_from"):
        asyncio.run(GATE.replay(attempt_id, recipient="ann"))
    stored = asyncio.run(GATE.derive(policy=NO_RULES).replay(attempt_id, recipient="ann"))
    assert (stored, read("openai-chat", stored).text) == (response.content, "[user].")


@pytest.mark.parametrize(("text", "resumes"), [(SYSTEM[:40], False), ("Zzz", True)])
def test_an_answer_is_not_resumed_inside_what_may_be_a_recital(upstream, text, resumes):
    ending = {"finishReason": "CONTINUATION", "continuationToken": "dG9rZW4="}
    upstream.plays(event({"candidates": [{"content": {"parts": [{"text": text}]}} | ending]}))
    request = {"systemInstruction": {"parts": [{"text": SYSTEM}]}}
    with front("httpx2", upstream, GATE) as client:
        received = client.post("/v1/models/m:streamGenerateContent", json=request).text
    assert ("CONTINUATION" in received, text in received) == (resumes, resumes)


@pytest.mark.parametrize(("copies", "is_inline"), [(1, True), (400, False)])
def test_a_large_prompt_is_indexed_off_the_event_loop(monkeypatch, copies, is_inline):
    threads, answering = [], Policy._answering

    def watched(*arguments):
        threads.append(threading.current_thread())
        return answering(*arguments)

    monkeypatch.setattr(Policy, "_answering", watched)
    sent = send({"messages": messages(SYSTEM * copies)}, None, gate=GATE, blocking=False)
    assert sent.response.is_success
    assert [thread is threading.current_thread() for thread in threads] == [is_inline]
