"""What decoding costs the default policy on real answers, beside the literal reading."""

from functools import cache

import pytest
import workloads
from holdback import Policy
from holdback._cli._workload import deltas
from measuring import note, paired
from planted import ADDRESS, Planted, Value, joined, sentence, spans
from shared_data import answers

PLANTED = "\nWrite to jane%40acme.io or **jo**@acme.io.\n"
HIDDEN = "\nWrite to [REDACTED:pii.email] or **[REDACTED:pii.email].\n"


@cache
def texts():
    """The timed answers, a few of them with addresses that only decoding finds."""
    ends = [Planted(PLANTED * (n % 100 == 0)) for n in range(len(workloads.timed_answers()))]
    return list(map(joined, zip(workloads.timed_answers(), ends, strict=True)))


def in_deltas(policy):
    streams = [deltas(answer.text) for answer in texts()]
    return lambda: workloads.relayed(policy, streams)


def each_answer(policy):
    return lambda: [policy.redact(answer.text) for answer in texts()]


def in_bulk(policy):
    whole = joined(texts(), "\n\n").text
    return lambda: [policy.redact(whole)]


@pytest.mark.parametrize("work", [in_deltas, each_answer, in_bulk])
def test_cost_beside_the_literal_reading(benchmark, work):
    sides = [work(Policy(packs=["secrets", "pii"], decode=[])), work(Policy.default())]
    literal, decoded = paired(benchmark, *sides, rounds=9)
    expected = joined(texts(), "\n\n").redacted
    assert "\n\n".join(literal.result) == expected
    assert "\n\n".join(decoded.result) == expected.replace(PLANTED, HIDDEN)
    times = f"{decoded.seconds * 1e3:.1f} and {literal.seconds * 1e3:.1f} ms"
    note(benchmark, f"Decoding, {work.__name__} ({times})", decoded.ratio, "× decode = []")


def test_findings_in_the_corpus(benchmark):
    """Each answer is scanned with an address after it, which does not count."""
    policy, ending = Policy.default(), sentence(Value("pii.email", ADDRESS))
    texts = [joined([Planted(text), ending]) for text in answers()]
    found = benchmark.pedantic(lambda: [spans(policy.scan(answer.text)) for answer in texts])
    assert [it[-1:] for it in found] == [answer.findings for answer in texts]
    count = sum(map(len, found)) - len(texts)
    megabytes = sum(len(text.encode()) for text in answers()) / 1e6
    note(benchmark, "Findings of the default policy", count / megabytes, "a MB", at_most=8)
