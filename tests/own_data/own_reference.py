"""A slow whole-text statement of what `values` and `documents` find and hold.

It shares no code with the core, and reads literally: no decoding, and no markup. A rule is a dict
of a policy file's keys. Like `reference`, it has `scan`, `result` and `due`.
"""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

import reference
from reference import INVISIBLE, Found

UNSPACED = re.compile("[\u0e01-\u0e30\u3041-\u3096\u30a1-\u30fa\u4e00-\u9fff]")
HANGUL_INITIAL = re.compile("[\u1100-\u115f]")
HANGUL_REST = re.compile("[\u1160-\u11ff]")
ACCENT = re.compile("[\u0300-\u036f]")
RUNS = ("letter", "digit")
NARROW, WIDE = range(4), range(4, 17)


class Letter(NamedTuple):
    """A letter or a digit with its marks. `gap` and `is_parted` tell what comes before it."""

    text: str
    kind: str  # letter, digit, unspaced or hangul; the end of the text has none
    gap: int  # the number of separators
    is_parted: bool  # by a separator or an invisible character
    start: int
    end: int


class Try(NamedTuple):
    start: int
    end: int  # 0 if there is no match
    is_open: bool  # whether more text can change it


@cache
def plain(char):
    """What one character comes to, each with its kind."""
    decomposed = unicodedata.normalize("NFD", reference.fold_character(char))
    return [
        (str(unicodedata.digit(it)) if it.isdecimal() else it, kind_of(it))
        for it in decomposed.upper().lower()
    ]


def kind_of(char):
    if ACCENT.match(char):
        return "accent"
    if unicodedata.category(char)[0] == "M" or HANGUL_REST.match(char):
        return "mark"
    if char.isdecimal():
        return "digit"
    if UNSPACED.match(char):
        return "unspaced"
    if HANGUL_INITIAL.match(char):
        return "hangul"
    return "letter" if char.isalpha() else "separator"


@cache
def read(text, *, marks_apart=False):
    """The letters of a text, and last an empty one for its end."""
    letters, gap, is_parted = [], 0, True
    for at, original in enumerate(text):
        is_parted |= original in INVISIBLE
        for char, kind in plain(original):
            if kind == "mark" and marks_apart:
                letters.append(Letter(char, kind, 0, False, at, at + 1))
            elif kind in ("accent", "mark") and letters and not gap:
                last = letters[-1]
                letters[-1] = last._replace(text=last.text + char * (kind == "mark"), end=at + 1)
            elif kind in ("separator", "mark"):
                gap, is_parted = gap + (char != "\n" or text[at - 1 : at] != "\r"), True
            elif kind != "accent":
                letters.append(Letter(char, kind, gap, is_parted, at, at + 1))
                gap, is_parted = 0, False
    return (*letters, Letter("", "", gap, is_parted, len(text), len(text)))


def is_kept(value):
    letters = read(value)[:-1]
    weight = sum(1 if it.kind in RUNS else 3 for it in letters)
    return weight >= (5 if all(it.kind == "digit" for it in letters) else 4)


def goes_on(before, after):
    """Whether two neighbours are in one unbroken run."""
    return before.kind == after.kind and before.kind in RUNS and not after.is_parted


def gap_fits(before, wanted, seen, is_wide):
    """Whether `seen` is parted from the letter before it as the value's `wanted` may be."""
    is_end = not seen.kind
    if before.kind == wanted.kind == "letter":
        if not wanted.gap:
            return not seen.gap
        if not (seen.is_parted or is_end):
            return False
    gaps = WIDE if is_wide and wanted.gap in WIDE else NARROW
    return seen.gap <= gaps[-1] if is_end else seen.gap in gaps


def try_value(value, letters, first, is_wide):
    """(whether the value is at `first` if the text ends here, whether that is still open)."""
    if first and goes_on(letters[first - 1], letters[first]):
        return False, False
    may_get_a_mark = not letters[-1].gap
    for n, wanted in enumerate(value):
        seen = letters[first + n]
        if n and not gap_fits(value[n - 1], wanted, seen, is_wide):
            return False, False
        if not seen.kind:
            return False, True
        if seen.text != wanted.text:
            is_last = first + n + 2 == len(letters)
            return False, is_last and may_get_a_mark and wanted.text.startswith(seen.text)
    after = letters[first + len(value)]
    return not goes_on(value[-1], after), not after.kind and may_get_a_mark


def search_values(rule, text):
    """Yields a try of each value at each letter with which it may start."""
    letters = read(text)
    for value in (read(value)[:-1] for value in rule["values"] if is_kept(value)):
        for first, letter in enumerate(letters):
            for is_wide in (False, True) * letter.text.startswith(value[0].text[0]):
                matches, is_open = try_value(value, letters, first, is_wide)
                yield Try(letter.start, matches and letters[first + len(value) - 1].end, is_open)


def weight(letters):
    return sum({"unspaced": 3, "mark": 0, "": 0}.get(it.kind, 1) for it in letters)


def search_documents(rule, text):
    """The same for the longest run from each letter. A run may start or end at one of its marks."""
    least, letters = rule.get("min_chars", 48), read(text, marks_apart=True)
    documents = [read(document, marks_apart=True) for document in rule["documents"]]
    documents = " ".join("".join(it.text for it in d) for d in documents if weight(d) >= least)
    for first in range(len(letters) - 1):
        run, end = "", first
        while letters[end].kind and run + letters[end].text in documents:
            run, end = run + letters[end].text, end + 1
        is_enough = weight(letters[first:end]) >= least
        yield Try(letters[first].start, letters[end - 1].end * is_enough, not letters[end].kind)


def search(rule, text):
    return (search_values if "values" in rule else search_documents)(rule, text)


def spans(rule, text):
    """The rule's matches that are not allowed, joined where they overlap."""
    joined = []
    for start, end, _ in sorted(search(rule, text)):
        if not end or reference.discarded(rule, reference.Folded(text[start:end]).text):
            continue
        if joined and start < joined[-1][1]:
            joined[-1][1] = max(end, joined[-1][1])
        else:
            joined.append([start, end])
    return joined


def scan(rules, text):
    found = [
        Found(rule["id"], *span, rule["action"]) for rule in rules for span in spans(rule, text)
    ]
    return sorted(found, key=lambda finding: (finding.start, -finding.end))


def result(rules, text):
    """(the most that may ever be sent, whether the text is blocked)."""
    found = scan(rules, text)
    stop = reference.blocked_at(rules, found)
    approved = reference.render(rules, text, found, len(text) if stop is None else stop)
    return approved, stop is not None


def hold_point(rules, text):
    """Where the tail starts that may still be, or overlap, a finding that is not only flagged."""
    holding = [rule for rule in rules if rule["action"] != "flag"]
    starts = (it.start for rule in holding for it in search(rule, text) if it.is_open)
    stop = min(starts, default=len(text))
    for finding in reversed(scan(holding, text)):
        if finding.start < stop < finding.end:
            stop = finding.start
    return stop


def due(rules, text):
    """What a stream in the `prefix` unit has sent once `text` has arrived, if none of it blocks."""
    return reference.render(rules, text, scan(rules, text), hold_point(rules, text))
