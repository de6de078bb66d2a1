"""The keys for exceptions and replacements: in files, in overrides, and when they are mistaken."""

import copy
import dataclasses
import pickle

import pytest
from click.testing import CliRunner
from holdback import Policy, PolicyError, Rule, Vault, Withheld
from holdback._cli import main

POLICY = """\
packs = ["secrets", "pii"]
allow_samples = true

[[override]]
match = "pii.email"
allow = ['@acme\\.io$']
allow_values = ["help@partner.net"]
allow_from = ["user"]
except_tools = ["send_email.to"]
pseudonym = true
restore_to = ["send_email.to"]
restore_from = ["user", "tool"]

[[override]]
match = "pii.credit_card"
mask = {keep_last = 4}

[[rule]]
id = "account"
pattern = 'AC[0-9]{6}'
action = "redact"
tools = ["search*"]
mask = {keep_first = 2, char = "•"}
allow_values = ["AC000000"]
must_match = ["AC123456"]
must_not_match = ["AC000000"]
"""
TEXT = "a@acme.io help@partner.net b@example.com c@home.org 4539 1488 0343 6467 AC123456 AC000000"
TOKENS = {"action": "redact", "pseudonym": True}
SET = [Rule("a", pattern="a1", action="redact"), Rule("b", pattern="b1")]
SET.append(Rule("both", together=["a", "b"], action="flag"))
VALUE_KEYS = {
    "allow_values": ["x"],
    "allow_from": ["user"],
    "tools": ["x"],
    "except_tools": ["x"],
    "mask": {},
    "pseudonym": True,
    "restore_to": ["x"],
    "restore_from": [],
}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "policy.toml").write_text(POLICY, encoding="utf-8")
    return tmp_path / "policy.toml"


def holdback(*arguments, stdin=None):
    result = CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)
    return result.exit_code, result.output


def test_a_policy_file(path):
    policy = Policy.load(path)
    passed = "a@acme.io help@partner.net b@example.com"
    assert (
        policy.redact(TEXT)
        == f"{passed} [REDACTED:pii.email] **** **** **** 6467 AC•••••• AC000000"
    )
    assert policy.redact("c@home.org", vault=Vault(b"k" * 16)).startswith("[email_")
    [email] = (rule for rule in policy.rules if rule.id == "pii.email")
    assert (email.allow_from, email.except_tools) == (("user",), ("send_email.to",))
    assert (email.restore_to, email.restore_from) == (("send_email.to",), ("user", "tool"))
    assert policy.rules[0].tools == ("search*",)


def test_the_commands_honour_the_keys(path):
    expected = "-:1:42: pii.email\n-:1:53: pii.credit_card\n-:1:73: account\n"
    assert holdback("scan", "-", "--policy", path, stdin=TEXT) == (1, expected)
    status, output = holdback(
        "eval", "-", "--policy", path, stdin='{"text": "a@acme.io", "spans": []}'
    )
    assert (status, "false-redaction rate: 0.000" in output) == (0, True)


@pytest.mark.parametrize("more", ["", "[[override]]\nmatch = '*'\nallow = ['.']"])
def test_check_does_not_blame_an_example_for_being_a_sample_or_for_an_override(path, more):
    path.write_text(POLICY + more, encoding="utf-8")
    status, output = holdback("check", path)
    assert (status, output.splitlines()[-1][:3]) == (0, "OK:"), output


