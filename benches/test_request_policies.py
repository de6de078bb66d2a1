"""What one request's own policy costs, and what its vault costs a stream."""

import random
import re
from functools import cache
from itertools import accumulate, cycle

import pytest
import workloads
from holdback import Gate, Policy, Rule, TextGuard, Vault, WireGuard
from holdback._cli._workload import deltas, openai_events
from measuring import SHRINK, Contender, Median, in_turns, note, paired, ratio
from planted import ADDRESS, HIDDEN_ADDRESS, Planted, joined
from workloads import content_of

REQUESTS = 2000
ANSWERS = 250
TOKEN = re.compile(r"\[email_[0-9a-z]{10}\]")


def large_policy():
    rng = random.Random(0)
    terms = [f"{name} {rng.randrange(10**6)}" for name in workloads.two_word_terms()[:10_000] * 10]
    terms = terms[::SHRINK]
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

    def serve_all():
        for values in users:
            derived = gate.derive(policy=base.extend(allow_values=values))
        return derived

    def check(derived):
        own, other = users[-1][9], users[0][9]
        assert derived.policy.redact(f"{own} {other}") == f"{own} {HIDDEN_ADDRESS}"

    [seconds] = in_turns(benchmark, {name: Contender(serve_all, check, amount=REQUESTS)}).values()
    label = f"extend with ten values, and derive: {name}"
    note(benchmark, label, Median(it * 1e6 for it in seconds), "µs", at_most=100)


@every_base
def test_first_delta(benchmark, name):
    """Each extension is new, and is made outside the timing. The last guard goes on, untimed."""
    base, own = BASES[name](), addresses(0)[0]
    firsts = [deltas(text)[0] for text in workloads.halves()[1] if text][:500]

    def push_firsts(policies):
        outputs = []
        for policy, first in zip(policies, firsts, strict=True):
            guard = TextGuard(policy)
            outputs.append(guard.push(first))
        return outputs, guard

    def contender(make_policy, own_becomes):
        def check(result):
            outputs, guard = result
            assert all(map(str.startswith, firsts, outputs))
            assert any(outputs)
            last = outputs[-1] + guard.push(f" {own} {ADDRESS}") + guard.finish()
            assert last == f"{firsts[-1]} {own_becomes} {HIDDEN_ADDRESS}"

        return Contender(push_firsts, check, lambda: ([make_policy() for _ in firsts],))

    push_firsts([base] * len(firsts))
    contenders = {
        "new": contender(lambda: base.extend(allow_values=addresses(0)), own),
        "base": contender(lambda: base, HIDDEN_ADDRESS),
    }
    seconds = in_turns(benchmark, contenders, rounds=15)
    label = f"A new extension's guard and first delta, to its warm base's: {name}"
    note(benchmark, label, ratio(seconds["new"], seconds["base"]), "×", at_most=1.3)


@cache
def filled_vault():
    """The default policy with pseudonyms for addresses, a vault, and its 100 values by token."""
    overrides = [{"match": "pii.email", "pseudonym": True}]
    policy = Policy(packs=["secrets", "pii"], overrides=overrides)
    vault, values = Vault(bytes(32)), addresses(0, 100)
    tokens = TOKEN.findall(policy.redact(", ".join(values), vault=vault))
    return policy, vault, dict(zip(tokens, values, strict=False))


def with_tokens(answers):
    """Each text ends in a line with one of the vault's tokens."""
    tokens = cycle(filled_vault()[2] or ["nobody"])  # an empty vault fails the tests' checks
    lines = (Planted(f"\nWrite to {next(tokens)} today.") for _ in answers)
    return list(map(joined, zip(answers, lines, strict=True)))


@pytest.mark.parametrize("answers", ["as recorded", "each with a token"])
@pytest.mark.parametrize("guard", ["TextGuard", "WireGuard"])
def test_a_stream_with_a_vault(benchmark, guard, answers):
    policy, vault, values = filled_vault()
    timed = workloads.timed_answers()[:ANSWERS]
    timed = timed if answers == "as recorded" else with_tokens(timed)
    texts = [answer.text for answer in timed]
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
    expected = [answer.redacted for answer in timed]
    assert list(map(read, plain.result)) == expected
    restored = [TOKEN.sub(lambda token: values[token[0]], text) for text in expected]
    assert list(map(read, restoring.result)) == restored
    assert (restored == expected) == (answers == "as recorded")
    assert len(values) == 100
    label = f"{guard} with a vault of 100 tokens, to one without: answers {answers}"
    note(benchmark, label, restoring.ratio, "×", at_most=1.3)


@pytest.mark.parametrize("guard", ["TextGuard", "WireGuard"])
def test_characters_held_for_a_vault(benchmark, guard):
    policy, vault, values = filled_vault()
    texts = [f"{text}\n\n" for text in workloads.clean_answers()[:ANSWERS]]

    def released(text, restore):
        """By each delta, and then by an address and the ending."""
        pieces = [*deltas(text), ADDRESS]
        if guard == "TextGuard":
            it = TextGuard(policy, restore=restore)
            return [*map(it.push, pieces), it.finish()]
        it = WireGuard(policy, "openai-chat", restore=restore)
        return list(map(content_of, map(it.push, openai_events(pieces, random.Random(0)))))[1:]

    def mean_held(restore):
        samples = []
        for text in texts:
            sent = released(text, restore)
            assert "".join(sent) == text + HIDDEN_ADDRESS
            samples += accumulate(len(a) - len(b) for a, b in zip(deltas(text), sent, strict=False))
        return sum(samples) / len(samples)

    more = benchmark.pedantic(lambda: mean_held(vault) - mean_held(None))
    assert len(values) == 100
    label = f"{guard}: held for a vault of 100 tokens, mean"
    note(benchmark, label, more, "more characters", at_most=1)
