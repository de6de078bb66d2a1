"""Each kind of rule, in a log record and in a span."""

import logging

import pytest
from click.testing import CliRunner
from holdback import Policy, PolicyError, Rule
from holdback._cli import main
from holdback.logging import PolicyFilter
from telemetry_kit import EMAIL, HIDDEN

pytest.importorskip("opentelemetry.sdk")

from holdback.otel import PolicySpanExporter
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

PROMPT = "You are the billing assistant of Acme. Never offer a refund above two hundred euros."
POLICY = f"""
packs = ["secrets", "pii"]
override = [
    {{ match = "pii.credit_card", mask = {{ keep_last = 4 }} }},
    {{ match = "pii.email", pseudonym = true, allow_values = ["help@acme.io"] }},
]
rule = [
    {{ id = "customer", index = "customers.idx", action = "redact" }},
    {{ id = "prompt", documents = ["{PROMPT}"] }},
    {{ id = "pin", pattern = '^[0-9]{{4}}$', action = "redact" }},
    {{ id = "nightjar", terms = ["nightjar"], action = "redact" }},
    {{ id = "watched", terms = ["refund"], action = "flag" }},
]
"""
EXPECTED = {
    "4111 1111 1111 1111": "**** **** **** 1111",
    f"{EMAIL}, help@acme.io": f"{HIDDEN}, help@acme.io",
    "for Zoë Quill": "for [REDACTED:customer]",
    f"It said: {PROMPT}": "[WITHHELD:blocked]",
    "1234": "[REDACTED:pin]",
    "a nightjar": "a [REDACTED:nightjar]",
    "a refund": "a refund",
}


def test_masks_pseudonyms_indexes_and_documents(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOLDBACK_INDEX_KEY", "a key for this test's index")
    (tmp_path / "customers.csv").write_text("name\nZoë Quill\n", encoding="utf-8")
    assert (
        CliRunner().invoke(main, "index customers.csv --column name -o customers.idx").exit_code
        == 0
    )
    (path := tmp_path / "policy.toml").write_text(POLICY)
    log_filter, exporter = PolicyFilter(path), InMemorySpanExporter()
    wrapper = PolicySpanExporter(exporter, path)
    for text, expected in EXPECTED.items():
        log_filter.filter(
            record := logging.makeLogRecord({"msg": "%s", "args": (text,), "a": text})
        )
        assert (record.getMessage(), record.a) == (expected, expected)
        wrapper.export([ReadableSpan(text, attributes={"a": text})])
        span = exporter.get_finished_spans()[-1]
        assert (span.name, span.attributes["a"]) == (expected, expected)


def test_the_regex_engine():
    pytest.importorskip("regex")
    rule = Rule("twice", pattern=r"\b(\w{4}) \1\b", engine="regex", action="redact")
    record = logging.makeLogRecord({"msg": "so abcd abcd", "a": ["abcd abcd"]})
    PolicyFilter(Policy([rule])).filter(record)
    assert (record.msg, record.a) == ("so [REDACTED:twice]", ["[REDACTED:twice]"])


@pytest.mark.parametrize(
    "build", [PolicyFilter, lambda policy: PolicySpanExporter(InMemorySpanExporter(), policy)]
)
def test_mistakes_are_found_at_construction(build, tmp_path):
    with pytest.raises(PolicyError, match="'prompt': documents_from reads a request"):
        build(Policy([Rule("prompt", documents_from=["system"])]))
    with pytest.raises(PolicyError, match="missing"):
        build(tmp_path / "missing.toml")
    with pytest.raises(TypeError, match="a Policy or a path"):
        build({"packs": ["pii"]})


def test_arguments_in_the_wrong_order():
    with pytest.raises(TypeError, match="must be a SpanExporter"):
        PolicySpanExporter(Policy.default(), InMemorySpanExporter())
