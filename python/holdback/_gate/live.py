"""Handing an attempt's output to its consumer: the hot loop, keep-alives and events."""

import asyncio
from asyncio import current_task
from collections import deque
from collections.abc import AsyncIterator
from time import monotonic
from typing import Any, AnyStr

from .flow import Flow
from .lifecycle import Phase
from .settings import Request, Settings
from .values import Event, Source, Status, check_keep_alive


class LiveAttempt(Flow[AnyStr]):
    __slots__ = ("_iterated", "_noting", "_pump")

    def __init__(self, settings: Settings, request: Request, source: Source[Any]) -> None:
        super().__init__(settings, request, source)
        self._pump: asyncio.Task[None] | None = None
        self._iterated = False
        self._noting = True  # the ledger wants to see the output

    async def __anext__(self) -> AnyStr:
        if self._attended:
            raise self._misuse()
        self._attended = True
        try:
            while True:
                # `Upstream.read`, `_push`, `_charge` and `_hand_over`, cut down to what a routine
                # chunk needs and inlined: a call costs as much as the core's own work.
                while self._routine:
                    upstream = self._upstream
                    task: Any = current_task(self._loop)
                    upstream.reader = task
                    upstream.cancelling = task.cancelling()
                    upstream.since = monotonic()
                    try:
                        chunk = await upstream.next_chunk()
                    except BaseException as error:
                        chunk = upstream.end_read(None, error)
                    if not self._routine or (pushed := self._meter.push(chunk)) is None:
                        self._routine = False
                        await self._take(upstream.end_read(chunk) if upstream.reader else chunk)
                        break
                    upstream.reader = None
                    if type(pushed) is tuple:
                        self._absorb(*pushed)
                    elif pushed:
                        output: AnyStr = pushed
                        if self._noting:
                            self._note(output)
                        return output
                piece: AnyStr | None = await self._next_piece()
                if piece:
                    return piece
        except BaseException as error:
            self._leave(error)
            raise
        finally:
            self._attended = False

    async def _next_piece(self) -> Any:
        """Output, or nothing if a step made none."""
        if self._phase is Phase.NEW:
            raise RuntimeError("enter the attempt first: async with gate.text(...) as attempt")
        if self._itemized:
            raise RuntimeError("this attempt is being read through events()")
        self._iterated = True
        if self._became_routine():
            return None
        if not await self._advance(self._request.keep_alive, read_first=True):
            return None if self._job or self._session.reason else self._session.keep_alive()
        piece = self._hand_over()
        if piece is None and self._outcome is not None:
            raise self._ending()
        return piece

    def _became_routine(self) -> bool:
        self._routine = self._phase is Phase.READING and not (
            self._outbox
            or self._review
            or self._job
            or self._request.keep_alive
            or self._ledger.wants_input
        )
        return self._routine

    async def _advance(self, patience: float | None, *, read_first: bool) -> bool:
        """Takes a step, or with `patience` as many as give output. False if patience ran out."""
        if len(self._outbox) > 1:
            await self._pace()
        elif self._pump is None and not self._outbox:
            # A read that gives output at once needs no task: its silence was upstream's own.
            if patience is None or (read_first and self._phase is not Phase.REVIEWING):
                await self._step()
            if patience is not None and not self._outbox and self._outcome is None:
                self._pump = self._calls.spawn(self._fill())
        if self._pump is not None:
            if not self._pump.done():
                await asyncio.wait([self._pump], timeout=patience)
            if not self._pump.done():
                return False
            pump, self._pump = self._pump, None
            pump.result()
        if self._outcome is not None:
            if self._outbox and self._noting:
                self._note_last_output()
            await self._wrap_up()
        return True

    async def _fill(self) -> None:
        status = self._status()
        while not self._outbox and self._outcome is None:
            await self._step()
            if self._itemized and self._status() != status:
                break

    def _note_last_output(self) -> None:
        """What precedes a failure is handed over after the audit record is written."""
        for piece in self._outbox:
            self._note(piece)
        self._noting = False

    def _hand_over(self) -> Any:
        if not self._outbox:
            return None
        piece = self._outbox[0]
        del self._outbox[0]
        if self._noting:
            self._note(piece)
        return piece

    def _note(self, piece: Any) -> None:
        if self._itemized:
            kind, _, text = piece
            # Records come without their punctuation, so they are stored as JSON Lines.
            piece = {"text": text, "record": text + "\n"}.get(kind, "")
        self._noting = self._ledger.sent(piece, self._session.text_sent)
        if self._outcome is None and self._ledger.retained:
            self._charge()

    def _status(self) -> Status:
        """Text that only passes a parallel or final scanner on its way out is not being held."""
        scanners = self._settings.scanners
        if self._phase is not Phase.REVIEWING or not scanners:
            return "generating"
        finished = self._input_ended or self._session.finish_reason is not None
        held = finished or any(scanner.when == "blocking" for scanner in scanners)
        return "checking" if held else "generating"

    def _leave(self, error: BaseException) -> None:
        """A read that was cut short cannot be resumed, so it ends the attempt."""
        self._attended = False
        if self._phase is not Phase.NEW and not isinstance(error, StopAsyncIteration):
            self._stop("cancelled")
            self._wrap_up_soon()

    def filler(self) -> bytes:
        """Keep-alive bytes, if text is held and no thread has the session."""
        session = self._session
        is_holding = self._job is None and session.reason is None and session.held_bytes
        return session.keep_alive() if is_holding else b""

    def _misuse(self) -> BaseException:
        if self._wrapping is None:
            return RuntimeError("an attempt has one reader at a time")
        return self._ending()  # it has been left, or is being left

    def _ending(self) -> BaseException:
        reason = self._outcome.reason if self._outcome else "cancelled"
        wanted = reason == "truncated" and self._settings.release_truncated
        if self._request.wire or reason == "released" or wanted:
            return StopAsyncIteration()
        return self._withheld()

    def events(self, *, keep_alive: float | None = None) -> AsyncIterator[Event]:
        check_keep_alive(keep_alive)
        if self._request.wire:
            raise TypeError("events() is for gate.text; gate.text(chunks, format) takes wire bytes")
        if self._phase is Phase.NEW or self._iterated:
            raise RuntimeError("call events() once, inside `async with`, instead of iterating")
        self._iterated = self._itemized = True
        self._outbox = deque(self._outbox)
        self._session.collect_items()
        return _Events(self, keep_alive)


