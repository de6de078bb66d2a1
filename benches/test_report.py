"""`holdback report --html` on a million records: its CPU time, and its peak of resident memory."""

import random
import re
import subprocess
import sys

import pytest
from audit_records import line, of_first_release, record, traffic
from measuring import SHRINK, missed_targets, note

RECORDS = 1_000_000 // SHRINK
BLOCK = 10_000 // SHRINK
YEAR = 365 * 86_400
# Its own peak, since `ru_maxrss` starts at the parent's.
COMMAND = """
import sys, time
from holdback._cli import main
main(["report", "-", *sys.argv[1:]], standalone_mode=False)
peak = open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
print(time.process_time(), peak, file=sys.stderr)
"""


def usual():
    return traffic(0, BLOCK, 7 * 86_400)


def two_releases():
    return (of_first_release(it) if n % 2 else it for n, it in enumerate(usual()))


def distinct():
    """Out of order, over ten years. Each block puts its own number in place of the `@`."""
    rng = random.Random(0)
    for number in range(BLOCK):
        name = f"name-@-{number}"
        names = dict.fromkeys(("recipient", "model"), name)
        found = {"findings": {name: 1}, "findings_by_channel": {"text": {name: 1}}}
        yield record(rng, rng.uniform(0, 10 * YEAR), **names, **found)


CASES = {
    "usual": usual,
    "of two releases": two_releases,
    "each with its own recipient, model and rule": distinct,
}


def run(block, blocks, page):
    """(the report, seconds of CPU, MiB). The records come through a pipe, to spare the disk."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", COMMAND, "--html", page], **pipes) as child:
        for number in range(blocks):
            child.stdin.write(block.replace(b"@", b"%d" % number))
        shown, figures = child.communicate()
    seconds, peak = figures.split()
    return shown.decode(), float(seconds), int(peak) / 1024


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("case", CASES)
def test_a_million_records(benchmark, case, tmp_path):
    entries, page, blocks = list(CASES[case]()), tmp_path / "report.html", RECORDS // BLOCK
    block = "".join(map(line, entries)).encode() + line(entries[0])[:300].encode() + b"\n"
    *_, tenth_peak = run(block, blocks // 10, page)
    shown, seconds, peak = benchmark.pedantic(run, (block, blocks, page))

    blocked = sum(map(int, re.findall(r"(?m)^  blocked +(\d+)", shown.replace(",", ""))))
    assert blocked == blocks * sum(entry["reason"] == "blocked" for entry in entries) > 0
    assert shown.startswith(f"{RECORDS:,} records")
    assert f"Skipped {blocks} lines: torn" in shown
    assert "<svg" in page.read_text(encoding="utf-8")
    name = f"holdback report on a million records ({case})"
    note(benchmark, f"{name}, resident memory", peak, "MiB", at_most=100)
    note(benchmark, f"{name}, added to that of a tenth", peak - tenth_peak, "MiB", at_most=15)
    assert missed_targets(benchmark) == []
    note(benchmark, f"{name}, CPU time", seconds, "s", at_most=10)
