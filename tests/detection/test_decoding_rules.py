"""The `decode` key, and each kind of rule and engine under decoding."""

import json
import random

import pytest
from detection_runs import assert_in_every_unit, cuts, streamed, values
from holdback import Policy, PolicyError, Rule, Withheld
from reference_decoding import DEFAULT, EVERYTHING


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (["percnt"], "percnt.*percent"),
        (["escapes", "rot13"], "rot13"),
        (["Percent"], "Percent"),
        ("percent", "decode.*list"),
        (True, "decode.*list"),
        ([1], "decode"),
        ([["hex"]], "decode"),
    ],
)
def test_a_bad_value_is_named(value, message, tmp_path):
    with pytest.raises(PolicyError, match=message):
        Policy(packs=["pii"], decode=value)
    path = tmp_path / "policy.toml"
    path.write_text(f"packs = ['pii']\ndecode = {json.dumps(value)}\n")
    with pytest.raises(PolicyError, match=rf"policy\.toml.*{message}"):
        Policy.load(path)


def test_decode_is_no_key_of_a_rule(tmp_path):
    path = tmp_path / "policy.toml"
    path.write_text("[[rule]]\nid = 'a'\npattern = 'a+'\ndecode = []\n")
    with pytest.raises(PolicyError, match="decode"):
        Policy.load(path)


def test_a_gitleaks_import_decodes_as_told(tmp_path):
    path = tmp_path / "gitleaks.toml"
    path.write_text("[[rules]]\nid = 'case'\nregex = 'CASE-[0-9]{6}'\n")
    assert values(Policy.from_gitleaks(path), "CASE%2D123456") == ["CASE%2D123456"]
    assert values(Policy.from_gitleaks(path, decode=[]), "CASE%2D123456") == []


def redacting(decode=DEFAULT, **keys):
    return Policy([Rule("r", action="redact", replacement="X", **keys)], decode=decode)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("_Ada Quill_", "_X_"),
        ("__Ada__ *Quill*.", "__X*."),
        ("<em>Ada</em>&nbsp;Qu<wbr>ill", "<em>X"),
        ("?who=ada%20quill", "?who=X"),
        (r'"Hi,\nAda Quill"', r'"Hi,\nX"'),
        ("\x1b[1mAda Quill\x1b[0m", "\x1b[1mX\x1b[0m"),
        (r'["Zo\u00eb", "Zoe\u0308"]', '["X", "X"]'),
        (r"R&amp;D, R\&D", "X, X"),
        (r"CORP\nightjar", r"CORP\X"),
        (r'["CORP\\nightjar"]', r'["CORP\\X"]'),
        ("my_nightjar_id, nightjar%73x", "my_nightjar_id, X%73x"),
    ],
)
def test_terms(text, expected):
    assert_in_every_unit(redacting(terms=["Ada Quill", "nightjar", "Zoë", "R&D"]), text, expected)


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ("%20", "a%20b c", "aXb c"),
        (r"\*\*", "**a**", "XaX"),
        ("&amp;", "a &amp; b", "a X b"),
        ("<b>", "a<b>c", "aXc"),
        (r"\\n", r"a\nb", "aXb"),
        (r"\x1b\[0m", "a\x1b[0mb", "aXb"),
        ("٤", "4٤", "4X"),
        # A replacement takes the whole of a JSON escape.
        ("00e9", r'["caf\u00e9"]', '["cafX"]'),
        ("ude00", r'["a\ud83d\ude00b"]', '["aXb"]'),
        ("n", r'["[\"a\\nb\"]"]', r'["[\"aXb\"]"]'),
    ],
)
def test_a_pattern_for_a_spelling_still_matches(pattern, text, expected):
    assert_in_every_unit(redacting(pattern=pattern), text, expected)


def test_a_value_that_several_readings_find_is_one_finding():
    policy = redacting(pattern="[a-z]+@[a-z]+")
    assert values(policy, r"*a* %41 &lt; \njo@acme") == ["jo@acme"]


def test_findings_that_overlap_inside_an_escape_are_joined_as_in_a_stream():
    policy, text = redacting(pattern="[0-9]{4,}"), r'["\\050\u0030"]'
    assert values(policy, text) == [r"\u0030"]
    assert_in_every_unit(policy, text, policy.redact(text))


def test_a_mark_is_read_both_as_absent_and_as_part_of_the_value():
    rng = random.Random(0)
    for _ in range(100):
        word = "a" + "".join(rng.choices("abc123_*~`", k=6)) + "z"
        policy = redacting(pattern=word.replace("*", r"\*"))
        marks = rng.choices(["", "", "**", "*", "`", "~~", "<i>", "\x1b[m"], k=len(word) - 1)
        text = word[0] + "".join(map(str.__add__, marks, word[1:]))
        for parts in cuts(f"so {text}."):
            assert streamed(policy, parts) == ("so X.", True), (word, parts)


LINKS = redacting(allowed_hosts=["allowed.com"])


