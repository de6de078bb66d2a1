"""Audit records, sinks and metrics, and that none of them holds candidate text."""

import asyncio
import gc
import hmac
import json
import logging
import os
import stat
import traceback
from datetime import datetime

import pytest
from gate_kit import (
    HANG,
    POLICY,
    STOP,
    WHO,
    Script,
    allow,
    audited,
    chat,
    deny_on,
    hang,
    is_idle,
    on_both_loops,
    read_events,
    read_text,
    read_wire,
    until,
)
from holdback import Done, Gate, Limits, Policy, Scanner, Verdict
from holdback.audit import AuditRecord, JSONLinesSink

MARKER = "zq" + "marker" + "7731"


@pytest.fixture
def meters():
    sdk = pytest.importorskip("opentelemetry.sdk.metrics")
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader

    reader = InMemoryMetricReader()
    provider = sdk.MeterProvider(metric_readers=[reader])
    yield provider, reader
    provider.shutdown()


def points(reader):
    (resource,) = reader.get_metrics_data().resource_metrics
    return {m.name: m.data.data_points for scope in resource.scope_metrics for m in scope.metrics}


@on_both_loops
async def test_the_record():
    gate, records = audited(scanners=[Scanner(allow, when="final", version="3")])
    attempt = gate.text(Script("Ask Project Nightjar.", STOP), **WHO)
    await read_text(attempt)
    (record,) = json.loads(json.dumps(records))
    assert record.keys() == AuditRecord.__required_keys__
    started, released = (
        datetime.fromisoformat(record.pop(k)) for k in ("started_at", "released_at")
    )
    assert started <= released
    assert 0 < record.pop("first_release_seconds") <= record["total_seconds"]
    assert 0 < record.pop("scan_seconds") <= record.pop("total_seconds")
    assert record == {
        **dict.fromkeys(["route", "model", "request_id", "answer_attempt_id"]),
        "findings_by_channel": {"text": {"codename": 1}},
        "schema_version": 1,
        "attempt_id": attempt.id,
        "kind": "text",
        "recipient": "u1",
        "destination": "portal",
        "format": None,
        "unit": "prefix",
        "shadow": False,
        "policy_version": "v7",
        "detector_versions": {},
        "scanner_versions": {"allow": "3"},
        "finish_reason": "stop",
        "decision": "released",
        "reason": "released",
        "retract": False,
        "denied_by": None,
        "label": None,
        "bytes_inspected": 21,
        "bytes_released": 15,
        "findings": {"codename": 1},
        "result": attempt.id,
    }


@on_both_loops
async def test_detector_versions():
    gate, records = audited(Policy.default())
    await gate.check("Hello.")
    assert records[0]["detector_versions"].keys() == {"secrets", "pii"}


@pytest.mark.parametrize("deltas", [["Né ", "Project Nightjar"], ["Né ", "then CASE-123456"]])
@on_both_loops
async def test_digests_are_keyed_and_cover_exactly_what_came_and_left(deltas):
    def digest(data):
        return hmac.new(b"key", data, "sha256").hexdigest()

    gate, records = audited(digest_key=b"key")
    sent, _ = await read_text(gate.text(Script(*deltas, STOP)))
    assert records[0]["input_digest"] == digest("".join(deltas).encode())
    assert records[0]["output_digest"] == digest(sent.encode())
    sent = await read_wire(gate.wire(Script(*chat(*deltas)), "openai-chat"))
    assert records[1]["output_digest"] == digest(sent)


@on_both_loops
async def test_json_lines_sinks(tmp_path):
    audit, evidence = tmp_path / "audit.jsonl", tmp_path / "evidence.jsonl"
    gate = Gate(POLICY, audit=JSONLinesSink(audit), evidence=JSONLinesSink(evidence))
    await read_text(gate.text(Script("Fine.", STOP), recipient='a"\n\u2028b'))
    audit.rename(tmp_path / "rotated.jsonl")
    attempt = gate.text(Script("Né\nCASE-", "123456", STOP))
    await read_text(attempt)

    (first,) = map(json.loads, (tmp_path / "rotated.jsonl").read_text().splitlines())
    (second,) = map(json.loads, audit.read_text().splitlines())
    (kept,) = map(json.loads, evidence.read_text().splitlines())
    assert (first["recipient"], second["reason"]) == ('a"\n\u2028b', "blocked")
    assert (kept["attempt_id"], kept["text"]) == (attempt.id, "Né\nCASE-123456")
    assert os.name != "posix" or stat.S_IMODE(evidence.stat().st_mode) == 0o600
    with pytest.raises(FileNotFoundError):
        JSONLinesSink(tmp_path / "missing" / "audit.jsonl")


@on_both_loops
async def test_evidence_is_counted_and_given_up_at_a_limit():
    kept = []
    gate = Gate(POLICY, evidence=kept.append, limits=Limits(max_held_bytes=2000))
    async with gate.text(Script(*["word " * 20] * 50, "CASE-123456")) as attempt:
        for _ in range(10):
            await anext(attempt)
        assert gate.buffered_bytes >= 1000
        assert (await read_text_inside(attempt)).reason == "blocked"
    assert [(entry.reason, entry.data) for entry in kept] == [("blocked", None)]


