"""A response between two layers, and the responses that holdback makes itself."""

import json
from collections.abc import AsyncIterable
from functools import cache
from typing import NamedTuple

from .. import _core
from .._errors import FAILURE_MESSAGE, Withheld
from .._limits import Limits
from .headers import ATTEMPT_ID, Headers, for_new_body

PROMPT_REFUSED = "The request was not sent to the model."
ROUTE_REFUSED = (
    "holdback cannot inspect this route, so it refuses it. "
    "Give the route a format, or name it as passing if it returns no model text."
)
REDIRECT_REFUSED = "The upstream redirected, and a client that followed would bypass holdback."

# A fault is 5xx, which SDKs retry. A verdict is 403, which they do not.
_STATUSES = {
    "overloaded": 503,
    "timeout": 504,
    **dict.fromkeys(
        ("incomplete", "upstream_error", "invalid_event", "invalid_tail", "scanner_failed"), 502
    ),
}
_PROMPT_STATUSES = _STATUSES | {"too_large": 413, "invalid_event": 400, "incomplete": 400}
_RETRY_SECONDS = b"1"
_NO_REQUEST = "null"  # the core's id for a stream on which a client only listens


class Reply(NamedTuple):
    status: int
    headers: Headers
    body: bytes | AsyncIterable[bytes]


@cache
def _no_rules() -> _core.Options:
    return _core.Options(_core.CompiledPolicy([]), unit="answer", limits=Limits())


def refusal(
    format: str | None,
    withheld: Withheld,
    *,
    message: str = FAILURE_MESSAGE,
    rpc_id: str | None = None,
) -> Reply:
    """With the core's own error, so that it looks like any other failure of that format."""
    session = _core.Session(
        _no_rules(),
        format if format in _core.FORMATS else "openai-chat",
        wire=True,
        body=True,
        attempt_id=withheld.attempt_id,
        request_id=rpc_id,
    )
    body: bytes = session.fail(withheld.reason)
    if format not in _core.FORMATS:  # any SDK may be asking, and AWS's read `message` at the top
        body = b'%b,"message":%b}' % (body[:-1], json.dumps(FAILURE_MESSAGE).encode())
    body = body.replace(json.dumps(FAILURE_MESSAGE).encode(), json.dumps(message).encode())
    statuses = _PROMPT_STATUSES if message == PROMPT_REFUSED else _STATUSES
    headers = [(b"content-type", b"application/json"), (b"cache-control", b"no-store")]
    if withheld.reason == "overloaded":
        headers.append((b"retry-after", _RETRY_SECONDS))
    if withheld.attempt_id:
        headers.append((ATTEMPT_ID, withheld.attempt_id.encode()))
    # To a JSON-RPC client an error is a reply like any other, and a failed status a broken link.
    status = statuses.get(withheld.reason, 403) if rpc_id in (None, _NO_REQUEST) else 200
    return Reply(status, for_new_body(headers, body), body)
