"""Time in a bounded number of equal periods, which widen as the records' span grows."""

from datetime import UTC, datetime, timedelta

MAX_PERIODS = 120
MINUTE, HOUR, DAY, WEEK = 60, 3600, 86_400, 604_800

# Each divides the next, so that periods merge whole.
_WIDTHS = (1, 5, 15, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY)
_WIDTHS_OF_WEEKS = tuple(WEEK << doubling for doubling in range(14))
_MONDAY = datetime(1969, 12, 29, tzinfo=UTC)
_LEAD = 3 * DAY  # from then to the epoch


class Periods:
    """Period `n` starts `n * width` seconds after a Monday's midnight in UTC."""

    def __init__(self) -> None:
        self.width = 1
        self._earliest, self._latest = float("inf"), float("-inf")

    def cover(self, times: list[float]) -> int:
        """Takes in seconds since the epoch. Returns how many old periods make a new one."""
        self._earliest = min(self._earliest, min(times) + _LEAD)
        self._latest = max(self._latest, max(times) + _LEAD)
        old = self.width
        self.width = next(
            width
            for width in (*_WIDTHS, *_WIDTHS_OF_WEEKS)
            if width >= old and self._latest // width - self._earliest // width < MAX_PERIODS
        )
        return self.width // old

    def of(self, times: list[float]) -> list[int]:
        width = self.width
        return [int(time + _LEAD) // width for time in times]

    @property
    def numbers(self) -> range:
        return range(int(self._earliest) // self.width, int(self._latest) // self.width + 1)

    @property
    def span(self) -> tuple[datetime, datetime]:
        earliest, latest = (timedelta(seconds=it) for it in (self._earliest, self._latest))
        return _MONDAY + earliest, _MONDAY + latest

    def start(self, number: int) -> datetime:
        return _MONDAY + timedelta(seconds=number * self.width)

    def __str__(self) -> str:
        units = {"week": WEEK, "day": DAY, "hour": HOUR, "minute": MINUTE, "second": 1}
        unit = next(unit for unit, seconds in units.items() if self.width >= seconds)
        number = self.width // units[unit]
        return unit if number == 1 else f"{number:,} {unit}s"
