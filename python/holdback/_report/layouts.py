"""Which lines are audit records, and the JSON of the fields that the report reads.

Parsing a whole record takes most of the time that a report may have. But a sink writes its keys in
one order, so a pattern for that *layout* can check a line and pick the fields out. A line of no
known layout is parsed, written again in ours and matched, so one set of patterns judges all.
"""

import json
import re
from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any, NoReturn

MAX_NAME = 200
_MAX_LAYOUTS = 8
_MAX_LAYOUT_CHARS = 8192

_ESCAPE = r'\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})'
_NUMBER = r"-?(?:0|[1-9][0-9]{0,99}+)(?:\.[0-9]++)?+(?:[eE][-+]?[0-9]++)?+"
_TEXTS = {"text", "base64"}

NOT_JSON, NOT_A_RECORD, EVIDENCE = "torn or not JSON", "not an audit record", "evidence"


class Unreadable(Exception):
    """Its argument is the cause, and never quotes the line."""


class _Syntax:
    """Patterns for JSON with these separators. Lines without a backslash get quicker ones."""

    def __init__(self, comma: str = ",", colon: str = ":", *, escapes: bool = True) -> None:
        self._comma, self._colon = comma, colon
        up_to = f"{{0,{MAX_NAME}}}+"
        self._string, name = '"[^"]*+"', f'"[^"]{up_to}"'
        if escapes:
            self._string = rf'"[^"\\]*+(?:{_ESCAPE}[^"\\]*+)*+"'
            name = rf'"(?:[^"\\]{up_to}"|(?:[^"\\]|{_ESCAPE}){up_to}")'
        counts = self._object(name, "[1-9][0-9]{0,14}+")
        self.fields = {
            "kind": '"[-.a-zA-Z0-9_]++"',
            "shadow": "false|true|null",
            "started_at": '"(?:19[7-9]|[2-8])[-+:.0-9TZ ]{8,40}+"',
            "attempt_id": name,
            "reason": name,
            "first_release_seconds": (
                r"null|(?:0|[1-9][0-9]{0,8}+)(?:\.[0-9]{1,30}+)?+(?:e-[0-9]{1,3}+)?+"
            ),
            "findings": f"{counts}|null",
            "findings_by_channel": f"{self._object(name, counts)}|null",
            **dict.fromkeys(("route", "model", "recipient", "denied_by"), f"{name}|null"),
        }

    def record(self, example: Mapping[str, object]) -> re.Pattern[str]:
        members = (
            re.escape(json.dumps(key) + self._colon)
            + (f"(?P<{key}>{self.fields[key]})" if key in self.fields else self._like(value))
            for key, value in example.items()
        )
        absent = "".join(f"(?P<{key}>)" for key in self.fields if key not in example)
        return re.compile(rf"\{{{self._comma.join(members)}\}}\n?(?:(?!){absent})?")

    def _like(self, value: object) -> str:
        scalar = f"(?:{self._string}|null|false|true|{_NUMBER})"
        if isinstance(value, dict):
            return self._object(self._string, scalar)
        if isinstance(value, list):
            return rf"\[(?:{scalar}(?:{self._comma}{scalar})*+)?+\]"
        return scalar

    def _object(self, key: str, value: str) -> str:
        member = key + self._colon + value
        return rf"\{{(?:\}}|{member}(?:\}}|(?:{self._comma}{member})++\}}))"


FIELDS = tuple(_Syntax().fields)
Row = tuple[str, ...]
"""The JSON of each of `FIELDS`."""


class _Layout:
    __slots__ = ("escaped", "in_order", "plain")

    def __init__(self, example: Mapping[str, object], *separators: str) -> None:
        pattern = _Syntax(*separators).record(example)
        self.escaped = pattern.fullmatch
        self.plain = _Syntax(*separators, escapes=False).record(example).fullmatch
        self.in_order: Callable[[Row], Row] = itemgetter(
            *(pattern.groupindex[field] - 1 for field in FIELDS)
        )


class Layouts:
    """Learns the first few layouts that it meets."""

    def __init__(self) -> None:
        self._ours = _Syntax().record(dict.fromkeys(FIELDS))
        self._known: list[_Layout] = []
        self._tried: set[tuple[object, ...]] = set()

    def row(self, line: str) -> Row:
        """Raises `Unreadable`."""
        known = self._known
        for layout in known:
            if match := (layout.escaped if "\\" in line else layout.plain)(line):
                if layout is not known[0]:
                    known.remove(layout)
                    known.insert(0, layout)
                return layout.in_order(match.groups("null"))
        return self._parse(line)

    def _parse(self, line: str) -> Row:
        try:
            record = _decode(line.strip().lstrip("\ufeff"))  # files joined by `cat` keep their BOMs
        except (ValueError, RecursionError):
            raise Unreadable(NOT_JSON) from None
        if not isinstance(record, dict):
            raise Unreadable(NOT_A_RECORD)
        fields = {field: _tidied(record.get(field)) for field in FIELDS}
        if not (match := self._ours.fullmatch(_encode(fields))):
            is_evidence = "attempt_id" in record and record.keys() & _TEXTS
            raise Unreadable(EVIDENCE if is_evidence else NOT_A_RECORD)
        if len(self._tried) < _MAX_LAYOUTS and len(line) <= _MAX_LAYOUT_CHARS:
            self._learn(record, line)
        return match.groups()

    def _learn(self, record: Mapping[str, object], line: str) -> None:
        separators = (", ", ": ") if '"kind": ' in line else (",", ":")
        if (key := (separators, *record)) not in self._tried:
            self._tried.add(key)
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
            if not (type(item) is int and item == 0)
        }
    return [] if isinstance(value, list) else value


def _cut(name: str) -> str:
    return name if len(name) <= MAX_NAME else name[: MAX_NAME - 3] + "..."


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)


_decode = json.JSONDecoder(strict=False, parse_constant=_refuse).decode
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
