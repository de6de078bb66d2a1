"""Which requests reach the upstream, and how the proxy and the transports treat the others."""

import http.client
import socket
import subprocess
import sys
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import pytest
from holdback import Gate
from holdback._http.routes import Routes
from holdback.httpx2 import AsyncGateTransport, GateTransport
from holdback.proxy import Proxy
from http_kit import BLOCKED, JSON, POLICY, REDACTED, Upstream, chat_body, chat_stream, serving
from sdk_calls import openai_client
from ways_in import CHAT, front, httpx2


@pytest.mark.parametrize(
    ("request_line", "treatment"),
    [
        ("POST /openai/deployments/d/chat/completions", "openai-chat"),
        ("POST /v1/chat/completions/", "openai-chat"),
        ("POST //V1/Chat//%63ompletions", "openai-chat"),
        ("POST /v1beta/openai/chat/completions", "openai-chat"),
        ("GET /v1/responses/embeddings", "openai-responses"),
        ("POST /v1/projects/p/locations/l/publishers/google/models/g:generateContent", "gemini"),
        ("POST /v1beta/models/g%3AstreamGenerateContent", "gemini"),
        ("POST /v1/projects/p/publishers/anthropic/models/c@1:streamRawPredict", "anthropic"),
        ("POST /model/arn%3Aaws%3Abedrock%2Fprofile/converse-stream", "bedrock"),
        ("POST /api/generate", "ollama"),
        ("POST /openai/deployments/d/embeddings", "pass"),
        ("GET /v1/models/ft:gpt:org", "pass"),
        ("GET /v1/models/org/name", "pass"),
        ("GET /v1/models/org%2Fname", "pass"),
        ("GET /v1/models/gateway%2Forg%2Fname", "pass"),
        ("GET /v1/models/gateway/org/name", "pass"),
        ("GET /v1/models/a%2Fb%2Fc%2Fd", None),
        ("GET /v1/models/..%2Ffiles", "refuse"),
        ("GET /v1/models/veo/operations", "refuse"),
        ("GET /v1/models/veo%2Foperations", "refuse"),
        ("GET /v1/models/veo/operations/1", "refuse"),
        ("POST /v1/models/g:generateContent%2Fembeddings", "refuse"),
        ("POST /v1/messages/count_tokens", "pass"),
        ("DELETE /v1/responses/r1", "pass"),
        ("POST /v1/chat/completions/../../embeddings", "refuse"),
        ("POST /v1/%2e%2e/chat/completions", "refuse"),
        ("POST /v1/chat/completions%3F/embeddings", "refuse"),
        ("POST /v1/chat/completions%23/embeddings", "refuse"),
        ("POST /v1/chat/completions;/embeddings", "refuse"),
        ("POST /v1/chat%2Fembeddings", "refuse"),
        ("POST /v1/threads/t/messages", "refuse"),
        ("POST /" + "a/" * 2000 + "embeddings", "refuse"),
        ("GET /v1/chat/completions", None),
        ("GET /v1/responses/r1/input_items", None),
        ("GET /v1/files/f/content", None),
        ("GET /v1/messages/batches/b/results", None),
        ("POST /v1/audio/transcriptions", None),
        ("POST /v1/projects/p/publishers/google/models/text-embedding-005:predict", "pass"),
        ("POST /v1/projects/p/publishers/google/models/text-bison:predict", None),
        ("POST /v1/projects/p/publishers/mistralai/models/m:rawPredict", "openai-chat"),
        ("POST /v1/projects/p/publishers/mistralai/models/m:streamRawPredict", "openai-chat"),
        ("POST /v1/responses/compact", "openai-responses"),
        ("HEAD /", "pass"),
        ("GET /", None),
        ("POST /model/arn%3Aaws%3Abedrock%3Aeu%3A1%3Aprofile%2Feu.m%3A0/count-tokens", "pass"),
        ("POST /model/arn:aws:bedrock:eu:1:profile%2Feu.m:0/count-tokens", "pass"),
        ("POST /model/eu.anthropic.claude-v1%3A0/invoke", "bedrock-invoke"),
        ("POST /model/amazon.nova-lite-v1%3A0/invoke-with-response-stream", "bedrock-invoke"),
        ("POST /model/arn%3Aaws%3Abedrock%3Aeu%3A1%3Aprovisioned%2Fx1/invoke", "bedrock-invoke"),
        ("POST /model/arn%3Aaws%3Abedrock%3Aeu%3A1%3Aprofile%2Feu.meta.llama3/invoke", "refuse"),
        ("POST /model/meta.llama3-8b-instruct-v1%3A0/invoke", "refuse"),
        ("POST /model/amazon.titan-text-lite-v1/invoke-with-response-stream", "refuse"),
        ("POST /model/amazon.titan-embed-text-v2%3A0/invoke", "pass"),
        ("POST /model/arn%3Aaws%3Abedrock%3Aeu%3A1%3Aprofile%2Feu.cohere.embed-v4/invoke", "pass"),
        ("POST /model/us.amazon.nova-2-multimodal-embeddings-v1%3A0/invoke", "pass"),
        ("POST /model/amazon.nova-canvas-v1%3A0/invoke", "refuse"),
        ("POST /v1/projects/p/locations/l/endpoints/1:countTokens", "pass"),
        ("POST /v1beta/interactions", "gemini-interactions"),
        ("GET /v1beta/interactions/v1_a", "gemini-interactions"),
        ("DELETE /v1beta/interactions/v1_a", "pass"),
        ("POST /mcp", "mcp"),
        ("GET /tools/mcp/", "mcp"),
        ("GET /.well-known/oauth-protected-resource/mcp", "pass"),
    ],
    ids=lambda value: str(value)[:60],
)
def test_known_routes(request_line, treatment):
    assert Routes({}).find(*request_line.split()) == treatment


