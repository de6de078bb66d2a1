"""Small immutable values that cross the gate."""

import os
from collections.abc import AsyncIterable, Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from .._vault import Vault

T = TypeVar("T")
Source: TypeAlias = (
    AsyncIterable[T]
    | Callable[[], AbstractAsyncContextManager[AsyncIterable[T]] | AsyncIterable[T]]
    | Callable[[], Awaitable[AsyncIterable[T]]]
)
Status = Literal["generating", "checking"]
Document = Literal["prompt", "text", "error"]


@dataclass(frozen=True, slots=True)
class Done:
    """The completion signal of a source of `str` deltas. `Done("length")` is truncation."""

    reason: str = "stop"

    def __post_init__(self) -> None:
        if not isinstance(self.reason, str):
            raise TypeError("Done takes the provider's finish reason as a str, such as 'stop'")


@dataclass(frozen=True, kw_only=True, slots=True)
class Scope:
    """Whom an attempt is for. Authorizers and scanners see it; it never changes."""

    attempt_id: str
    recipient: str | None = None
    destination: str | None = None
    context: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for name in ("attempt_id", "recipient", "destination"):
            if not isinstance(getattr(self, name), str | None):
                raise TypeError(f"{name} must be a str; other objects belong in context=")


Authorizer = Callable[[Scope], bool | Awaitable[bool]]


@dataclass(frozen=True, kw_only=True, slots=True)
class Outcome:
    """How an attempt ended; with `shadow`, how it would have."""

    reason: str
    retract: bool = False
    shadow: bool = False
    finish_reason: str | None = None
    bytes_inspected: int = 0
    bytes_released: int = 0
    findings: dict[str, int] = field(default_factory=dict)

    @property
    def released(self) -> bool:
        return self.reason == "released"


@dataclass(frozen=True, slots=True)
class Event:
    """One step of `Attempt.events()`.

    `text`, `record` and `tool_call` carry `text`, and a tool call its `name`. `status` carries
    `status`. `retract` and `end` carry `reason` and `retract`.
    """

    kind: Literal["status", "text", "record", "tool_call", "retract", "end"]
    text: str = field(default="", repr=False, kw_only=True)
    name: str = field(default="", repr=False, kw_only=True)
    status: Status | None = field(default=None, kw_only=True)
    reason: str | None = field(default=None, kw_only=True)
    retract: bool = field(default=False, kw_only=True)


class Labels(NamedTuple):
    """What an audit record says of the request that an attempt belongs to."""

    route: str | None = None
    model: str | None = None
    request_id: str | None = None
    answer_attempt_id: str | None = None


@dataclass(frozen=True, slots=True)
class Order:
    """What one attempt is asked to do."""

    kind: Literal["text", "wire", "check", "replay", "route"]
    id: str
    scope: Scope
    labels: Labels
    format: str | None = None
    wire: bool = False
    body: bool = False
    complete_on_exhaustion: bool = False
    keep_alive: float | None = None
    loop: Any = None  # a strand, in place of the running loop
    refusal: str | None = None  # a reason, already known, to turn the attempt away
    document: Document | None = None  # the input is one such body, and so is the output
    rpc_id: str | None = None  # the JSON of the id that the format's errors carry
    vault: Vault | None = field(default=None, repr=False)

    @property
    def fills_vault(self) -> bool:
        """Whether values become tokens. Otherwise tokens become values."""
        return self.document in ("prompt", "text")

    @property
    def takes_bytes(self) -> bool:
        return self.format is not None or self.document is not None


Identity: TypeAlias = tuple[str, Scope, Labels]  # the start of an `Order`, after its kind


def new_id() -> str:
    return os.urandom(16).hex()


def identify(
    recipient: str | None,
    destination: str | None,
    context: Any,
    request_id: str | None = None,
    attempt_id: str | None = None,
) -> Identity:
    check_request_id(request_id)
    own = attempt_id or new_id()
    scope = Scope(attempt_id=own, recipient=recipient, destination=destination, context=context)
    return own, scope, Labels(request_id=request_id)


def check_request_id(value: object) -> None:
    if not isinstance(value, str | None):
        raise TypeError("request_id must be a str")


def check_flag(name: str, value: object) -> None:
    """These flags weaken the gate, and "false" from the environment is true."""
    if not isinstance(value, bool):
        raise TypeError(f"{name} must be True or False")


def check_vault(name: str, value: object) -> None:
    if not isinstance(value, Vault | None):
        raise TypeError(f"{name} must be a Vault or None, not {type(value).__name__}")


def check_keep_alive(seconds: float | None) -> None:
    if seconds is not None and not 0 < seconds < float("inf"):
        raise ValueError("keep_alive must be a number of seconds above 0, or None")


def utf8(data: str | bytes | bytearray | memoryview) -> bytes:
    """Bytes as they are; text encoded, with half a surrogate pair at a cut allowed."""
    return data.encode("utf-8", "surrogatepass") if isinstance(data, str) else bytes(data)


def with_pairs_joined(text: str) -> str:
    """Each surrogate pair as its one character, as the core reads `str` deltas."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def utf8_size(data: str | bytes) -> int:
    return len(utf8(data)) if isinstance(data, str) and not data.isascii() else len(data)
