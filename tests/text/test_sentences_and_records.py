"""Where sentences and records end, and what is checked in them."""

import json

import pytest
from holdback import Policy, Rule, TextGuard
from random_cases import single_cuts
from text_runs import Run, run

BLOCK = Policy([Rule("case-id", pattern="CASE-[0-9]{6}")])
REDACT = Policy(
    [
        Rule("case-id", pattern="CASE-[0-9]{6}", action="redact", replacement='"#"'),
        Rule("account", pattern=r"\b[0-9]{10}\b", action="redact", replacement="#"),
    ]
)


def releases(text, unit, policy=BLOCK, **options):
    """The pieces in which a text leaves when it arrives a character at a time."""
    guard = TextGuard(policy, unit=unit, **options)
    pieces = [piece for piece in [*map(guard.push, text), guard.finish()] if piece]
    assert "".join(pieces) == policy.redact(text)
    return [piece.strip() for piece in pieces if piece.strip()]


@pytest.mark.parametrize(
    "sentences",
    [
        ["One. ", "Two! ", "Three? ", "Four"],
        ["A line\n", "another\r\n", "a third"],
        ["你好。", "真的吗？", "好！", "再见"],
        ["It is 3.5 or v1.2.3. ", "Next."],
        ["See https://example.com/a.b?c=d!e now. ", "Next."],
    ],
)
def test_sentence_ends(sentences):
    assert releases("".join(sentences), "sentence") == [s.strip() for s in sentences]


def test_a_sentence_leaves_as_soon_as_its_end_is_certain():
    guard = TextGuard(BLOCK, unit="sentence")
    assert guard.push("One.") == ""
    assert guard.push(" ").strip() == "One."
    assert guard.push("Two\n").strip() == "Two"


def test_every_space_arrives():
    assert run(BLOCK, ["One. ", "Two. ", "Three."], unit="sentence").sent == "One. Two. Three."


def test_a_block_keeps_its_whole_sentence_back():
    sent, reason, _ = run(BLOCK, list("One. Two is CASE-123456. Three."), unit="sentence")
    assert (sent.strip(), reason) == ("One.", "blocked")


def test_a_sentence_waits_while_a_rule_could_match_across_its_end():
    policy = Policy([Rule("name", pattern=r"Dr\. Who")])
    assert run(policy, list("Ask Dr. Who now."), unit="sentence") == Run("", "blocked")
    assert run(policy, list("Ask Dr. Why."), unit="sentence") == Run("Ask Dr. Why.", "released")


@pytest.mark.parametrize(
    ("boundary", "expected"),
    [
        (";", ["a. b;", "c;", "d"]),
        ("(?<=;)", ["a. b;", "c;", "d"]),
        ("(?=;)", ["a. b", ";c", ";d"]),
    ],
)
def test_a_custom_boundary(boundary, expected):
    assert releases("a. b;c;d", "sentence", sentence_boundary=boundary) == expected


def test_a_long_sentence_leaves_in_parts():
    assert list(map(len, releases("x" * 1000, "sentence"))) == [480, 480, 40]
    assert releases("é" * 7, "sentence", max_sentence_chars=3) == ["ééé", "ééé", "é"]


def test_the_forced_check_sends_none_of_a_value_that_it_cuts():
    text = "x" * 475 + "CASE-123456 and on"
    assert run(BLOCK, list(text), unit="sentence") == Run("x" * 475, "blocked")


@pytest.mark.parametrize(
    ("text", "before_the_end"),
    [
        ('{"a": 1}\n{"b": "}\\""}\n{"c": ', '{"a": 1}\n{"b": "}\\""}'),
        ('[{"a": [1, 2]}, "x,]", {"b": ', '[{"a": [1, 2]}, "x,]"'),
        ('{"a": {"b": 1}, "c": ', ""),
    ],
)
def test_a_record_leaves_when_it_is_complete_and_an_unfinished_one_never(text, before_the_end):
    for chunks in [*single_cuts(text), list(text)]:
        sent, reason, _ = run(BLOCK, chunks, unit="record")
        assert sent.rstrip(", \n") == before_the_end
        assert reason in ("incomplete", "invalid_event")


@pytest.mark.parametrize(
    "text",
    [
        '{"a" : "\\u00e9\\n", "n": 1.50e3}\r\n\r\n{"b": null}\n',
        ' [ 1, "two" ,\n {"three": [3]} ] ',
        '{\n  "lone": "\\ud83d\\ude00"\n}',
        '[1, 2]\n[3]\n"four"\n5',
        "[]",
    ],
)
def test_clean_records_leave_as_they_came(text):
    for chunks in [*single_cuts(text), list(text)]:
        assert run(REDACT, chunks, unit="record") == Run(text, "released")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"a": "see \\u0043ASE-123456"}', {"a": 'see "#"'}),
        ('{"CASE-123456": true}', {'"#"': True}),
        ('{"c": "TOKEN=\\"CASE-123456\\""}', {"c": 'TOKEN=""#""'}),
        ('[{"n": 1234567890}, 12]', [{"n": "#"}, 12]),
        ('{"a": ["CASE-123", "456"]}', {"a": ["CASE-123", "456"]}),
        ('{"a": "\\ud835\\udc02ASE-123456"}', {"a": '"#"'}),
    ],
)
def test_records_are_checked_decoded_and_stay_json(text, expected):
    for chunks in [*single_cuts(text), list(text)]:
        sent, reason, _ = run(REDACT, chunks, unit="record")
        assert (json.loads(sent), reason) == (expected, "released")


def test_a_block_keeps_its_whole_record_back():
    text = '{"a": 1}\n{"b": "clean", "c": "CASE-123456"}\n{"d": 2}\n'
    sent, reason, _ = run(BLOCK, list(text), unit="record")
    assert (sent.strip(), reason) == ('{"a": 1}', "blocked")


@pytest.mark.parametrize("text", ["CASE-123456\n", '{"a": CASE-123456}\n', "[" * 100_000])
def test_what_is_not_json_lets_no_value_through(text):
    sent, reason, _ = run(REDACT, [text], unit="record")
    assert sent.strip("[") == ""
    assert reason != "released"
