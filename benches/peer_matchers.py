"""The peers, each set up for speed. Hyperscan gets encoded bytes and reports only match ends."""

import re
from functools import cache

import hyperscan
import regex


class Hyperscan:
    def __init__(self, patterns, mode=hyperscan.HS_MODE_BLOCK, **options):
        self.ends = ends = []
        self.on_match = lambda rule, _start, end, _flags, _context: ends.append((rule, end))
        self.database = hyperscan.Database(mode=mode)
        expressions = [pattern.encode() for pattern in patterns]
        self.database.compile(expressions, ids=list(range(len(patterns))), **options)

    def scan(self, data):
        self.database.scan(data, self.on_match)

    def stream(self):
        return self.database.stream(self.on_match)

    def take(self):
        """The (rule, end offset) pairs reported since the last call."""
        ends = set(self.ends)
        self.ends.clear()
        return ends


@cache
def _compiled(patterns):
    return [re.compile(pattern.encode()) for pattern in patterns]


def match_ends(patterns, blocks):
    """The (rule, end offset) pairs that Hyperscan must report, among others, for these blocks."""
    return {
        (rule, match.end())
        for rule, pattern in enumerate(_compiled(tuple(patterns)))
        for data in blocks
        for match in pattern.finditer(data)
    }


def one_regex(patterns):
    scoped = (f"(?i:{p[4:]})" if p.startswith("(?i)") else f"(?:{p})" for p in patterns)
    return regex.compile("|".join(scoped))


def partial_matching(pattern, deltas):
    """Counts matches with `regex`, keeping only the tail in which one may have begun."""
    search, tail, position, matches = pattern.search, "", 0, 0
    for delta in deltas:
        tail += delta
        while (match := search(tail, position, partial=True)) and match.end() < len(tail):
            matches, position = matches + 1, match.end()
        keep = match.start() if match else len(tail)
        position = min(keep, 1)  # one character stays, as context for \b
        tail = tail[keep - position :]
    return matches + len(pattern.findall(tail, position))
