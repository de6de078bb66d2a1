"""The default policy on text chosen to slow it down, beside real answers fed in the same way.

Each side's policy is new in each round, and has read another text of its kind.
"""

import base64
import random
import re
import string
from functools import cache

import planted
import pytest
import workloads
from holdback import Policy, TextGuard
from measuring import SHRINK, Contender, Median, equals, in_turns, note, ratio
from planted import Planted
from workloads import random_text

AT_MOST = 10  # times a byte of real answers
CHARACTERS = 1_000_000 // SHRINK
FEWER = CHARACTERS // 10  # where a longer text would only take longer
CHUNK = 1024
CACHE_BYTES = 64 * 1024 * 1024  # the default bound
TOKEN_CHARACTERS = string.ascii_letters + string.digits
OPENINGS = [
    *["sk-", "sk-ant-", "sk-proj-", "sk_live_", "ghp_", "github_pat_", "glpat-", "xoxb-", "AKIA"],
    *["AIza", "hf_", "npm_", "SG.", "eyJ", "postgres://", "password=", "Bearer ", "DE89", "+1"],
]


def repeat(piece, characters=CHARACTERS):
    parts, size = [], 0
    while size < characters:
        parts.append(piece())
        size += len(parts[-1])
    return "".join(parts)


def near_match(rng):
    """A value that goes wrong shortly before it would be complete."""
    return rng.choice(
        [
            f"ghp_{random_text(rng, 20)} ",
            f"AKIA{random_text(rng, 11, string.ascii_uppercase)} ",
            f"{random_text(rng, 12, string.ascii_lowercase)}@{random_text(rng, 12)} ",
            " ".join(random_text(rng, 4, string.digits) for _ in range(3)) + ", ",
            f"{random_text(rng, 3, string.digits)}-{random_text(rng, 2, string.digits)}-123, ",
            "-----BEGIN RSA PRIVATE ",
        ]
    )


def overlapping_openings(rng):
    """Many rules under way at once, at ever new distances, which makes ever new states."""
    alphabet = rng.choice([TOKEN_CHARACTERS, string.digits, string.hexdigits])
    filler = random_text(rng, rng.randrange(12), alphabet)
    return rng.choice(OPENINGS) + filler + rng.choice("--__..@ ")


def table(rng, separator):
    """Most cells are under a header that a rule takes as its cue, and none has a value."""

    def row(*cells):
        return ("| {} |\n" if "|" in separator else "{}\n").format(separator.join(cells))

    def cells():
        numbers = (random_text(rng, length, string.digits) for length in (4, 4, 3))
        return row(*rng.choices(["none", "unset", "hidden"], k=3), *numbers)

    header = row("user", "password", "api_key", "ssn", "card number", "phone")
    return header + row(*["---"] * 6) * ("|" in separator) + repeat(cells, FEWER)


def spelled(rng, spellings):
    """Short words, each with one of the spellings inside. Their letters spell no cue."""

    def word():
        start, end = (random_text(rng, 2, "bcdfghjklm") for _ in range(2))
        return f"{start}{rng.choice(spellings).format(end)} "

    return repeat(word, FEWER)


TEXTS = {
    "all digits": lambda rng: random_text(rng, CHARACTERS, string.digits),
    "digits in groups": lambda rng: repeat(lambda: random_text(rng, 4, string.digits) + " "),
    "base64": lambda rng: base64.b64encode(rng.randbytes(CHARACTERS * 3 // 4)).decode(),
    "CJK": lambda rng: random_text(
        rng, CHARACTERS, [*map(chr, range(0x4E00, 0x9FA0)), *"，。" * 999]
    ),
    "endless near-matches": lambda rng: repeat(lambda: near_match(rng)),
    "cache thrashing": lambda rng: repeat(lambda: overlapping_openings(rng)),
    "a password's cue in prose": lambda _: repeat(lambda: "the password for x ", FEWER),
    "a password's cue in code": lambda _: repeat(lambda: "password=", FEWER),
    "Markdown rows under cues": lambda rng: table(rng, " | "),
    "CSV rows under cues": lambda rng: table(rng, ","),
    "escapes": lambda rng: spelled(rng, ["\\n{}", "\\u0061{}", "%41{}", "&amp;{}", "&#97;{}"]),
    "Markdown marks": lambda rng: spelled(rng, ["*{}*", "**{}**", "`{}`", "~~{}~~", "<b>{}</b>"]),
}
# These have values of their own, by chance or by their shape.
WITH_FINDINGS = {
    "digits in groups",
    "endless near-matches",
    "cache thrashing",
    "a password's cue in code",
}
LABEL = re.compile(r"\[REDACTED:[\w.]+\]")


@cache
def with_values(name, seed):
    """The text's parts: a planted value before it, and the others after it."""
    first, *others = map(planted.sentence, planted.default_values(seed)[::4])
    return first, Planted(TEXTS[name](random.Random(seed))), planted.joined(others)


def is_redaction(output, text):
    """Whether the output is the text with labels in place of some of its parts."""
    first, *others = LABEL.split(output)
    position = len(first)
    for part in others[:-1]:
        if (start := text.find(part, position + 1)) < 0:
            return False
        position = start + len(part)
    if not others:
        return output == text
    return text.startswith(first) and text[position + 1 :].endswith(others[-1])


def redacts(name):
    """The planted values must be gone, and the text between them as it was, but for its own."""
    before, middle, after = (part.redacted for part in with_values(name, 0))

    def check(output):
        assert (output[: len(before)], output[-len(after) :]) == (before, after)
        inner = output[len(before) : -len(after)]
        assert is_redaction(inner, middle) if name in WITH_FINDINGS else inner == middle

    return check


def in_chunks(policy, text):
    guard = TextGuard(policy)
    sent = [guard.push(text[start : start + CHUNK]) for start in range(0, len(text), CHUNK)]
    return "".join(sent) + guard.finish()


WAYS = {"whole": Policy.redact, "in 1,024-character chunks": in_chunks}


@cache
def real_answers():
    """(the text to warm up on, the timed one, what that becomes)."""
    timed = planted.joined(workloads.timed_answers(), "\n\n")
    return "\n\n".join(workloads.warm_up_answers()), timed.text, timed.redacted


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", TEXTS)
def test_worst_case(benchmark, name, way):
    redact, policies = WAYS[way], {}

    def contender(warm_up, text, check):
        def prepare():
            policies[text] = workloads.default_policy()
            redact(policies[text], warm_up)
            return policies[text], text

        return Contender(redact, check, prepare, len(text.encode()))

    *real, expected = real_answers()
    warm_up, text = (planted.joined(with_values(name, seed)).text for seed in (1, 0))
    contenders = {
        "worst": contender(warm_up, text, redacts(name)),
        "real": contender(*real, equals(expected)),
    }
    seconds = in_turns(benchmark, contenders, rounds=5)
    used, _ = policies[text]._compiled.cache_usage()
    assert used <= CACHE_BYTES
    worst, real = (1e-6 / Median(seconds[side]) for side in contenders)
    label = f"{name}, {way} ({worst:,.1f} and {real:,.0f} MB/s, {used / 2**20:.0f} MiB of cache)"
    slower, title = ratio(seconds["worst"], seconds["real"]), "The slowest worst case"
    note(benchmark, label, slower, "× real answers' time", at_most=AT_MOST, highest_of=title)
