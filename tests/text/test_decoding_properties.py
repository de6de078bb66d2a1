"""Random rules, and texts full of escapes, marks and JSON, against the reference for decoding."""

import json
import re
from collections import Counter

import pytest
import reference
from holdback import TextGuard
from random_cases import ALPHABETS, build, generators, single_cuts
from reference_decoding import DEFAULT, EVERYTHING, Meaning
from spelled_cases import spelled_generators
from text_runs import check_streams, check_whole, run

every_form = pytest.mark.parametrize("form", ["prose", "json"])


def cases(form, policies, texts=4, decode=None):
    for generator in spelled_generators(policies, decode):
        rules, policy = generator.policy()
        for _ in range(texts):
            yield generator, policy, rules, generator.sample(form)


def test_each_decoding_and_each_depth_decides_some_cases():
    decisive = Counter()
    for generator, _, rules, text in cases("prose", 70, decode=EVERYTHING):
        found = generator.meaning.scan(rules, text)
        decisive[min(len(generator.meaning.readings(text).layers), 5)] += bool(found)
        for name in EVERYTHING:
            decisive[name] += Meaning(set(EVERYTHING) - {name}).scan(rules, text) != found
    assert all(decisive[key] >= 3 for key in (*EVERYTHING, 1, 2, 3, 4, 5)), decisive


def test_findings_fall_in_every_part_of_json():
    zones = set()
    for generator, _, rules, text in cases("json", 100):
        readings = generator.meaning.readings(text)
        zones.update(readings.zones[finding.start] for finding in readings.scan(rules))
    syntaxes = ("text", "punctuation", "scalar")
    assert zones >= {(depth, syntax) for depth in (0, 1) for syntax in syntaxes} | {(2, "text")}


@every_form
def test_scan_and_redact(form):
    for generator, policy, rules, text in cases(form, 150, texts=5):
        check_whole(policy, rules, text, generator.meaning)


@every_form
@pytest.mark.parametrize("unit", ["prefix", "sentence", "answer"])
def test_every_single_cut_and_random_cuts(form, unit):
    for generator, policy, rules, text in cases(form, 80 if unit == "prefix" else 30, texts=3):
        cuttings = [*single_cuts(text), list(text), generator.cut(text), generator.cut(text, 2)]
        check_streams(policy, rules, text, cuttings, unit, generator.meaning)


@every_form
def test_sentences_that_reach_their_length_limit(form):
    for generator, policy, rules, text in cases(form, 40):
        cuttings = [[text], list(text), generator.cut(text)]
        options = {"meaning": generator.meaning, "max_sentence_chars": 4}
        check_streams(policy, rules, text, cuttings, "sentence", **options)


@every_form
def test_immediate_detects_what_the_other_units_prevent(form):
    for generator, policy, rules, text in cases(form, 40):
        clean = generator.meaning.result(rules, text) == (text, False)
        for chunks in ([text], list(text), generator.cut(text)):
            sent, reason, _ = run(policy, chunks, unit="immediate", accept_disclosure=True)
            case = f"{rules=} {chunks=} {generator.meaning}"
            assert reason == ("released" if clean else "blocked"), case
            assert sent == text if clean else text.startswith(sent), case


def is_prose(text):
    return not re.search(r"^\s*[{\[]|```json", text)


def test_each_string_of_a_record_is_decoded_alone():
    for generator in spelled_generators(50):
        rules, policy = generator.policy(actions=("redact", "flag"))
        strings = list(filter(is_prose, (generator.sample("prose") for _ in range(5))))
        line = json.dumps(strings, ensure_ascii=generator.chance(0.5)) + "\n"
        approved = [generator.meaning.result(rules, string)[0] for string in strings]
        for chunks in ([line], list(line), generator.cut(line, 20)):
            sent, reason, _ = run(policy, chunks, unit="record")
            case = f"{rules=} {chunks=} {generator.meaning}"
            assert (reason, json.loads(sent)) == ("released", approved), case


def is_bounded(rule):
    """Whether the reference takes time in proportion to a long text."""
    return "together" not in rule and not re.search(r"[*+]|,\}", rule.get("pattern", ""))


@every_form
@pytest.mark.parametrize(("size", "count"), [(700, 25), (5_000, 6), (70_000, 1)])
def test_long_texts(form, size, count):
    for generator in spelled_generators(count):
        rules = []
        while not rules:
            rules = list(filter(is_bounded, generator.rules(depth=1, actions=("redact", "flag"))))
        policy = build(rules, generator.decode)
        text = generator.stated(lambda: generator.long_sample(form, size))  # noqa: B023
        check_whole(policy, rules, text, generator.meaning)
        cuttings = [[text], *(generator.cut(text, longest) for longest in (40, 600, size // 2))]
        check_streams(policy, rules, text, cuttings, meaning=generator.meaning)


def releases(policy, chunks):
    guard = TextGuard(policy)
    return [*map(guard.push, chunks), guard.finish()]


@pytest.mark.parametrize("alphabet", ALPHABETS)
def test_text_without_a_spelling_leaves_as_early_as_with_the_literal_reading(alphabet):
    for generator in generators(alphabet, 50):
        rules = generator.rules(actions=("redact", "flag"))
        decoding, literal = build(rules, DEFAULT), build(rules)
        for _ in range(4):
            text = generator.text().replace("_", "")
            for chunks in (list(text), generator.cut(text)):
                assert releases(decoding, chunks) == releases(literal, chunks), f"{rules=} {text=}"


def test_nothing_stays_held_once_spellings_and_matches_are_over():
    for generator in spelled_generators(80, DEFAULT):
        rules = list(filter(is_bounded, generator.rules(depth=1, actions=("redact", "flag"))))
        policy = build(rules, DEFAULT)
        # The filler outlasts the longest tag.
        text = generator.sample("prose") + "ZX;" * 180
        guard = TextGuard(policy)
        sent = "".join(map(guard.push, generator.cut(text, 9)))
        assert sent == generator.meaning.result(rules, text)[0], f"{rules=} {text=}"


def prose_cases(policies):
    """With every class, `\\w` too: neither side of these properties needs marks to be stated."""
    for generator in spelled_generators(policies, ()):
        rules, literal = generator.policy()
        texts = [generator.sample("prose") for _ in range(6)]
        yield rules, literal, list(filter(is_prose, texts))


def test_the_literal_reading_of_prose_is_the_plain_reference():
    for rules, literal, texts in prose_cases(60):
        for text in texts:
            check_whole(literal, rules, text)


@pytest.mark.parametrize("decode", [DEFAULT, EVERYTHING], ids=["default", "everything"])
def test_decoding_uncovers_nothing_but_an_escapes_own_characters(decode):
    meaning, covered_literally = Meaning(decode), 0
    for rules, _, texts in prose_cases(80):
        policy = build(rules, decode)
        for text in texts:
            covered = {(f.rule, at) for f in policy.scan(text) for at in range(f.start, f.end)}
            escapes = [it for it in meaning.readings(text).spellings if it.is_escape]
            for rule, start, end, _ in reference.scan(rules, text):
                left = [at for at in range(start, end) if (rule, at) not in covered]
                case = f"{rules=} {text=}"
                assert all(any(it.start <= at < it.end for it in escapes) for at in left), case
                covered_literally += 1
    assert covered_literally > 250
