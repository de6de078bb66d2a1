"""Characters that wait on the wire under the default policy, beside `TextGuard` on the same pieces.

The mean is over the events that bring a piece of the answer or of the reasoning, but for each one's
last, which may end it. The formats without recordings carry the pieces of Anthropic's.
"""

from statistics import fmean

import pytest
import recorded
import wire_streams
from holdback import Policy, TextGuard, WireGuard
from measuring import note
from planted import ADDRESS, HIDDEN_ADDRESS
from wire_client import read
from wire_kit import STREAMS_ONLY

AT_MOST = 1.5  # times what TextGuard holds, with `split_events`
FORMATS = [*(format for format in recorded.FORMATS if format != "mcp"), *STREAMS_ONLY]
CHANNELS = ("text", "reasoning")


def streams_of(format):
    """The clean streams, and then one with an address."""
    if format not in STREAMS_ONLY:
        return [*recorded.streams(format), recorded.with_address(format)]
    answers = (read("anthropic", stream.data).texts for stream in streams_of("anthropic"))
    steps = (wire_streams.text(*filter(None, pieces)) for pieces in answers if any(pieces))
    return [recorded.Stream(wire_streams.stream(format, step), {}) for step in steps]


def held(pieces, sent):
    """How many characters wait after each piece but the last."""
    waiting, samples = 0, []
    for piece, output in zip(pieces, sent, strict=True):
        waiting += len(piece) - len(output)
        samples += [waiting] * bool(piece)
    return samples[:-1]


def through_wire_guard(format, stream, **options):
    guard = WireGuard(Policy.default(), format, **stream.options, **options)
    sent = [read(format, data) for data in [*map(guard.push, stream.events), guard.finish()]]
    assert guard.reason == "released"
    return {channel: [getattr(message, channel) for message in sent] for channel in CHANNELS}


def through_text_guard(pieces):
    guard = TextGuard(Policy.default())
    return [*map(guard.push, pieces), guard.finish()]


def mean_held(format):
    """By `TextGuard`, by whole events and with `split_events`."""
    samples, streams = ([], [], []), streams_of(format)
    for stream in streams:
        messages = [read(format, event) for event in stream.events]
        wire = [through_wire_guard(format, stream, split_events=it) for it in (False, True)]
        for channel in CHANNELS:
            pieces = [getattr(message, channel) for message in messages]
            text = "".join(pieces)
            outputs = through_text_guard(pieces), *(sent[channel] for sent in wire)
            for figures, sent in zip(samples, outputs, strict=True):
                assert "".join(sent) == text.replace(ADDRESS, HIDDEN_ADDRESS)
                figures += held(pieces, sent[:-1]) if stream is not streams[-1] else []
    assert ADDRESS in read(format, streams[-1].data).text
    return list(map(fmean, samples))


@pytest.mark.parametrize("format", FORMATS)
def test_beside_a_text_guard(benchmark, format):
    text, whole, split = benchmark.pedantic(mean_held, (format,))
    for name, mean, bound in ("whole events", whole, None), ("split_events", split, AT_MOST):
        label = f"Held on the wire, {format}, {name} ({mean:.1f} and {text:.1f} characters)"
        note(benchmark, label, mean / text, "× TextGuard", at_most=bound)
