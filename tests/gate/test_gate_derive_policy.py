"""`derive(policy=...)`, which a gateway calls for every request."""

import gc
import weakref

import pytest
from gate_kit import POLICY, STOP, WHO, Script, audited, on_both_loops, read_text
from holdback import Gate, Policy, Rule, _core
from vault_kit import watching

MINE = POLICY.extend([Rule("mine", terms=["Kestrel"], action="redact")])


@on_both_loops
async def test_only_the_policy_changes():
    seen = []
    base, records = audited(unit="sentence", sentence_boundary=";", scanners=[watching(seen)])
    assert await base.check("Kestrel") == "Kestrel"
    gate = base.derive(policy=MINE)
    assert (gate.policy, base.policy) == (MINE, POLICY)
    seen.clear()
    attempt = gate.text(Script("One. Kestrel;", "Project Nightjar", STOP), **WHO)
    assert await read_text(attempt) == ("One. [REDACTED:mine];[internal]", None)
    assert [candidate.text for candidate in seen] == ["One. [REDACTED:mine];", "[internal]"]
    assert records[-1]["findings"] == {"mine": 1, "codename": 1}
    assert await base.replay(attempt.id, **WHO) == "One. [REDACTED:mine];[internal]"
    assert await gate.check("Kestrel") == "[REDACTED:mine]"
    assert await gate.derive(unit="answer").check("Kestrel") == "[REDACTED:mine]"
    assert await gate.derive(policy=POLICY).check("Kestrel") == "Kestrel"
    assert await base.check("Kestrel") == "Kestrel"


@on_both_loops
async def test_no_options_are_compiled_again(monkeypatch):
    base = Gate(POLICY, unit="sentence", sentence_boundary=";")
    await base.derive(policy=MINE).check("Hello.")
    monkeypatch.delattr(_core, "Options")
    gate = base.derive(policy=POLICY).derive(policy=MINE)
    assert await gate.check("Kestrel") == "[REDACTED:mine]"
    assert await read_text(gate.text(Script("Kestrel", STOP))) == ("[REDACTED:mine]", None)


def test_a_derived_gate_does_not_keep_the_one_before_it():
    first = Gate(POLICY).derive(policy=MINE)
    settings, second = weakref.ref(first._settings), first.derive(policy=POLICY)
    del first
    gc.collect()
    assert (settings(), second.policy) == (None, POLICY)


def test_it_refuses_what_the_constructor_refuses():
    with pytest.raises(TypeError, match="policy must be a Policy"):
        Gate(POLICY).derive(policy="policy.toml")
    whole_text_only = Policy([Rule("twice", pattern=r"(\w+) \1", engine="regex")])
    with pytest.raises(ValueError, match="twice") as constructed:
        Gate(whole_text_only)
    with pytest.raises(type(constructed.value)) as derived:
        Gate(POLICY).derive(policy=whole_text_only)
    assert str(derived.value) == str(constructed.value)
