"""`Proxy` with scanners of its own, short deadlines, and results in Redis.

Takes its port, the upstream's URL, Redis' URL, the audit file, and the two policies' files.
"""

import asyncio
import os
import sys
import time

import uvicorn
from answers import HANGS_ASYNC, HANGS_IN_THREAD
from holdback import Candidate, Gate, Limits, Policy, Scanner, Verdict, Withheld
from holdback.audit import JSONLinesSink
from holdback.proxy import Proxy
from holdback.routing import Choice
from holdback.stores import RedisStore
from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.sdk.metrics import MeterProvider
from prometheus_client import generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route

LIMITS = Limits(scanner_timeout=2, idle_timeout=5, total_timeout=10)


async def async_scanner(candidate: Candidate) -> Verdict:
    if HANGS_ASYNC in candidate.text:
        await asyncio.Future()
    return Verdict.allow()


def plain_scanner(candidate: Candidate) -> Verdict:
    if HANGS_IN_THREAD in candidate.text:
        time.sleep(2 * LIMITS.scanner_timeout)
    return Verdict.allow()


async def replay(request: Request) -> Response:
    try:
        recipient = request.headers["x-user"]
        return Response(await replaying.replay(request.path_params["id"], recipient=recipient))
    except Withheld as withheld:
        return Response(withheld.reason, 403)


port, upstream, redis, audit, policy, input_policy = sys.argv[1:]
gate = Gate(
    Policy.load(policy),
    unit="sentence",
    limits=LIMITS,
    scanners=[Scanner(async_scanner), Scanner(plain_scanner)],
    audit=JSONLinesSink(audit),
    store=RedisStore(redis, ttl=10),
    meter_provider=MeterProvider(metric_readers=[PrometheusMetricReader()]),
)
replaying = gate.derive(policy=Policy.default())  # documents_from needs a request
proxy = Proxy(
    gate,
    upstream=upstream,
    choose=lambda it: Choice(recipient=it.headers["x-user"]),
    input_gate=gate.derive(policy=Policy.load(input_policy), scanners=[], store=False),
    pseudonym_key=os.environ["HOLDBACK_PSEUDONYM_KEY"],
)
routes = [
    Route("/metrics", lambda _: Response(generate_latest())),
    Route("/replay/{id}", replay),
    Mount("", proxy),
]
uvicorn.run(Starlette(routes=routes), port=int(port), log_level="warning", timeout_keep_alive=75)
