"""The report as one page, which has no script and may fetch nothing."""

from base64 import b64encode
from collections import Counter
from hashlib import sha256
from html import escape
from importlib.resources import files

from . import tables
from .charts import Chart, Series
from .reading import Reader
from .summary import PERCENTILES, RELEASED, Section, Summary

_ALLOWED = "default-src 'none'; style-src 'sha256-{}'; base-uri 'none'; form-action 'none'"
_COLOURS = ("c1", "c2", "c3", "c4", "c5")


def render(summary: Summary, reader: Reader, top: int) -> str:
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    allowed = _ALLOWED.format(b64encode(sha256(style.encode()).digest()).decode())
    span, *skipped = map(escape, tables.overview(summary, reader))
    sections = summary.sections
    links = "".join(
        f'<a href="#{_anchor(it)}">{tables.title(it)} <b>{it.total:,}</b></a>' for it in sections
    )
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{allowed}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>holdback report</title><style>{style}</style></head><body>",
            f"<header><h1>holdback report</h1><p>{span}</p>",
            *(f'<p class="notice">{line}</p>' for line in skipped),
            f"<nav>{links}</nav>" * (len(sections) > 1) + "</header><main>",
            *(_section(section, top) for section in sections),
            "</main></body></html>\n",
        ]
    )


def _anchor(section: Section) -> str:
    return section.kind + "-shadow" * section.shadow


def _section(section: Section, top: int) -> str:
    title = "What would have happened" if section.shadow else "Outcomes"
    chart = Chart(title, section.periods, _outcomes(section)).bars("Attempts")
    cards = [(chart, tables.outcomes(section))]
    if table := tables.rules(section, top):
        chart = Chart("Findings by rule", section.periods, _findings(section)).bars("Findings")
        cards.append((chart, table))
    if table := tables.first_text(section):
        cards.append((Chart("Time to first text", section.periods, _times(section)).lines(), table))
    return "\n".join(
        [
            f'<section id="{_anchor(section)}"><h2>{tables.title(section)}</h2>',
            f'<p class="notice">{tables.SHADOW_NOTE}</p>' * section.shadow,
            _headlines(section),
            *(f'<div class="card pair">{chart}{_table(table)}</div>' for chart, table in cards),
            '<div class="cards">',
            *(f'<div class="card">{_table(it)}</div>' for it in tables.busiest(section, top)),
            "</div></section>",
        ]
    )


def _headlines(section: Section) -> str:
    figures = {"Attempts": f"{section.total:,}"}
    if section.kind != "route":
        figures[tables.withheld_heading(section)] = tables.share(section.withheld, section.total)
        figures["With findings"] = tables.share(section.with_findings, section.total)
    if percentiles := section.first_text.overall():
        figures["Median time to first text"] = tables.duration(percentiles["median"])
    items = (f"<div><dt>{name}</dt><dd>{escape(it)}</dd></div>" for name, it in figures.items())
    return f"<dl>{''.join(items)}</dl>"


def _outcomes(section: Section) -> list[Series]:
    reasons = [it for it in section.reasons.top(len(_COLOURS) + 1) if it != RELEASED]
    counts = {reason: Counter[int]() for reason in (RELEASED, *reasons[: len(_COLOURS)])}
    for (reason, period), number in section.reasons.by_period.items():
        if reason in counts:
            counts[reason][period] = number
    found = section.released_with_findings
    released = [
        Series("released, with findings", "found", found),
        Series("released, no findings", "clean", counts.pop(RELEASED) - found),
    ]
    withheld = list(map(Series, map(tables.printable, counts), _COLOURS, counts.values()))
    rest = _rest("other reasons", section.by_period, withheld + released)
    return [*withheld, rest, *released]  # the rare ones stand on the axis, where they can be read


def _findings(section: Section) -> list[Series]:
    rules = section.rules
    series = [
        Series(tables.printable(rule), colour, rules.figures[rule].by_period)
        for rule, colour in zip(rules.top(len(_COLOURS)), ("found", *_COLOURS[1:]), strict=False)
    ]
    return [*series, _rest("other rules", rules.by_period, series)]


def _rest(name: str, totals: dict[int, int], series: list[Series]) -> Series:
    rest = {n: total - sum(it.values.get(n, 0) for it in series) for n, total in totals.items()}
    return Series(name, "rest", rest)


def _times(section: Section) -> list[Series]:
    periods = section.first_text.by_period()
    return [
        Series(name, colour, {period: seconds[name] for period, seconds in periods.items()})
        for name, colour in zip(PERCENTILES, ("found", "c2", "c3"), strict=True)
    ]


def _table(table: tables.Table) -> str:
    head = "".join(f'<th scope="col">{column}</th>' for column in table.columns)
    bodies = []
    for row in table.rows:
        figures = "".join(f"<td>{escape(figure)}</td>" for figure in row.figures)
        details = f"<p>Channels: <bdi>{escape(row.channels)}</bdi></p>" if row.channels else ""
        if ids := "".join(f"<code>{escape(attempt)}</code>" for attempt in row.ids):
            details += f"<details><summary>Attempts to look up</summary>{ids}</details>"
        if details:
            details = f'<tr class="details"><td colspan="{len(table.columns)}">{details}</td></tr>'
        bodies.append(
            f'<tbody class="{"part" if row.is_part else "row"}"><tr><th scope="row">'
            f"<bdi>{escape(row.name)}</bdi></th>{figures}</tr>{details}</tbody>"
        )
    notes = "".join(f'<p class="note">{escape(note)}</p>' for note in table.notes)
    return (
        f'<div class="table"><table><thead><tr>{head}</tr></thead>{"".join(bodies)}</table>'
        f"{notes}</div>"
    )
