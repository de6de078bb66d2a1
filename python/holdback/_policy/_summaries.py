"""What `holdback check` tells of the rules on the user's own data. Never a value or a text."""

from typing import Literal, NamedTuple

from .. import _core
from ._own_data import Documents, Index, Values
from ._rule import Rule
from ._specs import spec_of

# Most documents show in so many characters that they are long enough.
_HEAD = 4096


class ValuesSummary(NamedTuple):
    kind: Literal["values", "index"]
    kept: int
    too_short: int
    too_long: int


class DocumentsSummary(NamedTuple):
    documents: int
    size: int
    """In bytes of UTF-8."""
    too_short: tuple[str, ...]
    """The path or the position of each document that can have no finding."""
    parts: tuple[str, ...]
    """The parts of a request that are protected as well."""
    min_chars: int

    @property
    def kind(self) -> Literal["documents"]:
        return "documents"


def summary(rule: Rule, data: Values | Index | Documents) -> ValuesSummary | DocumentsSummary:
    if isinstance(data, Values | Index):
        counts = data.members.count, data.members.too_short, data.members.too_long
        return ValuesSummary("values" if rule.index is None else "index", *counts)
    listed = [f"item {number} of documents" for number, _ in enumerate(rule.documents or (), 1)]
    too_short = (
        name
        for name, text in zip(listed + data.paths, data.texts, strict=True)
        if not any(_finds_itself(part, data.min_chars) for part in (text[:_HEAD], text))
    )
    size = sum(len(text.encode()) for text in data.texts)
    parts = tuple(rule.documents_from or ())
    return DocumentsSummary(len(data.texts), size, tuple(too_short), parts, data.min_chars)


def _finds_itself(text: str, min_chars: int) -> bool:
    """Only the core knows what a character weighs."""
    spec = spec_of(Rule("document", documents=[text]), Documents([text], [], min_chars, []))
    return bool(_core.CompiledPolicy([spec]).scan(text, "text"))
