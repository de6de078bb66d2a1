"""The default policy on real recordings of each format, beside `orjson.loads` alone.

holdback is pushed an event at a time, and its time includes each guard's construction and finish,
and joining what leaves. orjson is given each event's JSON, already cut out of its framing.

The recordings are too few to halve, so a *warm* policy has seen them before, as a server's has
seen text like its traffic. An *unseen* one has seen half of the answers and the other formats'
recordings, and a *cold* one nothing. Those two are new in each round, and go through the
recordings once. Every run ends with one more recording, in which an address is planted.
"""

import json
from functools import cache, partial

import orjson
import pytest
import recorded
import workloads
from holdback import WireGuard
from holdback._cli._workload import deltas
from measuring import COLD, SHRINK, UNSEEN, WARM, Contender, compare, equals, in_turns
from planted import ADDRESS, HIDDEN_ADDRESS
from wire_client import read, spelled_in

AT_LEAST = 1.0  # times as fast as orjson
EVENTS_A_ROUND, MOST_PASSES = 30_000 // SHRINK, 100


def guarded(policy, format, streams):
    """Whether each stream was released, and what left of it where that differs from what came."""
    results = []
    for events, options, data in streams:
        guard = WireGuard(policy, format, **options)
        push = guard.push
        output = b"".join([push(event) for event in events]) + guard.finish()
        results.append((guard.reason, None if output == data else output))
    return results


def parsed(payloads):
    loads = orjson.loads
    for payload in payloads:
        value = loads(payload)
    return value


@cache
def timed(format, passes=1):
    streams = [(*stream, stream.data) for stream in recorded.streams(format)]
    planted = recorded.with_address(format)
    return [*streams * passes, (*planted, planted.data)]


def events_of(streams):
    return [event for events, _, _ in streams for event in events]


def ours(format, streams, prepare):
    def check(results):
        *clean, (reason, output) = results
        assert clean == [("released", None)] * (len(streams) - 1)
        assert reason == "released"
        assert output, "the address has left"
        text = read(format, streams[-1][2]).text
        assert read(format, output).text == text.replace(ADDRESS, HIDDEN_ADDRESS) != text
        assert not spelled_in(format, output, ADDRESS)

    work = partial(guarded, format=format, streams=streams)
    return Contender(work, check, lambda: (prepare(),), len(events_of(streams)))


@cache
def other_text():
    return list(map(deltas, workloads.warm_up_answers()))


@pytest.mark.parametrize("format", recorded.FORMATS)
def test_beside_orjson(benchmark, format):
    once = timed(format)
    many = timed(format, min(EVENTS_A_ROUND // len(events_of(once)) + 1, MOST_PASSES))
    warm = workloads.default_policy()
    guarded(warm, format, once)

    def unseen():
        policy = workloads.default_policy()
        workloads.relayed(policy, other_text())
        for other in recorded.FORMATS:
            guarded(policy, other, timed(other) if other != format else ())
        return policy

    cut = cache(partial(recorded.json_of, format))
    payloads = list(filter(None, map(cut, events_of(many))))
    peer = Contender(
        partial(parsed, payloads), equals(json.loads(payloads[-1])), amount=len(events_of(many))
    )
    contenders = {
        UNSEEN: ours(format, once, unseen),
        WARM: ours(format, many, lambda: warm),
        "orjson.loads alone": peer,
        COLD: ours(format, once, workloads.default_policy),
    }
    work = f"WireGuard.push, {format}"
    seconds = in_turns(benchmark, contenders, rounds=7)
    compare(benchmark, work, workloads.DEFAULT, "event", seconds, at_least=AT_LEAST)
