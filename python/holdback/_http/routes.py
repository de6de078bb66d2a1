"""Which wire format a route speaks. It is an allow-list: a route that is not here is refused."""

import math
import posixpath
import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import parse_qs, unquote

from .._core import FORMATS

PASS, REFUSE = "pass", "refuse"

# The first match wins. `**` covers prefixes such as Azure's deployments and Vertex's projects.
_KNOWN = {
    "**/threads/**": REFUSE,  # its `messages` are not Anthropic's
    "POST **/completions": "openai-chat",
    "GET **/chat/completions/*": "openai-chat",
    "POST **/responses": "openai-responses",
    "GET **/responses/*": "openai-responses",
    "POST **/responses/*/cancel": "openai-responses",
    "POST **/messages": "anthropic",
    "POST **/publishers/anthropic/models/count-tokens:rawPredict": PASS,
    "POST **/publishers/anthropic/models/*:rawPredict": "anthropic",
    "POST **/publishers/anthropic/models/*:streamRawPredict": "anthropic",
    "POST **:generateContent": "gemini",
    "POST **:streamGenerateContent": "gemini",
    "POST **/api/chat": "ollama",
    "POST **/api/generate": "ollama",
    "POST **/model/**/converse": "bedrock",
    "POST **/model/**/converse-stream": "bedrock",
    "POST **/embeddings": PASS,
    "POST **/moderations": PASS,
    "GET **/models": PASS,
    "GET **/models/*": PASS,
    "GET **/models/*/operations": REFUSE,  # Gemini's generated results, not a model's name
    "GET **/v1/models/*/*": PASS,  # a name such as org/model
    "POST **/responses/input_tokens": PASS,
    "DELETE **/responses/*": PASS,
    "DELETE **/chat/completions/*": PASS,
    "POST **/messages/count_tokens": PASS,
    "POST **/models/*:countTokens": PASS,
    "POST **/models/*:embedContent": PASS,
    "POST **/models/*:batchEmbedContents": PASS,
    "POST **/model/*/count-tokens": PASS,
    "POST **/api/embed": PASS,
    "POST **/api/show": PASS,
    "GET **/api/tags": PASS,
    "GET **/api/ps": PASS,
    "GET **/api/version": PASS,
}

BODILESS_METHODS = ("HEAD", "OPTIONS")
_MAX_PATH = 2048
_ROUTE = re.compile(r"(?:([A-Za-z]+) +)?((?:/|\*\*)\S*)")
_WILDCARD = re.compile(r"(\*\*|\*|\{\w+(?::\w+)?\})")
# A path that every server reads alike: no `;`, `\`, empty segment or encoded separator.
_PLAIN_PATH = re.compile(r"(?:/(?:[\w.~:@+=,-]|%3[Aa]|%40|%20)+)*/?", re.ASCII)
# The SDKs encode the slash in a model's name. Decoded or not, the path is that model's.
_SLASH_IN_MODEL = re.compile(r"(/v1/models/[^/%]+)%2[Ff](?=[^/]+\Z)")
_DOT_SEGMENT = re.compile(r"(?:^|[/\\])\.\.?(?:$|[/\\;])")


class _Route(NamedTuple):
    method: str | None
    path: re.Pattern[str]
    treatment: str


def _compile(route: str, treatment: str) -> _Route:
    if treatment not in (*FORMATS, PASS, REFUSE):
        raise ValueError(
            f"route {route!r}: {treatment!r} is not one of {', '.join((*FORMATS, PASS, REFUSE))}"
        )
    if not (parts := _ROUTE.fullmatch(route.strip())):
        raise ValueError(f"route {route!r}: write a path such as '/v1/chat' or 'GET /v1/files/*'")
    pattern = ""
    for position, piece in enumerate(_WILDCARD.split(parts[2].rstrip("/") or "/")):
        if position % 2 == 0:
            pattern += re.escape(piece)
        else:
            pattern += ".*" if piece == "**" or piece.endswith(":path}") else "[^/]*"
    flags = re.DOTALL if treatment == PASS else re.DOTALL | re.IGNORECASE
    return _Route(parts[1] and parts[1].upper(), re.compile(pattern, flags), treatment)


_KNOWN_ROUTES = [_compile(*item) for item in _KNOWN.items()]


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
        if method == "GET":
            raw_path = _SLASH_IN_MODEL.sub(r"\1/", raw_path)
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


def expects_stream(format: str, path: str, query: str, stream: bool | None) -> bool:
    """`stream` is the member of that name in the request's body."""
    if format in ("gemini", "bedrock"):
        return unquote(path).lower().rstrip("/").endswith(("streamgeneratecontent", "-stream"))
    if stream is not None:
        return stream
    return format == "ollama" or parse_qs(query).get("stream") == ["true"]
