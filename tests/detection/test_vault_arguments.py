"""What is said about a vault that is made or used wrongly."""

import copy
import pickle

import pytest
from holdback import Policy, Rule, TextGuard, Vault, WireGuard

POLICY = Policy([Rule("pin", pattern="[0-9]{8}", action="redact", pseudonym=True)])
KEY = b"k" * 16


@pytest.mark.parametrize("key", ["hunter2", b"hunter2" + b"k" * 8, "hunter2\udc80", ""])
def test_a_short_key_is_refused_and_not_shown(key):
    with pytest.raises(ValueError, match="at least 16 bytes; make one with") as raised:
        Vault(key)
    assert "hunter2" not in repr(raised.value)


def test_a_key_is_measured_in_bytes():
    assert POLICY.redact("12345678", vault=Vault("é" * 8)).startswith("[pin_")


def test_a_missing_key_and_a_scope_that_is_no_text():
    with pytest.raises(TypeError, match="key must be str or bytes, not NoneType"):
        Vault(None)
    with pytest.raises(TypeError, match="scope must be a str, not int"):
        Vault(KEY, scope=7)


def test_an_empty_vault_is_true_so_that_no_test_for_one_skips_it():
    assert Vault(KEY)


@pytest.mark.parametrize("duplicate", [copy.copy, pickle.dumps])
def test_a_vault_does_not_leave_its_process(duplicate):
    with pytest.raises(TypeError):
        duplicate(Vault(KEY))


def test_a_text_is_a_prompt_or_an_answer():
    with pytest.raises(ValueError, match="not both"):
        POLICY.redact("12345678", vault=Vault(KEY), restore=Vault(KEY))


@pytest.mark.parametrize(
    "use",
    [
        lambda key: POLICY.redact("a", vault=key),
        lambda key: POLICY.redact("a", restore=key),
        lambda key: TextGuard(POLICY, restore=key),
        lambda key: WireGuard(POLICY, "anthropic", restore=key),
    ],
)
def test_a_key_is_no_vault(use):
    with pytest.raises(TypeError, match="Vault") as raised:
        use(KEY.decode())
    assert KEY.decode() not in str(raised.value)
