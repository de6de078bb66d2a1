"""What a configuration file, variables and flags mean, and how a mistake in them is told."""

import base64
import re
import socket
import sys
from dataclasses import fields
from inspect import signature

import pytest
from click.testing import CliRunner
from config_kit import TLS, certify, upstream_table, write_config
from holdback import Gate, Limits
from holdback._cli import main
from holdback._proxy import schema
from holdback._proxy.config_file import read_configuration
from holdback._proxy.plan import Plan
from http_kit import EXAMPLES
from manual_pages import ROOT, samples

PAGE = "docs/proxy.md"
URL = "http://127.0.0.1:9"
ONE = upstream_table("/a", URL)
SECRET = "hunter2hunter2hunter2"
MODERATION = f'[[scanner]]\ntype = "moderation"\nbase_url = "{URL}"\n'
SCANNED = f'unit = "sentence"\nscanners = ["moderation"]\n{ONE}{MODERATION}'

# Version 1 of the format. Never edit it: files like it are in use.
VERSION_1 = r"""
schema_version = 1
host = "::1"
port = 8443
workers = 3
scanner_threads = 4
grace = 5
policy = "one.toml"
input_policy = "two.toml"
scanners = ["moderation"]
input_scanners = ["guard"]
unit = "sentence"
shadow = true
accept_disclosure = true
release_truncated = "all"
lenient_endings = true
allow_non_text = true
split_events = true
sentence_boundary = '[.!?]\s'
max_sentence_chars = 300
keep_alive = 2.5
ca_file = "ca.pem"
audit = "audit.jsonl"
evidence = "evidence.jsonl"
evidence_redactions = true
recipient_header = "X-User"
destination = "portal"
digest_key_env = "A_KEY"
pseudonym_key_env = "A_KEY"

[routes]
"/files/**" = "pass"
"/ask" = "openai-chat"

[limits]
max_event_bytes = 1_000
max_total_bytes = 2_000
max_held_bytes = 3_000
max_buffered_bytes = 4_000_000_000
max_streams = 50
scanner_timeout = 0.5
idle_timeout = 60
total_timeout = 70
max_request_bytes = 8_000

[tls]
cert_file = "cert.pem"
key_file = "key.pem"
client_ca_file = "ca.pem"
passphrase_env = "A_KEY"

[store]
url = "redis://jane@127.0.0.1:9/2"
password_env = "A_KEY"
ttl = 60
prefix = "results:"

[[scanner]]
type = "moderation"
base_url = "http://127.0.0.1:9/v1"
api_key_env = "A_KEY"
model = "mild"
max_chars = 500
thresholds = { violence = 0.7 }
when = "parallel"
max_lag = 1
channels = ["text"]
version = "2"

[[scanner]]
name = "guard"
type = "llama-guard"
base_url = "http://127.0.0.1:9/v1"
model = "llama-guard3"
categories = ["S1"]

[[upstream]]
url = "https://127.0.0.1:9/v1"

[[upstream]]
prefix = "/own/"
url = "http://127.0.0.1:9"
policy = "two.toml"
input_policy = false
scanners = []
input_scanners = []
unit = "answer"
shadow = false
release_truncated = false
keep_alive = 0
ca_file = false
audit = false
evidence = false
recipient_header = false
destination = false
routes = { "/files/private" = "refuse", "/ask" = "anthropic" }
limits = { idle_timeout = 6, max_request_bytes = 800 }
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Not the working directory, since paths are relative to the file."""
    monkeypatch.setenv("A_KEY", SECRET)
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "etc").mkdir()
    certify(folder)
    certify(folder, "other-")
    return folder


@pytest.fixture
def serve(monkeypatch):
    """Runs the command up to where it would listen. The result has its `plan`."""

    def run(*arguments, **environment):
        plans = []

        def stop(plan, deployment):
            plan.current = deployment
            plans.append(plan)
            sys.exit(0)

        monkeypatch.setattr(Plan, "adopt", stop)
        result = CliRunner().invoke(main, ["serve", *map(str, arguments)], env=environment)
        result.plan = plans[0] if plans else None
        return result

    return run


