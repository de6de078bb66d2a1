"""A page that shows a stream being held, redacted, blocked or retracted. It needs no API key.

    pip install '.[browser,redis]' uvicorn
    python examples/browser/app.py

Replicas that are started with the same REDIS_URL can replay each other's answers.
"""

import asyncio
import hashlib
import json
import os
import re
import secrets
from pathlib import Path

import uvicorn
from holdback import Done, Gate, Policy, Rule, Scanner, Verdict
from holdback.browser import EventResponse, client_response, replay_response
from holdback.stores import MemoryStore, RedisStore
from starlette.applications import Starlette
from starlette.responses import FileResponse, PlainTextResponse
from starlette.routing import Route

ANSWERS = {
    "clean": "Your parcel left the depot this morning. It should reach you on Friday. "
    "Nobody needs to sign for it.",
    "redacted": "I found the order. It was placed by jane.doe@acme.io and paid with card "
    "4111 1111 1111 1111. The refund will take three days.",
    "blocked": "There is an open investigation. Its file number is CASE-481516 and it names "
    "two suppliers.",
    "retracted": "That fund has done well lately. Put all of your savings into it. "
    "The returns are guaranteed.",
    "markup": "Paste this: <script>document.title = 'ran'</script> or this: "
    "<img src=x onerror=\"document.title = 'ran'\"> and both stay text.",
}
SECONDS_A_DELTA = float(os.environ.get("SECONDS_A_DELTA", "0.06"))


async def model(text, unit):
    """Stands in for a model: four characters at a time, or JSON Lines for the record unit."""
    if unit == "record":
        text = "".join(json.dumps({"line": line}) + "\n" for line in re.split(r"(?<=\.) ", text))
    for start in range(0, len(text), 4):
        await asyncio.sleep(SECONDS_A_DELTA)
        yield text[start : start + 4]
    yield Done("stop")


async def moderate(candidate):
    """Stands in for a moderation model, which needs the whole answer and takes a while."""
    await asyncio.sleep(10 * SECONDS_A_DELTA)
    return Verdict.deny("advice") if "guaranteed" in candidate.text else Verdict.allow()


gate = Gate(
    Policy([Rule("case-id", pattern="CASE-[0-9]{6}")], packs=["secrets", "pii"]),
    scanners=[Scanner(moderate, when="final")],
    store=RedisStore(os.environ["REDIS_URL"]) if "REDIS_URL" in os.environ else MemoryStore(),
)
gates = {
    unit: gate.derive(unit=unit, accept_disclosure=unit == "immediate")
    for unit in ("prefix", "sentence", "record", "answer", "immediate")
}


def user_of(request):
    """Stands in for a login. The cookie is a credential, so only its hash names the recipient."""
    session = request.cookies.get("session") or secrets.token_hex()
    return hashlib.sha256(session.encode()).hexdigest()


async def page(request):
    response = FileResponse(Path(__file__).with_name("index.html"))
    if "session" not in request.cookies:
        response.set_cookie("session", secrets.token_hex(), httponly=True, samesite="strict")
    return response


async def client(_request):
    return client_response()


async def answer(request):
    unit, name = request.query_params.get("unit"), request.query_params.get("answer")
    if unit not in gates or name not in ANSWERS:
        return PlainTextResponse("Choose a unit and an answer from the page.", 400)
    return EventResponse(gates[unit].text(model(ANSWERS[name], unit), recipient=user_of(request)))


async def replay(request):
    return await replay_response(gate, request.path_params["id"], recipient=user_of(request))


app = Starlette(
    routes=[
        Route("/", page),
        Route("/holdback.js", client),
        Route("/answer", answer, methods=["POST"]),
        Route("/replay/{id}", replay),
    ]
)

if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(os.environ.get("PORT", "8000")))
