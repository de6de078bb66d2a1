"""What every integration does with errors, encodings, prompts, overload and departures."""

import asyncio
import gzip
import http.client
import json
import threading
import zlib

import pytest
from holdback import Gate, Limits, Withheld
from holdback.asgi import GateMiddleware
from holdback.routing import Choice
from http_kit import (
    BLOCKED,
    JSON,
    POLICY,
    REDACTED,
    SSE,
    Until,
    chat_body,
    chat_stream,
    serving,
    traces_of,
    wait_until,
)
from sdk_calls import APIS
from ways_in import CHAT, ONE_OF_EACH, SERVERS, client_of, front

ESCAPED = "\\u0051" + REDACTED[1:]
ESCAPED_BLOCKED = "\\u005a" + BLOCKED[1:]


@pytest.fixture(scope="module", params=ONE_OF_EACH)
def way(request):
    return request.param


@pytest.fixture(scope="module")
def gated(way, upstream):
    gate = Gate(POLICY, limits=Limits(max_total_bytes=2**20))
    with front(way, upstream, gate) as client:
        yield client


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b'{"error": {"message":  "Slow down"}}', b'{"error": {"message":  "Slow down"}}'),
        (f'{{"error": {{"x": "a {ESCAPED}"}}}}'.encode(), b'{"error": {"x": "a [ticket]"}}'),
        (f'[{{"{REDACTED}": 1}}]'.encode(), b'[{"[ticket]": 1}]'),
        (f"<h1>Bad {REDACTED}</h1>".encode(), b"<h1>Bad [ticket]</h1>"),
        (b"", b""),
        (f'data: {{"a": "{ESCAPED}"}}\n\n'.encode(), b'data: {"a": "[ticket]"}\n\n'),
        (
            json.dumps({"raw": f'{{"a": "{ESCAPED}"}}'}).encode(),
            json.dumps({"raw": '{"a": "[ticket]"}'}).encode(),
        ),
        (f'data: {{"a": "\\n {REDACTED}"}}\n\n'.encode(), b'data: {"a": "\\n [ticket]"}\n\n'),
        (rb"No C:\temp\ud800", rb"No C:\temp\ud800"),
    ],
)
def test_an_error_keeps_its_status_and_is_inspected(upstream, gated, body, expected, stream):
    upstream.plays(body, status=429, headers={"retry-after": "7", "content-length": str(len(body))})
    response = gated.post(stream=stream)
    assert (response.status_code, response.content) == (429, expected)
    assert response.headers["retry-after"] == "7"
    assert response.headers["content-length"] == str(len(expected))


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (f"Bad {BLOCKED}".encode(), "blocked"),
        (f"Bad {BLOCKED}".encode("utf-16"), "invalid_event"),
        (f'{{"a": "\\u005a{BLOCKED[1:]}", "a": 1}}'.encode(), "invalid_event"),
        (b"[" * 100_000, "too_large"),
        (f'data: {{"a": "{ESCAPED_BLOCKED}"}}\n\n'.encode(), "blocked"),
        (f'{{"a": "\xff{ESCAPED_BLOCKED}"}}'.encode("latin-1"), "blocked"),
        (json.dumps({"raw": f'{{"a": "{ESCAPED_BLOCKED}"}}'}).encode(), "blocked"),
        (b"".join(chat_stream(BLOCKED[:5], BLOCKED[5:])), "invalid_event"),
        (f'{{"a": "{BLOCKED[:5]}"}}\n{{"a": "{BLOCKED[5:]}"}}\n'.encode(), "invalid_event"),
    ],
    ids=[
        "blocked",
        "utf-16",
        "repeated-key",
        "deep",
        "event",
        "latin-1",
        "nested",
        "stream",
        "json-lines",
    ],
)
def test_an_error_that_cannot_be_released_is_replaced(upstream, gated, body, reason):
    upstream.plays(body, status=500, headers={"content-type": "text/html"})
    response = gated.post()
    assert (response.status_code, response.json()["error"]["reason"]) == (500, reason)
    assert not traces_of(BLOCKED, response.content)


@pytest.mark.parametrize(
    ("encoding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress)]
)
def test_compressed_bodies_are_decoded_and_their_headers_corrected(
    upstream, gated, encoding, compress
):
    body = compress(chat_body("word " * 50_000 + REDACTED))
    headers = {"content-encoding": encoding, "content-length": str(len(body)), "etag": '"1"'}
    upstream.plays(body[:9], 0.01, body[9:], headers=JSON | headers)
    response = gated.post(stream=False)
    assert response.json()["choices"][0]["message"]["content"] == "word " * 50_000 + "[ticket]"
    assert response.headers["content-length"] == str(len(gated.received))
    assert not {"content-encoding", "etag"} & set(response.headers)

    events = chat_stream("See QZXV-", "WKJQZX.")
    upstream.plays(*map(compress, events), headers=SSE | {"content-encoding": encoding})
    assert APIS["openai-chat"].ask(gated) == ("See [ticket].", None)


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        ("gzip", gzip.compress(chat_body("a" * 2**24))),
        ("gzip", gzip.compress(chat_body("Hello"))[:-6]),
        ("gzip", chat_body("Hello")),
        ("compress", chat_body("Hello")),
    ],
    ids=["over the cap", "cut off", "not gzip", "unknown"],
)
def test_a_body_that_cannot_be_decoded_is_withheld(upstream, gated, encoding, body):
    upstream.plays(body, headers=JSON | {"content-encoding": encoding})
    response = gated.post(stream=False)
    assert response.status_code in (403, 502)
    assert response.json()["error"]["type"] == "holdback_error"


