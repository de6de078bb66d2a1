"""The guardrail in LiteLLM's real proxy. HOLDBACK_LITELLM names its `litellm` command."""

import json
import os
import secrets
import subprocess
from pathlib import Path

import holdback
import pytest
from http_kit import (
    BLOCKED,
    EXAMPLES,
    JSON,
    POLICY,
    POLICY_FILE,
    REDACTED,
    Until,
    chat_body,
    chat_stream,
    event,
    launched,
    traces_of,
    wait_until,
)
from manual_pages import samples
from pseudonym_kit import (
    KEY,
    KEY_VARIABLE,
    LABEL,
    OTHER,
    OWN,
    PHONE,
    Conversations,
    says,
    token,
    user,
)
from pseudonym_kit import POLICY_FILE as PSEUDONYMS
from sdk_calls import APIS, PROMPT, openai_client
from ways_in import CHAT, client_of, httpx2

if not (COMMAND := os.environ.get("HOLDBACK_LITELLM")):
    pytest.skip("HOLDBACK_LITELLM is not set", allow_module_level=True)

PAGE = "docs/litellm.md"
OFFLINE = {"LITELLM_TELEMETRY_DISABLED": "true", "no_proxy": "127.0.0.1"} | {
    f"LITELLM_LOCAL_{name}": "True"
    for name in (
        *("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS"),
        *("BLOG_POSTS", "POLICY_TEMPLATES"),
    )
}
ENVIRONMENT = OFFLINE | {"PYTHONPATH": str(Path(holdback.__file__).parents[1])}
# The same guardrail under another name, configured in Python, for requests that ask for it.
SUBCLASS = """
from holdback import Gate, Policy, Rule
from holdback.litellm import Guardrail
from holdback.routing import Choice

class Strict(Guardrail):
    def __init__(self, **params):
        gate = Gate(Policy([Rule("word", terms=["walrus"])]))
        whole = gate.derive(unit="answer")
        choose = lambda request: Choice(gate=whole if "x-whole" in request.headers else None)
        super().__init__(gate=gate, choose=choose, **params | {"keep_alive": 0.02})

class Tenants(Guardrail):
    def __init__(self, **params):
        choose = lambda request: Choice(recipient=request.headers.get("x-user"))
        super().__init__(choose=choose, **params)
"""


@pytest.fixture(scope="module")
def proxy(upstream, tmp_path_factory):
    folder = tmp_path_factory.mktemp("litellm")
    (folder / "policy.toml").write_text(POLICY_FILE)
    (folder / "pseudonyms.toml").write_text(PSEUDONYMS)
    (folder / "strict.py").write_text(SUBCLASS)
    (folder / "manual.py").write_text(samples(PAGE, "python")[0].code)
    yaml = pytest.importorskip("yaml")
    config = yaml.safe_load((EXAMPLES / "litellm.yaml").read_text())
    config |= yaml.safe_load(samples(PAGE, "yaml")[0].code)
    config["model_list"] = [
        {"model_name": name, "litellm_params": {"model": model, "api_base": url, "api_key": "none"}}
        for name, model, url in [
            ("m", "openai/gpt-4o", upstream.url + "/v1"),
            ("embed", "openai/text-embedding-3-small", upstream.url + "/v1"),
            ("legacy", "text-completion-openai/gpt-3.5-turbo-instruct", upstream.url + "/v1"),
            ("claude", "anthropic/claude-haiku-4-5", upstream.url),
        ]
    ]
    files = {"input_policy": "policy.toml", "audit": "audit.jsonl"}
    config["guardrails"][0]["litellm_params"] |= files
    for name, subclass in [("strict", "strict.Strict"), ("manual", "manual.Ours")]:
        params = {"guardrail": subclass, "mode": "post_call"}
        config["guardrails"].append({"guardrail_name": name, "litellm_params": params})
    private = {"mode": "post_call", "policy": "pseudonyms.toml", "input_policy": "pseudonyms.toml"}
    for name, params in {
        "tenants": {"guardrail": "strict.Tenants"},
        "own key": {
            "guardrail": "holdback.litellm.Guardrail",
            "pseudonym_key": "os.environ/OWN_KEY",
        },
    }.items():
        config["guardrails"].append({"guardrail_name": name, "litellm_params": private | params})
    guarded = config["model_list"][0]["litellm_params"] | {"guardrails": ["tenants"]}
    config["model_list"].append({"model_name": "guarded", "litellm_params": guarded})
    config["router_settings"] = {"num_retries": 0, "disable_cooldowns": True}
    (folder / "config.yaml").write_text(json.dumps(config))
    key = "sk-" + secrets.token_hex()
    environment = (
        os.environ
        | ENVIRONMENT
        | {"LITELLM_MASTER_KEY": key, KEY_VARIABLE: KEY, "OWN_KEY": KEY[::-1]}
    )
    command = [COMMAND, "--config", folder / "config.yaml", "--host", "127.0.0.1", "--port", "0"]
    with (
        launched(command, folder / "log", seconds=180, env=environment, cwd=folder) as server,
        client_of(server.url) as client,
    ):

        def sign_in(request):
            request.headers.update({"authorization": f"Bearer {key}", "x-api-key": key})

        client.client.event_hooks["request"].append(sign_in)
        client.audit = folder / "audit.jsonl"
        yield client


