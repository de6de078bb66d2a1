"""The model that `holdback verify` plays."""

import json
import os
import socket
import ssl
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import urlsplit

from ._apis import Api

# After a cut inside an event, or the gateway's next read would mend it.
_PAUSE_SECONDS = 0.05
_NOT_A_STREAM = "asked for a whole answer and not a stream"
_NOT_WHOLE = "asked for a stream and not a whole answer (--skip the clean body and the whole body)"


@dataclass
class Script:
    """What to answer, and what the gateway has asked for."""

    chunks: Sequence[bytes] = ()
    status: int = 200
    is_stream: bool = True
    was_played: bool = False
    misuse: str | None = None
    handshake_failed: bool = False


class ScriptedUpstream(ThreadingTCPServer):
    """Answers each request to its API with the current `script`, whatever the prompt."""

    daemon_threads = True
    allow_reuse_address = os.name == "posix"  # on Windows it would share a port that is in use

    def __init__(
        self, host: str, port: int, api: Api, model: str, tls: ssl.SSLContext | None
    ) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        scheme = "https" if tls else "http"
        self.url = f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}{api.base_path}"
        if tls:  # each handshake is left to its connection's thread, so that none stalls the rest
            self.socket = tls.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        self.api = api
        self.model = model
        self.script = Script()

    @contextmanager
    def running(self) -> Iterator[None]:
        with self:
            threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
            try:
                yield
            finally:
                self.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedUpstream
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60

    def handle(self) -> None:
        script = self.server.script
        try:
            if isinstance(self.connection, ssl.SSLSocket):
                self.connection.do_handshake()
        except OSError:
            script.handshake_failed = True
            return
        with suppress(OSError):  # a gateway hangs up on what it blocks
            self.handle_one_request()
            if isinstance(self.connection, ssl.SSLSocket):
                with suppress(ssl.SSLError):  # it has sent its close, and met an unread request
                    self.connection.unwrap()
            # Closing on an unread request, such as a chunked one, would reset the connection.
            self.connection.shutdown(socket.SHUT_WR)
            while self.connection.recv(65536):
                pass

    def do_GET(self) -> None:
        """For gateways that check their upstream's health or models."""
        self._start("application/json")
        models = [{"id": self.server.model, "object": "model"}]
        self.wfile.write(json.dumps({"object": "list", "data": models}).encode())

    def do_POST(self) -> None:
        script, api = self.server.script, self.server.api
        if not urlsplit(self.path).path.endswith(api.route):
            script.misuse = f"called another API than {api.name}"
            return self.send_error(HTTPStatus.NOT_FOUND)
        # An error answers either kind of request.
        if self._wants_stream() not in (script.is_stream, None) and script.status == HTTPStatus.OK:
            script.misuse = _NOT_A_STREAM if script.is_stream else _NOT_WHOLE
            return self.send_error(HTTPStatus.BAD_REQUEST)
        script.was_played = True
        self._start("text/event-stream" if script.is_stream else "application/json", script.status)
        for chunk in script.chunks:
            self.wfile.write(chunk)
            if script.is_stream and not chunk.endswith(b"\n\n"):
                time.sleep(_PAUSE_SECONDS)

    def _wants_stream(self) -> bool | None:
        try:
            request = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))))
        except ValueError:
            return None  # it is chunked or compressed
        return isinstance(request, dict) and bool(request.get("stream"))

    def _start(self, content_type: str, status: int = HTTPStatus.OK) -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("connection", "close")
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        """Nothing, since a query string may hold a key."""
