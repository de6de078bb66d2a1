"""A reader's folder and environment, in which a recipe can reach only the test's own servers."""

import os
import socketserver
import threading
from contextlib import contextmanager

from http_kit import BLOCKED, POLICY_FILE, REDACTED

DELTAS = ("See ", REDACTED[:6], REDACTED[6:], " now.")
BLOCKED_DELTAS = ("See ", BLOCKED[:6], BLOCKED[6:], " now.")
ANSWER = "See [ticket] now."
WITHHELD = "could not be released"

_PROVIDERS = ("ANTHROPIC_", "CLAUDE", "CODEX_", "GEMINI_", "GOOGLE_", "OLLAMA_", "OPENAI_")


@contextmanager
def as_a_reader(folder, monkeypatch):
    """A request for any other host ends at a proxy that forwards nothing, and fails the test."""
    strays = []

    class DeadEnd(socketserver.StreamRequestHandler):
        def handle(self):
            strays.append(self.rfile.readline())

    (folder / "policy.toml").write_text(POLICY_FILE, encoding="utf-8")
    monkeypatch.chdir(folder)
    for name in [name for name in os.environ if name.startswith(_PROVIDERS)]:
        monkeypatch.delenv(name)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), DeadEnd) as proxy:
        for name in ("http_proxy", "https_proxy", "all_proxy"):
            for spelling in (name, name.upper()):
                monkeypatch.setenv(spelling, f"http://127.0.0.1:{proxy.server_address[1]}")
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield
        finally:
            proxy.shutdown()
    assert strays == []