def test_a_success_that_is_not_the_format_is_withheld(upstream, gated):
    upstream.plays(b"<p>Sign in</p>", headers={"content-type": "text/html"})
    assert gated.post(stream=False).status_code == 502
    assert b"Sign in" not in gated.post().content


def test_a_length_limit_in_a_whole_body_is_still_an_answer(upstream, gated):
    upstream.plays(chat_body("Once upon a time " + BLOCKED[:7], finish="length"), headers=JSON)
    response = gated.post(stream=False)
    assert (response.status_code, response.json()["choices"][0]["finish_reason"]) == (200, "length")
    assert not traces_of(BLOCKED, response.content)


def test_a_stream_is_inspected_although_none_was_asked_for(upstream, gated):
    upstream.plays(*chat_stream(REDACTED))
    assert b"[ticket]" in gated.post(stream=False).content


def test_the_whole_uncompressed_response_is_asked_for(upstream, gated):
    upstream.plays(*chat_stream("Hi"))
    gated.post(headers={"range": "bytes=9-", "accept-encoding": "br", "authorization": "Bearer k"})
    headers = upstream.seen[0].headers
    assert "range" not in headers
    assert (headers["accept-encoding"], headers["authorization"]) == ("identity", "Bearer k")


def test_options_gets_headers_and_no_body(upstream, gated):
    upstream.plays(BLOCKED.encode(), headers={"access-control-allow-origin": "*"})
    response = gated.client.options(gated.url + CHAT)
    assert (response.headers["access-control-allow-origin"], response.content) == ("*", b"")


def test_embeddings_pass_as_they_are(upstream, gated):
    body = gzip.compress(b'{"data": [{"embedding": [0.5]}]}')
    upstream.plays(body, headers=JSON | {"content-encoding": "gzip"})
    assert gated.post("/v1/embeddings").json() == {"data": [{"embedding": [0.5]}]}
    assert gated.received == body


def test_choose_sets_the_gate_and_the_scope(way, upstream):
    records = []
    gate = Gate(POLICY, audit=records.append)

    async def choose(request):
        assert "jane" not in repr(request)
        if "x-user" not in request.headers:
            raise Withheld("unauthorized")
        chosen = gate.derive(unit=request.json["unit"])
        return Choice(gate=chosen, recipient=request.headers["x-user"], destination=request.path)

    with front(way, upstream, gate, choose=choose) as client:
        upstream.plays(*chat_stream("Hi"))
        assert (client.post().status_code, upstream.seen) == (403, [])
        response = client.post(json={"unit": "answer"}, headers={"X-User": "jane"})
    (record,) = records
    assert (record["unit"], record["recipient"], record["destination"]) == ("answer", "jane", CHAT)
    assert (record["reason"], record["attempt_id"]) == (
        "released",
        response.headers["holdback-attempt-id"],
    )


def test_the_prompt_is_checked_before_the_upstream_call(way, upstream):
    def prompt(secret):
        image = {"type": "image_url", "image_url": {"url": "A" * 128 + REDACTED}}
        call = {"type": "tool_use", "input": {"id": secret, secret: 1}}
        content = [{"type": "text", "text": f"a\n␞\n{secret}"}, image, call]
        return {
            "stream": True,
            "system": secret,
            "messages": [{"role": "user", "content": content}],
        }

    with front(
        way, upstream, Gate(POLICY), input_gate=Gate(POLICY), max_request_bytes=9000
    ) as client:
        upstream.plays(*chat_stream("Hi"))
        for body, status in [
            (json.dumps(prompt(BLOCKED)), 403),
            (f'{{"prompt": "{BLOCKED}", "prompt": ""}}', 400),
            (json.dumps({"function": {"arguments": f'{{"a": "{ESCAPED_BLOCKED}"}}'}}), 403),
            (f"prompt={BLOCKED}", 400),
            (" " * 9001, 413),
        ]:
            response = client.post(content=body)
            assert (response.status_code, upstream.seen) == (status, [])
            assert "not sent" in response.json()["error"]["message"]

        compressed = gzip.compress(json.dumps(prompt(REDACTED)).encode())
        client.post(content=compressed, headers={"content-encoding": "gzip"})
        seen = upstream.seen.pop()
        assert json.loads(seen.body) == prompt("[ticket]")
        assert "content-encoding" not in seen.headers

        client.post(content=b'{"prompt":   "Hello"}')
        assert upstream.seen.pop().body == b'{"prompt":   "Hello"}'


