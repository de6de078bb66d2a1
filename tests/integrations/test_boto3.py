"""`holdback.boto3.guard`, on real clients and a server that verifies their signatures."""

import base64
import gc
import io
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import wire_streams
from aws_kit import (
    CLAUDE,
    EVENTS,
    converse_body,
    converse_stream,
    invoke_stream,
)
from holdback import Gate, Limits, Withheld
from holdback.routing import Choice
from http_kit import (
    BLOCKED,
    JSON,
    POLICY,
    REDACTED,
    Upstream,
    anthropic_body,
    serving,
    traces_of,
    wait_until,
)
from pseudonym_kit import (
    KEY,
    LABEL,
    OTHER,
    OTHER_PHONE,
    OWN,
    PHONE,
    PHONE_LABEL,
    VAULT_VALUES,
    cut,
    token,
)
from pseudonym_kit import POLICY as PSEUDONYMS
from recipe_kit import ANSWER, DELTAS

boto3 = pytest.importorskip("boto3")

from botocore import exceptions  # noqa: E402
from botocore.awsrequest import AWSResponse  # noqa: E402
from botocore.config import Config  # noqa: E402
from holdback.boto3 import guard  # noqa: E402

STREAMS = ("converse_stream", "invoke_model_with_response_stream")
OPERATIONS = ("converse", "invoke_model", *STREAMS)


pytestmark = pytest.mark.usefixtures("isolated_aws")


@pytest.fixture
def records():
    return []


@pytest.fixture
def gate(records):
    return Gate(POLICY, audit=records.append)


def new_client(url, service="bedrock-runtime", *, tries=2, **config):
    config = Config(retries={"mode": "standard", "total_max_attempts": tries}, **config)
    return boto3.Session().client(service, endpoint_url=url, config=config)


def script(operation, *deltas):
    if operation in STREAMS:
        return (converse_stream if operation == "converse_stream" else invoke_stream)(*deltas)
    return [(converse_body if operation == "converse" else anthropic_body)("".join(deltas))]


def play(aws, operation, *deltas):
    aws.plays(*script(operation, *deltas), headers=EVENTS if operation in STREAMS else JSON)


def call(client, operation, prompt="Hi", model=CLAUDE):
    messages = [{"role": "user", "content": [{"text": prompt}]}]
    if operation.startswith("converse"):
        return getattr(client, operation)(modelId=model, messages=messages)
    return getattr(client, operation)(modelId=model, body=json.dumps({"messages": messages}))


def texts(operation, response):
    if operation == "converse":
        yield response["output"]["message"]["content"][0]["text"]
    elif operation == "invoke_model":
        yield json.load(response["body"])["content"][0]["text"]
    else:
        for event in response.get("stream") or response["body"]:
            [(name, inner)] = event.items()
            inner = json.loads(inner["bytes"]) if name == "chunk" else inner
            if text := inner.get("delta", {}).get("text"):
                yield text


def ask(client, operation, *arguments):
    return "".join(texts(operation, call(client, operation, *arguments)))


def reasons(records):
    return [record["reason"] for record in records]


@pytest.mark.parametrize("operation", OPERATIONS)
def test_an_answer_is_redacted_and_its_connection_is_kept(aws, gate, records, operation):
    play(aws, operation, *DELTAS)
    client = guard(new_client(aws.url), gate)
    assert ask(client, operation) == ANSWER
    response = call(client, operation)
    assert "".join(texts(operation, response)) == ANSWER
    assert (reasons(records), len(aws.ports), gate.open_streams) == (["released"] * 2, 1, 0)
    headers = response["ResponseMetadata"]["HTTPHeaders"]
    assert headers["holdback-attempt-id"] == records[1]["attempt_id"]


def test_a_model_may_be_an_arn(aws, gate):
    play(aws, "converse", *DELTAS)
    arn = f"arn:aws:bedrock:us-east-1:1:inference-profile/{CLAUDE}"
    assert ask(guard(new_client(aws.url), gate), "converse", "Hi", arn) == ANSWER


@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_block_raises_and_is_not_retried(aws, gate, records, operation):
    play(aws, operation, BLOCKED[:6], BLOCKED[6:], " now.")
    error = exceptions.EventStreamError if operation in STREAMS else exceptions.ClientError
    with pytest.raises(error, match="could not be released") as caught:
        ask(guard(new_client(aws.url), gate), operation)
    assert (len(aws.seen), reasons(records)) == (1, ["blocked"])
    assert not traces_of(BLOCKED, str(caught.value.response).encode())


