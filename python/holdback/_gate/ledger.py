"""What an attempt leaves behind: its audit record, metrics, evidence and stored result."""

import asyncio
import hmac
import inspect
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from time import monotonic, time
from typing import Any

from ..audit import SCHEMA_VERSION, AuditRecord, Evidence
from .calls import Calls, NoAnswer, log, log_failure
from .results import Header
from .settings import Request, Settings
from .values import Outcome, utf8, utf8_size


class Transcript:
    """A growing copy of a stream. Large pieces are kept by reference, small ones are packed."""

    __slots__ = ("_packed", "_recent", "size")

    def __init__(self) -> None:
        self._packed = bytearray()
        self._recent: list[str | bytes] = []
        self.size = 0

    def add(self, piece: str | bytes) -> None:
        self._recent.append(piece)
        self.size += utf8_size(piece)
        if len(self._recent) == 32:
            self._packed += b"".join(map(utf8, self._recent))
            self._recent.clear()

    def join(self, prefix: bytes = b"") -> bytes:
        return b"".join((prefix, self._packed, *map(utf8, self._recent)))


class Ledger:
    """Copies are made only if something will use them, and dropped rather than fail a stream."""

    __slots__ = (
        "_elapsed",
        "_first_release",
        "_input",
        "_input_digest",
        "_output",
        "_output_digest",
        "_reported",
        "_request",
        "_settings",
        "_started",
        "_started_at",
        "_stored",
        "denial",
        "scan_seconds",
        "wants_input",
    )

    def __init__(self, settings: Settings, request: Request) -> None:
        self._settings = settings
        self._request = request
        named = request.scope.recipient is not None
        replayable = (
            request.kind in ("text", "wire")
            and not settings.shadow
            and (named if settings.store is None else settings.store is not False)
        )
        self._output = Transcript() if replayable else None
        self._input = None if settings.evidence is None else Transcript()
        key = settings.digest_key
        self._input_digest = hmac.new(key, digestmod="sha256") if key else None
        self._output_digest = hmac.new(key, digestmod="sha256") if key else None
        self.wants_input = bool(key or self._input)
        self._first_release: float | None = None
        self._stored = self._reported = False
        self.scan_seconds = 0.0
        self.denial: tuple[str, str] | None = None  # scanner and label

    def start(self) -> None:
        self._started = monotonic()
        self._started_at = time()

    def stop(self) -> None:
        self._elapsed = monotonic() - self._started

    @property
    def retained(self) -> int:
        return (self._input.size if self._input else 0) + (self._output.size if self._output else 0)

    def drop_copies(self) -> None:
        self._input = self._output = None

    def received(self, chunk: str | bytes) -> None:
        if self._input:
            self._input.add(chunk)
        if self._input_digest:
            self._input_digest.update(utf8(chunk))

    def sent(self, piece: str | bytes, text_sent: bool) -> bool:
        """Returns whether it needs to see later output too."""
        if text_sent and self._first_release is None:
            self._first_release = monotonic() - self._started
        if self._output:
            self._output.add(piece)
        if self._output_digest:
            self._output_digest.update(utf8(piece))
        return bool(self._first_release is None or self._output or self._output_digest)

    async def store(self, calls: Calls) -> None:
        store, request = self._settings.result_store, self._request
        if store is None or self._output is None:
            return
        header = Header(
            attempt_id=request.id,
            recipient=request.scope.recipient,
            destination=request.scope.destination,
            unit=self._settings.unit,
            format=request.format if request.wire else None,
            body=request.body,
        )
        value = self._output.join(header.encode())
        self._output = None
        self._stored = True  # from here on it may be there
        try:
            async with asyncio.timeout(self._settings.limits.scanner_timeout):
                await store.put(request.id, value)
        except Exception as error:
            log_failure("the store", request.id, error)
            self._count_failure("store")
            self.unstore(calls)

    def unstore(self, calls: Calls) -> None:
        store = self._settings.result_store
        if self._stored and store is not None:
            self._stored = False
            calls.start("the store", store.delete, self._request.id, always=True)

    def report(self, outcome: Outcome, calls: Calls) -> None:
        """Once, however often it is called."""
        if self._reported:
            return
        self._reported = True
        settings = self._settings
        if settings.audit is not None:
            self._write("audit", settings.audit, self._record(outcome), calls)
        rejected = outcome.reason not in ("released", "cancelled")
        if settings.evidence is not None and rejected and (not self._input or self._input.size):
            self._write("evidence", settings.evidence, self._evidence(outcome), calls)
        self.drop_copies()
        self._measure(outcome)

    def _write(self, name: str, sink: Callable[[Any], object], entry: object, calls: Calls) -> None:
        def check(answer: asyncio.Future[Any]) -> None:
            if isinstance(answer.result(), NoAnswer):
                log.error("the %s sink lost attempt %s", name, self._request.id)
                self._count_failure(name)

        try:
            result = sink(entry)
        except Exception as error:
            log.error(
                "the %s sink lost attempt %s: %s", name, self._request.id, type(error).__name__
            )
            self._count_failure(name)
            return
        if inspect.isawaitable(result):
            calls.start(f"the {name} sink", _wait, result, always=True).add_done_callback(check)

    def _count_failure(self, sink: str) -> None:
        if self._settings.metrics:
            self._settings.metrics.sink_failures.add(1, {"sink": sink})

    def _record(self, outcome: Outcome) -> AuditRecord:
        settings, request, first = self._settings, self._request, self._first_release
        replayed = request.kind == "replay" and request.refusal is None
        record: AuditRecord = {
            "schema_version": SCHEMA_VERSION,
            "attempt_id": request.id,
            "kind": request.kind,
            "recipient": request.scope.recipient,
            "destination": request.scope.destination,
            "format": request.format,
            "unit": settings.unit,
            "shadow": outcome.shadow,
            "policy_version": settings.policy.version,
            "detector_versions": dict(settings.policy.detectors),
            "scanner_versions": {scanner.name: scanner.version for scanner in settings.scanners},
            "finish_reason": outcome.finish_reason,
            "decision": "released" if outcome.released else "withheld",
            "reason": outcome.reason,
            "retract": outcome.retract,
            "denied_by": self.denial[0] if self.denial else None,
            "label": self.denial[1] if self.denial else None,
            "bytes_inspected": outcome.bytes_inspected,
            "bytes_released": outcome.bytes_released,
            "findings": dict(outcome.findings),
            "started_at": _timestamp(self._started_at),
            "released_at": None if first is None else _timestamp(self._started_at + first),
            "first_release_seconds": None if first is None else round(first, 6),
            "scan_seconds": round(self.scan_seconds, 6),
            "total_seconds": round(self._elapsed, 6),
            "result": request.scope.attempt_id if self._stored or replayed else None,
        }
        if self._input_digest and self._output_digest:
            record["input_digest"] = self._input_digest.hexdigest()
            record["output_digest"] = self._output_digest.hexdigest()
        return record

    def _evidence(self, outcome: Outcome) -> Evidence:
        return Evidence(
            attempt_id=self._request.id,
            reason=outcome.reason,
            format=self._request.format,
            data=self._input.join() if self._input else None,
        )

    def _measure(self, outcome: Outcome) -> None:
        metrics = self._settings.metrics
        if metrics is None:
            return
        labels: dict[str, str | bool] = {
            "kind": self._request.kind,
            "unit": self._settings.unit,
            "shadow": outcome.shadow,
        }
        if self._first_release is not None:
            metrics.first_content.record(self._first_release, labels)
        labels = {**labels, "reason": outcome.reason}
        metrics.attempts.add(1, labels)
        metrics.duration.record(self._elapsed, labels)
        if outcome.retract:
            metrics.retractions.add(1, labels)


async def _wait(awaitable: Awaitable[object]) -> None:
    await awaitable


def _timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
