"""What a user's scanner receives and returns."""

import re
from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal, Self

from ... import _core
from ..._policy import CHANNELS
from ..._policy._checks import texts
from ..._vault import Vault
from ..values import Scope, check_flag

_LABEL = re.compile(r"[A-Za-z0-9_.,:/ -]{1,64}")
_LABEL_WORD = re.compile(r"[a-z0-9]{3,}")
_RESTORE_FROM = ("user",)


class Candidate:
    """Text that waits for a verdict, exactly as it would leave, but with tokens not yet restored.

    `text` is the unit for a blocking scanner and the whole channel for the others.
    `text_so_far` is the channel up to the end of `text`. In the channel `tool`, `tool` is the
    name of the tool that is called, if it is known.
    """

    __slots__ = ("_channel", "_earlier", "_earlier_size", "_scope", "_text", "_tool", "_vault")

    def __init__(
        self,
        text: str,
        *,
        channel: str = "text",
        scope: Scope | None = None,
        tool: str | None = None,
        _earlier: bytes | bytearray = b"",
        _vault: Vault | None = None,
    ) -> None:
        """`_earlier` is the channel before `text`, in UTF-8. It may grow afterwards."""
        self._text = text
        self._channel = channel
        self._scope = scope or Scope(attempt_id="")
        self._tool = tool
        self._vault = _vault
        self._earlier = _earlier
        self._earlier_size = len(_earlier)

    @property
    def text(self) -> str:
        return self._text

    @property
    def text_so_far(self) -> str:
        # Built on demand: a copy for every sentence would make a long answer quadratic.
        return self._earlier[: self._earlier_size].decode("utf-8", "surrogatepass") + self._text

    def _before(self, chars: int) -> str:
        """Up to that many characters that precede `text`, without a copy of all the rest."""
        tail = self._earlier[max(0, self._earlier_size - 4 * chars) : self._earlier_size]
        return tail.decode("utf-8", "ignore")[-chars:]

    def _is_in_token(self, start: int, end: int) -> bool:
        """Whether that span of `text` has nothing but the vault's own tokens, or parts of them."""
        vault = self._vault
        return vault is not None and not vault.replacements(self._text, [(start, end, "-")], None)

    @property
    def channel(self) -> str:
        return self._channel

    @property
    def tool(self) -> str | None:
        return self._tool

    @property
    def scope(self) -> Scope:
        return self._scope

    def __repr__(self) -> str:
        return f"<Candidate of {len(self._text)} characters in {self._channel}>"


@dataclass(frozen=True, slots=True)
class Verdict:
    """A scanner's answer. Make one with `allow`, `deny` or `redact`."""

    action: Literal["allow", "deny", "redact"]
    label: str = field(default="", repr=False)
    spans: tuple[tuple[int, int, str | None], ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if self.action not in ("allow", "deny", "redact"):
            raise ValueError("make a verdict with Verdict.allow, Verdict.deny or Verdict.redact")
        if not isinstance(self.label, str):
            raise TypeError("a label must be a str")
        for start, end, replacement in self.spans:
            if not (isinstance(start, int) and isinstance(end, int) and 0 <= start < end):
                raise ValueError("a span needs whole numbers with 0 <= start < end")
            if replacement == "" or not isinstance(replacement, str | None):
                raise ValueError("a span's replacement must be a non-empty str")

    @classmethod
    def allow(cls) -> Self:
        return cls("allow")

    @classmethod
    def deny(cls, label: str = "denied") -> Self:
        """Ends the response as `blocked`. The label is for the audit record only."""
        return cls("deny", label)

    @classmethod
    def redact(cls, spans: Iterable[tuple[int, int] | tuple[int, int, str]]) -> Self:
        """Replaces `(start, end)` or `(start, end, replacement)` spans of `candidate.text`."""
        return cls(
            "redact", spans=tuple((*span, None) if len(span) == 2 else span for span in spans)
        )


@dataclass(frozen=True, slots=True, eq=False)
class Scanner:
    """A check of your own: `fn(candidate) -> Verdict`, plain or async.

    A `blocking` scanner approves each unit before it leaves. A `parallel` one follows the growing
    text, at most `max_lag` sentences behind. A `final` one sees the whole text before the ending
    leaves. `name` and `version` go to audit records, and so do the `labels` listed here. `fn` may
    carry `version` and `labels` as attributes.

    With `pseudonym`, its spans of a prompt become tokens if there is a vault. Their kind is taken
    from the span's replacement, or else from `name`. `restore_to` and `restore_from` are as on a
    `Rule`.
    """

    fn: Callable[[Candidate], Verdict | Awaitable[Verdict]] = field(repr=False)
    _: KW_ONLY
    when: Literal["blocking", "parallel", "final"] = "blocking"
    max_lag: int = 2
    channels: Collection[str] = CHANNELS
    name: str = ""
    version: str = ""
    labels: Collection[str] = field(default=(), repr=False)
    pseudonym: bool = False
    restore_to: Collection[str] = ()
    restore_from: Collection[str] = _RESTORE_FROM
    _terms: "_core.TokenTerms | None" = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        if not callable(self.fn):
            raise TypeError("Scanner takes a function from a Candidate to a Verdict")
        if self.when not in ("blocking", "parallel", "final"):
            raise ValueError("when must be 'blocking', 'parallel' or 'final'")
        if type(self.max_lag) is not int or self.max_lag < 0:
            raise ValueError("max_lag must be a whole number of sentences, 0 or more")
        channels = tuple(self.channels)
        if not channels or not set(channels) <= set(CHANNELS):
            raise ValueError(f"channels must be a list of some of: {', '.join(CHANNELS)}")
        labels = self.labels or getattr(self.fn, "labels", ())
        if isinstance(labels, str):
            raise TypeError("labels must be a list of str, not one str")
        name = self.name or getattr(self.fn, "__name__", type(self.fn).__name__).strip("<>")
        object.__setattr__(self, "channels", channels)
        object.__setattr__(self, "labels", frozenset(labels))
        object.__setattr__(self, "version", self.version or str(getattr(self.fn, "version", "")))
        object.__setattr__(self, "name", name)
        for key in ("restore_to", "restore_from"):
            object.__setattr__(self, key, texts(key, getattr(self, key)))
        object.__setattr__(self, "_terms", self._token_terms())

    def _token_terms(self) -> "_core.TokenTerms | None":
        check_flag("pseudonym", self.pseudonym)
        if not self.pseudonym:
            if self.restore_to or self.restore_from != _RESTORE_FROM:
                raise ValueError("restore_to and restore_from are about tokens; add pseudonym=True")
            return None
        if self.when != "blocking":
            raise ValueError("pseudonym=True needs when='blocking', since no other can redact")
        if self.restore_to and not self.restore_from:
            raise ValueError("restore_to gets nothing while restore_from is empty; remove one")
        # The prefix keeps a scanner's terms from replacing those of a rule with the same name.
        return _core.TokenTerms(f"scanner:{self.name}", [*self.restore_to], [*self.restore_from])


def recordable_label(scanner: Scanner, label: str, candidate: Candidate) -> str:
    """The label of a denial, unless it may quote the text."""
    if label in scanner.labels:
        return label
    if not _LABEL.fullmatch(label):
        return "denied"
    text = candidate.text_so_far.lower()
    words = [label.lower(), *_LABEL_WORD.findall(label.lower())]
    return "denied" if any(word in text for word in words) else label
