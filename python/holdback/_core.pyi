"""The native core. Private: users reach it through the names in `holdback`."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Self, TypedDict, final, type_check_only

from typing_extensions import disjoint_base

from ._limits import Limits

__all__ = [
    "CHUNK_COST",
    "FORMATS",
    "Budget",
    "CompiledPolicy",
    "Meter",
    "Options",
    "Pending",
    "SSEDecoder",
    "SSEEvent",
    "Session",
    "TextGuard",
    "WireGuard",
    "__version__",
    "compose_spans",
    "fold",
]

__version__: str
CHUNK_COST: int
FORMATS: list[str]

@type_check_only
class RuleSpec(TypedDict):
    """One enabled rule. One of `pattern`, `terms`, `together` and `external` is set."""

    id: str
    action: str
    replacement: str
    channels: list[str]
    pattern: str | None
    terms: list[str] | None
    together: list[int] | None  # positions in the list of rules
    external: bool  # matched by the policy's `external` callable
    allow: list[str]  # patterns searched in the folded value
    allow_match: list[str]  # patterns searched in the folded match, context included
    allowed_hosts: list[str]  # lower case; a value that is a URL at one of them is discarded
    min_entropy: float | None
    validate: str | None

def fold(text: str, /) -> str:
    """The text as rules see it."""

def compose_spans(
    earlier: Sequence[tuple[int, int, str]], later: Sequence[tuple[int, int, str]], /
) -> list[tuple[int, int, str]]:
    """Ordered, disjoint spans of a text that cover both lists.

    `earlier` is such a list, and `later` refers to the text with it applied.
    """

@final
class CompiledPolicy:
    """Raises `PolicyError("rule 'id': cause; way out")`."""

    def __new__(
        cls,
        rules: Sequence[RuleSpec],
        *,
        cache_bytes: int | None = None,
        external: Callable[[int, str], list[tuple[int, int, int, int]]] | None = None,
        kernel: str | None = None,
    ) -> Self:
        """`external(rule, text)` lists (start, end, value start, value end) as str offsets.

        Its `TimeoutError` ends the response as `timeout`, any other error as `scanner_failed`.
        """

    @staticmethod
    def kernels() -> list[str]:
        """For tests: the prefilter's kernels on this processor. The first is the default."""

    def prefiltered_blocks(self) -> int:
        """For tests: the blocks of text that the prefilter has spared a full walk."""

    def scan(self, text: str, channel: str, /) -> list[tuple[int, int, int]]:
        """(rule, start, end) by start, as str offsets. May raise `Withheld("too_large")`."""

    def scan_only(self, text: str, channel: str, rules: list[int], /) -> list[tuple[int, int, int]]:
        """As `scan`, for a caller that knows that no other rule can match."""

    def nominator_pattern(self, rule: int, /) -> str | None:
        """A plain pattern that matches `fold(text)` wherever the rule matches `text`."""

    def redact(self, text: str, channel: str, /) -> str: ...
    def hold_back(self, rule: int, /) -> int | None:
        """The most characters that the rule can hold back; None if there is no bound."""

    def cache_usage(self) -> tuple[int, int]:
        """The bytes in the largest idle cache, and how often the idle caches have rolled over."""

@final
class Options:
    """Validated settings, shared by any number of sessions. Raises `ValueError`."""

    def __new__(
        cls,
        policy: CompiledPolicy,
        *,
        unit: str,
        limits: Limits,
        accept_disclosure: bool = False,
        release_truncated: bool = False,
        allow_non_text: bool = False,
        sentence_boundary: str | None = None,
        max_sentence_chars: int = 480,
    ) -> Self: ...

@final
class Pending:
    """A unit that the rules have approved and that waits for `Session.commit`.

    `prose` is a run of settled text, a sentence, or in `answer` a whole channel. `end` comes
    last, has no text, and its commit releases the ending. In `answer` nothing leaves before it.
    """

    @property
    def number(self) -> int: ...
    @property
    def kind(self) -> Literal["prose", "record", "tool_call", "end"]: ...
    @property
    def channel(self) -> Literal["text", "reasoning", "tool", "other"]: ...
    @property
    def channel_id(self) -> int:
        """Tells one response's channels apart."""

    @property
    def text(self) -> str:
        """The outgoing text, after redaction. JSON has its needless escapes decoded."""

    @property
    def repeated(self) -> str:
        """What precedes `text` in its channel and was in no unit, as it repeated another's."""

    @property
    def sentences(self) -> int:
        """How many sentences end in this unit; 1 for a record or a tool call."""

