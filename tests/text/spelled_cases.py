"""Seeded random rules, and texts in which their matches are spelled in many ways."""

import base64
import json
import re
from html.entities import codepoint2name

import reference
from random_cases import (
    OPEN_CLASSES,
    SCALE,
    VISIBLE_CLASSES,
    Generator,
    Piece,
    blocks_a_label,
    build,
)
from reference_decoding import DEFAULT, EVERYTHING, Meaning, text_of

ZEROS = "٠۰०"
SPACERS = [
    *("*", "**", "_", "__", "`", "~~", "~", "\\\n", "<b>", "</B>", "<br>", "<wbr/>", "<!-- a1 -->"),
    *('<span class="ab">', "<a href=a1 b>", "<i a='>' >", "<bb>", "\x1b[0m", "\x1b[1;31m"),
    *("\x1b[K", "\x1b(B", "\x1b]8;;ab\a", "\x1b]8;;\x1b\\", "\\e[1m", "\\033[m"),
]
INVISIBLES = ["\u200b", "\u00ad", "&shy;", "%E2%80%8B", "\\u200d"]
# Unfinished and invalid spellings, and JSON's parts out of place.
DEBRIS = [
    *("\\", "\\\\", "\\u", "\\u00", "\\ud83d", "\\ude00", "\\u{", "\\x", "\\xe9", "\\0", "\\q"),
    *("%", "%2", "%C3", "%25", "%ff", "&", "&#", "&#x", "&am", "&amp", "&amp;", "&#xd800;"),
    *("<", "<b", "<b a=", "<!--", "-->", "\x1b", "\x1b[", "\x1b[1", "\x1b]8;", " * ", "="),
    *('"', "[", "]", "{", "}", ",", ":", '["', "```json\n", "```", "tru", "\\n", "\\t", "\\b"),
]
# `re` and the core differ on the classes of some other characters.
UNSTATED = re.compile(f"[^\0-\x1b -\x7f«»éÉя中😀\ufffd\xa0٠-٩۰-۹०-९{reference.INVISIBLE}]")
# The core reads such a mark as a word too, so that `\b` holds beside it.
LONE_UNDERSCORE = re.compile("(?<![A-Za-z0-9_])_+(?![A-Za-z0-9_])")
LONG_GAP = re.compile(f"[{reference.INVISIBLE}]{{4}}")


