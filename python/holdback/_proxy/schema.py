"""The keys of the settings, and checks of their values that never quote a secret."""

import re
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, TypeAlias, get_args

from .._errors import PolicyError
from .._guards import Unit
from .._limits import Limits
from .._policy._checks import boolean, one_of, text, texts

SCHEMA_VERSION = 1

Check: TypeAlias = Callable[[str, Any], Any]
Keys: TypeAlias = Mapping[str, Check]

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_PREFIX = re.compile(r"(?:/(?!\.+(?:/|\Z))[\w.~-]+)*/?", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_OWN_PATHS = ("/healthz", "/metrics")


class FilePath(str):
    """Relative to the configuration file."""


def _words(key: str, value: object) -> str:
    # Unlike a file, a flag may hold bytes that are not UTF-8, as a file's name may.
    if not (stripped := (value if isinstance(value, str) else text(key, value)).strip()):
        raise PolicyError(f"{key} is blank; give it a value, or remove it")
    return stripped


def path(key: str, value: object) -> FilePath:
    if "-----BEGIN" in (name := _words(key, value)):
        raise PolicyError(f"{key} takes the path of a file, not its contents")
    if _CONTROL.search(name):
        raise PolicyError(f"{key} has a control character; write a path in 'single quotes'")
    return FilePath(name)


def _whole(least: int, most: int = 2**62 - 1) -> Check:
    def check(key: str, value: object) -> int:
        if type(value) is not int:
            raise PolicyError(f"{key} must be a whole number, without quotes or a unit")
        if not least <= value <= most:
            raise PolicyError(f"{key} must be from {least:,} to {most:,}")
        return value

    return check


def _number(key: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise PolicyError(f"{key} must be a number, without quotes or a unit")
    if not 0 <= value < 2**62:
        raise PolicyError(f"{key} must be 0 or more, and finite")
    return value


def _deadline(key: str, value: object) -> float:
    if not (seconds := _number(key, value)):
        raise PolicyError(f"{key} must be above 0 seconds")
    return seconds


def _or_false(check: Check) -> Check:
    """With `false`, an upstream does without what the top of the file gives."""
    return lambda key, value: value if value is False else check(key, value)


def _truncation(key: str, value: object) -> object:
    if not isinstance(value, bool) and value != "all":
        raise PolicyError(f'{key} must be true, false or "all"')
    return value


def _header(key: str, value: object) -> str:
    if not _HEADER_NAME.fullmatch(name := _words(key, value)):
        raise PolicyError(f'{key} must be the name of a header, such as "X-User"')
    return name


def _variable(key: str, value: object) -> str:
    if not (name := _words(key, value)).isidentifier():
        raise PolicyError(f"{key} takes the name of an environment variable, not its value or a $")
    return name


def _prefix(key: str, value: object) -> str:
    if not _PREFIX.fullmatch(prefix := _words(key, value)):
        raise PolicyError(f'{key} must be a path such as "/openai", of letters, digits and . _ ~ -')
    if (prefix := prefix.rstrip("/") or "/") in _OWN_PATHS:
        raise PolicyError(f"{key} {prefix} is the proxy's own; choose another")
    return prefix


def _scores(key: str, value: object) -> dict[str, float]:
    if not isinstance(value, dict):
        raise PolicyError(f"{key} must be a table, such as {{ violence = 0.7 }}")
    return {name: _number(f"{key}.{name}", score) for name, score in value.items()}


def _in(table: str, keys: Keys) -> dict[str, Check]:
    return {f"{table}.{key}": check for key, check in keys.items()}


LIMITS: Keys = {
    **{it.name: _whole(1) if it.type is int else _deadline for it in fields(Limits)},
    "max_request_bytes": _whole(1),
}
_BUDGETS = ("max_streams", "max_buffered_bytes")

GATE_OPTIONS: Keys = {
    "unit": one_of(*get_args(Unit)),
    "shadow": boolean,
    "accept_disclosure": boolean,
    "release_truncated": _truncation,
    "lenient_endings": boolean,
    "allow_non_text": boolean,
    "split_events": boolean,
    "sentence_boundary": text,
    "max_sentence_chars": _whole(1),
}
"""Passed to the gate as they are."""

ROUTES = "routes"  # a table whose keys are the operator's

_SHARED: Keys = {
    "policy": path,
    "input_policy": _or_false(path),
    "scanners": texts,
    "input_scanners": texts,
    **GATE_OPTIONS,
    "keep_alive": _number,
    "ca_file": _or_false(path),
    "audit": _or_false(path),
    "evidence": _or_false(path),
    "evidence_redactions": boolean,
    "recipient_header": _or_false(_header),
    "destination": _or_false(_words),
    "digest_key_env": _variable,
    "pseudonym_key_env": _variable,
    **_in("limits", {key: check for key, check in LIMITS.items() if key not in _BUDGETS}),
}

TOP: Keys = {
    "host": _words,
    "port": _whole(0, 65535),
    "workers": _whole(1, 1024),
    "scanner_threads": _whole(1, 1024),
    "grace": _number,
    **_SHARED,
    **_in("limits", LIMITS),
    **_in(
        "tls",
        {"cert_file": path, "key_file": path, "client_ca_file": path, "passphrase_env": _variable},
    ),
    **_in("store", {"url": _words, "password_env": _variable, "ttl": _deadline, "prefix": text}),
}

UPSTREAM: Keys = {"prefix": _prefix, "url": _words, **_SHARED}

SCANNER_OPTIONS: Keys = {
    "name": _words,
    "version": _words,
    "when": one_of("blocking", "parallel", "final"),
    "max_lag": _whole(0),
    "channels": texts,
    "pseudonym": boolean,
    "restore_to": texts,
    "restore_from": texts,
}
"""Passed to `Scanner` as they are."""

_ENDPOINT: Keys = {
    "base_url": _words,
    "api_key_env": _variable,
    "model": _words,
    "max_chars": _whole(100),
}
_RECOGNIZER: Keys = {
    "model": _words,
    "entities": texts,
    "action": one_of("redact", "deny"),
    "min_score": _number,
}
SCANNER_TYPES: Mapping[str, Keys] = {
    "moderation": {**_ENDPOINT, "thresholds": _scores},
    "llama-guard": {**_ENDPOINT, "categories": texts},
    "entities": {**_RECOGNIZER, "revision": _words},
    "presidio": {**_RECOGNIZER, "language": _words},
}
