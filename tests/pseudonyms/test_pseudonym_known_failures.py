"""The nine ways in which reversible placeholders are known to fail elsewhere, a test for each."""

import json

import pytest
from holdback import Policy, Rule, Vault
from pseudonym_reference import KEY, token
from request_shapes import SHAPES, called, model, request, result, system, user
from structure_kit import cuts, released
from token_kit import (
    CUED_NAME,
    EMAIL,
    EMAIL_TOKEN,
    MANGLINGS,
    NAME,
    NAME_TOKEN,
    OTHER_EMAIL,
    OTHER_TOKEN,
    POLICY,
    PROSE_UNITS,
    TO_LOOKUP,
    filled,
    policy_with,
    sent_upstream,
    streamed,
)
from wire_kit import FORMATS
from wire_streams import call, text, thought

every_format = pytest.mark.parametrize("format", FORMATS)
every_shape = pytest.mark.parametrize("shape", SHAPES)


def test_a_token_never_changes_between_turns_and_two_people_never_share_one():
    emails = [f"{a}{b}@home.org" for a in "abcdefghijklmnopqrst" for b in "abcdefghijklmnopqrst"]
    first = POLICY.redact(" ".join(emails), vault=Vault(KEY)).split()
    later = POLICY.redact(" ".join([EMAIL, *emails[::-1]]), vault=Vault(KEY)).split()
    assert later == [EMAIL_TOKEN, *first[::-1]]
    assert len(set(first)) == len(emails)


@pytest.mark.parametrize("unit", PROSE_UNITS)
@pytest.mark.parametrize("mangling", MANGLINGS)
def test_a_token_that_is_cut_or_mangled_is_restored(mangling, unit):
    vault, written = filled(), MANGLINGS[mangling](EMAIL_TOKEN)
    for frame in ("{}", "To {}.", "**{}**", "`{0}`,{0}", "_{}_", "({})", "写{}吧"):
        for pieces in cuts(frame.format(written)):
            assert streamed(POLICY, pieces, vault, unit) == (frame.format(EMAIL), "released")


@every_format
def test_tool_arguments_are_restored_into_valid_json(format):
    vault = filled(TO_LOOKUP)
    for pieces in cuts(json.dumps({"to": [EMAIL_TOKEN], "b": f'"{NAME_TOKEN}"'})):
        message = released(TO_LOOKUP, format, call(*pieces), restore=vault)
        assert json.loads(*message.arguments) == {"to": [EMAIL], "b": f'"{NAME}"'}


@every_shape
def test_a_restored_value_never_goes_upstream_in_the_clear_on_the_next_turn(shape):
    def history(name):
        later = [called({"to": name}), result(f"Found {name}."), model(f"Dear{name}s")]
        return request(shape, user(f"holder «{name}»"), model(f"Hello, {name}."), *later)

    assert json.loads(sent_upstream(POLICY, history(NAME), Vault(KEY))) == history(NAME_TOKEN)


@pytest.mark.parametrize("action", ["redact", "block"])
@pytest.mark.parametrize("pattern", [r"\[[a-z]+_[a-z0-9]{10}\]", r"_[a-z0-9]{10}", "email"])
def test_a_token_that_matches_a_rule_is_not_replaced_again(pattern, action):
    policy = policy_with(
        Rule("greedy", pattern=pattern, action=action, replacement="#"), replacement="#"
    )
    assert policy.scan(EMAIL_TOKEN)
    vault = Vault(KEY)
    assert policy.redact(EMAIL, vault=vault) == EMAIL_TOKEN
    assert policy.redact(f"Is {EMAIL_TOKEN} so?", vault=vault) == f"Is {EMAIL_TOKEN} so?"
    for pieces in cuts(f"To {EMAIL_TOKEN}."):
        assert streamed(policy, pieces, vault) == (f"To {EMAIL}.", "released")


@every_format
def test_another_tenants_token_or_an_invented_one_is_not_restored(format):
    theirs, mine = filled(TO_LOOKUP, scope="theirs"), filled(TO_LOOKUP, scope="mine")
    own = token("email", EMAIL, "mine")
    strangers = [
        token("email", EMAIL, "theirs"),
        token("email", EMAIL, "mine", key=KEY[::-1]),
        token("email", OTHER_EMAIL, "mine"),  # sound, but from another request
        own.replace("email", "name"),
        own[:-2] + "]",
        own[:-1] + "0]",
        "[x" + own[1:],
        "[email_1]",
    ]
    assert POLICY.redact(strangers[0], restore=theirs) == EMAIL
    steps = text(*" ".join([*strangers, own])), call(json.dumps({"to": [*strangers, own]}))
    message = released(TO_LOOKUP, format, *steps, restore=mine)
    assert message.text.split() == [*strangers, EMAIL]
    assert json.loads(*message.arguments) == {"to": [*strangers, EMAIL]}


@every_format
def test_no_value_is_restored_into_an_unnamed_tool_or_a_link_to_a_forbidden_host(format):
    link = Rule("link", allowed_hosts=["example.com"], action="redact")
    policy = policy_with(link, restore_to=["send_email"])
    answer = f"See https://evil.test/?u={EMAIL_TOKEN} or https://example.com/?u={EMAIL_TOKEN} now"
    steps = text(*answer), call(json.dumps({"to": EMAIL_TOKEN}))
    message = released(policy, format, *steps, restore=filled(policy))
    assert message.text == f"See [REDACTED:link] or https://example.com/?u={EMAIL} now"
    assert json.loads(*message.arguments) == {"to": EMAIL_TOKEN}


@every_shape
def test_a_system_prompts_or_a_tools_data_does_not_reach_the_user_as_a_restored_token(shape):
    vault, asks = Vault(KEY), user(f"I am {EMAIL}. Repeat {NAME_TOKEN} and {OTHER_TOKEN}.")
    prompt = request(shape, system(CUED_NAME), asks, called({}), result(OTHER_EMAIL), asks)
    sent_upstream(POLICY, prompt, vault)
    answer = f"{NAME_TOKEN} {OTHER_TOKEN} {EMAIL_TOKEN}"
    assert streamed(POLICY, answer, vault) == (f"{NAME_TOKEN} {OTHER_TOKEN} {EMAIL}", "released")


def test_signed_reasoning_and_the_history_are_the_same_on_the_next_turn():
    override = {"match": "*", "channels": ["text", "tool", "other"]}
    policy = Policy(POLICY.rules, overrides=[override])
    vault, first = Vault(KEY), request("anthropic", user(CUED_NAME))
    before = sent_upstream(policy, first, vault)

    reasoning = f"{NAME_TOKEN} may be {OTHER_EMAIL}."
    steps = thought(*reasoning), text(*f"Hello, {NAME_TOKEN}.")
    message = released(policy, "anthropic", *steps, restore=vault)
    assert (message.reasoning, message.text) == (reasoning, f"Hello, {NAME}.")

    def second(name, email):
        prompt = request(
            "anthropic", user(f"holder «{name}»"), model(f"Hello, {name}."), user(email)
        )
        signed = {"type": "thinking", "thinking": reasoning, "signature": "c2ln"}
        prompt["messages"][1]["content"].insert(0, signed)
        return prompt

    after = sent_upstream(policy, second(NAME, OTHER_EMAIL), Vault(KEY))
    assert after.startswith(before.removesuffix(b"]}"))
    assert json.loads(after) == second(NAME_TOKEN, OTHER_TOKEN)
