"""The native core. Private: users reach it through the names in `holdback`."""

from asyncio import Task
from collections.abc import Awaitable, Callable, Coroutine, Generator, Sequence
from typing import Any, Literal, NotRequired, Self, TypeAlias, TypedDict, final, type_check_only

from typing_extensions import disjoint_base

from ._limits import Limits

__all__ = [
    "FORMATS",
    "HAS_ASSERTIONS",
    "ROUTES",
    "Account",
    "Budget",
    "CompiledPolicy",
    "Drive",
    "Eager",
    "IndexWriter",
    "Meter",
    "Options",
    "Pending",
    "Relay",
    "SSEDecoder",
    "SSEEvent",
    "Session",
    "ShortCut",
    "TextGuard",
    "TokenTerms",
    "ValueSet",
    "Vault",
    "WireGuard",
    "__version__",
    "audit_line",
    "compose_spans",
    "fold",
    "outline",
]

__version__: str
FORMATS: list[str]
ROUTES: list[tuple[str, str, str]]  # in order; each has a treatment, and perhaps an explanation
HAS_ASSERTIONS: bool  # a build with debug assertions and overflow checks

_Step: TypeAlias = tuple[Any, Pending | None, str | None]
_External: TypeAlias = Callable[[int, str], list[tuple[int, int, int, int]]]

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
    values: NotRequired[ValueSet | None]
    documents: NotRequired[tuple[list[str], list[str], int] | None]  # texts, from, min_chars
    allow: list[str]  # patterns searched in the folded value
    validate_unless: list[str]  # patterns that waive `validate` if found in the folded match
    headers: list[str]  # patterns for a table's labels that are context for the rule
    is_tested: bool  # its lists of patterns are known to compile, which then waits for their use
    allow_match: list[str]  # patterns searched in the folded match, context included
    allowed_hosts: list[str] | None  # a link rule's, in lower case; a URL at one is discarded
    min_entropy: float | None
    validate: str | None
    allow_values: list[str]
    allow_from: list[str]
    tools: list[str]  # empty for every tool
    except_tools: list[str]
    mask: tuple[int, int, str] | None  # keep_first, keep_last, char
    pseudonym: tuple[list[str], list[str]] | None  # restore_to, restore_from

def fold(text: str, /) -> str:
    """The text as rules see it."""

def outline(
    body: bytes, format: str, method: str, path: str, asks_for_stream: bool, /
) -> tuple[bool, Literal["stream", "body", "either", "nothing"], str | None, str | None]:
    """Whether a request is JSON, what its client expects, the JSON of its id, and its `model`.

    Raises `Withheld` for JSON that is too large, or that readers may differ on.
    """

def audit_line(line: str, /) -> tuple[Any, ...] | None:
    """An audit record's kind, shadow and started_at, then the columns of the report's `Batch`.

    None for any other line. Names are cut at 200 characters. Raises `UnicodeEncodeError`.
    """

def compose_spans(
    earlier: Sequence[tuple[int, int, str]], later: Sequence[tuple[int, int, str]], /
) -> list[tuple[int, int, str]]:
    """Ordered, disjoint spans of a text that cover both lists.

    `earlier` is such a list, and `later` refers to the text with it applied.
    """

@final
class ValueSet:
    """Exact values, which several policies can share."""

    @staticmethod
    def listed(values: Sequence[str], /) -> ValueSet: ...
    @staticmethod
    def open(path: str, key: bytes, /) -> ValueSet:
        """Maps an index. Raises `OSError`, or `PolicyError("cause; way out")`."""

    @property
    def count(self) -> int:
        """The distinct values that it has."""

    @property
    def too_short(self) -> int: ...
    @property
    def too_long(self) -> int: ...
    @property
    def digest(self) -> str:
        """What tells an index from any other, and shows nothing of it. Empty for a list."""

@final
class IndexWriter:
    """Raises `ValueError` for a short key, or too many values. The salt has 16 bytes."""

    def __new__(cls, key: bytes, salt: bytes, /) -> Self: ...
    def add(self, values: Sequence[str], /) -> None: ...
    @property
    def too_short(self) -> int: ...
    @property
    def too_long(self) -> int: ...
    def finish(self) -> tuple[bytes, int]:
        """The file, and how many distinct values it has. The writer is left empty."""

