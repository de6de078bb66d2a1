"""An echo never reveals what the gate withheld."""

import pytest
from holdback import Limits, _core
from wire_client import fields, read, spelled_in
from wire_kit import BLOCK, LABEL, NOTHING, REDACT, SECRET, aws_event, dump, parse, run, sse
from wire_streams import (
    call,
    gemini_chunk,
    ollama_line,
    responses_body,
    stream,
    text,
    thought,
    typed,
    unfinished,
)

RESPONSES = "openai-responses"


def logprobs(*tokens):
    return [{"token": token, "bytes": list(token.encode()), "logprob": -1} for token in tokens]


def final_output(output):
    return parse(RESPONSES, output)[-1][1]["response"]["output"]


def test_each_echo_in_responses_is_edited_as_the_deltas_are():
    steps = [thought("T CASE-12", "3456"), text("A CASE-12", "3456"), call('["CASE-12', '3456"]')]
    output, _ = run(REDACT, RESPONSES, stream(RESPONSES, *steps))
    redacted = [thought(f"T {LABEL}", ""), text(f"A {LABEL}", ""), call(f'["{LABEL}"', "]")]
    assert output == b"".join(stream(RESPONSES, *redacted))


def test_a_summary_may_renumber_or_omit_items():
    steps = [thought("Hm."), call('["CASE-123456"]'), text("A CASE-12", "3456")]
    for kept in ([], steps[1:], steps[::-1]):
        ending = typed("response.completed", response=responses_body(kept, "completed"))
        events = [*unfinished(RESPONSES, *steps), ending]
        assert run(NOTHING, RESPONSES, events) == (b"".join(events), "released")
        output, reason = run(REDACT, RESPONSES, events)
        assert reason == "released"
        assert output.endswith(ending.replace(SECRET.encode(), LABEL.encode()))


def test_text_that_only_an_echo_has_is_inspected():
    ending = responses_body([text("Streamed."), text(f"Never streamed: {SECRET}")], "completed")
    events = [
        *unfinished(RESPONSES, text("Streamed.")),
        typed("response.completed", response=ending),
    ]
    texts = [item["content"][0]["text"] for item in final_output(run(REDACT, RESPONSES, events)[0])]
    assert texts == ["Streamed.", f"Never streamed: {LABEL}"]
    assert run(BLOCK, RESPONSES, events).reason == "blocked"


def test_text_that_only_an_echo_has_waits_for_approval():
    ending = responses_body([text("Streamed. And more.")], "completed")
    events = [
        *unfinished(RESPONSES, text("Streamed.")),
        typed("response.completed", response=ending),
    ]
    options = _core.Options(NOTHING._compiled, unit="answer", limits=Limits())
    session = _core.Session(options, RESPONSES, wire=True, gated=True)
    assert session.push(b"".join(events)) + session.finish() == b""
    assert "Streamed. And more." in [unit.text for unit in iter(session.next_pending, None)]


def test_an_echo_that_differs_from_edited_text_is_emptied():
    ending = responses_body([text("Only CASE-12")], "completed")
    deltas = unfinished(RESPONSES, text("CASE-12", "3456"))
    output, reason = run(REDACT, RESPONSES, [*deltas, typed("response.completed", response=ending)])
    assert (reason, final_output(output)[0]["content"][0]["text"]) == ("released", "")


def test_responses_logprobs_go_from_edited_events_and_from_summaries():
    pieces = ["See ", "CASE-12", "3456"]
    part = {"type": "output_text", "text": "".join(pieces), "logprobs": logprobs(*pieces)}
    item = {"type": "message", "content": [part]}
    events = [
        *(typed("response.output_text.delta", delta=p, logprobs=logprobs(p)) for p in pieces),
        typed("response.output_text.done", text=part["text"], logprobs=part["logprobs"]),
        typed("response.content_part.done", part=part),
        typed("response.output_item.done", item=item),
        typed("response.completed", response={"status": "completed", "output": [item]}),
    ]
    assert run(NOTHING, RESPONSES, events) == (b"".join(events), "released")
    found = fields(RESPONSES, run(REDACT, RESPONSES, events).output)
    assert [values for path, values in found.items() if path[-1] == "token"] == [["See "]]


