"""`holdback report`: what audit records say about a policy."""

import os
import sys
from contextlib import suppress

import click

from .._report import tables, text
from .._report.layouts import EVIDENCE
from .._report.reading import Reader
from .._report.summary import Summary
from ._common import InputError, reading, warn


@click.command("report")
@click.argument("files", metavar="AUDIT...", nargs=-1, required=True)
@click.option(
    "--top",
    type=click.IntRange(1, 1000),
    default=10,
    show_default=True,
    help="How many rules, routes, models and recipients to list.",
)
def report(files: tuple[str, ...], top: int) -> None:
    """Sum up audit records: outcomes, the busiest rules, and time to first text.

    Each file has one record a line, as JSONLinesSink writes them. - is standard input.
    """
    summary, reader = _read(_each_once(files))
    encoding = sys.stdout.encoding or "utf-8"
    shown = text.render(summary, reader, top).encode(encoding, "backslashreplace")
    click.echo(shown.decode(encoding))


def _identity(path: str) -> object:
    """The same for all names of a file, and for standard input that comes from it."""
    with suppress(OSError, ValueError):
        status = os.fstat(sys.stdin.fileno()) if path == "-" else os.stat(path)
        return status.st_dev, status.st_ino
    return path


def _each_once(paths: tuple[str, ...]) -> list[str]:
    """Overlapping globs must not count a file twice."""
    unique: dict[object, str] = {}
    for path in paths:
        unique.setdefault(_identity(path), path)
    return list(unique.values())


def _read(paths: list[str]) -> tuple[Summary, Reader]:
    summary, reader, barren = Summary(), Reader(), []
    for path in paths:
        name = "standard input" if path == "-" else tables.printable(path)
        records, skipped = summary.total, reader.skipped.copy()
        with (
            reading(name),
            click.open_file(path, encoding="utf-8-sig", errors="surrogateescape") as file,
        ):
            for batch in reader.batches(file, name):
                summary.take(batch)
        if summary.total == records:
            barren.append(f"{name}: {_why_no_records(reader.skipped - skipped)}")
    if not summary.total:
        raise InputError("\n".join([*barren, *tables.skipped(reader)]))
    for message in barren:
        warn(message)
    return summary, reader


def _why_no_records(skipped: dict[str, int]) -> str:
    if not skipped:
        return "this is empty; a gate writes a record when an attempt ends"
    if EVIDENCE in skipped:
        return "this is evidence, which is not shown; give the audit sink's file"
    return "there are no audit records; give one a line, as JSON in UTF-8 and not compressed"
