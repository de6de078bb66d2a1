"""Pseudonyms in `holdback serve`: its key, its workers, and an agent's whole conversation."""

import hmac
import json
import re
import secrets
import signal

import pytest
import wire_streams
from click.testing import CliRunner
from holdback._cli import main
from http_kit import JSON, SSE, Upstream, holdback_serve, serving, wait_until
from http_kit import POLICY_FILE as PLAIN_FILE
from pseudonym_kit import (
    KEY,
    KEY_VARIABLE,
    OTHER,
    OWN,
    POLICY_FILE,
    cut,
    says,
    serve_with_pseudonyms,
    token,
    user,
)
from sdk_calls import APIS, anthropic, anthropic_client
from ways_in import client_of

pytest.importorskip("opentelemetry.exporter.prometheus")

API, NEW = APIS["openai-chat"], "ann@new.org"
FRESH = {"connection": "close"}  # so that any worker may answer


class StrictModel(Upstream):
    """As Anthropic does, it signs its reasoning and all that came before, and checks on return.

    It also refuses a request that does not begin with the bytes of the last one, or whose last
    turn of its own is not as it wrote it.
    """

    def __init__(self):
        super().__init__()
        self._secret = secrets.token_bytes()
        self._history, self._last_turn, self.verified = b"", None, 0

    def _signature(self, request, position, thinking):
        signed = [request["system"], request["tools"], request["messages"][:position], thinking]
        return hmac.digest(self._secret, json.dumps(signed).encode(), "sha256").hex()

    def _flaw(self, body, request):
        for position, message in enumerate(request["messages"]):
            if message["role"] == "assistant":
                block = message["content"][0]
                if block["signature"] != self._signature(request, position, block["thinking"]):
                    return "wrong signature"
                self.verified += 1
        if not _messages_of(body).startswith(self._history):
            return "the history has changed"
        if self._last_turn and request["messages"][-2]["content"] != self._last_turn:
            return "the last turn has changed"
        return None

    def _answer(self, body, request):
        tokens = re.findall(r"\[email_\w+\]", json.dumps(request["messages"]))
        thinking = wire_streams.thought(*cut(f"I know of {', '.join(dict.fromkeys(tokens))}."))
        text = wire_streams.text(*cut(f"This is about {tokens[-1]}."))
        call = wire_streams.call(*cut(json.dumps({"to": tokens[-1], "note": tokens[0]})))
        is_result = isinstance(request["messages"][-1]["content"], list)
        steps = [thinking, text] if is_result else [thinking, text, call]
        events = wire_streams.stream("anthropic", *steps)
        signature = self._signature(request, len(request["messages"]), thinking.whole)
        delta = {"type": "signature_delta", "signature": signature}
        signing = wire_streams.typed("content_block_delta", index=0, delta=delta)
        events.insert(2 + len(thinking.pieces), signing)
        self._history = _messages_of(body)
        self._last_turn = [
            {"type": "thinking", "thinking": thinking.whole, "signature": signature},
            {"type": "text", "text": text.whole},
            {
                "type": "tool_use",
                "id": "toolu_2",
                "name": "lookup",
                "input": json.loads(call.whole),
            },
        ][: len(steps)]
        return events

    async def _play(self, send, departure):
        body = self.seen[-1].body
        if flaw := self._flaw(body, request := json.loads(body)):
            error = json.dumps({"type": "error", "error": {"message": flaw}}).encode()
            self.script, self.status, self.headers = [error], 400, JSON
        else:
            self.script, self.status, self.headers = self._answer(body, request), 200, SSE
        await super()._play(send, departure)


def _messages_of(body):
    """The bytes of the list of messages, without its closing bracket."""
    text = body.decode().partition('"messages":')[2].lstrip()
    return text[: json.JSONDecoder().raw_decode(text)[1] - 1].encode()


def result(text):
    return user([{"type": "tool_result", "tool_use_id": "toolu_2", "content": text}])


