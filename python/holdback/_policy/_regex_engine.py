"""Rules with `engine = "regex"`: a backtracking matcher, under a deadline, on whole texts."""

import re
import time
from collections.abc import Sequence
from typing import Any

from .. import _core
from .._errors import PolicyError
from ._checks import located
from ._rule import Rule

_DEFAULT_TIMEOUT = 1.0
_MAX_PARTS = 20_000  # as in the native engine
_TOKEN = re.compile(
    r"(?s)\\[a-zA-Z]\{\w*\}|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{0*([0-9]{1,18})[0-9,]*\}|."
)

Match = tuple[int, int, int, int]


class RegexEngine:
    """The core's `external` matcher. The core folds the text and filters the matches."""

    def __init__(self, rules: Sequence[Rule], first: int) -> None:
        """`first` is the core's number for the first of `rules`."""
        self._rules: dict[int, _SlowRule] = {}
        for position, rule in enumerate(rules, first):
            if rule.engine == "regex" and rule.pattern is not None:
                timeout = rule.timeout or _DEFAULT_TIMEOUT
                with located(f"rule {rule.id!r}"):
                    self._rules[position] = _SlowRule(rule.pattern, timeout)

    def __call__(self, rule: int, text: str) -> list[Match]:
        return self._rules[rule].find(text)


class _SlowRule:
    def __init__(self, pattern: str, timeout: float) -> None:
        try:
            import regex
        except ImportError:
            raise PolicyError(
                'engine = "regex" needs an extra package; run pip install regex'
            ) from None
        if _parts(pattern) > _MAX_PARTS:
            raise PolicyError(
                f"the pattern has more than {_MAX_PARTS} parts once its repeats are written out; "
                "lower the counts, or use + or *"
            )
        try:
            self._pattern: Any = regex.compile(regex.sub(r"(?s)\\?.", _fold_literal, pattern))
        except (regex.error, RecursionError, OverflowError, ValueError) as error:
            cause = getattr(error, "msg", "it is too large")
            raise PolicyError(f"the pattern is not valid: {cause}; correct it") from None
        if self._pattern.flags & regex.REVERSE:
            raise PolicyError("the pattern searches backwards; remove the r flag")
        self._timeout = timeout
        self._values = sorted(
            (
                number
                for name, number in self._pattern.groupindex.items()
                if name == "value" or name.startswith("value_")
            ),
            reverse=True,
        )
        if self._pattern.search("", timeout=timeout):
            raise PolicyError("the pattern can match the empty string; make a part of it required")

    def find(self, text: str) -> list[Match]:
        """Raises `TimeoutError`. One deadline covers all the searches in a text."""
        deadline = time.monotonic() + self._timeout
        matches = []
        position = 0
        while position < len(text):
            remaining = deadline - time.monotonic()
            if remaining <= 0:
                raise TimeoutError
            match = self._pattern.search(text, position, concurrent=True, timeout=remaining)
            if match is None:
                break
            start, end = match.span(next((n for n in self._values if match.start(n) >= 0), 0))
            if start < end:
                # A value inside a look-around lies outside the match.
                matches.append((min(match.start(), start), max(match.end(), end), start, end))
            position = max(end, match.start() + 1)
        return matches


def _parts(pattern: str) -> int:
    """An estimate. `regex` writes out each repeat's least count, with no bound on its memory."""
    groups, last = [0], 0
    for token in _TOKEN.finditer(pattern):
        if token[0] == "(":
            groups.append(0)
            continue
        if token[1]:
            added = last * max(int(token[1]) - 1, 0)
        else:
            added = last = groups.pop() if token[0] == ")" and len(groups) > 1 else 1
        groups[-1] = min(groups[-1] + added, _MAX_PARTS + 1)
    return sum(groups)


def _fold_literal(token: Any) -> str:
    """A pattern's own characters fold as the text does, or they could never match."""
    written: str = token[0]
    if written.isascii():
        return written
    folded = _core.fold(written[-1])
    escaped = "".join(f"\\U{ord(character):08x}" for character in folded)
    return written if folded in ("", written[-1]) else escaped
