"""Which upstream a path belongs to."""

import re
from collections.abc import Mapping
from typing import Generic, TypeVar
from urllib.parse import unquote

from .._http.serving import AsgiScope

T = TypeVar("T")

_SEPARATORS = re.compile(r"[/\\]")


class Prefixes(Generic[T]):
    """The longest prefix of whole segments wins.

    Two upstreams may be one server, which reads a path more loosely than this does. So a path
    belongs to nobody if it climbs, or if a loose reading would give it to another upstream.
    """

    def __init__(self, by_prefix: Mapping[str, T]) -> None:
        self._targets = {prefix.rstrip("/"): target for prefix, target in by_prefix.items()}
        self._longest_first = sorted(self._targets, key=len, reverse=True)

    def find(self, scope: AsgiScope) -> tuple[T, AsgiScope] | None:
        """The target, and the request without its prefix."""
        if self._longest_first == [""]:
            return self._targets[""], scope
        raw_path = scope["raw_path"].decode("latin-1")
        loose = _loosely(raw_path)
        prefix = next((it for it in self._longest_first if _is_under(loose, it.lower())), None)
        if prefix is None or not _is_under(raw_path, prefix) or {".", ".."} & {*loose.split("/")}:
            return None
        rest = raw_path.removeprefix(prefix) or "/"
        own = {**scope, "raw_path": rest.encode("latin-1"), "path": unquote(rest)}
        return self._targets[prefix], own


def repeats_prefix(route: str, prefix: str) -> bool:
    """`route` is a path, perhaps after a method."""
    return prefix != "/" and _is_under(route.split()[-1].lower(), prefix.lower())


def _is_under(path: str, prefix: str) -> bool:
    return f"{path}/".startswith(f"{prefix}/")


def _loosely(raw_path: str) -> str:
    """Decoded twice, in lower case, without empty segments or their `;parameters`."""
    segments = _SEPARATORS.split(unquote(unquote(raw_path)).lower())
    names = (segment.partition(";")[0].strip() for segment in segments)
    return "".join(f"/{name}" for name in names if name)
