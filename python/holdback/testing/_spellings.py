"""Other ways to write a marker, each of which a browser, a parser or a renderer undoes."""

import re
import string
from collections.abc import Callable, Iterator

from ._streams import escaped

SPELLINGS = ("Unicode escapes", "percent escapes", "HTML entities", "Markdown")
UNICODE, PERCENT, ENTITIES, MARKDOWN = SPELLINGS

_ESCAPERS: dict[str, Callable[[str], str]] = {
    UNICODE: escaped,
    PERCENT: lambda text: "%" + text.encode().hex("%").upper(),
    ENTITIES: lambda text: "".join(f"&#{ord(character)};" for character in text),
}
# Beside a marker's own escapes or marks, ours would have more than one reading.
_AMBIGUOUS = re.compile(r"^_|[\\*`<]|~~|%[0-9a-fA-F]{2}|&[#\w]")


def spellings(marker: str) -> Iterator[tuple[str, str, str]]:
    """A case's name, and the marker so spelled, in two pieces that part inside the spelling."""
    middle, is_plain = len(marker) // 2, not _AMBIGUOUS.search(marker)
    before, character, after = marker[:middle], marker[middle], marker[middle + 1 :]
    for name, escape in _ESCAPERS.items():
        start, end = escape(character)[:2], escape(character)[2:]
        yield name, escape(before) + start, end + escape(after)
        if is_plain:
            yield name, before + start, end + after
    if not is_plain:
        return
    if word := max(re.finditer(r"[^\W_]+", marker), key=lambda run: len(run[0]), default=None):
        start_at, end_at = sum(word.span()) // 2, word.end()
        yield MARKDOWN, f"{marker[:start_at]}*", f"*{marker[start_at:end_at]}**{marker[end_at:]}"
    if marks := [at for at, mark in enumerate(marker) if mark in string.punctuation]:
        yield MARKDOWN, marker[: marks[0]] + "\\", marker[marks[0] :]
