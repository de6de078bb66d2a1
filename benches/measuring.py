"""Times a contender and leaves what `report.py` needs in the run's JSON."""

import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median
from time import process_time
from typing import Any, NamedTuple

import psutil
import pytest

ROUNDS = 3
# Divides the largest workloads, to try a benchmark's own code. Its figures then mean nothing.
SHRINK = int(os.environ.get("HOLDBACK_BENCH_SHRINK", "1"))

in_laps = pytest.mark.usefixtures("lap")


def compete(benchmark, row, contender, work, *, prepare=tuple, rounds=ROUNDS, **amount):
    """Times `work(*prepare())` and returns its last result. `amount` is such as `delta=1000`.

    `prepare` runs untimed before every round, so a round need not inherit a cache from the last.
    """
    ((unit, count),) = amount.items()
    benchmark.group = row
    benchmark.extra_info.update(contender=contender, unit=unit, amount=count)
    return benchmark.pedantic(work, setup=lambda: (prepare(), {}), rounds=rounds)


class Side(NamedTuple):
    result: Any
    seconds: float  # of CPU, in the median round
    ratio: float  # to the baseline: the median of the rounds' own ratios


def paired(benchmark, baseline, contender, *, rounds):
    """Times both in every round, each first in turn, so that a machine's drift cancels out.

    The time is the CPU time of the whole process, its background threads included.
    """
    results = {work: work() for work in (baseline, contender)}  # which also warms them up
    seconds = {baseline: [], contender: []}

    def one_round():
        for work in list(seconds)[:: -1 if len(seconds[baseline]) % 2 else 1]:
            started = process_time()
            result = work()
            seconds[work].append(process_time() - started)
            assert result == results[work]

    benchmark.pedantic(one_round, rounds=rounds)
    ratio = median(ours / theirs for theirs, ours in zip(*seconds.values(), strict=True))
    return (
        Side(results[baseline], median(seconds[baseline]), 1.0),
        Side(results[contender], median(seconds[contender]), ratio),
    )


def note(benchmark, name, value, unit, *, at_most=None):
    """Records a figure that is not a time."""
    figure = {"name": name, "value": value, "unit": unit, "at_most": at_most}
    benchmark.extra_info.setdefault("figures", []).append(figure)


def missed_targets(benchmark):
    """The noted figures that are above their bounds."""
    bounded = (it for it in benchmark.extra_info["figures"] if it["at_most"] is not None)
    return [figure for figure in bounded if figure["value"] > figure["at_most"]]


def resident_bytes():
    return psutil.Process().memory_info().rss


def in_new_process(function, *arguments):
    """Memory is measured there, where no earlier work has left room in the heap."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
