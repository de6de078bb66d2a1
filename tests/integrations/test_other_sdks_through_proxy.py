"""Google's, Ollama's and Amazon's SDKs find their routes, and raise on the proxy's errors."""

import json

import pytest
from holdback import Gate
from http_kit import BLOCKED, JSON, POLICY, REDACTED, SSE, event
from ways_in import front


@pytest.fixture(scope="module")
def url(upstream):
    with front("proxy", upstream, Gate(POLICY)) as client:
        yield client.url


def assert_gated(ask, error):
    assert ask(f"See {REDACTED}") == "See [ticket]"
    with pytest.raises(error, match="could not be released"):
        ask(BLOCKED)


@pytest.mark.parametrize("stream", [True, False])
def test_gemini(upstream, url, stream):
    genai = pytest.importorskip("google.genai")
    client = genai.Client(api_key="none", vertexai=False, http_options={"base_url": url})

    def ask(text):
        body = {"candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}]}
        if not stream:
            upstream.plays(json.dumps(body).encode(), headers=JSON)
            return client.models.generate_content(model="m", contents="Hi").text
        upstream.plays(event(body), headers=SSE)
        return "".join(
            c.text for c in client.models.generate_content_stream(model="m", contents="Hi")
        )

    assert_gated(ask, genai.errors.APIError)


@pytest.mark.parametrize("stream", [True, False])
def test_ollama(upstream, url, stream):
    ollama = pytest.importorskip("ollama")

    def ask(text):
        line = {
            "message": {"role": "assistant", "content": text},
            "done": True,
            "done_reason": "stop",
        }
        upstream.plays(json.dumps(line).encode() + b"\n", headers=JSON)
        answer = ollama.Client(url).chat("m", stream=stream)
        return "".join(part.message.content for part in (answer if stream else [answer]))

    assert_gated(ask, ollama.ResponseError)


def test_bedrock(upstream, url):
    session = pytest.importorskip("botocore.session").get_session()
    keys = {"aws_access_key_id": "none", "aws_secret_access_key": "none"}
    client = session.create_client("bedrock-runtime", "us-east-1", endpoint_url=url, **keys)

    def ask(text):
        output = {"message": {"role": "assistant", "content": [{"text": text}]}}
        upstream.plays(
            json.dumps({"output": output, "stopReason": "end_turn"}).encode(), headers=JSON
        )
        answer = client.converse(modelId="arn:aws:bedrock:r:1:profile/m", messages=[])
        return answer["output"]["message"]["content"][0]["text"]

    assert_gated(ask, client.exceptions.ClientError)
