"""`holdback serve` with the default policy, beside nginx as a plain relay.

Each carries 500 streams of 20 events a second. Their CPU time includes opening and ending them.
"""

import gc
import random
import re
import socket
from contextlib import ExitStack
from itertools import islice
from statistics import quantiles
from typing import NamedTuple

import holdback
import pytest
import uvloop
from holdback._cli._workload import openai_events, streamed_content
from measuring import SHRINK, Median, note, ratio
from proxy_servers import NGINX, holdback_serve, nginx
from shared_data import answers

pytest.importorskip("aiohttp")
proxy_load = pytest.importorskip("proxy_load")

STREAMS, EVENTS_A_SECOND, TOKENS, ROUNDS = max(500 // SHRINK, 20), 20, 220, 3
SPEED_UP = min(SHRINK, 10)
# As a tokenizer cuts text. Most pieces end with a word's end, which the policy has to wait behind.
TOKEN = re.compile(r" ?[A-Za-z]{1,8}|\d{1,3}| ?[^\w\s]{1,3}|\s+(?!\S)|.", re.DOTALL)
PLANTED = {
    "pii.email": "jane.doe@acme.io",
    "pii.credit_card": "4539 1488 0343 6467",
    "secrets.github_token": "ghp" + "_" + "Zq7Kd2Xw9" * 4,
}


class Answer(NamedTuple):
    events: list[bytes]
    redacted: str


class Round(NamedTuple):
    cpu: float  # seconds an event
    memory: int
    delays: list[float]  # from the upstream's write to the client's read
    forwarding: list[float]  # the same, from the write of the event that lets this one leave


def planted_answers(texts, count):
    """Openings of real answers, each with one value that must not arrive."""
    policy, rng = holdback.Policy.default(), random.Random(0)
    openings = ("".join(TOKEN.findall(text)[:TOKENS]) for text in texts if len(text) > 5 * TOKENS)
    for opening in islice((text for text in openings if not policy.scan(text)), count):
        rule, value = rng.choice(list(PLANTED.items()))
        place = rng.choice([space.start() for space in re.finditer(r"\s|$", opening)])
        text, redacted = (
            f"{opening[:place]}\n\nUse {it} for that.\n\n{opening[place:]}"
            for it in (value, f"[REDACTED:{rule}]")
        )
        yield Answer(openai_events(TOKEN.findall(text), rng), redacted)


def releasing_events(answer):
    """For each event that leaves the gate, the position of the one whose arrival lets it."""
    guard = holdback.WireGuard(holdback.Policy.default(), "openai-chat")
    counts = (guard.push(event).count(b"\n\n") for event in answer.events)
    return [position for position, count in enumerate(counts) for _ in range(count)]


def play(listener, server, load, *, is_gated, speed_up=SPEED_UP):
    sources = [answer.events for answer in load]
    pace = {"interval": 1 / EVENTS_A_SECOND / speed_up, "ramp": 1 / speed_up}
    gc.disable()  # a pause in this process would count as the server's latency
    try:
        streams = uvloop.run(proxy_load.play(listener, server.port, sources, **pace))
    finally:
        gc.enable()
    for stream, answer in zip(streams, load, strict=True):
        if is_gated:
            assert streamed_content(stream.received) == answer.redacted
            assert stream.received.endswith(b"".join(answer.events[-2:]))
        else:
            assert stream.received == b"".join(answer.events)
    return streams


def measure(listener, server, load, releasers):
    before = server.cpu_seconds()
    streams = play(listener, server, load, is_gated=releasers is not None)
    cpu = (server.cpu_seconds() - before) / sum(len(answer.events) for answer in load)
    assert max(s.arrived[0] for s in streams) < min(s.arrived[-1] for s in streams)  # all at once
    delays = [end - start for s in streams for start, end in zip(s.sent, s.arrived, strict=True)]
    forwarding = releasers and [
        arrived - stream.sent[position]
        for stream, positions in zip(streams, releasers, strict=True)
        for position, arrived in zip(positions, stream.arrived, strict=True)
    ]
    return Round(cpu, server.process.memory_info().rss, delays, forwarding or delays)


def note_latency(benchmark, name, rounds):
    cuts = [quantiles(seconds, n=100) for seconds in rounds]
    for percent in (50, 99):
        note(benchmark, f"{name}, p{percent}", Median(it[percent - 1] * 1e3 for it in cuts), "ms")


@pytest.mark.skipif(NGINX is None, reason="nginx is not installed")
def test_five_hundred_streams(benchmark, monkeypatch, tmp_path):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    corpus = answers()
    warm_up, load = (list(planted_answers(corpus[half::2], STREAMS)) for half in (0, 1))
    assert len(load) == STREAMS
    releasers = {"nginx": None, "holdback serve": list(map(releasing_events, load))}
    rounds = {name: [] for name in releasers}

    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        upstream_port = listener.getsockname()[1]
        servers = {
            "nginx": stack.enter_context(nginx(upstream_port, tmp_path)),
            "holdback serve": stack.enter_context(holdback_serve(upstream_port)),
        }
        for name, server in servers.items():
            play(listener, server, warm_up, is_gated=name != "nginx", speed_up=10)

        def take_turns():
            for name in list(servers)[:: -1 if len(rounds["nginx"]) % 2 else 1]:
                rounds[name].append(measure(listener, servers[name], load, releasers[name]))

        benchmark.pedantic(take_turns, rounds=ROUNDS if SHRINK == 1 else 1)

    for name, each in rounds.items():
        note(benchmark, f"{name}, CPU an event", Median(it.cpu * 1e6 for it in each), "µs")
        note(benchmark, f"{name}, resident memory", max(it.memory for it in each) / 2**20, "MiB")
        note_latency(benchmark, f"{name}, latency", [it.forwarding for it in each])
    held = [it.delays for it in rounds["holdback serve"]]
    note_latency(benchmark, "holdback serve, latency with hold-back", held)
    theirs, ours = ([it.cpu for it in each] for each in rounds.values())
    name = "holdback serve against nginx, CPU an event"
    note(benchmark, name, ratio(ours, theirs), "times", at_most=1.5)