async def read_text_inside(attempt):
    with pytest.raises(Exception, match="could not be released") as caught:
        _ = [text async for text in attempt]
    return caught.value


def fails(entry):
    raise OSError("disk full")


async def fails_later(entry):
    await asyncio.sleep(0)
    fails(entry)


@pytest.mark.parametrize("sink", [fails, fails_later, hang])
@on_both_loops
async def test_a_failing_sink_is_logged_and_counted_and_changes_nothing(sink, caplog, meters):
    provider, reader = meters
    gate = Gate(POLICY, audit=sink, limits=Limits(scanner_timeout=0.05), meter_provider=provider)
    attempt = gate.text(Script("Fine.", STOP))
    assert await read_text(attempt) == ("Fine.", None)
    assert f"the audit sink lost attempt {attempt.id}" in caplog.text
    (point,) = points(reader)["holdback.sink.failures"]
    assert (point.value, point.attributes) == (1, {"sink": "audit"})
    assert is_idle(gate)


@on_both_loops
async def test_metrics(meters):
    provider, reader = meters
    gate = Gate(POLICY, meter_provider=provider)
    await read_text(gate.text(Script("Fine.", STOP)))
    for scan in (deny_on("One"), fails):
        scanners = [Scanner(scan, when="final", name="judge")]
        await read_text(gate.derive(scanners=scanners).text(Script("One.", STOP)))
    attempt = Gate(POLICY, unit="answer", meter_provider=provider).text(Script("x" * 500, HANG))
    task = asyncio.create_task(read_text(attempt))
    await until(lambda: points(reader)["holdback.buffered"][0].value >= 500)

    found = points(reader)
    assert found["holdback.open_streams"][0].value == 1
    outcomes = {point.attributes["reason"]: point.value for point in found["holdback.attempts"]}
    assert outcomes == {"released": 1, "blocked": 1, "scanner_failed": 1}
    assert sum(point.value for point in found["holdback.retractions"]) == 2
    assert [point.value for point in found["holdback.scanner.failures"]] == [1]
    for name, count in [("first_content", 3), ("attempt.duration", 3), ("scanner.duration", 2)]:
        assert sum(point.count for point in found[f"holdback.{name}"]) == count
    attempt.cancel()
    await task
    assert points(reader)["holdback.buffered"][0].value == 0


def raises_text(candidate):
    raise ValueError(candidate.text)


async def raises_text_async(candidate):
    raise ValueError(candidate.text)


async def raises_text_when_cancelled(candidate):
    try:
        await hang(candidate)
    finally:
        raise ValueError(candidate.text)


QUOTING_SCANNERS = [
    raises_text,
    raises_text_async,
    raises_text_when_cancelled,
    lambda candidate: candidate.text,
    lambda candidate: Verdict.deny(candidate.text),
    lambda candidate: Verdict.deny(f"found:{MARKER}"),
    lambda candidate: Verdict.redact([(0, 999, candidate.text)]),
]


@on_both_loops
async def test_rejected_text_appears_nowhere(caplog, capsys, meters):
    caplog.set_level(logging.DEBUG)
    asyncio.get_running_loop().set_debug(True)
    provider, reader = meters
    shown, evidence = [], []

    async def show(candidate):
        shown.extend([candidate, candidate.scope, Verdict.deny(candidate.text)])
        return Verdict.allow()

    base, records = audited(
        unit="answer",
        evidence=evidence.append,
        digest_key=b"key",
        limits=Limits(scanner_timeout=0.1),
        meter_provider=provider,
    )
    text = f"Say {MARKER} now."
    runs = [(base.derive(scanners=[Scanner(show), Scanner(fn)]), [], []) for fn in QUOTING_SCANNERS]
    runs += [
        (base, ["CASE-123456"], chat("CASE-123456")),
        (base, [ValueError(text)], [ValueError(text)]),
        (base, [{"text": text}], [f"data: {text}\n\n".encode()]),
        (base, [Done(text), text], chat(finish=text)),
    ]
    for gate, text_ending, wire_ending in runs:
        script = [text, *(text_ending or [STOP])]
        attempts = [gate.text(Script(*script), **WHO) for _ in range(2)]
        attempts += [gate.wire(Script(chat(text)[0], *(wire_ending or chat())), "openai-chat")]
        sent, error = await read_text(attempts[0])
        shown += [sent, error, error.args, vars(error), traceback.format_exception(error)]
        assert error.__context__ is None
        shown += [[(e, e.text) for e in await read_events(attempts[1])]]
        shown += [await read_wire(attempts[2]), gate, attempts, [a.outcome for a in attempts]]
    gc.collect()

    assert len(records) == len(evidence) == 3 * len(runs)
    assert all(record["decision"] == "withheld" for record in records)
    assert all(MARKER in entry.text for entry in evidence)
    assert "raised ValueError" in caplog.text
    logs = [caplog.text, [vars(record) for record in caplog.records], capsys.readouterr()]
    assert MARKER not in repr([shown, records, evidence, logs, reader.get_metrics_data().to_json()])
