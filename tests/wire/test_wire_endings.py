"""How each format's response can end, and what the client then sees."""

import json

import pytest
from holdback import Limits
from wire_client import read, spelled_in
from wire_kit import (
    ALL_FORMATS,
    BLOCK,
    DONE,
    FORMATS,
    LABEL,
    NOTHING,
    REDACT,
    SECRET,
    aws_event,
    aws_frame,
    dump,
    is_only_our_error,
    parse,
    run,
    sent_so_far,
    sse,
    without,
)
from wire_streams import (
    LENGTH,
    call,
    chat_chunk,
    gemini_chunk,
    ollama_line,
    provider_error,
    stream,
    text,
    thought,
    typed,
    unfinished,
)

every_format = pytest.mark.parametrize("format", FORMATS)

FINISHES = {
    "openai-chat": {
        "released": "stop tool_calls function_call eos stop_sequence",
        "truncated": "length model_length repetition repetition_truncation",
        "refused": "content_filter sensitive",
        "upstream_error": "error abort network_error insufficient_system_resource",
        "incomplete": "unheard_of",
    },
    "openai-responses": {
        "released": "completed",
        "truncated": "max_output_tokens max_messages reasoning_deadline_exceeded steered",
        "refused": "content_filter",
        "upstream_error": "failed",
        "incomplete": "unheard_of",
    },
    "anthropic": {
        "released": "end_turn stop_sequence tool_use pause_turn compaction",
        "truncated": "max_tokens model_context_window_exceeded",
        "refused": "refusal",
        "upstream_error": "schema_enforcement_failed server_timeout",
        "incomplete": "unheard_of",
    },
    "gemini": {
        "released": "STOP",
        "truncated": "MAX_TOKENS CONTINUATION",
        "refused": "SAFETY BLOCKLIST PROHIBITED_CONTENT SPII MODEL_ARMOR RECITATION IMAGE_SAFETY",
        "upstream_error": "MALFORMED_FUNCTION_CALL TOO_MANY_TOOL_CALLS NO_IMAGE OTHER",
        "incomplete": "UNHEARD_OF FINISH_REASON_UNSPECIFIED",
    },
    "ollama": {"released": "stop load unload", "truncated": "length", "incomplete": "unheard_of"},
    "bedrock": {
        "released": "end_turn stop_sequence tool_use",
        "truncated": "max_tokens model_context_window_exceeded",
        "refused": "guardrail_intervened content_filtered",
        "upstream_error": "malformed_model_output malformed_tool_use",
        "incomplete": "unheard_of",
    },
    "bedrock-invoke": {
        "released": "end_turn tool_use",
        "truncated": "max_tokens",
        "refused": "refusal",
        "incomplete": "unheard_of",
    },
    "gemini-interactions": {
        "released": "completed requires_action",
        "truncated": "incomplete budget_exceeded",
        "upstream_error": "failed cancelled",
        "incomplete": "unheard_of in_progress",
    },
    "ai-sdk": {
        "released": "stop tool-calls",
        "truncated": "length",
        "refused": "content-filter",
        "upstream_error": "error",
        "incomplete": "unheard_of other unknown",
    },
    "ag-ui": {"released": "success interrupt", "upstream_error": "cancelled"},
}
ENDINGS = [
    (format, finish, reason)
    for format, reasons in FINISHES.items()
    for reason, finishes in reasons.items()
    for finish in finishes.split()
]


@pytest.mark.parametrize(("format", "finish", "reason"), ENDINGS)
def test_only_a_normal_finish_releases_the_tail(format, finish, reason):
    events = stream(format, text("See ", "CASE-12"), finish=finish)
    streamed, whole = run(REDACT, format, events), run(REDACT, format, events, unit="answer")
    assert streamed.reason == whole.reason == reason
    if reason == "released":
        assert streamed.output == whole.output == b"".join(events)
        return
    message = read(format, streamed.output)
    assert message.text == "See "
    assert not spelled_in(format, streamed.output, "CASE")
    assert message.error if reason == "incomplete" else finish.encode() in streamed.output
    assert is_only_our_error(format, whole.output)
    assert read(format, whole.output).error["reason"] == reason


@every_format
def test_the_error_event_says_why_and_names_no_rule_and_no_text(format):
    output, reason = run(BLOCK, format, stream(format, text("Case ", "CASE-12", "3456 ready.")))
    message = read(format, output)
    assert (reason, message.text, message.claims_success) == ("blocked", "Case ", False)
    assert "The response could not be released." in message.error.values()
    assert (message.error["reason"], message.error["retract"]) == ("blocked", False)
    assert len(message.error["attempt_id"]) == 32
    assert "case" not in json.dumps(message.error).lower()
    assert DONE not in output


