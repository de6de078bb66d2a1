import dataclasses

import pytest
from gate_kit import (
    POLICY,
    STOP,
    WHO,
    Script,
    audited,
    chat,
    content,
    is_idle,
    on_both_loops,
    read_text,
    read_wire,
    tool_call,
)
from holdback import Gate, Scanner, Verdict, Withheld


class Permission:
    """Granted for the first `times` questions."""

    def __init__(self, times=1000):
        self.times = times
        self.scopes = []

    def __call__(self, scope):
        self.scopes.append(scope)
        return len(self.scopes) <= self.times


@pytest.mark.parametrize("when", ["blocking", "parallel", "final"])
@pytest.mark.parametrize("wire", [False, True])
@on_both_loops
async def test_permission_withdrawn_during_inspection_sends_nothing(wire, when):
    permission = Permission()

    async def withdraw(candidate):
        permission.times = 0
        return Verdict.allow()

    scanners = [Scanner(withdraw, when=when)]
    gate, records = audited(unit="answer", authorize=permission, scanners=scanners)
    if wire:
        sent = await read_wire(gate.wire(Script(*chat("Hello.")), "openai-chat", **WHO))
        assert b"Hello" not in sent
        assert b"unauthorized" in sent
    else:
        sent, error = await read_text(gate.text(Script("Hello.", STOP), **WHO))
        assert (sent, error.reason, error.retract) == ("", "unauthorized", False)
    assert (records[0]["reason"], records[0]["bytes_released"] if not wire else 0) == (
        "unauthorized",
        0,
    )
    assert records[0]["result"] is None
    assert is_idle(gate)


@pytest.mark.parametrize(
    ("unit", "deltas", "questions"),
    [
        ("answer", ["One. ", "Two. ", "Three."], 2),
        ("prefix", ["One. ", "Two. ", "Three."], 3),
        ("sentence", ["One. ", "Two. ", "Three."], 4),  # the last sentence, then the ending
        ("record", ['{"a":1}\n{"a"', ':2}\n{"a":3}\n'], 5),
    ],
)
@on_both_loops
async def test_when_the_authorizer_is_asked(unit, deltas, questions):
    permission = Permission()
    gate = Gate(POLICY, unit=unit, authorize=permission)
    attempt = gate.text(Script(*deltas, STOP), context={"role": "admin"}, **WHO)
    assert await read_text(attempt) == ("".join(deltas), None)
    assert len(permission.scopes) == questions
    for scope in permission.scopes:
        assert dataclasses.astuple(scope) == (attempt.id, "u1", "portal", {"role": "admin"})
    with pytest.raises(dataclasses.FrozenInstanceError):
        scope.recipient = "u2"


@on_both_loops
async def test_each_record_and_tool_call_needs_permission():
    gate = Gate(POLICY, unit="record", authorize=Permission(times=2))
    sent, error = await read_text(gate.text(Script('{"a":1}\n{"a":2}\n', STOP)))
    assert (sent.strip(), error.reason) == ('{"a":1}', "unauthorized")

    gate = Gate(POLICY, authorize=Permission(times=2))
    events = chat("Sending. ", tool_call('{"to":"x"}'), finish="tool_calls")
    sent = await read_wire(gate.wire(Script(*events), "openai-chat"))
    assert content(sent) == "Sending. "
    assert b"call_1" not in sent


@on_both_loops
async def test_the_last_release_needs_permission():
    gate = Gate(POLICY, authorize=Permission(times=2))
    sent, error = await read_text(gate.text(Script("See ", "CASE-1", STOP)))
    assert (sent, error.reason) == ("See ", "unauthorized")

    gate = Gate(POLICY, authorize=Permission(times=2))
    sent = await read_wire(gate.wire(Script(*chat("See ", "CASE-1")), "openai-chat"))
    assert content(sent) == "See "


@pytest.mark.parametrize("answer", [1, "yes", None, [True], RuntimeError()])
@on_both_loops
async def test_only_true_authorizes(answer):
    async def authorize(scope):
        if isinstance(answer, Exception):
            raise answer
        return answer

    with pytest.raises(Withheld, match="unauthorized"):
        await Gate(POLICY, authorize=authorize).check("Hello.")


@on_both_loops
async def test_reasoning_does_not_use_up_the_check_before_the_first_text():
    gate = Gate(POLICY, authorize=Permission(times=2))  # admission, then the reasoning
    events = chat({"reasoning_content": "Hmm. "}, "The answer ", "is ", "long.")
    sent, error = await read_text(gate.text(Script(*events), "openai-chat"))
    assert (sent, error.reason) == ("", "unauthorized")
