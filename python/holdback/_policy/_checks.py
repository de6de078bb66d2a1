"""Checks on the values in a policy, whose errors say where the mistake is and how to mend it."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

from .._errors import PolicyError

_MAX_NUMBER = 10**12  # as a timeout in microseconds, it still fits in 64 bits


@contextmanager
def located(place: str) -> Iterator[None]:
    """Puts `place` before the message of a `PolicyError`."""
    try:
        yield
    except PolicyError as error:
        raise PolicyError(f"{place}: {error}") from None


def suggestion(word: object, known: Collection[str]) -> str:
    """The way out of a misspelt name."""
    from difflib import get_close_matches

    close = get_close_matches(str(word).strip().lower(), known, n=1, cutoff=0.7)
    if close:
        return f"did you mean {close[0]!r}?"
    return f"use one of {', '.join(known)}" if 0 < len(known) <= 24 else "check its spelling"


def check_keys(table: Mapping[str, object], known: Collection[str]) -> None:
    for key in table:
        if text("each key", key) not in known:
            raise PolicyError(f"unknown key {key!r}; {suggestion(key, known)}")


def text(key: str, value: object) -> str:
    if not isinstance(value, str):
        raise PolicyError(f"{key} must be a string, not {type(value).__name__}; put it in quotes")
    return _encodable(key, value)


def _encodable(what: str, value: str) -> str:
    # The UnicodeEncodeError holds the value, so it must not become the context of ours.
    with suppress(UnicodeEncodeError):
        value.encode("utf-16")  # refuses the same as UTF-8, and sooner
        return value
    raise PolicyError(f"{what} has half of a surrogate pair; write the whole character")


def texts(key: str, value: object, *, may_be_blank: bool = False) -> tuple[str, ...]:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise PolicyError(f'{key} must be a list of strings; write {key} = ["..."]')
    items = tuple(value)
    for position, item in enumerate(items, 1):
        if not isinstance(item, str):
            raise PolicyError(f"item {position} of {key} must be a string; put it in quotes")
        if not may_be_blank and not item.strip():
            raise PolicyError(f"item {position} of {key} is blank; remove it")
        if not item.isascii():
            _encodable(f"item {position} of {key}", item)
    return items


def boolean(key: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise PolicyError(f"{key} must be true or false, without quotes")
    return value


def number(key: str, value: object) -> float:
    # An integer is compared as it is, since one of over 308 digits is no float.
    if isinstance(value, bool) or not isinstance(value, int | float) or not value >= 0:
        raise PolicyError(f"{key} must be a number that is not negative, without quotes")
    if value > _MAX_NUMBER:
        raise PolicyError(f"{key} is too large; give a number up to {_MAX_NUMBER:,}")
    return float(value)


def one_of(*known: str) -> Callable[[str, object], str]:
    def check(key: str, value: object) -> str:
        if text(key, value) not in known:
            raise PolicyError(f"unknown {key} {value!r}; {suggestion(value, known)}")
        return str(value)

    return check
