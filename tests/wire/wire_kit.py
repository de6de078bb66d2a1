"""Framing written apart from the core's, and running a guard over bytes."""

import base64
import csv
import json
import re
import struct
import zlib
from dataclasses import dataclass
from typing import Any, NamedTuple

from holdback import Policy, Rule, WireGuard
from shared_data import shared_path


class Nova(str):
    """The name of `bedrock-invoke`, for which the writers then write Nova's events."""


NOVA = Nova("bedrock-invoke")
# The formats that stream a model's turn. MCP has neither deltas nor reasoning.
FORMATS = (
    "openai-chat",
    "openai-responses",
    "anthropic",
    "gemini",
    "ollama",
    "bedrock",
    "bedrock-invoke",
    NOVA,
    "gemini-interactions",
    "ai-sdk",
    "ag-ui",
)
ALL_FORMATS = (*FORMATS, "mcp")
BINARY = ("bedrock", "bedrock-invoke")
STREAMS_ONLY = ("ai-sdk", "ag-ui")


def without(*names, among=FORMATS) -> list[str]:
    return [format for format in among if format not in names]


SECRET = "CASE-123456"
LABEL = "[REDACTED:case]"
NOTHING = Policy([Rule("never", pattern="zqx[0-9]{40}zqx")])
REDACT = Policy([Rule("case", pattern="CASE-[0-9]{6}", action="redact")])
BLOCK = Policy([Rule("case", pattern="CASE-[0-9]{6}")])
DONE = b"data: [DONE]\n\n"


class Seen(bytes):
    """Bytes in which `in` also looks behind InvokeModel's base64."""

    def __contains__(self, part):
        wrapped = re.findall(rb'"bytes":"([^"]*)"', self) if self.startswith(b"\0") else []
        return any(part in each for each in [bytes(self), *map(base64.b64decode, wrapped)])


class Run(NamedTuple):
    output: bytes
    reason: str | None


def run(policy, format, stream, *, size=None, **options) -> Run:
    """Guards bytes, or a list of events. They arrive as given, or `size` bytes at a time."""
    chunks = [stream] if isinstance(stream, bytes) else stream
    if size:
        data = b"".join(chunks)
        chunks = [data[at : at + size] for at in range(0, len(data), size)]
    guard = WireGuard(policy, format, **options)
    output = b"".join([*map(guard.push, chunks), guard.finish()])
    return Run(Seen(output), guard.reason)


def sent_so_far(policy, format, events, **options) -> bytes:
    """What has left while the stream is still open."""
    return Seen(b"".join(map(WireGuard(policy, format, **options).push, events)))


def dump(value) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def sse(value, name=None) -> bytes:
    return (f"event: {name}\n".encode() if name else b"") + b"data: " + dump(value) + b"\n\n"


def aws_frame(headers: dict[str, str], payload: bytes) -> bytes:
    block = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in headers.items()
    )
    prelude = struct.pack(">II", 16 + len(block) + len(payload), len(block))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + block + payload
    return message + struct.pack(">I", zlib.crc32(message))


def aws_event(name, value) -> bytes:
    headers = {":event-type": name, ":content-type": "application/json", ":message-type": "event"}
    return aws_frame(headers, dump(value))


def aws_chunk(value) -> bytes:
    """An event of InvokeModel."""
    return Seen(aws_event("chunk", {"bytes": base64.b64encode(dump(value)).decode(), "p": "abc"}))


def split(format, data: bytes) -> list[bytes]:
    """The bytes of each event."""
    if format == "ollama":
        return re.findall(rb"[^\n]*\n|[^\n]+", data)
    if format not in BINARY:
        return re.findall(rb".*?(?:\r\n\r\n|\n\n)|.+", data, re.DOTALL)
    frames, at = [], 0
    while at < len(data):
        frames.append(data[at : at + int.from_bytes(data[at : at + 4])])
        at += len(frames[-1])
    return frames


def _open_aws_frame(frame: bytes) -> tuple[str, Any]:
    assert zlib.crc32(frame[:8]) == int.from_bytes(frame[8:12])
    assert zlib.crc32(frame[:-4]) == int.from_bytes(frame[-4:])
    end = 12 + int.from_bytes(frame[4:8])
    name = re.search(rb":event-type\x07\x00(.)", frame[12:end], re.DOTALL)
    payload = json.loads(frame[end:-4] or b"{}")
    return (frame[12 + name.end() :][: name[1][0]].decode() if name else "exception"), payload


def _unwrapped(name: str, payload) -> tuple[str, Any]:
    if name != "chunk":
        return name, payload
    event = json.loads(base64.b64decode(payload["bytes"], validate=True))
    return (event["type"], event) if "type" in event else next(iter(event.items()))


def parse(format, data: bytes) -> list[tuple[str, Any]]:
    """The name and JSON of each event that has some."""
    frames = split(format, data)
    if format in BINARY:
        return [_unwrapped(*_open_aws_frame(frame)) for frame in frames]
    if format == "ollama":
        return [("", json.loads(line)) for line in frames if line.strip()]
    events = []
    for frame in frames:
        payload = b"\n".join(re.findall(rb"^data: ?([^\r\n]*)", frame, re.MULTILINE))
        if payload.strip() not in (b"", b"[DONE]"):
            value = json.loads(payload)
            events.append((value.get("type") or value.get("event_type", ""), value))
    return events


def with_member(format, event: bytes, member: dict) -> bytes:
    """The event with these members first in its JSON, if it has any."""
    if format not in BINARY:
        return event.replace(b"{", json.dumps(member).encode()[:-1] + b",", 1)
    [(name, value)] = parse(format, event)
    if format == "bedrock":
        return aws_event(name, member | value)
    return aws_chunk(member | value if format is not NOVA else {name: member | value})


@dataclass(frozen=True)
class Recording:
    name: str
    format: str
    reasons: tuple[str, ...]
    data: bytes
    options: dict[str, bool]

    def __str__(self) -> str:
        return self.name


def recordings() -> list[Recording]:
    found = []
    for folder in (shared_path("data", "streams"), shared_path("data", "streams-new")):
        with (folder / "INDEX.tsv").open(encoding="utf-8") as index:
            rows = list(csv.DictReader(index, delimiter="\t"))
        for row in rows:
            name, reasons = row["file"], tuple(row["reason"].split("|"))
            options = dict.fromkeys(row.get("options", "").split(), True)
            data = (folder / name).read_bytes()
            found.append(Recording(name, name.split("/")[0], reasons, data, options))
    return found


def is_only_our_error(format, data: bytes) -> bool:
    """Two formats need a second event beside it."""
    names = [name for name, _ in parse(format, data)]
    pairs = {"openai-responses": ["error", "response.failed"], "ai-sdk": ["data-holdback", "error"]}
    return names == pairs[format] if format in pairs else len(names) == 1
