"""Reads policy files, built-in packs and term files."""

import functools
import os
import tomllib
from typing import Any

from .._core import fold
from .._errors import PolicyError
from ._checks import check_keys, located, one_of
from ._rule import NOT_FOR_TOGETHER, RULE_KEYS, Rule

_PACKS = ("secrets", "pii", "national_ids")
_MAX_FILE_CHARS = 64 * 1024 * 1024

_POLICY_KEYS = ("version", "packs", "cache_bytes", "decode", "allow_samples")
_FILE_KEYS = (*_POLICY_KEYS, "engine", "defaults", "override", "rule")
_DEFAULT_KEYS = ("action", "replacement", "channels", "allow")
_PACK_FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "packs")


def _read_text(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            content = file.read(_MAX_FILE_CHARS + 1)
    except OSError as error:
        raise PolicyError(f"cannot be read ({error.strerror}); check the path") from None
    except UnicodeDecodeError:
        raise PolicyError("is not UTF-8 text; save it as UTF-8") from None
    if "\0" in content:
        raise PolicyError("is not UTF-8 text (it holds NUL bytes); save it as UTF-8")
    if len(content) > _MAX_FILE_CHARS:
        raise PolicyError(f"is longer than {_MAX_FILE_CHARS:,} characters; split it")
    return content


def read_toml(path: str) -> dict[str, Any]:
    try:
        return tomllib.loads(_read_text(path))
    except tomllib.TOMLDecodeError as error:
        advice = "correct that line"
        if "\\" in str(error) or "hex value" in str(error):
            advice = "write patterns and paths in 'single quotes', where a backslash is plain"
        raise PolicyError(f"is not valid TOML: {error}; {advice}") from None
    except RecursionError:
        raise PolicyError("is nested too deeply; flatten it") from None


def tables(document: dict[str, Any], key: str) -> list[dict[str, Any]]:
    found = document.get(key, [])
    if not isinstance(found, list) or not all(isinstance(table, dict) for table in found):
        raise PolicyError(f"{key} must be a list of tables; start each with [[{key}]]")
    return found


def is_gitleaks(document: dict[str, Any]) -> bool:
    """Whether it has gitleaks' keys and none of ours. A mere slip of [[rules]] is not that."""
    rules = document.get("rules")
    has_regex = isinstance(rules, list) and any(isinstance(r, dict) and "regex" in r for r in rules)
    return (has_regex or "extend" in document) and document.keys().isdisjoint(_FILE_KEYS)


def policy_arguments(document: dict[str, Any], path: str) -> dict[str, Any]:
    """The arguments of `Policy` that the file at `path` stands for."""
    if misplaced := sorted(document.keys() & set(RULE_KEYS) - set(_FILE_KEYS)):
        raise PolicyError(
            f"{misplaced[0]} is a rule's key; move it to a [[rule]] or an [[override]]"
        )
    check_keys(document, _FILE_KEYS)
    if document.keys().isdisjoint(("packs", "rule")):
        raise PolicyError(
            "has no rules and would let everything through; "
            "add a [[rule]] or packs, or write packs = [] if you mean that"
        )
    defaults = document.get("defaults", {})
    with located("defaults"):
        if not isinstance(defaults, dict):
            raise PolicyError("it must be one table; start it with [defaults]")
        _check_placement(defaults)
        check_keys(defaults, _DEFAULT_KEYS)
    folder = os.path.dirname(os.path.abspath(path))
    arguments = {key: document[key] for key in document.keys() - {"defaults", "override", "rule"}}
    arguments["overrides"] = tables(document, "override")
    for number, table in enumerate(arguments["overrides"], 1):
        with located(f"override number {number}"):
            _check_placement(table)
    for_sets = {key: defaults[key] for key in defaults.keys() - NOT_FOR_TOGETHER}
    arguments["rules"] = [
        _rule((for_sets if "together" in table else defaults) | table, number, folder)
        for number, table in enumerate(tables(document, "rule"), 1)
    ]
    return arguments


def _check_placement(table: dict[str, Any]) -> None:
    """In TOML, a key that is added at the end of a file lands in its last table."""
    for key in table.keys() & _POLICY_KEYS:
        raise PolicyError(f"{key} belongs to the policy; move it to the top of the file")


def _rule(table: dict[str, Any], number: int, folder: str) -> Rule:
    name = table.get("id")
    named = isinstance(name, str) and name.strip()
    with located(f"rule {name!r}" if named else f"rule number {number}"):
        _check_placement(table)
        check_keys(table, RULE_KEYS)
        if not named:
            raise PolicyError('it needs an id; add one, such as id = "case-id"')
    if isinstance(table.get("terms_file"), str):
        table["terms_file"] = os.path.join(folder, table["terms_file"])
    return Rule(**table)


@functools.cache
def read_pack(name: str) -> tuple[str, tuple[Rule, ...]]:
    """A built-in pack's version and rules."""
    one_of(*_PACKS)("pack", name)
    path = os.path.join(_PACK_FOLDER, f"{name}.toml")
    arguments = policy_arguments(read_toml(path), path)
    return arguments["version"], tuple(arguments["rules"])


def read_terms(path: str) -> list[str]:
    """One term a line, as an editor or a spreadsheet with one column saves them."""
    with located(f"terms_file {path}"):
        terms = []
        is_table = path.lower().endswith((".csv", ".tsv"))
        for number, line in enumerate(_read_text(path).splitlines(), 1):
            # A mark in mid-file is left by joining files; separators by a sheet's empty columns.
            term = line.lstrip("\ufeff").strip().strip(",;\t ")
            if not term or term == "#" or term.startswith("# "):
                continue
            inner = term[1:-1]
            if len(term) > 1 and term[0] == term[-1] == '"' and '"' not in inner.replace('""', ""):
                term = inner.replace('""', '"')
            elif term.startswith('"') and term.count('"') % 2:
                raise PolicyError(f"line {number} opens a quote; keep each term on one line")
            elif "\t" in term or (is_table and ("," in term or ";" in term)):
                raise PolicyError(
                    f"line {number} has several columns; keep one term a line, "
                    'in "double quotes" if the separator is part of it'
                )
            if fold(term).strip():
                terms.append(" ".join(term.split()))
        if not terms:
            raise PolicyError("holds no terms; write one term a line")
        return terms
