"""What a client of Anthropic's format makes of a response."""

import re
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from ._reading import documents, reports_error

_EVENT_NAME = re.compile(rb"^event: ?(.*)", re.MULTILINE)


def joined(received: bytes) -> set[str]:
    """Each kind of text across all blocks: as it arrives, and block by block."""
    holders = [holder for document in documents(received) for holder in _holders(document)]
    return {
        _join(ordered, field)
        for ordered in (holders, sorted(holders, key=itemgetter(0)))
        for field in ("text", "thinking", "partial_json")
    }


def finished_text(received: bytes) -> str | None:
    """The text of a message that has ended its turn."""
    events = list(documents(received))
    endings = [_object(event, "delta") or event for event in events]
    if reports_error(received) or all(it.get("stop_reason") != "end_turn" for it in endings):
        return None
    return _join([holder for event in events for holder in _holders(event)], "text")


def sdk_text(received: bytes, is_stream: bool) -> str | None:
    """`finished_text`, for a client that needs events named and in order, as the SDKs do."""
    if not is_stream:
        is_message = [document.get("type") for document in documents(received)] == ["message"]
        return finished_text(received) if is_message else None
    *frames, _unended = re.sub(rb"\r\n?", b"\n", received).split(b"\n\n")
    named = [frame for frame in frames if _EVENT_NAME.search(frame)]
    events = [it for frame in named for it in documents(frame) if it.get("type") != "ping"]
    kinds, blocks = [event.get("type") for event in events], 0
    if kinds[:1] != ["message_start"] or "message_stop" not in kinds:
        return None
    for kind, event in zip(kinds, events, strict=True):
        blocks += kind == "content_block_start"
        if kind == "content_block_delta" and event.get("index") not in range(blocks):
            return None
    return finished_text(b"\n".join(named))


def _holders(event: dict[str, Any]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Whole blocks, their starts and their deltas, each with the block's index."""
    content = (_object(event, "message") or event).get("content")
    if isinstance(content, list):
        yield from ((at, block) for at, block in enumerate(content) if isinstance(block, dict))
    index = event.get("index")
    for key in ("content_block", "delta"):
        yield index if isinstance(index, int) else 0, _object(event, key)


def _join(holders: list[tuple[int, dict[str, Any]]], field: str) -> str:
    return "".join(piece for _, holder in holders if isinstance(piece := holder.get(field), str))


def _object(parent: dict[str, Any], key: str) -> dict[str, Any]:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}