def test_the_echoed_system_prompt_is_inspected():
    response = {**responses_body([], "in_progress"), "instructions": f"Never say {SECRET}."}
    event = typed("response.created", response=response)
    assert run(REDACT, RESPONSES, event).output.startswith(
        event.replace(SECRET.encode(), LABEL.encode())
    )


@pytest.mark.parametrize("field", ["content", "thinking"])
@pytest.mark.parametrize("policy", [REDACT, BLOCK])
def test_ollamas_logprobs_that_precede_their_text(field, policy):
    events = [
        ollama_line(logprobs=logprobs("CASE")),
        ollama_line({field: "CASE-12"}, logprobs=logprobs("-12")),
        ollama_line({field: "3456"}, logprobs=logprobs("3456")),
        ollama_line(done=True, done_reason="stop"),
    ]
    assert run(NOTHING, "ollama", events) == (b"".join(events), "released")
    assert not spelled_in("ollama", run(policy, "ollama", events).output, "CASE")


def test_ollamas_context_goes_once_anything_was_edited():
    lines = [{"response": "CASE-12"}, {"response": "3456"}]
    lines.append({"response": "", "done": True, "done_reason": "stop", "context": [7, 8, 9]})
    events = [dump({"done": False, **line}) + b"\n" for line in lines]
    assert run(NOTHING, "ollama", events) == (b"".join(events), "released")
    output, _ = run(REDACT, "ollama", events)
    assert (read("ollama", output).text, parse("ollama", output)[-1][1]["context"]) == (LABEL, [])


def test_geminis_excerpts_and_logprobs_go_once_anything_was_edited():
    grounding = {
        "groundingSupports": [{"segment": {"text": "See CASE-12"}}],
        "webSearchQueries": [SECRET],
        "searchEntryPoint": {"renderedContent": '<a href="?q=CASE%2D123456">'},
    }
    chosen = {"chosenCandidates": [{"token": "3456", "tokenId": 987654}]}
    events = [
        sse(gemini_chunk({"text": "See CASE-12"})),
        sse(gemini_chunk({"text": "3456"}, logprobsResult=chosen)),
        sse(gemini_chunk(finishReason="STOP", groundingMetadata=grounding)),
    ]
    assert run(NOTHING, "gemini", events) == (b"".join(events), "released")
    output, reason = run(REDACT, "gemini", events)
    assert (reason, read("gemini", output).text) == ("released", f"See {LABEL}")
    assert not any(piece in output for piece in (b"CASE", b"3456", b"987654"))


@pytest.mark.parametrize("finish", ["end_turn", "guardrail_intervened"])
def test_a_bedrock_guardrails_trace_of_the_unmasked_answer_is_dropped(finish):
    entity = {"match": "Ada Quill", "type": "NAME", "action": "ANONYMIZED"}
    assessments = {"g1": [{"sensitiveInformationPolicy": {"piiEntities": [entity]}}]}
    guardrail = {"modelOutput": ["Ask Ada Quill."], "outputAssessments": assessments}
    events = stream("bedrock", text("Ask {NAME}."), finish=finish)
    events[-1] = aws_event("metadata", {"trace": {"guardrail": guardrail}})
    output, _ = run(NOTHING, "bedrock", events)
    assert read("bedrock", output).text == "Ask {NAME}."
    assert spelled_in("bedrock", output, "ANONYMIZED")
    assert b"Ada" not in output


def test_a_signature_survives_the_redaction_of_its_reasoning():
    events = stream("anthropic", thought("CASE-12", "3456"), text("Done."))
    delta = {"type": "signature_delta", "signature": f"c2ln{SECRET}"}
    events.insert(4, typed("content_block_delta", index=0, delta=delta))
    output, _ = run(REDACT, "anthropic", events)
    assert read("anthropic", output).reasoning == LABEL
    assert events[4] in output