@pytest.mark.parametrize("format", APIS)
@pytest.mark.parametrize("after", [" is open.", ""], ids=["inside", "at the very end"])
def test_streams(upstream, proxy, format, after):
    api = APIS[format]
    for cut in range(1, len(REDACTED), 3):
        upstream.plays(*api.stream("See " + REDACTED[:cut], REDACTED[cut:] + after))
        assert api.ask(proxy) == ("See [ticket]" + after, None)
        assert b"QZXV" not in proxy.received

        upstream.plays(*api.stream("See ", BLOCKED[:cut], BLOCKED[cut:] + after))
        shown, error = api.ask(proxy)
        assert "See ".startswith(shown)
        assert "could not be released" in str(error)
        assert not [part for part in BLOCKED.split("-") if part.encode() in proxy.received]


@pytest.mark.parametrize("format", APIS)
def test_whole_bodies(upstream, proxy, format):
    api = APIS[format]
    for text, expected in [("Hello", "Hello"), (f"See {REDACTED}", "See [ticket]")]:
        upstream.plays(api.body(text), headers=JSON)
        assert api.ask(proxy, stream=False) == (expected, None)
    upstream.plays(api.body(BLOCKED), headers=JSON)
    assert api.ask(proxy, stream=False)[1].status_code == 403
    assert not traces_of(BLOCKED, proxy.received)
    wait_until(lambda: '"reason":"blocked"' in proxy.audit.read_text().splitlines()[-1])


def test_a_tool_call_is_redacted_and_stays_json(upstream, proxy):
    def call(**function):
        delta = {"tool_calls": [{"index": 0, "id": "t1", "type": "function", "function": function}]}
        return event(
            {
                "id": "c1",
                "object": "chat.completion.chunk",
                "choices": [{"index": 0, "delta": delta}],
            }
        )

    start, *end = chat_stream(finish="tool_calls")
    upstream.plays(start, call(name="f", arguments='{"a":"QZXV-'), call(arguments='WKJQZX"}'), *end)
    chunks = openai_client(proxy).chat.completions.create(model="m", messages=PROMPT, stream=True)
    calls = [call for c in chunks for choice in c.choices for call in choice.delta.tool_calls or ()]
    assert json.loads("".join(c.function.arguments or "" for c in calls)) == {"a": "[ticket]"}


