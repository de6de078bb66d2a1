"""One serving process: the proxy, its health and metrics, and the reload of its settings."""

import asyncio
import gc
import json
import os
import signal
import socket
from collections.abc import Coroutine
from typing import Any

import uvicorn
import uvloop
from prometheus_client import CONTENT_TYPE_LATEST

from .._http.headers import for_new_body
from .._http.replies import Reply
from .._http.serving import AsgiScope, Receive, Send, send_whole
from .acceptor import Acceptor
from .allocator import return_large_blocks, return_old_policies
from .connection import ClientConnection
from .deployment import Deployment
from .descriptors import room
from .plan import Plan, log

_TICK_SECONDS = 1
_CLOSING_TICK_SECONDS = 0.1
# For the requests that were cut off to write their records, and for connections to close.
_LAST_SECONDS = 5
# Longer than load balancers keep an idle connection, so that they are the ones to close it.
_IDLE_CONNECTION_SECONDS = 75


class Worker(uvicorn.Server):
    """`supervisor` is the id of the process that forked this one, if any did."""

    def __init__(self, plan: Plan, listener: socket.socket, supervisor: int | None = None) -> None:
        config = uvicorn.Config(
            self._answer,
            interface="asgi3",
            http=ClientConnection,
            ws="none",
            lifespan="off",
            access_log=False,  # a query string may hold a key
            log_config=None,
            log_level="warning",
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=_IDLE_CONNECTION_SECONDS,
        )
        super().__init__(config)
        self._plan, self._listener, self._supervisor = plan, listener, supervisor
        self._crowd = room().streams
        self._chores: set[asyncio.Task[None]] = set()

    def work(self) -> None:
        # uvicorn raises the signal that stopped it again, and a clean stop should exit with 0.
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: setattr(self, "should_exit", True))
        return_large_blocks()
        gc.freeze()  # or each full collection would walk every import while streams wait
        uvloop.run(self.serve(sockets=[]))

    async def _answer(self, scope: AsgiScope, receive: Receive, send: Send) -> None:
        path = scope["path"] if scope.get("method") in ("GET", "HEAD") else None
        if path == "/healthz":
            content_type, body = "application/json", json.dumps(self._plan.health()).encode()
        elif path == "/metrics":
            content_type, body = CONTENT_TYPE_LATEST, self._plan.metrics.exposition()
        else:
            try:
                return await self._plan.current(scope, receive, send)
            except asyncio.CancelledError:  # the server would log a traceback for each
                return log.warning("a request outlasted the grace period and was cut off")
            except Exception as error:  # the server would log its message, which may quote text
                return log.warning("a request ended in %s", type(error).__name__)
        headers = for_new_body([(b"content-type", content_type.encode())], body)
        await send_whole(send, Reply(200, headers, body))

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._acceptor = Acceptor(
            self._listener,
            self._connection,
            lambda: self._plan.current.tls,
            self.server_state.connections,
        )
        hung_up = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, hung_up.set)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        self._start(self._reload(hung_up))
        if self._supervisor is not None:
            self._start(self._keep_in_touch())

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._acceptor.close()
        self.config.timeout_graceful_shutdown = self._plan.current.settings["grace"]
        self._start(self._hurry_closings())
        await super().shutdown(sockets)
        await asyncio.wait([self._start(_retire(self._plan.current))], timeout=_LAST_SECONDS)

    def _connection(self) -> ClientConnection:
        connection = ClientConnection(self.config, self.server_state, {})
        connection.crowd = self._crowd
        plan, authorities = self._plan, self._plan.current.client_authorities
        connection.is_admitted = lambda: plan.current.client_authorities == authorities
        return connection

    def _clients(self) -> list[ClientConnection]:
        return [it for it in self.server_state.connections if isinstance(it, ClientConnection)]

    def _start(self, chore: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._chores.add(task := asyncio.create_task(chore))
        task.add_done_callback(self._chores.discard)
        return task

    async def _reload(self, hung_up: asyncio.Event) -> None:
        while await hung_up.wait():
            hung_up.clear()
            if fresh := await asyncio.to_thread(self._plan.load_again):
                self._start(_retire(self._plan.current))
                self._plan.adopt(fresh)
                for connection in self._clients():
                    connection.end_unless_admitted()
                if self._supervisor is None:
                    self._plan.log_notes()
                self._plan.log_reload()
            elif self._supervisor is not None:  # which passes on only a reload that it has made
                log.error(
                    "this worker is behind the supervisor, with %s; mend the files and send the "
                    "supervisor SIGHUP again",
                    self._plan.state(),
                )

    async def _keep_in_touch(self) -> None:
        while os.getppid() == self._supervisor:
            self._plan.metrics.share()
            await asyncio.sleep(_TICK_SECONDS)
        self.should_exit = True

    async def _hurry_closings(self) -> None:
        while connections := self._clients():
            for connection in connections:
                connection.hurry_close()
            await asyncio.sleep(_CLOSING_TICK_SECONDS)


async def _retire(deployment: Deployment) -> None:
    try:
        await deployment.close_when_idle()
    except Exception as error:
        log.warning("closing old connections raised %s", type(error).__name__)
    del deployment
    await asyncio.to_thread(return_old_policies)
