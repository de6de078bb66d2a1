"""The edge of a block is a boundary where a rule needs one, and blocks are read joined too."""

import json

import pytest
from holdback import Policy, Rule
from structure_kit import (
    CARD_LABEL,
    DEFAULT,
    EMAIL,
    EMAIL_LABEL,
    SPACED_CARD,
    UNITS,
    body_of_blocks,
    cuts,
    released,
)
from wire_client import read, spelled_in
from wire_kit import DONE, FORMATS, LABEL, REDACT, parse, run
from wire_sdks import read_with_sdk
from wire_streams import call, chat_chunk, stream, text, thought, typed

NUMBERED = ("openai-responses", "anthropic", "bedrock")  # their streams say where a block ends
every_format = pytest.mark.parametrize("format", FORMATS)
every_unit = pytest.mark.parametrize("unit", UNITS)
LOOKUP = call('{"q":1}')

# Two blocks, and what is left of them.
BOUNDED = [
    ((f"I will look up {SPACED_CARD}", "Here it is."), (f"I will look up {CARD_LABEL}", None)),
    ((f"See {SPACED_CARD}", "2 results."), (f"See {CARD_LABEL}", None)),
    (("Its number", f"{SPACED_CARD} is it."), (None, f"{CARD_LABEL} is it.")),
    (("Of 536-90-4399", "Here it is."), ("Of [REDACTED:pii.us_ssn]", None)),
]
ENDED_BY_A_CALL = [
    ((f"I will look up {EMAIL}.", "Here it is."), (f"I will look up {EMAIL_LABEL}.", None)),
    ((f"I will look up {EMAIL}", "Here it is."), (f"I will look up {EMAIL_LABEL}", None)),
    (("Call 415-555-0132", "5 results."), ("Call [REDACTED:pii.phone]", None)),
]


def expectations(rows):
    """None stands for a block that is unchanged."""
    for given, left in rows:
        yield given, [after or before for before, after in zip(given, left, strict=True)]


@every_format
@every_unit
def test_a_tool_call_ends_a_value_at_every_cut(format, unit):
    for (first, second), expected in expectations(BOUNDED + ENDED_BY_A_CALL):
        for pieces in cuts(first):
            steps = text(*pieces), LOOKUP, text(*second)
            assert released(DEFAULT, format, *steps, unit=unit).text == "".join(expected), pieces


@pytest.mark.parametrize("format", NUMBERED)
@every_unit
def test_an_edge_is_a_boundary_without_a_call(format, unit):
    for (first, second), expected in expectations(BOUNDED):
        for pieces in cuts(first):
            message = released(DEFAULT, format, text(*pieces), text(*second), unit=unit)
            assert message.text == "".join(expected), pieces
        message = released(DEFAULT, format, thought(first), thought(second), unit=unit)
        assert message.reasoning == "".join(expected)


@every_format
def test_reasoning_between_two_texts_is_a_boundary(format):
    steps = text(f"See {SPACED_CARD}"), thought("Hm."), text("Here it is.")
    for unit in UNITS:
        assert released(DEFAULT, format, *steps, unit=unit).text == f"See {CARD_LABEL}Here it is."


@pytest.mark.parametrize("format", [*NUMBERED, "gemini"])
@every_unit
def test_a_tool_call_ends_a_value_in_a_whole_body(format, unit):
    for given, expected in expectations(BOUNDED + ENDED_BY_A_CALL):
        data, left = (
            body_of_blocks(format, text(a), LOOKUP, text(b)) for a, b in (given, expected)
        )
        assert run(DEFAULT, format, data, body=True, unit=unit) == (left, "released")


@pytest.mark.parametrize("format", [*NUMBERED, "gemini", "openai-chat"])
def test_an_edge_is_a_boundary_in_a_whole_body(format):
    for given, expected in expectations(BOUNDED):
        data, left = (body_of_blocks(format, *map(text, texts)) for texts in (given, expected))
        assert run(DEFAULT, format, data, body=True) == (left, "released")


@every_format
def test_a_cut_between_deltas_is_no_edge(format):
    assert released(DEFAULT, format, text(SPACED_CARD, "x1")).text == f"{SPACED_CARD}x1"


@pytest.mark.parametrize("format", NUMBERED)
@every_unit
def test_blocks_are_read_joined(format, unit):
    for value, label in [
        (EMAIL, EMAIL_LABEL),
        (SPACED_CARD, CARD_LABEL),
        ("jo%40acme.io", EMAIL_LABEL),
    ]:
        for first, second in cuts(value)[2:]:
            steps = text(f"See {first}"), text(f"{second} now")
            answer = released(DEFAULT, format, *steps, unit=unit).text
            assert answer == f"See {label} now", steps


