"""Random settings, cuts and interruptions, against the policy on the whole text."""

import asyncio
import random

from gate_kit import (
    POLICY,
    STOP,
    WHO,
    Script,
    audited,
    chat,
    content,
    is_idle,
    on_both_loops,
    read_events,
    read_text,
    read_wire,
    turns,
)
from holdback import Scanner, Verdict, Withheld

WORDS = ["One. ", "né ", "Project Nightjar", " CASE-1", "23456 ", "\n", "好。", "word " * 30]


def cut(rng, whole):
    points = sorted(rng.choices(range(len(whole) + 1), k=rng.randrange(8)))
    return [whole[a:b] for a, b in zip([0, *points], [*points, len(whole)], strict=True)]


async def one_case(seed):
    rng = random.Random(seed)

    async def scan(candidate):
        await turns(rng.randrange(6))
        return Verdict.allow()

    async def authorize(scope):
        return True

    unit = rng.choice(["prefix", "sentence", "answer"])
    whens = ["parallel", "final"] + ["blocking"] * (unit != "prefix")
    gate, records = audited(
        unit=unit,
        scanners=[
            Scanner(scan, when=rng.choice(whens), max_lag=rng.randrange(3))
            for _ in range(rng.randrange(3))
        ],
        authorize=rng.choice([None, authorize]),
        digest_key=rng.choice([None, None, b"key"]),
    )
    text = "".join(rng.choices(WORDS, k=rng.randrange(10)))
    deltas = cut(rng, text)
    stream = Script(*cut(rng, b"".join(chat(*deltas))))
    mode = rng.choice(["text", "events", "wire"])
    if mode == "wire":
        attempt = gate.wire(stream, "openai-chat", keep_alive=rng.choice([None, 0.001]), **WHO)
    elif rng.random() < 0.5:
        attempt = gate.text(stream, "openai-chat", **WHO)
    else:
        attempt = gate.text(Script(*deltas, STOP), **WHO)

    async def read():
        if mode == "wire":
            return content(await read_wire(attempt))
        if mode == "text":
            return (await read_text(attempt))[0]
        events = await read_events(attempt, keep_alive=rng.choice([None, 0.001]))
        assert events[-1].reason == attempt.outcome.reason, seed
        return "".join(event.text for event in events)

    task = asyncio.create_task(read())
    interrupted = rng.random() < 0.4
    if interrupted:
        await turns(rng.randrange(40))
        attempt.cancel()
    try:
        sent = await task
    except Withheld:  # cancelled during admission
        sent = ""

    blocks = [finding.start for finding in POLICY.scan(text) if finding.action == "block"]
    expected = POLICY.redact(text[: min(blocks, default=len(text))])
    reason = attempt.outcome.reason
    assert reason == ("blocked" if blocks else "released") or (
        interrupted and reason == "cancelled"
    ), seed
    if reason == "released":
        assert sent == expected, seed
    else:
        assert expected.startswith(sent), seed
        assert unit != "answer" or not sent, seed
    assert [record["reason"] for record in records] == [reason], seed
    assert is_idle(gate), seed


@on_both_loops
async def test_random_attempts():
    for batch in range(0, 1000, 50):
        await asyncio.gather(*map(one_case, range(batch, batch + 50)))
