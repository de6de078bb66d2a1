"""Charts over time, as SVG.

Only the plot is stretched to the page's width. The labels are placed by percentages, and so keep
their size on a phone.
"""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from itertools import count, groupby
from math import ceil, floor, log10
from typing import NamedTuple

from . import tables
from .periods import DAY, HOUR, MINUTE, Periods

_HEIGHT = 180
_MAX_TIME_LABELS = 8
_CLOCK_STEPS = (1, 2, 5, 10, 15, 30)
_LABEL_STEPS = (
    *_CLOCK_STEPS,
    *(MINUTE * step for step in _CLOCK_STEPS),
    *(HOUR * step for step in (1, 2, 3, 6, 12)),
    *(DAY * step for step in (1, 2)),
    *(7 * DAY << doubling for doubling in range(19)),
)
_MIN_COLUMNS = 12


class Series(NamedTuple):
    name: str
    colour: str  # a class of the style sheet
    values: Mapping[int, float]  # by period


class Chart:
    def __init__(self, title: str, periods: Periods, series: Sequence[Series]) -> None:
        self._title, self._periods = title, periods
        self._series = [it for it in series if any(it.values.values())]
        numbers = periods.numbers
        margin = max(0, _MIN_COLUMNS - len(numbers) + 1) // 2  # or one bar would fill the chart
        self._columns = range(numbers.start - margin, numbers.stop + margin)

    def bars(self, noun: str) -> str:
        """Counts, stacked."""
        totals = (sum(it.values.get(n, 0) for it in self._series) for n in self._columns)
        ticks, marks = _ticks(max(totals), smallest=1), []
        for x, period in enumerate(self._columns):
            y = float(_HEIGHT)
            for name, colour, values in self._series:
                if number := values.get(period):
                    height = number / ticks[-1] * _HEIGHT
                    y -= height
                    marks.append(
                        f'<rect class="{colour}" x="{x + 0.08:g}" y="{y:.2f}" width=".84" '
                        f'height="{height:.2f}">{self._tip(period, name, f"{number:,}")}</rect>'
                    )
        return self._figure(f"{noun} per {self._periods}", marks, list(map(_short, ticks)))

    def lines(self) -> str:
        """Seconds. A line is broken where a period has none."""
        highest = max(max(it.values.values()) for it in self._series)
        ticks, marks = _ticks(highest, smallest=0.00001), []
        for name, colour, values in self._series:
            points = {
                period: f"{x + 0.5:g},{(1 - values[period] / ticks[-1]) * _HEIGHT:.1f}"
                for x, period in enumerate(self._columns)
                if period in values
            }
            runs = (run for has, run in groupby(self._columns, points.__contains__) if has)
            path = "".join("M" + "L".join(points[period] for period in run) for run in runs)
            marks.append(f'<path class="line {colour}" d="{path}"/>')
            marks += (
                f'<path class="dot {colour}" d="M{point}h.001">'
                f"{self._tip(period, name, tables.duration(values[period]))}</path>"
                for period, point in points.items()
            )
        unit, scale = ("Seconds", 1) if ticks[-1] >= 1 else ("Milliseconds", 1000)
        labels = [_short(tick * scale) for tick in ticks]
        return self._figure(f"{unit}, for each {self._periods}", marks, labels)

    def _tip(self, period: int, name: str, value: str) -> str:
        start = self._periods.start(period)
        return f"<title>{escape(name)}: {escape(value)}, from {start:%Y-%m-%d %H:%M:%S} UTC</title>"

    def _figure(self, unit: str, marks: list[str], labels: list[str]) -> str:
        grid = []
        for number, label in enumerate(labels):
            y = _HEIGHT * (1 - number / (len(labels) - 1))
            grid.append(
                f'<line class="{"grid" if number else "axis"}" x2="100%" y1="{y:g}" y2="{y:g}"/>'
                f'<text class="y" x="-8" y="{y + 4:g}">{label}</text>'
            )
        legend = "".join(
            f'<li><i class="{colour}"></i><bdi>{escape(name)}</bdi></li>'
            for name, colour, _ in self._series
        )
        return (
            f"<figure><figcaption><b>{self._title}</b> {unit}</figcaption>"
            f'<div class="chart"><svg role="img" aria-label="{self._title}: {unit}" width="100%" '
            f'height="{_HEIGHT + 40}">{"".join(grid)}{"".join(self._time_axis())}'
            f'<svg viewBox="0 0 {len(self._columns)} {_HEIGHT}" preserveAspectRatio="none" '
            f'height="{_HEIGHT}">{"".join(marks)}</svg></svg></div>'
            f'<p class="zone">Time (UTC)</p><ul class="legend">{legend}</ul></figure>'
        )

    def _time_axis(self) -> Iterator[str]:
        width, columns = self._periods.width, self._columns
        step = next(
            step
            for step in _LABEL_STEPS
            if step % width == 0 and len(columns) * width <= step * _MAX_TIME_LABELS
        )
        upper, lower = ("%H:%M:%S" if step < MINUTE else "%H:%M"), "%b %d"
        if step >= DAY:
            upper, lower = lower, "%Y"
        for x, period in enumerate(columns):
            labels, rest = divmod(period * width, step)
            if rest or x > 0.96 * len(columns):
                continue
            start, place = self._periods.start(period), f"{x / len(columns):.2%}"
            yield (
                f'<line class="axis" x1="{place}" x2="{place}" y1="{_HEIGHT}" y2="{_HEIGHT + 5}"/>'
                f'<g class="x{" odd" * (labels % 2)}">'
                f'<text x="{place}" y="{_HEIGHT + 19}">{start:{upper}}</text>'
                f'<text x="{place}" y="{_HEIGHT + 34}">{start:{lower}}</text></g>'
            )


def _ticks(highest: float, *, smallest: float) -> list[float]:
    """From nought to `highest` or above, in at most five round steps."""
    powers = count(floor(log10(max(highest / 5, smallest))))
    steps = (digit * 10.0**power for power in powers for digit in (1, 2, 5))
    step = next(step for step in steps if step * 5 >= highest)
    return [step * number for number in range(max(ceil(highest / step), 1) + 1)]


def _short(number: float) -> str:
    for suffix, size in (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if number >= size:
            return f"{number / size:g}{suffix}"
    return f"{number:g}"
