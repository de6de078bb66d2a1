"""Seeded audit records, shaped as a gate writes them."""

import json
import random
from datetime import UTC, datetime, timedelta
from math import sin

START = datetime(2026, 3, 2, tzinfo=UTC)
LATER_FIELDS = ("route", "model", "request_id", "findings_by_channel", "answer_attempt_id")
RULES = ["pii.email"] * 9 + ["pii.phone"] * 4 + ["case-id"] * 2 + ["secrets.jwt", "pii.iban"]
REASONS = ["released"] * 60 + ["blocked"] * 3 + ["cancelled"] * 2 + ["truncated", "timeout"]
ROUTES = ["POST /v1/chat/completions"] * 3 + ["POST /v1/responses", "POST /v1/messages"]


def record(rng, seconds=0.0, **changes):
    started = START + timedelta(seconds=seconds)
    reason, channels, findings = rng.choice(REASONS), {}, {}
    for _ in range(rng.choice([0, 0, 0, 0, 0, 1, 1, 3]) + (reason == "blocked")):
        rule, channel = rng.choice(RULES), rng.choice(["text", "text", "tool", "reasoning"])
        counts = channels.setdefault(channel, {})
        counts[rule], findings[rule] = counts.get(rule, 0) + 1, findings.get(rule, 0) + 1
    first = (
        None
        if rng.random() < 0.05
        else round(rng.lognormvariate(-1 + sin(seconds / 4e4) / 3, 0.6), 6)
    )
    stamp = started.isoformat(timespec="milliseconds")
    return {
        "schema_version": 1,
        "attempt_id": f"{rng.getrandbits(128):032x}",
        "kind": "wire",
        "recipient": f"user-{int(rng.paretovariate(0.7)) % 300}",
        "destination": "portal",
        "route": rng.choice(ROUTES),
        "model": rng.choice(["gpt-4o-mini", "gpt-4o-mini", "claude-sonnet", None]),
        "request_id": f"{rng.getrandbits(128):032x}",
        "answer_attempt_id": None,
        "format": "openai-chat",
        "unit": "prefix",
        "shadow": False,
        "policy_version": "2026-03",
        "detector_versions": {"secrets": "2026.12.2", "pii": "2026.12.2"},
        "scanner_versions": {},
        "finish_reason": "stop",
        "decision": "released" if reason == "released" else "withheld",
        "reason": reason,
        "retract": False,
        "denied_by": "moderation" if reason == "blocked" and rng.random() < 0.2 else None,
        "label": None,
        "bytes_inspected": 1820,
        "bytes_released": 1820,
        "findings": findings,
        "findings_by_channel": channels,
        "started_at": stamp,
        "released_at": first and stamp,
        "first_release_seconds": first,
        "scan_seconds": 0.0,
        "total_seconds": 4.103287,
        "result": None,
    } | changes


def of_first_release(entry):
    return {key: value for key, value in entry.items() if key not in LATER_FIELDS}


def traffic(seed, number, span):
    """Of every kind and mode, in order, over `span` seconds."""
    rng = random.Random(seed)
    for seconds in sorted(rng.triangular(0, span) for _ in range(number)):
        kind = rng.choice(["wire"] * 12 + ["text"] * 2 + ["check"] * 5 + ["replay", "route"])
        entry = record(rng, seconds, kind=kind, shadow=rng.random() < 0.2)
        if kind == "route":
            entry |= {"reason": "unauthorized", "decision": "withheld", "denied_by": None}
            entry |= {"findings": {}, "findings_by_channel": None, "first_release_seconds": None}
            entry |= {"route": rng.choice(["POST /v1/files", "POST /v1/audio/speech"])}
        yield entry


def line(entry):
    return json.dumps(entry, separators=(",", ":")) + "\n"