@every_format
def test_an_unfinished_value_goes_on_past_a_call_in_the_answer_unit(format):
    for first, second in cuts("CASE-123456")[2:]:
        steps = text(first), LOOKUP, text(second)
        assert released(REDACT, format, *steps, unit="answer").text == LABEL, steps


@every_format
def test_the_sdk_and_the_echoes_agree_with_the_deltas(format):
    steps = text("See ", SPACED_CARD), LOOKUP, text(f"Ask {EMAIL}."), LOOKUP, text("Here it is.")
    for unit in UNITS:
        output, _ = run(DEFAULT, format, stream(format, *steps), unit=unit)
        final = read_with_sdk(format, output)
        assert final.text == f"See {CARD_LABEL}Ask {EMAIL_LABEL}.Here it is."
        assert not spelled_in(format, output, "1111")
        assert not spelled_in(format, output, "jane")


@every_unit
def test_each_responses_item_keeps_its_own_text(unit):
    format = "openai-responses"
    given, left = ([text(f"See {card}"), text("Here.")] for card in (SPACED_CARD, CARD_LABEL))
    output, _ = run(DEFAULT, format, stream(format, *given), unit=unit)
    assert output == b"".join(stream(format, *left))


def logprobs(token):
    return [{"token": token, "bytes": list(token.encode()), "logprob": -1}]


@every_unit
def test_logprobs_go_with_a_value_that_ends_at_an_edge(unit):
    before, after = ["See: ", "4111 1111", " 1111 1111"], ["Here", " it is."]

    def chat(pieces):
        return [chat_chunk({"content": p}, logprobs={"content": logprobs(p)}) for p in pieces]

    def responses(item, pieces):
        name = "response.output_text.delta"
        return [typed(name, output_index=item, delta=p, logprobs=logprobs(p)) for p in pieces]

    tool = stream("openai-chat", LOOKUP)[1:-2]
    ending = typed("response.completed", response={"status": "completed"})
    for format, events in {
        "openai-chat": [*chat(before), *tool, *chat(after), chat_chunk(finish="stop"), DONE],
        "openai-responses": [*responses(0, before), *responses(1, after), ending],
    }.items():
        output, reason = run(DEFAULT, format, events, unit=unit)
        assert (reason, read(format, output).text) == ("released", f"See: {CARD_LABEL}Here it is.")
        assert not spelled_in(format, output, "1111")
        assert json.dumps(logprobs("Here")) in json.dumps(parse(format, output))


@pytest.mark.parametrize("engine", ["native", "regex"])
@every_format
def test_edges_count_for_a_rule_of_ones_own(format, engine):
    if engine == "regex":
        pytest.importorskip("regex")
    options = {"action": "redact", "replacement": "#", "engine": engine}
    policy = Policy([Rule("id", pattern=r"\bID[0-9]{4,}\b", **options)])

    def answer(*steps):
        return released(policy, format, *steps, unit="answer").text

    assert answer(text("An ID1234"), LOOKUP, text("Here")) == "An #Here"
    assert answer(text("An ID1234"), LOOKUP, text("5 more")) == "An #5 more"
    assert answer(text("An"), LOOKUP, text("ID1234.")) == "An#."
    assert answer(text("An ID12"), LOOKUP, text("34.")) == "An #."
    assert answer(text("An ID1234", "Here")) == "An ID1234Here"
    if format in NUMBERED:
        assert answer(text("An ID1234"), text("Here")) == "An #Here"
        assert answer(text("An ID1234"), text("5 more")) == "An # more"


@every_format
@every_unit
def test_a_term_at_an_edge_blocks(format, unit):
    policy = Policy([Rule("name", terms=["Ada Quill"])])
    events = stream(format, text("Ask ", "Ada Quill"), LOOKUP, text("Here it is."))
    output, reason = run(policy, format, events, unit=unit)
    assert reason == "blocked"
    assert b"Ada" not in output


@pytest.mark.parametrize("format", [*NUMBERED, "gemini", "openai-chat"])
def test_blocks_of_a_whole_body_are_read_joined(format):
    key = "sk-proj-" + "aB3dE5gH7jK9mN2pQ4sT6vW8yZ1cF0hJ5lM7" * 2
    for value in ("jane.doe@acme.co.uk", SPACED_CARD, key):
        left = body_of_blocks(format, text(f"See {DEFAULT.redact(value)}"), text(" now"))
        for first, second in cuts(value)[2:]:
            data = body_of_blocks(format, text(f"See {first}"), text(f"{second} now"))
            assert run(DEFAULT, format, data, body=True) == (left, "released"), first


@every_format
def test_a_value_at_an_edge_blocks_in_the_immediate_unit(format):
    events = stream(format, text(f"See {SPACED_CARD}"), LOOKUP, text("Here it is."))
    output, reason = run(DEFAULT, format, events, unit="immediate", accept_disclosure=True)
    assert reason == "blocked"
    assert b"Here" not in output
