"""Providers' recorded streams as workloads: their events, their JSON, and a variant to redact."""

import base64
import json
import re
from functools import cache
from typing import NamedTuple

from planted import ADDRESS
from wire_client import read
from wire_kit import BINARY, aws_chunk, aws_event, parse, recordings, split

FORMATS = (
    "openai-chat",
    "openai-responses",
    "anthropic",
    "gemini",
    "gemini-interactions",
    "bedrock",
    "bedrock-invoke",
    "ollama",
    "mcp",
)


class Stream(NamedTuple):
    events: list[bytes]
    options: dict

    @property
    def data(self):
        return b"".join(self.events)


@cache
def streams(format):
    """Those that end well. None has anything that the default policy should find."""
    return [
        Stream(split(format, it.data), it.options)
        for it in recordings()
        if (it.format, it.reasons) == (format, ("released",)) and "body" not in it.options
    ]


def json_of(format, event):
    """An event's JSON as the provider wrote it, out of its framing and any base64, or None."""
    if format in BINARY:
        payload = event[12 + int.from_bytes(event[4:8]) : -4]
        return payload if format == "bedrock" else base64.b64decode(json.loads(payload)["bytes"])
    if format != "ollama":
        event = b"\n".join(re.findall(rb"^data: ?([^\r\n]*)", event, re.MULTILINE))
    return event.strip() if event.strip() not in (b"", b"[DONE]") else None


def _replaced(format, event, old, new):
    if format not in BINARY:
        return event.replace(old, new)
    value = json.loads(json_of(format, event).replace(old, new))
    return aws_event(parse(format, event)[0][0], value) if format == "bedrock" else aws_chunk(value)


@cache
def with_address(format):
    """The shortest recording that can have a word of its answer, and any echo, be an address."""
    for stream in sorted(streams(format), key=lambda it: len(it.data)):
        message = read(format, stream.data)
        for word in re.findall("(?<= )[a-z]{4,}(?= )", message.text):
            old, new = f" {word}", f" {ADDRESS}"
            if message.text.count(old) == 1 and any(old in piece for piece in message.texts):
                events = [_replaced(format, it, old.encode(), new.encode()) for it in stream.events]
                return Stream(list(map(bytes, events)), stream.options)
    raise LookupError(f"no recording of {format} has such a word")
