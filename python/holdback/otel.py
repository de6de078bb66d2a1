"""A wrapper for OpenTelemetry's span exporters, which applies a policy to each span."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.trace import Link, Status

from ._telemetry.document import Field, as_dict
from ._telemetry.redactor import UNPRINTABLE, PolicySource, Redactor, placeholder

__all__ = ["PolicySpanExporter"]


class PolicySpanExporter(SpanExporter):
    """Gives `exporter` redacted copies of spans.

    `policy` is a `Policy` or a file's path; without it the policy is `Policy.default()`.
    Every span passes. A value that is blocked or too large becomes a placeholder.
    """

    def __init__(self, exporter: SpanExporter, policy: PolicySource = None) -> None:
        if not callable(getattr(exporter, "export", None)):
            raise TypeError(f"exporter must be a SpanExporter, not {type(exporter).__name__}")
        self._exporter = exporter
        self._redactor = Redactor(policy)
        self._last_resource = Resource.get_empty(), Resource.get_empty()  # and its approved copy

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        return self._exporter.export([self._copy(span) for span in spans])

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return self._exporter.force_flush(timeout_millis)

    def shutdown(self, timeout_millis: float | None = None) -> None:
        # As the SDK's batch processor does: only some exporters take a timeout.
        shutdown: Any = self._exporter.shutdown
        if timeout_millis is None or "timeout_millis" not in inspect.signature(shutdown).parameters:
            shutdown()
        else:
            shutdown(timeout_millis=timeout_millis)

    def _copy(self, span: ReadableSpan) -> ReadableSpan:
        try:
            return self._approved(span)
        except Exception:
            status = Status(span.status.status_code)
            return _Span(span, str(placeholder(UNPRINTABLE)), Resource.get_empty(), status=status)

    def _approved(self, span: ReadableSpan) -> ReadableSpan:
        events, links = span.events, span.links
        texts = (span.name, span.status.description, *(event.name for event in events))
        groups = [
            [("", text) for text in texts],
            _fields(span.attributes),
            *(_fields(event.attributes) for event in events),
            *(_fields(link.attributes) for link in links),
        ]
        own, *rest = self._redactor.groups(groups)
        name, description, *event_names = (value for _, value in own)
        attributes = map(as_dict, rest)
        return _Span(
            span,
            name,
            self._resource(span.resource),
            status=Status(span.status.status_code, description),
            attributes=next(attributes),
            events=list(map(_Event, events, event_names, attributes)),
            links=list(map(_Link, links, attributes)),
        )

    def _resource(self, resource: Resource) -> Resource:
        original, approved = self._last_resource
        if resource is not original:
            fields = self._redactor.fields(_fields(resource.attributes))
            approved = Resource(as_dict(fields), resource.schema_url)
            self._last_resource = resource, approved
        return approved


def _fields(attributes: Mapping[str, object] | None) -> list[Field]:
    return list((attributes or {}).items())


# The SDK's constructors take no counts of what was dropped.


class _Span(ReadableSpan):
    def __init__(self, span: ReadableSpan, name: str, resource: Resource, **parts: Any) -> None:
        super().__init__(
            name,
            span.context,
            span.parent,
            resource,
            kind=span.kind,
            start_time=span.start_time,
            end_time=span.end_time,
            instrumentation_scope=span.instrumentation_scope,
            **parts,
        )
        self._dropped = span.dropped_attributes, span.dropped_events, span.dropped_links

    @property
    def dropped_attributes(self) -> int:
        return self._dropped[0]

    @property
    def dropped_events(self) -> int:
        return self._dropped[1]

    @property
    def dropped_links(self) -> int:
        return self._dropped[2]


class _Event(Event):
    def __init__(self, event: Event, name: str, attributes: dict[str, Any]) -> None:
        super().__init__(name, attributes, event.timestamp)
        self._dropped = event.dropped_attributes

    @property
    def dropped_attributes(self) -> int:
        return self._dropped


class _Link(Link):
    def __init__(self, link: Link, attributes: dict[str, Any]) -> None:
        super().__init__(link.context, attributes)
        self._dropped = link.dropped_attributes

    @property
    def dropped_attributes(self) -> int:
        return self._dropped
