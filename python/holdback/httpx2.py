"""Transports for `httpx2` clients, and so for the SDKs that take one as `http_client`."""

import httpx2

from ._http.transports import AsyncTransport, BlockingTransport

__all__ = ["AsyncGateTransport", "GateTransport"]


class AsyncGateTransport(AsyncTransport, httpx2.AsyncBaseTransport):
    """Gives an `httpx2.AsyncClient` approved output only. `transport` makes the real calls."""

    _library = httpx2


class GateTransport(BlockingTransport, httpx2.BaseTransport):
    """The same for an `httpx2.Client`. It guards in the caller's own thread."""

    _library = httpx2
