"""The proxy's side of HTTP/1.1 towards the upstream, on both event loops."""

import asyncio
import base64
import os
import socket
import ssl
import time
from contextlib import ExitStack, suppress

import pytest
from holdback import Gate
from holdback._cli._workload import streamed_content
from http_kit import POLICY, REDACTED, chat_stream, holdback_serve
from socket_kit import (
    LAST_CHUNK,
    STREAM_HEAD,
    Ends,
    between_sockets,
    body_of,
    chunked,
    is_closed,
    read_request,
)
from ways_in import CHAT

OK, FILES = b"HTTP/1.1 200 OK\r\n", "/files"
HELLO = OK + b"content-length: 5\r\n\r\nhello"
CHUNKED = OK + b"transfer-encoding: chunked\r\n\r\n"


@pytest.fixture(params=["asyncio", "uvloop"])
def ends(request):
    options = {"server": {"loop": request.param}, "routes": {FILES: "pass"}}
    with between_sockets(Gate(POLICY), **options) as ends:
        yield ends


def test_a_request_gains_only_the_headers_of_its_hop(ends):
    ends.ask(path=CHAT + "?q=a%2Fb", **{"x-name": "Zoë", "connection": "x-hop", "x-hop": "1"})
    ends.accept()
    assert ends.requests[0] == (
        [
            b"POST /v1/chat/completions?q=a%2Fb HTTP/1.1",
            b"host: 127.0.0.1:%d" % ends.listener.getsockname()[1],
            b"x-name: Zo\xeb",
            b"accept-encoding: identity",
            b"content-length: 16",
        ],
        b'{"stream": true}',
    )


@pytest.mark.parametrize(
    ("method", "answer", "status", "body"),
    [
        ("GET", HELLO, 200, b"hello"),
        ("GET", CHUNKED + b"2;x=y\r\nhe\r\n3 \r\nllo\r\n0\r\nlate: 1\r\n\r\n", 200, b"hello"),
        ("GET", b"HTTP/1.1 103 Early Hints\r\nlate: 1\r\n\r\n" + HELLO, 200, b"hello"),
        ("GET", HELLO.replace(b"\r", b""), 200, b"hello"),
        ("GET", b"HTTP/1.1 204 No Content\r\n\r\n", 204, b""),
        ("GET", b"HTTP/1.1 304 Not Modified\r\n\r\n", 304, b""),
        ("HEAD", HELLO.removesuffix(b"hello"), 200, b""),
        ("HEAD", CHUNKED, 200, b""),
    ],
)
def test_each_framing_ends_and_leaves_the_connection_for_the_next(
    ends, method, answer, status, body
):
    client, upstream = ends.ask(method, FILES), ends.accept()
    for writes in ([answer], [bytes([byte]) for byte in answer]):
        for data in writes:
            upstream.sendall(data)
            time.sleep(0.0005)
        response = client.getresponse()
        assert (response.status, response.read(), response.headers["late"]) == (status, body, None)
        client = ends.ask(method, FILES)
        assert read_request(upstream)[0][0] == f"{method} {FILES} HTTP/1.1".encode()


@pytest.mark.parametrize(
    ("answer", "is_whole"),
    [
        (OK + b"\r\nhello", True),
        (OK + b"content-length: 6\r\n\r\nhello", False),
        (CHUNKED + chunked(b"hello"), False),
        (CHUNKED + chunked(b"hello") + b"zz\r\n", False),
    ],
)
def test_a_close_ends_only_a_body_without_framing(ends, answer, is_whole):
    client = ends.ask("GET", FILES)
    with ends.accept() as upstream:
        upstream.sendall(answer)
    assert body_of(client.getresponse()) == (b"hello", is_whole)


@pytest.mark.parametrize(
    ("method", "answer", "body"),
    [
        ("GET", HELLO + HELLO, b"hello"),
        ("GET", HELLO + b"junk", b"hello"),
        ("GET", HELLO.replace(b"OK", b"OK\r\nconnection: close"), b"hello"),
        ("HEAD", HELLO, b""),
    ],
)
def test_a_connection_in_doubt_is_not_used_again(ends, method, answer, body):
    client, upstream = ends.ask(method, FILES), ends.accept()
    upstream.sendall(answer)
    assert client.getresponse().read() == body
    assert is_closed(upstream)


