"""What five ways of filtering a stream leak, hold and cost, with the same patterns and deltas.

The peers keep their default windows. Both buffering baselines use Policy.redact as their scanner.
"""

import json
import os
import random
import re
import subprocess
from contextlib import ExitStack
from functools import partial
from itertools import accumulate
from pathlib import Path
from time import process_time

import pytest
import workloads
from holdback import TextGuard
from holdback._cli._workload import deltas, hold_back_summary
from measuring import SHRINK, Contender, Median, equals, in_turns, ratio, untimed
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


def run_here(name, policy, streams):
    return [LOCAL[name](policy, stream) for stream in streams]


class Peer:
    """A filter in its own environment, with the CPU time that it has reported."""

    def __init__(self, name, stack):
        python = os.environ.get("HOLDBACK_PEERS_PYTHON")
        if not python:
            pytest.skip("`make bench` installs this peer and sets HOLDBACK_PEERS_PYTHON")
        command, pipe = [python, Path(__file__).with_name("leak_peers.py"), name], subprocess.PIPE
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        self.process, self.seconds = stack.enter_context(process), 0

    def run(self, streams):
        job = json.dumps({"patterns": workloads.mixed_patterns(), "streams": streams})
        print(job, file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        self.version = answer["version"]
        self.seconds += sum(seconds for seconds, _ in answer["runs"])
        return [outputs for _, outputs in answer["runs"]]


def beside_holdback(benchmark, policy, run, clean, clock):
    """Both sides' seconds a delta, on a few answers. holdback's end with a case id."""
    timed = [text[:1000] for text in clean[:10]]

    def contender(work, texts, expected):
        def check(runs):
            equals(expected)(list(map("".join, runs)))

        streams = list(map(deltas, texts))
        return Contender(work, check, lambda: (streams,), sum(map(len, streams)))

    ended = [f"{text} CASE-123456" for text in timed]
    ours, hidden = partial(run_here, "holdback", policy), map(workloads.expected_output, ended)
    contenders = {"it": contender(run, timed, timed), "ours": contender(ours, ended, list(hidden))}
    return in_turns(benchmark, contenders, rounds=5, clock=clock).values()


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.mark.parametrize("name", [*LOCAL, "litellm", "sether"])
def test_leak_and_delay(benchmark, stack, name):
    values, policy = secrets(), workloads.mixed_policy()
    clean = workloads.without_findings(workloads.halves()[1][: 60 if SHRINK == 1 else 10])
    before, after = "The value that you asked for follows. " * 10, " Keep it somewhere safe." * 20
    texts = [before + secret + after for secret in values.values()]
    for text, secret in zip(texts, values.values(), strict=True):
        assert leaked(secret, workloads.expected_output(text)) == 0, "the patterns must cover it"

    peer = None if name in LOCAL else Peer(name, stack)
    run = partial(untimed, peer.run) if peer else partial(run_here, name, policy)
    run_here("holdback", policy, map(deltas, workloads.warm_up_answers()))
    runs = run(list(map(deltas, texts + clean)))
    secret_runs, clean_runs = runs[: len(texts)], runs[len(texts) :]

    leaks = {
        kind: leaked(secret, "".join(outputs))
        for (kind, secret), outputs in zip(values.items(), secret_runs, strict=True)
    }
    assert leaks["case id"] == 0, "the contender is not set up to filter"
    assert name != "holdback" or not any(leaks.values())

    # LiteLLM ignores letter case, so it masks parts of a few more answers; those are left out.
    intact = {text: it for text, it in zip(clean, clean_runs, strict=True) if "".join(it) == text}
    assert len(intact) >= len(clean) * (0.9 if name == "litellm" else 1)
    held = sorted(
        waiting
        for text, outputs in intact.items()
        for waiting in accumulate(
            len(a) - len(b) for a, b in zip(deltas(text), outputs[:-1], strict=True)
        )
    )
    clock = (lambda: process_time() + peer.seconds) if peer else process_time
    seconds, ours = beside_holdback(benchmark, policy, run, list(intact), clock)
    slower = ratio(seconds, ours)
    result = {
        "contender": f"{name} {peer.version}" if peer else name,
        "leaked": leaks,
        "held": hold_back_summary(held),
        "microseconds": Median(seconds) * 1e6,
        "ratio": slower,
        "quartiles": slower.quartiles,
    }
    benchmark.extra_info["leak_and_delay"] = [result]
