"""The `mcp` package's own server and client, with a gate between them."""

import asyncio
import json
from contextlib import asynccontextmanager
from functools import partial, wraps

import pytest
from holdback import Gate, Limits, Policy, Rule, Scanner, Verdict
from http_kit import BLOCKED, POLICY, REDACTED, wait_until
from mcp_kit import (
    INSTRUCTIONS,
    LEGACY,
    MODERN,
    NOTES,
    every_style,
    ignoring_deprecations,
    mcp,
    text_block,
    types,
    until,
)
from recipe_kit import ANSWER

pytestmark = ignoring_deprecations

GATE = Gate(POLICY)
WAYS, MODES = ("middleware", "transport", "proxy"), (LEGACY, MODERN)
every_way = pytest.mark.parametrize("way", WAYS)
every_mode = pytest.mark.parametrize("mode", MODES)


def in_a_loop(test):
    return wraps(test)(lambda **arguments: asyncio.run(test(**arguments)))


@asynccontextmanager
async def withheld(reason="blocked"):
    with pytest.raises(mcp.MCPError) as caught:
        yield
    error = caught.value.error
    assert (error.code, error.data["reason"]) == (types.INTERNAL_ERROR, reason)
    assert BLOCKED not in error.model_dump_json()


async def call(client, tool, key):
    return await client.call_tool(tool, {"key": key})


async def assert_results_are_gated(client):
    result = await call(client, "read", "ticket")
    assert result.structured_content["text"] == ANSWER
    assert json.loads(result.content[0].text) == result.structured_content
    assert (await client.read_resource("note://ticket")).contents[0].text == ANSWER
    prompt = await client.get_prompt("brief", {"key": "ticket"})
    assert prompt.messages[0].content.text == ANSWER
    async with withheld():
        await call(client, "read", "case")
    async with withheld():
        await client.read_resource("note://case")
    async with withheld():
        await client.get_prompt("brief", {"key": "case"})
    assert (await call(client, "read", "clean")).structured_content["text"] == NOTES["clean"]


@every_way
@every_mode
@every_style
@in_a_loop
async def test_results_are_redacted_or_blocked_and_the_session_goes_on(site, way, mode):
    async with site.client(way, mode, GATE) as client:
        await assert_results_are_gated(client)


@pytest.mark.parametrize("unit", ["sentence", "record", "answer"])
@every_style
@in_a_loop
async def test_a_result_is_whole_in_every_unit(site, unit):
    async with site.client("middleware", LEGACY, Gate(POLICY, unit=unit)) as client:
        await assert_results_are_gated(client)


@every_mode
@every_style
@pytest.mark.parametrize("unit", ["prefix", "answer"])
@in_a_loop
async def test_the_servers_own_errors_pass_inspected(site, mode, unit):
    records = []
    gate = Gate(POLICY, unit=unit, audit=records.append)
    async with site.client("transport", mode, gate) as client:
        result = await call(client, "fail", "ticket")
        assert result.is_error
        assert result.content[0].text.endswith(ANSWER)
        await until(lambda: "upstream_error" in [record["reason"] for record in records])
        with pytest.raises(mcp.MCPError) as caught:
            await call(client, "crash", "ticket")
        expected = types.ErrorData(code=types.INVALID_PARAMS, message=ANSWER, data={"id": ANSWER})
        assert caught.value.error == expected
        for tool in ("fail", "crash"):
            async with withheld():
                await call(client, tool, "case")


@every_mode
@in_a_loop
async def test_members_of_the_servers_own_design_have_nothing_exempt(site, mode):
    keyed = Rule("pin", pattern=r"pin\W+(?P<value>\d{4})", action="redact", replacement="[pin]")
    own = {"id": "$ticket", "pin": 1234}
    block = {"type": "text", "text": "Fine.", "_meta": own}
    async with site.client("transport", mode, Gate(Policy([*POLICY.rules, keyed]))) as client:
        result = {"content": [block], "structuredContent": own, "_meta": own}
        result = await client.call_tool("raw", {"result": result})
    for value in (result.structured_content, result.meta, result.content[0].meta):
        assert (value["id"], value["pin"]) == (ANSWER, "[pin]")