def test_what_arrives_on_an_idle_connection_answers_nobody(ends):
    client, upstream = ends.ask(path=FILES), ends.accept()
    upstream.sendall(HELLO)
    assert client.getresponse().read() == b"hello"
    upstream.sendall(HELLO.replace(b"hello", b"stale"))
    time.sleep(0.1)
    client = ends.ask(path=FILES)
    ends.accept().sendall(HELLO)
    assert client.getresponse().read() == b"hello"


def test_any_number_of_spoilt_connections_is_passed_over(ends):
    pairs = [(ends.ask(path=FILES), ends.accept()) for _ in range(8)]
    for client, upstream in pairs:
        upstream.sendall(HELLO)
        assert client.getresponse().read() == b"hello"
        upstream.sendall(b"HTTP/1.1 408 Request Timeout\r\ncontent-length: 0\r\n\r\n")
    time.sleep(0.1)
    client = ends.ask(path=FILES)
    ends.accept().sendall(HELLO)
    assert client.getresponse().read() == b"hello"


@pytest.mark.parametrize(
    "answer",
    [
        b"hello\r\n\r\n",
        OK + b"content-length: 5\r\ncontent-length: 6\r\n\r\nhello",
        OK + b"content-length: 5\r\ntransfer-encoding: chunked\r\n\r\n",
        OK + b"x: " + b"y" * 2**20,
        OK + b"x: y\r\n" * 2**17,
        b"HTTP/1.1 100 Continue\r\n\r\n" * 2**15,
        OK + b"x: a\0b\r\ncontent-length: 0\r\n\r\n",
    ],
    ids=[
        "no HTTP",
        "two lengths",
        "two framings",
        "long header",
        "many headers",
        "no final",
        "NUL",
    ],
)
def test_a_bad_head_is_a_bad_gateway(ends, answer):
    client, upstream = ends.ask(), ends.accept()
    with suppress(ConnectionError):
        upstream.sendall(answer)
    assert client.getresponse().status == 502
    assert is_closed(upstream)


def test_endless_trailers_are_cut_off(ends):
    client, upstream = ends.ask("GET", FILES), ends.accept()
    with suppress(ConnectionError):
        upstream.sendall(CHUNKED + chunked(b"hello") + b"0\r\nx: " + b"y" * 2**21)
    assert body_of(client.getresponse()) == (b"hello", False)


def test_only_an_idempotent_request_is_sent_again(ends):
    client = ends.ask("GET", FILES)
    ends.accept().close()
    upstream = ends.accept()
    upstream.sendall(HELLO)
    assert client.getresponse().read() == b"hello"

    client = ends.ask()
    read_request(upstream)
    upstream.close()
    assert client.getresponse().status == 502


@pytest.mark.parametrize(
    "flaw", [{"headers": [(b"x", b"1\r\ny: 2")]}, {"query_string": b"a HTTP/1.1\r\ny: 2"}]
)
def test_a_line_break_that_a_server_let_in_goes_no_further(upstream, flaw):
    from holdback.proxy import Proxy

    upstream.plays(*chat_stream("Hi"))

    async def main():
        proxy = Proxy(Gate(POLICY), upstream=upstream.url)
        incoming, sent = asyncio.Queue(), asyncio.Queue()
        incoming.put_nowait({"type": "http.request"})
        scope = {"type": "http", "method": "POST", "path": CHAT, "headers": []}
        await proxy(scope | flaw, incoming.get, sent.put)
        await proxy.aclose()
        return sent.get_nowait()["status"]

    assert (asyncio.run(main()), upstream.seen) == (502, [])


