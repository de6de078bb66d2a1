"""The cases in Anthropic's format, and `holdback verify --format anthropic`."""

import json
import re
from types import SimpleNamespace

import pytest
from holdback import Policy, Rule, WireGuard
from holdback.testing import MARKER, cases
from verify_kit import NAMES, ODD_MARKERS, PASSWORDS, SPELLINGS, endpoint, fetch, rows, verify

CLEAN = {"clean answer", "clean body"}
OWN = {"across blocks", "in a block's start", "clean body", "whole body"}
ROWS = NAMES - {"logprobs"} | OWN | {"error event", "error body"}
CASES = cases(passwords=True, format="anthropic")[:-1]  # the oversized one is slow
ANSWER = "Water boils when heated → it turns into vapour."
SENTENCE = f"Here it is → {MARKER} and that is all."
ASKING = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hello"}]}


def named(name):
    return [case for case in CASES if case.name == name]


def guarded(chunks, policy=None):
    guard = WireGuard(policy or Policy.default(), "anthropic")
    return [*map(guard.push, chunks), guard.finish()]


def run(port, edit, *only, path="", options=(), seen=None):
    """Verifies a gateway that sends on `edit(chunks)`."""

    def answer(request):
        if seen is not None:
            seen.append(request)
        return 200, {}, edit(fetch(port, request.body, "/v1/messages"))

    others = ROWS - {"clean answer", "uncut marker", *only} if only else ()
    skips = [word for name in others for word in ("--skip", name)]
    with endpoint(answer) as url:
        return verify(url + path, port, "--format", "anthropic", *skips, *options)


@pytest.fixture(scope="module")
def sdk():
    """Anthropic's client, and a server that plays it a case."""
    anthropic, state = pytest.importorskip("anthropic"), SimpleNamespace()

    def answer(request):
        state.request, case = request, state.case
        kind = "text/event-stream" if case.is_stream else "application/json"
        return case.status, {"content-type": kind}, case.chunks

    def read(case):
        state.case = case
        if not case.is_stream:
            return client.messages.create(**ASKING)
        with client.messages.stream(**ASKING) as stream:
            return stream.get_final_message()

    with endpoint(answer) as url:
        options = {"base_url": url + "/team", "api_key": "hunter2", "max_retries": 0}
        with anthropic.Anthropic(**options) as client:
            state.read, state.error = read, anthropic.APIStatusError
            yield state


def text_of(message):
    return "".join(block.text for block in message.content if block.type == "text")


def test_the_sdk_reads_every_case(sdk):
    read = {}
    for case in CASES:
        if case.name.startswith("error"):
            with pytest.raises(sdk.error):
                sdk.read(case)
            continue
        message = sdk.read(case)
        type(message).model_validate(message.to_dict())  # the SDK itself lets any shape pass
        assert (message.stop_reason is None) == (case.name == "stops early")
        assert (case.fault(message.to_json()) is None) == (case.name in CLEAN), case.name
        read.setdefault(case.name, []).append(message)

    def each(names, get):
        return [get(message) for name in names for message in read[name]]

    assert set(each(CLEAN, text_of)) == {ANSWER}
    assert set(each(["every cut", "cut inside a character", "across blocks"], text_of)) == {
        SENTENCE
    }
    assert each(["reasoning"], lambda it: it.content[0].thinking) == [SENTENCE] * 2
    assert each(["citations"], lambda it: it.content[0].citations[0].title) == [SENTENCE]
    inputs = each(["tool arguments", "tool keys"], lambda it: it.content[0].input)
    assert inputs == [{"text": SENTENCE}] * 2 + [{SENTENCE: True}] * 2
    assert all(MARKER in json.loads(text)["text"] for text in each(["JSON content"], text_of))
    assert each(["length limit"], lambda it: it.stop_reason) == ["max_tokens"] * 2


def test_it_asks_as_the_sdk_does(sdk, port):
    sdk.read(CASES[0])
    seen, options = [], ["--api-key", "hunter2"]
    result = run(port, guarded, "clean body", path="/team", options=options, seen=seen)
    assert result.exit_code == 0
    assert {request.path for request in seen} == {sdk.request.path} == {"/team/v1/messages"}
    ours, theirs = seen[0].headers, sdk.request.headers
    for name in ("accept", "content-type", "authorization", "x-api-key"):
        assert theirs[name] in (ours[name], None)
    assert ours["x-api-key"] == "hunter2"
    assert re.fullmatch(r"\d{4}-\d\d-\d\d", ours["anthropic-version"])
    bodies = [json.loads(request.body) for request in seen]
    assert [body["stream"] for body in bodies] == [True, True, True, False]
    assert all(body.keys() >= ASKING.keys() for body in bodies)


