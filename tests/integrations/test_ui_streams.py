"""Pydantic AI as the producer of `ai-sdk` and `ag-ui`, in an app behind the middleware."""

import json
import threading
from functools import cache
from itertools import count
from typing import Annotated, Union

import pytest
from holdback import Gate, Policy, Rule, Scanner, Verdict
from holdback.asgi import GateMiddleware
from holdback.routing import Choice
from http_kit import BLOCKED, POLICY, REDACTED, serving, traces_of
from recipe_kit import ANSWER, BLOCKED_DELTAS, DELTAS, WITHHELD
from ui_app import App
from ui_kit import FORMATS, request_body

pydantic_ai, ag_ui, httpx2 = map(pytest.importorskip, ("pydantic_ai", "ag_ui.core", "httpx2"))

from pydantic import Field, TypeAdapter  # noqa: E402
from pydantic_ai.models.function import (  # noqa: E402
    DeltaThinkingPart,
    DeltaToolCall,
)
from pydantic_ai.ui.vercel_ai import response_types  # noqa: E402

GATE = Gate(POLICY)
CLEAN = ("See ", "AB-", "12", " now.")
NAME = "Quixby"  # which only a scanner knows
both = pytest.mark.parametrize("format", FORMATS)
units = pytest.mark.parametrize("unit", ["prefix", "sentence", "answer"])


@pytest.fixture(scope="module")
def served():
    app, routes = App(), {f"/{format}": format for format in FORMATS}
    gated = GateMiddleware(app, gate=GATE, routes=routes, choose=lambda _: app.choice)
    with serving(gated, lifespan="off") as url, httpx2.Client(base_url=url) as client:
        yield app, client


@pytest.fixture
def app(served):
    served[0].__init__()
    return served[0]


@pytest.fixture
def post(served, app):
    def post(format, *steps, gate=GATE, input_gate=None, body=None):
        app.steps, app.sent, app.choice = steps, b"", Choice(gate=gate, input_gate=input_gate)
        content = json.dumps(body or request_body(format), indent=1)
        headers = {"content-type": "application/json"}
        return served[1].post(f"/{format}", content=content, headers=headers)

    return post


@cache
def protocol(format):
    if format == "ag-ui":
        return TypeAdapter(ag_ui.Event)
    chunks = response_types.BaseChunk.__subclasses__()
    return TypeAdapter(Annotated[Union[*chunks], Field(union_mode="left_to_right")])


def events_of(format, response):
    """Each is valid in the protocol's own types."""
    assert response.status_code == 200
    lines = [line[6:] for line in response.text.splitlines() if line.startswith("data: {")]
    for line in lines:
        protocol(format).validate_json(line)
    return [json.loads(line) for line in lines]


def values(events, key, *kinds):
    return [event[key] for event in events if event["type"] in kinds]


def text_of(events):
    return "".join(values(events, "delta", "text-delta", "TEXT_MESSAGE_CONTENT"))


def reasoning_of(events):
    return "".join(values(events, "delta", "reasoning-delta", "REASONING_MESSAGE_CONTENT"))


def arguments_of(events):
    calls = {}
    for each in events:
        if each["type"] in ("tool-input-delta", "TOOL_CALL_ARGS"):
            piece = each.get("inputTextDelta", each.get("delta"))
            calls[each["toolCallId"]] = calls.get(each["toolCallId"], "") + piece
    return [json.loads(text) for text in calls.values()]


def thought(deltas):
    pieces = [DeltaThinkingPart(content=delta) for delta in deltas]
    return [{0: piece} for piece in (*pieces, DeltaThinkingPart(signature="c2ln"))]


_call_numbers = count(1)


def call(deltas, name="look_up", key="query"):
    number = next(_call_numbers)
    start = DeltaToolCall(name, tool_call_id=f"call_{number}")
    pieces = [DeltaToolCall(json_args=piece) for piece in (f'{{"{key}": "', *deltas, '"}')]
    return [{number: piece} for piece in (start, *pieces)]


