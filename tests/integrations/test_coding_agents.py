"""The real Codex and Claude Code, set up as docs/recipes.md says, with a home of their own."""

import os
import shlex
import subprocess
import sys
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest
from holdback import Gate
from http_kit import BLOCKED, POLICY, anthropic_stream, launched, responses_stream, serving
from manual_pages import recipe
from recipe_kit import ANSWER, BLOCKED_DELTAS, DELTAS, WITHHELD, as_a_reader

pytest.importorskip("aiohttp")

PAGES_URL = "http://127.0.0.1:8080"
QUIET_CODEX = """
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.apps = false
features.plugins = false
"""
QUIET_CLAUDE = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_TELEMETRY",
)


@pytest.fixture(autouse=True)
def _reader(_direct_loopback, tmp_path, monkeypatch):
    with as_a_reader(tmp_path, monkeypatch):
        yield


def program(package, module, path):
    if (spec := find_spec(module)) is None:
        pytest.skip(f"needs the program in the package {package}")
    return Path(spec.origin).parent / path


def run(command, settings_path, settings, url, **environment):
    assert PAGES_URL in settings
    home = Path.cwd()
    (home / settings_path).parent.mkdir(exist_ok=True)
    (home / settings_path).write_text(settings.replace(PAGES_URL, url), encoding="utf-8")
    environment |= {name: os.environ[name] for name in os.environ if name[-6:].lower() == "_proxy"}
    environment |= {"HOME": str(home), "PATH": os.defpath, "AWS_EC2_METADATA_DISABLED": "true"}
    return subprocess.run(
        command, env=environment, input="", capture_output=True, text=True, timeout=90
    )


@pytest.fixture
def codex():
    path = program("openai-codex-cli-bin", "codex_cli_bin", "bin/codex")
    command = [path, "exec", "--skip-git-repo-check", "Hi"]
    settings = recipe("Codex", "toml") + QUIET_CODEX
    return lambda url: run(command, ".codex/config.toml", settings, url, CODEX_API_KEY="dummy")


@pytest.fixture
def claude():
    command = [program("claude-agent-sdk", "claude_agent_sdk", "_bundled/claude"), "-p", "Hi"]
    settings = recipe("Claude Code", "json")
    environment = dict.fromkeys(QUIET_CLAUDE, "1") | {"ANTHROPIC_API_KEY": "dummy"}
    return lambda url: run(command, ".claude/settings.json", settings, url, **environment)


@contextmanager
def served(command, upstream):
    """The page's command, on a free port and with the scripted upstream in the provider's place."""
    words = shlex.split(command)
    words[words.index("--upstream") + 1] = upstream.url
    with launched([sys.executable, "-m", *words, "--port", "0"], Path("serve.log")) as server:
        yield server.url


def assert_gated(ask, url, upstream, stream):
    upstream.plays(*stream(*DELTAS))
    result = ask(url)
    assert (result.returncode, result.stdout.strip()) == (0, ANSWER), result.stderr
    upstream.plays(*stream(*BLOCKED_DELTAS))
    result = ask(url)
    shown = result.stdout + result.stderr
    assert (result.returncode, WITHHELD in shown, len(upstream.seen)) == (1, True, 1), shown
    assert BLOCKED[:4] not in shown


def test_codex(upstream, codex):
    with served(recipe("Codex", "sh"), upstream) as url:
        assert_gated(codex, url, upstream, responses_stream)


def test_claude_code(upstream, claude):
    with served(recipe("Claude Code", "sh"), upstream) as url:
        assert_gated(claude, url, upstream, anthropic_stream)


@pytest.mark.parametrize("websockets", ["none", "auto"])
def test_codex_tries_a_websocket_once(upstream, codex, websockets):
    from holdback.proxy import Proxy

    proxy, upgrades = Proxy(Gate(POLICY), upstream=upstream.url), []

    async def app(scope, receive, send):
        upgrades.extend(value for name, value in scope.get("headers", ()) if name == b"upgrade")
        await proxy(scope, receive, send)

    upstream.plays(*responses_stream(*DELTAS))
    with serving(app, ws=websockets) as url:
        assert codex(url).stdout.strip() == ANSWER
    assert upgrades == [b"websocket"]
