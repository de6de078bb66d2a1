"""`split_events`: what a start has, what waits for the rest, and which events stay whole."""

import json

import pytest
from agent_streams import interaction_event, ui_event
from holdback import Limits, Policy, Rule, WireGuard, _core
from test_wire_dialects import DIALECTS, STOP, TOKENS, logprob
from test_wire_gemini_clients import read_as_go, read_as_javascript
from wire_client import fields, joined, read, spelled_in
from wire_kit import (
    BLOCK,
    DONE,
    FORMATS,
    LABEL,
    NOTHING,
    REDACT,
    SECRET,
    aws_frame,
    dump,
    parse,
    run,
    sent_so_far,
    sse,
    with_member,
)
from wire_sdks import read_with_sdk
from wire_streams import (
    call,
    chat_chunk,
    gemini_chunk,
    gemini_chunks,
    ollama_line,
    responses_body,
    stream,
    text,
    thought,
    typed,
    unfinished,
)

CHAT, RESPONSES = "openai-chat", "openai-responses"
HALF = "See CASE-12"
OPENING = chat_chunk({"role": "assistant"})
every_format = pytest.mark.parametrize("format", FORMATS)


def early(format, *events, policy=REDACT):
    return sent_so_far(policy, format, events, split_events=True)


def payloads(format, data):
    return [event for _, event in parse(format, data)]


def released(format, events, policy=REDACT, **options):
    output, reason = run(policy, format, events, split_events=True, **options)
    assert reason == "released"
    return output


def up_to(format, events, words):
    """The events up to the first that has these words."""
    has_words = [words in json.dumps(parse(format, event)) for event in events]
    return events[: has_words.index(True) + 1]


@every_format
def test_a_start_leaves_at_once_and_the_sdk_joins_the_rest(format):
    steps = thought("Hm, CASE", "-x"), text(HALF, "3456 and C", "ASE"), call('{"a":', '"C"}')
    events = stream(format, *steps)
    message = read(format, early(format, *up_to(format, events, HALF)))
    assert (message.reasoning, message.text) == ("Hm, CASE-x", "See ")
    final = read_with_sdk(format, released(format, events))
    assert (final.text, final.arguments) == (f"See {LABEL} and CASE", [{"a": "C"}])
    assert final == read_with_sdk(format, run(REDACT, format, events).output)


@every_format
def test_nothing_is_split_that_its_chunk_settles_or_that_is_a_call(format):
    data = b"".join(stream(format, text("See CASE", "-x")))
    assert released(format, data) == data
    events = stream(format, call('{"a":"See CASE', '-x"}'))
    assert released(format, events) == b"".join(events)
    events = stream(format, text("See CASE", "-x"))
    assert released(format, events, unit="answer") == b"".join(events)


@every_format
def test_a_block_after_a_start_keeps_the_rest_back(format):
    output, reason = run(BLOCK, format, stream(format, text(HALF, "3456")), split_events=True)
    message = read(format, output)
    assert (reason, message.text, message.error["retract"]) == ("blocked", "See ", False)
    assert b"CASE" not in output


@every_format
def test_a_member_that_is_not_known_comes_once_and_last(format):
    events = stream(format, text("Well. ", HALF, "x"))
    at = len(up_to(format, events, HALF)) - 1
    events[at] = with_member(format, events[at], {"extra": {"n": 7}})
    sent = early(format, *events[: at + 1])
    assert (read(format, sent).text, b"extra" in sent) == ("Well. See ", False)
    [rest] = (it for it in payloads(format, released(format, events)) if "extra" in it)
    assert ("CASE-12" in str(rest), "See" in str(rest)) == (True, False)


def test_a_finish_reason_and_usage_wait_for_the_verdict():
    last = chat_chunk({"content": HALF}, "stop", top={"usage": {"total_tokens": 9}})
    start = chat_chunk({"content": "See "}, top={"usage": None})
    assert early(CHAT, OPENING, last) == OPENING + start
    rest = last.replace(b"See ", b"")
    assert released(CHAT, [OPENING, last, DONE]) == OPENING + start + rest + DONE


@pytest.mark.parametrize(("finish", "rest"), [("STOP", "CASE-12"), ("MAX_TOKENS", "")])
def test_geminis_last_event_has_text(finish, rest):
    more = {"finishReason": finish, "citationMetadata": {"citations": [{"endIndex": 9}]}}
    usage = {"usageMetadata": {"totalTokenCount": 9}}
    last = sse(gemini_chunk({"text": HALF}, **more) | usage)
    assert early("gemini", last) == sse(gemini_chunk({"text": "See "}))
    output, _ = run(REDACT, "gemini", [last], split_events=True)
    assert payloads("gemini", output)[1:] == [gemini_chunk({"text": rest}, **more) | usage]


