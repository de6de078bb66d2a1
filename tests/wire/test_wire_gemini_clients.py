"""Gemini's SDKs for JavaScript and Go, as models of how they cut and read a stream."""

import json
import re

import pytest
from test_wire_sdks import with_keep_alives
from wire_kit import BLOCK, LABEL, REDACT, dump, run
from wire_streams import ERROR_BODIES, provider_error, stream, text, unfinished

STEPS = text("See ", "CASE-12", "3456", " now.")


class Raised(Exception):
    pass


def text_of(frames) -> str:
    """Neither looks for an error in a `data:` event."""
    candidates = [json.loads(frame[5:]).get("candidates", [{}])[0] for frame in frames]
    return "".join(part["text"] for it in candidates for part in it["content"]["parts"])


def read_as_go(data: bytes) -> str:
    """Two line feeds end a frame, or failing those two CRLFs. Any frame but data is an error."""
    frames = []
    while data:
        frame, _, data = data.partition(b"\n\n" if b"\n\n" in data else b"\r\n\r\n")
        if frame.startswith(b"data:"):
            frames.append(frame)
        elif frame:
            is_error = frame.startswith(b'{"error"')
            raise Raised(json.loads(frame)["error"]["message"] if is_error else "invalid chunk")
    return text_of(frames)


def read_as_javascript(data: bytes) -> str:
    """Frames that are not data are skipped. What no blank line ends is an error."""
    *frames, rest = re.split(rb"\n\n|\r\r|\r\n\r\n", data)
    if rest.strip():
        raise Raised(json.loads(rest)["error"]["message"])
    return text_of(frame.strip() for frame in frames if frame.strip().startswith(b"data:"))


every_sdk = pytest.mark.parametrize("read", [read_as_go, read_as_javascript])
every_line_ending = pytest.mark.parametrize("newline", [b"\n", b"\r\n"])


@every_sdk
@every_line_ending
@pytest.mark.parametrize("unit", ["prefix", "answer"])
def test_keep_alives_are_harmless_and_a_block_raises(read, newline, unit):
    data = b"".join(stream("gemini", STEPS)).replace(b"\n", newline)
    output, padding = with_keep_alives(REDACT, "gemini", data, unit)
    assert (read(output), padding > 0) == (f"See {LABEL} now.", True)
    with pytest.raises(Raised, match="could not be released"):
        read(with_keep_alives(BLOCK, "gemini", data, unit)[0])


@every_sdk
@pytest.mark.parametrize(
    "error", [provider_error("gemini", "CASE-123456"), dump(ERROR_BODIES["gemini"]) + b"\n"]
)
def test_the_providers_error_still_raises(read, error):
    output, _ = run(REDACT, "gemini", [*unfinished("gemini", text("See ")), error])
    with pytest.raises(Raised, match="REDACTED"):
        read(output)
