"""The summary against a naive one, which keeps every record."""

import io
import json
import os
import random
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from math import ceil

import pytest
from audit_records import line, of_first_release, record, traffic
from holdback._report import page, reading
from holdback._report.busiest import MAX_NAMES
from holdback._report.periods import MAX_PERIODS
from report_kit import shown, summed

SEEDS = range(6 * int(os.environ.get("HOLDBACK_SEEDS", "1")))
NAMES = ["", " ", "José", 'say "hi"', "a\\", "\\u0041", "\ud800", "😀" * 150, "\n", "},{", "null"]
SPELLINGS = [
    line,
    lambda entry: json.dumps(entry) + "\n",
    lambda entry: json.dumps(entry, sort_keys=True, separators=(" ,", " : ")) + " \n",
    lambda entry: line(of_first_release(entry)),
    lambda entry: line({"later": [1, "x"], "deep": {"a": [{"kind": "check"}]}} | entry),
    lambda entry: line(entry | {"later": {"a": -1.5e30}, "input_digest": "ab" * 32}),
]


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(reading, "_BATCH_CHARS", 100_000)
    monkeypatch.setattr(reading, "_BLOCK_CHARS", 30_000)


def naive_sections(lines):
    sections = defaultdict(list)
    for entry in map(json.loads, lines):
        kind = "answer" if entry["kind"] in ("text", "wire") else entry["kind"]
        sections[kind, entry["shadow"]].append(entry)
    return sections


def percentiles(entries):
    values = [it["first_release_seconds"] for it in entries]
    values = sorted(value for value in values if value is not None)
    ranks = {"median": 50, "p90": 90, "p99": 99} if values else {}
    found = {name: values[ceil(len(values) * rank / 100) - 1] for name, rank in ranks.items()}
    return pytest.approx(found, rel=0.01)


def check_names(names, entries, field):
    named = [it for it in entries if it.get(field) is not None]
    assert names.counts == Counter(it[field] for it in named)
    for name in names.counts:
        own = [it for it in named if it[field] == name]
        assert names.withheld[name] == sum(it["decision"] == "withheld" for it in own)
        assert names.with_findings[name] == sum(bool(it["findings"]) for it in own)


def check_rules(rules, entries):
    assert rules.counts == Counter(rule for it in entries for rule in it["findings"])
    for rule, figures in rules.figures.items():
        own = [it for it in entries if rule in it["findings"]]
        assert figures.findings == sum(it["findings"][rule] for it in own)
        assert figures.withheld == sum(it["decision"] == "withheld" for it in own)
        assert figures.ids == [it["attempt_id"] for it in own if it["reason"] != "cancelled"][-3:]
        channels = Counter()
        for entry in own:
            for channel, counts in entry.get("findings_by_channel", {}).items():
                channels[channel] += counts.get(rule, 0)
        assert figures.by_channel == +channels


