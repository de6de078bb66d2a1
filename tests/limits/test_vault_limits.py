"""Exactly at a vault's limits passes, and what a stream holds does not grow with its length."""

import json

import pytest
from holdback import Limits, Policy, Rule, TextGuard, _core
from oversteps import MIB
from past_vault_limits import POLICY, holding, new_vault, numbered, pushed, redacted

MAX_VALUES, MAX_BYTES, MAX_RESTORED = 10_000, MIB, 32 * MIB


def session(policy, unit, vault, **keys):
    options = _core.Options(policy._compiled, unit=unit, limits=Limits())
    return _core.Session(options, vault=vault, **keys)


def test_a_vault_takes_10_000_values_and_restores_each():
    vault, text = new_vault(), numbered(MAX_VALUES)
    hidden = POLICY.redact(text, vault=vault)
    assert len(set(hidden.split()) - set(text.split())) == MAX_VALUES
    assert POLICY.redact(hidden, restore=vault) == text
    assert redacted("#999999", vault=vault) == "too_large"
    assert POLICY.redact(text, vault=vault) == hidden


def test_a_value_that_repeats_counts_once():
    assert redacted("#123456 " * 2 * MAX_VALUES, vault=new_vault()) == "released"


@pytest.mark.parametrize(("more", "reason"), [("", "released"), ("0", "too_large")])
def test_a_vault_takes_1_mib_of_utf_8(more, reason):
    policy = Policy([Rule("id", pattern="[é0-9]+", action="redact", pseudonym=True)])
    values = [f"{number:04}" + "é" * 510 for number in range(MAX_BYTES // 1024)]
    prompt = session(policy, "answer", new_vault(), document="text")
    prompt.push((" ".join(values) + more).encode())
    prompt.finish()
    assert prompt.reason == reason


@pytest.mark.parametrize(("more", "reason"), [(0, "released"), (1, "too_large")])
def test_nothing_leaves_of_a_request_that_overfills_its_vault(more, reason):
    messages = [{"role": "user", "content": it} for it in numbered(MAX_VALUES + more).split()]
    prompt = session(POLICY, "answer", new_vault(), document="prompt")
    sent = prompt.push(json.dumps({"messages": messages}).encode()) + prompt.finish()
    assert (prompt.reason, sent.count(b"#[id_"), sent.count(b"#0")) == (
        reason,
        0 if more else MAX_VALUES,
        0,
    )


@pytest.mark.parametrize(("more", "reason"), [(0, "released"), (1, "too_large")])
def test_a_response_restores_32_mib(more, reason):
    vault, token = holding("a" + "0" * (MIB // 16 - 1))
    tokens = [token] * (MAX_RESTORED // (MIB // 16)) + [POLICY.redact("#1", vault=vault)] * more
    assert pushed(TextGuard(POLICY, restore=vault), tokens) == reason
    assert redacted("".join(tokens), restore=vault) == reason


@pytest.mark.parametrize("unit", ["prefix", "sentence"])
@pytest.mark.parametrize("piece", ["{} ", "{:.10}", "[", "\\", "%5B", "id_"])
def test_what_a_stream_holds_does_not_grow(unit, piece):
    vault, token = holding("123456")
    policy = Policy([*POLICY.rules, Rule("case", pattern="CASE-[0-9]{6}")])
    stream, held = session(policy, unit, vault), []
    for _ in range(100):
        stream.push(piece.format(token) * 500)
        held.append(stream.held_bytes)
    assert stream.reason is None
    assert max(held[50:]) <= max(held[:10]) + 1024
