"""Rules that load, and cannot do what their author meant. In doubt there is no warning."""

import string
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ._pattern_tree import Node, Unreadable, parse
from ._rule import Rule

_Tally = tuple[int, int]


class _Shape(NamedTuple):
    """What every value that a validator accepts has, as two counts over its characters."""

    needs: str
    step: Callable[[_Tally, str], _Tally | None]
    """None if no value that starts so can pass."""
    accepts: Callable[[_Tally], bool]


def _symbols(needs: str, total: Sequence[int], letters: Container[int] = (0,)) -> _Shape:
    def step(tally: _Tally, character: str) -> _Tally | None:
        after = tally[0] + character.isalnum(), tally[1] + character.isalpha()
        return after if after[0] <= total[-1] else None

    return _Shape(needs, step, lambda tally: tally[0] in total and tally[1] in letters)


def _digits(least: int, most: int | None = None) -> _Shape:
    number = f"{least} to {most}" if most else least
    return _symbols(f"{number} digits and no letter", range(least, (most or least) + 1))


def _address_step(tally: _Tally, character: str) -> _Tally | None:
    dots, colons = tally[0] + (character == "."), tally[1] + (character == ":")
    return (dots, colons) if character in f"{string.hexdigits}.:" and dots + colons <= 9 else None


def _phone_step(tally: _Tally, character: str) -> _Tally | None:
    """A letter or `#` starts the extension, which is not counted."""
    digits, has_ended = tally
    if has_ended or character.isalpha() or character == "#":
        return digits, True
    return (digits + character.isdigit(), False) if digits <= 20 else None


_ADDRESS = _Shape(
    "an IP address and nothing else", _address_step, lambda it: it == (3, 0) or it[1] >= 2
)
SHAPES = {
    **dict.fromkeys(("luhn", "verhoeff"), _digits(2, 64)),
    **dict.fromkeys(("public_ip", "private_ip"), _ADDRESS),
    **dict.fromkeys(("au_tfn", "nl_bsn", "us_itin", "us_ssn"), _digits(9)),
    **dict.fromkeys(("be_national_number", "br_cpf", "de_tax_id"), _digits(11)),
    **dict.fromkeys(("pl_pesel", "tr_kimlik"), _digits(11)),
    **dict.fromkeys(("kr_rrn", "za_id"), _digits(13)),
    "credit_card": _digits(12, 19),
    "gb_nhs": _digits(10),
    "jp_my_number": _digits(12),
    "se_personnummer": _symbols("10 or 12 digits and no letter", (10, 12)),
    "phone": _Shape("7 or more digits before any letter", _phone_step, lambda it: it[0] >= 7),
    "iban": _symbols("15 to 33 letters and digits, country included", range(15, 34), range(2, 32)),
    "cn_resident_id": _symbols("17 digits, and a digit or X", (18,), (0, 1)),
    "es_dni": _symbols("9 letters and digits, the last a letter", (9,), (1, 2)),
    "fi_hetu": _symbols("10 or 11 letters and digits, 9 of them digits", (10, 11), range(3)),
    "fr_nir": _symbols("15 digits, or 14 and a letter", (15,), (0, 1)),
    "gb_nino": _symbols("3 letters and 6 digits", (9,), (3,)),
    "in_pan": _symbols("6 letters and 4 digits", (10,), (6,)),
    "it_fiscal_code": _symbols("16 letters and digits, the last a letter", (16,), range(1, 17)),
    "sg_nric": _symbols("2 letters and 7 digits", (9,), (2,)),
}


def lints(rule: Rule) -> Iterator[str]:
    """Each says what is wrong and the way out, and quotes no pattern."""
    if rule.pattern is None:
        return
    try:
        tree = parse(rule.pattern)
    except Unreadable:
        return
    with suppress(Unreadable):
        shape = SHAPES.get(rule.validate or "")
        if shape and not rule.validate_unless and not _may_pass(tree, shape):
            has_group = any(node.is_value for node in tree.descendants())
            yield (
                f"{'its value group' if has_group else 'what it matches'} can never pass "
                f"validate = {rule.validate!r}, which needs {shape.needs}; "
                "put (?P<value>...) around exactly what is to be checked"
            )
    with suppress(Unreadable):
        # In a tool call, and in a table, the anchors are those of each value.
        reads_prose = not rule.headers and not {"text", "reasoning"}.isdisjoint(rule.channels)
        if reads_prose and _is_anchored(tree, "start") and _is_anchored(tree, "end"):
            yield (
                "with ^ and $ it finds only a whole answer, or a whole value in a tool call or a "
                r"record; write \b in their place, or start with (?m) for a whole line"
            )


def _may_pass(tree: Node, shape: _Shape) -> bool:
    values = [node for node in tree.descendants() if node.is_value]
    if not _always_has_value(tree):
        values.append(tree)
    return any(shape.accepts(it) for node in values for it in _follow(node, {(0, 0)}, shape))


def _always_has_value(node: Node) -> bool:
    if node.is_value:
        return True
    every_way = all(any(map(_always_has_value, branch)) for branch in node.branches)
    return bool(node.branches) and node.least > 0 and every_way


def _follow(node: Node, tallies: set[_Tally], shape: _Shape) -> set[_Tally]:
    """The tallies after each text that `node` matches. Assertions are taken to hold."""
    if node.kind == "character":
        steps = (shape.step(tally, it) for it in _of_each_kind(node) for tally in tallies)
        return {tally for tally in steps if tally is not None}
    if node.kind == "repeat":
        return _repeated(node, tallies, shape)
    after = set() if node.branches else tallies
    for branch in node.branches:
        along = tallies
        for part in branch:
            along = _follow(part, along, shape)
        after |= along
    return after


def _repeated(node: Node, tallies: set[_Tally], shape: _Shape) -> set[_Tally]:
    [[body]] = node.branches
    for _ in range(node.least):
        tallies = _follow(body, tallies, shape)
    reached, times = set(tallies), node.least
    while tallies and times != node.most:
        tallies, times = _follow(body, tallies, shape) - reached, times + 1
        reached |= tallies
    return reached


def _of_each_kind(node: Node) -> list[str]:
    """One character for each kind that some validator tells apart."""
    kinds = {
        (it.isdigit(), it.isalpha(), it in string.hexdigits, ".:#".find(it)): it
        for it in node.characters
    }
    return list(kinds.values())


def _is_anchored(node: Node, edge: str) -> bool:
    if not node.branches or node.least == 0:
        return node.kind == edge
    for branch in node.branches:
        inwards = branch if edge == "start" else branch[::-1]
        parts = [part for part in inwards if part.kind != "assertion"]
        if not parts or not _is_anchored(parts[0], edge) or any(map(_is_any_text, parts[1:2])):
            return False
    return True


def _is_any_text(node: Node) -> bool:
    """Beside it, an anchor rules nothing out."""
    if node.most is not None:
        return False
    [[body]] = node.branches
    return body.kind == "character" and set("a \n") <= set(body.characters)
