"""The servers that imitate OpenAI's chat stream, and where each puts text."""

import json
from itertools import accumulate

import pytest
from holdback import Policy, Rule
from wire_client import fields, read, spelled_in
from wire_kit import BLOCK, DONE, LABEL, NOTHING, REDACT, SECRET, run, sent_so_far, sse
from wire_streams import chat_chunk

CHAT = "openai-chat"
PIECES = ["See ", "CASE", "-12", "3456", " now."]
TOKENS = dict(enumerate(PIECES, 100))
STOP = [chat_chunk(finish="stop"), DONE]


def logprob(piece):
    entry = {"token": piece, "logprob": -0.1, "bytes": list(piece.encode())}
    return [{**entry, "top_logprobs": [entry]}]


def each(chunk):
    return [chunk(piece, token) for token, piece in TOKENS.items()]


def perplexity(piece, so_far):
    message = {"role": "assistant", "content": so_far}
    return chat_chunk({"content": piece}, message=message).replace(b"\n", b"\r\n")


def writer(delta, finish=None):
    delta = {"content": None, "role": "assistant", "graph_data": {"sources": None}, **delta}
    return chat_chunk(delta, finish, message=delta)


def detail(key, piece):
    return {"reasoning": piece, "reasoning_details": [{"type": f"reasoning.{key}", key: piece}]}