@every_format
def test_a_stream_that_stops_early_is_incomplete(format):
    events = stream(format, thought("Hm."), text("See ", "CASE-12"))
    before_finish = b"".join(unfinished(format, thought("Hm."), text("See ", "CASE-12")))
    for length in range(len(before_finish) + 10):
        output, reason = run(REDACT, format, b"".join(events)[:length])
        assert reason == "incomplete", length
        assert b"CASE" not in output


@every_format
def test_an_error_mid_stream_passes_inspected_and_drops_the_tail(format):
    events = [*unfinished(format, text("See ", "CASE-12")), provider_error(format, f"At {SECRET}")]
    output, reason = run(REDACT, format, events)
    assert (reason, read(format, output).text) == ("upstream_error", "See ")
    assert f"At {LABEL}" in read(format, output).error.values()
    assert b"CASE" not in output
    output, reason = run(BLOCK, format, events)
    assert b"CASE" not in output
    assert reason in ("blocked", "upstream_error")


@pytest.mark.parametrize(
    "format", without("openai-responses", "ollama", "gemini-interactions", "ag-ui")
)
def test_an_error_after_the_finish_reason_wins(format):
    steps = text("See ", "CASE-12")
    through_finish = stream(format, steps)[: len(unfinished(format, steps)) + 1]
    output, reason = run(REDACT, format, [*through_finish, provider_error(format, "Late")])
    message = read(format, output)
    assert (reason, message.text, message.claims_success) == ("upstream_error", "See ", False)


@every_format
@pytest.mark.parametrize("unit", ["prefix", "answer"])
def test_text_after_the_finish_is_an_invalid_tail(format, unit):
    events = stream(format, text("Early"))
    late = next(event for event in stream(format, text("Tardy")) if b"Tardy" in event)
    for count in range(len(unfinished(format, text("Early"))) + 1, len(events) + 1):
        output, reason = run(NOTHING, format, [*events[:count], late], unit=unit)
        assert reason == "invalid_tail"
        assert b"Tardy" not in output


@pytest.mark.parametrize(
    "format", without("openai-responses", "ollama", "gemini-interactions", "ag-ui")
)
def test_success_waits_for_the_verdict(format):
    through_finish = stream(format, text("Fine."))[: len(unfinished(format, text("Fine."))) + 1]
    message = read(format, sent_so_far(NOTHING, format, through_finish))
    assert (message.text, message.claims_success) == ("Fine.", False)


def test_chat_is_complete_without_done_but_not_without_a_finish_reason():
    *events, finish, done = stream("openai-chat", text("Fine."))
    assert run(NOTHING, "openai-chat", [*events, finish]).reason == "released"
    assert run(NOTHING, "openai-chat", [*events, done]).reason == "incomplete"
    assert run(NOTHING, "openai-chat", [done]).reason == "incomplete"


def test_a_gemini_prompt_that_was_blocked_is_refused():
    event = sse({"promptFeedback": {"blockReason": "SAFETY"}})
    assert run(NOTHING, "gemini", event) == (event, "refused")


def test_older_gemini_streams_repeat_stop_on_every_chunk():
    events = [sse(gemini_chunk({"text": t}, finishReason="STOP")) for t in ("CASE-12", "3456!")]
    output, reason = run(REDACT, "gemini", events)
    assert (reason, read("gemini", output).text) == ("released", f"{LABEL}!")


def test_geminis_bare_error_between_events_is_framed_as_one():
    error = json.dumps({"error": {"code": 503, "message": f"At {SECRET}"}}, indent=2).encode()
    output, reason = run(REDACT, "gemini", [*unfinished("gemini", text("See ")), error + b"\n"])
    assert (reason, read("gemini", output).error["message"]) == ("upstream_error", f"At {LABEL}")


def test_a_flat_responses_error_is_an_upstream_error():
    error = typed("error", code="server_error", message=SECRET, param=None)
    output, reason = run(REDACT, "openai-responses", [*unfinished("openai-responses"), error])
    assert (reason, parse("openai-responses", output)[-1][1]["message"]) == (
        "upstream_error",
        LABEL,
    )


