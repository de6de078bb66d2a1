"""The transports, for httpx and httpx2 alike. A subclass names the library."""

from collections.abc import AsyncIterable, Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any, Self, Unpack

from .._errors import Withheld
from .._gate import Gate
from .blocking import Strand
from .blocking_exchange import BlockingChunks, BlockingExchange, blocking
from .egress import Egress
from .exchange import Exchange
from .headers import Headers, for_new_body, lowered, signed_names
from .replies import Reply, refusal
from .settings import HttpOptions, HttpSettings

# Not `network_stream`, which would hand the raw socket to the client.
_KEPT_EXTENSIONS = ("http_version", "reason_phrase")
_SIGNED_PROMPT_REFUSED = (
    "The request was not sent: the input gate redacted its prompt, and holdback cannot sign it "
    "again. Use an API key, or pass the text through Gate.check before the SDK signs it."
)


class _SignatureBroken(Exception):
    pass


class _ClientExchange(Exchange):
    streams_uploads = True

    def __init__(self, settings: HttpSettings, library: Any, inner: Any, request: Any) -> None:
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

    async def reply(self) -> Reply:
        try:
            return await super().reply()
        except _SignatureBroken:
            return refusal(self._treatment, Withheld("blocked"), message=_SIGNED_PROMPT_REFUSED)

    def reason_for(self, error: Exception) -> str:
        is_late = isinstance(error, self._library.TimeoutException)
        return "timeout" if is_late else super().reason_for(error)

    async def signed_again(self, headers: Headers, body: bytes) -> Headers:
        if signed_names(headers, self.request.query):
            raise _SignatureBroken
        return headers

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
    yields_keep_alives = True  # a synchronous reader is the very thread that waits upstream

    def request_body(self) -> AsyncIterable[bytes]:
        stream: AsyncIterable[bytes] = self._original.stream
        return stream

    async def call_upstream(self, headers: Headers, body: bytes | None) -> Reply:
        self._response = await self._inner.handle_async_request(self._outgoing(headers, body))
        return self._incoming(self._response.stream)

    async def close_upstream(self) -> None:
        if self._response is not None:
            await self._response.aclose()


class _BlockingExchange(_ClientExchange, BlockingExchange):
    def __init__(self, settings: HttpSettings, library: Any, inner: Any, request: Any) -> None:
        super().__init__(settings, library, inner, request)
        self.strand = Strand()

    def request_body(self) -> AsyncIterable[bytes]:
        return BlockingChunks(self._original.stream)

    async def call_upstream(self, headers: Headers, body: bytes | None) -> Reply:
        send = partial(self._inner.handle_request, self._outgoing(headers, body))
        self._response = await blocking(send)
        self._chunks = BlockingChunks(self._response.stream)
        return self._incoming(self._chunks)

    def close_connection(self) -> None:
        if self._response is not None:
            self._response.close()


@cache
def _stream_class(theirs: type) -> Any:
    """Each library checks that a stream is an instance of its own base class."""

    class Stream(theirs):  # type: ignore[misc]
        def __init__(self, chunks: Any, close: Callable[[], Any], on_drop: Any = None) -> None:
            self._chunks = chunks
            self.close = self.aclose = close
            self._on_drop = on_drop

        def __iter__(self) -> Iterator[bytes]:
            yield from self._chunks  # as a generator, so that a reader keeps the stream alive

        def __aiter__(self) -> Any:
            return self._chunks

        def __del__(self) -> None:
            if self._on_drop is not None:
                self._on_drop()

    return Stream


class _Transport:
    _library: Any
    _prefix: str  # of the library's classes for this kind of client

    def __init__(
        self,
        gate: Gate,
        *,
        transport: Any = None,
        routes: Mapping[str, str] | None = None,
        **options: Unpack[HttpOptions],
    ) -> None:
        options.setdefault("keep_alive", None)  # no connection lies between it and its client
        self._settings = HttpSettings(gate, routes, **options)
        self._egress = Egress(self._library, transport, self._prefix)

    def _inner_for(self, request: Any) -> Any:
        if not isinstance(request, self._library.Request):
            theirs = type(request).__module__.partition(".")[0]
            raise TypeError(
                f"this client is from {theirs}; import the transport from holdback.{theirs}"
            )
        return self._egress.transport_for(request.url)


class AsyncTransport(_Transport):
    _prefix = "Async"

    async def handle_async_request(self, request: Any) -> Any:
        inner = self._inner_for(request)
        exchange, stream = _AsyncExchange(self._settings, self._library, inner, request), None
        try:
            reply = await exchange.reply()
            if not isinstance(reply.body, bytes):
                stream = _stream_class(self._library.AsyncByteStream)(
                    aiter(reply.body), exchange.close
                )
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
    _prefix = ""

    def handle_request(self, request: Any) -> Any:
        inner = self._inner_for(request)
        exchange, stream = _BlockingExchange(self._settings, self._library, inner, request), None
        try:
            reply = exchange.strand.run(exchange.reply())
            if not isinstance(reply.body, bytes):
                chunks = exchange.iterate(reply.body)
                stream = _stream_class(self._library.SyncByteStream)(
                    chunks, exchange.close_blocking, exchange.end
                )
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
