"""Rules that count words after a cue, or look far back, in texts on both sides of their bounds."""

import random

import pytest
from holdback import Policy, Rule, TextGuard
from random_cases import SCALE, build
from text_runs import check_streams, check_whole, run

PIECES = ["cue ", "cue ", "ab ", "b ", "abba ", "é ", "12 ", "7", "777 ", ". ", "\n"]
RUNS = ["a" * 140, "7" * 300, "cue b " * 90, "7" * 4200, "." * 300]


def counted_rule(rng):
    letters, words = rng.randint(1, 7), rng.randint(1, 9)
    lazy = rng.choice(["", "?"])
    value = rng.choice(["[0-9]{2,8}", "[0-9]+", r"[^.\n]+?7", "(?:[0-9]{1,6} ){1,5}"])
    between = f"(?: [a-zé]{{1,{letters}}}){{{rng.randint(0, 1)},{words}}}{lazy}"
    return {"id": "r", "pattern": f"cue{between} (?P<value>{value})", "action": "redact"}


def in_chunks(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def test_counted_context_agrees_with_the_reference():
    with_findings = 0
    for seed in range(120 * SCALE):
        rng = random.Random(seed)
        rules = [counted_rule(rng)]
        policy = build(rules, cache_bytes=rng.choice([64 << 10, 8 << 20]))
        text = "".join(rng.choice(RUNS if rng.random() < 0.01 else PIECES) for _ in range(300))
        check_whole(policy, rules, text)
        check_streams(policy, rules, text, [in_chunks(text, size) for size in (3, 70, 300, 700)])
        with_findings += bool(policy.scan(text))
    assert with_findings > 100 * SCALE


@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize("filler", ["x", "é"])
def test_a_mark_counts_for_as_long_as_optional_context_can_reach_it(size, filler):
    # Only the decoded reading, which does not see the mark, can find the number.
    pattern = r"[\s\S]{0,24}?(?P<value>[0-9]{4})"
    policy = Policy([Rule("pin", pattern=pattern, allow_match=["`"], action="redact")])
    for distance in range(40):
        text = f"`{filler * distance} 1234 and on"
        expected = text.replace("1234", "[REDACTED:pin]")
        assert run(policy, in_chunks(text, size)).sent == expected == policy.redact(text)


@pytest.mark.parametrize("distance", range(8, 24))
def test_what_is_held_after_a_mark_does_not_depend_on_the_cache(distance):
    pattern = r"[\s\S]{0,20}?secret(?P<value>[0-9]+)"
    policy = Policy([Rule("r", pattern=pattern, action="redact")])
    chunks = ["**a** secre", "!" + "." * distance, "<b"]
    cold, warm = (list(map(TextGuard(policy).push, chunks)) for _ in range(2))
    assert cold == warm