def test_five_turns_of_an_agent_reach_the_model_unchanged(tmp_path):
    model, messages, answers = StrictModel(), [], []
    options = ["--workers", 2, "--recipient-header", "x-user"]
    tool = {
        "name": "lookup",
        "description": "Ask help@shop.org",
        "input_schema": {"type": "object"},
    }
    request = {
        "model": "claude",
        "max_tokens": 9,
        "system": "You are desk@shop.org",
        "tools": [tool],
    }

    def reply_to(messages):
        headers = FRESH | {"x-user": "ann"}
        with sdk.messages.stream(**request, messages=messages, extra_headers=headers) as events:
            return [
                block.to_dict(exclude_none=True) for block in events.get_final_message().content
            ]

    with (
        serving(model, lifespan="off") as url,
        serve_with_pseudonyms(tmp_path, url, *options) as proxy,
        client_of(proxy.url) as client,
    ):
        sdk = anthropic_client(client)
        for turn in [
            user(f"Grüße! I am {OWN}"),
            result(json.dumps({"email": OWN, "manager": OTHER})),
            user(f"Change {OWN} to {NEW}"),
            result(f"It is now {NEW}"),
            user(f"Tell {OTHER}"),
        ]:
            messages.append(turn)
            answers.append(reply_to(messages))
            messages.append({"role": "assistant", "content": answers[-1]})
        assert model.verified == 1 + 2 + 3 + 4
        with pytest.raises(anthropic.BadRequestError, match="wrong signature"):
            reply_to([user(f"I am {OWN}"), *messages[1:], result("Done")])

    own, other, new = (token(value, "ann") for value in (OWN, OTHER, NEW))
    assert not [seen for seen in model.seen if b"@" in seen.body]
    assert answers[-1][0]["thinking"] == f"I know of {own}, {other}, {new}."
    shown = [OWN, other, NEW, NEW, OTHER]  # the manager's, only once the user has typed it
    assert [answer[1]["text"] for answer in answers] == [f"This is about {it}." for it in shown]
    assert [answer[2]["input"] for answer in answers[::2]] == [
        {"to": value, "note": own} for value in (OWN, NEW, OTHER)
    ]


def test_every_worker_has_the_key_for_pseudonyms_that_a_reload_brings(tmp_path, upstream):
    audit = tmp_path / "audit.jsonl"
    options = ["--workers", 2, "--audit", audit]
    with (
        serve_with_pseudonyms(tmp_path, upstream.url, *options, policy_file=PLAIN_FILE) as proxy,
        client_of(proxy.url) as client,
    ):
        client.client.headers.update(FRESH)
        says(upstream, API, token(OWN))
        assert API.ask(client, prompt=[user(OWN)]) == (token(OWN), None)
        (tmp_path / "policy.toml").write_text(POLICY_FILE)
        proxy.process.send_signal(signal.SIGHUP)
        wait_until(lambda: proxy.log.count("reloaded the policy") == 2)
        assert {API.ask(client, prompt=[user(OWN)]) for _ in range(16)} == {(OWN, None)}
    assert not [private for private in (KEY, OWN) if private in proxy.log + audit.read_text()]


def test_a_reload_that_needs_a_missing_key_is_refused(tmp_path, upstream, monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    with holdback_serve(
        tmp_path, upstream.url, "--input-policy", tmp_path / "policy.toml"
    ) as proxy:
        (tmp_path / "policy.toml").write_text(POLICY_FILE)
        proxy.process.send_signal(signal.SIGHUP)
        wait_until(lambda: re.search(f"keeping the old policy.*{KEY_VARIABLE}", proxy.log))


@pytest.mark.parametrize(
    ("key", "option", "message"),
    [
        (None, "--input-policy", f"so set {KEY_VARIABLE}"),
        ("", "--input-policy", f"so set {KEY_VARIABLE}"),
        ("hunter2", "--input-policy", f"{KEY_VARIABLE} is too short"),
        (None, "--policy", "--policy has pseudonyms"),
        (KEY, "--policy", "as --input-policy"),
        (KEY, None, f"{KEY_VARIABLE} is set"),
    ],
    ids=["no key", "empty", "short", "answers only", "answers only, with a key", "only a key"],
)
def test_a_mistake_is_one_message(tmp_path, upstream, key, option, message):
    (policy := tmp_path / "policy.toml").write_text(POLICY_FILE)
    # The port is taken, so that a server that misses the mistake does not run on.
    arguments = ["serve", "--upstream", upstream.url, "--port", upstream.url.rpartition(":")[2]]
    arguments += [option, str(policy)] if option else []
    outcome = CliRunner().invoke(main, arguments, env={KEY_VARIABLE: key})
    assert (outcome.exit_code, message in outcome.output) == (2, True)
    assert not key or key not in outcome.output
