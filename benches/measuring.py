"""Times contenders in turns, and leaves what `report.py` needs in the run's JSON."""

import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median, quantiles
from time import process_time
from typing import Any, NamedTuple

import psutil

ROUNDS = 9
# The names of holdback's own contenders.
WARM, UNSEEN, COLD = "warm", "unseen", "cold"
# Divides the largest workloads, to try a benchmark's own code. Its figures then mean nothing.
SHRINK = int(os.environ.get("HOLDBACK_BENCH_SHRINK", "1"))


class Median(float):
    """The median of some rounds' figures, which `note` shows with their spread."""

    def __new__(cls, samples):
        samples = list(samples)
        self = super().__new__(cls, median(samples))
        self.quartiles = quantiles(samples, method="inclusive")[::2] if samples[1:] else None
        return self


class Contender(NamedTuple):
    """`work(*prepare())` is timed, and then `check` asserts that its result is right."""

    work: Callable
    check: Callable
    prepare: Callable = tuple
    amount: int = 1  # of bytes, deltas or events in one run


def equals(expected):
    def check(result):
        assert result == expected

    return check


_untimed = []


def untimed(function, argument):
    """Leaves a call that only serves the check out of a contender's CPU time."""
    started = process_time()
    result = function(argument)
    _untimed.append(process_time() - started)
    return result


def in_turns(benchmark, contenders, *, rounds=ROUNDS, clock=process_time):
    """By name, the seconds that each round took for one unit of work.

    Every round runs all contenders, in the reverse order of the last, so that a machine's drift
    cancels out of the rounds' ratios. The time is the CPU time of the whole process, its background
    threads included. All are prepared first, so that the timed runs are close together.
    """
    seconds = {name: [] for name in contenders}
    order = list(contenders)

    def one_round():
        arguments = {name: contenders[name].prepare() for name in order}
        for name in order:
            work, check, _, amount = contenders[name]
            _untimed.clear()
            started = clock()
            result = work(*arguments[name])
            seconds[name].append((clock() - started - sum(_untimed)) / amount)
            check(result)
            del result  # or the next contender would pay for freeing it
        order.reverse()

    benchmark.pedantic(one_round, rounds=rounds if SHRINK == 1 else 1)
    return seconds


def ratio(seconds, to):
    return Median(one / other for one, other in zip(seconds, to, strict=True))


class Side(NamedTuple):
    result: Any
    seconds: float  # of CPU, in the median round
    ratio: float  # to the baseline: the median of the rounds' own ratios


def paired(benchmark, baseline, contender, *, rounds):
    """`in_turns` for two. Every run must give what the first did, which the caller checks."""
    results = {work: work() for work in (baseline, contender)}  # which also warms them up
    contenders = {work: Contender(work, equals(result)) for work, result in results.items()}
    seconds = in_turns(benchmark, contenders, rounds=rounds)
    return tuple(
        Side(results[work], Median(seconds[work]), ratio(seconds[work], seconds[baseline]))
        for work in (baseline, contender)
    )


def note(benchmark, name, value, unit, *, at_most=None, at_least=None, highest_of=None):
    """Records a figure and its target. A miss is the report's to show, and fails no test.

    Of the figures with the same `highest_of`, the target is on the highest.
    """
    figure = {"name": name, "value": value, "unit": unit, "at_most": at_most, "at_least": at_least}
    figure |= {"quartiles": getattr(value, "quartiles", None), "highest_of": highest_of}
    benchmark.extra_info.setdefault("figures", []).append(figure)


def compare(benchmark, work, rules, unit, seconds, *, at_least=None):
    """Records what `in_turns` gave: how many times as fast as each peer holdback is.

    The target is against the first peer.
    """
    for peer in (name for name in seconds if name not in (WARM, UNSEEN, COLD)):
        ours = {}
        for state in filter(seconds.__contains__, (WARM, UNSEEN, COLD)):
            lead = ratio(seconds[peer], seconds[state])
            cost = median(seconds[state])
            ours[state] = {"seconds": cost, "ratio": lead, "quartiles": lead.quartiles}
        row = {"work": work, "rules": rules, "unit": unit, "ours": ours, "at_least": at_least}
        row |= {"peer": peer, "peer_seconds": median(seconds[peer])}
        benchmark.extra_info.setdefault("comparisons", []).append(row)
        at_least = None


def missed_targets(benchmark):
    """The noted figures that are above their bounds, for those that no clock decides."""
    bounded = (it for it in benchmark.extra_info["figures"] if it["at_most"] is not None)
    return [figure for figure in bounded if figure["value"] > figure["at_most"] and SHRINK == 1]


def resident_bytes():
    return psutil.Process().memory_info().rss


def in_new_process(function, *arguments):
    """Memory is measured there, where no earlier work has left room in the heap."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
