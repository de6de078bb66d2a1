"""`Policy.extend`: the same results as one policy with all the rules."""

import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from holdback import Finding, Policy, PolicyError, Rule, TextGuard, Vault, Withheld
from random_cases import ALPHABETS, build, generators, single_cuts
from spelled_cases import spelled_generators
from text_runs import check_streams, check_whole, run

KEY = Rule("key", pattern="key-[0-9]+", action="redact", replacement="K")
NAME = Rule("name", terms=["Kestrel"], action="redact", replacement="N")


def in_parts(generator, rules, **options):
    """A base and one or two extensions. A blocking set must be where its flagging members are."""
    flagging = {rule["id"] for rule in rules if rule["action"] == "flag"}
    needed = flagging.intersection(rules[-1].get("together", ()))
    last = min((n for n, rule in enumerate(rules) if rule["id"] in needed), default=len(rules))
    first, second = sorted(generator.rng.randint(0, last) for _ in range(2))
    policy = build(rules[:first], **options)
    for part in (rules[first:second], rules[second:]):
        policy = policy.extend(Rule(**rule) for rule in part)
    return policy


@pytest.mark.parametrize("alphabet", ALPHABETS)
def test_random_rules_in_parts_agree_with_the_reference(alphabet):
    for generator in generators(alphabet, 120):
        rules = generator.rules(depth=1)
        policy, whole = in_parts(generator, rules), build(rules)
        assert policy.rules == whole.rules
        for text in (generator.text() for _ in range(4)):
            check_whole(policy, rules, text)
            assert policy.scan(text) == whole.scan(text), f"{rules=} {text=}"
            check_streams(policy, rules, text, [*single_cuts(text), list(text)])
            for unit in ("sentence", "answer"):
                check_streams(policy, rules, text, [generator.cut(text)], unit)


@pytest.mark.parametrize("form", ["prose", "json"])
def test_added_rules_read_spellings_as_the_base_does(form):
    for generator in spelled_generators(60):
        rules = generator.rules(depth=1)
        policy = in_parts(generator, rules, decode=generator.decode)
        for text in (generator.sample(form) for _ in range(3)):
            check_whole(policy, rules, text, generator.meaning)
            cuttings = [list(text), generator.cut(text), generator.cut(text, 20)]
            for unit in ("prefix", "sentence"):
                check_streams(policy, rules, text, cuttings, unit, generator.meaning)


def test_random_allowed_values_are_as_if_each_redacting_rule_had_them():
    spared = 0
    for generator in generators("ascii", 120):
        rules, text = generator.rules(depth=1), generator.text()
        # There an allowed value still counts, which a rule's own `allow_values` does not do.
        rules = [r for r in rules if "together" not in r or r["action"] != "block"]
        base = build(rules)
        found = [text[it.start : it.end] for it in base.scan(text)]
        allowed = [value for value in found if value.strip() and generator.chance(0.5)]
        whole = build([r | {"allow_values": allowed} if "replacement" in r else r for r in rules])
        policy, expected = base.extend(allow_values=allowed), run(whole, [text], unit="answer")
        assert policy.scan(text) == whole.scan(text), f"{rules=} {text=} {allowed=}"
        spared += policy.scan(text) != base.scan(text)
        for chunks in (list(text), generator.cut(text)):
            outcome = run(policy, chunks)
            assert outcome.reason == expected.reason, f"{rules=} {chunks=} {allowed=}"
            assert outcome.reason == "blocked" or outcome == expected, f"{rules=} {chunks=}"
    assert spared > 20


def test_the_base_and_other_extensions_are_untouched():
    base = Policy([KEY], packs=["pii"], version="7")
    mine, yours = base.extend([NAME], allow_values=["key-1"]), base.extend(allow_values=["key-2"])
    text = "key-1 key-2 Kestrel"
    assert mine.redact(text) == "key-1 K N"
    assert yours.redact(text) == "K key-2 Kestrel"
    assert base.redact(text) == base.extend().redact(text) == "K K Kestrel"
    assert mine.extend(allow_values=iter(["key-2", "kestrel"])).redact(text) == text
    assert mine.scan("Kestrel") == [Finding("name", 0, 7, "redact")]
    assert mine.rules == (*base.rules, NAME)
    assert (mine.version, mine.detectors) == ("7", base.detectors)
    assert repr(mine) == f"<Policy version='7' rules={len(base.rules) + 1}>"
    del base
    gc.collect()
    assert run(mine, list(text)).sent == "key-1 K N"


def test_threads_extend_one_base_for_their_own_users():
    base = Policy([KEY])

    def answer(user):
        policy = base.extend([NAME], allow_values=[f"key-{user}"])
        return run(policy, list(f"key-{user} key-{user + 1} Kestrel")).sent

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answer, range(200))) == [f"key-{user} K N" for user in range(200)]


