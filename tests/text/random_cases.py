"""Seeded random rules, texts that nearly match them, and ways to cut a text.

HOLDBACK_SEEDS=20 runs twenty times as many cases.
"""

import os
import random
import re
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import reference
from holdback import Policy, Rule

SCALE = int(os.environ.get("HOLDBACK_SEEDS", "1"))

ALPHABETS = {
    "ascii": "aaabbbcA112  -.\n_",
    "unicode": "aabbA12 -.\néÉя中か😀ａ１\u2011\u00a0𝐛",
    "invisible": "aaabbbA12  -\n中\u200b\u00ad",
}
VISIBLE_CLASSES = ["[ab]", "[a-c1]", "[0-9]", "[ -]", "[A-Za-z]", r"\d", r"\w", r"\s"]
OPEN_CLASSES = [".", "[^a]", "[^ b]", r"\W", r"\S", r"\D", r"[\s\S]"]
REPEATS = {"?": (0, 1), "{2}": (2, 2), "{1,3}": (1, 3), "{0,2}": (0, 2), "{2,4}": (2, 4)}
OPEN_REPEATS = {"*": (0, 3), "+": (1, 4), "{2,}": (2, 5)}
DISGUISES = {"a": "ａ", "b": "𝐛", "1": "１", "-": "\u2011", " ": "\u202f"}


class Piece(NamedTuple):
    """Part of a pattern, with a way to draw a text that it is likely to match."""

    source: str
    sample: Callable[[], str]
    nullable: bool = False


