"""Streams named columns out of a CSV file as people save it, or says why that would go wrong."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import TextIO

from .._policy._files import DAMAGED_NUMBER
from ._csv_header import (
    HEAD_LINES,
    PADDING,
    SEPARATORS,
    TableError,
    find_header,
    plain_name,
    titles,
)

MAX_CHARS = 1_000_000
"""Of a line, and of a cell."""

_BLOCK_CHARS = 64 * 1024
_BATCH_ROWS = 10_000

_ARCHIVES = ("PK\x03\x04", "\udcd0\udccf\x11")  # .xlsx and .ods; .xls
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_SPACES_AFTER_QUOTE = re.compile('"[ \xa0]++(?![\\w"])')  # which a strict reader refuses

# As values, these would be found in any answer that says "null" or "value".
_NO_VALUE = frozenset(("", "null", "none", "unknown", "(blank)", "n/a", "#n/a"))
_SPREADSHEET_ERROR = re.compile(r"#[^\s#]{2,12}[!?]")  # as #VALUE!, in any language
# A list of shorter numbers soon has some that are dates or prices.
_MIN_RARE_DIGITS = 8
# Probably a row of totals, but a company may have such a name.
_TOTALS = frozenset(("total", "totals", "total:", "subtotal", "grand total"))
_DAMAGED_TEXT = re.compile("\ufffd|Ã[\xa1-\xbf]|â€")


@dataclass(slots=True)
class Column:
    name: str
    position: int
    as_written: bool
    batch: list[str] = field(default_factory=list)
    empty: int = 0


class Table:
    """`file` decodes with `surrogateescape`. `advance` is told of the bytes that were read.

    Raises `TableError`.
    """

    def __init__(
        self,
        file: TextIO,
        columns: Sequence[str],
        *,
        as_written: Collection[str],
        separator: str | None,
        advance: Callable[[int], None],
    ) -> None:
        csv.field_size_limit(MAX_CHARS)
        lines = chain.from_iterable(map(io.StringIO, _blocks(file, advance)))
        head = list(islice(lines, HEAD_LINES))
        self._header = header = find_header(head, columns, separator)
        self._lines = chain(head[header.line - 1 :], lines)
        self._first_full_row: tuple[int, list[str]] | None = None
        self._all_rows_padded: bool | None = None
        self._oddities: dict[str, tuple[int, int]] = {}
        for number, names in titles(head, header):
            if not names[0].startswith("sep="):
                self._note("lines above the header, which were left out", number)
        unchecked = set(map(plain_name, as_written))
        self.columns = [
            Column(name, header.position(name), plain_name(name) in unchecked)
            for name in {plain_name(name): name for name in columns}.values()
        ]

    def warnings(self) -> list[str]:
        """What was read in one way, and may have been meant in another."""
        return [
            f"{what}: {count:,}, the first at line {line}"
            for what, (count, line) in self._oddities.items()
        ]

    def batches(self) -> Iterator[tuple[Column, list[str]]]:
        rows = self._rows()
        _, heading = next(rows)
        labels = {cell.strip(PADDING).casefold() for cell in heading}
        labels.update(self._header.names, _TOTALS)
        for first in rows:
            for line, row in chain([first], islice(rows, _BATCH_ROWS)):
                for column in self.columns:
                    cell = row[column.position].strip(PADDING)
                    folded = cell.casefold()
                    if folded in _NO_VALUE or (
                        cell[0] == "#" and _SPREADSHEET_ERROR.fullmatch(cell)
                    ):
                        column.empty += 1
                        continue
                    if folded in labels:
                        if self._is_header(line, row):
                            break
                        if folded in _TOTALS:
                            self._note('cells such as "Total", which were indexed too', line)
                    if not cell.isalnum():
                        _check_cell(line, column, cell)
                    elif 4 < len(cell) < _MIN_RARE_DIGITS and cell.isdigit():
                        self._note("numbers under 8 digits, which dates and prices may match", line)
                    column.batch.append(cell)
            for column in self.columns:
                yield column, column.batch
                column.batch = []

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """The header, then each row that is not blank, with its first line. None is short."""
        header, width = self._header, len(self._header.names)
        reader = csv.reader(
            self._lines, delimiter=header.separator, skipinitialspace=True, strict=True
        )
        line = header.line
        try:
            for row in reader:
                following = header.line + reader.line_num
                if following - line > 1:
                    self._check_line_breaks(line, row)
                if row and (row[0].strip() or "".join(row).strip()):
                    if len(row) != width or (self._all_rows_padded is not False and width > 1):
                        self._fit(line, row)
                    yield line, row
                line = following
        except csv.Error as error:
            if "field limit" in str(error):
                cause = (
                    f"a cell is longer than {MAX_CHARS:,} characters, or its quote is not closed"
                )
            else:
                cause = "a quote in this row is not closed at the end of its cell"
            raise TableError(
                line, f'{cause}; close it, and write a quote inside a quoted cell as ""'
            ) from None

    def _fit(self, line: int, row: list[str]) -> None:
        """Pads a short row, and refuses one whose cells may not be under their names."""
        header, width = self._header, len(self._header.names)
        if line == header.line:
            return
        if len(row) < width:
            if len(row) == 1 and max(map(row[0].count, SEPARATORS)) >= width - 1:
                raise TableError(
                    line,
                    "this row is one cell with separators in it; use the header's separator in "
                    "every row, and no quotes round a whole row",
                )
            self._note("rows with fewer cells than the header", line)
            row += [""] * (width - len(row))
        elif "".join(row[width:]).strip():
            raise self._too_wide(line, row)
        elif width > 1:
            # A separator at the end of every row is a habit. At the end of a few, it is what a
            # separator inside a value leaves when the last column is empty.
            padded = len(row) > width
            if self._first_full_row is None:
                self._first_full_row, self._all_rows_padded = (line, row), padded
            elif padded != self._all_rows_padded:
                raise self._too_wide(*((line, row) if padded else self._first_full_row))

    def _too_wide(self, line: int, row: list[str]) -> TableError:
        header = self._header
        advice = 'put a value that has the separator in it in "double quotes"'
        if len(header.names) == 1:
            _check_cell(line, self.columns[0], header.separator.join(row).strip(PADDING))
            advice += ", or name another separator with --separator"
        return TableError(
            line,
            f"this row has {len(row)} cells, but the header in line {header.line} has "
            f"{len(header.names)}; {advice}",
        )

    def _check_line_breaks(self, line: int, row: list[str]) -> None:
        """Two stray quotes make one valid cell of the rows between them."""
        separator, width = self._header.separator, len(self._header.names)
        if all(part.count(separator) >= width - 1 for part in separator.join(row).split("\n")):
            self._note("cells with line breaks, which stray quotes may have made of rows", line)

    def _is_header(self, line: int, row: list[str]) -> bool:
        """Files that were joined each bring their own."""
        header, names = self._header, list(map(plain_name, row))
        known = [name in header.names for name in names if name]
        if 2 * sum(known) <= len(known):
            return False
        if any(names[column.position] != header.names[column.position] for column in self.columns):
            raise TableError(
                line,
                f"this is a second header, whose columns differ from those in line {header.line}; "
                "give every part of the file the same columns",
            )
        return True

    def _note(self, what: str, line: int) -> None:
        count, first = self._oddities.get(what, (0, line))
        self._oddities[what] = count + 1, first


def _check_cell(line: int, column: Column, cell: str) -> None:
    if column.as_written:
        return
    if number := DAMAGED_NUMBER.fullmatch(cell):
        if number["exponent"]:
            cause = "a number in scientific notation, whose digits a spreadsheet has rounded away"
        else:
            cause = "a whole number with a decimal mark and zeros, as a float column writes it"
        advice = "export it again from its source, with the column as text"
    elif not cell.isascii() and _DAMAGED_TEXT.search(cell):
        cause = "characters that were garbled by reading a file in the wrong encoding"
        advice = "export it again from its source, as UTF-8"
    else:
        return
    raise TableError(
        line,
        f"column {column.name!r} has {cause}; {advice}. "
        "If the cell is right, name the column with --as-written",
    )


def _blocks(file: TextIO, advance: Callable[[int], None]) -> Iterator[str]:
    """Whole lines, many at a time: checking each on its own would take longer than parsing it."""
    line = 1
    while block := file.read(_BLOCK_CHARS) + file.readline(MAX_CHARS + 1):
        if line == 1 and block.startswith(_ARCHIVES):
            raise TableError(None, 'this is a workbook or an archive; save it as "CSV UTF-8"')
        if found := _NOT_TEXT.search(block):
            raise TableError(
                line + block.count("\n", 0, found.start()),
                'this is not UTF-8 text; save it as UTF-8 (in a spreadsheet, as "CSV UTF-8")',
            )
        lines = block.removesuffix("\n")
        if len(lines.rpartition("\n")[2]) > MAX_CHARS:
            raise TableError(
                line + lines.count("\n"),
                f"this line is longer than {MAX_CHARS:,} characters; export fewer columns",
            )
        line += block.count("\n")
        advance(len(block.encode()))
        yield _SPACES_AFTER_QUOTE.sub('"', block)