def test_overload_is_503_and_a_departure_cancels_upstream(way, upstream):
    records = []
    gate = Gate(POLICY, limits=Limits(max_streams=1), audit=records.append)
    upstream.plays(*chat_stream("Hello ")[:2], threading.Event())
    with front(way, upstream, gate) as client:
        with client.client.stream("POST", client.url + CHAT, json={"stream": True}) as first:
            chunks = first.iter_bytes()
            assert next(chunks)
            second = client.post()
            assert (second.status_code, second.headers["retry-after"]) == (503, "1")
            assert len(upstream.seen) == 1
        wait_until(lambda: upstream.seen[0].cut_short and len(records) == 2)
    assert [record["reason"] for record in records] == ["overloaded", "cancelled"]
    assert (gate.open_streams, gate.buffered_bytes) == (0, 0)


def test_a_block_closes_upstream(upstream, gated):
    upstream.plays(*chat_stream(BLOCKED + " and")[:2], threading.Event())
    assert b'"blocked"' in gated.post().content
    wait_until(lambda: upstream.seen[0].cut_short)


def test_shadow_mode_changes_nothing(way, upstream):
    records = []
    gate = Gate(POLICY, shadow=True, audit=records.append)
    with front(way, upstream, gate) as client:
        upstream.plays(*chat_stream(BLOCKED))
        assert client.post().content == b"".join(chat_stream(BLOCKED))
        upstream.plays(chat_body(BLOCKED), headers=JSON)
        assert client.post(stream=False).content == chat_body(BLOCKED)
        upstream.plays(BLOCKED.encode(), status=500)
        for path in (CHAT, "/v1/unknown"):
            response = client.post(path)
            assert (response.status_code, response.text) == (500, BLOCKED)
    reasons = [record["reason"] for record in records if record["kind"] != "route"]
    assert reasons == ["blocked", "blocked", "upstream_error"]


@pytest.mark.parametrize("server", SERVERS)
def test_a_departure_before_the_response_starts_cancels_upstream(server, upstream):
    gate = Gate(POLICY)
    upstream.plays(threading.Event())
    with front(server, upstream, gate) as client:
        connection = http.client.HTTPConnection(client.url.removeprefix("http://"))
        connection.request("POST", CHAT, b"{}")
        wait_until(lambda: upstream.seen)
        connection.close()
        wait_until(lambda: upstream.seen[0].cut_short and not gate.open_streams)


@pytest.mark.parametrize("server", SERVERS)
def test_silent_upstream_is_a_timeout(server, upstream):
    upstream.plays(threading.Event())
    with front(server, upstream, Gate(POLICY, limits=Limits(idle_timeout=0.1))) as client:
        assert client.post().status_code == 504


@pytest.mark.parametrize("server", SERVERS)
@pytest.mark.parametrize("format", APIS)
def test_keep_alives_flow_while_an_answer_is_held(server, upstream, format):
    events = APIS[format].stream("One ", "two.")
    with front(server, upstream, Gate(POLICY, unit="answer"), keep_alive=0.02) as client:
        upstream.plays(*events[:-2], Until(lambda: client.received), *events[-2:])
        assert APIS[format].ask(client) == ("One two.", None)
        assert client.received.index(events[0]) > 0


def test_the_async_transport_yields_keep_alives(upstream):
    events = chat_stream("One ", "two.")
    with front("httpx2", upstream, Gate(POLICY, unit="answer"), keep_alive=0.02) as client:
        upstream.plays(*events[:-2], Until(lambda: client.received), *events[-2:])
        content = client.post().content
    assert content.startswith(b":")
    assert content.endswith(b"".join(events))


@pytest.mark.parametrize("server", SERVERS)
def test_a_shadow_gate_adds_no_keep_alives(server, upstream):
    events = chat_stream("One ", REDACTED)
    upstream.plays(*events[:-2], 0.1, *events[-2:])
    with front(server, upstream, Gate(POLICY, shadow=True), keep_alive=0.02) as client:
        assert client.post().content == b"".join(events)


def test_a_slow_keep_alive_is_neither_overtaken_nor_cut_off(upstream):
    events, begun, sent = chat_stream("One ", "two."), [], []
    middleware = GateMiddleware(
        upstream, gate=Gate(POLICY, unit="answer"), routes=[CHAT], keep_alive=0.02
    )

    async def slow_outer_layer(scope, receive, send):
        async def delaying(message):
            begun.append(body := message.get("body", b""))
            await asyncio.sleep(0.2 if body.startswith(b":") else 0)
            await send(message)
            sent.append(body)

        await middleware(scope, receive, delaying)

    upstream.plays(*events[:-2], Until(lambda: any(begun)), *events[-2:])
    with serving(slow_outer_layer) as url, client_of(url) as client:
        content = client.post().content
    assert content.startswith(b":")
    assert content.endswith(b"".join(events))
    assert sent == begun
