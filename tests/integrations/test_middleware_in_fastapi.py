import asyncio
import threading

import pytest
from holdback import Gate
from holdback.asgi import GateMiddleware
from http_kit import BLOCKED, POLICY, REDACTED, chat_body, chat_stream, serving, wait_until
from sdk_calls import APIS
from ways_in import CHAT, client_of

fastapi = pytest.importorskip("fastapi")
from fastapi.middleware.gzip import GZipMiddleware  # noqa: E402
from fastapi.responses import Response, StreamingResponse  # noqa: E402


@pytest.fixture(scope="module")
def site():
    app, outer = fastapi.FastAPI(), fastapi.FastAPI()
    closed, billed = threading.Event(), threading.Event()
    app.add_middleware(GZipMiddleware, minimum_size=1)
    routes = [CHAT, "/{team}/broken/completions", "/endless/completions", "/whole/completions"]
    routes.append("/saving/completions")
    may_save, saved = threading.Event(), []
    app.add_middleware(GateMiddleware, gate=Gate(POLICY), routes=routes)
    outer.mount("/mounted", app)

    async def bill():
        await asyncio.sleep(0.3)
        billed.set()

    @app.post(CHAT)
    async def chat(tasks: fastapi.BackgroundTasks):
        tasks.add_task(bill)
        return StreamingResponse(
            iter(chat_stream("QZXV-", "WKJQZX")), media_type="text/event-stream"
        )

    @app.post("/whole/completions")
    @app.post("/other")
    async def whole(request: dict):
        return Response(chat_body(request["say"]), media_type="application/json")

    @app.post("/{team}/broken/completions")
    async def broken(team: str):
        if team == "early":
            raise fastapi.HTTPException(409, f"No {REDACTED}")

        async def events():
            yield chat_stream("Hi " + BLOCKED[:7])[1]
            raise RuntimeError

        return StreamingResponse(events(), media_type="text/event-stream")

    @app.post("/saving/completions")
    async def saving(request: dict):
        async def events():
            for data in chat_stream("Hi", finish=request["finish"]):
                yield data
            await asyncio.to_thread(may_save.wait, 20)
            saved.append(request["finish"])

        return StreamingResponse(events(), media_type="text/event-stream")

    @app.post("/endless/completions")
    async def endless():
        async def events():
            try:
                while True:
                    yield chat_stream("more ")[1]
                    await asyncio.sleep(0)
            finally:
                closed.set()

        return StreamingResponse(events(), media_type="text/event-stream")

    with serving(outer) as url, client_of(url + "/mounted") as client:
        client.closed, client.billed = closed, billed
        client.may_save, client.saved = may_save, saved
        yield client


def test_a_stream_is_gated_and_its_background_task_runs(site):
    assert APIS["openai-chat"].ask(site) == ("[ticket]", None)
    assert site.billed.wait(10)


@pytest.mark.parametrize("finish", ["stop", "length", "content_filter"])
def test_work_after_the_last_event_is_neither_cancelled_nor_waited_for(site, finish):
    site.may_save.clear()
    assert finish in site.post("/saving/completions", json={"finish": finish}).text
    assert finish not in site.saved
    site.may_save.set()
    wait_until(lambda: finish in site.saved)


@pytest.mark.parametrize(
    "path", ["/whole/completions", "/whole/completions/", "/%77hole/completions"]
)
def test_every_spelling_of_a_named_route_is_gated(site, path):
    response = site.post(path, stream=False, json={"say": REDACTED}, follow_redirects=True)
    assert response.json()["choices"][0]["message"]["content"] == "[ticket]"


def test_other_routes_are_left_alone(site):
    assert site.post("/other", json={"say": BLOCKED}).content == chat_body(BLOCKED)


def test_the_apps_errors(site):
    early = site.post("/early/broken/completions")
    assert (early.status_code, early.json()) == (409, {"detail": "No [ticket]"})
    late = site.post("/late/broken/completions", headers={"connection": "close"})
    assert '"reason":"upstream_error"' in late.text
    assert BLOCKED[:2] not in late.text


def test_a_departure_closes_a_generator_that_is_ahead_of_the_client(site):
    with site.client.stream("POST", site.url + "/endless/completions", json={}) as response:
        assert next(response.iter_bytes())
    wait_until(site.closed.is_set)


@pytest.mark.parametrize("routes", [[], ["/ask"]])
def test_routes_must_be_named_with_a_format(routes):
    with pytest.raises(ValueError, match="route"):
        GateMiddleware(fastapi.FastAPI(), gate=Gate(POLICY), routes=routes)


@pytest.mark.parametrize("path", ["/whole/completions%0A", "/%2E%2E/broken/completions"])
def test_a_spelling_that_only_the_router_accepts_is_not_a_way_round(site, path):
    response = site.post(path, stream=False, json={"say": BLOCKED})
    assert response.status_code in (403, 404)
    assert BLOCKED[:2] not in response.text
