"""`tools` and `except_tools`. The writers' tool is `lookup`."""

import json
import re

import pytest
from holdback import Policy, Rule
from wire_client import read, spelled_in
from wire_kit import BINARY, FORMATS, LABEL, SECRET, STREAMS_ONLY, run, without
from wire_streams import body, call, stream, text, thought

every_format = pytest.mark.parametrize("format", FORMATS)
ARGUMENTS = {"to": SECRET, "note": {"to": [f"see {SECRET}"]}}


def policy_with(action="redact", **keys):
    return Policy([Rule("case", pattern="CASE-[0-9]{6}", action=action, **keys)])


def arguments_after(policy, format, written, cut=0, **options):
    events = stream(format, call(written[:cut], written[cut:]))
    output, reason = run(policy, format, events, **options)
    assert reason == "released"
    return json.loads(*read(format, output).arguments)


@every_format
@pytest.mark.parametrize(
    ("keys", "to", "note"),
    [
        ({"tools": ["lookup"]}, LABEL, LABEL),
        ({"tools": ["send", "look*"]}, LABEL, LABEL),
        ({"tools": ["look"]}, SECRET, SECRET),
        ({"tools": ["lookup.to"]}, LABEL, SECRET),
        ({"tools": ["lookup.note"]}, SECRET, LABEL),
        ({"except_tools": ["lookup"]}, SECRET, SECRET),
        ({"except_tools": ["look", "Lookup", "send.to", "to", "lookup.t"]}, LABEL, LABEL),
        ({"except_tools": ["lookup.to"]}, SECRET, LABEL),
        ({"except_tools": ["*.note"]}, LABEL, SECRET),
        ({"tools": ["lookup"], "except_tools": ["lookup.to"]}, SECRET, LABEL),
    ],
    ids=str,
)
def test_a_rule_reaches_the_arguments_named(format, keys, to, note):
    policy, written = policy_with(**keys), json.dumps(ARGUMENTS)
    expected = {"to": to, "note": {"to": [f"see {note}"]}}
    for cut in range(len(written)):
        assert arguments_after(policy, format, written, cut) == expected, cut
    for unit in ("sentence", "record", "answer"):
        assert arguments_after(policy, format, written, unit=unit) == expected, unit


@pytest.mark.parametrize("format", without(*STREAMS_ONLY))
def test_a_whole_response(format):
    response = body(format, "Hm.", "Done.", {"to": SECRET, "note": "CASE-654321"})
    output, reason = run(policy_with(except_tools=["lookup.to"]), format, response, body=True)
    assert reason == "released"
    assert output == body(format, "Hm.", "Done.", {"to": SECRET, "note": LABEL})


@every_format
@pytest.mark.parametrize("keys", [{"tools": ["send"]}, {"except_tools": ["*"]}], ids=str)
def test_other_channels_are_as_before(format, keys):
    events = stream(format, thought(SECRET), text(SECRET), call(json.dumps(ARGUMENTS)))
    message = read(format, run(policy_with(**keys), format, events).output)
    assert (message.reasoning, message.text) == (LABEL, LABEL)
    assert json.loads(*message.arguments) == ARGUMENTS


@every_format
def test_a_blocking_rule_spares_only_its_exception(format):
    policy = policy_with("block", except_tools=["lookup.to"])
    events = stream(format, call(json.dumps({"to": SECRET})))
    assert run(policy, format, events) == (b"".join(events), "released")
    output, reason = run(policy, format, stream(format, call(json.dumps(ARGUMENTS))))
    assert reason == "blocked"
    assert not spelled_in(format, output, "123456")


@pytest.mark.parametrize("format", without(*BINARY))
def test_each_call_is_judged_by_its_own_name(format):
    events = stream(format, call(json.dumps({"to": SECRET})), call('{"to": "CASE-654321"}'))
    data = b"".join(events)
    renamed = re.sub(
        rb'((?:call|toolu)_1",[^{}]*?(?:"function":{)?"\w*[nN]ame":")lookup', rb"\1send", data
    )
    if renamed == data:  # its calls have no ids
        renamed = b"send".join(data.rsplit(b"lookup", 1))
    output, reason = run(policy_with(except_tools=["lookup"]), format, renamed)
    assert reason == "released"
    arguments = read(format, output).arguments
    assert list(map(json.loads, arguments)) == [{"to": SECRET}, {"to": LABEL}]


@every_format
def test_a_key_is_read_decoded_and_is_no_argument_itself(format):
    policy = policy_with(except_tools=["lookup.to"])
    written = f'{{"t\\u006f": "{SECRET}", "{SECRET}": 1}}'
    assert arguments_after(policy, format, written) == {"to": SECRET, LABEL: 1}


@every_format
def test_an_added_rule_and_an_override_take_the_keys_too(format):
    base = Policy(packs=["pii"], overrides=[{"match": "pii.*", "except_tools": ["lookup.to"]}])
    policy = base.extend(policy_with(tools=["lookup.to"]).rules)
    written = json.dumps(dict.fromkeys(["to", "note"], f"a@b.io {SECRET}"))
    expected = {"to": f"a@b.io {LABEL}", "note": f"[REDACTED:pii.email] {SECRET}"}
    assert arguments_after(policy, format, written) == expected


@pytest.mark.parametrize("keys", [{"tools": ["send"]}, {"except_tools": ["*"]}], ids=str)
def test_the_rule_applies_where_the_tool_is_unknown(keys):
    policy = policy_with(**keys)
    assert policy.redact(SECRET, channel="tool") == LABEL
    output, _ = run(policy, "mcp", stream("mcp", call(json.dumps({"to": SECRET}))))
    assert json.loads(*read("mcp", output).arguments) == {"to": LABEL}


@pytest.mark.parametrize(("length", "expected"), [(1020, SECRET), (1021, LABEL)])
def test_under_keys_of_more_than_a_kibibyte_the_rule_applies(length, expected):
    written = json.dumps({"to": {"k" * length: SECRET}})
    after = arguments_after(policy_with(except_tools=["lookup.to"]), "openai-chat", written)
    assert after == {"to": {"k" * length: expected}}


def test_a_rule_for_a_nested_argument_applies_where_that_came_as_a_string():
    written = json.dumps({"note": json.dumps({"to": SECRET}), "other": SECRET})
    after = arguments_after(policy_with(tools=["lookup.note.to"]), "openai-chat", written)
    assert after == {"note": json.dumps({"to": LABEL}), "other": SECRET}
