"""The peers, each set up for speed. Hyperscan gets encoded bytes and reports only match ends."""

import re
from functools import cache
from statistics import median
from time import process_time

import hyperscan
import regex

WHEEL, SYSTEM = "hyperscan wheel", "Hyperscan at its best (Debian's build{})"


class Hyperscan:
    """The patterns in one database, but for each group of their numbers in `apart`."""

    def __init__(self, patterns, *, streams=False, build=hyperscan, apart=(), **options):
        self.ends = ends = []
        self.on_match = lambda rule, _start, end, _flags, _context: ends.append((rule, end))
        self.databases = []
        rest = [n for n in range(len(patterns)) if not any(n in group for group in apart)]
        for ids in (rest, *apart):
            database = build.Database(mode=build.HS_MODE_STREAM if streams else build.HS_MODE_BLOCK)
            database.compile([patterns[n].encode() for n in ids], ids=list(ids), **options)
            self.databases.append(database)

    def take(self):
        """The (rule, end offset) pairs reported since the last call."""
        ends = set(self.ends)
        self.ends.clear()
        return ends

    def scan(self, data):
        for database in self.databases:
            database.scan(data, self.on_match)
        return self.take()

    def scan_each(self, texts):
        scans, on_match = [database.scan for database in self.databases], self.on_match
        for text in texts:
            data = text.encode()
            for scan in scans:
                scan(data, on_match)
        return self.take()

    def scan_streams(self, streams):
        """In one database: a second call for each delta costs more than any split saves."""
        [database] = self.databases
        for deltas in streams:
            with database.stream(self.on_match) as stream:
                scan = stream.scan
                [scan(delta.encode()) for delta in deltas]  # the loop that holdback is timed in
        return self.take()


def fastest(forms, run):
    """The name of the form on which `run` takes the least CPU time."""

    def seconds(form):
        started = process_time()
        run(form)
        return process_time() - started

    trials = [{name: seconds(form) for name, form in forms.items()} for _ in range(5)]
    return min(forms, key=lambda name: median(trial[name] for trial in trials))


def includes(expected):
    """The check of Hyperscan's ends. It reports every end of a match, and `re` only one."""

    def check(ends):
        assert ends >= expected != set()

    return check


@cache
def match_ends(patterns, blocks):
    """The (rule, end offset) pairs that Hyperscan must report, among others, for these blocks."""
    return {
        (rule, match.end())
        for rule, pattern in enumerate(patterns)
        for data in blocks
        for match in re.finditer(pattern.encode(), data)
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
