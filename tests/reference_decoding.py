r"""A slow whole-text statement of decoding, and of redaction in JSON, on top of `reference`.

A layer is a list of characters, each with the span of the original that spells it. A Markdown
mark is read here only as absent, though the core also reads it as itself: with `markup`, nothing
in a pattern may be able to take a mark, which rules out `\w` and the open classes.
"""

import base64
import json
import re
import unicodedata
from contextlib import suppress
from functools import cached_property
from html.entities import html5
from itertools import groupby
from typing import NamedTuple

import reference
from reference import Found

DEFAULT = ("escapes", "percent", "entities", "markup", "ansi", "digits")
EVERYTHING = (*DEFAULT, "base64", "hex")
HIDDEN = "\u2060"
LONGEST_BYTES = 512
CONTROLS = dict(zip("nrtbfe\n", "\n\r\t\b\f\x1b" + HIDDEN, strict=True))

HEX = "[0-9a-fA-F]"
SPACE = "[ \t\n\f\r]"
CODE_UNITS = rf"\\u[dD][89abAB]{HEX}{{2}}\\u[dD][c-fC-F]{HEX}{{2}}|\\u{HEX}{{4}}"
NOT_AFTER_WORD = "".join(f"(?<![A-Za-z0-9]{marks})" for marks in ("", "_", "__"))
TAGS = """a|abbr|b|bdi|bdo|big|cite|code|data|del|dfn|em|font|i|img|ins|kbd|label|mark|nobr|q|s|samp
|small|span|strike|strong|sub|sup|time|tt|u|var|wbr""".replace("\n", "")
VALUE = r"""(?:"[^"\0]*"|'[^'\0]*'|[^ \t\n\f\r"'=<>`\0]++)"""
ATTRIBUTE = rf"{SPACE}+[A-Za-z][A-Za-z0-9_.:-]*+(?:{SPACE}*={SPACE}*{VALUE})?+"


class Cell(NamedTuple):
    char: str
    start: int
    end: int


class Spelling(NamedTuple):
    start: int
    end: int
    meaning: str
    is_escape: bool


def text_of(cells):
    return "".join(cell.char for cell in cells)


# Each of these takes a match, and gives its meaning and how much of it is spelling, or None.


def hidden(match):
    return (HIDDEN, len(match[0])) if len(match[0].encode()) <= LONGEST_BYTES else None


def code_point(radix):
    def read(match):
        code = int(match[1], radix)
        if code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF:
            return chr(code), len(match[0])

    return read


def code_units(match):
    return re.sub("[\ud800-\udfff]", "\ufffd", json.loads(f'"{match[0]}"')), len(match[0])


def utf8(prefix, radix, *, or_latin1):
    def read(match):
        parts = match[0].split(prefix)[1:]
        data, width = bytes(int(part, radix) for part in parts), len(prefix + parts[0])
        for count in range(1, len(data) + 1):
            with suppress(UnicodeDecodeError):
                return data[:count].decode(), count * width
        return (chr(data[0]), width) if or_latin1 else None

    return read


def named_entity(match):
    return (html5[match[1]], len(match[0])) if match[1] in html5 else None


def digit(match):
    if reference.fold_character(match[0]) == match[0]:
        return str(unicodedata.digit(match[0])), 1


def as_text(data, length):
    with suppress(UnicodeDecodeError):
        if not re.search(r"[\0-\x06\x08\v\f\x0e-\x1a\x1c-\x1f\x7f-\x9f]", data.decode()):
            return data.decode(), length


def hex_run(match):
    return as_text(bytes.fromhex(match[1]), len(match[0]))


def base64_run(match):
    run, wanted = match[1], -len(match[1]) % 4
    if wanted < 3:
        data = base64.b64decode(run.replace("-", "+").replace("_", "/") + "=" * wanted)
        return as_text(data, min(len(match[0]), len(run) + wanted))