@every_mode
@pytest.mark.parametrize("allowed", [False, True])
@in_a_loop
async def test_media_pass_only_if_allowed(site, mode, allowed):
    async def sampled(_, params):
        return types.CreateMessageResult(role="assistant", content=text_block("Red."), model="m")

    blob = {"uri": "file://scan", "blob": "AAAA"}
    blocks = [
        {"type": "image", "data": "AAAA", "mimeType": "image/png"},
        {"type": "resource", "resource": blob},
    ]
    gate = Gate(POLICY, allow_non_text=allowed)
    async with site.client("transport", mode, gate, sampling_callback=sampled) as client:
        for request in (
            *(client.call_tool("raw", {"result": {"content": [block]}}) for block in blocks),
            client.read_resource("file://scan"),
            call(client, "sample", "image"),
        ):
            if allowed:
                assert not getattr(await request, "is_error", False)
            else:
                async with withheld("non_text"):
                    await request


@every_way
@every_mode
@in_a_loop
async def test_the_input_gate_redacts_or_refuses_arguments(site, way, mode):
    async with site.client(way, mode, GATE, GATE) as client:
        await client.list_tools()  # from which the client learns what to repeat in headers
        await client.call_tool("save", {"text": f"{REDACTED} now"})
        await client.call_tool("save", {"text": f"{REDACTED} für"})
        await client.read_resource(f"note://{REDACTED}")
        async with withheld():
            await client.call_tool("save", {"text": BLOCKED})
        await client.call_tool("save", {"text": "fine"})
    assert site.given == ["[ticket] now", "[ticket] für", "[ticket]", "fine"]
    headers = {pair for _, headers in site.requests for pair in headers.items()}
    mirrors = {(b"mcp-param-text", b"[ticket] now"), (b"mcp-name", b"note://[ticket]")}
    assert mirrors & headers == (mirrors if mode == MODERN else set())
    assert REDACTED not in str(headers)


@every_way
@every_mode
@pytest.mark.parametrize("unit", ["prefix", "answer"])
@in_a_loop
async def test_notifications_leave_before_the_result(site, way, mode, unit):
    seen = []

    async def progressed(progress, total, message):
        seen.append(message)

    async def logged(params):
        seen.append(params.data["id"])

    options = {"logging_callback": logged, "log_level": "info"}
    async with site.client(way, mode, Gate(POLICY, unit=unit), **options) as client:
        async with withheld():
            await client.call_tool("work", {"key": "case"}, progress_callback=progressed)
        work = client.call_tool("work", {"key": "ticket"}, progress_callback=progressed)
        work = asyncio.ensure_future(work)
        await until(lambda: len(seen) == 2)
        site.given.append("go on")
        assert (await work).content[0].text == "Done."
    assert seen == [ANSWER, ANSWER]


def answering(text, asked):
    async def sampled(_, params):
        asked.append(params.messages[0].content.text)
        return types.CreateMessageResult(role="assistant", content=text_block(text), model="m")

    async def elicited(_, params):
        asked.append(params.message)
        return types.ElicitResult(action="accept", content={"id": text})

    return {"sampling_callback": sampled, "elicitation_callback": elicited}


@every_way
@every_mode
@pytest.mark.parametrize("unit", ["prefix", "answer"])
@in_a_loop
async def test_sampling_and_elicitation_are_gated_both_ways(site, way, mode, unit):
    gate, asked = Gate(POLICY, unit=unit), []
    async with site.client(way, mode, gate, gate, **answering(REDACTED, asked)) as client:
        for tool in ("sample", "ask"):
            assert (await call(client, tool, "ticket")).content[0].text == "Done."
            async with withheld():
                await call(client, tool, "case")
    assert (asked, site.given) == ([ANSWER] * 2, ["[ticket]"] * 2)


@every_way
@every_mode
@in_a_loop
async def test_a_server_does_not_wait_for_an_answer_that_was_refused(site, way, mode):
    async with site.client(way, mode, GATE, GATE, **answering(BLOCKED, [])) as client:
        for tool in ("sample", "ask"):
            async with withheld():
                await call(client, tool, "clean")
    assert site.given == []


@pytest.mark.parametrize(
    ("way", "limit"), [("middleware", "idle_timeout"), ("transport", "total_timeout")]
)
@in_a_loop
async def test_the_standalone_stream_is_opened_again_after_a_timeout(sites, way, limit):
    site, messages = sites["resumable"], []
    gate = Gate(POLICY, limits=Limits(**{limit: 1}))

    async def received(message):
        messages.append(message)

    async with site.client(way, LEGACY, gate, message_handler=received) as client:
        await until(lambda: site.count("GET") >= 2)
        await call(client, "announce", "ticket")
        await until(lambda: messages)
        assert [str(message.params.uri) for message in messages] == ["note://[ticket]"]
    assert site.count("DELETE") == 1
    await asyncio.to_thread(wait_until, lambda: gate.open_streams == 0)


