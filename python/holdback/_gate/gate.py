"""The gate itself.

Everything behind it is imported with the first gate, to keep `import holdback` quick.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, Unpack

from .. import _core
from .._errors import Withheld
from .._guards import Truncation, Unit
from .._limits import Limits
from .._policy import Policy
from .._vault import Vault
from .attempt import Attempt
from .review.scanner import Scanner
from .values import (
    Authorizer,
    Document,
    Done,
    Identity,
    Order,
    Source,
    check_flag,
    check_keep_alive,
    check_vault,
    identify,
    utf8,
    with_pairs_joined,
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
    evidence_redactions: bool
    digest_key: bytes | None
    shadow: bool
    accept_disclosure: bool
    release_truncated: Truncation
    lenient_endings: bool
    allow_non_text: bool
    split_events: bool
    sentence_boundary: str | None
    max_sentence_chars: int


_CHANGEABLE = _Changes.__annotations__.keys()


class Gate:
    """Lets responses through once the policy, the scanners and the authorizer have approved.

    A gate is immutable and serves any number of attempts at once. `store=None` keeps results
    that name a recipient in memory for `replay`; `store=False` keeps nothing.

    A policy with `documents_from` needs a request, which only the HTTP integrations have. With
    one, `text`, `wire`, `check` and `replay` raise `ValueError`.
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
        evidence_redactions: bool = False,
        digest_key: bytes | None = None,
        shadow: bool = False,
        accept_disclosure: bool = False,
        release_truncated: Truncation = False,
        lenient_endings: bool = False,
        allow_non_text: bool = False,
        split_events: bool = False,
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

    @property
    def _makes_tokens(self) -> bool:
        """Whether a prompt that passes this gate has any use for a vault."""
        return self.policy._makes_tokens or any(s.pseudonym for s in self._settings.scanners)

    @property
    def _is_audited(self) -> bool:
        return self._settings.audit is not None

    @property
    def _needs_request(self) -> bool:
        """Whether a rule has `documents_from`, and has yet to be given a request."""
        return self.policy._compiled.needs_request

    def derive(self, **changes: Unpack[_Changes]) -> Self:
        """A gate with other settings that shares this one's budget, workers and default store.

        Its limits can lower `max_streams` and `max_buffered_bytes`, never raise them. A change
        of `policy` alone is cheap enough to make for every request.
        """
        gate = object.__new__(type(self))
        if changes.keys() == {"policy"}:
            gate._settings = self._settings.with_policy(changes["policy"])
            return gate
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
        request_id: str | None = None,
        complete_on_exhaustion: bool = False,
        restore: Vault | None = None,
    ) -> Attempt[str]:
        """Approved text, from `str` deltas and a `Done` or, with `format`, a provider's bytes.

        Iterating raises `Withheld` if the response fails. The tokens that the vault `restore` has
        made by now become their values again.
        """
        if complete_on_exhaustion and format is not None:
            raise ValueError(
                "complete_on_exhaustion is for str deltas; a format has its own ending"
            )
        check_flag("complete_on_exhaustion", complete_on_exhaustion)
        check_vault("restore", restore)
        from .launch import attempt

        who = identify(recipient, destination, context, request_id)
        order = Order(
            "text", *who, format, complete_on_exhaustion=complete_on_exhaustion, vault=restore
        )
        return attempt(self._settings, order, source)

    def wire(
        self,
        source: Source[bytes],
        format: str,
        *,
        recipient: str | None = None,
        destination: str | None = None,
        context: Any = None,
        request_id: str | None = None,
        body: bool = False,
        keep_alive: float | None = None,
        restore: Vault | None = None,
    ) -> Attempt[bytes]:
        """Approved bytes in the provider's format. A failure ends in the format's error event.

        With `body=True`, for a client that did not ask for a stream, that error is a JSON
        document. `keep_alive` is the seconds of silence after which harmless bytes are sent
        while text is held or checked. `restore` is as for `text`.
        """
        check_keep_alive(keep_alive)
        check_vault("restore", restore)
        if not isinstance(format, str):
            raise TypeError("format must name a wire format, such as 'openai-chat'")
        who = identify(recipient, destination, context, request_id)
        return self._wire(source, format, who, body=body, keep_alive=keep_alive, vault=restore)

    def _wire(
        self, source: Source[bytes], format: str, who: Identity, **details: Any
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
        request_id: str | None = None,
        vault: Vault | None = None,
    ) -> str:
        """The approved form of a whole text, such as a prompt. Raises `Withheld`.

        With a `vault`, the text counts as a user's, and what rules and scanners with `pseudonym`
        find in it becomes tokens.
        """
        if not isinstance(text, str):
            raise TypeError(f"check() takes a str, not {type(text).__name__}")
        check_vault("vault", vault)
        from .launch import pass_whole

        who = identify(recipient, destination, context, request_id)
        order = Order("check", *who, complete_on_exhaustion=True, loop=self._strand)
        settings = self._settings.for_whole_text
        if vault is None or not text:
            return await pass_whole(settings, order, text)
        order = replace(order, document="text", vault=vault)
        approved = await pass_whole(settings, order, utf8(with_pairs_joined(text)))
        return approved.decode("utf-8", "surrogatepass")

    async def replay(
        self,
        attempt_id: str,
        *,
        recipient: str | None = None,
        destination: str | None = None,
        context: Any = None,
        request_id: str | None = None,
        restore: Vault | None = None,
    ) -> Any:
        """A released result, whole: `str` from `text`, `bytes` from `wire`.

        It passes this gate's checks again. Raises `Withheld`, with `unauthorized` alike for a
        result that is unknown, expired, not released or someone else's. The store holds tokens,
        which only the vault given as `restore` turns into values.
        """
        check_vault("restore", restore)
        from .replay import replay

        own_id, scope, labels = identify(recipient, destination, context, request_id)
        stored = replace(scope, attempt_id=attempt_id)
        order = Order("replay", own_id, stored, labels, complete_on_exhaustion=True, vault=restore)
        return await replay(self._settings.for_whole_text, order)

    async def _check_body(
        self, body: bytes, document: Document, who: Identity, vault: Vault | None = None
    ) -> bytes:
        """As `check`, for a request or an error. A clean one comes back byte for byte."""
        from .launch import pass_whole

        order = Order(
            "check",
            *who,
            complete_on_exhaustion=True,
            loop=self._strand,
            document=document,
            vault=vault,
        )
        own = self._settings
        settings = own.for_prompts if document == "prompt" else own.for_whole_text
        return body and await pass_whole(settings, order, body)

    async def _report_route(self, who: Identity) -> None:
        """Counts and records a request whose route is refused, or would be but for shadow mode."""
        from .launch import pass_whole

        order = Order("route", *who, loop=self._strand, refusal="unauthorized")
        with suppress(Withheld):
            await pass_whole(self._settings.with_policy(self.policy._without_request()), order, "")

    def _on(self, strand: object) -> Self:
        """This gate for a synchronous caller, who runs `wire` and `check` on that strand."""
        gate = copy(self)
        gate._strand = strand
        return gate

    def __repr__(self) -> str:
        return f"<Gate unit={self.unit!r} open_streams={self.open_streams}>"