class _Events:
    """A class, because a generator that is dropped half-way costs the loop a task to close."""

    def __init__(self, attempt: LiveAttempt[Any], keep_alive: float | None) -> None:
        self._attempt = attempt
        self._keep_alive = keep_alive
        self._status: Status | None = None
        self._closing: list[Event] | None = None

    def __aiter__(self) -> "_Events":
        return self

    async def __anext__(self) -> Event:
        if self._closing is None and (event := await self._next_open()):
            return event
        if not self._closing:
            raise StopAsyncIteration
        return self._closing.pop()

    async def aclose(self) -> None:
        self._closing = []

    async def _next_open(self) -> Event | None:
        attempt = self._attempt
        if attempt._attended and attempt._wrapping is None:
            raise attempt._misuse()
        attempt._attended = True
        try:
            while True:
                going = attempt._phase in (Phase.READING, Phase.REVIEWING) and not attempt._outbox
                if going and attempt._status() != self._status:
                    self._status = attempt._status()
                    return Event("status", status=self._status)
                if not await attempt._advance(self._keep_alive, read_first=False):
                    return Event("status", status=self._status)
                if item := attempt._hand_over():
                    return Event(item[0], name=item[1], text=item[2])
                if outcome := attempt.outcome:
                    self._closing = [Event("end", reason=outcome.reason, retract=outcome.retract)]
                    if outcome.retract:
                        self._closing.append(Event("retract", reason=outcome.reason, retract=True))
                    return None
        except BaseException as error:
            attempt._leave(error)
            raise
        finally:
            attempt._attended = False