def proxy_at(plan, path):
    """The settings of the integration, and those of its gate."""
    proxy, _ = plan.current._proxies.find({"raw_path": path.encode()})
    return proxy._settings, proxy._settings.gate._settings


def test_version_1_of_the_format(folder):
    pytest.importorskip("redis")
    plan = Plan(str(write_config(folder, VERSION_1)), {})
    process = [
        plan.at_start[key] for key in ("host", "port", "workers", "scanner_threads", "grace")
    ]
    assert process == ["::1", 8443, 3, 4, 5]
    assert plan.current.tls.verify_mode.name == "CERT_REQUIRED"

    http, gate = proxy_at(plan, "/v1/chat")
    limits = [1000, 2000, 3000, 4_000_000_000, 50, 0.5, 60, 70]
    assert [getattr(gate.limits, field.name) for field in fields(Limits)] == limits
    options = ["sentence", True, True, "all", True, True, True, r"[.!?]\s", 300]
    assert [getattr(gate, key) for key in schema.GATE_OPTIONS] == options
    assert (gate.policy.version, gate.digest_key) == ("one", SECRET.encode())
    assert (gate.audit._path, gate.evidence._path, gate.evidence_redactions) == (
        str(folder / "audit.jsonl"),
        str(folder / "evidence.jsonl"),
        True,
    )
    assert (gate.store._ttl_ms, gate.store._prefix) == (60_000, "results:")
    login = gate.store._redis.connection_pool.connection_kwargs
    assert (login["username"], login["password"], login["db"]) == ("jane", SECRET, 2)
    (it,) = gate.scanners
    assert (it.name, it.when, it.max_lag, it.channels) == ("moderation", "parallel", 1, ("text",))
    assert (it.version, it.fn.version, it.fn._thresholds) == ("2", "mild", {"violence": 0.7})
    assert (http.keep_alive, http.max_request_bytes) == (2.5, 8000)
    gating = http.choose.__self__
    assert gating[2:] == ("x-user", "portal", SECRET.encode())
    (it,) = gating.input._settings.scanners
    assert (gating.input.policy.version, it.name, it.fn._role) == ("two", "guard", "user")
    paths = "/files/private", "/files/a", "/ask"
    assert [http.routes.find("POST", path) for path in paths] == ["pass", "pass", "openai-chat"]

    http, own = proxy_at(plan, "/own/v1/chat")
    assert (own.policy.version, own.unit, own.shadow, own.scanners) == ("two", "answer", False, ())
    assert (own.audit, own.evidence, own.lenient_endings) == (None, None, True)
    assert (own.limits.idle_timeout, own.limits.total_timeout) == (6, 70)
    assert (http.keep_alive, http.max_request_bytes) == (None, 800)
    assert http.choose.__self__[1:4] == (None, None, None)
    assert [http.routes.find("POST", path) for path in paths] == ["refuse", "pass", "anthropic"]
    assert own.budget is gate.budget


def test_every_option_of_a_gate_has_a_key():
    elsewhere = {"authorize", "meter_provider", "max_workers"}  # code; our own; scanner_threads
    keys = {key.partition(".")[0].removesuffix("_env") for key in schema.TOP}
    assert signature(Gate).parameters.keys() - keys == elsewhere


def test_the_example_loads_also_with_its_comments_taken_in(folder):
    text = (EXAMPLES / "holdback.toml").read_text(encoding="utf-8")
    plan = Plan(str(EXAMPLES / "holdback.toml"), {})
    assert list(plan.health()["upstreams"]) == ["/openai", "/anthropic"]
    (folder / "policy.toml").write_text('version = "mine"\npacks = []')
    plan = Plan(str(write_config(folder, re.sub(r"(?m)^# (?=\[|\w+ = )", "", text))), {})
    assert (plan.health()["policy_version"], bool(plan.current.tls)) == ("mine", True)


