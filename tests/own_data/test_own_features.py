"""Where values and documents meet JSON, blocks, channels, exceptions, pseudonyms and endings."""

import json

import pytest
from holdback import Policy, Rule, TextGuard, Vault, Withheld
from own_kit import KEY, UNITS, build, found, index_bytes, indexed, run, single_cuts
from structure_kit import cuts, released
from wire_client import read, spelled_in
from wire_kit import FORMATS, with_member
from wire_kit import run as run_wire
from wire_streams import LENGTH, call, stream, text, thought

ACCOUNT, SPACED, NAME = "617326624931", "6173 2662 4931", "Annabel Quill"
LABEL = "[REDACTED:own]"
NUMBERED = ("openai-responses", "anthropic", "bedrock")  # their streams say where a block ends
LOOKUP = call('{"q":1}')
every_format = pytest.mark.parametrize("format", FORMATS)
only_values = pytest.mark.parametrize("kind", ["values", "index"])


@pytest.fixture(params=["values", "index", "documents"])
def kind(request):
    return request.param


@pytest.fixture
def rule(kind, tmp_path):
    """Makes a rule that finds ACCOUNT and NAME, and no part of either."""

    def make(action="redact", **keys):
        keys |= {"id": "own", "action": action}
        if kind == "documents":
            return keys | {"documents": [ACCOUNT, NAME], "min_chars": 12}
        keys["values"] = [ACCOUNT, NAME]
        return indexed(keys, tmp_path) if kind == "index" else keys

    return make


def check(policy, given, expected, **options):
    """At any cut."""
    for chunks in (list(given), *single_cuts(given)):
        assert run(policy, chunks, **options) == (expected, "released"), chunks


def arguments_after(policy, format, arguments, **options):
    return json.loads(*released(policy, format, call(json.dumps(arguments)), **options).arguments)


@pytest.mark.parametrize("unit", [*UNITS, "record"])
def test_a_json_number_becomes_a_string(rule, unit):
    given = f'{{"a": {ACCOUNT}, "b": [-{ACCOUNT}.5, 6173], "{NAME}": null}}\n'
    expected = f'{{"a": "{LABEL}", "b": ["-{LABEL}.5", 6173], "{LABEL}": null}}\n'
    check(build([rule()]), given, expected, unit=unit)


def test_a_finding_across_json_values_leaves_the_punctuation(rule):
    expected = json.dumps({"n": [LABEL] * 3, "s": [LABEL] * 2}, separators=(",", ":"))
    check(build([rule()]), '{"n":[6173,2662,4931],"s":["Annabel","Quill"]}', expected)


@every_format
def test_numbers_keys_and_escapes_in_a_call(rule, format):
    given = {"n": int(ACCOUNT), "note": "To\nAnnabel\nQuill", NAME: 6173}
    expected = {"n": LABEL, "note": f"To\n{LABEL}", LABEL: 6173}
    assert arguments_after(build([rule()]), format, given) == expected


def test_only_a_document_is_searched_across_the_values_of_a_call(rule, kind):
    given = {"lines": ["To Annabel", "Quill, today"]}
    across = {"lines": [f"To {LABEL}", f"{LABEL}, today"]}
    expected = across if kind == "documents" else given
    assert arguments_after(build([rule()]), "anthropic", given) == expected


def test_two_calls_are_not_joined(rule):
    calls = ['["Annabel"]', '["Quill"]']
    assert released(build([rule()]), "openai-chat", *map(call, calls)).arguments == calls


def test_arguments_that_are_not_json_block(rule):
    events = stream("openai-chat", call(r'{"note": "Annabel\nQuill'))
    output, reason = run_wire(build([rule()]), "openai-chat", events)
    assert (reason, b"Annabel" in output) == ("blocked", False)


@pytest.mark.parametrize("format", NUMBERED)
@pytest.mark.parametrize("unit", UNITS)
def test_blocks_are_read_joined(rule, format, unit):
    policy = build([rule()])
    for first, second in cuts(SPACED)[2:] + cuts(NAME)[2:]:
        steps = text(f"See {first}"), text(f"{second} now")
        assert released(policy, format, *steps, unit=unit).text == f"See {LABEL} now", steps


@pytest.mark.parametrize("format", NUMBERED)
def test_the_edge_of_a_block_is_a_boundary(rule, format):
    policy = build([rule()])
    for blocks, expected in [
        (("See 9", ACCOUNT, "2 more"), f"See 9{LABEL}2 more"),
        (("Ask", NAME, "Here"), f"Ask{LABEL}Here"),
        (("Ask Annabel", "Quill."), f"Ask {LABEL}."),
    ]:
        assert released(policy, format, *map(text, blocks)).text == expected