@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_redacted_prompt_is_signed_again(aws, gate, operation):
    play(aws, operation, *DELTAS)
    client = guard(new_client(aws.url), gate, input_gate=Gate(POLICY))
    events = client.meta.events
    events.register("before-sign", lambda request, **_: request.headers.add_header("x-early", "1"))
    events.register("before-send", lambda request, **_: request.headers.update({"x-late": "2"}))
    assert ask(client, operation, f"Is {REDACTED} open?") == ANSWER
    [seen] = aws.seen
    assert (b"Is [ticket] open?" in seen.body, aws.rejected) == (True, 0)
    assert (seen.headers["x-early"], seen.headers["x-late"]) == ("1", "2")


def test_an_api_key_and_the_clients_certificates_serve(gate, monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "dummy")
    authority, upstream = pytest.importorskip("trustme").CA(), Upstream()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "pem")
    play(upstream, "converse", *DELTAS)
    with serving(upstream, lifespan="off", ssl_certfile=tmp_path / "pem") as url:
        with pytest.raises(exceptions.SSLError):
            call(guard(new_client(url, tries=1), gate), "converse")
        monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "ca.pem"))
        with closing(guard(new_client(url), gate, input_gate=gate)) as client:
            assert ask(client, "converse", REDACTED) == ANSWER
    [seen] = upstream.seen
    assert (seen.headers["authorization"], b"[ticket]" in seen.body) == ("Bearer dummy", True)


def test_a_prompt_whose_tokens_are_counted_is_checked_behind_its_base64(aws, gate):
    client = guard(new_client(aws.url), gate, input_gate=gate)

    def count(text):
        aws.plays(b'{"inputTokens": 7}', headers=JSON)
        body = json.dumps({"messages": [{"role": "user", "content": text}]})
        return client.count_tokens(modelId=CLAUDE, input={"invokeModel": {"body": body}})

    assert count(REDACTED)["inputTokens"] == 7
    sent = base64.b64decode(json.loads(aws.seen[0].body)["input"]["invokeModel"]["body"])
    assert json.loads(sent)["messages"][0]["content"] == "[ticket]"
    with pytest.raises(exceptions.ClientError, match="was not sent"):
        count(BLOCKED)
    assert aws.seen == []


def test_a_blocked_prompt_is_not_sent(aws, gate):
    aws.plays()
    with pytest.raises(exceptions.ClientError, match="was not sent"):
        call(guard(new_client(aws.url), gate, input_gate=Gate(POLICY)), "converse", BLOCKED)
    assert aws.ports == set()


def test_retries_are_the_clients_and_each_has_the_redacted_prompt(aws, gate):
    error = json.dumps({"message": f"Slow down, {REDACTED}"}).encode()
    aws.plays(error, status=429, headers=JSON | {"x-amzn-errortype": "ThrottlingException"})
    client = guard(new_client(aws.url), gate, input_gate=Gate(POLICY))
    prompt = io.BytesIO(json.dumps({"messages": [{"content": REDACTED}]}).encode())
    with pytest.raises(client.exceptions.ThrottlingException, match=r"Slow down, \[ticket\]"):
        client.invoke_model(modelId=CLAUDE, body=prompt)
    assert [json.loads(seen.body) for seen in aws.seen] == [
        {"messages": [{"content": "[ticket]"}]}
    ] * 2


@pytest.mark.parametrize("operation", STREAMS)
@pytest.mark.parametrize("ending", ["close", "drop", "block"])
def test_an_early_end_closes_the_upstream(aws, gate, records, operation, ending):
    events, is_read = script(operation, "Hello there. ", f"{BLOCKED} now."), threading.Event()
    first = 2 if operation == "converse_stream" else 3
    aws.plays(*events[:first], is_read, events[first], threading.Event(), headers=EVENTS)
    response = call(guard(new_client(aws.url), gate), operation)
    pieces = texts(operation, response)
    assert next(pieces).startswith("Hello")  # while the upstream still waits
    if ending == "close":
        (response.get("stream") or response["body"]).close()
    elif ending == "drop":
        del response, pieces
        gc.collect()
    else:
        is_read.set()
        with pytest.raises(exceptions.EventStreamError):
            list(pieces)
    wait_until(lambda: aws.seen[0].cut_short and records)
    assert reasons(records) == ["blocked" if ending == "block" else "cancelled"]
    assert gate.open_streams == 0


