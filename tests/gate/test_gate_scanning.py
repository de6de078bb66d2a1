"""Blocking, parallel and final scanners."""

import asyncio
import contextvars
import json
import random

import pytest
from gate_kit import (
    HANG,
    POLICY,
    STOP,
    Script,
    allow,
    audited,
    chat,
    content,
    deny_on,
    hang,
    is_idle,
    on_both_loops,
    payloads,
    read_text,
    read_wire,
    tool_call,
    turns,
)
from holdback import Gate, Limits, Scanner, Verdict
from holdback._gate import spans

SENTENCES = ["One.\n", "Two.\n", "Three.\n", "Four.\n", "Five.\n"]


class Spy:
    def __init__(self):
        self.seen = []

    async def __call__(self, candidate):
        self.seen.append(candidate)
        return Verdict.allow()

    @property
    def texts(self):
        return [candidate.text for candidate in self.seen]


def redact(word, *replacement):
    def scan(candidate):
        start = candidate.text.find(word)
        return Verdict.redact([(start, start + len(word), *replacement)] if start >= 0 else [])

    return Scanner(scan, name="names")


@pytest.mark.parametrize("unit", ["prefix", "immediate"])
def test_a_blocking_scanner_needs_whole_units(unit):
    with pytest.raises(ValueError, match="blocking scanner 'allow'"):
        Gate(POLICY, unit=unit, scanners=[Scanner(allow)], accept_disclosure=True)
    gate = Gate(POLICY, unit="answer", scanners=[Scanner(allow)], accept_disclosure=True)
    with pytest.raises(ValueError, match="blocking scanner"):
        gate.derive(unit=unit)


@on_both_loops
async def test_a_candidate_is_the_outgoing_text():
    spy = Spy()
    gate = Gate(POLICY, unit="sentence", scanners=[Scanner(spy)])
    await read_text(gate.text(Script("Né.\nAsk Project Night", "jar.\n", STOP), recipient="u1"))
    assert spy.texts == ["Né.\n", "Ask [internal].\n"]
    assert [c.text_so_far for c in spy.seen] == ["Né.\n", "Né.\nAsk [internal].\n"]
    assert {(c.channel, c.scope.recipient) for c in spy.seen} == {("text", "u1")}


@pytest.mark.parametrize("unit", ["sentence", "answer"])
@on_both_loops
async def test_each_scanner_sees_the_redactions_before_it(unit):
    spy, last = Spy(), Spy()
    scanners = [redact("Åsa"), redact("Bo", "X"), Scanner(spy), Scanner(last, when="final")]
    gate, records = audited(unit=unit, scanners=scanners)
    expected = "🙂 [REDACTED:names] met X at [internal]."
    deltas = ["🙂 Å", "sa met B", "o at Project Nightjar."]
    assert await read_text(gate.text(Script(*deltas, STOP))) == (expected, None)
    assert content(await read_wire(gate.wire(Script(*chat(*deltas)), "openai-chat"))) == expected
    assert spy.texts == last.texts == [expected, expected]
    assert records[0]["findings"] == {"codename": 1, "scanner:names": 2}


