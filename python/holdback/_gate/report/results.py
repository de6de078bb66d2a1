"""A released result as a store holds it: one line of JSON, then the output, not restored."""

import asyncio
import json
import re
from dataclasses import asdict, dataclass
from typing import Any

from ...stores import Store
from ..calls import log_failure
from ..values import Scope

SCHEMA_VERSION = 1

_ATTEMPT_ID = re.compile(r"[0-9a-f]{32}")


@dataclass(frozen=True, kw_only=True, slots=True)
class Header:
    schema_version: int = SCHEMA_VERSION
    attempt_id: str
    recipient: str | None
    destination: str | None
    unit: str
    format: str | None  # None for text
    body: bool

    def encode(self) -> bytes:
        return json.dumps(asdict(self)).encode() + b"\n"


async def load(store: Store | None, scope: Scope, seconds: float) -> tuple[Header, Any] | str:
    """The result that `scope` may see, or a reason code.

    A result that is absent and one that is someone else's look the same.
    """
    if store is None or not _ATTEMPT_ID.fullmatch(scope.attempt_id or ""):
        return "unauthorized"
    try:
        async with asyncio.timeout(seconds):
            value = await store.get(scope.attempt_id)
    except Exception as error:
        log_failure("the store", scope.attempt_id, error)
        return "timeout" if isinstance(error, TimeoutError) else "upstream_error"
    if value is None:
        return "unauthorized"
    try:
        line, _, output = value.partition(b"\n")
        header = Header(**json.loads(line))
        content = output if header.format else output.decode("utf-8", "surrogatepass")
    except (TypeError, ValueError) as error:
        log_failure("reading a stored result", scope.attempt_id, error)
        return "unauthorized"
    found = (header.schema_version, header.attempt_id, header.recipient, header.destination)
    if found != (SCHEMA_VERSION, scope.attempt_id, scope.recipient, scope.destination):
        return "unauthorized"
    return header, content
