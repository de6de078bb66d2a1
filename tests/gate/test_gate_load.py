"""Large policies and long answers: what the event loop, the limits and the budget make of them."""

import asyncio
import json
import mmap
import multiprocessing
import random
import string
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import pytest
import wire_streams
from holdback import Gate, Policy, Rule, TextGuard
from wire_streams import call, chat_chunk, text

ANSWER = "The quick brown fox jumps over the lazy dog, and so on for a while. " * 30


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def timed(work):
    started = time.thread_time()
    return work(), time.thread_time() - started


@pytest.mark.parametrize("way", ["built", "loaded", "extended"])
def test_a_policy_has_its_tables_before_its_first_answer(way, tmp_path):
    """Building the prefilter is most of the work. A share of it must not be left for later."""
    rng = random.Random(0)
    terms = ["".join(rng.choices(string.ascii_lowercase, k=12)) for _ in range(20_000)]
    (tmp_path / "terms.txt").write_text("\n".join(terms))
    (tmp_path / "p.toml").write_text('[[rule]]\nid = "name"\nterms_file = "terms.txt"')
    policy, building = timed(
        {
            "built": lambda: Policy([Rule("name", terms=terms)]),
            "loaded": lambda: Policy.load(tmp_path / "p.toml"),
            "extended": lambda: Policy().extend([Rule("name", terms=terms)]),
        }[way]
    )
    guard = TextGuard(policy, unit="answer")
    sent, answering = timed(lambda: guard.push(ANSWER) + guard.finish())
    assert sent == ANSWER
    assert answering < building / 10
    assert [found.rule for found in policy.scan(ANSWER + terms[7])] == ["name"]


def test_a_gate_builds_the_tables_of_the_packs():
    base, policy = Gate(Policy()), Policy(packs=["secrets", "pii"])
    _, building = timed(lambda: base.derive(policy=policy))
    sent, answering = timed(lambda: policy.redact(ANSWER + "Call +1 415 555 2671."))
    assert sent == ANSWER + "Call [REDACTED:pii.phone]."
    assert answering < building / 2


async def one_by_one(events):
    for event in events:
        yield event


@pytest.mark.parametrize("kind", ["answer", "tool call"])
def test_128_000_tokens_in_400_byte_events_are_within_the_default_limits(kind):
    step = text("word") if kind == "answer" else call('{"a": "', "word", '"}')
    events = wire_streams.stream("openai-chat", step)
    [at] = [n for n, event in enumerate(events) if b"word" in event]
    padded = events[at].replace(b'"m"', b'"m%b"' % (b"-" * (400 - len(events[at]))))
    assert len(padded) == 400
    chunks = [*events[:at], *[padded * 100] * 1280, *events[at + 1 :]]

    async def relay():
        gate = Gate(Policy.default(), unit="answer" if kind == "answer" else "prefix")
        async with gate.wire(one_by_one(chunks), "openai-chat") as attempt:
            assert b"".join([piece async for piece in attempt]) == b"".join(chunks)
        return attempt.outcome.reason

    assert asyncio.run(relay()) == "released"


def resident():
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * mmap.PAGESIZE


def held_events(case):
    if case == "logprobs":
        token = {"token": "word", "logprob": -0.1, "bytes": list(b"word"), "top_logprobs": []}
        return [chat_chunk({"content": "word"}, logprobs={"content": [token]})] * 1500
    if case == "short answer events":
        return wire_streams.unfinished("ollama", text(*["word"] * 3000))
    pieces = ["word"] * 1500 if case == "tool calls" else [json.dumps(ANSWER)[1:-1]] * 150
    return wire_streams.unfinished("openai-chat", call('{"a": "', *pieces))


def hold(case):
    """What 40 more responses add to resident memory, and to the budget's count."""
    events = held_events(case)
    gate = Gate(Policy.default(), unit="prefix" if "calls" in case else "answer")

    async def respond(is_held):
        async def source():
            for event in events:
                yield event
            is_held.set()
            await asyncio.Future()

        async with gate.wire(source(), "ollama" if "short" in case else "openai-chat") as attempt:
            async for _ in attempt:
                pass

    async def measure():
        tasks, readings = [], []
        for count in (1, 40):
            flags = [asyncio.Event() for _ in range(count)]
            tasks += [asyncio.create_task(respond(flag)) for flag in flags]
            await asyncio.wait_for(asyncio.gather(*(flag.wait() for flag in flags)), 60)
            readings.append((resident(), gate.buffered_bytes))
        return [after - before for before, after in zip(*readings, strict=True)]

    return asyncio.run(measure())


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(
    "case", ["tool calls", "long tool calls", "logprobs", "short answer events"]
)
def test_resident_memory_is_about_what_the_budget_counts(case):
    taken, counted = in_new_process(hold, case)
    assert 0.7 * counted < taken < 1.5 * counted
