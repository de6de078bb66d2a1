"""What the HTTP integrations record of a request: its labels, its refusal and its timeout."""

import json
import logging
import socket

import pytest
from holdback import Gate, Policy, Rule
from holdback.routing import Choice
from http_kit import BLOCKED, JSON, POLICY, REDACTED, chat_body, chat_stream, wait_until
from ways_in import CHAT, ONE_OF_EACH, front

aiohttp = pytest.importorskip("aiohttp")
httpx2 = pytest.importorskip("httpx2")

LABELS = "route", "model", "request_id"


def audited(policy=POLICY, **options):
    records = []
    return Gate(policy, audit=records.append, **options), records


def saying(text, **members):
    return {"messages": [{"role": "user", "content": text}], **members}


@pytest.mark.parametrize("shadow", [False, True])
@pytest.mark.parametrize("way", ONE_OF_EACH)
def test_a_prompt_and_its_answer_share_labels_and_are_linked(way, shadow, upstream):
    gate, records = audited(shadow=shadow)
    upstream.plays(*chat_stream("Hello."))
    with front(way, upstream, gate, input_gate=gate) as client:
        response = client.post(
            f"{CHAT}?key=hush", json=saying(REDACTED, model="m-1"), headers={"X-Request-Id": "r1"}
        )
        wait_until(lambda: len(records) == 2)
        prompt, answer = records
        client.post(json=saying(BLOCKED))
    for record in prompt, answer:
        assert [record[key] for key in LABELS] == [f"POST {CHAT}", "m-1", "r1"]
    assert prompt["findings_by_channel"] == {"text": {"ticket": 1}}
    assert prompt["answer_attempt_id"] == answer["attempt_id"]
    assert answer["attempt_id"] == response.headers["holdback-attempt-id"]
    assert answer["answer_attempt_id"] is None
    assert records[2]["reason"] == "blocked"
    assert records[2]["answer_attempt_id"] == (records[3]["attempt_id"] if shadow else None)


@pytest.mark.parametrize(
    ("path", "model"),
    [
        ("/v1beta/models/gemini-x:generateContent", "gemini-x"),
        ("/model/us.nova%3A0/converse", "us.nova:0"),
        ("/openai/deployments/ours/chat/completions", "ours"),
    ],
)
def test_a_model_in_the_path_and_a_chosen_request_id(path, model, upstream):
    gate, records = audited()
    upstream.plays(b"{}", headers=JSON)
    with front("httpx2", upstream, gate, choose=lambda _: Choice(request_id="ours")) as client:
        client.post(path, stream=False, headers={"X-Request-Id": "theirs"})
    assert (records[0]["model"], records[0]["request_id"]) == (model, "ours")


def test_labels_hold_nothing_that_either_policy_finds(upstream, caplog):
    gate, records = audited(Policy([Rule("recital", documents_from=["system"])]))
    upstream.plays(chat_body("Hi"), headers=JSON)
    with front("proxy", upstream, gate, input_gate=Gate(POLICY)) as client:
        headers = {"X-Request-Id": "x" * 250 + BLOCKED}
        client.post(stream=False, json=saying("Hi", model=REDACTED), headers=headers)
        client.post(stream=False, json=saying("Hi", model={"name": "m"}))
        client.post(f"/v1/{REDACTED}/%0Aforged/" + "y" * 300)
    assert (records[0]["model"], records[0]["request_id"]) == ("[ticket]", "[WITHHELD]")
    assert records[1]["model"] is None
    assert records[2]["route"] == ("POST /v1/[ticket]/\nforged/" + "y" * 300)[:256]
    assert "QZXV" not in json.dumps(records) + caplog.text
    assert "\nforged" not in caplog.text


def test_labels_are_checked_with_their_context_and_in_their_encoding(upstream):
    rules = [
        Rule("tuned", pattern="models/(?P<value>ft-[a-z]+)", action="redact", replacement="[ours]"),
        Rule("name", terms=["Müller"], channels=["other"]),
    ]
    gate, records = audited(Policy(rules))
    upstream.plays(b"{}", headers=JSON)
    with front("proxy", upstream, gate) as client:
        path = "/v1beta/models/ft-acme:generateContent"
        client.post(path, stream=False, headers={"X-Request-Id": "Müller".encode()})
    assert (records[0]["model"], records[0]["request_id"]) == ("[ours]", "[WITHHELD]")


