"""An audit file as batches of columns, which Python can count much faster than single records."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from typing import IO, Any, NamedTuple, NoReturn

from .._core import audit_line

MAX_LINE_CHARS = 1_000_000
TOO_LONG, NOT_UTF8 = f"longer than {MAX_LINE_CHARS:,} characters", "not UTF-8"
NOT_JSON, NOT_A_RECORD, EVIDENCE = "torn or not JSON", "not an audit record", "evidence"
_BATCH_CHARS = 4_000_000
_TEXTS = {"text", "base64"}

KINDS = ("answer", "check", "replay", "route", "other")
_KINDS = {"text": "answer", "wire": "answer"} | {kind: kind for kind in KINDS[1:]}
_EPOCH = datetime.fromtimestamp(0, UTC)
_LAST_SECOND = (datetime(9000, 1, 1, tzinfo=UTC) - _EPOCH).total_seconds()
_PADDING = "\ufeff \t\r\n"  # files joined by `cat` keep their BOMs
_Pending = dict[tuple[str, bool], tuple[list[float], list[tuple[Any, ...]]]]
"""By kind and mode, the times and the rows."""

Channels = tuple[tuple[str, str, int], ...]
"""Each channel and rule, with its findings."""


class Batch(NamedTuple):
    """Records of one kind and mode."""

    kind: str
    shadow: bool
    times: list[float]
    ids: list[str]
    reasons: list[str]
    first_texts: list[float | None]
    findings: list[dict[str, int] | None]
    channels: list[Channels]
    routes: list[str | None]
    models: list[str | None]
    recipients: list[str | None]
    deniers: list[str | None]


class Reader:
    """`skipped` counts lines by cause, and `first_skipped` has a file and a line for each cause."""

    def __init__(self) -> None:
        self.skipped: Counter[str] = Counter()
        self.first_skipped: dict[str, tuple[str, int]] = {}

    def batches(self, file: IO[str], name: str) -> Iterator[Batch]:
        """`file` is to be opened with `errors="surrogateescape"`."""
        pending: _Pending = defaultdict(lambda: ([], []))
        size, read_line = 0, partial(file.readline, MAX_LINE_CHARS + 1)
        for number, line in enumerate(iter(read_line, ""), 1):
            if len(line) > MAX_LINE_CHARS and line[-1] != "\n":
                while (rest := read_line()) and rest[-1] != "\n":
                    pass
                self._skip(TOO_LONG, name, number)
            elif (line := line.lstrip(_PADDING)) and (cause := _add(line, pending)):
                self._skip(cause, name, number)
            elif (size := size + len(line)) >= _BATCH_CHARS:
                yield from _drain(pending)
                size = 0
        yield from _drain(pending)

    def _skip(self, cause: str, name: str, number: int) -> None:
        self.skipped[cause] += 1
        self.first_skipped.setdefault(cause, (name, number))


def _add(line: str, pending: _Pending) -> str | None:
    """Returns the cause if the line is no record."""
    try:
        if (row := audit_line(line)) is None:
            return _why_no_record(line)
        time = (datetime.fromisoformat(row[2]) - _EPOCH).total_seconds()
    except UnicodeEncodeError:  # at the surrogates that stand for bad bytes
        return NOT_UTF8
    except (ValueError, TypeError):  # no such day, or no time zone
        return NOT_A_RECORD
    if not 0 <= time < _LAST_SECOND:
        return NOT_A_RECORD
    times, rows = pending[_KINDS.get(row[0], "other"), row[1]]
    times.append(time)
    rows.append(row)
    return None


def _why_no_record(line: str) -> str:
    try:
        value = json.loads(line, parse_constant=_refuse)
    except (ValueError, RecursionError):
        return NOT_UTF8 if '\0"\0' in line else NOT_JSON  # a quote in UTF-16
    is_evidence = isinstance(value, dict) and "attempt_id" in value and value.keys() & _TEXTS
    return EVIDENCE if is_evidence else NOT_A_RECORD


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)


def _drain(pending: _Pending) -> Iterator[Batch]:
    while pending:
        (kind, shadow), (times, rows) = pending.popitem()
        columns: list[Any] = list(map(list, zip(*rows, strict=True)))
        yield Batch(kind, shadow, times, *columns[3:])