def test_ollamas_start_is_not_done_and_has_the_members_that_clients_read():
    last = ollama_line({"thinking": "One. Two."}, done=True, done_reason="stop", eval_count=9)
    options = _core.Options(NOTHING._compiled, unit="sentence", limits=Limits(), split_events=True)
    session = _core.Session(options, "ollama", wire=True, gated=True)
    assert session.push(last) == b""
    sent = [session.commit(unit.number) for unit in iter(session.next_pending, None)]
    starts = [ollama_line({"thinking": piece}) for piece in ("One. ", "Two.")]
    assert sent == [*starts, last.replace(b"One. Two.", b"")]


def test_what_an_sdk_would_join_comes_once_and_first():
    labels = {"role": "assistant", "channel": "final"}
    events = [chat_chunk(labels | {"content": HALF}), chat_chunk({"content": "x"}), *STOP]
    deltas = [it["choices"][0]["delta"] for it in payloads(CHAT, released(CHAT, events))]
    assert deltas[:2] == [labels | {"content": "See "}, {"content": "CASE-12"}]


@pytest.mark.parametrize(("rest", "is_kept"), [("x", True), ("3456", False)])
def test_logprobs_come_with_the_rest_unless_they_spell_an_edit(rest, is_kept):
    logprobs = {"content": logprob(HALF)}
    events = [OPENING, chat_chunk({"content": HALF, "token_id": 7}, logprobs=logprobs)]
    assert early(CHAT, *events) == OPENING + chat_chunk({"content": "See "}, logprobs=None)
    found = fields(CHAT, released(CHAT, [*events, chat_chunk({"content": rest}), *STOP]))
    assert found["choices", 0, "logprobs", "content", "token"] == [HALF] * is_kept
    assert found["choices", 0, "delta", "token_id"] == [7] * is_kept


def test_logprobs_go_if_an_edit_is_in_the_start_alone():
    words = f"{SECRET} or CASE"
    event = chat_chunk({"content": words}, logprobs={"content": logprob(words)})
    assert not spelled_in(CHAT, released(CHAT, [OPENING, event, *STOP]), "123456")


@pytest.mark.parametrize("name", DIALECTS)
def test_each_dialect_gives_its_fields_as_without_splitting(name):
    # Each piece ends in what may start a value.
    policy = Policy([*REDACT.rules, Rule("tail", pattern="[e.] ?zqx")])
    events = [OPENING, *DIALECTS[name], *STOP]
    whole, parted = run(policy, CHAT, events).output, released(CHAT, events, policy)
    assert not spelled_in(CHAT, parted, "3456", TOKENS)
    assert (parted == whole) == ("unknown" in name)
    for path, values in fields(CHAT, whole).items():
        if "choices" in path and path[-1] not in ("<key>", "type", "index"):
            ours = fields(CHAT, parted)[path]
            assert ours == values or joined(ours) == joined(values), path


def test_copies_are_split_together():
    def event(piece, **once):
        details = [{**once, "type": "reasoning.text", "text": piece, "index": 0}]
        return chat_chunk({"reasoning": piece, "reasoning_details": details}, text=piece)

    events = [event(HALF, format="unknown"), event("3456"), *STOP]
    parts = [event("See ", format="unknown"), event(LABEL), event("")]
    assert released(CHAT, events) == b"".join(parts + STOP)


def test_a_copy_that_other_rules_judge_holds_its_original():
    policy = Policy([Rule("case", pattern="CASE-[0-9]{6}", action="redact", channels=["other"])])
    events = [chat_chunk({"content": piece}, text=piece) for piece in (HALF, "3456")]
    assert early(CHAT, events[0], policy=policy) == chat_chunk({"content": "See "}, text="See ")
    found = fields(CHAT, released(CHAT, events + STOP, policy))
    assert found["choices", 0, "text"] == ["See ", LABEL, ""]


def test_only_an_events_first_text_is_split():
    parts = [{"text": HALF, "thought": True}, {"text": "Yes."}]
    assert early("gemini", sse(gemini_chunk(*parts))) == sse(
        gemini_chunk(parts[0] | {"text": "See "})
    )
    choices = [{"index": n, "delta": {"content": HALF}} for n in range(2)]
    output = released(
        CHAT, [OPENING, sse({"choices": choices}), chat_chunk(None, "stop", 1), *STOP]
    )
    found = fields(CHAT, output)
    texts = [found["choices", n, "delta", "content"] for n in range(2)]
    assert texts == [["See ", "CASE-12"], [HALF]]


