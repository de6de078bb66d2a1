"""The transports, for httpx and httpx2 alike. A subclass names the library."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterable, AsyncIterator, Iterator, Mapping
from functools import cache
from typing import Any, Self, Unpack

from .._gate import Gate
from .blocking import Bridge
from .egress import Egress
from .exchange import Exchange
from .headers import Headers, for_new_body, lowered
from .replies import Reply
from .settings import Gates, Options, Settings

# Not `network_stream`, which would hand the raw socket to the client.
_KEPT_EXTENSIONS = ("http_version", "reason_phrase")


class _ClientExchange(Exchange):
    streams_uploads = True

    def __init__(self, settings: Settings, library: Any, inner: Any, request: Any) -> None:
        path, _, query = request.url.raw_path.decode("ascii").partition("?")
        super().__init__(
            settings,
            method=request.method,
            raw_path=path,
            query=query,
            headers=lowered(request.headers.raw),
            native=request,
        )
        self._library = library
        self._inner = inner
        self._original = request
        self._response: Any = None

    def _outgoing(self, headers: Headers, body: bytes | None) -> Any:
        original = self._original
        request = self._library.Request(
            original.method,
            original.url,
            headers=headers,
            stream=original.stream if body is None else self._library.ByteStream(body),
            extensions=original.extensions,
        )
        if body is not None:
            request.read()
        return request

    def _incoming(self, chunks: AsyncIterable[bytes]) -> Reply:
        response = self._response
        headers = lowered(response.headers.raw)
        if response.is_stream_consumed:  # a mock or a cache has read and decoded it already
            content = response.content
            return Reply(response.status_code, for_new_body(headers, content), content)
        return Reply(response.status_code, headers, chunks)

    def response(self, reply: Reply, stream: Any) -> Any:
        """Without `stream`, the reply's body is whole."""
        extensions = {}
        if self._response is not None and self._response.status_code == reply.status:
            extensions = {
                k: v for k, v in self._response.extensions.items() if k in _KEPT_EXTENSIONS
            }
        return self._library.Response(
            reply.status,
            headers=reply.headers,
            stream=stream or self._library.ByteStream(reply.body),
            extensions=extensions,
        )


class _AsyncExchange(_ClientExchange):
    def request_body(self) -> AsyncIterable[bytes]:
        stream: AsyncIterable[bytes] = self._original.stream
        return stream

    async def call_upstream(self, headers: Headers, body: bytes | None) -> Reply:
        self._response = await self._inner.handle_async_request(self._outgoing(headers, body))
        return self._incoming(self._response.aiter_raw())

    async def close_upstream(self) -> None:
        if self._response is not None:
            await self._response.aclose()


class _BlockingExchange(_ClientExchange):
    def __init__(self, settings: Settings, library: Any, inner: Any, request: Any) -> None:
        super().__init__(settings, library, inner, request)
        self.bridge = Bridge()

    def vet(self, gates: Gates) -> None:
        _require_rules_only(gates.output, gates.input)

    def request_body(self) -> AsyncIterable[bytes]:
        return self.bridge.iterate(iter(self._original.stream))

    async def call_upstream(self, headers: Headers, body: bytes | None) -> Reply:
        def send() -> None:
            self._response = self._inner.handle_request(self._outgoing(headers, body))

        await self.bridge.call(send)
        return self._incoming(self.bridge.iterate(self._response.iter_raw()))

    async def close_upstream(self) -> None:
        """The connection belongs to the caller's thread, which closes it in `close_blocking`."""

    def close_blocking(self) -> None:
        try:
            self.bridge.finish(self.close())
        finally:
            if self._response is not None:
                self._response.close()


def _require_rules_only(*gates: Gate | None) -> None:
    if any(gate and gate._settings.gated for gate in gates):
        raise ValueError(
            "the synchronous transport takes gates with rules only; "
            "for scanners or an authorizer, use AsyncGateTransport"
        )


