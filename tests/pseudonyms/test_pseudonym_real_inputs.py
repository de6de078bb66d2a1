"""A vault under the built-in rules, in recorded streams and in other servers' dialects."""

import json

import pytest
from holdback import Policy, Vault
from holdback._policy._examples import expand
from pseudonym_reference import KEY
from request_shapes import called, request, result, user
from test_wire_dialects import DIALECTS, PIECES, STOP
from token_kit import EMAIL, EMAIL_TOKEN, POLICY, filled, sent_upstream, streamed
from wire_client import spelled_in
from wire_kit import recordings, run

PACKS = Policy(
    packs=["secrets", "pii", "national_ids"], overrides=[{"match": "*", "pseudonym": True}]
)


@pytest.mark.parametrize("rule", PACKS.rules, ids=lambda rule: rule.id)
def test_each_example_of_a_built_in_rule_comes_back_as_it_was(rule):
    for example in map(expand, rule.must_match):
        vault = Vault(KEY)
        hidden = PACKS.redact(example, vault=vault)
        assert hidden != example
        assert PACKS.redact(hidden, vault=vault) == hidden
        assert PACKS.redact(hidden, restore=vault) == example
        assert streamed(PACKS, hidden, vault) == (example, "released")


def test_a_value_that_is_known_by_its_key_has_one_token_in_a_call_a_result_and_prose():
    def history(password):
        data = {"password": password}
        return request(
            "anthropic", called(data), result(json.dumps(data)), user(f"Is {password} ok")
        )

    password = "Tq7" + "vLm2Xw9Rk4Zp"
    token = PACKS.redact(f"password: {password}", vault=Vault(KEY)).split()[1]
    assert json.loads(sent_upstream(PACKS, history(password), Vault(KEY))) == history(token)


def test_a_vault_changes_nothing_in_a_recording():
    vault = filled()
    for each in recordings():
        plain = run(POLICY, each.format, each.data, **each.options)
        output, reason = run(POLICY, each.format, each.data, restore=vault, **each.options)
        assert reason == plain.reason, each.name
        assert output == plain.output or reason != "released", each.name


SHOWN = (
    *("openai logprobs", "openai refusal", "openai transcript", "legacy completions", "llama.cpp"),
    *("mistral text", "perplexity", "perplexity, a piece behind", "writer", "together"),
    "together, content behind",
)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_dialects_text_and_its_echoes_are_restored_and_nothing_else(dialect):
    data = b"".join(DIALECTS[dialect] + STOP)
    thirds = EMAIL_TOKEN[:4], EMAIL_TOKEN[4:9], EMAIL_TOKEN[9:]
    for piece, third in zip(PIECES[1:4], thirds, strict=True):
        data = data.replace(piece.encode(), third.encode())
    output, reason = run(POLICY, "openai-chat", data, restore=filled())
    assert reason == "released"
    if dialect in SHOWN:
        assert spelled_in("openai-chat", output, f"See {EMAIL}")
        assert not spelled_in("openai-chat", output, EMAIL_TOKEN)
    else:
        assert output == data
