"""Members that spell the text again, members that are opaque, and items that are tool calls."""

import json

import pytest
from agent_streams import interaction_event
from holdback import Policy, Rule
from wire_client import leaves
from wire_kit import BLOCK, DONE, LABEL, NOTHING, REDACT, SECRET, dump, parse, run, sse
from wire_streams import chat_chunk, gemini_chunk, responses_body, stream, text, typed, unfinished

PIECES = ["See ", "CASE", "-12", "3456", " now."]
CHAT_END = [chat_chunk(finish="stop"), DONE]
GEMINI_END = [sse(gemini_chunk(finishReason="STOP"))]


def chat(**members):
    def chunk(piece):
        return chat_chunk({"content": piece}, **{k: of(piece) for k, of in members.items()})

    return [*map(chunk, PIECES), *CHAT_END]


def transcribed(spoken, *words):
    transcript = {"text": spoken, "words": [{"word": word, "startOffset": "1s"} for word in words]}
    return sse(gemini_chunk({"audioTranscription": transcript}))


def timed_interaction():
    head = unfinished("gemini-interactions", text(*PIECES))[:-1]
    words = [{"type": "word_info", "text": piece} for piece in PIECES]
    delta = {"type": "text_annotation_delta", "annotations": words}
    rest = stream("gemini-interactions", text(*PIECES))[len(head) :]
    return [*head, interaction_event("step.delta", index=0, delta=delta), *rest]


SPELLINGS = {
    "openai-chat together's alternatives": chat(top_logprobs=lambda it: {it: -0.1, "x": -2}),
    "openai-chat the same in a list": chat(top_logprobs=lambda it: [{it: -0.1}]),
    "openai-chat fireworks": chat(raw_output=lambda it: {"completion": it}),
    "openai-chat sglang": chat(meta_info=lambda it: {"output_token_logprobs": [[-1, 7, it]]}),
    "openai-chat text generation inference": [
        *(chat_chunk({"content": it}, top={"token": {"id": 7, "text": it}}) for it in PIECES),
        *CHAT_END,
    ],
    "gemini words beside their text": [*(transcribed(it, it) for it in PIECES), *GEMINI_END],
    "gemini words at once": [transcribed("".join(PIECES), *PIECES), *GEMINI_END],
    "gemini words afterwards": [
        *map(transcribed, PIECES),
        transcribed("", *PIECES),
        *GEMINI_END,
    ],
    "gemini-interactions words": timed_interaction(),
}


@pytest.mark.parametrize("name", SPELLINGS)
@pytest.mark.parametrize("unit", ["prefix", "answer"])
def test_tokens_and_words_do_not_spell_a_value(name, unit):
    format, events = name.split()[0], SPELLINGS[name]
    assert run(NOTHING, format, events, unit=unit) == (b"".join(events), "released")
    for policy, expected in [(REDACT, "released"), (BLOCK, "blocked")]:
        output, reason = run(policy, format, events, unit=unit)
        values = [value for _, event in parse(format, output) for _, value in leaves(event)]
        assert reason == expected
        assert [it for it in values if str(it).strip("\0") in (*PIECES[1:4], SECRET)] == []


def test_alternatives_in_a_whole_body():
    choice = {"message": {"content": "".join(PIECES)}, "finish_reason": "stop"}
    data = dump({"choices": [choice | {"top_logprobs": [{piece: -1} for piece in PIECES]}]})
    output, reason = run(REDACT, "openai-chat", data, body=True)
    assert (reason, b"3456" in output) == ("released", False)


def anthropic_ending(reason, **details):
    ending = typed("message_delta", delta={"stop_reason": reason, "stop_details": details})
    return [*unfinished("anthropic", text("Fine.")), ending, typed("message_stop")]


def anthropic_block(**content):
    start, *rest = stream("anthropic")
    block = {"type": "code_execution_tool_result", "tool_use_id": "t", "content": content}
    return [start, typed("content_block_start", index=0, content_block=block), *rest]


def program(**members):
    item = {"type": "program", "id": "p", "call_id": "c", "code": "go()"} | members
    return [
        typed("response.output_item.added", output_index=0, item=item | {"code": ""}),
        typed("response.output_item.done", output_index=0, item=item),
        typed("response.completed", response=responses_body([], "completed") | {"output": [item]}),
    ]


def interaction_results(kind, *results):
    start, *ending = stream("gemini-interactions")
    deltas = ({"type": kind, "result": result} for result in results)
    return [start, *(interaction_event("step.delta", index=0, delta=it) for it in deltas), *ending]


def gemini_ending(reason="STOP", **candidate):
    return [sse(gemini_chunk({"text": "Fine."}, finishReason=reason, **candidate))]


OPAQUE = {
    "anthropic resumption": anthropic_ending(
        "pause_turn", resumption={"type": "available", "token": SECRET}
    ),
    "anthropic resumption after a limit": anthropic_ending(
        "max_tokens", resumption={"type": "available", "token": SECRET}
    ),
    "anthropic fallback": anthropic_ending("refusal", fallback_credit_token=SECRET),
    "anthropic stdout": anthropic_block(type="encrypted_result", encrypted_stdout=SECRET),
    "openai-responses fingerprint": program(fingerprint=SECRET),
    "gemini maps": gemini_ending(groundingMetadata={"googleMapsWidgetContextToken": SECRET}),
    "gemini place": gemini_ending(
        groundingMetadata={"groundingChunks": [{"maps": {"placeId": SECRET}}]}
    ),
    "gemini-interactions maps": interaction_results(
        "google_maps_result",
        [{"places": [{"place_id": SECRET}], "widget_context_token": SECRET}],
    ),
    "gemini continuation": gemini_ending("CONTINUATION", continuationToken=SECRET),
}


@pytest.mark.parametrize("name", OPAQUE)
@pytest.mark.parametrize("policy", [REDACT, BLOCK], ids=["redact", "block"])
def test_an_opaque_value_is_unchanged(name, policy):
    assert run(policy, name.split()[0], OPAQUE[name]).output == b"".join(OPAQUE[name])


def test_a_token_elsewhere_is_text():
    output, _ = run(REDACT, "anthropic", anthropic_ending("end_turn", token=SECRET))
    assert LABEL.encode() in output


@pytest.mark.parametrize("channel", ["tool", "text", "other"])
def test_a_programs_code_is_a_tool_call(channel):
    rule = Rule("case", pattern="CASE-[0-9]{6}", action="redact", channels=[channel])
    given, left = (program(code=f"go({json.dumps(value)})") for value in (SECRET, LABEL))
    output, _ = run(Policy([rule]), "openai-responses", given)
    assert output == b"".join(left if channel == "tool" else given)


def test_timed_words_that_come_before_their_text():
    policy = Policy([Rule("pin", pattern="[0-9]{2} [0-9]{2}", action="redact")])
    words = [{"type": "word_info", "text": word} for word in ("98", "76")]
    delta = {"type": "text_annotation_delta", "annotations": words}
    events = stream("gemini-interactions", text("It is ", "98 76."))
    events.insert(2, interaction_event("step.delta", index=0, delta=delta))
    output, reason = run(policy, "gemini-interactions", events)
    assert (reason, b"98" in output) == ("released", False)


@pytest.mark.parametrize(
    ("kind", "results"),
    [("code_execution_result", ["CASE-12", "3456"]), ("function_result", [[{"id": SECRET}]])],
)
def test_an_interactions_result_is_read_joined_and_as_data(kind, results):
    output, reason = run(REDACT, "gemini-interactions", interaction_results(kind, *results))
    assert (reason, LABEL.encode() in output, b"3456" in output) == ("released", True, False)
