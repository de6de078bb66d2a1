"""An upstream's response, parsed in the socket's own callback.

With the short cut, that callback also takes the usual event through the gate to the client, while
the attempt's reader sleeps. Anything else wakes the reader and takes the plain path: a client that
is behind, a large chunk, a finding that blocks, an ending, a failure.
"""

import asyncio
import re
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import httptools
from aiohttp.connector import Connection

from .._gate.upstream import Inlet
from .._http.headers import Headers, value_of

# An ASGI extension of our own server: the transport on which a stream is sent in chunks.
EXTENSION = "holdback.chunked_transport"
# Beyond it, reading pauses until the body is taken. A head or trailers that long are an error.
MAX_UNREAD_BYTES = 128 * 1024
# The parser lets these through, and our own server would refuse to send them on.
_UNSENDABLE = re.compile(rb"[\0-\x08\n-\x1f\x7f]")


class BadResponse(Exception):
    """Not one response in HTTP/1."""


def _decline(_: object) -> None:
    pass


class Response(asyncio.Protocol):
    """Iterates over the body. It borrows a connection from aiohttp's pool until that has ended."""

    def __init__(self, connection: Connection, *, has_body: bool) -> None:
        transport, lender = connection.transport, connection.protocol
        assert transport is not None
        assert lender is not None
        self.status = 0
        self.headers: Headers = []
        self._client: asyncio.WriteTransport | None = None  # while the short cut is open
        self._offer: Callable[[bytes], Any] = _decline
        self._follow: Callable[[Any], object] = _decline
        self._connection, self._transport, self._lender = connection, transport, lender
        self._tls: ssl.SSLObject | None = transport.get_extra_info("ssl_object")
        self._has_body = has_body
        self._is_complete = self._is_reusable = self._is_paused = False
        self._ending: type[Exception] | None = None
        self._waiter: asyncio.Future[Any] | None = None
        self._unread_bytes = 0
        self._pieces: list[bytes] = []
        self.on_body = self._pieces.append
        self._parser = httptools.HttpResponseParser(self)
        # As lenient as aiohttp. Our client gets new framing, so it cannot be misled by this.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )
        transport.set_protocol(self)

    # What the reader calls.

    async def ask(self, head: bytes, body: bytes) -> None:
        """Sends the request, and waits for the status and the headers."""
        self._transport.writelines([head, body] if body else [head])
        while not self.status:
            await self._wait()

    def open_short_cut(self, inlet: Inlet, client: asyncio.WriteTransport) -> None:
        """`client` must be amid a body in chunks, to which only this response's reader writes."""
        (self._offer, self._follow), self._client = inlet, client

    def close_short_cut(self) -> None:
        self._client, self._offer, self._follow = None, _decline, _decline

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        while not self._pieces:
            if (instead := await self._wait()) is not None:
                return instead
        if self._is_paused:
            self._is_paused = False
            self._transport.resume_reading()
        chunk, self._unread_bytes = b"".join(self._pieces), 0
        self._pieces.clear()
        return chunk

    def close(self) -> None:
        self._pieces.clear()
        self._end(ConnectionAbortedError)
        self.close_short_cut()

    def _wait(self) -> asyncio.Future[Any]:
        if self._ending is not None:
            raise self._ending
        self._waiter = asyncio.get_running_loop().create_future()
        return self._waiter

    def _wake(self, instead: object = None) -> None:
        waiter, self._waiter = self._waiter, None
        if waiter is not None and not waiter.done():
            waiter.set_result(instead)

    # What the transport calls.

    def data_received(self, data: bytes) -> None:
        # In one function: with two more calls here, the whole proxy took 4% longer.
        client, pieces = self._client, self._pieces
        try:
            self._parser.feed_data(data)
            if self._is_complete:
                return self._end(StopAsyncIteration)
            if (
                client is None
                or self._waiter is None
                or not pieces
                or client.is_closing()
                or client.get_write_buffer_size()
                or (got := self._offer(b"".join(pieces))) is None
            ):
                return self._keep(len(data))
            pieces.clear()
            self._unread_bytes = 0
            if type(got) is not bytes:
                self._wake(self._follow(got))
            elif got:
                client.write(b"%x\r\n%b\r\n" % (len(got), got))
        except Exception:  # the loop would log its message, which may quote text
            self._is_reusable = False
            self._end(StopAsyncIteration if self._is_complete else BadResponse)

    def connection_lost(self, error: Exception | None) -> None:
        self._read_undecrypted()
        self._lender.connection_lost(error)
        is_chunked = value_of(self.headers, b"transfer-encoding").endswith(b"chunked")
        is_framed = is_chunked or value_of(self.headers, b"content-length")
        is_whole = self.status and not is_framed and error is None
        self._end(StopAsyncIteration if is_whole else ConnectionResetError)

    def _read_undecrypted(self) -> None:
        """uvloop goes on reading a paused TLS connection, and drops what it has at the close."""
        with suppress(ssl.SSLError):
            while self._tls and self._ending is None and (data := self._tls.read(MAX_UNREAD_BYTES)):
                self._is_paused = True  # there is no transport left to pause
                self.data_received(data)

    def _keep(self, size: int) -> None:
        self._unread_bytes += size
        if self._unread_bytes > MAX_UNREAD_BYTES and not self._is_paused:
            if not self._pieces:
                raise BadResponse
            self._is_paused = True
            self._transport.pause_reading()
        self._wake()

    def _end(self, ending: type[Exception]) -> None:
        """What has arrived of the body is still read first."""
        if self._ending is not None:
            return
        self._ending, self._is_paused = ending, False
        del self._parser  # it refers back to this, which should not wait for the collector
        if not self._has_body and self._pieces:
            self._pieces.clear()
            self._is_reusable = False
        self._wake()
        if not self._transport.is_closing():
            self._transport.set_protocol(self._lender)
            if self._is_reusable and not self._transport.get_write_buffer_size():
                return self._connection.release()
            self._transport.abort()  # closing would wait for a stalled upstream to read
        self._connection.close()

    # What the parser calls.

    def on_message_begin(self) -> None:
        if self.status:
            raise BadResponse
        self.headers = []

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:  # otherwise it is a trailer
            if b" " in name or _UNSENDABLE.search(name + value.strip()):
                raise BadResponse
            self.headers.append((name.lower(), value.strip()))

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if status >= 200 or status == 101:
            self.status = status
            self._has_body = self._has_body and status not in (101, 204, 304)
            if not self._has_body:
                self.on_message_complete()

    def on_message_complete(self) -> None:
        if self.status:
            self._is_complete = True
            self._is_reusable = self._parser.should_keep_alive() and not self._is_paused
