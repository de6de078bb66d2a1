"""Starting attempts: over a stream, over a whole text, and over a stored result."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, AnyStr

from .._errors import Withheld
from . import results
from .attempt import Attempt
from .live import LiveAttempt
from .settings import Request, Settings
from .shadow import ShadowAttempt
from .values import Scope, Source

_SLICE = 8192


def _new_id() -> str:
    return os.urandom(16).hex()


def new_request(
    recipient: str | None, destination: str | None, context: Any, **details: Any
) -> Request:
    scope = Scope(
        attempt_id=_new_id(), recipient=recipient, destination=destination, context=context
    )
    return Request(id=scope.attempt_id, scope=scope, **details)


def attempt(settings: Settings, request: Request, source: Source[Any]) -> Attempt[Any]:
    return (ShadowAttempt if settings.shadow else LiveAttempt)(settings, request, source)


async def _slices(content: AnyStr, size: int) -> AsyncIterator[AnyStr]:
    for start in range(0, len(content), size):
        yield content[start : start + size]


async def pass_whole(settings: Settings, request: Request, content: Any) -> Any:
    # A whole text is not one delta, so no slice may reach the limit on deltas.
    size = max(1, min(_SLICE, settings.limits.max_event_bytes // 4))
    reason = None
    try:
        async with attempt(settings, request, _slices(content, size)) as passing:
            pieces = [piece async for piece in passing]
    except Withheld as withheld:
        reason = withheld.reason
    else:
        if passing.outcome and not (passing.outcome.released or settings.shadow):
            reason = passing.outcome.reason
    if reason is not None:
        raise Withheld(reason, attempt_id=request.id)  # nothing was sent, so nothing to retract
    return content[:0].join(pieces)


async def replay(settings: Settings, scope: Scope) -> Any:
    request = Request(id=_new_id(), kind="replay", scope=scope, complete_on_exhaustion=True)
    if settings.shadow:
        settings = replace(settings, shadow=False)  # a result is never shown to a stranger
    try:
        found = await _load(settings, scope)
    except asyncio.CancelledError:
        with suppress(Withheld):  # for the audit record
            await pass_whole(settings, replace(request, refusal="cancelled"), "")
        raise
    if isinstance(found, str):
        return await pass_whole(settings, replace(request, refusal=found), "")
    header, content = found
    if header.unit == "record":  # its values must be decoded again to be checked
        try:
            settings = replace(settings, unit="record")
        except ValueError:  # this policy has a rule that cannot check records
            request = replace(request, refusal="blocked")
    if header.format is not None:
        request = replace(
            request, format=header.format, wire=True, body=header.body, complete_on_exhaustion=False
        )
    return await pass_whole(settings, request, content)


async def _load(settings: Settings, scope: Scope) -> tuple[results.Header, str | bytes] | str:
    """A read takes a stream's slot, so that replays cannot queue behind a slow store."""
    budget, limits = settings.budget, settings.limits
    if budget.open_streams >= limits.max_streams:
        return "overloaded"
    budget.open_streams += 1
    try:
        return await results.load(settings.result_store, scope, limits.scanner_timeout)
    finally:
        budget.open_streams -= 1
