"""Transports for `httpx` clients, and so for the SDKs that take one as `http_client`."""

import httpx

from ._http.transports import AsyncTransport, BlockingTransport

__all__ = ["AsyncGateTransport", "GateTransport"]


class AsyncGateTransport(AsyncTransport, httpx.AsyncBaseTransport):
    """Gives an `httpx.AsyncClient` approved output only. `transport` makes the real calls."""

    _library = httpx


class GateTransport(BlockingTransport, httpx.BaseTransport):
    """The same for an `httpx.Client`. It guards in the caller's own thread."""

    _library = httpx
