"""An audit file as batches of columns, which Python can count much faster than single records."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import IO, Any, NamedTuple

from .layouts import BLANK, FIELDS, NOT_A_RECORD, Layouts, Unreadable

MAX_LINE_CHARS = 1_000_000
TOO_LONG, NOT_UTF8 = f"longer than {MAX_LINE_CHARS:,} characters", "not UTF-8"
_BATCH_CHARS = 4_000_000

KINDS = ("answer", "check", "replay", "route", "other")
_KINDS = {"text": "answer", "wire": "answer"} | {kind: kind for kind in KINDS[1:]}
_EPOCH = datetime.fromtimestamp(0, UTC)
_Pending = dict[tuple[str, str | None], list[Any]]
"""By kind and mode, rows end to end, each followed by its time."""


class Batch(NamedTuple):
    """Records of one kind and mode. The lists follow the order of `FIELDS`."""

    kind: str
    shadow: bool
    times: list[float]
    ids: list[str]
    reasons: list[str]
    first_texts: list[float | None]
    findings: list[dict[str, int] | None]
    channels: list[str | None]  # for `parse_objects`, since few differ and some are not needed
    routes: list[str | None]
    models: list[str | None]
    recipients: list[str | None]
    deniers: list[str | None]


class Reader:
    """`skipped` counts lines by cause, and `first_skipped` has a file and a line for each cause."""

    def __init__(self) -> None:
        self.skipped: Counter[str] = Counter()
        self.first_skipped: dict[str, tuple[str, int]] = {}
        self._layouts = Layouts()

    def batches(self, file: IO[str], name: str) -> Iterator[Batch]:
        """`file` is to be opened with `errors="surrogateescape"`."""
        pending: _Pending = defaultdict(list)
        size, parse_time = 0, datetime.fromisoformat
        read_line, read_row = partial(file.readline, MAX_LINE_CHARS + 1), self._layouts.row
        for number, line in enumerate(iter(read_line, ""), 1):
            try:
                if (length := len(line)) > MAX_LINE_CHARS and line[-1] != "\n":
                    while (rest := read_line()) and rest[-1] != "\n":
                        pass
                    raise Unreadable(TOO_LONG)
                if not line.isascii():
                    line.encode()  # fails on the surrogates that stand for bad bytes
                row = read_row(line)
                since_epoch = parse_time(row[2]) - _EPOCH
            except Unreadable as error:
                self._skip(error.args[0], name, number)
            except UnicodeEncodeError:
                self._skip(NOT_UTF8, name, number)
            except (ValueError, TypeError):  # no such day, or no time zone
                self._skip(NOT_A_RECORD, name, number)
            else:
                values = pending[_KINDS.get(row[0], "other"), row[1]]
                values += row
                values.append(since_epoch)
                if (size := size + length) >= _BATCH_CHARS:
                    yield from _drain(pending)
                    size = 0
        yield from _drain(pending)

    def _skip(self, cause: str, name: str, number: int) -> None:
        if cause != BLANK:
            self.skipped[cause] += 1
            self.first_skipped.setdefault(cause, (name, number))


def _drain(pending: _Pending) -> Iterator[Batch]:
    width = len(FIELDS) + 1
    while pending:
        (kind, shadow), values = pending.popitem()
        columns = (values[column::width] for column in range(3, width))
        ids, reasons, seconds, findings, channels, *names, times = columns
        yield Batch(
            kind,
            bool(shadow),
            list(map(timedelta.total_seconds, times)),
            _strings(ids),
            _strings(reasons),
            [text and float(text) for text in seconds],
            parse_objects(findings),
            channels,
            *map(_strings, names),
        )


def parse_objects(texts: list[Any]) -> list[Any]:
    return _parsed(texts, "{", "}")


def _strings(texts: list[Any]) -> list[Any]:
    return _parsed(texts, '"', '"') if "\\" in "".join(filter(None, texts)) else texts


def _parsed(texts: list[Any], opening: str, closing: str) -> list[Any]:
    """In one call of the parser. None stays None."""
    joined = f"{closing},{opening}".join(filter(None, texts))
    values = iter(json.loads(f"[{opening}{joined}{closing}]", strict=False))
    return [text and next(values) for text in texts]
