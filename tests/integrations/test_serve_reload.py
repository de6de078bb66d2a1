"""SIGHUP reloads the configuration file."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from config_kit import TLS, certify, descriptors, reload, serve_config, trusting, upstream_table
from holdback._proxy.supervisor import SIGNALS, without_signals
from http_kit import JSON, REDACTED, Upstream, chat_stream, serving, wait_until
from test_serve_index import FIRST, KEY, KEY_VARIABLE, POLICY_FILE, SECOND, write_index
from ways_in import CHAT, httpx2

STREAM = {"stream": True}
EVENTS = chat_stream("See ", REDACTED[:6], REDACTED[6:])


@pytest.fixture
def client():
    with httpx2.Client(timeout=20, headers={"connection": "close"}) as client:  # for any worker
        yield client


@pytest.mark.parametrize("workers", [1, 2])
def test_new_requests_get_the_new_file_and_open_ones_keep_theirs(
    tmp_path, upstream, client, workers
):
    def shown(prefix):
        answers = [client.post(proxy.url + prefix + CHAT, json=STREAM) for _ in range(6)]
        return {word for it in answers for word in ("[ticket]", "[other]") if word in it.text}

    def health():
        return client.get(proxy.url + "/healthz").json()

    top = f'workers = {workers}\npolicy = "one.toml"\n'
    first = top + upstream_table("/a", upstream.url) + upstream_table("/b", upstream.url)
    second = f"scanner_threads = 2\n{first}".replace('"/a"', '"/a"\npolicy = "two.toml"')
    second = second.replace('"/b"', '"/c"')
    upstream.plays(*EVENTS[:3], go_on := threading.Event(), *EVENTS[3:])
    with serve_config(tmp_path, first) as proxy:
        before = health()
        with client.stream("POST", f"{proxy.url}/b{CHAT}", json=STREAM) as opened:
            log = reload(proxy, second, workers=workers)
            go_on.set()
            assert b"[ticket]" in opened.read()
        assert log.count("the change of scanner_threads needs a restart") == 1
        assert "version 'two' at /a, 'one' at /c" in log
        assert [shown(it) for it in ("/a", "/b", "/c")] == [{"[other]"}, set(), {"[ticket]"}]
        after = health()
        versions = {prefix: it["policy_version"] for prefix, it in after["upstreams"].items()}
        assert (after["policy_version"], versions) == ("two", {"/a": "two", "/c": "one"})
        assert after["loaded_at"] > before["loaded_at"]

        for bad, told in ((first + "unt = 1", "'unt'"), (first + "policy = 'no'", "no: cannot")):
            log = reload(proxy, bad, fails=True)
            assert ("holdback.toml: upstream '/b'" in log, told in log) == (True, True)
            assert shown("/a") == {"[other]"}

        if workers > 1:  # the file breaks once the supervisor has read it
            os.mkfifo(slow := tmp_path / "slow.toml")
            (config := tmp_path / "holdback.toml").write_text(first.replace("one.toml", slow.name))
            proxy.process.send_signal(signal.SIGHUP)
            with slow.open("w") as policy:
                config.write_text("broken")
                policy.write('version = "slow"\npacks = []')
            behind = "behind the supervisor, with version 'two' at /a"
            wait_until(lambda: proxy.log.count(behind) == workers)
            assert "the supervisor has version 'slow' at /a" in proxy.log
            reload(proxy, first, workers=workers)
            assert shown("/a") == {"[ticket]"}
    assert "Traceback" not in proxy.log


def test_open_streams_stay_in_a_budget_that_a_reload_may_raise(tmp_path, upstream, client):
    def text(streams):
        table = upstream_table("/", upstream.url, 'policy = "one.toml"')
        return f"limits.max_streams = {streams}\n{table}"

    def status():
        with client.stream("POST", proxy.url + CHAT, json=STREAM) as response:
            return response.status_code

    upstream.plays(*EVENTS[:2], threading.Event())
    with (
        serve_config(tmp_path, text(1)) as proxy,
        client.stream("POST", proxy.url + CHAT, json=STREAM),
    ):
        reload(proxy)
        assert status() == 503
        reload(proxy, text(2))
        assert status() == 200


@pytest.mark.skipif(not os.path.isdir("/proc/self"), reason="it reads /proc")
def test_reloads_leave_nothing_behind_and_wait_for_no_file(tmp_path, upstream, client):
    def indexes():
        maps = Path(f"/proc/{proxy.process.pid}/maps").read_text()
        return maps.count("customers.idx")

    def digest():
        health = client.get(proxy.url + "/healthz").json()
        return health["upstreams"]["/"]["detector_versions"]["rule:customer"]

    write_index(tmp_path, FIRST)
    (policy := tmp_path / "policy.toml").write_text(POLICY_FILE)
    (moderator := Upstream()).plays(b'{"results": [{"flagged": false}]}', headers=JSON)
    with serving(moderator, lifespan="off") as moderator.url:
        text = 'policy = "policy.toml"\nunit = "answer"\nscanners = ["moderation"]\n'
        text += upstream_table("/", upstream.url)
        text += f'[[scanner]]\ntype = "moderation"\nbase_url = "{moderator.url}"'
        with serve_config(tmp_path, text, env={KEY_VARIABLE: KEY}) as proxy:
            first, mapped = digest(), indexes()
            at_rest = descriptors(proxy)
            assert mapped > 0
            upstream.plays(*EVENTS[:2], go_on := threading.Event(), *EVENTS[2:])
            with client.stream("POST", proxy.url + CHAT, json=STREAM) as opened:
                write_index(tmp_path, SECOND)
                reload(proxy)
                assert (digest() != first, indexes()) == (True, 2 * mapped)
                go_on.set()
                assert b"[DONE]" in opened.read()  # so its scanner was still open
            for _ in range(10):
                assert "[DONE]" in client.post(proxy.url + CHAT, json=STREAM).text
                reload(proxy)
            # Sooner than idle connections expire.
            wait_until(lambda: descriptors(proxy) <= at_rest and indexes() == mapped, 4)

            policy.unlink()
            os.mkfifo(policy)
            proxy.process.send_signal(signal.SIGHUP)
            with policy.open("w") as slow:  # the reload is reading it now
                assert "[DONE]" in client.post(proxy.url + CHAT, json=STREAM).text
                slow.write('version = "slow"\npacks = []')
            wait_until(lambda: "version 'slow'" in proxy.log)


def test_connections_end_when_the_client_authorities_change_and_only_then(tmp_path, upstream):
    def connect():
        client = HTTPSConnection(urlsplit(proxy.url).netloc, timeout=20, context=context)
        return stack.enter_context(closing(client))

    def is_served(client):
        client.request("GET", "/healthz")
        return b"ok" in client.getresponse().read()

    context = trusting(certify(tmp_path))
    certify(tmp_path, "client-").issue_cert("jane").configure_cert(context)
    text = f'{TLS}client_ca_file = "client-ca.pem"\n{upstream_table("/", upstream.url)}'
    upstream.plays(*EVENTS[:2], go_on := threading.Event(), *EVENTS[2:])
    with serve_config(tmp_path, text) as proxy, ExitStack() as stack:
        idle, busy = connect(), connect()
        assert is_served(idle)
        certify(tmp_path)  # a new connection would not trust this certificate
        reload(proxy)
        assert is_served(idle)

        context.load_verify_locations(tmp_path / "ca.pem")
        busy.request("POST", CHAT, '{"stream": true}')
        opened = busy.getresponse()
        certify(tmp_path, "client-")
        reload(proxy)
        go_on.set()
        assert b"[DONE]" in opened.read()
        assert [client.sock.recv(1) for client in (idle, busy)] == [b"", b""]
    assert "Traceback" not in proxy.log


def test_a_thread_that_a_model_starts_takes_no_signal():
    def load():
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(signal.pthread_sigmask, signal.SIG_BLOCK, ()).result()

    assert without_signals(load) >= SIGNALS
