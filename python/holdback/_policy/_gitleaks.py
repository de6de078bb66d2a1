"""Turns a gitleaks configuration into rules.

What cannot be honoured on a stream is left out in the direction of finding more, with a note.
"""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from .._errors import PolicyError
from . import _go_regex
from ._checks import located, one_of, text, texts
from ._checks import number as checked_number
from ._files import read_toml, tables
from ._go_regex import Node
from ._rule import Action, Rule

_MAX_EXTEND_DEPTH = 2
_STOPWORDS_PER_PATTERN = 2000
# gitleaks keeps a secret only if its entropy is strictly above the threshold.
_JUST_ABOVE = 1e-9
# Its rules expect source code after a token. An answer also has punctuation, Markdown and CJK.
_CODE_ENDING = r"""(?:[\x60'"\s;]|\\[nr]|$)"""
_PROSE_ENDING = r"(?=[.,:!?)\]}>*<|]|[^\x00-\x7f])"

Table = dict[str, Any]


@dataclass
class Imported:
    rules: list[Rule] = field(default_factory=list)
    packs: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_gitleaks(path: str, action: Action) -> Imported:
    imported = Imported()
    rules, allowlists = _read(path, imported, depth=0)
    shared = []
    for allowlist in allowlists:
        with located("the global allowlist"):
            targets = texts("targetRules", allowlist.get("targetrules", ()))
            shared.append((targets, _exceptions(allowlist, "the global allowlist", imported.notes)))
    for name, table in rules.items():
        label = f"rule {name!r}"
        if table.get("path"):
            imported.notes.append(f"{label}: left out; it is for certain file paths only")
        elif not table.get("regex") and imported.packs:
            imported.notes.append(f"{label}: left out; it adjusts one of gitleaks' default rules")
        else:
            with located(label):
                found = [kept for targets, kept in shared if not targets or name in targets]
                found += [_exceptions(own, label, imported.notes) for own in table["allowlists"]]
                keywords = _keywords(table, label, imported.notes)
            allow = [pattern for on_secret, _ in found for pattern in on_secret]
            allow_match = [pattern for _, on_match in found for pattern in on_match]
            imported.rules.append(
                Rule(name, action=action, allow=allow, allow_match=allow_match, **keywords)
            )
    if not imported.rules and not imported.packs:
        raise PolicyError("has no rule that applies to text; add [[rules]] with an id and a regex")
    return imported


def _lowered(table: object, key: str) -> Table:
    """gitleaks reads keys in any letter case."""
    if not isinstance(table, dict):
        raise PolicyError(f"{key} must be a table; start it with [{key}]")
    return {name.lower(): value for name, value in table.items()}


def _allowlists(table: Table) -> list[Table]:
    old = table.get("allowlist", [])
    found = (old if isinstance(old, list) else [old]) + tables(table, "allowlists")
    return [_lowered(allowlist, "allowlist") for allowlist in found]


def _read(path: str, imported: Imported, depth: int) -> tuple[dict[str, Table], list[Table]]:
    """The rules by id and the global allowlists, with those of the file that this one extends."""
    document = _lowered(read_toml(path), "the file")
    extend = _lowered(document.get("extend", {}), "extend")
    rules: dict[str, Table] = {}
    allowlists: list[Table] = []
    if extend.get("url"):
        raise PolicyError("extend.url is not supported; save that file and use extend.path")
    if extend.get("usedefault"):
        imported.packs = ["secrets"]
        imported.notes.append(
            "extend.useDefault: the secrets pack stands in for gitleaks' default rules, without "
            "this file's allowlists and disabledRules; for the originals, use extend.path"
        )
    if extend.get("path"):
        if depth == _MAX_EXTEND_DEPTH:
            raise PolicyError(f"extends more than {_MAX_EXTEND_DEPTH} files deep; merge some")
        base = os.path.join(os.path.dirname(path), text("extend.path", extend["path"]))
        with located(f"extend.path {base}"):
            rules, allowlists = _read(base, imported, depth + 1)
        for name in texts("disabledRules", extend.get("disabledrules", ())):
            rules.pop(name, None)
    own: dict[str, Table] = {}
    for number, written in enumerate(tables(document, "rules"), 1):
        table = _lowered(written, "rules")
        name = table.get("id", "")
        if not isinstance(name, str) or not name:
            raise PolicyError(f"rule number {number}: it has no id; give it one")
        if name in own:
            imported.notes.append(f"rule {name!r}: its id is repeated, and only the last counts")
        own[name] = table
    for name, table in own.items():
        inherited = rules.get(name, {"keywords": (), "allowlists": []})
        with located(f"rule {name!r}"):
            keywords = inherited["keywords"] + texts("keywords", table.get("keywords", ()))
            lists = inherited["allowlists"] + _allowlists(table)
        given = {key: value for key, value in table.items() if value}
        rules[name] = inherited | given | {"keywords": keywords, "allowlists": lists}
    return rules, allowlists + _allowlists(document)


