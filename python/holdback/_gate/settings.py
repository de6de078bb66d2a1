"""What a gate was built with, and what one attempt was asked to do."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from .. import _core
from .._core import Budget
from .._guards import Unit
from .._limits import Limits
from .._policy import Policy
from ..audit import AuditRecord, Evidence
from ..stores import Store
from .calls import Runner
from .metrics import Metrics
from .scanner import Scanner
from .values import Authorizer, Scope
from .values import check_keep_alive as check_keep_alive


@dataclass(frozen=True, kw_only=True, repr=False)
class Settings:
    policy: Policy
    unit: Unit
    limits: Limits
    scanners: tuple[Scanner, ...]
    authorize: Authorizer | None
    audit: Callable[[AuditRecord], object] | None
    evidence: Callable[[Evidence], object] | None
    digest_key: bytes | None
    store: Store | Literal[False] | None
    shadow: bool
    accept_disclosure: bool
    release_truncated: bool
    allow_non_text: bool
    sentence_boundary: str | None
    max_sentence_chars: int
    # Shared with derived gates:
    budget: Budget
    runner: Runner
    metrics: Metrics | None
    default_store: Store

    def __post_init__(self) -> None:
        if not isinstance(self.policy, Policy):
            raise TypeError("policy must be a Policy; Policy.load(path) reads one from a file")
        if not isinstance(self.limits, Limits):
            raise TypeError("limits must be a Limits")
        _check_flag("shadow", self.shadow)
        for name in ("authorize", "audit", "evidence"):
            if getattr(self, name) is not None and not callable(getattr(self, name)):
                raise TypeError(f"{name} must be callable")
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

    @cached_property
    def options(self) -> _core.Options:
        return _core.Options(
            self.policy._compiled,
            unit=self.unit,
            limits=self.limits,
            accept_disclosure=self.accept_disclosure,
            release_truncated=self.release_truncated,
            allow_non_text=self.allow_non_text,
            sentence_boundary=self.sentence_boundary,
            max_sentence_chars=self.max_sentence_chars,
        )

    @property
    def gated(self) -> bool:
        return bool(self.scanners) or self.authorize is not None

    @property
    def result_store(self) -> Store | None:
        if self.store is False:
            return None
        return self.default_store if self.store is None else self.store


@dataclass(frozen=True, kw_only=True, slots=True)
class Request:
    id: str
    kind: Literal["text", "wire", "check", "replay"]
    scope: Scope
    format: str | None = None
    wire: bool = False
    body: bool = False
    complete_on_exhaustion: bool = False
    keep_alive: float | None = None
    refusal: str | None = None  # a reason, already known, to turn the attempt away

    def __post_init__(self) -> None:
        _check_flag("complete_on_exhaustion", self.complete_on_exhaustion)


def _check_flag(name: str, value: object) -> None:
    """These flags weaken the gate, and "false" from the environment is true."""
    if not isinstance(value, bool):
        raise TypeError(f"{name} must be True or False")
