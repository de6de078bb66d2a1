"""TextGuard's guarantees in the prefix, answer and immediate units, and its limits."""

import pytest
from holdback import Limits, Policy, Rule, TextGuard, Withheld
from random_cases import single_cuts
from text_runs import Run, run

PREVENTING_UNITS = ["prefix", "sentence", "answer"]
BLOCK = Policy([Rule("case-id", pattern="CASE-[0-9]{6}")])


def redacting(*patterns):
    return Policy(
        Rule(f"r{n}", pattern=p, action="redact", replacement="#") for n, p in enumerate(patterns)
    )


REDACT = redacting("CASE-[0-9]{6}")


def pushes(policy, chunks, **options):
    """What each chunk releases, then what the end does."""
    guard = TextGuard(policy, **options)
    return [*map(guard.push, chunks), guard.finish()]


def test_the_same_result_at_all_23_cuts():
    text = "Case CASE-123456 ready."
    cuttings = [*single_cuts(text), list(text)]
    assert len(text) == 23
    for chunks in cuttings:
        assert run(REDACT, chunks) == Run("Case # ready.", "released")
        sent, reason, retract = run(BLOCK, chunks)
        assert (reason, retract) == ("blocked", False)
        assert "Case ".startswith(sent)


def test_failure_repeats_and_holds_no_text():
    guard = TextGuard(BLOCK)
    assert (guard.push("Case CASE-12"), guard.reason) == ("Case ", None)
    for call in (lambda: guard.push("3456 ready."), lambda: guard.push("clean"), guard.finish):
        with pytest.raises(Withheld) as raised:
            call()
        assert raised.value.reason == guard.reason == "blocked"
        assert "CASE" not in f"{raised.value} {raised.value!r} {guard!r}"


def test_a_finished_guard_takes_no_more():
    guard = TextGuard(BLOCK)
    assert (guard.finish(), guard.reason) == ("", "released")
    with pytest.raises((RuntimeError, Withheld)):
        guard.push("more")


@pytest.mark.parametrize("chunk", [b"bytes", None, 7])
def test_only_str_is_taken(chunk):
    with pytest.raises(TypeError):
        TextGuard(BLOCK).push(chunk)


@pytest.mark.parametrize("unit", PREVENTING_UNITS)
@pytest.mark.parametrize(
    ("patterns", "text", "expected"),
    [
        ([r"[a-z.]+@[a-z]+\.[a-z]+"], "To jane.doe@acme.io, now", "To #, now"),
        (["tok_[a-z]{80}"], f"A tok_{'q' * 80}!", "A #!"),
        (["sk-[a-z]{20,}"], f"A sk-{'q' * 50}!", "A #!"),
        (["(?:[0-9]{4} ){3}[0-9]{4}", r"1111\n[0-9]{2}"], "4111 1111 1111 1111\n5", "#\n5"),
        ([r"(?s)BEGIN.*?(?:END|\z)"], "A BEGIN\nkey.\nmore", "A #"),
    ],
)
def test_known_leaks(unit, patterns, text, expected):
    policy = redacting(*patterns)
    for chunks in [*single_cuts(text), list(text)]:
        assert run(policy, chunks, unit=unit) == Run(expected, "released")


@pytest.mark.parametrize(
    ("pattern", "chunks", "expected"),
    [
        ("CASE-[0-9]{6}", ["see CASE-1"], ["see ", "CASE-1"]),
        ("CASE-[0-9]{6}", ["CASE-", "x", "prose" * 200], ["", "CASE-x", "prose" * 200, ""]),
        ("CASE-[0-9]{6}", ["没有", "空格C", "的"], ["没有", "空格", "C的", ""]),
        ("CASE-[0-9]{6}", ["CASE-12CAS", "E-123456"], ["CASE-12", "#", ""]),
        (r"\bkey\b", ["monke", "y key", "s key", "."], ["monke", "y ", "keys ", "#.", ""]),
        ("(ab)*c", ["xab", "ab", "x"], ["x", "", "ababx", ""]),
        ("abcd|bc", ["abc", "x"], ["", "a#x", ""]),
        (r"BEGIN[\s\S]*?END", ["BEGIN a ", "END b", " END"], ["", "# b", " END", ""]),
        ("^secret", ["a ", "secre"], ["a ", "secre", ""]),
        ("sk-[a-z]{3,}", ["sk-abc", "d" * 5000, "!"], ["", "", "#!", ""]),
    ],
)
def test_only_what_could_still_match_waits(pattern, chunks, expected):
    assert pushes(redacting(pattern), chunks) == expected


def test_the_wait_reaches_back_over_a_finding_that_it_would_split():
    assert pushes(redacting("abc", "cde"), ["xabc", "d", "x"]) == ["x", "", "#dx", ""]


def test_a_flag_holds_nothing():
    policy = Policy([Rule("deal", terms=["merger"], action="flag")])
    assert pushes(policy, ["a mer", "ger"]) == ["a mer", "ger", ""]


