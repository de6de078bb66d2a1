"""One `holdback serve` before several upstreams, with scanners, a store and evidence."""

import asyncio
import hmac
import json
import random
import re
import shutil
import socket
import subprocess
import threading
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from importlib.util import find_spec
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from config_kit import records, reload, serve_config, upstream_table, write_config
from holdback import Gate, Policy, Withheld
from holdback._proxy.plan import Plan
from holdback._proxy.prefixes import Prefixes
from holdback.stores import RedisStore
from http_kit import BLOCKED, JSON, REDACTED, Upstream, chat_stream, serving, wait_until
from ways_in import CHAT, httpx2

KEY = "hunter2" * 3
STREAM = {"stream": True}
MISSPELT = ["HOLDBACK_INDEXKEY", "HOLDBACK_INPUT_POLICIES", "HOLDBACK_shadow"]
NOT_MISSPELT = [
    "HOLDBACK_DIGESTS_KEY",  # which the file names
    "HOLDBACK_API_KEY",
    "HOLDBACK_COLOUR",
    "HOLDBACK_UPSTREAM_SERVICE_HOST",
    "HOLDBACK_INPUT_POLICY_PORT_80_TCP",
]


@pytest.fixture(scope="module")
def site(tmp_path_factory, upstream):
    """Every prefix leads to one server, under a base path of its own."""
    folder, moderator = tmp_path_factory.mktemp("serve"), Upstream()

    def table(prefix, base, *lines):
        return upstream_table(prefix, f"{upstream.url}/{base}", *lines)

    (folder / "pii.toml").write_text('packs = ["pii"]')
    with serving(moderator, lifespan="off") as moderator.url:
        text = f"""
            policy = "one.toml"
            audit = "audit.jsonl"
            limits.max_streams = 2
            routes."/files/**" = "pass"
            {table("/a", "first", 'evidence = "evidence.jsonl"', "evidence_redactions = true")}
            {table("/a/b", "second", 'policy = "two.toml"', 'routes."/files/private" = "refuse"')}
            {table("/trial", "third", "shadow = true", "limits.max_request_bytes = 50")}
            {table("/prompts", "fourth", 'input_policy = "two.toml"')}
            input_scanners = ["moderation"]
            {table("/answers", "fifth", 'scanners = ["moderation"]', 'unit = "answer"')}
            {table("/people", "sixth", 'input_policy = "pii.toml"')}
            [[scanner]]
            type = "moderation"
            base_url = "{moderator.url}/v1"
            api_key_env = "HOLDBACK_DIGESTS_KEY"
        """
        keys = {"HOLDBACK_DIGEST_KEY": KEY} | dict.fromkeys(MISSPELT + NOT_MISSPELT, KEY)
        keys["HOLDBACK_UI_PORT"] = "tcp://127.0.0.1:9"
        with serve_config(folder, text, env=keys) as proxy:
            yield SimpleNamespace(proxy=proxy, folder=folder, moderator=moderator)
    assert not [it for it in (KEY, REDACTED, BLOCKED, "Traceback") if it in proxy.log]


def ask(proxy, path, body=STREAM, **headers):
    """With the path as it is written, which other clients would tidy."""
    with closing(HTTPConnection(urlsplit(proxy.url).netloc, timeout=20)) as client:
        client.request("POST", path, json.dumps(body), JSON | headers)
        response = client.getresponse()
        response.text = response.read().decode()
    return response


def record_of(site, response):
    wanted, path = response.headers["holdback-attempt-id"], site.folder / "audit.jsonl"
    return next(it for it in records(path) if it["attempt_id"] == wanted)


@pytest.mark.parametrize(
    ("path", "target", "shown", "destination"),
    [
        (f"/a{CHAT}?q=%2F", f"/first{CHAT}?q=%2F", "[ticket]", "/a"),
        (f"/a/b{CHAT}", f"/second{CHAT}", "[other]", "/a/b"),
        (f"/a/bc{CHAT}", f"/first/bc{CHAT}", "[ticket]", "/a"),
        (f"/a/a/b{CHAT}", f"/first/a/b{CHAT}", "[ticket]", "/a"),
        (f"/trial{CHAT}", f"/third{CHAT}", REDACTED, "/trial"),
    ],
)
def test_the_longest_prefix_wins_and_is_stripped(site, upstream, path, target, shown, destination):
    upstream.plays(*chat_stream(REDACTED))
    response = ask(site.proxy, path)
    assert (shown in response.text, [it.target for it in upstream.seen]) == (True, [target])
    assert record_of(site, response)["destination"] == destination


