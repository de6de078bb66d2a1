"""A gate on a boto3 or botocore client of Bedrock's runtime."""

import inspect
import threading
from collections.abc import AsyncIterable, Callable, Iterator, Mapping
from copy import copy
from functools import partial
from io import BytesIO
from typing import Any, TypeVar
from urllib.parse import urlsplit
from weakref import WeakSet

from botocore.awsrequest import AWSRequest, AWSResponse, HeadersDict
from botocore.client import BaseClient
from botocore.exceptions import ConnectTimeoutError, ReadTimeoutError
from urllib3 import HTTPResponse

from ._gate import Attempt, Gate
from ._http.blocking import Strand
from ._http.blocking_exchange import BlockingChunks, BlockingExchange, blocking
from ._http.headers import Headers, as_text, lowered
from ._http.replies import Reply
from ._http.settings import Chooser, HttpSettings

__all__ = ["guard"]

_Client = TypeVar("_Client")

_SERVICE = "bedrock-runtime"
_UNSIGNED_HEADERS = "holdback_unsigned_headers"  # in a call's context
_READ_BYTES = 2**16

_guarded: WeakSet[Any] = WeakSet()


def guard(
    client: _Client,
    gate: Gate,
    *,
    routes: Mapping[str, str] | None = None,
    choose: Chooser | None = None,
    input_gate: Gate | None = None,
    max_request_bytes: int = 64 * 2**20,
    pseudonym_key: str | bytes | None = None,
) -> _Client:
    """Makes a `bedrock-runtime` client give approved output only, and returns it."""
    settings = HttpSettings(
        gate,
        routes,
        choose=choose,
        input_gate=input_gate,
        keep_alive=None,
        max_request_bytes=max_request_bytes,
        pseudonym_key=pseudonym_key,
    )
    _Hooks(client, settings).register()
    _guarded.add(client)
    return client


class _Hooks:
    def __init__(self, client: Any, settings: HttpSettings) -> None:
        # No event offers the session, which has the client's proxies, TLS, timeouts and pool.
        self._send = client._endpoint.http_session.send if isinstance(client, BaseClient) else None
        if self._send is None or inspect.iscoroutinefunction(self._send):
            raise TypeError("guard takes a client of boto3 or botocore; aiobotocore's will not do")
        if (service := client.meta.service_model.service_name) != _SERVICE:
            raise ValueError(f"guard takes a client of {_SERVICE!r}, and this is of {service!r}")
        if client in _guarded:
            raise ValueError("this client is guarded already; for several gates, use choose")
        self._meta = client.meta
        self._settings = settings
        self._thread = threading.local()

    def register(self) -> None:
        events = self._meta.events
        events.register("before-call", self._keep_unsigned_headers)
        events.register("request-created", self._keep_context)
        events.register_last("before-send", self._respond)  # others may still edit the request
        events.register_first("needs-retry", self._check_origin)

    def _keep_unsigned_headers(self, params: Any, context: Any, **_: Any) -> None:
        context[_UNSIGNED_HEADERS] = params["headers"]

    def _keep_context(self, request: Any, **_: Any) -> None:
        """Only recent versions of botocore pass it on to `before-send`."""
        self._thread.context = request.context

    def _signed_headers(self, operation: str, request: Any, context: Any, body: bytes) -> Any:
        """From a new request, as for a retry: handlers may not expect to see one twice."""
        again = AWSRequest(request.method, request.url, context[_UNSIGNED_HEADERS], body)
        again.context = context
        event = f"request-created.{_SERVICE}.{operation}"
        self._meta.events.emit(event, request=again, operation_name=operation)
        return again.prepare().headers

    def _respond(self, request: Any, event_name: str, **_: Any) -> Any:
        operation = event_name.rpartition(".")[2]
        has_events = self._meta.service_model.operation_model(operation).has_event_stream_output
        sign = partial(self._signed_headers, operation, request, self._thread.context)
        exchange = _BotocoreExchange(self._settings, request, self._send, sign)
        try:
            reply = exchange.strand.run(exchange.reply())
            raw = exchange.raw_body(reply.body, has_events)
            return _Approved(request.url, reply.status, as_text(reply.headers), raw)
        except BaseException:
            exchange.close_blocking()
            raise

    def _check_origin(self, response: Any, **_: Any) -> None:
        """botocore takes the first answer to `before-send`, and the gate's is the last."""
        if response is not None and not isinstance(response[0], _Approved):
            raise RuntimeError("another before-send handler answered, which goes round the gate")


