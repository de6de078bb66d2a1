"""The model, in a process of its own so that it can be killed.

Takes its port, and a file in which it notes what each prompt held.
"""

import asyncio
import json
import sys
from contextlib import suppress

from aiohttp import web
from answers import ANSWERS, PACED, QUOTING, quoting
from prompts import DOMAIN, TOKEN

SECONDS_A_TOKEN = 0.025

port, notes = sys.argv[1:]
last_token = "nobody"


def note(user: str, has_value: bool, has_token: bool) -> None:
    with open(notes, "a") as file:
        file.write(json.dumps({"user": user, "value": has_value, "token": has_token}) + "\n")


async def complete(request: web.Request) -> web.StreamResponse:
    global last_token
    text, body = await request.text(), await request.json()
    name, tokens = body["model"], TOKEN.findall(text)
    note(request.headers["x-user"], DOMAIN in text, bool(tokens))
    strangers_token, last_token = last_token, tokens[0] if tokens else "nobody"
    if name in QUOTING:
        chunks = quoting(name, body["messages"][0]["content"], last_token, strangers_token)
    else:
        chunks = ANSWERS[name]
    if name == "error status":
        return web.Response(status=500, body=chunks[0], content_type="application/json")
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    with suppress(ConnectionError):
        await response.prepare(request)
        for chunk in chunks:
            await response.write(chunk)
            await asyncio.sleep(SECONDS_A_TOKEN if name in (*PACED, *QUOTING) else 0)
    if name == "falls silent":
        await asyncio.Future()  # until the proxy hangs up
    if name == "breaks off" and request.transport:
        request.transport.abort()
    return response


app = web.Application()
app.router.add_post("/v1/chat/completions", complete)
web.run_app(app, host="127.0.0.1", port=int(port), handler_cancellation=True, print=None)
