"""The cost of one delta and of one event, guard construction and finish included."""

from functools import cache

import hyperscan
import orjson
import pytest
import workloads
from holdback import TextGuard, WireGuard
from holdback._cli._workload import deltas, held_after_each_delta, hold_back_summary
from measuring import compete, in_laps, note
from peer_matchers import Hyperscan, match_ends, one_regex, partial_matching


def push_all(make_guard, streams):
    for stream in streams:
        guard = make_guard()
        push = guard.push
        for chunk in stream:
            push(chunk)
        guard.finish()


def warmed_policy():
    policy = workloads.mixed_policy()
    push_all(lambda: TextGuard(policy), map(deltas, workloads.halves()[0]))
    return policy


def time_hyperscan(benchmark, row, contender, scan_stream, streams, **amount):
    patterns = workloads.mixed_patterns()
    peer = Hyperscan(patterns, hyperscan.HS_MODE_STREAM)

    def scan_all():
        for chunks in streams:
            with peer.stream() as stream:
                scan_stream(stream.scan, chunks)

    compete(benchmark, row, contender, scan_all, **amount)
    blocks = [text.encode() for text in workloads.halves()[1]]
    assert peer.take() >= match_ends(patterns, blocks) != set()


@in_laps
@pytest.mark.parametrize("contender", ["holdback", "holdback, cold"])
def test_text(benchmark, contender):
    timed = workloads.halves()[1]

    def prepare():
        policy = warmed_policy() if contender == "holdback" else workloads.mixed_policy()
        return lambda: TextGuard(policy), list(map(deltas, timed))

    count = sum(len(deltas(text)) for text in timed)
    compete(benchmark, "text-push", contender, push_all, prepare=prepare, delta=count)
    make_guard, streams = prepare()
    for text, stream in zip(timed, streams, strict=True):
        guard = make_guard()
        assert "".join(map(guard.push, stream)) + guard.finish() == workloads.expected_output(text)


@in_laps
def test_text_hyperscan(benchmark):
    """From the same `str` deltas."""

    def scan_stream(scan, chunks):
        for chunk in chunks:
            scan(chunk.encode())

    streams = list(map(deltas, workloads.halves()[1]))
    count = sum(map(len, streams))
    time_hyperscan(benchmark, "text-push", "hyperscan stream", scan_stream, streams, delta=count)


def test_text_regex(benchmark):
    """On a part of the timed half, as it is slow."""
    texts, pattern = workloads.halves()[1][:300], one_regex(workloads.mixed_patterns())
    streams = list(map(deltas, texts))

    def match_all():
        return [partial_matching(pattern, stream) for stream in streams]

    count = sum(map(len, streams))
    found = compete(benchmark, "text-push", "regex partial", match_all, rounds=3, delta=count)
    assert list(map(bool, found)) == [bool(pattern.search(text)) for text in texts]
    assert any(found)


def test_characters_held(benchmark):
    warm_up, timed = workloads.halves()
    arguments = workloads.mixed_policy(), workloads.without_findings(warm_up + timed)
    held = hold_back_summary(benchmark.pedantic(held_after_each_delta, arguments))
    assert held["max"] > 0
    note(benchmark, "Held in 4-character deltas, mean", held["mean"], "characters", at_most=3)
    note(benchmark, "Held in 4-character deltas, p99", held["p99"], "characters", at_most=20)


@cache
def timed_events():
    return workloads.event_streams(workloads.halves()[1])


@in_laps
@pytest.mark.parametrize("contender", ["holdback", "holdback, cold"])
def test_wire(benchmark, contender):
    streams = timed_events()

    def prepare():
        policy = warmed_policy() if contender == "holdback" else workloads.mixed_policy()
        return lambda: WireGuard(policy, "openai-chat"), streams

    count = sum(map(len, streams))
    compete(benchmark, "wire-push", contender, push_all, prepare=prepare, event=count)
    make_guard, _ = prepare()
    for text, events in zip(workloads.halves()[1], streams, strict=True):
        guard = make_guard()
        output = b"".join(map(guard.push, events)) + guard.finish()
        assert guard.reason == "released"
        if workloads.expected_findings(text):
            assert workloads.content_of(output) == workloads.expected_output(text)
        else:
            assert output == b"".join(events)


@in_laps
def test_wire_hyperscan(benchmark):
    def scan_stream(scan, chunks):
        loads, rest = orjson.loads, b""
        for chunk in chunks:
            *events, rest = (rest + chunk).split(b"\n\n")
            for event in events:
                if event != b"data: [DONE]":
                    content = loads(event[6:])["choices"][0]["delta"].get("content")
                    if content:
                        scan(content.encode())

    streams = timed_events()
    count = sum(map(len, streams))
    peer = "split, orjson, hyperscan"
    time_hyperscan(benchmark, "wire-push", peer, scan_stream, streams, event=count)
