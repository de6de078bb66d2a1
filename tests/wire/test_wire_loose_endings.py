"""Endings without a plain finish reason, and the options that accept more of them."""

import pytest
from holdback import WireGuard
from wire_client import read, spelled_in
from wire_kit import (
    ALL_FORMATS,
    BINARY,
    BLOCK,
    DONE,
    FORMATS,
    LABEL,
    NOTHING,
    REDACT,
    SECRET,
    STREAMS_ONLY,
    dump,
    run,
    sent_so_far,
    sse,
    without,
)
from wire_streams import (
    LENGTH,
    PIECEWISE,
    body,
    call,
    chat_chunk,
    gemini_chunk,
    provider_error,
    stream,
    text,
    thought,
    unfinished,
)

CHAT = "openai-chat"
ALL = {"release_truncated": "all", "accept_disclosure": True}
LENIENT = {"lenient_endings": True}
every_unit = pytest.mark.parametrize("unit", ["prefix", "sentence", "answer"])
with_a_length_limit = pytest.mark.parametrize("format", without("ag-ui"))


@with_a_length_limit
@every_unit
def test_with_all_a_length_limit_ends_the_text_as_a_normal_ending_would(format, unit):
    events = stream(format, thought("CASE"), text("See ", "CASE-12"), finish=LENGTH[format])
    assert run(REDACT, format, events, unit=unit, **ALL) == (b"".join(events), "truncated")
    events = stream(format, text("See CASE-12", "3456"), finish=LENGTH[format])
    assert read(format, run(REDACT, format, events, unit=unit, **ALL).output).text == f"See {LABEL}"
    assert run(BLOCK, format, events, unit=unit, **ALL).reason == "blocked"


@pytest.mark.parametrize("format", without(*STREAMS_ONLY))
def test_all_applies_to_a_whole_body(format):
    data = body(format, "Hm.", "See CASE-12", {}, finish=LENGTH[format])
    assert b"See CASE-12" in run(REDACT, format, data, body=True, **ALL).output


@pytest.mark.parametrize("format", without("ag-ui", among=PIECEWISE))
def test_all_releases_neither_half_a_call_nor_half_a_record(format):
    events = stream(format, text("Hi"), call('{"a":"CASE-12'), finish=LENGTH[format])
    message = read(format, run(REDACT, format, events, **ALL).output)
    assert (message.text, message.arguments) == ("Hi", [])
    events = stream(format, text("{}\n", '{"a":"CASE-12'), finish=LENGTH[format])
    message = read(format, run(REDACT, format, events, unit="record", **ALL).output)
    assert message.text.strip() == "{}"


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("ending", ["none", "error"])
def test_neither_option_releases_the_tail_of_a_broken_stream(format, ending):
    events = unfinished(format, text("See ", "CASE-12"))
    events += [provider_error(format, "Busy")] * (ending == "error")
    output, reason = run(REDACT, format, events, **ALL, **LENIENT)
    assert reason == ("incomplete" if ending == "none" else "upstream_error")
    assert not spelled_in(format, output, "CASE")


@pytest.mark.parametrize(
    "options", [{"release_truncated": "all"}, {**ALL, "release_truncated": "most"}], ids=str
)
def test_all_must_be_asked_for_in_so_many_words(options):
    with pytest.raises(ValueError, match="release_truncated"):
        WireGuard(NOTHING, CHAT, **options)


@every_unit
@pytest.mark.parametrize("format", [CHAT, "gemini", "ai-sdk"])
def test_leniently_done_is_completion_and_the_tail_waits_for_it(format, unit):
    events = unfinished(format, text("See ", "CASE-12"))
    assert run(REDACT, format, [*events, DONE], unit=unit).reason == "incomplete"
    assert b"CASE" not in sent_so_far(REDACT, format, events, unit=unit, **LENIENT)
    result = run(REDACT, format, [*events, DONE], unit=unit, **LENIENT)
    assert result == (b"".join(events) + DONE, "released")


@every_unit
def test_leniently_text_after_a_finish_is_joined_and_needs_done(unit):
    events = [chat_chunk({"content": "CASE-12"}, "stop"), chat_chunk({"content": "3456 CASE"})]
    assert run(REDACT, CHAT, [*events, DONE], unit=unit).reason == "invalid_tail"
    output, reason = run(REDACT, CHAT, [*events, DONE], unit=unit, **LENIENT)
    assert (reason, read(CHAT, output).text) == ("released", f"{LABEL} CASE")
    output, reason = run(REDACT, CHAT, events, unit=unit, **LENIENT)
    assert (reason, b"CASE" in output) == ("incomplete", False)
    assert run(REDACT, CHAT, [events[0], DONE, events[1]], **LENIENT).reason == "invalid_tail"


