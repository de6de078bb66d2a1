"""An audit file as batches of columns, which Python can count much faster than single records."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from typing import IO, NamedTuple

from .layouts import FIELDS, NOT_A_RECORD, Layouts, Unreadable

MAX_LINE_CHARS = 1_000_000
TOO_LONG, NOT_UTF8 = f"longer than {MAX_LINE_CHARS:,} characters", "not UTF-8"
_BATCH_CHARS = 4_000_000

KINDS = ("answer", "check", "replay", "route", "other")
_KINDS = {'"text"': "answer", '"wire"': "answer"} | {f'"{kind}"': kind for kind in KINDS[1:]}
_EPOCH = datetime.fromtimestamp(0, UTC)


class Batch(NamedTuple):
    """Records of one kind and mode. The lists follow the order of `FIELDS`."""

    kind: str
    shadow: bool
    times: list[float]
    ids: list[str]
    reasons: list[str]
    first_texts: list[float | None]
    findings: list[dict[str, int] | None]
    channels: list[dict[str, dict[str, int]] | None]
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
        pending: defaultdict[tuple[str, bool], tuple[list[float], list[str]]]
        pending, size = defaultdict(lambda: ([], [])), 0
        read_line, read_row = partial(file.readline, MAX_LINE_CHARS + 1), self._layouts.row
        for number, line in enumerate(iter(read_line, ""), 1):
            try:
                if len(line) > MAX_LINE_CHARS and line[-1] != "\n":
                    while (rest := read_line()) and rest[-1] != "\n":
                        pass
                    raise Unreadable(TOO_LONG)
                if line.isspace():
                    continue
                if not line.isascii():
                    line.encode()
                row = read_row(line)
                time = (datetime.fromisoformat(row[2][1:-1]) - _EPOCH).total_seconds()
            except Unreadable as error:
                self._skip(error.args[0], name, number)
            except UnicodeEncodeError:
                self._skip(NOT_UTF8, name, number)
            except (ValueError, TypeError):  # no such day, or no time zone
                self._skip(NOT_A_RECORD, name, number)
            else:
                times, values = pending[_KINDS.get(row[0], "other"), row[1] == "true"]
                times.append(time)
                values.append(",".join(row[3:]))
                if (size := size + len(line)) >= _BATCH_CHARS:
                    yield from _drain(pending)
                    size = 0
        yield from _drain(pending)

    def _skip(self, cause: str, name: str, number: int) -> None:
        self.skipped[cause] += 1
        self.first_skipped.setdefault(cause, (name, number))


def _drain(pending: dict[tuple[str, bool], tuple[list[float], list[str]]]) -> Iterator[Batch]:
    width = len(FIELDS) - 3
    while pending:
        (kind, shadow), (times, texts) = pending.popitem()
        values = json.loads(f"[{','.join(texts)}]", strict=False)
        yield Batch(kind, shadow, times, *(values[column::width] for column in range(width)))
