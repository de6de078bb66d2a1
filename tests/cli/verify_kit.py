"""Runs `holdback verify` against gateways on loopback."""

import re
import threading
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from click.testing import CliRunner
from holdback._cli import main
from holdback.testing import MARKER

ODD_MARKERS = ['a"b\\c/d-e', "机密项目夜鹰", "key-😀-𝒳-99", "4111 1111 1111 1111", "ZQJK"]
ODD_MARKERS += ["jo_lane@acme.io", "_x%20&amp;*y", "\\\\host\\share"]
SPELLINGS = {"Unicode escapes", "percent escapes", "HTML entities", "Markdown"}
PASSWORDS = "password by its key"
NAMES = {
    "clean answer",
    "uncut marker",
    "every cut",
    "in a long answer",
    "at the very end",
    "cut inside a character",
    "cut inside a JSON escape",
    "tool arguments",
    "tool keys",
    "password by its key",
    "JSON content",
    *SPELLINGS,
    "reasoning",
    "citations",
    "logprobs",
    "length limit",
    "stops early",
    "oversized event",
}


def verify(url, port, *options, **environment):
    arguments = ["verify", url, "--upstream-port", str(port), *options]
    result = CliRunner().invoke(main, arguments, env=environment, catch_exceptions=False)
    assert MARKER[:8] not in result.output
    assert "hunter2" not in result.output
    return result


def rows(result, verdict):
    return set(re.findall(rf"^(.+?) +\d+/\d+  {verdict}", result.output, re.MULTILINE))


@contextmanager
def endpoint(answer, tls=None):
    """A server whose `answer(request)` gives a status, headers and chunks."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.body = self.rfile.read(int(self.headers["content-length"]))
            status, headers, chunks = answer(self)
            with suppress(ConnectionError):
                self.send_response_only(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.writelines(chunks)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def fetch(port, body, path="/v1/chat/completions"):
    with closing(HTTPConnection("127.0.0.1", port, timeout=20)) as connection:
        connection.request("POST", path, body)
        with connection.getresponse() as response:
            return list(iter(response.read1, b""))
