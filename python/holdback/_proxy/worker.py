"""One serving process: the proxy, its health and metrics, and the reload of its policies."""

import asyncio
import gc
import json
import logging
import os
import signal
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import uvicorn
import uvloop
from prometheus_client import CONTENT_TYPE_LATEST
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from .._gate import Gate
from .._http.headers import for_new_body
from .._http.replies import Reply
from .._http.serving import AsgiScope, Receive, Send, send_whole
from .._policy import Policy
from .._upstream.response import EXTENSION
from ..proxy import Proxy
from ..routing import Choice, Request
from .allocator import return_large_blocks
from .metrics import Exposition

log = logging.getLogger("holdback")

_TICK_SECONDS = 1
# uvloop accepts one connection a socket in each turn, and a busy loop's turns are long. Without
# copies of the socket, new clients would wait for seconds behind the open streams.
_ACCEPTS_A_TURN = 16
# Longer than load balancers keep an idle connection, so that they are the ones to close it.
_IDLE_CONNECTION_SECONDS = 75


class ClientConnection(HttpToolsProtocol):
    """uvicorn's, which also lends its transport to the short cut."""

    def on_headers_complete(self) -> None:
        if self.parser.get_http_version() == "1.1":  # so a stream is sent in chunks
            self.scope["extensions"] = {EXTENSION: {"transport": self.transport}}
        super().on_headers_complete()


class Policies(NamedTuple):
    output: Policy
    input: Policy | None


@dataclass(kw_only=True, repr=False)
class Plan:
    """What the command line asked for, and the last policies that loaded."""

    load: Callable[[], Policies]
    policies: Policies
    gate_options: dict[str, Any]
    proxy_options: dict[str, Any]
    recipient_header: str | None
    destination: str | None
    grace: int

    def reload(self) -> bool:
        try:
            policies = self.load()
            Gate(policies.output, **self.gate_options)  # the unit may not suit a new rule
        except Exception as error:
            log.error("keeping the old policy: %s", error)
            return False
        self.policies = policies
        return True


class Worker:
    def __init__(self, plan: Plan, metrics_folder: Path | None = None) -> None:
        self._plan = plan
        self._metrics = Exposition(metrics_folder)
        # Without rules, or the first policy's indexes would stay mapped after every reload.
        self._root = Gate(Policy(), meter_provider=self._metrics.provider, **plan.gate_options)
        self._adopt_policies()
        self._proxy = Proxy(self._root, choose=self._choose, **plan.proxy_options)

    def _adopt_policies(self) -> None:
        output, prompts = self._plan.policies
        self._gate = self._root.derive(policy=output)
        self._input_gate = self._root.derive(policy=prompts, unit="answer") if prompts else None

    def _choose(self, request: Request) -> Choice:
        header = self._plan.recipient_header
        return Choice(
            gate=self._gate,
            input_gate=self._input_gate,
            recipient=request.headers.get(header) if header else None,
            destination=self._plan.destination,
        )

    async def __call__(self, scope: AsgiScope, receive: Receive, send: Send) -> None:
        path = scope["path"] if scope.get("method") in ("GET", "HEAD") else None
        if path == "/healthz":
            health = {"status": "ok", "policy_version": self._gate.policy.version}
            content_type, body = "application/json", json.dumps(health).encode()
        elif path == "/metrics":
            content_type, body = CONTENT_TYPE_LATEST, self._metrics.exposition()
        else:
            try:
                return await self._proxy(scope, receive, send)
            except asyncio.CancelledError:  # the server would log a traceback for each
                return log.warning("a request outlasted the grace period and was cut off")
            except Exception as error:  # the server would log its message, which may quote text
                return log.warning("a request ended in %s", type(error).__name__)
        headers = for_new_body([(b"content-type", content_type.encode())], body)
        await send_whole(send, Reply(200, headers, body))

    def run(self, listener: socket.socket, supervisor: int | None = None) -> None:
        # uvicorn raises the signal that stopped it again, and a clean stop should exit with 0.
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: setattr(server, "should_exit", True))
        config = uvicorn.Config(
            self,
            interface="asgi3",
            http=ClientConnection,
            ws="none",
            lifespan="on",
            access_log=False,  # a query string may hold a key
            log_config=None,
            log_level="warning",
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=_IDLE_CONNECTION_SECONDS,
            timeout_graceful_shutdown=self._plan.grace,
        )
        server = uvicorn.Server(config)
        return_large_blocks()
        gc.freeze()  # or each full collection would walk every import while streams wait
        uvloop.run(self._serve(server, listener, supervisor))

    async def _serve(
        self, server: uvicorn.Server, listener: socket.socket, supervisor: int | None
    ) -> None:
        hung_up = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, hung_up.set)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())

        async def reload() -> None:
            while await hung_up.wait():
                hung_up.clear()
                if await asyncio.to_thread(self._plan.reload):
                    self._adopt_policies()
                    log.info("reloaded the policy, version %r", self._gate.policy.version)

        async def keep_in_touch() -> None:
            while os.getppid() == supervisor:
                self._metrics.share()
                await asyncio.sleep(_TICK_SECONDS)
            server.should_exit = True

        chores = [asyncio.create_task(reload())]
        if supervisor is not None:
            chores.append(asyncio.create_task(keep_in_touch()))
        await server.serve([listener, *(listener.dup() for _ in range(_ACCEPTS_A_TURN - 1))])
        for chore in chores:
            chore.cancel()
