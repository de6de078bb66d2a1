"""Compression bombs and oversized requests, through a transport and the proxy on loopback."""

import asyncio
import gzip
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

from holdback import Gate, Policy, Scanner, Withheld
from oversteps import MIB, refused

GATE = Gate(Policy.default())
CHAT = "/v1/chat/completions"
GZIP = {"content-encoding": "gzip"}


def bomb(start, filler=b"a", mebibytes=4096):
    """A gzip file may have any number of members, so one is compressed and repeated."""
    return gzip.compress(start) + gzip.compress(filler * (MIB // len(filler))) * mebibytes


@contextmanager
def upstream(body=b"", status=200):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            with suppress(ConnectionError):  # the gate hangs up
                self.wfile.write(b"HTTP/1.0 %d -\r\ncontent-encoding: gzip\r\n\r\n" % status + body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def through_transport(url, options):
    from holdback.httpx2 import AsyncGateTransport

    return AsyncGateTransport(GATE, **options)


def through_proxy(url, options):
    from holdback.proxy import Proxy
    from httpx2 import ASGITransport

    transport = ASGITransport(Proxy(GATE, upstream=url, **options))
    transport.aclose = transport.app.aclose
    return transport


def answer(through, body=b"", status=200, *, path=CHAT, options=(), **request):
    """The status and the reason that a client gets."""
    import httpx2

    async def ask(url):
        client = httpx2.AsyncClient(transport=through(url, dict(options)), timeout=None)
        try:
            return await client.post(url + path, **request)
        finally:
            await client.aclose()

    with upstream(body, status) as url:
        response = asyncio.run(ask(url))
    return f"{response.status_code} " + re.search(r'"reason":"(\w+)"', response.text)[1]


@refused("200 too_large")
def stream_bomb_in_a_transport():
    return answer(through_transport, bomb(b"data: "), json={"stream": True})


@refused("200 too_large")
def stream_bomb_in_the_proxy():
    return answer(through_proxy, bomb(b"data: "), json={"stream": True})


@refused("403 too_large")
def body_bomb_in_a_transport():
    return answer(through_transport, bomb(b'{"id": "'), json={})


@refused("403 too_large")
def body_bomb_in_the_proxy():
    return answer(through_proxy, bomb(b'{"id": "'), json={})


@refused("500 too_large")
def error_bomb_in_the_proxy():
    return answer(through_proxy, bomb(b""), 500, json={})


@refused("413 too_large")
def request_bomb_in_the_proxy():
    return answer(through_proxy, content=bomb(b'{"prompt": "'), headers=GZIP)


@refused("413 too_large")
def endless_request_in_the_proxy():
    async def endless():
        while True:
            yield bytes(MIB)

    return answer(through_proxy, content=endless())


@refused("413 too_large")
def prompt_of_21_million_objects():
    content = bomb(b"[", b"{},", 63) + gzip.compress(b"{}]")
    return answer(through_proxy, options={"input_gate": GATE}, content=content, headers=GZIP)


@refused("413 too_large")
def deep_prompt():
    content = b"[" * 130 + b"]" * 130
    return answer(through_transport, options={"input_gate": GATE}, content=content)


@refused("403 unauthorized")
def path_past_2048_characters():
    return answer(through_proxy, path="/a" * 1024 + CHAT, json={})


@refused("scanner_failed")
def bomb_from_a_classifier():
    import httpx  # noqa: F401
    from holdback.scanners import Moderation

    async def check(url):
        async with Moderation(url) as moderation:
            try:
                return await GATE.derive(unit="answer", scanners=[Scanner(moderation)]).check("Hi")
            except Withheld as withheld:
                return withheld.reason

    with upstream(bomb(b"")) as url:
        return asyncio.run(check(url))
