"""Where the native engine wins, and where the hyperscan engine does."""

import random
import re
import string
from collections import defaultdict
from functools import cache, partial
from itertools import product
from time import process_time

import planted
import pytest
import reference
import workloads
from holdback import Policy, Rule
from measuring import SHRINK, Contender, Median, in_turns, note, ratio
from planted import Planted, Value, spans
from workloads import DEFAULT, GITLEAKS, halves, unseen

PROXIMITY = "1,000 proximity rules"


@cache
def proximity_rules():
    """A word, then a number within 40 characters: every pair of distances is a new state."""
    words = {word for text in halves()[0] for word in text.split() if 5 <= len(word) <= 8}
    plain = sorted(word for word in words if set(word) <= set(string.ascii_lowercase))
    chosen = random.Random(0).sample(plain, 1000 if SHRINK == 1 else 50)
    return {word: f"{word}.{{0,40}}(?P<value>[0-9]{{6}})" for word in chosen}


def by_the_reference(text):
    """It is given only the rules that can match, for the sake of time."""
    near = proximity_rules().items() if re.search("[0-9]{6}", text) else ()
    rules = [{"id": id, "pattern": it, "action": "block"} for id, it in near if id in text]
    return Planted(text, spans(reference.scan(rules, text)) if rules else ())


def workload(name):
    """The rules, and the answers with what must be found in them."""
    if name != PROXIMITY:
        return workloads.POLICIES[name]().rules, workloads.answers_for(name)
    words = list(proximity_rules())[::50]
    values = [Value(word, "123456", f"The {word} is ") for word in words]
    # Decoding, which this reference leaves out, changes distances only near a number.
    texts = [text for text in workloads.clean_answers() if not re.search(r"\d{6}", text)]
    answers = [by_the_reference(answer.text) for answer in planted.among(texts, values)]
    return [Rule(id, pattern=pattern) for id, pattern in proximity_rules().items()], answers


def scan_each(policy, texts):
    return [policy.scan(text) for text in texts]


@pytest.mark.parametrize("name", [DEFAULT, GITLEAKS, PROXIMITY])
def test_engines(benchmark, name):
    rules, answers = workload(name)
    expected = [sorted(answer.findings) for answer in answers]
    size, loading = sum(len(answer.text.encode()) for answer in answers), defaultdict(list)
    assert any(expected)

    def prepare(engine, state):
        started = process_time()
        policy = Policy(rules, engine=engine)
        loading[engine].append(process_time() - started)
        scan_each(policy, workloads.warm_up_answers() if state == "warm" else ())
        return policy, [unseen(answer.text) for answer in answers]

    def check(found):
        assert [sorted(spans(it)) for it in found] == expected

    cases = product(["cold", "warm"], ["native", "hyperscan"])
    contenders = {
        (engine, state): Contender(scan_each, check, partial(prepare, engine, state), size)
        for state, engine in cases
    }
    seconds = in_turns(benchmark, contenders, rounds=3)
    for engine in ("native", "hyperscan"):
        label = f"The {engine} engine, {name}"
        note(benchmark, f"{label}: loading", Median(loading[engine]), "s")
        for state in ("cold", "warm"):
            speed = Median(1e-6 / it for it in seconds[engine, state])
            note(benchmark, f"{label}: {state}", speed, "MB/s")
    lead = ratio(seconds["hyperscan", "warm"], seconds["native", "warm"])
    note(benchmark, f"The native engine, {name}: warm", lead, "× the hyperscan engine's speed")
