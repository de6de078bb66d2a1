"""Refuses a request that belongs to no upstream, as any other route is refused."""

from collections.abc import Callable
from typing import Any

from .._gate import Gate
from .._http.headers import Headers
from .._http.replies import Reply
from .._http.routes import REFUSE, Routes
from .._http.serving import AsgiScope, Receive, Send, ServerExchange
from .._http.settings import HttpSettings
from ..routing import Choice, Request

_NO_UPSTREAM = "holdback has no upstream for this path. Check the prefix in the client's base URL."


class Strays:
    """`gate` must not be in shadow mode, which would pass the request on."""

    def __init__(self, gate: Gate, choose: Callable[[Request], Choice], **limits: Any) -> None:
        self._settings = HttpSettings(gate, choose=choose, **limits)
        self._settings.routes = _NoRoutes({})

    async def __call__(self, scope: AsgiScope, receive: Receive, send: Send) -> None:
        await _Refusal(self._settings, scope, receive, REFUSE).serve(send)


class _NoRoutes(Routes):
    def explain(self, method: str, raw_path: str) -> str:
        return _NO_UPSTREAM


class _Refusal(ServerExchange):
    async def call_upstream(self, headers: Headers, body: bytes | None) -> Reply:
        raise AssertionError("a refused request goes nowhere")

    async def close_upstream(self) -> None:
        pass
