"""Every reason code: what was sent, the audit record, and the budget afterwards."""

import json

import pytest
from gate_kit import (
    DONE,
    HANG,
    STOP,
    WHO,
    Script,
    audited,
    chat,
    chunk,
    content,
    deny_on,
    hang,
    is_idle,
    on_both_loops,
    payloads,
    read_text,
    read_wire,
)
from holdback import Done, Limits, Scanner, Withheld

FIRST = "One is fine.\n"


async def broken(candidate):
    if "Two" in candidate.text:
        raise RuntimeError("down")
    return await deny_on("never")(candidate)


async def stuck(candidate):
    return await (hang if "Two" in candidate.text else deny_on("never"))(candidate)


def case(reason, script, **options):
    return pytest.param(reason, script, options, id=reason)


# Each script starts with FIRST, which a streaming unit has sent by the time the rest fails.
TEXT_CASES = [
    case("blocked", ["Two CASE-12", "3456.", STOP]),
    case("blocked", ["Two.", STOP], scanners=[Scanner(deny_on("Two"))]),
    case("incomplete", ["Two"]),
    case("truncated", ["Two", Done("length")]),
    case("refused", ["Two", Done("content_filter")]),
    case("upstream_error", ["Two", ConnectionError()]),
    case("upstream_error", ["Two", STOP, ConnectionError()]),
    case("invalid_event", ["Two", None, STOP]),
    case("invalid_event", ["Two", b"bytes", STOP]),
    case("invalid_tail", ["Two", STOP, "more"]),
    case("invalid_tail", ["Two", STOP, Done("content_filter")]),
    case("too_large", ["Two", "x" * 65, STOP], limits=Limits(max_event_bytes=64)),
    case("too_large", ["Two", "x" * 65, STOP], limits=Limits(max_total_bytes=64)),
    case("too_large", ["Two", *"x" * 400, STOP], limits=Limits(max_held_bytes=200)),
    case("overloaded", ["Two", *"x" * 400, STOP], limits=Limits(max_buffered_bytes=200)),
    case("timeout", ["Two", HANG], limits=Limits(idle_timeout=0.2)),
    case("timeout", ["Two", *[0.02, "o"] * 200], limits=Limits(total_timeout=0.2)),
    case("timeout", ["Two.", STOP], scanners=[Scanner(stuck)], limits=Limits(scanner_timeout=0.2)),
    case("scanner_failed", ["Two.", STOP], scanners=[Scanner(broken)]),
]

ERROR = b'data: {"error": {"message": "The server had a problem.", "type": "server_error"}}\n\n'
AUDIO = {"audio": {"id": "a1", "data": "UklGRiQAAABXQVZF"}}
WIRE_CASES = [
    case("blocked", chat("Two CASE-12", "3456.")),
    case("blocked", chat("Two."), scanners=[Scanner(deny_on("Two"))]),
    case("incomplete", [chunk("Two")]),
    case("truncated", chat("Two", finish="length")),
    case("refused", chat("Two", finish="content_filter")),
    case("upstream_error", [chunk("Two"), ERROR]),
    case("upstream_error", [chunk("Two"), ConnectionError()]),
    case("invalid_event", [chunk("Two"), b"data: Two\n\n"]),
    case("invalid_event", [chunk("Two"), "a str"]),
    case("invalid_tail", [chunk("Two"), chunk({}, "stop"), chunk("Two"), DONE]),
    case("non_text", chat("Two", AUDIO)),
    case("too_large", chat("Two", "x" * 2000), limits=Limits(max_event_bytes=1000)),
    case("overloaded", chat("Two", *"x" * 400), limits=Limits(max_buffered_bytes=4000)),
    case("timeout", [chunk("Two"), HANG], limits=Limits(idle_timeout=0.2)),
    case("scanner_failed", chat("Two."), scanners=[Scanner(broken)]),
]


async def assert_ended(gate, records, attempt, source, reason):
    assert attempt.outcome.reason == reason
    (record,) = records
    assert (record["attempt_id"], record["reason"]) == (attempt.id, reason)
    assert record["decision"] == ("released" if reason == "released" else "withheld")
    assert (record["recipient"], record["destination"]) == ("u1", "portal")
    assert source.closed == source.opened
    assert is_idle(gate)
    if reason != "released":
        assert record["result"] is None
        with pytest.raises(Withheld):
            await gate.replay(attempt.id, **WHO)