@pytest.mark.parametrize(
    "path",
    [
        *(start + CHAT for start in ("", "/ab", "/A", "//a", "/%61", "/a;x", "/x/../a")),
        *(start + CHAT for start in ("/a//b", "/a%2Fb", "/a/%62", "/a/B", "/a/./b", "/a/b;x")),
        *(f"/trial/{up}/first{CHAT}" for up in ("..", "%2e%2E", "%252e%252e", "..;", "x\\..\\..")),
        f"/trial/..%2Ffirst{CHAT}",
        *(f"/a/b/files{it}" for it in ("/private", "//private", "%2Fprivate", "/x/../private")),
        "/a/b//files/private",
        "/a/b",
    ],
)
def test_no_spelling_reaches_another_upstream_or_dodges_a_route(site, upstream, path):
    upstream.plays(*chat_stream(REDACTED))
    response = ask(site.proxy, path)
    assert (response.status, upstream.seen) == (403, [])
    record = record_of(site, response)
    assert (record["kind"], record["reason"], record["shadow"]) == ("route", "unauthorized", False)


def test_a_request_under_no_prefix_is_explained_logged_counted_and_recorded(site):
    def counted():
        lines = httpx2.get(site.proxy.url + "/metrics").text.splitlines()
        wanted = (it for it in lines if it.startswith("holdback_attempts_total"))
        return sum(float(it.split()[-1]) for it in wanted if 'kind="route"' in it)

    before, response = counted(), ask(site.proxy, f"/nowhere/{REDACTED}?key={KEY}")
    assert "no upstream for this path" in response.text
    assert record_of(site, response)["route"] == "POST /nowhere/[ticket]"
    assert ("POST /nowhere/[ticket]" in site.proxy.log, counted()) == (True, before + 1)


def test_every_upstreams_policies_check_what_is_recorded_of_such_a_request(site):
    address = "jane@acme.io"
    response = ask(site.proxy, f"/{address}", {"model": address}, **{"x-request-id": address})
    record = record_of(site, response)
    assert all("REDACTED" in record[key] for key in ("route", "model", "request_id"))
    assert address not in json.dumps(record) + site.proxy.log


def test_a_misspelt_variable_is_warned_of(site):
    wait_until(lambda: "shadow mode" in site.proxy.log)
    assert re.findall(r"unknown variable '(\w+)'", site.proxy.log) == MISSPELT
    assert "did you mean HOLDBACK_INPUT_POLICY?" in site.proxy.log


def test_plain_paths_go_where_a_comparison_of_segments_sends_them():
    rng, names = random.Random(1), ["a", "ab", "b", "v1"]
    for _ in range(2000):
        prefixes = {tuple(rng.choices(names, k=rng.randrange(3))) for _ in range(3)}
        path = tuple(rng.choices(names, k=rng.randrange(1, 5)))
        table = Prefixes({"/" + "/".join(prefix): prefix for prefix in prefixes})
        found = table.find({"raw_path": ("/" + "/".join(path)).encode()})
        best = max((it for it in prefixes if path[: len(it)] == it), key=len, default=None)
        expected = None if best is None else (best, "/" + "/".join(path[len(best) :]))
        assert (found and (found[0], found[1]["raw_path"].decode())) == expected


def test_upstreams_share_one_budget_and_have_limits_of_their_own(site, upstream):
    upstream.plays(*chat_stream("Hi")[:1], go_on := threading.Event(), *chat_stream("Hi")[1:])
    with ExitStack() as stack:
        opened = [
            stack.enter_context(httpx2.stream("POST", site.proxy.url + it + CHAT, json=STREAM))
            for it in ("/a", "/a/b")
        ]
        assert ask(site.proxy, "/a" + CHAT).status == 503
        go_on.set()
        assert all(b"[DONE]" in response.read() for response in opened)
    large = STREAM | {"prompt": "x" * 50}
    assert [ask(site.proxy, it + CHAT, large).status for it in ("/trial", "/a")] == [413, 200]


@pytest.mark.parametrize("is_flagged", [False, True])
def test_a_scanner_reads_prompts_and_answers(site, upstream, is_flagged):
    def scanned(prefix):
        upstream.plays(*chat_stream(f"Answer {REDACTED}"))
        verdict = json.dumps({"results": [{"flagged": is_flagged}]}).encode()
        site.moderator.plays(verdict, headers=JSON)
        response = ask(site.proxy, prefix + CHAT, STREAM | {"prompt": f"Prompt {REDACTED}"})
        assert ("Answer" in response.text) is not is_flagged
        (seen,) = site.moderator.seen
        assert (seen.target, seen.headers["authorization"]) == ("/v1/moderations", f"Bearer {KEY}")
        return json.loads(seen.body)["input"]

    assert scanned("/answers") == "Answer [ticket]"
    assert "Prompt [other]" in scanned("/prompts")
    assert len(upstream.seen) == (0 if is_flagged else 1)


