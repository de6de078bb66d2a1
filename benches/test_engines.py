"""Where the native engine wins, and where the hyperscan engine does."""

import random
import string
import time
from functools import cache

import pytest
from holdback import Policy, Rule
from measuring import compete, note
from shared_data import shared_path
from workloads import halves, random_text, unseen

PLANTED = "Write to jane@example.com about npm_" + random_text(
    random.Random(0), 36, "abcdef0123456"
)


def proximity_rules():
    """A word, then a number within 40 characters: every pair of distances is a new state."""
    words = {word for text in halves()[0] for word in text.split() if 5 <= len(word) <= 8}
    plain = sorted(word for word in words if set(word) <= set(string.ascii_lowercase))
    chosen = random.Random(0).sample(plain, 1000)
    return [Rule(word, pattern=f"{word}.{{0,40}}(?P<value>[0-9]{{6}})") for word in chosen]


RULES = {
    "the default policy": lambda: Policy.default().rules,
    "gitleaks' 217 rules": lambda: Policy.from_gitleaks(shared_path("data", "gitleaks.toml")).rules,
    "1,000 proximity rules": proximity_rules,
}


@cache
def workload(name):
    rules = RULES[name]()
    texts = [*halves()[1], f"{PLANTED} and {rules[0].id} 123456"]
    native = Policy(rules)
    return rules, texts, [native.scan(text) for text in texts]


@pytest.mark.parametrize("name", RULES)
@pytest.mark.parametrize("engine", ["native", "hyperscan"])
@pytest.mark.parametrize("state", ["cold", "warm"])
def test_engine(benchmark, name, engine, state):
    rules, texts, expected = workload(name)
    load_seconds = []

    def prepare():
        start = time.perf_counter()
        policy = Policy(rules, engine=engine)
        load_seconds.append(time.perf_counter() - start)
        for text in halves()[0] if state == "warm" else ():
            policy.scan(text)
        return policy, list(map(unseen, texts))

    def scan_all(policy, texts):
        return [policy.scan(text) for text in texts]

    row, size = f"engines: {name}, {state}", sum(len(text.encode()) for text in texts)
    found = compete(benchmark, row, engine, scan_all, prepare=prepare, rounds=1, byte=size)
    assert found == expected
    assert expected[-1]
    label = f"The {engine} engine, {name}"
    if state == "cold":
        note(benchmark, f"{label}: loading", load_seconds[0], "s")
    if benchmark.stats:
        note(benchmark, f"{label}: {state}", size / benchmark.stats["median"] / 1e6, "MB/s")
