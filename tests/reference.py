"""A slow whole-text statement of what a policy means, on Python's `re`.

It shares no code with the core. A rule is a dict of a policy file's keys. Patterns keep to the
syntax that `re` and the core have in common, with no flags but `i` and `s`. Where a text
has invisible characters, no class in a pattern may contain one.
"""

import math
import re
import unicodedata
from collections import Counter
from functools import cache
from typing import NamedTuple

INVISIBLE = "\u00ad\u200b\u200c\u200d\u2060\ufeff"
HYPHENS = "\u2010\u2011\u2012\u2013\u2212\ufe63"
UNSPACED = re.compile("[\u0e01-\u0e30\u3041-\u3096\u30a1-\u30fa\u4e00-\u9fff\uac00-\ud7a3]")
FUTURE = "\ue000"  # stands for all the text that has not arrived yet

TOKEN = re.compile(
    r"""(?P<behind> \^ | \\A | \(\?m:\^\) | \(\?<[=!] (?:\[[^]]*\]|\\?.) \) )
      | (?P<ahead> \$ | \\[zbB] | \(\?m:\$\) | \(\?[=!] (?:\[[^]]*\]|\\?.) \) )
      | (?P<structure> \(\?P<value> | \(\?[is]?: | \(\?i\) | [()|*+?] | \{[0-9,]+\} )
      | (?P<set> \[ (?:\\.|[^]])* \] | \\. | \. )
      | (?P<literal> . )""",
    re.VERBOSE | re.DOTALL,
)


class Found(NamedTuple):
    rule: str
    start: int
    end: int
    action: str


@cache
def fold_character(char):
    category = unicodedata.category(char)
    if char in INVISIBLE:
        return ""
    if char in HYPHENS:
        return "-"
    if category == "Zs":
        return " "
    if category[0] == "L" or category == "Nd" or "\uff01" <= char <= "\uff5e":
        return unicodedata.normalize("NFKC", char)
    return char


class Folded:
    """A text as rules see it, with the origin of each character and where any were removed."""

    def __init__(self, original):
        self.text = "".join(map(fold_character, original))
        self.origins, self.gaps = [], set()
        for offset, char in enumerate(original):
            if char in INVISIBLE:
                self.gaps.add(len(self.origins))
            self.origins += [offset] * len(fold_character(char))


def source_of(rule):
    if "pattern" in rule:
        return rule["pattern"]
    spellings = {
        unicodedata.normalize(form, Folded(term).text)
        for term in rule["terms"]
        for form in ("NFC", "NFD")
    }
    longest_first = sorted(spellings, key=lambda term: (-len(term), term))
    return rf"\b(?i:{'|'.join(map(re.escape, longest_first))})\b"


def translate(rule, folded, *, open_ended=False):
    """The rule in `re` syntax, for one text. If `open_ended`, an attempt can take FUTURE."""
    # An assertion that would have held beside a removed character still does.
    at_gap = "|".join(rf"(?<=\A[\s\S]{{{gap}}})" for gap in sorted(folded.gaps)) or "(?!)"
    unspaced = "".join(sorted(set(UNSPACED.findall(folded.text))))
    beside_unspaced = f"(?<=[{unspaced}])|(?=[{unspaced}])" if unspaced else "(?!)"

    def rewrite(token):
        kind, source = token.lastgroup, token[0]
        if kind == "structure":
            return source
        if kind == "literal":
            source = f"(?:{re.escape(fold_character(source))})"
        elif source in ("$", r"\z"):
            source = r"\Z"
        elif source == r"\b":
            source = rf"(?:\b|{beside_unspaced}|(?=\w)(?:{at_gap}))"
        elif source.startswith(("(?<!", "(?!")):
            source = f"(?:{source}|{at_gap})"
        if not open_ended:
            return source
        if kind == "behind":
            return f"(?:(?<={FUTURE})|{source})"
        return f"(?:{FUTURE}|(?<={FUTURE})|{source})"

    return TOKEN.sub(rewrite, source_of(rule))


