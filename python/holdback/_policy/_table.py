"""A policy's rules by id and by the core's numbers."""

import functools
import os
from collections import ChainMap
from collections.abc import Iterable

from .._errors import PolicyError
from ._rule import Rule


class RuleTable:
    """The enabled rules are numbered on from those of `base`, which is shared and never copied."""

    def __init__(self, rules: dict[str, Rule], base: "RuleTable | None" = None) -> None:
        self._base = base
        self.own = tuple(rule for rule in rules.values() if rule.enabled)
        self.first: int = 0 if base is None else len(base)
        numbers = {rule.id: number for number, rule in enumerate(self.own, self.first)}
        self.by_id: ChainMap[str, Rule] = ChainMap(rules)
        """Disabled rules too."""
        self.numbers: ChainMap[str, int] = ChainMap(numbers)
        if base is not None:
            for name in rules:
                if name in base.by_id:
                    raise PolicyError(
                        f"rule {name!r}: duplicate id, the policy has it already; rename yours"
                    )
            self.by_id.maps += base.by_id.maps
            self.numbers.maps += base.numbers.maps

    def __len__(self) -> int:
        return self.first + len(self.own)

    def __getitem__(self, number: int) -> Rule:
        if self._base is not None and number < self.first:
            return self._base[number]
        return self.own[number - self.first]

    @functools.cached_property
    def enabled(self) -> tuple[Rule, ...]:
        return self.own if self._base is None else self._base.enabled + self.own


def rules_by_id(
    own: Iterable[Rule], built_in: Iterable[Rule] = (), *, taker: str = "Policy"
) -> dict[str, Rule]:
    if isinstance(own, str | os.PathLike):
        raise TypeError(f"{taker} takes a list of Rule; to read a file, call Policy.load(path)")
    if isinstance(own, Rule):
        raise TypeError(f"{taker} takes a list of Rule; write {taker}([rule])")
    by_id: dict[str, Rule] = {}
    for rule in own:
        if not isinstance(rule, Rule):
            raise TypeError(f"{taker} takes a list of Rule, not of {type(rule).__name__}")
        if rule.id in by_id:
            raise PolicyError(f"rule {rule.id!r}: duplicate id; give each rule its own")
        by_id[rule.id] = rule
    for rule in built_in:
        if rule.id in by_id:
            raise PolicyError(
                f"rule {rule.id!r}: duplicate id, a pack has it too; "
                "rename yours, or adjust the pack's with an override"
            )
        by_id[rule.id] = rule
    return by_id
