"""Time and memory at ten times the size. Each workload yields once, when it retains the most."""

import random

import pytest
from holdback import Policy, Rule, TextGuard, WireGuard
from holdback._cli._workload import deltas, openai_events
from measuring import SHRINK, in_new_process, note, paired, resident_bytes
from workloads import content_of

POLICY = Policy(
    [
        Rule("case", pattern="CASE-[0-9]{6}", action="redact", replacement="#"),
        Rule("key", pattern="sk-[a-z]{20,}", action="redact", replacement="#"),
    ]
)
UNDER_A_HEADER = Policy(
    [Rule("case", pattern="CASE-[0-9]{6}", headers=["^note$"], action="redact", replacement="#")]
)
PROSE = deltas("A CASE-by-case review needs no sk-ill at all. " * 10)
FIRST, *EVENTS, CASE, STOP, DONE = openai_events([*PROSE, "CASE-123456"], random.Random(0))
ENDING = CASE + STOP + DONE

TENFOLD_AT_MOST = 13
NOISE_KIB = 512  # resident memory moves by this much for reasons of the allocator's own


def held_text(scale):
    guard = TextGuard(POLICY)
    assert guard.push("sk-") == ""
    assert not any(guard.push("a") for _ in range(100_000 * scale))
    yield
    assert guard.finish() == "#"


def assert_redacted(last, sent, clean):
    """`sent` bytes left before `last`, and `clean` bytes came before the ending."""
    assert last.endswith(STOP + DONE)
    assert content_of(last[clean - sent :]) == "#"


def stream_length(scale, unit="prefix"):
    guard = WireGuard(POLICY, "openai-chat", unit=unit)
    sent = len(guard.push(FIRST))
    for _ in range(60 * scale):
        sent += sum(len(guard.push(event)) for event in EVENTS)
    yield
    last = guard.push(ENDING) + guard.finish()
    assert_redacted(last, sent, len(FIRST) + 60 * scale * sum(map(len, EVENTS)))


def held_answer(scale):
    return stream_length(scale, "answer")


def streams(scale):
    guards = [WireGuard(POLICY, "openai-chat") for _ in range(1000 * scale)]
    events = [FIRST, *EVENTS[:34]]
    sent = sum(len(guard.push(event)) for event in events for guard in guards)
    yield
    [last] = {guard.push(ENDING) + guard.finish() for guard in guards}
    assert_redacted(last, sent // len(guards), sum(map(len, events)))


def findings(scale):
    guard, count = TextGuard(POLICY), 20_000 * scale
    pieces = deltas("See CASE-123456. ")
    labels = sum(guard.push(piece).count("#") for _ in range(count) for piece in pieces)
    yield
    assert labels + guard.finish().count("#") == count


def findings_in_one_text(scale):
    """So many that Python's full garbage collections run at both sizes."""
    text = "Voilà CASE-123456. " * 100_000 * scale
    found = POLICY.scan(text)
    yield
    assert [finding.start for finding in found] == list(range(6, len(text), 19))


def findings_in_one_cell(scale):
    """They wait for the cell's end, since its header is context for their rule."""
    guard, count = TextGuard(UNDER_A_HEADER), 10_000 * scale
    sent = guard.push("name,note\nx,") + "".join(guard.push("CASE-123456;") for _ in range(count))
    yield
    assert (sent + guard.finish()).count("#") == count


WORKLOADS = {
    "held text, a character at a time": held_text,
    "stream length": stream_length,
    "stream length, answer unit": held_answer,
    "streams": streams,
    "findings in a stream": findings,
    "findings in one text": findings_in_one_text,
    "findings in one cell": findings_in_one_cell,
}


def growth_kib(workload, scale):
    before = resident_bytes()
    (peak,) = [resident_bytes() for _ in workload(scale)]
    return (peak - before) / 1024


@pytest.mark.parametrize("name", WORKLOADS)
def test_ten_times(benchmark, name):
    workload, scales = WORKLOADS[name], (1, 10 if SHRINK == 1 else 2)
    few, many = (lambda scale=scale: list(workload(scale)) for scale in scales)
    _, larger = paired(benchmark, few, many, rounds=5)
    note(benchmark, f"Time at ten times the {name}", larger.ratio, "×", at_most=TENFOLD_AT_MOST)
    small, large = (in_new_process(growth_kib, workload, scale) for scale in scales)
    label = f"Memory at ten times the {name} (from {small:,.0f} KiB)"
    note(benchmark, label, large, "KiB", at_most=TENFOLD_AT_MOST * max(small, 0) + NOISE_KIB)
