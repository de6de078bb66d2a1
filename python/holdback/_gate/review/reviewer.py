"""Asking scanners and the authorizer about one attempt's units."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic

from ... import _core
from ..._errors import Withheld
from .. import spans
from ..calls import Calls, NoAnswer, log
from ..loops import wait_for_all, wake
from ..report.recorder import Recorder
from ..settings import Settings
from ..spans import Span
from ..values import Order, utf8
from .scanner import Candidate, Scanner, Verdict, recordable_label


@dataclass(eq=False, repr=False)
class _Channel:
    """The outgoing text of one channel so far."""

    kind: str
    tool: str | None = None
    text: bytearray = field(default_factory=bytearray)


class _Follower:
    """How far one parallel scanner has come, in units and sentences of the channels it reads."""

    def __init__(self, scanner: Scanner) -> None:
        self.scanner = scanner
        self.changed: dict[_Channel, None] = {}  # since its last scan began, in order
        self.units = self.units_wanted = self.units_approved = 0
        self.sentences = self.sentences_approved = 0
        self.open_chars = 0  # since the last sentence ended
        self.running = False


class Reviewer:
    """A refusal is not raised: it goes to `stop`, which ends the attempt and calls `abandon`."""

    def __init__(
        self,
        settings: Settings,
        order: Order,
        calls: Calls,
        recorder: Recorder,
        stop: Callable[[str, bool], None],
    ) -> None:
        self._settings = settings
        self._order = order
        self._calls = calls
        self._recorder = recorder
        self._stop = stop
        # In `answer` a unit is a whole channel and every scanner sees it at once.
        self._whole = settings.unit == "answer"
        trailing = () if self._whole else settings.scanners
        self._followers = [_Follower(s) for s in trailing if s.when == "parallel"]
        self._finals = [s for s in trailing if s.when == "final"]
        self._channels: dict[int, _Channel] = {}
        self._progress: asyncio.Future[None] | None = None
        self._begun: set[str] = set()  # kinds of channel; reasoning may come long before the answer
        self._end_approved = self._abandoned = False
        self.retained = 0

    @property
    def owes_verdict(self) -> bool:
        """Whether text may have left that a scanner has yet to approve."""
        behind = any(f.units_approved < f.units for f in self._followers)
        return not self._end_approved and (behind or bool(self._finals))

    def abandon(self) -> None:
        self._abandoned = True
        self._channels.clear()
        for follower in self._followers:
            follower.changed.clear()
        wake(self._progress)

    def holds_text(self, is_finished: bool) -> bool:
        """Text that only passes a parallel or final scanner on its way out is not being held."""
        return any(is_finished or s.when == "blocking" for s in self._settings.scanners)

    def is_needed_for(self, unit: _core.Pending) -> bool:
        return bool(self._settings.scanners) or self._needs_authorization(unit)

    def _needs_authorization(self, unit: _core.Pending) -> bool:
        if self._whole or unit.kind == "end":
            return unit.kind == "end"
        return unit.kind != "prose" or unit.is_last or unit.channel not in self._begun

    async def authorize(self) -> None:
        if self._settings.authorize is None or self._abandoned:
            return
        scope = self._order.scope
        answer = await self._calls.start("the authorizer", self._settings.authorize, scope)
        if answer is not True and not self._abandoned:
            is_late = answer is NoAnswer.TIMEOUT or answer is NoAnswer.OVERLOADED
            self._stop(answer.value if is_late else "unauthorized", False)

    async def approve(self, unit: _core.Pending) -> list[Span]:
        """The redactions to commit with. The authorizer is asked last, just before release."""
        redactions = []
        if unit.kind == "end":
            await self._scan_end()
        elif self._settings.scanners and (text := unit.text):
            redactions = await self._scan_unit(unit, text)
        if self._needs_authorization(unit):
            await self.authorize()
        self._begun.add(unit.channel)
        return redactions

    async def _scan_unit(self, unit: _core.Pending, original: str) -> list[Span]:
        channel = self._channels.setdefault(unit.channel_id, _Channel(unit.channel))
        channel.tool = unit.tool
        scanners = [s for s in self._settings.scanners if channel.kind in s.channels]
        if scanners and (context := unit.repeated):
            if len(scanners) > 1:  # what one redacted in the original must not reach the next
                context, _ = await self._scan_in_turn(scanners, channel, context)
            self._retain(channel, context)
        text, redactions = await self._scan_in_turn(scanners, channel, original)
        if self._whole:
            others = [scanner for scanner in scanners if scanner.when != "blocking"]
            await self._scan_together(others, self._candidate(text, channel))
        elif scanners and not self._abandoned:
            self._retain(channel, text + "\n" if unit.kind == "record" else text)
            await self._keep_pace(unit, channel, len(text))
        return redactions

    async def _scan_in_turn(
        self, scanners: list[Scanner], channel: _Channel, original: str
    ) -> tuple[str, list[Span]]:
        """Each blocking scanner reads the text as the ones before it have redacted it."""
        redactions: list[Span] = []
        text = original
        for scanner in scanners:
            candidate = self._candidate(text, channel, channel.text)
            if scanner.when == "blocking" and (found := await self._scan(scanner, candidate)):
                redactions = spans.compose(redactions, found)
                text = spans.apply(original, redactions)
        return text, redactions

    def _retain(self, channel: _Channel, text: str) -> None:
        channel.text += (data := utf8(text))
        self.retained += len(data)

    async def _keep_pace(self, unit: _core.Pending, channel: _Channel, chars: int) -> None:
        """Waits until no parallel scanner would be too far behind with this unit sent."""
        waits = []
        for follower in self._followers:
            if channel.kind not in follower.scanner.channels:
                continue
            # Text without punctuation must not outrun the scanner either.
            follower.open_chars += chars
            ended = max(unit.sentences, follower.open_chars // self._settings.max_sentence_chars)
            reach = follower.sentences + max(ended, 1)
            follower.changed[channel] = None
            follower.units += 1
            follower.sentences += ended
            if ended:
                follower.open_chars = 0
                self._catch_up(follower)
            # A tool call that has run cannot be retracted, so it waits for its verdict.
            lag = 0 if unit.kind == "tool_call" else follower.scanner.max_lag
            if not lag:
                self._catch_up(follower)
            waits.append((follower, reach - lag if lag else float("inf")))
        for follower, sentences in waits:
            await self._wait_for(follower, sentences)

    async def _wait_for(self, follower: _Follower, sentences: float) -> None:
        """Until it has approved that many sentences, or all there is."""
        while (
            not self._abandoned
            and follower.units_approved < follower.units
            and follower.sentences_approved < sentences
        ):
            self._progress = self._calls.loop.create_future()
            await self._progress

    def _catch_up(self, follower: _Follower) -> None:
        follower.units_wanted = follower.units
        if not follower.running and follower.units_approved < follower.units:
            follower.running = True
            self._calls.track(self._calls.loop.create_task(self._follow(follower)))

    async def _follow(self, follower: _Follower) -> None:
        while not self._abandoned and follower.units_approved < follower.units_wanted:
            reached = follower.units, follower.sentences
            candidates = [self._whole_channel(channel) for channel in follower.changed]
            follower.changed.clear()
            for candidate in candidates:
                await self._scan(follower.scanner, candidate)
            if not self._abandoned:
                follower.units_approved, follower.sentences_approved = reached
                wake(self._progress)
        follower.running = False

    async def _scan_end(self) -> None:
        for follower in self._followers:
            self._catch_up(follower)
        for channel in list(self._channels.values()):
            if finals := [s for s in self._finals if channel.kind in s.channels]:
                await self._scan_together(finals, self._whole_channel(channel))
        for follower in self._followers:
            await self._wait_for(follower, float("inf"))
        self._end_approved = not self._abandoned

    def _whole_channel(self, channel: _Channel) -> Candidate:
        return self._candidate(channel.text.decode("utf-8", "surrogatepass"), channel)

    def _candidate(
        self, text: str, channel: _Channel, earlier: bytes | bytearray = b""
    ) -> Candidate:
        return Candidate(
            text,
            channel=channel.kind,
            scope=self._order.scope,
            tool=channel.tool,
            _earlier=earlier,
            _vault=self._order.vault,
        )

    async def _scan_together(self, scanners: list[Scanner], candidate: Candidate) -> None:
        calls = self._calls
        tasks = [calls.track(calls.loop.create_task(self._scan(s, candidate))) for s in scanners]
        await wait_for_all(calls.loop, tasks)
        for task in tasks:
            task.result()  # a scan that broke down has not approved

    async def _scan(self, scanner: Scanner, candidate: Candidate) -> list[Span]:
        if self._abandoned:
            return []
        started = monotonic()
        verdict = await self._calls.start(f"scanner {scanner.name!r}", scanner.fn, candidate)
        if self._abandoned:
            return []
        failure = _failure(scanner, candidate, verdict)
        self._recorder.note_scan(scanner, monotonic() - started, failure)
        if failure:
            self._stop(failure, True)
        elif verdict.action == "deny":
            self._recorder.denial = (
                scanner.name,
                recordable_label(scanner, verdict.label, candidate),
            )
            self._stop("blocked", True)
        elif verdict.spans:
            label = f"[REDACTED:{scanner.name}]"
            found = [(start, end, text or label) for start, end, text in verdict.spans]
            if replacements := self._with_tokens(scanner, candidate.text, found):
                self._recorder.note_redactions(scanner, candidate.channel, len(found))
            return replacements
        return []

    def _with_tokens(self, scanner: Scanner, text: str, found: list[Span]) -> list[Span]:
        """Spares the tokens that `text` has, and makes new ones if the scanner asks for it."""
        if (vault := self._order.vault) is None:
            return found
        terms = scanner._terms if self._order.fills_vault else None
        try:
            # Spans that overlap are merged first, since a token must stand for all that it covers.
            return vault.replacements(text, spans.compose((), found), terms)
        except Withheld as withheld:
            self._stop(withheld.reason, True)
            return []


def _failure(scanner: Scanner, candidate: Candidate, answer: object) -> str | None:
    """The reason code, unless `answer` is a verdict that this scanner may give."""
    if isinstance(answer, NoAnswer):
        return answer.value
    if not isinstance(answer, Verdict):
        problem = "returned something other than a Verdict"
    elif answer.spans and scanner.when != "blocking":
        problem = "tried to redact, which only a blocking scanner can"
    elif any(end > len(candidate.text) for _, end, _ in answer.spans):
        problem = "returned a span beyond the end of the text"
    else:
        return None
    log.warning("scanner %r %s", scanner.name, problem)
    return "scanner_failed"
