"""The openai SDK with the transport, beside itself without it: in memory and on a socket."""

import asyncio
import random
import socket
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from multiprocessing import get_context

import pytest
from holdback import Gate, Policy
from holdback._cli._workload import deltas, openai_events
from measuring import note, paired
from workloads import planted_answer

httpx2 = pytest.importorskip("httpx2")
openai = pytest.importorskip("openai")
transports = pytest.importorskip("holdback.httpx2")

AT_MOST = 1.10
ROUNDS = 21
LENGTHS = [2000, 10_000]  # in characters; a request's fixed cost weighs more on the shorter
HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
REQUEST = {"model": "m", "messages": [{"role": "user", "content": "Hello"}], "stream": True}


@cache
def events(characters):
    return openai_events(deltas(planted_answer(characters)[0]), random.Random(0))


class Events(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __init__(self, stream):
        self.stream = stream

    def __iter__(self):
        yield from self.stream

    async def __aiter__(self):
        for event in self.stream:
            yield event


def respond(stream, _request):
    headers = {"content-type": "text/event-stream"}
    return httpx2.Response(200, headers=headers, stream=Events(stream))


def serve(listener, stream):
    """Answers each connection's request with an HTTP chunk an event."""
    while True:
        connection, _ = listener.accept()
        with connection, connection.makefile("rb") as request:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            lines = list(iter(request.readline, b"\r\n"))
            (length,) = (line for line in lines if line.lower().startswith(b"content-length"))
            request.read(int(length.partition(b":")[2]))
            connection.sendall(HEAD.replace(b"\r\n", b"\r\nconnection: close\r\n", 1))
            for event in [*stream, b""]:
                connection.sendall(b"%x\r\n%s\r\n" % (len(event), event))


@contextmanager
def upstream(stream):
    """A server's URL. It has a process of its own, so that its CPU time does not count."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = get_context("spawn").Process(target=serve, args=(listener, stream))
        server.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.kill()
            server.join()


def synchronous(stack, url, inner, gate):
    inner = inner or httpx2.HTTPTransport()
    http = httpx2.Client(
        transport=transports.GateTransport(gate, transport=inner) if gate else inner
    )
    client = stack.enter_context(openai.OpenAI(base_url=url, api_key="none", http_client=http))

    def ask():
        chunks = client.chat.completions.create(**REQUEST)
        return "".join([chunk.choices[0].delta.content or "" for chunk in chunks])

    return ask


def asynchronous(stack, url, inner, gate):
    runner, inner = stack.enter_context(asyncio.Runner()), inner or httpx2.AsyncHTTPTransport()
    transport = transports.AsyncGateTransport(gate, transport=inner) if gate else inner
    http = httpx2.AsyncClient(transport=transport)
    client = openai.AsyncOpenAI(base_url=url, api_key="none", http_client=http)
    stack.callback(lambda: runner.run(client.close()))

    async def ask():
        chunks = await client.chat.completions.create(**REQUEST)
        return "".join([chunk.choices[0].delta.content or "" async for chunk in chunks])

    return lambda: runner.run(ask())


@pytest.mark.parametrize("place", ["in memory", "on a socket"])
@pytest.mark.parametrize("client", [synchronous, asynchronous])
@pytest.mark.parametrize("characters", LENGTHS)
def test_cpu_beside_the_sdk_alone(benchmark, characters, client, place):
    stream = events(characters)
    with ExitStack() as stack:
        if place == "in memory":
            url, inner = "http://127.0.0.1", httpx2.MockTransport(partial(respond, stream))
        else:
            url, inner = stack.enter_context(upstream(stream)), None
        sides = [client(stack, url, inner, gate) for gate in (None, Gate(Policy.default()))]
        alone, gated = paired(benchmark, *sides, rounds=ROUNDS)
    assert (alone.result, gated.result) == planted_answer(characters)
    micros = [f"{side.seconds / len(stream) * 1e6:.0f}" for side in (gated, alone)]
    case = f"{client.__name__}, {place}, {len(stream):,} events"
    name = f"openai SDK, {case} ({micros[0]} and {micros[1]} µs an event)"
    note(benchmark, name, gated.ratio, "× its own CPU", at_most=AT_MOST)
