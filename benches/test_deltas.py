"""The cost of a 4-character delta, guard construction and finish included, and what waits.

A warm policy is new in each round, and has streamed the other half of the corpus.
"""

from functools import cache, partial

import pytest
import workloads
from holdback import TextGuard
from holdback._cli._workload import deltas, hold_back_summary
from measuring import COLD, WARM, Contender, compare, equals, in_turns, note
from peer_matchers import (
    SYSTEM,
    WHEEL,
    Hyperscan,
    includes,
    match_ends,
    one_regex,
    partial_matching,
)
from planted import ADDRESS, Value, sentence
from system_hyperscan import system_hyperscan
from workloads import DEFAULT, MIXED, POLICIES, held_before, relayed

# How many times as fast as a stream of the hyperscan wheel, which has the 24 rules.
AT_LEAST = {DEFAULT: 4, MIXED: 5.5}


def texts():
    return [answer.text for answer in workloads.timed_answers()]


@cache
def streams():
    return list(map(deltas, texts()))


@cache
def warm_up():
    return list(map(deltas, workloads.warm_up_answers()))


def ours(rules, state=WARM, count=None):
    def prepare():
        policy = POLICIES[rules]()
        relayed(policy, warm_up() if state == WARM else ())
        return policy, timed

    timed, expected = streams()[:count], workloads.expected_outputs(rules)[:count]
    return Contender(relayed, equals(expected), prepare, sum(map(len, timed)))


def hyperscan_stream(**options):
    patterns = workloads.mixed_patterns()
    work = partial(Hyperscan(patterns, streams=True, **options).scan_streams, streams())
    ends = match_ends(patterns, tuple(map(str.encode, texts())))
    return Contender(work, includes(ends), amount=sum(map(len, streams())))


@pytest.mark.parametrize("rules", AT_LEAST)
def test_beside_the_wheel(benchmark, rules):
    peer = {f"{WHEEL}, {MIXED}": hyperscan_stream()}
    seconds = in_turns(benchmark, {WARM: ours(rules), **peer, COLD: ours(rules, COLD)})
    compare(benchmark, "TextGuard.push", rules, "delta", seconds, at_least=AT_LEAST[rules])


@pytest.mark.parametrize("rules", AT_LEAST)
def test_beside_the_best_hyperscan(benchmark, rules):
    peer = {f"{SYSTEM.format('')}, {MIXED}": hyperscan_stream(build=system_hyperscan())}
    seconds = in_turns(benchmark, {WARM: ours(rules), **peer}, rounds=5)
    compare(benchmark, "TextGuard.push", rules, "delta", seconds)


def test_beside_regex(benchmark):
    """On a part of the answers, as it is slow."""
    count, pattern = 150, one_regex(workloads.mixed_patterns())
    timed, found = streams()[:count], [bool(pattern.search(text)) for text in texts()[:count]]
    assert any(found)

    def match_all():
        return [bool(partial_matching(pattern, stream)) for stream in timed]

    peer = Contender(match_all, equals(found), amount=sum(map(len, timed)))
    contenders = {WARM: ours(MIXED, count=count), "regex, partial matching": peer}
    compare(benchmark, "TextGuard.push", MIXED, "delta", in_turns(benchmark, contenders, rounds=5))


@pytest.mark.parametrize(("rules", "mean", "p99"), [(DEFAULT, 3.5, None), (MIXED, 3, 20)])
def test_characters_held(benchmark, rules, mean, p99):
    """In the answers that have no finding."""
    policy, ending = POLICIES[rules](), sentence(Value("pii.email", ADDRESS))
    hidden = workloads.expected_output(ending.text) if rules == MIXED else ending.redacted
    clean = [answer.text for answer in workloads.answers_for(rules) if not answer.findings]

    def measure():
        return [n for it in clean for n in held_before(TextGuard(policy), it, ending.text, hidden)]

    held = benchmark.pedantic(measure)
    summary, label = hold_back_summary(sorted(held)), f"Held in 4-character deltas, {rules}"
    note(benchmark, f"{label}, mean", summary["mean"], "characters", at_most=mean)
    note(benchmark, f"{label}, p99", summary["p99"], "characters", at_most=p99)
