"""Sources, tails, keep-alives, events, check, derive and shadow mode."""

import asyncio
import csv
import json
from contextlib import asynccontextmanager

import pytest
from gate_kit import (
    DONE,
    HANG,
    POLICY,
    STOP,
    WHO,
    Script,
    allow,
    audited,
    chat,
    chunk,
    deny_on,
    is_idle,
    on_both_loops,
    read_events,
    read_text,
    read_wire,
    tool_call,
)
from holdback import Done, Gate, Limits, Policy, Rule, Scanner, Verdict, Withheld
from shared_data import shared_path

RESPONSE_END = (
    b"event: response.completed\n"
    b'data: {"type":"response.completed","sequence_number":0,'
    b'"response":{"id":"resp_1","object":"response","status":"completed","output":[]}}\n\n'
)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"authorize": lambda scope: True},
        {"unit": "sentence", "scanners": [Scanner(allow), Scanner(allow, when="parallel")]},
        {"unit": "answer", "scanners": [Scanner(allow)]},
    ],
    ids=["plain", "authorized", "sentence", "answer"],
)
def test_recordings_end_as_expected_and_leave_byte_for_byte(options):
    folder = shared_path("data", "streams")
    with (folder / "INDEX.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    gate = Gate(Policy([]), **options)

    async def as_expected(row):
        data = (folder / row["file"]).read_bytes()
        source = Script(*(data[i : i + 997] for i in range(0, len(data), 997)))
        attempt = gate.wire(source, row["file"].split("/")[0])
        intact = await read_wire(attempt) == data or not attempt.outcome.released
        return intact and attempt.outcome.reason in row["reason"].split("|")

    async def unexpected():
        return [row["file"] for row in rows if not await as_expected(row)]

    assert asyncio.run(unexpected()) == []
    assert is_idle(gate)


@on_both_loops
async def test_a_factory_opens_after_admission_and_closes_with_the_attempt():
    steps = []

    @asynccontextmanager
    async def connect():
        steps.append("open")
        yield Script("CASE-123456", HANG)
        steps.append("close")

    gate = Gate(POLICY, authorize=lambda scope: steps.append("admit") is None)
    assert (await read_text(gate.text(connect)))[1].reason == "blocked"
    assert steps == ["admit", "open", "close"]


@on_both_loops
async def test_a_factory_that_raises_is_an_upstream_error():
    def connect():
        raise ConnectionError

    assert b"upstream_error" in await read_wire(Gate(POLICY).wire(connect, "openai-chat"))


@on_both_loops
async def test_completion_signals():
    gate = Gate(POLICY)
    assert await read_text(gate.text(Script("CASE-1"), complete_on_exhaustion=True)) == (
        "CASE-1",
        None,
    )
    assert await read_text(gate.text(Script("CASE-1", STOP, "", STOP))) == ("CASE-1", None)
    assert await read_text(gate.text(Script("CASE-1", STOP, HANG))) == ("CASE-1", None)
    gate = Gate(POLICY, unit="answer", release_truncated=True)
    attempt = gate.text(Script("See CASE-1", Done("length")))
    assert await read_text(attempt) == ("See ", None)
    assert attempt.outcome.reason == "truncated"


@on_both_loops
async def test_tails():
    gate = Gate(POLICY)
    for tail, reason in [([DONE], "released"), ([HANG], "released"), ([OSError()], "released")]:
        attempt = gate.wire(Script(RESPONSE_END, *tail), "openai-responses")
        assert await read_wire(attempt) == RESPONSE_END + (DONE if tail == [DONE] else b"")
        assert attempt.outcome.reason == reason

    attempt = gate.wire(Script(*chat("Hi"), chunk("late")), "openai-chat")
    assert b"late" not in await read_wire(attempt)
    assert attempt.outcome.reason == "invalid_tail"

    async with gate.wire(Script(RESPONSE_END, HANG), "openai-responses") as attempt:
        await anext(attempt)
    assert attempt.outcome.reason == "released"
    assert is_idle(gate)


@on_both_loops
async def test_keep_alives_while_text_is_held_and_while_it_is_scanned():
    go_on = [asyncio.Event(), asyncio.Event()]

    async def slow(candidate):
        await go_on[1].wait()
        return Verdict.allow()

    events = chat("One ", "two.")
    gate = Gate(POLICY, unit="answer", scanners=[Scanner(slow)])
    source = Script(events[0], go_on[0], *events[1:])
    async with gate.wire(source, "openai-chat", keep_alive=0.01) as attempt:
        for event in go_on:
            for _ in range(3):
                assert (await anext(attempt)).startswith(b":")
            event.set()
        rest = [data async for data in attempt]
    assert b"".join(data for data in rest if not data.startswith(b":")) == b"".join(events)


@on_both_loops
async def test_an_error_for_a_client_that_expects_a_body():
    message = {"role": "assistant", "content": "CASE-123456"}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    body = json.dumps({"id": "c1", "object": "chat.completion", "choices": [choice]}).encode()
    sent = await read_wire(Gate(POLICY).wire(Script(body), "openai-chat", body=True))
    assert "blocked" in json.dumps(json.loads(sent)["error"])


def brief(events):
    return [(event.kind, event.text or event.status or event.reason) for event in events]


@on_both_loops
async def test_events():
    gate = Gate(POLICY, unit="answer", scanners=[Scanner(allow)])
    assert brief(await read_events(gate.text(Script("One ", "two.", STOP)))) == [
        ("status", "generating"),
        ("status", "checking"),
        ("text", "One two."),
        ("end", "released"),
    ]

    gate = Gate(POLICY, unit="record")
    events = await read_events(gate.text(Script('{"a":1}\n{"a":"CASE-123456"}\n', STOP)))
    assert [json.loads(event.text) for event in events if event.kind == "record"] == [{"a": 1}]
    assert brief(events)[-1] == ("end", "blocked")

    gate = Gate(POLICY, scanners=[Scanner(deny_on("One"), when="final")])
    events = await read_events(gate.text(Script("One", STOP)))
    assert [pair for pair in brief(events) if pair[0] != "status"] == [
        ("text", "One"),
        ("retract", "blocked"),
        ("end", "blocked"),
    ]
    assert events[-1].retract


@on_both_loops
async def test_events_and_text_from_provider_bytes():
    stream = chat("Sending. ", tool_call('{"to":"Project Nightjar"}'), finish="tool_calls")
    gate = Gate(POLICY)
    _, text, call, end = await read_events(gate.text(Script(*stream), "openai-chat"))
    assert (text.text, end.reason) == ("Sending. ", "released")
    assert (call.kind, call.name, json.loads(call.text)) == (
        "tool_call",
        "send",
        {"to": "[internal]"},
    )
    assert await read_text(gate.text(Script(*stream), "openai-chat")) == ("Sending. ", None)


@on_both_loops
async def test_events_repeat_the_status_to_keep_a_connection_alive():
    go_on = asyncio.Event()
    async with Gate(POLICY, unit="answer").text(Script("Hi", go_on, STOP)) as attempt:
        events = attempt.events(keep_alive=0.01)
        assert [(await anext(events)).status for _ in range(4)] == ["generating"] * 4
        go_on.set()
        assert brief([e async for e in events])[-2:] == [("text", "Hi"), ("end", "released")]


@on_both_loops
async def test_check():
    scanners = [Scanner(deny_on("nasty"), when="parallel")]
    gate, records = audited(scanners=scanners, limits=Limits(max_event_bytes=16))
    assert await gate.check("Ask Project Nightjar. " * 3, **WHO) == "Ask [internal]. " * 3
    assert await gate.check("") == ""
    for text in ("Fine. CASE-123456", "Fine. But nasty."):
        with pytest.raises(Withheld, match="blocked") as caught:
            await gate.check(text)
        assert (caught.value.attempt_id, caught.value.retract) == (records[-1]["attempt_id"], False)
    assert [(record["kind"], record["result"]) for record in records] == [("check", None)] * 4


@on_both_loops
async def test_an_attempt_keeps_the_policy_it_started_with():
    gate = Gate(POLICY)
    async with gate.text(Script("One ", "two", STOP)) as attempt:
        stricter = gate.derive(policy=Policy([Rule("two", terms=["two"])]))
        assert stricter.open_streams == 1
        assert "".join([text async for text in attempt]) == "One two"
    with pytest.raises(Withheld, match="blocked"):
        await stricter.check("One two")


@on_both_loops
async def test_shadow_passes_everything_and_records_what_would_have_happened():
    gate, records = audited(unit="answer", shadow=True)
    deltas = ["Project Nightjar ", "CASE-12", "3456", " end"]
    source = Script(*deltas, STOP)
    async with gate.text(source, **WHO) as attempt:
        assert [(text, source.reads) async for text in attempt] == [
            (text, number) for number, text in enumerate(deltas, 1)
        ]
    stream = chat(*deltas)
    assert await read_wire(gate.wire(Script(*stream), "openai-chat")) == b"".join(stream)
    assert await read_text(gate.text(Script(*stream), "openai-chat")) == ("".join(deltas), None)
    events = await read_events(gate.text(Script(*stream), "openai-chat"))
    assert brief(events)[1:] == [*(("text", text) for text in deltas), ("end", "released")]
    assert await gate.check("CASE-123456") == "CASE-123456"
    assert [(record["reason"], record["shadow"]) for record in records] == [("blocked", True)] * 5
    assert (attempt.outcome.reason, attempt.outcome.shadow) == ("blocked", True)
    assert is_idle(gate)


@on_both_loops
async def test_shadow_is_not_delayed_or_refused_by_checks():
    answer = asyncio.Event()

    async def slow(candidate):
        await answer.wait()
        return Verdict.deny("late")

    gate, records = audited(unit="sentence", scanners=[Scanner(slow)], shadow=True)
    async with gate.text(Script(*["One. "] * 50, STOP), **WHO) as attempt:
        assert len([text async for text in attempt]) == 50
        assert gate.buffered_bytes > 200
        answer.set()
    answer.clear()
    for refusing in (
        gate.derive(authorize=lambda scope: False),
        gate.derive(limits=Limits(max_held_bytes=100)),
    ):
        assert await read_text(refusing.text(Script(*["One. "] * 50, STOP))) == ("One. " * 50, None)
    with pytest.raises(ConnectionError):
        await read_text(gate.text(Script("One", ConnectionError())))
    reasons = [record["reason"] for record in records]
    assert reasons[0] == "blocked"
    assert reasons[2:] == ["too_large", "upstream_error"]
    assert reasons[1] == "unauthorized"
    assert is_idle(gate)


@on_both_loops
async def test_misuse_is_named():
    gate = Gate(POLICY)
    with pytest.raises(TypeError, match="async iterable"):
        gate.text(["a list"])
    with pytest.raises(ValueError, match="openai-chat"):
        gate.wire(Script(), "openai")
    with pytest.raises(TypeError, match="recipient must be a str"):
        gate.text(Script(), recipient=7)
    with pytest.raises(TypeError, match=r"Scanner\(fn\)"):
        Gate(POLICY, scanners=[allow])
    with pytest.raises(ValueError, match="accept_disclosure"):
        Gate(POLICY, unit="immediate")
    with pytest.raises(TypeError, match="shadow must be True or False"):
        Gate(POLICY, shadow="false")
    with pytest.raises(TypeError, match="shadow must be True or False"):
        gate.derive(shadow="false")
    with pytest.raises(TypeError, match="complete_on_exhaustion must be True or False"):
        gate.text(Script(), complete_on_exhaustion="false")
    with pytest.raises(TypeError, match="labels must be a list"):
        Scanner(allow, labels="legal")
    with pytest.raises(TypeError, match="cannot change budget"):
        gate.derive(budget=None)
    attempt = gate.text(Script("Hi", STOP))
    with pytest.raises(RuntimeError, match="enter the attempt"):
        await anext(attempt)
    assert await read_text(attempt) == ("Hi", None)
    with pytest.raises(RuntimeError, match="only once"):
        await read_text(attempt)
