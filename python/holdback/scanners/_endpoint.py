"""What the classifiers behind an HTTP endpoint share."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

from .._gate import Candidate, Verdict
from .._gate.calls import log
from .._gate.values import utf8

if TYPE_CHECKING:
    import httpx

_MAX_REPLY_BYTES = 1024 * 1024
_REMEMBERED_WINDOWS = 4096


class Endpoint(ABC):
    """Long text goes in overlapping windows, since a server may cut it short without a word."""

    def __init__(
        self,
        url: str,
        *,
        api_key: str | None,
        max_chars: int,
        client: "httpx.AsyncClient | None",
    ) -> None:
        if not url.startswith(("http://", "https://")):
            raise ValueError("base_url must start with http:// or https://")
        if type(max_chars) is not int or max_chars < 100:
            raise ValueError("max_chars must be a whole number, 100 or more")
        self._owns_client = client is None
        if client is None:
            try:
                import httpx
            except ImportError:
                name = type(self).__name__
                raise ImportError(f"{name} needs the extra holdback[scanners]") from None
            client = httpx.AsyncClient(timeout=None)  # the gate's scanner_timeout is the deadline
        self._client = client
        self._url = url
        self._headers = {"content-type": "application/json", "accept-encoding": "identity"}
        if api_key:
            self._headers["authorization"] = f"Bearer {api_key.strip()}"
        self._max_chars = max_chars
        # Digests, so that the full windows of a growing text are each sent once.
        self._allowed: OrderedDict[tuple[str, bytes], None] = OrderedDict()

    @abstractmethod
    async def _classify(self, text: str, candidate: Candidate) -> str | None:
        """The label to deny with, or None. Raises on a reply that is not understood."""

    async def __call__(self, candidate: Candidate) -> Verdict:
        for window in self._windows(candidate):
            key = candidate.scope.attempt_id, hashlib.sha256(utf8(window)).digest()
            if not window.strip() or key in self._allowed:
                continue
            if (label := await self._classify(window, candidate)) is not None:
                return Verdict.deny(label)
            if candidate.scope.attempt_id:
                self._allowed[key] = None
            if len(self._allowed) > _REMEMBERED_WINDOWS:
                self._allowed.popitem(last=False)
        return Verdict.allow()

    def _windows(self, candidate: Candidate) -> Iterator[str]:
        """They cover `text`, with as much of what came before it as fits."""
        size, overlap = self._max_chars, self._max_chars // 10
        text = candidate._before(max(size - len(candidate.text), overlap)) + candidate.text
        for start in range(0, max(len(text) - overlap, 1), size - overlap):
            yield text[start : start + size]

    async def _post(self, body: dict[str, Any]) -> Any:
        request = self._client.stream(
            "POST", self._url, content=json.dumps(body).encode(), headers=self._headers
        )
        async with request as response:
            if not response.is_success:
                log.warning("%s got HTTP %d", type(self).__name__, response.status_code)
                response.raise_for_status()
            if response.headers.get("content-encoding", "identity") != "identity":
                # httpx would inflate a whole chunk before its size could be checked.
                raise ValueError("the classifier's reply is compressed")
            reply = bytearray()
            async for chunk in response.aiter_bytes():
                if len(reply) + len(chunk) > _MAX_REPLY_BYTES:
                    raise ValueError("the classifier's reply is larger than 1 MiB")
                reply += chunk
        return json.loads(reply)

    async def aclose(self) -> None:
        """Closes the connections, unless the client is the caller's."""
        if self._owns_client:
            await self._client.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()
