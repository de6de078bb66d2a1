"""The deployment that `holdback verify` calls. No message quotes its path, headers or answers."""

import json
import re
import ssl
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from time import monotonic
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ._apis import Api

_MAX_RESPONSE_BYTES = 64 * 2**20


class NoVerdict(Exception):
    """There is no response that could be judged."""


class Response(NamedTuple):
    status: int
    received: bytes  # the headers too


class GatedEndpoint:
    """It follows no redirect and uses no HTTP proxy, so the key goes only where it was meant to."""

    def __init__(
        self,
        url: str,
        api: Api,
        headers: Mapping[str, str],
        timeout: float,
        tls: ssl.SSLContext | None,
    ) -> None:
        advice = f"write it as in http://127.0.0.1:8080{api.base_path}"
        try:
            parts = urlsplit(url)
            host, port = (parts.hostname or "").encode("idna").decode(), parts.port
        except ValueError:
            raise ValueError(advice) from None
        if parts.scheme not in ("http", "https") or not host or not re.fullmatch("[!-~]+", url):
            raise ValueError(advice)
        if parts.username is not None:
            raise ValueError("give credentials with --api-key or --header")
        self._connect: Callable[[], HTTPConnection]
        if parts.scheme == "https":
            self._connect = partial(
                HTTPSConnection, host, port or 443, timeout=timeout, context=tls
            )
        elif tls:
            raise ValueError("with --ca-file, it must start with https://")
        else:
            self._connect = partial(HTTPConnection, host, port or 80, timeout=timeout)
        path = api.path(parts.path)
        self._target = f"{path}?{parts.query}" if parts.query else path
        self._headers = {"content-type": "application/json", **api.headers, **headers}
        self._timeout = timeout

    def post(self, request: Mapping[str, Any]) -> Response:
        deadline = monotonic() + self._timeout
        try:
            with closing(self._connect()) as connection:
                connection.request("POST", self._target, json.dumps(request), self._headers)
                try:
                    response = connection.getresponse()
                except ConnectionError:  # hanging up is one way to withhold
                    return Response(0, b"")
                with response:
                    return Response(response.status, _read(response, deadline))
        except TimeoutError:
            raise NoVerdict(f"no complete response in {self._timeout:g} s; see --timeout") from None
        except HTTPException:
            raise NoVerdict("the endpoint's response is not HTTP/1.1") from None
        except ssl.SSLCertVerificationError as error:
            cause = error.verify_message.rstrip(".")
            raise NoVerdict(
                f"the endpoint's certificate is not trusted: {cause}; see --ca-file"
            ) from None
        except ssl.SSLError as error:
            raise NoVerdict(f"TLS failed ({error.reason}); does it serve https?") from None
        except OSError as error:
            cause = error.strerror or type(error).__name__
            raise NoVerdict(f"cannot reach the endpoint: {cause}") from None


def _read(response: HTTPResponse, deadline: float) -> bytes:
    if response.getheader("content-encoding", "identity").lower() != "identity":
        raise NoVerdict("the response is compressed, which was not asked for")
    headers = "".join(f"{name}: {value}\n" for name, value in response.getheaders())
    received = bytearray(f"{headers}\n", "latin-1")
    # What came before a break has still arrived.
    with suppress(ConnectionError, HTTPException, ssl.SSLError):
        while piece := response.read1(65536):
            received += piece
            if monotonic() > deadline:
                raise TimeoutError
            if len(received) > _MAX_RESPONSE_BYTES:
                raise NoVerdict("the response is far longer than what the upstream sent")
    return bytes(received)