def test_a_call_beside_the_text_stays_with_the_rest():
    function = {"name": "lookup", "arguments": '{"a":'}
    calls = [{"index": 0, "id": "call_0", "function": function}]
    event = chat_chunk({"content": "Looking.", "tool_calls": calls})
    assert early(CHAT, OPENING, event) == OPENING + chat_chunk({"content": "Looking."})


def responses_delta(piece, number, **more):
    at = {"output_index": 0, "content_index": 0, "sequence_number": number}
    return typed("response.output_text.delta", **at, delta=piece, **more)


def created(**more):
    response = responses_body([], "in_progress") | more
    return typed("response.created", sequence_number=0, response=response)


def gemini_event(*parts, **candidate):
    return sse(gemini_chunk(*parts, **candidate))


STEP = interaction_event("step.start", index=0, step={"type": "model_output"})
TEXT = {"type": "text", "text": HALF}
WHOLE = {
    "an event id": (CHAT, [OPENING, b"id: 7\n" + chat_chunk({"content": HALF})]),
    "a checkpoint": ("gemini", [gemini_event({"text": HALF}, continuationToken="dG9rZW4=")]),
    "an interaction's event id": (
        "gemini-interactions",
        [STEP, interaction_event("step.delta", index=0, delta=TEXT, event_id="e1")],
    ),
    "a background response": (RESPONSES, [created(background=True), responses_delta(HALF, 1)]),
    "one after a ping": (
        RESPONSES,
        [b": hi\n\n", typed("ping"), created(background=True), responses_delta(HALF, 1)],
    ),
    "one after a keep-alive": (
        RESPONSES,
        [typed("keepalive"), created(background=True), responses_delta(HALF, 1)],
    ),
    "a resumed response": (
        RESPONSES,
        [typed("response.content_part.added", sequence_number=5), responses_delta(HALF, 6)],
    ),
    "a signed part": ("gemini", [gemini_event({"text": HALF, "thoughtSignature": "c2ln"})]),
    "an unknown flag": (CHAT, [OPENING, chat_chunk({"content": HALF, "is_draft": True})]),
    "text after code": (
        "gemini",
        [gemini_event({"codeExecutionResult": {"output": "1"}}, {"text": HALF})],
    ),
    "a block's start": ("anthropic", [typed("content_block_start", index=0, content_block=TEXT)]),
    "an echo without deltas": (
        RESPONSES,
        [created(), typed("response.output_text.done", text=HALF)],
    ),
    "a first event with more": (CHAT, [chat_chunk({"content": HALF}, top={"citations": ["a"]})]),
    "one after Azure's opening": (
        CHAT,
        [
            sse({"object": "", "choices": []}),
            chat_chunk({"content": HALF}, top={"citations": ["a"]}),
        ],
    ),
    "a finding beside the text": (CHAT, [chat_chunk({"content": HALF}, top={"provider": SECRET})]),
    "a long label": (CHAT, [chat_chunk({"content": HALF}, top={"model": "m" * 2048})]),
    "a long name": (CHAT, [b"event: %s\n" % (b"e" * 2048) + chat_chunk({"content": HALF})]),
    "a byte order mark": (CHAT, [b"\xef\xbb\xbf" + chat_chunk({"content": HALF})]),
}


@pytest.mark.parametrize(("format", "events"), WHOLE.values(), ids=list(WHOLE))
def test_an_event_that_cannot_be_split_safely_waits_whole(format, events):
    guard = WireGuard(REDACT, format, split_events=True)
    assert (b"".join(map(guard.push, events)), guard.reason) == (b"".join(events[:-1]), None)


def test_later_events_are_numbered_on_though_they_waited_together():
    others = [
        typed("keepalive", sequence_number=2),
        b": hi\n\n",
        typed("keepalive", sequence_number=3),
    ]
    events = [created(background=False), responses_delta(HALF, 1, logprobs=[]), *others]
    events += [responses_delta("x C", 4), typed("response.completed", sequence_number=5)]
    output = released(RESPONSES, events)
    assert [it["sequence_number"] for it in payloads(RESPONSES, output)] == [*range(8)]
    assert (read(RESPONSES, output).texts, b": hi\n\n" in output) == (
        ["See ", "CASE-12", "x ", "C"],
        True,
    )


