"""JSON content stays JSON under scanners, replay and shadow mode."""

import asyncio
import json
import re

import pytest
from gate_kit import (
    STOP,
    WHO,
    Script,
    audited,
    chat,
    content,
    payloads,
    read_text,
    read_wire,
    tool_call,
)
from holdback import Gate, Policy, Scanner, Verdict

DEFAULT = Policy.default()
CARD, CARD_LABEL = "4111" + "1" * 12, "[REDACTED:pii.credit_card]"
DOCUMENT = rf'{{"v":"Regards,\njane@acme.io","card": {CARD}}}'
REDACTED = {"v": "Regards,\n[REDACTED:pii.email]", "card": CARD_LABEL}
NEW = 'a "b"\\'


def hiding(pattern, unit):
    async def hide(candidate):
        spans = [(*found.span(), NEW) for found in re.finditer(pattern, candidate.text)]
        return Verdict.redact(spans) if spans else Verdict.allow()

    return Gate(DEFAULT, unit=unit, scanners=[Scanner(hide)])


async def answers(gate, document):
    """As text and on the wire; whole, a character at a time, and in two at each place."""
    halves = ((document[:at], document[at:]) for at in range(1, len(document)))
    for pieces in [(document,), tuple(document), *halves]:
        text, withheld = await read_text(gate.text(Script(*pieces, STOP)))
        assert withheld is None
        yield text
        yield content(await read_wire(gate.wire(Script(*chat(*pieces)), "openai-chat")))


SPANS = {
    "a string": ("Ann", '{"a":"One. Ann! Two.","b":"Ann"}', {"a": f"One. {NEW}! Two.", "b": NEW}),
    "a key": ("Ann", '{"Ann":1}', {NEW: 1}),
    "a number": ("90210", '{"a":"One. Two.",\n"n":90210}', {"a": "One. Two.", "n": NEW}),
    "part of a number": ("902", '{"n":-19021.5}', {"n": f"-1{NEW}1.5"}),
    "a literal": ("true", '{"n":[true]}', {"n": [NEW]}),
    "half an escape": ("nAnn", r'{"a":"Hi,\nAnn."}', None),
    "the start of an escape": (r"Ann\\", r'{"a":"Ann\"s"}', None),
    "punctuation": ('Ann","b', '{"a":"Ann","b":1}', {"a": NEW, NEW: 1}),
    "after a rule's label": (
        "Ann|90210",
        f'{{"c":{CARD},"a":"Ann","n":90210}}',
        {"c": CARD_LABEL, "a": NEW, "n": NEW},
    ),
    "a rule's label": (r"\[RED[^\]]*\]", f'{{"c":{CARD}}}', {"c": NEW}),
}


@pytest.mark.parametrize("unit", ["sentence", "answer", "record"])
@pytest.mark.parametrize(("pattern", "document", "expected"), SPANS.values(), ids=list(SPANS))
def test_a_scanners_spans_keep_json_valid(unit, pattern, document, expected):
    async def main():
        async for answer in answers(hiding(pattern, unit), document):
            value = json.loads(answer)
            assert value == expected if expected else NEW in value["a"]
            assert "Ann" not in answer

    asyncio.run(main())


@pytest.mark.parametrize("unit", ["sentence", "answer", "record"])
def test_a_scanners_span_keeps_json_in_a_string_valid(unit):
    async def main():
        async for answer in answers(hiding("90210", unit), '{"a":"[90210]"}'):
            assert json.loads(answer) == {"a": json.dumps([NEW])}

    asyncio.run(main())


@pytest.mark.parametrize("unit", ["sentence", "answer"])
def test_a_scanners_span_in_prose_is_not_escaped(unit):
    async def main():
        async for answer in answers(hiding("Ann|90210", unit), '"Ann" is at 90210.'):
            assert answer == f'"{NEW}" is at {NEW}.'

    asyncio.run(main())


def test_a_forced_sentence_does_not_break_a_number_or_an_escape():
    document = r'{"a":"é\u00e9\n\"","n":1270210,"b":"\ud83d\ude00Ann"}'

    async def main():
        for length in range(4, 30):
            gate = hiding("7|A", "sentence").derive(max_sentence_chars=length)
            text, _ = await read_text(gate.text(Script(*document, STOP)))
            expected = {"a": 'éé\n"', "n": f"12{NEW}0210", "b": f"😀{NEW}nn"}
            assert json.loads(text) == expected, length

    asyncio.run(main())


@pytest.mark.parametrize("unit", ["sentence", "answer"])
def test_a_scanners_spans_in_tool_arguments(unit):
    source = Script(*chat(tool_call(rf'{{"a":"x\n\u0041nn","n":90210,"c":{CARD}}}')))
    output = asyncio.run(read_wire(hiding("Ann|90210", unit).wire(source, "openai-chat")))
    [call] = payloads(output)[0]["choices"][0]["delta"]["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == {
        "a": f"x\n{NEW}",
        "n": NEW,
        "c": CARD_LABEL,
    }


@pytest.mark.parametrize("unit", ["prefix", "sentence", "answer", "record"])
def test_redacted_json_is_counted_once_and_replayed_as_it_was_sent(unit):
    gate, records = audited(DEFAULT, unit=unit)

    async def main():
        attempt = gate.text(Script(*DOCUMENT, STOP), **WHO)
        text, _ = await read_text(attempt)
        assert json.loads(text) == REDACTED
        assert await gate.replay(attempt.id, **WHO) == text
        attempt = gate.wire(Script(*chat(*DOCUMENT, tool_call(DOCUMENT))), "openai-chat", **WHO)
        output = await read_wire(attempt)
        assert json.loads(content(output)) == REDACTED
        assert await gate.replay(attempt.id, **WHO) == output

    asyncio.run(main())
    once, twice = ({"pii.email": count, "pii.credit_card": count} for count in (1, 2))
    assert [record["findings"] for record in records] == [once, {}, twice, {}]


def test_a_replay_under_a_stricter_policy_stays_json():
    lax = Gate(Policy(packs=["secrets"]))

    async def main():
        attempt = lax.wire(Script(*chat(*DOCUMENT)), "openai-chat", **WHO)
        assert content(await read_wire(attempt)) == DOCUMENT
        return await lax.derive(policy=DEFAULT).replay(attempt.id, **WHO)

    assert json.loads(content(asyncio.run(main()))) == REDACTED


def test_check_keeps_json_valid():
    checked = asyncio.run(hiding("Regards", "answer").check(DOCUMENT))
    assert json.loads(checked) == REDACTED | {"v": f"{NEW},\n[REDACTED:pii.email]"}


def test_shadow_mode_counts_what_decoding_finds():
    gate, records = audited(DEFAULT, shadow=True)
    events = chat(*rf'{{"v":"card:\n{CARD}"}}', tool_call('{"ssn":"536904399"}'))
    assert asyncio.run(read_wire(gate.wire(Script(*events), "openai-chat"))) == b"".join(events)
    assert records[0]["findings"] == {"pii.credit_card": 1, "pii.us_ssn": 1}
