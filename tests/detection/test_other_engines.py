"""The `regex` engine for rules, and the `hyperscan` engine for policies."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from detection_runs import values
from holdback import Policy, PolicyError, Rule, TextGuard, Withheld
from holdback._policy._examples import expand
from shared_data import answers, shared_path


def slow(pattern, **keys):
    pytest.importorskip("regex")
    return Policy([Rule("r", pattern=pattern, engine="regex", action="redact", **keys)])


@pytest.mark.parametrize(
    ("pattern", "keys", "text", "expected"),
    [
        (r"\b(\w+) \1\b", {}, "é the the end", ["the the"]),
        (r"(?<=pin: )\d+(?! ms)\b", {}, "pin: 12 ms, pin: 34", ["34"]),
        (r"(['\"])(?P<value>\w+)\1", {}, "'ab'cd' \"ef'", ["ab", "cd"]),
        (r"(\d)\1+", {}, "x １\u200b１ y", ["１\u200b１"]),
        (r"（(\w)\1）", {}, "(aa) （bb）", ["(aa)", "（bb）"]),
        (r"(\w)\1", {"allow": ["^a"]}, "aa bb", ["bb"]),
        (r"(?<!no )\b\d{2}", {"validate": "luhn"}, "18 19 no 18", ["18"]),
        (r"(?<=\bkey)\W?(?P<value>\w\w)", {}, "key\u200bab", ["ab"]),
    ],
)
def test_back_references_and_look_around(pattern, keys, text, expected):
    assert values(slow(pattern, **keys), text) == expected


def test_the_regex_engine_needs_the_answer_unit():
    policy = slow(r"(\d)\1")
    guard = TextGuard(policy, unit="answer")
    assert [guard.push("a 7"), guard.push("7 b"), guard.finish()] == ["", "", "a [REDACTED:r] b"]
    for unit in ("prefix", "sentence", "record"):
        with pytest.raises(ValueError, match="answer"):
            TextGuard(policy, unit=unit)


def test_a_runaway_pattern_meets_its_deadline_and_releases_nothing():
    policy, text = slow(r"(a|aa)+\1$", timeout=0.05), "a" * 80 + "b"
    guard = TextGuard(policy, unit="answer")
    guard.push(text)
    for call in (lambda: policy.scan(text), lambda: policy.redact(text), guard.finish):
        with pytest.raises(Withheld) as raised:
            call()
        assert raised.value.reason == "timeout"


@pytest.mark.parametrize("pattern", [r"(a)\1", r"(?<=ab)c", r"a(?!bc)", r"(?>a+)b"])
def test_the_native_engine_points_to_the_regex_engine(pattern):
    with pytest.raises(PolicyError, match=r"rule 'r'.*engine = .regex."):
        Policy([Rule("r", pattern=pattern)])


@pytest.mark.parametrize(("pattern", "message"), [("(a", "not valid"), ("a*", "empty string")])
def test_bad_patterns_for_the_regex_engine(pattern, message):
    with pytest.raises(PolicyError, match=f"rule 'r'.*{message}"):
        slow(pattern)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "regex", None)
    monkeypatch.setitem(sys.modules, "hyperscan", None)
    with pytest.raises(PolicyError, match="pip install regex"):
        Policy([Rule("r", pattern="a", engine="regex")])
    with pytest.raises(PolicyError, match="pip install hyperscan"):
        Policy([Rule("r", pattern="a")], engine="hyperscan")


def both_engines(rules):
    pytest.importorskip("hyperscan")
    return Policy(rules), Policy(rules, engine="hyperscan")


def outcome(policy, text, channel="text"):
    try:
        return policy.scan(text, channel=channel), policy.redact(text, channel=channel)
    except Withheld as error:
        return policy.scan(text, channel=channel), error.reason


@pytest.mark.parametrize("source", ["default", "gitleaks"])
def test_hyperscan_agrees_on_real_answers(source):
    path, default = shared_path("data", "gitleaks.toml"), Policy.default()
    rules = default.rules if source == "default" else Policy.from_gitleaks(path).rules
    native, hyperscan = both_engines(rules)
    texts = answers() + [expand(example) for rule in default.rules for example in rule.must_match]
    expected = [native.scan(text) for text in texts]
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(hyperscan.scan, texts)) == expected
    assert sum(map(len, expected)) > 50


ATOMS = [*"abk1 é中ａﬁ", "[ab]", "[^a]", r"\w", r"\d", r"\s", ".", "(?i:k)", "(?:ab|a)", "[ß-ﬂ]"]
LOOKS = ["", "", "", r"\b", r"\B", "^", "$", "(?m:^)", "(?<!a)", "(?=b)", r"(?!\d)"]
REPEATS = ["", "", "", "+", "+?", "{2}", "{1,3}", "?", "*"]


def random_rule(name, rng):
    def piece():
        return rng.choice(LOOKS) + rng.choice(ATOMS) + rng.choice(REPEATS)

    keys = {
        "action": rng.choice(["redact", "redact", "flag"]),
        "channels": rng.choice([["text"], ["tool"], ["text", "tool"]]),
    }
    if rng.random() < 0.2:
        return Rule(name, terms=rng.sample(["ab", "É", "a b", "中", "k1", "fi"], 2), **keys)
    core = rng.choice(["{}", "(?P<value>{})"]).format(rng.choice(ATOMS) + piece())
    return Rule(name, pattern=piece() + core + rng.choice(LOOKS), **keys)


def test_hyperscan_agrees_on_random_rules_and_texts():
    findings = 0
    for seed in range(300):
        rng = random.Random(seed)
        rules = [random_rule(name, rng) for name in "pqr"]
        native, hyperscan = both_engines([*rules, Rule("set", together=["p", "q"])])
        for _ in range(40):
            alphabet = rng.choice(["aabbkK1 \né中fi\0", "ab1 ａﬁ\u212a\u00a0１", "ab1 ﬁ\u200b"])
            text = "".join(rng.choices(alphabet, k=rng.randrange(14)))
            channel = rng.choice(["text", "tool"])
            expected = outcome(native, text, channel)
            assert outcome(hyperscan, text, channel) == expected, (seed, text)
            findings += len(expected[0])
    assert findings > 1000


def test_hyperscan_agrees_on_a_short_text():
    rules = [Rule("p", pattern="b*b(?i:k)"), Rule("q", pattern=r"fi\da")]
    native, hyperscan = both_engines(rules)
    text = "Kba中\0\0中a1i中bK"
    assert hyperscan.scan(text) == native.scan(text) != []


def test_both_engines_refuse_bytes_alike():
    for policy in both_engines([Rule("p", pattern="abc")]):
        with pytest.raises(TypeError, match="str"):
            policy.scan(b"abc")
