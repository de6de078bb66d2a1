"""A request that its SDK has signed still verifies behind a transport."""

import asyncio
import gzip
import inspect

import pytest
from aws_kit import (
    CLAUDE,
    EVENTS,
    KEY_ID,
    REGION,
    SECRET,
    invoke_stream,
)
from holdback import Gate
from http_kit import POLICY, REDACTED, SSE, anthropic_stream, chat_stream, traces_of
from recipe_kit import ANSWER, DELTAS
from ways_in import CHAT, ONE_OF_EACH, front, httpx2

anthropic = pytest.importorskip("anthropic")
openai = pytest.importorskip("openai")

SDKS = ("AnthropicBedrock", "AnthropicBedrockMantle", "AnthropicAWS", "OpenAI")
TRANSPORTS = ("httpx2", "httpx2 sync")


pytestmark = pytest.mark.usefixtures("isolated_aws")


def play(aws, sdk):
    if sdk == "AnthropicBedrock":
        aws.plays(*invoke_stream(*DELTAS), headers=EVENTS)
    else:
        aws.plays(*(chat_stream if sdk == "OpenAI" else anthropic_stream)(*DELTAS))


def ask(url, sdk, prefix, prompt="Hi", **options):
    """The text of a streamed answer. `prefix` is "Async" or empty."""
    from holdback import httpx2 as ours
    from openai.providers import bedrock

    transport = getattr(ours, f"{prefix}GateTransport")(Gate(POLICY), **options)
    http_client = getattr(httpx2, f"{prefix}Client")(transport=transport)
    if sdk == "OpenAI":
        provider = bedrock(base_url=url + "/v1", api_key=None)
        client = getattr(openai, prefix + sdk)(provider=provider, http_client=http_client)
        create = client.chat.completions.create
    else:
        more = {"workspace_id": "w"} if sdk == "AnthropicAWS" else {}
        client = getattr(anthropic, prefix + sdk)(base_url=url, http_client=http_client, **more)
        create = client.messages.create

    async def events():
        messages = [{"role": "user", "content": prompt}]
        try:
            stream = create(model=CLAUDE, max_tokens=9, messages=messages, stream=True)
            return [event async for event in await stream] if prefix else list(stream)
        finally:
            if inspect.isawaitable(closing := client.close()):
                await closing

    if sdk == "OpenAI":
        return "".join(event.choices[0].delta.content or "" for event in asyncio.run(events()))
    return "".join(e.delta.text for e in asyncio.run(events()) if e.type == "content_block_delta")


def signed(url, headers, *, in_query=False, body=b'{"stream": true}'):
    """The arguments of a request that botocore has signed."""
    from botocore import auth, awsrequest, credentials

    request = awsrequest.AWSRequest("POST", url, headers, body)
    signer = auth.SigV4QueryAuth if in_query else auth.SigV4Auth
    if in_query:  # which would move a body into the query
        request.data = body = b""
    signer(credentials.Credentials(KEY_ID, SECRET), "bedrock", REGION).add_auth(request)
    return {"url": request.url, "headers": dict(request.headers), "content": body}


@pytest.mark.parametrize("in_query", [False, True])
def test_the_server_rejects_any_change(aws, in_query):
    aws.plays(b"")
    request = signed(aws.url + "/a%3Ab?c=d", {"accept-encoding": "gzip"}, in_query=in_query)
    changes = [
        {},
        {"headers": request["headers"] | {"accept-encoding": "identity"}},
        {"content": request["content"] + b" "},
        {"url": request["url"].replace("c=d", "c=e")},
        {"url": aws.url, "headers": {}},
    ]
    statuses = [httpx2.post(**request | change).status_code for change in changes]
    assert statuses == [200, 403, 403, 403, 403]


@pytest.mark.parametrize("prefix", ["", "Async"])
@pytest.mark.parametrize("sdk", SDKS)
def test_an_sdk_streams_a_redacted_answer(aws, sdk, prefix):
    play(aws, sdk)
    assert ask(aws.url, sdk, prefix, input_gate=Gate(POLICY)) == ANSWER
    assert (len(aws.seen), aws.rejected) == (1, 0)


