"""An audit file as batches of columns, which Python can count much faster than single records."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import repeat
from operator import sub
from typing import IO, Any, NamedTuple, NoReturn

from .._core import audit_line

MAX_LINE_CHARS = 1_000_000
TOO_LONG, NOT_UTF8 = f"longer than {MAX_LINE_CHARS:,} characters", "not UTF-8"
NOT_JSON, NOT_A_RECORD, EVIDENCE = "torn or not JSON", "not an audit record", "evidence"
# A block is parsed while it is in the processor's cache. Counting is quicker on more at once.
_BLOCK_CHARS, _BATCH_CHARS = 250_000, 2_000_000
_TEXTS = {"text", "base64"}

KINDS = ("answer", "check", "replay", "route", "other")
_KINDS = {"text": "answer", "wire": "answer"} | {kind: kind for kind in KINDS[1:]}
_EPOCH = datetime.fromtimestamp(0, UTC)
_LAST_SECOND = (datetime(9000, 1, 1, tzinfo=UTC) - _EPOCH).total_seconds()
_PADDING = "\ufeff \t\r\n"  # files joined by `cat` keep their BOMs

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
        first, size = 1, 0
        pending: dict[tuple[str, bool], Batch] = {}
        for lines in _blocks(file):
            try:
                batches = _batches(lines)
            except _Skipped:
                numbered = enumerate(lines, first)
                batches = _batches([line for n, line in numbered if self._takes(line, name, n)])
            for batch in batches:
                if (joined := pending.setdefault(batch[:2], batch)) is not batch:
                    for column, more in zip(joined[2:], batch[2:], strict=True):
                        column.extend(more)  # type: ignore[attr-defined]
            first, size = first + len(lines), size + _BLOCK_CHARS
            if size >= _BATCH_CHARS:
                yield from pending.values()
                pending, size = {}, 0
        yield from pending.values()

    def _takes(self, line: str, name: str, number: int) -> bool:
        try:
            _batches([line])
        except _Skipped as skipped:
            cause = skipped.args[0] or _why_no_record(line.lstrip(_PADDING))
            self.skipped[cause] += 1
            self.first_skipped.setdefault(cause, (name, number))
            return False
        return True


class _Skipped(Exception):
    """Some line is no record. The argument is the cause, if that is known."""


def _blocks(file: IO[str]) -> Iterator[list[str]]:
    """Whole lines. One that is too long is cut, somewhere past the limit."""
    read_line = partial(file.readline, MAX_LINE_CHARS + 1)
    while text := file.read(_BLOCK_CHARS):
        text += (rest := read_line())
        while rest and rest[-1] != "\n":
            rest = read_line()
        yield text.removesuffix("\n").split("\n")


def _batches(lines: list[str]) -> list[Batch]:
    """Raises `_Skipped`. Each step takes all lines at once, which keeps Python's share small."""
    if max(map(len, lines), default=0) > MAX_LINE_CHARS:
        raise _Skipped(TOO_LONG)
    groups: defaultdict[tuple[str, bool], list[tuple[Any, ...]]] = defaultdict(list)
    try:
        for row in map(audit_line, filter(None, map(str.lstrip, lines, repeat(_PADDING)))):
            if row is None:
                raise _Skipped(None)
            groups[_KINDS.get(row[0], "other"), row[1]].append(row)
        return [_batch(*key, rows) for key, rows in groups.items()]
    except UnicodeEncodeError:  # at the surrogates that stand for bad bytes
        raise _Skipped(NOT_UTF8) from None
    except (ValueError, TypeError):  # no such day, or no time zone
        raise _Skipped(NOT_A_RECORD) from None


def _batch(kind: str, shadow: bool, rows: list[tuple[Any, ...]]) -> Batch:
    columns: list[Any] = list(map(list, zip(*rows, strict=True)))
    since_epoch = map(sub, map(datetime.fromisoformat, columns[2]), repeat(_EPOCH))
    times = list(map(timedelta.total_seconds, since_epoch))
    if min(times) < 0 or max(times) >= _LAST_SECOND:
        raise _Skipped(NOT_A_RECORD)
    return Batch(kind, shadow, times, *columns[3:])


def _why_no_record(line: str) -> str:
    try:
        value = json.loads(line, parse_constant=_refuse)
    except (ValueError, RecursionError):
        return NOT_UTF8 if '\0"\0' in line else NOT_JSON  # a quote in UTF-16
    is_evidence = isinstance(value, dict) and "attempt_id" in value and value.keys() & _TEXTS
    return EVIDENCE if is_evidence else NOT_A_RECORD


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)
