"""Python's values as one JSON text for the core to read, and copies of them from its verdict."""

import json
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from itertools import chain
from math import isfinite
from numbers import Number
from typing import Any, Self
from uuid import UUID

MAX_CHARS = 4_000_000
MAX_VALUES = 100_000
MAX_DEPTH = 32
REDACTED = "[REDACTED]"
# Each value with a finding costs a pass over each text that may repeat it.
_MAX_SEARCHED_CHARS = 64 * MAX_CHARS

# These cannot change, and no formatter can show more of them than `str` and `repr` do.
_PLAIN = {date, datetime, time, timedelta, Decimal, UUID}
_CONTAINERS = (dict, list, tuple, set, frozenset, OrderedDict, defaultdict, Counter)
_CONTAINER_REPRS = {kind.__repr__ for kind in _CONTAINERS}

Field = tuple[Any, Any]
"""A key and its value. The key of a text that has none is empty."""
_Copy = Callable[[], Any]
_encode = json.JSONEncoder(ensure_ascii=False).encode


class TooLarge(Exception):
    pass


class StandIn(str):
    """Approved text in an object's place. A format that expects a number gets nought from it."""

    _repr: str | None = None

    @classmethod
    def of(cls, text: str, representation: str) -> Self:
        self = cls(text)
        self._repr = representation
        return self

    def __repr__(self) -> str:
        return super().__repr__() if self._repr is None else self._repr

    def __format__(self, specification: str) -> str:
        try:
            return super().__format__(specification)
        except ValueError:
            return str(self)

    def __index__(self) -> int:
        return 0

    def __int__(self) -> int:
        return 0

    def __float__(self) -> float:
        return 0.0


