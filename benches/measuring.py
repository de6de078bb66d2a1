"""Times a contender and leaves what `report.py` needs in the run's JSON."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import psutil
import pytest

ROUNDS = 3

in_laps = pytest.mark.usefixtures("lap")


def compete(benchmark, row, contender, work, *, prepare=tuple, rounds=ROUNDS, **amount):
    """Times `work(*prepare())` and returns its last result. `amount` is such as `delta=1000`.

    `prepare` runs untimed before every round, so a round need not inherit a cache from the last.
    """
    ((unit, count),) = amount.items()
    benchmark.group = row
    benchmark.extra_info.update(contender=contender, unit=unit, amount=count)
    return benchmark.pedantic(work, setup=lambda: (prepare(), {}), rounds=rounds)


def note(benchmark, name, value, unit, *, at_most=None):
    """Records a figure that is not a time."""
    figure = {"name": name, "value": value, "unit": unit, "at_most": at_most}
    benchmark.extra_info.setdefault("figures", []).append(figure)


def resident_bytes():
    return psutil.Process().memory_info().rss


def in_new_process(function, *arguments):
    """Memory is measured there, where no earlier work has left room in the heap."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
