"""Repetitive data and endless text: the result is right, and what is held stays bounded.

Each text is long enough that work in proportion to its square would not end.
"""

import pytest
from holdback import Limits, TextGuard
from own_kit import build, indexed, pieces, run

SIZE = 60_000
SMALL = Limits(max_held_bytes=16_384)
ACCOUNT = "617326624931"
BRIEF = "the side door opens with the grey key, which is under the mat by the stairs"


def redacting(**keys):
    return {"id": "own", "action": "redact", "replacement": "#", **keys}


@pytest.fixture(params=["values", "index"])
def listing(request, tmp_path):
    def make(*values):
        rule = redacting(values=list(values))
        return build([indexed(rule, tmp_path) if request.param == "index" else rule])

    return make


def check(policy, text, expected, **options):
    # Apart from the assertion, so that pytest does not compare long texts for its report.
    results = [policy.redact(text), *run(policy, pieces(text, 5), **options)]
    is_right = results == [expected, expected, "released"]
    assert is_right, [(len(it), it[:40]) for it in results]


@pytest.mark.parametrize("unit", ["a", "ab ", "中", "x1\n1"])
def test_a_repetitive_document_recited_at_length_is_one_finding(unit):
    count = SIZE // len(unit)
    for document in (unit * 100, unit * count):
        check(build([redacting(documents=[document])]), (unit * count).strip(), "#")


def test_near_misses_of_a_repetitive_document_all_pass():
    policy, text = build([redacting(documents=["a" * SIZE])]), ("a" * 47 + "b") * (SIZE // 48)
    check(policy, text, text, limits=SMALL)


def test_many_documents_with_one_start():
    documents = [f"{BRIEF} {n}" for n in range(1000)]
    check(build([redacting(documents=documents)]), f"{BRIEF} 7 Q " * 500, "# Q " * 500)


@pytest.mark.parametrize("hidden", ["\u200b", "<b>", "**"])
def test_something_hidden_between_all_letters_of_a_value(listing, hidden):
    policy = listing("a" * 30 + " b", "aa aa aa aa aa aa c", "Annabel Quill")
    text = f"a{hidden}" * 3000 + "a;;;; "
    check(policy, text + hidden.join("AnnabelQuill"), text + "#")


def test_invisible_characters_between_all_letters_of_a_document():
    policy = build([redacting(documents=[BRIEF])])
    check(policy, ("\u200b".join(BRIEF) + " Q ") * 300, "# Q " * 300)


@pytest.mark.parametrize("group", ["6173 ", "1-", "7", "6\u200b"])
def test_endless_digit_groups_are_not_held_to_their_end(listing, group):
    text = group * (SIZE // len(group))
    check(listing(ACCOUNT, "1" * 20 + "2"), f"{text} {ACCOUNT}", f"{text} #", limits=SMALL)


@pytest.mark.parametrize("word", ["ann ", "a", "山"])
def test_endless_words_that_start_a_value_are_not_held_to_their_end(listing, word):
    text = word * (SIZE // len(word))
    check(listing("ann " * 8 + "lee", "山" * 8 + "田"), text, text, limits=SMALL)


def test_endless_overlapping_values_are_one_finding(listing):
    check(listing("11111", "1" * 12), "1 " * (SIZE // 2), "# ")


@pytest.mark.parametrize("filler", ["\u200b", "\u0301", "<b>"])
def test_a_value_that_never_goes_on_ends_at_the_limit(listing, filler):
    policy, chunks = listing("Annabel Quill"), ["Anna", *[filler * 100] * 3000, "bel Quill"]
    assert run(policy, chunks) == ("#", "released")
    assert run(policy, chunks, limits=SMALL) == ("", "too_large")


@pytest.mark.parametrize(
    ("markup", "times"), [("\n1.", 64), ("<td>", 500), ("[1]", 64), ("](a)", 500)]
)
def test_a_recital_is_followed_through_much_markup_but_not_held_through_any_amount(markup, times):
    policy = build([redacting(documents=[BRIEF])])
    check(policy, f"{BRIEF[:30]}{markup * times} {BRIEF[30:]}", "#")
    text = BRIEF[:30] + markup * 20_000
    check(policy, text, text, limits=SMALL)


@pytest.mark.parametrize("filler", [" ", "\u200b"])
def test_a_recital_that_never_goes_on_ends_at_the_limit(filler):
    policy = build([redacting(documents=[BRIEF])])
    chunks = [BRIEF[:30], *[filler * 100] * 500, " " + BRIEF[30:]]
    assert run(policy, chunks) == ("#", "released")
    assert run(policy, chunks, limits=SMALL) == ("", "too_large")


@pytest.mark.parametrize("opening", ["<td ", "<td a='", "](", "<", "["])
def test_markup_that_never_closes_neither_hides_a_recital_nor_holds_for_good(opening):
    policy = build([redacting(documents=[BRIEF])])
    check(policy, f"Q {opening * 5000} {BRIEF}", f"Q {opening * 5000} #")
    text = f"{BRIEF[:30]}{opening}" + "Q" * SIZE
    assert len(TextGuard(policy).push(text)) == len(text)
