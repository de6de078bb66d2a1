"""Replay, from memory and from a real Redis."""

import asyncio
import shutil
import socket
import subprocess
import time

import pytest
from gate_kit import (
    HANG,
    POLICY,
    STOP,
    WHO,
    Script,
    audited,
    chat,
    deny_on,
    hang,
    is_idle,
    on_both_loops,
    read_events,
    read_text,
    read_wire,
    turns,
)
from holdback import Gate, Limits, Policy, Rule, Scanner, Withheld
from holdback.stores import MemoryStore, RedisStore


async def release(gate, text="Ask Project Nightjar, né."):
    attempt = gate.text(Script(*text, STOP), **WHO)
    assert (await read_text(attempt))[1] is None
    return attempt.id


async def refusal(gate, attempt_id, **who):
    with pytest.raises(Withheld) as caught:
        await gate.replay(attempt_id, **(WHO | who))
    return caught.value.reason


@on_both_loops
async def test_the_default_store_replays_text_to_its_recipient_only():
    gate, records = audited()
    attempt_id = await release(gate)
    assert await gate.derive(unit="sentence").replay(attempt_id, **WHO) == "Ask [internal], né."
    assert (records[1]["kind"], records[1]["result"]) == ("replay", attempt_id)
    for who in [{"recipient": "u2"}, {"recipient": None}, {"destination": "mail"}]:
        assert await refusal(gate, attempt_id, **who) == "unauthorized"
        assert await refusal(gate.derive(shadow=True), attempt_id, **who) == "unauthorized"
    for unknown in ["0" * 32, "", "*", attempt_id + ":5", None]:
        assert await refusal(gate, unknown) == "unauthorized"
    assert len(records) == 13
    assert is_idle(gate)


@on_both_loops
async def test_replay_checks_everything_again():
    gate = Gate(POLICY)
    attempt_id = await release(gate, "Ask Ann.")
    redacting = Policy([Rule("name", terms=["Ann"], action="redact", replacement="X")])
    assert await gate.derive(policy=redacting).replay(attempt_id, **WHO) == "Ask X."
    for changes, reason in [
        ({"policy": Policy([Rule("name", terms=["Ann"])])}, "blocked"),
        ({"scanners": [Scanner(deny_on("Ann"), when="final")]}, "blocked"),
        ({"authorize": lambda scope: scope.attempt_id != attempt_id}, "unauthorized"),
    ]:
        assert await refusal(gate.derive(**changes), attempt_id) == reason


@pytest.mark.parametrize("read", [read_text, read_events])
@pytest.mark.parametrize("text", ['{"a":"\\u0041nn"}\n{"a":2}\n', '[{"a":"\\u0041nn"}, {"a":2}]'])
@on_both_loops
async def test_records_are_decoded_again(read, text):
    gate = Gate(POLICY, unit="record")
    attempt = gate.text(Script(text, STOP), **WHO)
    await read(attempt)
    lines = '{"a":"\\u0041nn"}\n{"a":2}\n'
    assert await gate.replay(attempt.id, **WHO) == (text if read is read_text else lines)
    stricter = gate.derive(unit="prefix", policy=Policy([Rule("name", terms=["Ann"])]))
    assert await refusal(stricter, attempt.id) == "blocked"


@on_both_loops
async def test_a_pending_attempt_is_not_replayed():
    gate = Gate(POLICY)
    async with gate.text(Script("One ", HANG), **WHO) as attempt:
        await anext(attempt)
        assert await refusal(gate, attempt.id) == "unauthorized"


@on_both_loops
async def test_the_result_is_stored_before_the_end_event():
    gate = Gate(POLICY)
    async with gate.text(Script("One ", "two", STOP), **WHO) as attempt:
        async for event in attempt.events():
            if event.kind == "end":
                replayed = await gate.replay(attempt.id, **WHO)
    assert replayed == "One two"


@on_both_loops
async def test_nothing_is_kept_that_nothing_needs():
    deltas = ["word " * 20] * 100
    gate = Gate(POLICY)
    for attempt, keeps in [
        (gate.text(Script(*deltas, STOP), **WHO), True),
        (gate.text(Script(*deltas, STOP)), False),
        (gate.derive(store=False).text(Script(*deltas, STOP), **WHO), False),
        (gate.wire(Script(*chat(*deltas)), "openai-chat", **WHO), True),
        (gate.wire(Script(*chat(*deltas)), "openai-chat"), False),
    ]:
        async with attempt:
            peak = max([gate.buffered_bytes async for _ in attempt])
        assert (peak >= 10_000) if keeps else (peak < 2000)


@on_both_loops
async def test_a_result_too_large_to_keep_is_still_released():
    gate, records = audited(limits=Limits(max_held_bytes=500))
    attempt_id = await release(gate, "word " * 200)
    assert records[0]["result"] is None
    assert await refusal(gate, attempt_id) == "unauthorized"


@on_both_loops
async def test_the_memory_store_is_bounded():
    store = MemoryStore(max_bytes=10, max_results=3)
    for key in "abcd":
        await store.put(key, b"12")
    assert [await store.get(key) for key in "abcd"] == [None, b"12", b"12", b"12"]
    await store.put("e", b"12345678")
    assert [await store.get(key) for key in "cde"] == [None, b"12", b"12345678"]
    with pytest.raises(OverflowError):
        await store.put("f", b"x" * 11)
    store = MemoryStore(ttl=0.01)
    await store.put("a", b"1")
    await asyncio.sleep(0.03)
    assert await store.get("a") is None


