"""Refuses a request that belongs to no upstream, as any other route is refused."""

from collections.abc import Iterable
from typing import Any

from .._http.blocking import Strand
from .._http.headers import Headers
from .._http.labels import labels_of
from .._http.replies import Reply
from .._http.routes import REFUSE, Routes
from .._http.serving import AsgiScope, Receive, Send, ServerExchange
from .._http.settings import Gates, HttpSettings
from ..routing import Request
from .gates import Gating

_NO_UPSTREAM = "holdback has no upstream for this path. Check the prefix in the client's base URL."


class Unrouted(HttpSettings):
    """`own` records the refusal. It must not be in shadow mode, which would pass the request on.

    The request may have been meant for any upstream, so the policies of all the `gatings` check
    what the log and the record quote of it.
    """

    def __init__(self, own: Gating, gatings: Iterable[Gating], **limits: Any) -> None:
        super().__init__(own.output, **limits)
        self.routes = _NoRoutes({})
        self._own = own
        self._gates = [gate for it in gatings for gate in (it.input, it.output) if gate]

    async def __call__(self, scope: AsgiScope, receive: Receive, send: Send) -> None:
        await _Refusal(self, scope, receive, REFUSE).serve(send)

    async def gates_for(
        self, request: Request, model: str | None, strand: Strand | None = None
    ) -> Gates:
        labels = await labels_of(request, model, self._gates)
        return Gates(self.gate, None, self._own.choose(request), None, request, labels)


class _NoRoutes(Routes):
    def explain(self, method: str, raw_path: str) -> str:
        return _NO_UPSTREAM


class _Refusal(ServerExchange):
    async def call_upstream(self, headers: Headers, body: bytes | None) -> Reply:
        raise AssertionError("a refused request goes nowhere")

    async def close_upstream(self) -> None:
        pass
