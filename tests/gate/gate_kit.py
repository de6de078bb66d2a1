"""Sources, consumers and a loop runner for the gate's tests."""

import asyncio
import functools
import gc
import inspect
import json
import sys

import pytest
from holdback import Done, Gate, Policy, Rule, Verdict, Withheld

POLICY = Policy(
    [
        Rule("case-id", pattern="CASE-[0-9]{6}"),
        Rule("codename", terms=["Project Nightjar"], action="redact", replacement="[internal]"),
    ],
    version="v7",
)
WHO = {"recipient": "u1", "destination": "portal"}
HANG = object()  # in a source's script: wait for ever
STOP = Done("stop")


def on_both_loops(test):
    """Runs an async test on asyncio and on uvloop. It must leave no task and no loop error."""

    async def watched(arguments):
        errors = []
        asyncio.get_running_loop().set_exception_handler(lambda _, context: errors.append(context))
        async with asyncio.timeout(60):
            await test(**arguments)
        assert other_tasks() == set()
        gc.collect(0)
        assert errors == []

    @functools.wraps(test)
    def run(loop, **arguments):
        runner = asyncio if loop == "asyncio" else pytest.importorskip("uvloop")
        runner.run(watched(arguments))

    parameters = inspect.signature(test).parameters.values()
    loop = inspect.Parameter("loop", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    run.__signature__ = inspect.Signature([loop, *parameters])
    return pytest.mark.parametrize("loop", ["asyncio", "uvloop"])(run)


def other_tasks():
    return asyncio.all_tasks() - {asyncio.current_task()}


async def turns(count=20):
    for _ in range(count):
        await asyncio.sleep(0)


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.002)


class Script:
    """A source that yields its items, raises exceptions, sleeps for floats and waits for events."""

    def __init__(self, *items):
        self.items = items
        self.reads = 0
        self.opened = self.closed = False

    def __aiter__(self):
        self.opened = True
        return self._run()

    async def aclose(self):
        self.closed = True

    async def _run(self):
        for item in self.items:
            await asyncio.sleep(item if isinstance(item, float) else 0)
            if item is HANG:
                await asyncio.Event().wait()
            elif isinstance(item, asyncio.Event):
                await item.wait()
            elif isinstance(item, Exception):
                raise item
            elif not isinstance(item, float):
                self.reads += 1
                yield item


def audited(policy=POLICY, **options):
    records = []
    return Gate(policy, audit=records.append, **options), records


def is_idle(gate):
    return (gate.open_streams, gate.buffered_bytes) == (0, 0)


async def read_text(attempt):
    """The text that was sent, and the `Withheld` that ended it, if any."""
    sent = []
    try:
        async with attempt:
            async for text in attempt:
                sent.append(text)
    except Withheld as withheld:
        return "".join(sent), withheld
    return "".join(sent), None


async def read_wire(attempt):
    async with attempt:
        return b"".join([data async for data in attempt])


async def read_events(attempt, **options):
    async with attempt:
        return [event async for event in attempt.events(**options)]


async def allow(candidate):
    await asyncio.sleep(0)
    return Verdict.allow()


async def hang(candidate):
    await asyncio.Event().wait()


def deny_on(word):
    async def deny(candidate):
        return Verdict.deny("unwanted") if word in candidate.text else Verdict.allow()

    return deny


DONE = b"data: [DONE]\n\n"


def chunk(delta, finish=None):
    """One `openai-chat` event; a str is its content."""
    delta = {"content": delta} if isinstance(delta, str) else delta
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    event = {"id": "c1", "object": "chat.completion.chunk", "created": 1, "choices": [choice]}
    return b"data: " + json.dumps(event).encode() + b"\n\n"


def chat(*deltas, finish="stop"):
    return [*map(chunk, deltas), chunk({}, finish), DONE]


def tool_call(arguments):
    function = {"name": "send", "arguments": arguments}
    return {"tool_calls": [{"index": 0, "id": "call_1", "type": "function", "function": function}]}


def payloads(stream):
    lines = [line[6:] for line in stream.splitlines() if line.startswith(b"data: {")]
    return [json.loads(line) for line in lines]


def content(stream):
    choices = [choice for event in payloads(stream) for choice in event.get("choices", [])]
    return "".join(choice["delta"].get("content") or "" for choice in choices)


async def run_python(code):
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", code, stdout=-1)
    try:
        async with asyncio.timeout(30):
            output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
    assert process.returncode == 0
    return output.decode().strip()
