"""`holdback serve` takes up a new index on SIGHUP."""

import os
import secrets
import signal
import threading

import pytest
from click.testing import CliRunner
from holdback._cli import main
from http_kit import chat_stream, holdback_serve, wait_until
from ways_in import CHAT, client_of
from wire_client import read

pytest.importorskip("opentelemetry.exporter.prometheus")

KEY, KEY_VARIABLE = secrets.token_hex(), "HOLDBACK_INDEX_KEY"
POLICY_FILE = """
[[rule]]
id = "customer"
index = "customers.idx"
action = "redact"
replacement = "[customer]"
"""
FIRST, SECOND = "Ottoline Varga", "Barnaby Quist"
EVENTS = chat_stream("Well, ", "yes: ", f"{FIRST[:5]}", f"{FIRST[5:]} and {SECOND}.")
OLD, NEW = f"Well, yes: [customer] and {SECOND}.", f"Well, yes: {FIRST} and [customer]."
FRESH = {"connection": "close"}  # so that any worker may answer


def write_index(folder, name, key=KEY):
    (table := folder / "customers.csv").write_text(f"name\n{name}\n")
    arguments = ["index", str(table), "--column", "name", "-o", str(folder / "customers.idx")]
    result = CliRunner().invoke(main, arguments, env={KEY_VARIABLE: key})
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("workers", [1, 2])
def test_a_new_index_serves_new_streams_and_a_bad_one_none(tmp_path, upstream, workers):
    index, audit, go_on = tmp_path / "customers.idx", tmp_path / "audit.jsonl", threading.Event()
    write_index(tmp_path, FIRST)
    arguments = [tmp_path, upstream.url, "--workers", workers, "--audit", audit]
    environment = os.environ | {KEY_VARIABLE: KEY}

    def answers():
        return {read("openai-chat", client.post(headers=FRESH).content).text for _ in range(8)}

    def cut_off():
        (part := tmp_path / "part").write_bytes(index.read_bytes()[:-8])
        part.replace(index)

    with (
        holdback_serve(*arguments, policy_file=POLICY_FILE, env=environment) as proxy,
        client_of(proxy.url) as client,
    ):
        upstream.plays(*EVENTS[:4], go_on, *EVENTS[4:])
        with client.client.stream("POST", proxy.url + CHAT, json={"stream": True}) as opened:
            write_index(tmp_path, SECOND)
            proxy.process.send_signal(signal.SIGHUP)
            wait_until(lambda: proxy.log.count("reloaded the policy") == workers)
            go_on.set()
            assert read("openai-chat", opened.read()).text == OLD
        assert answers() == {NEW}

        mishaps = [cut_off, lambda: write_index(tmp_path, FIRST, KEY[::-1]), index.unlink]
        for count, mishap in enumerate(mishaps, 1):
            mishap()
            proxy.process.send_signal(signal.SIGHUP)
            wait_until(lambda count=count: proxy.log.count("keeping the old policy") == count)
            assert "customers.idx" in proxy.log.splitlines()[-1]
            assert answers() == {NEW}
    written = (proxy.log + audit.read_text()).lower()
    assert not [it for it in (KEY, *f"{FIRST} {SECOND}".lower().split()) if it in written]
