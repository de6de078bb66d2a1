"""The binding's short cut for the usual chunk, against the attempt's loop alone."""

import random

import pytest
from gate_kit import STOP, WHO, Script, audited, chat, is_idle, on_both_loops
from holdback import Done, Limits, Withheld
from holdback._gate import attempt as attempt_module
from holdback._gate import events as events_module
from holdback._gate.live import Run

WORDS = ["One. ", "né ", "Project Night", "jar ", " CASE-1", "23456 ", "\n", "", "word " * 30]
ENDINGS = [[STOP]] * 4 + [[], [Done("length")], [OSError()], [7], [STOP, "late"]]


async def one_case(seed):
    rng = random.Random(seed)
    gate, records = audited(
        unit=rng.choice(["prefix", "prefix", "sentence", "answer"]),
        limits=rng.choice([Limits(), Limits(max_held_bytes=400), Limits(max_buffered_bytes=400)]),
    )
    deltas, mode = rng.choices(WORDS, k=30), rng.choice(["text", "events", "wire"])
    options = {"keep_alive": rng.choice([None, 60])}
    if mode == "wire":
        attempt = gate.wire(Script(*chat(*deltas)), "openai-chat", **WHO, **options)
    else:
        attempt = gate.text(Script(*deltas, *rng.choice(ENDINGS)), **WHO)
    seen, cancel_at = [], rng.randrange(40)
    try:
        async with attempt:
            async for piece in attempt.events(**options) if mode == "events" else attempt:
                is_bytes = isinstance(piece, bytes)
                seen += (piece.replace(attempt.id.encode(), b"") if is_bytes else piece,)
                seen += (gate.buffered_bytes,)
                if len(seen) == cancel_at:
                    attempt.cancel()
        seen.append(await gate.replay(attempt.id, **WHO))
    except Withheld as withheld:
        seen.append(withheld.reason)
    assert is_idle(gate), seed
    return seen, attempt.outcome, [record["reason"] for record in records]


@on_both_loops
async def test_it_changes_no_result():
    entries, plain_next = [], Run.next

    def counted_next(run, got):
        entries.append(None)
        return plain_next(run, got)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Run, "next", counted_next)
        short = [await one_case(seed) for seed in range(400)]
        entries_with_it = len(entries)
        for module in (attempt_module, events_module):
            patch.setattr(module, "ShortCut", lambda _relay, plain_path, *_: plain_path(None))
        for seed, result in enumerate(short):
            assert await one_case(seed) == result, seed
    assert entries_with_it < 0.7 * (len(entries) - entries_with_it)
    assert len({outcome.reason for _, outcome, _ in short}) >= 8