@pytest.mark.parametrize("prefix", ["", "Async"])
@pytest.mark.parametrize("sdk", SDKS)
def test_a_redacted_prompt_is_refused_with_the_cause(aws, sdk, prefix):
    play(aws, sdk)
    denied = (openai.PermissionDeniedError, anthropic.PermissionDeniedError)
    with pytest.raises(denied, match="cannot sign it again") as caught:
        ask(aws.url, sdk, prefix, REDACTED, input_gate=Gate(POLICY))
    assert (aws.seen, aws.rejected) == ([], 0)
    assert not traces_of(REDACTED, caught.value.response.content)


def test_an_input_gate_in_shadow_mode_refuses_nothing(aws):
    play(aws, "OpenAI")
    assert ask(aws.url, "OpenAI", "", REDACTED, input_gate=Gate(POLICY, shadow=True)) == ANSWER


def test_an_api_key_lets_the_prompt_be_redacted(upstream):
    from holdback.httpx2 import GateTransport

    upstream.plays(*anthropic_stream("Hi"))
    http_client = httpx2.Client(transport=GateTransport(Gate(POLICY), input_gate=Gate(POLICY)))
    options = {"api_key": "dummy", "base_url": upstream.url, "http_client": http_client}
    with anthropic.AnthropicBedrockMantle(**options) as client:
        messages = [{"role": "user", "content": REDACTED}]
        list(client.messages.create(model="m", max_tokens=9, messages=messages, stream=True))
    assert b"[ticket]" in upstream.seen[0].body


@pytest.mark.parametrize("in_query", [False, True])
@pytest.mark.parametrize("way", TRANSPORTS)
def test_signed_headers_stay_and_a_compressed_answer_is_read(aws, way, in_query):
    aws.plays(
        gzip.compress(b"".join(chat_stream(*DELTAS))), headers=SSE | {"content-encoding": "gzip"}
    )
    headers = {"accept-encoding": "gzip", "range": "bytes=9-", "if-range": "x"}
    with front(way, aws, Gate(POLICY)) as gated:
        response = gated.client.post(**signed(aws.url + CHAT, headers, in_query=in_query))
    assert "[ticket]" in response.text
    assert headers.items() <= aws.seen[0].headers.items()


@pytest.mark.parametrize("way", TRANSPORTS)
def test_headers_outside_the_signature_are_still_corrected(aws, way):
    aws.plays(*chat_stream("Hi"))
    request = signed(aws.url + CHAT, {"x-range": "signed"})
    request["headers"] |= {"accept-encoding": "br", "range": "bytes=9-"}
    with front(way, aws, Gate(POLICY)) as gated:
        assert gated.client.post(**request).status_code == 200
    seen = aws.seen[0].headers
    assert (seen["accept-encoding"], seen.get("range")) == ("identity", None)


@pytest.mark.parametrize(
    "signature",
    [
        {"authorization": 'Signature keyId="k",headers="date accept-encoding",signature="s"'},
        {"signature-input": 'one=("@method" "accept-encoding");keyid="k"'},
    ],
)
def test_http_message_signatures_count_too(upstream, signature):
    upstream.plays(*chat_stream("Hi"))
    with front("httpx2", upstream, Gate(POLICY)) as gated:
        gated.post(headers=signature | {"accept-encoding": "gzip", "range": "bytes=9-"})
    seen = upstream.seen[0].headers
    assert (seen["accept-encoding"], seen.get("range")) == ("gzip", None)


@pytest.mark.parametrize(
    ("status", "headers"),
    [
        (206, {"content-range": "bytes 300-899/900"}),
        (206, {"content-type": "multipart/byteranges; boundary=b"}),
        (200, {"content-encoding": "zstd"}),
    ],
)
@pytest.mark.parametrize("way", ONE_OF_EACH)
def test_a_signature_gets_no_partial_or_unreadable_answer(upstream, way, status, headers):
    upstream.plays(*chat_stream(REDACTED[2:]), status=status, headers=SSE | headers)
    claim = "AWS4-HMAC-SHA256 SignedHeaders=accept-encoding;range, Signature=0"
    with front(way, upstream, Gate(POLICY)) as gated:
        response = gated.post(
            headers={"authorization": claim, "range": "bytes=300-", "accept-encoding": "zstd"}
        )
    assert upstream.seen[0].headers["range"] == "bytes=300-"
    assert (response.status_code, "invalid_event" in response.text) == (502, True)
    assert not traces_of(REDACTED, response.content)
