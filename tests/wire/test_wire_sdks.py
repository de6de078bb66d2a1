"""The official SDKs, with their accumulating helpers, read what the guard writes."""

import pytest
from holdback import Limits, _core
from wire_kit import ALL_FORMATS, BINARY, BLOCK, LABEL, REDACT, SECRET, dump, run, without
from wire_sdks import Final, SdkRaised, read_with_sdk
from wire_streams import (
    ERROR_BODIES,
    LENGTH,
    NORMAL,
    PIECEWISE,
    call,
    provider_error,
    stream,
    text,
    thought,
    unfinished,
)

every_format = pytest.mark.parametrize("format", ALL_FORMATS)

STEPS = [
    thought("About CASE-12", "3456."),
    text("Case ", "CASE-12", "3456\u2028 ready."),
    call('{"a":"CASE-', '123456"}'),
]


def redacted(format):
    return Final(f"Case {LABEL}\u2028 ready.", [{"a": LABEL}], NORMAL[format])


@every_format
@pytest.mark.parametrize("unit", ["prefix", "sentence", "answer"])
def test_a_redacted_stream_gives_the_right_final_message(format, unit):
    output, _ = run(REDACT, format, stream(format, *STEPS), unit=unit)
    assert read_with_sdk(format, output) == redacted(format)


@every_format
@pytest.mark.parametrize("unit", ["prefix", "answer"])
@pytest.mark.parametrize("step", STEPS, ids=lambda step: step.kind)
def test_a_block_raises(format, unit, step):
    output, _ = run(BLOCK, format, stream(format, text("Fine. "), step), unit=unit)
    with pytest.raises(SdkRaised, match="The response could not be released"):
        read_with_sdk(format, output)


@every_format
def test_a_stream_that_stops_early_raises(format):
    output, _ = run(REDACT, format, b"".join(unfinished(format, *STEPS))[:-9])
    with pytest.raises(SdkRaised, match="The response could not be released"):
        read_with_sdk(format, output)


@pytest.mark.parametrize("format", without("ag-ui"))
def test_a_truncated_stream_ends_in_the_providers_own_way(format):
    steps = [text("See ", "CASE-12")], [text("See "), call('{"a":"CA')]
    for each in steps if format in PIECEWISE else steps[:1]:
        events = stream(format, *each, finish=LENGTH[format])
        assert read_with_sdk(format, run(REDACT, format, events)[0]) == Final(
            "See ", [], LENGTH[format]
        )
        with pytest.raises(SdkRaised):
            read_with_sdk(format, run(REDACT, format, events, unit="answer").output)


@every_format
def test_the_providers_error_raises_redacted(format):
    bare = [dump(ERROR_BODIES[format])] if format in ERROR_BODIES and format != "mcp" else []
    in_stream = [*unfinished(format, text("See ")), provider_error(format, SECRET)]
    for data in (*bare, in_stream):
        with pytest.raises(SdkRaised, match="REDACTED:case"):
            read_with_sdk(format, run(REDACT, format, data).output)


def with_keep_alives(policy, format, data, unit) -> tuple[bytes, int]:
    """The output with a keep-alive at each chance, and how many bytes of it they are."""
    options = _core.Options(policy._compiled, unit=unit, limits=Limits())
    session = _core.Session(options, format, wire=True)
    output, padding = b"", 0
    for at in range(0, len(data), 37):
        keep_alive = session.keep_alive()
        padding += len(keep_alive)
        output += keep_alive + session.push(data[at : at + 37])
    return output + session.finish(), padding


@every_format
@pytest.mark.parametrize("unit", ["prefix", "answer"])
def test_keep_alives_do_not_disturb_the_sdk(format, unit):
    data = b"".join(stream(format, *STEPS))
    output, padding = with_keep_alives(REDACT, format, data, unit)
    assert (padding > 0) == (format not in BINARY)
    assert read_with_sdk(format, output) == redacted(format)
    with pytest.raises(SdkRaised):
        read_with_sdk(format, with_keep_alives(BLOCK, format, data, unit)[0])


def test_keep_alives_between_events_that_have_ids():
    data = b"".join(b"id: 7\n" + event for event in stream("openai-chat", *STEPS))
    output, padding = with_keep_alives(REDACT, "openai-chat", data, "prefix")
    assert padding > 0
    assert read_with_sdk("openai-chat", output) == redacted("openai-chat")
