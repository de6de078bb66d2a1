"""Filling a vault from a prompt: turns, origins, and values that come without their cue."""

import json
from itertools import combinations

import pytest
from holdback import Policy, Rule, Vault, Withheld
from pseudonym_reference import KEY, PARTS, token
from request_shapes import SHAPES, called, model, request, result, system, user
from token_kit import (
    CUED_NAME,
    EMAIL,
    EMAIL_TOKEN,
    NAME,
    NAME_TOKEN,
    POLICY,
    filled,
    policy_with,
    sent_upstream,
)

every_shape = pytest.mark.parametrize("shape", SHAPES)
CHAT = "openai-chat"
CUED_TOKEN = f"holder «{NAME_TOKEN}»"


def forwarded(prompt, policy=POLICY, vault=None):
    return json.loads(sent_upstream(policy, prompt, vault or Vault(KEY)))


def parts_that_restore(prompt) -> list[str]:
    """Each `restore_from` of one part under which the prompt's address comes back."""

    def restores(part):
        vault = Vault(KEY)
        assert EMAIL.encode() not in sent_upstream(policy_with(restore_from=[part]), prompt, vault)
        return POLICY.redact(EMAIL_TOKEN, restore=vault) == EMAIL

    return list(filter(restores, PARTS))


@every_shape
def test_an_earlier_turn_is_unchanged_when_a_later_one_first_gives_a_value_its_cue(shape):
    earlier = [system(f"Greet {NAME}."), user(f"I am {NAME}.")]
    before = sent_upstream(POLICY, request(shape, *earlier), Vault(KEY))
    assert json.loads(before) == request(shape, *earlier)

    def history(name):
        later = [model("Who?"), user(f"holder «{name}»"), model(f"Hi {name}"), user(f"Yes, {name}")]
        return request(shape, *earlier, *later)

    kept = Vault(KEY)
    for vault in (Vault(KEY), kept, kept):
        after = sent_upstream(POLICY, history(NAME), vault)
        assert after.startswith(before.removesuffix(b"]}"))
        assert json.loads(after) == history(NAME_TOKEN)


def test_a_value_is_replaced_in_the_whole_of_its_turn():
    written = f"{NAME}, that is {CUED_NAME}, or {NAME}."
    assert POLICY.redact(written, vault=Vault(KEY)) == written.replace(NAME, NAME_TOKEN)


@every_shape
def test_a_kept_vault_replaces_its_values_where_the_provider_stores_the_history(shape):
    vault = Vault(KEY)
    sent_upstream(POLICY, request(shape, user("Hi"), model("Who?"), user(CUED_NAME)), vault)
    assert forwarded(request(shape, user(NAME)), vault=vault) == request(shape, user(NAME_TOKEN))


def test_a_known_value_is_found_in_any_case_and_comes_back_in_that_case():
    vault = filled(text="holder «Ann Lane»")
    hidden = POLICY.redact("ANN LANE, xann lanex", vault=vault)
    assert "lane" not in hidden.lower()
    assert POLICY.redact(hidden, restore=vault) == "ANN LANE, xann lanex"


def test_a_short_value_is_replaced_only_as_a_whole_word():
    hidden = POLICY.redact("holder «Ann»: Ann's Annual plan", vault=Vault(KEY))
    assert hidden == "holder «{0}»: {0}'s Annual plan".format(token("name", "Ann"))


@pytest.mark.parametrize("written", ["Ann%20Lane", "Ann&#32;Lane", "Ann\\u0020Lane"])
def test_a_known_value_is_found_behind_an_escape(written):
    assert "Lane" not in POLICY.redact(f"Dear {written}", vault=filled(text="holder «Ann Lane»"))


@pytest.mark.parametrize("written", ["Ann Lane Smith", "Ann Lane", "Ann Lane Lane Smith"])
def test_known_values_that_overlap_leave_nothing_in_the_clear(written):
    vault = filled(text="holder «Ann Lane» holder «Lane Smith» holder «Lane»")
    hidden = POLICY.redact(written, vault=vault)
    assert not any(word in hidden for word in written.split())


@every_shape
def test_a_value_that_is_cut_between_two_parts_goes_upstream_in_neither(shape):
    prompt = request(shape, user("Write to ann@ho"))
    [message] = next(reversed(prompt.values()))
    key = "parts" if "parts" in message else "content"
    [part] = (
        message[key] if isinstance(message[key], list) else [{"type": "text", "text": message[key]}]
    )
    message[key] = [part, part | {"text": "me.org now"}]
    body = sent_upstream(POLICY, prompt, Vault(KEY))
    assert not any(piece in body for piece in (b"ann@", b"me.org"))


def test_a_number_in_a_tools_result_becomes_a_string_and_is_known_afterwards():
    policy = Policy(
        [Rule("pin", pattern=r'"pin":\s*(?P<value>[0-9]+)', action="redact", pseudonym=True)]
    )
    prompt = request(CHAT, called({}), result('{"pin": 12345678, "n": 12345678}'), user("12345678"))
    pin = token("pin", "12345678")
    hidden = json.dumps({"pin": pin, "n": pin})
    assert forwarded(prompt, policy) == request(CHAT, called({}), result(hidden), user(pin))


