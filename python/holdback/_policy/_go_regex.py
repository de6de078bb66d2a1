"""Reads the regular expressions of Go, in which gitleaks rules are written, and respells them.

Go's classes and word boundary are ASCII, and it takes literally some characters that Rust's syntax
reserves. The tree is only as detailed as the importer's questions need.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from .._errors import PolicyError

_MAX_DEPTH = 100
_MAX_REPEAT_CHARS = 24
_TOKEN = re.compile(
    r"""(?xs)
      (?P<quoted> \\Q .*? (?:\\E|\Z) )
    | (?P<set> \[ \^? \]? (?: \[:\^?[a-z]+:\] | \\. | [^\]\\] )* \] )
    | (?P<flags> \(\? [a-zA-Z-]* \) )
    | (?P<open> \( (?: \?P?<\w+> | \?[a-zA-Z-]*: | (?!\?) ) )
    | (?P<repeat> (?: [*+?] | \{ \d+ (?:,\d*)? \} ) \?? )
    | \\[xpP]\{[^}]*\} | \\x.. | \\[pP]. | \\[0-7]{2,3} | \\. | .
    """
)
_SET_ITEM = re.compile(r"(?s)\[:\^?[a-z]+:\]|\\[xpP]\{[^}]*\}|\\x..|\\[pP].|\\[0-7]{2,3}|\\.|.")
_RESERVED = re.compile(r"[\\.+*?()|\[\]{}^$#&~-]")
_CLASSES = {
    r"\w": "[[:word:]]",
    r"\W": "[[:^word:]]",
    r"\d": "[0-9]",
    r"\D": "[^0-9]",
    r"\s": r"[\t\n\f\r ]",
    r"\S": r"[^\t\n\f\r ]",
}
_ASSERTIONS = {
    r"\b": r"(?-u:\b)",
    r"\B": r"(?-u:\B)",
    r"\A": r"\A",
    r"\z": r"\z",
    "^": "^",
    "$": "$",
}


@dataclass
class Node:
    """A character, an assertion or a group, with its repeat."""

    spelling: str
    """In Rust's syntax. For a group, its opening."""
    characters: str = ""
    """All that it can match, if it is a literal or a short list of them."""
    consumes: bool = True
    branches: list[list["Node"]] = field(default_factory=list)
    captures: bool = False
    repeat: str = ""

    @property
    def least(self) -> int:
        """The fewest times that it occurs."""
        if self.repeat.startswith("{"):
            return int(re.split("[,}]", self.repeat[1:])[0])
        return 0 if self.repeat.startswith(("*", "?")) else 1

    def can_be_empty(self) -> bool:
        if self.least == 0 or not self.consumes:
            return True
        return any(all(node.can_be_empty() for node in branch) for branch in self.branches)

    def descendants(self) -> Iterator["Node"]:
        for branch in self.branches:
            for node in branch:
                yield node
                yield from node.descendants()

    def __str__(self) -> str:
        if not self.branches:
            return self.spelling + self.repeat
        body = "|".join("".join(map(str, branch)) for branch in self.branches)
        return f"{self.spelling}{body}){self.repeat}"


def parse(pattern: str) -> Node:
    """The whole pattern as one group."""
    open_groups = [Node("(?:", branches=[[]])]
    for token in _TOKEN.finditer(pattern):
        kind, written = token.lastgroup, token[0]
        branch = open_groups[-1].branches[-1]
        if kind == "quoted":
            branch.extend(map(_literal, written[2:].removesuffix(r"\E")))
        elif kind == "set":
            branch.append(_set(written))
        elif kind == "flags":
            branch.append(Node(written, consumes=False))
        elif kind == "open" and len(open_groups) < _MAX_DEPTH:
            captures = not written.endswith(":")
            branch.append(Node("(?:" if captures else written, branches=[[]], captures=captures))
            open_groups.append(branch[-1])
        elif kind == "repeat" and len(written) > _MAX_REPEAT_CHARS:
            raise PolicyError(
                f"a regex repeats too often near character {token.start() + 1}; lower the count"
            )
        elif kind == "repeat" and branch and not branch[-1].repeat:
            branch[-1].repeat = written
        elif written == "|":
            open_groups[-1].branches.append([])
        elif written == ")" and len(open_groups) > 1:
            open_groups.pop()
        elif kind or written in "()[\\":
            raise _invalid(token.start())
        elif written in _ASSERTIONS:
            branch.append(Node(_ASSERTIONS[written], consumes=False))
        else:
            branch.append(Node(".") if written == "." else _item(written))
    if len(open_groups) > 1:
        raise _invalid(len(pattern) - 1)
    return open_groups[0]


def _invalid(offset: int) -> PolicyError:
    return PolicyError(f"a regex is not valid Go syntax near character {offset + 1}; correct it")


def escape(text: str) -> str:
    return _RESERVED.sub(r"\\\g<0>", text)


def _literal(character: str) -> Node:
    return Node(escape(character), characters=character)


def _item(written: str) -> Node:
    """One character or class, inside a set or outside."""
    if len(written) == 1 or (len(written) == 2 and not written[1].isalnum()):
        return _literal(written[-1])
    if (
        written[1:].isdigit()
        and written[1] in "01234567"
        and (len(written) > 2 or written[1] == "0")
    ):
        return _literal(chr(int(written[1:], 8)))
    if written.startswith("[:"):
        return Node(f"[{written}]")
    return Node(_CLASSES.get(written, written))


def _set(written: str) -> Node:
    negation = "^" if written[1] == "^" else ""
    items = _SET_ITEM.findall(written[1 + len(negation) : -1])
    members = []
    at = 0
    while at < len(items):
        member = _item(items[at])
        at += 1
        is_class = member.spelling.startswith(("[", r"\p", r"\P"))
        if not is_class and at + 1 < len(items) and items[at] == "-":
            member = Node(f"{member.spelling}-{_item(items[at + 1]).spelling}")
            at += 2
        members.append(member)
    listed = not negation and all(member.characters for member in members)
    return Node(
        f"[{negation}{''.join(member.spelling for member in members)}]",
        characters="".join(member.characters for member in members) if listed else "",
    )


def always_contains(pattern: Node, words: list[str]) -> bool:
    """Whether every match holds one of the lower-case words. False when in doubt."""
    beginnings = {word[:length] for word in words for length in range(len(word))}

    # A state is the part of a word just read, on some path that has not yet read a whole one.
    def read(state: str, character: str) -> str | None:
        text = state + character.lower()
        if text.endswith(tuple(words)):
            return None
        return next(text[cut:] for cut in range(len(text) + 1) if text[cut:] in beginnings)

    def follow(node: Node, states: set[str]) -> set[str]:
        if not states or not node.consumes:
            return states
        after: set[str] = set()
        if node.characters:
            steps = (read(state, character) for state in states for character in node.characters)
            after = {state for state in steps if state is not None}
        elif not node.branches:
            after = {""}
        for branch in node.branches:
            along = states
            for part in branch:
                along = follow(part, along)
            after |= along
        if after and node.repeat not in ("", "?", "??"):
            after.add("")
        return after | states if node.least == 0 else after

    return not follow(pattern, {""})