# A name's spellings, and whether each is an escape: something with no text of its own inside.
SPELLINGS = {
    "escapes": [
        (r"\\[nrtbfe\n]", lambda match: (CONTROLS[match[0][1]], 2), True),
        (r"\\[!-/:-@\[-`{-~]", lambda match: (match[0][1], 2), True),
        (CODE_UNITS, code_units, True),
        (rf"\\u\{{({HEX}+)\}}", code_point(16), True),
        (rf"\\U({HEX}{{8}})", code_point(16), True),
        (rf"(?:\\x{HEX}{{2}}){{1,4}}", utf8("\\x", 16, or_latin1=True), True),
        (r"(?:\\[0-3][0-7]{2}){1,4}", utf8("\\", 8, or_latin1=True), True),
    ],
    "percent": [(rf"(?:%{HEX}{{2}}){{1,4}}", utf8("%", 16, or_latin1=False), True)],
    "entities": [
        ("&#([0-9]+);?", code_point(10), True),
        (rf"&#[xX]({HEX}+);?", code_point(16), True),
        ("&([A-Za-z0-9]+;)", named_entity, True),
    ],
    "markup": [
        (rf"`|(?<=[^ \t\n\f\r])\*|\*(?!{SPACE})|(?<=~)~|~(?=~)|{NOT_AFTER_WORD}_", hidden, False),
        (r"<!--[^\0]*?-->", hidden, False),
        (rf"</?(?ai:{TAGS})(?:{ATTRIBUTE})*+{SPACE}*/?>", hidden, False),
    ],
    # An `_` at the end of a word, once an earlier one is hidden.
    "closing": [("_(?!_{0,2}[A-Za-z0-9])", hidden, False)],
    "ansi": [(r"\x1b(?:\[[0-?]*[@-~]|\(B|\]8;[^\0-\x1f\x7f]*(?:\a|\x1b\\))", hidden, True)],
    "digits": [(r"[^\D0-9]", digit, False)],
    "hex": [(rf"(?<![A-Za-z0-9])(?:0x)?((?:{HEX}{{2}}){{8,}})(?![A-Za-z0-9])", hex_run, False)],
    "base64": [(r"(?<![A-Za-z0-9+/_-])([A-Za-z0-9+/_-]{16,})={0,2}", base64_run, False)],
}
READERS = {
    name: [(re.compile(source), *rest) for source, *rest in kinds]
    for name, kinds in SPELLINGS.items()
}


def is_left_alone(text, start, meaning, names):
    """The backslash that ends a terminal's code, and what a doubled backslash may have escaped."""
    if text[start] == "\\":
        return text.endswith("\x1b", 0, start) and meaning not in "[](\\"
    return text[start] in "%&" and "escapes" in names and text.endswith("\\\\", 0, start)


def spellings(text, names):
    """Yields, from left to right, the spellings of `names` in `text`."""
    readers, position = [reader for name in names for reader in READERS[name]], 0
    candidates = re.compile("|".join(pattern.pattern for pattern, _, _ in readers) or "(?!)")
    if "markup" in names:
        candidates = re.compile(f"{candidates.pattern}|_")
    while candidate := candidates.search(text, position):
        start, position = candidate.start(), candidate.start() + 1
        for pattern, read, is_escape in readers:
            if (match := pattern.match(text, start)) and (result := read(match)):
                if is_left_alone(text, start, result[0], names):
                    break
                position = start + result[1]
                yield Spelling(start, position, result[0], is_escape)
                if text[start] == "_" and result[0] == HIDDEN:
                    readers = [reader for name in (*names, "closing") for reader in READERS[name]]
                break


def undone(cells, found):
    """The next layer, and the spellings by the original's offsets."""
    layer, moved, position = [], [], 0
    for spelling in found:
        start, end = cells[spelling.start].start, cells[spelling.end - 1].end
        layer += cells[position : spelling.start]
        layer += [Cell(char, start, end) for char in spelling.meaning]
        moved.append(spelling._replace(start=start, end=end))
        position = spelling.end
    return layer + cells[position:], moved


def layer_names(decode):
    escaping = ("escapes", "percent", "entities")
    binary = (
        [("hex",), escaping, ("base64",), escaping] * 2 if {"base64", "hex"} & set(decode) else []
    )
    order = [*[escaping] * 3, *binary, ("markup", "ansi", "digits")]
    return [[name for name in names if name in decode] for names in order]


OPENING = re.compile(r"[ \t\r\n\ufeff]*(?=[{\[])")
FENCE = re.compile(rf"(?ai:```json[a-z0-9]*)(?:{SPACE}|(?=[{{\[]))")
ESCAPE = re.compile(rf'{CODE_UNITS}|\\["\\/bfnrt]')
UNFINISHED_ESCAPE = re.compile(rf"\\(?:u{HEX}{{0,3}})?\Z")
STRING_SO_FAR = re.compile(rf'(?:[^"\\\0-\x1f]+|{ESCAPE.pattern})*+')
SCALAR = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?|true|false|null")
SCALAR_SO_FAR = re.compile(
    r"-?(?:0|[1-9][0-9]*)(?:(?:\.[0-9]+)?[eE][+-]?[0-9]*|\.[0-9]*)?|-"
    r"|t(?:r(?:ue?)?)?|f(?:a(?:l(?:se?)?)?)?|n(?:u(?:ll?)?)?"
)