def test_the_manuals_files_load_and_it_names_every_key_and_flag(folder, monkeypatch):
    pytest.importorskip("redis")
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    for name in ("policy", "strict"):
        (folder / f"{name}.toml").write_text("packs = []")
    files = [it.code for it in samples(PAGE) if it.code.startswith("# holdback.toml")]
    assert len(files) == 3
    for text in files:
        assert Plan(str(write_config(folder, text)), {}).health()["upstreams"]

    named = set(re.findall(r"`\[*([\w-]+)", (ROOT / PAGE).read_text(encoding="utf-8")))
    tables = schema.TOP, schema.UPSTREAM, schema.SCANNER_OPTIONS, *schema.SCANNER_TYPES.values()
    keys = {key.rpartition(".")[2] for table in tables for key in table}
    flags = {option.opts[0] for option in main.get_command(None, "serve").params}
    assert (keys | flags) - named - {field.name for field in fields(Limits)} == set()


def test_a_file_as_windows_saves_it(folder):
    path = write_config(folder, VERSION_1)
    clean = read_configuration(str(path))
    path.write_bytes(b"\xef\xbb\xbf" + VERSION_1.replace("\n", "  \r\n\r\n").encode())
    assert read_configuration(str(path)) == clean


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("", "no upstream"),
        ("port = \n", "not valid TOML"),
        ('packs = ["pii"]', "this is a policy"),
        ("schema_version = 2\nnovelty = 1", "schema_version is newer than 1"),
        ('schema_version = "1"', "schema_version must be 1"),
        (f"polcy = 'one.toml'\n{ONE}", "unknown key 'polcy'; did you mean 'policy'"),
        (f"{ONE}shadw = true", "upstream '/a': unknown key 'shadw'; did you mean 'shadow'"),
        (f"{ONE}[limits]\nmax_stream = 1", "'limits.max_stream'; did you mean 'max_streams'"),
        ("[[upstreams]]", "did you mean 'upstream'"),
        (f"upstream = '{URL}'", "start each with [[upstream]]"),
        (f"url = '{URL}'", "url is misplaced; move it to an [[upstream]]"),
        (f"{ONE}port = 1", "port is misplaced; move it to the top"),
        (f"{ONE}[limits]\naudit = 'a'", "limits.audit is misplaced; move it to the top"),
        (f"{ONE}[routes]\nshadow = true", "shadow is misplaced"),
        (f"{ONE}limits.max_streams = 1", "limits.max_streams is misplaced; move it to the top's"),
        (f"idle_timeout = 1\n{ONE}", "idle_timeout is misplaced"),
        (f"port = '80'\n{ONE}", "port must be a whole number"),
        (f"port = 65536\n{ONE}", "port must be from 0 to 65,535"),
        (f"workers = true\n{ONE}", "workers must be a whole number"),
        (f"keep_alive = nan\n{ONE}", "keep_alive must be 0 or more"),
        (f"limits.idle_timeout = 0\n{ONE}", "limits.idle_timeout must be above 0"),
        (f"limits.max_held_bytes = '1 MiB'\n{ONE}", "limits.max_held_bytes must be a whole"),
        (f"limits = 5\n{ONE}", "limits must be one table"),
        (f"{ONE}shadow = 'false'", "upstream '/a': shadow must be true or false"),
        (f"{ONE}unit = 'sentences'", "unknown unit 'sentences'; did you mean 'sentence'"),
        (f"unit = 'immediate'\n{ONE}", "unit: 'immediate' sends text before it is checked"),
        (f"{ONE}release_truncated = 'all'", "add accept_disclosure = true"),
        (f"{ONE}unit = 'sentence'\nsentence_boundary = '('", "sentence_boundary"),
        (f"{ONE}recipient_header = 'X User'", "recipient_header must be the name of a header"),
        (f"{ONE}policy = 'absent.toml'", "upstream '/a': policy: "),
        (f"input_policy = 'cert.pem'\n{ONE}", "input_policy: "),
        (f'policy = "C:\\temp"\n{ONE}', "policy has a control character"),
        (f"audit = 'absent/audit.jsonl'\n{ONE}", "audit: "),
        (f"audit = 'a.jsonl'\n{ONE}evidence = './a.jsonl'", "evidence: evidence is unredacted"),
        (f"audit = 'holdback.toml'\n{ONE}", "holdback.toml is also read as a setting"),
        (f"{ONE}evidence = './one.toml'", "upstream '/a': evidence: "),
        (f"audit = 'key.pem'\n{ONE}{TLS}", "key.pem is also read as a setting"),
        (f"policy = 'absent.toml'\n{ONE}policy = 'one.toml'", "holdback.toml: policy: "),
        (f"input_policy = 'cert.pem'\n{ONE}input_policy = false", "holdback.toml: input_policy: "),
        (f"ca_file = 'absent.pem'\n{ONE}ca_file = false", "holdback.toml: ca_file: "),
        (f"scanners = ['absent']\n{ONE}scanners = []", "holdback.toml: scanners: no scanner"),
        (f"evidence_redactions = true\n{ONE}", "evidence_redactions: it needs a file"),
        (f"{ONE}routes = {{ '/ask' = 'openai' }}", "routes: route '/ask': 'openai' is not one of"),
        (f"{ONE}routes = {{ ask = 'pass' }}", "routes: route 'ask'"),
        (ONE + upstream_table("/A/", URL), "upstream '/A': duplicate prefix"),
        (upstream_table("a", URL), "upstream number 1: prefix must be a path"),
        (upstream_table("/a/../b", URL), "prefix must be a path"),
        (upstream_table("/metrics", URL), "is the proxy's own"),
        (upstream_table("/a", "127.0.0.1"), "upstream '/a': url: "),
        ("[[upstream]]", "it needs a url"),
        (f"{ONE}ca_file = 'ca.pem'", "ca_file: it has no use"),
        (upstream_table("/a", "https://127.0.0.1:9", "ca_file = 'key.pem'"), "no certificate"),
        (f"{ONE}[tls]", "tls is empty"),
        (f"{ONE}[tls]\nkey_file = 'key.pem'", "add tls.cert_file"),
        (f"{ONE}[tls]\ncert_file = 'cert.pem'", "holds no private key"),
        (ONE + TLS.replace("cert.pem", "absent.pem"), "tls.cert_file: "),
        (ONE + TLS.replace("key.pem", "absent.pem"), "tls.key_file: "),
        (ONE + TLS.replace("key.pem", "other-key.pem"), "is not the key of the certificate"),
        (f"{ONE}{TLS}client_ca_file = 'one.toml'", "tls.client_ca_file: "),
        (f"{ONE}[store]\nttl = 5", "store needs a url"),
        (f"{ONE}[store]\nurl = 'localhost'", "store.url: write redis://"),
        (f"{ONE}[store]\nurl = 'redis://127.0.0.1:9?colour=red'", "store.url: write redis://"),
        (f"{ONE}[[scanner]]\ntype = 'llama_guard'", "did you mean 'llama-guard'"),
        (f"{ONE}[[scanner]]", "scanner number 1: it needs a type"),
        (ONE + MODERATION, "scanner 'moderation': no upstream uses it"),
        (SCANNED + MODERATION, "duplicate name"),
        (SCANNED.replace('["moderation"]', '["moderator"]'), "scanners: no scanner has the name"),
        (SCANNED.replace("sentence", "prefix"), "upstream '/a': blocking scanner 'moderation'"),
        (
            SCANNED.replace('type = "moderation"', 'type = "llama-guard"\nname = "moderation"'),
            "model",
        ),
        (SCANNED + "min_score = 1", "scanner 'moderation': unknown key 'min_score'"),
        (SCANNED + "thresholds = { hate = 7 }", "scanner 'moderation': thresholds must"),
        (SCANNED + "channels = ['txt']", "scanner 'moderation': channels must"),
        (SCANNED + f"api_key_env = '{SECRET}'", "api_key_env: the variable that it names is not"),
        (SCANNED + f"api_key_env = 'sk-{SECRET}'", "api_key_env takes the name of"),
        (SCANNED + f"api_key = '{SECRET}'", "api_key is a secret"),
        (SCANNED.replace(f'base_url = "{URL}', f'base_url = "{URL}?key={SECRET}'), "base_url: "),
        (SCANNED.replace('base_url = "http://', f'base_url = "http://j:{SECRET}@'), "base_url: "),
        (f"{ONE}api_key = '{SECRET}'", "api_key is a secret"),
        (upstream_table("/a", f"http://jane:{SECRET}@127.0.0.1"), "no credentials"),
        (f"digest_key = '{SECRET}'\n{ONE}", "set HOLDBACK_DIGEST_KEY"),
        (f"pseudonym_key = '{SECRET}'\n{ONE}", "set HOLDBACK_PSEUDONYM_KEY"),
        (f"index_key = '{SECRET}'\n{ONE}", "set HOLDBACK_INDEX_KEY"),
        (f"{ONE}{TLS}passphrase = '{SECRET}'", "set HOLDBACK_TLS_PASSPHRASE"),
        (ONE + TLS.replace("key.pem", f"-----BEGIN {SECRET}"), "tls.key_file takes the path"),
        (f"{ONE}[store]\npassword = '{SECRET}'", "set HOLDBACK_REDIS_PASSWORD"),
        (f"{ONE}[store]\nurl = 'redis://:{SECRET}@127.0.0.1'", "set HOLDBACK_REDIS_PASSWORD"),
        (f"{ONE}[store]\nurl = 'redis://j:{SECRET}/#@127.0.0.1'", "set HOLDBACK_REDIS_PASSWORD"),
        (f"{ONE}[store]\nurl = 'unix:///a?password={SECRET}'", "set HOLDBACK_REDIS_PASSWORD"),
    ],
    ids=lambda value: "" if "\n" in value else value[:40],
)
def test_a_mistake_names_the_file_and_the_key(folder, serve, text, told):
    path = write_config(folder, text if "policy = " in text else 'policy = "one.toml"\n' + text)
    result = serve("--config", path)
    assert (result.exit_code, result.output.count("\n")) == (2, 1), result.output
    assert result.output.startswith(f"Error: {path}: ")
    assert told in result.output
    assert SECRET not in result.output


