import json
import logging
import os
import signal
import threading

import pytest
from click.testing import CliRunner
from holdback._cli import main
from http_kit import BLOCKED, POLICY_FILE, REDACTED, chat_stream, holdback_serve, wait_until
from ways_in import CHAT, client_of, httpx2

parser = pytest.importorskip("prometheus_client.parser")
pytest.importorskip("opentelemetry.exporter.prometheus")

FRESH = {"connection": "close"}  # so that any worker may answer


def samples(url, name):
    families = parser.text_string_to_metric_families(httpx2.get(url + "/metrics", timeout=20).text)
    return [sample for family in families for sample in family.samples if sample.name == name]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_day_in_service(tmp_path, upstream, workers):
    audit, policy = tmp_path / "audit.jsonl", tmp_path / "policy.toml"
    options = ["--workers", workers, "--audit", audit, "--recipient-header", "X-User"]
    with holdback_serve(tmp_path, upstream.url, *options) as proxy, client_of(proxy.url) as client:

        def answers():
            upstream.plays(*chat_stream(REDACTED))
            headers = FRESH | {"x-user": "jane", "authorization": "Bearer hunter2"}
            return "".join(
                client.post(CHAT + "?key=hunter2", headers=headers).text for _ in range(8)
            )

        assert answers().count("[ticket]") == 8
        wait_until(lambda: sum(s.value for s in samples(proxy.url, "holdback_attempts_total")) == 8)
        wait_until(lambda: audit.read_text().count("\n") == 8)
        records = [json.loads(line) for line in audit.read_text().splitlines()]
        assert [(r["recipient"], r["reason"]) for r in records] == [("jane", "released")] * 8

        policy.write_text(POLICY_FILE.replace("[ticket]", "[new]").replace('"one"', '"two"'))
        proxy.process.send_signal(signal.SIGHUP)
        wait_until(lambda: proxy.log.count("reloaded the policy") == workers)
        assert answers().count("[new]") == 8

        policy.write_text("[[rule]]\nid = 'bad'\npattern = '('\n")
        proxy.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "keeping the old policy" in proxy.log)
        assert answers().count("[new]") == 8
        health = client.client.get(proxy.url + "/healthz").json()
        assert (health["status"], health["policy_version"]) == ("ok", "two")

        if workers > 1:  # a worker that replaces another has the last good policy too

            def worker_ids():
                return {
                    int(s.labels["worker"]) for s in samples(proxy.url, "holdback_open_streams")
                }

            before = worker_ids()
            os.kill(min(before), signal.SIGKILL)
            wait_until(lambda: "starting another" in proxy.log)
            wait_until(lambda: len(worker_ids() - before) == 1)
            assert answers().count("[new]") == 8

        events, resume = chat_stream("One ", "two."), threading.Event()
        upstream.plays(*events[:2], resume, *events[2:])
        with client.client.stream("POST", proxy.url + CHAT, json={"stream": True}) as response:
            proxy.process.terminate()
            threading.Timer(0.5, resume.set).start()
            assert response.read() == b"".join(events)
        assert proxy.process.wait(20) == 0
        for private in ("hunter2", REDACTED, "Traceback"):
            assert private not in proxy.log + audit.read_text()


def test_a_stream_that_outlasts_the_grace_period_is_cut_off(tmp_path, upstream):
    audit = tmp_path / "audit.jsonl"
    upstream.plays(*chat_stream("See ", BLOCKED[:7])[:3], threading.Event())
    with holdback_serve(tmp_path, upstream.url, "--grace", 0, "--audit", audit) as proxy:
        with client_of(proxy.url) as client:
            with client.client.stream("POST", proxy.url + CHAT, json={"stream": True}) as response:
                proxy.process.terminate()
                with pytest.raises(httpx2.TransportError):
                    response.read()
            assert BLOCKED[:2].encode() not in client.received
        assert proxy.process.wait(20) == 0
    assert json.loads(audit.read_text())["reason"] == "cancelled"
    assert "Traceback" not in proxy.log


def test_workers_share_a_socket_that_never_blocks(monkeypatch, upstream):
    """Copying a blocking socket makes it block for all, and a worker then hangs in accept."""
    seen = []

    def supervise(_plan, listener, _count):
        with listener, listener.dup():
            seen.append(os.get_blocking(listener.fileno()))

    monkeypatch.setattr("holdback._proxy.supervisor.supervise", supervise)
    for process_wide in ("signal.pthread_sigmask", "logging.basicConfig", "resource.setrlimit"):
        monkeypatch.setattr(process_wide, lambda *_, **__: None)
    monkeypatch.setattr("holdback._proxy.plan.log", logging.Logger("apart"))
    CliRunner().invoke(main, ["serve", "--upstream", upstream.url, "--port", "0", "--workers", "2"])
    assert seen == [False]


def test_shadow_mode_and_an_input_policy(tmp_path, upstream):
    audit = tmp_path / "audit.jsonl"
    options = ["--shadow", "--audit", audit, "--input-policy", tmp_path / "policy.toml"]
    with holdback_serve(tmp_path, upstream.url, *options) as proxy, client_of(proxy.url) as client:
        upstream.plays(*chat_stream(BLOCKED))
        assert BLOCKED in client.post(json={"prompt": BLOCKED}).text
    records = [json.loads(line) for line in audit.read_text().splitlines()]
    assert [(r["kind"], r["reason"], r["shadow"]) for r in records] == [
        ("check", "blocked", True),
        ("wire", "blocked", True),
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--upstream", "127.0.0.1:1"], "starts with http"),
        (["--upstream", "http://jane:hunter2@127.0.0.1"], "no credentials"),
        (["--upstream", "http://127.0.0.1:1", "--upstream", "http://127.0.0.1:2"], "--config"),
        (["--route", "/ask"], "ROUTE=FORMAT"),
        (["--route", "/ask=openai"], "not one of"),
        (["--policy", "absent.toml"], "absent.toml"),
        (["--audit", "absent/audit.jsonl"], "audit.jsonl"),
        (["--unit", "immediate"], "--accept-disclosure"),
        (["--port", "{port}"], "already in use"),
    ],
)
def test_a_mistake_is_one_message(upstream, arguments, message):
    arguments = [text.format(port=upstream.url.rpartition(":")[2]) for text in arguments]
    if "--upstream" not in arguments:
        arguments += ["--upstream", upstream.url]
    result = CliRunner().invoke(main, ["serve", *arguments])
    assert result.exit_code == 2
    assert message in result.output
    assert "hunter2" not in result.output
