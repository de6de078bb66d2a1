"""SDKs that ask for the rest of an answer and join it on: nothing is lost or leaked at the join."""

import json
from contextlib import contextmanager

import pytest
from holdback import Gate, Policy, Rule, Scanner, Verdict
from http_kit import BLOCKED, JSON, POLICY, SSE, anthropic_body, anthropic_stream, event
from recipe_kit import WITHHELD

KEY_TAIL = "aB3dE5gH7jK9mN2pQ4sT6vW8yZ1cF0hJ5lM7"
TOKEN = "dG9rZW4="
DEFAULT = Policy.default()
OPTIONS = [
    {},
    {"unit": "sentence"},
    {"unit": "answer", "release_truncated": True},
    {"release_truncated": "all", "accept_disclosure": True},
]


@contextmanager
def hops(library, gate, stream, *responses):
    """An HTTP client behind `gate` whose requests get these responses in turn, and the requests."""
    http, requests = pytest.importorskip(library), []

    def upstream(request):
        requests.append(json.loads(request.content))
        content = responses[len(requests) - 1]
        return http.Response(200, headers=SSE if stream else JSON, content=content)

    ours = pytest.importorskip(f"holdback.{library}")
    transport = ours.GateTransport(gate, input_gate=gate, transport=http.MockTransport(upstream))
    with http.Client(transport=transport) as client:
        yield client, requests


def gemini_chunk(text, **candidate):
    return {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, **candidate}]}


def with_gemini(gate, stream, *responses):
    """What the reader has seen, whether the SDK raised, and the number of requests."""
    genai, shown = pytest.importorskip("google.genai"), []
    write = (lambda it: b"".join(map(event, it))) if stream else lambda it: json.dumps(*it).encode()
    with hops("httpx", gate, stream, *map(write, responses)) as (http, requests):
        options = {"httpx_client": http, "base_url": "http://127.0.0.1"}
        client = genai.Client(api_key="none", vertexai=False, http_options=options)
        ask = {"model": "m", "contents": "Hello"}
        try:
            if stream:
                for chunk in client.models.generate_content_stream(**ask):
                    shown.append(chunk.text or "")
            else:
                shown.append(client.models.generate_content(**ask).text)
        except genai.errors.APIError as error:
            if WITHHELD not in str(error):
                raise
            return "".join(shown), True, len(requests)
    assert all(request["continuationToken"] == TOKEN for request in requests[1:])
    return "".join(shown), False, len(requests)


def gemini_resumes(gate, stream, first, second):
    cut = gemini_chunk(first, finishReason="CONTINUATION", continuationToken=TOKEN)
    return with_gemini(gate, stream, [cut], [gemini_chunk(second, finishReason="STOP")])


def anthropic_resumes(gate, stream, first, second):
    anthropic, shown = pytest.importorskip("anthropic"), []
    write = (lambda text: b"".join(anthropic_stream(text))) if stream else anthropic_body
    details = {"type": "max_tokens", "resumption": {"type": "available", "token": TOKEN}}
    ending = f'"max_tokens", "stop_details": {json.dumps(details)}'.encode()
    responses = write(first).replace(b'"end_turn"', ending), write(second)
    with hops("httpx2", gate, stream, *responses) as (http, requests):
        messages = anthropic.Anthropic(
            api_key="none",
            base_url="http://127.0.0.1",
            http_client=http,
            middleware=[anthropic.BetaAutoResumeMiddleware(max_resumes=3)],
        ).beta.messages
        ask = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hello"}]}
        try:
            if stream:
                with messages.stream(**ask) as events:
                    shown.extend(events.text_stream)
            else:
                shown.extend(block.text for block in messages.create(**ask).content)
        except anthropic.APIError as error:
            if WITHHELD not in str(error):
                raise
            return "".join(shown), True, len(requests)
    assert all(request["resumption"]["token"] == TOKEN for request in requests[1:])
    return "".join(shown), False, len(requests)


every_sdk = pytest.mark.parametrize("resumes", [gemini_resumes, anthropic_resumes])
streamed_or_not = pytest.mark.parametrize("stream", [True, False], ids=["stream", "body"])


@every_sdk
@streamed_or_not
@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize(
    "parts", [("The total is 1250", "0 euros."), ("The key is ghp_", KEY_TAIL)], ids=["sum", "key"]
)
def test_a_join_inside_what_may_be_a_value_is_an_error(resumes, stream, options, parts):
    shown, raised, requests = resumes(Gate(DEFAULT, **options), stream, *parts)
    assert (raised, requests) == (True, 1)
    assert parts[0][:-4].startswith(shown)


@every_sdk
@streamed_or_not
@pytest.mark.parametrize("options", [{}, OPTIONS[2]], ids=str)
def test_a_join_outside_any_value_is_resumed(resumes, stream, options):
    result = resumes(Gate(POLICY, **options), stream, "The total is 1250", "0 euros.")
    assert result == ("The total is 12500 euros.", False, 2)


@every_sdk
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_at_any_cut_the_reader_gets_the_redacted_whole_or_an_error(resumes, options):
    whole = f"Ask jane@acme.io; or (ghp_{KEY_TAIL}), password: Tq7vLm2Xw9Rk4Zp; a%40b.io!"
    gate, expected = Gate(DEFAULT, **options), DEFAULT.redact(whole)
    for cut in range(1, len(whole)):
        shown, raised, _ = resumes(gate, True, whole[:cut], whole[cut:])
        assert expected.startswith(shown) if raised else shown == expected, cut


@every_sdk
def test_a_check_that_needs_the_text_before_the_join_stops_it(resumes):
    async def allow(_):
        return Verdict.allow()

    words = [Rule(word, terms=[word], action="flag") for word in ("alpha", "omega")]
    together = Policy([*words, Rule("both", together=["alpha", "omega"])])
    for gate in (Gate(together), Gate(POLICY, unit="sentence", scanners=[Scanner(allow)])):
        assert resumes(gate, True, "First alpha. ", "Then omega.")[1:] == (True, 1)


@pytest.mark.parametrize("unit", ["prefix", "answer"])
@pytest.mark.parametrize(
    "rest",
    [[gemini_chunk(BLOCKED)], [gemini_chunk(BLOCKED[:6])], [{"error": {"message": "Busy"}}]],
    ids=["block", "broken stream", "provider's error"],
)
def test_gemini_does_not_resume_from_a_checkpoint_past_a_failure(rest, unit):
    first = [gemini_chunk("See "), gemini_chunk("here: ", continuationToken=TOKEN), *rest]
    second = [gemini_chunk(BLOCKED[6:], finishReason="STOP")]
    shown, raised, requests = with_gemini(Gate(POLICY, unit=unit), True, first, second)
    assert (shown, raised, requests) == ("See here: " if unit == "prefix" else "", True, 1)


def test_gemini_does_not_go_back_to_a_checkpoint_after_a_length_limit():
    first = [gemini_chunk("See ", continuationToken=TOKEN)]
    first.append(gemini_chunk("here.", finishReason="CONTINUATION"))
    second = [gemini_chunk("again.", finishReason="STOP")]
    assert with_gemini(Gate(POLICY), True, first, second) == ("See ", True, 1)


def test_gemini_does_not_retry_a_resumed_response_that_is_blocked_before_its_first_text():
    first = [gemini_chunk("See ", finishReason="CONTINUATION", continuationToken=TOKEN)]
    second = [{"usageMetadata": {"promptTokenCount": 1}}, gemini_chunk(BLOCKED)]
    third = [gemini_chunk("other", finishReason="STOP")]
    assert with_gemini(Gate(POLICY), True, first, second, third) == ("See ", True, 2)
