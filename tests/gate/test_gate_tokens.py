"""`gate.check(vault=)`, and scanners that make tokens."""

import dataclasses
import json

import pytest
from gate_kit import (
    STOP,
    Script,
    audited,
    chat,
    is_idle,
    on_both_loops,
    read_events,
    read_text,
    tool_call,
)
from holdback import Gate, Limits, Policy, Rule, Scanner, Vault, Verdict, Withheld
from holdback._gate.values import identify
from vault_kit import ADDRESS, KEY, POLICY, TOKEN, UNITS, filled, finding, in_unit, watching

NAMES = finding("Ann|Zoë", pseudonym=True)


def kinds(text):
    """With each token's hash left out."""
    return TOKEN.sub(lambda token: token[0][:-12] + "]", text)


async def check_prompt(gate, vault, *messages):
    body = {"messages": [{"role": role, "content": content} for role, content in messages]}
    who = identify(None, None, None)
    checked = await gate._check_body(json.dumps(body).encode(), "prompt", who, vault)
    return [message["content"] for message in json.loads(checked)["messages"]]


@pytest.mark.parametrize("unit", UNITS)
@on_both_loops
async def test_check_makes_the_tokens_that_redact_makes(unit):
    gate, records = audited(POLICY, **in_unit(unit))
    vault, prompt = Vault(KEY), f"Café → {ADDRESS}, I said {ADDRESS}."
    checked = await gate.check(prompt, vault=vault)
    assert checked == prompt.replace(ADDRESS, filled()[1])
    assert POLICY.redact(checked, restore=vault) == prompt
    assert (records[0]["kind"], records[0]["findings"]) == ("check", {"email": 2})
    assert await gate.check(prompt) == prompt.replace(ADDRESS, "[REDACTED:email]")
    assert is_idle(gate)


@pytest.mark.parametrize(
    "text",
    ["", " ", "\ufeffHi\r\n", '{"a": "\\u0041"}', "{broken", "\ud83d", "\ud83d\ude00", "a\0b"],
    ids=ascii,
)
@on_both_loops
async def test_a_vault_changes_nothing_for_a_text_without_values(text):
    async def result(**options):
        try:
            return await gate.check(text, **options)
        except Withheld as withheld:
            return withheld.reason

    gate, records = audited(POLICY)
    assert await result(vault=Vault(KEY)) == await result()
    assert len(records) == 2


@on_both_loops
async def test_a_text_is_not_bound_by_the_limit_on_events():
    gate = Gate(POLICY, limits=Limits(max_event_bytes=100))
    checked = await gate.check("and so on " * 50 + ADDRESS, vault=Vault(KEY))
    assert checked == "and so on " * 50 + filled()[1]


@on_both_loops
async def test_a_blocking_rule_still_blocks():
    with pytest.raises(Withheld, match="blocked"):
        await Gate(POLICY).check(f"{ADDRESS} CASE-123456", vault=Vault(KEY))


@on_both_loops
async def test_a_scanners_spans_become_tokens_and_come_back():
    seen, vault = [], Vault(KEY)
    gate, records = audited(POLICY, unit="sentence", scanners=[NAMES, watching(seen)])
    prompt = f"Zoë → Ann at {ADDRESS}. Ann!"
    checked = await gate.check(prompt, vault=vault)
    assert kinds(checked) == "[person] → [person] at [email]. [person]!"
    zoe, ann, _, again = TOKEN.findall(checked)
    assert zoe != ann == again
    assert [candidate.text for candidate in seen] == [checked]
    assert records[0]["findings"] == {"email": 1, "scanner:person": 3}
    assert await read_text(gate.text(Script(*checked, STOP), restore=vault)) == (prompt, None)
    assert await gate.check("Ann") == "[REDACTED:person]"


@on_both_loops
async def test_only_a_pseudonym_scanner_makes_tokens():
    vault = Vault(KEY)
    gate = Gate(POLICY, unit="answer", scanners=[finding("Ann")])
    assert await gate.check("Hi Ann", vault=vault) == "Hi [REDACTED:person]"
    assert vault.is_empty


@pytest.mark.parametrize(
    ("scanners", "expected"),
    [
        ([finding("Ann", "[REDACTED:first_name]", pseudonym=True)], "[first_name][email]Lee"),
        ([finding("Ann.*Lee", pseudonym=True)], "[person][email][person]"),
        ([finding("email", pseudonym=True)], "Ann[email]Lee"),
        ([NAMES, finding(".+", name="rest", pseudonym=True)], "[person][email][rest]"),
        ([NAMES, NAMES], "[person][email]Lee"),
        (
            [finding("A", pseudonym=True), finding(r".*\]nn", name="rest", pseudonym=True)],
            "[person][rest][email]Lee",
        ),
        ([finding("A|nn", pseudonym=True)], "[person][person][email]Lee"),
    ],
    ids=["kind", "across", "inside", "over another's", "twice", "beside another's", "touching"],
)
@on_both_loops
async def test_a_token_is_never_replaced_again(scanners, expected):
    gate, vault = Gate(POLICY, unit="answer", scanners=scanners), Vault(KEY)
    policy = Policy([dataclasses.replace(POLICY.rules[0], pattern=r"ann@home\.test")])
    checked = await gate.derive(policy=policy).check(f"Ann{ADDRESS}Lee", vault=vault)
    assert kinds(checked) == expected
    apart = checked.replace("[", " [").replace("]", "] ")  # a short value comes back only as a word
    assert policy.redact(apart, restore=vault).replace(" ", "") == f"Ann{ADDRESS}Lee"


