"""A shadow gate makes no tokens, and restores those that an enforcing gate has made."""

import json

import pytest
from gate_kit import (
    STOP,
    Script,
    audited,
    chat,
    chunk,
    is_idle,
    on_both_loops,
    read_events,
    read_text,
    read_wire,
    tool_call,
)
from holdback import Done, Gate, Limits, Vault
from holdback._gate.values import identify
from vault_kit import (
    ADDRESS,
    KEY,
    POLICY,
    STRANGER,
    UNITS,
    filled,
    finding,
    in_unit,
    pieces,
    watching,
)
from wire_client import read
from wire_kit import BINARY, FORMATS, STREAMS_ONLY, aws_event, recordings, without
from wire_streams import (
    LENGTH,
    body,
    call,
    provider_error,
    stream,
    text,
    thought,
    unfinished,
)

UNWANTED = f"{STRANGER} CASE-123456"


async def passed(format, *chunks, **options):
    gate = Gate(POLICY, shadow=True)
    return await read_wire(gate.wire(Script(*chunks), format, restore=filled()[0], **options))


@on_both_loops
async def test_a_check_leaves_the_text_and_the_vault_as_they_were():
    seen, vault = [], Vault(KEY)
    scanners = [finding("Ann", pseudonym=True), watching(seen)]
    gate, records = audited(POLICY, shadow=True, unit="answer", scanners=scanners)
    prompt = f"Ann → {ADDRESS}"
    assert await gate.check(prompt, vault=vault) == prompt
    request = json.dumps({"messages": [{"role": "user", "content": prompt}]}).encode()
    assert await gate._check_body(request, "prompt", identify(None, None, None), vault) == request
    assert vault.is_empty
    assert [record["findings"] for record in records] == [{"email": 1, "scanner:person": 1}] * 2
    assert any("[person_" in candidate.text for candidate in seen)


@on_both_loops
async def test_a_check_restores_nothing():
    vault, token = filled()
    assert await Gate(POLICY, shadow=True).check(token, vault=vault) == token


@pytest.mark.parametrize("format", [None, "openai-chat"])
@pytest.mark.parametrize("unit", UNITS)
@on_both_loops
async def test_text_is_restored_and_only_judged(unit, format):
    (vault, token), seen = filled(), []
    scanners = [watching(seen, when="parallel")]
    gate = Gate(POLICY, shadow=True, scanners=scanners, **in_unit(unit))
    said = f'{{"to": "{token}"}}\n{{"not": "{UNWANTED}"}}\n'
    script = chat(*pieces(said)) if format else [*pieces(said), STOP]
    attempt = gate.text(Script(*script), format, restore=vault)
    assert await read_text(attempt) == (said.replace(token, ADDRESS), None)
    assert (attempt.outcome.reason, attempt.outcome.shadow) == ("blocked", True)
    *events, end = await read_events(gate.text(Script(*script), format, restore=vault))
    assert "".join(event.text for event in events) == said.replace(token, ADDRESS)
    assert end.reason == "released"
    assert not any(ADDRESS in candidate.text for candidate in seen)
    assert is_idle(gate)


@on_both_loops
async def test_a_tool_call_as_an_event():
    vault, token = filled()
    events = chat(tool_call(json.dumps({"to": token, "body": token})), finish="tool_calls")
    attempt = Gate(POLICY, shadow=True).text(Script(*events), "openai-chat", restore=vault)
    (event,) = [event for event in await read_events(attempt) if event.kind == "tool_call"]
    assert json.loads(event.text) == {"to": ADDRESS, "body": token}


@pytest.mark.parametrize(
    ("ending", "format", "reason"),
    [
        ([STOP], None, "released"),
        ([Done("length")], None, "truncated"),
        ([Done("content_filter")], None, "refused"),
        ([], None, "incomplete"),
        (chat(), "openai-chat", "released"),
        (chat(finish="length"), "openai-chat", "truncated"),
    ],
)
@on_both_loops
async def test_half_a_token_at_the_end_passes(ending, format, reason):
    vault, token = filled()
    said = f"{token} and {token[:9]}"
    source = Script(chunk(said) if format else said, *ending)
    *events, end = await read_events(Gate(POLICY, shadow=True).text(source, format, restore=vault))
    assert "".join(event.text for event in events) == f"{ADDRESS} and {token[:9]}"
    assert end.reason == reason


