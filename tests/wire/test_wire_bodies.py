"""Whole responses, Gemini's JSON array and bare error bodies."""

import json

import pytest
from holdback import Limits, WireGuard
from wire_client import error_in as error_of
from wire_client import read
from wire_kit import (
    ALL_FORMATS,
    BLOCK,
    LABEL,
    NOTHING,
    REDACT,
    SECRET,
    STREAMS_ONLY,
    dump,
    is_only_our_error,
    parse,
    run,
    sse,
    without,
)
from wire_streams import ERROR_BODIES, LENGTH, body, body_format, call, gemini_chunks, text

every_format = pytest.mark.parametrize("format", without(*STREAMS_ONLY, among=ALL_FORMATS))
expected_or_not = pytest.mark.parametrize("expects_body", [True, False])


def error_in(document: bytes) -> dict:
    return error_of(json.loads(document))


@every_format
@expected_or_not
@pytest.mark.parametrize("size", [None, 1])
def test_a_clean_body_leaves_as_it_came(format, expects_body, size):
    compact = body(format, "Hm.", "Fine, CASE-12", {"a": 1})
    spacious = b"\n " + json.dumps(json.loads(compact), indent=2).encode() + b"\n"
    # Unless the client expects a body, Ollama's bytes are read line by line.
    for data in [compact] + [spacious] * (expects_body or format != "ollama"):
        assert run(REDACT, format, data, body=expects_body, size=size) == (data, "released")


@every_format
@expected_or_not
@pytest.mark.parametrize("place", range(3))
def test_the_same_policy_applies(format, expects_body, place):
    def planted(value):
        values = ["Fine."] * 3
        values[max(place, format == "mcp")] = f"At {value}."
        return body(format, values[0], values[1], {"a": values[2]})

    assert run(REDACT, format, planted(SECRET), body=expects_body) == (planted(LABEL), "released")
    output, reason = run(BLOCK, format, planted(SECRET), body=expects_body)
    assert (reason, error_in(output)["reason"]) == ("blocked", "blocked")
    assert b"Fine" not in output


@every_format
def test_nothing_of_a_body_leaves_before_its_end(format):
    data = body(format, "Hm.", "Fine.", {})
    for length in range(0, len(data), 7):
        guard = WireGuard(NOTHING, format, body=True)
        assert guard.push(data[:length]) == b""
        assert error_in(guard.finish())["reason"] == guard.reason == "incomplete"


@pytest.mark.parametrize("format", without(*STREAMS_ONLY))
def test_a_truncated_body_loses_its_tail(format):
    data = body(format, "Hm.", "See CASE-12", {}, finish=LENGTH[format])
    output, reason = run(REDACT, format, data, body=True)
    assert reason == "truncated"
    assert b"CASE" not in output
    assert LENGTH[format].encode() in output
    assert error_in(run(REDACT, format, data, body=True, unit="answer")[0])["reason"] == "truncated"


@every_format
def test_a_body_of_any_other_format_is_invalid(format):
    alike = {format, body_format(format)}
    alike |= {"bedrock-invoke"} if format in ("anthropic", "bedrock") else set()
    for other in sorted(set(ALL_FORMATS) - alike - set(STREAMS_ONLY)):
        output, reason = run(NOTHING, other, body(format, "Hm.", "Plain", {}), body=True)
        assert (reason, error_in(output)["reason"]) == ("invalid_event", "invalid_event"), other


@every_format
def test_a_second_document_is_not_passed(format):
    data = body(format, "Hm.", "Fine.", {}) + dump({"more": SECRET})
    output, reason = run(NOTHING, format, data, body=True)
    assert reason == "invalid_event"
    assert b"CASE" not in output


@every_format
def test_a_body_is_one_event_for_the_limits(format):
    data = body(format, "Hm.", "Fine.", {})
    for limit, reason in [(len(data), "released"), (len(data) - 1, "too_large")]:
        limits = Limits(max_event_bytes=limit)
        assert run(NOTHING, format, data, body=True, limits=limits, size=9).reason == reason


@pytest.mark.parametrize("format", without(*STREAMS_ONLY))
@pytest.mark.parametrize("size", [None, 1])
def test_a_bare_error_body_is_framed_as_an_event(format, size):
    data = json.dumps(ERROR_BODIES[format], indent=None if format == "ollama" else 2).encode()
    output, reason = run(REDACT, format, data, size=size)
    assert (reason, len(parse(format, output))) == ("upstream_error", 1)
    assert LABEL in read(format, output).error.values()


@every_format
def test_an_error_body_stays_one_for_a_client_that_expects_a_body(format):
    data = dump(ERROR_BODIES[format])
    expected = data.replace(SECRET.encode(), LABEL.encode())
    assert run(REDACT, format, data, body=True) == (expected, "upstream_error")


@pytest.mark.parametrize("format", [*STREAMS_ONLY, "mcp"])
@pytest.mark.parametrize("frame", [dump, sse], ids=["bare", "event"])
def test_an_error_that_the_client_would_not_know_becomes_the_formats_own(format, frame):
    output, reason = run(NOTHING, format, frame(ERROR_BODIES["openai-chat"]))
    assert reason == read(format, output).error["reason"] == "upstream_error"
    assert is_only_our_error(format, output)


def test_a_gateways_error_body():
    output, reason = run(REDACT, "openai-chat", dump({"detail": SECRET}))
    assert (reason, read("openai-chat", output).error) == ("upstream_error", {"detail": LABEL})


def array(*steps, **ending) -> bytes:
    elements = (json.dumps(chunk, indent=2) for chunk in gemini_chunks(steps, **ending))
    return ("[" + "\n,\r\n".join(elements) + "\n]").encode()


@pytest.mark.parametrize("size", [None, 1, 50])
@pytest.mark.parametrize("unit", ["prefix", "answer"])
def test_geminis_array(size, unit):
    data = array(text("See ", "CASE-12", "3456 ]"), call('{"a":"CASE-123456"}'))
    assert run(NOTHING, "gemini", data, size=size, unit=unit) == (data, "released")
    output, reason = run(REDACT, "gemini", data, size=size, unit=unit)
    expected = array(text("See ", LABEL, " ]"), call(json.dumps({"a": LABEL})))
    assert (reason, json.loads(output)) == ("released", json.loads(expected))
    output, reason = run(BLOCK, "gemini", data, size=size, unit=unit)
    *before, last = json.loads(output)
    assert (reason, last["error"]["reason"]) == ("blocked", "blocked")
    assert before == ([] if unit == "answer" else json.loads(data)[:1])


def test_geminis_array_streams_and_needs_its_closing_bracket():
    data = array(text("One ", "two"))
    assert b'"two"' in WireGuard(NOTHING, "gemini").push(data[:-1])
    for length in range(1, len(data)):
        output, reason = run(NOTHING, "gemini", data[:length])
        assert json.loads(output)[-1]["error"]["reason"] == reason == "incomplete"
        assert b"STOP" not in output


def test_an_error_in_geminis_array():
    output, reason = run(REDACT, "gemini", dump([ERROR_BODIES["gemini"]]))
    assert (reason, json.loads(output)[0]["error"]["message"]) == ("upstream_error", LABEL)
