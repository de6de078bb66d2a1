"""What a match is, by example. Each case holds for the whole text and at every cut."""

import pytest
from holdback import Finding, Policy, Rule
from random_cases import single_cuts
from text_runs import run

CARD = r"\b[0-9](?:[ -]?[0-9]){12,18}\b"
CASE = "CASE-[0-9]{6}"


def redacting(*patterns, **keys):
    """Rule 0 leaves <0>, rule 1 leaves <1>, and so on."""
    kinds = [{"pattern" if isinstance(p, str) else "terms": p} for p in patterns]
    return Policy(
        Rule(f"r{n}", action="redact", replacement=f"<{n}>", **kind, **keys)
        for n, kind in enumerate(kinds)
    )


def check(policy, text, expected):
    assert policy.redact(text) == expected
    for chunks in [*single_cuts(text), list(text)]:
        assert run(policy, chunks)[:2] == (expected, "released"), chunks


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ("ab|abc", "abc", "<0>c"),
        ("abc|ab", "abc abd", "<0> <0>d"),
        ("abcd|bc", "abcd abce", "<0> a<0>e"),
        ("a.*?z", "a-z-z", "<0>-z"),
        ("a.*z", "a-z-z-\nz", "<0>-\nz"),
        ("(ab)*c", "ababc aba", "<0> aba"),
        ("aa", "aaaaa", "<0><0>a"),
        ("^a", "aa\na", "<0>a\na"),
        ("a$", "a\naa", "a\na<0>"),
        ("a$", "a\n", "a\n"),
        ("(?m)^a$", "a\naa\na", "<0>\naa\n<0>"),
        ("(?<![0-9])12(?![0-9])", "12 012 123 12", "<0> 012 123 <0>"),
        (r"\bcat\b", "cat écat caté cat_ cat.", "<0> écat caté cat_ <0>."),
        (r"\d{3}", "١٢٣ 12", "<0> 12"),
        (r"key=(?P<value>\w+);", "key=abc; key=d", "key=<0>; key=d"),
        (r" (?P<value>[0-9]) ", " 1 2 3 ", " <0> <0> <0> "),
    ],
)
def test_patterns(pattern, text, expected):
    check(redacting(pattern), text, expected)


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (CASE, "ＣＡＳＥ－１２３４５６ ｏｋ", "<0> ｏｋ"),
        (CASE, "𝐂𝐀𝐒𝐄-𝟏𝟐𝟑𝟒𝟓𝟔.", "<0>."),
        (CASE, "CASE\u2011123456 CASE\u2212123456 CASE\u2014123456", "<0> <0> CASE\u2014123456"),
        (CASE, "\u200bCA\u00adSE-123\u2060456\u200b.", "\u200b<0>\u200b."),
        (CARD, "4111\u202f1111\u00a01111\u30001111!", "<0>!"),
        (CARD, "卡号是4111111111111111请查收", "卡号是<0>请查收"),
        (rf"\b{CASE}\b", "id\u200bCASE-123456\u200bx", "id\u200b<0>\u200bx"),
        (rf"(?<![a-z]){CASE}", "id\u200bCASE-123456", "id\u200b<0>"),
        ("key[^a-z](?P<value>[0-9]{3})", "key\u200b123", "key\u200b<0>"),
        (f"^{CASE}", "\ufeffCASE-123456", "\ufeff<0>"),
        ("ｋｅｙ[０-９]", "key7", "<0>"),
        ("confidential", "conﬁdential ﬁle", "<0> ﬁle"),
        (["Nightjar"], "Nightjar™", "<0>™"),
        (["Zoë Café"], "ZOË CAFÉ, Zoe\u0308 Cafe\u0301, Zoe Cafe", "<0>, <0>, Zoe Cafe"),
        (["Zoe\u0308"], "Zoë", "<0>"),
    ],
)
def test_folding(pattern, text, expected):
    check(redacting(pattern), text, expected)


@pytest.mark.parametrize("length", [3, 4, 5, 100])
def test_no_run_of_invisible_characters_hides_a_value(length):
    gap = "\u200b" * length
    policy = redacting(rf"\b{CASE}\b", "^top", "(?<=#)[0-9]{2}(?=#)")
    check(policy, f"{gap}top x{gap}CASE{gap}-123456{gap}x", f"{gap}<1> x{gap}<0>{gap}x")
    check(policy, f"#{gap}12{gap}#", f"#{gap}<2>{gap}#")


@pytest.mark.parametrize(
    ("terms", "text", "expected"),
    [
        (["jar"], "JAR jars nightjar (Jar)", "<0> jars nightjar (<0>)"),
        (["Red", "Red Kite"], "red kite, red kites", "<0>, <0> kites"),
        (["Red Kite"], "Red  Kite Red\u00a0Kite", "Red  Kite <0>"),
        (["夜鷹"], "これは夜鷹です", "これは<0>です"),
        (["a.c", "C++"], "abc a.c C++ code", "abc <0> <0> code"),
    ],
)
def test_terms(terms, text, expected):
    check(redacting(terms), text, expected)


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (("cd", "abc"), "<1>ef"),
        (("ab", "abc"), "<1>def"),
        (("abc", "a.c"), "<0>def"),
        (("ab", "cd"), "<0><1>ef"),
        (("de", "ab", "bcd"), "<1>f"),
        (("bc", "abcde"), "<1>f"),
    ],
)
def test_overlapping_redactions_merge_and_touching_ones_do_not(patterns, expected):
    check(redacting(*patterns), "abcdef", expected)


def test_a_block_wins_over_a_redaction_around_it():
    policy = Policy([Rule("wide", pattern="a[a-z]*", action="redact"), Rule("in", pattern="xy")])
    for chunks in single_cuts("1 abxyz 2"):
        sent, reason, _ = run(policy, chunks)
        assert reason == "blocked"
        assert "1 ".startswith(sent)


def test_a_failed_checksum_tries_shorter_matches_then_later_starts():
    policy = redacting(CARD, validate="luhn")
    check(policy, "4111 1111 1111 1111 12 27", "<0> 12 27")
    check(policy, "7 4111 1111 1111 1111.", "7 <0>.")
    check(policy, "4111 1111 1111 1112.", "4111 1111 1111 1112.")


def test_allow_is_searched_in_the_value():
    policy = redacting("test:(?P<value>[a-z]+)", allow=["test", "^x+$"])
    check(policy, "test:abc test:atests test:xx test:xy", "test:<0> test:atests test:xx test:<0>")


def test_entropy_below_the_minimum_discards():
    check(redacting("[a-z]{4}", min_entropy=2), "aaaa aabc abcd", "aaaa aabc <0>")


def test_findings_have_offsets_into_the_original_str():
    policy = Policy([Rule("case", pattern=CASE), Rule("word", terms=["ﬁne"], action="flag")])
    assert policy.scan("😀 fine\u200b ＣASE-123\u200b456") == [
        Finding("word", 2, 6, "flag"),
        Finding("case", 8, 20, "block"),
    ]