@pytest.mark.parametrize("unit", ["sentence", "answer"])
@pytest.mark.parametrize(("reason", "script", "options"), TEXT_CASES)
@on_both_loops
async def test_text_failure(unit, reason, script, options):
    gate, records = audited(unit=unit, **options)
    source = Script(FIRST, "T", script[0][1:], *script[1:])
    attempt = gate.text(source, **WHO)
    sent, withheld = await read_text(attempt)
    assert sent == ("" if unit == "answer" else FIRST)
    assert (withheld.reason, withheld.attempt_id) == (reason, attempt.id)
    assert records[0]["bytes_released"] == len(sent)
    await assert_ended(gate, records, attempt, source, reason)


@pytest.mark.parametrize("unit", ["sentence", "answer"])
@pytest.mark.parametrize(("reason", "script", "options"), WIRE_CASES)
@on_both_loops
async def test_wire_failure(unit, reason, script, options):
    gate, records = audited(unit=unit, **options)
    source = Script(chunk(FIRST), chunk("T"), *script)
    attempt = gate.wire(source, "openai-chat", **WHO)
    sent = await read_wire(attempt)
    assert content(sent) == ("" if unit == "answer" else FIRST)
    provider_ended = reason in ("truncated", "refused") or ERROR in script
    if provider_ended and unit != "answer":
        assert sent.endswith(script[-1])
    else:
        error = json.dumps(payloads(sent)[-1]["error"])
        assert reason in error
        assert attempt.id in error
        assert DONE not in sent
    await assert_ended(gate, records, attempt, source, reason)


@pytest.mark.parametrize("unit", ["prefix", "sentence", "answer"])
@on_both_loops
async def test_released(unit):
    gate, records = audited(unit=unit)
    source = Script("Ask Project Ni", "ghtjar. See CASE-1", STOP)
    attempt = gate.text(source, **WHO)
    assert await read_text(attempt) == ("Ask [internal]. See CASE-1", None)
    await assert_ended(gate, records, attempt, source, "released")

    records.clear()
    events = chat("One. ", "See CASE-1")
    source = Script(*events)
    attempt = gate.wire(source, "openai-chat", **WHO)
    assert await read_wire(attempt) == b"".join(events)
    await assert_ended(gate, records, attempt, source, "released")


@pytest.mark.parametrize("wire", [False, True])
@on_both_loops
async def test_unauthorized_at_admission(wire):
    gate, records = audited(authorize=lambda scope: False)
    source = Script("never read")
    attempt = gate.wire(source, "openai-chat", **WHO) if wire else gate.text(source, **WHO)
    with pytest.raises(Withheld, match="unauthorized"):
        await attempt.__aenter__()
    assert not source.opened
    await assert_ended(gate, records, attempt, source, "unauthorized")


@on_both_loops
async def test_overloaded_at_admission():
    gate, records = audited(limits=Limits(max_streams=1))
    source = Script("never read")
    attempt = gate.derive(unit="answer").text(source, **WHO)
    async with gate.derive(audit=None).text(Script(HANG)):
        with pytest.raises(Withheld, match="overloaded"):
            await attempt.__aenter__()
        assert gate.open_streams == 1
    assert not source.opened
    await assert_ended(gate, records, attempt, source, "overloaded")


@on_both_loops
async def test_cancelled():
    gate, records = audited()
    source = Script("See CASE-1", " and more", STOP)
    async with gate.text(source, **WHO) as attempt:
        assert await anext(attempt) == "See "
        assert gate.buffered_bytes > 0
        attempt.cancel()
        assert is_idle(gate)
        with pytest.raises(Withheld, match="cancelled"):
            await anext(attempt)
    await assert_ended(gate, records, attempt, source, "cancelled")

    records.clear()
    source = Script(*chat("One ", "two"))
    async with gate.wire(source, "openai-chat", **WHO) as attempt:
        assert content(await anext(attempt)) == "One "
        attempt.cancel()
        assert [data async for data in attempt] == []
    await assert_ended(gate, records, attempt, source, "cancelled")
