"""Server-sent events for a browser, as Starlette responses. `browser.js` is their client."""

import json
from collections.abc import AsyncIterator
from functools import cache
from importlib.resources import files
from typing import Any

from starlette.responses import Response

from ._errors import Withheld
from ._gate import Attempt, Event, Gate
from ._gate.values import check_keep_alive
from ._http.headers import ATTEMPT_ID, as_text
from ._http.replies import refusal
from ._http.serving import NO_BUFFERING, AsgiScope, Receive, Send, disconnection, send_whole, unless
from ._vault import Vault

__all__ = ["EventResponse", "client_response", "replay_response"]

_MEDIA_TYPE = "text/event-stream"
# A tool call is not here: it is for the server, not for the page.
_FIELDS = {
    "status": ("status",),
    "text": ("text",),
    "record": ("text",),
    "retract": ("reason",),
    "end": ("reason", "retract"),
}


def _encode(event: Event) -> bytes:
    """JSON escapes line breaks, so no text can end its event or forge another."""
    data = json.dumps({name: getattr(event, name) for name in _FIELDS[event.kind]})
    return f"event: {event.kind}\ndata: {data}\n\n".encode()


def _headers(attempt_id: str) -> dict[str, str]:
    fixed = {"cache-control": "no-store, no-transform", "x-content-type-options": "nosniff"}
    return fixed | as_text([NO_BUFFERING, (ATTEMPT_ID, attempt_id.encode())])


class EventResponse(Response):
    """Streams an attempt from `gate.text`, which it enters and leaves itself.

    A client that leaves cancels the attempt. One that is not admitted gets 403 or 503.
    """

    media_type = _MEDIA_TYPE

    def __init__(self, attempt: Attempt[str], *, keep_alive: float | None = 10) -> None:
        check_keep_alive(keep_alive)
        self._attempt = attempt
        self._keep_alive = keep_alive
        self.status_code = 200
        self.background = None
        self.init_headers(_headers(attempt.id))

    async def __call__(self, scope: AsgiScope, receive: Receive, send: Send) -> None:
        async def stream() -> None:
            async with self._attempt as attempt:
                events = attempt.events(keep_alive=self._keep_alive)
                await self._send_events(events, send)

        try:
            if await unless(disconnection(receive), stream()):
                await send({"type": "http.response.body", "body": b""})
        except Withheld as withheld:
            await send_whole(send, refusal(None, withheld))
        if self.background is not None:
            await self.background()

    async def _send_events(self, events: AsyncIterator[Event], send: Send) -> None:
        start = {"status": self.status_code, "headers": self.raw_headers}
        await send({"type": "http.response.start", **start})
        async for event in events:
            if event.kind in _FIELDS:
                await send(
                    {"type": "http.response.body", "body": _encode(event), "more_body": True}
                )


async def replay_response(
    gate: Gate,
    attempt_id: str,
    *,
    recipient: str | None = None,
    destination: str | None = None,
    context: Any = None,
    restore: Vault | None = None,
) -> Response:
    """A released answer as one `text` event and `end`, or an error status without any of it."""
    try:
        text = await gate.replay(
            attempt_id,
            recipient=recipient,
            destination=destination,
            context=context,
            restore=restore,
        )
        if not isinstance(text, str):  # a provider's bytes are not for a page
            raise Withheld("unauthorized")
    except Withheld as withheld:
        reply = refusal(None, withheld)
        return Response(reply.body, reply.status, as_text(reply.headers))
    body = _encode(Event("text", text=text)) + _encode(Event("end", reason="released"))
    return Response(body, headers=_headers(attempt_id), media_type=_MEDIA_TYPE)


@cache
def _client_source() -> bytes:
    return files(__package__).joinpath("browser.js").read_bytes()


def client_response() -> Response:
    """The JavaScript client, an ES module."""
    return Response(_client_source(), media_type="text/javascript")
