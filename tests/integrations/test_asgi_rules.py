"""What the ASGI specification asks of an app, with a server that is only its messages."""

import asyncio

import pytest
from holdback import Gate
from holdback.asgi import GateMiddleware
from http_kit import POLICY, chat_body, chat_stream

CHAT = "/v1/chat/completions"


def request(app, scope, *, gate=None, send=None, **options):
    """Calls the middleware with only the keys that the specification requires, and `scope`."""
    scope.update({"type": "http", "method": "POST", "path": CHAT, "query_string": b""})
    middleware = GateMiddleware(app, gate=gate or Gate(POLICY), routes=[CHAT], **options)

    async def main():
        incoming = asyncio.Queue()
        incoming.put_nowait({"type": "http.request"})
        await middleware(scope, incoming.get, send or asyncio.Queue().put)

    asyncio.run(main())


async def answering(scope, receive, send):
    scope["route"] = "chat"
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": chat_body("Hi")})


def test_outer_middleware_keeps_its_scope_and_sees_the_route():
    headers, extensions = [(b"accept-encoding", b"gzip")], {"http.response.trailers": {}}
    scope = {"headers": headers.copy(), "extensions": extensions.copy()}
    request(answering, scope)
    assert (scope["headers"], scope["extensions"], scope["route"]) == (headers, extensions, "chat")


def test_choose_sees_every_value_of_a_repeated_header():
    seen = []
    headers = [(b"x-user", b"a"), (b"x-user", b"b"), (b"cookie", b"c=1"), (b"cookie", b"d=2")]
    request(answering, {"headers": headers}, choose=seen.append)
    assert seen[0].headers == {"x-user": "a, b", "cookie": "c=1; d=2"}


def test_a_server_that_reports_a_departure_by_raising_from_send():
    records, closed = [], []
    gate = Gate(POLICY, audit=records.append)

    async def endless(scope, receive, send):
        headers = [(b"content-type", b"text/event-stream")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        event = chat_stream("more ")[1]
        try:
            while True:
                await send({"type": "http.response.body", "body": event, "more_body": True})
        finally:
            closed.append(True)

    async def send(message):
        if message["type"] == "http.response.body":
            raise BrokenPipeError

    scope = {"headers": [], "asgi": {"version": "3.0", "spec_version": "2.4"}}
    with pytest.raises(BrokenPipeError):
        request(endless, scope, gate=gate, send=send)
    assert ([record["reason"] for record in records], closed) == (["cancelled"], [True])
    assert (gate.open_streams, gate.buffered_bytes) == (0, 0)


def test_the_proxy_rejects_a_protocol_that_it_does_not_know():
    pytest.importorskip("aiohttp")
    from holdback.proxy import Proxy

    proxy = Proxy(Gate(POLICY), upstream="http://127.0.0.1")
    with pytest.raises(ValueError, match="webtransport"):
        asyncio.run(proxy({"type": "webtransport"}, None, None))
