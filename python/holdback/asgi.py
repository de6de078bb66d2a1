"""ASGI middleware, for Starlette, FastAPI and any other framework on asyncio."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import suppress
from typing import Unpack
from urllib.parse import quote

from ._core import FORMATS
from ._gate import Gate
from ._http.headers import Headers, lowered
from ._http.replies import Reply
from ._http.routes import PASS, Routes
from ._http.serving import (
    App,
    AsgiScope,
    Message,
    Receive,
    Send,
    ServerExchange,
    is_websocket,
    refuse_websocket,
)
from ._http.settings import HttpOptions, HttpSettings

__all__ = ["GateMiddleware"]

# How long an app whose last event has left may work on, say to save the answer. No client waits.
_ENDING_SECONDS = 30
_OWN_ENDINGS = ("released", "truncated", "refused")
# After this many messages to nobody, an app that never waits is cancelled in its send.
_DISCARDED_UNAWAITED = 64


class GateMiddleware:
    """Gates the routes that it is given, and leaves the rest of the app alone.

    `routes` maps paths to wire formats. A list will do for paths that providers use, such as
    `/v1/chat/completions`.
    """

    def __init__(
        self,
        app: App,
        *,
        gate: Gate,
        routes: Mapping[str, str] | Iterable[str],
        **options: Unpack[HttpOptions],
    ) -> None:
        if not isinstance(routes, Mapping):
            paths = [routes] if isinstance(routes, str) else routes
            routes = {route: _known_format(route) for route in paths}
        if not routes:
            raise ValueError("routes is empty, so nothing would be gated")
        self._app = app
        self._routes = Routes(routes, with_known=False)
        self._settings = HttpSettings(gate, **options)

    async def __call__(self, scope: AsgiScope, receive: Receive, send: Send) -> None:
        treatment = self._treatment(scope) if scope["type"] in ("http", "websocket") else None
        if treatment is None:
            await self._app(scope, receive, send)
        elif is_websocket(scope):
            await refuse_websocket(self._settings, scope, receive, send)
        else:
            exchange = _AppExchange(self._settings, scope, receive, treatment, self._app)
            try:
                await exchange.serve(send)
            finally:
                await exchange.wait_for_app()

    def _treatment(self, scope: AsgiScope) -> str | None:
        """A route counts with or without the prefix at which the app is mounted."""
        path, method = scope["path"], scope.get("method", "OPTIONS")  # a websocket fits any method
        for spelling in (path.removeprefix(scope.get("root_path", "")), path):
            if (treatment := self._routes.find(method, quote(spelling))) not in (None, PASS):
                return treatment
        return None


def _known_format(route: str) -> str:
    *method, path = route.split() or [""]
    for candidate in method or ("POST", "GET"):
        if (format := Routes({}).find(candidate.upper(), path)) and format in FORMATS:
            return format
    raise ValueError(f"route {route!r} has no known format; write {{{route!r}: 'openai-chat'}}")


class _AppExchange(ServerExchange):
    """The app is the upstream. It runs in a task, at most one message ahead of the gate."""

    def __init__(
        self, settings: HttpSettings, scope: AsgiScope, receive: Receive, treatment: str, app: App
    ) -> None:
        super().__init__(settings, scope, receive, treatment)
        self._scope = scope
        self._app = app
        self._task: asyncio.Task[None] | None = None
        self._messages: asyncio.Queue[Message | None] = asyncio.Queue(1)
        self._unread: bytes | None = None
        self._response_ended = asyncio.Event()
        self._closed = False
        self._disconnected = asyncio.Event()
        self._discarded = 0
        self._error: Exception | None = None

    async def call_upstream(self, headers: Headers, body: bytes | None) -> Reply:
        self._unread = body or b""
        # With these the app could have the server send a file or trailers past the gate.
        extensions = self._scope.get("extensions") or {}
        extensions = {
            name: value
            for name, value in extensions.items()
            if not name.startswith("http.response.")
        }
        changes = {"headers": headers, "extensions": extensions}
        scope = {**self._scope, **changes}
        self._task = asyncio.create_task(self._run_app(scope))
        try:
            start = await self._next_message("http.response.start")
        finally:
            # Outer middleware reads what the router added, such as `route`, but not our changes.
            self._scope.update({key: scope[key] for key in scope.keys() - changes.keys()})
        return Reply(start["status"], lowered(start.get("headers", ())), self._chunks())

    async def _run_app(self, scope: AsgiScope) -> None:
        try:
            await self._app(scope, self._app_receives, self._app_sends)
        except Exception as error:
            self._error = error
        if not self._response_ended.is_set():
            self._response_ended.set()
            await self._post(None)

    async def _app_receives(self) -> Message:
        if (body := self._unread) is not None:
            self._unread = None
            return {"type": "http.request", "body": body, "more_body": False}
        await self._disconnected.wait()
        return {"type": "http.disconnect"}

    async def _app_sends(self, message: Message) -> None:
        if message["type"] == "http.response.body" and not message.get("more_body"):
            self._response_ended.set()
        await self._post(message)

    async def _post(self, message: Message | None) -> None:
        if not self._closed:
            return await self._messages.put(message)
        # A cancellation should find the app inside its generator, whose clean-up then runs at once.
        self._discarded += 1
        if self._discarded > _DISCARDED_UNAWAITED:
            await asyncio.sleep(0)

    async def _next_message(self, kind: str) -> Message:
        message = await self._messages.get()
        if message is None or message["type"] != kind:
            raise self._error or RuntimeError(f"the app did not send {kind}")
        return message

    async def _chunks(self) -> AsyncIterator[bytes]:
        while True:
            message = await self._next_message("http.response.body")
            yield message.get("body", b"")
            if not message.get("more_body"):
                return

    async def close_upstream(self) -> None:
        self._closed = True
        if self._messages.full():
            self._messages.get_nowait()
        outcome = self.attempt.outcome if self.attempt else None
        if outcome is None or outcome.reason not in _OWN_ENDINGS:
            self._disconnect()

    def _disconnect(self) -> None:
        """An app that has ended its response runs on, since it may have background tasks."""
        if self._task is None or self._disconnected.is_set():
            return
        self._disconnected.set()
        if not self._response_ended.is_set():
            asyncio.get_running_loop().call_soon(self._task.cancel)  # after its send returns

    async def wait_for_app(self) -> None:
        """Raises what the app raised, for the server's error handling."""
        if self._task is None:
            return
        try:
            if not self._disconnected.is_set():
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._response_ended.wait(), _ENDING_SECONDS)
                self._disconnect()
            await asyncio.wait([self._task])
        finally:
            self._task.cancel()
        if self._error is not None:
            raise self._error
