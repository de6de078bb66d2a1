"""A server of the `mcp` package on loopback, and its client behind each integration."""

import asyncio
import json
from contextlib import ExitStack, asynccontextmanager, contextmanager
from functools import partial
from typing import Annotated

import pytest
from holdback.asgi import GateMiddleware
from holdback.routing import Choice
from http_kit import BLOCKED, REDACTED, serving

mcp, httpx2, _ = map(pytest.importorskip, ("mcp", "httpx2", "aiohttp"))

from holdback.httpx2 import AsyncGateTransport, GateTransport  # noqa: E402
from holdback.proxy import Proxy  # noqa: E402
from mcp import types  # noqa: E402
from mcp.client.streamable_http import streamable_http_client  # noqa: E402
from mcp.server import mcpserver, streamable_http  # noqa: E402
from mcp.server.mcpserver import Context, Resolve  # noqa: E402
from mcp.server.mcpserver.exceptions import ToolError  # noqa: E402
from pydantic import BaseModel, Field  # noqa: E402

LEGACY, MODERN = "legacy", "2026-07-28"
INSTRUCTIONS = "Look a note up by its key. Pass the page token that the last call gave."
# Requests name a note, so that only the answer has its text.
NOTES = {"clean": "All is well.", "ticket": f"See {REDACTED} now.", "case": f"See {BLOCKED} now."}

every_style = pytest.mark.parametrize("site", ["sse", "json"], indirect=True)
ignoring_deprecations = pytest.mark.filterwarnings("ignore::mcp.MCPDeprecationWarning")


class Note(BaseModel):
    """A note, with its owner's settings."""

    id: str = Field(description="The note's id, such as 550e8400-e29b-41d4-a716-446655440000")
    text: str
    password_required: bool = False


class Answer(BaseModel):
    id: str


async def until(condition):
    while not condition():  # noqa: ASYNC110  (it may come true in another thread)
        await asyncio.sleep(0.01)


def text_block(text):
    return types.TextContent(type="text", text=text)


def notes_server(given):
    """Its tools append to `given` what reaches them."""
    server = mcpserver.MCPServer("notes", instructions=INSTRUCTIONS, log_level="CRITICAL")

    @server.tool()
    async def read(key: str, api_key: str | None = None, max_tokens: int = 100) -> Note:
        """Reads a note. Authorization: a bearer token."""
        return Note(id=key, text=NOTES[key])

    @server.tool()
    async def raw(result: dict) -> types.CallToolResult:
        """Returns `result`, with each `$key` replaced by its note."""
        text = json.dumps(result)
        for key, note in NOTES.items():
            text = text.replace(f"${key}", note)
        return types.CallToolResult.model_validate_json(text)

    @server.tool()
    async def save(text: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Text"})]) -> str:
        given.append(text)
        return "Saved."

    @server.tool()
    async def fail(key: str) -> str:
        raise ToolError(NOTES[key])

    @server.tool()
    async def crash(key: str) -> str:
        raise mcp.MCPError(types.INVALID_PARAMS, NOTES[key], {"id": NOTES[key]})

    @server.tool()
    async def work(key: str, ctx: Context) -> str:
        await ctx.report_progress(1, 2, NOTES[key])
        await ctx.log("info", {"id": NOTES[key]})
        await until(lambda: "go on" in given)
        return "Done."

    @server.tool()
    async def poll(key: str, ctx: Context) -> str:
        # A stream that closes before the client has an event's id cannot be resumed.
        await ctx.report_progress(1, 2, key)
        await until(lambda: key in given)
        await ctx.close_sse_stream()
        return NOTES[key]

    @server.tool()
    async def announce(key: str, ctx: Context) -> str:
        await ctx.session.send_resource_updated(f"note://{NOTES[key].split()[1]}")
        await ctx.notify_resource_updated(f"note://{NOTES[key].split()[1]}")
        return "Done."

    def question(key: str):
        return mcpserver.Elicit(NOTES[key], Answer)

    def completion(key: str):
        image = types.ImageContent(type="image", data="AAAA", mime_type="image/png")
        block = text_block(NOTES[key]) if key in NOTES else image
        return mcpserver.Sample([types.SamplingMessage(role="user", content=block)], max_tokens=9)

    @server.tool()
    async def ask(key: str, answer: Annotated[Answer, Resolve(question)]) -> str:
        given.append(answer.id)
        return "Done."

    @server.tool()
    async def sample(
        key: str, answer: Annotated[types.CreateMessageResult, Resolve(completion)]
    ) -> str:
        given.append(answer.content.text)
        return "Done."

    @server.resource("note://{key}")
    async def note(key: str) -> str:
        given.append(key)
        return NOTES.get(key, "None.")

    @server.resource("file://scan", mime_type="application/pdf")
    async def scan() -> bytes:
        return b"%PDF"

    @server.prompt()
    async def brief(key: str) -> str:
        return NOTES[key]

    return server


class Events(streamable_http.EventStore):
    def __init__(self):
        self.all = []

    async def store_event(self, stream_id, message):
        self.all.append((stream_id, message))
        return str(len(self.all))

    async def replay_events_after(self, last_event_id, send_callback):
        wanted, _ = self.all[int(last_event_id) - 1]
        for number, (stream, message) in enumerate(self.all, 1):
            if number > int(last_event_id) and stream == wanted and message is not None:
                await send_callback(streamable_http.EventMessage(message, str(number)))
        return wanted


class Site:
    """One server for many tests. `requests` has the method and the headers of each that it got."""

    def __init__(self, **options):
        self.given, self.requests = [], []
        self._inner = notes_server(self.given).streamable_http_app(**options)
        self._app = self._record

    async def _record(self, scope, receive, send):
        if scope["type"] == "http":
            self.requests.append((scope["method"], dict(scope["headers"])))
        await self._inner(scope, receive, send)

    async def __call__(self, scope, receive, send):
        await self._app(scope, receive, send)

    def count(self, method):
        return sum(seen == method for seen, _ in self.requests)

    @contextmanager
    def served(self, gate):
        proxy = partial(Proxy, gate, choose=lambda _: self._choice)
        with ExitStack() as stack:
            self.url = stack.enter_context(serving(self, interface="asgi3"))
            self._proxy_url = stack.enter_context(serving(proxy(upstream=self.url)))
            yield self

    def behind(self, way, gate, input_gate=None):
        """The endpoint, and a client's transport if it needs one."""
        self.given.clear()
        self.requests.clear()
        self._app, self._choice = self._record, Choice(gate=gate, input_gate=input_gate)
        if way == "middleware":
            self._app = GateMiddleware(self._app, gate=gate, input_gate=input_gate, routes=["/mcp"])
        url = (self._proxy_url if way == "proxy" else self.url) + "/mcp"
        transport = {"transport": AsyncGateTransport, "sync": GateTransport}.get(way)
        return url, transport and transport(gate, input_gate=input_gate)

    @asynccontextmanager
    async def client(self, way, mode, gate, input_gate=None, **options):
        url, transport = self.behind(way, gate, input_gate)
        # A call that hangs fails the test, and is not taken for an error that the client got.
        async with asyncio.timeout(10), httpx2.AsyncClient(transport=transport) as http:
            streams = streamable_http_client(url, http_client=http)
            async with mcp.Client(streams, mode=mode, **options) as client:
                yield client
