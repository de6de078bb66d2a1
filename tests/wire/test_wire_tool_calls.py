"""A tool call is a record: held to its end, decoded, valid afterwards, or dropped whole."""

import json

import pytest
from holdback import Policy, Rule
from wire_client import read, spelled_in
from wire_kit import (
    BLOCK,
    DONE,
    FORMATS,
    LABEL,
    NOTHING,
    REDACT,
    SECRET,
    run,
    sent_so_far,
    sse,
    without,
)
from wire_streams import (
    LENGTH,
    PIECEWISE,
    call,
    chat_chunk,
    gemini_chunk,
    provider_error,
    stream,
    text,
    typed,
    unfinished,
)

every_format = pytest.mark.parametrize("format", FORMATS)
piecewise = pytest.mark.parametrize("format", PIECEWISE)


@every_format
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ('{"a":"CASE-123456"}', {"a": LABEL}),
        ('{"a":"\\u0043ASE-123456"}', {"a": LABEL}),
        ('{"c":"TOKEN=\\"CASE-123456\\""}', {"c": f'TOKEN="{LABEL}"'}),
        ('{"CASE-123456":[{"id":"CASE-123456"}]}', {LABEL: [{"id": LABEL}]}),
    ],
)
def test_arguments_are_decoded_and_stay_json_at_every_cut(format, arguments, expected):
    for cut in range(len(arguments)):
        events = stream(format, call(arguments[:cut], arguments[cut:]))
        output, reason = run(REDACT, format, events)
        assert (reason, json.loads(*read(format, output).arguments)) == ("released", expected)
        assert not spelled_in(format, output, "123456")
        output, reason = run(BLOCK, format, events)
        assert reason == "blocked"
        assert b"lookup" not in output


@every_format
def test_a_redacted_number_becomes_a_string(format):
    policy = Policy([Rule("pin", pattern="[0-9]{8}", action="redact", replacement='"pin"')])
    output, _ = run(policy, format, stream(format, call('{"pin":1234', '5678,"n":7}')))
    assert json.loads(*read(format, output).arguments) == {"pin": '"pin"', "n": 7}


@every_format
def test_a_tools_name_is_inspected(format):
    policy = Policy([Rule("tool", terms=["lookup"], channels=["tool"])])
    output, reason = run(policy, format, stream(format, call("{}")))
    assert reason == "blocked"
    assert b"lookup" not in output


@piecewise
def test_nothing_of_a_call_leaves_before_its_end(format):
    events = stream(format, text("Looking."), call('{"a":', '"harmless"}'))
    last_piece = next(at for at, event in enumerate(events) if b"harmless" in event)
    sent = sent_so_far(NOTHING, format, events[: last_piece + 1])
    assert read(format, sent).text == "Looking."
    assert b"lookup" not in sent


@pytest.mark.parametrize("format", without("openai-chat"))
@pytest.mark.parametrize("pieces", [(), ('{"a":', "1}")])
def test_a_call_leaves_before_the_text_after_it(format, pieces):
    events = unfinished(format, call(*pieces), text("Next."))
    assert sent_so_far(NOTHING, format, events) == b"".join(events)


@every_format
def test_empty_arguments_pass(format):
    events = stream(format, call(), call(""), call("{}"))
    assert run(REDACT, format, events) == (b"".join(events), "released")


@pytest.mark.parametrize("format", without("ag-ui", among=PIECEWISE))
@pytest.mark.parametrize("pieces", [(), ("",), ('{"a":',), ('{"a":"CASE-', "12")])
@pytest.mark.parametrize("options", [{}, {"unit": "answer", "release_truncated": True}])
def test_an_unfinished_call_is_dropped_whole(format, pieces, options):
    events = stream(format, text("Looking."), call(*pieces), finish=LENGTH[format])
    output, reason = run(NOTHING, format, events, **options)
    message = read(format, output)
    assert (reason, message.text, message.arguments) == ("truncated", "Looking.", [])
    assert b"lookup" not in output
    assert output.count(b"content_block_stop") + output.count(b"contentBlockStop") <= 2


@piecewise
def test_an_error_drops_the_call_in_progress(format):
    events = stream(format, call('{"a":', '"more"}'))
    head = events[: next(at for at, event in enumerate(events) if b"more" in event)]
    output, reason = run(NOTHING, format, [*head, provider_error(format, "Overloaded")])
    assert (reason, read(format, output).arguments) == ("upstream_error", [])


@piecewise
def test_arguments_that_are_not_json_are_never_repaired(format):
    events = stream(format, call('{"a":'))
    assert run(REDACT, format, events) == (b"".join(events), "released")


@piecewise
@pytest.mark.parametrize("pieces", [("print(CASE-12", "3456)"), ('{"a":"\\u0043ASE-12', "3456")])
def test_any_finding_in_arguments_that_are_not_json_blocks(format, pieces):
    output, reason = run(REDACT, format, stream(format, call(*pieces)))
    assert reason == "blocked"
    assert b"ASE" not in output


