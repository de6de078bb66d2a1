"""One HTTP request through the gates: route, prompt, admission, upstream call, response."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from urllib.parse import unquote

from .._errors import FAILURE_MESSAGE, Withheld
from .._gate import Attempt
from ..routing import Request
from .blocking import Strand
from .bodies import decoded, once, read_whole
from .headers import (
    ATTEMPT_ID,
    Headers,
    as_text,
    for_inspection,
    for_new_body,
    value_of,
    with_header,
)
from .mirrors import with_mirrors_redacted
from .prompts import Outline, RequestWithPrompt, read_outline
from .replies import PROMPT_REFUSED, REDIRECT_REFUSED, ROUTE_REFUSED, Reply, refusal
from .routes import BODILESS_METHODS, PASS, REFUSE
from .sealed import with_sealed_prompt_checked
from .settings import Gates, HttpSettings

# Each of these makes a server treat a request as one of another method.
_DISGUISES = frozenset({"x-http-method-override", "x-http-method", "x-method-override"})
_METHOD_IN_QUERY = re.compile(r"(?:^|&)(?:_method|\$httpMethod)=", re.IGNORECASE)
_STREAM_TYPES = (b"text/event-stream", b"application/x-ndjson", b"application/vnd.amazon.events")


class UpstreamStatus(Exception):
    """Upstream's status was not a success. It ends the attempt as `upstream_error`."""


