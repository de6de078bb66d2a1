"""A loopback server that verifies SigV4 without botocore's help, and Bedrock's responses."""

import base64
import hashlib
import hmac
import json
import os
import re
import struct
import zlib
from contextlib import contextmanager
from urllib.parse import parse_qsl, quote

import pytest
from http_kit import Upstream, anthropic_stream, serving

KEY_ID, SECRET, REGION = "dummy-id", "dummy-secret", "us-east-1"
CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
EVENTS = {"content-type": "application/vnd.amazon.eventstream"}


def isolate_aws(monkeypatch):
    """Dummy credentials, and nothing of this machine's."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "ANTHROPIC_"))]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
    }.items():
        monkeypatch.setenv(name, value)
    return pytest.importorskip("boto3")


def _sha256(data):
    return hashlib.sha256(data).hexdigest()


def is_signed(scope, body):
    def header(wanted):
        values = (value for name, value in scope["headers"] if name.decode() == wanted)
        return ",".join(" ".join(value.decode().split()) for value in values)

    query = dict(parse_qsl(scope["query_string"].decode(), keep_blank_values=True))
    claim = dict(re.findall(r"(\w+)=([^,\s]+)", header("authorization")))
    claim = claim or {name.removeprefix("X-Amz-"): value for name, value in query.items()}
    if "Signature" not in claim:
        return False
    query.pop("X-Amz-Signature", None)
    pairs = sorted((quote(name, safe=""), quote(value, safe="")) for name, value in query.items())
    canonical = [
        scope["method"],
        quote(scope["raw_path"]),
        "&".join(map("=".join, pairs)),
        *(f"{name}:{header(name)}" for name in claim["SignedHeaders"].split(";")),
        "",
        claim["SignedHeaders"],
        _sha256(body),
    ]
    key_id, _, place = claim["Credential"].partition("/")
    moment = claim.get("Date") or header("x-amz-date")
    text = f"AWS4-HMAC-SHA256\n{moment}\n{place}\n" + _sha256("\n".join(canonical).encode())
    digest = f"AWS4{SECRET}".encode()
    for part in (*place.split("/"), text):
        digest = hmac.digest(digest, part.encode(), "sha256")
    return key_id == KEY_ID and digest.hex() == claim["Signature"]


class SignedUpstream(Upstream):
    """Plays its script only to a request whose signature holds. `ports` are its clients'."""

    def plays(self, *script, **options):
        super().plays(*script, **options)
        self.rejected, self.ports = 0, set()

    async def __call__(self, scope, receive, send):
        messages = [await receive()]
        while messages[-1].get("more_body"):
            messages.append(await receive())
        self.ports.add(scope["client"][1])

        async def receive_again():
            return messages.pop(0) if messages else await receive()

        if is_signed(scope, b"".join(message.get("body", b"") for message in messages)):
            return await super().__call__(scope, receive_again, send)
        self.rejected += 1
        await send({"type": "http.response.start", "status": 403, "headers": []})
        await send({"type": "http.response.body", "body": b'{"message": "Wrong signature."}'})


@contextmanager
def signed_upstream(**options):
    app = SignedUpstream()
    with serving(app, lifespan="off", **options) as app.url:
        yield app


def frame(name, payload):
    fields = {":event-type": name, ":content-type": "application/json", ":message-type": "event"}
    head = b"".join(
        struct.pack(f">B{len(key)}sBH", len(key), key.encode(), 7, len(value)) + value.encode()
        for key, value in fields.items()
    )
    rest = head + json.dumps(payload).encode()
    data = struct.pack(">II", len(rest) + 16, len(head))
    for part in (rest, b""):
        data += struct.pack(">I", zlib.crc32(data)) + part
    return data


def converse_stream(*deltas):
    at = {"contentBlockIndex": 0}
    return [
        frame("messageStart", {"role": "assistant"}),
        *(frame("contentBlockDelta", at | {"delta": {"text": text}}) for text in deltas),
        frame("contentBlockStop", at),
        frame("messageStop", {"stopReason": "end_turn"}),
    ]


def converse_body(text):
    message = {"role": "assistant", "content": [{"text": text}]}
    return json.dumps({"output": {"message": message}, "stopReason": "end_turn"}).encode()


def invoke_stream(*deltas):
    payloads = (event.partition(b"data: ")[2].strip() for event in anthropic_stream(*deltas))
    return [frame("chunk", {"bytes": base64.b64encode(data).decode()}) for data in payloads]