@every_shape
@pytest.mark.parametrize(
    ("messages", "parts"),
    [
        ([system(EMAIL), user("Hi")], ["system"]),
        ([user(EMAIL)], ["user"]),
        ([user("Hi"), model("Yes?"), user(EMAIL)], ["user"]),
        ([user("Hi"), called({}), result(EMAIL)], ["tool"]),
        ([user("Hi"), model(EMAIL), user("So?")], []),
        ([user("Hi"), called({"to": EMAIL}), result("Done.")], []),
        ([system(EMAIL), user(EMAIL)], ["system", "user"]),
    ],
    ids=["system", "user", "later user", "result", "model", "call", "two"],
)
def test_the_origin_of_a_value(shape, messages, parts):
    assert parts_that_restore(request(shape, *messages)) == parts


def _says(role, content):
    return {"messages": [{"role": role, "content": content}]}


@pytest.mark.parametrize(
    ("prompt", "parts"),
    [
        (_says("developer", EMAIL), ["system"]),
        ({"tools": [{"name": "f", "description": EMAIL}]}, ["system"]),
        ({"unknown": {"role": "user", "content": EMAIL}}, ["system"]),
        ({"input": EMAIL}, ["user"]),
        ({"prompt": EMAIL}, ["user"]),
        ({"contents": [{"parts": [{"text": EMAIL}]}]}, ["user"]),
        (_says("function", EMAIL), ["tool"]),
        (_says("tool", json.dumps(_says("user", EMAIL))), ["tool"]),
        (_says("user", [{"type": "tool_result", "content": _says("user", EMAIL)}]), ["tool"]),
        (request("gemini", result(_says("user", EMAIL))), ["tool"]),
        ({"contents": {"role": "user", "parts": {"functionResponse": {"a": EMAIL}}}}, ["tool"]),
        (request("anthropic", called(_says("user", EMAIL))), []),
    ],
    ids=lambda it: json.dumps(it)[:48],
)
def test_the_origin_of_a_value_in_other_places(prompt, parts):
    assert parts_that_restore(prompt) == parts


@pytest.mark.parametrize("parts", [*combinations(PARTS, 2), PARTS], ids=" ".join)
def test_the_models_own_value_is_restored_only_if_every_part_may_be(parts):
    vault = Vault(KEY)
    sent_upstream(policy_with(restore_from=parts), request(CHAT, user("Hi"), model(EMAIL)), vault)
    assert POLICY.redact(EMAIL_TOKEN, restore=vault) == (EMAIL if parts == PARTS else EMAIL_TOKEN)


@every_shape
def test_a_token_that_was_not_restored_goes_back_upstream_as_it_is(shape):
    def history(cued):
        later = [model(CUED_TOKEN), user(CUED_TOKEN), called({"to": CUED_TOKEN})]
        return request(shape, system(cued), user("Who?"), *later)

    vault = Vault(KEY)
    assert forwarded(history(CUED_NAME), vault=vault) == history(CUED_TOKEN)
    assert POLICY.redact(CUED_TOKEN, restore=vault) == CUED_TOKEN


def test_a_prompt_that_is_checked_twice_is_changed_once():
    vault = Vault(KEY)
    once = sent_upstream(POLICY, request(CHAT, user(f"{CUED_NAME} {EMAIL}")), vault)
    assert sent_upstream(POLICY, once, vault) == once


def test_a_known_value_is_not_replaced_in_signed_reasoning():
    def history(name):
        prompt = request("anthropic", user(f"holder «{name}»"), model(name))
        signed = {"type": "thinking", "thinking": f"Perhaps {NAME}.", "signature": "c2ln"}
        prompt["messages"][1]["content"].insert(0, signed)
        return prompt

    assert forwarded(history(NAME)) == history(NAME_TOKEN)


def test_a_value_that_overlaps_another_rules_finding_gets_no_token():
    policy, vault = policy_with(Rule("host", pattern=r"home\.org/\w+", action="redact")), Vault(KEY)
    assert policy.redact(f"{EMAIL}/inbox", vault=vault) == "[REDACTED:email]"
    assert policy.redact(EMAIL_TOKEN, restore=vault) == EMAIL_TOKEN


def test_a_blocking_rule_reads_the_prompt_with_its_values():
    with pytest.raises(Withheld, match="blocked"):
        forwarded(request(CHAT, user(EMAIL)), policy_with(Rule("host", terms=["home.org"])))


def test_a_rule_with_a_mask_gives_a_token_only_with_a_vault():
    policy = policy_with(mask={"keep_last": 4})
    assert policy.redact(EMAIL, vault=Vault(KEY)) == EMAIL_TOKEN
    assert policy.redact(EMAIL) == "********.org"
    assert (
        policy.redact(f"{EMAIL} {EMAIL_TOKEN}", restore=filled(policy)) == f"********.org {EMAIL}"
    )


def test_a_short_value_leaves_the_models_own_words_and_calls_as_they_were():
    later = [model("Also, all is well."), user("So?"), called({"Alarm": "Alto"}), result("Done.")]
    cued = user(f"holder «{token('name', 'Al')}»")
    assert forwarded(request(CHAT, user("holder «Al»"), *later)) == request(CHAT, cued, *later)


def test_a_known_value_does_not_rename_a_tool():
    def prompt(value):
        tools = [{"type": "function", "function": {"name": "lookup"}}]
        return request(CHAT, user(f"holder «{value}»"), called({}), result("1")) | {"tools": tools}

    assert forwarded(prompt("Lookup")) == prompt(token("name", "Lookup"))


@every_shape
def test_a_user_cannot_strike_words_from_the_system_prompt_by_giving_them_a_cue(shape):
    def prompt(value):
        return request(shape, system("Never give a refund."), user(f"holder «{value}»"))

    assert forwarded(prompt("Never give")) == prompt(token("name", "Never give"))
