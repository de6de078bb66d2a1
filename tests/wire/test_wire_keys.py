"""A key is its value's context in tool calls, records and a provider's tool results."""

import json

import pytest
from holdback import Policy, Rule
from structure_kit import (
    CARD,
    CARD_LABEL,
    DEFAULT,
    EMAIL,
    EMAIL_LABEL,
    KEYED,
    PASSWORD,
    PASSWORD_LABEL,
    UNITS,
    cuts,
    released,
    released_whole,
)
from wire_client import spelled_in
from wire_kit import DONE, FORMATS, aws_event, dump, parse, run, sse
from wire_sdks import read_with_sdk
from wire_streams import (
    PIECEWISE,
    call,
    chat_chunk,
    gemini_chunk,
    responses_body,
    stream,
    text,
    typed,
)

every_format = pytest.mark.parametrize("format", FORMATS)
every_key = pytest.mark.parametrize("key", KEYED)


def label_of(key):
    """What the rules make of the value in the text of its object. Alone it is no finding."""
    assert DEFAULT.redact(KEYED[key]) == KEYED[key]
    label = json.loads(DEFAULT.redact(json.dumps({key: KEYED[key]})))[key]
    assert label.startswith("[REDACTED:")
    return label


@every_format
@pytest.mark.parametrize("unit", [*UNITS, "record"])
def test_a_value_is_found_by_its_key_at_every_cut(format, unit):
    for key, value in KEYED.items():
        document, expected = dump({key: value}).decode(), {key: label_of(key)}
        for pieces in cuts(document):
            message = released(DEFAULT, format, text(*pieces), call(*pieces), unit=unit)
            assert json.loads(message.text) == json.loads(*message.arguments) == expected, pieces
        answer, arguments = released_whole(DEFAULT, format, document, {key: value}, unit=unit)
        assert json.loads(answer) == arguments == expected


SHAPES = {
    "nested": lambda key, value: {"a": [{"b": 1, key: value}], "c": "d"},
    "in a string": lambda key, value: {"body": json.dumps({key: value})},
    "in a string in a string": lambda key, value: {"a": json.dumps([json.dumps({key: value})])},
    "upper case": lambda key, value: {key.upper(): value},
    "twice": lambda key, value: {"a": {key: value}, "b": {key: value}},
}


@every_format
@pytest.mark.parametrize("shape", SHAPES.values(), ids=list(SHAPES))
def test_a_key_counts_wherever_it_stands(format, shape):
    for key, value in KEYED.items():
        expected = shape(key, label_of(key))
        output, _ = run(DEFAULT, format, stream(format, call(*json.dumps(shape(key, value)))))
        assert read_with_sdk(format, output).arguments == [expected]
        assert not spelled_in(format, output, value)
        assert released_whole(DEFAULT, format, arguments=shape(key, value))[1] == expected


@pytest.mark.parametrize("format", PIECEWISE)
@pytest.mark.parametrize("decode", [{}, {"decode": []}], ids=["default", "literal"])
def test_a_key_counts_however_it_is_spelled(format, decode):
    policy = Policy(packs=["secrets", "pii"], **decode)
    for document in (
        rf'{{"p\u0061ssword":"{PASSWORD}"}}',
        rf'{{"password":"\u0054{PASSWORD[1:]}"}}',
        f'{{\n  "password" :\t"{PASSWORD}"\n}}',
    ):
        [arguments] = released(policy, format, call(*document)).arguments
        assert json.loads(arguments) == {"password": PASSWORD_LABEL}, document


@pytest.mark.parametrize("colon", [":\n  ", "\n:", ":" + " " * 20])
def test_a_key_counts_across_any_whitespace(colon):
    for format in PIECEWISE:
        [arguments] = released(
            DEFAULT, format, call(f'{{"password"{colon}"{PASSWORD}"}}')
        ).arguments
        assert json.loads(arguments) == {"password": PASSWORD_LABEL}


@every_format
@pytest.mark.parametrize("key", ["ssn", "phone"])
def test_a_number_is_found_by_its_key(format, key):
    given, expected = {key: int(KEYED[key]), "n": 7}, {key: label_of(key), "n": 7}
    assert json.loads(*released(DEFAULT, format, call(*json.dumps(given))).arguments) == expected
    assert released_whole(DEFAULT, format, arguments=given)[1] == expected


@every_format
def test_harmless_arguments_leave_byte_for_byte(format):
    for arguments in (
        {"isbn": "0306406152"},
        {"code": "x\n@pytest.fixture"},
        {"password": "", "next": PASSWORD},
        {"sort": "password", "cursor": PASSWORD},
        {"phone": None, "created": 4155550132},
    ):
        events = stream(format, call(*json.dumps(arguments)))
        assert run(DEFAULT, format, events) == (b"".join(events), "released"), arguments


@every_format
@pytest.mark.parametrize("engine", ["native", "regex"])
def test_a_rule_of_ones_own_reads_a_value_alone_and_after_its_key(format, engine):
    if engine == "regex":
        pytest.importorskip("regex")
    options = {"action": "redact", "engine": engine}
    pin = Rule("pin", pattern=r'"pin":\s*"?[0-9]+', replacement="P", **options)
    policy = Policy([pin, Rule("code", pattern="^X[0-9]$", replacement="C", **options)])
    given = {"pin": 1234, "n": 1234, "a": ["X1", "X1 "]}
    [arguments] = released(policy, format, call(*json.dumps(given)), unit="answer").arguments
    assert json.loads(arguments) == {"pin": "P", "n": 1234, "a": ["C", "X1 "]}


def partial_call(*arguments):
    calls = [{"partialArgs": [argument], "willContinue": True} for argument in arguments]
    calls = [{"name": "lookup", "willContinue": True}, *calls, {}]
    chunks = [gemini_chunk({"functionCall": each}) for each in calls]
    return [*map(sse, chunks), sse(gemini_chunk(finishReason="STOP"))]