@pytest.mark.parametrize("routes", [{"chat": "openai-chat"}, {"/chat": "openai"}, {"": "pass"}])
def test_a_bad_route_is_named(routes):
    with pytest.raises(ValueError, match="route '"):
        Routes(routes)


@pytest.mark.parametrize("way", ["httpx2", "httpx2 sync", "proxy"])
def test_unknown_routes_are_refused_unless_named(way, upstream):
    routes = {"POST /v1/files": "pass", "/ask/{topic}": "openai-chat", "**/embeddings": "refuse"}
    with front(way, upstream, Gate(POLICY), routes=routes) as client:
        upstream.plays(chat_body(REDACTED), headers=JSON)
        for response in (
            client.post("/v1/audio/transcriptions"),
            client.post("/v1/embeddings"),
            client.client.get(client.url + "/v1/files"),
            client.post("/v1/files", headers={"X-HTTP-Method-Override": "GET"}),
            client.post("/v1/files?%24httpMethod=GET"),
        ):
            assert (response.status_code, upstream.seen) == (403, [])
            assert "cannot inspect this route" in response.text
        assert client.client.post(client.url + "/v1/files", files={"f": b"upload"}).is_success
        assert b"upload" in upstream.seen[0].body
        assert "[ticket]" in client.post("/ask/tax", stream=False).text


@pytest.mark.parametrize("way", ["httpx2", "proxy"])
def test_the_sdk_retrieves_a_model_whose_name_has_a_slash(way, upstream):
    upstream.plays(b'{"id": "org/name"}', headers=JSON)
    with front(way, upstream, Gate(POLICY)) as client:
        assert openai_client(client).models.retrieve("org/name").id == "org/name"
    assert upstream.seen[0].target == "/v1/models/org%2Fname"


def test_a_transport_checks_where_a_redirect_leads(upstream):
    upstream.plays(BLOCKED.encode(), status=307, headers={"location": "/elsewhere"})
    with front("httpx2", upstream, Gate(POLICY)) as client:
        response = client.post(follow_redirects=True)
    assert (response.history[0].content, response.status_code, len(upstream.seen)) == (b"", 403, 1)


def test_the_proxy_neither_follows_nor_relays_a_redirect(upstream):
    upstream.plays(status=307, headers={"location": upstream.url + CHAT})
    with front("proxy", upstream, Gate(POLICY)) as client:
        response = client.post()
    assert (response.status_code, len(upstream.seen)) == (502, 1)
    assert "location" not in response.headers


def test_the_proxy_drops_hop_by_hop_headers_and_keeps_no_cookies(upstream):
    headers = {"connection": "x-inner", "x-inner": "1", "set-cookie": "a=b", "x-request-id": "r"}
    upstream.plays(*chat_stream("Hi"), headers=headers)
    with front("proxy", upstream, Gate(POLICY)) as client:
        hops = {
            "connection": "x-outer",
            "x-outer": "1",
            "proxy-authorization": "x",
            "te": "trailers",
        }
        response = client.post(CHAT + "?api-version=1%2B2", headers=hops)
        client.client.cookies.clear()
        client.post()
    first, second = upstream.seen
    assert (first.target, first.headers["host"]) == (
        CHAT + "?api-version=1%2B2",
        urlsplit(upstream.url).netloc,
    )
    assert not hops.keys() & first.headers.keys()
    assert "cookie" not in second.headers
    assert ("x-inner" in response.headers, response.headers["x-request-id"]) == (False, "r")


