"""Framing written apart from the core's, and running a guard over bytes."""

import csv
import json
import re
import struct
import zlib
from dataclasses import dataclass
from typing import Any, NamedTuple

from holdback import Policy, Rule, WireGuard
from shared_data import shared_path

FORMATS = ("openai-chat", "openai-responses", "anthropic", "gemini", "ollama", "bedrock")
SECRET = "CASE-123456"
LABEL = "[REDACTED:case]"
NOTHING = Policy([Rule("never", pattern="zqx[0-9]{40}zqx")])
REDACT = Policy([Rule("case", pattern="CASE-[0-9]{6}", action="redact")])
BLOCK = Policy([Rule("case", pattern="CASE-[0-9]{6}")])
DONE = b"data: [DONE]\n\n"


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
    return Run(output, guard.reason)


def sent_so_far(policy, format, events, **options) -> bytes:
    """What has left while the stream is still open."""
    return b"".join(map(WireGuard(policy, format, **options).push, events))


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


def split(format, data: bytes) -> list[bytes]:
    """The bytes of each event."""
    if format == "ollama":
        return re.findall(rb"[^\n]*\n|[^\n]+", data)
    if format != "bedrock":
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


def parse(format, data: bytes) -> list[tuple[str, Any]]:
    """The name and JSON of each event that has some."""
    frames = split(format, data)
    if format == "bedrock":
        return [_open_aws_frame(frame) for frame in frames]
    if format == "ollama":
        return [("", json.loads(line)) for line in frames if line.strip()]
    events = []
    for frame in frames:
        payload = b"\n".join(re.findall(rb"^data: ?([^\r\n]*)", frame, re.MULTILINE))
        if payload.strip() not in (b"", b"[DONE]"):
            value = json.loads(payload)
            events.append((value.get("type", ""), value))
    return events


@dataclass(frozen=True)
class Recording:
    name: str
    format: str
    reasons: tuple[str, ...]
    data: bytes

    def __str__(self) -> str:
        return self.name


def recordings() -> list[Recording]:
    folder = shared_path("data", "streams")
    with (folder / "INDEX.tsv").open(encoding="utf-8") as index:
        rows = [(row["file"], row["reason"]) for row in csv.DictReader(index, delimiter="\t")]
    return [
        Recording(name, name.split("/")[0], tuple(reason.split("|")), (folder / name).read_bytes())
        for name, reason in rows
    ]