def check_periods(section, entries):
    periods, seen = section.periods, 0
    assert len(periods.numbers) <= MAX_PERIODS
    timed = [(datetime.fromisoformat(it["started_at"]), it) for it in entries]
    first_texts = section.first_text.by_period()
    for number in periods.numbers:
        start = periods.start(number)
        end = start + timedelta(seconds=periods.width)
        own = [entry for time, entry in timed if start <= time < end]
        seen += len(own)
        for reason in section.reasons.counts:
            expected = sum(it["reason"] == reason for it in own)
            assert section.reasons.by_period[reason, number] == expected
        released = [it for it in own if it["reason"] == "released" and it["findings"]]
        assert section.released_with_findings[number] == len(released)
        for rule, figures in section.rules.figures.items():
            assert figures.by_period[number] == sum(it["findings"].get(rule, 0) for it in own)
        if section.kind == "answer":
            assert first_texts.get(number, {}) == percentiles(own)
    assert seen == len(entries)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_figure_is_the_naive_one(seed):
    rng = random.Random(seed)
    entries = list(traffic(seed, 900, [0.5, 100, 5e3, 1e6, 4e7, 1e10][seed % 6]))
    if seed % 4 > 1:
        rng.shuffle(entries)
    for entry in rng.sample(entries, 150):
        name = rng.choice(NAMES)
        found = {"findings": {name: 2}, "findings_by_channel": {name: {name: 2}}}
        entry |= rng.choice([{"recipient": name}, {"model": name}, found])
    lines = [rng.choice(SPELLINGS)(entry) for entry in entries]

    summary, reader = summed(lines)
    expected = naive_sections(lines)
    assert not reader.skipped
    assert {(it.kind, it.shadow) for it in summary.sections} == expected.keys()
    for section in summary.sections:
        own = expected[section.kind, section.shadow]
        assert section.total == len(own)
        assert section.reasons.counts == Counter(it["reason"] for it in own)
        check_names(section.routes, own, "route")
        check_names(section.models, own, "model")
        check_names(section.recipients, own, "recipient")
        check_names(section.deniers, own, "denied_by")
        check_rules(section.rules, own)
        check_periods(section, own)
        assert section.first_text.overall() == percentiles(own if section.kind == "answer" else [])
    assert page.render(summary, reader, 10).encode().count(b"<section") == len(expected)


def test_past_the_limit_counts_keep_their_bounds_and_say_so():
    rng = random.Random(0)
    names = [f"rare-{number}" for number in range(4 * MAX_NAMES)] + ["early"] * 300
    rng.shuffle(names)
    names = ["early"] * 20 + ["late", *names] + ["late"] * 200
    base = record(rng)
    entries = [base | {"recipient": it, "reason": it, "findings": {it: 1}} for it in names]
    [section], true = summed(map(line, entries))[0].sections, Counter(names)
    for tally in (section.recipients, section.rules, section.reasons):
        assert len(tally.counts) <= MAX_NAMES
        assert 0 < tally.floor < len(names) / 1000
        for name, number in true.items():
            assert tally.counts[name] <= number <= tally.counts[name] + tally.missed(name)
    kept = (section.rules.figures, section.recipients.withheld, section.reasons.by_period)
    assert max(map(len, kept)) <= MAX_NAMES

    text = shown(entries)
    assert "\n early 320 3.8% 320 320\n late ~200 ~2.3% ~200 ~200\n" in text
    assert "Approximate: there are over 2,000 recipients" in text


def test_up_to_the_limit_counts_are_exact():
    base = record(random.Random(0))
    text = shown(base | {"recipient": f"u{number}"} for number in range(MAX_NAMES))
    assert "And 1,990 more recipients." in text
    assert "~" not in text


@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_line_is_skipped_or_read_as_json_reads_it(seed):
    rng = random.Random(seed)
    entries = [record(rng, recipient=rng.choice(["u1", "José"])) for _ in range(20)]
    reader, read = reading.Reader(), 0
    for _ in range(1500):
        text = line(rng.choice(entries))
        at = rng.randrange(len(text) - 3)
        text = text[:at] + rng.choice(["", *'"\\{}[],:0-.e \t\0é']) + text[at + rng.randrange(3) :]
        for batch in reader.batches(io.StringIO(text), "file"):
            entry, read = json.loads(text, strict=False), read + 1
            assert batch.times == [datetime.fromisoformat(entry["started_at"]).timestamp()]
            assert (batch.ids, batch.reasons) == ([entry["attempt_id"]], [entry["reason"]])
            assert batch.recipients == [entry.get("recipient")]
            assert batch.first_texts == [pytest.approx(entry.get("first_release_seconds"))]
            found = {rule: n for rule, n in (entry.get("findings") or {}).items() if n}
            assert batch.findings == [found or None]
    assert read > 300
    assert (read + reader.skipped.total(), len(reader.skipped)) == (1500, 2)
