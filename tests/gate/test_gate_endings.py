"""What an ending says about the text that was sent before it."""

import asyncio
import contextvars

import pytest
from gate_kit import (
    HANG,
    POLICY,
    STOP,
    Script,
    allow,
    audited,
    chat,
    chunk,
    content,
    deny_on,
    hang,
    is_idle,
    on_both_loops,
    payloads,
    read_events,
    read_text,
    read_wire,
    until,
)
from holdback import Gate, Limits, Scanner

ABRUPT_ENDINGS = [
    ([], "incomplete"),
    ([chunk("CASE-123456 ")], "blocked"),
    ([b"data: {broken\n\n"], "invalid_event"),
    ([OSError()], "upstream_error"),
]
PROVIDER_ENDINGS = [
    (chat(finish="length"), "truncated"),
    (chat(finish="content_filter"), "refused"),
    ([b'data: {"error": {"message": "Busy"}}\n\n'], "upstream_error"),
]


@pytest.mark.parametrize("when", ["parallel", "final"])
@pytest.mark.parametrize(("ending", "reason"), ABRUPT_ENDINGS)
@on_both_loops
async def test_an_abrupt_ending_retracts_unjudged_text_on_the_wire(when, ending, reason):
    gate, records = audited(scanners=[Scanner(hang, when=when)])
    sent = await read_wire(gate.wire(Script(chunk("One.\n"), *ending), "openai-chat"))
    error = payloads(sent)[-1]["error"]
    assert (content(sent), error["reason"], error["retract"]) == ("One.\n", reason, True)
    assert [record["retract"] for record in records] == [True]
    assert is_idle(gate)


@pytest.mark.parametrize(("ending", "reason"), ABRUPT_ENDINGS)
@on_both_loops
async def test_text_that_has_its_verdict_is_not_retracted(ending, reason):
    gate = Gate(POLICY, scanners=[Scanner(allow, when="parallel", max_lag=0)])
    sent = await read_wire(gate.wire(Script(chunk("One.\n"), *ending), "openai-chat"))
    error = payloads(sent)[-1]["error"]
    assert (error["reason"], error["retract"]) == (reason, False)


@pytest.mark.parametrize("when", ["parallel", "final"])
@pytest.mark.parametrize(("ending", "reason"), PROVIDER_ENDINGS)
@on_both_loops
async def test_a_providers_own_ending_waits_for_the_verdict(when, ending, reason):
    for function, expected in [(allow, (reason, False)), (deny_on("One"), ("blocked", True))]:
        gate = Gate(POLICY, scanners=[Scanner(function, when=when)])
        attempt = gate.wire(Script(chunk("One and "), *ending), "openai-chat")
        await read_wire(attempt)
        assert (attempt.outcome.reason, attempt.outcome.retract) == expected


@on_both_loops
async def test_a_cancelled_attempt_counts_only_the_bytes_that_left():
    gate, records = audited(scanners=[Scanner(allow, when="final")])
    async with gate.wire(Script(chunk("One "), HANG), "openai-chat") as attempt:
        sent = await anext(attempt)
    assert (records[0]["bytes_released"], records[0]["retract"]) == (len(sent), False)

    gate, records = audited(unit="record")
    async with gate.text(Script('{"a":1}\n{"b":2}\n', HANG)) as attempt:
        async for event in attempt.events():
            if event.kind == "record":
                break
    assert records[0]["bytes_released"] == len(event.text)


@on_both_loops
async def test_a_cancellation_inside_the_source_is_not_the_readers():
    async def source():
        yield chunk("One ")
        connection = asyncio.get_running_loop().create_future()
        connection.cancel()
        await connection

    sent = await read_wire(Gate(POLICY).wire(source(), "openai-chat"))
    assert payloads(sent)[-1]["error"]["reason"] == "upstream_error"


@on_both_loops
async def test_an_async_function_may_return_the_source():
    script = Script("One.", STOP)

    async def connect():
        return script

    assert await read_text(Gate(POLICY).text(connect)) == ("One.", None)
    assert script.closed


@pytest.mark.parametrize("when", ["parallel", "final"])
@on_both_loops
async def test_the_status_does_not_flicker_while_nothing_is_held(when):
    gate = Gate(POLICY, scanners=[Scanner(allow, when=when)])
    events = await read_events(gate.text(Script("One ", "two ", "three ", STOP)))
    assert [event.status for event in events if event.status] == ["generating", "checking"]


@on_both_loops
async def test_attempts_that_share_an_alarm_time_out_apart():
    name, ended = contextvars.ContextVar("name"), []
    limits = Limits(total_timeout=2.2)
    gate = Gate(POLICY, limits=limits, audit=lambda record: ended.append((name.get(None), record)))

    async def enter(value):
        name.set(value)
        return await gate.text(Script(HANG)).__aenter__()

    attempts = await asyncio.gather(*map(enter, "abc"))
    attempts[0].cancel()
    await until(lambda: len(ended) == 3)
    late = dict(ended[1:])
    assert [late[value]["attempt_id"] for value in "bc"] == [a.id for a in attempts[1:]]
    assert all(r["reason"] == "timeout" and r["total_seconds"] >= 2.2 for r in late.values())
    assert is_idle(gate)
    assert not gate._settings.runner.alarms


@on_both_loops
async def test_in_shadow_a_tight_limit_does_not_cut_decoded_text():
    gate = Gate(POLICY, shadow=True, limits=Limits(max_total_bytes=400))
    attempt = gate.text(Script(*chat(*["word "] * 20)), "openai-chat")
    assert await read_text(attempt) == ("word " * 20, None)
    assert attempt.outcome.reason == "too_large"