class Document:
    """Each object is read once, so that what is copied is what was judged.

    Each key and scalar is a *leaf*. Two kinds of text follow the fields, as further members under
    the nearest key: an object's `repr`, and a list's item, to which the core gives no key.
    The second item of a pair also has the first for its key, as in a list of headers.
    Raises `TooLarge`, or whatever an object's `str` or `repr` does.
    """

    def __init__(self, fields: Iterable[Field]) -> None:
        self._parts: list[str] = ["["]
        self._leaves: list[object] = []
        self._asides: list[tuple[str, object]] = []
        self._texts: list[tuple[int, str, bool]] = []  # the leaf's number; whether it has a key
        self._changes: dict[int, str] = {}
        self._chars = self._values = 0
        self._fields = self._members(fields, 0)
        self._first_aside = len(self._leaves)
        self._parts.append(", ")
        self._members(self._asides, 0)
        self._parts.append("]")

    @property
    def json(self) -> bytes:
        return without_surrogates("".join(self._parts)).encode()

    def copy(self, approved: bytes | None, redact: Callable[[str], str]) -> list[Field]:
        """The fields as they are in the `approved` JSON, which is None if that is unchanged.

        Rules read a text a little differently inside JSON, so each also goes through `redact`.
        """
        if approved is not None:
            members = json.loads(approved, object_pairs_hook=lambda pairs: [*chain(*pairs)])
            leaves = enumerate(zip(self._leaves, _flattened(members), strict=True))
            self._changes = {number: str(new) for number, (old, new) in leaves if new != old}
        for number, text, has_key in self._texts:
            prose, in_json = redact(text), self._changes.pop(number, text)
            if has_key and in_json not in (text, prose):
                prose = in_json if prose == text else redact(in_json)
            if prose != text:
                self._changes[number] = prose
        self._hide_repeats()
        return [(key(), value()) for key, value in self._fields]

    def _hide_repeats(self) -> None:
        """What is found by its key is also hidden in texts without one, such as a message."""
        found: dict[str, str] = {}
        for number, approved in self._changes.items():
            text = str(self._leaves[number])
            found |= {text: approved, repr(text)[1:-1]: repr(approved)[1:-1]}
        longest_first = sorted(found, key=len, reverse=True)
        for number, original, has_key in self._texts if found else ():
            if not has_key:
                text = self._changes.get(number, original)
                if len(found) * len(text) > _MAX_SEARCHED_CHARS:
                    raise TooLarge
                for value in longest_first:
                    text = text.replace(value, found[value]) if value != original else text
                self._changes |= {number: text} if text != original else {}

    def _members(self, fields: Iterable[Field], depth: int) -> list[tuple[_Copy, _Copy]]:
        """An object; or a list of them if a key comes twice, which the core would refuse."""
        parts, opening, copies = self._parts, len(self._parts), []
        names: set[str] = set()
        parts.append("{")
        for key, value in fields:
            name = _name(key)
            if name in names:
                parts[opening] = "[{"
                parts.append("}, {")
                names.clear()
            elif names:
                parts.append(", ")
            names.add(name)
            original = key if type(key) in (int, bytes) else name
            key_copy = self._leaf(name, original, str)
            self._parts.append(": ")
            copies.append((key_copy, self._value(value, name, depth)))
        parts.append("}" if parts[opening] == "{" else "}]")
        return copies

    def _value(self, value: Any, key: str, depth: int, under: tuple[str, ...] = ()) -> _Copy:
        """A list's item is also read `under` these keys."""
        kind = type(value)

        def text_leaf(text: str, original: object, convert: Callable[[str], object]) -> _Copy:
            self._texts.append((len(self._leaves), text, bool(key or depth)))
            return self._leaf(text, original, convert, under)

        if kind is str:
            return text_leaf(value, value, str)
        if value is None or kind in (bool, int):
            return self._leaf(value, value, StandIn, under)
        if isinstance(value, int | float) and not isinstance(value, Enum):
            number = int(value) if isinstance(value, int) else float(value)
            is_finite = isinstance(number, int) or isfinite(number)
            return self._leaf(number if is_finite else None, number, StandIn, under)
        if isinstance(value, bytes | bytearray | memoryview):
            data = bytes(value)
            return text_leaf(_decoded(data), data, str.encode)
        if is_container(value):
            return self._container(value, key, depth + 1)
        text, representation = str.__str__(str(value)), str.__str__(repr(value))  # no subclass
        text_copy = text_leaf(text, text, str)
        aside = self._aside(key, representation)

        def copy() -> object:
            shown = text_copy(), self._changes.get(aside(), representation)
            is_plain = kind in _PLAIN or isinstance(value, Enum | Number)
            return value if is_plain and shown == (text, representation) else StandIn.of(*shown)

        return copy

    def _container(self, value: Any, key: str, depth: int) -> _Copy:
        self._count(2)
        if depth > MAX_DEPTH or len(value) > MAX_VALUES:
            raise TooLarge
        if isinstance(value, dict):
            members = self._members(list(value.items()), depth)
            return lambda: as_dict((name(), member()) for name, member in members)
        self._parts.append("[")
        items: list[_Copy] = []
        own = list(value)
        keys: tuple[str, ...] = (key,)
        for item in own:
            if items:
                self._parts.append(", ")
            items.append(self._value(item, key, depth, keys))
            if len(own) == 2 and isinstance(item, str | bytes):
                keys = (key, _name(item))
        self._parts.append("]")
        kind = next(kind for kind in (list, tuple, set, frozenset) if isinstance(value, kind))
        return lambda: kind(item() for item in items)

    def _leaf(
        self,
        leaf: object,
        original: object,
        convert: Callable[[str], object],
        keys: Iterable[str] = (),
    ) -> _Copy:
        """The leaf is also read under each of the `keys`."""
        self._count(len(leaf) if isinstance(leaf, str) else 1)
        self._parts.append(_encode(leaf))
        number = len(self._leaves)
        self._leaves.append(leaf)
        asides = [self._aside(key, leaf) for key in keys if key]

        def copy() -> object:
            if not self._changes:
                return original
            readings = (number, *(aside() for aside in asides))
            changes = {self._changes[it] for it in readings if it in self._changes}
            if not changes:
                return original
            return convert(changes.pop() if len(changes) == 1 else REDACTED)

        return copy

    def _aside(self, key: str, leaf: object) -> Callable[[], int]:
        """Gives the leaf's number, which is known only when all fields are written."""
        place = len(self._asides)
        self._asides.append((key, leaf))
        return lambda: self._first_aside + 2 * place + 1

    def _count(self, chars: int) -> None:
        self._chars += chars
        self._values += 1
        if self._chars > MAX_CHARS or self._values > MAX_VALUES:
            raise TooLarge


def is_container(value: object) -> bool:
    """Not one that prints itself otherwise: a copy would show what it masks, or lose its names."""
    kind = type(value)
    return kind.__repr__ in _CONTAINER_REPRS and kind.__str__ is object.__str__


def as_dict(fields: Iterable[Field]) -> dict[Any, Any]:
    """Keys that redaction has made equal are numbered, so that no value is lost."""
    members: dict[Any, Any] = {}
    for key, value in fields:
        members[f"{key} ({len(members) + 1})" if key in members else key] = value
    return members


def without_surrogates(text: str) -> str:
    """The core takes none. Their escapes mean the same in JSON."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _name(key: object) -> str:
    return _decoded(key) if isinstance(key, bytes) else str.__str__(str(key))


def _decoded(data: bytes) -> str:
    return data.decode(errors="backslashreplace")


def _flattened(value: object) -> Iterator[object]:
    if isinstance(value, list):
        for item in value:
            yield from _flattened(item)
    else:
        yield value
