"""Random JSON with planted values: it parses afterwards, has its shape and holds none of them."""

import json
import os
import random
from typing import NamedTuple

import pytest
from detection_runs import streamed
from holdback import Policy, Rule, TextGuard
from holdback._policy._examples import expand

SCALE = int(os.environ.get("HOLDBACK_SEEDS", "1"))
AWKWARD = '<"gone"\\\n\t>'
POLICIES = {
    "default": Policy.default(),
    "awkward": Policy(
        [Rule("name", terms=["Zoë Quill"], action="redact")],
        packs=["secrets", "pii"],
        overrides=[{"match": "*", "replacement": AWKWARD}],
    ),
}
WORDS = ["", "Hi,", "é", "电话", "😀", 'say "so"', "C:\\", "\\n", "50%", "**", "{a", "[1", "</p>"]
SEPARATORS = ["\n", "\t", " ", "\r\n", '"', "\f", "；"]
HARMLESS = [0, -1, 2.5, 1e21, True, False, None, "", "x\n@pytest.fixture", [], {}]

every_policy = pytest.mark.parametrize("name", POLICIES)


class Nested(NamedTuple):
    """A string that holds JSON."""

    value: object


class Planted(NamedTuple):
    """A string or a number, and what in it must go."""

    value: object
    secret: str


class Documents:
    def __init__(self, seed, name):
        self.rng, self.has_terms = random.Random(f"{name} {seed}"), name == "awkward"

    def planted(self):
        rng = self.rng
        if rng.random() < 0.2:
            number = rng.choice([4111111111111111, 5555555555554444, 378282246310005])
            return Planted(number, str(number))
        secrets = ["jane@acme.io", "jürgen@müller.example", "4111 1111 1111 1111", "536-90-4399"]
        secrets += ["+1 415 555 0132", "DE89370400440532013000", "ghp_{{alnum:36}}"]
        secret = expand(rng.choice(secrets + ["Zoë Quill"] * self.has_terms), seed=rng.random())
        before, after = rng.choice(WORDS) + rng.choice(SEPARATORS), rng.choice(SEPARATORS)
        return Planted(rng.choice(["", before]) + secret + rng.choice(["", after + "ok"]), secret)

    def member(self, key, depth, strings):
        if self.rng.random() < 0.8:
            return key, self.value(depth, strings)
        key, secret = self.rng.choice(
            [
                ("password", expand("Tq7{{alnum:13}}", seed=self.rng.random())),
                ("api_key", expand("Tq7x9{{alnum:32}}", seed=self.rng.random())),
                ("ssn", 536904399),
                ("phone", "4155550132"),
            ]
        )
        return key, Planted(secret, str(secret))

    def value(self, depth, strings):
        kind = self.rng.random()
        if kind < 0.3:
            return self.rng.choice(HARMLESS)
        if kind < 0.65 or not depth:
            return self.planted()
        if kind < 0.8 and strings:
            return Nested(self.container(depth - 1, strings - 1))
        return self.container(depth - 1, strings)

    def container(self, depth=3, strings=2):
        keys = self.rng.sample(["a", "note", "é\n", 'q"', "", "items"], self.rng.randint(1, 3))
        if self.rng.random() < 0.4:
            return [self.value(depth, strings) for _ in keys]
        return dict(self.member(key, depth, strings) for key in keys)

    def plain(self, value):
        match value:
            case Planted():
                return value.value
            case Nested():
                return self.written(value.value)
            case list():
                return list(map(self.plain, value))
            case dict():
                return {key: self.plain(item) for key, item in value.items()}
        return value

    def written(self, value, *, one_line=False):
        layouts = [{}, {"separators": (",", ":")}] + [{"indent": 1}] * (not one_line)
        options = self.rng.choice(layouts) | {"ensure_ascii": self.rng.random() < 0.6}
        return json.dumps(self.plain(value), **options)

    def cuttings(self, text):
        size = self.rng.randint(2, 40)
        return [list(text), [text[at : at + size] for at in range(0, len(text), size)]]


def assert_same_but_for_secrets(original, received, label, case):
    match original:
        case Planted(value, secret):
            # All of the secret goes, and nothing else.
            before, _, after = str(value).partition(secret)
            assert isinstance(received, str), case
            assert received.startswith(before + label[0]), case
            assert received.endswith(label[1] + after), case
            assert secret[:6] not in received, case
            assert secret[-6:] not in received, case
        case Nested(value):
            assert_same_but_for_secrets(value, json.loads(received), label, case)
        case list() | dict():
            assert (type(received), len(received)) == (type(original), len(original)), case
            if isinstance(original, dict):
                assert list(received) == list(original), case
                original, received = original.values(), received.values()
            for pair in zip(original, received, strict=True):
                assert_same_but_for_secrets(*pair, label, case)
        case _:
            assert (type(received), received) == (type(original), original), case


def check(name, original, text, redacted):
    label = (AWKWARD, AWKWARD) if name == "awkward" else ("[REDACTED:", "]")
    assert_same_but_for_secrets(original, json.loads(redacted), label, f"{text=} {redacted=}")


def documents(name, count):
    return (Documents(seed, name) for seed in range(count * SCALE))


@every_policy
@pytest.mark.parametrize(
    ("opening", "closing"),
    [("", ""), ("Here: `it`.\n\n```json\n", "\n```\nSo.")],
    ids=["bare", "fenced"],
)
def test_content(name, opening, closing):
    policy = POLICIES[name]
    for source in documents(name, 150):
        original = source.container()
        text = opening + source.written(original) + closing
        redacted = policy.redact(text)
        assert redacted.startswith(opening)
        assert redacted.endswith(closing)
        check(name, original, text, redacted.removeprefix(opening).removesuffix(closing))
        for parts in source.cuttings(text):
            unit = source.rng.choice(["prefix", "prefix", "sentence", "answer"])
            assert streamed(policy, parts, unit) == (redacted, True), (unit, parts)


@every_policy
@pytest.mark.parametrize("unit", ["record", "prefix"])
def test_lines_of_json(name, unit):
    for source in documents(name, 60):
        originals = [source.container() for _ in range(3)]
        lines = [source.written(original, one_line=True) + "\n" for original in originals]
        for parts in source.cuttings("".join(lines)):
            sent, released = streamed(POLICIES[name], parts, unit)
            assert released
            for original, line, received in zip(
                originals, lines, sent.split("\n")[:-1], strict=True
            ):
                check(name, original, line, received)


@pytest.mark.parametrize("levels", [1, 2, 3])
def test_a_long_string_leaves_while_it_is_open(levels):
    text = 'A line of "prose", to jane@acme.io; é.\n' * 100
    for _ in range(levels):
        text = json.dumps({"v": text})
    guard, sent = TextGuard(Policy.default()), ""
    for end in range(4, len(text) + 4, 4):
        sent += guard.push(text[end - 4 : end])
        assert end - len(sent.replace("[REDACTED:pii.email]", "jane@acme.io")) <= 32
    assert sent + guard.finish() == text.replace("jane@acme.io", "[REDACTED:pii.email]")


def test_two_findings_that_share_an_escape_leave_the_punctuation_after_it():
    patterns = {"digits": "[0-9]{3}", "end": '[a-z]"]'}
    policy = Policy([Rule(id, pattern=it, action="redact") for id, it in patterns.items()])
    text = '["\\u001b"]'
    assert policy.redact(text) == '["[REDACTED:digits]"]'
    assert streamed(policy, list(text)) == (policy.redact(text), True)