@pytest.mark.parametrize(
    ("finish", "reason"),
    [("length", "truncated"), ("content_filter", "refused"), ("error", "upstream_error")],
)
def test_leniently_a_bad_finish_keeps_its_meaning(finish, reason):
    events = [chat_chunk({"content": "See "}, finish), chat_chunk({"content": "CASE-12"}), DONE]
    output, own = run(REDACT, CHAT, events, **LENIENT)
    assert (own, b"CASE" in output) == (reason, False)


@pytest.mark.parametrize("finish", [None, ""])
def test_leniently_the_end_of_a_whole_body_is_completion(finish):
    data = dump({"choices": [{"message": {"content": "CASE-12"}, "finish_reason": finish}]})
    assert run(REDACT, CHAT, data, body=True).reason == "incomplete"
    assert run(REDACT, CHAT, data, body=True, **LENIENT) == (data, "released")
    assert run(REDACT, CHAT, data[:-1], body=True, **LENIENT).reason == "incomplete"


@pytest.mark.parametrize("format", ALL_FORMATS)
def test_leniency_changes_nothing_for_a_regular_stream(format):
    events = stream(format, thought("Hm."), text("CASE-12", "3456"), call('{"a":1}'))
    assert run(REDACT, format, events, **LENIENT) == run(REDACT, format, events)


def round_of_code(words):
    code = {"executableCode": {"language": "PYTHON", "code": "print(1)"}}
    result = {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "1"}}
    chunks = gemini_chunk({"text": words}, code), gemini_chunk(result, finishReason="STOP")
    return [*map(sse, chunks)]


@every_unit
def test_geminis_stop_after_a_round_of_code_ends_only_the_round(unit):
    events = round_of_code("One. ") + round_of_code("Two. ")
    assert run(NOTHING, "gemini", events, unit=unit) == (b"".join(events), "released")
    events += stream("gemini", text("CASE-12", "3456"))
    output, reason = run(REDACT, "gemini", events, unit=unit)
    assert (reason, read("gemini", output).text) == ("released", f"One. Two. {LABEL}")
    output, reason = run(REDACT, "gemini", events[:-2], unit=unit)
    assert (reason, b"CASE" in output) == ("incomplete", False)


@pytest.mark.parametrize(
    ("number", "reason"),
    [*enumerate(["incomplete", "released", "truncated", "refused", "refused", "upstream_error"])],
)
def test_geminis_finish_reasons_as_integers(number, reason):
    output, own = run(REDACT, "gemini", sse(gemini_chunk({"text": "CASE-1"}, finishReason=number)))
    assert (own, b"CASE" in output) == (reason, reason == "released")


def test_audio_that_ends_on_its_expiry():
    events = [chat_chunk({"audio": {"transcript": piece}}) for piece in ("See ", "CASE-12")]
    expiry = chat_chunk({"audio": {"expires_at": 1}})
    assert run(REDACT, CHAT, [*events, expiry, DONE]).reason == "released"
    for broken in ([*events, DONE], [events[0], expiry, events[1], DONE]):
        output, reason = run(REDACT, CHAT, broken)
        assert (reason, b"CASE" in output) == ("incomplete", False)


def test_a_choice_that_never_finishes_is_released_only_without_a_tail():
    def reason(last, *ending):
        texts = [chat_chunk({"content": "Yes"}), chat_chunk({"content": last}, index=1)]
        return run(REDACT, CHAT, [*texts, chat_chunk(finish="stop"), *ending]).reason

    assert reason("No", DONE) == "released"
    assert reason("No") == reason("CASE-12", DONE) == "incomplete"


@pytest.mark.parametrize("format", without(*BINARY, "ollama", among=ALL_FORMATS))
@pytest.mark.parametrize("ping", [{"type": "ping", "note": SECRET}, {"cost": SECRET}], ids=str)
def test_a_gateways_ping_is_inspected_and_passed(format, ping):
    data = b"".join(sse(ping, "ping") + event for event in stream(format, text("Fi", "ne.")))
    assert run(REDACT, format, data) == (data.replace(SECRET.encode(), LABEL.encode()), "released")
    assert run(REDACT, format, sse({}, "ping")).reason == "incomplete"
