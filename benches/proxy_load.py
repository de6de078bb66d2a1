"""A paced upstream and its clients, in one process so that they share a clock."""

import asyncio
from time import perf_counter

import httptools

_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"


class Stream:
    """One response, and when each of its events left the upstream and reached the client."""

    def __init__(self, events):
        self.events = events
        self.sent, self.arrived, self.received = [], [], bytearray()


class _Upstream(asyncio.Protocol):
    def __init__(self, streams, interval):
        self.streams, self.interval = streams, interval

    def connection_made(self, transport):
        self.transport, self.parser = transport, httptools.HttpRequestParser(self)

    def data_received(self, data):
        self.parser.feed_data(data)

    def on_url(self, url):
        self.stream = self.streams[int(url.rpartition(b"=")[2])]

    def on_message_complete(self):
        self.transport.write(_HEAD)
        self.due = perf_counter()
        self.send_next()

    def send_next(self):
        stream = self.stream
        event = stream.events[len(stream.sent)]
        stream.sent.append(perf_counter())
        is_last = len(stream.sent) == len(stream.events)
        self.transport.write(b"%x\r\n%b\r\n%b" % (len(event), event, b"0\r\n\r\n" * is_last))
        if not is_last:
            self.due += self.interval
            asyncio.get_running_loop().call_later(self.due - perf_counter(), self.send_next)


class _Client(asyncio.Protocol):
    def __init__(self, number, stream):
        self.number, self.stream = number, stream
        self.closed = asyncio.get_running_loop().create_future()

    def connection_made(self, transport):
        self.transport, self.parser = transport, httptools.HttpResponseParser(self)
        transport.write(
            b"POST /v1/chat/completions?stream_number=%d HTTP/1.1\r\nhost: 127.0.0.1\r\n"
            b'content-length: 15\r\n\r\n{"stream":true}' % self.number
        )

    def data_received(self, data):
        self.parser.feed_data(data)

    def on_body(self, body):
        self.stream.received += body
        self.stream.arrived += [perf_counter()] * body.count(b"\n\n")

    def on_message_complete(self):
        self.transport.close()

    def connection_lost(self, _error):
        self.closed.set_result(None)


async def play(listener, port, sources, *, interval, ramp=1.0):
    """Serves `sources` on `listener` and fetches each from `port`, starting within `ramp` s."""
    loop, streams, connections = asyncio.get_running_loop(), list(map(Stream, sources)), []

    def accept():
        connections.append(_Upstream(streams, interval))
        return connections[-1]

    async def fetch(number):
        await asyncio.sleep(ramp * number / len(streams))
        client = _Client(number, streams[number])
        await loop.create_connection(lambda: client, "127.0.0.1", port)
        await client.closed

    # uvloop accepts one connection a socket in each turn.
    servers = [
        await loop.create_server(accept, sock=listener.dup(), backlog=len(streams))
        for _ in range(16)
    ]
    await asyncio.gather(*map(fetch, range(len(streams))))
    for server in servers:
        server.close()
    for connection in connections:
        connection.transport.close()
    return streams