class Zone(NamedTuple):
    depth: int  # how many JSON strings it is in
    syntax: str  # text, punctuation or scalar


class NotJson(Exception):
    pass


class JsonLevel:
    """Labels the original's characters for one text: the whole, or what a JSON string spells."""

    def __init__(self, cells, depth, zones, escapes):
        self.cells, self.depth, self.zones, self.escapes = cells, depth, zones, escapes
        self.text, self.at = text_of(cells), 0

    def read(self):
        while self.depth < 3:
            with suppress(NotJson):
                while opening := OPENING.match(self.text, self.at):
                    self.label(opening.end(), "text")
                    self.value(0)
            if not (fence := FENCE.search(self.text, self.at)):
                break
            self.label(fence.end(), "text")
        self.label(len(self.text), "text")

    def label(self, end, syntax):
        if self.at < end:
            first, last = self.cells[self.at].start, self.cells[end - 1].end
            self.zones[first:last] = [Zone(self.depth, syntax)] * (last - first)
            self.at = end

    def skip(self, mark):
        while self.text.startswith(tuple(" \t\r\n"), self.at):
            self.label(self.at + 1, "punctuation")
        if is_next := self.text.startswith(mark, self.at):
            self.label(self.at + len(mark), "punctuation")
        return is_next

    def expect(self, mark):
        if not self.skip(mark):
            raise NotJson

    def value(self, nesting):
        for opening, closing in ("[]", "{}") if nesting < 128 else ():
            if self.skip(opening):
                return self.skip(closing) or self.members(closing, nesting + 1)
        if self.skip('"'):
            return self.string()
        scalar = SCALAR_SO_FAR.match(self.text, self.at)
        if scalar:
            self.label(scalar.end(), "scalar")
        if not (scalar and SCALAR.fullmatch(scalar[0])):
            raise NotJson

    def members(self, closing, nesting):
        while True:
            if closing == "}":
                self.expect('"')
                self.string()
                self.expect(":")
            self.value(nesting)
            if not self.skip(","):
                return self.expect(closing)

    def string(self):
        start, self.at = self.at, STRING_SO_FAR.match(self.text, self.at).end()
        matches = ESCAPE.finditer(self.text[start : self.at])
        found = [Spelling(*match.span(), code_units(match)[0], True) for match in matches]
        inner, escapes = undone(self.cells[start : self.at], found)
        self.escapes += escapes
        JsonLevel(inner, self.depth + 1, self.zones, self.escapes).read()
        if UNFINISHED_ESCAPE.match(self.text, self.at):
            zone = self.zones[self.cells[self.at].start - 1]
            self.depth = zone.depth
            self.label(len(self.text), zone.syntax)
        if not self.text.startswith('"', self.at):
            raise NotJson
        self.expect('"')


