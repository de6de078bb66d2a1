"""How a worker's file descriptors are shared out, so that overload is a refusal and no failure."""

import resource
from contextlib import suppress
from typing import NamedTuple

_KEPT = 256  # for sinks, policies, scanners and the store


class Room(NamedTuple):
    streams: int  # each has a connection to its client, and one to its upstream
    clients: int  # more than that, so that there is always room to be refused


def raise_limit() -> None:
    """The usual soft limit is 1,024."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def room() -> Room:
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limit == resource.RLIM_INFINITY:
        limit = 2**31
    usable = limit - min(_KEPT, limit // 4)
    streams = (usable - min(_KEPT, usable // 4)) // 2
    return Room(streams, usable - streams)
