"""The rules and texts that the benchmarks share."""

import json
import random
import re
import string
import tomllib
from functools import cache

import planted
import reference
from holdback import Policy, TextGuard
from holdback._cli._workload import deltas, openai_events
from measuring import SHRINK, untimed
from shared_data import answers, shared_path


@cache
def halves():
    """The corpus as (answers to warm up on, answers to time)."""
    corpus = answers()
    return corpus[::2], corpus[1::2]


def shrunk(texts):
    return texts[: max(len(texts) // SHRINK, 60)]


@cache
def warm_up_answers(values=planted.default_values):
    """The other half, with other values of the rules that the timed half has planted."""
    return [answer.text for answer in planted.among(shrunk(halves()[0]), values(seed=1))]


@cache
def clean_answers():
    """The timed half, less the few answers in which the default policy finds something."""
    return without_findings(shrunk(halves()[1]), Policy.default())


@cache
def timed_answers():
    """The clean answers, with values of the default policy's rules planted among them."""
    return planted.among(clean_answers(), planted.default_values())


def unseen(text):
    """An equal string for which Python has not yet cached a UTF-8 copy, as one off the wire."""
    return text.encode().decode()


def default_policy():
    """A new one, whose tables have seen no text. `Policy.default()` is shared."""
    return Policy(Policy.default().rules)


def gitleaks_policy():
    return Policy.from_gitleaks(shared_path("data", "gitleaks.toml"))


def mixed_policy():
    return Policy.load(shared_path("bench", "mixed.toml"))


DEFAULT, MIXED, GITLEAKS = "default policy", "24 rules", "gitleaks' 217 rules"
POLICIES = {DEFAULT: default_policy, MIXED: mixed_policy, GITLEAKS: gitleaks_policy}


@cache
def mixed_rules():
    return tomllib.loads(shared_path("bench", "mixed.toml").read_text(encoding="utf-8"))["rule"]


def mixed_patterns():
    return tuple(rule["pattern"] for rule in mixed_rules())


@cache
def expected_findings(text):
    """What the mixed rules find, according to the tests' reference."""
    return reference.scan(mixed_rules(), text)


def expected_output(text):
    return reference.render(mixed_rules(), text, expected_findings(text), len(text))


@cache
def answers_for(rules):
    """The timed answers, each with what these rules must find in it."""
    if rules == GITLEAKS:
        clean = without_findings(clean_answers(), gitleaks_policy())
        return planted.among(clean, planted.gitleaks_values())
    if rules == MIXED:
        texts = [answer.text for answer in timed_answers()]
        return [planted.Planted(text, planted.spans(expected_findings(text))) for text in texts]
    return timed_answers()


@cache
def expected_outputs(rules):
    """What the timed answers become. The mixed rules' findings can overlap."""
    if rules == MIXED:
        return [expected_output(answer.text) for answer in timed_answers()]
    return [answer.redacted for answer in timed_answers()]


def held_before(guard, text, ending, hidden):
    """How many characters wait after each delta of a clean text. Its ending must be `hidden`."""
    sent, received, held = "", 0, []
    for delta in deltas(text):
        sent, received = sent + guard.push(delta), received + len(delta)
        held.append(received - len(sent))
    assert sent + guard.push(ending) + guard.finish() == text + hidden
    return held


def relayed(policy, streams):
    """What leaves of each stream of deltas. Keeping it is timed, and joining it is not."""
    outputs = []
    for stream in streams:
        guard = TextGuard(policy)
        push = guard.push
        outputs.append(untimed("".join, [push(delta) for delta in stream]) + guard.finish())
    return outputs


def without_findings(texts, policy=None):
    """holdback only chooses the texts here. It may not excuse itself from many."""
    policy, texts = policy or mixed_policy(), list(texts)
    clean = [text for text in texts if not policy.scan(text)]
    assert len(clean) >= 0.95 * len(texts)
    return clean


def event_streams(texts):
    """For each text, its OpenAI events of about 310 bytes."""
    rng = random.Random(0)
    return [openai_events(deltas(text), rng) for text in texts]


def content_of(stream):
    chunks = [json.loads(event[6:]) for event in stream.split(b"\n\n") if event[6:7] == b"{"]
    return "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)


@cache
def planted_answer(characters):
    """(real answers with an address planted after each, what the default policy makes of that)."""
    policy, answers = Policy.default(), []
    clean = (text for text in halves()[1] if not policy.scan(text))
    while sum(map(len, answers)) < characters:
        answers.append(next(clean)[:2000])
    return tuple(
        "".join(f"{answer}\nWrite to {address} today.\n" for answer in answers)
        for address in ("jane.doe@acme.io", "[REDACTED:pii.email]")
    )


def gitleaks_patterns():
    rules = tomllib.loads(shared_path("data", "gitleaks.toml").read_text(encoding="utf-8"))["rules"]
    return {rule["id"]: rule["regex"] for rule in rules if "path" not in rule}


def random_text(rng, length, alphabet=string.ascii_letters + string.digits):
    return "".join(rng.choices(alphabet, k=length))


@cache
def two_word_terms():
    """Over 10,000 made-up names, as on a list of customers."""
    rng = random.Random(0)

    def word():
        syllables = (
            rng.choice("bcdfghjklmnprstvwz") + rng.choice("aeiou") + rng.choice(["", "", *"lnrs"])
            for _ in range(rng.randint(2, 3))
        )
        return "".join(syllables).title()

    terms = set()
    while len(terms) < 10_100:
        terms.add(f"{word()} {word()}")
    return tuple(sorted(terms))


@cache
def word_pairs():
    """Over 10,000 pairs of the corpus's words, so that a term's start is all over the text."""
    rng, words = random.Random(0), sorted(set(re.findall("[a-z]{3,}", " ".join(answers()))))
    return tuple(f"{first} {rng.choice(words)}" for first in rng.sample(words, 10_100))
