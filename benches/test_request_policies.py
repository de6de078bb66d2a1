"""What one request's own policy costs, and what its vault costs a stream."""

import random
import re
from functools import cache
from statistics import median
from time import perf_counter

import pytest
import workloads
from holdback import Gate, Policy, Rule, TextGuard, Vault, WireGuard
from holdback._cli._workload import deltas
from measuring import note, paired
from workloads import content_of

REQUESTS = 2000
EMAIL = "[REDACTED:pii.email]"
TOKEN = re.compile(r"\[email_[0-9a-z]{10}\]")


def large_policy():
    rng = random.Random(0)
    terms = [f"{name} {rng.randrange(10**6)}" for name in workloads.two_word_terms() * 10]
    codes = [Rule(f"code{n}", pattern=f"C{n}-[0-9]{{6}}", action="redact") for n in range(1000)]
    return Policy(
        [Rule("customer", terms=terms, action="redact"), *codes], packs=["secrets", "pii"]
    )


BASES = {"default policy": Policy.default, "100,000 terms and 1,000 rules": cache(large_policy)}
every_base = pytest.mark.parametrize("name", BASES)


def addresses(user, count=10):
    return [f"user{user}.{number}@home.org" for number in range(count)]


@every_base
def test_extend_and_derive(benchmark, name):
    base = BASES[name]()
    gate, users = Gate(base), list(map(addresses, range(REQUESTS)))
    seconds = []

    def serve_all():
        for values in users:
            started = perf_counter()
            derived = gate.derive(policy=base.extend(allow_values=values))
            seconds.append(perf_counter() - started)
        return derived

    derived = benchmark.pedantic(serve_all, rounds=5)
    assert derived.policy.redact(f"{users[-1][9]} {users[0][9]}") == f"{users[-1][9]} {EMAIL}"
    label = f"extend with ten values, and derive: {name}"
    note(benchmark, label, median(seconds) * 1e6, "µs", at_most=100)


@every_base
def test_first_delta(benchmark, name):
    """Each extension is new, and is made outside the timing."""
    base, rounds = BASES[name](), 15
    firsts = [deltas(text)[0] for text in workloads.halves()[1] if text][:500]
    fresh = iter(
        [[base.extend(allow_values=addresses(0)) for _ in firsts] for _ in range(rounds + 1)]
    )

    def push_firsts(policies):
        return [TextGuard(it).push(first) for it, first in zip(policies, firsts, strict=True)]

    warm, new = paired(
        benchmark,
        lambda: push_firsts([base] * len(firsts)),
        lambda: push_firsts(next(fresh)),
        rounds=rounds,
    )
    assert new.result == warm.result
    assert any(new.result)
    label = f"A new extension's guard and first delta, to its warm base's: {name}"
    note(benchmark, label, new.ratio, "×", at_most=1.3)


@cache
def filled_vault():
    """The default policy with pseudonyms for addresses, a vault, and its 100 values by token."""
    overrides = [{"match": "pii.email", "pseudonym": True}]
    policy = Policy(packs=["secrets", "pii"], overrides=overrides)
    vault, values = Vault(bytes(32)), addresses(0, 100)
    tokens = TOKEN.findall(policy.redact(", ".join(values), vault=vault))
    assert len(set(tokens)) == 100
    return policy, vault, dict(zip(tokens, values, strict=True))


def with_tokens(texts):
    """Each text ends in a line with one of the vault's tokens."""
    tokens = list(filled_vault()[2])
    return [f"{text}\nWrite to {tokens[n % 100]} today." for n, text in enumerate(texts)]


@pytest.mark.parametrize("answers", ["as recorded", "each with a token"])
@pytest.mark.parametrize("guard", ["TextGuard", "WireGuard"])
def test_a_stream_with_a_vault(benchmark, guard, answers):
    policy, vault, values = filled_vault()
    texts = workloads.halves()[1]
    texts = texts if answers == "as recorded" else with_tokens(texts)
    if guard == "TextGuard":
        make, arguments, empty, read = TextGuard, (policy,), "", str
        streams = list(map(deltas, texts))
    else:
        make, arguments, empty, read = WireGuard, (policy, "openai-chat"), b"", content_of
        streams = workloads.event_streams(texts)

    def guarded(chunks, restore):
        it = make(*arguments, restore=restore)
        return empty.join(map(it.push, chunks)) + it.finish()

    plain, restoring = paired(
        benchmark,
        lambda: [guarded(chunks, None) for chunks in streams],
        lambda: [guarded(chunks, vault) for chunks in streams],
        rounds=9,
    )
    expected = list(map(policy.redact, texts))
    assert list(map(read, plain.result)) == expected
    restored = [TOKEN.sub(lambda token: values[token[0]], text) for text in expected]
    assert list(map(read, restoring.result)) == restored
    assert (restored == expected) == (answers == "as recorded")
    label = f"{guard} with a vault of 100 tokens, to one without: answers {answers}"
    note(benchmark, label, restoring.ratio, "×", at_most=1.3)


@pytest.mark.parametrize("guard", ["TextGuard", "WireGuard"])
def test_characters_held_for_a_vault(benchmark, guard):
    policy, vault, _ = filled_vault()
    texts = [text for text in workloads.halves()[1] if not policy.scan(text)]

    def released_by_each_delta(text, restore):
        if guard == "TextGuard":
            return map(TextGuard(policy, restore=restore).push, deltas(text))
        [events] = workloads.event_streams([text])
        outputs = map(WireGuard(policy, "openai-chat", restore=restore).push, events[:-2])
        return list(map(content_of, outputs))[1:]

    def mean_held(restore):
        samples = []
        for text in texts:
            held = 0
            for delta, sent in zip(
                deltas(text), released_by_each_delta(text, restore), strict=True
            ):
                held += len(delta) - len(sent)
                samples.append(held)
        assert min(samples) == 0 < max(samples)
        return sum(samples) / len(samples)

    more = benchmark.pedantic(lambda: mean_held(vault) - mean_held(None))
    label = f"{guard}: held for a vault of 100 tokens, mean"
    note(benchmark, label, more, "more characters", at_most=1)
