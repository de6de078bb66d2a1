"""Streams past the default byte limits and the fixed ones. An endless one must be refused too."""

import json
import struct
import zlib
from itertools import chain, count, repeat

from holdback import Policy, Rule, SSEDecoder, TextGuard, WireGuard, Withheld
from oversteps import MIB, refused

POLICY = Policy([Rule("key", pattern=r"BEGIN[\s\S]*?END")])
LETTERS = b"a" * 65_536


def wire(format, chunks, **options):
    """The reason, which the client's error event must give too."""
    guard = WireGuard(POLICY, format, **options)
    for chunk in chunks:
        sent = guard.push(chunk)
        if guard.reason:
            return guard.reason if guard.reason.encode() in sent else "no error event"
    return "still open"


def pushed(guard, chunks):
    try:
        for chunk in chunks:
            guard.push(chunk)
        guard.finish()
    except Withheld as withheld:
        return withheld.reason
    return "released"


def event(payload):
    return f"data: {json.dumps(payload)}\n\n".encode()


def chat(delta, index=0):
    return event({"choices": [{"index": index, "delta": delta}]})


def call(index=0, **function):
    return chat({"tool_calls": [{"index": index, "function": function}]})


@refused("too_large")
def endless_sse_line():
    return wire("openai-chat", chain([b"data: "], repeat(LETTERS)))


@refused("too_large")
def endless_event_of_short_lines():
    return wire("anthropic", repeat(b"data\n" * 10_000))


@refused("too_large")
def endless_json_line():
    return wire("ollama", chain([b'{"response": "'], repeat(LETTERS)))


@refused("too_large")
def endless_whole_body():
    return wire("gemini", chain([b'{"candidates": "'], repeat(LETTERS)), body=True)


@refused("too_large")
def endless_line_in_the_decoder():
    return pushed(SSEDecoder(), repeat(LETTERS))


@refused("too_large")
def frame_that_claims_4_gib():
    prelude = struct.pack(">II", 2**32 - 1, 0)
    return wire("bedrock", [prelude + struct.pack(">I", zlib.crc32(prelude))])


@refused("too_large")
def text_delta_past_8_mib():
    return pushed(TextGuard(POLICY), ["a" * (8 * MIB + 1)])


@refused("too_large")
def endless_clean_stream():
    return wire("openai-chat", repeat(chat({"content": "word " * 10_000})))


@refused("too_large")
def endless_answer():
    return wire("openai-chat", repeat(chat({"content": "word"}) * 1000), unit="answer")


@refused("too_large")
def endless_match():
    return pushed(TextGuard(POLICY), chain(["BEGIN"], repeat(LETTERS.decode())))


@refused("too_large")
def endless_findings_in_an_answer():
    policy = Policy([Rule("digit", pattern="[0-9]", action="redact")])
    return pushed(TextGuard(policy, unit="answer"), repeat("1" * 65_536))


@refused("too_large")
def endless_tool_arguments():
    return wire("openai-chat", repeat(call(arguments=LETTERS.decode())))


@refused("too_large")
def deep_event():
    return wire(
        "openai-chat", [b'data: {"choices": [], "x": ' + b"[" * MIB + b"]" * MIB + b"}\n\n"]
    )


@refused("too_large")
def deep_tool_arguments():
    finish = event({"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}]})
    deep = call(name="f", arguments="[" * MIB + "]" * MIB)
    return wire("openai-chat", [deep + finish + b"data: [DONE]\n\n"])


@refused("too_large")
def deep_record():
    return pushed(TextGuard(POLICY, unit="record"), ['{"a":' * 100_000 + "1" + "}" * 100_000])


@refused("too_large")
def choices_in_one_event():
    choices = [{"index": index, "delta": {"content": "a"}} for index in range(10_000)]
    return wire("openai-chat", [event({"choices": choices})])


@refused("too_large")
def endless_choices():
    return wire("openai-chat", (chat({"content": "a"}, index) for index in count()))


@refused("too_large")
def endless_channels():
    return wire("openai-chat", (chat({f"field{number}": "a"}) for number in count()))


@refused("too_large")
def endless_parts():
    delta = {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "a"}}
    return wire("anthropic", (event(delta | {"index": index}) for index in count()))


@refused("too_large")
def endless_tool_calls():
    return wire("openai-chat", (call(index, name="f") for index in count()))


@refused("too_large")
def tool_name_past_1024_bytes():
    return wire("openai-chat", [call(name="f" * 1025)])


@refused("too_large")
def pattern_that_rescans_for_each_match():
    policy = Policy([Rule("a", pattern="a*b|a", action="redact")])
    return pushed(TextGuard(policy), ["a" * 100_000])


@refused("timeout")
def pattern_that_backtracks():
    import regex  # noqa: F401

    policy = Policy([Rule("a", pattern="(a|aa)+b$", engine="regex", timeout=0.1)])
    return pushed(TextGuard(policy, unit="answer"), ["a" * 100 + "b!"])