@on_both_loops
async def test_a_damaged_misplaced_or_newer_result_is_refused():
    store = MemoryStore()
    gate = Gate(POLICY, store=store)
    attempt_id, other_id = await release(gate), await release(gate)
    value = await store.get(attempt_id)
    newer = value.replace(b'"schema_version": 1', b'"schema_version": 2')
    for bad in [b"", b"[]\nx", value + b"\xff", newer, await store.get(other_id)]:
        await store.put(attempt_id, bad)
        assert await refusal(gate, attempt_id) == "unauthorized"


@on_both_loops
async def test_a_store_that_hangs_costs_only_the_replay():
    class Stuck(MemoryStore):
        get = staticmethod(hang)

        async def put(self, key, value):
            await hang(key)

    gate, records = audited(store=Stuck(), limits=Limits(scanner_timeout=0.05))
    attempt_id = await release(gate)
    assert (records[0]["reason"], records[0]["result"]) == ("released", None)
    assert await refusal(gate, attempt_id) == "timeout"


@on_both_loops
async def test_storing_in_memory_takes_no_turn_of_the_loop():
    """During one, every answer that ends at that moment would be in memory twice."""
    gate, others = Gate(POLICY), []

    async def source():
        yield "Hello."
        yield STOP

    async with gate.text(source(), **WHO) as attempt:
        asyncio.get_running_loop().call_soon(others.append, "ran")
        assert [text async for text in attempt]
    assert not others
    assert await gate.replay(attempt.id, **WHO) == "Hello."


@on_both_loops
async def test_a_result_too_large_for_the_store_costs_only_the_replay(caplog):
    gate, records = audited(store=MemoryStore(max_bytes=10))
    attempt_id = await release(gate)
    assert (records[0]["reason"], records[0]["result"]) == ("released", None)
    assert "OverflowError" in caplog.text
    assert await refusal(gate, attempt_id) == "unauthorized"


@pytest.fixture(scope="module")
def redis_url(tmp_path_factory):
    redis = pytest.importorskip("redis")
    if shutil.which("redis-server") is None:
        pytest.skip("redis-server is not installed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    folder = tmp_path_factory.mktemp("redis")
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server:
        try:
            with redis.Redis("127.0.0.1", port) as client:
                for _ in range(200):
                    try:
                        client.ping()
                        break
                    except redis.ConnectionError:
                        time.sleep(0.05)
            yield f"redis://127.0.0.1:{port}"
        finally:
            server.terminate()


@on_both_loops
async def test_replicas_share_redis(redis_url):
    from redis.asyncio import Redis

    client = Redis.from_url(redis_url)
    await client.flushall()
    stores = [RedisStore(redis_url, ttl=60), RedisStore(client)]
    first, second = (Gate(POLICY, store=store) for store in stores)

    ids = await asyncio.gather(*(release(first) for _ in range(120)))
    stream = chat("One ", "two")
    wire = first.wire(Script(*stream), "openai-chat", **WHO)
    await read_wire(wire)
    await read_text(first.text(Script("CASE-123456", STOP), **WHO))

    assert await second.replay(ids[0], **WHO) == "Ask [internal], né."
    assert await second.replay(wire.id, **WHO) == b"".join(stream)
    assert await refusal(second, ids[0], recipient="u2") == "unauthorized"
    stricter = second.derive(policy=Policy([Rule("two", terms=["two"])]))
    assert await refusal(stricter, wire.id) == "blocked"
    assert await client.dbsize() == 121
    assert 0 < await client.ttl(f"holdback:result:{wire.id}") <= 60
    await stores[0].delete(wire.id)
    assert await refusal(second, wire.id) == "unauthorized"
    with pytest.raises(ValueError, match="decode_responses"):
        RedisStore(Redis.from_url(redis_url, decode_responses=True))
    await stores[0].aclose()
    await client.aclose()


@on_both_loops
async def test_the_default_store_replays_a_wire_stream():
    gate = Gate(POLICY)
    attempt = gate.wire(Script(*chat("Ask Project ", "Nightjar.")), "openai-chat", **WHO)
    sent = await read_wire(attempt)
    assert await gate.replay(attempt.id, **WHO) == sent
    assert await refusal(gate, attempt.id, recipient="u2") == "unauthorized"


@on_both_loops
async def test_copies_for_replay_do_not_crowd_out_other_attempts():
    gate = Gate(POLICY, limits=Limits(max_buffered_bytes=10_000))
    async with gate.text(Script(*["word " * 20] * 95, HANG), **WHO) as long:
        for _ in range(95):
            await anext(long)
        assert await gate.check("word " * 800) == "word " * 800
    assert is_idle(gate)


class SlowStore(MemoryStore):
    async def get(self, key, /):
        await asyncio.Event().wait()


@on_both_loops
async def test_a_replay_that_waits_for_the_store_is_bounded_and_audited():
    gate, records = audited(store=SlowStore(), limits=Limits(max_streams=1))
    waiting = asyncio.create_task(gate.replay("0" * 32, **WHO))
    await turns()
    assert await refusal(gate, "1" * 32) == "overloaded"
    waiting.cancel()
    await asyncio.wait([waiting])
    assert waiting.cancelled()
    assert [record["reason"] for record in records] == ["overloaded", "cancelled"]
    assert is_idle(gate)
