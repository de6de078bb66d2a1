"""The Python of docs/recipes.md, run as the page has it."""

import asyncio
import importlib
import inspect
import json
import re
import sys
from functools import partial
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from aws_kit import CLAUDE, EVENTS, converse_stream, isolate_aws, signed_upstream
from http_kit import (
    JSON,
    REDACTED,
    anthropic_stream,
    chat_stream,
    event,
    responses_body,
    responses_stream,
    serving,
)
from manual_pages import RECIPES, ROOT, recipe
from recipe_kit import ANSWER, BLOCKED_DELTAS, DELTAS, WITHHELD, as_a_reader
from ui_kit import request_body
from ways_in import client_of


@pytest.fixture(autouse=True)
def _reader(_direct_loopback, tmp_path, monkeypatch):
    with as_a_reader(tmp_path, monkeypatch):
        yield


def run(code):
    exec(code, names := {})
    return SimpleNamespace(**names)


def assert_gated(ask, error):
    assert ask(DELTAS) == ANSWER
    with pytest.raises(error, match=WITHHELD):
        ask(BLOCKED_DELTAS)


async def collected(opening):
    return [part async for part in await opening]


@pytest.fixture
def runner():
    with asyncio.Runner() as runner:
        yield runner


@pytest.fixture
def ask_gemini(upstream, runner, monkeypatch):
    pytest.importorskip("google.genai")
    monkeypatch.setenv("GEMINI_API_KEY", "dummy")
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", upstream.url)

    def ask(client, deltas):
        candidates = [{"content": {"parts": [{"text": text}]}} for text in deltas]
        candidates[-1]["finishReason"] = "STOP"
        upstream.plays(*(event({"candidates": [candidate]}) for candidate in candidates))
        parts = client.models.generate_content_stream(model="m", contents="Hi")
        parts = runner.run(collected(parts)) if inspect.isawaitable(parts) else parts
        return "".join(part.text or "" for part in parts)

    return ask


def test_google_genai(ask_gemini):
    page = run(recipe("google-genai", "python"))
    assert_gated(lambda deltas: ask_gemini(page.client, deltas), page.genai.errors.APIError)
    assert_gated(lambda deltas: ask_gemini(page.client.aio, deltas), page.genai.errors.APIError)


def test_googles_async_client_is_not_gated_without_its_argument(ask_gemini, runner):
    page = run(re.sub(r'.*"async_client_args".*\n', "", recipe("google-genai", "python")))
    assert ask_gemini(page.client, DELTAS) == ANSWER
    assert REDACTED in ask_gemini(page.client.aio, DELTAS)
    runner.run(page.client.aio.aclose())


@pytest.mark.parametrize("name", ["client", "async_client"])
def test_ollama(upstream, runner, monkeypatch, name):
    monkeypatch.setenv("OLLAMA_HOST", upstream.url)
    ollama = pytest.importorskip("ollama")
    client = getattr(run(recipe("Ollama", "python")), name)

    def ask(deltas):
        lines = [{"message": {"role": "assistant", "content": t}, "done": False} for t in deltas]
        lines[-1] |= {"done": True, "done_reason": "stop"}
        headers = {"content-type": "application/x-ndjson"}
        upstream.plays(*(json.dumps(line).encode() + b"\n" for line in lines), headers=headers)
        parts = client.chat("m", stream=True)
        parts = runner.run(collected(parts)) if inspect.isawaitable(parts) else parts
        return "".join(part.message.content for part in parts)

    assert_gated(ask, ollama.ResponseError)


def test_boto3(monkeypatch):
    monkeypatch.setattr(isolate_aws(monkeypatch), "DEFAULT_SESSION", None)
    with signed_upstream() as aws:
        monkeypatch.setenv("AWS_ENDPOINT_URL", aws.url)
        client = run(recipe("boto3", "python")).client

        def ask(deltas):
            aws.plays(*converse_stream(*deltas), headers=EVENTS)
            messages = [{"role": "user", "content": [{"text": REDACTED}]}]
            events = client.converse_stream(modelId=CLAUDE, messages=messages)["stream"]
            parts = (part["contentBlockDelta"] for part in events if "contentBlockDelta" in part)
            return "".join(part["delta"]["text"] for part in parts)

        assert_gated(ask, client.exceptions.ClientError)
        assert b"[ticket]" in aws.seen[0].body


@pytest.fixture
def agents(upstream, monkeypatch):
    """The SDK, set up by the recipe. A mock takes the place of its exporter of traces."""
    agents = pytest.importorskip("agents")
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    monkeypatch.setenv("OPENAI_BASE_URL", upstream.url + "/v1")
    agents.set_trace_processors([exporter := Mock()])
    run(recipe("OpenAI Agents SDK", "python"))
    yield agents
    assert exporter.mock_calls == []