class Exchange(ABC):
    """An integration supplies the I/O. It calls `reply` once, and `close` whatever happens."""

    # Whether a client that follows a redirect comes through holdback again.
    sees_redirects = True
    # Whether `call_upstream` can forward a body that has not been read.
    streams_uploads = False
    # Whether keep-alives are pieces of the reply's body.
    yields_keep_alives = False
    # What a synchronous client runs the exchange on.
    strand: Strand | None = None

    def __init__(
        self,
        settings: HttpSettings,
        *,
        method: str,
        raw_path: str,
        query: str,
        headers: Headers,
        native: object,
        treatment: str | None = None,
    ) -> None:
        self.settings = settings
        self.request = Request(
            method=method.upper(),
            path=unquote(raw_path),
            query=query,
            headers=as_text(headers),
            native=native,
        )
        self.attempt: Attempt[bytes] | None = None
        self._treatment = treatment or settings.routes.find(self.request.method, raw_path) or REFUSE
        if _DISGUISES & self.request.headers.keys() or _METHOD_IN_QUERY.search(unquote(query)):
            self._treatment = REFUSE
        self._headers = headers
        self._body: bytes | None = None
        self._raw_path = raw_path
        self._outline = Outline(None, "body")
        self._cleanup = AsyncExitStack()

    @abstractmethod
    def request_body(self) -> AsyncIterable[bytes]: ...

    @abstractmethod
    async def call_upstream(self, headers: Headers, body: bytes | None) -> Reply:
        """The response with its body still encoded. `body` is None if it has not been read."""

    @abstractmethod
    async def close_upstream(self) -> None:
        """May be called twice, or without a call."""

    def within(self, seconds: float) -> AbstractAsyncContextManager[object]:
        """Raises `TimeoutError` from a read of upstream's body that ends later than that."""
        return asyncio.timeout(seconds)

    def reason_for(self, error: Exception) -> str:
        """The reason code for what `call_upstream` has raised, as the client will understand it."""
        return error.reason if isinstance(error, Withheld) else "upstream_error"

    async def signed_again(self, headers: Headers, body: bytes) -> Headers:
        """The headers for a body that the input gate has redacted."""
        return headers

    async def close(self) -> None:
        try:
            await self._cleanup.aclose()
        finally:
            await self.close_upstream()

    async def reply(self) -> Reply:
        """Raises what `choose` and `call_upstream` raise, other than `Withheld`."""
        treatment, gates = self._treatment, None
        passes = treatment in (PASS, REFUSE)
        is_bodiless = self.request.method in BODILESS_METHODS
        try:
            flaw = await self._read_request()
            gates = await self.settings.gates_for(self.request, self._outline.model, self.strand)
            if treatment == REFUSE:
                refused = await gates.refuse_route()
                if not gates.output.shadow:
                    why = self.settings.routes.explain(self.request.method, self._raw_path)
                    return refusal(None, refused, message=why or ROUTE_REFUSED)
            only_status = self._outline.expects == "nothing" and not gates.output.shadow
            sent = await self._check_prompt(gates, flaw, not (passes or is_bodiless or only_status))
            if not (passes or is_bodiless):
                gates = await gates.answering(self._outline.prompt, sent, flaw)
        except Withheld as withheld:
            if gates and withheld.reason != "unauthorized":
                await self._excuse_answer(gates, withheld)
            return self._refusal(withheld, PROMPT_REFUSED)
        try:
            if passes:
                return await self._pass(gates)
            if is_bodiless:
                status, headers, _ = await self.call_upstream(self._headers, self._body)
                return Reply(status, for_new_body(headers), b"")
            if only_status:
                return await self._relay_status(gates)
            return await self._inspect(gates, treatment)
        except Withheld as withheld:
            return self._refusal(withheld)

    def _refusal(self, withheld: Withheld, message: str = FAILURE_MESSAGE) -> Reply:
        _, expects, rpc_id, _ = self._outline
        rpc_id = None if expects == "nothing" else rpc_id
        return refusal(self._treatment, withheld, message=message, rpc_id=rpc_id)

    async def _excuse_answer(self, gates: Gates, withheld: Withheld) -> None:
        """A server that waits for this request as its answer gets an error in its place."""
        _, expects, rpc_id, _ = self._outline
        if expects == "nothing" and rpc_id is not None:
            error = refusal(self._treatment, withheld, rpc_id=rpc_id).body
            assert isinstance(error, bytes)
            with suppress(Withheld):
                answer = await self.call_upstream(for_new_body(self._headers, error), error)
                await self._discard(gates, answer)

    async def _read_body(self, gates: Gates, answer: Reply) -> bytes:
        limits = gates.output.limits
        async with self.within(min(limits.idle_timeout, limits.total_timeout)):
            chunks = _decoded_body(answer, limits.max_total_bytes)
            return await read_whole(chunks, min(limits.max_event_bytes, limits.max_held_bytes))

    async def _discard(self, gates: Gates, answer: Reply) -> None:
        """To its end: an app is cancelled otherwise, and MCP's acts only after it has replied."""
        with suppress(Exception):
            await self._read_body(gates, answer)

    async def _read_request(self) -> str | None:
        """Returns a reason code if the body is there and cannot be read as JSON."""
        content_type = value_of(self._headers, b"content-type")
        holds_prompt = self._treatment not in (PASS, REFUSE) or b"json" in content_type
        if self.streams_uploads and not holds_prompt and content_type:
            return None
        limit = self.settings.max_request_bytes
        self._body = await read_whole(self.request_body(), limit)
        read = partial(
            read_outline, self.request, self._treatment, may_block=self.strand is not None
        )
        body = None
        try:
            body = await read_whole(decoded(once(self._body), self._headers, limit), limit)
            self._outline = await read(body)
        except Withheld as withheld:
            if withheld.reason == "too_large" and body is None:
                raise
            self._outline = await read(b"")
            return withheld.reason
        if self._outline.prompt is None:
            return "invalid_event" if holds_prompt and body else None
        self.request = RequestWithPrompt.of(self.request, self._outline.prompt)
        return None

    async def _check_prompt(self, gates: Gates, flaw: str | None, has_answer: bool) -> bytes | None:
        """Returns the prompt that goes out, if the input gate has edited it."""
        if gates.input is None:
            return None
        if flaw and not gates.input.shadow:
            raise Withheld(flaw)
        if (prompt := self._outline.prompt) is not None:
            check = partial(gates.check_prompt, has_answer=has_answer)
            approved = await with_sealed_prompt_checked(self.request.path, prompt, check)
            approved = await check(approved)
            if approved != prompt:
                self._body = approved
                headers = with_mirrors_redacted(self._headers, prompt, approved)
                self._headers = await self.signed_again(for_new_body(headers, approved), approved)
                return approved
        return None

    async def _pass(self, gates: Gates) -> Reply:
        reply = await self.call_upstream(self._headers, self._body)
        if reply.status == 101 and not gates.output.shadow:  # the socket would be the client's
            return refusal(None, await gates.refuse_route(), message=ROUTE_REFUSED)
        return reply

    async def _relay_status(self, gates: Gates) -> Reply:
        headers = for_inspection(self._headers, self.request.query)
        answer = await self.call_upstream(headers, self._body)
        if 200 <= answer.status < 300:
            await self._discard(gates, answer)
            return Reply(answer.status, for_new_body(answer.headers, b""), b"")
        return await self._inspect_failure(gates, answer, None)

    async def _inspect(self, gates: Gates, format: str) -> Reply:
        gate, (_, expects, rpc_id, _) = gates.output, self._outline
        request_headers = for_inspection(self._headers, self.request.query)
        answer: Reply | Exception | None = None
        is_readable = False

        @asynccontextmanager
        async def source() -> AsyncIterator[AsyncIterable[bytes]]:
            nonlocal answer, is_readable
            try:
                answer = await self.call_upstream(request_headers, self._body)
            except Exception as error:
                answer = error
                attempt._explain_failure(self.reason_for(error))
                raise
            if not 200 <= answer.status < 300 or answer.status == 204:
                raise UpstreamStatus
            chunks = _decoded_body(answer, gate.limits.max_total_bytes)
            is_readable = True
            try:
                yield chunks
            finally:
                await self.close_upstream()

        attempt = self.attempt = gates.wire(
            source, format, body=expects == "body", rpc_id=rpc_id, vault=gates.restore
        )
        try:
            await self._cleanup.enter_async_context(attempt)
        except Exception:
            if answer is None:  # otherwise it is the source's own, which shadow mode lets through
                raise
        if isinstance(answer, Exception):
            raise answer
        if answer is None:
            raise _failure(attempt)
        if not is_readable:
            return answer if gate.shadow else await self._inspect_failure(gates, answer, attempt.id)
        headers = with_header(answer.headers, ATTEMPT_ID, attempt.id.encode())
        if expects == "stream" or value_of(headers, b"content-type").startswith(_STREAM_TYPES):
            if self.yields_keep_alives:
                attempt._keep_alive(self.settings.keep_alive)
            return Reply(answer.status, for_new_body(headers), attempt)
        body = b"".join([piece async for piece in attempt])
        await self._cleanup.aclose()
        # An SDK raises on a status. A provider's own ending, which names no attempt, keeps its.
        assert attempt.outcome is not None
        if not (gate.shadow or attempt.outcome.released) and (
            attempt.id.encode() in body or attempt.outcome.reason == "cancelled"
        ):
            raise _failure(attempt)
        return Reply(answer.status, for_new_body(headers, body), body)

    async def _inspect_failure(self, gates: Gates, answer: Reply, attempt_id: str | None) -> Reply:
        """Keeps upstream's status and `Retry-After`, on which clients decide what to do next."""
        status, headers = answer.status, answer.headers
        if attempt_id:
            headers = with_header(headers, ATTEMPT_ID, attempt_id.encode())
        if status == 204 or (300 <= status < 400 and self.sees_redirects):
            return Reply(status, for_new_body(headers), b"")
        if 300 <= status < 400:
            withheld = Withheld("upstream_error", attempt_id=attempt_id)
            return self._refusal(withheld, REDIRECT_REFUSED)
        if status < 400:
            raise Withheld("invalid_event", attempt_id=attempt_id)
        try:
            body = await gates.check_error(await self._read_body(gates, answer))
        except Exception as error:
            reason = error.reason if isinstance(error, Withheld) else "upstream_error"
            replacement = self._refusal(Withheld(reason, attempt_id=attempt_id))
            assert isinstance(replacement.body, bytes)
            body = replacement.body
            headers = with_header(headers, b"content-type", b"application/json")
        return Reply(status, for_new_body(headers, body), body)


def _decoded_body(reply: Reply, limit: int) -> AsyncIterable[bytes]:
    chunks = once(reply.body) if isinstance(reply.body, bytes) else reply.body
    return decoded(chunks, reply.headers, limit)


def _failure(attempt: Attempt[bytes]) -> Withheld:
    reason = attempt.outcome.reason if attempt.outcome else "cancelled"
    return Withheld(reason, attempt_id=attempt.id)