class Generator:
    def __init__(self, seed, alphabet):
        self.rng = random.Random(f"{alphabet} {seed}")
        self.kind = alphabet
        self.alphabet = ALPHABETS[alphabet]
        self.visible = [char for char in self.alphabet if char not in reference.INVISIBLE]
        self.classes = VISIBLE_CLASSES + OPEN_CLASSES * (alphabet != "invisible")
        self.samplers = []

    def chance(self, probability):
        return self.rng.random() < probability

    def character(self):
        if self.chance(0.6):
            char = self.rng.choice(self.visible)
            return Piece({".": r"\.", "\n": r"\n"}.get(char, char), lambda: char)
        source = self.rng.choice(self.classes)
        members = [char for char in self.visible if re.match(source, char)]
        return Piece(source, lambda: self.rng.choice(members))

    def item(self, depth, repeated):
        """`repeated` rules out open repeats, which inside another make `re` take too long."""
        repeat = self.chance(0.35)
        group = depth and self.chance(0.3)
        piece = self.group(depth - 1, repeated or repeat) if group else self.character()
        # Engines differ on repeats of something that can be empty.
        if not repeat or piece.nullable:
            return piece
        choices = REPEATS if repeated else REPEATS | OPEN_REPEATS
        suffix, (low, high) = self.rng.choice(list(choices.items()))
        return Piece(
            piece.source + suffix + "?" * self.chance(0.3),
            lambda: "".join(piece.sample() for _ in range(self.rng.randint(low, high))),
            low == 0,
        )

    def sequence(self, depth, repeated=False):
        pieces = [self.item(depth, repeated) for _ in range(self.rng.randint(1, 3))]
        if self.chance(0.08):
            anchor = self.rng.choice([r"\b", r"\b", "(?m:^)", "(?m:$)"])
            pieces.insert(self.rng.randint(0, len(pieces)), Piece(anchor, str, True))
        return joined(pieces)

    def group(self, depth, repeated):
        branches = [self.sequence(depth, repeated) for _ in range(self.rng.randint(1, 3))]
        opening = self.rng.choice(["(?:", "(?:", "(", "(?i:"])
        return Piece(
            opening + "|".join(branch.source for branch in branches) + ")",
            lambda: self.rng.choice(branches).sample(),
            any(branch.nullable for branch in branches),
        )

    def solid(self, depth):
        while (piece := self.sequence(depth)).nullable:
            pass
        return piece

    def edge(self, anchors, look_arounds):
        if self.chance(0.55):
            return ""
        if self.chance(0.4):
            subject = self.rng.choice([*VISIBLE_CLASSES, "a", "-"])
            return f"{self.rng.choice(look_arounds)}{subject})"
        return self.rng.choice([r"\b"] * 4 + anchors + [r"\B"] * (self.kind == "ascii"))

    def pattern_rule(self, depth):
        piece = self.solid(depth)
        if self.chance(0.25):
            value = piece._replace(source=f"(?P<value>{piece.source})")
            before, after = ([self.sequence(0)] * self.chance(0.7) for _ in range(2))
            piece = joined([*before, value, *after])
        self.samplers.append(piece.sample)
        start = self.edge(["^", "(?m:^)"], ["(?<=", "(?<!"])
        end = self.edge(["$", "(?m:$)"], ["(?=", "(?!"])
        rule = {"pattern": start + piece.source + end}
        if self.chance(0.12):
            rule["allow"] = self.rng.sample(["^a", "b$", "1", "aa", r"^\w+$"], 2)
        if self.chance(0.12):
            rule["min_entropy"] = self.rng.choice([0.5, 0.95, 1.3])
        return rule

    def terms_rule(self):
        letters = "abA1" if self.kind == "ascii" else "aabA1я中"

        def word():
            return "".join(self.rng.choices(letters, k=self.rng.randint(1, 3)))

        terms = [word() for _ in range(self.rng.randint(1, 3))]
        terms += [term + self.rng.choice(" -") + word() for term in terms if self.chance(0.5)]
        self.samplers.append(lambda: self.rng.choice([str, str.upper])(self.rng.choice(terms)))
        return {"terms": terms}

    def checksum_rule(self):
        body = self.rng.choice(["[0-9](?:[ -]?[0-9]){12,18}", "[0-9]{13,16}", "[0-9]{13,19}?"])
        start, end = self.rng.choice([("", ""), (r"\b", r"\b"), ("(?<![0-9])", "(?![0-9])")])

        def number():
            while not reference.luhn(digits := str(self.rng.randrange(10**12, 10**16))):
                pass
            separator = self.rng.choice(["", "", " ", "-"])
            return separator.join(re.findall("....?|.+", digits)) + self.rng.choice(["", " 12"])

        self.samplers.append(number)
        return {"pattern": start + body + end, "validate": "luhn"}

    def long_rule(self):
        """A rule whose matches run to hundreds or thousands of characters."""
        size = self.rng.choice([63, 64, 65, 130, 300, 1000, 1100, 2500])
        count = min(size, 300)
        body = self.rng.choice(
            ["[ab]+", "[ab]{20,}", f"[ab]{{{count}}}", f"[ab]{{8,{count}}}", "[ab ]*?", "(?:a|b)*"]
        )
        end = self.rng.choice(["", r"\b", "=END", "=END"])
        body = f"(?P<value>a{body})" if self.chance(0.3) else f"a{body}"

        def sample():
            length = self.rng.choice([size, count]) + self.rng.randint(-1, 1)
            return "key=a" + "".join(self.rng.choices("ab", k=length)) + "=END"

        self.samplers.append(sample)
        return {"pattern": f"key={body}{end}"}

    def rules(self, *, depth=2, long=False, actions=("redact",) * 5 + ("block", "flag")):
        self.samplers.clear()
        kinds = [lambda: self.pattern_rule(depth)] * 9 + [self.terms_rule] * 2
        kinds += [self.checksum_rule]
        made = [self.rng.choice(kinds)() for _ in range(self.rng.randint(1, 4))]
        made += [self.long_rule() for _ in range(2 * long)]
        rules = [
            {"id": f"r{n}", "action": self.rng.choice(actions)} | r for n, r in enumerate(made)
        ]
        for rule, letter in zip(rules, "QRSTUV", strict=False):
            if rule["action"] == "redact":
                rule["replacement"] = f"«{letter}»"
        if len(rules) > 1 and self.chance(0.25):
            members = [rule["id"] for rule in self.rng.sample(rules, 2)]
            action = self.rng.choice([a for a in actions if a != "redact"] or ["flag"])
            rules.append({"id": "set", "action": action, "together": members})
        if any(blocks_a_label(rules, rule.get("replacement", "")) for rule in rules):
            return self.rules(depth=depth, long=long, actions=actions)
        return rules

    def fragment(self):
        """Noise, a match or the beginning of one, perhaps in disguise."""
        if self.chance(0.4):
            return "".join(self.rng.choices(self.alphabet, k=self.rng.randint(1, 3)))
        text = self.rng.choice(self.samplers)()
        if self.chance(0.3):
            text = text[: self.rng.randint(0, len(text))]
        if self.kind == "unicode" and self.chance(0.3):
            text = "".join(DISGUISES.get(c, c) if self.chance(0.4) else c for c in text)
        if self.kind == "invisible" and self.chance(0.3):
            place = self.rng.randint(0, len(text))
            text = text[:place] + self.rng.choice(reference.INVISIBLE) + text[place:]
        return text

    def text(self, fragments=6):
        return short_gaps(self.fragment() for _ in range(self.rng.randint(1, fragments)))

    def long_text(self, size):
        """Stretches that match little or nothing, of any length, between fragments."""
        parts = []
        while size > 0:
            filler = self.rng.choice(["XYZ, xyz; ", "Zw0, ", "ЖЩ, 語; " * (self.kind != "ascii")])
            length = self.rng.randint(0, self.rng.choice([20, 300, size // 4]))
            parts += [(filler * length)[:length], self.text()]
            size -= len(parts[-1]) + len(parts[-2])
        return short_gaps(parts)

    def cut(self, text, longest=6):
        """Chunks of any length up to `longest`, empty ones included."""
        places = [0]
        while places[-1] < len(text):
            places.append(places[-1] + self.rng.randint(0, longest))
        return [text[start:end] for start, end in pairwise(places)]


def short_gaps(parts):
    """After four invisible characters in a row the core lets every assertion hold."""
    return re.sub(f"(?<=[{reference.INVISIBLE}]{{3}})[{reference.INVISIBLE}]+", "", "".join(parts))


def joined(pieces):
    return Piece(
        "".join(piece.source for piece in pieces),
        lambda: "".join(piece.sample() for piece in pieces),
        all(piece.nullable for piece in pieces),
    )


def blocks_a_label(rules, label):
    """Such a policy is refused at load, whatever would later discard the match."""
    members = {member for rule in rules for member in rule.get("together", ())}
    return any(
        reference.occurs(rule, label)
        for rule in rules
        if "together" not in rule and (rule["action"] == "block" or rule["id"] in members)
    )


def generators(alphabet, count):
    return (Generator(seed, alphabet) for seed in range(count * SCALE))


def build(rules, decode=(), **options):
    """Unless told otherwise, with the literal reading."""
    return Policy([Rule(**rule) for rule in rules], decode=decode, **options)


def single_cuts(text):
    return [[text[:place], text[place:]] for place in range(len(text) + 1)]


def partitions(text):
    """Every way to cut a text into chunks that are not empty."""
    if not text:
        yield []
    for length in range(1, len(text) + 1):
        for rest in partitions(text[length:]):
            yield [text[:length], *rest]