def test_an_agent_streams_approved_text(upstream, agents, runner):
    async def stream():
        result = agents.Runner.run_streamed(agents.Agent("helper", model="m"), "Hi")
        events = [e.data async for e in result.stream_events() if e.type == "raw_response_event"]
        assert result.final_output == ANSWER
        return "".join(e.delta for e in events if e.type == "response.output_text.delta")

    def ask(deltas):
        upstream.plays(*responses_stream(*deltas))
        return runner.run(stream())

    assert_gated(ask, importlib.import_module("openai").APIError)


def test_an_agents_tool_is_gated_both_ways(upstream, agents, runner):
    given = []

    @agents.function_tool
    def look_up(query: str) -> str:
        given.append(query)
        upstream.plays(responses_body("Done."), headers=JSON)
        return f"Found {REDACTED}"

    call = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "look_up"}
    call["arguments"] = json.dumps({"query": REDACTED})
    body = json.loads(responses_body("")) | {"output": [call]}
    upstream.plays(json.dumps(body).encode(), headers=JSON)
    agent = agents.Agent("helper", model="m", tools=[look_up])
    assert runner.run(agents.Runner.run(agent, "Hi")).final_output == "Done."
    assert given == ["[ticket]"]
    assert json.loads(upstream.seen[0].body)["input"][-1]["output"] == "Found [ticket]"


def test_mcp_server(runner):
    mcp = pytest.importorskip("mcp")
    page, given = run(recipe("MCP server", "python")), []

    @page.server.tool()
    def look_up(query: str) -> str:
        return given.append(query) or note

    async def call(url):
        async with mcp.Client(url + "/mcp") as client:
            (result,) = await asyncio.gather(
                client.call_tool("look_up", {"query": REDACTED}), return_exceptions=True
            )
        return result

    with serving(page.app, lifespan="on") as url:
        note = "".join(DELTAS)
        assert runner.run(call(url)).structured_content == {"result": ANSWER}
        note = "".join(BLOCKED_DELTAS)
        error = runner.run(call(url))
    assert isinstance(error, mcp.MCPError)
    assert error.error.data["reason"] == "blocked"
    assert given == ["[ticket]"] * 2


def test_web_front_ends(upstream, monkeypatch):
    for name in ("fastapi", "pydantic_ai", "ag_ui", "openai"):
        pytest.importorskip(name)
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    monkeypatch.setenv("OPENAI_BASE_URL", upstream.url + "/v1")
    page = run(recipe("Web front ends", "python"))
    with serving(page.app) as url, client_of(url) as front:
        for path, format in page.routes.items():
            ask = partial(front.client.post, url + path, json=request_body(format, REDACTED))
            upstream.plays(*chat_stream(*DELTAS))
            assert "".join(re.findall(r'"delta":"(.*?)"', ask().text)) == ANSWER
            assert b"[ticket]" in upstream.seen[0].body
            upstream.plays(*chat_stream(*BLOCKED_DELTAS))
            assert WITHHELD in ask().text


def test_vllm(upstream, tmp_path, monkeypatch):
    fastapi = pytest.importorskip("fastapi")
    (tmp_path / "gated.py").write_text(recipe("vLLM", "python"), encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    app = fastapi.FastAPI()
    app.mount("/", upstream)
    # vLLM imports the dotted name and, if that is a class, adds it without arguments.
    page = (ROOT / RECIPES).read_text(encoding="utf-8")
    module, name = re.search(r"`--middleware (\w+)\.(\w+)`", page).groups()
    middleware = getattr(importlib.import_module(module), name)
    del sys.modules[module]
    assert inspect.isclass(middleware)
    app.add_middleware(middleware)
    with serving(app) as url, client_of(url) as front:
        for path, stream in {
            "/v1/chat/completions": chat_stream,
            "/v1/responses": responses_stream,
            "/v1/messages": anthropic_stream,
        }.items():
            upstream.plays(*stream(*DELTAS))
            assert "[ticket]" in front.post(path).text
        choice = {"index": 0, "text": REDACTED, "finish_reason": "stop"}
        upstream.plays(json.dumps({"choices": [choice]}).encode(), headers=JSON)
        assert "[ticket]" in front.post("/v1/completions", stream=False).text
        upstream.plays(b"fine", headers={})
        for path in ("/v1/chat/completions/batch", "/inference/v1/generate", "/invocations"):
            assert front.post(path).status_code == 403
        for path in ("/health", "/metrics", "/v1/models"):
            assert front.client.get(url + path).text == "fine"
