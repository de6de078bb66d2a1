"""LiteLLM's `thinking_blocks`, in which Anthropic's signed reasoning crosses `openai-chat`."""

import pytest
from holdback import Policy
from structure_kit import DEFAULT, EMAIL, EMAIL_LABEL, UNITS, cuts
from wire_client import read, spelled_in
from wire_kit import DONE, dump, run
from wire_streams import chat_chunk

CHAT = "openai-chat"
SIGNED = Policy(
    packs=["secrets", "pii"], overrides=[{"match": "*", "channels": ["text", "tool", "other"]}]
)
THINKING = f"Write to {EMAIL} now."
OPAQUE = "c2ln/" + "AKIA" + "Q7ZL2XN5RT4YC6HD" + "/x"
every_unit = pytest.mark.parametrize("unit", UNITS)


def reasoning(thinking, signature=""):
    blocks = [{"type": "thinking", "thinking": thinking, "signature": signature}]
    copies = {"thinking_blocks": blocks, "provider_specific_fields": {"thinking_blocks": blocks}}
    return {"reasoning_content": thinking, **copies}


def streamed(pieces, answer):
    hidden = {"thinking_blocks": [{"type": "redacted_thinking", "data": OPAQUE}]}
    deltas = [*map(reasoning, pieces), reasoning("", OPAQUE), hidden, {"content": answer}]
    return b"".join([*map(chat_chunk, deltas), chat_chunk(finish="stop"), DONE])


def whole(thinking, answer):
    message = {"role": "assistant", "content": answer, **reasoning(thinking, OPAQUE)}
    return dump({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})


@every_unit
def test_signed_blocks_are_unchanged_where_reasoning_is_left_out(unit):
    for pieces in cuts(THINKING):
        expected = streamed(pieces, EMAIL_LABEL)
        assert run(SIGNED, CHAT, streamed(pieces, EMAIL), unit=unit) == (expected, "released")
    expected = whole(THINKING, EMAIL_LABEL)
    assert run(SIGNED, CHAT, whole(THINKING, EMAIL), body=True, unit=unit) == (expected, "released")


@every_unit
def test_every_copy_is_redacted_otherwise_and_the_signature_stays(unit):
    assert DEFAULT.scan(OPAQUE)
    left = THINKING.replace(EMAIL, EMAIL_LABEL)
    for pieces in cuts(THINKING):
        output, reason = run(DEFAULT, CHAT, streamed(pieces, "Done."), unit=unit)
        assert (reason, read(CHAT, output).reasoning) == ("released", left)
        assert len(spelled_in(CHAT, output, left)) == 3, pieces
        assert output.count(OPAQUE.encode()) == 3
    output = run(DEFAULT, CHAT, whole(THINKING, "Done."), body=True, unit=unit)
    assert output == (whole(left, "Done."), "released")


@every_unit
def test_a_closing_block_that_repeats_the_reasoning(unit):
    """LiteLLM may send all the text again beside the signature."""

    def events(thinking):
        closing = reasoning(thinking, OPAQUE) | {"reasoning_content": ""}
        deltas = [reasoning(thinking), closing, {"content": "Done."}]
        return b"".join([*map(chat_chunk, deltas), chat_chunk(finish="stop"), DONE])

    assert run(SIGNED, CHAT, events(THINKING), unit=unit) == (events(THINKING), "released")
    output, reason = run(DEFAULT, CHAT, events(THINKING), unit=unit)
    assert (reason, spelled_in(CHAT, output, "jane")) == ("released", [])
