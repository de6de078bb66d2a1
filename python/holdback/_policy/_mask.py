"""A rule's `mask`."""

from collections.abc import Iterator, Mapping
from typing import Any

from .._errors import PolicyError
from ._checks import check_keys, located, text

_DEFAULTS = {"keep_first": 0, "keep_last": 0, "char": "*"}


class _Mask(Mapping[str, int | str]):
    """Equal to the mapping that was given, but immutable and hashable, as a `Rule` is."""

    def __init__(self, given: Mapping[str, int | str]) -> None:
        self._given = dict(given)

    def __getitem__(self, key: str) -> int | str:
        return self._given[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._given)

    def __len__(self) -> int:
        return len(self._given)

    def __hash__(self) -> int:
        return hash(frozenset(self._given.items()))

    def __repr__(self) -> str:
        return repr(self._given)


def mask_spec(mask: Mapping[str, Any]) -> tuple[int, int, str]:
    keep_first, keep_last, char = (mask.get(key, default) for key, default in _DEFAULTS.items())
    return keep_first, keep_last, char


def checked_mask(key: str, value: object) -> Mapping[str, int | str]:
    if not isinstance(value, Mapping):
        raise PolicyError(
            f"{key} must be a table; write {key} = {{keep_last = 4}}, "
            f'or in Python {key}={{"keep_last": 4}}'
        )
    with located(key):
        check_keys(value, _DEFAULTS)
        keep_first, keep_last, char = mask_spec(value)
        for name, count in (("keep_first", keep_first), ("keep_last", keep_last)):
            if type(count) is not int or not 0 <= count < 2**31:
                raise PolicyError(f"{name} must be a whole number of characters, such as 4")
        if len(text("char", char)) != 1 or not char.isprintable():
            raise PolicyError('char must be one printable character, such as char = "*"')
    return _Mask(value)
