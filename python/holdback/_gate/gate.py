"""The gate itself.

Everything behind it is imported with the first gate, to keep `import holdback` quick.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, Unpack

from .. import _core
from .._guards import Truncation, Unit
from .._limits import Limits
from .._policy import Policy
from .attempt import Attempt
from .review.scanner import Scanner
from .values import (
    Authorizer,
    Document,
    Done,
    Order,
    Scope,
    Source,
    check_flag,
    check_keep_alive,
    identify,
)

if TYPE_CHECKING:
    from opentelemetry.metrics import MeterProvider

    from ..audit import AuditRecord, Evidence
    from ..stores import Store

_DEFAULT_LIMITS = Limits()


class _Changes(TypedDict, total=False):
    policy: Policy
    unit: Unit
    limits: Limits
    scanners: Iterable[Scanner]
    authorize: Authorizer | None
    audit: Callable[[AuditRecord], object] | None
    store: Store | Literal[False] | None
    evidence: Callable[[Evidence], object] | None
    digest_key: bytes | None
    shadow: bool
    accept_disclosure: bool
    release_truncated: Truncation
    lenient_endings: bool
    allow_non_text: bool
    sentence_boundary: str | None
    max_sentence_chars: int


_CHANGEABLE = _Changes.__annotations__.keys()


class Gate:
    """Lets responses through once the policy, the scanners and the authorizer have approved.

    A gate is immutable and serves any number of attempts at once. `store=None` keeps results
    that name a recipient in memory for `replay`; `store=False` keeps nothing.
    """

    _strand: object = None

    def __init__(
        self,
        policy: Policy,
        *,
        unit: Unit = "prefix",
        limits: Limits = _DEFAULT_LIMITS,
        scanners: Iterable[Scanner] = (),
        authorize: Authorizer | None = None,
        audit: Callable[[AuditRecord], object] | None = None,
        store: Store | Literal[False] | None = None,
        evidence: Callable[[Evidence], object] | None = None,
        digest_key: bytes | None = None,
        shadow: bool = False,
        accept_disclosure: bool = False,
        release_truncated: Truncation = False,
        lenient_endings: bool = False,
        allow_non_text: bool = False,
        sentence_boundary: str | None = None,
        max_sentence_chars: int = 480,
        max_workers: int = 16,
        meter_provider: MeterProvider | None = None,
    ) -> None:
        given: dict[str, Any] = {k: v for k, v in locals().items() if k in _CHANGEABLE}
        from ..stores import MemoryStore
        from . import replay  # noqa: F401  (now, so that the first attempt does not stall the loop)
        from .calls import Runner
        from .report.metrics import metrics_for
        from .settings import Settings

        if type(max_workers) is not int or max_workers < 1:
            raise ValueError("max_workers must be a whole number above 0")
        if not isinstance(limits, Limits):
            raise TypeError("limits must be a Limits")
        budget, given["scanners"] = _core.Budget(), tuple(scanners)
        self._settings = Settings(
            **given,
            budget=budget,
            runner=Runner(max_workers, limits.max_streams),
            metrics=metrics_for(meter_provider, budget),
            default_store=MemoryStore(),
        )

    @property
    def policy(self) -> Policy:
        return self._settings.policy

    @property
    def unit(self) -> Unit:
        return self._settings.unit

    @property
    def limits(self) -> Limits:
        return self._settings.limits

    @property
    def shadow(self) -> bool:
        return self._settings.shadow

    @property
    def open_streams(self) -> int:
        """Open attempts of this gate and of all that share its budget."""
        return self._settings.budget.open_streams

    @property
    def buffered_bytes(self) -> int:
        """What those attempts retain."""
        return self._settings.budget.buffered_bytes

    def derive(self, **changes: Unpack[_Changes]) -> Self:
        """A gate with other settings that shares this one's budget, workers and default store.

        Its limits can lower `max_streams` and `max_buffered_bytes`, never raise them.
        """
        if unknown := changes.keys() - _CHANGEABLE:
            raise TypeError(f"derive() cannot change {', '.join(sorted(unknown))}")
        values: dict[str, Any] = dict(changes)
        if "scanners" in changes:
            values["scanners"] = tuple(changes["scanners"])
        if isinstance(limits := changes.get("limits"), Limits):
            values["limits"] = replace(
                limits,
                max_streams=min(limits.max_streams, self.limits.max_streams),
                max_buffered_bytes=min(limits.max_buffered_bytes, self.limits.max_buffered_bytes),
            )
        gate = object.__new__(type(self))
        gate._settings = replace(self._settings, **values)
        return gate

    def text(
        self,
        source: Source[str | Done] | Source[bytes],
        format: str | None = None,
        *,
        recipient: str | None = None,
        destination: str | None = None,
        context: Any = None,
        complete_on_exhaustion: bool = False,
    ) -> Attempt[str]:
        """Approved text, from `str` deltas and a `Done` or, with `format`, a provider's bytes.

        Iterating raises `Withheld` if the response fails.
        """
        if complete_on_exhaustion and format is not None:
            raise ValueError(
                "complete_on_exhaustion is for str deltas; a format has its own ending"
            )
        check_flag("complete_on_exhaustion", complete_on_exhaustion)
        from .launch import attempt

        who = identify(recipient, destination, context)
        order = Order("text", *who, format, complete_on_exhaustion=complete_on_exhaustion)
        return attempt(self._settings, order, source)

    def wire(
        self,
        source: Source[bytes],
        format: str,
        *,
        recipient: str | None = None,
        destination: str | None = None,
        context: Any = None,
        body: bool = False,
        keep_alive: float | None = None,
    ) -> Attempt[bytes]:
        """Approved bytes in the provider's format. A failure ends in the format's error event.

        With `body=True`, for a client that did not ask for a stream, that error is a JSON
        document. `keep_alive` is the seconds of silence after which harmless bytes are sent
        while text is held or checked.
        """
        check_keep_alive(keep_alive)
        if not isinstance(format, str):
            raise TypeError("format must name a wire format, such as 'openai-chat'")
        who = identify(recipient, destination, context)
        return self._wire(source, format, who, body=body, keep_alive=keep_alive)

    def _wire(
        self, source: Source[bytes], format: str, who: tuple[str, Scope], **details: Any
    ) -> Attempt[bytes]:
        from .launch import attempt

        order = Order("wire", *who, format, wire=True, loop=self._strand, **details)
        return attempt(self._settings, order, source)

    async def check(
        self,
        text: str,
        *,
        recipient: str | None = None,
        destination: str | None = None,
        context: Any = None,
    ) -> str:
        """The approved form of a whole text, such as a prompt. Raises `Withheld`."""
        if not isinstance(text, str):
            raise TypeError(f"check() takes a str, not {type(text).__name__}")
        from .launch import pass_whole

        who = identify(recipient, destination, context)
        order = Order("check", *who, complete_on_exhaustion=True, loop=self._strand)
        return await pass_whole(self._settings.for_whole_text, order, text)

    async def replay(
        self,
        attempt_id: str,
        *,
        recipient: str | None = None,
        destination: str | None = None,
        context: Any = None,
    ) -> Any:
        """A released result, whole: `str` from `text`, `bytes` from `wire`.

        It passes this gate's checks again. Raises `Withheld`, with `unauthorized` alike for a
        result that is unknown, expired, not released or someone else's.
        """
        from .replay import replay

        new_id, scope = identify(recipient, destination, context)
        stored = replace(scope, attempt_id=attempt_id)
        order = Order("replay", new_id, stored, complete_on_exhaustion=True)
        return await replay(self._settings.for_whole_text, order)

    async def _check_body(
        self,
        body: bytes,
        document: Document,
        *,
        recipient: str | None,
        destination: str | None,
        context: Any,
    ) -> bytes:
        """As `check`, for a request or an error. A clean one comes back byte for byte."""
        from .launch import pass_whole

        who = identify(recipient, destination, context)
        order = Order(
            "check", *who, complete_on_exhaustion=True, loop=self._strand, document=document
        )
        return body and await pass_whole(self._settings.for_whole_text, order, body)

    def _on(self, strand: object) -> Self:
        """This gate for a synchronous caller, who runs `wire` and `check` on that strand."""
        gate = copy(self)
        gate._strand = strand
        return gate

    def __repr__(self) -> str:
        return f"<Gate unit={self.unit!r} open_streams={self.open_streams}>"
