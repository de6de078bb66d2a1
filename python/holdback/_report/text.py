"""The report for a terminal."""

from collections.abc import Iterator
from unicodedata import category, east_asian_width

from . import tables
from .reading import Reader
from .summary import Summary

_MAX_PADDING = 48


def render(summary: Summary, reader: Reader, top: int) -> str:
    lines = tables.overview(summary, reader)
    for section in summary.sections:
        heading = f"{tables.title(section)}: {section.total:,}"
        lines += ["", heading, "=" * len(heading)]
        if section.shadow:
            lines.append(tables.SHADOW_NOTE)
        main = (tables.outcomes(section), tables.rules(section, top), tables.first_text(section))
        for table in filter(None, (*main, *tables.busiest(section, top))):
            lines += ["", *_lines(table)]
    return "\n".join(lines)


def _lines(table: tables.Table) -> Iterator[str]:
    heading, *columns = table.columns
    rows = [tables.Row(heading, tuple(columns)), *table.rows]
    names = [heading, *("  " * (1 + row.is_part) + row.name for row in table.rows)]
    name_width = min(max(map(_width, names)), _MAX_PADDING)
    widths = [max(map(len, column)) for column in zip(*(row.figures for row in rows), strict=True)]
    for name, row in zip(names, rows, strict=True):
        figures = "  ".join(map(str.rjust, row.figures, widths))
        yield f"{name}{' ' * (name_width - _width(name))}  {figures}".rstrip()
        if row.channels:
            yield f"    channels: {row.channels}"
        for number, attempt in enumerate(row.ids):
            yield f"    {'' if number else 'look up:':9} {attempt}"
    yield from (f"  {note}" for note in table.notes)


def _width(text: str) -> int:
    """In a terminal's columns."""
    return sum(1 + (east_asian_width(it) in "WF") for it in text if category(it) != "Mn")
