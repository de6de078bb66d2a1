"""Seeded random values and documents, and texts that nearly have them.

HOLDBACK_SEEDS=20 runs twenty times as many cases.
"""

import base64
import json
import os
import random
import re
import unicodedata
from itertools import pairwise

import own_reference
from reference import INVISIBLE

SCALE = int(os.environ.get("HOLDBACK_SEEDS", "1"))

ALPHABETS = {
    "ascii": "aaabbA12",
    "digits": "111122a",
    "accents": "aeeéÈsßяЯ1",
    "unspaced": "中中文かがカกa1",
    "hangul": "가가각나a1",
    "invisible": "aabA12中",
}
SEPARATORS = [" ", " ", " ", "-", ".", ",", "\n", "\r\n", "/", "。", "\u00a0", "😀"]
DISGUISES = {
    "a": "ａáA𝐚",
    "b": "𝐛B",
    "e": "éÊ",
    "1": "１١१",
    "2": "２۲",
    "カ": "ｶ",
    "ß": ["ss", "SS"],
}
# Documents are also read without such a number, which the reference does not do.
LEADING_NUMBER = re.compile(r"(?:\A|[\r\n])[\W\u0300-\u036f]*\d")
MARKUP = [
    *("*", "**", "_", "`", "~~", "<b>", "</b>", "<br>", "<td>", '<a href="ab1">', "<!-- a1 -->"),
    *("\x1b[1m", "&shy;", "\\n", "\n1. ", "\n12) ", "\n> - ", "[1]", "](ab1)", "[", " | "),
]
DEBRIS = ["\\", "\\u00", "%", "%2", "&", "&#", "&am", "<", "<b a=", "<!--", "](", ")", ">", '"']


class Generator:
    def __init__(self, kind, alphabet, seed):
        self.rng = random.Random(f"{kind} {alphabet} {seed}")
        self.kind, self.alphabet = kind, alphabet
        self.sources = []

    def chance(self, probability):
        return self.rng.random() < probability

    def word(self, longest=3):
        return "".join(self.rng.choices(ALPHABETS[self.alphabet], k=self.rng.randint(1, longest)))

    def gap(self):
        count = self.rng.choice([0, 0, *[1] * 14, 2, 2, 3, 3, 4, 4, 5, 16, 17])
        return "".join(self.rng.choices(SEPARATORS, k=count))

    def phrase(self, words):
        return "".join(self.gap() + self.word() for _ in range(words))

    def value(self):
        """Often the start, the end or a continuation of an earlier one."""
        while True:
            value = self.phrase(self.rng.randint(1, 3))
            if self.sources and self.chance(0.4):
                other = self.rng.choice(self.sources)
                value = self.rng.choice([other + value, other[:-1], other[2:], other[-3:] + value])
            if own_reference.is_kept(value) and len(value) < 60:
                self.sources.append(value)
                return value

    def document(self):
        text = self.without_leading_number(lambda: self.phrase(self.rng.randint(2, 14)))
        self.sources.append(text)
        return text

    def without_leading_number(self, make):
        while LEADING_NUMBER.search(text := make()):
            pass
        return text

    def rule(self, letter, action):
        rule = {"id": letter, "action": action}
        if action == "redact":
            rule["replacement"] = f"«{letter}»"
        if self.kind == "documents":
            documents = [self.document() for _ in range(self.rng.randint(1, 3))]
            return rule | {"documents": documents, "min_chars": self.rng.choice([4, 5, 7, 10, 14])}
        rule["values"] = [self.value() for _ in range(self.rng.randint(1, 4))]
        if self.chance(0.15):
            rule["allow"] = [self.rng.choice(["^a", "1$", "[ .]", "^[^-]*$"])]
        return rule

    def rules(self, actions=("redact",) * 4 + ("block", "flag")):
        letters = "QR"[: self.rng.choice([1, 1, 2])]
        return [self.rule(letter, self.rng.choice(actions)) for letter in letters]

    def disguise(self, char):
        if not char.isalnum():
            return self.gap() if self.chance(0.2) else char
        if self.chance(0.06):
            return char + self.gap()
        if self.alphabet == "invisible" and self.chance(0.2):
            return char + self.rng.choice(INVISIBLE) * self.rng.choice([1, 1, 2, 5])
        if self.alphabet in ("ascii", "digits"):
            return char.swapcase() if self.chance(0.2) else char
        if self.chance(0.15):
            return unicodedata.normalize("NFD", char)
        return self.rng.choice(DISGUISES.get(char, char)) if self.chance(0.2) else char

    def fragment(self):
        """Noise, or all or part of a value or a document, in disguise."""
        if self.chance(0.2):
            return self.word()
        text = self.rng.choice(self.sources)
        if self.kind == "documents":
            start = self.rng.randrange(len(text))
            text = text[start : start + self.rng.randint(2, 30)]
        elif self.chance(0.25):
            text = text[: self.rng.randint(1, len(text))]
        return "".join(map(self.disguise, text))

    def joint(self):
        is_hidden = self.alphabet == "invisible" and self.chance(0.3)
        return self.rng.choice(INVISIBLE) if is_hidden else self.gap()

    def joined(self, fragment, most=4):
        count = self.rng.randint(1, most)
        return "".join(fragment() + self.joint() * self.chance(0.8) for _ in range(count))

    def text(self):
        """A text on which the reference has a say."""
        if self.kind == "values":
            return self.joined(self.fragment)
        return self.without_leading_number(lambda: self.joined(self.fragment))

    def escaped(self, char):
        percent = "".join(f"%{byte:02X}" for byte in char.encode())
        return self.rng.choice([f"\\U{ord(char):08x}", f"&#{ord(char)};", percent])

    def spell(self, text):
        """One more level of some spelling."""
        kind, place = self.rng.random(), self.rng.randint(0, len(text))
        if kind < 0.45:
            return text[:place] + self.rng.choice(MARKUP) + text[place:]
        if kind < 0.55:
            return text[:place] + self.rng.choice(DEBRIS) + text[place:]
        if kind < 0.65:
            return f" {base64.b64encode(text.ljust(12, ';').encode()).decode()} "
        return "".join(self.escaped(char) if self.chance(0.15) else char for char in text)

    def spelled_fragment(self):
        text = self.fragment()
        for _ in range(self.rng.choice([0, 1, 1, 2, 3])):
            text = self.spell(text)
        return text

    def prose(self):
        """With escapes and markup, but not JSON."""
        return "Z " + self.joined(self.spelled_fragment, 3)

    def json_value(self, depth):
        kind = self.rng.random()
        if kind < 0.25:
            return int(re.sub("[^0-9]", "", self.rng.choice(self.sources)) or 12)
        if kind < 0.75 or not depth:
            return self.spelled_fragment()
        return self.json(depth - 1) if kind < 0.85 else self.container(depth - 1)

    def container(self, depth):
        values = [self.json_value(depth) for _ in range(self.rng.randint(1, 3))]
        return values if self.chance(0.6) else {self.fragment(): value for value in values}

    def json(self, depth=1):
        return json.dumps(self.container(depth), ensure_ascii=self.chance(0.3))

    def cut(self, text, longest=6):
        """Chunks of any length up to `longest`, empty ones included."""
        places = [0]
        while places[-1] < len(text):
            places.append(places[-1] + self.rng.randint(0, longest))
        return [text[start:end] for start, end in pairwise(places)]


def generators(kind, count, alphabets=ALPHABETS):
    """`count` for each alphabet."""
    return (Generator(kind, it, seed) for seed in range(count * SCALE) for it in alphabets)
