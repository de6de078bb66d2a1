"""A policy: rules, packs and overrides, compiled once and shared."""

import dataclasses
import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Self, get_args

from .. import _core
from .._errors import PolicyError
from ._checks import check_keys, located, one_of, suggestion, text, texts
from ._files import is_gitleaks, policy_arguments, read_pack, read_terms, read_toml
from ._rule import Action, Channel, Finding, Rule, ids_matching

if TYPE_CHECKING:
    from .._core import RuleSpec
    from ._hyperscan_engine import HyperscanEngine

Decoding = Literal["escapes", "percent", "entities", "markup", "ansi", "digits", "base64", "hex"]

_DECODED: tuple[Decoding, ...] = ("escapes", "percent", "entities", "markup", "ansi", "digits")
_OVERRIDE_KEYS = ("match", "action", "channels", "enabled", "replacement")


class Policy:
    """What to look for and what to do about it. Immutable, and safe to share between threads.

    `overrides` are mappings with the keys of a policy file's `[[override]]` tables.
    `decode` lists the spellings that are undone before matching; `[]` is the literal reading.
    Raises `PolicyError`.
    """

    __slots__ = (
        "__weakref__",
        "_compiled",
        "_has_slow_rules",
        "_matcher",
        "_notes",
        "detectors",
        "rules",
        "version",
    )

    rules: tuple[Rule, ...]
    """The enabled rules after overrides, in policy order: the policy's own, then the packs'."""
    version: str
    detectors: Mapping[str, str]
    """The version of each built-in pack in use."""
    _compiled: _core.CompiledPolicy
    _has_slow_rules: bool
    _matcher: "_core.CompiledPolicy | HyperscanEngine"
    _notes: tuple[str, ...]
    """What an import could not honour."""

    def __init__(
        self,
        rules: Iterable[Rule] = (),
        *,
        packs: Sequence[str] = (),
        version: str = "",
        overrides: Iterable[Mapping[str, object]] = (),
        engine: Literal["native", "hyperscan"] = "native",
        cache_bytes: int | None = None,
        decode: Sequence[Decoding] = _DECODED,
    ) -> None:
        text("version", version)
        one_of("native", "hyperscan")("engine", engine)
        if cache_bytes is not None and not (type(cache_bytes) is int and 0 <= cache_bytes < 2**62):
            raise PolicyError("cache_bytes must be a whole number of bytes")
        undone = [one_of(*get_args(Decoding))("decoding", name) for name in texts("decode", decode)]
        loaded = {name: read_pack(name) for name in texts("packs", packs)}
        built_in = [rule for _, members in loaded.values() for rule in members]
        by_id = _by_id(rules, built_in)
        for number, override in enumerate(overrides, 1):
            with located(f"override number {number}"):
                _apply(override, by_id)
        enabled = tuple(rule for rule in by_id.values() if rule.enabled)
        external = None
        if any(rule.engine == "regex" for rule in enabled):
            from ._regex_engine import RegexEngine

            external = RegexEngine(enabled)
        specs = _specs(enabled, by_id)
        compiled = _core.CompiledPolicy(
            specs,
            decode=undone,
            built_in=sum(by_id[rule.id].enabled for rule in built_in),
            cache_bytes=cache_bytes,
            external=external,
        )
        assign = functools.partial(object.__setattr__, self)
        assign("rules", enabled)
        assign("version", version)
        assign("detectors", MappingProxyType({name: pack[0] for name, pack in loaded.items()}))
        assign("_compiled", compiled)
        assign("_has_slow_rules", external is not None)
        assign("_notes", ())
        assign("_matcher", compiled)
        if engine == "hyperscan":
            from ._hyperscan_engine import HyperscanEngine

            searching = [position for position, rule in enumerate(enabled) if not rule.together]
            assign("_matcher", HyperscanEngine(compiled, searching))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a TOML policy file, or a gitleaks configuration as `from_gitleaks` does."""
        name = os.fspath(path)
        with located(name):
            document = read_toml(name)
            if not is_gitleaks(document):
                return cls(**policy_arguments(document, name))
        return cls.from_gitleaks(name)

    @classmethod
    def from_gitleaks(
        cls,
        path: str | os.PathLike[str],
        *,
        action: Action = "redact",
        packs: Sequence[str] = (),
        version: str = "",
        overrides: Iterable[Mapping[str, object]] = (),
        engine: Literal["native", "hyperscan"] = "native",
        cache_bytes: int | None = None,
        decode: Sequence[Decoding] = _DECODED,
    ) -> Self:
        """Imports a gitleaks configuration. `holdback check` lists what cannot be honoured."""
        from ._gitleaks import read_gitleaks

        name = os.fspath(path)
        with located(name):
            imported = read_gitleaks(name, action)
            # A pack that stands in for rules of the file takes their action.
            stand_ins = [{"match": f"{pack}.*", "action": action} for pack in imported.packs]
            policy = cls(
                imported.rules,
                packs=[*imported.packs, *texts("packs", packs)],
                version=version,
                overrides=[*stand_ins, *overrides],
                engine=engine,
                cache_bytes=cache_bytes,
                decode=decode,
            )
        object.__setattr__(policy, "_notes", tuple(imported.notes))
        return policy

    @classmethod
    def default(cls) -> "Policy":
        """The `secrets` and `pii` packs, which redact."""
        return _default()

    def scan(self, text: str, *, channel: Channel = "text") -> list[Finding]:
        """Every finding in `text`, by start."""
        found = self._matcher.scan(text, channel)
        if not found:
            return []
        rules = self.rules
        return [Finding(rules[n].id, start, end, rules[n].action) for n, start, end in found]

    def redact(self, text: str, *, channel: Channel = "text") -> str:
        """The approved text. Raises `Withheld` if a rule blocks."""
        return self._matcher.redact(text, channel)

    def __repr__(self) -> str:
        return f"<Policy version={self.version!r} rules={len(self.rules)}>"

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a Policy is immutable; build a new one")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("a Policy is immutable; build a new one")

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self


@functools.cache
def _default() -> Policy:
    return Policy(packs=["secrets", "pii"], version="default")


def _by_id(own: Iterable[Rule], built_in: list[Rule]) -> dict[str, Rule]:
    if isinstance(own, str | os.PathLike):
        raise TypeError("Policy takes a list of Rule; to read a file, call Policy.load(path)")
    if isinstance(own, Rule):
        raise TypeError("Policy takes a list of Rule; write Policy([rule])")
    by_id: dict[str, Rule] = {}
    for rule in own:
        if not isinstance(rule, Rule):
            raise TypeError(f"Policy takes a list of Rule, not of {type(rule).__name__}")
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


def _apply(override: Mapping[str, Any], by_id: dict[str, Rule]) -> None:
    if not isinstance(override, Mapping):
        raise PolicyError('it must be a mapping; write [{"match": "pii.*", "action": "block"}]')
    check_keys(override, _OVERRIDE_KEYS)
    changes = dict(override)
    if "match" not in changes:
        raise PolicyError('it needs a rule id or a glob; add one, such as match = "pii.*"')
    glob = text("match", changes.pop("match"))
    if not changes:
        raise PolicyError(f"it changes nothing; set one of {', '.join(_OVERRIDE_KEYS[1:])}")
    matched = ids_matching(glob, by_id)
    if not matched:
        raise PolicyError(
            f"{glob!r} matches no rule (is its pack listed?); {suggestion(glob, by_id)}"
        )
    for name in matched:
        by_id[name] = dataclasses.replace(by_id[name], **changes)


def _specs(enabled: tuple[Rule, ...], by_id: dict[str, Rule]) -> list["RuleSpec"]:
    positions = {rule.id: position for position, rule in enumerate(enabled)}
    specs = []
    for rule in enabled:
        with located(f"rule {rule.id!r}"):
            spec = _spec(rule)
            if rule.together is not None:
                for member in rule.together:
                    _check_member(member, by_id)
                spec["together"] = [positions[member] for member in rule.together]
            specs.append(spec)
    return specs


def _check_member(member: str, by_id: dict[str, Rule]) -> None:
    if member not in by_id:
        raise PolicyError(
            f"together names {member!r}, which is no rule; {suggestion(member, by_id)}"
        )
    if by_id[member].together is not None:
        raise PolicyError(f"together does not nest; list the members of {member!r} instead")
    if not by_id[member].enabled:
        raise PolicyError(f"its member {member!r} is disabled; enable that, or disable this rule")


def _terms(rule: Rule) -> list[str]:
    terms = [term.strip() for term in rule.terms or ()]
    if rule.terms_file is not None:
        terms += read_terms(os.fspath(rule.terms_file))
    # Editors and models both choose an apostrophe as they like.
    swaps = (("'", "’"), ("’", "'"))
    return terms + [term.replace(old, new) for old, new in swaps for term in terms if old in term]


def _spec(rule: Rule) -> "RuleSpec":
    pattern = rule.pattern if rule.engine == "native" else None
    hosts = []
    if rule.allowed_hosts is not None:
        from . import _links

        pattern, hosts = _links.PATTERN, _links.spellings(rule.allowed_hosts)
    return {
        "id": rule.id,
        "action": rule.action,
        "replacement": rule.replacement or f"[REDACTED:{rule.id}]",
        "channels": list(rule.channels),
        "pattern": pattern,
        "terms": _terms(rule) or None,
        "together": None,
        "external": rule.engine == "regex",
        "allow": list(rule.allow),
        "allow_match": list(rule.allow_match),
        "allowed_hosts": hosts,
        "min_entropy": rule.min_entropy,
        "validate": rule.validate,
    }
