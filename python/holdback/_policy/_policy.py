"""A policy: rules, packs and overrides, compiled once and shared."""

import dataclasses
import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NoReturn, Self, get_args

from .. import _core
from .._errors import PolicyError
from .._vault import Vault
from ._checks import boolean, located, one_of, text, texts
from ._files import is_gitleaks, policy_arguments, read_pack, read_toml
from ._overrides import ADDED_KEYS, overridden
from ._own_data import OwnData, Terms, digests, load_own_data
from ._recipe import Extension, Recipe
from ._rule import Action, Channel, Finding, Rule
from ._specs import external_engine, own_specs
from ._summaries import DocumentsSummary, ValuesSummary, summary
from ._table import RuleTable, rules_by_id

if TYPE_CHECKING:
    from ._hyperscan_engine import HyperscanEngine

Decoding = Literal["escapes", "percent", "entities", "markup", "ansi", "digits", "base64", "hex"]

_DECODED: tuple[Decoding, ...] = ("escapes", "percent", "entities", "markup", "ansi", "digits")


class Policy:
    """What to look for and what to do about it. Immutable, and safe to share between threads.

    `overrides` are mappings with the keys of a policy file's `[[override]]` tables.
    `decode` lists the spellings that are undone before matching; `[]` is the literal reading.
    `allow_samples` passes values that are reserved or published as samples, such as test cards.
    Raises `PolicyError`.
    """

    __slots__ = (
        "__weakref__",
        "_compiled",
        "_extensions",
        "_has_slow_rules",
        "_makes_tokens",
        "_matcher",
        "_notes",
        "_own_data",
        "_recipe",
        "_table",
        "_versions",
        "version",
    )

    version: str
    _compiled: _core.CompiledPolicy
    _extensions: tuple[Extension, ...] | None
    """What was added since `_recipe`. None once it was changed in any other way."""
    _has_slow_rules: bool
    _makes_tokens: bool
    _matcher: "_core.CompiledPolicy | HyperscanEngine"
    _notes: tuple[str, ...]
    """What an import could not honour."""
    _own_data: OwnData
    _recipe: Recipe
    _table: RuleTable
    _versions: Mapping[str, str]
    """The `detectors` of the policy before it was extended."""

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
        allow_samples: bool = False,
    ) -> None:
        text("version", version)
        one_of("native", "hyperscan")("engine", engine)
        if cache_bytes is not None and not (type(cache_bytes) is int and 0 <= cache_bytes < 2**62):
            raise PolicyError("cache_bytes must be a whole number of bytes")
        undone = [one_of(*get_args(Decoding))("decoding", name) for name in texts("decode", decode)]
        loaded = {name: read_pack(name) for name in texts("packs", packs)}
        built_in = [rule for _, members in loaded.values() for rule in members]
        written = rules_by_id(rules, built_in)
        changed = overridden(written, overrides)
        recipe = Recipe(
            version=version,
            pack_versions={name: pack[0] for name, pack in loaded.items()},
            written=written,
            rules=changed,
            built_in=built_in,
            data=load_own_data(rule for rule in changed.values() if rule.enabled),
            engine=engine,
            cache_bytes=cache_bytes,
            decode=undone,
            allow_samples=boolean("allow_samples", allow_samples),
        )
        self._compile(recipe)

    def _compile(self, recipe: Recipe) -> None:
        table, built_in, data = RuleTable(recipe.rules), recipe.built_in, recipe.data
        external = external_engine(table)
        compiled = _core.CompiledPolicy(
            own_specs(table, data, built_in),
            decode=recipe.decode,
            built_in=sum(table.by_id[rule.id].enabled for rule in built_in),
            cache_bytes=recipe.cache_bytes,
            external=external,
            allow_samples=recipe.allow_samples,
        )
        # Packs alone leave their tables to the first gate, so that a script starts quickly.
        if len(recipe.written) > len(built_in):
            compiled.prepare()
        assign = functools.partial(object.__setattr__, self)
        assign("version", recipe.version)
        assign("_versions", recipe.pack_versions | digests(data))
        assign("_compiled", compiled)
        assign("_has_slow_rules", external is not None)
        assign("_makes_tokens", any(rule.pseudonym for rule in table.own))
        assign("_recipe", recipe)
        assign("_extensions", ())
        assign("_own_data", data)
        assign("_table", table)
        assign("_notes", ())
        assign("_matcher", compiled)
        if recipe.engine == "hyperscan":
            from ._hyperscan_engine import HyperscanEngine

            searching = [number for number, rule in enumerate(table.own) if not rule.together]
            assign("_matcher", HyperscanEngine(compiled, searching))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a TOML policy file, or a gitleaks configuration as `from_gitleaks` does."""
        name = os.fspath(path)
        with located(name):
            document = read_toml(name)
            if not is_gitleaks(document):
                policy = cls(**policy_arguments(document, name))
                policy._compiled.prepare()  # in this thread, as a reload's gate is made on the loop
                return policy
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
        allow_samples: bool = False,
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
                allow_samples=allow_samples,
            )
        object.__setattr__(policy, "_notes", tuple(imported.notes))
        return policy

    @classmethod
    def default(cls) -> "Policy":
        """The `secrets` and `pii` packs, which redact."""
        return _default()

    @property
    def detectors(self) -> Mapping[str, str]:
        """The version of each built-in pack in use, and as `rule:<id>` a keyed digest of what each
        rule on values, an index or documents protects."""
        return MappingProxyType({**self._versions, **digests(self._own_data)})

    @property
    def rules(self) -> tuple[Rule, ...]:
        """The enabled rules after overrides: the policy's own, the packs', then those added."""
        return self._table.enabled

    def extend(self, rules: Iterable[Rule] = (), *, allow_values: Iterable[str] = ()) -> "Policy":
        """This policy with further `rules`, and with `allow_values` that no rule redacts.

        It shares this one's tables and warm caches, so it costs only what it adds and can be made
        for each request. An allowed value is still blocked by a rule that blocks it.
        """
        values = list(texts("allow_values", allow_values))
        added = rules_by_id(rules, taker="extend")
        data = load_own_data(rule for rule in added.values() if rule.enabled)
        return self._extended(Extension(added, data, values))

    def _extended(self, extension: Extension) -> "Policy":
        added, data, values = extension
        extensions = None if self._extensions is None else (*self._extensions, extension)
        if not added:
            return self._with(self._compiled.extend([], values, None), extensions)
        table = RuleTable(added, self._table)
        external = external_engine(table)
        return self._with(
            self._compiled.extend(own_specs(table, data), values, external),
            extensions,
            _own_data={**self._own_data, **data},
            _table=table,
            _has_slow_rules=self._has_slow_rules or external is not None,
            _makes_tokens=self._makes_tokens or any(rule.pseudonym for rule in table.own),
        )

    def scan(self, text: str, *, channel: Channel = "text") -> list[Finding]:
        """Every finding in `text`, by start."""
        found = self._matcher.scan(text, channel)
        if not found:
            return []
        rules = self._table
        return [Finding((rule := rules[n]).id, start, end, rule.action) for n, start, end in found]

    def redact(
        self,
        text: str,
        *,
        channel: Channel = "text",
        vault: Vault | None = None,
        restore: Vault | None = None,
    ) -> str:
        """The approved text. Raises `Withheld` if a rule blocks.

        For a user's text give `vault`: what `pseudonym` rules find becomes tokens. For the answer
        give that vault as `restore`: its tokens become values again.
        """
        if vault is None and restore is None:
            return self._matcher.redact(text, channel)
        if vault is not None and restore is not None:
            raise ValueError("give vault= for a prompt or restore= for its answer, not both")
        return self._compiled.redact(text, channel, vault, restore)

    def _answering(self, body: bytes, sent: bytes | None = None) -> "Policy":
        """The policy for the answer to this request. Raises `Withheld` if it cannot be read.

        `sent` is the request as it went out, if it was edited.
        """
        if not self._compiled.reads_requests:
            return self
        return self._with(self._compiled.answering(body, sent))

    def _without_request(self) -> "Policy":
        """This policy, with `documents_from` rules that have only their other documents."""
        if not self._compiled.needs_request:
            return self
        return self._with(self._compiled.without_request())

    def _summaries(self) -> dict[str, ValuesSummary | DocumentsSummary]:
        """For each enabled rule on values, an index or documents, by its id."""
        rules = self._table.by_id
        return {
            name: summary(rules[name], data)
            for name, data in self._own_data.items()
            if not isinstance(data, Terms)
        }

    def _without_exceptions(self) -> "Policy":
        """These rules, allowing only what each allowed as it was written."""
        rules = []
        for rule in self.rules:
            written = self._recipe.written.get(rule.id, rule)
            own = {key: getattr(written, key) for key in ADDED_KEYS}
            rules.append(dataclasses.replace(rule, **own))
        table = RuleTable(rules_by_id(rules))
        compiled = _core.CompiledPolicy(
            own_specs(table, self._own_data),
            decode=self._recipe.decode,
            external=external_engine(table),
        )
        return self._with(compiled, _table=table)

    def _with(
        self,
        compiled: _core.CompiledPolicy,
        extensions: tuple[Extension, ...] | None = None,
        /,
        **changes: object,
    ) -> "Policy":
        changes["_extensions"] = extensions
        # Hyperscan's database is bound to the rules that it was built for.
        changes["_compiled"] = changes["_matcher"] = compiled
        policy = object.__new__(Policy)
        for name in _FIELDS:
            object.__setattr__(policy, name, changes.get(name, getattr(self, name)))
        return policy

    def __repr__(self) -> str:
        return f"<Policy version={self.version!r} rules={len(self._table)}>"

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a Policy is immutable; build a new one")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("a Policy is immutable; build a new one")

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if self._extensions is None:
            raise TypeError("a policy that was derived for one request cannot be pickled")
        digests(self._own_data)  # so that they travel: another process may have another key
        arguments = type(self), self._recipe, self._extensions, self._notes
        return _unpickled, arguments, getattr(self, "__dict__", None)


_FIELDS = tuple(name for name in Policy.__slots__ if name != "__weakref__")


def _unpickled(
    cls: type, recipe: Recipe, extensions: tuple[Extension, ...], notes: tuple[str, ...]
) -> Policy:
    return functools.reduce(Policy._extended, extensions, _compiled_once(cls, recipe, notes))


@functools.lru_cache(maxsize=2)
def _compiled_once(cls: type[Policy], recipe: Recipe, notes: tuple[str, ...]) -> Policy:
    """A pool of processes sends the same policy with every task."""
    policy = object.__new__(cls)
    policy._compile(recipe)
    object.__setattr__(policy, "_notes", notes)
    return policy


@functools.cache
def _default() -> Policy:
    return Policy(packs=["secrets", "pii"], version="default")
