"""`release_truncated="all"` and `lenient_endings`, in each way into a gate."""

import pytest
from gate_kit import (
    POLICY,
    Script,
    audited,
    chat,
    chunk,
    content,
    deny_on,
    on_both_loops,
    read_text,
    read_wire,
    until,
)
from holdback import Done, Gate, Policy, Scanner, TextGuard, Withheld

ALL = {"release_truncated": "all", "accept_disclosure": True}
DEFAULT = Policy.default()
DONE = b"data: [DONE]\n\n"
every_unit = pytest.mark.parametrize("unit", ["prefix", "sentence", "answer"])


@every_unit
@on_both_loops
async def test_a_one_word_answer_at_its_length_limit(unit):
    for options, expected in [({}, ""), ({"release_truncated": True}, ""), (ALL, "Yes")]:
        gate, records = audited(DEFAULT, unit=unit, **options)
        words = gate.text(Script("Yes", Done("length")), recipient="u")
        assert (await read_text(words))[0] == expected
        events = chat("Yes", finish="length")
        assert (await read_text(gate.text(Script(*events), "openai-chat")))[0] == expected
        assert content(await read_wire(gate.wire(Script(*events), "openai-chat"))) == expected
        assert [record["reason"] for record in records] == ["truncated"] * 3


@every_unit
def test_the_same_in_a_text_guard(unit):
    guard = TextGuard(DEFAULT, unit=unit, **ALL)
    assert (guard.push("Yes"), guard.finish("length"), guard.reason) == ("", "Yes", "truncated")
    guard = TextGuard(DEFAULT, unit=unit, **ALL)
    guard.push("Yes")
    with pytest.raises(Withheld, match="refused"):
        guard.finish("content_filter")


@pytest.mark.parametrize("unit", ["sentence", "answer"])
@on_both_loops
async def test_a_scanner_judges_the_tail_too(unit):
    gate = Gate(DEFAULT, unit=unit, scanners=[Scanner(deny_on("Yes"))], **ALL)
    sent, withheld = await read_text(gate.text(Script("Yes", Done("length"))))
    assert (sent, withheld.reason) == ("", "blocked")


def test_all_needs_accept_disclosure_in_a_derived_gate_too():
    with pytest.raises(ValueError, match="accept_disclosure"):
        Gate(POLICY).derive(release_truncated="all")


@every_unit
@pytest.mark.parametrize("shadow", [False, True])
@on_both_loops
async def test_a_stream_without_a_finish_reason(unit, shadow):
    gate, records = audited(DEFAULT, unit=unit, shadow=shadow, lenient_endings=True)
    assert await read_text(gate.text(Script(chunk("Yes"), DONE), "openai-chat")) == ("Yes", None)
    assert await read_text(gate.text(Script("Yes", Done("")))) == ("Yes", None)
    sent = await read_wire(gate.wire(Script(chunk("Yes")), "openai-chat"))
    assert content(sent) == ("Yes" if shadow else "")
    await read_text(gate.text(Script("Yes")))
    await until(lambda: len(records) == 4)
    assert [record["reason"] for record in records] == ["released"] * 2 + ["incomplete"] * 2
