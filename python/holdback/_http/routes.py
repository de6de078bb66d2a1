"""Which wire format a route speaks. It is an allow-list: a route that is not here is refused."""

import math
import posixpath
import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote

from .._core import FORMATS, ROUTES

PASS, REFUSE = "pass", "refuse"

BODILESS_METHODS = ("HEAD", "OPTIONS")
_MAX_PATH = 2048
_ROUTE = re.compile(r"(?:([A-Za-z]+) +)?((?:/|\*\*)\S*)")
_WILDCARD = re.compile(r"(\*\*|\*|\{\w+(?::\w+)?\})")
# A path that every server reads alike: no `;`, `\`, empty segment or encoded separator.
_PLAIN_PATH = re.compile(r"(?:/(?:[\w.~:@+=,-]|%3[Aa]|%40|%20)+)*/?", re.ASCII)
# The SDKs encode the slashes in a model's name or ARN. Decoded or not, the path is that model's.
_MODEL_NAME = re.compile(r"(?<=/v1/models/)[^/]+\Z")
_MODEL_ARN = re.compile(r"(?<=/model/)arn(?::|%3[Aa])[^/]+")
_DOT_SEGMENT = re.compile(r"(?:^|[/\\])\.\.?(?:$|[/\\;])")


class _Route(NamedTuple):
    method: str | None
    path: re.Pattern[str]
    treatment: str
    explanation: str
    wildcards: list[str]


def _compile(route: str, treatment: str, explanation: str = "") -> _Route:
    if treatment not in (*FORMATS, PASS, REFUSE):
        raise ValueError(
            f"route {route!r}: {treatment!r} is not one of {', '.join((*FORMATS, PASS, REFUSE))}"
        )
    if not (parts := _ROUTE.fullmatch(route.strip())):
        raise ValueError(f"route {route!r}: write a path such as '/v1/chat' or 'GET /v1/files/*'")
    pattern, pieces = "", _WILDCARD.split(parts[2].rstrip("/") or "/")
    for position, piece in enumerate(pieces):
        if position % 2 == 0:
            pattern += re.escape(piece)
        else:
            pattern += "(.*)" if piece == "**" or piece.endswith(":path}") else "([^/]*)"
    flags = re.DOTALL if treatment == PASS else re.DOTALL | re.IGNORECASE
    method = parts[1] and parts[1].upper()
    return _Route(method, re.compile(pattern, flags), treatment, explanation, pieces[1::2])


_KNOWN_ROUTES = [_compile(*item) for item in ROUTES]


class Routes:
    """A path in any spelling is inspected, but only one in plain spelling passes."""

    def __init__(self, named: Mapping[str, str], *, with_known: bool = True) -> None:
        if not isinstance(named, Mapping):
            raise TypeError("routes maps paths to formats, as in {'/chat': 'openai-chat'}")
        self._routes = [_compile(*item) for item in named.items()]
        self._routes += _KNOWN_ROUTES if with_known else []
        self._max_path = _MAX_PATH if with_known else math.inf

    def find(self, method: str, raw_path: str) -> str | None:
        """A format, `PASS` or `REFUSE`; None if no route matches."""
        path = unquote(raw_path)
        if len(path) > self._max_path:
            return REFUSE
        model = _MODEL_NAME if method == "GET" else _MODEL_ARN
        raw_path = model.sub(lambda name: name[0].replace("%2f", "/").replace("%2F", "/"), raw_path)
        # To a router `..` may be a parameter's value, and `$` may match before a line break.
        literal = path.rstrip()
        spellings = {posixpath.normpath("/" + literal.lstrip("/")), literal.rstrip("/"), raw_path}
        for route in self._routes:
            # Servers answer HEAD and OPTIONS for the routes of other methods.
            fits = route.method in (None, method) or method in BODILESS_METHODS
            if fits and any(map(route.path.fullmatch, spellings)):
                is_odd = route.treatment == PASS and not _PLAIN_PATH.fullmatch(raw_path)
                return REFUSE if is_odd or _DOT_SEGMENT.search(path) else route.treatment
        return None

    def explain(self, method: str, raw_path: str) -> str | None:
        """Why a route is refused, if its format says."""
        path = unquote(raw_path)[:_MAX_PATH]
        for route in self._routes:
            if route.method in (None, method) and (found := route.path.fullmatch(path)):
                values = dict(zip(route.wildcards, found.groups(), strict=True))
                return route.explanation.format_map({k.strip("{}"): v for k, v in values.items()})
        return None
