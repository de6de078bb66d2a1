"""The server's side of an exchange in ASGI, for the middleware, the proxy and the browser."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, MutableMapping
from typing import Any, TypeAlias
from urllib.parse import quote

from .._gate import Attempt
from ..routing import Choice, Request
from .exchange import Exchange
from .headers import as_text, lowered, value_of, with_header
from .replies import Reply, refusal
from .settings import Gates, HttpSettings

AsgiScope: TypeAlias = MutableMapping[str, Any]
Message: TypeAlias = MutableMapping[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[Message]]
Send: TypeAlias = Callable[[Message], Awaitable[None]]
App: TypeAlias = Callable[[AsgiScope, Receive, Send], Awaitable[None]]

NO_BUFFERING = (b"x-accel-buffering", b"no")  # or nginx would hold the stream back
_WEBSOCKET_REFUSED = "holdback cannot inspect a WebSocket, so it refuses it. Use HTTP."


class ClientLeft(Exception):
    pass


async def send_whole(send: Send, reply: Reply, kind: str = "http") -> None:
    await send({"type": f"{kind}.response.start", "status": reply.status, "headers": reply.headers})
    await send({"type": f"{kind}.response.body", "body": reply.body})


def is_websocket(scope: AsgiScope) -> bool:
    """A server without a WebSocket library passes the handshake on as a plain request."""
    return scope["type"] == "websocket" or (
        scope["type"] == "http" and value_of(lowered(scope["headers"]), b"upgrade") == b"websocket"
    )


async def refuse_websocket(
    settings: HttpSettings, scope: AsgiScope, receive: Receive, send: Send
) -> None:
    """With 426, on which Codex turns to HTTP at once. It retries any other status."""
    request = Request(method="GET", path=scope["path"], headers=as_text(lowered(scope["headers"])))
    gate = settings.gate.derive(shadow=False)  # shadow mode refuses it too
    refused = await Gates(gate, settings.input_gate, Choice(), None, request).refuse_route()
    reply = refusal(None, refused, message=_WEBSOCKET_REFUSED)._replace(status=426)
    if scope["type"] == "http":
        return await send_whole(send, reply)
    await receive()
    if "websocket.http.response" in (scope.get("extensions") or {}):
        await send_whole(send, reply, "websocket.http")
    else:
        await send({"type": "websocket.close", "code": 1008})


async def disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def unless(interruption: Awaitable[None], work: Awaitable[None]) -> bool:
    """Runs `work`, and cancels it if `interruption` comes first. True if it ran to its end."""
    worker, watcher = asyncio.ensure_future(work), asyncio.ensure_future(interruption)
    try:
        await asyncio.wait([worker, watcher], return_when=asyncio.FIRST_COMPLETED)
    finally:
        worker.cancel()
        watcher.cancel()
        await asyncio.wait([worker, watcher])
    for task in (worker, watcher):
        if not task.cancelled():
            task.result()
    return not worker.cancelled()


class ServerExchange(Exchange):
    def __init__(
        self,
        settings: HttpSettings,
        scope: AsgiScope,
        receive: Receive,
        treatment: str | None = None,
    ) -> None:
        raw_path = scope.get("raw_path") or quote(scope["path"]).encode()
        self.raw_path: str = raw_path.decode("latin-1")
        super().__init__(
            settings,
            method=scope["method"],
            raw_path=self.raw_path,
            query=scope.get("query_string", b"").decode("latin-1"),
            headers=lowered(scope["headers"]),
            native=scope,
            treatment=treatment,
        )
        self._receive = receive
        self._request_read = asyncio.Event()

    async def request_body(self) -> AsyncIterator[bytes]:
        while not self._request_read.is_set():
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise ClientLeft
            if not message.get("more_body"):
                self._request_read.set()
            yield message.get("body", b"")

    async def serve(self, send: Send) -> None:
        """Answers the client. If it leaves, the attempt and the upstream call are cancelled."""
        last: Reply | None = None

        async def work() -> None:
            nonlocal last
            try:
                reply = await self.reply()
                if not isinstance(reply.body, bytes):
                    await self._stream(reply, send)
                last = reply
            except ClientLeft:
                pass
            finally:
                await self.close()

        async def departure() -> None:
            await self._request_read.wait()
            await disconnection(self._receive)

        # The last message comes after the audit record, and after the watch: a server reports a
        # finished response as a disconnection too.
        if await unless(departure(), work()) and last is not None:
            if isinstance(last.body, bytes):
                await send_whole(send, last)
            else:
                await send({"type": "http.response.body", "body": b""})

    def allow_short_cut(self, is_allowed: bool) -> None:
        """While it is allowed, a stream's pieces may reach the client without `send`."""

    async def _stream(self, reply: Reply, send: Send) -> None:
        assert not isinstance(reply.body, bytes)
        headers = with_header(reply.headers, *NO_BUFFERING)
        await send({"type": "http.response.start", "status": reply.status, "headers": headers})

        def send_piece(data: bytes) -> Awaitable[None]:
            return send({"type": "http.response.body", "body": data, "more_body": True})

        filling = asyncio.Lock()  # a slow keep-alive must not be overtaken, or cut off by the end

        async def send_keep_alive(data: bytes) -> None:
            async with filling:
                self.allow_short_cut(False)
                await send_piece(data)
                self.allow_short_cut(True)

        async def relay(pieces: AsyncIterable[bytes]) -> None:
            async for data in pieces:
                if filling.locked():
                    await filling.acquire()
                    filling.release()
                await send_piece(data)
            await filling.acquire()

        self.allow_short_cut(True)
        # Sent beside the reader, keep-alives cost an event nothing.
        if isinstance(reply.body, Attempt) and (seconds := self.settings.keep_alive):
            await unless(reply.body._send_keep_alives(seconds, send_keep_alive), relay(reply.body))
        else:
            await relay(reply.body)
