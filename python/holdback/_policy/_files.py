"""Reads policy files, built-in packs, and the files of terms, values and documents."""

import functools
import glob
import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from typing import Any

from .._core import fold
from .._errors import PolicyError
from ._checks import check_keys, located, one_of
from ._index_key import VARIABLE
from ._pieces import Pieces
from ._rule import NOT_FOR_TOGETHER, RULE_KEYS, Rule

_PACKS = ("secrets", "pii", "national_ids", "identifiers")
_MAX_FILE_CHARS = 64 * 1024 * 1024
_MAX_DOCUMENT_BYTES = 64 * 1024 * 1024
_EXPONENT = r"\d(?:[.,]\d+[eE][+-]?|[eE]\+)\d{1,3}"
# After three digits or fewer, ".000" is a group of thousands.
_ZERO_FRACTION = r"\d{4,}+[.,]0+|\d{1,3}(?:[.,' \xa0\u202f]\d{3})+[.,]00?"
DAMAGED_NUMBER = re.compile(f"[+-]?(?:(?P<exponent>{_EXPONENT})|{_ZERO_FRACTION})")
"""Rounded by a spreadsheet, or with a zero fraction: it would never match the number it was."""

_POLICY_KEYS = ("version", "packs", "cache_bytes", "decode", "allow_samples")
_FILE_KEYS = (*_POLICY_KEYS, "engine", "defaults", "define", "override", "rule")
_DEFAULT_KEYS = ("action", "replacement", "channels", "allow")
_PACK_FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "packs")


def _read_text(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            content = file.read(_MAX_FILE_CHARS + 1)
    except OSError as error:
        raise PolicyError(f"cannot be read ({error.strerror}); check the path") from None
    except UnicodeDecodeError:
        content = None  # This error holds the file's bytes, so it must not be the context of ours.
    if content is None:
        raise PolicyError("is not UTF-8 text; save it as UTF-8")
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
    except PolicyError:
        raise
    except ValueError:  # Python's limit on the digits of an integer
        raise PolicyError("has a number of thousands of digits; correct it, or quote it") from None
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
    _refuse_index_key(document)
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
    pieces = Pieces(document.get("define", {}))
    arguments = {key: document[key] for key in document.keys() & {*_POLICY_KEYS, "engine"}}
    arguments["overrides"] = []
    for number, table in enumerate(tables(document, "override"), 1):
        with located(f"override number {number}"):
            _check_placement(table)
            arguments["overrides"].append(pieces.put_into(table))
    for_sets = {key: defaults[key] for key in defaults.keys() - NOT_FOR_TOGETHER}
    arguments["rules"] = [
        _rule((for_sets if "together" in table else defaults) | table, number, folder, pieces)
        for number, table in enumerate(tables(document, "rule"), 1)
    ]
    return arguments


def _check_placement(table: dict[str, Any]) -> None:
    """In TOML, a key that is added at the end of a file lands in its last table."""
    _refuse_index_key(table)
    for key in table.keys() & _POLICY_KEYS:
        raise PolicyError(f"{key} belongs to the policy; move it to the top of the file")


def _refuse_index_key(table: dict[str, Any]) -> None:
    if "index_key" in table:
        raise PolicyError(f"index_key is a secret; remove it from the file, and set {VARIABLE}")


def _rule(table: dict[str, Any], number: int, folder: str, pieces: Pieces) -> Rule:
    name = table.get("id")
    named = isinstance(name, str) and name.strip()
    with located(f"rule {name!r}" if named else f"rule number {number}"):
        _check_placement(table)
        check_keys(table, RULE_KEYS)
        if not named:
            raise PolicyError('it needs an id; add one, such as id = "case-id"')
        table = pieces.put_into(table)
    for key in ("terms_file", "values_file", "index"):
        if isinstance(table.get(key), str):
            table[key] = os.path.join(folder, table[key])
    if isinstance(table.get("documents_files"), list):
        table["documents_files"] = [_glob_in(folder, item) for item in table["documents_files"]]
    return Rule(**table)


def _glob_in(folder: str, pattern: object) -> object:
    """The folder's own name is no glob. What is no glob at all is left for `Rule` to refuse."""
    if not isinstance(pattern, str) or not pattern.strip():
        return pattern
    path = os.path.join(folder, pattern)
    return path if os.path.isfile(path) else os.path.join(glob.escape(folder), pattern)


@functools.cache
def read_pack(name: str) -> tuple[str, tuple[Rule, ...]]:
    """A built-in pack's version and rules."""
    one_of(*_PACKS)("pack", name)
    path = os.path.join(_PACK_FOLDER, f"{name}.toml")
    arguments = policy_arguments(read_toml(path), path)
    return arguments["version"], tuple(arguments["rules"])


def read_terms(path: str) -> list[str]:
    with located(f"terms_file {path}"):
        return [" ".join(term.split()) for _, term in _entries(path, "term")]


def read_values(path: str) -> list[str]:
    with located(f"values_file {path}"):
        values = []
        for number, value in _entries(path, "value"):
            if DAMAGED_NUMBER.fullmatch(value):
                raise PolicyError(
                    f"line {number} is a number that a spreadsheet has rewritten, as in "
                    "1.23457E+11 or 123456.0; export the column again from its source, as text. "
                    "If the line is right, write spaces for its punctuation"
                )
            values.append(value)
        return values


def _entries(path: str, noun: str) -> Iterator[tuple[int, str]]:
    """One a line, with its number, as an editor or a spreadsheet with one column saves them."""
    is_empty = True
    is_table = path.lower().endswith((".csv", ".tsv"))
    for number, line in enumerate(_read_text(path).splitlines(), 1):
        # A mark in mid-file is left by joining files; separators by a sheet's empty columns.
        entry = line.lstrip("\ufeff").strip().strip(",;\t ")
        if not entry or entry == "#" or entry.startswith("# "):
            continue
        inner = entry[1:-1]
        if len(entry) > 1 and entry[0] == entry[-1] == '"' and '"' not in inner.replace('""', ""):
            entry = inner.replace('""', '"')
        elif entry.startswith('"') and entry.count('"') % 2:
            raise PolicyError(f"line {number} opens a quote; keep each {noun} on one line")
        elif "\t" in entry or (is_table and ("," in entry or ";" in entry)):
            raise PolicyError(
                f"line {number} has several columns; keep one {noun} a line, "
                'in "double quotes" if the separator is part of it'
            )
        if fold(entry).strip():
            is_empty = False
            yield number, entry
    if is_empty:
        raise PolicyError(f"holds no {noun}s; write one {noun} a line")


def read_documents(globs: Iterable[str]) -> dict[str, str]:
    """The text of each file that a glob matches, by its path."""
    paths: dict[str, str] = {}
    for pattern in globs:
        # A path names itself even if it has a character that is special in a glob.
        found = [pattern] if os.path.isfile(pattern) else glob.glob(pattern, recursive=True)
        files = sorted(path for path in found if not os.path.isdir(path))
        if not files:
            advice = "add /* or /** for the files in a folder" if found else "check the path"
            raise PolicyError(f"documents_files {pattern}: matches no file; {advice}")
        for path in files:
            paths.setdefault(os.path.realpath(path), path)
    texts = {}
    size = 0
    for path in paths.values():
        with located(f"documents_files {path}"):
            texts[path] = _read_text(path)
        size += len(texts[path].encode())
        if size > _MAX_DOCUMENT_BYTES:
            raise PolicyError("documents_files match more than 64 MiB; divide them among rules")
    return texts
