"""What five ways of filtering a stream leak, hold and cost, with the same patterns and deltas.

The peers keep their default windows. Both buffering baselines use Policy.redact as their scanner.
"""

import json
import os
import random
import re
import subprocess
from itertools import accumulate
from pathlib import Path
from time import perf_counter

import pytest
import workloads
from holdback import TextGuard
from holdback._cli._workload import deltas, hold_back_summary
from workloads import random_text

SENTENCES = re.compile(r"(?s).*(?:[.!?]\s|[。！？\n])")
RUN = 6  # a character has leaked if it arrives in a run of this many of the secret's


def secrets():
    rng = random.Random(0)

    def jwt(length):
        return (
            f"eyJ{random_text(rng, 33)}.eyJ{random_text(rng, length - 84)}.{random_text(rng, 43)}"
        )

    lines = "\n".join(random_text(rng, 64) for _ in range(25))
    return {
        "case id": "CASE-" + random_text(rng, 6, "0123456789"),
        "93-character token": "github_pat_" + random_text(rng, 82),
        "164-character key": "sk-proj-" + random_text(rng, 156),
        "900-character JWT": jwt(900),
        "9,000-character JWT": jwt(9000),
        "private key": "-----BEGIN {0}-----\n{1}\n-----END {0}-----".format("PRIVATE KEY", lines),
    }


def leaked(secret, output):
    output = re.sub(r"\[REDACTED:[a-z-]+\]", "", output)  # a label may spell a vendor's prefix
    starts = [n for n in range(len(secret) - RUN + 1) if secret[n : n + RUN] in output]
    return len({start + offset for start in starts for offset in range(RUN)})


def with_holdback(policy, stream):
    guard = TextGuard(policy)
    return [*map(guard.push, stream), guard.finish()]


def by_sentence(policy, stream):
    outputs, waiting = [], ""
    for delta in stream:
        # Only the new delta and the character before it can complete a sentence.
        complete = SENTENCES.match(waiting + delta, max(len(waiting) - 1, 0))
        waiting += delta
        outputs.append(policy.redact(waiting[: complete.end()]) if complete else "")
        waiting = waiting[complete.end() :] if complete else waiting
    return [*outputs, policy.redact(waiting)]


def whole_answer(policy, stream):
    return [*("" for _ in stream), policy.redact("".join(stream))]


LOCAL = {
    "holdback": with_holdback,
    "sentence batching": by_sentence,
    "whole-answer buffering": whole_answer,
}


def run_here(name, streams):
    policy, runs = workloads.mixed_policy(), []
    for text in workloads.halves()[0]:
        LOCAL[name](policy, deltas(text))
    for stream in streams:
        started = perf_counter()
        outputs = LOCAL[name](policy, stream)
        runs.append((perf_counter() - started, outputs))
    return name, runs


def run_peer(name, streams):
    python = os.environ.get("HOLDBACK_PEERS_PYTHON")
    if not python:
        pytest.skip("`make bench` installs this peer and sets HOLDBACK_PEERS_PYTHON")
    job = json.dumps({"patterns": workloads.mixed_patterns(), "streams": streams})
    command = [python, Path(__file__).with_name("leak_peers.py"), name]
    done = subprocess.run(command, input=job, stdout=subprocess.PIPE, text=True, check=True)
    answer = json.loads(done.stdout.splitlines()[-1])
    return f"{name} {answer['version']}", answer["runs"]


@pytest.mark.parametrize("name", [*LOCAL, "litellm", "sether"])
def test_leak_and_delay(benchmark, name):
    values, clean = secrets(), workloads.without_findings(workloads.halves()[1][:60])
    before, after = "The value that you asked for follows. " * 10, " Keep it somewhere safe." * 20
    texts = [before + secret + after for secret in values.values()]
    for text, secret in zip(texts, values.values(), strict=True):
        assert leaked(secret, workloads.expected_output(text)) == 0, "the patterns must cover it"

    streams = list(map(deltas, texts + clean))
    label, runs = benchmark.pedantic(run_here if name in LOCAL else run_peer, (name, streams))
    secret_runs, clean_runs = runs[: len(texts)], runs[len(texts) :]

    leaks = {
        kind: leaked(secret, "".join(outputs))
        for (kind, secret), (_, outputs) in zip(values.items(), secret_runs, strict=True)
    }
    assert leaks["case id"] == 0, "the contender is not set up to filter"
    assert name != "holdback" or not any(leaks.values())

    # LiteLLM ignores letter case, so it masks parts of a few more answers; those are left out.
    intact = [
        (seconds, deltas(text), outputs)
        for text, (seconds, outputs) in zip(clean, clean_runs, strict=True)
        if "".join(outputs) == text
    ]
    assert len(intact) >= len(clean) * (0.9 if name == "litellm" else 1)
    held = sorted(
        waiting
        for _, stream, outputs in intact
        for waiting in accumulate(
            len(a) - len(b) for a, b in zip(stream, outputs[:-1], strict=True)
        )
    )
    benchmark.group = "leak and delay"
    result = {
        "contender": label,
        "leaked": leaks,
        "held": hold_back_summary(held),
        "microseconds": sum(seconds for seconds, _, _ in intact) / len(held) * 1e6,
    }
    benchmark.extra_info["leak_and_delay"] = [result]