@final
class CompiledPolicy:
    """Raises `PolicyError("rule 'id': cause; way out")`."""

    def __new__(
        cls,
        rules: Sequence[RuleSpec],
        *,
        decode: Sequence[str] = ...,
        built_in: int = 0,
        cache_bytes: int | None = None,
        external: _External | None = None,
        kernel: str | None = None,
        allow_samples: bool = False,
    ) -> Self:
        """`external(rule, text)` lists (start, end, value start, value end) as str offsets.

        Its `TimeoutError` ends the response as `timeout`, any other error as `scanner_failed`.
        The last `built_in` rules are those of packs.
        """

    def extend(
        self, rules: Sequence[RuleSpec], allow_values: Sequence[str], external: _External | None, /
    ) -> CompiledPolicy:
        """`rules` are numbered on from this policy's. `external` serves only them."""

    def prepare(self) -> None:
        """Builds the tables that the first texts would otherwise wait for. Cheap once done."""

    @property
    def reads_requests(self) -> bool:
        """Whether some rule has `allow_from` or `documents_from`."""

    @property
    def needs_request(self) -> bool:
        """Whether a rule with `documents_from` has had no request. Then nothing can run it."""

    def require_request(self) -> None:
        """Raises `ValueError` if it `needs_request`, as a scan, a guard or a session would."""

    def without_request(self) -> CompiledPolicy:
        """This policy for text that answers no request. Rules keep their other documents."""

    def answering(self, body: bytes, sent: bytes | None = None, /) -> CompiledPolicy:
        """This policy for the answer to a request. Raises `Withheld` if that cannot be read.

        `sent` is the request as it went out, if it was edited. Its texts are protected too.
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

    def redact(
        self, text: str, channel: str, vault: Vault | None = None, restore: Vault | None = None, /
    ) -> str: ...
    def hold_back(self, rule: int, /) -> int | None:
        """The most characters that the rule can hold back; None if there is no bound."""

    def cache_usage(self) -> tuple[int, int]:
        """The bytes in the largest idle cache, and how often the idle caches have rolled over."""

@final
class TokenTerms:
    """Where a scanner's tokens are restored. Raises `ValueError` for a bad glob or part."""

    def __new__(
        cls, author: str, restore_to: Sequence[str], restore_from: Sequence[str], /
    ) -> Self: ...

@disjoint_base
class Vault:
    """Raises `ValueError` for a short key."""

    def __new__(cls, key: bytes, scope: bytes, /) -> Self: ...
    @property
    def is_empty(self) -> bool: ...
    def replacements(
        self, text: str, spans: Sequence[tuple[int, int, str]], terms: TokenTerms | None, /
    ) -> list[tuple[int, int, str]]:
        """A scanner's spans of `text` without this vault's tokens; with `terms`, each as a token.

        Raises `Withheld("too_large")` if the vault is full.
        """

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
        release_truncated: bool | Literal["all"] | None = None,
        lenient_endings: bool = False,
        allow_non_text: bool = False,
        split_events: bool = False,
        sentence_boundary: str | None = None,
        max_sentence_chars: int = 480,
    ) -> Self: ...
    def with_policy(self, policy: CompiledPolicy, /) -> Options:
        """The same settings for another policy. Raises `PolicyError` as the constructor does."""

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
    def tool(self) -> str | None:
        """The name of the tool that is called."""

    @property
    def text(self) -> str:
        """The outgoing text, redacted and not restored. JSON has its needless escapes decoded."""

    @property
    def repeated(self) -> str:
        """The sentence before `text`, if it was in no unit since it repeated another channel."""

    @property
    def sentences(self) -> int:
        """How many sentences end in this unit; 1 for a record or a tool call."""

    @property
    def is_last(self) -> bool:
        """From a `Meter`: the provider has finished, and no text is known to follow."""