def whole_run(deltas):
    """Thinking, text and parallel calls; a call without arguments; and the answer."""
    bare = {0: DeltaToolCall("look_up", tool_call_id="call_0")}
    return [*thought(deltas), *deltas, *call(deltas), *call(deltas)], [bare], deltas


def assert_ends_in_our_error(format, response, reason="blocked"):
    *earlier, last = events_of(format, response)
    details = last if format == "ag-ui" else earlier[-1]["data"]
    assert last["type"] == {"ai-sdk": "error", "ag-ui": "RUN_ERROR"}[format]
    assert WITHHELD in last.get("errorText", last.get("message"))
    assert details["reason"] == reason
    assert not {"finish", "RUN_FINISHED"} & {event["type"] for event in earlier}
    assert traces_of(BLOCKED.replace("-", ""), response.content) == []


@both
@units
def test_a_clean_run_leaves_byte_for_byte(app, post, format, unit):
    app.note = "Fine."
    response = post(format, *whole_run(CLEAN), gate=Gate(Policy.default(), unit=unit))
    assert response.content == app.sent
    assert text_of(events_of(format, response)) == "".join(CLEAN) * 2


@both
@units
def test_a_redacted_run_is_valid(app, post, format, unit):
    app.note = REDACTED
    response = post(format, *whole_run(DELTAS), gate=Gate(POLICY, unit=unit))
    events = events_of(format, response)
    assert (text_of(events), reasoning_of(events)) == (ANSWER * 2, ANSWER)
    assert arguments_of(events) == [{"query": ANSWER}] * 2
    assert traces_of(REDACTED.replace("-", ""), response.content) == []
    note = {"id": "[ticket]"}
    if format == "ai-sdk":
        assert values(events, "input", "tool-input-available") == [*arguments_of(events), {}]
        assert values(events, "output", "tool-output-available") == [note] * 3
        assert values(events, "data", "data-note") == [note] * 3
        assert response.text.endswith("data: [DONE]\n\n")
    else:
        assert [*map(json.loads, values(events, "content", "TOOL_CALL_RESULT"))] == [note] * 3
        assert values(events, "snapshot", "STATE_SNAPSHOT") == [note] * 3
        assert values(events, "value", "CUSTOM") == [note] * 3
        assert values(events, "delta", "STATE_DELTA")[0][0]["value"] == note
        assert events[-1]["type"] == "RUN_FINISHED"


@both
def test_calls_whose_arguments_interleave(app, post, format):
    step = [delta for pair in zip(call(DELTAS), call(CLEAN), strict=True) for delta in pair]
    response = post(format, step, ["Done."])
    if format == "ag-ui":  # Pydantic AI goes on with a call that it has ended
        assert app.sent.index(b"TOOL_CALL_END") < app.sent.index(b"TOOL_CALL_ARGS")
        assert_ends_in_our_error(format, response, "invalid_event")
    else:
        calls = arguments_of(events_of(format, response))
        assert calls == [{"query": ANSWER}, {"query": "".join(CLEAN)}]


@both
def test_a_call_without_arguments_leaves_while_its_tool_runs(served, app, format):
    app.steps, app.may_return = whole_run(CLEAN)[1:], threading.Event()
    app.choice = Choice(gate=GATE)
    with served[1].stream("POST", f"/{format}", json=request_body(format)) as response:
        for line in response.iter_lines():
            if "look_up" in line:
                app.may_return.set()
    assert app.has_waited


def test_a_patch_of_the_state_is_read_with_the_key_in_its_path(app, post):
    rule = Rule("pin", pattern=r"pin\W+(?P<value>\d{4})", action="redact", replacement="[pin]")

    def patch(*values):
        paths = ("/user/pin", "/pin", "/year")
        return [{"op": "add", "path": p, "value": v} for p, v in zip(paths, values, strict=True)]

    activity = {"type": "ACTIVITY_DELTA", "messageId": "m", "activityType": "plan"}
    sent = patch("1234", 1234, 1234)
    app.events = run_of({"type": "STATE_DELTA", "delta": sent}, activity | {"patch": sent})
    events = events_of("ag-ui", post("ag-ui", gate=Gate(Policy([rule]))))
    assert events[1]["delta"] == events[2]["patch"] == patch("[pin]", "[pin]", 1234)


