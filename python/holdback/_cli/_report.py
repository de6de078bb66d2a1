"""`holdback report`: what audit records say about a policy."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from .._report import page, tables, text
from .._report.reading import EVIDENCE, Reader
from .._report.summary import Summary
from ._common import InputError, reading, warn
from ._replace import check_replaceable, replace


@click.command("report")
@click.argument("files", metavar="AUDIT...", nargs=-1, required=True)
@click.option(
    "--html",
    metavar="FILE",
    type=click.Path(dir_okay=False),
    help="Also write one self-contained page, with charts over time.",
)
@click.option(
    "--top",
    type=click.IntRange(1, 1000),
    default=10,
    show_default=True,
    help="How many rules, routes, models and recipients to list.",
)
def report(files: tuple[str, ...], html: str | None, top: int) -> None:
    """Sum up audit records: outcomes, the busiest rules, and time to first text.

    Each file has one record a line, as JSONLinesSink writes them. - is standard input.
    """
    if html is not None:
        _check_page(html, files)
    summary, reader = _read(_each_once(files))
    if html is not None:
        with reading(html):
            replace(html, page.render(summary, reader, top).encode())
    encoding = sys.stdout.encoding or "utf-8"
    shown = text.render(summary, reader, top).encode(encoding, "backslashreplace")
    click.echo(shown.decode(encoding))


def _identity(path: str) -> object:
    """The same for all names of a file, and for standard input that comes from it."""
    with suppress(OSError, ValueError):
        status = os.fstat(sys.stdin.fileno()) if path == "-" else os.stat(path)
        return status.st_dev, status.st_ino
    return path


def _check_page(path: str, inputs: tuple[str, ...]) -> None:
    if path in ("", "-") or (os.path.exists(path) and not os.path.isfile(path)):
        raise InputError("--html needs the name of a plain file, such as report.html")
    if _identity(path) in map(_identity, inputs):
        raise InputError(f"--html {path} would overwrite an input; name another file")
    with reading(path):
        check_replaceable(path)
        # In `--html *.jsonl` and in `cat a.jsonl | ... --html a.jsonl`, it is an input in disguise.
        with suppress(FileNotFoundError), open(path, "rb") as file:
            if (start := file.read(4096)) and b"<html" not in start.lower():
                raise InputError(f"--html {path} would overwrite a file that is not a page")


def _each_once(paths: tuple[str, ...]) -> list[str]:
    """Overlapping globs must not count a file twice."""
    unique: dict[object, str] = {}
    for path in paths:
        unique.setdefault(_identity(path), path)
    return list(unique.values())


@contextmanager
def _collecting_rarely() -> Iterator[None]:
    """A batch is many containers and no cycle, and looking for one takes a tenth of the time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@_collecting_rarely()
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
