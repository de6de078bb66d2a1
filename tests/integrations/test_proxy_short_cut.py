"""The short cut of `holdback serve`, against the same proxy under a server that has none."""

import gzip
import random
import socket
import struct
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import pytest
from holdback import Gate, Limits
from holdback._gate.live import Run
from http_kit import BLOCKED, POLICY, REDACTED, chat_stream, traces_of, wait_until
from socket_kit import LAST_CHUNK, STREAM_HEAD, between_sockets, body_of, chunked, is_closed
from ways_in import CHAT

worker = pytest.importorskip("holdback._proxy.worker")
Response = pytest.importorskip("holdback._upstream.response").Response

SERVERS = {"short": worker.ClientConnection, "plain": "httptools"}
WORDS = ["One. ", "né ", "two", "\n", "", REDACTED[:3], REDACTED[3:] + " ", "QZXV-", "word " * 40]
both_paths = pytest.mark.parametrize("path", SERVERS)


@pytest.fixture
def taken(monkeypatch):
    """What became of the chunks that were offered to the gate."""
    counts, plain_inlet = Counter(), Run.inlet

    def counting_inlet(run, source):
        def offer(chunk):
            got = inlet.offer(chunk)
            counts["declined" if got is None else "sent" if type(got) is bytes else "step"] += 1
            return got

        inlet = plain_inlet(run, source)
        return inlet and inlet._replace(offer=offer)

    monkeypatch.setattr(Run, "inlet", counting_inlet)
    return counts


@contextmanager
def proxy_by(path, *, keep_alive=10, server=None, **options):
    records = []
    gate = Gate(POLICY, audit=records.append, **options)
    server = {"http": SERVERS[path]} | (server or {})
    with between_sockets(gate, server=server, keep_alive=keep_alive) as ends:
        yield ends, records
        wait_until(lambda: (gate.open_streams, gate.buffered_bytes) == (0, 0))


def open_stream(ends, head=STREAM_HEAD):
    client, upstream = ends.ask(), ends.accept()
    upstream.sendall(head)
    return client.getresponse(), upstream


def warm_stream(ends, taken, path):
    """A stream whose last event took the short cut, if there is one."""
    (response, upstream), event = open_stream(ends), chat_stream("Hello. ")[1]
    for _ in range(1000):
        upstream.sendall(chunked(event))
        assert response.read(len(event)) == event
        if taken["sent"] or path == "plain":
            return response, upstream
    raise AssertionError("no event took the short cut")


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def cut(data, rng, count):
    places = sorted(rng.sample(range(1, len(data)), count))
    return [data[start:end] for start, end in zip([0, *places], [*places, None], strict=True)]


def writes_of(seed):
    """An upstream's writes. Its chunks may end inside an event, and its writes inside a chunk."""
    rng = random.Random(seed)
    events = chat_stream(*rng.choices(WORDS, k=20), finish=rng.choice(["stop"] * 5 + ["length"]))
    mishap = rng.choice(["none"] * 3 + ["block", "junk", "error", "large", "late", "cut", "frame"])
    extra = {
        "block": chat_stream(BLOCKED[:6], BLOCKED[6:] + " ")[1:3],
        "junk": [b"data: {\n\n"],
        "error": [b'data: {"error": {"message": "busy"}}\n\n'],
        "large": chat_stream("many words " * 9000)[1:2],
    }
    place = rng.randrange(5, 20)
    events[place:place] = extra.get(mishap, [])
    events += chat_stream("late")[1:2] * (mishap == "late")
    chunks = [chunked(it) for it in rng.choice([events, cut(b"".join(events), rng, 25)])]
    ending = {"cut": [], "frame": [b"zz\r\n"]}.get(mishap)
    chunks = [*chunks, LAST_CHUNK] if ending is None else chunks[:place] + ending
    return rng.choice([chunks, cut(b"".join(chunks), rng, 30)])


@pytest.fixture
def in_step(monkeypatch):
    """Sends, and waits until the proxy wants more. What precedes a failure depends on the reads."""
    seen, data_received = SimpleNamespace(response=None, size=0), Response.data_received

    def counting(response, data):
        data_received(response, data)
        seen.response = response
        seen.size += len(data)

    def send(upstream, data, seconds=20):
        size, deadline = seen.size + len(data), time.monotonic() + seconds
        upstream.sendall(data)
        while not (seen.response._ending or (seen.size >= size and seen.response._waiter)):
            if time.monotonic() > deadline:
                raise TimeoutError
            time.sleep(0.0002)

    monkeypatch.setattr(Response, "data_received", counting)
    return send


def play(ends, records, writes, send):
    records.clear()
    response, upstream = open_stream(ends, STREAM_HEAD.replace(b"OK", b"OK\r\nconnection: close"))
    with upstream, suppress(ConnectionError):  # the proxy hangs up on a failure
        for data in writes:
            send(upstream, data)
    body, has_ended = body_of(response)
    (record,) = records
    body = body.replace(response.headers["holdback-attempt-id"].encode(), b"")
    return body, has_ended, [record[key] for key in ("reason", "findings", "bytes_released")]