def test_a_call_that_never_stops_leaves_the_response_incomplete():
    events = [e for e in stream("anthropic", call('{"a":1}')) if b"content_block_stop" not in e]
    output, reason = run(NOTHING, "anthropic", events)
    assert reason == "incomplete"
    assert b"lookup" not in output


def chat_calls(*calls) -> list[bytes]:
    return [
        *(chat_chunk({"tool_calls": [each]}) for each in calls),
        chat_chunk(finish="tool_calls"),
    ]


def test_parallel_chat_calls_may_interleave():
    pieces = [(0, '{"a":"CASE-12'), (1, '{"b":"CASE-65'), (0, '3456"}'), (1, '"}')]
    events = chat_calls(*({"index": at, "function": {"arguments": piece}} for at, piece in pieces))
    arguments = read("openai-chat", run(REDACT, "openai-chat", events).output).arguments
    assert list(map(json.loads, arguments)) == [{"a": LABEL}, {"b": "CASE-65"}]


@pytest.mark.parametrize("position", [{}, {"index": 0}, {"index": -1}, {"index": None}])
def test_calls_that_share_an_index_are_told_apart_by_id(position):
    function = {"name": "lookup", "arguments": json.dumps({"a": SECRET})}
    events = chat_calls(*({**position, "id": f"call_{n}", "function": function} for n in range(3)))
    expected = b"".join(events).replace(SECRET.encode(), LABEL.encode())
    assert run(REDACT, "openai-chat", events) == (expected, "released")


def test_a_new_id_in_the_middle_of_the_arguments_does_not_split_them():
    events = chat_calls(
        {"index": 0, "id": "one", "function": {"name": "lookup", "arguments": '{"a":"CASE-12'}},
        {"index": 0, "id": "two", "function": {"name": "lookup", "arguments": '3456"}'}},
    )
    output, _ = run(REDACT, "openai-chat", events)
    assert json.loads(*read("openai-chat", output).arguments) == {"a": LABEL}


def test_a_name_in_pieces_is_inspected_joined():
    events = chat_calls(*({"index": 0, "function": {"name": n}} for n in ("CASE-12", "3456")))
    output, reason = run(REDACT, "openai-chat", events)
    assert reason == "blocked"
    assert b"CASE" not in output


def test_the_legacy_function_call():
    pieces = [{"name": "lookup"}, {"arguments": '{"a":"CASE-12'}, {"arguments": '3456"}'}]
    events = [chat_chunk({"function_call": piece}) for piece in pieces]
    output, reason = run(REDACT, "openai-chat", [*events, chat_chunk(finish="function_call"), DONE])
    assert reason == "released"
    assert spelled_in("openai-chat", output, f'{{"a":"{LABEL}"}}')


@pytest.mark.parametrize(
    ("kind", "stem", "key"),
    [
        ("custom_tool_call", "custom_tool_call_input", "input"),
        ("code_interpreter_call", "code_interpreter_call_code", "code"),
    ],
)
def test_responses_calls_of_free_text_are_redacted_in_each_echo(kind, stem, key):
    item = {"type": kind, "id": "item_0", key: f"print({SECRET})"}
    events = [
        typed("response.output_item.added", output_index=0, item={**item, key: ""}),
        typed(f"response.{stem}.delta", output_index=0, delta="print(CASE-12"),
        typed(f"response.{stem}.delta", output_index=0, delta="3456)"),
        typed(f"response.{stem}.done", output_index=0, **{key: item[key]}),
        typed("response.output_item.done", output_index=0, item=item),
        typed("response.completed", response={"status": "completed", "output": [item]}),
    ]
    output, reason = run(REDACT, "openai-responses", events)
    assert (reason, output.count(f"print({LABEL})".encode())) == ("released", 3)
    assert b"3456" not in output


def test_geminis_partial_arguments_are_joined_by_path():
    def partial(value):
        argument = {"jsonPath": "$.a", "stringValue": value, "willContinue": True}
        return {"partialArgs": [argument], "willContinue": True}

    calls = [{"name": "lookup", "willContinue": True}, partial("CASE-12"), partial("3456"), {}]
    events = [sse(gemini_chunk({"functionCall": each})) for each in calls]
    assert sent_so_far(NOTHING, "gemini", events[:-1]) == b""
    output, reason = run(REDACT, "gemini", [*events, sse(gemini_chunk(finishReason="STOP"))])
    assert reason == "released"
    assert spelled_in("gemini", output, LABEL)
    assert b"3456" not in output


def test_anthropics_whole_call_in_message_start():
    arguments = {"a": SECRET, "media_type": "image/png", "data": "not an inline image"}
    block = {"type": "tool_use", "id": "toolu_1", "name": "lookup", "input": arguments}
    message = {"content": [block], "stop_reason": "tool_use"}
    data = typed("message_start", message=message) + typed("message_stop")
    expected = data.replace(SECRET.encode(), LABEL.encode())
    assert run(REDACT, "anthropic", data) == (expected, "released")
