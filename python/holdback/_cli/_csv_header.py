"""Finds a CSV file's header and separator.

No message quotes the file: in one without a header, what looks like a column's name is a value.
"""

import csv
import difflib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

SEPARATORS = ",;\t|"
HEAD_LINES = 100
"""How far down the header may be."""

PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\u200b\ufeff='\""
"""What surrounds a value: spaces, the mark of a joined file, and Excel's `="0123"` and `'0123`."""

_SEPARATOR_LINE = re.compile(r'\s*"?sep=(.)"?[,;|\s]*', re.IGNORECASE)
_MAX_FULL_ROWS_ABOVE = 2


class TableError(Exception):
    """A cause and a way out. `line` counts from 1."""

    def __init__(self, line: int | None, message: str) -> None:
        super().__init__(message)
        self.line = line


class Header(NamedTuple):
    line: int
    separator: str
    names: list[str]
    """Of all its cells, as `plain_name` gives them."""

    @property
    def named(self) -> int:
        return sum(map(bool, self.names))

    def position(self, column: str) -> int:
        found = [n for n, name in enumerate(self.names) if name == plain_name(column)]
        if len(found) > 1:
            raise TableError(
                self.line,
                f"cells {found[0] + 1} and {found[1] + 1} of the header are both named {column!r}; "
                "rename one",
            )
        return found[0]


def plain_name(cell: str) -> str:
    folded = unicodedata.normalize("NFKC", cell).casefold()
    return " ".join(folded.replace("_", " ").strip(PADDING).split())


def names_from(lines: Sequence[str], separator: str) -> list[str]:
    """The first record of `lines`, read as leniently as a title needs."""
    try:
        row = next(csv.reader(lines, delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [plain_name(cell) for cell in row]


def find_header(head: list[str], columns: Sequence[str], separator: str | None) -> Header:
    """The line of `head` that names all `columns`."""
    if not any(line.strip() for line in head):
        raise TableError(None, "this file is empty; check the export that wrote it")
    stated = _SEPARATOR_LINE.fullmatch(head[0])
    separators = separator or (stated[1] if stated else _by_use(head))
    readings = [
        Header(index + 1, separator, names_from(head[index:], separator))
        for index in range(len(head))
        for separator in separators
    ]
    wanted = set(map(plain_name, columns))
    candidates = [reading for reading in readings if wanted.issubset(reading.names)]
    if not candidates:
        raise _missing(readings, columns)
    header = candidates[0]
    for other in candidates[1:]:
        # A title may have a column's name in it, as "Account" and "Account,1234" do.
        between = head[header.line : other.line - 1]
        is_title = header.named == 1 or any(not line.strip(SEPARATORS + " \n") for line in between)
        if other.named > header.named and (is_title or other.line == header.line):
            header = other
    _check_titles(head, header)
    return header


def titles(head: list[str], header: Header) -> Iterator[tuple[int, list[str]]]:
    """The number and the cells of each line above the header that is not blank."""
    for number, line in enumerate(head[: header.line - 1], 1):
        if any(names := names_from([line], header.separator)):
            yield number, names


def _by_use(head: list[str]) -> list[str]:
    """A header of one cell suits any separator. Rows that mostly have one must be split at it."""
    lines = [line for line in head if line.strip()]
    return sorted(SEPARATORS, key=lambda mark: 2 * sum(mark in x for x in lines) < len(lines))


def _check_titles(head: list[str], header: Header) -> None:
    full = {
        number
        for number, names in titles(head, header)
        if sum(map(bool, names)) >= header.named and not names[0].startswith("#")
    }
    if full.issuperset(range(header.line - _MAX_FULL_ROWS_ABOVE - 1, header.line)):
        raise TableError(
            header.line,
            "there are rows above this header, as in a file that was sorted; move the header to "
            "the top, or put a blank line after them if they are a title",
        )


def _missing(readings: list[Header], columns: Sequence[str]) -> TableError:
    def likeness(reading: Header) -> tuple[int, int]:
        return (
            sum(plain_name(column) in reading.names for column in columns),
            sum(_near(column, reading) is not None for column in columns),
        )

    best = max(readings, key=likeness)
    absent = [column for column in columns if plain_name(column) not in best.names]
    listed = " or ".join(map(repr, absent))
    if not any(likeness(best)):
        return TableError(
            None,
            f"there is no column {listed} in the first {HEAD_LINES} lines; give --column a name "
            "from the header, and add a header line if the file has none",
        )
    hints = [
        f" (cell {near + 1} is spelled almost like {column!r})"
        for column in absent
        if (near := _near(column, best)) is not None
    ]
    return TableError(
        best.line,
        f"there is no column {listed} in this line{''.join(hints)}; "
        "give --column a name from the header",
    )


def _near(column: str, reading: Header) -> int | None:
    close = difflib.get_close_matches(plain_name(column), reading.names, n=1, cutoff=0.7)
    return reading.names.index(close[0]) if close else None
