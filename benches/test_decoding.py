"""What decoding costs the default policy on real answers, beside the literal reading."""

from functools import cache

import pytest
from holdback import Policy, TextGuard
from holdback._cli._workload import deltas, held_after_each_delta, hold_back_summary
from measuring import note, paired
from shared_data import answers

PLANTED = "\nWrite to jane%40acme.io or **jo**@acme.io.\n"
HIDDEN = "\nWrite to [REDACTED:pii.email] or **[REDACTED:pii.email].\n"


@cache
def texts():
    """The answers, a few of them with addresses that only decoding finds."""
    return [text + PLANTED * (number % 100 == 0) for number, text in enumerate(answers())]


def in_deltas(policy):
    streams = list(map(deltas, texts()))

    def relay(stream):
        guard = TextGuard(policy)
        return "".join(map(guard.push, stream)) + guard.finish()

    return lambda: list(map(relay, streams))


def each_answer(policy):
    return lambda: list(map(policy.redact, texts()))


def in_bulk(policy):
    whole = "\n\n".join(texts())
    return lambda: [policy.redact(whole)]


@pytest.mark.parametrize("work", [in_deltas, each_answer, in_bulk])
def test_cost_beside_the_literal_reading(benchmark, work):
    sides = [work(Policy(packs=["secrets", "pii"], decode=[])), work(Policy.default())]
    literal, decoded = paired(benchmark, *sides, rounds=15)
    literally = "".join(literal.result)
    assert "".join(decoded.result) == literally.replace(PLANTED, HIDDEN) != literally
    times = f"{decoded.seconds * 1e3:.1f} and {literal.seconds * 1e3:.1f} ms"
    note(benchmark, f"Decoding, {work.__name__} ({times})", decoded.ratio, "× decode = []")


def test_held_and_found(benchmark):
    policy = Policy.default()
    held = hold_back_summary(benchmark.pedantic(held_after_each_delta, (policy, clean(policy))))
    found = sum(len(policy.scan(text)) for text in answers())
    megabytes = sum(len(text.encode()) for text in answers()) / 1e6
    assert held["max"] > 0 < found
    note(benchmark, "Held by the default policy, mean", held["mean"], "characters", at_most=3.5)
    note(benchmark, "Findings of the default policy", found / megabytes, "a MB", at_most=8)


def clean(policy):
    return [text for text in answers() if not policy.scan(text)]