@pytest.mark.parametrize(
    "text",
    [
        "https%3A%2F%2Fevil.io%2Fa",
        "https://allowed.com/out?to=https%3A%2F%2Fevil.io",
        "https&colon;&sol;&sol;evil.io",
        r"https\u003a//evil.io",
        "ht**tps**://evil.io",
        "https:<b></b>//evil.io",
        "ht\x1b[0mtps://evil.io",
        "https://allowed.com**.evil.io**",
        "https://allowed.com<b>.evil.io</b>",
        r'{"url": "https:\/\/evil.io\/a"}',
        r'{"html": "<img src=\"\/\/evil.io\/a.png\">"}',
        r'{"md": "![a][1]\n\n[1]: //evil.io/a.png"}',
    ],
)
def test_a_spelled_link_does_not_pass(text):
    redacted = LINKS.redact(text)
    assert "evil" not in redacted
    assert_in_every_unit(LINKS, text, redacted)
    if text.startswith("{"):
        assert json.loads(redacted).keys() == json.loads(text).keys()


@pytest.mark.parametrize(
    "text",
    [
        "https://allowed.com/a%20b?c=1&amp;d=2",
        r"https://allowed.com/a\_b",
        "**https://allowed.com** and `https://allowed.com/a_b`",
        "<b>https://allowed.com</b>",
        "https://allowed.com/login?next=https%3A%2F%2Fallowed.com%2Fhome",
        r'{"url": "https://allowed.com/a\nNext"}',
        r'{"text": "See https://allowed.com\nNext"}',
        r'{"html": "<a href=\"https://allowed.com\">a</a>"}',
        "\x1b[4mhttps://allowed.com/a\x1b[0m",
    ],
)
def test_a_spelled_link_to_an_allowed_host_passes(text):
    assert_in_every_unit(LINKS, text, text)


def deal_policy(decode):
    members = [
        Rule("name", terms=["Project Nightjar"], action="flag"),
        Rule("deal", terms=["merger"], action="flag"),
    ]
    return Policy([*members, Rule("leak", together=["name", "deal"])], decode=decode)


@pytest.mark.parametrize(
    ("before", "last"),
    [
        ("Project **Nightjar** is a ", "m&#101;rger."),
        ("merger of ", "Project%20Nightjar."),
        (r'{"a": "On\nProject Nightjar", "b": "the\t', 'merger"}'),
    ],
)
def test_together_counts_members_in_different_readings(before, last):
    policy, text = deal_policy(DEFAULT), before + last
    assert [f.start for f in policy.scan(text) if f.rule == "leak"] == [len(before)]
    with pytest.raises(Withheld, match="blocked"):
        policy.redact(text)
    for parts in cuts(text):
        sent, released = streamed(policy, parts)
        assert not released
        assert before.startswith(sent)
    assert policy.redact(before) == before
    assert deal_policy([]).redact(text) == text


def test_filters_judge_the_decoded_value():
    policy = redacting(pattern=r"\b[0-9]{4}\b", validate="luhn", allow=["^0000$"])
    assert values(policy, "1%32**3**0, 1%32**3**1, 0%30**0**0") == ["1%32**3**0"]


def with_each_engine(pattern):
    pytest.importorskip("regex")
    return redacting(pattern=pattern), redacting(pattern=pattern, engine="regex")


@pytest.mark.parametrize(
    "text",
    [
        r"id\nCASE_123456",
        "id%20CASE%5F123456",
        "id<b>CASE_123456</b>s",
        "\x1b[1mCASE_123\x1b[0m456",
        "_CASE_123456_",
        "CASE_**123456**",
        "CASE_١٢٣٤٥٦",
        r'{"a": "id\tCASE\u005f123456"}',
        "_CASE_**123456**_",
    ],
)
def test_the_regex_engine_has_the_same_boundaries(text):
    native, slow = with_each_engine(r"\bCASE_[0-9]{6}\b")
    assert slow.scan(text) == native.scan(text) != []


def test_a_terminal_code_is_in_no_class():
    for policy in with_each_engine(r"a[^\x1b]"):
        assert policy.scan("a\x1b[m") == []


def test_hyperscan_agrees_on_spelled_values_of_the_packs():
    pytest.importorskip("hyperscan")
    native, hyperscan = (
        Policy(packs=["pii"], decode=EVERYTHING, engine=engine)
        for engine in ("native", "hyperscan")
    )
    texts = ["jo%40acme.io", "536-**90**-4399", "٥٣٦-٩٠-٤٣٩٩", b"jo@acme.io".hex()]
    for text in [*texts, r'["x\n@pytest.fixture", "\n4111111111111111"]']:
        assert len(native.scan(text)) == 1
        assert hyperscan.scan(text) == native.scan(text)
        assert hyperscan.redact(text) == native.redact(text)


def test_marks_anywhere_in_one_of_many_long_terms():
    generator = random.Random(1)

    def word(length):
        return "".join(generator.choices("abcdefghijklmnopqrstuvwxyz", k=length))

    terms = [f"{word(8)} {word(12)}" for _ in range(1000)]
    policy, filler = redacting(terms=terms), "1, 2; " * 200
    for at, term in enumerate(terms[:21]):
        for mark in "**", "`", "~~", "<b>":
            text = f"{filler}{term[:at]}{mark}{term[at:]}{mark} {filler}"
            assert len(policy.scan(text)) == 1, (at, mark)


@pytest.mark.parametrize("text", ["&#71;__nightjar", "&#71;___nightjar", "a_%5F__nightjar"])
def test_underscores_after_an_escape_are_read_alike_at_every_cut(text):
    policy = redacting(terms=["nightjar"])
    assert_in_every_unit(policy, text, policy.redact(text))