class _AsyncStream:
    def __init__(self, exchange: _AsyncExchange, chunks: AsyncIterable[bytes]) -> None:
        self._exchange = exchange
        self._chunks = chunks

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(self._chunks)

    async def aclose(self) -> None:
        await self._exchange.close()


class _BlockingStream:
    def __init__(self, exchange: _BlockingExchange, chunks: AsyncIterable[bytes]) -> None:
        self._exchange = exchange
        self._chunks = aiter(chunks)

    def __iter__(self) -> Iterator[bytes]:
        while (chunk := self._exchange.bridge.run(self._next())) is not None:
            yield chunk

    async def _next(self) -> bytes | None:
        return await anext(self._chunks, None)

    def close(self) -> None:
        self._exchange.close_blocking()


@cache
def _stream_class(ours: type, theirs: type) -> Any:
    """Each library checks that a stream is an instance of its own base class."""
    return type(theirs.__name__, (ours, theirs), {})


class _Transport(ABC):
    _library: Any

    def __init__(
        self,
        gate: Gate,
        *,
        transport: Any = None,
        routes: Mapping[str, str] | None = None,
        **options: Unpack[Options],
    ) -> None:
        options.setdefault("keep_alive", None)  # no connection lies between it and its client
        self._settings = Settings(gate, routes, **options)
        self._egress = self._set_up(transport)

    @abstractmethod
    def _set_up(self, transport: Any) -> Egress: ...

    def _inner_for(self, request: Any) -> Any:
        if not isinstance(request, self._library.Request):
            theirs = type(request).__module__.partition(".")[0]
            raise TypeError(
                f"this client is from {theirs}; import the transport from holdback.{theirs}"
            )
        return self._egress.transport_for(request.url)


class AsyncTransport(_Transport):
    def _set_up(self, transport: Any) -> Egress:
        library = self._library
        return Egress(library, transport, library.AsyncBaseTransport, library.AsyncHTTPTransport)

    async def handle_async_request(self, request: Any) -> Any:
        inner = self._inner_for(request)
        exchange, stream = _AsyncExchange(self._settings, self._library, inner, request), None
        try:
            reply = await exchange.reply()
            if not isinstance(reply.body, bytes):
                stream_class = _stream_class(_AsyncStream, self._library.AsyncByteStream)
                stream = stream_class(exchange, reply.body)
            return exchange.response(reply, stream)
        finally:
            if stream is None:
                await exchange.close()

    async def __aenter__(self) -> Self:
        for inner in self._egress.transports:
            await inner.__aenter__()
        return self

    async def __aexit__(self, *failure: Any, **named: Any) -> None:
        for inner in self._egress.transports:
            await inner.__aexit__(*failure, **named)

    async def aclose(self) -> None:
        for inner in self._egress.transports:
            await inner.aclose()


class BlockingTransport(_Transport):
    def _set_up(self, transport: Any) -> Egress:
        self._settings.keep_alive = None  # the reader's own thread is the one that waits upstream
        _require_rules_only(self._settings.gate, self._settings.input_gate)
        library = self._library
        return Egress(library, transport, library.BaseTransport, library.HTTPTransport)

    def handle_request(self, request: Any) -> Any:
        inner = self._inner_for(request)
        exchange, stream = _BlockingExchange(self._settings, self._library, inner, request), None
        try:
            reply = exchange.bridge.run(exchange.reply())
            if not isinstance(reply.body, bytes):
                stream_class = _stream_class(_BlockingStream, self._library.SyncByteStream)
                stream = stream_class(exchange, reply.body)
            return exchange.response(reply, stream)
        finally:
            if stream is None:
                exchange.close_blocking()

    def __enter__(self) -> Self:
        for inner in self._egress.transports:
            inner.__enter__()
        return self

    def __exit__(self, *failure: Any, **named: Any) -> None:
        for inner in self._egress.transports:
            inner.__exit__(*failure, **named)

    def close(self) -> None:
        for inner in self._egress.transports:
            inner.close()
