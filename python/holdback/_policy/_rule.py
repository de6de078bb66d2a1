"""Rules and findings, and the checks on one rule that need no matcher."""

import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple, get_args

from .._errors import PolicyError
from ._checks import boolean, located, number, one_of, text, texts
from ._index_key import checked_index_key
from ._mask import checked_mask

Action = Literal["block", "redact", "flag"]
Channel = Literal["text", "reasoning", "tool", "other"]
Engine = Literal["native", "regex"]
Part = Literal["system", "user", "tool"]

CHANNELS: tuple[Channel, ...] = get_args(Channel)
# Equal to `CHANNELS`, and told from a list that was given by its identity.
_DEFAULT_CHANNELS = (*CHANNELS,)
# Some formats echo the request in `other`.
_DOCUMENT_CHANNELS = ("text", "reasoning", "tool")
NOT_FOR_TOGETHER = (
    *("allow", "allow_match", "min_entropy", "replacement", "allow_values", "allow_from"),
    *("tools", "except_tools", "mask", "pseudonym", "restore_to", "restore_from"),
)
"""The keys about single values, which are also the ones that can be `idle_keys`."""


class Finding(NamedTuple):
    """Where a rule matched, as `str` offsets into the original text. Never the value."""

    rule: str
    start: int
    end: int
    action: Action


@dataclass(frozen=True, repr=False, slots=True)
class Rule:
    """One thing to look for, and what to do about it. The keywords are a policy file's keys.

    Give one of `pattern`, `terms` (or `terms_file`, or both), `values` (or `values_file`, or both),
    `index`, `documents` (or `documents_files`, `documents_from`, or any mix), `allowed_hosts` and
    `together`. By default, a rule on documents has a `min_chars` of 48 and skips channel `other`.
    `index_key`, which a file cannot hold, takes the place of `HOLDBACK_INDEX_KEY`.
    Raises `PolicyError`.
    """

    id: str
    _: KW_ONLY
    pattern: str | None = None
    terms: Sequence[str] | None = None
    terms_file: str | os.PathLike[str] | None = None
    allowed_hosts: Sequence[str] | None = None
    together: Sequence[str] | None = None
    action: Action = "block"
    replacement: str | None = None
    channels: Sequence[Channel] = _DEFAULT_CHANNELS
    enabled: bool = True
    allow: Sequence[str] = ()
    allow_match: Sequence[str] = ()
    min_entropy: float | None = None
    validate: str | None = None
    engine: Engine = "native"
    timeout: float | None = None
    description: str = ""
    must_match: Sequence[str] = ()
    must_not_match: Sequence[str] = ()
    allow_values: Sequence[str] = ()
    allow_from: Sequence[Part] = ()
    tools: Sequence[str] | None = None
    except_tools: Sequence[str] = ()
    mask: Mapping[str, int | str] | None = None
    pseudonym: bool = False
    restore_to: Sequence[str] = ()
    restore_from: Sequence[Part] = ("user",)
    values: Sequence[str] | None = None
    values_file: str | os.PathLike[str] | None = None
    index: str | os.PathLike[str] | None = None
    index_key: str | bytes | None = None
    documents: Sequence[str] | None = None
    documents_files: Sequence[str | os.PathLike[str]] | None = None
    documents_from: Sequence[Part] | None = None
    min_chars: int | None = None
    validate_unless: Sequence[str] = ()
    headers: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.id, str) or not self.id.strip() or not self.id.isprintable():
            raise PolicyError('a rule\'s id must be one line of text, such as id = "case-id"')
        with located(f"rule {self.id!r}"):
            values = {key: checked(key, getattr(self, key)) for key in _CHECKS}
            if self.channels is _DEFAULT_CHANNELS:
                values["channels"] = _DOCUMENT_CHANNELS if self._kind == "documents" else CHANNELS
            for key, value in values.items():
                object.__setattr__(self, key, value)
            self._check_combination()
            for cause in idle_keys(values).values():
                raise PolicyError(cause)

    def __repr__(self) -> str:
        # Terms, patterns, values and documents are often the very secrets that the policy protects.
        return f"Rule({self.id!r}, action={self.action!r})"

    @property
    def _kind(self) -> str | None:
        for key, kind in _KINDS.items():
            if getattr(self, key) is not None:
                return kind
        return None

    def _check_combination(self) -> None:
        keys = [key for key in _KINDS if getattr(self, key) is not None]
        if not keys:
            raise PolicyError(f"it has nothing to look for; give it one of {', '.join(_KINDS)}")
        kind = _KINDS[keys[0]]
        if _KINDS[keys[-1]] != kind:
            raise PolicyError(f"it has both {keys[0]} and {keys[-1]}; make them two rules")
        if kind in _ITEMS and all(getattr(self, key) == () for key in keys):
            raise PolicyError(
                f"{keys[0]} is empty; list at least one {_ITEMS[kind]}, or remove the rule"
            )
        if self.index_key is not None and kind != "index":
            raise PolicyError("index_key is for an index; remove it")
        if self.min_chars is not None and kind != "documents":
            raise PolicyError("min_chars is for documents; remove it")
        if self.engine == "regex" and self.pattern is None:
            raise PolicyError('engine = "regex" is for a pattern; remove it')
        if self.timeout is not None and self.engine != "regex":
            raise PolicyError('timeout is for engine = "regex"; remove it')
        if self.timeout == 0:
            raise PolicyError("timeout must be above 0 seconds")
        if self.validate is not None and self.pattern is None:
            raise PolicyError("validate is for a pattern; remove it")
        if self.validate_unless and self.validate is None:
            raise PolicyError("validate_unless is for a rule with validate; remove it")
        if self.headers and (self.pattern is None or self.engine != "native"):
            raise PolicyError("headers is for a pattern of the native engine; remove it")
        if self.together is None:
            return
        if len(set(self.together)) < max(2, len(self.together)):
            raise PolicyError("together needs the ids of two or more different rules")
        if self.action == "redact":
            raise PolicyError("a together rule blocks or flags; redact its members instead")


