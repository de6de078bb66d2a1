"""With the real SDK. Beside the wrapped exporter stands a plain one, which gets the originals."""

import json
from types import SimpleNamespace

import pytest
from telemetry_kit import BLOCKED, CARD, CASE, EMAIL, HIDDEN, PASSWORD, POLICY, assert_clean

pytest.importorskip("opentelemetry.sdk")

from holdback.otel import PolicySpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import Link, SpanKind, StatusCode

KEY = "a8f3k2Lm9Qz" + "X7vB4nR6t"
MESSAGES = [{"role": "user", "parts": [{"content": f"Hi,\n{EMAIL}"}, {"password": PASSWORD}]}]


def traced(work, policy=POLICY, **options):
    """(the copies, the originals)."""
    wrapped, plain = InMemorySpanExporter(), InMemorySpanExporter()
    provider = TracerProvider(shutdown_on_exit=False, **options)
    provider.add_span_processor(SimpleSpanProcessor(PolicySpanExporter(wrapped, policy)))
    provider.add_span_processor(SimpleSpanProcessor(plain))
    work(provider.get_tracer("library", "1.2", "https://example.com/schema"))
    return wrapped.get_finished_spans(), plain.get_finished_spans()


def attributes_of(attributes, policy=POLICY):
    [span], _ = traced(lambda it: it.start_span("work", attributes=attributes).end(), policy)
    return dict(span.attributes)


def leaky(tracer):
    attributes = {
        "db.password": PASSWORD,
        "http.request.header.x-api-key": [KEY],
        "gen_ai.input.messages": json.dumps(MESSAGES),
        "card": CARD,
        "case": CASE,
        "tokens": [1, 2],
        f"seen.{EMAIL}": True,
    }
    with pytest.raises(ValueError, match=EMAIL), tracer.start_as_current_span("root") as root:  # noqa: PT012
        link = Link(root.get_span_context(), {"to": EMAIL})
        with tracer.start_as_current_span(
            f"GET /{EMAIL}", None, SpanKind.CLIENT, attributes, [link]
        ) as span:
            span.add_event(f"mail {EMAIL}", {"password": PASSWORD})
            raise ValueError(EMAIL)


def leaky_spans():
    resource = Resource({"service.name": "shop", "args": ["app", f"--password={PASSWORD}"]}, "url")
    return traced(leaky, resource=resource)


def test_every_part_is_redacted_and_the_original_is_not():
    (span, root), (original, _) = leaky_spans()
    assert_clean(span.to_json() + root.to_json())
    attributes = dict(span.attributes)
    assert json.loads(attributes.pop("gen_ai.input.messages"))[0]["parts"] == [
        {"content": f"Hi,\n{HIDDEN}"},
        {"password": "[REDACTED:secrets.password]"},
    ]
    assert attributes == {
        "db.password": "[REDACTED:secrets.password]",
        "http.request.header.x-api-key": ("[REDACTED:secrets.assignment]",),
        "card": "[REDACTED:pii.credit_card]",
        "case": BLOCKED,
        "tokens": (1, 2),
        HIDDEN: True,
    }
    assert span.name == POLICY.redact(original.name) != original.name
    assert span.status.description == f"ValueError: {HIDDEN}"
    mail, exception = span.events
    assert mail.name == f"mail {HIDDEN}"
    assert exception.attributes["exception.message"] == HIDDEN
    assert f"ValueError: {HIDDEN}" in exception.attributes["exception.stacktrace"]
    assert span.links[0].attributes == {"to": HIDDEN}
    assert (span.resource.attributes["service.name"], span.resource.schema_url) == ("shop", "url")
    assert original.to_json().count(PASSWORD) == 4


def clean(tracer):
    with tracer.start_as_current_span("root") as root:
        three = {"a": 1.5, "b": ["x", "y"], "c": False}
        links = [Link(root.get_span_context(), three) for _ in range(5)]
        with tracer.start_as_current_span("work", None, SpanKind.SERVER, three, links) as span:
            for number in range(4):
                span.add_event(f"step {number}", three)
            span.set_status(StatusCode.OK)


def test_a_clean_span_is_the_same():
    limits = SpanLimits(max_attributes=2, max_events=2, max_links=2)
    for span, original in zip(*traced(clean, span_limits=limits), strict=True):
        assert span.to_json() == original.to_json()
        for name in ("start_time", "end_time", "context", "parent", "instrumentation_scope"):
            assert getattr(span, name) == getattr(original, name)
    span = traced(clean, span_limits=limits)[0][0]
    assert (span.dropped_attributes, span.dropped_events, span.dropped_links) == (1, 2, 3)
    assert [it.dropped_attributes for it in (*span.events, *span.links)] == [1] * 4


def test_what_a_collector_receives():
    encoder = pytest.importorskip("opentelemetry.exporter.otlp.proto.common.trace_encoder")
    sent, unguarded = (encoder.encode_spans(it).SerializeToString() for it in leaky_spans())
    assert_clean(sent.decode("latin-1"))
    assert unguarded.count(EMAIL.encode()) == sent.count(HIDDEN.encode()) > 0
    assert BLOCKED.encode() in sent
    limits = SpanLimits(max_attributes=2, max_events=2, max_links=2)
    copies, originals = traced(clean, span_limits=limits)
    assert encoder.encode_spans(copies) == encoder.encode_spans(originals)


def test_rules_that_block_together_withhold_every_value():
    assert attributes_of({"a": "merger", "b": "Initech"}) == {"a": BLOCKED, "b": BLOCKED}


def test_a_span_that_cannot_be_read_keeps_only_its_ids_and_times():
    _, (original, _) = leaky_spans()
    original._events = [None]
    PolicySpanExporter(exporter := InMemorySpanExporter()).export([original])
    [span] = exporter.get_finished_spans()
    assert (span.name, span.context) == ("[WITHHELD:unprintable]", original.context)
    assert_clean(span.to_json())


def test_results_flush_and_shutdown_pass_through():
    calls = []
    exporter = SimpleNamespace(
        export=lambda spans: calls.append(spans[0].name) or SpanExportResult.FAILURE,
        force_flush=lambda timeout_millis: calls.append(timeout_millis) or False,
        shutdown=lambda: calls.append("shutdown"),
    )
    wrapper = PolicySpanExporter(exporter)
    assert wrapper.export(traced(clean)[1]) is SpanExportResult.FAILURE
    assert wrapper.force_flush(5) is False
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(wrapper))
    provider.get_tracer("library").start_span(EMAIL).end()
    provider.shutdown()
    exporter.shutdown = lambda timeout_millis: calls.append(timeout_millis)
    wrapper.shutdown(7)
    assert calls == ["work", 5, HIDDEN, "shutdown", 7]
