"""Restoring into tool calls: only where `restore_to` says, and with the right escaping."""

import json

import pytest
from holdback import Policy, Rule, Vault
from pseudonym_reference import KEY
from request_shapes import request, system
from structure_kit import released, released_whole
from token_kit import (
    EMAIL,
    EMAIL_TOKEN,
    NAME,
    NAME_TOKEN,
    POLICY,
    TO_LOOKUP,
    filled,
    policy_with,
    sent_upstream,
)
from wire_client import fields, joined, read, spelled_in
from wire_kit import FORMATS, parse, run, sse, without
from wire_streams import LENGTH, PIECEWISE, call, chat_chunk, gemini_chunk, stream, typed

every_format = pytest.mark.parametrize("format", FORMATS)


def restoring_to(*globs):
    policy = policy_with(restore_to=globs)
    return policy, filled(policy)


@every_format
@pytest.mark.parametrize(
    ("globs", "named"),
    [
        ([], ""),
        (["lookup"], "to cc deep body"),
        (["*"], "to cc deep body"),
        (["look*"], "to cc deep body"),
        (["lookup.*"], "to cc deep body"),
        (["look", "lookup2", "Lookup", "to", "other.to"], ""),
        (["lookup.to"], "to"),
        (["lookup.cc", "*.body"], "cc body"),
        (["lookup.more"], "deep"),
        (["lookup.more.to"], "deep"),
    ],
    ids=str,
)
def test_restore_to_names_tools_and_arguments(format, globs, named):
    def arguments(named):
        to, cc, deep, body = (
            NAME if it in named else NAME_TOKEN for it in ("to", "cc", "deep", "body")
        )
        return {"to": to, "cc": [cc], "more": {"to": deep}, "body": f"Dear {body},"}

    policy, vault = restoring_to(*globs)
    message = released(policy, format, call(*json.dumps(arguments(""))), restore=vault)
    assert json.loads(*message.arguments) == arguments(named)
    assert released_whole(policy, format, "Hi", arguments(""), restore=vault)[1] == arguments(named)


@every_format
def test_each_rule_has_its_own_tools(format):
    policy = Policy(POLICY.rules, overrides=[{"match": "email", "restore_to": ["lookup"]}])
    step = call(json.dumps({"a": f"{NAME_TOKEN} {EMAIL_TOKEN}"}))
    message = released(policy, format, step, restore=filled(policy))
    assert json.loads(*message.arguments) == {"a": f"{NAME_TOKEN} {EMAIL}"}


@every_format
def test_a_named_tool_gets_no_value_from_a_part_that_may_not_be_restored(format):
    vault, events = Vault(KEY), stream(format, call(json.dumps({"to": EMAIL_TOKEN})))
    sent_upstream(TO_LOOKUP, request("openai-chat", system(EMAIL)), vault)
    assert run(TO_LOOKUP, format, events, restore=vault) == (b"".join(events), "released")


@every_format
def test_json_in_a_string_stays_json(format):
    def arguments(name):
        return {"body": json.dumps({"inner": json.dumps([name])})}

    step = call(*json.dumps(arguments(NAME_TOKEN)))
    received = json.loads(*released(TO_LOOKUP, format, step, restore=filled(TO_LOOKUP)).arguments)
    assert json.loads(json.loads(received["body"])["inner"]) == [NAME]


@every_format
def test_a_key_inside_a_string_names_no_argument(format):
    policy, vault = restoring_to("lookup.to")
    events = stream(format, call(json.dumps({"body": json.dumps({"to": EMAIL_TOKEN})})))
    assert run(policy, format, events, restore=vault) == (b"".join(events), "released")


@pytest.mark.parametrize("format", PIECEWISE)
@pytest.mark.parametrize("written", [f'{{"to": "{NAME_TOKEN}', f'{{"to": {NAME_TOKEN}}}'])
def test_arguments_that_are_not_json_get_no_value(format, written):
    output, _ = run(TO_LOOKUP, format, stream(format, call(written)), restore=filled(TO_LOOKUP))
    assert not spelled_in(format, output, "CORP")


@pytest.mark.parametrize("format", without("ag-ui", among=PIECEWISE))
def test_an_unfinished_call_gets_no_value(format):
    events = stream(format, call(f'{{"to": "{EMAIL_TOKEN}", '), finish=LENGTH[format])
    options = {"release_truncated": "all", "accept_disclosure": True}
    output, reason = run(TO_LOOKUP, format, events, restore=filled(TO_LOOKUP), **options)
    assert (reason, read(format, output).arguments) == ("truncated", [])
    assert not spelled_in(format, output, EMAIL)


def chat_calls(*calls) -> list[bytes]:
    return [*(chat_chunk({"tool_calls": [it]}) for it in calls), chat_chunk(finish="tool_calls")]


def test_calls_that_interleave_are_each_judged_by_their_own_name():
    names = [{"index": n, "function": {"name": it}} for n, it in enumerate(["post", "lookup"])]
    written = json.dumps([EMAIL_TOKEN])
    pieces = [{"index": n, "function": {"arguments": c}} for c in written for n in range(2)]
    output, _ = run(
        TO_LOOKUP, "openai-chat", chat_calls(*names, *pieces), restore=filled(TO_LOOKUP)
    )
    assert read("openai-chat", output).arguments == [written, json.dumps([EMAIL])]