class SpelledGenerator(Generator):
    """`decode` is the default, everything or a random subset, unless it is given."""

    def __init__(self, seed, decode=None, *, open_classes=True, invisibles=True):
        super().__init__(f"spelled {seed}", "ascii")
        self.kind = "spelled"
        subset = [name for name in EVERYTHING if self.chance(0.5)]
        self.decode = self.rng.choice([DEFAULT, EVERYTHING, subset]) if decode is None else decode
        self.meaning = Meaning(self.decode)
        self.alphabet = self.visible = "aaabbbA1122  -.\né中" + '😀n%\\&",' * self.chance(0.4)
        # The reference reads marks and invisible characters only as absent: no class may take one.
        self.has_marks = "markup" in self.decode
        is_open = open_classes and not self.has_marks and self.chance(0.7)
        self.classes = VISIBLE_CLASSES + OPEN_CLASSES * is_open
        self.spacers = SPACERS + INVISIBLES * (invisibles and not is_open)

    def character(self):
        piece = super().character()
        return Piece(r"\\", piece.sample) if piece.source == "\\" else piece

    def rules(self, **options):
        while True:
            rules = super().rules(**options)
            if not (self.has_marks and any(r"\w" in rule.get("pattern", "") for rule in rules)):
                break
        for rule in rules:
            label = rule.get("replacement", "").replace("»", '"\\»')
            if label and self.chance(0.5) and not blocks_a_label(rules, label):
                rule["replacement"] = label
        return rules

    def policy(self, **options):
        """Rules, and their policy."""
        rules = self.rules(**options)
        return rules, build(rules, self.decode)

    def spell_character(self, char):
        code, data = ord(char), char.encode()
        ways = [
            json.dumps(char)[1:-1] if code > 0xFFFF else f"\\u{code:04x}",
            json.dumps(char)[1:-1],
            f"\\u{{{code:X}}}",
            f"\\U{code:08x}",
            "".join(f"\\x{byte:02x}" for byte in data),
            "".join(f"\\{byte:03o}" for byte in data),
            "".join(f"%{byte:02X}" for byte in data),
            "".join(f"%{byte:02x}" for byte in data),
            f"&#{code};",
            f"&#x{code:x}" + ";" * self.chance(0.8),
        ]
        if code in codepoint2name:
            ways += [f"&{codepoint2name[code]};"] * 3
        if char.isascii() and char.isdigit():
            ways += [chr(ord(zero) + int(char)) for zero in ZEROS]
        elif "!" <= char <= "~" and not char.isalpha():
            ways += ["\\" + char] * 2
        return self.rng.choice(ways)

    def spell(self, text):
        """One more level of some spelling."""
        kind, place = self.rng.random(), self.rng.randint(0, len(text))
        if kind < 0.3:
            return text[:place] + self.rng.choice(self.spacers) + text[place:]
        if kind < 0.5 and {"base64", "hex"} & set(self.decode):
            data = text.ljust(self.rng.choice([7, 8, 11, 12, 13]), ";").encode()
            encoded = self.rng.choice([base64.b64encode, base64.urlsafe_b64encode])(data).decode()
            run = self.rng.choice([encoded, encoded.rstrip("="), data.hex(), f"0x{data.hex()}"])
            return self.rng.choice([f" {run} ", f";{run}", run])
        return "".join(
            self.spell_character(char)
            if self.chance(0.6 if char in "\\%&" else 1.2 / (len(text) + 1))
            else char
            for char in text
        )

    def fragment(self):
        if self.chance(0.15):
            return self.rng.choice(DEBRIS)
        text = super().fragment()
        for _ in range(self.rng.choice([0, 0, 1, 1, 1, 2, 2, 3, 4])):
            text = self.spell(text)
        return text

    def value(self, depth):
        kind = self.rng.random()
        if kind < 0.2:
            return self.rng.choice([1, 12, 112, -21.5, 1e21, 1211221, True, False, None])
        if kind < 0.7 or not depth:
            return self.text(2)
        return self.document(depth - 1) if kind < 0.88 else self.container(depth - 1)

    def container(self, depth):
        values = [self.value(depth) for _ in range(self.rng.randint(0, 3))]
        return values if self.chance(0.5) else {self.fragment(): value for value in values}

    def document(self, depth=3):
        """JSON: whole, fenced, in lines, cut short or damaged."""
        separators = self.rng.choice([(",", ":"), (", ", ": "), (",\n", " :")])
        options = {"separators": separators, "ensure_ascii": self.chance(0.5)}
        text = json.dumps(self.container(depth), **options)
        kind, place = self.rng.random(), self.rng.randint(0, len(text))
        if kind < 0.1:
            return text[:place]
        if kind < 0.25:
            return text[:place] + self.fragment() + text[place:]
        if kind < 0.4:
            fence = self.rng.choice(["```json\n", "```JSON ", "```jsonl\n", "```json", "```\n"])
            return f"{self.fragment()}{fence}{text}\n```{self.fragment()}"
        if kind < 0.5:
            return f" {text}\n{json.dumps(self.container(0))}"
        return text

    def is_stated(self, text):
        """Whether the reference has a say on this text."""
        layers = list(map(text_of, self.meaning.readings(text).layers))
        if self.has_marks and len(layers) > 1 and LONE_UNDERSCORE.search(layers[-2]):
            return False
        return not any(LONG_GAP.search(layer) or UNSTATED.search(layer) for layer in layers)

    def stated(self, make):
        while not self.is_stated(text := make()):
            pass
        return text

    def sample(self, form):
        return self.stated(self.text if form == "prose" else self.document)

    def long_sample(self, form, size):
        """Samples between stretches, of any length, that match little or nothing."""
        parts = []
        while sum(map(len, parts)) < size:
            length = self.rng.randint(0, self.rng.choice([20, 300, size // 3]))
            filler = (self.rng.choice(["XYZ, xyz; ", "Zw0, ", "Z%5A, "]) * length)[:length]
            parts += [f";{filler};", self.sample(self.rng.choice(["prose", form]))]
        return "".join(parts) if form == "prose" else json.dumps(parts)


def spelled_generators(count, decode=None, **options):
    return (SpelledGenerator(seed, decode, **options) for seed in range(count * SCALE))
