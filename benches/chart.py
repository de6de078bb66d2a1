"""Draws a benchmark run as a bar chart: how many times as fast as each peer holdback is.

python benches/chart.py RUN.json CHART.svg

Losses point left, on the same scale as leads.
"""

import sys
from html import escape
from math import log2
from pathlib import Path

from report import comparisons, cost, load, number

WIDTH, MARGIN, TOP, ROW_HEIGHT = 920, 20, 90, 40
EVEN, DOUBLING, MOST = 700, 42, 16  # where 1× is, the width of 2×, and the scale's end
INK, FAINT, GRID, LEAD, LOSS = "#1f2328", "#59636e", "#d1d9e0", "#0b6bcb", "#c2410c"
BOLD, CENTRED = 'font-weight="600"', 'text-anchor="middle"'


def is_headline(row):
    """Events, deltas and bulk text beside orjson and Hyperscan, with one list of terms."""
    is_close_peer = row["peer"].lower().startswith(("orjson", "hyperscan"))
    is_left_out = "each answer" in row["work"] or row["rules"].endswith(("text", "words"))
    return is_close_peer and not is_left_out


def label(x, y, text, fill=INK, style=""):
    return f'<text x="{x:.0f}" y="{y}" fill="{fill}" {style}>{escape(text)}</text>'


def line(x1, y1, x2, y2, stroke):
    return f'<path d="M{x1:.1f} {y1}L{x2:.1f} {y2}" stroke="{stroke}"/>'


def position(ratio):
    return EVEN + DOUBLING * log2(min(max(ratio, 1 / MOST), MOST))


def bar(y, row):
    ours, unit = row["ours"]["warm"], row["unit"]
    yield label(MARGIN, y + 12, f"{row['work']}, {row['rules']}: {cost(ours['seconds'], unit)}")
    peer = f"{row['peer'].replace('`', '')}: {cost(row['peer_seconds'], unit)}"
    yield label(MARGIN, y + 27, peer, FAINT, 'font-size="11"')
    leads, end = ours["ratio"] >= 1, position(ours["ratio"])
    box = f'x="{min(end, EVEN):.1f}" y="{y + 4}" width="{abs(end - EVEN):.1f}" height="18"'
    yield f'<rect {box} fill="{LEAD if leads else LOSS}"/>'
    low, high = map(position, ours["quartiles"] or [ours["ratio"]] * 2)
    yield line(low, y + 13, high, y + 13, INK)
    yield label(max(high, EVEN) + 6, y + 18, f"{number(ours['ratio'])}×", style=BOLD)


def chart(run):
    rows = list(filter(is_headline, comparisons(run)))
    height, title = TOP + ROW_HEIGHT * len(rows), "How many times as fast as the peer, from Python"
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" role="img" '
        f'width="{WIDTH}" font-family="system-ui, sans-serif" font-size="13"><title>{title}</title>'
    )
    yield f'<rect width="{WIDTH}" height="{height}" rx="6" fill="#fff"/>'
    yield label(MARGIN, 28, title, style=f'font-size="16" {BOLD}')
    key = "Left of 1× holdback is slower. A line spans the middle half of the rounds."
    yield label(MARGIN, 47, f"{key} Bars stop at the scale's ends.", FAINT)
    for ratio, name in {1 / 16: "1/16", 1 / 4: "1/4", 1: "1×", 4: "4×", 16: "16×"}.items():
        x = position(ratio)
        yield label(x, TOP - 14, name, FAINT, CENTRED)
        yield line(x, TOP - 8, x, height - 8, INK if ratio == 1 else GRID)
    for count, row in enumerate(rows):
        yield from bar(TOP + count * ROW_HEIGHT, row)
    yield "</svg>\n"


if __name__ == "__main__":
    Path(sys.argv[2]).write_text("\n".join(chart(load(sys.argv[1]))), encoding="utf-8")
