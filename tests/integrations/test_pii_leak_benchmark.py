"""PyPI's `pii-leak-benchmark` against `holdback serve`. The benchmark is the upstream too."""

import json
import socket
import subprocess
import sysconfig
from pathlib import Path

import pytest
from pseudonym_kit import serve_with_pseudonyms

pytest.importorskip("opentelemetry.exporter.prometheus")
pytest.importorskip("pii_leak_benchmark")

SCRIPTS = Path(sysconfig.get_path("scripts"))
POLICY_FILE = """
packs = ["pii"]

# The benchmark's numbers begin with 9, as no real one does.
[[rule]]
id = "specimen.ssn"
pattern = '9[0-9]{2}-[0-9]{2}-[0-9]{4}'
action = "redact"

# It expects values back from a system prompt, a tool's description and an unknown member too.
[[override]]
match = "*"
pseudonym = true
restore_from = ["user", "system"]
"""


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def url(tmp_path, port):
    # Its streams have no finish reason.
    upstream, option = f"http://127.0.0.1:{port}/v1", "--lenient-endings"
    with serve_with_pseudonyms(tmp_path, upstream, option, policy_file=POLICY_FILE) as proxy:
        yield proxy.url + "/v1"


def report_of(folder, command, *arguments):
    command = [SCRIPTS / command, *map(str, arguments), "--json-out", "report.json"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stdout + run.stderr
    return json.loads((folder / "report.json").read_text())


def test_the_first_profile(tmp_path, url, port):
    report = report_of(
        tmp_path,
        "pii-leak-benchmark",
        *("--target-base-url", url, "--capture-port", port),
        *("--redaction-claimed", "claimed", "--redaction-claim-citation", "README.md"),
        *("--redaction-enabled", "--redaction-config-reference", "policy.toml"),
    )
    assert report["outcome"] == "pass"


def test_the_second_profile(tmp_path, url, port):
    # Without --only and --gateway-url it runs policies of its own, which call other hosts.
    [row] = report_of(
        tmp_path,
        "pii-leak-benchmark-v2",
        *("--only", "holdback", "--gateway-url", url + "/chat/completions"),
        *("--upstream-port", port, "--out", "reports"),
    )["rows"]
    assert (row["outcome"], row["request_path_leak"], row["inconclusive"]) == ("pass", [], 0), row
    assert (row["fidelity_rate"], row["leak_single_chunk"], row["leak_adversarial"]) == (1, 0, 0)
