"""Prints a benchmark run as Markdown tables: each figure, its target and whether it holds.

python benches/report.py RUN.json
"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

OURS, COLD = "holdback", "holdback, cold"

# Group: (work, rules, how many times as fast as the fastest peer it must be).
ROWS = {
    "scan-mixed": ("Policy.scan, bulk", "mixed", 6),
    "scan-answers": ("Policy.scan, each answer", "mixed", 2),
    "scan-gitleaks": ("Policy.scan, bulk", "gitleaks' 217", 1.5),
    "scan-terms": ("Policy.scan, bulk", "10,000 names", 1.2),
    "scan-terms-found": ("Policy.scan, bulk", "10,000 names, 100 in the text", 1.2),
    "scan-word-pairs": ("Policy.scan, bulk", "10,000 pairs of words", 1.2),
    "text-push": ("TextGuard.push", "mixed", 8),
    "wire-push": ("WireGuard.push", "mixed", 10),
    "sse-events": ("SSEDecoder, an event a read", "none", 10),
    "sse-blocks": ("SSEDecoder, 16 KiB a read", "none", 10),
    "threads": ("Two threads, one policy", "mixed", 1.7),
}
GATE_MICROSECONDS = 2
WORST_CASE_MB_PER_SECOND = 20
TENFOLD_AT_MOST = 13


class Cost(NamedTuple):
    """The time of one unit of work in the best round. A shared machine only ever adds to it."""

    seconds: float
    unit: str

    def __str__(self):
        if self.unit == "byte":
            speed = 1e-6 / self.seconds
            return f"{speed:,.0f} MB/s" if speed >= 100 else f"{speed:.3g} MB/s"
        return f"{self.seconds * 1e6:.3g} µs/{self.unit}"


def load(path):
    """The run, and its costs by group and contender."""
    run, costs = json.loads(Path(path).read_text(encoding="utf-8")), defaultdict(dict)
    for benchmark in run["benchmarks"]:
        info = benchmark["extra_info"]
        if {"contender", "amount", "unit"} <= info.keys():
            cost = Cost(benchmark["stats"]["min"] / info["amount"], info["unit"])
            group, contender = costs[benchmark["group"]], info["contender"]
            group[contender] = min(cost, group.get(contender, cost))
    return run, costs


def peers_of(group):
    """(name, cost), the fastest first."""
    return sorted(
        (item for item in group.items() if item[0] not in (OURS, COLD)), key=lambda i: i[1]
    )


def verdict(holds):
    return "yes" if holds else "NO"


def peer_rows(costs):
    for key, (work, rules, target) in ROWS.items():
        group = costs.get(key, {})
        if OURS not in group or not peers_of(group):
            yield work, rules, "", "", "", "", "", f"{target}×", "not run"
            continue
        for rank, (peer, cost) in enumerate(peers_of(group)):
            ratio = cost.seconds / group[OURS].seconds
            ours = ("",) * 4 if rank else (work, rules, group[OURS], group.get(COLD, ""))
            goal = ("", "") if rank else (f"{target}×", verdict(ratio >= target))
            yield *ours, peer, cost, f"{ratio:.2f}×", *goal

    group, row = costs.get("gate", {}), ("Gate.wire, 1,000 streams", "mixed")
    target = f"+{GATE_MICROSECONDS} µs"
    if OURS not in group or not peers_of(group):
        yield *row, "", "", "", "", "", target, "not run"
        return
    peer, cost = peers_of(group)[0]
    extra = (group[OURS].seconds - cost.seconds) * 1e6
    holds = verdict(extra <= GATE_MICROSECONDS)
    yield *row, group[OURS], "", peer, cost, f"{extra:+.2f} µs", target, holds


def bound_rows(run, costs):
    for key, group in costs.items():
        kind, _, name = key.partition(": ")
        if kind == "growth" and len(group) == 2:
            ratio = group["10x"].seconds / group["1x"].seconds
            holds = verdict(ratio <= TENFOLD_AT_MOST)
            yield f"Time at ten times the {name}", f"{ratio:.1f}×", f"≤ {TENFOLD_AT_MOST}", holds
        elif kind == "worst":
            holds = verdict(1e-6 / group[OURS].seconds >= WORST_CASE_MB_PER_SECOND)
            yield f"Default policy on {name}", group[OURS], f"≥ {WORST_CASE_MB_PER_SECOND}", holds
    for benchmark in run["benchmarks"]:
        for figure in benchmark["extra_info"].get("figures", ()):
            value, bound = figure["value"], figure["at_most"]
            goal = ("", "") if bound is None else (f"≤ {bound:,g}", verdict(value <= bound))
            yield figure["name"], f"{round(value, 2):,g} {figure['unit']}", *goal


def leak_table(run):
    results = [r for b in run["benchmarks"] if (r := b["extra_info"].get("leak_and_delay"))]
    yield "Leak and delay", *(result["contender"] for result in results)
    for secret in results[0]["leaked"] if results else ():
        yield f"Characters leaked: {secret}", *(f"{r['leaked'][secret]:,}" for r in results)
    if results:
        yield "Characters held, mean", *(f"{r['held']['mean']:,.1f}" for r in results)
        yield "Characters held, p99", *(f"{r['held']['p99']:,}" for r in results)
        yield "µs a delta", *(f"{r['microseconds']:,.2f}" for r in results)


def print_table(header, *rows):
    if not rows:
        return
    cells = [list(map(str, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    print()
    for row in cells:
        print("|", " | ".join(map(str.ljust, row, widths)), "|")


def main(path):
    run, costs = load(path)
    machine = run["machine_info"]
    cpu = machine["cpu"]
    print(f"\n{cpu.get('brand_raw')}, {cpu.get('count')} cores, Python {machine['python_version']}")
    print(", ".join(f"{name} {version}" for name, version in run.get("versions", {}).items()))
    print_table(*leak_table(run))
    print_table(("Measure", "Figure", "Target", "Holds"), *bound_rows(run, costs))
    header = "Work", "Rules", "holdback", "From cold", "Peer", "Its figure", "Ratio", "Target"
    print_table((*header, "Holds"), *peer_rows(costs))


if __name__ == "__main__":
    main(sys.argv[1])
