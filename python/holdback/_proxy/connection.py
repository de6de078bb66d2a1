"""A client's connection."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from .._upstream.response import EXTENSION


class ClientConnection(HttpToolsProtocol):
    """uvicorn's, which also lends its transport to the short cut."""

    # With more connections than this, none is kept idle in the place of a client that waits.
    crowd: float = float("inf")
    # Whether the authorities that admitted its client are still the ones in force.
    is_admitted: Callable[[], bool] = staticmethod(lambda: True)

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        # One that never sends a request is idle too.
        self.timeout_keep_alive_task = asyncio.get_running_loop().call_later(
            self.timeout_keep_alive, self.timeout_keep_alive_handler
        )
        self.end_unless_admitted()  # a reload may have come during the handshake

    def end_unless_admitted(self) -> None:
        """A request that is open may finish."""
        if not (self.is_admitted() or self.transport.is_closing()):
            self.shutdown()

    def on_headers_complete(self) -> None:
        if self.parser.get_http_version() == "1.1":  # so a stream is sent in chunks
            self.scope["extensions"] = {EXTENSION: {"transport": self.transport}}
        super().on_headers_complete()
        if len(self.connections) > self.crowd:
            self.cycle.keep_alive = False

    def hurry_close(self) -> None:
        """TLS waits for the client to answer its closing, which an idle pool never does."""
        transport = self.transport
        if self.scheme == "https" and transport.is_closing():
            with suppress(OSError, AttributeError), transport.get_extra_info("socket").dup() as own:
                if not transport.get_write_buffer_size():
                    own.shutdown(socket.SHUT_RD)
