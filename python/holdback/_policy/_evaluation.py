"""Scores a policy against labelled texts. A span is hit by any overlapping finding of its type."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from itertools import accumulate
from typing import NamedTuple

from ._policy import Policy
from ._rule import ids_matching

# Presidio's names, which most labelled sets use, where they differ from the rule's.
_COMMON_TYPES = {
    "EMAIL_ADDRESS": "pii.email",
    "PHONE_NUMBER": "pii.phone",
    "IBAN_CODE": "pii.iban",
    "CREDIT_CARD_NUMBER": "pii.credit_card",
    "SSN": "pii.us_ssn",
    "PESEL": "national_ids.pl_pesel",
    "SECRET": "secrets.*",
}


class Label(NamedTuple):
    start: int
    end: int
    type: str


@dataclass
class Score:
    """A ratio is None where there is nothing to divide by."""

    labels: int = 0
    labels_hit: int = 0
    findings: int = 0
    findings_right: int = 0

    @property
    def precision(self) -> float | None:
        return self.findings_right / self.findings if self.findings else None

    @property
    def recall(self) -> float | None:
        return self.labels_hit / self.labels if self.labels else None

    @property
    def f1(self) -> float | None:
        precision, recall = self.precision or 0.0, self.recall or 0.0
        if precision + recall == 0:
            return 0.0 if self.labels or self.findings else None
        return 2 * precision * recall / (precision + recall)


class Evaluation:
    """`types` maps a label's type to a rule id or a glob, where the names do not say it."""

    def __init__(self, policy: Policy, types: Mapping[str, str] | None = None) -> None:
        self._policy = policy
        self._globs = _COMMON_TYPES | {name.upper(): glob for name, glob in (types or {}).items()}
        self._rules_by_type: dict[str, list[str]] = {}
        self.scores: defaultdict[str, Score] = defaultdict(Score)
        """By rule id. A missed label of a type that several rules share is under their glob."""
        self.unscored: defaultdict[str, int] = defaultdict(int)
        """Labels of types that no rule looks for."""
        self.texts = 0
        self.clean_texts = 0
        self.clean_blocked = 0
        self.clean_redacted = 0

    @property
    def total(self) -> Score:
        return Score(*map(sum, zip(*map(astuple, self.scores.values()), strict=True)))

    def add(self, text: str, labels: Iterable[Label]) -> None:
        findings = self._policy.scan(text)
        found: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        for finding in findings:
            found[finding.rule].append((finding.start, finding.end))
        found_spans = {rule: _Spans(spans) for rule, spans in found.items()}
        expected: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        for start, end, name in labels:
            rules = self._rules_for(name)
            if not rules:
                self.unscored[name] += 1
                continue
            hits = [r for r in rules if r in found_spans and found_spans[r].overlap(start, end)]
            row = (
                (hits or rules)[0]
                if hits or len(rules) == 1
                else self._globs.get(name.upper(), name)
            )
            self.scores[row].labels += 1
            self.scores[row].labels_hit += bool(hits)
            for rule in rules:
                expected[rule].append((start, end))
        for rule, spans in found.items():
            right = _Spans(expected.get(rule, []))
            self.scores[rule].findings += len(spans)
            self.scores[rule].findings_right += sum(right.overlap(*span) for span in spans)
        self.texts += 1
        if not expected:
            actions = {finding.action for finding in findings}
            self.clean_texts += 1
            self.clean_blocked += "block" in actions
            self.clean_redacted += "redact" in actions and "block" not in actions

    def _rules_for(self, name: str) -> list[str]:
        if name not in self._rules_by_type:
            ids = [rule.id for rule in self._policy.rules]
            glob = self._globs.get(name.upper(), name)
            self._rules_by_type[name] = ids_matching(glob, ids) or [
                rule for rule in ids if _plain(name) in map(_plain, (rule, *rule.split(".")))
            ]
        return self._rules_by_type[name]


def _plain(name: str) -> str:
    return name.strip().lower().replace("-", "_").replace(" ", "_")


class _Spans:
    def __init__(self, spans: Sequence[tuple[int, int]]) -> None:
        ordered = sorted(spans)
        self._starts = [start for start, _ in ordered]
        self._furthest_ends = list(accumulate((end for _, end in ordered), max))

    def overlap(self, start: int, end: int) -> bool:
        earlier = bisect_left(self._starts, end)
        return earlier > 0 and self._furthest_ends[earlier - 1] > start
