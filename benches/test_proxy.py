"""`holdback serve` with 500 streams at 20 events a second each, beside itself without a gate."""

import gc
import re
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from statistics import median, quantiles

import holdback
import psutil
import pytest
import uvloop
import workloads
from measuring import note
from shared_data import shared_path

pytest.importorskip("aiohttp")
proxy_load = pytest.importorskip("proxy_load")

STREAMS, EVENTS_A_SECOND, EVENTS, ROUNDS = 500, 20, 240, 3
CONTENDERS = {"without a gate": ("--route", "/**=pass"), "with the gate": ()}


def sources(half):
    """Openings of real answers, about 12 s long, that the policy leaves as they are."""
    openings = [text[: EVENTS * 4] for text in workloads.halves()[half] if len(text) > EVENTS * 4]
    streams = workloads.event_streams(workloads.without_findings(openings)[:STREAMS])
    return [streams[number % len(streams)] for number in range(STREAMS)]


@contextmanager
def proxy(upstream_port, arguments):
    command = [sys.executable, "-m", "holdback", "serve", "--port", "0", *arguments]
    command += ["--upstream", f"http://127.0.0.1:{upstream_port}"]
    command += ["--policy", shared_path("bench", "mixed.toml")]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, int(re.search(r":(\d+)$", process.stderr.readline())[1])
        finally:
            process.terminate()


def releasing_events(policy, events):
    """For each event, the position of the one whose arrival lets it leave."""
    guard = holdback.WireGuard(policy, "openai-chat")
    return [at for at, event in enumerate(events) for _ in range(guard.push(event).count(b"\n\n"))]


def percentiles(seconds):
    cuts = quantiles(seconds, n=100)
    return cuts[49] * 1e3, cuts[98] * 1e3


def play(listener, port, events, interval=1 / EVENTS_A_SECOND):
    gc.disable()  # a pause in this process would count as the proxy's latency
    try:
        streams = uvloop.run(proxy_load.play(listener, port, events, interval=interval))
    finally:
        gc.enable()
    for stream in streams:
        assert stream.received == b"".join(stream.events)
    return streams


def delays(streams):
    return [end - start for s in streams for start, end in zip(s.sent, s.arrived, strict=True)]


def measure(listener, process, port, events, releasers):
    before = sum(process.cpu_times()[:2])
    streams = play(listener, port, events)
    cpu = sum(process.cpu_times()[:2]) - before
    assert max(s.arrived[0] for s in streams) < min(s.arrived[-1] for s in streams)  # all at once
    whole = forwarding = delays(streams)
    if releasers:
        forwarding = [
            arrived - stream.sent[at]
            for stream, positions in zip(streams, releasers, strict=True)
            for at, arrived in zip(positions, stream.arrived, strict=True)
        ]
    memory = process.memory_info().rss / 2**20
    return cpu / len(whole) * 1e6, memory, *percentiles(forwarding), *percentiles(whole)


def test_five_hundred_streams(benchmark, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    warm_up, timed, policy = sources(0), sources(1), workloads.mixed_policy()
    releasers = {"with the gate": [releasing_events(policy, events) for events in timed]}
    rounds = {name: [] for name in CONTENDERS}

    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        upstream_port = listener.getsockname()[1]
        proxies = {
            name: stack.enter_context(proxy(upstream_port, arguments))
            for name, arguments in CONTENDERS.items()
        }
        for _, port in proxies.values():
            play(listener, port, warm_up, interval=0.01)
        direct = percentiles(delays(play(listener, upstream_port, timed)))

        def take_turns():
            for name, server in proxies.items():
                rounds[name].append(measure(listener, *server, timed, releasers.get(name)))

        benchmark.pedantic(take_turns, rounds=ROUNDS)

    for name, figures in rounds.items():
        cpu, memory, *latencies = map(median, zip(*figures, strict=True))
        note(benchmark, f"Proxy {name}, CPU an event", cpu, "µs")
        note(benchmark, f"Proxy {name}, resident memory", memory, "MiB")
        labels = ["p50", "p99"]
        if name in releasers:
            labels += ["p50, hold-back included", "p99, hold-back included"]
        for label, latency, floor in zip(labels, latencies, direct * 2, strict=False):
            note(benchmark, f"Proxy {name}, added latency {label}", latency - floor, "ms")
    extra = median(gated[0] / plain[0] - 1 for plain, gated in zip(*rounds.values(), strict=True))
    note(benchmark, "Proxy, CPU that the gate adds", extra * 100, "%", at_most=15)
