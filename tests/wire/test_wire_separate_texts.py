"""Items of a list, steps and messages share a channel, and do not spoil each other."""

import json
import random

import pytest
from agent_streams import rpc, ui_event
from structure_kit import CARD, DEFAULT, EMAIL, EMAIL_LABEL, PASSWORD, UNITS
from wire_client import read, spelled_in
from wire_kit import BLOCK, LABEL, NOTHING, REDACT, SECRET, parse, run, sse
from wire_streams import call, stream, text

TOKENS = ["ghp_" + "aB3dE5gH7jK9mN2pQ4sT6vW8yZ1cF0hJ5lM" + end for end in "78"]
every_unit = pytest.mark.parametrize("unit", UNITS)


def as_content(items):
    return {"content": [{"type": "text", "text": item} for item in items]}


RESULTS = {
    "tool": as_content,
    "typed tool": lambda items: as_content(items) | {"structuredContent": {"result": items}},
    "resources": lambda items: {"contents": [{"uri": "a://b", "text": item} for item in items]},
    "prompt": lambda items: {
        "messages": [{"role": "user", "content": block} for block in as_content(items)["content"]]
    },
}


def released_result(result, **options):
    output, reason = run(DEFAULT, "mcp", sse(rpc(id=1, result=result)), **options)
    assert reason == "released"
    return parse("mcp", output)[0][1]["result"]


@every_unit
@pytest.mark.parametrize("result", RESULTS.values(), ids=list(RESULTS))
def test_each_item_is_redacted_as_it_would_be_alone(result, unit):
    rng = random.Random(unit)
    values = [*TOKENS, EMAIL, "bob_smith@corp.com", CARD, f"password: {PASSWORD}"]
    words = ["Alice", "1.", "EXAMPLE", "example.com is the host", "README", "7"]
    for _ in range(100):
        items = [rng.choice(values if n % 2 else values + words) for n in range(rng.randint(2, 6))]
        expected = [DEFAULT.redact(item) for item in items]
        assert released_result(result(items), unit=unit) == result(expected)


@pytest.mark.parametrize("digits", [0, 2])
@pytest.mark.parametrize("top", [100, 1000, 10_000])
def test_a_list_of_numbers_is_left_alone(top, digits):
    rng = random.Random(top)
    for _ in range(100):
        result = as_content([f"{rng.uniform(0, top):.{digits}f}" for _ in range(20)])
        assert released_result(result) == result


def test_items_are_joined_only_if_nothing_shows_them_to_be_a_list():
    def reason(result):
        return run(BLOCK, "mcp", sse(rpc(id=1, result=result(["CASE-12", "2024 report"])))).reason

    assert [reason(result) for result in RESULTS.values()] == ["blocked", *["released"] * 3]


def test_a_private_key_in_a_list_of_lines():
    lines = ["-----BEGIN RSA " + "PRIVATE KEY-----", *["MIIEowIBAAKCAQEAx7Gq9LmZ2rT4vB8n"] * 3]
    assert "MIIE" not in json.dumps(released_result(as_content(lines)))


def two_steps(format, first, second):
    events = stream(format, text(first), call("{}"), text(second))
    between = {
        "ai-sdk": [ui_event("finish-step"), ui_event("start-step")],
        "ag-ui": [ui_event("TOOL_CALL_RESULT", messageId="r", toolCallId="call_1", content="1")],
    }
    at = next(at for at, event in enumerate(events) if b"part_2" in event or b"msg_2" in event)
    return [*events[:at], *between[format], *events[at:]]


@every_unit
@pytest.mark.parametrize("format", ["ai-sdk", "ag-ui"])
@pytest.mark.parametrize("texts", [("I look it up.", f"{EMAIL} is hers."), TOKENS])
def test_the_next_step_is_another_answer(format, texts, unit):
    output, reason = run(DEFAULT, format, two_steps(format, *texts), unit=unit)
    assert (output, reason) == (
        b"".join(two_steps(format, *map(DEFAULT.redact, texts))),
        "released",
    )


def test_a_finding_does_not_grow_into_the_next_message():
    events = stream("ag-ui", text(f"Write to {EMAIL}."), text("Hello."))
    assert (
        read("ag-ui", run(DEFAULT, "ag-ui", events).output).text == f"Write to {EMAIL_LABEL}.Hello."
    )


@pytest.mark.parametrize("shape", [lambda it: it, lambda it: [{"type": "text", "text": it}]])
@pytest.mark.parametrize("with_text", [False, True])
def test_a_frameworks_raw_chunks_are_read_joined(shape, with_text):
    pieces = ["See ", "CASE", "-12", "3456", " now."]
    events = stream("ag-ui", text(*pieces * with_text))
    for at, piece in reversed(list(enumerate(pieces))):
        raw = {"event": "on_chat_model_stream", "data": {"chunk": {"content": shape(piece)}}}
        events.insert(1 + (at and at + 1) * with_text, ui_event("RAW", event=raw))
    assert run(NOTHING, "ag-ui", events) == (b"".join(events), "released")
    for policy, expected in [(REDACT, "released"), (BLOCK, "blocked")]:
        output, reason = run(policy, "ag-ui", events)
        assert reason == expected
        assert not any(spelled_in("ag-ui", output, piece) for piece in pieces[1:4])


def test_names_that_the_app_chooses():
    events = stream("ai-sdk")
    events.insert(1, ui_event("data-card", id=SECRET, data=1))
    assert LABEL.encode() in run(REDACT, "ai-sdk", events).output
    events = stream("ag-ui")
    events.insert(1, ui_event("CUSTOM", name="password", value=PASSWORD))
    assert parse("ag-ui", run(DEFAULT, "ag-ui", events).output)[1][1]["value"].startswith("[RED")


def test_a_finding_elsewhere_does_not_part_two_blocks():
    result = as_content([f"{SECRET} and CASE-12", f"3456 and {SECRET}"])
    output, _ = run(REDACT, "mcp", sse(rpc(id=1, result=result)))
    assert read("mcp", output).text == " and ".join([LABEL] * 3)