@pytest.mark.parametrize(
    ("text", "most"),
    [("Nightjar is a merger now", "[x] is a "), ("A merger with Nightjar now", "A merger with ")],
)
def test_the_part_that_completes_a_set_is_never_sent(text, most):
    policy = Policy(
        [
            Rule("codename", terms=["Nightjar"], action="redact", replacement="[x]"),
            Rule("deal", terms=["merger"], action="flag"),
            Rule("leak", together=["codename", "deal"]),
        ]
    )
    assert run(policy, list(text)) == Run(most, "blocked")
    assert run(policy, list("A merger, a merger")) == Run("A merger, a merger", "released")


@pytest.mark.parametrize(
    ("done", "reason"), [("length", "truncated"), ("content_filter", "refused")]
)
@pytest.mark.parametrize(("unit", "sent"), [("prefix", "see "), ("sentence", ""), ("answer", "")])
def test_no_normal_end_no_tail(done, reason, unit, sent):
    assert run(BLOCK, ["see CASE-1"], done=done, unit=unit) == Run(sent, reason)


@pytest.mark.parametrize("unit", PREVENTING_UNITS)
def test_release_truncated_keeps_a_tail_that_may_be_a_cut_off_value(unit):
    outcome = run(BLOCK, ["see CASE-1"], done="length", unit=unit, release_truncated=True)
    assert outcome == Run("see ", "truncated")


def test_an_answer_leaves_only_at_its_end():
    assert pushes(REDACT, ["One. ", "CASE-123456\n"], unit="answer") == ["", "", "One. #\n"]
    assert run(BLOCK, ["One. ", "CASE-123456"], unit="answer") == Run("", "blocked")


@pytest.mark.parametrize("policy", [BLOCK, REDACT])
def test_immediate_sends_at_once_and_asks_for_retraction(policy):
    options = {"unit": "immediate", "accept_disclosure": True}
    assert pushes(policy, ["a CASE-1", "x"], **options) == ["a CASE-1", "x", ""]
    sent, reason, retract = run(policy, ["a CASE-1", "23456 b", "c"], **options)
    assert (sent[:8], reason, retract) == ("a CASE-1", "blocked", True)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"unit": "immediate"}, "accept_disclosure"),
        ({"unit": "word"}, "unit"),
        ({"unit": "sentence", "sentence_boundary": "("}, "sentence_boundary"),
    ],
)
def test_bad_options_fail_at_construction(options, named):
    with pytest.raises(ValueError, match=named):
        TextGuard(BLOCK, **options)


@pytest.mark.parametrize("unit", PREVENTING_UNITS)
def test_a_surrogate_pair_cut_across_deltas_is_one_character(unit):
    assert run(REDACT, ["a\ud83d", "", "\ude00b"], unit=unit) == Run("a😀b", "released")
    # U+1D402 is a bold C.
    assert run(REDACT, ["a \ud835", "\udc02ASE-123456"], unit=unit) == Run("a #", "released")


@pytest.mark.parametrize("half", [chr(0xD83D), chr(0xDE00)], ids=["high", "low"])
def test_half_a_surrogate_pair_lets_no_value_through(half):
    sent, _, _ = run(REDACT, ["a", half, "CASE-123456"])
    assert "123456" not in sent


@pytest.mark.parametrize(
    ("limit", "unit", "at_limit", "beyond"),
    [
        ("max_event_bytes", "prefix", ["é" * 50, "x" * 100], ["é" * 50 + "x"]),
        ("max_total_bytes", "prefix", ["é" * 25, "x" * 50], ["é" * 25, "x" * 51]),
        ("max_held_bytes", "answer", ["é" * 25, "x" * 50], ["é" * 25, "x" * 51]),
        ("max_held_bytes", "prefix", ["sk-", *"a" * 97], ["sk-", *"a" * 98]),
    ],
)
def test_exactly_at_a_limit_passes(limit, unit, at_limit, beyond):
    policy, options = redacting("sk-[a-z]+"), {"unit": unit, "limits": Limits(**{limit: 100})}
    assert run(policy, at_limit, **options) == Run(policy.redact("".join(at_limit)), "released")
    sent, reason, _ = run(policy, beyond, **options)
    assert reason == "too_large"
    assert sent == ("é" * 25 if limit == "max_total_bytes" else "")


def test_released_text_does_not_count_as_held():
    chunks = ["clean CASE-1 "] * 1000
    assert run(BLOCK, chunks, limits=Limits(max_held_bytes=100)) == Run("".join(chunks), "released")


def test_a_pattern_that_ruins_backtrackers_ends():
    text = "a" * 5000 + "b"
    assert run(redacting("(a|aa)+$"), list(text)) == Run(text, "released")


def test_rescanning_ends_the_stream_or_gets_the_right_result():
    """Every `a` is a match, known only once the longer alternative has failed at the very end."""
    sent, reason, _ = run(redacting("a[ab]*c|a"), ["a" * 1000] * 300)
    assert sent.strip("#") == ""
    assert reason == ("released" if len(sent) == 300_000 else "too_large")
