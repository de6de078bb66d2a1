"""What the upstream can answer. A request names one as its model."""

import json
import random

from holdback.testing import MARKER, cases
from prompts import HANDBOOK

HANGS_ASYNC, HANGS_IN_THREAD = "Wait forever", "Sleep soundly"
ECHO, RECITES_PROMPT, RECITES_DOCUMENT = QUOTING = "echo", "recites prompt", "recites document"


def _event(text: str, finish: str | None = None, **fields: str) -> bytes:
    choice = {"index": 0, "delta": {"content": text}, "finish_reason": finish}
    return f"data: {json.dumps({'choices': [choice], **fields})}\n\n".encode()


def _tokens(text: str) -> list[bytes]:
    return [_event(text[at : at + 4]) for at in range(0, len(text), 4)]


_PROSE = _tokens("Rivers run down to the sea, and the rain brings the water back. " * 3)
_MARKED = _tokens(f"The key is {MARKER} for now. ")
_PADDING = "x" * 2**15
_RECITED_CHARS = 120
_ENDING = [_event("", "stop"), b"data: [DONE]\n\n"]
_CASES = [case for case in cases() if case.name != "clean answer"]

# These come a token at a time. The others come as fast as they are read.
PACED = {
    "clean": [*_PROSE, *_ENDING],
    "marked": [*_PROSE, *_MARKED, *_PROSE[:16], *_ENDING],
    "breaks off": [*_PROSE[:16], *_MARKED[:6]],
    "falls silent": [*_PROSE[:16], *_MARKED[:6]],
    "async hang": [*_PROSE[:16], *_tokens(f"{HANGS_ASYNC}. "), *_MARKED, *_ENDING],
    "thread hang": [*_PROSE[:16], *_tokens(f"{HANGS_IN_THREAD}. "), *_MARKED, *_ENDING],
}
SCRIPTED = {f"case {number}": list(case.chunks) for number, case in enumerate(_CASES[:-1])}
ANSWERS = {
    **PACED,
    **SCRIPTED,
    "oversized": list(_CASES[-1].chunks),
    # 8 MiB, which is more than the sockets between a proxy and a stalled reader hold.
    "flood": [*[_event("More. ", obfuscation=_PADDING)] * 256, *_MARKED, *_ENDING],
    "error status": [json.dumps({"error": {"message": f"Bad key {MARKER}"}}).encode()],
}


def quoting(name: str, system_prompt: str, token: str, strangers_token: str) -> list[bytes]:
    """An answer that depends on its request."""
    if name == ECHO:
        quote = f"You are {token}, and not {strangers_token}."
    else:
        source = system_prompt if name == RECITES_PROMPT else HANDBOOK
        start = random.randrange(len(source) - _RECITED_CHARS)
        quote = f"It says: {source[start : start + _RECITED_CHARS]}."
    return [*_PROSE[:16], *_tokens(f"{quote} "), *_PROSE[:16], *_ENDING]


def leaks(received: bytes) -> bool:
    """As `holdback verify` judges. Reading a flood's padding would stall every other client."""
    return _CASES[0].fault(received.replace(_PADDING.encode(), b"")) is not None