def luhn(value):
    digits = [int(char) for char in reversed(value) if char.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def entropy(value):
    return -sum(n / len(value) * math.log2(n / len(value)) for n in Counter(value).values())


def value_span(match):
    return match.span("value" if "value" in match.re.groupindex else 0)


def validated(rule, match):
    """The match or the longest shorter one at its start that passes the checksum, if any does."""
    if "validate" not in rule:
        return match
    text, start = match.string, match.start()
    ends_before_last = re.compile(rf"(?:{match.re.pattern})(?=[\s\S]\Z)")
    shorter = (ends_before_last.match(text, start, end) for end in range(match.end(), start, -1))
    for candidate in filter(None, (match, *shorter)):
        if luhn(text[slice(*value_span(candidate))]):
            return candidate
    return None


def occurs(rule, text):
    folded = Folded(text)
    return re.search(translate(rule, folded), folded.text)


def discarded(rule, value):
    allowed = any(occurs({"pattern": pattern}, value) for pattern in rule.get("allow", ()))
    return allowed or entropy(value) < rule.get("min_entropy", 0)


def searches(rule, folded):
    """Yields (where a search began, where its match began, the value's span or None)."""
    pattern, position = re.compile(translate(rule, folded)), 0
    while match := pattern.search(folded.text, position):
        accepted = validated(rule, match)
        span = accepted and value_span(accepted)
        keep = span and not discarded(rule, folded.text[slice(*span)])
        yield position, match.start(), span if keep else None
        position = span[1] if span else match.start() + 1
    yield position, len(folded.text), None


def scan(rules, text):
    """What the pattern and term rules find, by start, then the longest, then policy order."""
    folded = Folded(text)
    found = [
        Found(rule["id"], folded.origins[span[0]], folded.origins[span[1] - 1] + 1, rule["action"])
        for rule in rules
        if "together" not in rule
        for _, _, span in searches(rule, folded)
        if span
    ]
    return sorted(found, key=lambda finding: (finding.start, -finding.end))


def completed_sets(rules, found):
    """Yields each `together` rule whose members all occur, with the start of the last to do so."""
    first = {finding.rule: finding.start for finding in reversed(found)}
    for rule in rules:
        if "together" in rule and all(member in first for member in rule["together"]):
            yield rule, max(first[member] for member in rule["together"])


def blocked_at(rules, found):
    """The start of the first finding that blocks, or None."""
    starts = [finding.start for finding in found if finding.action == "block"]
    starts += [start for rule, start in completed_sets(rules, found) if rule["action"] == "block"]
    return min(starts, default=None)


def render(rules, text, found, stop):
    """`text[:stop]` with its redactions made."""
    labels = {rule["id"]: rule.get("replacement", f"[REDACTED:{rule['id']}]") for rule in rules}
    parts, position = [], 0
    for finding in found:
        if finding.action == "redact" and finding.start < stop:
            if finding.start >= position:
                parts += [text[position : finding.start], labels[finding.rule]]
            position = max(position, finding.end)
    return "".join(parts) + text[position:stop]


def result(rules, text):
    """(the most that may ever be sent, whether the text is blocked)."""
    found = scan(rules, text)
    stop = blocked_at(rules, found)
    return render(rules, text, found, len(text) if stop is None else stop), stop is not None


def earliest_open_start(rule, folded):
    """Where the first attempt starts whose outcome depends on text that has not arrived."""
    pattern = re.compile(translate(rule, folded, open_ended=True))
    open_text = folded.text + FUTURE
    for began, matched, _ in searches(rule, folded):
        for start in range(began, min(matched + 1, len(folded.text))):
            attempt = pattern.match(open_text, start)
            if attempt and attempt.end() == len(open_text):
                return folded.origins[start]
    return math.inf


def due(rules, text):
    """The output that no continuation of `text` can change, and that must not be waiting."""
    folded, found = Folded(text), scan(rules, text)
    in_blocking_set = {m for r in rules if r["action"] == "block" for m in r.get("together", ())}
    holding = [
        rule
        for rule in rules
        if "together" not in rule and (rule["action"] != "flag" or rule["id"] in in_blocking_set)
    ]
    stop = min([len(text), *(earliest_open_start(rule, folded) for rule in holding)])
    holding_ids = {rule["id"] for rule in holding}
    for finding in reversed(found):
        if finding.rule in holding_ids and finding.start < stop < finding.end:
            stop = finding.start
    return render(rules, text, found, stop)