@pytest.mark.parametrize("shadow", [False, True])
@pytest.mark.parametrize("way", ONE_OF_EACH)
def test_a_refused_route_is_logged_counted_and_recorded(way, shadow, upstream, caplog):
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader

    reader = InMemoryMetricReader()
    gate, records = audited(shadow=shadow, meter_provider=MeterProvider(metric_readers=[reader]))
    upstream.plays(b"{}", headers=JSON)
    options = {"routes": {"/v1/files": "refuse"}} if way == "middleware" else {}
    with front(way, upstream, gate, choose=lambda _: Choice(recipient="u1"), **options) as client:
        response = client.post("/v1/files?key=hush")
    assert (response.status_code, len(upstream.seen)) == ((200, 1) if shadow else (403, 0))
    [record] = records
    expected = {"kind": "route", "route": "POST /v1/files", "recipient": "u1", "shadow": shadow}
    assert record.items() >= {**expected, "reason": "unauthorized", "decision": "withheld"}.items()
    assert shadow or record["attempt_id"] in response.text
    [line] = [it for it in caplog.records if it.name == "holdback"]
    assert line.levelno == logging.WARNING
    assert "refused the route 'POST /v1/files'" in line.message
    metrics = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    [[point]] = [it.data.data_points for it in metrics if it.name == "holdback.attempts"]
    assert (point.value, point.attributes["kind"], point.attributes["shadow"]) == (
        1,
        "route",
        shadow,
    )


@pytest.mark.parametrize("way", ["middleware", "proxy"])
def test_a_websocket_is_recorded_as_refused_even_in_shadow_mode(way, upstream):
    gate, records = audited(shadow=True)
    with front(way, upstream, gate) as client:
        response = client.client.get(client.url + "/v1/responses", headers={"upgrade": "websocket"})
    assert response.status_code == 426
    assert [(it["route"], it["shadow"]) for it in records] == [("GET /v1/responses", False)]


@pytest.fixture
def unanswered():
    """An upstream whose queue of connections is full, so that a new one times out."""
    with socket.create_server(("127.0.0.1", 0), backlog=0) as listener:
        address = listener.getsockname()
        with socket.create_connection(address):
            yield type("Upstream", (), {"url": f"http://127.0.0.1:{address[1]}"})


@pytest.mark.parametrize("shadow", [False, True])
@pytest.mark.parametrize("way", ["httpx2", "httpx2 sync", "proxy"])
def test_a_connect_timeout_has_one_reason(way, shadow, unanswered, monkeypatch):
    gate, records = audited(shadow=shadow)
    impatient = aiohttp.ClientTimeout(sock_connect=0.2)
    monkeypatch.setattr("holdback._upstream.client._TIMEOUT", impatient)
    with front(way, unanswered, gate) as client:
        if way == "proxy":
            response = client.post()
            assert (response.status_code, response.json()["error"]["code"]) == (504, "timeout")
        else:
            with pytest.raises(httpx2.ConnectTimeout):
                client.post(timeout=0.2)
    assert [record["reason"] for record in records] == ["timeout"]


@pytest.mark.parametrize("way", ["httpx2", "proxy"])
def test_a_prompt_with_3_mb_of_csv_is_within_the_default_limits(way, upstream):
    gate, records = audited(Policy.default())
    table = "a,b,c,d\n" + "1,2,,\n" * 500_000 + "1,2,,ann@home.org"
    upstream.plays(chat_body("Hi"), headers=JSON)
    with front(way, upstream, gate, input_gate=gate) as client:
        assert client.post(stream=False, json=saying(table)).status_code == 200
    [message] = json.loads(upstream.seen[0].body)["messages"]
    assert message["content"] == table.replace("ann@home.org", "[REDACTED:pii.email]")
    assert [record["reason"] for record in records] == ["released"] * 2