def checked(key: str, value: object) -> Any:
    """The value as a `Rule` keeps it."""
    return value if value is DEFAULTS[key] else _CHECKS[key](key, value)


def idle_keys(values: Mapping[str, Any]) -> dict[str, str]:
    """The keys that are set among a rule's checked `values` and can have no effect, with why."""
    given = (key for key in NOT_FOR_TOGETHER if values[key] != DEFAULTS[key])
    return {key: cause for key in given if (cause := _why_idle(key, values))}


def _why_idle(key: str, values: Mapping[str, Any]) -> str | None:
    if values["together"] is not None:
        if key == "min_entropy" and not values[key]:
            return None
        return f"a together rule takes no {key}; set it on its members"
    match key:
        case "mask" | "pseudonym" | "restore_to" | "restore_from" if values["action"] != "redact":
            return f'{key} is for a rule that redacts; set action = "redact", or remove it'
        case "restore_to" | "restore_from" if not values["pseudonym"]:
            return f"{key} is for a rule that makes tokens; set pseudonym = true, or remove it"
        case "restore_to" if not values["restore_from"]:
            return "restore_to gets nothing while restore_from is empty; remove one of them"
        case "tools" | "except_tools" if "tool" not in values["channels"]:
            return f'{key} is for tool calls; add "tool" to channels, or remove it'
        case "allow_from" if "text" not in values["channels"]:
            return 'allow_from is for the answer\'s text; add "text" to channels, or remove it'
    return None


def ids_matching(glob: str, ids: Iterable[str]) -> list[str]:
    """An id names itself even if it has a character that is special in a glob."""
    return [name for name in ids if name == glob or fnmatchcase(name, glob)]


def _pattern(key: str, value: object) -> str:
    # It would load, and never match.
    if "\b" in text(key, value):
        raise PolicyError(
            f'{key} holds a backspace, which is what "\\b" means in double quotes; '
            "write it in 'single quotes' in TOML, or as a raw string in Python"
        )
    return str(value)


def _patterns(key: str, value: object) -> tuple[str, ...]:
    return tuple(_pattern(key, item) for item in texts(key, value))