@only_values
@every_format
def test_a_cut_between_deltas_is_no_boundary(rule, format):
    assert released(build([rule()]), format, text("9", ACCOUNT)).text == f"9{ACCOUNT}"


@every_format
@pytest.mark.parametrize("between", [LOOKUP, thought("Hm.")], ids=["call", "reasoning"])
def test_a_whole_finding_ends_where_another_channel_begins(rule, format, between):
    policy = build([rule()])
    for unit in UNITS:
        steps = text("Ask ", NAME), between, text(f"Here: {ACCOUNT}"), between, text("2 more")
        expected = f"Ask {LABEL}Here: {LABEL}2 more"
        assert released(policy, format, *steps, unit=unit).text == expected


@every_format
@pytest.mark.parametrize("between", [LOOKUP, thought("Hm.")], ids=["call", "reasoning"])
def test_the_rest_of_a_finding_is_not_sent_after_a_change_of_channel(rule, format, between):
    policy, steps = build([rule()]), (text("Pay 6173 26"), between, text("62 4931 now"))
    output, reason = run_wire(policy, format, stream(format, *steps))
    assert reason == "blocked"
    assert "Pay 6173 26".startswith(read(format, output).text)
    assert released(policy, format, *steps, unit="answer").text == f"Pay {LABEL} now"


@pytest.mark.parametrize("between", [LOOKUP, thought("Hm.")], ids=["call", "reasoning"])
@pytest.mark.parametrize("unit", UNITS)
def test_a_long_recital_that_goes_on_after_a_change_of_channel(between, unit):
    first, second = "the side door opens with ", "the grey key under the mat"
    policy = Policy([Rule("own", documents=[first + second], min_chars=12, action="redact")])
    events = stream("anthropic", text(first), between, text(second))
    output, reason = run_wire(policy, "anthropic", events, unit=unit)
    assert reason in ("blocked", "released")
    assert not read("anthropic", output).text.replace(LABEL, "").strip()


@every_format
def test_channel_other_is_skipped_only_by_documents_and_only_by_default(rule, kind, format):
    events = stream(format, text("Fine."))
    events[0] = with_member(format, events[0], {"echo": f"Ask {NAME}."})
    for keys, is_skipped in (({}, kind == "documents"), ({"channels": ["other"]}, False)):
        output, reason = run_wire(build([rule(**keys)]), format, events)
        assert reason == "released"
        assert bool(spelled_in(format, output, NAME)) == is_skipped


def test_a_rule_neither_finds_nor_holds_outside_its_channels(rule):
    policy = build([rule(channels=["reasoning"])])
    assert TextGuard(policy).push(f"{NAME}, 6173") == f"{NAME}, 6173"
    message = released(policy, "anthropic", thought(NAME), text(NAME))
    assert (message.reasoning, message.text) == (LABEL, NAME)


def test_a_rule_that_flags_holds_nothing(rule):
    policy = build([rule("flag")])
    assert TextGuard(policy).push(f"{NAME}, 6173") == f"{NAME}, 6173"
    assert found(policy, f"{NAME}, 6173") == [NAME]


def test_a_mask(rule):
    policy = build([rule(mask={"keep_last": 4})])
    check(policy, f"Pay {SPACED}, or {ACCOUNT}.", "Pay **** **** 4931, or ********4931.")
    assert arguments_after(policy, "anthropic", {"n": int(ACCOUNT)}) == {"n": "********4931"}


def test_a_mask_gives_way_where_findings_overlap(rule):
    other = {"id": "end", "pattern": "4931 now", "action": "redact"}
    check(build([rule(mask={"keep_last": 4}), other]), f"Pay {SPACED} now.", f"Pay {LABEL}.")


def test_a_pseudonym_comes_back_and_a_value_written_out_does_not(rule):
    policy, vault = build([rule(pseudonym=True, restore_to=["lookup.name"])]), Vault(KEY)
    token = policy.redact(f"Ask {NAME}", vault=vault).removeprefix("Ask ")
    assert token.startswith("[own_")
    check(policy, f"{token} has {SPACED}.", f"{NAME} has {LABEL}.", restore=vault)
    arguments = arguments_after(policy, "anthropic", {"name": token, "x": token}, restore=vault)
    assert arguments == {"name": NAME, "x": token}


