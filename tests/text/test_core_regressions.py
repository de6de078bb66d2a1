"""Corners of the core: odd spellings, a scanner's spans, and what counts as held."""

import json

import pytest
from holdback import Limits, Policy, PolicyError, Rule, TextGuard, Withheld, _core

MIB = 1 << 20


def redacting(pattern, **keys):
    return Policy([Rule("r", pattern=pattern, action="redact", replacement="#", **keys)])


def session(policy, *, gated=False, max_held_bytes=32 * MIB, **options):
    limits = Limits(max_held_bytes=max_held_bytes)
    return _core.Session(_core.Options(policy._compiled, limits=limits, **options), gated=gated)


@pytest.mark.parametrize(
    "term",
    [
        pytest.param("\u0645\u064f\u062d\u064e\u0645\u0651\u064e\u062f", id="shadda first"),
        pytest.param("\u05e9\u05c1\u05b8\u05dc\u05d5\u05b9\u05dd", id="shin dot first"),
        pytest.param("Vi\u00ea\u0323t", id="half composed"),
        pytest.param("\u0398\u03c1\u1fb4\u03ba\u03b7", id="iota subscript"),
        pytest.param("\u0f40\u0f73", id="never composed"),
    ],
)
def test_a_term_matches_as_it_was_written(term):
    found = Policy([Rule("r", terms=[term])]).scan(f"x {term} y")
    assert [(finding.start, finding.end) for finding in found] == [(2, 2 + len(term))]


@pytest.mark.parametrize("word", ["true", "false", "null"])
def test_a_scanner_can_redact_a_json_word(word):
    stream = session(Policy([]), gated=True, unit="record")
    stream.push(f'{{"positive":{word}}}')
    record = stream.next_pending()
    start = record.text.index(word)
    sent = stream.commit(record.number, [(start, start + len(word), "#")])
    assert json.loads(sent) == {"positive": "#"}


@pytest.mark.parametrize("gap", [1, 5, 3000])
def test_invisible_characters_after_a_card_and_its_expiry(gap):
    tail = " 12" + "\u00ad" * gap + " x"
    policy = redacting(r"[0-9](?: ?[0-9]){12,18}(?![0-9])", validate="luhn")
    assert policy.redact("4111 1111 1111 1111" + tail) == "#" + tail


@pytest.mark.parametrize(
    ("unit", "gated", "piece"),
    [("sentence", True, "\n"), ("record", True, "2\n"), ("answer", False, "1")],
)
def test_waiting_units_and_edits_count_as_held(unit, gated, piece):
    stream = session(redacting("1"), gated=gated, unit=unit, max_held_bytes=MIB)
    stream.push(piece * (MIB // 4))
    assert stream.reason == "too_large"


def test_text_that_a_sentence_boundary_pins_counts_as_held():
    stream = session(
        Policy([]), unit="sentence", sentence_boundary=r'"[^"]*"|\n', max_held_bytes=10_000
    )
    stream.push('"')
    for _ in range(100):
        stream.push("word " * 200)
    assert stream.reason == "too_large"


@pytest.mark.parametrize("category", ["Lo", "Lm"])
def test_a_category_without_ascii_letters_does_not_fold_to_them(category):
    assert redacting(rf"\p{{{category}}}+").scan("banana boat") == []
    assert redacting(rf"k=\P{{{category}}}+").redact("k=password") == "#"


def test_a_range_does_not_fold_because_its_two_ends_do():
    assert redacting("[\u3000-\uff9f]+").scan("hello123") == []
    assert redacting("k=[^\u00a0-\uff5e]+").redact("k=password") == "#"
    assert redacting("[\uff10-\uff19]+").redact("a12") == "a#"


@pytest.mark.parametrize("keys", [{"pattern": "a\ud800"}, {"terms": ["a\ud800"]}])
def test_a_surrogate_in_a_rule_is_a_policy_error(keys):
    with pytest.raises(PolicyError, match="'odd'"):
        Policy([Rule("odd", **keys)])


def test_scan_reads_a_surrogate_pair_as_redact_does():
    policy, text = Policy([Rule("r", pattern="abc")]), "a\ud835\udc1bc"
    with pytest.raises(Withheld, match="blocked"):
        policy.redact(text)
    assert [(finding.start, finding.end) for finding in policy.scan(text)] == [(0, 4)]


@pytest.mark.parametrize("frame", ["{}_ ", "key-{} ", "a/{}/b ", "{}+ "])
def test_a_hex_run_is_decoded_beside_the_characters_of_base64(frame):
    rule = Rule("word", pattern="nightjar", action="redact", replacement="#")
    guard = TextGuard(Policy([rule], decode=["hex", "base64"]))
    assert guard.push(frame.format(b"nightjar".hex())) + guard.finish() == frame.format("#")


@pytest.mark.parametrize("spaces_too", [r"[\S ]", r"(?:[ c]|\S)", r"[ \t\S]"])
def test_a_class_of_all_but_some_white_space_keeps_the_space_that_it_names(spaces_too):
    policy = Policy([Rule("r", pattern=f"key: (?P<value>{spaces_too}+)", action="redact")])
    assert policy.redact("key: two words\xa0more\nrest") == "key: [REDACTED:r]\nrest"