@final
class Session:
    """One response on its way out. It never raises for what upstream sends.

    Input is str without a `format`, otherwise bytes. Output is the format's bytes if `wire`,
    otherwise the visible text of the first choice, and is empty when nothing is ready.
    A `gated` session releases text only through `commit`. `body` says that the client expects one
    JSON document, so that an error is written as one; the input's shape is recognised either way.
    A `document` is a request, an error body or a user's text: one chunk of bytes in, and its
    approved form out. A request or a text fills the `vault`; a response is restored from it.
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
        document: Literal["prompt", "error", "text"] | None = None,
        request_id: str | None = None,
        vault: Vault | None = None,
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
    """The load of a gate and those derived from it, in all threads: the sum of their accounts."""

    def __new__(cls) -> Self: ...
    @property
    def open_streams(self) -> int: ...
    @property
    def buffered_bytes(self) -> int: ...

@final
class Account:
    """A share of a budget. A refusal is a reason code, and takes nothing."""

    def __new__(cls, budget: Budget, limits: Limits, /) -> Self: ...
    def admit(self) -> str | None:
        """Takes a stream's slot."""

    def add(self, size: int, /) -> str | None: ...
    def remove(self, size: int, /) -> None: ...
    def clear(self) -> None:
        """Returns the slot and the bytes, as collecting the account does."""

@final
class Meter:
    """An attempt's `Session`, with its account, its turn on the event loop and its copies.

    A step is (output, the unit to review, ending). The ending is the session's `reason`, or else
    one for which the attempt must be stopped. `owes_verdict` is as in `Session.owe_verdict`.
    With a `census`, a block ends the output, and is the ending only once all findings are counted.
    """

    def __new__(
        cls,
        options: Options,
        format: str | None,
        budget: Budget,
        limits: Limits,
        *,
        wire: bool,
        gated: bool,
        body: bool,
        attempt_id: str,
        document: Literal["prompt", "error", "text"] | None,
        request_id: str | None,
        slow: bool,
        copy_input: bool,
        copy_output: bool,
        on_input: Callable[[bytes], object] | None,
        vault: Vault | None = None,
        census: bool = False,
    ) -> Self: ...
    def admit(self) -> str | None: ...
    def close(self) -> None:
        """Returns the slot and the bytes. No chunk is taken afterwards."""

    def push(self, chunk: object, owes_verdict: bool, /) -> _Step | None:
        """None, with nothing done, for another type, a turn that is over, or work for a thread."""

    def reserve(self, chunk: str | bytes, /) -> str | None:
        """Charges a chunk that is about to wait for a thread."""

    def push_heavy(self, chunk: str | bytes, owes_verdict: bool, /) -> _Step: ...
    def finish(self, done: str | None, owes_verdict: bool, /) -> _Step: ...
    def commit(
        self, redactions: Sequence[tuple[int, int, str]], retained: int, owes_verdict: bool, /
    ) -> _Step:
        """Releases the last step's unit. `retained` is what scanners keep, in bytes."""

    def fail(self, reason: str, retract: bool, owes_verdict: bool, /) -> Any: ...
    def spend(self) -> bool:
        """Pays for one small piece of work. False if the turn is over."""

    def start_turn(self) -> None: ...
    def itemize(self) -> None:
        """From now on, output that is more than one piece of prose is a list of items."""

    def keep_alive(self) -> bytes:
        """Bytes that the format's SDK ignores."""

    def take_input(self) -> bytes | None:
        """The copy, once. None if none was made, or it did not fit."""

    def take_output(self, prefix: bytes, /) -> bytes | None:
        """Likewise. Records that left as items are JSON Lines, and tool calls are absent."""

    def take_unrestored(self, prefix: bytes, /) -> bytes | None:
        """As `take_output`, with tokens in place of restored values. None without a vault."""

    def drop_copies(self) -> None: ...
    def summary(self) -> tuple[bool, str | None, int, int, list[tuple[str, str, str, int]]]:
        """`retract`, `finish_reason`, `bytes_inspected`, `bytes_released` and the findings, as
        (rule, action, channel, count)."""

    @property
    def reason(self) -> str | None: ...
    @property
    def text_sent(self) -> bool: ...
    @property
    def held_bytes(self) -> int: ...
    @property
    def is_heavy(self) -> bool:
        """Whether `finish` is work for a thread."""

    @property
    def is_counting(self) -> bool:
        """Whether the response is blocked, and the census wants the rest of its input."""

    @property
    def is_input_over(self) -> bool: ...
    @property
    def is_finished(self) -> bool:
        """Whether the input is over, or the provider has given its finish reason."""

