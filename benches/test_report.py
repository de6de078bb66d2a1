"""`holdback report --html` on a million records: its CPU time, and its peak of resident memory."""

import json
import random
import re
import subprocess
import sys
from time import process_time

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
main(["report", *sys.argv[1:]], standalone_mode=False)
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


def write(path, block, blocks):
    with path.open("wb") as file:
        for number in range(blocks):
            file.write(block.replace(b"@", b"%d" % number))


def run(audit, page):
    """(the report, seconds of CPU, MiB)."""
    command = [sys.executable, "-c", COMMAND, audit, "--html", page]
    child = subprocess.run(command, capture_output=True, text=True, check=True)
    seconds, peak = child.stderr.split()
    return child.stdout, float(seconds), int(peak) / 1024


@pytest.fixture
def audit(tmp_path):
    """It grows to 900 MB, and pytest would keep it."""
    yield (path := tmp_path / "audit.jsonl")
    path.unlink(missing_ok=True)


def parsing_seconds(entries):
    """What `json.loads` alone would take for all records, on this machine as it is now."""
    lines, started = list(map(line, entries)), process_time()
    for text in lines * 5:
        json.loads(text)
    return (process_time() - started) * RECORDS / (5 * len(lines))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("case", CASES)
def test_a_million_records(benchmark, case, audit, tmp_path):
    entries, page, blocks = list(CASES[case]()), tmp_path / "report.html", RECORDS // BLOCK
    block = "".join(map(line, entries)).encode() + line(entries[0])[:300].encode() + b"\n"
    write(audit, block, blocks // 10)
    *_, tenth_peak = run(audit, page)
    write(audit, block, blocks)
    shown, seconds, peak = benchmark.pedantic(run, (audit, page))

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
    note(benchmark, f"{name}, json.loads alone", parsing_seconds(entries), "s")