def partial_arguments(events, unit="prefix"):
    output, reason = run(DEFAULT, "gemini", events, unit=unit)
    assert reason == "released"
    return [
        argument
        for _, event in parse("gemini", output)
        for part in event["candidates"][0]["content"]["parts"]
        for argument in part["functionCall"].get("partialArgs", [])
    ]


@every_key
@pytest.mark.parametrize("path", ["$.%s", "$.users[0].%s", "$['%s']", '$.a["%s"]'])
def test_geminis_partial_string_is_read_with_its_key(key, path):
    label = label_of(key)
    for pieces in cuts(KEYED[key]):
        events = partial_call(*({"jsonPath": path % key, "stringValue": p} for p in pieces))
        for unit in ("prefix", "answer"):
            sent = partial_arguments(events, unit)
            assert "".join(argument["stringValue"] for argument in sent) == label, pieces
            assert {argument["jsonPath"] for argument in sent} == {path % key}


@pytest.mark.parametrize("key", ["ssn", "phone", "card"])
def test_geminis_partial_number_is_read_with_its_key(key):
    number, label = (CARD, CARD_LABEL) if key == "card" else (KEYED[key], label_of(key))
    events = partial_call({"jsonPath": f"$.{key}", "numberValue": int(number)})
    [argument] = partial_arguments(events)
    assert list(argument.values()) == [f"$.{key}", label]


def test_geminis_redacted_partial_number_becomes_a_string():
    events = partial_call({"jsonPath": "$.card", "numberValue": int(CARD)})
    assert partial_arguments(events) == [{"jsonPath": "$.card", "stringValue": CARD_LABEL}]
    assert read_with_sdk("gemini", run(DEFAULT, "gemini", events).output).finish == "STOP"


def test_geminis_partial_arguments_have_only_their_own_key():
    events = partial_call(
        {"jsonPath": "$.password", "stringValue": ""},
        {"jsonPath": "$.cursor", "stringValue": PASSWORD},
        {"jsonPath": "$.isbn", "stringValue": "0306406152"},
        {"jsonPath": "$.phone.created", "numberValue": 1755302400},
        {"jsonPath": "$.code", "stringValue": "x\n@pytest.fixture"},
    )
    assert run(DEFAULT, "gemini", events) == (b"".join(events), "released")


def test_json_in_geminis_partial_string_stays_json():
    for pieces in cuts(json.dumps({"card": int(CARD), "v": f"Hi,\n{EMAIL}"})):
        events = partial_call(*({"jsonPath": "$.body", "stringValue": p} for p in pieces))
        body = "".join(argument["stringValue"] for argument in partial_arguments(events))
        assert json.loads(body) == {"card": CARD_LABEL, "v": f"Hi,\n{EMAIL_LABEL}"}, pieces


def _anthropic_result(result):
    content = [{"type": "text", "text": json.dumps(result)}]
    block = {"type": "mcp_tool_result", "tool_use_id": "t", "content": content}
    start, *ending = stream("anthropic")
    opening = typed("content_block_start", index=0, content_block=block)
    return [start, opening, typed("content_block_stop", index=0), *ending]


def _responses_result(result):
    item = {"type": "mcp_call", "name": "lookup", "arguments": "{}", "output": json.dumps(result)}
    response = responses_body([], "completed") | {"output": [item]}
    done = typed("response.output_item.done", output_index=0, item=item)
    return [done, typed("response.completed", response=response)]


def _bedrock_result(result):
    start, *ending = stream("bedrock")
    delta = {"contentBlockIndex": 0, "delta": {"toolResult": [{"json": result}]}}
    return [start, aws_event("contentBlockDelta", delta), *ending]


def _groq_result(result):
    tool = {"index": 0, "type": "function", "arguments": "{}", "output": json.dumps(result)}
    return [chat_chunk({"executed_tools": [tool]}), chat_chunk(finish="stop"), DONE]


def _gemini_result(name, field, encode=lambda result: result):
    return lambda result: [sse(gemini_chunk({name: {field: encode(result)}}, finishReason="STOP"))]


RESULTS = {
    "anthropic mcp": _anthropic_result,
    "openai-responses mcp": _responses_result,
    "bedrock json": _bedrock_result,
    "openai-chat executed_tools": _groq_result,
    "gemini functionResponse": _gemini_result("functionResponse", "response"),
    "gemini toolResponse": _gemini_result("toolResponse", "response"),
    "gemini codeExecutionResult": _gemini_result("codeExecutionResult", "output", json.dumps),
}


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("name", RESULTS)
def test_a_providers_tool_result_is_read_as_data(name, unit):
    format, write = name.split()[0], RESULTS[name]
    clean = {"isbn": "0306406152", "code": "x\n@pytest.fixture"}
    given = {**KEYED, "card": int(CARD), "v": f"card:\n{CARD}", **clean}
    labels = {key: label_of(key) for key in KEYED}
    expected = {**labels, "card": CARD_LABEL, "v": f"card:\n{CARD_LABEL}", **clean}
    output, reason = run(DEFAULT, format, write(given), unit=unit)
    assert (reason, parse(format, output)) == ("released", parse(format, b"".join(write(expected))))
    assert run(DEFAULT, format, write(clean), unit=unit) == (b"".join(write(clean)), "released")


@every_format
def test_a_keyed_value_blocks_in_the_immediate_unit(format):
    events = stream(format, call(*json.dumps({"password": PASSWORD})))
    output, reason = run(DEFAULT, format, events, unit="immediate", accept_disclosure=True)
    assert (reason, spelled_in(format, output, PASSWORD[:4])) == ("blocked", [])
