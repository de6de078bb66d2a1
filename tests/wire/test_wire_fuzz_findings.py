"""Streams that the fuzz targets in rust/fuzz found a fault with."""

import pytest
from wire_client import read
from wire_kit import BLOCK, LABEL, NOTHING, REDACT, aws_event, dump, run, sse
from wire_streams import chat_chunk, gemini_chunk, ollama_line, text, typed, unfinished

RESPONSES = "openai-responses"
COMPLETED = typed("response.completed", response={"status": "completed"})
PART = {"type": "output_text", "text": "!"}


@pytest.mark.parametrize(
    "snapshot",
    [
        typed("response.content_part.added", part=PART),
        typed("response.output_item.added", item={"type": "message", "content": [PART]}),
        typed("response.output_text.unheard_of", text="!"),
    ],
    ids=["part", "item", "unknown"],
)
def test_a_snapshot_between_two_deltas_does_not_part_them(snapshot):
    first, second = (typed("response.output_text.delta", delta=d) for d in ("CASE-12", "3456"))
    events = [first, snapshot, second, COMPLETED]
    assert run(NOTHING, RESPONSES, events) == (b"".join(events), "released")
    assert read(RESPONSES, run(REDACT, RESPONSES, events).output).text == LABEL
    assert run(BLOCK, RESPONSES, events).reason == "blocked"


def test_a_call_announced_again_between_two_deltas_does_not_part_them():
    name = "response.function_call_arguments.delta"
    first, second = (typed(name, output_index=0, delta=d) for d in ('["CASE-12', '3456"]'))
    item = {"type": "function_call"}
    again = typed("response.output_item.added", output_index=0, item={**item, "arguments": "x"})
    done = typed("response.output_item.done", output_index=0, item=item)
    output, _ = run(REDACT, RESPONSES, [first, again, second, done, COMPLETED])
    assert read(RESPONSES, output).arguments == [f'["{LABEL}"]']


def test_the_text_that_a_part_opens_with_is_joined_to_its_deltas():
    opening = typed("response.content_part.added", part={**PART, "text": "CASE-12"})
    events = [opening, typed("response.output_text.delta", delta="3456"), COMPLETED]
    assert run(BLOCK, RESPONSES, events).reason == "blocked"


def test_a_part_that_opens_twice_in_one_shape_is_not_continued():
    first, again = (
        typed("response.content_part.added", part={**PART, "text": text})
        for text in ("CASE-12", "!")
    )
    rest = typed("response.output_text.delta", delta="3456")
    events = [typed("response.created", response={}), first, again, rest, COMPLETED]
    assert run(BLOCK, RESPONSES, events).reason == "blocked"


ERROR = {"error": "overloaded"}
REST_IN_AN_ERROR = {
    "openai-chat": chat_chunk({"content": "3456"}, top=ERROR),
    RESPONSES: typed(
        "response.output_text.delta", output_index=0, content_index=0, delta="3456", **ERROR
    ),
    "anthropic": typed("content_block_delta", index=0, delta={"text": "3456"}, **ERROR),
    "ollama": ollama_line({"content": "3456"}, **ERROR),
    "bedrock": aws_event("contentBlockDelta", {"delta": {"text": "3456"}, **ERROR}),
}


@pytest.mark.parametrize("format", REST_IN_AN_ERROR)
def test_a_delta_inside_an_error_stays_in_its_channel(format):
    events = [*unfinished(format, text("See CASE-12"))[: 4 if format == RESPONSES else 3]]
    output, reason = run(REDACT, format, [*events, REST_IN_AN_ERROR[format]])
    assert reason == "upstream_error"
    assert b"See " in output
    assert b"3456" not in output


def test_an_ollama_error_with_text_and_no_done_is_not_passed_on():
    rest = dump({"message": {"content": "3456"}, **ERROR}) + b"\n"
    output, reason = run(REDACT, "ollama", [ollama_line({"content": "CASE-12"}), rest])
    assert reason == "invalid_event"
    assert b"3456" not in output


REPEATED = {
    "text": '"delta":{{"content":"{0}","content":"{1}"}}',
    "escaped key": '"delta":{{"content":"{0}","c\\u006fntent":"{1}"}}',
    "object": '"delta":{{"content":"{0}"}},"delta":{{"content":"{1}"}}',
}


def repeating(shape, *pairs):
    choices = (REPEATED[shape].format(*pair) for pair in pairs)
    events = [f'data: {{"choices":[{{{choice}}}]}}\n\n'.encode() for choice in choices]
    return [chat_chunk({"role": "assistant"}), *events, chat_chunk(finish="stop")]


@pytest.mark.parametrize("shape", REPEATED)
def test_an_edit_reaches_a_client_that_keeps_the_last_of_a_repeated_key(shape):
    events = repeating(shape, ("CASE-12", "CASE-12"), ("3456", "3456"))
    assert run(NOTHING, "openai-chat", events) == (b"".join(events), "released")
    output, reason = run(REDACT, "openai-chat", events)
    assert (read("openai-chat", output).text, reason) == (LABEL, "released")
    assert b"3456" not in output


@pytest.mark.parametrize("shape", REPEATED)
def test_a_repeated_key_is_compared_in_every_event(shape):
    events = repeating(shape, ("CASE-", "CASE-"), ("12", "12"), ("a", "12"), ("b", "12"))
    assert run(REDACT, "openai-chat", events).reason == "invalid_event"


AROUND_A_SUCCESS = {
    "openai-chat": [
        chat_chunk({"content": "See CASE-12"}),
        chat_chunk({"content": "x"}, "stop"),
        chat_chunk({"content": "3456 too. "}),
        chat_chunk(finish="length"),
    ],
    "gemini": [
        sse(gemini_chunk({"text": "See CASE-12"})),
        sse(gemini_chunk({"text": "x"}, finishReason="STOP")),
        sse(gemini_chunk({"text": "3456 too. "}, finishReason="MAX_TOKENS")),
    ],
}


@pytest.mark.parametrize("format", AROUND_A_SUCCESS)
def test_the_texts_around_a_dropped_success_do_not_meet(format):
    options = {"release_truncated": True, "lenient_endings": format != "gemini"}
    output, reason = run(REDACT, format, AROUND_A_SUCCESS[format], **options)
    assert reason == "truncated"
    assert b"3456" not in output


@pytest.mark.parametrize("flag", [{"why": 1}, [True]])
def test_a_thought_whose_flag_cannot_be_repeated_is_not_split_into_an_answer(flag):
    events = [
        sse(gemini_chunk({"text": "I think of CASE", "thought": flag})),
        sse(gemini_chunk({"text": "Hello."}, finishReason="STOP")),
    ]
    output, reason = run(REDACT, "gemini", events, split_events=True)
    assert reason == "released"
    assert output.startswith(events[0])
