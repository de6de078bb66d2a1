"""Loads what the rules on the user's own data protect: values, an index, documents or terms.

Each is pickled as it was read, so that a copy does not depend on files that may have changed.
"""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .. import _core
from .._errors import PolicyError
from ._checks import located
from ._digest import digest
from ._files import read_documents, read_terms, read_values
from ._index_key import index_key
from ._rule import Rule

_MIN_CHARS = 48
_TOO_SHORT = "too short (under 4 letters and digits, or under 5 digits alone)"
_TOO_LONG = "too long (over 255 bytes)"


@dataclass(frozen=True, repr=False, slots=True)
class Terms:
    lines: str
    """Those of the rule's `terms_file`. One string takes a fraction of a list's memory."""


@dataclass(frozen=True, repr=False)
class Values:
    listed: Sequence[str]
    lines: str
    """Those of the rule's `values_file`."""
    digest: str

    @cached_property
    def members(self) -> "_core.ValueSet":
        return _core.ValueSet.listed([*self.listed, *self.lines.splitlines()])

    def __reduce__(self) -> tuple[Any, ...]:
        return Values, (self.listed, self.lines, self.digest)


@dataclass(frozen=True, repr=False, slots=True)
class Index:
    members: "_core.ValueSet"
    path: str
    key: bytes | None
    """The rule's `index_key`. One from the environment is never kept."""

    @property
    def digest(self) -> str:
        return self.members.digest

    def __reduce__(self) -> tuple[Any, ...]:
        return _same_index, (self.path, self.key, self.digest)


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


Loaded = Terms | Values | Index | Documents
OwnData = Mapping[str, Loaded]
"""By rule id."""


def load_own_data(rules: Iterable[Rule]) -> OwnData:
    """Reads every file anew. Warns, at the caller's caller, of listed values that are left out."""
    loaded: dict[str, Loaded] = {}
    for rule in rules:
        if rule._kind not in ("values", "index", "documents") and rule.terms_file is None:
            continue
        with located(f"rule {rule.id!r}"):
            if rule.terms_file is not None:
                loaded[rule.id] = Terms("\n".join(read_terms(os.fspath(rule.terms_file))))
            elif rule._kind == "documents":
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
    return {
        f"rule:{name}": loaded.digest[:16]
        for name, loaded in data.items()
        if not isinstance(loaded, Terms)
    }


def _listed(rule: Rule) -> Values:
    listed = rule.values or ()
    lines = [] if rule.values_file is None else read_values(os.fspath(rule.values_file))
    values = Values(listed, "\n".join(lines), digest("values", [*listed, *lines]))
    del lines  # before `members` makes the list again
    _not_empty(values.members)
    return values


def _index(path: str, key: str | bytes | None) -> Index:
    own_key = key if isinstance(key, bytes) else None
    with located(f"index {path}"):
        try:
            # Python's own error says more, as that the path is a folder.
            open(path, "rb").close()
            members = _core.ValueSet.open(path, own_key or index_key())
        except OSError as error:
            advice = "check the path, or write it with `holdback index`"
            raise PolicyError(f"cannot be read ({error.strerror or error}); {advice}") from None
        return Index(_not_empty(members), os.path.realpath(path), own_key)


def _same_index(path: str, key: bytes | None, digest: str) -> Index:
    index = _index(path, key)
    if index.digest != digest:
        raise PolicyError(
            f"index {path}: it was replaced after the pickled policy was loaded; "
            "load the policy again"
        )
    return index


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
