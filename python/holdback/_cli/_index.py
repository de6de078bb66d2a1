"""`holdback index`: keyed hashes of a CSV file's columns, for a rule's `index`."""

import io
import itertools
import os
import sys
from collections import Counter
from contextlib import suppress
from secrets import token_bytes
from typing import BinaryIO

import click

from .._core import IndexWriter
from .._policy._index_key import index_key
from ._common import InputError, count, reading, warn
from ._csv_columns import Table
from ._csv_header import TableError, plain_name
from ._replace import check_replaceable, replace

_SALT_BYTES = 16
_NOT_INDEXES = (".toml", ".csv", ".tsv", ".txt", ".xlsx")
_KINDS = ("values", "too short", "too long", "empty")


def _separator(_context: object, _parameter: object, value: str | None) -> str | None:
    separator = "\t" if value in ("tab", "\\t") else value
    if separator is not None and (len(separator) != 1 or separator in '" \r\n'):
        raise click.BadParameter("give one character that is no quote or space, or 'tab'")
    return separator


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--column", "columns", metavar="NAME", multiple=True, help="May be repeated.")
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False), help="The index.")
@click.option(
    "--as-written",
    metavar="NAME",
    multiple=True,
    help="As --column, but cells such as 6.17E+11 and 1500.00 are not taken for damage.",
)
@click.option(
    "--separator",
    metavar="CHAR",
    callback=_separator,
    help="Between cells.  [default: the header's comma, semicolon, tab or bar]",
)
def index(
    file: BinaryIO,
    columns: tuple[str, ...],
    output: str,
    as_written: tuple[str, ...],
    separator: str | None,
) -> None:
    """Build an index of the values in a CSV file's columns.

    The index holds keyed hashes and no text. The key comes from HOLDBACK_INDEX_KEY.
    """
    columns += as_written
    if not columns or not all(map(plain_name, columns)):
        raise click.UsageError("name each column to index with --column, as the header does")
    source = _status(file)
    with reading(output):
        writer = IndexWriter(index_key(), token_bytes(_SALT_BYTES))
        _check_output(output, source)

    name = getattr(file, "name", "<stdin>")
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape")
    size = (source and source.st_size) or None  # a pipe has none
    progress = click.progressbar(itertools.count(), length=size, label="Reading", file=sys.stderr)
    try:
        with reading(name), progress as bar:
            table = Table(
                text, columns, as_written=as_written, separator=separator, advance=bar.update
            )
            counts = _add(table, writer)
            bar.update(size or 0)  # marks and carriage returns were not counted
    except TableError as error:
        place = name if error.line is None else f"{name}:{error.line}"
        raise InputError(f"{place}: {error}") from None

    click.echo(_describe(counts))
    for warning in table.warnings():
        warn(f"{name}: {warning}")
    unused = [column for column, kinds in counts.items() if not kinds["values"]]
    if len(unused) == len(counts):
        raise InputError(
            f"{name}: there is no value to index; one needs 4 letters and digits, or 5 digits, "
            "and at most 255 bytes"
        )
    for column in unused:
        warn(f"{name}: column {column!r} has no value to index")
    content, distinct = writer.finish()
    with reading(output):
        replace(output, content)
    click.echo(f"Wrote {click.format_filename(output)}: {count(distinct, 'distinct value')}")


def _status(file: BinaryIO) -> os.stat_result | None:
    with suppress(io.UnsupportedOperation):
        return os.fstat(file.fileno())
    return None


def _check_output(path: str, source: os.stat_result | None) -> None:
    exists = os.path.exists(path)
    if path == "-" or not os.path.basename(path) or (exists and not os.path.isfile(path)):
        raise InputError(
            f"{path}: an index is a regular file; give -o a name such as customers.idx"
        )
    if exists and source and os.path.samestat(source, os.stat(path)):
        raise InputError(f"{path}: this is the input; give -o another name, such as customers.idx")
    if exists and path.lower().endswith(_NOT_INDEXES):
        raise InputError(f"{path}: this is no index; give -o another name, such as customers.idx")
    check_replaceable(path)


def _add(table: Table, writer: IndexWriter) -> dict[str, Counter[str]]:
    """How many cells of each of `_KINDS` each column has."""
    counts: dict[str, Counter[str]] = {column.name: Counter() for column in table.columns}
    for column, batch in table.batches():
        short, long = writer.too_short, writer.too_long
        try:
            writer.add(batch)
        except ValueError as error:
            raise TableError(None, str(error)) from None
        short, long = writer.too_short - short, writer.too_long - long
        counts[column.name].update(
            {"values": len(batch) - short - long, "too short": short, "too long": long}
        )
    for column in table.columns:
        counts[column.name]["empty"] = column.empty
    return counts


def _describe(counts: dict[str, Counter[str]]) -> str:
    rows: list[tuple[str, ...]] = [("column", *_KINDS)]
    rows += [(name, *(f"{kinds[kind]:,}" for kind in _KINDS)) for name, kinds in counts.items()]
    width = max(len(row[0]) for row in rows)
    return "\n".join(
        name.ljust(width) + "".join(cell.rjust(12) for cell in cells) for name, *cells in rows
    )
