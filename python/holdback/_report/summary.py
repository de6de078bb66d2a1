"""The figures of any number of records, in bounded memory."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import accumulate, chain, compress
from math import floor, log2
from operator import gt
from typing import Any

from .busiest import Busiest
from .periods import Periods
from .reading import KINDS, Batch, Channels

RELEASED = "released"
PERCENTILES = {"median": 50, "p90": 90, "p99": 99}
SAMPLE_IDS = 3
_MAX_CHANNELS = 8
# A duration is counted as the nearest power of this, which is within 1% of it.
_STEP = 1.02
_INSTANT = 1e-9  # nought has no logarithm


class Reasons(Busiest):
    def __init__(self) -> None:
        super().__init__()
        self.by_period: Counter[tuple[str, int]] = Counter()

    def take(self, by_period: Counter[tuple[str, int]]) -> None:
        self.by_period.update(by_period)
        for (reason, _), number in by_period.items():
            self.counts[reason] += number
        if self.prune():
            kept = {key: n for key, n in self.by_period.items() if key[0] in self.counts}
            self.by_period = Counter(kept)


class Names(Busiest):
    """Attempts by route, model, recipient or the scanner that denied."""

    def __init__(self) -> None:
        super().__init__()
        self.withheld: Counter[str | None] = Counter()
        self.with_findings: Counter[str | None] = Counter()

    def take(self, names: list[Any], withheld: list[bool], found: list[bool]) -> None:
        if not any(names) and "" not in names:
            return
        self.counts.update(names)
        self.counts.pop(None, None)  # type: ignore[call-overload]
        self.withheld.update(compress(names, withheld))
        self.with_findings.update(compress(names, found))
        if self.prune():
            self.withheld = Counter({name: self.withheld[name] for name in self.counts})
            self.with_findings = Counter({name: self.with_findings[name] for name in self.counts})


@dataclass(slots=True)
class RuleFigures:
    withheld: int = 0
    ids: list[str] = field(default_factory=list)
    by_channel: defaultdict[str, int] = field(default_factory=lambda: defaultdict(int))
    by_period: defaultdict[int, int] = field(default_factory=lambda: defaultdict(int))

    @property
    def findings(self) -> int:
        return sum(self.by_period.values())


class Rules(Busiest):
    """Its counts are of attempts."""

    def __init__(self) -> None:
        super().__init__()
        self.figures: defaultdict[str, RuleFigures] = defaultdict(RuleFigures)
        self.by_period: defaultdict[int, int] = defaultdict(int)  # findings, of all rules

    def take(self, batch: Batch, periods: list[int]) -> None:
        self.counts.update(chain.from_iterable(filter(None, batch.findings)))
        if self.prune():
            for rule in self.figures.keys() - self.counts.keys():
                del self.figures[rule]
        kept, all_figures, totals = self.counts, self.figures, self.by_period
        places: list[Channels] = []
        rows = zip(batch.findings, batch.channels, batch.ids, periods, batch.reasons, strict=True)
        for findings, channels, attempt, period, reason in compress(rows, batch.findings):
            is_kept = False
            for rule, number in (findings or {}).items():
                totals[period] += number
                if rule not in kept:
                    continue
                figures, is_kept = all_figures[rule], True
                figures.by_period[period] += number
                figures.withheld += reason != RELEASED
                if reason != "cancelled":  # which leaves no evidence
                    figures.ids.append(attempt)
            if channels and is_kept:
                places.append(channels)
        for figures in all_figures.values():
            del figures.ids[:-SAMPLE_IDS]
        self._take_channels(Counter(places))

    def _take_channels(self, places: Counter[Channels]) -> None:
        for channels, times in places.items():
            for channel, rule, number in channels:
                if rule in self.counts:
                    by_channel = self.figures[rule].by_channel
                    if channel in by_channel or len(by_channel) < _MAX_CHANNELS:
                        by_channel[channel] += number * times


class Durations:
    """A histogram of seconds for each period."""

    def __init__(self) -> None:
        self.counts: Counter[tuple[int, int]] = Counter()  # by power of `_STEP`, and period

    def take(self, seconds: list[float | None], periods: list[int]) -> None:
        scale = 1 / log2(_STEP)
        self.counts.update(
            [
                (floor(log2(value + _INSTANT) * scale + 0.5), period)
                for value, period in zip(seconds, periods, strict=True)
                if value is not None
            ]
        )

    def overall(self) -> dict[str, float]:
        histogram: Counter[int] = Counter()
        for (power, _), number in self.counts.items():
            histogram[power] += number
        return _percentiles(histogram)

    def by_period(self) -> dict[int, dict[str, float]]:
        histograms: defaultdict[int, dict[int, int]] = defaultdict(dict)
        for (power, period), number in self.counts.items():
            histograms[period][power] = number
        return {period: _percentiles(histogram) for period, histogram in histograms.items()}


def _percentiles(histogram: Mapping[int, int]) -> dict[str, float]:
    """By nearest rank."""
    powers = sorted(histogram)
    ranks = list(accumulate(histogram[power] for power in powers))
    return {
        name: _STEP ** powers[bisect_left(ranks, ranks[-1] * percent / 100)]
        for name, percent in PERCENTILES.items()
        if ranks
    }


class Section:
    """The records of one kind, enforced or in shadow mode."""

    def __init__(self, kind: str, shadow: bool) -> None:
        self.kind, self.shadow = kind, shadow
        self.periods = Periods()
        self.by_period: Counter[int] = Counter()
        self.withheld = self.with_findings = 0
        self.released_with_findings: Counter[int] = Counter()  # by period
        self.reasons, self.rules, self.first_text = Reasons(), Rules(), Durations()
        self.routes, self.models, self.recipients, self.deniers = (Names() for _ in range(4))

    @property
    def total(self) -> int:
        return self.by_period.total()

    def take(self, batch: Batch) -> None:
        if (factor := self.periods.cover(batch.times)) > 1:
            self._merge_periods(factor)
        periods = self.periods.of(batch.times)
        withheld = [reason != RELEASED for reason in batch.reasons]
        found = list(map(bool, batch.findings))
        self.by_period.update(periods)
        self.withheld += withheld.count(True)
        self.with_findings += found.count(True)
        self.released_with_findings.update(compress(periods, map(gt, found, withheld)))
        self.reasons.take(Counter(zip(batch.reasons, periods, strict=True)))
        self.rules.take(batch, periods)
        if self.kind == "answer":
            self.first_text.take(batch.first_texts, periods)
        self.routes.take(batch.routes, withheld, found)
        self.models.take(batch.models, withheld, found)
        self.recipients.take(batch.recipients, withheld, found)
        self.deniers.take(batch.deniers, withheld, found)

    def _merge_periods(self, factor: int) -> None:
        rules = (figures.by_period for figures in self.rules.figures.values())
        for counts in (self.by_period, self.released_with_findings, self.rules.by_period, *rules):
            old = list(counts.items())
            counts.clear()
            for period, number in old:
                counts[period // factor] += number
        keyed: list[Counter[tuple[Any, int]]] = [self.reasons.by_period, self.first_text.counts]
        for pairs in keyed:
            items = list(pairs.items())
            pairs.clear()
            for (key, period), number in items:
                pairs[key, period // factor] += number


class Summary:
    def __init__(self) -> None:
        self._sections: dict[tuple[str, bool], Section] = {}

    def take(self, batch: Batch) -> None:
        key = batch.kind, batch.shadow
        if key not in self._sections:
            self._sections[key] = Section(*key)
        self._sections[key].take(batch)

    @property
    def sections(self) -> list[Section]:
        return sorted(self._sections.values(), key=lambda it: (KINDS.index(it.kind), it.shadow))

    @property
    def total(self) -> int:
        return sum(section.total for section in self._sections.values())