def test_nothing_of_a_large_base_is_copied():
    base = Policy([Rule(f"r{n}", terms=[f"term{n}"], action="flag") for n in range(5000)])
    tracemalloc.start()
    try:
        found = base.extend([NAME], allow_values=["a"]).scan("term4999 Kestrel")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert [finding.rule for finding in found] == ["r4999", "name"]
    assert peak < 4 * 5000


def test_a_disabled_rule_takes_no_number():
    off = Rule("off", pattern="key", enabled=False)
    policy = Policy([KEY]).extend([off]).extend([NAME, Rule("both", together=["key", "name"])])
    assert [finding.rule for finding in policy.scan("Kestrel")] == ["name"]
    with pytest.raises(Withheld, match="blocked"):
        policy.redact("key-1 Kestrel")


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ([KEY], "rule 'key': duplicate id"),
        ([NAME], "rule 'name': duplicate id"),
        ([Rule("off", pattern="a")], "rule 'off': duplicate id"),
        ([Rule("a", pattern="a")] * 2, "rule 'a': duplicate id"),
        ([Rule("a", pattern="(")], "rule 'a': invalid pattern"),
        ([Rule("a", together=["key", "nmae"])], "rule 'a': together names 'nmae'.*'name'"),
        ([Rule("a", together=["key", "off"])], "rule 'a': its member 'off' is disabled"),
        ([Rule("a", together=["key", "deal"])], "rule 'a': its member 'deal' only flags"),
        ([Rule("a", pattern="a", action="redact", replacement="stop")], "blocking rule 'stop'"),
    ],
)
def test_mistakes_in_added_rules(rules, message):
    others = [
        Rule("off", pattern="b", enabled=False),
        Rule("deal", terms=["merger"], action="flag"),
        Rule("stop", terms=["stop"]),
    ]
    with pytest.raises(PolicyError, match=message):
        Policy([KEY, *others]).extend([NAME]).extend(rules)


def test_arguments_of_the_wrong_shape():
    base = Policy([KEY])
    with pytest.raises(TypeError, match=r"write extend\(\[rule\]\)"):
        base.extend(NAME)
    with pytest.raises(PolicyError, match="allow_values must be a list"):
        base.extend(allow_values="key-1")
    with pytest.raises(PolicyError, match="item 2 of allow_values must be a string"):
        base.extend(allow_values=["key-1", None])


def test_extending_each_requests_policy_again_meets_a_limit():
    policy = Policy([KEY])
    for number in range(64):
        policy = policy.extend([Rule(f"r{number}", terms=[f"t{number}"], action="flag")])
    assert [finding.rule for finding in policy.scan("t0 key-1 t63")] == ["r0", "key", "r63"]
    with pytest.raises(PolicyError, match="extended 64 times"):
        policy.extend([NAME])


@pytest.mark.parametrize("engines", [("regex", "native"), ("native", "regex"), ("regex", "regex")])
def test_the_regex_engine_in_either_part(engines):
    pytest.importorskip("regex")
    first, second = (
        Rule(name, pattern=f"{name}[0-9]", action="redact", replacement="#", engine=engine)
        for name, engine in zip("ab", engines, strict=True)
    )
    policy = Policy([KEY, first]).extend([NAME, second], allow_values=["a2", "b2"])
    assert [finding.rule for finding in policy.scan("b1 a1")] == ["b", "a"]
    assert run(policy, list("a1 a2 b1 b2 Kestrel"), unit="answer").sent == "# a2 # b2 N"
    assert policy._has_slow_rules
    with pytest.raises(ValueError, match="answer"):
        TextGuard(policy)


def test_a_hyperscan_base():
    pytest.importorskip("hyperscan")
    overrides = [{"match": "key", "pseudonym": True, "allow_values": ["key-3"]}]
    base, vault = Policy([KEY], overrides=overrides, engine="hyperscan"), Vault(b"k" * 16)
    assert base.redact("key-3 key-1") == "key-3 K"
    policy = base.extend([NAME], allow_values=["key-1"])
    assert (policy.redact("Kestrel"), policy.redact("key-1 key-2")) == ("N", "key-1 K")
    token = base.redact("key-2", vault=vault)
    assert token.startswith("[key_")
    assert base.redact(token, restore=vault) == "key-2"


def test_a_policy_knows_whether_either_part_makes_tokens():
    plain, tokens = Policy([KEY]), Rule("t", pattern="t[0-9]", action="redact", pseudonym=True)
    assert not plain.extend([NAME])._makes_tokens
    assert plain.extend([tokens])._makes_tokens
    assert Policy([tokens]).extend([NAME]).extend(allow_values=["a"])._makes_tokens
    assert not Policy([tokens], overrides=[{"match": "t", "action": "block"}])._makes_tokens
