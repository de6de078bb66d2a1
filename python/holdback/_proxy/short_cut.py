"""The usual event, from the upstream's socket through the gate to the client's, in one callback.

The attempt's reader sleeps through it. Whatever is unusual wakes the reader and takes the plain
path: a client that is behind, a large chunk, a finding that blocks, an ending, a failure.
"""

import asyncio
from typing import Any

from .._gate.upstream import Inlet

# An ASGI extension of our own server: the transport on which a response is sent in chunks.
EXTENSION = "holdback.chunked_transport"


class ShortCut:
    __slots__ = ("_client", "_follow", "_offer")

    def __init__(self, inlet: Inlet, client: asyncio.WriteTransport) -> None:
        self._offer, self._follow = inlet
        self._client = client

    def pass_on(self, chunk: bytes) -> Any:
        """While the reader waits for a chunk. Returns what to give it, or None to let it wait."""
        client = self._client
        if client.is_closing() or client.get_write_buffer_size():
            return chunk
        got = self._offer(chunk)
        if type(got) is not bytes:
            return chunk if got is None else self._follow(got)
        if got:
            client.write(b"%x\r\n%b\r\n" % (len(got), got))
        return None