def test_a_blocking_rule_reads_the_restored_text(rule):
    surname = {"id": "surname", "terms": ["Quill"], "action": "redact", "pseudonym": True}
    policy, vault = build([rule("block"), surname]), Vault(KEY)
    token = policy.redact("Quill", vault=vault)
    check(policy, f"Ask Mr {token}.", "Ask Mr Quill.", restore=vault)
    for chunks in single_cuts(f"Ask Annabel {token}."):
        sent, reason = run(policy, chunks, restore=vault)
        assert (reason, "Ask ".startswith(sent)) == ("blocked", True), chunks


@pytest.mark.parametrize(
    "keys",
    [
        {"allow": ["^6173"]},
        {"allow_match": ["4931$"]},
        {"allow_values": [ACCOUNT]},
        {"min_entropy": 2.9},
    ],
    ids=lambda keys: next(iter(keys)),
)
def test_an_exception_passes_one_value_and_not_the_other(rule, keys):
    check(build([rule(**keys)]), f"{NAME} has {SPACED}.", f"{LABEL} has {SPACED}.")


def test_an_allowed_value_does_not_block(rule):
    check(build([rule("block", allow_values=[NAME])]), f"Ask {NAME}.", f"Ask {NAME}.")


def test_an_allowed_start_does_not_pass_a_longer_recital():
    document, start = "the side door opens with the grey key", "the side door opens"
    for action in ("block", "redact"):
        rule = Rule("own", documents=[document], min_chars=12, action=action, allow_values=[start])
        sent, _ = run(Policy([rule]), list(document))
        assert sent == LABEL * (action == "redact")


def test_an_allowed_value_goes_with_one_that_overlaps_it():
    values = ["Ann Lee", "Lee Park"]
    policy = Policy([Rule("own", values=values, action="redact", allow_values=values[:1])])
    check(policy, "Ask Ann Lee Park.", f"Ask {LABEL}.")
    check(policy, "Ask Ann Lee.", "Ask Ann Lee.")


def test_values_allowed_by_extend_lift_a_redaction_but_no_block(rule):
    redacting, blocking = (
        build([rule(action)]).extend([], allow_values=[NAME]) for action in ("redact", "block")
    )
    check(redacting, f"{NAME} has {SPACED}.", f"{NAME} has {LABEL}.")
    assert run(blocking, list(NAME)) == ("", "blocked")


def test_a_value_from_the_request_passes_in_text_alone(rule):
    messages = [{"role": "system", "content": ACCOUNT}, {"role": "user", "content": NAME}]
    request = json.dumps({"messages": messages}).encode()
    policy = build([rule(allow_from=["user"])])._answering(request)
    check(policy, f"{NAME} has {SPACED}.", f"{NAME} has {LABEL}.")
    assert arguments_after(policy, "anthropic", {"name": NAME}) == {"name": LABEL}


@pytest.mark.parametrize(
    ("keys", "to", "note"),
    [
        ({"tools": ["lookup.to"]}, LABEL, NAME),
        ({"tools": ["other"]}, NAME, NAME),
        ({"except_tools": ["lookup.to"]}, NAME, LABEL),
        ({"except_tools": ["other"]}, LABEL, LABEL),
    ],
)
def test_rules_by_tool(rule, keys, to, note):
    arguments = arguments_after(build([rule(**keys)]), "anthropic", {"to": [NAME], "note": NAME})
    assert arguments == {"to": [to], "note": note}


@pytest.mark.parametrize("action", ["flag", "redact"])
def test_the_part_that_completes_a_set_is_never_sent(rule, action):
    pin = {"id": "pin", "pattern": "PIN [0-9]{4}", "action": "flag"}
    policy = build([rule(action), pin, {"id": "both", "together": ["own", "pin"]}])
    shown = NAME if action == "flag" else LABEL
    check(policy, f"Ask {NAME}.", f"Ask {shown}.")
    for answer, most in [
        (f"PIN 1234 is for {NAME}.", "PIN 1234 is for "),
        (f"{NAME} has PIN 1234.", f"{shown} has "),
    ]:
        for chunks in (list(answer), *single_cuts(answer)):
            sent, reason = run(policy, chunks)
            assert (reason, most.startswith(sent)) == ("blocked", True), chunks
    events = stream("anthropic", text("PIN 1234."), call(json.dumps({"to": NAME})))
    assert run_wire(policy, "anthropic", events).reason == "blocked"