@pytest.mark.parametrize("first", [0, 1])
def test_two_choices_of_which_litellm_finishes_one(upstream, proxy, first):
    def chunk(index, content=None, finish=None):
        choice = {"index": index, "delta": {"content": content}, "finish_reason": finish}
        return event({"id": "c1", "object": "chat.completion.chunk", "choices": [choice]})

    last = 1 - first
    upstream.plays(
        *(chunk(first, "Yes, QZ"), chunk(last, REDACTED[:6]), chunk(first, finish="stop")),
        *(chunk(last, REDACTED[6:] + " QZ"), chunk(last, finish="stop"), b"data: [DONE]\n\n"),
    )
    create, texts = openai_client(proxy).chat.completions.create, ["", ""]
    for chunk in create(model="m", messages=PROMPT, n=2, stream=True):
        for choice in chunk.choices:
            texts[choice.index] += choice.delta.content or ""
    assert (texts[first], texts[last]) == ("Yes, QZ", "[ticket] QZ")
    # A second gate, in front of LiteLLM, reads the same bytes.
    guard = holdback.WireGuard(POLICY, "openai-chat")
    assert guard.push(bytes(proxy.received)) + guard.finish() == proxy.received
    assert (guard.reason, proxy.received.count(b'"stop"')) == ("released", 1)


@pytest.mark.parametrize("stream", [False, True])
def test_legacy_completions(upstream, proxy, stream):
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    choice = {"index": 0, "text": f"See {REDACTED}", "finish_reason": "stop", "logprobs": None}
    body = {
        "id": "c1",
        "object": "text_completion",
        "created": 1,
        "model": "m",
        "usage": usage,
        "choices": [choice],
    }
    if stream:
        upstream.plays(event(body), b"data: [DONE]\n\n")
    else:
        upstream.plays(json.dumps(body).encode(), headers=JSON)
    response = proxy.post(
        "/v1/completions", stream=stream, json={"model": "legacy", "prompt": "Hi"}
    )
    assert "See [ticket]" in response.text
    assert "QZXV" not in response.text


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("format", APIS)
def test_a_providers_error_is_inspected(upstream, proxy, format, stream):
    upstream.plays(
        json.dumps({"error": {"message": f"Bad {REDACTED}"}}).encode(), status=400, headers=JSON
    )
    _, error = APIS[format].ask(proxy, stream=stream)
    assert (error.status_code, "Bad [ticket]" in str(error)) == (400, True)
    assert b"QZXV" not in proxy.received


def test_prompts(upstream, proxy):
    def ask(text):
        messages = [{"role": "user", "content": text}]
        return proxy.post(stream=False, json={"model": "m", "messages": messages})

    upstream.plays(chat_body("Hi"), headers=JSON)
    assert (ask(BLOCKED).status_code, upstream.seen) == (403, [])
    assert ask(REDACTED).is_success
    assert json.loads(upstream.seen[0].body)["messages"][0]["content"] == "[ticket]"


def test_embeddings_pass_and_unknown_routes_do_not(upstream, proxy):
    data = [{"object": "embedding", "index": 0, "embedding": [0.5]}]
    usage = {"prompt_tokens": 1, "total_tokens": 1}
    upstream.plays(json.dumps({"data": data, "model": "e", "usage": usage}).encode(), headers=JSON)
    refused = proxy.post(
        "/v1/images/generations", stream=False, json={"model": "m", "prompt": "Hi"}
    )
    assert (refused.status_code, upstream.seen) == (403, [])
    passed = proxy.client.post(proxy.url + "/v1/embeddings", json={"model": "embed", "input": "Hi"})
    assert passed.json()["data"] == data


def test_a_subclass_chooses_its_gate_and_keeps_the_connection_alive(upstream, proxy):
    request = {"model": "m", "messages": PROMPT, "guardrails": ["strict"]}
    events = chat_stream("Once ", "a walrus came")
    upstream.plays(*events[:2], Until(lambda: b"Once" in proxy.received), *events[2:])
    streamed = proxy.post(CHAT, json=request).text
    upstream.plays(*events[:2], Until(lambda: b"keep-alive" in proxy.received), *events[2:])
    whole = proxy.post(CHAT, json=request, headers={"x-whole": "1"}).text
    assert ("Once" in streamed, "Once" in whole, "keep-alive" in whole) == (True, False, True)
    assert all("blocked" in text and "walrus" not in text for text in (streamed, whole))


