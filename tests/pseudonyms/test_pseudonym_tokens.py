"""The token's format. Providers store histories with tokens in them, so version 1 cannot change."""

import pytest
from holdback import Policy, Rule, Vault
from pseudonym_reference import KEY, token
from token_kit import EMAIL, EMAIL_TOKEN, NAME, NAME_TOKEN, POLICY, filled, holding

DEFAULT = Policy([], packs=["pii"], overrides=[{"match": "pii.*", "pseudonym": True}])


@pytest.mark.parametrize(
    ("key", "scope", "value", "expected"),
    [
        (bytes(range(32)), "", "ann@home.org", "[email_xb6gp093cw]"),
        (bytes(range(32)), "tenant-7", "ann@home.org", "[email_s18q805jzk]"),
        (bytes(range(32)), "tenant-7", "Ann@home.org", "[email_vjp3cvr9fv]"),
        (bytes(range(32)), "é", "jürgen@müller.org", "[email_zkdbh6rwst]"),
        (b"0123456789abcdef", "", "ann@home.org", "[email_k75vnt5xbb]"),
        (bytes(range(200)), "", "ann@home.org", "[email_f6yqvdzz0h]"),
    ],
    ids=["plain", "scope", "case", "not ASCII", "shortest key", "key longer than a block"],
)
def test_format_version_1(key, scope, value, expected):
    assert DEFAULT.redact(value, vault=Vault(key, scope=scope)) == expected
    assert token("email", value, scope, key) == expected


def test_a_key_given_as_text_is_its_utf_8():
    key = "a kéy for these tests only"
    assert POLICY.redact(EMAIL, vault=Vault(key)) == token("email", EMAIL, key=key.encode())


def test_a_scope_and_a_value_cannot_trade_characters():
    one = POLICY.redact("bann@home.org", vault=Vault(KEY, scope="a"))
    assert one != POLICY.redact("ann@home.org", vault=Vault(KEY, scope="ab"))


@pytest.mark.parametrize(
    ("id", "kind"),
    [
        ("pii.credit_card", "credit_card"),
        ("Case-ID", "case_id"),
        ("a.b.2fa", "fa"),
        ("x", "x"),
        ("42", "value"),
        ("k" * 40, "k" * 24),
    ],
)
def test_the_kind_is_the_last_part_of_the_rules_id(id, kind):
    policy = Policy([Rule(id, pattern="CASE-[0-9]+", action="redact", pseudonym=True)])
    vault, expected = Vault(KEY), token(kind, "CASE-1")
    assert policy.redact("CASE-1", vault=vault) == expected
    assert policy.redact(f"{expected} {expected[1:-1]}", restore=vault) == "CASE-1 CASE-1"


def test_a_value_has_one_token_in_prose_and_behind_jsons_escapes():
    written = (
        r'{"a": "\u0061nn@home.org", "b": "holder «Zo\u00eb \"Z\" CORP\\nova 中\ud83d\ude00»"}'
    )
    expected = f'{{"a": "{EMAIL_TOKEN}", "b": "holder «{NAME_TOKEN}»"}}'
    assert POLICY.redact(written, vault=Vault(KEY)) == expected


@pytest.mark.parametrize("written", ["ann%40home.org", "ａnn@home.org", "an\u200bn@home.org"])
def test_any_other_spelling_comes_back_as_it_was_written(written):
    vault = Vault(KEY)
    assert POLICY.redact(written, vault=vault) == token("email", written)
    assert POLICY.redact(token("email", written), restore=vault) == written


def test_a_value_that_spells_a_token_is_restored_only_once():
    vault, outer = holding(f"see {EMAIL_TOKEN} there")
    POLICY.redact(EMAIL, vault=vault)
    assert POLICY.redact(outer, restore=vault) == f"see {EMAIL_TOKEN} there"


def test_without_a_vault_a_value_gets_the_usual_replacement():
    assert POLICY.redact(f"{EMAIL} {EMAIL_TOKEN}") == f"[REDACTED:email] {EMAIL_TOKEN}"


def test_a_vault_shows_neither_its_key_nor_its_values():
    shown = repr(filled()) + str(filled())
    assert not any(secret in shown for secret in (KEY.decode(), EMAIL, NAME))