def _channels(key: str, value: object) -> tuple[str, ...]:
    names = tuple(one_of(*CHANNELS)("channel", name) for name in texts(key, value))
    if not names:
        raise PolicyError("channels is empty; to turn a rule off, set enabled = false")
    return names


def _tools(key: str, value: object) -> tuple[str, ...]:
    globs = texts(key, value)
    if not globs:
        raise PolicyError(
            'tools is empty; write ["*"] for every tool, or leave "tool" out of channels for none'
        )
    return globs


def _literal(key: str, value: object) -> str:
    if not text(key, value):
        raise PolicyError(f"{key} is empty, which would join the text around it; give some text")
    return str(value)


def _parts(key: str, value: object) -> tuple[str, ...]:
    return tuple(one_of(*get_args(Part))(f"part in {key}", name) for name in texts(key, value))


def _path(key: str, value: object) -> str:
    return text(key, os.fspath(value) if isinstance(value, os.PathLike) else value)


def _data_path(key: str, value: object) -> str:
    path = _path(key, value)
    # Later errors show the path, so they must not be given a file's contents by mistake.
    if not path.strip() or "\n" in path or "\0" in path:
        raise PolicyError(f"{key} must be a path, on one line; in TOML, use 'single quotes'")
    return path


def _globs(key: str, value: object) -> tuple[str, ...]:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise PolicyError(f'{key} must be a list of paths or globs; write {key} = ["..."]')
    return tuple(_data_path(f"item {n} of {key}", item) for n, item in enumerate(value, 1))


def _request_parts(key: str, value: object) -> tuple[str, ...]:
    parts = texts(key, value)
    for position, part in enumerate(parts, 1):
        # It is not shown, since it may be the prompt itself.
        if part not in get_args(Part):
            raise PolicyError(
                f"item {position} of {key} is no part of a request; "
                f"use one of {', '.join(get_args(Part))}, or give a text as documents"
            )
    return parts


def _min_chars(key: str, value: object) -> int:
    if type(value) is not int or not 4 <= value <= 1000:
        raise PolicyError(f"{key} must be a whole number from 4 to 1000, without quotes")
    return value


_KINDS = {
    "pattern": "pattern",
    **dict.fromkeys(("terms", "terms_file"), "terms"),
    **dict.fromkeys(("values", "values_file"), "values"),
    "index": "index",
    **dict.fromkeys(("documents", "documents_files", "documents_from"), "documents"),
    "allowed_hosts": "allowed_hosts",
    "together": "together",
}
"""The kind of rule that each key makes. The keys of one kind go together."""
_ITEMS = {"terms": "term", "values": "value", "documents": "document"}
DEFAULTS: dict[str, Any] = {field.name: field.default for field in fields(Rule)}
_CHECKS: dict[str, Callable[[str, Any], object]] = {
    "pattern": _pattern,
    "terms": texts,
    "terms_file": _path,
    "allowed_hosts": texts,
    "together": texts,
    "action": one_of(*get_args(Action)),
    "replacement": _literal,
    "channels": _channels,
    "enabled": boolean,
    "allow": _patterns,
    "allow_match": _patterns,
    "min_entropy": number,
    "validate": text,
    "engine": one_of(*get_args(Engine)),
    "timeout": number,
    "description": text,
    "must_match": texts,
    "must_not_match": texts,
    "allow_values": texts,
    "allow_from": _parts,
    "tools": _tools,
    "except_tools": texts,
    "mask": checked_mask,
    "pseudonym": boolean,
    "restore_to": texts,
    "restore_from": _parts,
    # These come from databases and retrieval, where a blank is no mistake of the policy's author.
    "values": functools.partial(texts, may_be_blank=True),
    "values_file": _data_path,
    "index": _data_path,
    "index_key": checked_index_key,
    "documents": functools.partial(texts, may_be_blank=True),
    "documents_files": _globs,
    "documents_from": _request_parts,
    "min_chars": _min_chars,
    "validate_unless": _patterns,
    "headers": _patterns,
}
RULE_KEYS = ("id", *_CHECKS)
