"""The rules and texts that the benchmarks share."""

import json
import random
import re
import string
import tomllib
from functools import cache

import reference
from holdback import Policy
from holdback._cli._workload import deltas, openai_events
from shared_data import answers, shared_path


@cache
def halves():
    """The corpus as (answers to warm up on, answers to time)."""
    corpus = answers()
    return corpus[::2], corpus[1::2]


def unseen(text):
    """An equal string for which Python has not yet cached a UTF-8 copy, as one off the wire."""
    return text.encode().decode()


def mixed_policy():
    return Policy.load(shared_path("bench", "mixed.toml"))


@cache
def mixed_rules():
    return tomllib.loads(shared_path("bench", "mixed.toml").read_text(encoding="utf-8"))["rule"]


def mixed_patterns():
    return [rule["pattern"] for rule in mixed_rules()]


@cache
def expected_findings(text):
    """What the mixed rules find, according to the tests' reference."""
    return reference.scan(mixed_rules(), text)


def expected_output(text):
    return reference.render(mixed_rules(), text, expected_findings(text), len(text))


def without_findings(texts):
    policy = mixed_policy()
    return [text for text in texts if not policy.scan(text)]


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
    return [rule["regex"] for rule in rules if "path" not in rule]


def random_text(rng, length, alphabet=string.ascii_letters + string.digits):
    return "".join(rng.choices(alphabet, k=length))


@cache
def two_word_terms():
    """10,000 made-up names, as on a list of customers."""
    rng = random.Random(0)

    def word():
        syllables = (
            rng.choice("bcdfghjklmnprstvwz") + rng.choice("aeiou") + rng.choice(["", "", *"lnrs"])
            for _ in range(rng.randint(2, 3))
        )
        return "".join(syllables).title()

    terms = set()
    while len(terms) < 10_000:
        terms.add(f"{word()} {word()}")
    return tuple(sorted(terms))


@cache
def word_pairs():
    """10,000 pairs of the corpus's own words, so that the start of a term is all over the text."""
    rng, words = random.Random(0), sorted(set(re.findall("[a-z]{3,}", " ".join(answers()))))
    return tuple(f"{first} {rng.choice(words)}" for first in rng.sample(words, 10_000))
