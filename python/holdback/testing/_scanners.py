"""Scanners that give no verdict in time, or none at all. Wrap each in a `Scanner`."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from .._gate import Candidate, Verdict


def slow_scanner(seconds: float) -> Callable[[Candidate], Awaitable[Verdict]]:
    """Makes a scanner that allows everything after `seconds`."""

    async def slow(_candidate: Candidate) -> Verdict:
        await asyncio.sleep(seconds)
        return Verdict.allow()

    return slow


async def failing_scanner(candidate: Candidate) -> Verdict:
    """Raises, as a scanner does when its service is down."""
    raise ConnectionError("this scanner always fails")


async def unknown_verdict_scanner(candidate: Candidate) -> Any:
    """Returns something true that is not a `Verdict`."""
    return "probably fine"
