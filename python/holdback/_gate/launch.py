"""Starting attempts: over a stream, and over a whole text."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, AnyStr

from .._errors import Withheld
from .attempt import Attempt
from .live import Run
from .settings import Settings
from .shadow import Shadow
from .values import Order, Source

_SLICE = 8192


def attempt(settings: Settings, order: Order, source: Source[Any]) -> Attempt[Any]:
    settings.policy._compiled.require_request()
    return Attempt(order, (Shadow if settings.shadow else Run)(settings, order, source))


async def _slices(content: AnyStr, size: int) -> AsyncIterator[AnyStr]:
    for start in range(0, len(content), size):
        yield content[start : start + size]


async def pass_whole(settings: Settings, order: Order, content: AnyStr) -> AnyStr:
    # A whole text is not one delta, so no slice may reach the limit on deltas.
    size = max(1, min(_SLICE, settings.limits.max_event_bytes // 4))
    if order.document:
        size = len(content)
    passing, pieces = attempt(settings, order, _slices(content, size)), []
    with suppress(Withheld):
        async with passing:
            pieces = [piece async for piece in passing]
    assert passing.outcome is not None
    if not (passing.outcome.released or settings.shadow):
        # Nothing was sent, so there is nothing to retract.
        raise Withheld(passing.outcome.reason, attempt_id=order.id)
    return content[:0].join(pieces)
