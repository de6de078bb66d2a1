"""Text on the wire in every format: cuts, channels, release units, unknown fields and limits."""

import json

import pytest
from holdback import Limits, Policy, Rule
from wire_client import read, spelled_in
from wire_kit import (
    ALL_FORMATS,
    BINARY,
    BLOCK,
    FORMATS,
    LABEL,
    NOTHING,
    REDACT,
    SECRET,
    run,
    sent_so_far,
    split,
    sse,
    with_member,
    without,
)
from wire_streams import call, chat_chunk, stream, text, thought, unfinished

every_format = pytest.mark.parametrize("format", FORMATS)


@pytest.mark.parametrize("format", ALL_FORMATS)
def test_every_cut_gives_the_same_result(format):
    whole = f"Case {SECRET} ready."
    for cut in range(len(whole) + 1):
        events = stream(format, text(whole[:cut], whole[cut:]))
        output, reason = run(REDACT, format, events)
        assert (reason, read(format, output).text) == ("released", f"Case {LABEL} ready.")
        assert not spelled_in(format, output, "CASE")
        assert run(REDACT, format, events, size=1).output == output
        output, reason = run(BLOCK, format, events, size=1)
        assert reason == "blocked"
        assert "Case ".startswith(read(format, output).text)


@every_format
def test_only_the_events_that_touch_a_finding_are_rewritten(format):
    events = stream(format, text("Before ", "CASE-12", "3456", " after"))
    output = split(format, run(REDACT, format, events).output)
    changed = [old for old, new in zip(events, output, strict=True) if old != new]
    assert changed == [event for event in events if b"CASE" in event or b"3456" in event]


@every_format
def test_an_event_leaves_as_soon_as_its_text_is_settled(format):
    for pieces, sent in [
        (("One ", "two"), "One two"),
        (("One ", "two CASE-1"), "One "),
        (("One ", "CASE-1", "x"), "One CASE-1x"),
    ]:
        events = unfinished(format, text(*pieces))
        assert read(format, sent_so_far(REDACT, format, events)).text == sent


@every_format
def test_visible_text_is_one_channel_across_blocks(format):
    output, reason = run(REDACT, format, stream(format, text("A CASE-12"), text("3456 B")))
    assert (reason, read(format, output).text) == ("released", f"A {LABEL} B")
    assert not spelled_in(format, output, "3456")


@every_format
def test_rules_apply_to_their_channels_only(format):
    events = stream(format, thought(SECRET), text(SECRET), call(json.dumps({"a": SECRET})))
    for channel in ("reasoning", "text", "tool"):
        rule = Rule("case", pattern="CASE-[0-9]{6}", action="redact", channels=[channel])
        message = read(format, run(Policy([rule]), format, events).output)
        found = {
            "reasoning": message.reasoning,
            "text": message.text,
            "tool": json.loads(message.arguments[0])["a"],
        }
        assert found == {name: LABEL if name == channel else SECRET for name in found}


@every_format
def test_a_channel_that_is_left_does_not_stall_the_stream(format):
    events = unfinished(format, thought("Maybe CASE-12"), text("The answer."))
    message = read(format, sent_so_far(REDACT, format, events))
    assert (message.reasoning, message.text) == ("Maybe CASE-12", "The answer.")


@every_format
def test_a_finding_that_reaches_back_over_a_resumed_channel_blocks(format):
    events = stream(format, text("See CASE-12"), thought("Hm."), text("3456."))
    output, reason = run(REDACT, format, events)
    message = read(format, output)
    assert (reason, message.text, message.error["retract"]) == ("blocked", "See CASE-12", True)
    output, reason = run(REDACT, format, events, unit="answer")
    assert (reason, read(format, output).text) == ("released", f"See {LABEL}.")


@every_format
def test_a_surrogate_pair_cut_across_events_is_one_character(format):
    events = stream(format, text("Key \ud83d", "\udd11 and \ud83d", "\ude00."))
    assert run(NOTHING, format, events) == (b"".join(events), "released")
    policy = Policy([Rule("key", pattern="🔑", action="redact", replacement="#")])
    output, reason = run(policy, format, events)
    assert (reason, read(format, output).text) == ("released", "Key # and 😀.")


