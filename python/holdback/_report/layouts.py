"""Which lines are audit records, and the JSON of the fields that the report reads.

Parsing a whole record takes most of the time that a report may have. But a sink writes its keys in
one order, so a pattern for that *layout* can check a line and pick the fields out. A line of no
known layout is parsed, written again in ours and matched, so one set of patterns judges all.
"""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

MAX_NAME = 200
_MAX_LAYOUTS = 8
_MAX_LAYOUT_CHARS = 4096

# In these patterns `(?:x|)` stands for `x?`, which costs `re` several times as much. Groups are
# atomic and not possessive, since those go wrong before Python 3.11.5.
_ESCAPE = r'\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})'
_NUMBER = r"-?(?:0|[1-9][0-9]{0,99}+)(?:\.[0-9]++|)(?:[eE][-+]?[0-9]++|)"
_TEXTS = {"text", "base64"}

BLANK, EVIDENCE = "blank", "evidence"
NOT_JSON, NOT_A_RECORD = "torn or not JSON", "not an audit record"


class Unreadable(Exception):
    """Its argument is the cause, and never quotes the line."""


class _Syntax:
    """Patterns for JSON with these separators. Lines without a backslash get quicker ones."""

    def __init__(self, comma: str = ",", colon: str = ":", *, escapes: bool = True) -> None:
        self._comma, self._colon = comma, colon
        up_to = f"{{0,{MAX_NAME}}}"
        self._string, name = '"[^"]*+"', f'[^"]{up_to}+'
        if escapes:
            self._string = rf'"[^"\\]*+(?:|(?>(?:{_ESCAPE}[^"\\]*+)+))"'
            name = rf'(?>[^"\\]{up_to}+(?=")|(?:[^"\\]|{_ESCAPE}){up_to})'
        counts = self._members(f'"{name}"', "[1-9][0-9]{0,14}+")
        channels = self._members(f'"{name}"', rf"\{{(?:{counts}|)\}}")
        seconds = r"(?:0|[1-9][0-9]{0,8}+)(?:\.[0-9]{1,30}+|)(?:e-[0-9]{1,3}+|)"
        # Each has one group, which takes no part if the value is null, false or empty.
        self.fields = {
            "kind": '"([-.a-zA-Z0-9_]{1,40}+)"',
            "shadow": "false|null|(true)",
            "started_at": '"((?:19[7-9]|[2-8])[-+:.0-9TZ ]{8,40}+)"',
            "attempt_id": f'"({name})"',
            "reason": f'"({name})"',
            "first_release_seconds": f"null|({seconds})",
            "findings": rf"null|\{{(?:|({counts}))\}}",
            "findings_by_channel": rf"null|\{{(?:|({channels}))\}}",
            **dict.fromkeys(("route", "model", "recipient", "denied_by"), f'null|"({name})"'),
        }

    def record(self, example: Mapping[str, object]) -> Callable[[str], re.Match[str] | None]:
        """Its last group takes no part, and stands for the fields that `example` lacks."""
        members = (
            f"{re.escape(json.dumps(key))}{self._colon}(?:{self.fields.get(key) or self._like(it)})"
            for key, it in example.items()
        )
        return re.compile(rf"\{{{self._comma.join(members)}\}}\n?|(?!)()").fullmatch

    def _like(self, value: object) -> str:
        scalar = f"(?:{self._string}|null|false|true|{_NUMBER})"
        if isinstance(value, dict):
            return rf"\{{(?:|{self._members(self._string, scalar)})\}}"
        if isinstance(value, list):
            return rf"\[(?:|{scalar}(?>(?:{self._comma}{scalar})*))\]"
        return scalar

    def _members(self, key: str, value: str) -> str:
        member = key + self._colon + value
        return f"{member}(?:|(?>(?:{self._comma}{member})+))"


FIELDS = tuple(_Syntax().fields)
Row = tuple[Any, ...]
"""For each of `FIELDS` its JSON, without the quotes or braces around it; or None."""


class _Layout:
    __slots__ = ("escaped", "groups", "plain")

    def __init__(self, example: Mapping[str, object], *separators: str) -> None:
        self.escaped = _Syntax(*separators).record(example)
        self.plain = _Syntax(*separators, escapes=False).record(example)
        numbers = {key: n for n, key in enumerate((key for key in example if key in FIELDS), 1)}
        self.groups = tuple(numbers.get(field, len(numbers) + 1) for field in FIELDS)


class Layouts:
    """Learns the first few layouts that it meets."""

    def __init__(self) -> None:
        self._ours = _Syntax().record(dict.fromkeys(FIELDS))
        self._known: list[_Layout] = []
        self._learnt: set[tuple[object, ...]] = set()

    def row(self, line: str) -> Row:
        """Raises `Unreadable`."""
        known = self._known
        for layout in known:
            if match := (layout.escaped if "\\" in line else layout.plain)(line):
                if layout is not known[0]:
                    known.remove(layout)
                    known.insert(0, layout)
                return match.group(*layout.groups)
        return self._parse(line)

    def _parse(self, line: str) -> Row:
        if not (text := line.lstrip("\ufeff").strip()):  # files joined by `cat` keep their BOMs
            raise Unreadable(BLANK)
        try:
            record = _decode(text)
        except (ValueError, RecursionError):
            raise Unreadable(NOT_JSON) from None
        if not isinstance(record, dict):
            raise Unreadable(NOT_A_RECORD)
        fields = {field: _tidied(record.get(field)) for field in FIELDS}
        if not (match := self._ours(_encode(fields))):
            is_evidence = "attempt_id" in record and record.keys() & _TEXTS
            raise Unreadable(EVIDENCE if is_evidence else NOT_A_RECORD)
        if len(self._learnt) < _MAX_LAYOUTS and len(line) <= _MAX_LAYOUT_CHARS:
            self._learn(record, (", ", ": ") if '"kind": ' in line else (",", ":"))
        return match.groups()[:-1]

    def _learn(self, record: Mapping[str, object], separators: tuple[str, str]) -> None:
        if (key := (separators, *record)) not in self._learnt:
            self._learnt.add(key)
            self._known.insert(0, _Layout(record, *separators))


def _tidied(value: Any, depth: int = 2) -> object:
    """With names cut to their limit, and without counts of nought."""
    if isinstance(value, str):
        return _cut(value)
    if isinstance(value, dict):
        if not depth:
            return []  # which no field may be
        return {
            _cut(name): _tidied(item, depth - 1)
            for name, item in value.items()
            if item != 0 or item is False
        }
    if isinstance(value, float) and value.is_integer():
        return int(value)  # some log pipelines write every number with a point
    return [] if isinstance(value, list) else value


def _cut(name: str) -> str:
    return name if len(name) <= MAX_NAME else name[: MAX_NAME - 3] + "..."


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)


_decode = json.JSONDecoder(strict=False, parse_constant=_refuse).decode
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
