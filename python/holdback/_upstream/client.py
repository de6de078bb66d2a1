"""Requests to one upstream. aiohttp makes and pools the connections, with TLS and proxies.

Its own responses cost an event more than the rest of the proxy does, so `Response` reads them.
"""

import asyncio
import errno
import re
import ssl
from base64 import b64encode
from functools import cached_property
from typing import NamedTuple
from weakref import WeakSet

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from .._errors import Withheld
from .._http.egress import environment_proxies, is_exempt
from .._http.headers import Headers, end_to_end, without
from .patience import patient_timeout
from .response import BadResponse, Response

FAILURES = (aiohttp.ClientError, BadResponse, OSError, ValueError)

_CONNECT_SECONDS = 10
_CONNECT_TRIES = 12
# With more, those that a full backlog has dropped come back in waves, which overflow it again.
_CONNECTS_AT_ONCE = 64
_TIMEOUT = aiohttp.ClientTimeout()  # none of aiohttp's own
_OUT_OF_SOCKETS = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)
_SAFE_METHODS = ("GET", "HEAD", "OPTIONS", "TRACE")
_IDEMPOTENT_METHODS = (*_SAFE_METHODS, "PUT", "DELETE")
_REQUEST_LINE = re.compile(rb"[!-~]+ [^\0- \x7f]+ HTTP/1\.1")
_HEADER_LINE = re.compile(rb"[\w!#$%&'*+.^`|~-]+: [^\0\r\n]*")


class _Route(NamedTuple):
    request: aiohttp.ClientRequest  # never sent: it tells the connector where to connect
    prefix: str  # of each request's target
    headers: Headers


class Client:
    """It adds no header but those of the hop, follows no redirect and keeps no cookie."""

    def __init__(self, upstream: URL, ssl_context: ssl.SSLContext | None = None) -> None:
        self._upstream = upstream
        # Without a limit, since admission is the gate's.
        self._connector = aiohttp.TCPConnector(limit=0, ssl=ssl_context or True)
        self._used: WeakSet[asyncio.Protocol] = WeakSet()
        self._connecting = asyncio.Semaphore(_CONNECTS_AT_ONCE)
        self._taken = 0

    @cached_property
    def _route(self) -> _Route:
        """Made in a request, so that a bad proxy variable is one of `FAILURES`."""
        return _route_to(self._upstream.origin())

    async def request(self, method: str, target: str, headers: Headers, body: bytes) -> Response:
        """Raises one of `FAILURES`, or `Withheld` in overload. The caller closes the response."""
        head = self._head(method, target, headers, len(body))
        try:
            return await self._send(method, head, body)
        except ConnectionResetError:  # a pooled connection may have been closed just then
            if method not in _IDEMPOTENT_METHODS:
                raise
        return await self._send(method, head, body)

    async def close(self) -> None:
        await self._connector.close()

    def _head(self, method: str, target: str, headers: Headers, length: int) -> bytes:
        headers = without(end_to_end(headers), (b"host", b"content-length", b"expect"))
        if length or method not in _SAFE_METHODS:
            headers.append((b"content-length", b"%d" % length))
        first = f"{method} {self._route.prefix}{target} HTTP/1.1".encode("latin-1")
        lines = [b": ".join(header) for header in self._route.headers + headers]
        if not (_REQUEST_LINE.fullmatch(first) and all(map(_HEADER_LINE.fullmatch, lines))):
            raise ValueError("the request cannot be written in HTTP/1.1")
        return b"\r\n".join([first, *lines, b"", b""])

    async def _connect(self) -> Connection:
        """An idle connection is spoilt if it is closing, or if anything has arrived on it."""
        while True:
            connection = await self._take_connection()
            protocol = connection.protocol
            if protocol is not None and protocol.is_connected() and not protocol.should_close:
                self._used.add(protocol)
                return connection
            connection.close()
            if protocol not in self._used:  # the pool runs out, but new connections would not
                raise BadResponse

    async def _take_connection(self) -> Connection:
        """A wait is no timeout while others get connections: the upstream is alive, in a burst."""
        for _ in range(_CONNECT_TRIES):
            taken = self._taken
            try:
                async with patient_timeout(_CONNECT_SECONDS), self._connecting:
                    connection = await self._connector.connect(self._route.request, [], _TIMEOUT)
                self._taken += 1
                return connection
            except TimeoutError:
                if self._taken == taken:
                    raise
            except OSError as error:
                if error.errno not in _OUT_OF_SOCKETS:
                    raise
                break
        raise Withheld("overloaded")

    async def _send(self, method: str, head: bytes, body: bytes) -> Response:
        response = Response(await self._connect(), has_body=method != "HEAD")
        try:
            await response.ask(head, body)
        except BaseException:
            response.close()
            raise
        return response


def _route_to(origin: URL) -> _Route:
    proxy = _egress_proxy(origin)
    request = aiohttp.ClientRequest("GET", origin, proxy=proxy, loop=asyncio.get_running_loop())
    headers = [(b"host", (origin.host_port_subcomponent or "").encode())]
    if proxy is None or origin.scheme == "https":  # the connector logs in for a tunnel
        return _Route(request, "", headers)
    if proxy.user or proxy.password:
        login = f"{proxy.user or ''}:{proxy.password or ''}".encode("latin-1")
        headers.append((b"proxy-authorization", b"Basic " + b64encode(login)))
    return _Route(request, str(origin), headers)


def _egress_proxy(upstream: URL) -> URL | None:
    if is_exempt(upstream.host or "", upstream.raw_authority):
        return None
    proxy = environment_proxies().get(upstream.scheme)
    return URL(proxy) if proxy else None