@pytest.mark.parametrize(
    ("module", "text", "extra"),
    [
        ("httpx", SCANNED, "scanners"),
        ("redis.asyncio", f"{ONE}[store]\nurl = 'redis://127.0.0.1:9'", "redis"),
        (
            "torch",
            f"input_scanners = ['entities']\n{ONE}[[scanner]]\ntype = 'entities'",
            "entities",
        ),
    ],
)
def test_a_missing_extra_is_named(folder, serve, monkeypatch, module, text, extra):
    monkeypatch.setitem(sys.modules, module, None)
    result = serve("--config", write_config(folder, text))
    assert (result.exit_code, f"holdback[{extra}]" in result.output) == (2, True)
    assert "holdback.toml: s" in result.output


def test_a_missing_file_and_a_taken_port_name_the_file(folder):
    result = CliRunner().invoke(main, ["serve", "--config", "absent.toml"])
    assert (result.exit_code, "absent.toml: cannot be read" in result.output) == (2, True)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        path = write_config(folder, f"port = {taken.getsockname()[1]}\n{ONE}")
        result = CliRunner().invoke(main, ["serve", "--config", str(path)])
    assert (result.exit_code, f"{path}: host and port" in result.output) == (2, True)


def test_a_flag_comes_before_its_variable_and_that_before_the_file(folder, serve):
    text = f"unit = 'record'\nshadow = true\nport = 1\npolicy = 'one.toml'\n{ONE}unit = 'answer'"
    path = write_config(folder, text)

    def read(*arguments, **environment):
        plan = serve(*arguments, HOLDBACK_CONFIG=str(path), **environment).plan
        gate = proxy_at(plan, "/a")[1]
        return gate.unit, gate.shadow, plan.at_start["port"], plan.at_start["grace"]

    variables = {"HOLDBACK_UNIT": "sentence", "HOLDBACK_SHADOW": "0", "HOLDBACK_PORT": "2"}
    assert read() == read(HOLDBACK_UNIT="", HOLDBACK_SHADOW="") == ("answer", True, 1, 30)
    assert read(**variables) == ("sentence", False, 2, 30)
    flags = "--unit", "prefix", "--shadow", "--port", 8080  # two of them are the defaults
    assert read(*flags, **variables) == ("prefix", True, 8080, 30)
    assert read(HOLDBACK_PORT="tcp://10.0.0.1:8080")[2] == 1  # as Kubernetes sets it
    notes = serve("--config", path, HOLDBACK_UNIT="sentence").plan.current.notes
    assert f"HOLDBACK_UNIT overrides {path}: upstream '/a': unit" in notes
    plan = serve("--config", path, "--upstream", URL).plan
    assert list(plan.health()["upstreams"]) == ["/a", "/"]