@final
class Relay:
    """Awaits a source's chunks. With a `meter`, it pushes them until there is something to tell.

    It gives the output of a step that has no unit and no ending; any other step as (step, chunk);
    a chunk that it has not pushed as (None, chunk); and after an exception or an interruption,
    (None, `cut_short(exception or None)`).
    """

    next_chunk: Callable[[], Awaitable[Any]] | None
    blocking_read: Callable[[], Any] | None  # yielded instead; it is sent a chunk, or None
    cut_short: Callable[[BaseException | None], object] | None
    event_loop: object  # None on a strand, where no task reads
    meter: Meter | None
    eager: Eager | None
    is_interrupted: bool
    is_attended: bool
    has_short_cut: bool
    def __new__(cls) -> Self: ...
    def offer(self, chunk: bytes, /) -> Any:
        """During a read, which goes on: bare output, any other step, or None if not pushed."""

    @property
    def attended_seconds(self) -> float: ...
    @property
    def reader(self) -> Task[Any] | None:
        """The task that is in a read."""

    @property
    def cancelling(self) -> int:
        """That task's count of cancellations when it began."""

    @property
    def silence(self) -> float | None:
        """Seconds since the source was asked for a chunk that has yet to come."""

    def __await__(self) -> Generator[Any, None, Any]: ...
    def __next__(self) -> Any: ...
    def send(self, value: Any, /) -> Any: ...
    def throw(self, *error: Any) -> Any: ...
    def close(self) -> None: ...

@final
class Eager:
    """Awaits `work` in the `reader`, while asyncio takes `task` for the current one.

    In place of a future that the work waits for, the reader waits for `doze(future)`. Once
    `is_taken_over()`, it gives `taken_over` and leaves the work as it is.
    """

    is_taken_over: Callable[[], bool]
    def __new__(
        cls,
        event_loop: object,
        task: Task[Any],
        is_taken_over: Callable[[], bool],
        taken_over: object,
    ) -> Self: ...
    def begin(self, work: object, reader: Task[Any] | None, /) -> Any: ...
    def doze(self, future: object, /) -> Any:
        """A wait for a task to yield. Its `cancel()` ends it early, and leaves the future be."""

    @property
    def nap(self) -> Any:
        """The last such wait. Its `context` is that of the task that yielded it."""

    def take_work(self) -> tuple[Any, Any]:
        """The work, if it is suspended or has yet to start, and what it last yielded."""

    def __iter__(self) -> Self: ...
    def __next__(self) -> Any: ...

@final
class Drive:
    """Steps `work`, first through `begin`, each time under the strand's `turn`. After a turn it
    runs what the strand has `ready`. It gives the bytes that `work` yields, calls a callable, has
    the strand `wait` for anything else, and resumes `work` with the result or the error.
    """

    def __new__(cls, strand: Any, work: Awaitable[object], begin: Callable[[], Any], /) -> Self: ...
    def __iter__(self) -> Self: ...
    def __next__(self) -> bytes: ...

@final
class ShortCut(Coroutine[Any, Any, Any]):
    """`plain_path(None)`, unless the relay `has_short_cut` and is not attended.

    Then it attends the relay and awaits it, through its `eager` if it has one. It gives text or
    bytes at once, as `wrap(output)`. For any other result, or an error, it is `plain_path(that)`.
    One that `repeats` yields each result instead, and starts again.
    """

    def __new__(
        cls,
        relay: Relay,
        plain_path: Callable[[Any], Awaitable[Any]],
        wrap: Callable[[Any], object] | None = None,
        /,
        *,
        repeats: bool = False,
    ) -> Self: ...
    def __await__(self) -> Generator[Any, None, Any]: ...
    def __next__(self) -> Any: ...
    def send(self, value: Any, /) -> Any: ...
    def throw(self, *error: Any) -> Any: ...
    def close(self) -> None: ...

@disjoint_base
class TextGuard:
    def __new__(cls, options: Options, vault: Vault | None = None, /) -> Self: ...
    def push(self, text: str, /) -> str: ...
    def finish(self, reason: str | None = "stop", /) -> str: ...
    @property
    def reason(self) -> str | None: ...

@disjoint_base
class WireGuard:
    def __new__(
        cls,
        options: Options,
        format: str,
        body: bool,
        attempt_id: str,
        vault: Vault | None = None,
        /,
    ) -> Self: ...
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
