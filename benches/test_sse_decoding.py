"""SSEDecoder beside httpx-sse's decoders, without an HTTP response around them."""

import codecs
import re
from functools import cache

import pytest
from holdback import SSEDecoder
from httpx_sse import _decoders
from measuring import WARM, Contender, compare, equals, in_turns, untimed
from shared_data import shared_path

READS = {
    "an event a read": lambda data: re.findall(rb"(?s).+?(?:\r?\n\r?\n|\Z)", data),
    "16 KiB a read": lambda data: [data[n : n + 16_384] for n in range(0, len(data), 16_384)],
}


@cache
def recordings(row):
    paths = sorted(shared_path("data", "streams").glob("*/*.sse"))
    return [READS[row](path.read_bytes()) for path in paths]


def digest(data):
    """httpx-sse also dispatches events without data, which the standard does not."""
    return hash(tuple(filter(None, data)))


def ours(chunks):
    push, events = SSEDecoder().push, []
    for chunk in chunks:
        events += push(chunk)
    return events


def httpx_sse(chunks):
    text = codecs.getincrementaldecoder("utf-8")("replace").decode
    lines, decode, events = _decoders.SSELineDecoder().decode, _decoders.SSEDecoder().decode, []
    for chunk in chunks:
        for line in lines(text(chunk)):
            if (event := decode(line)) is not None:
                events.append(event)
    return events


@pytest.mark.parametrize("row", READS)
def test_recordings(benchmark, row):
    """Each event's data is read, as a client would, so that nothing is left for later."""
    streams = recordings(row)
    size = sum(len(chunk) for chunks in streams for chunk in chunks)

    def decode_all(decode):
        return [untimed(digest, [event.data for event in decode(chunks)]) for chunks in streams]

    expected = decode_all(httpx_sse)
    contenders = {
        name: Contender(decode_all, equals(expected), lambda decode=decode: (decode,), size)
        for name, decode in {WARM: ours, "httpx-sse": httpx_sse}.items()
    }
    seconds = in_turns(benchmark, contenders, rounds=15)
    for chunks in streams:
        events = [(event.event, event.data) for event in httpx_sse(chunks) if event.data]
        assert [(event.event, event.data) for event in ours(chunks) if event.data] == events
    compare(benchmark, f"SSEDecoder, {row}", "no rules", "byte", seconds, at_least=10)