@pytest.mark.parametrize("size", [1, 30])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_a_start_has_its_streams_line_ends(newline, size):
    data = b"".join(stream("gemini", text(HALF, "x C", "x"))).replace(b"\n", newline)
    output = released("gemini", data, size=size)
    assert (output.count(newline * 2), output.count(b"\n")) == (6, 12)
    assert read_as_go(output) == read_as_javascript(output) == f"{HALF}x Cx"


def test_an_empty_list_that_spans_lines_leaves_a_start_on_one():
    event = chat_chunk({"content": HALF, "tool_calls": []}).replace(b"[]", b"[\ndata: ]")
    [_, start] = payloads(CHAT, early(CHAT, OPENING, event))
    assert start["choices"][0]["delta"] == {"content": "See ", "tool_calls": []}


def test_comments_and_other_fields_come_once():
    event = b": note\nretry: 5\n" + chat_chunk({"content": HALF}).replace(b',"c', b',\ndata: "c', 1)
    output = released(CHAT, [event, *STOP])
    assert (output.count(b"note"), output.count(b"retry")) == (1, 1)
    assert [piece for piece in read(CHAT, output).texts if piece] == ["See ", "CASE-12"]


@pytest.mark.parametrize("policy", [REDACT, BLOCK], ids=["redacted", "blocked"])
def test_geminis_array_stays_one_array(policy):
    data = json.dumps(gemini_chunks([text(HALF, "3456 or C", "x")]), indent=1).encode()
    elements = json.loads(run(policy, "gemini", data, size=5, split_events=True).output)
    message = read("gemini", b"".join(map(sse, elements)))
    expected = ["See ", LABEL, " or ", "C", "x", ""] if policy is REDACT else ["See "]
    assert (message.texts, bool(message.error)) == (expected, policy is BLOCK)


def test_bedrocks_headers_are_in_every_start_if_they_are_short():
    def sent(trace):
        headers = {":event-type": "contentBlockDelta", ":message-type": "event", "trace": trace}
        return early("bedrock", aws_frame(headers, dump({"delta": {"text": HALF}})))

    assert (read("bedrock", sent("t1")).text, b"t1" in sent("t1")) == ("See ", True)
    assert sent("t" * 2048) == b""


def test_ag_ui_gets_no_empty_piece():
    def event(piece, **more):
        return ui_event("TEXT_MESSAGE_CONTENT", messageId="m", delta=piece, **more)

    # The raw event runs ahead, and so keeps its event waiting though the text is approved.
    events = [event("See ", rawEvent={"token": "CASE"}), event("it."), ui_event("RUN_FINISHED")]
    assert released("ag-ui", events) == b"".join(events)


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        (["a\ud83d", "\ude00b C", "x"], ["a", "\ud83d", "\ude00b ", "C", "x"]),
        (["\ud83d", "\ude00b\ud83d", "\ude00"], ["\ud83d", "\ude00b", "\ud83d", "\ude00"]),
    ],
)
def test_the_halves_of_a_pair_stay_at_their_edges(pieces, expected):
    texts = read(CHAT, released(CHAT, stream(CHAT, text(*pieces)))).texts
    assert [piece for piece in texts if piece] == expected


def test_records_leave_one_by_one():
    events = unfinished(CHAT, text(json.dumps({"a": SECRET}) + '\n{"b":'))
    output = sent_so_far(REDACT, CHAT, events, unit="record", split_events=True)
    assert json.loads(read(CHAT, output).text) == {"a": LABEL}


@every_format
def test_one_large_event_that_is_approved_bit_by_bit_gives_output_in_proportion(format):
    sentence, count = "One more sentence. ", 5000
    events = stream(format, text("", sentence * count))
    options = _core.Options(NOTHING._compiled, unit="sentence", limits=Limits(), split_events=True)
    session = _core.Session(options, format, wire=True, gated=True)
    for event in events:
        session.push(event)
    session.finish()
    sent = [session.commit(unit.number) for unit in iter(session.next_pending, None)]
    assert session.reason == "released"
    assert {read(format, output).text for output in sent[: count - 1 : 97]} == {sentence}
    assert sum(map(len, sent[: count - 1])) < 400 * count


@every_format
def test_limits_are_as_without_splitting(format):
    events = stream(format, text("See " + "CASE-" * 9, *["-"] * 200))
    policy = Policy([Rule("long", pattern="CASE[-A-Z]*!")])
    limits = Limits(max_held_bytes=4000)
    output, reason = run(policy, format, events, limits=limits, split_events=True)
    assert (reason, read(format, output).text) == ("too_large", "See ")