def test_check_fails_an_example_that_its_own_rule_allows(path):
    path.write_text(POLICY.replace('["AC123456"]', '["AC000000"]'), encoding="utf-8")
    status, output = holdback("check", path)
    assert (status, "rule 'account': item 1 of must_match is not found" in output) == (2, True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("packs = []\nallow_samples = 'yes'", "allow_samples must be true or false"),
        (POLICY + "allow_samples = true", "rule 'account': allow_samples belongs to the policy"),
        (
            "packs = ['pii']\n[[override]]\nmatch = '*'\nallow_samples = true",
            "override number 1: allow_samples belongs to the policy",
        ),
        (POLICY.replace("{keep_last = 4}", "4"), r"override number 2: .*mask = \{keep_last = 4\}"),
    ],
    ids=range(4),
)
def test_mistakes_in_a_file(path, content, message):
    path.write_text(content, encoding="utf-8")
    with pytest.raises(PolicyError, match=rf"policy\.toml: {message}"):
        Policy.load(path)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        *(
            (TOKENS | {key: "user"}, f"{key} must be a list")
            for key in sorted(VALUE_KEYS.keys() - {"mask", "pseudonym"})
        ),
        ({"allow_values": [4111]}, "item 1 of allow_values must be a string"),
        ({"allow_from": ["users"]}, "unknown part in allow_from 'users'; did you mean 'user'"),
        (TOKENS | {"restore_from": ["assistant"]}, "use one of system, user, tool"),
        ({"tools": []}, "tools is empty"),
        ({"tools": ["a["]}, r"tools: 'a\[' is not a glob"),
        (TOKENS | {"restore_to": ["a["]}, r"restore_to: 'a\[' is not a glob"),
        ({"tools": ["a"], "channels": ["text"]}, 'add "tool" to channels'),
        ({"except_tools": ["a"], "channels": ["text"]}, 'add "tool" to channels'),
        ({"allow_from": ["user"], "channels": ["tool"]}, 'add "text" to channels'),
        ({"mask": {"keep_last": 4}}, 'mask is for a rule that redacts; set action = "redact"'),
        ({"pseudonym": True, "action": "flag"}, "pseudonym is for a rule that redacts"),
        ({"pseudonym": "true"}, "pseudonym must be true or false"),
        ({"action": "redact", "restore_to": ["a"]}, "restore_to .*set pseudonym = true"),
        ({"action": "redact", "restore_from": ["tool"]}, "restore_from .*set pseudonym = true"),
        (TOKENS | {"restore_to": ["a"], "restore_from": []}, "restore_from is empty"),
        ({"mask": True}, "mask must be a table"),
        ({"mask": {"keeplast": 4}}, "mask: unknown key 'keeplast'; did you mean 'keep_last'"),
        *(
            ({"mask": {"keep_first": count}}, "mask: keep_first must be a whole number")
            for count in (-1, "4", 1.5, True, 2**64)
        ),
        *(({"mask": {"char": char}}, "mask: char must be one") for char in ("", "**", "\n")),
    ],
)
def test_a_mistake_in_a_rule_or_an_override(keys, message):
    with pytest.raises(PolicyError, match=f"rule 'r': .*{message}"):
        Policy([Rule("r", pattern="a1", **keys)])
    with pytest.raises(PolicyError, match=message):
        Policy([Rule("r", pattern="a1")], overrides=[{"match": "r", **keys}])


@pytest.mark.parametrize("key", VALUE_KEYS)
def test_a_together_rule_takes_none_of_them(key):
    with pytest.raises(PolicyError, match=f"a together rule takes no {key}"):
        Rule("both", together=["a", "b"], **{key: VALUE_KEYS[key]})
    with pytest.raises(PolicyError, match=f"number 1: rule 'both': a together rule takes no {key}"):
        Policy(SET, overrides=[{"match": "both", key: VALUE_KEYS[key]}])


def test_a_glob_passes_over_the_rules_that_cannot_use_a_key():
    keys = {"mask": {"keep_last": 1}, "pseudonym": True, "restore_to": ["x"], "allow_values": ["x"]}
    a, b, both = Policy(SET, overrides=[{"match": "*", **keys}]).rules
    assert a == dataclasses.replace(SET[0], **keys)
    assert b == dataclasses.replace(SET[1], allow_values=["x"])
    assert both == SET[2]


def test_keys_rest_while_an_override_takes_their_effect_away():
    rule = Rule("r", pattern="a1", mask={"keep_last": 1}, restore_to=["x"], tools=["x"], **TOKENS)
    stricter = {"match": "r", "action": "block", "channels": ["text"]}
    with pytest.raises(Withheld, match="blocked"):
        Policy([rule], overrides=[stricter]).redact("a1")
    masked = Policy([rule], overrides=[{"match": "r", "pseudonym": False}])
    assert masked.redact("a1", vault=Vault(b"k" * 16)) == "*1"
    back = {"match": "r", "action": "redact", "channels": rule.channels}
    assert Policy([rule], overrides=[stricter, back]).rules == (rule,)


def test_a_rule_is_still_a_value():
    mask = {"keep_first": 1, "keep_last": 2}
    rule = Rule("r", pattern="a", mask=mask, allow_values=["Kestrel"], restore_to=["x"], **TOKENS)
    reordered = dataclasses.replace(rule, mask={"keep_last": 2, "keep_first": 1})
    assert len({rule, reordered, copy.deepcopy(rule), pickle.loads(pickle.dumps(rule))}) == 1
    assert rule != dataclasses.replace(rule, mask={})
    mask["keep_last"] = 9
    assert rule.mask == {"keep_first": 1, "keep_last": 2}
    with pytest.raises(TypeError):
        rule.mask["keep_last"] = 9
    assert "Kestrel" not in repr(rule)