@on_both_loops
async def test_the_sources_exception_follows_all_its_text():
    (vault, token), sent = filled(), []
    source = Script(f"{token} and {token[:9]}", ConnectionError())
    async with Gate(POLICY, shadow=True).text(source, restore=vault) as attempt:
        sent += [await anext(attempt), await anext(attempt)]
        with pytest.raises(ConnectionError):
            await anext(attempt)
    assert "".join(sent) == f"{ADDRESS} and {token[:9]}"


@on_both_loops
async def test_tight_limits_do_not_stop_the_restoring():
    vault, token = filled()
    gate = Gate(POLICY, shadow=True, limits=Limits(max_total_bytes=10))
    attempt = gate.text(Script("Write to ", token, STOP), restore=vault)
    assert await read_text(attempt) == (f"Write to {ADDRESS}", None)
    assert attempt.outcome.reason == "too_large"


@pytest.mark.parametrize("size", [7, 10**6])
@pytest.mark.parametrize("format", FORMATS)
@on_both_loops
async def test_the_wire_is_restored(format, size):
    _, token = filled()
    arguments = json.dumps({"to": token, "body": token})
    steps = thought(token), text(*pieces(f"{token} {UNWANTED}")), call(*pieces(arguments))
    message = read(format, await passed(format, *pieces(b"".join(stream(format, *steps)), size)))
    assert (message.reasoning, message.text) == (token, f"{ADDRESS} {UNWANTED}")
    assert [*map(json.loads, message.arguments)] == [{"to": ADDRESS, "body": token}]
    assert message.error is None


@pytest.mark.parametrize("is_expected", [True, False])
@pytest.mark.parametrize("format", without(*STREAMS_ONLY))
@on_both_loops
async def test_a_whole_body_is_restored(format, is_expected):
    _, token = filled()
    whole = body(format, token, f"{token} {UNWANTED}", {"to": token})
    expected = body(format, token, f"{ADDRESS} {UNWANTED}", {"to": ADDRESS})
    assert json.loads(await passed(format, *pieces(whole, 50), body=is_expected)) == json.loads(
        expected
    )


@pytest.mark.parametrize("format", FORMATS)
@on_both_loops
async def test_no_ending_is_changed(format):
    begun = unfinished(format, text("One. ", "Two. "))
    broken = aws_event("contentBlockDelta", {})[:-1] + b"?" if format in BINARY else b"data: {\n\n"
    endings = {
        "normal": stream(format, text("One. ")),
        "length": stream(format, text("One. "), finish=LENGTH.get(format)),
        "none": begun,
        "none in a call": unfinished(format, call('{"to": ', '"x"}')),
        "half an event": [*begun, begun[-1][:-9]],
        "error": [*begun, provider_error(format, UNWANTED)],
        "broken event": [*begun, broken, *stream(format, text("Three. "))],
        "late text": [*stream(format, text("One. ")), *begun],
        "nothing": [],
    }
    for name, events in endings.items():
        whole = b"".join(events)
        for chunks in (events, [whole], pieces(whole, 11)):
            assert await passed(format, *chunks) == whole, name


@pytest.mark.parametrize("format", LENGTH)
@on_both_loops
async def test_a_length_limit_releases_half_a_token(format):
    _, token = filled()
    events = stream(format, text(f"{token} and {token[:9]}"), finish=LENGTH[format])
    message = read(format, await passed(format, *events))
    assert (message.text, message.error) == (f"{ADDRESS} and {token[:9]}", None)


@on_both_loops
async def test_recorded_streams_pass_byte_for_byte():
    changed = [r.name for r in recordings() if await passed(r.format, r.data) != r.data]
    assert changed == []


@on_both_loops
async def test_an_empty_vault_passes_each_chunk_as_it_is():
    chunks = pieces(b"".join(chat(filled()[1])))
    attempt = Gate(POLICY, shadow=True).wire(Script(*chunks), "openai-chat", restore=Vault(KEY))
    async with attempt:
        assert [piece async for piece in attempt] == chunks
