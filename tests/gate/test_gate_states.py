"""The transition table, and that attempts take every move in it and no other."""

import asyncio
import re
from pathlib import Path

import pytest
from gate_kit import DONE, HANG, POLICY, STOP, Script, allow, chat, read_text, read_wire, until
from holdback import Gate, Scanner
from holdback._gate import live
from holdback._gate.state import TRANSITIONS, State, Trigger, after

MOVES = {(state, trigger) for state, moves in TRANSITIONS.items() for trigger in moves}
LARGE = "word " * 100_000


def test_a_move_that_is_not_in_the_table_raises():
    with pytest.raises(RuntimeError, match="SETTLED cannot take READ"):
        after(State.SETTLED, Trigger.READ)


def test_the_manual_shows_the_table():
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| `([A-Z]+)` \|.*\|(.*)\|$", page)
    shown = {State[state]: {State[n] for n in re.findall("[A-Z]+", to)} for state, to in rows}
    assert shown == {state: set(moves.values()) for state, moves in TRANSITIONS.items()}


def test_every_move_is_taken(monkeypatch):
    taken = set()

    def watched(state, trigger):
        taken.add((state, trigger))
        return after(state, trigger)

    async def main():
        plain, scanned = Gate(POLICY), Gate(POLICY, scanners=[Scanner(allow, when="final")])
        for gate in (plain, scanned, plain.derive(unit="answer")):
            for script in (["One", STOP], [LARGE, STOP], ["One", STOP, "late"], ["CASE-123456 "]):
                await read_text(gate.text(Script(*script)))
            await read_text(gate.text(Script("One"), complete_on_exhaustion=True))
            for tail in ([], [DONE], [b": %s\n\n" % LARGE.encode()], [OSError()]):
                await read_wire(gate.wire(Script(*chat("One"), *tail), "openai-chat"))
        await read_text(scanned.text(Script("One ", OSError())))
        await read_text(plain.derive(authorize=lambda _: False).text(Script()))
        denied = iter([True, False])
        await read_text(plain.derive(authorize=lambda _: next(denied)).text(Script("One ")))

        early = plain.text(Script())
        early.cancel()
        await read_text(early)
        busy = plain.text(Script(LARGE * 10, HANG))
        reader = asyncio.create_task(read_text(busy))
        taken.discard(offload := (State.READING, Trigger.OFFLOAD))
        while offload not in taken:  # noqa: ASYNC110
            await asyncio.sleep(0)
        busy.cancel()
        busy.cancel()
        await until(reader.done)

    monkeypatch.setattr(live, "after", watched)
    asyncio.run(main())
    assert taken == MOVES
