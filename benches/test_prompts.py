"""An agent's long prompt through an input gate: its cost, and the longest stall of the loop."""

import asyncio
import json
import sysconfig
from functools import cache
from itertools import cycle
from pathlib import Path
from time import perf_counter

import pytest
from holdback import Gate, Policy
from measuring import SHRINK, Median, note, paired
from planted import ADDRESS, HIDDEN_ADDRESS
from workloads import halves

httpx2 = pytest.importorskip("httpx2")
transports = pytest.importorskip("holdback.httpx2")

# A passing route, so that no answer is gated.
URL = "http://127.0.0.1/v1/embeddings"
BYTES_A_TOKEN = 4


@cache
def clean_texts():
    """(real answers, real source files), without findings."""
    library = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    sources = [path.read_text(encoding="utf-8")[:4000] for path in library]
    scan = Policy.default().scan
    return [[text for text in texts if not scan(text)] for texts in (halves()[1], sources)]


def chat_turn(number, prose, arguments, result):
    function = {"name": "write_file", "arguments": json.dumps(arguments)}
    call = {"id": f"call_{number}", "type": "function", "function": function}
    return [
        {"role": "assistant", "content": prose, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": result},
    ]


def anthropic_turn(number, prose, arguments, result):
    call = {"type": "tool_use", "id": f"toolu_{number}", "name": "write_file", "input": arguments}
    answer = {"type": "tool_result", "tool_use_id": call["id"], "content": result}
    return [
        {"role": "assistant", "content": [{"type": "text", "text": prose}, call]},
        {"role": "user", "content": [answer]},
    ]


def agent_prompt(turn, size):
    """Prose, source files in tool calls, and source files as results. It ends with an address."""
    answers, sources = map(cycle, clean_texts())
    messages, length = [], 0
    while length < size:
        arguments = {"path": f"src/module_{len(messages)}.py", "content": next(sources)}
        messages += turn(len(messages), next(answers), arguments, next(sources))
        length += len(json.dumps(messages[-2:]))
    messages.append({"role": "user", "content": f"Send it to\n{ADDRESS}"})
    return json.dumps({"model": "m", "messages": messages}).encode()


def sender(input_gate):
    """Sends a body through the transport, and gives what upstream has received."""
    received = []

    def respond(request):
        received.append(request.content)
        return httpx2.Response(200)

    inner, gate = httpx2.MockTransport(respond), Gate(Policy.default())
    transport = transports.AsyncGateTransport(gate, input_gate=input_gate, transport=inner)

    async def send(body):
        headers = {"content-type": "application/json"}
        await transport.handle_async_request(
            httpx2.Request("POST", URL, headers=headers, content=body)
        )
        return received.pop()

    return send


every_shape = pytest.mark.parametrize("turn", [chat_turn, anthropic_turn])


def strings_of(value):
    """Arguments are parsed too, so that `redact` has the least to do."""
    if isinstance(value, str) and value.startswith('{"path"'):
        value = json.loads(value)
    if isinstance(value, dict | list):
        members = value.values() if isinstance(value, dict) else value
        return [string for member in members for string in strings_of(member)]
    return [value]


@every_shape
def test_cost_beside_parsing_and_redacting(benchmark, turn):
    body, policy = agent_prompt(turn, 400_000), Policy.default()
    text, send = "\n".join(strings_of(json.loads(body))), sender(Gate(policy))

    def by_hand():
        json.loads(body)
        return policy.redact(text)

    with asyncio.Runner() as runner:
        run = runner.get_loop().run_until_complete  # `runner.run` takes its result's `repr`
        plain, gated = paired(benchmark, by_hand, lambda: run(send(body)), rounds=41)
    assert plain.result == text.replace(ADDRESS, HIDDEN_ADDRESS)
    assert gated.result == body.replace(ADDRESS.encode(), HIDDEN_ADDRESS.encode()) != body
    times = f"{gated.seconds * 1e3:.1f} and {plain.seconds * 1e3:.1f} ms"
    name = f"A 400 KB prompt, {turn.__name__} ({times})"
    note(benchmark, name, gated.ratio, "× json.loads and redact", at_most=2)


@every_shape
def test_longest_stall_of_the_loop(benchmark, turn):
    body = agent_prompt(turn, 1_000_000 * BYTES_A_TOKEN // SHRINK)
    expected, send = (
        body.replace(ADDRESS.encode(), HIDDEN_ADDRESS.encode()),
        sender(Gate(Policy.default())),
    )
    stalls = []

    async def watch():
        request, longest = asyncio.ensure_future(send(body)), 0
        while not request.done():
            before = perf_counter()
            await asyncio.sleep(0.0005)
            longest = max(longest, perf_counter() - before)
        stalls.append(longest)
        assert request.result() == expected

    with asyncio.Runner() as runner:
        benchmark.pedantic(lambda: runner.run(watch()), rounds=15)
    name = f"Longest stall for a million tokens, {turn.__name__}"
    note(benchmark, f"{name}, median round", Median(it * 1e3 for it in stalls), "ms")
    note(benchmark, f"{name}, worst round", max(stalls) * 1e3, "ms", at_most=10)