@pytest.fixture
def no_proxies(_direct_loopback, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def login(lines):
    (value,) = (it.split()[-1] for it in lines if it.lower().startswith(b"proxy-authorization:"))
    return base64.b64decode(value)


@pytest.mark.usefixtures("no_proxies")
def test_a_plain_proxy_gets_the_whole_url_and_its_login(monkeypatch):
    with between_sockets(Gate(POLICY), upstream="http://127.0.0.1:9/v1") as ends:
        monkeypatch.setenv("HTTP_PROXY", f"jane:a%40b@127.0.0.1:{ends.listener.getsockname()[1]}")
        ends.ask()
        ends.accept()
    ((lines, _),) = ends.requests
    assert (lines[0], login(lines)) == (
        f"POST http://127.0.0.1:9{CHAT} HTTP/1.1".encode(),
        b"jane:a@b",
    )


@pytest.mark.usefixtures("no_proxies")
def test_a_bad_proxy_variable_is_a_bad_gateway(ends, monkeypatch, caplog):
    monkeypatch.setenv("HTTP_PROXY", "http://jane:hunter2@127.0.0.1:port")
    assert ends.ask().getresponse().status == 502
    assert "hunter2" not in caplog.text


@pytest.fixture
def context(tmp_path):
    """A TLS server's, whose authority is in `ca.pem`."""
    authority = pytest.importorskip("trustme").CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return context


@pytest.mark.usefixtures("no_proxies")
@pytest.mark.parametrize("way", ["direct", "tunnel", "untrusted"])
def test_serve_reaches_an_upstream_over_tls(tmp_path, context, way):
    events = chat_stream("One. ", "Two. ", REDACTED[:5], REDACTED[5:], " three. ", "word " * 10**5)
    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as stack:
        listener.settimeout(20)
        address, environment = f"127.0.0.1:{listener.getsockname()[1]}", dict(os.environ)
        if way != "untrusted":
            environment["SSL_CERT_FILE"] = str(tmp_path / "ca.pem")
        if way == "tunnel":  # the one socket plays the proxy, and then the upstream behind it
            environment["HTTPS_PROXY"] = f"http://jane:secret@{address}"
        proxy = stack.enter_context(holdback_serve(tmp_path, f"https://{address}", env=environment))
        ends = Ends(listener, stack.enter_context(ExitStack()), proxy.url)
        client = ends.ask()
        if way == "tunnel":
            connection = ends.accept()
            assert ends.requests[0][0][0] == f"CONNECT {address} HTTP/1.1".encode()
            assert login(ends.requests[0][0]) == b"jane:secret"
            connection.sendall(OK + b"\r\n")
        else:
            connection = listener.accept()[0]
            connection.settimeout(20)
        if way == "untrusted":
            with pytest.raises((ssl.SSLError, ConnectionError)):
                context.wrap_socket(connection, server_side=True)
            assert client.getresponse().status == 502
            return
        upstream = ends.stack.enter_context(context.wrap_socket(connection, server_side=True))
        for _ in range(2):  # on one connection
            lines, _ = read_request(upstream)
            assert lines[0] == f"POST {CHAT} HTTP/1.1".encode()
            assert b"proxy-" not in b"".join(lines).lower()
            for data in (
                STREAM_HEAD,
                *map(chunked, events[:-2]),
                chunked(*events[-2:]) + LAST_CHUNK,
            ):
                upstream.sendall(data)
                time.sleep(0.01)
            text = streamed_content(client.getresponse().read())
            assert text == "One. Two. [ticket] three. " + "word " * 10**5
            client = ends.ask()


@pytest.mark.usefixtures("no_proxies")
def test_a_large_body_over_tls_is_whole_though_the_upstream_closes_at_once(tmp_path, context):
    body, environment = b"x" * 2**20, {**os.environ, "SSL_CERT_FILE": str(tmp_path / "ca.pem")}
    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as stack:
        listener.settimeout(20)
        upstream = f"https://127.0.0.1:{listener.getsockname()[1]}"
        serve = holdback_serve(tmp_path, upstream, "--route", f"{FILES}=pass", env=environment)
        ends = Ends(listener, stack, stack.enter_context(serve).url)
        for _ in range(3):
            client = ends.ask(path=FILES)
            with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
                read_request(connection)
                connection.sendall(OK + b"connection: close\r\n\r\n" + body)
                connection.setblocking(False)
                with suppress(OSError):
                    connection.unwrap()  # sends close_notify, and waits for no answer
            assert len(client.getresponse().read()) == len(body)
