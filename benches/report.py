"""Prints a benchmark run as Markdown tables: each figure, its target and whether that is met.

python benches/report.py RUN.json

A range in brackets is the middle half of the rounds.
"""

import json
import sys
from itertools import groupby
from operator import itemgetter
from pathlib import Path

UNITS = ("event", "delta", "byte")  # in the order of the rows


def load(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def recorded(run, key):
    return [item for it in run["benchmarks"] for item in it["extra_info"].get(key, ())]


def comparisons(run):
    """Those of the same work and rules together, whichever test made them."""
    rows = recorded(run, "comparisons")
    groups = [(row["work"], row["rules"]) for row in rows]
    return sorted(
        rows, key=lambda it: (UNITS.index(it["unit"]), groups.index((it["work"], it["rules"])))
    )


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def cost(seconds, unit):
    if unit == "byte":
        return f"{number(1e-6 / seconds)} MB/s"
    return f"{number(seconds * 1e6)} µs"


def with_spread(text, quartiles):
    return f"{text} ({'–'.join(map(number, quartiles))})" if quartiles else text


def judged(value, at_most=None, at_least=None):
    """A target, and whether the value meets it."""
    if at_most is not None:
        return f"≤ {at_most:,g}", "met" if value <= at_most else "MISSED"
    if at_least is not None:
        return f"≥ {at_least:,g}", "met" if value >= at_least else "MISSED"
    return "", ""


def comparison_table(run):
    peers = "Peer", "Its figure", "Times as fast"
    yield "Work", "Rules", "holdback", *peers, "Target", "", "On unseen text", "Cold"
    for row in comparisons(run):
        unit, warm = row["unit"], row["ours"]["warm"]
        others = [row["ours"].get(state) for state in ("unseen", "cold")]
        yield (
            row["work"],
            row["rules"],
            cost(warm["seconds"], unit),
            row["peer"],
            cost(row["peer_seconds"], unit),
            with_spread(number(warm["ratio"]), warm["quartiles"]),
            *judged(warm["ratio"], at_least=row["at_least"]),
            *(
                f"{cost(it['seconds'], unit)}, {number(it['ratio'])}×" if it else ""
                for it in others
            ),
        )


def figure_row(figure):
    shown = with_spread(f"{number(figure['value'])} {figure['unit']}", figure["quartiles"])
    return figure["name"], shown, *judged(figure["value"], figure["at_most"], figure["at_least"])


def figure_table(run):
    yield "Measure", "Figure", "Target", ""
    for title, (*figures,) in groupby(recorded(run, "figures"), itemgetter("highest_of")):
        if title is None:
            yield from map(figure_row, figures)
            continue
        yield from (figure_row(figure | {"at_most": None}) for figure in figures)
        highest = max(figures, key=itemgetter("value"))
        yield figure_row(highest | {"name": f"{title}: {highest['name']}"})


def leak_table(run):
    results = recorded(run, "leak_and_delay")
    yield "Leak and delay", *(result["contender"] for result in results)
    for secret in results[0]["leaked"] if results else ():
        yield f"Characters leaked: {secret}", *(f"{r['leaked'][secret]:,}" for r in results)
    if results:
        yield "Characters held, mean", *(f"{r['held']['mean']:,.1f}" for r in results)
        yield "Characters held, p99", *(f"{r['held']['p99']:,}" for r in results)
        yield "µs a delta", *(number(r["microseconds"]) for r in results)
        yield (
            "Times holdback's",
            *(with_spread(number(r["ratio"]), r["quartiles"]) for r in results),
        )


def print_table(header, *rows):
    if not rows:
        return
    cells = [list(map(str, row)) for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    print()
    for row in cells:
        print("|", " | ".join(map(str.ljust, row, widths)), "|")


def main(path):
    run = load(path)
    machine = run["machine_info"]
    cpu = machine["cpu"]
    print(f"\n{cpu.get('brand_raw')}, {cpu.get('count')} cores, Python {machine['python_version']}")
    print(", ".join(f"{name} {version}" for name, version in run.get("versions", {}).items()))
    tables = [list(table(run)) for table in (leak_table, figure_table, comparison_table)]
    for table in tables:
        print_table(*table)
    cells = [cell for table in tables for row in table for cell in row]
    print(f"\nTargets: {cells.count('met')} met, {cells.count('MISSED')} missed.")
    print("In brackets: the middle half of the rounds.")


if __name__ == "__main__":
    main(sys.argv[1])
