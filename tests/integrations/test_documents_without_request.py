"""Outside the HTTP integrations there is no request, and `documents_from` is an error."""

import asyncio

import pytest
from document_kit import POLICY
from holdback import Gate, Policy, Rule, TextGuard, Vault, WireGuard

CALLS = {
    "text": lambda gate: gate.text(source),
    "text of a format": lambda gate: gate.text(source, "openai-chat"),
    "wire": lambda gate: gate.wire(source, "openai-chat"),
    "check": lambda gate: asyncio.run(gate.check("Hello")),
    "check of nothing": lambda gate: asyncio.run(gate.check("")),
    "check with a vault": lambda gate: asyncio.run(gate.check("Hello", vault=Vault(b"k" * 16))),
    "replay": lambda gate: asyncio.run(gate.replay("0" * 32, recipient="ann")),
}


async def source():
    yield b""


@pytest.mark.parametrize("shadow", [False, True])
@pytest.mark.parametrize("call", CALLS)
def test_a_gate_raises_at_the_call(call, shadow):
    records = []
    gate = Gate(POLICY, shadow=shadow, audit=records.append)
    for each in (gate, gate.derive(policy=Policy.default().extend(POLICY.rules))):
        with pytest.raises(ValueError, match="documents_from"):
            CALLS[call](each)
    assert (records, gate.open_streams) == ([], 0)


def test_a_guard_cannot_be_made():
    with pytest.raises(ValueError, match="documents_from"):
        TextGuard(POLICY)
    with pytest.raises(ValueError, match="documents_from"):
        WireGuard(POLICY, "openai-chat")


def test_a_disabled_rule_needs_no_request():
    policy = Policy(
        [*POLICY.rules, Rule("word", terms=["walrus"])],
        overrides=[{"match": name, "enabled": False} for name in ("system", "user", "tool")],
    )
    assert asyncio.run(Gate(policy).check("Hello")) == "Hello"
