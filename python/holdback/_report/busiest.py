"""The most frequent names of a stream, in bounded memory."""

from collections import Counter
from collections.abc import Iterable
from heapq import nsmallest

MAX_NAMES = 2000
_KEPT = MAX_NAMES // 2


class Busiest:
    """Exact for up to `MAX_NAMES` names. Past that it is Space-Saving, pruned a batch at a time.

    No count is too high. A name's count is low by at most `missed(name)`, and one that is not in
    `counts` came at most `floor` times, which is under a thousandth of all.
    """

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.floor = 0
        self._missed: dict[str, int] = {}

    def add(self, names: Iterable[str]) -> bool:
        """Returns whether some names were forgotten."""
        self.counts.update(names)
        if len(self.counts) <= MAX_NAMES:
            return False
        counts, missed, floor = self.counts, self._missed.get, self.floor
        most = [count + missed(name, floor) for name, count in counts.items()]
        self.floor = cutoff = sorted(most)[-_KEPT - 1]
        kept = [name for name, bound in zip(counts, most, strict=True) if bound > cutoff]
        self._missed = {name: missed(name, floor) for name in kept}
        self.counts = Counter({name: counts[name] for name in kept})
        return True

    def missed(self, name: str) -> int:
        return self._missed.get(name, self.floor)

    def top(self, number: int) -> list[str]:
        return nsmallest(number, self.counts, key=lambda name: (-self.counts[name], name))