@pytest.mark.parametrize("is_lenient", [False, True])
def test_ollama_without_a_done_reason_was_cut_off(is_lenient):
    events = [ollama_line({"content": "CASE-12"}), ollama_line(done=True)]
    output, reason = run(REDACT, "ollama", events, lenient_endings=is_lenient)
    assert reason == "incomplete"
    assert b"CASE" not in output


def test_bedrock_error_headers_are_inspected():
    error = aws_frame({":message-type": "error", ":error-code": "X", ":error-message": SECRET}, b"")
    output, reason = run(REDACT, "bedrock", [*unfinished("bedrock", text("See ")), error])
    assert reason != "released"
    assert b"CASE" not in output


@pytest.mark.parametrize("format", without("ag-ui"))  # it has no signal for a length limit
@pytest.mark.parametrize("unit", ["prefix", "sentence", "answer"])
def test_release_truncated_releases_what_is_settled(format, unit):
    steps = text("One CASE-12", "3456, and ", "then CASE-65")
    events = stream(format, steps, finish=LENGTH[format])
    output, reason = run(REDACT, format, events, unit=unit, release_truncated=True)
    message = read(format, output)
    assert (reason, message.text) == ("truncated", f"One {LABEL}, and then ")
    assert LENGTH[format] in message.finishes
    assert b"CASE" not in output


@pytest.mark.parametrize("format", ALL_FORMATS)
def test_a_stream_in_any_other_format_is_invalid(format):
    events = stream(format, thought("Hm."), text("Plain words"), call('{"a":1}'))
    for other in sorted(set(ALL_FORMATS) - {format}):
        for size in (None, 1):
            output, reason = run(NOTHING, other, events, size=size)
            assert reason == "invalid_event", other
            assert is_only_our_error(other, output)


@every_format
@pytest.mark.parametrize("data", [b"<html>Bad gateway</html>\n\n", dump({"some": "thing"})])
def test_other_content_is_invalid(format, data):
    output, reason = run(NOTHING, format, data)
    assert (reason, is_only_our_error(format, output)) == ("invalid_event", True)


PIXELS = "iVBORw0KGgo="
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXELS}}
NON_TEXT = [
    ("openai-chat", chat_chunk({"audio": {"id": "a1", "data": PIXELS}})),
    ("openai-chat", chat_chunk({"images": [{"image_url": {"url": f"data:;base64,{PIXELS}"}}]})),
    ("openai-responses", typed("response.audio.delta", delta=PIXELS)),
    (
        "openai-responses",
        typed("response.image_generation_call.partial_image", partial_image_b64=PIXELS),
    ),
    ("anthropic", typed("content_block_start", index=1, content_block={"content": [IMAGE]})),
    ("gemini", sse(gemini_chunk({"inlineData": {"mimeType": "image/png", "data": PIXELS}}))),
    ("ollama", ollama_line({"images": [PIXELS]})),
    (
        "bedrock",
        aws_event("contentBlockDelta", {"delta": {"image": {"source": {"bytes": PIXELS}}}}),
    ),
]


@pytest.mark.parametrize(("format", "event"), NON_TEXT, ids=[format for format, _ in NON_TEXT])
def test_inline_media_needs_allow_non_text(format, event):
    events = stream(format, text("Here."))
    events.insert(len(unfinished(format, text("Here."))), event)
    output, reason = run(NOTHING, format, events)
    assert reason == "non_text"
    assert PIXELS.encode() not in output
    assert run(NOTHING, format, events, allow_non_text=True) == (b"".join(events), "released")


def test_text_beside_allowed_media_is_inspected():
    part = {"inlineData": {"displayName": SECRET, "data": PIXELS}}
    event = sse(gemini_chunk(part, finishReason="STOP"))
    output, _ = run(REDACT, "gemini", event, allow_non_text=True)
    assert output == event.replace(SECRET.encode(), LABEL.encode())


@pytest.mark.parametrize("name", ["ping", "vertex_event"])
def test_anthropics_events_without_text_may_come_anywhere(name):
    events = stream("anthropic", text("Fine."))
    data = b"".join(typed(name) + event for event in events) + typed(name)
    assert run(NOTHING, "anthropic", data) == (data, "released")


@pytest.mark.parametrize("format", FORMATS)
def test_a_providers_error_reaches_the_client_even_if_it_is_too_large_to_hold(format):
    events = [*unfinished(format, text("Hi. ")), provider_error(format, "x" * 1000)]
    output, reason = run(NOTHING, format, events, limits=Limits(max_held_bytes=1000))
    assert (reason, read(format, output).error is not None) == ("upstream_error", True)