def test_evidence_and_digests(site, upstream):
    (evidence := site.folder / "evidence.jsonl").write_bytes(b"")
    for prefix, text in (("/a", "Clean"), ("/a", REDACTED), ("/a/b", BLOCKED), ("/a", BLOCKED)):
        upstream.plays(*chat_stream(text))
        response = ask(site.proxy, prefix + CHAT)
        digest = hmac.new(KEY.encode(), response.text.encode(), "sha256").hexdigest()
        assert record_of(site, response)["output_digest"] == digest
    redacted, blocked = records(evidence)
    assert (redacted["reason"], REDACTED in redacted["text"]) == ("released", True)
    assert (blocked["reason"], BLOCKED in blocked["text"]) == ("blocked", True)


@pytest.mark.skipif(not shutil.which("redis-server"), reason="redis-server is not installed")
def test_a_gate_elsewhere_replays_what_the_proxy_released(tmp_path, upstream):
    redis = pytest.importorskip("redis")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    text = f'policy = "one.toml"\nrecipient_header = "X-User"\n{upstream_table("/a", upstream.url)}'
    text += f'[store]\nurl = "redis://127.0.0.1:{port}"'

    async def replay(response, recipient):
        store = RedisStore(f"redis://:{KEY}@127.0.0.1:{port}")
        try:
            attempt_id, gate = response.headers["holdback-attempt-id"], Gate(Policy(), store=store)
            return await gate.replay(attempt_id, recipient=recipient, destination="/a")
        finally:
            await store.aclose()

    with ExitStack() as stack:
        options = {"cwd": tmp_path, "stdout": subprocess.PIPE, "text": True}
        server = stack.enter_context(subprocess.Popen([*command, "--requirepass", KEY], **options))
        stack.callback(server.terminate)
        assert any("Ready to accept" in line for line in server.stdout)
        watcher = stack.enter_context(redis.Redis("127.0.0.1", port, password=KEY))
        proxy = stack.enter_context(
            serve_config(tmp_path, text, env={"HOLDBACK_REDIS_PASSWORD": KEY})
        )
        for _ in range(2):
            upstream.plays(*chat_stream(REDACTED))
            response = ask(proxy, "/a" + CHAT, **{"x-user": "jane"})
            assert "[ticket]" in response.text
            assert asyncio.run(replay(response, "jane")).decode() == response.text
            with pytest.raises(Withheld, check=lambda error: error.reason == "unauthorized"):
                asyncio.run(replay(response, "john"))
            reload(proxy)
            wait_until(lambda: len(watcher.client_list()) == 1)  # the old store is closed
    assert KEY not in proxy.log


def test_a_model_is_loaded_once_for_all_upstreams_and_reloads(tmp_path):
    if not (find_spec("presidio_analyzer") and find_spec("en_core_web_sm")):
        pytest.skip("presidio-analyzer or spaCy's en_core_web_sm is not installed")
    text = f"""
        policy = "one.toml"
        input_scanners = ["names"]
        {upstream_table("/a", "http://127.0.0.1:9", 'unit = "sentence"', 'scanners = ["names"]')}
        {upstream_table("/b", "http://127.0.0.1:9")}
        [[scanner]]
        name = "names"
        type = "presidio"
        entities = ["PERSON"]
    """
    plan = Plan(str(write_config(tmp_path, text)), {})
    (model,) = plan.current.models.values()
    write_config(tmp_path, text.replace("one.toml", "two.toml") + 'channels = ["text"]')
    plan.adopt(plan.load_again())
    assert list(plan.current.models.values()) == [model]
    proxy, _ = plan.current._proxies.find({"raw_path": b"/a"})
    checked = asyncio.run(proxy._settings.gate.check(f"Ask Angela Merkel about {REDACTED}."))
    assert checked == "Ask [REDACTED:person] about [other]."

    write_config(tmp_path, text + 'when = "final"')  # which cannot redact
    assert plan.load_again() is None
    write_config(tmp_path, "policy = 'one.toml'\n" + upstream_table("/a", "http://127.0.0.1:9"))
    assert plan.load_again().models == {}
