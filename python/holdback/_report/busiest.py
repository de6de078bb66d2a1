"""The most frequent names of a stream, in bounded memory."""

from collections import Counter
from heapq import nsmallest
from itertools import chain, compress, repeat
from operator import add, gt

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

    def prune(self) -> bool:
        """To be called after adding to `counts`. Returns whether some names were forgotten."""
        if len(self.counts) <= MAX_NAMES:
            return False
        counts, missed, floor = self.counts, self._missed, self.floor
        # Names only ever join the end of `counts`, so those that were kept last time come first.
        most = list(map(add, counts.values(), chain(missed.values(), repeat(floor))))
        self.floor = cutoff = sorted(most)[-_KEPT - 1]
        kept = list(compress(counts, map(gt, most, repeat(cutoff))))
        self._missed = {name: missed.get(name, floor) for name in kept}
        self.counts = Counter({name: counts[name] for name in kept})
        return True

    def missed(self, name: str) -> int:
        return self._missed.get(name, self.floor)

    def top(self, number: int) -> list[str]:
        return nsmallest(number, self.counts, key=lambda name: (-self.counts[name], name))
