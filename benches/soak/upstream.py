"""The model, in a process of its own so that it can be killed. Takes its port."""

import asyncio
import sys
from contextlib import suppress

from aiohttp import web
from answers import ANSWERS, PACED

SECONDS_A_TOKEN = 0.025


async def complete(request: web.Request) -> web.StreamResponse:
    name = (await request.json())["model"]
    if name == "error status":
        return web.Response(status=500, body=ANSWERS[name][0], content_type="application/json")
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    with suppress(ConnectionError):
        await response.prepare(request)
        for chunk in ANSWERS[name]:
            await response.write(chunk)
            await asyncio.sleep(SECONDS_A_TOKEN if name in PACED else 0)
    if name == "falls silent":
        await asyncio.Future()  # until the proxy hangs up
    if name == "breaks off" and request.transport:
        request.transport.abort()
    return response


app = web.Application()
app.router.add_post("/v1/chat/completions", complete)
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), handler_cancellation=True, print=None)