class Readings:
    """A text's layers, and where it is JSON."""

    def __init__(self, text, decode):
        self.text, self.zones, escapes = text, [None] * len(text), []
        self.layers = [[Cell(char, offset, offset + 1) for offset, char in enumerate(text)]]
        JsonLevel(self.layers[0], 0, self.zones, escapes).read()
        # An inner string's escape includes the outer ones that spell it.
        self.json_escapes = []
        for escape in sorted(escapes, key=lambda it: (it.start, -it.end)):
            if not self.json_escapes or self.json_escapes[-1].end <= escape.start:
                self.json_escapes.append(escape)

        self.spellings = []
        self.add(self.json_escapes if "escapes" in decode else [])
        for names in layer_names(decode):
            self.add(spellings(text_of(self.layers[-1]), names))

    def add(self, found):
        layer, moved = undone(self.layers[-1], found)
        if moved:
            self.layers.append(layer)
            self.spellings += moved

    @cached_property
    def split_escapes(self):
        """The escape that a cut at each offset would split. The earliest layer decides."""
        split = {at: it for it in reversed(self.spellings) for at in range(it.start + 1, it.end)}
        return {at: spelling for at, spelling in split.items() if spelling.is_escape}

    def scan(self, rules):
        found = [
            finding._replace(start=layer[finding.start].start, end=layer[finding.end - 1].end)
            for layer in self.layers
            for finding in reference.scan(rules, text_of(layer))
        ]
        merged = [
            self.merged(group)
            for rule in rules
            for group in overlapping([it for it in found if it.rule == rule["id"]])
        ]
        return sorted(merged, key=lambda finding: (finding.start, -finding.end))

    def merged(self, group):
        """All that they cover, less the part of an escape that only some take for text."""
        starts, ends = [it.start for it in group], [it.end for it in group]
        start, end = min(starts), max(ends)
        while (escape := self.split_escapes.get(start)) and escape.end <= max(starts):
            start = escape.end
        while (escape := self.split_escapes.get(end)) and escape.start >= max(min(ends), start + 1):
            end = escape.start
        return Found(group[0].rule, start, end, group[0].action)

    def pieces(self, start, end, depth):
        """The (start, end, depth, is in a scalar) that get a label, for one span."""
        whole = [(start, end, depth, False)]
        if Zone(depth, "text") in self.zones[start:end]:
            return whole

        def syntax_at(offset):
            return "string" if self.zones[offset].depth > depth else self.zones[offset].syntax

        pieces = []
        for syntax, (*offsets,) in groupby(range(start, end), syntax_at):
            if syntax == "string":
                pieces += self.pieces(offsets[0], offsets[-1] + 1, depth + 1)
            elif syntax == "scalar":
                pieces.append((offsets[0], offsets[-1] + 1, depth, True))
        return pieces or whole

    def run_around(self, start):
        end, zone = start, self.zones[start]
        while start and self.zones[start - 1] == zone:
            start -= 1
        while end < len(self.text) and self.zones[end] == zone:
            end += 1
        return start, end

    def render(self, rules, found, stop):
        """`text[:stop]` with its redactions made, so that JSON stays JSON."""
        labels = {rule["id"]: rule.get("replacement", f"[REDACTED:{rule['id']}]") for rule in rules}
        split = {at: it for it in self.json_escapes for at in range(it.start + 1, it.end)}
        output, covered, scalars, in_prose = list(self.text), 0, set(), set()
        for group in overlapping([it for it in found if it.action == "redact"]):
            start, end = group[0].start, max(it.end for it in group)
            start = max(split[start].start if start in split else start, covered)
            end = split[end].end if end in split else end
            for first, last, depth, is_scalar in self.pieces(start, end, 0) * (start < end):
                output[first:last] = [""] * (last - first)
                output[first] = escaped(labels[group[0].rule], 0 if is_scalar else depth)
                if is_scalar:
                    scalars.add((*self.run_around(first), depth, first))
                else:
                    in_prose.update(range(first, last))
            covered = max(covered, end)
        for (start, end, depth), pieces in groupby(sorted(scalars), lambda it: it[:3]):
            if in_prose.isdisjoint(range(start, end)):
                string = json.dumps("".join(output[start:end]), ensure_ascii=False)
                output[start:end] = [escaped(string, depth)] + [""] * (end - start - 1)
            else:
                for *_, first in pieces:
                    output[first] = escaped(output[first], depth)
        return "".join(output[:stop])


def escaped(text, depth):
    return escaped(json.dumps(text, ensure_ascii=False)[1:-1], depth - 1) if depth else text


def overlapping(found):
    """Findings in groups that overlap, each group by start and then the longest."""
    groups, end = [], 0
    for finding in sorted(found, key=lambda it: (it.start, -it.end)):
        if finding.start >= end:
            groups.append([])
        groups[-1].append(finding)
        end = max(end, finding.end)
    return groups


class Meaning:
    """The `scan` and `result` of `reference`, for a policy with this `decode` and no pack."""

    def __init__(self, decode):
        self.decode, self.latest = tuple(decode), None

    def __repr__(self):
        return f"decode={list(self.decode)}"

    def readings(self, text):
        if self.latest is None or self.latest.text != text:
            self.latest = Readings(text, self.decode)
        return self.latest

    def scan(self, rules, text):
        return self.readings(text).scan(rules)

    def result(self, rules, text):
        found = self.scan(rules, text)
        stop = reference.blocked_at(rules, found)
        return self.readings(text).render(rules, found, stop), stop is not None