@pytest.mark.parametrize(
    ("target", "forwarded"),
    [(CHAT, CHAT), ("/chat/completions", CHAT), ("/../chat/completions", None)],
)
def test_the_proxy_stays_under_the_upstreams_path(upstream, target, forwarded):
    upstream.plays(chat_body("Hi"), headers=JSON)
    with front("proxy", Upstream(url=upstream.url + "/v1/"), Gate(POLICY)) as client:
        connection = http.client.HTTPConnection(urlsplit(client.url).netloc)
        connection.request("POST", target, b"{}")
        assert connection.getresponse().status == (200 if forwarded else 403)
        connection.close()
    assert [seen.target for seen in upstream.seen] == ([forwarded] if forwarded else [])


@pytest.mark.parametrize("way", ["proxy", "middleware"])
def test_websockets_are_refused(way, upstream):
    websockets = pytest.importorskip("websockets.sync.client")
    with front(way, upstream, Gate(POLICY)) as client, pytest.raises(Exception, match="426"):
        websockets.connect(client.url.replace("http", "ws") + "/v1/responses", proxy=None)


def test_an_upstream_that_is_down(caplog):
    with socket.socket() as unused:  # bound, so it is ours, but not listening
        unused.bind(("127.0.0.1", 0))
        down = Upstream(url=f"http://127.0.0.1:{unused.getsockname()[1]}")
        with front("proxy", down, Gate(POLICY)) as client:
            assert client.post(CHAT + "?key=hunter2").status_code == 502
        for way in ("httpx2", "httpx2 sync"):
            gate = Gate(POLICY)
            with front(way, down, gate) as client, pytest.raises(httpx2.ConnectError):
                client.post()
            assert gate.open_streams == 0
    assert caplog.text
    assert "hunter2" not in caplog.text


def test_a_transport_wraps_a_mock():
    mock = httpx2.MockTransport(lambda _: httpx2.Response(200, content=chat_body(REDACTED)))
    with httpx2.Client(transport=GateTransport(Gate(POLICY), transport=mock)) as client:
        assert "[ticket]" in client.post("http://127.0.0.1" + CHAT, json={}).text


def test_misuse_of_a_transport_is_explained():
    with pytest.raises(TypeError, match="take a Gate"):
        AsyncGateTransport(POLICY)
    httpx = pytest.importorskip("httpx")
    with pytest.raises(TypeError, match=r"from holdback\.httpx$"):
        httpx.Client(transport=GateTransport(Gate(POLICY))).post("http://127.0.0.1" + CHAT)


def test_a_stream_that_is_left_open_does_not_hang_the_exit(upstream):
    script = f"""
import httpx2, holdback.httpx2
transport = holdback.httpx2.GateTransport(holdback.Gate(holdback.Policy.default()))
def chunks():
    with httpx2.Client(transport=transport).stream("POST", {upstream.url + CHAT!r}) as response:
        yield from response.iter_bytes()
left_open = chunks()
next(left_open)
"""
    upstream.plays(*chat_stream("Hi ")[:2], 30)
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=25)
    assert (run.returncode, run.stderr) == (0, b"")


def test_a_mounted_proxy_leaves_its_prefix_behind(upstream):
    starlette = pytest.importorskip("starlette.applications")
    proxy = Proxy(Gate(POLICY), upstream=upstream.url)

    @asynccontextmanager
    async def lifespan(_app):
        yield
        await proxy.aclose()

    app = starlette.Starlette(lifespan=lifespan)
    app.mount("/llm", proxy)
    upstream.plays(chat_body(REDACTED), headers=JSON)
    with serving(app) as url:
        assert "[ticket]" in httpx2.post(url + "/llm" + CHAT, json={}).text
    assert upstream.seen[0].target == CHAT


def test_an_upstream_may_be_the_route_itself(upstream):
    upstream.plays(*chat_stream("Hi"))
    with front("proxy", Upstream(url=upstream.url + CHAT), Gate(POLICY)) as client:
        assert (client.post().status_code, upstream.seen[0].target) == (200, CHAT)
