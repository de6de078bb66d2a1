"""The `regex` and `hyperscan` engines find in spelled text what the native one does."""

import re

import pytest
from holdback import Withheld
from random_cases import build
from spelled_cases import spelled_generators
from text_runs import run


def outcome(policy, text):
    try:
        return policy.scan(text), policy.redact(text)
    except Withheld as error:
        return policy.scan(text), error.reason


def samples(generator):
    return [generator.sample(form) for form in ("prose", "prose", "prose", "json") * 2]


def test_hyperscan_agrees():
    pytest.importorskip("hyperscan")
    findings = 0
    for generator in spelled_generators(40):
        rules, native = generator.policy(depth=1)
        hyperscan = build(rules, generator.decode, engine="hyperscan")
        for text in samples(generator):
            expected = outcome(native, text)
            assert outcome(hyperscan, text) == expected, f"{rules=} {text=} {generator.meaning}"
            findings += len(expected[0])
    assert findings > 200


def test_the_regex_engine_agrees():
    pytest.importorskip("regex")
    findings = 0
    # It searches again with invisible characters in place, and so may find more than the core.
    for generator in spelled_generators(80, open_classes=False, invisibles=False):
        rules = generator.rules(depth=1, actions=("redact", "flag"))
        rules = [rule for rule in rules if is_common(rule)]
        native = build(rules, generator.decode)
        slow = build([rule | {"engine": "regex"} for rule in rules], generator.decode)
        for text in samples(generator):
            expected, case = outcome(native, text), f"{rules=} {text=} {generator.meaning}"
            assert outcome(slow, text) == expected, case
            assert run(slow, generator.cut(text), unit="answer").sent == expected[1], case
            findings += len(expected[0])
    assert findings > 200


def is_common(rule):
    """The engines differ on `$` and on shorter matches for a checksum, with or without decoding.

    Boundaries have examples of their own, in `test_decoding_rules.py`: the regex engine cannot
    read one mark as a boundary and the next as absent.
    """
    pattern = rule.get("pattern")
    return pattern and "validate" not in rule and not re.search(r"\$\Z|\\b|\(\?<?!", pattern)
