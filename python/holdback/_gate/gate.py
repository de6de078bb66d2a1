"""The gate itself.

Whatever needs asyncio is imported on first use, to keep `import holdback` quick.
"""

import os
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, AnyStr, Literal, Self, TypedDict, Unpack

from .._errors import Withheld
from .._guards import Unit
from .._limits import Limits
from .._policy import Policy
from ..audit import AuditRecord, Evidence
from ..stores import MemoryStore, Store
from .attempt import Attempt
from .budget import Budget
from .metrics import metrics_for
from .scanner import Scanner
from .settings import Authorizer, Request, Settings, check_keep_alive
from .values import Done, Scope, Source

if TYPE_CHECKING:
    from opentelemetry.metrics import MeterProvider

_DEFAULT_LIMITS = Limits()
_SLICE = 8192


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
    release_truncated: bool
    allow_non_text: bool
    sentence_boundary: str | None
    max_sentence_chars: int


class Gate:
    """Lets responses through once the policy, the scanners and the authorizer have approved.

    A gate is immutable and serves any number of attempts at once. `store=None` keeps text that
    names a recipient in memory for `replay`; `store=False` keeps nothing.
    """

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
        release_truncated: bool = False,
        allow_non_text: bool = False,
        sentence_boundary: str | None = None,
        max_sentence_chars: int = 480,
        max_workers: int = 16,
        meter_provider: "MeterProvider | None" = None,
    ) -> None:
        from .calls import Runner

        if type(max_workers) is not int or max_workers < 1:
            raise ValueError("max_workers must be a whole number above 0")
        if not isinstance(limits, Limits):
            raise TypeError("limits must be a Limits")
        budget = Budget()
        self._settings = Settings(
            policy=policy,
            unit=unit,
            limits=limits,
            scanners=tuple(scanners),
            authorize=authorize,
            audit=audit,
            store=store,
            evidence=evidence,
            digest_key=digest_key,
            shadow=shadow,
            accept_disclosure=accept_disclosure,
            release_truncated=release_truncated,
            allow_non_text=allow_non_text,
            sentence_boundary=sentence_boundary,
            max_sentence_chars=max_sentence_chars,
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
        if unknown := changes.keys() - _Changes.__annotations__.keys():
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
        scope = _new_scope(recipient, destination, context)
        request = Request(
            id=scope.attempt_id,
            kind="text",
            scope=scope,
            format=format,
            complete_on_exhaustion=complete_on_exhaustion,
        )
        return _attempt(self._settings, request, source)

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
        scope = _new_scope(recipient, destination, context)
        request = Request(
            id=scope.attempt_id,
            kind="wire",
            scope=scope,
            format=format,
            wire=True,
            body=body,
            keep_alive=keep_alive,
        )
        return _attempt(self._settings, request, source)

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
        scope = _new_scope(recipient, destination, context)
        request = Request(
            id=scope.attempt_id, kind="check", scope=scope, complete_on_exhaustion=True
        )
        approved: str = await _pass_whole(self._for_whole_text, request, text)
        return approved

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
        from . import results

        scope = Scope(
            attempt_id=attempt_id, recipient=recipient, destination=destination, context=context
        )
        request = Request(id=_new_id(), kind="replay", scope=scope, complete_on_exhaustion=True)
        settings = self._for_whole_text
        if settings.shadow:
            settings = replace(settings, shadow=False)  # a result is never shown to a stranger
        found: tuple[results.Header, str | bytes] | str = "overloaded"
        if self.open_streams < self.limits.max_streams:
            found = await results.load(settings.result_store, scope, self.limits.scanner_timeout)
        if isinstance(found, str):
            return await _pass_whole(settings, replace(request, refusal=found), "")
        header, content = found
        if header.unit == "record":  # its values must be decoded again to be checked
            try:
                settings = replace(settings, unit="record")
            except ValueError:  # this policy has a rule that cannot check records
                request = replace(request, refusal="blocked")
        if header.format is not None:
            request = replace(
                request,
                format=header.format,
                wire=True,
                body=header.body,
                complete_on_exhaustion=False,
            )
        return await _pass_whole(settings, request, content)

    @cached_property
    def _for_whole_text(self) -> Settings:
        return replace(self._settings, unit="answer")

    def __repr__(self) -> str:
        return f"<Gate unit={self.unit!r} open_streams={self.open_streams}>"


def _new_id() -> str:
    return os.urandom(16).hex()


def _new_scope(recipient: str | None, destination: str | None, context: Any) -> Scope:
    return Scope(
        attempt_id=_new_id(), recipient=recipient, destination=destination, context=context
    )


def _attempt(settings: Settings, request: Request, source: Source[Any]) -> Attempt[Any]:
    if settings.shadow:
        from .shadow import ShadowAttempt

        return ShadowAttempt(settings, request, source)
    from .live import LiveAttempt

    return LiveAttempt(settings, request, source)


async def _slices(content: AnyStr, size: int) -> AsyncIterator[AnyStr]:
    for start in range(0, len(content), size):
        yield content[start : start + size]


async def _pass_whole(settings: Settings, request: Request, content: Any) -> Any:
    # A whole text is not one delta, so no slice may reach the limit on deltas.
    size = max(1, min(_SLICE, settings.limits.max_event_bytes // 4))
    reason = None
    try:
        async with _attempt(settings, request, _slices(content, size)) as attempt:
            pieces = [piece async for piece in attempt]
    except Withheld as withheld:
        reason = withheld.reason
    else:
        if attempt.outcome and not (attempt.outcome.released or settings.shadow):
            reason = attempt.outcome.reason
    if reason is not None:
        raise Withheld(reason, attempt_id=request.id)  # nothing was sent, so nothing to retract
    return content[:0].join(pieces)
