"""`split_events` through each integration: a start arrives while the upstream is still silent."""

import threading

import pytest
from holdback import Gate
from http_kit import POLICY, REDACTED, chat_stream, holdback_serve
from ways_in import CHAT, ONE_OF_EACH, client_of, front
from wire_client import read


def assert_start_arrives_first(upstream, client):
    opening, first, *rest = chat_stream(f"See {REDACTED[:7]}", REDACTED[7:])
    has_arrived, received = threading.Event(), b""
    upstream.plays(opening, first, has_arrived, *rest)
    with client.client.stream("POST", client.url + CHAT, json={"stream": True}) as response:
        for chunk in response.iter_bytes():
            received += chunk
            if b'"See "' in received:
                has_arrived.set()
    assert read("openai-chat", received).text == "See [ticket]"


@pytest.mark.parametrize("way", ONE_OF_EACH)
def test_an_integration(way, upstream):
    with front(way, upstream, Gate(POLICY, split_events=True)) as client:
        assert_start_arrives_first(upstream, client)


def test_the_serve_command(upstream, tmp_path):
    with (
        holdback_serve(tmp_path, upstream.url, "--split-events") as server,
        client_of(server.url) as client,
    ):
        assert_start_arrives_first(upstream, client)