@on_both_loops
async def test_a_plain_scanner_spares_the_tokens_of_a_prompt():
    gate = Gate(POLICY, unit="answer", scanners=[NAMES, finding(".+", "X")])
    assert (
        kinds(await gate.check(f"Hi Ann at {ADDRESS} ok", vault=Vault(KEY))) == "X[person]X[email]X"
    )


@on_both_loops
async def test_a_span_with_jsons_punctuation_gets_the_usual_replacement():
    gate = Gate(POLICY, unit="answer", scanners=[finding("Ann.*Lee", pseudonym=True)])
    assert await gate.check('["Ann", "Lee"]', vault=Vault(KEY)) == await gate.check(
        '["Ann", "Lee"]'
    )


@on_both_loops
async def test_spans_that_overlap_become_one_token():
    scanner = Scanner(lambda _: Verdict.redact([(7, 14), (3, 10)]), name="person", pseudonym=True)
    gate, vault = Gate(POLICY, unit="answer", scanners=[scanner]), Vault(KEY)
    checked = await gate.check("Hi Ann Mae Lee.", vault=vault)
    assert kinds(checked) == "Hi [person]."
    assert POLICY.redact(checked, restore=vault) == "Hi Ann Mae Lee."


@pytest.mark.parametrize(("restore_to", "to"), [([], None), (["send.to"], "Ann\nLee")])
@on_both_loops
async def test_restore_to(restore_to, to):
    scanner = finding("Ann\nLee", pseudonym=True, restore_to=restore_to)
    gate, vault = Gate(POLICY, unit="answer", scanners=[scanner]), Vault(KEY)
    token = await gate.check("Ann\nLee", vault=vault)
    assert TOKEN.fullmatch(token)
    events = chat(tool_call(json.dumps({"to": token, "body": token})), finish="tool_calls")
    events = await read_events(gate.text(Script(*events), "openai-chat", restore=vault))
    (arguments,) = [event.text for event in events if event.kind == "tool_call"]
    assert json.loads(arguments) == {"to": to or token, "body": token}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "[person] Ann"),
        ({"restore_from": ["system"]}, "Zoë [person]"),
        ({"restore_from": ["system", "user"]}, "Zoë Ann"),
    ],
)
@on_both_loops
async def test_restore_from(options, expected):
    scanner = finding("Ann|Zoë", pseudonym=True, **options)
    gate, vault = Gate(POLICY, unit="answer", scanners=[scanner]), Vault(KEY)
    tokens = await check_prompt(gate, vault, ("system", "Zoë"), ("user", "Ann"))
    assert kinds(" ".join(tokens)) == "[person] [person]"
    assert kinds(POLICY.redact(" ".join(tokens), restore=vault)) == expected


@on_both_loops
async def test_a_name_that_a_scanner_found_once_is_replaced_in_later_turns():
    scanner = finding("(?<=I am )Annabel", pseudonym=True)
    gate = Gate(POLICY, unit="answer", scanners=[scanner])
    turns = ("user", "I am Annabel"), ("assistant", "Hello Annabel"), ("user", "Annabel, yes")
    checked = await check_prompt(gate, Vault(KEY), *turns)
    assert [*map(kinds, checked)] == ["I am [person]", "Hello [person]", "[person], yes"]


@on_both_loops
async def test_a_full_vault_refuses_the_text():
    gate, records = audited(POLICY, unit="answer", scanners=[finding("[0-9]+", pseudonym=True)])
    with pytest.raises(Withheld, match="too_large"):
        await gate.check(" ".join(map(str, range(10_001))), vault=Vault(KEY))
    assert (records[0]["reason"], records[0]["bytes_released"]) == ("too_large", 0)
    assert is_idle(gate)


def test_which_gates_make_tokens():
    plain = Policy([Rule("name", terms=["Ann"], action="redact")])
    assert Gate(POLICY)._makes_tokens
    assert Gate(plain, unit="answer", scanners=[NAMES])._makes_tokens
    assert not Gate(plain, unit="answer", scanners=[finding("Ann")])._makes_tokens
    assert not Gate(POLICY).derive(policy=plain)._makes_tokens


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"pseudonym": "false"}, TypeError, "pseudonym must be True or False"),
        ({"pseudonym": True, "when": "final"}, ValueError, "needs when='blocking'"),
        ({"restore_to": ["send"]}, ValueError, "add pseudonym=True"),
        ({"restore_from": ["tool"]}, ValueError, "add pseudonym=True"),
        ({"pseudonym": True, "restore_to": "send"}, ValueError, "restore_to must be a list"),
        ({"pseudonym": True, "restore_from": [1]}, ValueError, "restore_from must be a string"),
        ({"pseudonym": True, "restore_to": ["a"], "restore_from": []}, ValueError, "is empty"),
        ({"pseudonym": True, "restore_from": ["users"]}, ValueError, "system, user or tool"),
        ({"pseudonym": True, "restore_to": [""]}, ValueError, "restore_to"),
    ],
)
def test_a_scanner_names_its_mistakes(options, error, message):
    with pytest.raises(error, match=message):
        finding("Ann", **options)
