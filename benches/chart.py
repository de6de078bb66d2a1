"""Draws a benchmark run as a bar chart: holdback beside the fastest peer for each kind of work.

python benches/chart.py RUN.json CHART.svg
"""

import sys
from html import escape
from pathlib import Path

from report import OURS, ROWS, load, peers_of

WIDTH, MARGIN, BARS_LEFT, LONGEST_BAR, ROW_HEIGHT, TOP = 920, 20, 285, 350, 54, 64
INK, FAINT, ACCENT, PEER = "#1f2328", "#59636e", "#0b6bcb", "#b6bec7"


def label(x, y, text, fill=INK, style=""):
    return f'<text x="{x:.0f}" y="{y}" fill="{fill}" {style}>{escape(text)}</text>'


def bar(y, share, fill, caption, ink):
    length = max(share * LONGEST_BAR, 1)
    yield f'<rect x="{BARS_LEFT}" y="{y}" width="{length:.1f}" height="17" rx="2" fill="{fill}"/>'
    yield label(BARS_LEFT + length + 8, y + 13, caption, ink)


def row(y, work, rules, group):
    ours, (peer, theirs) = group[OURS], peers_of(group)[0]
    best = min(ours.seconds, theirs.seconds)
    yield label(MARGIN, y + 13, work, style='font-weight="600"')
    yield label(MARGIN, y + 33, f"rules: {rules}", FAINT)
    caption = f"holdback: {ours} ({theirs.seconds / ours.seconds:.2f}×)"
    yield from bar(y, best / ours.seconds, ACCENT, caption, INK)
    yield from bar(y + 20, best / theirs.seconds, PEER, f"{peer}: {theirs}", FAINT)


def chart(costs):
    keys = [key for key in ROWS if OURS in costs[key] and peers_of(costs[key])]
    height = TOP + ROW_HEIGHT * len(keys)
    title = "Speed beside the fastest peer, from Python"
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" role="img" '
        f'width="{WIDTH}" font-family="system-ui, sans-serif" font-size="13"><title>{title}</title>'
    )
    yield f'<rect width="{WIDTH}" height="{height}" rx="6" fill="#fff"/>'
    yield label(MARGIN, 28, title, style='font-size="16" font-weight="600"')
    yield label(MARGIN, 47, "Longer is faster. Each pair has its own scale.", FAINT)
    for number, key in enumerate(keys):
        work, rules, _ = ROWS[key]
        yield from row(TOP + number * ROW_HEIGHT, work, rules, costs[key])
    yield "</svg>\n"


if __name__ == "__main__":
    Path(sys.argv[2]).write_text("\n".join(chart(load(sys.argv[1])[1])), encoding="utf-8")
