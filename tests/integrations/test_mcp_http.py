"""MCP as plain HTTP: the statuses and bytes that the `mcp` client does not show."""

import asyncio
import json
from itertools import product

import pytest
from holdback import Gate, Limits, Policy, Rule, Withheld
from holdback.asgi import GateMiddleware
from http_kit import BLOCKED, POLICY, REDACTED, event, serving, wait_until
from mcp_kit import (
    NOTES,
    every_style,
    httpx2,
    ignoring_deprecations,
    notes_server,
)
from recipe_kit import ANSWER, WITHHELD
from ways_in import front

pytestmark = ignoring_deprecations

GATE = Gate(POLICY)
HEADERS = {"accept": "application/json, text/event-stream"}


def rpc(method, id=None, **params):
    return {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": id} if id else {})


def message_of(response):
    return json.loads(response.text.rpartition("data: ")[2])


def opened(site, way, gate):
    """A plain client, after the handshake."""
    url, transport = site.behind(way, gate, gate)
    http = httpx2.Client(transport=transport, headers=HEADERS)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello = rpc("initialize", 1, **hello, clientInfo={"name": "test", "version": "1"})
    http.headers["mcp-session-id"] = http.post(url, json=hello).headers["mcp-session-id"]
    accepted = http.post(url, json=rpc("notifications/initialized"))
    assert (accepted.status_code, accepted.content) == (202, b"")
    return url, http


@pytest.fixture
def plain(site, way):
    url, http = opened(site, way, GATE)
    yield url, http
    http.close()


@pytest.mark.parametrize("way", ["sync", "middleware", "proxy"])
@every_style
def test_plain_requests(plain):
    url, http = plain
    response = http.post(url, json=rpc("resources/read", 2, uri="note://ticket"))
    assert message_of(response)["result"]["contents"][0]["text"] == ANSWER
    for id, key in product((3, 'a"b'), ("case", BLOCKED)):
        response = http.post(url, json=rpc("resources/read", id, uri=f"note://{key}"))
        message = message_of(response)
        assert (response.status_code, message["id"]) == (200, id)
        assert message["error"]["data"]["reason"] == "blocked"
    assert http.post(url, json=rpc("notifications/cancelled", reason=BLOCKED)).status_code == 403
    assert http.delete(url).status_code == 200
    assert http.post(url, json=rpc("ping", 4)).status_code == 404


@pytest.mark.parametrize("way", ["sync", "middleware", "proxy"])
@pytest.mark.parametrize("ending", ["timeout", "session"])
def test_a_standalone_stream_ends_without_an_error(site, way, ending):
    limits = Limits(idle_timeout=0.7) if ending == "timeout" else Limits()
    url, http = opened(site, way, gate := Gate(POLICY, limits=limits))
    with http.stream("GET", url) as stream:
        if ending == "timeout" and way != "sync":
            wait_until(lambda: gate.open_streams == 0)
        assert http.delete(url).status_code == 200
        assert (stream.status_code, stream.read()) == (200, b"")
    http.close()


def test_an_app_that_acts_after_its_202_is_not_cancelled():
    acted = []

    async def app(scope, receive, send):
        await send({"type": "http.response.start", "status": 202})
        await asyncio.sleep(0.05)  # as in a middleware between the two
        await send({"type": "http.response.body", "body": BLOCKED.encode()})
        await asyncio.sleep(0.05)
        acted.append(True)

    with serving(GateMiddleware(app, gate=GATE, routes=["/mcp"]), lifespan="off") as url:
        response = httpx2.post(url + "/mcp", json=rpc("notifications/initialized"))
        assert (response.status_code, response.content) == (202, b"")
        wait_until(lambda: acted, 2)


@pytest.mark.parametrize("way", ["httpx2", "httpx2 sync", "proxy"])
def test_a_refused_answer_is_replaced_by_an_error_for_the_server(upstream, way):
    upstream.plays(status=202, headers={})
    answer = {"jsonrpc": "2.0", "id": 7, "result": {"content": {"type": "text", "text": BLOCKED}}}
    with front(way, upstream, GATE, input_gate=GATE) as gated:
        assert gated.post("/mcp", content=json.dumps(answer)).status_code == 403
    (sent,) = [json.loads(seen.body) for seen in upstream.seen]
    assert (sent["id"], sent["error"]["data"]["reason"]) == (7, "blocked")
    assert BLOCKED not in str(sent)


def test_nothing_is_sent_for_a_client_that_choose_turns_away(upstream):
    def choose(_):
        raise Withheld("blocked")

    upstream.plays(status=202, headers={})
    with front("httpx2", upstream, GATE, choose=choose) as gated:
        answer = json.dumps({"jsonrpc": "2.0", "id": 7, "result": {}})
        assert gated.post("/mcp", content=answer).status_code == 403
        assert gated.client.get(gated.url + "/mcp").status_code == 403
    assert upstream.seen == []


def test_a_call_that_is_cut_off_and_cannot_be_resumed_gets_an_error(upstream):
    upstream.plays(event(rpc("notifications/message", level="info", data="Hi")))
    with front("httpx2", upstream, GATE) as gated:
        message = message_of(gated.post("/mcp", content=json.dumps(rpc("ping", 7))))
    assert (message["id"], message["error"]["data"]["reason"]) == (7, "incomplete")


def test_a_call_that_is_closed_after_its_priming_event_is_left_to_be_resumed(upstream):
    priming = b"id: 1\r\ndata: \r\nretry: 10\r\n\r\n"
    upstream.plays(priming)
    with front("httpx2", upstream, GATE) as gated:
        response = gated.post("/mcp", content=json.dumps(rpc("ping", 7)))
    assert response.content == priming


def test_a_finished_task_is_read_as_its_tools_result(upstream):
    rule = Rule("ticket", pattern="QZXV-[A-Z]{6}", action="redact", channels=["text"])
    result = {"content": [{"type": "text", "text": REDACTED}], "structuredContent": [REDACTED]}
    task = {"taskId": "t", "status": "completed", "result": result}
    upstream.plays(event({"jsonrpc": "2.0", "id": 7, "result": task}))
    with front("httpx2", upstream, Gate(Policy([rule]))) as gated:
        response = gated.post("/mcp", content=json.dumps(rpc("tasks/get", 7)))
    assert response.text.count("[REDACTED:ticket]") == 2


@pytest.mark.parametrize("style", ["sse", "json"])
@pytest.mark.parametrize("way", ["httpx2", "proxy"])
def test_a_batch_fails_closed(upstream, way, style):
    results = [{"jsonrpc": "2.0", "id": id, "result": {"content": []}} for id in (1, 2)]
    results[1]["result"]["content"] = [{"type": "text", "text": NOTES["ticket"]}]
    body = json.dumps(results).encode()
    if style == "sse":
        upstream.plays(b"data: %b\n\n" % body)
    else:
        upstream.plays(body, headers={"content-type": "application/json"})
    with front(way, upstream, GATE) as gated:
        response = gated.post("/mcp", content=json.dumps([rpc("ping", 1), rpc("ping", 2)]))
    assert WITHHELD in response.text
    assert "See" not in response.text


def test_the_old_transport_fails_closed():
    routes = {"/sse": "mcp", "/messages": "mcp"}
    app = GateMiddleware(notes_server([]).sse_app(), gate=GATE, routes=routes)
    with serving(app) as url:
        text = httpx2.get(url + "/sse").text
    assert WITHHELD in text
    assert "session_id" not in text
