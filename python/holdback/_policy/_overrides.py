"""Overrides: changes to the rules that a glob names."""

from collections.abc import Iterable, Mapping
from typing import Any

from .._errors import PolicyError
from ._checks import check_keys, located, suggestion, text
from ._rule import DEFAULTS, RULE_KEYS, Rule, checked, idle_keys, ids_matching

ADDED_KEYS = ("allow", "allow_values")
"""An override adds to these, and replaces the others."""

_KEYS = (
    *("match", "action", "channels", "enabled", "replacement", *ADDED_KEYS, "allow_from"),
    *("tools", "except_tools", "mask", "pseudonym", "restore_to", "restore_from"),
)


def overridden(
    written: Mapping[str, Rule], overrides: Iterable[Mapping[str, object]]
) -> dict[str, Rule]:
    """The rules by id, after each override in turn.

    A rule goes without a key that has no effect on it, such as a mask while it blocks, and has the
    key again once a later override gives it one. A key that no matched rule can use is an error.
    """
    rules = dict(written)
    asked: dict[str, dict[str, Any]] = {}
    for number, override in enumerate(overrides, 1):
        with located(f"override number {number}"):
            matched, changes = _read(override, written)
            idle = {}
            for name in matched:
                values = asked.get(name) or {key: getattr(rules[name], key) for key in RULE_KEYS}
                sums = {key: values[key] + changes[key] for key in ADDED_KEYS if key in changes}
                asked[name] = values = values | changes | sums
                idle[name] = idle_keys(values)
                rules[name] = Rule(**values | {key: DEFAULTS[key] for key in idle[name]})
            for key in changes:
                if all(key in causes for causes in idle.values()):
                    raise PolicyError(f"rule {matched[0]!r}: {idle[matched[0]][key]}")
    return rules


def _read(
    override: Mapping[str, object], rules: Mapping[str, Rule]
) -> tuple[list[str], dict[str, Any]]:
    """The ids that an override matches, and its changes."""
    if not isinstance(override, Mapping):
        raise PolicyError('it must be a mapping; write [{"match": "pii.*", "action": "block"}]')
    check_keys(override, _KEYS)
    changes = dict(override)
    if "match" not in changes:
        raise PolicyError('it needs a rule id or a glob; add one, such as match = "pii.*"')
    glob = text("match", changes.pop("match"))
    if not changes:
        raise PolicyError(f"it changes nothing; set one of {', '.join(_KEYS[1:])}")
    matched = ids_matching(glob, rules)
    if not matched:
        raise PolicyError(
            f"{glob!r} matches no rule (is its pack listed?); {suggestion(glob, rules)}"
        )
    return matched, {key: checked(key, value) for key, value in changes.items()}