def test_ag_ui_gets_no_empty_text_which_its_older_clients_reject(post):
    deltas = ["See ", *REDACTED, " now."]
    events = events_of("ag-ui", post("ag-ui", [*thought(deltas), *deltas]))
    for kind in ("TEXT_MESSAGE_CONTENT", "REASONING_MESSAGE_CONTENT"):
        assert values(events, "delta", kind) == ["See ", "[ticket]", " now."]


@both
@units
@pytest.mark.parametrize("place", ["text", "thought", "call", "result"])
def test_a_block_ends_in_the_protocols_error(app, post, format, unit, place):
    app.note = BLOCKED if place == "result" else ""
    first = {"text": BLOCKED_DELTAS, "thought": thought(BLOCKED_DELTAS), "result": call(CLEAN)}
    step = first.get(place) or call(BLOCKED_DELTAS)
    response = post(format, [*step, "Well."], ["Done."], gate=Gate(POLICY, unit=unit))
    assert_ends_in_our_error(format, response)


@both
@pytest.mark.parametrize("is_in_call", [False, True])
@pytest.mark.parametrize("sdk_version", [5, 6])
def test_a_models_error_passes_without_the_text_that_was_held(
    app, post, format, is_in_call, sdk_version
):
    app.sdk_version, deltas = sdk_version, ["See ", REDACTED[:7]]
    step = ["Well. ", *call(deltas)[:-1]] if is_in_call else ["Well. ", *deltas]
    response = post(format, [*step, RuntimeError(f"Lost {REDACTED}.")])
    events = events_of(format, response)
    errors = values(events, "errorText", "error") + values(events, "message", "RUN_ERROR")
    assert errors == ["Lost [ticket]."]
    assert text_of(events).startswith("Well.")
    assert traces_of(REDACTED.replace("-", ""), response.content) == []


@pytest.mark.parametrize("sdk_version", [5, 6])
@both
def test_a_call_that_the_app_rejects_is_redacted_in_its_error_too(app, post, format, sdk_version):
    app.sdk_version = sdk_version
    response = post(format, call(DELTAS, key="other"), DELTAS)
    events = events_of(format, response)
    assert (arguments_of(events), text_of(events)) == ([{"other": ANSWER}], ANSWER)
    assert traces_of(REDACTED.replace("-", ""), response.content) == []
    if (format, sdk_version) == ("ai-sdk", 6):
        assert values(events, "input", "tool-input-error") == [{"other": ANSWER}]


def names_gate(**options):
    async def scan(candidate):
        at = candidate.text.find(NAME)
        return Verdict.redact([(at, at + len(NAME), "[name]")]) if at >= 0 else Verdict.allow()

    return Gate(POLICY, unit="sentence", scanners=[Scanner(scan)], **options)


@both
def test_no_echo_undoes_a_scanners_redaction(post, format):
    deltas = ("Ask ", NAME[:3], NAME[3:], ".")
    response = post(format, [*thought(deltas), *deltas, *call(deltas, "send")], gate=names_gate())
    events = events_of(format, response)
    assert text_of(events) == reasoning_of(events) == "Ask [name]."
    assert arguments_of(events) == [{"query": "Ask [name]."}]
    assert "tool-approval-request" in response.text or events[-1]["outcome"]["interrupts"]
    assert NAME[:3] not in response.text


def run_of(*events):
    run = {"threadId": "t", "runId": "r"}
    return ({"type": "RUN_STARTED", **run}, *events, {"type": "RUN_FINISHED", **run})


def chunks(kind, deltas, **first):
    """Only the first has an id."""
    return [{"type": kind, "delta": d} | ({} if n else first) for n, d in enumerate(deltas)]


