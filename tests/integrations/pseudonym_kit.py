"""A policy with pseudonyms and `allow_from`, and what every integration must do with it."""

import json
import os
import secrets
import tomllib

import pytest
import wire_streams
from holdback import Policy, Vault
from http_kit import JSON, holdback_serve
from sdk_calls import APIS
from ways_in import httpx2

KEY, KEY_VARIABLE = secrets.token_hex(), "HOLDBACK_PSEUDONYM_KEY"
OWN, OTHER, LABEL = "ann@home.org", "bob@work.org", "[REDACTED:pii.email]"
PHONE, OTHER_PHONE, PHONE_LABEL = "+44 20 7946 0958", "+44 20 7946 0123", "[REDACTED:pii.phone]"
VAULT_VALUES = 10_000
POLICY_FILE = """
packs = ["pii"]
[[override]]
match = "pii.email"
pseudonym = true
restore_to = ["lookup.to"]
[[override]]
match = "pii.phone"
allow_from = ["user"]
"""
POLICY = Policy(packs=["pii"], overrides=tomllib.loads(POLICY_FILE)["override"])


def token(value, scope="", key=KEY):
    made = POLICY.redact(value, vault=Vault(key, scope=scope))
    assert made.startswith("[email_")
    return made


def cut(text):
    return [text[start : start + 3] for start in range(0, len(text), 3)]


def user(content):
    return {"role": "user", "content": content}


def says(upstream, api, text, stream=True):
    if stream:
        upstream.plays(*api.stream(*cut(text)))
    else:
        upstream.plays(api.body(text), headers=JSON)


def serve_with_pseudonyms(folder, upstream, *arguments, policy_file=POLICY_FILE):
    """`holdback serve` with one policy for prompts and answers."""
    environment = os.environ | {KEY_VARIABLE: KEY}
    arguments = ["--input-policy", folder / "policy.toml", *arguments]
    return holdback_serve(folder, upstream, *arguments, policy_file=policy_file, env=environment)


def _tool_turns(format, result):
    """A call of a tool, and its result."""
    if format == "openai-responses":
        return [
            {"type": "function_call", "call_id": "c1", "name": "lookup", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c1", "output": result},
        ]
    if format == "anthropic":
        call = {"type": "tool_use", "id": "c1", "name": "lookup", "input": {}}
        block = {"type": "tool_result", "tool_use_id": "c1", "content": result}
        return [{"role": "assistant", "content": [call]}, user([block])]
    call = {"id": "c1", "type": "function", "function": {"name": "lookup", "arguments": "{}"}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": result},
    ]


streamed_or_not = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])


class Conversations:
    """A subclass gives `gated`: `POLICY` both ways, `KEY`, and the recipient from `x-user`."""

    @pytest.fixture(params=APIS)
    def api(self, request, gated):
        if request.param == "anthropic" and not isinstance(gated.client, httpx2.Client):
            pytest.skip("this Anthropic SDK takes only httpx2 clients")
        yield APIS[request.param]
        gated.client.headers.pop("x-user", None)

    @streamed_or_not
    def test_a_value_comes_back_and_stays_hidden_in_the_next_turn(
        self, upstream, gated, api, stream
    ):
        prompt = [user(f"I am {OWN}")]
        for turn in (1, 3):
            says(upstream, api, f"Not {OTHER}, but {token(OWN)}", stream)
            shown, error = api.ask(gated, stream=stream, prompt=prompt)
            assert (shown, error) == (f"Not {LABEL}, but {OWN}", None)
            sent = upstream.seen[0].body.decode()
            assert (OWN in sent, sent.count(token(OWN))) == (False, turn)
            prompt += [{"role": "assistant", "content": shown}, user(f"Yes, {OWN}")]

    @streamed_or_not
    def test_only_the_named_argument_is_restored(self, upstream, gated, api, stream):
        arguments = {"to": f'"Me" <{token(OWN)}>', "note": token(OWN)}
        if stream:
            call = wire_streams.call(*cut(json.dumps(arguments)))
            upstream.plays(*wire_streams.stream(api.format, call))
        else:
            body = json.loads(wire_streams.body(api.format, "Hm", "Yes", arguments))
            body["created_at"] = 1  # which LiteLLM needs
            upstream.plays(json.dumps(body).encode(), headers=JSON)
        assert api.arguments(gated, stream, [user(OWN)]) == arguments | {"to": f'"Me" <{OWN}>'}

    def test_a_token_of_another_tenant_or_request_is_not_restored(self, upstream, gated, api):
        first, second = token(OWN, "first"), token(OWN, "second")
        says(upstream, api, f"{first} {second}")
        for name, text, expected in [
            ("first", OWN, f"{OWN} {second}"),
            ("second", f"{OWN} {first}", f"{first} {OWN}"),
            ("first", first, f"{first} {second}"),
        ]:
            gated.client.headers["x-user"] = name
            assert api.ask(gated, prompt=[user(text)]) == (expected, None)

    @pytest.mark.parametrize("part", ["system", "tool"])
    def test_only_the_users_own_data_comes_back(self, upstream, gated, api, part):
        data, own = f"{OTHER}, {OTHER_PHONE}", user(f"{OWN}, {PHONE}")
        if part == "system":
            prompt = [{"role": "system", "content": data}, own]
        else:
            prompt = [own, *_tool_turns(api.format, data)]
        says(upstream, api, f"{token(OWN)}, {PHONE}; {token(OTHER)}, {OTHER_PHONE}")
        expected = f"{OWN}, {PHONE}; {token(OTHER)}, {PHONE_LABEL}"
        assert api.ask(gated, prompt=prompt) == (expected, None)
        sent = upstream.seen[0].body.decode()
        assert (token(OTHER) in sent, OTHER in sent) == (True, False)

    @streamed_or_not
    def test_an_allowance_ends_with_its_request(self, upstream, gated, api, stream):
        says(upstream, api, PHONE, stream)
        assert api.ask(gated, stream=stream, prompt=[user(PHONE)]) == (PHONE, None)
        assert api.ask(gated, stream=stream) == (PHONE_LABEL, None)

    def test_a_full_vault_refuses_the_request(self, upstream, gated):
        api, values = APIS["openai-chat"], [f"u{n}@home.org" for n in range(VAULT_VALUES + 1)]
        says(upstream, api, token(values[-2]))
        _, error = api.ask(gated, prompt=[user(" ".join(values))])
        assert (error.status_code, upstream.seen) == (413, [])
        assert b"too_large" in gated.received
        assert api.ask(gated, prompt=[user(" ".join(values[:-1]))]) == (values[-2], None)
