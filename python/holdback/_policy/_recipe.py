"""What a policy was made from, with its files already read. A pickle holds this."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ._own_data import OwnData
from ._rule import Rule


@dataclass(frozen=True, repr=False, kw_only=True)
class Recipe:
    """Equal only to its own copies."""

    identity: bytes = field(default_factory=lambda: os.urandom(16))
    version: str = field(compare=False)
    pack_versions: dict[str, str] = field(compare=False)
    written: dict[str, Rule] = field(compare=False)
    """The rules before overrides."""
    rules: dict[str, Rule] = field(compare=False)
    built_in: list[Rule] = field(compare=False)
    data: OwnData = field(compare=False)
    engine: str = field(compare=False)
    cache_bytes: int | None = field(compare=False)
    decode: Sequence[str] = field(compare=False)
    allow_samples: bool = field(compare=False)


class Extension(NamedTuple):
    """One call of `Policy.extend`."""

    rules: dict[str, Rule]
    data: OwnData
    allow_values: list[str]

    def __repr__(self) -> str:
        return "<Extension>"
