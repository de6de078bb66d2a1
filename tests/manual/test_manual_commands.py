"""The manual's commands run and print what it shows. Those that take minutes must exist."""

import os
import re
import shlex
import socket
import subprocess
import sysconfig
import tomllib
from contextlib import ExitStack, contextmanager
from urllib.request import urlopen

import pytest
from click.testing import CliRunner
from holdback._cli import main
from manual_pages import PAGES, REFERENCE, ROOT, samples, session

EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
SERVE_PORT, VERIFY_PORT = "8080", "8099"


def commands(page):
    """Each with its output, or with None where the page shows none."""
    for language, code, _ in samples(page, "console", "sh"):
        code = code.replace("\\\n", " ")
        if language == "sh":
            yield from ((line, None) for line in code.splitlines() if line.strip("# "))
        else:
            yield from session(code)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def check_pip(words):
    """`.ci/check-installs` does such installs. A bare name would fetch a stranger's package."""
    for word in words:
        assert not re.fullmatch(r"holdback(\[.*\])?", word), "name a path, a wheel or a git URL"
        for extras in re.findall(r"(?:holdback|\.)\[(.*?)\]", word):
            assert set(extras.split(",")) <= EXTRAS.keys()


def check_exists(words):
    if words[0] == "make":
        targets = re.findall(r"(?m)^([\w-]+):", (ROOT / "Makefile").read_text())
        assert {word for word in words[1:] if "=" not in word} <= set(targets)
    else:
        paths = [word.partition("::")[0] for word in words if re.match(r"(?!\.venv)[\w.]+/", word)]
        assert paths, "this test cannot run that command"
        assert [path for path in paths if not (ROOT / path).exists()] == []


@contextmanager
def serving(words, upstream_port):
    """`holdback serve` on a free port, with its upstream on loopback whatever the page names."""
    pytest.importorskip("aiohttp")
    command = [*words, "--host", "127.0.0.1", "--port", "0"]
    command[words.index("--upstream") + 1] = f"http://127.0.0.1:{upstream_port}/v1"
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            found = (re.search(r"listening on (http://[\d.]+:(\d+))", log) for log in server.stderr)
            address = next(filter(None, found), None)
            assert address, "it did not start"
            with urlopen(address[1] + "/healthz") as health:
                assert health.status == 200
            yield address[2]
        finally:
            server.terminate()


@pytest.mark.parametrize("page", [page for page in REFERENCE if any(commands(page))])
def test_commands_run(page, folder, monkeypatch):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    ports = {VERIFY_PORT: free_port()}
    with ExitStack() as servers:
        for command, shown in commands(page):
            words = shlex.split(command, comments=True)
            if words[:1] == ["pip"]:
                check_pip(words)
            elif words[:2] == ["holdback", "serve"]:
                ports[SERVE_PORT] = servers.enter_context(serving(words, ports[VERIFY_PORT]))
            elif "holdback" in words:
                if "verify" in words:
                    command = shlex.join([*words, "--upstream-port", ports[VERIFY_PORT]])
                    command = command.replace(f":{SERVE_PORT}", f":{ports[SERVE_PORT]}")
                run = subprocess.run(command, shell=True, capture_output=True, text=True)
                assert run.returncode == 0, (command, run.stderr)
                assert shown in (None, run.stdout), run.stdout
            elif words:
                check_exists(words)


def test_every_option_in_a_synopsis_exists():
    blocks = (sample.code for page in PAGES for sample in samples(page, ""))
    synopses = [code for code in blocks if code.startswith("holdback ")]
    assert synopses
    for synopsis in synopses:
        usage = CliRunner().invoke(main, [synopsis.split()[1], "--help"]).output
        assert set(re.findall(r"--[\w-]+", synopsis)) <= set(re.findall(r"--[\w-]+", usage))
