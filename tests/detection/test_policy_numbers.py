"""A number that is out of all range is a `PolicyError`, wherever it stands."""

import math
from contextlib import suppress

import pytest
from holdback import Policy, PolicyError, Rule
from holdback._policy._rule import RULE_KEYS

# Past a 64-bit integer, past a float, and past what Python converts to or from text.
DIGITS = ["9" * 30, "9" * 400, "9" * 5000]
IN_TOML = [*DIGITS, "-" + "9" * 400, "0x" + "f" * 5000, "1e999", "1e300", "inf", "-inf", "nan"]
IN_PYTHON = [10**30, 10**400, 10**5000, -(10**5000), 1e300, math.inf, -math.inf, math.nan]

RULE = "[[rule]]\nid = 'r'\n"
GITLEAKS = "[[rules]]\nid = 'r'\nregex = '(a)b+'\n"
FILES = [
    *(f"packs = []\n{key} = @" for key in ("cache_bytes", "version", "decode", "allow_samples")),
    *(f"{RULE}pattern = 'a'\n{key} = @" for key in RULE_KEYS if key not in ("id", "pattern")),
    f"{RULE}pattern = 'a'\nengine = 'regex'\ntimeout = @",
    f"{RULE}pattern = 'a'\naction = 'redact'\nmask = {{keep_first = @}}",
    f"{RULE}documents = ['text']\nmin_chars = @",
    f"{RULE}pattern = @",
    f"{RULE}values = [@]",
    "[[rule]]\npattern = 'a'\nid = @",
    "packs = ['pii']\n[[override]]\nmatch = '*'\nmask = {keep_last = @}",
    "packs = []\n[define]\npiece = @",
    *(f"{GITLEAKS}{key} = @" for key in ("entropy", "secretGroup", "description", "keywords")),
    f"{GITLEAKS}[rules.allowlist]\nregexTarget = @",
]
REPEATS = ["a{@}", "a{1,@}", "a{@,}", "(ab){@}c", "a{" + "0" * 30 + "@}", r"\x{@}"]


def refused(load):
    with pytest.raises(PolicyError) as raised:
        load()
    assert "9" * 30 not in str(raised.value)


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "p.toml").write_text(text)
        return Policy.load(tmp_path / "p.toml")

    return load


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.splitlines()[-1])
def test_in_a_file(load, file):
    for number in IN_TOML:
        refused(lambda number=number: load(file.replace("@", number)))


@pytest.mark.parametrize("number", IN_PYTHON, ids=range(len(IN_PYTHON)))
def test_in_python(number):
    for key in RULE_KEYS:
        keys = {"id": "r", "pattern": "a", "engine": "regex", key: number}
        refused(lambda keys=keys: Rule(**keys))
    for mask in ({"keep_last": number}, {"char": number}, {number: 1}):
        refused(lambda mask=mask: Rule("r", pattern="a", action="redact", mask=mask))
    refused(lambda: Rule("r", documents=["text"], min_chars=number))
    refused(lambda: Policy(cache_bytes=number))
    refused(lambda: Policy(packs=["pii"], overrides=[{"match": "*", number: 1}]))


@pytest.mark.parametrize("repeat", REPEATS, ids=lambda repeat: repeat[:8])
def test_in_a_pattern(load, repeat):
    pytest.importorskip("regex")
    for digits in DIGITS:
        pattern = repeat.replace("@", digits)
        for text in (
            f"{RULE}pattern = '{pattern}'",
            f"{RULE}pattern = '{pattern}'\nengine = 'regex'",
            *(f"{RULE}pattern = 'a'\n{k} = ['{pattern}']" for k in ("allow", "headers")),
            f"[[rules]]\nid = 'r'\nregex = '({pattern})'\nkeywords = ['a']",
            f"{GITLEAKS}[rules.allowlist]\nregexes = ['{pattern}']",
        ):
            refused(lambda text=text: load(text))


@pytest.mark.parametrize("pattern", [r"(a)\g<@>", "(a)(?@)", "(a)(?(@)b)", "(?:abc){e<=@}"])
def test_in_the_regex_engines_own_syntax(pattern):
    pytest.importorskip("regex")
    for digits in DIGITS:
        with suppress(PolicyError):  # some of these are plain text to that engine
            Policy([Rule("r", pattern=pattern.replace("@", digits), engine="regex")]).scan("ab")


def test_the_largest_numbers_work():
    pytest.importorskip("regex")
    slow = Rule("slow", pattern="a+b", engine="regex", timeout=10**12)
    never = Rule("never", pattern="a+b", min_entropy=10**12)
    policy = Policy([slow, never], cache_bytes=2**62 - 1)
    assert [finding.rule for finding in policy.scan("a" * 1000 + " aab")] == ["slow"]
