"""What the report says, for the terminal and the page alike. Users' strings are made printable."""

from dataclasses import dataclass, field
from typing import NamedTuple

from .busiest import MAX_NAMES, Busiest
from .reading import Reader
from .summary import RELEASED, Names, Section, Summary

_TITLES = {
    "answer": "Answers",
    "check": "Prompts and checks",
    "replay": "Replays",
    "route": "Refused routes",
    "other": "Records of other kinds",
}
_MAX_REASONS = 30
SHADOW_NOTE = "Everything passed. These figures say what would have happened."


class Row(NamedTuple):
    name: str
    figures: tuple[str, ...]
    channels: str = ""
    ids: tuple[str, ...] = ()
    is_part: bool = False  # of the row above


@dataclass
class Table:
    columns: tuple[str, ...]
    rows: list[Row]
    notes: list[str] = field(default_factory=list)


def printable(name: str) -> str:
    """Control characters, lone surrogates and other invisible ones become escapes."""
    if not name.strip():
        name = f'"{name}"'
    return "".join(it if it.isprintable() else it.encode("unicode_escape").decode() for it in name)


def share(part: int, whole: int) -> str:
    shown = f"{part / whole:.1%}"
    if shown == "0.0%" and part:
        return "<0.1%"
    return ">99.9%" if shown == "100.0%" and part < whole else shown


def duration(seconds: float) -> str:
    if seconds < 0.00001:
        return "<0.01 ms"
    if seconds < 0.9995:
        return f"{seconds * 1000:.3g} ms"
    return f"{seconds:.3g} s" if seconds < 999.5 else f"{seconds:,.0f} s"


def overview(summary: Summary, reader: Reader) -> list[str]:
    """The number and the span of the records, then a line for each cause of skipping."""
    starts, ends = zip(*(section.periods.span for section in summary.sections), strict=True)
    span = f"{min(starts):%Y-%m-%d %H:%M:%S} to {max(ends):%Y-%m-%d %H:%M:%S} UTC"
    return [f"{summary.total:,} record{'s' * (summary.total != 1)}, {span}", *skipped(reader)]


def skipped(reader: Reader) -> list[str]:
    return [
        f"Skipped {reader.skipped[cause]:,} line{'s' * (reader.skipped[cause] != 1)}: {cause} "
        f"(first at {printable(name)}:{number})"
        for cause, (name, number) in reader.first_skipped.items()
    ]


def title(section: Section) -> str:
    if section.shadow and section.kind == "route":
        return "Routes that would have been refused, in shadow mode"
    return _TITLES[section.kind] + ", in shadow mode" * section.shadow


def withheld_heading(section: Section) -> str:
    return "Would have withheld" if section.shadow else "Withheld"


def outcomes(section: Section) -> Table:
    total, reasons, rows = section.total, section.reasons, []
    for reason in sorted(reasons.top(_MAX_REASONS), key=RELEASED.__ne__):
        rows.append(Row(printable(reason), _count_and_share(reasons, reason, total)))
        if reason == RELEASED and (found := section.released_with_findings.total()):
            rows.append(Row("with findings", (f"{found:,}", share(found, total)), is_part=True))
    heading = "Would have ended as" if section.shadow else "Outcome"
    return Table((heading, "Attempts", "Share"), rows, _notes(reasons, _MAX_REASONS, "reason"))


def rules(section: Section, top: int) -> Table | None:
    tally, rows = section.rules, []
    if not section.with_findings:
        return None
    for rule in tally.top(top):
        figures, mark = tally.figures[rule], _mark(tally, rule)
        channels = sorted(figures.by_channel.items(), key=lambda item: (-item[1], item[0]))
        places = [f"{printable(channel)} {mark}{number:,}" for channel, number in channels]
        if places and (rest := figures.findings - sum(figures.by_channel.values())) > 0:
            places.append(f"not recorded {mark}{rest:,}")
        numbers = (
            f"{mark}{figures.findings:,}",
            *_count_and_share(tally, rule, section.total),
            f"{mark}{figures.withheld:,}",
        )
        ids = tuple(map(printable, figures.ids))
        rows.append(Row(printable(rule), numbers, ", ".join(places), ids))
    columns = ("Rule", "Findings", "Attempts", "Share", withheld_heading(section))
    return Table(columns, rows, _notes(tally, top, "rule"))


def first_text(section: Section) -> Table | None:
    if not (percentiles := section.first_text.overall()):
        return None
    rows = [Row(name, (duration(seconds),)) for name, seconds in percentiles.items()]
    number = section.first_text.counts.total()
    verb = "would have released" if section.shadow else "released"
    note = f"Approximate, to about 1%. Of the {number:,} that {verb} text."
    return Table(("Time to first text", ""), rows, [note])


def busiest(section: Section, top: int) -> list[Table]:
    """A table for each field that some record has."""
    tallies = {
        "Scanner that would have denied" if section.shadow else "Scanner that denied": (
            section.deniers
        ),
        "Route": section.routes,
        "Model": section.models,
        "Recipient": section.recipients,
    }
    return [
        _names(section, heading, names, top)
        for heading, names in tallies.items()
        if names.counts or names.floor
    ]


def _names(section: Section, heading: str, names: Names, top: int) -> Table:
    more = {"With findings": names.with_findings, withheld_heading(section): names.withheld}
    if section.kind == "route" or names is section.deniers:
        more = {}  # all of these were withheld
    rows = []
    for name in names.top(top):
        further = (f"{_mark(names, name)}{counts[name]:,}" for counts in more.values())
        rows.append(Row(printable(name), (*_count_and_share(names, name, section.total), *further)))
    noun = heading.split()[0].lower()
    return Table((heading, "Attempts", "Share", *more), rows, _notes(names, top, noun))


def _mark(tally: Busiest, name: str) -> str:
    return "~" if tally.missed(name) else ""


def _count_and_share(tally: Busiest, name: str, total: int) -> tuple[str, str]:
    mark, number = _mark(tally, name), tally.counts[name]
    portion = share(number, total)
    return f"{mark}{number:,}", mark + portion if portion[0].isdigit() else portion


def _notes(tally: Busiest, shown: int, noun: str) -> list[str]:
    if tally.floor:
        return [
            f"Approximate: there are over {MAX_NAMES:,} {noun}s. One that is marked ~, or is not "
            f"listed, may have had up to {tally.floor:,} more attempts than were counted."
        ]
    rest = len(tally.counts) - shown
    return [f"And {rest:,} more {noun}{'s' * (rest != 1)}."] if rest > 0 else []