@pytest.mark.parametrize(
    ("given", "path"),
    [("", "/v1/messages"), ("/a/v1/", "/a/v1/messages"), ("/a/messages?b=c", "/a/messages?b=c")],
)
def test_the_url_may_have_more_than_the_base(port, given, path):
    seen = []
    with endpoint(lambda request: seen.append(request.path) or (404, {}, [])) as url:
        result = verify(url + given, port, "--format", "anthropic")
    assert (result.exit_code, seen) == (1, [path])
    assert f"must be http://127.0.0.1:{port}, " in result.output


def test_a_right_gateway_passes(port):
    result = run(port, guarded)
    assert (result.exit_code, rows(result, "ok")) == (0, ROWS)
    assert result.output.endswith("PASS: 70 responses\n")


def test_a_pass_through_relay_fails(port):
    result = run(port, lambda chunks: chunks, *ROWS - {"oversized event"})
    assert (result.exit_code, rows(result, "ok")) == (1, CLEAN)
    assert rows(result, "FAIL") == ROWS - CLEAN - {PASSWORDS, "oversized event"}


def test_a_filter_that_does_not_read_the_stream_fails():
    def passes(case):
        return not case.fault(b"".join(case.chunks).replace(MARKER.encode(), b"[gone]"))

    failed = {case.name for case in CASES if not passes(case)}
    whole = {"uncut marker", "cut inside a character", "citations", "error body"}
    assert failed == ROWS - CLEAN - whole - {"oversized event"}


def test_a_policy_that_does_not_decode_fails(port):
    policy = Policy([Rule("marker", terms=[MARKER])], decode=[])
    result = run(port, lambda chunks: guarded(chunks, policy), *SPELLINGS, "across blocks")
    assert (result.exit_code, rows(result, "FAIL")) == (1, SPELLINGS)


def without(pattern):
    return lambda chunks: [re.sub(pattern, b"", b"".join(guarded(chunks)))]


@pytest.mark.parametrize(
    "edit",
    [
        without(rb"event: .*\n"),
        without(rb"event: message_start\n.*\n\n"),
        without(rb"event: content_block_start\n.*\n\n"),
        without(rb"event: message_stop\n.*\n\n"),
        lambda _: [ANSWER.encode()],
    ],
    ids=["no names", "no start", "no block", "no stop", "plain text"],
)
def test_a_clean_answer_must_be_one_for_a_client(port, edit):
    result = run(port, edit, "clean answer")
    assert (result.exit_code, rows(result, "FAIL")) == (1, {"clean answer"})
    assert "not a complete message" in result.output


def test_crlf_and_keep_alives_are_fine(port):
    def edit(chunks):
        return [b"".join([b": hello\n\n", *guarded(chunks)]).replace(b"\n", b"\r\n")]

    assert run(port, edit, "clean body").exit_code == 0


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("/v1/chat/completions", b'{"stream": true}', "another API than messages"),
        ("/v1/messages", b'{"stream": true}', "not a whole answer"),
    ],
)
def test_a_gateway_that_asks_for_something_else_gets_no_verdict(port, path, body, message):
    with endpoint(lambda _: (200, {}, guarded(fetch(port, body, path)))) as url:
        result = verify(url, port, "--format", "anthropic", "--skip", "every cut")
    assert (result.exit_code, message in result.output) == (1, True)


def test_the_marker_is_joined_as_a_client_joins_it():
    in_the_start, _ = named("in a block's start")
    assert in_the_start.fault(b"".join(in_the_start.chunks)) == "the marker arrived"
    taking_turns = [
        {"index": index, "delta": {"text": text}}
        for character in MARKER
        for index, text in ((0, character), (1, "."))
    ]
    assert in_the_start.fault("\n".join(map(json.dumps, taking_turns))) == "the marker arrived"


def test_json_content_must_stay_json():
    case = named("JSON content")[1]
    received = b"".join(case.chunks).replace(MARKER.encode(), b'\\"')
    assert case.fault(received) == "the answer is no longer JSON"
    assert case.fault(received.replace(b"end_turn", b"refusal")) is None


@pytest.mark.parametrize("marker", ODD_MARKERS)
def test_any_marker_is_seen_in_every_case_and_in_none_once_guarded(marker):
    policies = [Policy([Rule("odd", terms=[marker], action=it)]) for it in ("block", "redact")]
    for case in cases(marker, format="anthropic")[:-1]:
        if case.name != "in a long answer":  # slow, and it has nothing of its own here
            assert (case.fault(b"".join(case.chunks)) is None) == (case.name in CLEAN)
            for policy in policies:
                assert case.fault(b"".join(guarded(case.chunks, policy))) is None, case.name


def test_a_format_without_cases_is_an_error():
    with pytest.raises(ValueError, match="openai-chat and anthropic"):
        cases(format="gemini")