def test_half_a_pair_cannot_hide_a_secret():
    events = stream("openai-chat", text("CASE-12\ud83d", "3456"))
    output, reason = run(REDACT, "openai-chat", events)
    assert reason == "invalid_event"
    assert b"CASE" not in output


@every_format
def test_sentences_leave_one_by_one(format):
    steps = text("One. ", "Two CASE-12", "3456. ", "Thr", "ee")
    sent = sent_so_far(REDACT, format, unfinished(format, steps), unit="sentence")
    assert read(format, sent).text.rstrip() in (f"One. Two {LABEL}.", f"One. Two {LABEL}")
    output, reason = run(BLOCK, format, stream(format, steps), unit="sentence")
    assert reason == "blocked"
    assert "One. ".startswith(read(format, output).text)


@every_format
def test_records_leave_one_by_one_and_are_decoded(format):
    steps = text('{"a":1}\n', '{"b":"\\u0043ASE-12', '3456"}\n', '{"c":', "2}")
    events = stream(format, steps)
    before_last = events[: next(at for at, event in enumerate(events) if b'"2}"' in event)]
    sent = sent_so_far(REDACT, format, before_last, unit="record")
    assert read(format, sent).text == f'{{"a":1}}\n{{"b":"{LABEL}"}}\n'
    output, reason = run(REDACT, format, events, unit="record")
    assert (reason, read(format, output).text) == ("released", read(format, sent).text + '{"c":2}')
    assert b"3456" not in output


@every_format
def test_immediate_sends_at_once_and_then_retracts(format):
    events = stream(format, text("See CASE-12", "3456."))
    output, reason = run(REDACT, format, events, unit="immediate", accept_disclosure=True)
    message = read(format, output)
    assert (reason, message.text, message.error["retract"]) == ("blocked", "See CASE-12", True)


@every_format
def test_answer_sends_nothing_before_the_end(format):
    assert sent_so_far(NOTHING, format, unfinished(format, text("Fine.")), unit="answer") == b""


@every_format
def test_together_counts_across_channels(format):
    members = [Rule(word, terms=[word], action="flag") for word in ("alpha", "omega")]
    policy = Policy([*members, Rule("both", together=["alpha", "omega"])])
    output, reason = run(policy, format, stream(format, thought("alpha "), text("om", "ega!")))
    assert (reason, read(format, output).text) == ("blocked", "")


@pytest.mark.parametrize("format", ALL_FORMATS)
@pytest.mark.parametrize(
    "member",
    [
        {"novel": SECRET},
        {SECRET: 1},
        {"novel": {"id": SECRET, "type": SECRET}},
        {"novel": [[{"signature": SECRET}]]},
        {"status": SECRET},
        {"novel": '{"note":"\\u0043ASE-123456"}'},
    ],
    ids=str,
)
def test_unknown_members_are_inspected(format, member):
    events = stream(format, text("One ", "two ", "three"))
    for at, event in enumerate(events):
        planted = with_member(format, event, member)
        if planted != event:
            output, reason = run(REDACT, format, [*events[:at], planted, *events[at + 1 :]])
            assert (reason, read(format, output).text) == ("released", "One two three")
            assert LABEL.encode() in output
            assert b"123456" not in output


@pytest.mark.parametrize("line", [f": {SECRET}", f"id: {SECRET}", f"event: {SECRET}"])
def test_sse_comments_and_fields_are_inspected(line):
    first, *rest = stream("openai-chat", text("Fine."))
    data = b"".join([first, line.encode(), b"\n", *rest])
    assert run(REDACT, "openai-chat", data).output == data.replace(SECRET.encode(), LABEL.encode())


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("format", without(*BINARY, "ollama", among=ALL_FORMATS))
def test_any_line_ending_and_a_byte_order_mark(format, newline):
    data = "\ufeff".encode() + b"".join(stream(format, text("CASE-12", "3456")))
    expected = run(REDACT, format, data).output.replace(b"\n", newline)
    assert b"3456" not in expected
    data = data.replace(b"\n", newline)
    for size in (None, 1):
        assert run(NOTHING, format, data, size=size) == (data, "released")
        assert run(REDACT, format, data, size=size) == (expected, "released")