DIALECTS = {
    "openai logprobs": each(
        lambda piece, _: chat_chunk({"content": piece}, logprobs={"content": logprob(piece)})
    ),
    "openai refusal": each(
        lambda piece, _: chat_chunk({"refusal": piece}, logprobs={"refusal": logprob(piece)})
    ),
    "openai transcript": each(lambda piece, _: chat_chunk({"audio": {"transcript": piece}})),
    "legacy completions": each(lambda piece, _: sse({"choices": [{"index": 0, "text": piece}]})),
    "vllm token ids": each(lambda piece, id: chat_chunk({"reasoning": piece}, token_ids=[id])),
    "vllm both names": each(
        lambda piece, _: chat_chunk({"reasoning": piece, "reasoning_content": piece})
    ),
    "llama.cpp": each(
        lambda piece, id: chat_chunk(
            {"content": piece}, logprobs={"content": [{**logprob(piece)[0], "id": id}]}
        )
    ),
    "openrouter text": each(
        lambda piece, _: b": OPENROUTER PROCESSING\n\n" + chat_chunk(detail("text", piece))
    ),
    "openrouter summary": each(lambda piece, _: chat_chunk(detail("summary", piece))),
    "deepseek": each(
        lambda piece, _: chat_chunk(
            {"content": None, "reasoning_content": piece},
            logprobs={"reasoning_content": logprob(piece)},
        )
    ),
    "groq": each(lambda piece, _: chat_chunk({"reasoning": piece, "channel": "analysis"})),
    "mistral text": each(
        lambda piece, id: chat_chunk(
            {"content": [{"type": "text", "text": piece}] if id % 2 else piece}, top={"p": "abc"}
        )
    ),
    "mistral thinking": each(
        lambda piece, _: chat_chunk(
            {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": piece}]}]}
        )
    ),
    "perplexity": list(map(perplexity, PIECES, accumulate(PIECES))),
    "perplexity, a piece behind": list(map(perplexity, PIECES, accumulate(["", *PIECES]))),
    "writer": each(lambda piece, _: writer({"content": piece})),
    "writer, unknown field": each(lambda piece, _: writer({"llm_data": {"answer": piece}})),
    "together": each(
        lambda piece, id: chat_chunk(
            {"content": piece, "token_id": id}, text=piece, logprobs={"tokens": [piece]}
        )
    ),
    "together, content behind": [
        chat_chunk({"content": content}, text=piece)
        for piece, content in zip(PIECES, ["See ", "CASE", "", "-123456", " now."], strict=True)
    ],
    "unknown field": each(lambda piece, _: chat_chunk({"musing": piece})),
    "unknown list": each(lambda piece, _: chat_chunk({"blocks": [{"type": "x", "note": piece}]})),
}
every_dialect = pytest.mark.parametrize("events", DIALECTS.values(), ids=list(DIALECTS))


@every_dialect
@pytest.mark.parametrize("unit", ["prefix", "sentence", "answer"])
def test_a_clean_stream_leaves_as_it_came(events, unit):
    assert run(NOTHING, CHAT, events + STOP, unit=unit) == (b"".join(events + STOP), "released")


@every_dialect
@pytest.mark.parametrize(("policy", "expected"), [(REDACT, "released"), (BLOCK, "blocked")])
def test_no_field_keeps_any_piece_of_a_secret(events, policy, expected):
    assert spelled_in(CHAT, b"".join(events), SECRET, TOKENS)
    output, reason = run(policy, CHAT, events + STOP)
    assert reason == expected
    for piece in PIECES[1:4]:
        assert not spelled_in(CHAT, output, piece, TOKENS)
    assert spelled_in(CHAT, output, LABEL if policy is REDACT else "See ")


@every_dialect
def test_no_field_keeps_the_tail_of_a_truncated_stream(events):
    output, reason = run(REDACT, CHAT, [*events[:3], chat_chunk(finish="length"), DONE])
    assert reason == "truncated"
    assert not spelled_in(CHAT, output, "CASE", TOKENS)


def test_logprobs_survive_away_from_a_finding():
    output, _ = run(REDACT, CHAT, DIALECTS["openai logprobs"] + STOP)
    assert fields(CHAT, output)["choices", 0, "logprobs", "content", "token"] == ["See ", " now."]


def test_a_cumulative_message_stays_the_sum_of_the_deltas():
    found = fields(CHAT, run(REDACT, CHAT, DIALECTS["perplexity"] + STOP).output)
    deltas, messages = (found["choices", 0, name, "content"] for name in ("delta", "message"))
    assert messages == list(accumulate(deltas))


def test_messages_without_deltas_cannot_be_followed():
    events = [sse({"choices": [{"message": {"content": piece}}]}) for piece in PIECES[1:]]
    output, reason = run(REDACT, CHAT, events + STOP)
    assert reason == "invalid_event"
    assert b"CASE" not in output


@pytest.mark.parametrize("is_cumulative", [False, True])
def test_writer_repeats_tool_calls_in_a_message(is_cumulative):
    events = []
    for index in range(2):
        pieces = ["", '{"a":"CASE-12', '3456"}']
        for piece, so_far in zip(pieces, accumulate(pieces), strict=True):
            function = {"name": None if piece else "lookup", "arguments": piece}
            call = {"index": index, "id": None if piece else f"call_{index}", "function": function}
            echo = (
                {**call, "function": {**function, "arguments": so_far}} if is_cumulative else call
            )
            events.append(chat_chunk({"tool_calls": [call]}, message={"tool_calls": [echo]}))
    events.append(writer({}, "tool_calls"))
    assert run(NOTHING, CHAT, events) == (b"".join(events), "released")
    output, reason = run(REDACT, CHAT, events)
    assert (reason, read(CHAT, output).arguments) == ("released", [f'{{"a":"{LABEL}"}}'] * 2)
    assert b"CASE" not in output
    assert b"3456" not in output


@pytest.mark.parametrize("policy", [REDACT, BLOCK])
def test_token_ids_that_run_ahead_of_their_text_wait_for_it(policy):
    events = [chat_chunk({"content": ""}, token_ids=[id]) for id in (101, 102)]
    events += [chat_chunk({"content": "CASE-123"}), chat_chunk({"content": "456"}), *STOP]
    assert not spelled_in(CHAT, run(policy, CHAT, events).output, "CASE", TOKENS)
    clean = [events[0], chat_chunk({"content": "Fine."})]
    assert sent_so_far(policy, CHAT, clean) == b"".join(clean)


def test_an_unchosen_alternative_is_inspected():
    entry = {"token": "A", "top_logprobs": [{"token": "x", "bytes": list(SECRET.encode())}]}
    output, reason = run(REDACT, CHAT, [chat_chunk({"content": "A"}, "stop", logprobs=[entry])])
    assert (reason, read(CHAT, output).text) == ("released", "A")
    assert not spelled_in(CHAT, output, SECRET)


def test_choices_are_channels_of_their_own():
    pieces = [(0, "CASE-12"), (1, "3456 CASE-65"), (0, "3456"), (1, "43")]
    events = [chat_chunk({"content": piece}, index=index) for index, piece in pieces]
    finishes = [chat_chunk(finish="stop", index=index) for index in (0, 1)]
    output, reason = run(REDACT, CHAT, [*events, *finishes, DONE])
    texts = ["".join(fields(CHAT, output)["choices", n, "delta", "content"]) for n in (0, 1)]
    assert (reason, texts) == ("released", [LABEL, "3456 CASE-6543"])
    assert run(REDACT, CHAT, [*events, finishes[0], DONE]).reason == "incomplete"
    cut = chat_chunk(finish="length", index=1)
    output, reason = run(REDACT, CHAT, [*events, finishes[0], cut, DONE])
    assert reason == "truncated"
    assert b"CASE" not in output


def azure_verdict(is_filtered, finish=None):
    choice = {
        "index": 0,
        "finish_reason": finish,
        "content_filter_results": {"hate": {"filtered": is_filtered, "severity": "high"}},
        "content_filter_offsets": {"check_offset": 40, "start_offset": 30, "end_offset": 50},
    }
    return sse({"id": "", "object": "", "created": 0, "model": "", "choices": [choice]})


AZURE = [
    sse({"id": "", "object": "", "choices": [], "prompt_filter_results": [{"prompt_index": 0}]}),
    chat_chunk({"content": "See "}),
    azure_verdict(False),
    chat_chunk({"content": "CASE-12"}),
    chat_chunk(finish="stop"),
]


def test_azures_asynchronous_filter_may_approve_after_the_finish():
    events = [*AZURE, azure_verdict(False), DONE]
    assert run(REDACT, CHAT, events) == (b"".join(events), "released")


@pytest.mark.parametrize("finish", ["content_filter", None])
def test_azures_late_verdict_wins(finish):
    events = [*AZURE, azure_verdict(True, finish), DONE]
    output, reason = run(REDACT, CHAT, events)
    message = read(CHAT, output)
    assert (reason, message.text, message.claims_success) == ("refused", "See ", False)
    output, reason = run(REDACT, CHAT, events, unit="answer")
    assert (reason, read(CHAT, output).text) == ("refused", "")


@pytest.mark.parametrize(
    "failure",
    [
        b'error: {"code":500,"message":"CASE-123456"}\n\n',
        sse({"error": {"message": "Bad call", "failed_generation": f"{SECRET} CASE-12"}}, "error"),
        chat_chunk(finish="stop", top={"x_groq": {"id": "req_1", "error": "over_capacity"}}),
        chat_chunk(finish="error", error={"code": 502, "message": SECRET}),
        chat_chunk(finish="stop") + chat_chunk(top={"error": {"message": SECRET}}),
    ],
    ids=["llama.cpp", "groq", "groq early stop", "openrouter", "openrouter after finish"],
)
def test_each_dialects_failure(failure):
    output, reason = run(REDACT, CHAT, [chat_chunk({"content": "CASE-12"}), failure, DONE])
    assert reason == "upstream_error"
    assert b"CASE" not in output


@pytest.mark.parametrize(
    "event",
    [
        chat_chunk({"annotations": [{"url_citation": {"title": SECRET, "content": SECRET}}]}),
        chat_chunk({"executed_tools": [{"arguments": json.dumps([f"a\n{SECRET}"])}]}),
        chat_chunk({"executed_tools": [{"output": SECRET}]}),
        chat_chunk({"provider_metadata": {"gateway": {"routing": {"planningReasoning": SECRET}}}}),
        chat_chunk({"tags": ["first", SECRET, "last"]}),
        chat_chunk(top={"citations": [SECRET], "related_questions": [SECRET]}),
        chat_chunk(top={"prompt_text": SECRET}),
        sse({"id": "chatcmpl-1", "note": SECRET}),
    ],
)
def test_strings_that_arrive_whole(event):
    policy = Policy([Rule("case", pattern=r"\bCASE-[0-9]{6}\b", action="redact")])
    data = b"".join([chat_chunk({"content": "Fine."}), event, *STOP])
    assert run(policy, CHAT, data) == (data.replace(SECRET.encode(), LABEL.encode()), "released")


@pytest.mark.parametrize("member", [{"stop_reason": "nightjar"}, {"status": "Nightjar"}])
def test_a_word_is_not_taken_for_an_enum(member):
    policy = Policy([Rule("codename", terms=["nightjar"])])
    assert run(policy, CHAT, chat_chunk(finish="stop", **member)).reason == "blocked"


def test_ids_signatures_and_padding_are_exempt():
    delta = {"reasoning_details": [{"data": SECRET, "signature": SECRET, "id": SECRET}]}
    event = chat_chunk(delta, "stop", top={"id": SECRET, "obfuscation": SECRET})
    assert run(BLOCK, CHAT, event) == (event, "released")
