"""What a gate was built with."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from .. import _core
from .._core import Budget
from .._guards import Truncation, Unit
from .._limits import Limits
from .._policy import Policy
from ..audit import AuditRecord, Evidence
from ..stores import Store
from .calls import Runner
from .report.metrics import Metrics
from .review.scanner import Scanner
from .values import Authorizer, Order, check_flag


def _check_policy(policy: object) -> None:
    if not isinstance(policy, Policy):
        raise TypeError("policy must be a Policy; Policy.load(path) reads one from a file")


@dataclass(frozen=True, kw_only=True, repr=False)
class Settings:
    policy: Policy
    unit: Unit
    limits: Limits
    scanners: tuple[Scanner, ...]
    authorize: Authorizer | None
    audit: Callable[[AuditRecord], object] | None
    evidence: Callable[[Evidence], object] | None
    evidence_redactions: bool
    digest_key: bytes | None
    store: Store | Literal[False] | None
    shadow: bool
    accept_disclosure: bool
    release_truncated: Truncation
    lenient_endings: bool
    allow_non_text: bool
    split_events: bool
    sentence_boundary: str | None
    max_sentence_chars: int
    # Shared with derived gates:
    budget: Budget
    runner: Runner
    metrics: Metrics | None
    default_store: Store
    # Settings that differ from these only in their policy, and have done the compiling:
    _origin: "Settings | None" = field(default=None, init=False)

    def __post_init__(self) -> None:
        _check_policy(self.policy)
        if not isinstance(self.limits, Limits):
            raise TypeError("limits must be a Limits")
        check_flag("shadow", self.shadow)
        for name in ("authorize", "audit", "evidence"):
            if getattr(self, name) is not None and not callable(getattr(self, name)):
                raise TypeError(f"{name} must be callable")
        check_flag("evidence_redactions", self.evidence_redactions)
        if self.evidence_redactions and self.evidence is None:
            raise ValueError("evidence_redactions needs a sink; set evidence too")
        if self.digest_key is not None and not (
            isinstance(self.digest_key, bytes) and self.digest_key
        ):
            raise TypeError("digest_key must be non-empty bytes")
        if self.store is not None and self.store is not False and not isinstance(self.store, Store):
            raise TypeError("store must have async put, get and delete methods")
        for scanner in self.scanners:
            if not isinstance(scanner, Scanner):
                raise TypeError("scanners must be Scanner objects; wrap a function in Scanner(fn)")
            if scanner.when == "blocking" and self.unit in ("prefix", "immediate"):
                raise ValueError(
                    f"blocking scanner {scanner.name!r} needs whole units, which {self.unit!r} "
                    "does not give; use unit='sentence', 'record' or 'answer', or when='parallel'"
                )
        _ = self.options  # the core validates the rest now, not at the first attempt
        self.policy._compiled.prepare()

    @cached_property
    def options(self) -> _core.Options:
        return _core.Options(
            self.policy._compiled,
            unit=self.unit,
            limits=self.limits,
            accept_disclosure=self.accept_disclosure,
            release_truncated=self.release_truncated,
            lenient_endings=self.lenient_endings,
            allow_non_text=self.allow_non_text,
            split_events=self.split_events,
            sentence_boundary=self.sentence_boundary,
            max_sentence_chars=self.max_sentence_chars,
        )

    @cached_property
    def for_whole_text(self) -> "Settings":
        if self._origin is not None:
            return self._origin.for_whole_text.with_policy(self.policy)
        return replace(self, unit="answer")

    @cached_property
    def for_prompts(self) -> "Settings":
        """A prompt answers no request, so `documents_from` has nothing to protect in it."""
        return self.for_whole_text.with_policy(self.policy._without_request())

    def with_policy(self, policy: Policy) -> "Settings":
        """Cheap enough for every request: nothing else is checked or compiled again."""
        _check_policy(policy)
        options = self.options.with_policy(policy._compiled)
        if policy._recipe is not self.policy._recipe:  # an extension has this one's tables
            policy._compiled.prepare()
        new = object.__new__(Settings)
        vars(new).update(vars(self), policy=policy, options=options, _origin=self._origin or self)
        for cached in ("for_whole_text", "for_prompts"):
            vars(new).pop(cached, None)
        return new

    @property
    def gated(self) -> bool:
        return bool(self.scanners) or self.authorize is not None

    @property
    def result_store(self) -> Store | None:
        if self.store is False:
            return None
        return self.default_store if self.store is None else self.store

    def stores(self, order: Order) -> bool:
        is_named = order.scope.recipient is not None
        is_wanted = is_named if self.store is None else self.store is not False
        return is_wanted and order.kind in ("text", "wire") and not self.shadow

    def meter(self, order: Order, on_input: Callable[[bytes], None] | None) -> _core.Meter:
        return _core.Meter(
            self.options,
            order.format,
            self.budget,
            self.limits,
            wire=order.wire,
            gated=self.gated,
            body=order.body,
            attempt_id=order.id,
            document=order.document,
            request_id=order.rpc_id,
            slow=self.policy._has_slow_rules,
            copy_input=self.evidence is not None,
            copy_output=self.stores(order),
            on_input=on_input,
            vault=order.vault,
            census=self.shadow,
        )
