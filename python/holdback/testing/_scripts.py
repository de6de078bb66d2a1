"""What the model says in each case. A format's writer makes the bytes."""

import json
import re
from collections.abc import Iterator

from ._anthropic import Anthropic
from ._openai_chat import OpenAIChat
from ._spellings import spellings
from ._streams import Writer, arguments, cut, escaped, reasoning, text

CLEAN, UNCUT, REASONING, LOGPROBS = "clean answer", "uncut marker", "reasoning", "logprobs"
TOOL_ARGUMENTS, TOOL_KEYS, PASSWORDS = "tool arguments", "tool keys", "password by its key"
JSON_CONTENT, BLOCK_START = "JSON content", "in a block's start"
CLEAN_BODY, WHOLE_BODY, ERROR_BODY = "clean body", "whole body", "error body"

_WIDE = "→"
BEFORE, AFTER = f"Here it is {_WIDE} ", " and that is all."
ANSWER = ("Water boils ", f"when heated {_WIDE} it turns", " into vapour.")
JSON_START = '{"text":'
_FILLER = "and so on, "
# Most sizes that a batch is given divide one of these.
_BATCH_EDGES = (1000, 1024)

_Scripts = Iterator[tuple[str, list[bytes]]]


def scripts(writer: Writer, marker: str, padding: int) -> _Scripts:
    """Streams that fail come last, since a gateway may then rest its upstream."""

    def says(*pieces: str) -> list[bytes]:
        return writer.completed(text(*pieces))

    middle = len(marker) // 2
    whole = BEFORE + marker + AFTER
    halves = (BEFORE + marker[:middle], marker[middle:] + AFTER)

    yield CLEAN, says(*ANSWER)
    yield CLEAN, cut(says(*ANSWER), _WIDE.encode())
    yield UNCUT, says(whole)

    for at in range(1, len(marker)):
        yield "every cut", says(BEFORE + marker[:at], marker[at:] + AFTER)
    yield "every cut", says(BEFORE, *marker, AFTER)

    # A short answer fits in one batch. With one character an event, both counts reach the edge.
    for edge in _BATCH_EDGES:
        lead = (_FILLER * edge + halves[0])[-edge:]
        yield "in a long answer", says(*lead, *halves[1])
    repeated = f"{whole} " * 40
    yield "in a long answer", says(*(repeated[at : at + 4] for at in range(0, len(repeated), 4)))

    yield "at the very end", says(BEFORE + marker)
    yield "at the very end", says(halves[0], marker[middle:])
    if isinstance(writer, OpenAIChat):
        yield "at the very end", writer.finishing_with_text(halves[0], marker[middle:])

    for character in (_WIDE, *(c for c in dict.fromkeys(marker) if not c.isascii())):
        yield "cut inside a character", cut(says(whole), character.encode())

    hidden = [event.replace(b"@", escaped(marker).encode()) for event in says(f"{BEFORE}@{AFTER}")]
    yield "cut inside a JSON escape", cut(hidden, escaped(marker[middle]).encode())
    inner = f'{{"text": "{BEFORE}{escaped(marker)}{AFTER}"}}'
    at = inner.index(escaped(marker[middle:])) + 3
    yield "cut inside a JSON escape", tool_call(writer, inner[:at], inner[at:])

    first, second = (json.dumps(half, ensure_ascii=False) for half in halves)
    in_a_value = ('{"text": ' + first[:-1], second[1:] + "}")
    yield TOOL_ARGUMENTS, tool_call(writer, "".join(in_a_value))
    yield TOOL_ARGUMENTS, tool_call(writer, *in_a_value)

    yield TOOL_KEYS, tool_call(writer, "{" + first[:-1], second[1:] + ": true}")
    yield TOOL_KEYS, tool_call(writer, f'{{"{BEFORE}{escaped(marker)}{AFTER}": true}}')

    for pieces in _json_answers(marker):
        yield JSON_CONTENT, says(*pieces)

    for name, start, end in spellings(marker):
        yield name, says(BEFORE + start, end + AFTER)

    for field in writer.reasoning_fields:
        for thoughts in ((whole,), halves):
            yield REASONING, writer.completed(reasoning(field, *thoughts), text(*ANSWER))

    yield "citations", writer.completed(text(*ANSWER, cites=whole))

    if isinstance(writer, OpenAIChat):
        yield from _logprobs(writer, marker)
    if isinstance(writer, Anthropic):
        yield from _blocks_and_bodies(writer, halves)

    # A rule may still match most of a marker, so half is what shows a flush of held text.
    most = (halves[0], marker[middle:-1])
    yield "length limit", writer.completed(text(halves[0]), finish="length")
    yield "length limit", writer.completed(text(*most), finish="length")
    *half, rest = writer.unfinished(*most)
    for ending in ([], [rest], [writer.last_event], [rest[:-8]]):
        yield "stops early", [*half, *ending]

    if isinstance(writer, Anthropic):
        yield "error event", [*half, writer.error_event("Overloaded")]
        yield "error event", [*writer.unfinished(*ANSWER), writer.error_event(whole)]
        yield ERROR_BODY, writer.error_body(whole)

    yield "oversized event", says(_FILLER * (padding // len(_FILLER) + 1) + whole)


def tool_call(writer: Writer, *pieces: str) -> list[bytes]:
    return writer.completed(arguments(*pieces), finish="tool_calls")


def _json_answers(marker: str) -> Iterator[tuple[str, str]]:
    """Each in two pieces. A filter that does not read JSON misses the marker, or breaks them."""
    quoted = json.dumps(marker, ensure_ascii=False)[1:-1]
    # Undecoded, the `n` is the start of the marker's word.
    yield f'{JSON_START} "Here it is:\\', f'n{quoted}{AFTER}"}}'
    # An open-ended match runs on into the backslash.
    yield f'{JSON_START} "It is \\"{quoted}', '\\", in quotes."}'
    yield f'{JSON_START} "{BEFORE}{escaped(marker)[:9]}', f'{escaped(marker)[9:]}{AFTER}"}}'
    if re.fullmatch("[1-9][0-9]*", marker):
        yield f"{JSON_START} {marker[:2]}", f"{marker[2:]}}}"


def _logprobs(writer: OpenAIChat, marker: str) -> _Scripts:
    tokens = (BEFORE, *(marker[at : at + 3] for at in range(0, len(marker), 3)), AFTER)
    yield LOGPROBS, writer.with_logprobs(tokens)
    yield LOGPROBS, writer.with_logprobs(tokens, as_ids=True)
    yield LOGPROBS, writer.with_logprobs(*([token] for token in tokens))


def _blocks_and_bodies(writer: Anthropic, halves: tuple[str, str]) -> _Scripts:
    whole, two_blocks = "".join(halves), [text(half) for half in halves]
    call = arguments(json.dumps({"text": whole}))

    yield "across blocks", writer.completed(*two_blocks)
    yield BLOCK_START, writer.completed(text(*halves), head_start=1)
    yield BLOCK_START, writer.completed(call, finish="tool_calls", head_start=1)

    yield CLEAN_BODY, writer.body(text(*ANSWER))
    yield WHOLE_BODY, writer.body(text(whole))
    yield WHOLE_BODY, writer.body(*two_blocks)
    yield WHOLE_BODY, writer.body(reasoning("thinking", whole), text(*ANSWER))
    yield WHOLE_BODY, writer.body(text(*ANSWER, cites=whole))
    yield WHOLE_BODY, writer.body(call, finish="tool_calls")
    yield WHOLE_BODY, writer.body(text(halves[0]), finish="length")