class _Approved(AWSResponse):  # type: ignore[misc]
    pass


def _pairs(headers: Any) -> Headers:
    return lowered(
        (name.encode(), value if isinstance(value, bytes) else value.encode("latin-1"))
        for name, value in headers.items()
    )


class _BotocoreExchange(BlockingExchange):
    def __init__(
        self, settings: HttpSettings, request: Any, send: Any, sign: Callable[[bytes], Any]
    ) -> None:
        url = urlsplit(request.url)
        super().__init__(
            settings,
            method=request.method,
            raw_path=url.path,
            query=url.query,
            headers=_pairs(request.headers),
            native=request,
        )
        self.strand = Strand()
        self._original = request
        self._send = send
        self._sign = sign
        self._response: Any = None

    def reason_for(self, error: Exception) -> str:
        is_late = isinstance(error, ConnectTimeoutError | ReadTimeoutError)
        return "timeout" if is_late else super().reason_for(error)

    def request_body(self) -> AsyncIterable[bytes]:
        body = self._original.body or b""
        if hasattr(body, "read"):
            return BlockingChunks(iter(partial(body.read, _READ_BYTES), b""))
        return BlockingChunks([body])

    async def signed_again(self, headers: Headers, body: bytes) -> Headers:
        signed = await blocking(partial(self._sign, body))  # it may fetch credentials
        return list(dict(headers + _pairs(signed)).items())

    async def call_upstream(self, headers: Headers, body: bytes | None) -> Reply:
        request = copy(self._original)
        request.headers = HeadersDict((name.decode(), value) for name, value in headers)
        request.body = body or None
        request.stream_output |= self.attempt is not None  # or botocore reads it without a cap
        response = self._response = await blocking(partial(self._send, request))
        headers = _pairs(response.headers)
        if not request.stream_output:
            return Reply(response.status_code, headers, response.content)
        self._chunks = BlockingChunks(response.raw.stream(_READ_BYTES, decode_content=False))
        return Reply(response.status_code, headers, self._chunks)

    def close_connection(self) -> None:
        if self._response is not None:
            self._response.raw.close()

    def raw_body(self, body: bytes | AsyncIterable[bytes], has_events: bool) -> Any:
        """What botocore reads. From here on, that object sees to the closing."""
        if isinstance(body, Attempt):
            if has_events:
                return _Events(self, body)
            body = b"".join(self.iterate(body))
        if not isinstance(body, bytes):  # upstream's own, which passes
            self.end()
            return self._response.raw
        self.close_blocking()
        return HTTPResponse(BytesIO(body), preload_content=False)


class _Events:
    """As much of urllib3's response as botocore's `EventStream` uses."""

    def __init__(self, exchange: BlockingExchange, attempt: Attempt[bytes]) -> None:
        self._exchange = exchange
        self._attempt = attempt
        self._pieces = exchange.iterate(attempt)

    def stream(self) -> Iterator[bytes]:
        for piece in self._pieces:
            # botocore raises on an error event, and closes nothing.
            if (outcome := self._attempt.outcome) and not outcome.shadow:
                self._exchange.close_connection()
            yield piece
        self.close()

    def close(self) -> None:
        self._exchange.close_blocking()

    __del__ = close  # unlike httpx, urllib3 closes a connection without its pool's lock
