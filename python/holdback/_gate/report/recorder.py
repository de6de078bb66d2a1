"""Keeping one attempt's figures and copies, and handing them to the sinks and the store."""

import asyncio
import hmac
import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from time import monotonic, time
from typing import Any

from ..._core import Meter
from ...audit import SCHEMA_VERSION, AuditRecord, Evidence
from ...stores import MemoryStore
from ..calls import Calls, NoAnswer, log
from ..review.scanner import Scanner
from ..settings import Settings
from ..values import Order, Outcome, utf8
from .results import Header


class Recorder:
    """Copies are made only if something will use them, and dropped rather than fail a stream."""

    def __init__(self, settings: Settings, order: Order) -> None:
        self._settings = settings
        self._order = order
        key = settings.digest_key
        self._input_digest = hmac.new(key, digestmod="sha256") if key else None
        self._output_digest = hmac.new(key, digestmod="sha256") if key else None
        self.on_input = self._input_digest.update if self._input_digest else None
        self._first_release: float | None = None
        self._scan_seconds = 0.0
        self._findings: dict[tuple[str, str, str], int] = {}  # by rule, action and channel
        self._is_stored = self._is_reported = False
        self._is_revoked = not settings.stores(order)
        self.denial: tuple[str, str] | None = None  # scanner and label

    def start(self, meter: Meter, calls: Calls) -> None:
        self._meter, self._calls = meter, calls
        self._started, self._started_at = monotonic(), time()

    def note_sent(self, piece: Any) -> bool:
        """Returns whether it needs to see later output too."""
        if self._first_release is None and self._meter.text_sent:
            self._first_release = monotonic() - self._started
        if self._output_digest:
            if type(piece) is tuple:  # an item, which counts as it is stored
                piece = {"text": piece[2], "record": piece[2] + "\n"}.get(piece[0], "")
            self._output_digest.update(utf8(piece))
        return bool(self._first_release is None or self._output_digest)

    def note_scan(self, scanner: Scanner, seconds: float, failure: str | None) -> None:
        self._scan_seconds += seconds
        if metrics := self._settings.metrics:
            labels = {"scanner": scanner.name, "when": scanner.when}
            metrics.scanner_duration.record(seconds, labels)
            if failure:
                metrics.scanner_failures.add(1, {**labels, "reason": failure})

    def note_redactions(self, scanner: Scanner, channel: str, count: int) -> None:
        key = f"scanner:{scanner.name}", "redact", channel
        self._findings[key] = self._findings.get(key, 0) + count

    def settle(self, reason: str | None, unsent: int) -> Outcome:
        """Without a `reason`, the session's own."""
        self._elapsed = monotonic() - self._started
        retract, finish_reason, inspected, released, counts = self._meter.summary()
        self._findings |= {(rule, action, channel): n for rule, action, channel, n in counts}
        by_rule: dict[str, int] = {}
        for (rule, _, _), count in sorted(self._findings.items()):
            by_rule[rule] = by_rule.get(rule, 0) + count
        self._outcome = Outcome(
            reason=reason or self._meter.reason or "incomplete",
            retract=retract,
            shadow=self._settings.shadow,
            finish_reason=finish_reason,
            bytes_inspected=inspected,
            bytes_released=released - unsent,
            findings=by_rule,
        )
        return self._outcome

    def revoke(self) -> None:
        """The result must not be stored."""
        self._is_revoked = True

    async def store(self) -> None:
        settings, order, store = self._settings, self._order, self._settings.result_store
        if self._is_revoked or store is None or not self._outcome.released:
            return
        header = Header(
            attempt_id=order.id,
            recipient=order.scope.recipient,
            destination=order.scope.destination,
            unit=settings.unit,
            format=order.format if order.wire else None,
            body=order.body,
        )
        take = self._meter.take_output if order.vault is None else self._meter.take_unrestored
        if (value := take(header.encode())) is None:
            return

        self._is_stored = True  # from here on it may be there
        if type(store) is MemoryStore:  # it cannot hang, and a task would hold the answer twice
            with suppress(OverflowError):  # which the general path reports
                return await store.put(order.id, value)
        put = self._calls.start("the store", _call, store.put, order.id, value, always=True)
        if isinstance(answer := await put, NoAnswer):
            self._note_loss("store", answer.name.lower())
            self.revoke()
        if self._is_revoked:
            self.unstore()

    def unstore(self) -> None:
        store = self._settings.result_store
        if self._is_stored and store is not None:
            self._is_stored = False
            self._calls.start("the store", store.delete, self._order.id, always=True)

    def report(self) -> None:
        """Once, however often it is called."""
        if self._is_reported:
            return
        settings, order, outcome = self._settings, self._order, self._outcome
        record = None if settings.audit is None else self._record(outcome)
        self._is_reported = True
        if settings.audit is not None:
            self._write("audit", settings.audit, record)
        data = self._meter.take_input() if self._is_evidence(outcome) else b""
        if settings.evidence is not None and data != b"":
            kept = Evidence(
                attempt_id=order.id, reason=outcome.reason, format=order.format, data=data
            )
            self._write("evidence", settings.evidence, kept)
        self._meter.drop_copies()
        self._measure(outcome)

    def _is_evidence(self, outcome: Outcome) -> bool:
        if not outcome.released:
            return outcome.reason != "cancelled"
        actions = (action for _, action, _ in self._findings)
        return self._settings.evidence_redactions and "redact" in actions

    def _write(self, name: str, sink: Callable[[Any], object], entry: object) -> None:
        def check(answer: asyncio.Future[Any]) -> None:
            if isinstance(answer.result(), NoAnswer):
                self._note_loss(name, answer.result().name.lower())

        try:
            result = sink(entry)
        except Exception as error:
            return self._note_loss(name, type(error).__name__)
        if inspect.isawaitable(result):
            answer = self._calls.start(f"the {name} sink", _call, lambda: result, always=True)
            answer.add_done_callback(check)

    def _note_loss(self, sink: str, cause: str) -> None:
        log.error("the %s sink lost attempt %s: %s", sink, self._order.id, cause)
        if self._settings.metrics:
            self._settings.metrics.sink_failures.add(1, {"sink": sink})

    def _record(self, outcome: Outcome) -> AuditRecord:
        settings, order, first = self._settings, self._order, self._first_release
        replayed = order.kind == "replay" and order.refusal is None
        by_channel: dict[str, dict[str, int]] = {}
        for (rule, _, channel), count in self._findings.items():
            by_channel.setdefault(channel, {})[rule] = count
        is_answered = outcome.released or outcome.shadow
        record: AuditRecord = {
            "schema_version": SCHEMA_VERSION,
            "attempt_id": order.id,
            "kind": order.kind,
            "recipient": order.scope.recipient,
            "destination": order.scope.destination,
            "route": order.labels.route,
            "model": order.labels.model,
            "request_id": order.labels.request_id,
            "answer_attempt_id": order.labels.answer_attempt_id if is_answered else None,
            "format": order.format,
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
            "findings_by_channel": by_channel,
            "started_at": _timestamp(self._started_at),
            "released_at": None if first is None else _timestamp(self._started_at + first),
            "first_release_seconds": None if first is None else round(first, 6),
            "scan_seconds": round(self._scan_seconds, 6),
            "total_seconds": round(self._elapsed, 6),
            "result": order.scope.attempt_id if self._is_stored or replayed else None,
        }
        if self._input_digest and self._output_digest:
            record["input_digest"] = self._input_digest.hexdigest()
            record["output_digest"] = self._output_digest.hexdigest()
        return record

    def _measure(self, outcome: Outcome) -> None:
        metrics = self._settings.metrics
        if metrics is None:
            return
        kind, unit = self._order.kind, self._settings.unit
        labels: dict[str, str | bool] = {"kind": kind, "unit": unit, "shadow": outcome.shadow}
        for (rule, action, channel), count in self._findings.items():
            found = {"rule": rule, "action": action, "channel": channel}
            metrics.findings.add(count, {**found, "kind": kind, "shadow": outcome.shadow})
        if self._first_release is not None:
            metrics.first_content.record(self._first_release, labels)
        labels = {**labels, "reason": outcome.reason}
        metrics.attempts.add(1, labels)
        metrics.duration.record(self._elapsed, labels)
        if outcome.retract:
            metrics.retractions.add(1, labels)


async def _call(function: Callable[..., Awaitable[object]], *arguments: object) -> None:
    """On the loop, though `function` may not look async."""
    await function(*arguments)


def _timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
