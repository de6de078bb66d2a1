"""The groups, repeats and anchors of a pattern that has compiled. Classes are left to the core."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from .. import _core
from .._errors import PolicyError
from ._rule import Rule
from ._specs import spec_of

_ASCII = "".join(map(chr, range(128)))
_MAX_DEPTH = 100
_ESCAPE = r"\\[xuUpP]\{[^}]*\} | \\x.. | \\u.{4} | \\U.{8} | \\[pP]. | \\."
_LAYOUT = re.compile(r"(?:\s|#.*)*")
_TOKEN = re.compile(
    rf"""(?xs)
      \(\? (?P<on>[imsuxU]*) (?:-(?P<off>[imsuxU]+))? (?P<scope>[:)])
    | (?P<look> \(\?<?[=!] )
    | \(\?P?< (?P<name>\w+) > | \((?!\?)
    | (?: (?P<sign>[*+?]) | \{{ (?P<least>[0-9]{{1,9}}) (?P<most>,[0-9]{{0,9}})? \}} ) \??
    | {_ESCAPE} | .
    """
)
_CLASS_TOKEN = re.compile(rf"(?xs) \[:\^?[a-z]+:\] | (?P<open> \[\^?\]? ) | {_ESCAPE} | .")
_SIGNS = {"*": (0, None), "+": (1, None), "?": (0, 1)}


class Unreadable(Exception):
    """The pattern has something that this module does not know, such as a back-reference."""


@dataclass
class Node:
    kind: Literal["character", "group", "repeat", "start", "end", "assertion"]
    """`start` and `end` are those of the whole text."""
    branches: list[list["Node"]] = field(default_factory=list)
    """A group's. A repeat has one, of its body."""
    name: str = ""
    least: int = 1
    most: int | None = 1
    source: str = ""
    """A character's, with its flags."""

    @property
    def is_value(self) -> bool:
        return self.name == "value" or self.name.startswith("value_")

    @property
    def characters(self) -> str:
        """Those of ASCII that it matches. Raises `Unreadable` if there are none."""
        return _characters(self.source)

    def descendants(self) -> Iterator["Node"]:
        for branch in self.branches:
            for node in branch:
                yield node
                yield from node.descendants()


def parse(pattern: str) -> Node:
    """The whole pattern as one group. Raises `Unreadable`."""
    groups: list[tuple[Node, set[str]]] = [(Node("group", [[]]), set())]
    at = 0
    while token := _next(_TOKEN, pattern, at, groups[-1][1]):
        (group, flags), written, at = groups[-1], token[0], token.end()
        branch = group.branches[-1]
        changed = (flags | set(token["on"] or "")) - set(token["off"] or "")
        if token["scope"] == ")":
            groups[-1] = group, changed
        elif written == "(" and pattern.startswith("?", at):
            raise Unreadable
        elif written.startswith("(") and len(groups) < _MAX_DEPTH:
            inner = Node("group", [[]], token["name"] or "")
            branch.append(Node("assertion") if token["look"] else inner)
            groups.append((inner, changed))
        elif written == ")" and len(groups) > 1:
            groups.pop()
        elif written == "|":
            group.branches.append([])
        elif (token["sign"] or token["least"]) and branch and branch[-1].kind != "repeat":
            least, most = _counts(token)
            branch[-1] = Node("repeat", [[branch[-1]]], least=least, most=most)
        elif written[0] in "()*+?{":
            raise Unreadable
        else:
            if written == "[":
                at = _end_of_class(pattern, token.start(), flags)
            branch.append(_leaf(pattern[token.start() : at], flags))
    if len(groups) > 1:
        raise Unreadable
    return groups[0][0]


def _next(tokens: re.Pattern[str], pattern: str, at: int, flags: set[str]) -> re.Match[str] | None:
    layout = _LAYOUT.match(pattern, at) if "x" in flags else None
    return tokens.match(pattern, layout.end() if layout else at)


def _counts(token: re.Match[str]) -> tuple[int, int | None]:
    if token["sign"]:
        return _SIGNS[token["sign"]]
    most = token["least"] if token["most"] is None else token["most"][1:]
    return int(token["least"]), int(most) if most else None


def _end_of_class(pattern: str, at: int, flags: set[str]) -> int:
    depth = 0
    while token := _next(_CLASS_TOKEN, pattern, at, flags):
        at = token.end()
        depth += bool(token["open"]) - (token[0] == "]")
        if depth == 0:
            return at
    raise Unreadable


def _leaf(written: str, flags: set[str]) -> Node:
    if written == r"\A" or (written == "^" and "m" not in flags):
        return Node("start")
    if written in (r"\z", r"\Z") or (written == "$" and "m" not in flags):
        return Node("end")
    if written in ("^", "$", r"\b", r"\B"):
        return Node("assertion")
    return Node("character", source="".join(f"(?{f})" for f in "isx" if f in flags) + written)


@functools.cache
def _characters(source: str) -> str:
    try:
        compiled = _core.CompiledPolicy([spec_of(Rule("class", pattern=source), None)], decode=[])
    except PolicyError:
        raise Unreadable from None
    if found := "".join(_ASCII[start:end] for _, start, end in compiled.scan(_ASCII, "text")):
        return found
    raise Unreadable  # it may fold to several characters, or to none
