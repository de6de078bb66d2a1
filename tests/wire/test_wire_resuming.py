"""Checkpoints, polls, and streams that are taken up in the middle."""

import json

import pytest
from agent_streams import interaction, interaction_event
from holdback import Policy, Rule
from wire_client import fields, read
from wire_kit import BLOCK, LABEL, NOTHING, REDACT, SECRET, dump, run, sse
from wire_streams import call, gemini_chunk, responses_body, stream, text, typed, unfinished

RESPONSES, INTERACTIONS = "openai-responses", "gemini-interactions"
POLLS = {RESPONSES: responses_body, INTERACTIONS: interaction}
every_poll = pytest.mark.parametrize("format", POLLS)


def test_a_checkpoint_inside_a_redacted_value_is_emptied():
    pieces = {"See ": "b25l", "CASE-12": "dHdv", "3456 ": "dGhyZWU="}
    events = [sse(gemini_chunk({"text": it}, continuationToken=pieces[it])) for it in pieces]
    events.append(sse(gemini_chunk(finishReason="STOP")))
    assert run(NOTHING, "gemini", events) == (b"".join(events), "released")
    found = fields("gemini", run(REDACT, "gemini", events).output)
    assert found["candidates", "continuationToken"] == ["b25l", "", "dGhyZWU="]


@pytest.mark.parametrize(("last", "is_offered"), [("CASE-12", False), ("CASE-x", True)])
def test_an_interaction_offers_its_continuation_only_at_rest(last, is_offered):
    ending = interaction([], "incomplete") | {"continuation_token": "dG9rZW4="}
    events = unfinished(INTERACTIONS, text("See ", last))
    events.append(interaction_event("interaction.completed", interaction=ending))
    output, reason = run(REDACT, INTERACTIONS, events)
    assert (reason, b"dG9rZW4=" in output) == ("truncated", is_offered)
    assert (read(INTERACTIONS, output).error is None) == is_offered


@pytest.mark.parametrize("format", POLLS)
def test_a_stream_that_is_taken_up_inside_a_text_is_incomplete(format):
    events = stream(format, text("CASE-12", "3456"))
    position = b'{"sequence_number":%d,' if format == RESPONSES else b'{"event_id":"%d",'
    events = [event.replace(b"{", position % at, 1) for at, event in enumerate(events)]
    rest = events[next(at for at, event in enumerate(events) if b'"3456"' in event) :]
    for first in ([], [typed("keepalive") if format == RESPONSES else events[0]]):
        output, reason = run(REDACT, format, first + rest)
        assert (reason, b"3456" in output) == ("incomplete", False)
    assert run(REDACT, format, events[1:]).reason == "released"


@every_poll
@pytest.mark.parametrize("options", [{}, {"unit": "answer", "release_truncated": True}], ids=str)
def test_what_is_settled_of_a_poll_passes(format, options):
    def poll(words):
        return dump(POLLS[format]([text(words)], "in_progress"))

    output, reason = run(REDACT, format, poll(f"{SECRET} and CASE-65"), body=True, **options)
    assert (output, reason) == (poll(f"{LABEL} and "), "truncated")
    assert run(BLOCK, format, poll(f"{SECRET} and"), body=True, **options).reason == "blocked"


@every_poll
def test_no_option_releases_the_tail_of_a_poll(format):
    options = {"release_truncated": "all", "accept_disclosure": True, "lenient_endings": True}
    data = dump(POLLS[format]([text("See CASE-12")], "in_progress"))
    assert run(REDACT, format, data, body=True, **options).output == data.replace(b"CASE-12", b"")


@every_poll
def test_the_answer_unit_shows_no_text_of_a_poll_and_lets_polling_go_on(format):
    data = dump(POLLS[format]([text("So far.")], "in_progress"))
    output, _ = run(REDACT, format, data, body=True, unit="answer")
    assert (json.loads(output)["status"], b"far" in output) == ("in_progress", False)


def test_a_poll_leaves_out_the_call_that_is_being_written():
    response = responses_body([call('{"a":1}'), call('{"b":"CASE-12')], "in_progress")
    response["output"][1]["status"] = "in_progress"
    output, _ = run(REDACT, RESPONSES, dump(response), body=True)
    assert json.loads(output)["output"] == response["output"][:1]


KEYED = Policy([Rule("pin", pattern="PIN: (?P<value>[0-9]{4})", action="redact")])
WORDS = [Rule(word, terms=[word], action="flag") for word in ("alpha", "omega")]
TOGETHER = Policy([*WORDS, Rule("both", together=["alpha", "omega"])])


@pytest.mark.parametrize("options", [{}, {"unit": "answer", "release_truncated": True}], ids=str)
@pytest.mark.parametrize(
    "last", [{"executableCode": {"code": "1"}}, {"text": ".", "thought": True}]
)
@pytest.mark.parametrize(
    ("policy", "words"), [(REDACT, "See CASE-12"), (KEYED, "PIN: "), (TOGETHER, "alpha. ")]
)
def test_a_text_that_the_model_has_left_must_be_at_rest_too(policy, words, last, options):
    def is_offered(words, last):
        ending = {"finishReason": "CONTINUATION", "continuationToken": "dG9rZW4="}
        events = [sse(gemini_chunk({"text": words})), sse(gemini_chunk(last, **ending))]
        return b"dG9rZW4=" in run(policy, "gemini", events, **options).output

    assert not is_offered(words, last)
    assert is_offered("Well. ", {"text": ".", "thought": True})


@pytest.mark.parametrize(("words", "is_offered"), [("PIN: ", False), ("Well. ", True)])
def test_a_refusal_that_another_model_may_continue(words, is_offered):
    details = {"fallback_credit_token": "dG9rZW4=", "fallback_has_prefill_claim": True}
    ending = typed("message_delta", delta={"stop_reason": "refusal", "stop_details": details})
    events = [*unfinished("anthropic", text(words)), ending, typed("message_stop")]
    output, reason = run(KEYED, "anthropic", events)
    assert (reason, b"dG9rZW4=" in output) == ("refused", is_offered)


def test_an_unfinished_block_of_a_whole_message_is_written_again_and_so_may_be_resumed():
    def message(words):
        details = {"resumption": {"type": "available", "token": "dG9rZW4="}}
        ending = {"stop_reason": "max_tokens", "stop_details": details}
        cut = [{"type": "incomplete_text", "text": words}]
        return dump({"type": "message", "content": [], "incomplete_content": cut, **ending})

    result = run(REDACT, "anthropic", message("See CASE-12"), body=True)
    assert result == (message("See "), "truncated")


def test_an_interaction_that_has_only_been_accepted():
    data = dump({"id": "v1_a", "status": "in_progress"})
    assert run(REDACT, INTERACTIONS, data, body=True) == (data, "released")
