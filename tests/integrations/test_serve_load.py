"""`holdback serve` under a burst, and before an upstream that misbehaves."""

import asyncio
import json
import resource
import socket
import time
from collections import Counter
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from config_kit import records
from holdback import Withheld
from holdback._upstream.client import Client
from holdback._upstream.patience import patient_timeout
from holdback._upstream.response import Response
from http_kit import BLOCKED, chat_stream, holdback_serve, traces_of, wait_until
from socket_kit import LAST_CHUNK, SECONDS, STREAM_HEAD, Ends, chunked
from ways_in import CHAT
from yarl import URL

uvloop = pytest.importorskip("uvloop")

BODY = b'{"stream":true}'
REQUEST = b"POST %b HTTP/1.1\r\nhost: x\r\ncontent-length: 15\r\n\r\n%b" % (CHAT.encode(), BODY)
EVENTS = chat_stream("One. ", "Two.")


@pytest.fixture
def many_descriptors():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= hard < 9000:
        pytest.skip("this process may not open 9,000 files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 9000), hard))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


async def burst(url, listener, count):
    """Counts the outcomes. No stream ends before every client has its status."""
    statuses, everyone_knows, clients = [], asyncio.Event(), []

    async def model(reader, writer):
        await reader.readuntil(BODY)
        writer.write(STREAM_HEAD + chunked(*EVENTS[:2]))
        await everyone_knows.wait()
        writer.write(chunked(*EVENTS[2:]) + LAST_CHUNK)
        writer.close()

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        clients.append(writer)  # kept open, as a pool would
        writer.write(REQUEST)
        head = await reader.readuntil(b"\r\n\r\n")
        statuses.append(status := int(head.split()[1]))
        if len(statuses) == count:
            everyone_knows.set()
        if status == 200:
            body = await reader.readuntil(b"\r\n" + LAST_CHUNK)
            return status, all(event in body for event in EVENTS)
        return status, b"retry-after" in head

    # asyncio's own backlog, which a burst overflows.
    async with await asyncio.start_server(model, sock=listener, backlog=100), asyncio.timeout(300):
        try:
            return Counter(await asyncio.gather(*(client() for _ in range(count))))
        finally:
            for writer in clients:
                writer.close()


@pytest.mark.usefixtures("many_descriptors")
@pytest.mark.parametrize(
    ("count", "arguments", "files", "served"),
    [(4000, [], 9000, 4000), (200, ["--max-streams", 50], 9000, 50), (600, [], 512, 144)],
    ids=["all at once", "beyond max_streams", "beyond the limit on open files"],
)
def test_a_burst_is_served_or_refused_at_once(tmp_path, count, arguments, files, served):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, files))

    audit = tmp_path / "audit.jsonl"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        upstream = f"http://127.0.0.1:{listener.getsockname()[1]}"
        arguments = [*arguments, "--audit", audit]
        with holdback_serve(tmp_path, upstream, *arguments, preexec_fn=limit_files) as proxy:
            outcomes = uvloop.run(burst(proxy.url, listener, count))
    assert outcomes == Counter({(200, True): served, (503, True): count - served})
    reasons = Counter(record["reason"] for record in records(audit))
    assert reasons == Counter(released=served, overloaded=count - served)


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(SECONDS)
        upstream = f"http://127.0.0.1:{listener.getsockname()[1]}"
        options = ["--audit", folder / "audit.jsonl", "--keep-alive", 0.05]
        with holdback_serve(folder, upstream, *options) as server:
            server.listener, server.audit = listener, folder / "audit.jsonl"
            yield server


@pytest.fixture
def ends(proxy):
    proxy.audit.write_bytes(b"")
    with ExitStack() as stack:
        yield Ends(proxy.listener, stack, proxy.url)


@pytest.mark.parametrize("line", [b"zz\r\n", b"-5\r\n", b"f" * 40 + b"\r\n", b"\r\n\r\n", b"5"])
@pytest.mark.parametrize("is_apart", [False, True])
def test_a_bad_chunk_size_and_a_close_end_the_stream_at_once(proxy, ends, line, is_apart):
    client, start = ends.ask(), STREAM_HEAD + chunked(*chat_stream("See ", BLOCKED[:7])[:3])
    with ends.accept() as upstream:
        upstream.sendall(start if is_apart else start + line)
        response = client.getresponse()
        if is_apart:
            assert any(b"See " in it for it in response)
            upstream.sendall(line)
    (record,) = wait_until(lambda: records(proxy.audit))
    assert record["reason"] == "upstream_error"
    body = response.read()
    assert "error" in json.loads(body.rpartition(b"data: ")[2])
    assert traces_of(BLOCKED, body) == []


@pytest.mark.parametrize("size", [9000, 60_000])
def test_a_long_response_header_passes(ends, size):
    client, header = ends.ask(), b"OK\r\nconnection: close\r\nx-long: " + b"y" * size
    ends.accept().sendall(STREAM_HEAD.replace(b"OK", header) + chunked(*EVENTS) + LAST_CHUNK)
    response = client.getresponse()
    assert (response.headers["x-long"], response.read()) == ("y" * size, b"".join(EVENTS))


@pytest.fixture
def connecting(monkeypatch):
    """Requests from the proxy's client to a listener with the shortest backlog."""
    monkeypatch.setattr("holdback._upstream.client._CONNECT_SECONDS", 1.5)

    async def answer(listener, count, pause):
        loop = asyncio.get_running_loop()
        for _ in range(count):
            with (await loop.sock_accept(listener))[0] as connection:
                await loop.sock_recv(connection, 1000)
                connection.sendall(b"HTTP/1.1 204 No Content\r\nconnection: close\r\n\r\n")
            await pause()

    async def run(count, answered, pause):
        with socket.create_server(("127.0.0.1", 0), backlog=1) as listener:
            listener.setblocking(False)
            client = Client(URL(f"http://127.0.0.1:{listener.getsockname()[1]}"))
            asks = [asyncio.create_task(client.request("POST", "/", [], b"")) for _ in range(count)]
            server = asyncio.create_task(answer(listener, answered, pause))
            await asyncio.wait(asks, timeout=60, return_when=asyncio.FIRST_EXCEPTION)
            outcomes = Counter(type(it.exception() or it.result()) for it in asks if it.done())
            for task in (*asks, server):
                task.cancel()
            await asyncio.gather(*asks, server, return_exceptions=True)
            await client.close()
            return outcomes

    return lambda *arguments: uvloop.run(run(*arguments))


def test_an_upstream_that_takes_no_connection_times_out(connecting):
    assert connecting(200, 0, None).keys() == {TimeoutError}


def test_one_that_takes_others_is_waited_for(connecting):
    assert connecting(10, 10, lambda: asyncio.sleep(0.05)) == {Response: 10}


def test_no_descriptor_for_the_upstream_is_overload(proxy):
    async def main():
        client = Client(URL(f"http://127.0.0.1:{proxy.listener.getsockname()[1]}"))
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
        try:
            await client.request("POST", "/", [], b"")
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
            await client.close()

    with pytest.raises(Withheld) as caught:
        uvloop.run(main())
    assert caught.value.reason == "overloaded"


def test_a_long_turn_of_the_loop_does_not_use_up_the_deadline():
    async def main():
        async with patient_timeout(0.1):
            await asyncio.sleep(0)
            time.sleep(0.2)  # noqa: ASYNC251
            for _ in range(5):
                await asyncio.sleep(0.001)
        with pytest.raises(TimeoutError):
            async with patient_timeout(0.1):
                await asyncio.sleep(60)

    uvloop.run(main())