def test_every_flag_has_a_variable_in_the_help():
    usage = "".join(CliRunner().invoke(main, ["serve", "--help"]).output.split())
    flags = [option.opts[0] for option in main.get_command(None, "serve").params]
    assert len(flags) > 20
    for flag in flags:
        assert f"envvar:HOLDBACK_{flag[2:].upper().replace('-', '_')}" in usage


def test_variables_alone_are_enough(folder, serve):
    write_config(folder, "")
    variables = {
        "UPSTREAM": "https://127.0.0.1:9",
        "CA_FILE": "etc/ca.pem",
        "POLICY": "etc/two.toml",
        "ROUTE": "POST /v1/files=pass, /ask=anthropic",
        "LIMIT": "idle_timeout=1.5,max_request_bytes=99",
        "MAX_STREAMS": "7",
        "RELEASE_TRUNCATED": "true",
        "EVIDENCE": "evidence.jsonl",
        "EVIDENCE_REDACTIONS": "1",
        "TLS_CERT_FILE": "etc/cert.pem",
        "TLS_KEY_FILE": "etc/key.pem",
        "DIGEST_KEY": SECRET,
    }
    plan = serve(**{f"HOLDBACK_{name}": value for name, value in variables.items()}).plan
    http, gate = proxy_at(plan, "/")
    assert [http.routes.find("POST", it) for it in ("/v1/files", "/ask")] == ["pass", "anthropic"]
    assert (gate.limits.idle_timeout, gate.limits.max_streams, http.max_request_bytes) == (
        1.5,
        7,
        99,
    )
    assert (gate.policy.version, gate.release_truncated, gate.store) == ("two", True, False)
    assert (gate.evidence_redactions, gate.digest_key) == (True, SECRET.encode())
    assert plan.current.tls


