"""`holdback serve` with a configuration file, and certificates for it."""

import json
import os
import signal
import ssl
import sys
from pathlib import Path

import pytest
from http_kit import POLICY_FILE, launched, wait_until

pytest.importorskip("opentelemetry.exporter.prometheus")
trustme = pytest.importorskip("trustme")

OTHER_POLICY_FILE = POLICY_FILE.replace("[ticket]", "[other]").replace('"one"', '"two"')
TLS = '[tls]\ncert_file = "cert.pem"\nkey_file = "key.pem"\n'
LOOPBACK = {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}


def write_config(folder, text):
    """Beside the policies `one.toml` and `two.toml`."""
    for name, content in (("one", POLICY_FILE), ("two", OTHER_POLICY_FILE), ("holdback", text)):
        (folder / f"{name}.toml").write_text(content, encoding="utf-8")
    return folder / "holdback.toml"


def upstream_table(prefix, url, *lines):
    return "\n".join(["[[upstream]]", f'prefix = "{prefix}"', f'url = "{url}"', *lines, ""])


def serve_config(folder, text, *arguments, env=None, **options):
    command = [sys.executable, "-m", "holdback", "serve", "--config", write_config(folder, text)]
    options["env"] = os.environ | LOOPBACK | (env or {})
    return launched([*command, "--port", 0, *arguments], folder / "serve.log", **options)


def reload(proxy, text=None, *, workers=1, fails=False):
    """Returns what was logged meanwhile."""
    if text is not None:
        (proxy.log_path.parent / "holdback.toml").write_text(text, encoding="utf-8")
    start = len(proxy.log)
    line, count = ("keeping the old policy", 1) if fails else ("reloaded the policy", workers)
    proxy.process.send_signal(signal.SIGHUP)
    wait_until(lambda: proxy.log[start:].count(line) == count)
    return proxy.log[start:]


def certify(folder, stem=""):
    """A new authority in `ca.pem`, and its certificate for loopback in `cert.pem` and `key.pem`."""
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / f"{stem}ca.pem")
    issued.cert_chain_pems[0].write_to_path(folder / f"{stem}cert.pem")
    issued.private_key_pem.write_to_path(folder / f"{stem}key.pem")
    return authority


def trusting(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.configure_trust(context)
    return context


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines() if line]


def descriptors(proxy):
    return len(list(Path(f"/proc/{proxy.process.pid}/fd").iterdir()))
