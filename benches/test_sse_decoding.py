"""SSEDecoder beside httpx-sse's decoders, without an HTTP response around them."""

import codecs
import re
from functools import cache

import pytest
from holdback import SSEDecoder
from httpx_sse import _decoders
from measuring import compete, in_laps
from shared_data import shared_path

READS = {
    "sse-events": lambda data: re.findall(rb"(?s).+?(?:\r?\n\r?\n|\Z)", data),
    "sse-blocks": lambda data: [data[n : n + 16_384] for n in range(0, len(data), 16_384)],
}


@cache
def recordings(row):
    paths = sorted(shared_path("data", "streams").glob("*/*.sse"))
    return [READS[row](path.read_bytes()) for path in paths]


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


@in_laps
@pytest.mark.parametrize("row", READS)
@pytest.mark.parametrize(("contender", "decode"), [("holdback", ours), ("httpx-sse", httpx_sse)])
def test_recordings(benchmark, row, contender, decode):
    """Each event's data is read, as a client would, so that nothing is left for later."""
    streams = recordings(row)

    def decode_all():
        return [sum([len(event.data) for event in decode(chunks)]) for chunks in streams]

    size = sum(len(chunk) for chunks in streams for chunk in chunks)
    assert sum(compete(benchmark, row, contender, decode_all, rounds=10, byte=size)) > size / 2
    for chunks in streams:
        # httpx-sse also dispatches events without data, which the standard does not.
        expected = [(event.event, event.data) for event in httpx_sse(chunks) if event.data]
        assert [(event.event, event.data) for event in ours(chunks) if event.data] == expected