@pytest.mark.parametrize(
    ("name", "value", "told"),
    [
        ("PORT", "eighty", "HOLDBACK_PORT"),
        ("SHADOW", "perhaps", "HOLDBACK_SHADOW"),
        ("POLICY", "absent.toml", "HOLDBACK_POLICY: absent.toml"),
        ("LIMIT", "idle=5", "unknown key 'idle'"),
        ("LIMIT", "idle_timeout=soon", "NAME=NUMBER"),
        ("DIGEST_KEY", "hunter2", "HOLDBACK_DIGEST_KEY is too short"),
        ("TLS_KEY_FILE", "-----BEGIN hunter2", "not its contents"),
        ("TLS_KEY_FILE", "key.pem", "add --tls-cert-file"),
        ("RECIPIENT_HEADER", "X-User:", "HOLDBACK_RECIPIENT_HEADER must be the name of a header"),
        ("RELEASE_TRUNCATED", "ALL", "write all, true or false"),
        ("KEEP_ALIVE", "nan", "HOLDBACK_KEEP_ALIVE must be 0 or more"),
        ("POLICY", "absent.toml\r", "HOLDBACK_POLICY: absent.toml: cannot be read"),
        ("AUDIT", "a\rb", "HOLDBACK_AUDIT has a control character"),
    ],
)
def test_a_mistake_in_a_variable_is_named(serve, name, value, told):
    result = serve("--upstream", URL, **{f"HOLDBACK_{name}": value})
    assert (result.exit_code, told in result.output) == (2, True), result.output
    assert "hunter2" not in result.output


