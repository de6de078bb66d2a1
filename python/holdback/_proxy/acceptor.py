"""Accepts a worker's connections.

The event loop's own server keeps one TLS context for life, takes one connection in each of a busy
loop's long turns, and resets clients when it runs out of descriptors.
"""

import asyncio
import socket
import ssl
from collections.abc import Callable, Sized
from contextlib import suppress

from .descriptors import room

_ACCEPTS_A_TURN = 16
_REST_SECONDS = 0.02


class Acceptor:
    """While there is no room beside the `connected`, clients wait in the listener's backlog."""

    def __init__(
        self,
        listener: socket.socket,
        protocol: Callable[[], asyncio.Protocol],
        tls: Callable[[], ssl.SSLContext | None],
        connected: Sized,
    ) -> None:
        self._listener, self._protocol, self._tls = listener, protocol, tls
        self._connected, self._most = connected, room().clients
        self._loop = asyncio.get_running_loop()
        self._greetings: set[asyncio.Task[None]] = set()
        self._is_open = True
        self._listen()

    def close(self) -> None:
        self._is_open = False
        self._loop.remove_reader(self._listener.fileno())
        self._listener.close()
        for greeting in self._greetings:
            greeting.cancel()

    def _listen(self) -> None:
        if self._is_open:
            self._loop.add_reader(self._listener.fileno(), self._accept)

    def _rest(self) -> None:
        self._loop.remove_reader(self._listener.fileno())
        self._loop.call_later(_REST_SECONDS, self._listen)

    def _accept(self) -> None:
        for _ in range(_ACCEPTS_A_TURN):
            if len(self._connected) + len(self._greetings) >= self._most:
                return self._rest()
            try:
                connection, _ = self._listener.accept()
            except (BlockingIOError, ConnectionAbortedError):
                return None
            except OSError:  # out of descriptors or memory
                return self._rest()
            greeting = self._loop.create_task(self._greet(connection))
            self._greetings.add(greeting)
            greeting.add_done_callback(self._greetings.discard)

    async def _greet(self, connection: socket.socket) -> None:
        with suppress(OSError):  # a handshake that fails is the client's to report
            await self._loop.connect_accepted_socket(self._protocol, connection, ssl=self._tls())
