"""Metrics through the OpenTelemetry API. None is touched per chunk."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary, WeakSet

from ... import _core
from ..._core import Budget

if TYPE_CHECKING:
    from opentelemetry.metrics import MeterProvider

# The SDK's default buckets suit milliseconds.
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Metrics:
    def __init__(self, provider: "MeterProvider") -> None:
        from opentelemetry.metrics import Histogram, Observation

        meter = provider.get_meter("holdback", _core.__version__)
        budgets: WeakSet[Budget] = WeakSet()
        self.budgets = budgets

        def seconds(name: str, description: str) -> Histogram:
            return meter.create_histogram(
                name, "s", description, explicit_bucket_boundaries_advisory=_SECONDS
            )

        def total(field: str) -> list[Callable[[Any], list[Observation]]]:
            return [lambda _: [Observation(sum(getattr(b, field) for b in list(budgets)))]]

        self.first_content = seconds("holdback.first_content", "Time to first approved content")
        self.duration = seconds("holdback.attempt.duration", "Time from admission to outcome")
        self.scanner_duration = seconds("holdback.scanner.duration", "Time of one scanner call")
        self.attempts = meter.create_counter("holdback.attempts", "{attempt}", "Outcomes by reason")
        self.findings = meter.create_counter(
            "holdback.findings", "{finding}", "Findings by rule, action and channel"
        )
        self.retractions = meter.create_counter(
            "holdback.retractions", "{attempt}", "Attempts whose sent text was retracted"
        )
        self.scanner_failures = meter.create_counter(
            "holdback.scanner.failures", "{call}", "Scanner calls that gave no verdict"
        )
        self.sink_failures = meter.create_counter(
            "holdback.sink.failures", "{call}", "Failed writes to a sink or the store"
        )
        meter.create_observable_up_down_counter(
            "holdback.open_streams", total("open_streams"), "{attempt}", "Open attempts"
        )
        meter.create_observable_up_down_counter(
            "holdback.buffered", total("buffered_bytes"), "By", "Bytes that open attempts retain"
        )


# An instrument can be registered once per provider, so gates share them.
_by_provider: "WeakKeyDictionary[MeterProvider, Metrics]" = WeakKeyDictionary()


def metrics_for(provider: "MeterProvider | None", budget: Budget) -> Metrics | None:
    """None where OpenTelemetry is not installed."""
    if provider is None:
        try:
            from opentelemetry.metrics import get_meter_provider
        except ImportError:
            return None
        provider = get_meter_provider()
    if provider not in _by_provider:
        _by_provider[provider] = Metrics(provider)
    metrics = _by_provider[provider]
    metrics.budgets.add(budget)
    return metrics
