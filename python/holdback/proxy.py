"""A reverse proxy to one upstream, as an ASGI app. `holdback serve` runs it."""

import logging
import ssl
from collections.abc import Mapping
from typing import Unpack

from yarl import URL

from ._errors import Withheld
from ._gate import Gate
from ._http.headers import Headers, end_to_end, without
from ._http.replies import Reply
from ._http.serving import AsgiScope, Receive, Send, ServerExchange, is_websocket, refuse_websocket
from ._http.settings import HttpOptions, HttpSettings
from ._upstream.client import FAILURES, Client
from ._upstream.response import EXTENSION, Response

__all__ = ["Proxy"]

_log = logging.getLogger("holdback")


class Proxy:
    """Forwards requests, credentials included, to `upstream`, and gates what comes back.

    `ssl_context` takes the place of the default one for an `https` upstream.
    """

    def __init__(
        self,
        gate: Gate,
        *,
        upstream: str,
        routes: Mapping[str, str] | None = None,
        ssl_context: ssl.SSLContext | None = None,
        **options: Unpack[HttpOptions],
    ) -> None:
        if not isinstance(ssl_context, ssl.SSLContext | None):
            raise TypeError("ssl_context takes an ssl.SSLContext")
        self._upstream, self._ssl_context = _base_url(upstream), ssl_context
        self._settings = HttpSettings(gate, routes, **options)
        self._client: Client | None = None

    async def __call__(self, scope: AsgiScope, receive: Receive, send: Send) -> None:
        if is_websocket(scope):
            await refuse_websocket(self._settings, scope, receive, send)
        elif scope["type"] == "http":
            self._client = self._client or Client(self._upstream, self._ssl_context)
            exchange = _ProxyExchange(self._settings, scope, receive, self._client, self._upstream)
            await exchange.serve(send)
        elif scope["type"] == "lifespan":
            await receive()
            await send({"type": "lifespan.startup.complete"})
            await receive()
            await self.aclose()
            await send({"type": "lifespan.shutdown.complete"})
        else:
            raise ValueError(f"the proxy does not speak the ASGI protocol {scope['type']!r}")

    async def aclose(self) -> None:
        """Closes the upstream connections. A server that runs the lifespan protocol calls it."""
        client, self._client = self._client, None
        if client is not None:
            await client.close()


def _base_url(upstream: str) -> URL:
    """No message quotes the URL, which may hold a credential."""
    try:
        url = URL(upstream.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError("upstream must be a URL that starts with http:// or https://")
    if url.user or url.password or url.query_string or url.fragment:
        raise ValueError("upstream takes no credentials, query or fragment; clients send their own")
    return url


class _ProxyExchange(ServerExchange):
    sees_redirects = False

    def __init__(
        self,
        settings: HttpSettings,
        scope: AsgiScope,
        receive: Receive,
        client: Client,
        upstream: URL,
    ) -> None:
        super().__init__(settings, scope, receive)
        self._client = client
        self._response: Response | None = None
        self._transport = (scope.get("extensions") or {}).get(EXTENSION, {}).get("transport")
        # A mount's prefix is not the upstream's. Its own, such as /v1, may come from either side.
        base = upstream.raw_path.rstrip("/")
        path = self.raw_path.removeprefix(scope.get("root_path", ""))
        if not f"{path}/".startswith(base + "/"):
            path = f"{base}/{path.removeprefix('/')}"
        self._target = (path or "/") + (f"?{self.request.query}" if self.request.query else "")

    async def call_upstream(self, headers: Headers, body: bytes | None) -> Reply:
        try:
            response = self._response = await self._client.request(
                self.request.method, self._target, headers, body or b""
            )
        except FAILURES as error:
            # Only the type: the message may quote the URL, and a query may hold a key.
            _log.warning("the upstream call raised %s", type(error).__name__)
            reason = "timeout" if isinstance(error, TimeoutError) else "upstream_error"
            raise Withheld(reason, attempt_id=self.attempt.id if self.attempt else None) from None
        # The server adds its own date. `alt-svc` would describe the upstream's host as ours.
        headers = without(end_to_end(response.headers), (b"date", b"alt-svc"))
        return Reply(response.status, headers, response)

    def allow_short_cut(self, is_allowed: bool) -> None:
        attempt, response = self.attempt, self._response
        if self._transport and attempt and response and (inlet := attempt._inlet(response)):
            if is_allowed:
                response.open_short_cut(inlet, self._transport)
            else:
                response.close_short_cut()

    async def close_upstream(self) -> None:
        if self._response is not None:
            self._response.close()
