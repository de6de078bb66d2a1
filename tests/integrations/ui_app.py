"""An app in which Pydantic AI writes `ai-sdk` and `ag-ui` from a script."""

import asyncio
import threading
from dataclasses import dataclass, field

import pytest
from holdback.routing import Choice
from http_kit import event

pydantic_ai, ag_ui = map(pytest.importorskip, ("pydantic_ai", "ag_ui.core"))

from pydantic_ai.models.function import (  # noqa: E402
    FunctionModel,
)
from pydantic_ai.ui.ag_ui import AGUIAdapter  # noqa: E402
from pydantic_ai.ui.vercel_ai import VercelAIAdapter, response_types  # noqa: E402
from starlette.requests import Request  # noqa: E402
from starlette.responses import Response  # noqa: E402


@dataclass
class App:
    """Its model plays one list of deltas a step. With `events`, the app sends those instead."""

    steps: tuple = ()
    events: tuple = ()
    note: str = ""
    sdk_version: int = 6
    choice: Choice | None = None
    body: bytes | None = None
    sent: bytes = b""
    may_return: threading.Event | None = None
    has_waited: bool = False
    prompts: list = field(default_factory=list)

    async def __call__(self, scope, receive, send):
        async def tap(message):
            self.sent += message.get("body", b"")
            await send(message)

        request = Request(scope, receive)
        self.body = await request.body()
        await (await self._respond(request, scope["path"][1:]))(scope, receive, tap)

    async def _respond(self, request, format):
        if self.events:
            return Response(b"".join(map(event, self.events)), media_type="text/event-stream")
        agent = self._agent(format)
        if format == "ag-ui":
            return await AGUIAdapter.dispatch_request(request, agent=agent)
        version = self.sdk_version
        return await VercelAIAdapter.dispatch_request(request, agent=agent, sdk_version=version)

    def _agent(self, format):
        steps = iter(self.steps)

        async def model(messages, _):
            self.prompts.append(messages)
            for delta in next(steps):
                if isinstance(delta, Exception):
                    raise delta
                yield delta

        outputs = [str, pydantic_ai.DeferredToolRequests]
        agent = pydantic_ai.Agent(FunctionModel(stream_function=model), output_type=outputs)

        @agent.tool_plain
        async def look_up(query: str = "") -> pydantic_ai.ToolReturn:
            if self.may_return:
                self.has_waited = await asyncio.to_thread(self.may_return.wait, 3)
            data = {"id": self.note}
            extras = [response_types.DataChunk(type="data-note", data=data)]
            if format == "ag-ui":
                extras = [
                    ag_ui.StateSnapshotEvent(snapshot=data),
                    ag_ui.StateDeltaEvent(delta=[{"op": "add", "path": "/a", "value": data}]),
                    ag_ui.CustomEvent(name="note", value=data),
                ]
            return pydantic_ai.ToolReturn(data, metadata=extras)

        @agent.tool_plain(requires_approval=True)
        async def send(query: str) -> str:
            return "Sent."

        return agent