@pytest.mark.parametrize("secret", [REDACTED, NAME])
def test_chunks_and_their_snapshot(app, post, secret):
    deltas, text = ("See ", secret[:3], secret[3:], " now."), f"See {secret} now."
    function = {"name": "look_up", "arguments": json.dumps({"query": text})}
    calls = [{"id": "c", "type": "function", "function": function}]
    messages = [
        {"id": "u", "role": "user", "content": f"Is it {REDACTED}?"},
        {"id": "old", "role": "assistant", "content": f"Once {secret}."},
        {"id": "r", "role": "reasoning", "content": text},
        {"id": "m", "role": "assistant", "content": text, "toolCalls": calls},
    ]
    arguments = ('{"query":"', *deltas, '"}')
    app.events = run_of(
        *chunks("REASONING_MESSAGE_CHUNK", deltas, messageId="r"),
        *chunks("TEXT_MESSAGE_CHUNK", deltas, messageId="m"),
        *chunks("TOOL_CALL_CHUNK", arguments, toolCallId="c", toolCallName="look_up"),
        {"type": "MESSAGES_SNAPSHOT", "messages": messages},
    )
    events = events_of("ag-ui", post("ag-ui", gate=names_gate()))
    mark = "[name]" if secret == NAME else "[ticket]"
    text = text.replace(secret, mark)
    for kind in ("REASONING_MESSAGE_CHUNK", "TEXT_MESSAGE_CHUNK"):
        assert "".join(values(events, "delta", kind)) == text
    assert json.loads("".join(values(events, "delta", "TOOL_CALL_CHUNK"))) == {"query": text}
    messages = events[-2]["messages"]
    assert [it["content"] for it in messages] == ["Is it [ticket]?", f"Once {mark}.", text, text]
    assert json.loads(messages[-1]["toolCalls"][0]["function"]["arguments"]) == {"query": text}


def with_raw_events(deltas):
    message = {"messageId": "m"}
    events = [{"type": "TEXT_MESSAGE_START", "rawEvent": {"chunk": deltas[0]}, **message}]
    for delta in deltas:
        content = {"type": "TEXT_MESSAGE_CONTENT", "delta": delta, "rawEvent": {"chunk": delta}}
        events += [{"type": "RAW", "event": {"chunk": delta}}, content | message]
    end = {"type": "TEXT_MESSAGE_END", "rawEvent": {"output": "".join(deltas)}, **message}
    return run_of(*events, end)


def test_raw_events_go_where_they_would_spell_a_finding(app, post):
    app.events = with_raw_events(CLEAN)
    assert post("ag-ui").content == app.sent
    app.events = with_raw_events([*REDACTED, " now."])
    response = post("ag-ui")
    assert text_of(events_of("ag-ui", response)) == "[ticket] now."
    assert not any(f'"{letter}"' in response.text for letter in REDACTED)
    assert REDACTED not in response.text


def reasoning_with(format, details):
    """As Pydantic AI passes on a provider's own members."""
    own = {"id": "r", "signature": "c2ln", "provider_name": "p", "provider_details": details}
    if format == "ag-ui":
        value = {"subtype": "message", "entityId": "r", "encryptedValue": json.dumps(own)}
        content = {"type": "REASONING_MESSAGE_CONTENT", "messageId": "r", "delta": f"On {NAME}."}
        return run_of(content, {"type": "REASONING_ENCRYPTED_VALUE", **value})
    content = {"type": "reasoning-delta", "id": "r", "delta": f"On {NAME}."}
    end = {"type": "reasoning-end", "id": "r", "providerMetadata": {"pydantic_ai": own}}
    return {"type": "start"}, content, end, {"type": "finish"}


@both
def test_a_providers_own_members_are_inspected_but_for_its_signatures(app, post, format):
    for details in ({"raw_content": ["Fine."]}, {"thought_signature": BLOCKED}):
        app.events = reasoning_with(format, details)
        assert post(format).content == app.sent
    for details in ({"raw_content": [BLOCKED]}, {"other": BLOCKED}):
        app.events = reasoning_with(format, details)
        assert_ends_in_our_error(format, post(format))
    for details, gate in (
        ({"raw_content": [f"On {NAME}."]}, names_gate()),
        ({"raw_content": ["On QZXV-NUMBER."]}, GATE),
    ):
        app.events = reasoning_with(format, details)
        response = post(format, gate=gate)
        assert events_of(format, response)[-1]["type"] in ("finish", "RUN_FINISHED")
        assert details["raw_content"][0] not in response.text