@every_way
@in_a_loop
async def test_the_standalone_stream_takes_one_slot_and_a_full_gate_ends_no_session(site, way):
    gate = Gate(POLICY, limits=Limits(max_streams=2))
    async with site.client(way, LEGACY, gate, validate_tool_results=False) as client:
        await until(lambda: site.count("GET") and gate.open_streams == 1)
        work = asyncio.ensure_future(client.call_tool("work", {"key": "clean"}))
        await until(lambda: gate.open_streams == 2)
        async with withheld("overloaded"):
            await client.read_resource("note://ticket")
        site.given.append("go on")
        await work
        await until(lambda: gate.open_streams == 1)
        assert (await client.read_resource("note://ticket")).contents[0].text == ANSWER


@every_way
@in_a_loop
async def test_a_subscription_is_gated(site, way):
    async with (
        site.client(way, MODERN, GATE) as client,
        client.listen(resource_subscriptions=[f"note://{REDACTED}"]) as events,
    ):
        await call(client, "announce", "ticket")
        assert (await anext(events)).uri == "note://[ticket]"


@every_way
@in_a_loop
async def test_a_result_is_gated_when_the_client_has_to_poll_for_it(sites, way):
    site = sites["resumable"]

    async def acknowledge(progress, total, message):
        site.given.append(message)

    async with site.client(way, LEGACY, GATE) as client:
        poll = partial(client.call_tool, "poll", progress_callback=acknowledge)
        assert (await poll({"key": "ticket"})).content[0].text == ANSWER
        async with withheld():
            await poll({"key": "case"})
    assert sum(b"last-event-id" in headers for _, headers in site.requests) >= 2


@every_mode
@every_style
@pytest.mark.parametrize("unit", ["sentence", "answer"])
@in_a_loop
async def test_a_scanner_reads_text_and_structured_content(site, mode, unit):
    async def scan(candidate):
        if "See" in candidate.text:
            return Verdict.deny()
        at = candidate.text.find("well")
        return Verdict.redact([(at, at + 4, "[mood]")]) if at >= 0 else Verdict.allow()

    gate = Gate(POLICY, unit=unit, scanners=[Scanner(scan, channels=["text"])])
    async with site.client("middleware", mode, gate) as client:
        for tool in ("read", "fail"):
            async with withheld():
                await call(client, tool, "ticket")
        assert (await call(client, "fail", "clean")).content[0].text.endswith("All is [mood].")
        result = await call(client, "read", "clean")
    assert result.structured_content["text"] == "All is [mood]."
    assert json.loads(result.content[0].text) == result.structured_content


@every_way
@every_style
@in_a_loop
async def test_shadow_mode_only_records(site, way):
    records = []
    gate = Gate(POLICY, shadow=True, audit=records.append)
    async with site.client(way, LEGACY, gate, gate) as client:
        assert (await call(client, "read", "case")).structured_content["text"] == NOTES["case"]
        await client.call_tool("save", {"text": BLOCKED})
        await until(lambda: sum(record["reason"] == "blocked" for record in records) == 2)
    assert site.given == [BLOCKED]
    assert {record["reason"] for record in records if record["kind"] == "check"} == {
        "released",
        "blocked",
    }


@every_way
@pytest.mark.parametrize("mode", [LEGACY, "auto"])
@in_a_loop
async def test_the_default_policy_leaves_an_ordinary_session_intact(site, way, mode):
    async def session(way, gate):
        async with site.client(way, mode, gate, gate) as client:
            assert client.instructions == INSTRUCTIONS
            return [
                client.server_capabilities,
                await client.list_tools(),
                await client.list_prompts(),
                await client.list_resources(),
                await client.list_resource_templates(),
                await call(client, "read", "clean"),
            ]

    records = []
    gate = Gate(Policy.default(), audit=records.append)
    assert await session(way, gate) == await session("ungated", gate)
    await asyncio.to_thread(wait_until, lambda: gate.open_streams == 0)
    assert not any(record["findings"] for record in records)
    # Only the standalone stream has no ending.
    assert sum(record["reason"] != "released" for record in records) <= (mode == LEGACY)