@pytest.mark.parametrize("name", ["TLS_CERT_FILE", "TLS_KEY_FILE", "TLS_CLIENT_CA_FILE", "CA_FILE"])
def test_a_key_in_the_place_of_a_path_is_not_printed(folder, serve, name):
    pem = (folder / "key.pem").read_text()
    body = pem.splitlines()[1:-1]
    files = {"HOLDBACK_TLS_CERT_FILE": "etc/cert.pem", "HOLDBACK_TLS_KEY_FILE": "etc/key.pem"}
    for value in (pem, "\n".join(body), "".join(body), base64.b64encode(pem.encode()).decode()):
        result = serve("--upstream", "https://127.0.0.1:9", **files | {f"HOLDBACK_{name}": value})
        assert (result.exit_code, f"HOLDBACK_{name}" in result.output) == (2, True)
        assert value[30:60] not in result.output


def test_paths_from_a_file_of_variables_as_windows_saves_it(folder, serve):
    write_config(folder, ONE)
    paths = {"CONFIG": "etc/holdback.toml", "POLICY": "etc/two.toml", "AUDIT": "a\u202fb.jsonl"}
    plan = serve(**{f"HOLDBACK_{name}": f"{path}\r" for name, path in paths.items()}).plan
    assert plan.health()["policy_version"] == "two"
    assert (folder.parent / paths["AUDIT"]).exists()


def test_an_empty_flag_switches_nothing_off(folder, serve):
    released = {
        "input_policy": "two.toml",
        "audit": "audit.jsonl",
        "recipient_header": "X-User",
        "destination": "portal",
        "host": "127.0.0.1",
    }
    for option in main.get_command(None, "serve").params:
        upstream = () if option.name == "upstream" else ("--upstream", URL)
        if option.name not in released:
            result = serve(*upstream, option.opts[0] + "=")
            assert (result.exit_code, option.opts[0] in result.output) == (2, True), option.name

    flags = {key: f"--{key.replace('_', '-')}=" for key in released}
    plan = serve("--upstream", URL, *flags.values()).plan
    http, gate = proxy_at(plan, "/")
    assert (plan.at_start["host"], gate.audit) == ("", None)
    assert http.choose.__self__[1:4] == (None, None, "")

    for key, value in released.items():
        line = f"{key} = '{value}'\n"
        for text in (line + ONE, ONE + line)[: 1 if key == "host" else 2]:
            result = serve("--config", write_config(folder, text), flags[key])
            assert (result.exit_code, "is empty and would cancel" in result.output) == (2, True)


def test_a_route_that_is_written_with_its_prefix_is_warned_of(folder, serve):
    text = f"""
        routes = {{ "/b/files/**" = "pass", "/ab/files" = "pass" }}
        {ONE}routes = {{ "POST /a/v1/chat/completions" = "refuse", "/v1/a" = "pass" }}
        {upstream_table("/b", URL)}{upstream_table("/", URL)}
    """
    notes = serve("--config", write_config(folder, text)).plan.current.notes
    found = [re.search(r"'([^']+)' starts with the prefix (\S+),", note) for note in notes]
    expected = [("POST /a/v1/chat/completions", "/a"), ("/b/files/**", "/b")]
    assert [it.groups() for it in found if it] == expected


@pytest.mark.parametrize("key", ["terms_file = 'own.txt'", "documents_files = ['*.txt']"])
def test_a_sink_is_no_file_of_a_policy_under_any_name(folder, serve, key):
    (folder / "own.txt").write_text(" ".join(f"word{number}" for number in range(20)))
    (folder / "link").hardlink_to(folder / "own.txt")
    (folder / "own.toml").write_text(f"[[rule]]\nid = 'own'\n{key}")
    result = serve("--upstream", URL, "--policy", "etc/own.toml", "--audit", "etc/link")
    assert (result.exit_code, "--audit: etc/link is also read" in result.output) == (2, True)