@pytest.mark.parametrize(
    "delta",
    [
        b'{"content":"fine","content":"CASE-123456"}',
        b'{"content":"CASE-123456","c\\u006fntent":"fine"}',
        b'{"content":{"text":"CASE-123456"}}',
        b'{"content":123456}',
        b'{"content":"CASE-12\xff3456"}',
        b'"CASE-123456"',
    ],
)
def test_an_event_that_clients_could_read_otherwise_is_invalid(delta):
    event = b'data: {"choices":[{"index":0,"delta":' + delta + b"}]}\n\n"
    output, reason = run(REDACT, "openai-chat", [event, chat_chunk(finish="stop")])
    assert reason == "invalid_event"
    assert b"CASE" not in output


@pytest.mark.parametrize("at", [2, 9, 20, -10, -1])
def test_a_bedrock_frame_with_a_wrong_crc_is_invalid(at):
    start, delta, *rest = stream("bedrock", text("Damaged"))
    damaged = bytearray(delta)
    damaged[at] ^= 1
    output, reason = run(NOTHING, "bedrock", [start, bytes(damaged), *rest])
    assert (reason, read("bedrock", output).text) == ("invalid_event", "")


@every_format
@pytest.mark.parametrize("size", [None, 5])
def test_exactly_at_a_limit_passes(format, size):
    events = stream(format, text("word " * 50, "word " * 100, "end"))
    events = events[: -1 if format == "gemini-interactions" else None]  # it ends before [DONE]
    largest, total = max(map(len, events)), sum(map(len, events))
    for name, exact, unit in [
        ("max_event_bytes", largest, "prefix"),
        ("max_total_bytes", total, "prefix"),
        ("max_held_bytes", total, "answer"),
    ]:
        reasons = [
            run(
                NOTHING, format, events, size=size, unit=unit, limits=Limits(**{name: limit})
            ).reason
            for limit in (exact, exact - 1)
        ]
        assert reasons == ["released", "too_large"], name


@every_format
def test_an_unbounded_match_ends_at_the_held_limit(format):
    policy = Policy([Rule("open", pattern="BEGIN[^!]*END", action="redact")])
    events = stream(format, text("Fine ", "BEGIN", *["x" * 100] * 100))
    output, reason = run(policy, format, events, limits=Limits(max_held_bytes=5000))
    assert (reason, read(format, output).text) == ("too_large", "Fine ")


def nested(depth):
    return [nested(depth - 1)] if depth else 0


FIXED_LIMITS = {
    "depth": (128, lambda count: [chat_chunk(finish="stop", top={"deep": nested(count - 1)})]),
    "choices": (128, lambda count: [chat_chunk(finish="stop", index=n) for n in range(count)]),
    "calls": (2048, lambda count: stream("openai-chat", *[call("{}")] * count)),
    "channels": (
        4096,
        lambda count: [chat_chunk({f"field{n}": "x" for n in range(count)}, finish="stop")],
    ),
}


@pytest.mark.parametrize("name", FIXED_LIMITS)
def test_fixed_limits(name):
    limit, events = FIXED_LIMITS[name]
    assert run(NOTHING, "openai-chat", events(limit)).reason == "released"
    assert run(NOTHING, "openai-chat", events(limit + 1)).reason == "too_large"


def test_the_number_of_parts_is_limited():
    for count, reason in [(4096, "released"), (4097, "too_large")]:
        assert run(NOTHING, "bedrock", stream("bedrock", *[text("x")] * count)).reason == reason


def test_another_formats_event_in_mid_stream_is_invalid():
    foreign = sse({"type": "content_block_delta", "delta": {"text": "CASE-12"}})
    output, reason = run(REDACT, "openai-chat", [*unfinished("openai-chat", text("A")), foreign])
    assert reason == "invalid_event"
    assert b"CASE" not in output
