"""Loopback servers for the integration tests: a scripted upstream, uvicorn, and the proxy."""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from holdback import Policy, Rule

uvicorn = pytest.importorskip("uvicorn")

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
REDACTED, BLOCKED = "QZXV-WKJQZX", "ZQJK-XVWZQK"
POLICY_FILE = """
version = "one"
[[rule]]
id = "ticket"
pattern = 'QZXV-[A-Z]{6}'
action = "redact"
replacement = "[ticket]"
[[rule]]
id = "case"
pattern = 'ZQJK-[A-Z]{6}'
"""
POLICY = Policy(
    [
        Rule("ticket", pattern="QZXV-[A-Z]{6}", action="redact", replacement="[ticket]"),
        Rule("case", pattern="ZQJK-[A-Z]{6}"),
    ]
)
SSE = {"content-type": "text/event-stream"}
JSON = {"content-type": "application/json"}


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


class Until(threading.Event):
    """A step of a script that waits for a condition."""

    def __init__(self, condition):
        self.is_set = condition


@dataclass
class Seen:
    method: str
    target: str
    headers: dict
    body: bytes
    ended: bool = False
    cut_short: bool = False


@dataclass
class Upstream:
    """An ASGI app that plays a script of bytes, pauses in seconds and events to wait for."""

    seen: list = field(default_factory=list)
    url: str = ""

    def plays(self, *script, status=200, headers=SSE):
        self.script, self.status, self.headers, self.seen = script, status, headers, []

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return
        body, message = b"", {"more_body": True}
        while message.get("more_body"):
            message = await receive()
            body += message.get("body", b"")
        target = b"?".join(filter(None, (scope["raw_path"], scope["query_string"]))).decode()
        headers = {name.decode(): value.decode() for name, value in scope["headers"]}
        seen = Seen(scope["method"], target, headers, body)
        self.seen.append(seen)
        departure = asyncio.ensure_future(receive())
        try:
            await self._play(send, departure)
            seen.ended = not departure.done()
        finally:
            seen.cut_short = not seen.ended
            departure.cancel()

    async def _play(self, send, departure):
        headers = [(name.encode(), value.encode()) for name, value in self.headers.items()]
        start = {"type": "http.response.start", "status": self.status, "headers": headers}
        for step in self.script:
            if isinstance(step, bytes):
                start = start and await send(start)
                await send({"type": "http.response.body", "body": step, "more_body": True})
            elif isinstance(step, threading.Event):
                while not step.is_set() and not departure.done():
                    await asyncio.wait([departure], timeout=0.01)
            else:
                await asyncio.wait([departure], timeout=step)
            if departure.done():
                return
        if start:
            await send(start)
        await send({"type": "http.response.body", "body": b""})


@contextmanager
def serving(app, port=0, **options):
    """The URL of a real uvicorn, in a thread."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # An idle connection that the server closes could be the one that the next test takes.
        options.setdefault("timeout_keep_alive", 600)
        config = uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1, **options)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            wait_until(lambda: server.started)
            scheme = "https" if config.is_ssl else "http"
            yield f"{scheme}://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(20)


@dataclass
class Process:
    process: subprocess.Popen
    log_path: Path
    url: str = ""

    @property
    def log(self):
        return self.log_path.read_text(encoding="utf-8")


@contextmanager
def launched(command, log_path, *, seconds=60, **options):
    """A server in a process of its own, once its log names its URL."""
    with log_path.open("wb") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, **options)
    server = Process(process, log_path)

    def address():
        assert process.poll() is None, server.log
        return re.search(r"(?:listening|running) on (https?://127\.0\.0\.1:\d+)", server.log)

    try:
        server.url = wait_until(address, seconds)[1]
        yield server
    finally:
        process.terminate()
        try:
            process.wait(20)
        finally:
            process.kill()


def holdback_serve(folder, upstream, *arguments, policy_file=POLICY_FILE, **options):
    policy = folder / "policy.toml"
    policy.write_text(policy_file, encoding="utf-8")
    command = [sys.executable, "-m", "holdback", "serve", "--upstream", upstream, "--port", "0"]
    return launched([*command, "--policy", policy, *arguments], folder / "serve.log", **options)


def event(payload, named=False):
    name = f"event: {payload['type']}\n" if named else ""
    return f"{name}data: {json.dumps(payload)}\n\n".encode()


def chat_stream(*deltas, finish="stop"):
    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        head = {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
        return event(head | {"choices": [choice]})

    texts = [chunk({"content": delta}) for delta in deltas]
    return [chunk({"role": "assistant"}), *texts, chunk({}, finish), b"data: [DONE]\n\n"]


def chat_body(text, finish="stop"):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}}
    head = {"id": "c1", "object": "chat.completion", "created": 1, "model": "m"}
    return json.dumps(head | {"choices": [choice | {"finish_reason": finish}]}).encode()


def _message(*content, stop_reason=None):
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m"}
    usage = {"input_tokens": 1, "output_tokens": 1}
    return head | {"content": content, "stop_reason": stop_reason, "usage": usage}


def anthropic_stream(*deltas):
    events = [
        {"type": "message_start", "message": _message()},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *(
            {
                "type": "content_block_delta",
                "index": 0,
                "delta": {"type": "text_delta", "text": text},
            }
            for text in deltas
        ),
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn"},
            "usage": {"output_tokens": 1},
        },
        {"type": "message_stop"},
    ]
    return [event(payload, named=True) for payload in events]


def anthropic_body(text):
    return json.dumps(_message({"type": "text", "text": text}, stop_reason="end_turn")).encode()


def _part(text):
    return {"type": "output_text", "text": text, "annotations": []}


def _item(status, *parts):
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "status": status,
        "content": parts,
    }


def _response(status, *items):
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "error": None}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    return head | {"status": status, "output": items, "usage": usage}


def responses_stream(*deltas):
    text, place = "".join(deltas), {"item_id": "msg_1", "output_index": 0, "content_index": 0}
    done = _item("completed", _part(text))
    events = [
        ("created", {"response": _response("in_progress")}),
        ("output_item.added", {"output_index": 0, "item": _item("in_progress")}),
        ("content_part.added", place | {"part": _part("")}),
        *(("output_text.delta", place | {"delta": delta}) for delta in deltas),
        ("output_text.done", place | {"text": text}),
        ("content_part.done", place | {"part": _part(text)}),
        ("output_item.done", {"output_index": 0, "item": done}),
        ("completed", {"response": _response("completed", done)}),
    ]
    return [
        event({"type": f"response.{name}", "sequence_number": number} | fields, named=True)
        for number, (name, fields) in enumerate(events)
    ]


def responses_body(text):
    return json.dumps(_response("completed", _item("completed", _part(text)))).encode()


def traces_of(secret, data):
    """Two letters in a row of a secret, which ordinary text and the formats do not have."""
    pairs = {secret[start : start + 2] for start in range(len(secret) - 1)}
    return sorted(pair for pair in pairs if pair.encode() in data)


def example_page(log_path, **environment):
    """The browser example, as its own instructions start it."""
    pytest.importorskip("starlette")
    environment = os.environ | {"PORT": "0", "SECONDS_A_DELTA": "0.01"} | environment
    return launched([sys.executable, EXAMPLES / "browser" / "app.py"], log_path, env=environment)
