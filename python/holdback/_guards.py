"""Synchronous guards. Their methods are native, so a chunk costs one call."""

import os
from typing import Literal, Self

from . import _core
from ._limits import Limits
from ._policy import Policy
from ._vault import Vault

Unit = Literal["answer", "record", "sentence", "prefix", "immediate"]
Truncation = bool | Literal["all"]

_DEFAULT_LIMITS = Limits()


class TextGuard(_core.TextGuard):
    """Guards one response that arrives as `str` deltas.

    `push` returns the text that is now approved and `finish` the rest. Both raise `Withheld`
    once the response has failed. The tokens that the vault `restore` has made become values again.
    """

    __slots__ = ()

    def __new__(
        cls,
        policy: Policy,
        *,
        unit: Unit = "prefix",
        limits: Limits = _DEFAULT_LIMITS,
        accept_disclosure: bool = False,
        release_truncated: Truncation = False,
        lenient_endings: bool = False,
        sentence_boundary: str | None = None,
        max_sentence_chars: int = 480,
        restore: Vault | None = None,
    ) -> Self:
        options = _core.Options(
            policy._compiled,
            unit=unit,
            limits=limits,
            accept_disclosure=accept_disclosure,
            release_truncated=release_truncated,
            lenient_endings=lenient_endings,
            sentence_boundary=sentence_boundary,
            max_sentence_chars=max_sentence_chars,
        )
        return super().__new__(cls, options, restore)


class WireGuard(_core.WireGuard):
    """Guards one response in a provider's wire format, streamed or whole.

    `push` and `finish` return approved bytes in the same format and never raise for what upstream
    sends: a failure ends in the format's error event and sets `reason`. With `body=True`, for a
    client that did not ask for a stream, that error is a JSON document. `restore` is as for
    `TextGuard`, and also reaches the tool arguments that a rule's `restore_to` names. With
    `split_events=True` an event's approved start leaves at once, so the bytes are not the same.
    """

    __slots__ = ()

    def __new__(
        cls,
        policy: Policy,
        format: str,
        *,
        unit: Unit = "prefix",
        limits: Limits = _DEFAULT_LIMITS,
        body: bool = False,
        accept_disclosure: bool = False,
        release_truncated: Truncation = False,
        lenient_endings: bool = False,
        allow_non_text: bool = False,
        split_events: bool = False,
        sentence_boundary: str | None = None,
        max_sentence_chars: int = 480,
        restore: Vault | None = None,
    ) -> Self:
        options = _core.Options(
            policy._compiled,
            unit=unit,
            limits=limits,
            accept_disclosure=accept_disclosure,
            release_truncated=release_truncated,
            lenient_endings=lenient_endings,
            allow_non_text=allow_non_text,
            split_events=split_events,
            sentence_boundary=sentence_boundary,
            max_sentence_chars=max_sentence_chars,
        )
        return super().__new__(cls, options, format, body, os.urandom(16).hex(), restore)