@pytest.mark.parametrize("unit", UNITS)
def test_a_length_limit_never_releases_a_cut_off_value(rule, unit):
    policy, options = build([rule()]), {"done": "length", "unit": unit}
    for end in range(1, len(SPACED) + 1):
        chunks = list(f"Two;;;; {SPACED[:end]}")
        assert "Two;;;; ".startswith(run(policy, chunks, **options).sent)
        sent, reason = run(policy, chunks, release_truncated=True, **options)
        assert reason == "truncated"
        assert sent in ("Two;;;; ", f"Two;;;; {LABEL}")


def test_a_length_limit_that_releases_all_still_checks_it(rule):
    options = {"done": "length", "release_truncated": "all", "accept_disclosure": True}
    assert run(build([rule()]), ["Pay ", SPACED], **options).sent == f"Pay {LABEL}"
    assert run(build([rule()]), ["Pay ", SPACED[:-1]], **options).sent == f"Pay {SPACED[:-1]}"
    assert run(build([rule("block")]), ["Pay ", SPACED], **options).reason == "blocked"


@pytest.mark.parametrize("format", LENGTH)
def test_a_truncated_or_broken_stream_keeps_its_tail(rule, format):
    events = stream(format, text("Pay ", "6173 2662 49"), finish=LENGTH[format])
    last = next(n for n, event in enumerate(events) if b"6173" in event)
    for given, expected in ((events, "truncated"), (events[: last + 1], "incomplete")):
        output, reason = run_wire(build([rule()]), format, given, release_truncated=True)
        assert reason == expected
        assert not spelled_in(format, output, "6173")


def test_data_that_a_label_spells_does_not_keep_a_policy_from_loading(rule):
    other = {"id": "x", "pattern": "x[0-9]", "action": "redact", "replacement": "[ANNABEL_QUILL]"}
    check(build([rule("block"), other]), "x1", "[ANNABEL_QUILL]")


def test_a_listed_value_is_no_sample():
    policy = Policy([Rule("own", values=["123456789"], action="redact")], allow_samples=True)
    check(policy, "It is 123456789.", f"It is {LABEL}.")


def test_a_match_that_only_one_reading_has_outlasts_that_reading():
    policy = Policy([Rule("own", values=["Ann Lee", "Lee Smith"], action="redact")])
    check(policy, "x\\n\u0301Ann Lee is here", f"x\\n\u0301{LABEL} is here")


def test_restoring_does_not_put_a_document_together_again():
    text = "Ann Lee may sail free on any Thursday, and Bo Chan pays half for a cabin on deck two"
    names = Rule("name", values=["Ann Lee", "Bo Chan"], action="redact", pseudonym=True)
    policy, vault = Policy([Rule("own", documents=[text], action="redact")]), Vault("k" * 16)
    recital = Policy([names]).redact(text, vault=vault)
    assert policy.redact(recital, restore=vault) == LABEL
    assert run(policy, list(recital), restore=vault) == (LABEL, "released")


@pytest.mark.parametrize("content", ["zeros", "ones", "another index"])
def test_an_index_that_is_overwritten_in_place_fails_closed(tmp_path, content):
    rule = indexed({"id": "own", "values": [ACCOUNT, NAME], "action": "redact"}, tmp_path)
    policy, size = build([rule]), rule["index"].stat().st_size
    guard = TextGuard(policy)
    assert guard.push(f"{NAME};;;; 6173") == f"{LABEL};;;; "

    others = {"zeros": b"\0" * size, "ones": b"\xff" * size}
    data = others.get(content) or index_bytes(["717326624931", "Annabel Quilt"])
    assert len(data) == size
    with rule["index"].open("r+b") as file:
        file.write(data)

    for use in (lambda: guard.push("26624931;;;;"), lambda: policy.redact(NAME)):
        with pytest.raises(Withheld, match="scanner_failed"):
            use()
    output, reason = run_wire(policy, "anthropic", stream("anthropic", call(f'["{NAME}"]')))
    assert (reason, b"Annabel" in output) == ("scanner_failed", False)


def test_an_index_that_is_replaced_by_renaming_serves_its_policy_still(tmp_path):
    old, new = (indexed({"id": "own", "values": [value]}, tmp_path) for value in (NAME, ACCOUNT))
    policy = build([old])
    new["index"].replace(old["index"])
    assert found(policy, f"{NAME} {ACCOUNT}") == [NAME]
    assert found(build([old]), f"{NAME} {ACCOUNT}") == [ACCOUNT]
