"""What a proxy holds at one moment, by its own metrics and by the system's."""

from collections import Counter
from time import monotonic
from typing import NamedTuple

import aiohttp
from prometheus_client.parser import text_string_to_metric_families
from servers import Server


class Gauges(NamedTuple):
    time: float
    open_streams: int
    buffered_bytes: int
    attempts: int
    findings: int
    store_failures: int
    resident_mib: float
    descriptors: int
    cpu_seconds: float


async def read_gauges(session: aiohttp.ClientSession, proxy: Server) -> Gauges:
    async with session.get(f"{proxy.url}/metrics") as response:
        families = text_string_to_metric_families(await response.text())
    counts: Counter[str] = Counter()
    for sample in (sample for family in families for sample in family.samples):
        counts[sample.name] += int(sample.value)
    totals = dict(counts)  # a gauge that is missing must not read as zero
    return Gauges(
        time=monotonic(),
        open_streams=totals["holdback_open_streams"],
        buffered_bytes=totals["holdback_buffered_bytes"],
        attempts=counts["holdback_attempts_total"],
        findings=counts["holdback_findings_total"],
        store_failures=counts["holdback_sink_failures_total"],
        resident_mib=proxy.process.memory_info().rss / 2**20,
        descriptors=proxy.process.num_fds(),
        cpu_seconds=sum(proxy.process.cpu_times()[:2]),
    )
