"""Random rules, texts and cuts against the whole-text reference."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import reference
from random_cases import ALPHABETS, build, generators, partitions, single_cuts
from text_runs import check_no_wait, check_streams, check_whole, run

every_alphabet = pytest.mark.parametrize("alphabet", ALPHABETS)
# On a long text, the reference can backtrack through one of these for hours.
NESTED_REPEAT = re.compile(r"(?<![(\\])[?*+}][^()]*\)(?:[*+]|\{\d+,\})")


def cases(alphabet, policies, texts=5):
    for generator in generators(alphabet, policies):
        rules = generator.rules()
        policy = build(rules)
        for _ in range(texts):
            yield generator, policy, rules, generator.text()


@every_alphabet
def test_the_cases_have_every_outcome(alphabet):
    outcomes = []
    for _, _, rules, text in cases(alphabet, 60):
        approved, blocked = reference.result(rules, text)
        outcomes.append("blocked" if blocked else "clean" if approved == text else "redacted")
    assert min(map(outcomes.count, ["blocked", "clean", "redacted"])) > len(outcomes) / 20


@every_alphabet
def test_scan_and_redact(alphabet):
    for _, policy, rules, text in cases(alphabet, 200, texts=10):
        check_whole(policy, rules, text)


@every_alphabet
@pytest.mark.parametrize("unit", ["prefix", "sentence", "answer"])
def test_every_single_cut_and_random_cuts(alphabet, unit):
    for generator, policy, rules, text in cases(alphabet, 150 if unit == "prefix" else 50):
        cuttings = [*single_cuts(text), list(text), generator.cut(text), generator.cut(text, 2)]
        check_streams(policy, rules, text, cuttings, unit)


@every_alphabet
def test_sentences_that_reach_their_length_limit(alphabet):
    for generator, policy, rules, text in cases(alphabet, 50):
        cuttings = [[text], list(text), generator.cut(text)]
        check_streams(policy, rules, text, cuttings, "sentence", max_sentence_chars=4)


@every_alphabet
def test_every_partition_of_short_texts(alphabet):
    for _, policy, rules, text in cases(alphabet, 60, texts=3):
        check_streams(policy, rules, text[:8], partitions(text[:8]))


@every_alphabet
def test_text_that_can_no_longer_match_is_not_held(alphabet):
    for generator, policy, rules, text in cases(alphabet, 100, texts=3):
        check_no_wait(policy, rules, text)
        check_no_wait(policy, rules, generator.cut(text))


@every_alphabet
def test_records_are_approved_value_by_value(alphabet):
    for generator, policy, rules, _ in cases(alphabet, 80, texts=2):
        records = [(generator.text(), generator.text(), generator.text()) for _ in range(3)]
        escape = generator.chance(0.5)
        lines = "".join(json.dumps({k: [a, b]}, ensure_ascii=escape) + "\n" for k, a, b in records)

        approved, found = [], []
        for record in records:
            found += [finding for text in record for finding in reference.scan(rules, text)]
            if reference.blocked_at(rules, found) is not None:
                break
            key, *values = (reference.result(rules, text)[0] for text in record)
            approved.append({key: values})

        for chunks in ([lines], list(lines), generator.cut(lines, 20)):
            sent, reason, _ = run(policy, chunks, unit="record")
            received = [json.loads(line) for line in sent.split("\n") if line]
            case = f"{rules=} {chunks=}"
            if len(approved) == len(records):
                assert (reason, received) == ("released", approved), case
            else:
                assert (reason, received) == ("blocked", approved[: len(received)]), case


@every_alphabet
def test_immediate_detects_what_the_other_units_prevent(alphabet):
    for generator, policy, rules, text in cases(alphabet, 60):
        clean = reference.result(rules, text) == (text, False)
        for chunks in ([text], list(text), generator.cut(text)):
            sent, reason, retract = run(policy, chunks, unit="immediate", accept_disclosure=True)
            case = f"{rules=} {chunks=}"
            if clean:
                assert (sent, reason) == (text, "released"), case
            else:
                assert reason == "blocked", case
                assert text.startswith(sent), case
                assert retract or not sent, case


@every_alphabet
def test_long_matches(alphabet):
    for generator in generators(alphabet, 25):
        rules = generator.rules(depth=0, long=True)
        # An open repeat that fails at the end of a long run takes `re` quadratic time, or worse.
        rules = [rule for rule in rules if not open_repeat(rule) and "together" not in rule]
        policy, text = build(rules), generator.text(12)
        check_whole(policy, rules, text)
        cuttings = [list(text), generator.cut(text), generator.cut(text, 200)]
        check_streams(policy, rules, text, cuttings)
        check_streams(policy, rules, text, cuttings[1:], "sentence")


def open_repeat(rule):
    pattern = rule.get("pattern", "")
    return not pattern.startswith("key=") and any(mark in pattern for mark in ("*", "+", ",}"))


@every_alphabet
@pytest.mark.parametrize(("size", "count"), [(600, 40), (5_000, 12), (100_000, 3)])
def test_long_texts(alphabet, size, count):
    for generator in generators(alphabet, count):
        rules = generator.rules(depth=1, actions=("redact", "redact", "flag"))
        rules = [r for r in rules if "together" not in r and not spans_filler(r)]
        rules = [r for r in rules if not NESTED_REPEAT.search(r.get("pattern", ""))]
        policy, text = build(rules), generator.long_text(size)
        check_whole(policy, rules, text)
        cuttings = [[text], generator.cut(text, 40), generator.cut(text, size // 2)]
        check_streams(policy, rules, text, cuttings)


def spans_filler(rule):
    """Whether a failed attempt could run to the end of the text from every start."""
    pattern = rule.get("pattern", "").replace(r"\.", "")
    return open_repeat(rule) and any(mark in pattern for mark in (".", "[^", r"\S", r"\D"))


def crowded_rules(generator):
    """Random rules beside one that has thousands of states."""
    rules = generator.rules(depth=1, actions=("redact", "flag"))
    rules = [r for r in rules if "together" not in r and not spans_filler(r)]
    return [*rules, {"id": "states", "action": "redact", "pattern": "a[ab]{11}c"}]


def crowded_text(generator):
    runs = ("".join(generator.rng.choices("aaaabbbbc", k=14)) for _ in range(25))
    return "".join(f"{letters}, {generator.text()}, " for letters in runs)


@every_alphabet
def test_a_cache_that_keeps_rolling_over(alphabet):
    for generator in generators(alphabet, 15):
        rules = crowded_rules(generator)
        policy = build(rules, cache_bytes=4096)
        for _ in range(3):
            text = crowded_text(generator)
            check_whole(policy, rules, text)
            check_streams(policy, rules, text, [list(text), generator.cut(text, 30)])
        check_no_wait(policy, rules, generator.cut(text[:80]))
        _, roll_overs = policy._compiled.cache_usage()
        assert roll_overs > 3


@pytest.mark.parametrize("cache_bytes", [None, 4096])
def test_threads_share_a_policy(cache_bytes):
    for generator in generators("unicode", 3):
        rules = crowded_rules(generator)
        policy = build(rules, cache_bytes=cache_bytes)
        # Long enough for a scan to release the GIL.
        texts = ["".join(crowded_text(generator) for _ in range(30)) for _ in range(4)]
        jobs = [(text, generator.cut(text, longest)) for text in texts for longest in (9, 20_000)]

        def both_ways(job, policy=policy):
            return policy.redact(job[0]), run(policy, job[1]).sent

        expected = {text: reference.result(rules, text)[0] for text in texts}
        with ThreadPoolExecutor(4) as pool:
            for (text, _), results in zip(jobs, pool.map(both_ways, jobs), strict=True):
                assert results == (expected[text], expected[text]), f"{rules=}"