@pytest.mark.parametrize(
    ("before", "after", "is_restored"),
    [("look", "up", True), ("", "lookup", True), ("lookup", "_elsewhere", False), ("", "", False)],
)
def test_a_name_in_pieces_counts_whole(before, after, is_restored):
    functions = [{"name": before, "arguments": json.dumps([EMAIL_TOKEN])}, {"name": after}]
    events = chat_calls(*({"index": 0, "function": it} for it in functions))
    output, reason = run(TO_LOOKUP, "openai-chat", events, restore=filled(TO_LOOKUP))
    assert (reason, EMAIL.encode() in output) == ("released", is_restored)


def test_a_token_in_a_tools_name_is_not_restored():
    policy, vault = restoring_to("*")
    events = chat_calls({"index": 0, "function": {"name": EMAIL_TOKEN[1:-1], "arguments": "{}"}})
    assert run(policy, "openai-chat", events, restore=vault) == (b"".join(events), "released")


def test_a_summary_that_renames_a_call_gets_no_value():
    *head, last = stream("openai-responses", call(json.dumps({"to": EMAIL_TOKEN})))
    events = [*head, last.replace(b"lookup", b"post")]
    output, _ = run(TO_LOOKUP, "openai-responses", events, restore=filled(TO_LOOKUP))
    assert EMAIL not in json.dumps(parse("openai-responses", output)[-1])


@pytest.mark.parametrize(("glob", "expected"), [("lookup.to", NAME), ("lookup.cc", NAME_TOKEN)])
def test_the_ai_sdks_parsed_input_agrees_with_its_deltas(glob, expected):
    policy, vault = restoring_to(glob)
    events = stream("ai-sdk", call(*json.dumps({"to": NAME_TOKEN})))
    parsed = dict(parse("ai-sdk", run(policy, "ai-sdk", events, restore=vault).output))
    assert parsed["tool-input-available"]["input"] == {"to": expected}


@pytest.mark.parametrize(
    ("glob", "path", "expected"),
    [
        ("lookup", "$.to", NAME),
        ("lookup.to", "$.to", NAME),
        ("lookup.to", "$.to[0]", NAME),
        ("lookup.to", "$.body", NAME_TOKEN),
        ("lookup.to", "$.more.to", NAME_TOKEN),
        ("post", "$.to", NAME_TOKEN),
    ],
)
def test_geminis_partial_arguments(glob, path, expected):
    def partial(value):
        argument = {"jsonPath": path, "stringValue": value, "willContinue": True}
        return {"partialArgs": [argument], "willContinue": True}

    policy, vault = restoring_to(glob)
    calls = [{"name": "lookup", "willContinue": True}, *map(partial, NAME_TOKEN), {}]
    events = [sse(gemini_chunk({"functionCall": each})) for each in calls]
    events.append(sse(gemini_chunk(finishReason="STOP")))
    output, reason = run(policy, "gemini", events, restore=vault)
    [pieces] = (it for at, it in fields("gemini", output).items() if at[-1] == "stringValue")
    assert (reason, joined(pieces)) == ("released", expected)


@pytest.mark.parametrize(
    ("glob", "expected"), [("lookup", NAME), ("lookup.to", NAME_TOKEN), ("post", NAME_TOKEN)]
)
def test_a_call_of_free_text_is_restored_as_it_stands_in_each_echo(glob, expected):
    def events(name):
        item = {"type": "custom_tool_call", "id": "item_0", "name": "lookup", "input": f"to {name}"}
        stem, at = "response.custom_tool_call_input", {"output_index": 0}
        return [
            typed("response.output_item.added", **at, item={**item, "input": ""}),
            typed(f"{stem}.delta", **at, delta=item["input"]),
            typed(f"{stem}.done", **at, input=item["input"]),
            typed("response.output_item.done", **at, item=item),
            typed("response.completed", response={"status": "completed", "output": [item]}),
        ]

    policy, vault = restoring_to(glob)
    output, _ = run(policy, "openai-responses", events(NAME_TOKEN), restore=vault)
    assert parse("openai-responses", output) == parse(
        "openai-responses", b"".join(events(expected))
    )


def test_code_that_the_provider_runs_is_not_restored():
    code = {"executableCode": {"language": "PYTHON", "code": f"print('{EMAIL_TOKEN}')"}}
    event = sse(gemini_chunk(code, finishReason="STOP"))
    assert run(TO_LOOKUP, "gemini", event, restore=filled(TO_LOOKUP)) == (event, "released")


@every_format
@pytest.mark.parametrize(
    ("tools", "reason"), [(["lookup.to"], "blocked"), (["lookup.cc"], "released")]
)
def test_a_rule_for_one_argument_judges_its_restored_value(format, tools, reason):
    policy = Policy([Rule("outside", pattern=r"@home\.org", tools=tools)])
    events = stream(format, call(json.dumps({"to": EMAIL_TOKEN, "cc": "nobody"})))
    assert run(policy, format, events, restore=filled(TO_LOOKUP)).reason == reason
