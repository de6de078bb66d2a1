"""One way to put each integration in front of the scripted upstream."""

import asyncio
import importlib
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pytest
from http_kit import serving

httpx2 = pytest.importorskip("httpx2")
pytest.importorskip("aiohttp")

WAYS = ("httpx2", "httpx2 sync", "httpx", "httpx sync", "middleware", "proxy")
ONE_OF_EACH = ("httpx2", "httpx2 sync", "middleware", "proxy")
SERVERS = ("middleware", "proxy")
CHAT = "/v1/chat/completions"

_MIDDLEWARE_ROUTES = {
    CHAT: "openai-chat",
    "/v1/chat/completions/{id}": "openai-chat",
    "/v1/completions": "openai-chat",
    "/v1/responses/**": "openai-responses",
    "/v1/responses": "openai-responses",
    "/v1/messages": "anthropic",
    "/v1beta/models/*": "gemini",
    "/api/chat": "ollama",
    "/model/**": "bedrock",
}


@dataclass
class Front:
    """`client` is synchronous. `received` has the body bytes that it was last given."""

    url: str
    client: Any
    received: bytearray

    def post(self, path=CHAT, *, stream=True, json=None, **options):
        if "content" not in options:
            options["json"] = {"stream": stream} | (json or {})
        return self.client.post(self.url + path, **options)


def _tapped(library, transport, runner):
    """A client over `transport`. With a `runner`, the transport is async and runs in it."""
    received = bytearray()

    async def next_chunk(chunks):
        return await anext(chunks, None)

    class Body(library.SyncByteStream):
        def __init__(self, stream):
            self.stream = stream

        def __iter__(self):
            if runner:
                source = aiter(self.stream)
            for chunk in (
                iter(lambda: runner.run(next_chunk(source)), None) if runner else self.stream
            ):
                received.extend(chunk)
                yield chunk

        def close(self):
            runner.run(self.stream.aclose()) if runner else self.stream.close()

    class Tap(library.BaseTransport):
        def handle_request(self, request):
            received.clear()
            if runner:
                response = runner.run(transport.handle_async_request(request))
            else:
                response = transport.handle_request(request)
            response.stream = Body(response.stream)
            return response

        def close(self):
            runner.run(transport.aclose()) if runner else transport.close()

    return library.Client(transport=Tap(), timeout=20), received


@contextmanager
def client_of(url):
    client, received = _tapped(httpx2, httpx2.HTTPTransport(), None)
    with client:
        yield Front(url, client, received)


@contextmanager
def front(way, upstream, gate, **options):
    if way in SERVERS:
        from holdback.asgi import GateMiddleware
        from holdback.proxy import Proxy

        if way == "proxy":
            app = Proxy(gate, upstream=upstream.url, **options)
        else:
            app = GateMiddleware(upstream, gate=gate, **{"routes": _MIDDLEWARE_ROUTES} | options)
        with serving(app) as url, client_of(url) as client:
            yield client
        return
    name, _, blocking = way.partition(" ")
    library = pytest.importorskip(name)
    ours = importlib.import_module(f"holdback.{name}")
    with asyncio.Runner() as runner:
        transport = (ours.GateTransport if blocking else ours.AsyncGateTransport)(gate, **options)
        client, received = _tapped(library, transport, None if blocking else runner)
        with client:
            yield Front(upstream.url, client, received)
