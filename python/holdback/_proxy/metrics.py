"""The gate's metrics in Prometheus' format, for all workers whichever of them is scraped."""

import os
from contextlib import suppress
from pathlib import Path

from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.sdk.metrics import MeterProvider
from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.parser import text_string_to_metric_families


def snapshot_path(folder: Path, process: int) -> Path:
    return folder / f"{process}.prom"


class Exposition:
    """Workers that share a `folder` leave snapshots there, and label their series `worker`."""

    def __init__(self) -> None:
        self.folder: Path | None = None
        self._registry = CollectorRegistry()
        reader = PrometheusMetricReader(disable_target_info=True, registry=self._registry)
        self.provider = MeterProvider(metric_readers=[reader], shutdown_on_exit=False)

    def share(self) -> None:
        if self.folder is not None:
            with suppress(OSError):  # a full disk must not stop the worker
                draft = self.folder / f"{os.getpid()}.draft"
                draft.write_bytes(generate_latest(self._registry))
                draft.replace(snapshot_path(self.folder, os.getpid()))

    def exposition(self) -> bytes:
        self.share()
        return generate_latest(self._registry if self.folder is None else self)

    def collect(self) -> list[Metric]:
        assert self.folder is not None
        merged: dict[str, Metric] = {}
        for path in self.folder.glob("*.prom"):
            with suppress(FileNotFoundError):  # its worker has just ended
                for family in text_string_to_metric_families(path.read_text(encoding="utf-8")):
                    whole = merged.setdefault(
                        family.name, Metric(family.name, family.documentation, family.type)
                    )
                    for name, labels, value, *_ in family.samples:
                        whole.add_sample(name, labels | {"worker": path.stem}, value)
        return list(merged.values())
