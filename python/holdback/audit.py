"""Audit records, evidence, and a sink that writes either as JSON Lines."""

import base64
import json
import os
import stat
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, NotRequired, TypedDict

__all__ = ["SCHEMA_VERSION", "AuditRecord", "Evidence", "JSONLinesSink"]

SCHEMA_VERSION = 1

_LOOKS, _SECONDS_BETWEEN_LOOKS = 20, 0.0005


class AuditRecord(TypedDict):
    """One attempt. It is plain JSON and holds no candidate text."""

    schema_version: int
    attempt_id: str
    kind: Literal["text", "wire", "check", "replay", "route"]
    recipient: str | None
    destination: str | None
    route: str | None
    model: str | None
    request_id: str | None
    answer_attempt_id: str | None
    format: str | None
    unit: str
    shadow: bool
    policy_version: str | None
    detector_versions: dict[str, str]
    scanner_versions: dict[str, str]
    finish_reason: str | None
    decision: Literal["released", "withheld"]
    reason: str
    retract: bool
    denied_by: str | None
    label: str | None
    bytes_inspected: int
    bytes_released: int
    findings: dict[str, int]
    findings_by_channel: dict[str, dict[str, int]]
    started_at: str
    released_at: str | None
    first_release_seconds: float | None
    scan_seconds: float
    total_seconds: float
    result: str | None
    input_digest: NotRequired[str]
    output_digest: NotRequired[str]


@dataclass(frozen=True, kw_only=True, slots=True)
class Evidence:
    """What upstream sent in a rejected or redacted attempt, as it came: UTF-8 text, or `format`'s
    bytes.

    `data` is None if keeping it would have passed a limit.
    """

    attempt_id: str
    reason: str
    format: str | None
    data: bytes | None = field(repr=False)

    @property
    def text(self) -> str:
        return (self.data or b"").decode("utf-8", "replace")


class JSONLinesSink:
    """Appends one line an entry to a file that only its owner can read.

    The file is opened for each entry, so it can be rotated, and several processes can share it.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.path.abspath(path)
        self._append(b"")  # a bad path should fail at start-up

    def __call__(self, entry: AuditRecord | Evidence) -> None:
        fields = _evidence_fields(entry) if isinstance(entry, Evidence) else entry
        self._append(json.dumps(fields, separators=(",", ":")).encode() + b"\n")

    def _append(self, line: bytes) -> None:
        with open(self._path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            is_regular = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            file.write(b"\n" + line if line and is_regular and self._is_torn() else line)

    def _is_torn(self) -> bool:
        """Whether the last line was cut short, as by a full disk or a killed process."""
        # An empty file has no last byte, and the file's mode may forbid reading.
        with suppress(OSError), open(self._path, "rb", buffering=0) as file:
            file.seek(-1, os.SEEK_END)
            if file.read(1) == b"\n":
                return False
            # Another process's write in progress looks the same, but goes on.
            for _ in range(_LOOKS):
                time.sleep(_SECONDS_BETWEEN_LOOKS)
                if file.read(1):
                    return False
            return True
        return False


def _evidence_fields(evidence: Evidence) -> dict[str, object]:
    fields: dict[str, object] = {
        "schema_version": SCHEMA_VERSION,
        "attempt_id": evidence.attempt_id,
        "reason": evidence.reason,
        "format": evidence.format,
    }
    if evidence.data is not None and evidence.format == "bedrock":  # the one binary format
        return fields | {"base64": base64.b64encode(evidence.data).decode()}
    return fields | {"text": None if evidence.data is None else evidence.text}