def test_the_manuals_subclass(upstream, proxy):
    upstream.plays(*chat_stream("Write to jane@", "example.com"))
    request = {"model": "m", "messages": PROMPT}
    assert "example.com" in proxy.post(json=request).text
    answer = proxy.post(json=request | {"guardrails": ["manual"]}).text
    assert "[REDACTED:pii.email]" in answer
    assert "example.com" not in answer


class TestConversations(Conversations):
    @pytest.fixture
    def gated(self, proxy):
        def name_the_guardrail(request):
            body = json.dumps(json.loads(request.content) | {"guardrails": ["tenants"]}).encode()
            request.stream = httpx2.ByteStream(body)
            request.headers["content-length"] = str(len(body))

        proxy.client.event_hooks["request"].append(name_the_guardrail)
        yield proxy
        proxy.client.event_hooks["request"].remove(name_the_guardrail)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("chosen", "key"),
    [
        ({"model": "guarded"}, KEY),
        ({"model": "m", "extra_body": {"guardrails": ["own key"]}}, KEY[::-1]),
    ],
    ids=["a model's guardrail", "a key in the configuration"],
)
def test_pseudonyms_in_other_configurations(upstream, proxy, chosen, key, stream):
    says(upstream, APIS["openai-chat"], f"{token(OWN, key=key)}, {PHONE}, {OTHER}", stream)
    create, prompt = openai_client(proxy).chat.completions.create, [user(f"{OWN}, {PHONE}")]
    answer = create(**chosen, messages=prompt, stream=stream)
    parts = [chunk.choices[0].delta for chunk in answer] if stream else [answer.choices[0].message]
    assert "".join(part.content or "" for part in parts) == f"{OWN}, {PHONE}, {LABEL}"
    assert OWN.encode() not in upstream.seen[0].body


def test_no_id_that_a_client_sets_reaches_another_requests_vault(upstream, proxy):
    ids = {"litellm_call_id": "1", "litellm_trace_id": "1", "litellm_session_id": "1"}
    request = {"model": "m", "guardrails": ["tenants"], "metadata": ids} | ids
    headers = {"x-litellm-call-id": "1"}
    says(upstream, APIS["openai-chat"], token(OWN), stream=False)
    for text, expected in [(OWN, OWN), ("Hello", token(OWN))]:
        answer = proxy.post(
            stream=False, json=request | {"messages": [user(text)]}, headers=headers
        )
        assert answer.json()["choices"][0]["message"]["content"] == expected


START_UP = """
import json, os, sys
from holdback.litellm import Guardrail

for key, params in json.loads(sys.argv[1]):
    os.environ["HOLDBACK_PSEUDONYM_KEY"] = key
    try:
        Guardrail(**params)
        print("started")
    except ValueError as error:
        print(error)
"""


def test_pseudonym_mistakes_show_at_start_up(tmp_path):
    (tmp_path / "p.toml").write_text(PSEUDONYMS)
    cases = {
        "needs pseudonym_key": ("", {"input_policy": "p.toml"}),
        f"{KEY_VARIABLE} is too short": ("hunter2", {"input_policy": "p.toml"}),
        "needs input_gate": ("", {"pseudonym_key": KEY}),
        "as input_policy": (KEY, {"policy": "p.toml"}),
        "started": (KEY, {}),
    }
    command = [Path(COMMAND).with_name("python"), "-c", START_UP, json.dumps([*cases.values()])]
    printed = subprocess.check_output(
        command, env=os.environ | ENVIRONMENT, cwd=tmp_path, text=True
    )
    for expected, line in zip(cases, printed.splitlines(), strict=True):
        assert expected in line
    assert "hunter2" not in printed
