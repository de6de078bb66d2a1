"""Loads what the rules on the user's own data protect: values, an index or documents."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from .. import _core
from .._errors import PolicyError
from ._checks import located
from ._digest import digest
from ._files import read_documents, read_values
from ._index_key import index_key
from ._rule import Rule

_MIN_CHARS = 48
_TOO_SHORT = "too short (under 4 letters and digits, or under 5 digits alone)"
_TOO_LONG = "too long (over 255 bytes)"


@dataclass(frozen=True, repr=False, slots=True)
class Values:
    members: "_core.ValueSet"
    digest: str


@dataclass(frozen=True, repr=False)
class Documents:
    texts: list[str]
    """The rule's `documents`, then the contents of `paths`."""
    paths: list[str]
    min_chars: int
    parts: list[str]
    """Its `documents_from`."""

    @cached_property
    def digest(self) -> str:
        """On first use, since a request's policy needs it only for an audit record."""
        return digest(f"documents {self.min_chars} {self.parts}", self.texts)


OwnData = Mapping[str, Values | Documents]
"""By rule id."""


def load_own_data(rules: Iterable[Rule]) -> OwnData:
    """Reads every file anew. Warns, at the caller's caller, of listed values that are left out."""
    loaded: dict[str, Values | Documents] = {}
    for rule in rules:
        if rule._kind not in ("values", "index", "documents"):
            continue
        with located(f"rule {rule.id!r}"):
            if rule._kind == "documents":
                loaded[rule.id] = _documents(rule)
            elif rule.index is not None:
                loaded[rule.id] = _index(os.fspath(rule.index), rule.index_key)
            else:
                loaded[rule.id] = values = _listed(rule)
                if left_out := _left_out(values.members):
                    advice = "list those as terms, or remove them"
                    message = f"rule {rule.id!r}: some values are left out: {left_out}; {advice}"
                    warnings.warn(message, stacklevel=3)
    return loaded


def digests(data: OwnData) -> dict[str, str]:
    """The entries for `Policy.detectors`. No pack has such a name."""
    return {f"rule:{name}": loaded.digest[:16] for name, loaded in data.items()}


def _listed(rule: Rule) -> Values:
    values = list(rule.values or ())
    if rule.values_file is not None:
        values += read_values(os.fspath(rule.values_file))
    return Values(_not_empty(_core.ValueSet.listed(values)), digest("values", values))


def _index(path: str, key: str | bytes | None) -> Values:
    with located(f"index {path}"):
        try:
            # Python's own error says more, as that the path is a folder.
            open(path, "rb").close()
            members = _core.ValueSet.open(path, key if isinstance(key, bytes) else index_key())
        except OSError as error:
            advice = "check the path, or write it with `holdback index`"
            raise PolicyError(f"cannot be read ({error.strerror or error}); {advice}") from None
        return Values(_not_empty(members), members.digest)


def _not_empty(members: "_core.ValueSet") -> "_core.ValueSet":
    if members.count:
        return members
    if left_out := _left_out(members):
        raise PolicyError(f"no value is left: {left_out}; list them as terms instead")
    raise PolicyError("no value is left, since all are blank; give at least one")


def _left_out(members: "_core.ValueSet") -> str:
    counts = ((members.too_short, _TOO_SHORT), (members.too_long, _TOO_LONG))
    return " and ".join(f"{count:,} {cause}" for count, cause in counts if count)


def _documents(rule: Rule) -> Documents:
    files = read_documents(os.fspath(pattern) for pattern in rule.documents_files or ())
    texts = [*(rule.documents or ()), *files.values()]
    parts: set[str] = set(rule.documents_from or ())
    return Documents(texts, list(files), rule.min_chars or _MIN_CHARS, sorted(parts))