def test_a_stream_that_is_cut_off_raises(aws, gate, records):
    aws.plays(*converse_stream("See ", REDACTED[:9])[:3], headers=EVENTS)
    pieces = texts("converse_stream", call(guard(new_client(aws.url), gate), "converse_stream"))
    assert next(pieces) == "See "
    with pytest.raises(exceptions.EventStreamError):
        next(pieces)
    assert reasons(records) == ["incomplete"]


def test_a_whole_body_is_read_under_the_gates_cap(aws):
    aws.plays(converse_body("word " * 50_000)[:-9], threading.Event(), headers=JSON)
    gate = Gate(POLICY, limits=Limits(max_event_bytes=4096))
    with pytest.raises(exceptions.ClientError, match="could not be released"):
        call(guard(new_client(aws.url, read_timeout=5), gate), "converse")
    wait_until(lambda: aws.seen[0].cut_short)


def test_the_clients_timeout_holds(aws, gate):
    aws.plays(threading.Event())
    with pytest.raises(exceptions.ReadTimeoutError):
        call(guard(new_client(aws.url, tries=1, read_timeout=0.1), gate), "converse")
    assert gate.open_streams == 0


def test_the_clients_proxy_is_used(upstream, gate):
    play(upstream, "converse", *DELTAS)
    with socket.socket() as unused:  # bound, so it is ours, but not listening
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(exceptions.EndpointConnectionError):
            call(guard(new_client(url, tries=1), gate), "converse")
        client = guard(new_client(url, proxies={"http": upstream.url}), gate)
        assert ask(client, "converse") == ANSWER


def test_an_operation_that_cannot_be_inspected_is_refused(aws, gate):
    aws.plays(b'{"asyncInvokeSummaries": []}', headers=JSON)
    with pytest.raises(exceptions.ClientError, match="cannot inspect this route"):
        guard(new_client(aws.url), gate).list_async_invokes()
    assert aws.seen == []
    client = guard(new_client(aws.url), gate, routes={"GET /async-invoke": "pass"})
    assert client.list_async_invokes(maxResults=1)["asyncInvokeSummaries"] == []


def test_another_model_family_is_refused_unless_its_route_passes(aws, gate):
    aws.plays(b'{"embedding": [0.5]}', headers=JSON)
    request = {"modelId": "acme.embed-v1:0", "body": json.dumps({"inputText": REDACTED})}
    with pytest.raises(exceptions.ClientError, match="holdback"):
        guard(new_client(aws.url), gate).invoke_model(**request)
    routes = {"POST /model/acme.embed-*/invoke": "pass"}
    client = guard(new_client(aws.url), gate, routes=routes, input_gate=gate)
    assert client.invoke_model(**request)["body"].read() == b'{"embedding": [0.5]}'
    assert json.loads(aws.seen[-1].body) == {"inputText": "[ticket]"}


def test_choose_sets_the_scope_or_refuses(aws, gate, records):
    def choose(request):
        if (user := request.json["messages"][0]["content"][0]["text"]) != "jane":
            raise Withheld("unauthorized")
        return Choice(recipient=user, destination=request.path)

    play(aws, "converse", "Hi")
    client = guard(new_client(aws.url), gate, choose=choose)
    with pytest.raises(exceptions.ClientError, match="was not sent"):
        call(client, "converse", "john")
    call(client, "converse", "jane", "m")
    assert (records[-1]["recipient"], records[-1]["destination"]) == ("jane", "/model/m/converse")
    assert len(aws.seen) == 1


@pytest.mark.parametrize("operation", ["converse", "converse_stream"])
def test_shadow_mode_changes_nothing(aws, records, operation):
    client = guard(new_client(aws.url), Gate(POLICY, shadow=True, audit=records.append))
    play(aws, operation, BLOCKED)
    assert ask(client, operation) == BLOCKED
    assert wait_until(lambda: reasons(records)) == ["blocked"]
    aws.plays(json.dumps({"message": BLOCKED}).encode(), status=400, headers=JSON)
    with pytest.raises(exceptions.ClientError, match=BLOCKED):
        call(client, operation)


