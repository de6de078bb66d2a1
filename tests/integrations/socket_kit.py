"""Both ends of a proxy as bare sockets, so that a test decides every byte and when it is sent."""

import json
import socket
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, IncompleteRead
from urllib.parse import urlsplit

from http_kit import serving
from ways_in import CHAT

STREAM_HEAD = (
    b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
)
LAST_CHUNK = b"0\r\n\r\n"
SECONDS = 20


def chunked(*pieces):
    return b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in pieces)


def read_request(connection):
    """(head, body)"""
    with connection.makefile("rb") as file:
        lines = list(iter(lambda: file.readline().rstrip(b"\r\n"), b""))
        lengths = [int(line[15:]) for line in lines if line.startswith(b"content-length:")]
        return lines, file.read(sum(lengths))


def is_closed(connection):
    with suppress(ConnectionError):
        return connection.recv(1) == b""
    return True


def body_of(response):
    """(what arrived, whether it ended properly)"""
    try:
        return response.read(), True
    except IncompleteRead as error:
        return error.partial, False


@dataclass
class Ends:
    listener: socket.socket
    stack: ExitStack
    url: str = ""
    requests: list = field(default_factory=list)

    def ask(self, method="POST", path=CHAT, **headers):
        """A new client, which has sent its request."""
        client = HTTPConnection(urlsplit(self.url).netloc, timeout=SECONDS)
        self.stack.callback(client.close)
        body = json.dumps({"stream": True}) if method == "POST" else None
        client.request(method, path, body, headers)
        return client

    def accept(self):
        """The upstream's end of a new connection, on which a request has been read."""
        connection = self.stack.enter_context(self.listener.accept()[0])
        connection.settimeout(SECONDS)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.requests.append(read_request(connection))
        return connection


@contextmanager
def between_sockets(gate, *, server=None, upstream=None, **options):
    """`server` has uvicorn's options."""
    from holdback.proxy import Proxy

    listener = socket.create_server(("127.0.0.1", 0))
    listener.settimeout(SECONDS)
    upstream = upstream or f"http://127.0.0.1:{listener.getsockname()[1]}"
    app = Proxy(gate, upstream=upstream, **options)
    with listener, serving(app, **server or {}) as url, ExitStack() as stack:
        yield Ends(listener, stack, url)
