"""Redactions by several scanners, each made on the result of the one before."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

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


def compose(earlier: Sequence[Span], later: Sequence[Span]) -> list[Span]:
    """Spans of the original text that cover both lists; `later` refers to `apply(text, earlier)`.

    As with rules, overlapping spans merge under the one that starts first, then the longest.
    """
    starts, ends = [], []  # where each earlier replacement stands in the redacted text
    shift = 0
    for start, end, replacement in earlier:
        starts.append(start + shift)
        shift += len(replacement) - (end - start)
        ends.append(end + shift)

    def original_start(offset: int) -> int:
        index = bisect_right(starts, offset) - 1
        if index < 0:
            return offset
        start, end, _ = earlier[index]
        return start if offset < ends[index] else end + offset - ends[index]

    def original_end(offset: int) -> int:
        index = bisect_left(starts, offset) - 1
        return offset if index < 0 else earlier[index][1] + max(0, offset - ends[index])

    mapped = [(original_start(start), original_end(end), text) for start, end, text in later]
    merged: list[Span] = []
    for start, end, replacement in sorted([*earlier, *mapped], key=lambda s: (s[0], -s[1])):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]), merged[-1][2])
        else:
            merged.append((start, end, replacement))
    return merged