def test_threads_share_a_client(aws, gate):
    play(aws, "converse_stream", *DELTAS)
    client = guard(new_client(aws.url), gate, input_gate=gate)
    prompts = [f"{number} {REDACTED}" for number in range(24)]
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda text: ask(client, "converse_stream", text), prompts)) == {ANSWER}
    assert (len({seen.body for seen in aws.seen}), aws.rejected) == (24, 0)


def test_the_sessions_other_clients_are_left_alone(aws, gate):
    play(aws, "converse", REDACTED)
    make = boto3.Session().client
    guard(make("bedrock-runtime", endpoint_url=aws.url), gate)
    assert ask(make("bedrock-runtime", endpoint_url=aws.url), "converse") == REDACTED


def test_another_handler_cannot_answer_in_the_gates_place(aws, gate):
    from urllib3 import HTTPResponse

    def answer(request, **_):
        raw = HTTPResponse(io.BytesIO(converse_body(BLOCKED)), preload_content=False)
        return AWSResponse(request.url, 200, {}, raw)

    play(aws, "converse", "Hi")
    client = guard(new_client(aws.url), gate)
    client.meta.events.register("before-send", answer)
    with pytest.raises(RuntimeError, match="goes round the gate"):
        call(client, "converse")


def test_mistakes(aws, gate, monkeypatch):
    async def send(request):
        raise AssertionError

    with pytest.raises(ValueError, match="guarded already"):
        guard(guard(new_client(aws.url), gate), gate)
    with pytest.raises(ValueError, match="this is of 'bedrock-agent-runtime'"):
        guard(new_client(aws.url, "bedrock-agent-runtime"), gate)
    with pytest.raises(TypeError, match="takes a client"):
        guard(boto3.Session(), gate)
    client = new_client(aws.url)
    with pytest.raises(TypeError, match="take a Gate"):
        guard(client, POLICY)
    # aiobotocore pins an older botocore, so this stands in for its client.
    monkeypatch.setattr(client._endpoint.http_session, "send", send)
    with pytest.raises(TypeError, match="aiobotocore"):
        guard(client, gate)


@pytest.fixture
def private(aws):
    gate, choose = Gate(PSEUDONYMS), lambda _: Choice(recipient="first")
    return guard(new_client(aws.url), gate, input_gate=gate, choose=choose, pseudonym_key=KEY)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_users_own_values_come_back(aws, private, operation):
    own, foreign = token(OWN, "first"), token(OWN, "second")
    play(aws, operation, *cut(f"{own}, {PHONE}; {foreign}, {OTHER}, {OTHER_PHONE}"))
    expected = f"{OWN}, {PHONE}; {foreign}, {LABEL}, {PHONE_LABEL}"
    assert ask(private, operation, f"{OWN}, {PHONE}") == expected
    sent = aws.seen[0].body.decode()
    assert (own in sent, OWN in sent, aws.rejected) == (True, False, 0)


def test_a_tool_gets_the_users_value_and_not_the_systems(aws, private):
    own, other = token(OWN, "first"), token(OTHER, "first")
    arguments = {"to": f"{own} {other}", "note": own}
    aws.plays(wire_streams.body("bedrock", "Hm", other, arguments), headers=JSON)
    messages = [{"role": "user", "content": [{"text": OWN}]}]
    for _turn in range(2):
        answer = private.converse(modelId=CLAUDE, messages=messages, system=[{"text": OTHER}])
        *_, text, use = answer["output"]["message"]["content"]
        assert text["text"] == other
        assert use["toolUse"]["input"] == {"to": f"{OWN} {other}", "note": own}
        result = {"toolUseId": "tool_0", "content": [{"json": {"sent": OWN}}]}
        messages += [
            {"role": "assistant", "content": [text, use]},
            {"role": "user", "content": [{"toolResult": result}]},
        ]
    assert [b"@" in seen.body for seen in aws.seen] == [False, False]


def test_a_full_vault_refuses_the_request(aws, private):
    play(aws, "converse", "Hi")
    with pytest.raises(exceptions.ClientError) as caught:
        call(private, "converse", " ".join(f"u{n}@home.org" for n in range(VAULT_VALUES + 1)))
    assert (caught.value.response["ResponseMetadata"]["HTTPStatusCode"], aws.seen) == (413, [])


def test_pseudonyms_need_a_key(aws):
    with pytest.raises(ValueError, match="needs pseudonym_key"):
        guard(new_client(aws.url), Gate(PSEUDONYMS), input_gate=Gate(PSEUDONYMS))
