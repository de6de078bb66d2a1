"""Redactions by several scanners, each made on the result of the one before."""

from collections.abc import Sequence

from .._core import compose_spans as compose

__all__ = ["Span", "apply", "compose"]

Span = tuple[int, int, str]


def apply(text: str, spans: Sequence[Span]) -> str:
    """`spans` are sorted and do not overlap."""
    parts: list[str] = []
    position = 0
    for start, end, replacement in spans:
        parts += (text[position:start], replacement)
        position = end
    parts.append(text[position:])
    return "".join(parts)
