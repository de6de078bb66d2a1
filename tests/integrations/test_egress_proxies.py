"""A transport and HTTP proxies. The scripted upstream plays the proxy, which sees the same HTTP."""

import asyncio
import os
import socket
from unittest.mock import MagicMock

import pytest
from holdback import Gate
from holdback.httpx2 import AsyncGateTransport, GateTransport
from http_kit import JSON, POLICY, REDACTED, Upstream, chat_body
from ways_in import CHAT, front, httpx2

TRANSPORTS = ("httpx2", "httpx2 sync", "httpx", "httpx sync")


@pytest.fixture(autouse=True)
def _no_proxies_of_the_machine(_direct_loopback, monkeypatch, upstream):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    upstream.plays(chat_body(REDACTED), headers=JSON)


@pytest.fixture
def closed_port():
    with socket.socket() as unused:  # bound, so it is ours, but not listening
        unused.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unused.getsockname()[1]}"


@pytest.mark.parametrize("way", TRANSPORTS)
@pytest.mark.parametrize("variable", ["HTTP_PROXY", "all_proxy"])
def test_the_environments_proxy_is_used_behind_the_gate(
    way, variable, upstream, closed_port, monkeypatch
):
    monkeypatch.setenv(variable, upstream.url.removeprefix("http://"))
    with front(way, upstream, Gate(POLICY)) as client:
        assert "[ticket]" in client.client.post(closed_port + CHAT, json={}).text


@pytest.mark.parametrize("exempt", ["127.0.0.1", "*", "127.0.0.1:{port}"])
def test_no_proxy_is_honoured(exempt, upstream, closed_port, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", closed_port)
    monkeypatch.setenv("NO_PROXY", exempt.format(port=httpx2.URL(upstream.url).port))
    with httpx2.Client(transport=GateTransport(Gate(POLICY))) as client:
        assert "[ticket]" in client.post(upstream.url + CHAT, json={}).text


def test_an_inner_transport_has_its_own_proxy(upstream, closed_port, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", closed_port)
    transport = GateTransport(Gate(POLICY), transport=httpx2.HTTPTransport(proxy=upstream.url))
    with httpx2.Client(transport=transport) as client:
        assert "[ticket]" in client.post(closed_port + CHAT, json={}).text


@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
def test_the_environment_does_not_lead_an_sdk_round_the_gate(sdk, upstream, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", upstream.url)
    client_class = pytest.importorskip(sdk).DefaultHttpxClient
    with client_class(transport=GateTransport(Gate(POLICY))) as client:
        assert "[ticket]" in client.post(upstream.url + CHAT, json={}).text


def test_a_clients_own_proxy_and_mounts_go_round_the_gate_as_the_manual_warns(upstream):
    for option in ({"proxy": upstream.url}, {"mounts": {"http://": httpx2.HTTPTransport()}}):
        with httpx2.Client(transport=GateTransport(Gate(POLICY)), **option) as client:
            response = client.post(upstream.url + CHAT, json={})
        assert REDACTED in response.text
        assert "holdback-attempt-id" not in response.headers


def test_the_reverse_proxy_reads_the_environment_alike(upstream, closed_port, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", upstream.url.removeprefix("http://"))
    with front("proxy", Upstream(url=closed_port), Gate(POLICY)) as client:
        assert "[ticket]" in client.post(stream=False).text

    monkeypatch.setenv("HTTP_PROXY", closed_port)
    monkeypatch.setenv("NO_PROXY", upstream.url.removeprefix("http://"))
    with front("proxy", upstream, Gate(POLICY)) as client:
        assert "[ticket]" in client.post(stream=False).text


def test_an_inner_transport_is_entered_and_left_with_the_client():
    inner = MagicMock(httpx2.MockTransport)
    with httpx2.Client(transport=GateTransport(Gate(POLICY), transport=inner)):
        assert (inner.__enter__.call_count, inner.__exit__.call_count) == (1, 0)
    inner.__exit__.assert_called_once_with(None, None, None)

    async def main():
        async with httpx2.AsyncClient(transport=AsyncGateTransport(Gate(POLICY), transport=inner)):
            assert (inner.__aenter__.await_count, inner.__aexit__.await_count) == (1, 0)

    asyncio.run(main())
    inner.__aexit__.assert_awaited_once_with(None, None, None)