@final
class Session:
    """One response on its way out. It never raises for what upstream sends.

    Input is str without a `format`, otherwise bytes. Output is the format's bytes if `wire`,
    otherwise the visible text of the first choice, and is empty when nothing is ready.
    A `gated` session releases text only through `commit`. `body` says that the client expects one
    JSON document, so that an error is written as one; the input's shape is recognised either way.
    Large inputs release the GIL. One caller at a time.
    """

    def __new__(
        cls,
        options: Options,
        format: str | None = None,
        *,
        wire: bool = False,
        gated: bool = False,
        body: bool = False,
        attempt_id: str | None = None,
    ) -> Self: ...
    def push(self, chunk: Any, /) -> Any:
        """Raises `TypeError` for the wrong type of chunk."""

    def finish(self, done: str | None = None, /) -> Any:
        """The input has ended. For str input, `done` is the finish reason; None is `incomplete`."""

    def fail(self, reason: str, /, *, retract: bool = False) -> Any:
        """Revokes release and returns the error event. Does nothing once `reason` is set.

        `retract` takes effect only if text was sent.
        """

    def next_pending(self) -> Pending | None:
        """Each waiting unit, once, in order."""

    def commit(self, number: int, redactions: Sequence[tuple[int, int, str]] = ..., /) -> Any:
        """Releases the oldest uncommitted unit, after replacing spans of its `text`.

        Raises `RuntimeError` out of order or after revocation, `ValueError` for a bad span.
        """

    def owe_verdict(self, owes: bool, /) -> None:
        """While set, any failure retracts the text that was sent."""

    def keep_alive(self) -> bytes:
        """Bytes that are safe between two outputs; empty where the format's SDK takes none."""

    def collect_items(self) -> None:
        """From now on text output goes to `take_items` instead of being returned."""

    def take_items(self) -> list[tuple[Literal["text", "record", "tool_call"], str, str]]:
        """(kind, tool name, text) for what was released since the last call."""

    @property
    def reason(self) -> str | None:
        """None while open. After `released`, `push` still passes a harmless wire tail."""

    @property
    def retract(self) -> bool: ...
    @property
    def text_sent(self) -> bool: ...
    @property
    def finish_reason(self) -> str | None:
        """The provider's finish reason if it is a known one, `unknown` if not."""

    @property
    def held_bytes(self) -> int: ...
    @property
    def bytes_inspected(self) -> int: ...
    @property
    def bytes_released(self) -> int: ...
    def finding_counts(self) -> dict[str, int]: ...

@final
class Budget:
    """The load of a gate and those derived from it: `open_streams` retain `buffered_bytes`."""

    open_streams: int
    buffered_bytes: int
    def __new__(cls) -> Self: ...

@final
class Meter:
    """An attempt's `credit` of work before it must yield, and the `held` bytes it is charged."""

    credit: int
    held: int
    def __new__(cls, session: Session, budget: Budget, max_buffered_bytes: int, /) -> Self: ...
    def push(self, chunk: object, /) -> Any:
        """`Session.push`, with the credit and the budget brought up to date.

        None, with nothing done, for a chunk of another type or past the credit. The output comes in
        a tuple, uncharged, if the session has ended or the budget has no room.
        """

@disjoint_base
class TextGuard:
    def __new__(cls, options: Options, /) -> Self: ...
    def push(self, text: str, /) -> str: ...
    def finish(self, reason: str = "stop", /) -> str: ...
    @property
    def reason(self) -> str | None: ...

@disjoint_base
class WireGuard:
    def __new__(cls, options: Options, format: str, body: bool, attempt_id: str, /) -> Self: ...
    def push(self, chunk: bytes | bytearray | memoryview, /) -> bytes: ...
    def finish(self) -> bytes: ...
    @property
    def reason(self) -> str | None: ...

@final
class SSEEvent:
    @property
    def event(self) -> str: ...
    @property
    def data(self) -> str: ...
    @property
    def id(self) -> str: ...
    @property
    def retry(self) -> int | None: ...

@final
class SSEDecoder:
    def __new__(cls, *, limits: Limits | None = None) -> Self: ...
    def push(self, chunk: bytes | bytearray | memoryview, /) -> list[SSEEvent]: ...
    def finish(self) -> None: ...