@on_both_loops
async def test_a_redacted_record_or_tool_call_is_still_json():
    scanners = [redact("Åsa", 'a "name"')]
    gate = Gate(POLICY, unit="record", scanners=scanners)
    sent, _ = await read_text(gate.text(Script('{"to":"\\u00c5sa"}\n', STOP)))
    assert json.loads(sent) == {"to": 'a "name"'}

    events = chat(tool_call('{"to":"\\u00c5sa"}'), finish="tool_calls")
    sent = await read_wire(gate.derive(unit="sentence").wire(Script(*events), "openai-chat"))
    (call,) = payloads(sent)[0]["choices"][0]["delta"]["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == {"to": 'a "name"'}


def test_composed_spans_hide_what_either_scanner_hid():
    rng = random.Random(4)

    def some_spans(size, label):
        starts = [rng.randrange(size) for _ in range(rng.randrange(4))]
        return [(s, rng.randint(s + 1, min(size, s + 5)), label) for s in starts]

    text = "abcdefghijklmnopqrst"
    for _ in range(3000):
        first = spans.compose([], some_spans(len(text), "#" * rng.randint(1, 6)))
        middle = spans.apply(text, first)
        second = some_spans(len(middle), "@")
        kept = [c for i, c in enumerate(middle) if not any(s <= i < e for s, e, _ in second)]
        result = spans.apply(text, spans.compose(first, second))
        assert [c for c in result if c.isalpha()] == [c for c in kept if c.isalpha()]


def raises(error):
    def scan(candidate):
        raise error

    return scan


async def cancels_itself(candidate):
    raise asyncio.CancelledError


@pytest.mark.parametrize(
    "scanner",
    [
        Scanner(lambda candidate: True),
        Scanner(lambda candidate: None),
        Scanner(lambda candidate: Verdict.allow),
        Scanner(lambda candidate: Verdict("maybe")),
        Scanner(lambda candidate: Verdict.redact([(0, 99)])),
        Scanner(lambda candidate: Verdict.redact([(3, 1)])),
        Scanner(lambda candidate: Verdict.redact([(0, 1, "")])),
        Scanner(lambda candidate: Verdict.redact([(0, 1)]), when="final"),
        Scanner(lambda candidate: Verdict.redact([(0, 1)]), when="parallel"),
        Scanner(raises(SystemExit())),
        Scanner(raises(StopIteration())),
        Scanner(raises(TimeoutError())),
        Scanner(cancels_itself),
    ],
)
@on_both_loops
async def test_anything_but_a_verdict_fails(scanner):
    gate = Gate(POLICY, unit="answer", scanners=[scanner])
    sent, error = await read_text(gate.text(Script("Hello.", STOP)))
    assert (sent, error.reason, error.retract) == ("", "scanner_failed", False)


@on_both_loops
async def test_plain_functions_keep_the_context_and_may_return_an_awaitable():
    request = contextvars.ContextVar("request")
    request.set("r1")
    seen = []
    scanner = Scanner(lambda candidate: seen.append(request.get()) or allow(candidate))
    assert await Gate(POLICY, unit="answer", scanners=[scanner]).check("Hi") == "Hi"
    assert seen == ["r1"]


@pytest.mark.parametrize("unit", ["prefix", "sentence", "immediate"])
@pytest.mark.parametrize("max_lag", [0, 1, 2, 3])
@on_both_loops
async def test_release_pauses_at_max_lag(unit, max_lag):
    answer = asyncio.Event()
    sent = []

    async def slow(candidate):
        await answer.wait()
        return Verdict.allow()

    async def consume():
        scanners = [Scanner(slow, when="parallel", max_lag=max_lag)]
        gate = Gate(POLICY, unit=unit, scanners=scanners, accept_disclosure=True)
        async with gate.text(Script(*SENTENCES, STOP)) as attempt:
            async for text in attempt:
                sent.append(text)

    task = asyncio.create_task(consume())
    await turns(200)
    assert "".join(sent) == "".join(SENTENCES[:max_lag])
    answer.set()
    await task
    assert "".join(sent) == "".join(SENTENCES)


@pytest.mark.parametrize("deltas", [["word "] * 1000, ["".join(SENTENCES) * 50]])
@on_both_loops
async def test_neither_one_big_delta_nor_missing_punctuation_escapes_max_lag(deltas):
    scanners = [Scanner(hang, when="parallel")]
    gate = Gate(POLICY, scanners=scanners, limits=Limits(scanner_timeout=0.1))
    sent, error = await read_text(gate.text(Script(*deltas, STOP)))
    assert error.reason == "timeout"
    assert len(sent) <= 2 * 480
    assert sent.count("\n") <= 2


@on_both_loops
async def test_a_parallel_denial_interrupts_a_silent_source_and_retracts():
    gate, records = audited(scanners=[Scanner(deny_on("Two"), when="parallel")])
    sent, error = await read_text(gate.text(Script(*SENTENCES[:2], HANG)))
    assert (sent, error.reason, error.retract) == ("One.\nTwo.\n", "blocked", True)
    assert (records[0]["denied_by"], records[0]["label"]) == ("deny", "unwanted")
    assert is_idle(gate)


@pytest.mark.parametrize("when", ["parallel", "final"])
@on_both_loops
async def test_the_ending_waits_for_the_last_verdict(when):
    gate = Gate(POLICY, scanners=[Scanner(deny_on("two"), when=when)])
    attempt = gate.wire(Script(*chat("One and ", "two")), "openai-chat")
    sent = await read_wire(attempt)
    assert content(sent) == "One and two"
    assert b'"stop"' not in sent
    assert b'"retract":true' in sent.replace(b" ", b"")
    assert attempt.outcome.retract


@on_both_loops
async def test_text_that_never_got_its_verdict_is_retracted():
    gate = Gate(POLICY, scanners=[Scanner(allow, when="final")])
    sent, error = await read_text(gate.text(Script("One. ")))
    assert (sent, error.reason, error.retract) == ("One. ", "incomplete", True)


@pytest.mark.parametrize("when", ["blocking", "parallel", "final"])
@on_both_loops
async def test_in_answer_every_scanner_precedes_release(when):
    gate = Gate(POLICY, unit="answer", scanners=[Scanner(deny_on("Five"), when=when)])
    sent, error = await read_text(gate.text(Script(*SENTENCES, STOP)))
    assert (sent, error.reason, error.retract) == ("", "blocked", False)


@on_both_loops
async def test_a_tool_call_waits_for_a_parallel_scanner():
    gate = Gate(POLICY, scanners=[Scanner(deny_on("rm"), when="parallel")])
    events = chat(tool_call('{"run":"rm"}'), finish="tool_calls")
    assert b"call_1" not in await read_wire(gate.wire(Script(*events), "openai-chat"))


@on_both_loops
async def test_unchanged_text_is_not_scanned_twice():
    spy = Spy()
    gate = Gate(POLICY, scanners=[Scanner(spy, when="parallel")])
    await read_text(gate.text(Script("On", "e.\n", 0.02, "Two.\n", 0.02, STOP)))
    assert spy.texts == ["One.\n", "One.\nTwo.\n"]


@on_both_loops
async def test_channels():
    everything, visible = Spy(), Spy()
    scanners = [Scanner(everything, when="final"), Scanner(visible, channels=["text"])]
    gate = Gate(POLICY, unit="sentence", scanners=scanners)
    events = chat({"reasoning_content": "Hmm."}, "Yes.")
    assert await read_wire(gate.wire(Script(*events), "openai-chat")) == b"".join(events)
    seen = {(candidate.channel, candidate.text) for candidate in everything.seen}
    assert seen >= {("reasoning", "Hmm."), ("text", "Yes.")}
    assert visible.texts == ["Yes."]


@on_both_loops
async def test_text_kept_for_scanners_counts_against_the_limits():
    scanners = [Scanner(allow, when="final")]
    gate = Gate(POLICY, scanners=scanners, limits=Limits(max_held_bytes=2000))
    sent, error = await read_text(gate.text(Script(*["word " * 20] * 50, STOP)))
    assert (error.reason, error.retract) == ("too_large", True)
    assert len(sent) <= 2100
    assert is_idle(gate)
