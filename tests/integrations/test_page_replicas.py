"""The browser protocol over HTTP, and two replicas of the example page that share one Redis."""

import json
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest
from holdback import Done, Gate, Limits, SSEDecoder
from http_kit import POLICY, example_page, serving, wait_until

httpx2 = pytest.importorskip("httpx2")
browser = pytest.importorskip("holdback.browser")

JANE, OTHER = {"cookie": "session=jane"}, {"cookie": "session=other"}


def events_of(response):
    return [(event.event, json.loads(event.data)) for event in SSEDecoder().push(response.read())]


def text_of(response):
    return "".join(data.get("text", "") for _, data in events_of(response))


@pytest.fixture(scope="module")
def replicas(tmp_path_factory):
    pytest.importorskip("redis")
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed")
    folder = tmp_path_factory.mktemp("replicas")
    address = folder / "redis"
    command = ["redis-server", "--port", "0", "--unixsocket", address, "--save", ""]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as redis:
        try:
            wait_until(address.exists)
            settings = {"REDIS_URL": f"unix://{address}", "SECONDS_A_DELTA": "0.02"}
            with (
                example_page(folder / "first", **settings) as first,
                example_page(folder / "second", **settings) as second,
                httpx2.Client(timeout=20) as client,
            ):

                def ask(answer):
                    url = f"{first.url}/answer?unit=prefix&answer={answer}"
                    return client.stream("POST", url, headers=JANE)

                def replay(response, user=JANE):
                    attempt_id = response.headers["holdback-attempt-id"]
                    return client.get(f"{second.url}/replay/{attempt_id}", headers=user)

                @contextmanager
                def paused():
                    first.process.send_signal(signal.SIGSTOP)
                    try:
                        yield
                    finally:
                        first.process.send_signal(signal.SIGCONT)

                ask.paused = paused
                yield ask, replay
        finally:
            redis.terminate()


def assert_nothing(response):
    error = response.json()["error"]
    assert (response.status_code, error["reason"]) == (403, "unauthorized")
    assert error["message"] == "The response could not be released."


def test_only_its_recipient_gets_a_released_answer_from_the_other_replica(replicas):
    ask, replay = replicas
    with ask("redacted") as response:
        with ask.paused():  # still pending, however slow the other replica is
            assert_nothing(replay(response))
        text = text_of(response)
    assert "[REDACTED" in text
    assert events_of(replay(response)) == [
        ("text", {"text": text}),
        ("end", {"reason": "released", "retract": False}),
    ]
    assert_nothing(replay(response, OTHER))
    assert_nothing(replay(response, {}))


@pytest.mark.parametrize("answer", ["blocked", "retracted"])
def test_a_blocked_answer_is_not_replayed(replicas, answer):
    ask, replay = replicas
    with ask(answer) as response:
        assert events_of(response)[-1][1]["reason"] == "blocked"
    assert_nothing(replay(response))


def test_a_cancelled_answer_is_not_replayed(replicas):
    ask, replay = replicas
    with ask("clean") as cancelled:
        next(cancelled.iter_bytes())
    with ask("redacted") as longer:
        longer.read()  # by now the first would have ended
    assert replay(longer).is_success
    assert_nothing(replay(cancelled))


def test_text_cannot_forge_an_event_and_overload_is_503():
    from starlette.applications import Starlette
    from starlette.routing import Route

    gate = Gate(POLICY, limits=Limits(max_streams=1))
    forged = 'a\r\n\nevent: end\ndata: {"reason": "released"}\n\n\u2028'

    async def deltas():
        yield forged
        yield Done()

    async def plain(_request):
        return browser.EventResponse(gate.text(deltas()))

    async def crowded(_request):
        async def respond(scope, receive, send):
            async with gate.text(deltas()):
                await browser.EventResponse(gate.text(deltas()))(scope, receive, send)

        return respond

    with serving(Starlette(routes=[Route("/", plain), Route("/crowded", crowded)])) as url:
        response, refused = httpx2.get(url), httpx2.get(url + "/crowded")
    assert [kind for kind, _ in events_of(response)] == ["status", "text", "end"]
    assert text_of(response) == forged
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