def _exceptions(allowlist: Table, label: str, notes: list[str]) -> tuple[list[str], list[str]]:
    """An allowlist as patterns for the secret, and patterns for the whole match."""
    regexes = texts("regexes", allowlist.get("regexes", ()))
    stopwords = texts("stopwords", allowlist.get("stopwords", ()))
    target = allowlist.get("regextarget") or "secret"
    one_of("secret", "match", "line")("regexTarget", target)
    if text("condition", allowlist.get("condition", "")).upper() in ("AND", "&&"):
        if allowlist.get("paths") or allowlist.get("commits"):
            return [], []  # as in gitleaks, where text without a path never meets it
        if regexes and stopwords:
            notes.append(f"{label}: an allowlist that needs both a regex and a stopword is ignored")
            return [], []
    if regexes and target == "line":
        notes.append(f"{label}: allowlist regexes for the whole line are ignored")
        regexes = ()
    patterns = [str(_go_regex.parse(regex)) for regex in regexes]
    on_secret = [] if target == "match" else patterns
    for first in range(0, len(stopwords), _STOPWORDS_PER_PATTERN):
        on_secret.append(_any_word(stopwords[first : first + _STOPWORDS_PER_PATTERN]))
    return on_secret, patterns if target == "match" else []


def _any_word(words: Sequence[str]) -> str:
    """Grouped by first letter, so that a search has few ways to begin."""
    endings = defaultdict(list)
    for word in words:
        endings[word[:1]].append(_go_regex.escape(word[1:]))
    groups = (f"{_go_regex.escape(first)}(?:{'|'.join(rest)})" for first, rest in endings.items())
    return f"(?i){'|'.join(groups)}"


def _keywords(table: Table, label: str, notes: list[str]) -> dict[str, Any]:
    """The arguments of `Rule` that say what to look for."""
    if not table.get("regex"):
        raise PolicyError("it has no regex; add one")
    regex = text("regex", table["regex"])
    tree = _go_regex.parse(regex)
    keywords = [keyword.lower() for keyword in table["keywords"]]
    if keywords and not _go_regex.always_contains(tree, keywords):
        notes.append(f"{label}: also matches where none of its keywords is in the text")
    if table.get("required"):
        notes.append(f"{label}: also matches without the rules that it requires")
    if table.get("skipreport"):
        notes.append(f"{label}: its matches are findings in spite of skipReport")
    groups = _secret_groups(tree, table.get("secretgroup", 0))
    if all(map(_can_be_value, groups)):
        for number, group in enumerate(groups):
            group.spelling = f"(?P<value_{number}>"
    else:
        notes.append(f"{label}: its group may not hold the secret, so the whole match is found")
    # In code, a generic assignment before a full stop or a bracket is an expression.
    if regex.endswith(_CODE_ENDING) and "generic" not in table["id"]:
        tree.branches[-1][-1].branches.append([Node(_PROSE_ENDING, consumes=False)])
    entropy = table.get("entropy")
    return {
        "pattern": str(tree),
        "min_entropy": None
        if entropy is None
        else checked_number("entropy", entropy) + _JUST_ABOVE,
        "description": table.get("description", ""),
    }


def _secret_groups(tree: Node, chosen: object) -> list[Node]:
    """The numbered group, or else those that can be the first to take part in a match."""
    if chosen == 0:
        return _first_groups(tree)
    groups = [node for node in tree.descendants() if node.captures]
    if not isinstance(chosen, int) or not 0 < chosen <= len(groups):
        raise PolicyError(f"secretGroup must be a number from 0 to {len(groups)}; correct it")
    return [groups[chosen - 1]]


def _first_groups(node: Node) -> list[Node]:
    if node.captures:
        return [node]
    firsts = (next(filter(None, map(_first_groups, branch)), []) for branch in node.branches)
    groups = [group for first in firsts for group in first]
    return [node] if groups and node.repeat else groups


def _can_be_value(group: Node) -> bool:
    """A group that repeats, may be empty or is a fixed marker would leave the secret in place."""
    fixed = all(len(node.characters) == 1 or node.branches for node in group.descendants())
    return not (group.repeat or group.can_be_empty() or fixed)
