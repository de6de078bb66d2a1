"""What `holdback check` warns of."""

import random
import re
import string

import pytest
from click.testing import CliRunner
from holdback import Policy, PolicyError, Rule
from holdback._cli import main
from holdback._policy._examples import expand
from holdback._policy._lints import SHAPES, lints
from holdback._policy._pattern_tree import parse

PACKS = ["secrets", "pii", "national_ids", "identifiers"]


def warnings_of(pattern, **keys):
    rule = Rule("r", pattern=pattern, **keys)
    Policy([rule])
    return list(lints(rule))


def test_check_warns_and_still_succeeds(tmp_path):
    (tmp_path / "p.toml").write_text(
        "[[rule]]\nid = 'account'\npattern = 'no (?P<value>ACC[0-9]{10})'\nvalidate = 'luhn'\n"
        "[[rule]]\nid = 'case'\npattern = '^CASE-[0-9]{6}$'\nmust_match = ['CASE-123456']\n"
    )
    result = CliRunner().invoke(main, ["check", str(tmp_path / "p.toml")])
    assert result.exit_code == 0
    account, case = result.stderr.splitlines()
    assert account.startswith("Warning: rule 'account': its value group can never pass")
    assert case.startswith("Warning: rule 'case': with ^ and $")
    assert not re.search("ACC|CASE", result.output)


@pytest.mark.parametrize(
    ("validate", "pattern"),
    [
        ("luhn", r"ACC-\d{10}"),
        ("luhn", r"(?i)no: (?P<value>[a-z]{2}\d{8})"),
        ("luhn", r"(?P<value>\d)\d{9}"),
        ("credit_card", r"(?:\d{4}[ -]?){3}(?P<value>\d{4})"),
        ("credit_card", r"\d{20,24}"),
        ("credit_card", r"(?x) card (?<value> [0-9 \# ]{1,11} ) # not [0-9]{16}"),
        ("us_ssn", r"(?P<value_a>\d{8})|(?P<value_b>\d{10})"),
        ("us_ssn", r"\d{3}-\d{2}(?:-\d{2}-\d{3})?"),
        ("iban", r"DE(?P<value>\d{20})"),
        ("iban", r"[\w&&[^\pL]]{22}"),
        ("public_ip", r"(?:\d{1,3}\.){3}\d{1,3}:\d{1,5}"),
        ("public_ip", r"ip=(?:\d{1,3}\.){3}\d{1,3}"),
        ("phone", r"tel \d{10}"),
    ],
)
def test_a_validator_that_can_never_pass(validate, pattern):
    [warning] = warnings_of(pattern, validate=validate)
    assert f"can never pass validate = {validate!r}" in warning


@pytest.mark.parametrize(
    ("validate", "pattern"),
    [
        ("luhn", r"ACC-(?P<value>\d{10})"),
        ("luhn", r"(?:ACC)?\d{10}"),
        ("luhn", r"(?P<value>[A-Z])?\d{10}"),
        ("luhn", r"(?<![A-Z])\b\w{10}(?=[a-z])"),
        ("luhn", r"[０-９]{10}"),
        ("luhn", "(?x) \\d{10} # not ACC\n"),
        ("luhn", r"\x31\u0032\x{33}[]0-9][[:digit:]]"),
        ("credit_card", r"(?:\d[ -]?){13,19}"),
        ("us_ssn", r"(?P<value_a>\d{8})|(?P<value_b>\d{9})"),
        ("private_ip", r"[0-9a-f:]{2,39}"),
        ("phone", r"\d{10} ext \d{1,20}"),
    ],
)
def test_a_validator_that_can_pass(validate, pattern):
    assert warnings_of(pattern, validate=validate) == []


def test_a_validator_that_may_be_waived():
    assert warnings_of(r"ACC\d{4}", validate="luhn", validate_unless=["ACC"]) == []


@pytest.mark.parametrize(
    "pattern",
    [r"^a\d+$", r"\Aa\z", "(?i)^a$", "^a$|^b$", "^(?:a|b)$", "(?P<value>^a$)", "(?x) ^ a $ # c"],
)
def test_a_pattern_for_a_whole_text(pattern):
    [warning] = warnings_of(pattern)
    assert "whole answer" in warning
    assert warnings_of(pattern, channels=["tool"]) == []


@pytest.mark.parametrize(
    "pattern",
    [
        *("^a", "a$", "^a|b$", "^a$|b", "(?m)^a$", "(?m:^)a$", r"\^a\$", "[$^]a[$^]"),
        *(r"(?:^|\s)a(?:\s|$)", "(?:^x)?a$", "^a(?=[.,]|$)", r"^[\s\S]*a[\s\S]*$", "(?s)^a.*$"),
    ],
)
def test_sound_anchors(pattern):
    assert warnings_of(pattern) == []


def test_the_regex_engine():
    pytest.importorskip("regex")
    assert len(warnings_of(r"(?<=no: )A\d+", engine="regex", validate="luhn")) == 1
    assert len(warnings_of(r"^(a)\1\Z", engine="regex")) == 1
    for pattern in (r"(\d)\1", r"(?>\d\d)", r"\d{,3}\d", r"\d++", r"A\K\d\d", r"(\d)(?1)"):
        assert warnings_of(pattern, engine="regex", validate="luhn") == []


def test_the_packs_are_read_and_get_no_warning():
    for rule in Policy(packs=PACKS).rules:
        assert parse(rule.pattern).branches
        assert list(lints(Rule(rule.id, pattern=rule.pattern, validate=rule.validate))) == []


def test_every_validator_has_a_shape():
    for name in SHAPES:
        Policy([Rule("r", pattern="1", validate=name)])
    with pytest.raises(PolicyError) as raised:
        Policy([Rule("r", pattern="1", validate="unknown")])
    assert set(str(raised.value).partition("one of ")[2].split(", ")) == set(SHAPES)


@pytest.mark.parametrize("name", SHAPES)
def test_no_value_that_the_core_accepts_is_ruled_out(name):
    rng, rules = random.Random(name), Policy(packs=PACKS).rules
    examples = [expand(it) for rule in rules if rule.validate for it in rule.must_match]
    seeds = re.findall(r"[\w+][\w .:()-]*\d\w*", "\n".join(examples), re.ASCII)
    seeds += [part for seed in seeds for part in seed.split()] + ["10.0.0.1", "::1", "AB123456C"]
    values = set(seeds)
    for _ in range(3000):
        seed = rng.choice(seeds)
        at, added = rng.randrange(len(seed)), rng.choice(string.digits * 3 + "ABX.: ")
        values.add(seed[:at] + added * rng.randrange(2) + seed[at + rng.randrange(2) :])
    checking = Policy([Rule("r", pattern="^.{1,80}$", validate=name)], decode=[])
    accepted = sorted(value for value in values if value and checking.scan(value))
    assert accepted
    for value in accepted:
        assert list(lints(Rule("r", pattern=re.escape(value), validate=name))) == [], value