@pytest.mark.parametrize(
    ("unit", "loop"), [("prefix", "uvloop"), ("prefix", "asyncio"), ("sentence", "uvloop")]
)
def test_it_changes_no_result(taken, in_step, unit, loop):
    options, reasons = {"unit": unit, "server": {"loop": loop}}, set()
    with proxy_by("short", **options) as short, proxy_by("plain", **options) as plain:
        for seed in range(40):
            result = play(*short, writes_of(seed), in_step)
            assert result == play(*plain, writes_of(seed), in_step), seed
            assert REDACTED.encode() not in result[0]
            assert not traces_of(BLOCKED[:4], result[0])
            reasons.add(result[2][0])
    assert reasons >= {"released", "blocked", "upstream_error", "invalid_event", "invalid_tail"}
    assert taken["sent"] > 100
    assert taken["step"]
    assert taken["declined"]


@both_paths
def test_a_slow_client_stalls_the_upstream_and_then_gets_everything(taken, in_step, path):
    with proxy_by(path, limits=Limits(max_total_bytes=2**30)) as (ends, records):
        response, upstream = warm_stream(ends, taken, path)
        sent = []

        def events():
            while len(sent) < 5000:
                sent.append(chat_stream(f"{len(sent)} " + "word " * 2000)[1])
                yield chunked(sent[-1])
            raise AssertionError("50 MB went into the proxy")

        # One by one, since a large read would leave the short cut anyway.
        with suppress(TimeoutError):
            for data in events():
                in_step(upstream, data, 0.5)
        upstream.settimeout(0.5)
        with suppress(TimeoutError):
            for unsent in events():
                while unsent:
                    unsent = unsent[upstream.send(unsent) :]
        upstream.settimeout(20)
        ending = chat_stream()[1:]
        rest = threading.Thread(
            target=upstream.sendall, args=[unsent + chunked(*ending) + LAST_CHUNK]
        )
        rest.start()
        assert response.read() == b"".join(sent + ending)
        rest.join()
        assert path == "plain" or taken["sent"] > 10
        assert [record["reason"] for record in records] == ["released"]


@both_paths
@pytest.mark.parametrize("is_flowing", [False, True])
def test_a_client_that_leaves_ends_the_upstream_call(taken, path, is_flowing, caplog):
    with proxy_by(path) as (ends, records):
        response, upstream = warm_stream(ends, taken, path)
        connection = socket.socket(fileno=socket.dup(response.fileno()))
        connection.shutdown(socket.SHUT_RDWR)
        connection.close()
        with suppress(ConnectionError):
            for _ in range(1000 * is_flowing):
                upstream.sendall(chunked(chat_stream("more ")[1]))
        assert is_closed(upstream)
        assert [record["reason"] for record in wait_until(lambda: records)] == ["cancelled"]
    assert not caplog.text


@both_paths
def test_a_reset_loses_the_held_text(taken, path):
    with proxy_by(path) as (ends, records):
        response, upstream = warm_stream(ends, taken, path)
        upstream.sendall(chunked(chat_stream(BLOCKED[:8])[1]))
        time.sleep(0.05)
        reset(upstream)
        body = response.read()
        assert b'"error"' in body
        assert not traces_of(BLOCKED, body)
        assert [record["reason"] for record in records] == ["upstream_error"]


@both_paths
@pytest.mark.parametrize(
    ("limit", "is_cut_while_flowing"), [("idle_timeout", False), ("total_timeout", True)]
)
def test_deadlines(taken, path, limit, is_cut_while_flowing):
    with proxy_by(path, limits=Limits(**{limit: 1})) as (ends, records):
        response, upstream = warm_stream(ends, taken, path)
        with suppress(ConnectionError):
            for _ in range(100):
                upstream.sendall(chunked(chat_stream("more ")[1]))
                time.sleep(0.02)
        assert (response.read().count(b"more ") < 100) == is_cut_while_flowing
        assert [record["reason"] for record in records] == ["timeout"]


@both_paths
def test_keep_alives_come_only_while_nothing_else_does(taken, path):
    with proxy_by(path, keep_alive=0.5) as (ends, _):
        response, upstream = warm_stream(ends, taken, path)
        flowing = chat_stream(*["ZQ"] * 60)[1:-2]  # each is held until the next
        for event in flowing:
            upstream.sendall(chunked(event))
            time.sleep(0.02)
        assert response.read(len(b"".join(flowing[:-1]))) == b"".join(flowing[:-1])
        for _ in range(80):  # these wait behind it
            upstream.sendall(chunked(chat_stream("")[1]))
            time.sleep(0.02)
        upstream.sendall(chunked(*chat_stream()[1:]) + LAST_CHUNK)
        assert response.read().startswith(b":")


def test_a_compressed_stream_does_not_take_it(taken):
    with proxy_by("short") as (ends, _):
        head = STREAM_HEAD.replace(b"OK", b"OK\r\ncontent-encoding: gzip")
        response, upstream = open_stream(ends, head)
        events = chat_stream("One. ", "Two. ", "Three. ")
        for event in events:
            upstream.sendall(chunked(gzip.compress(event)))
            time.sleep(0.02)
        upstream.sendall(LAST_CHUNK)
        assert response.read() == b"".join(events)
    assert not taken


def test_a_client_of_http_1_0_does_not_take_it(taken):
    with proxy_by("short") as (ends, _):
        port = int(ends.url.rpartition(":")[2])
        with socket.create_connection(("127.0.0.1", port), 20) as client:
            client.sendall(f"POST {CHAT} HTTP/1.0\r\ncontent-length: 2\r\n\r\n{{}}".encode())
            upstream = ends.accept()
            for data in (STREAM_HEAD, *map(chunked, chat_stream("One. ", "Two. ")), LAST_CHUNK):
                upstream.sendall(data)
                time.sleep(0.02)
            assert b"[DONE]" in b"".join(iter(lambda: client.recv(4096), b""))
    assert not taken