def history(format, text, id):
    """A conversation with `text` wherever a front end puts text, and `id` in each id."""
    data = {"id": text}
    if format == "ai-sdk":
        tool = {"type": "tool-look_up", "toolCallId": id, "state": "output-available"}
        earlier = [
            {"type": "reasoning", "text": text},
            tool | {"input": {"query": text}, "output": data},
            {"type": "data-note", "id": id, "data": data},
            {"type": "text", "text": text},
        ]
        messages = [
            {"id": id, "role": "user", "metadata": data, "parts": [earlier[-1]]},
            {"id": id + "1", "role": "assistant", "parts": earlier},
        ]
        last = {"id": id + "2", "role": "user", "parts": [earlier[-1]]}
        return request_body(format) | {"id": id, "messages": [*messages, last]}
    function = {"name": "look_up", "arguments": json.dumps({"query": text})}
    calls = [{"id": id, "type": "function", "function": function}]
    messages = [
        {"role": "user", "content": text},
        {"role": "reasoning", "content": text},
        {"role": "assistant", "content": text, "toolCalls": calls},
        {"role": "tool", "toolCallId": id, "content": json.dumps(data)},
        {"role": "activity", "activityType": "plan", "content": data},
        {"role": "user", "content": [{"type": "text", "text": text}]},
    ]
    schema = {"type": "object", "properties": {"colour": {"type": "string"}}}
    return {
        "threadId": id,
        "runId": id,
        "messages": [{"id": f"{id}{n}"} | message for n, message in enumerate(messages)],
        "tools": [{"name": "paint", "description": text, "parameters": schema}],
        "context": [{"description": "The page", "value": text}],
        "state": data,
        "forwardedProps": data,
    }


@pytest.mark.filterwarnings("ignore:.*[Ss]tate was provided")
@both
def test_the_input_gate_changes_findings_and_nothing_else(app, post, format):
    for text, approved, gate in (
        ("Hello.", "Hello.", Gate(Policy.default())),
        (f"See {REDACTED} now.", ANSWER, GATE),
    ):
        response = post(format, ["Done."], input_gate=gate, body=history(format, text, REDACTED))
        assert app.body.decode() == json.dumps(history(format, approved, REDACTED), indent=1)
        assert text_of(events_of(format, response)) == "Done."
        assert approved in str(app.prompts[-1])


@both
def test_a_blocked_prompt_does_not_reach_the_app(app, post, format):
    response = post(format, input_gate=GATE, body=history(format, BLOCKED, "a"))
    assert (response.status_code, app.body) == (403, None)
    protocol(format).validate_json(response.content)


def passed_on(app, post, format, gate, body):
    app.events = run_of() if format == "ag-ui" else [{"type": "finish"}]
    post(format, input_gate=gate, body=body)
    return json.loads(app.body)


def test_an_answer_to_an_interrupt_is_data(app, post):
    def body(text):
        return {
            "resume": [{"interruptId": REDACTED, "status": "resolved", "payload": {"id": text}}]
        }

    assert passed_on(app, post, "ag-ui", GATE, body(REDACTED)) == body("[ticket]")


@both
def test_media_and_signed_reasoning_in_a_prompt_can_be_left_alone(app, post, format):
    rule = Rule("ticket", pattern="QZXV-[A-Z]{6}", action="redact", channels=["text"])
    media = "A" * 128 + REDACTED
    signed = {"providerMetadata": {"pydantic_ai": {"signature": "c2ln"}}}
    parts = [
        {"type": "reasoning", "text": REDACTED, **signed},
        {"type": "file", "mediaType": "image/png", "url": f"data:image/png;base64,{media}"},
    ]
    messages = [{"role": "assistant", "parts": parts}]
    if format == "ag-ui":
        image = {"type": "image", "source": {"type": "data", "value": media, "mimeType": "a/b"}}
        messages = [
            {"role": "reasoning", "content": REDACTED, "encryptedValue": "c2ln"},
            {"role": "user", "content": [image]},
        ]
    body = {"messages": messages}
    assert passed_on(app, post, format, Gate(Policy([rule])), body) == body
