"""A field that begins as a copy of another, and goes on alone, meets scanners as any text does."""

import json

import pytest
from gate_kit import Script, on_both_loops, read_wire
from holdback import Gate, Policy, Rule, Scanner, Verdict

NO_RULES = Policy([])
either_id = pytest.mark.parametrize("ids_change", [False, True], ids=["one id", "changing ids"])


def events(copied, alone, ids_change=False):
    deltas = [{"reasoning_content": piece, "reasoning": piece} for piece in copied]
    deltas += [{"reasoning": piece} for piece in alone]
    choices = [{"index": 0, "delta": delta} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": "stop"})
    chunks = [
        {"id": f"c{number * ids_change}", "choices": [choice]}
        for number, choice in enumerate(choices)
    ]
    return [*(f"data: {json.dumps(chunk)}\n\n".encode() for chunk in chunks), b"data: [DONE]\n\n"]


async def relay(gate, stream):
    attempt = gate.wire(Script(*stream), "openai-chat")
    return await read_wire(attempt), attempt.outcome


async def forbid(candidate):
    return Verdict.deny() if "forbidden" in candidate.text_so_far else Verdict.allow()


@either_id
@pytest.mark.parametrize(
    ("copied", "alone"),
    [
        (["Hm. "], ["The ", "for", "bid", "den ", "plan."]),
        (["Hm. ", "The ", "for"], ["bid", "den ", "plan."]),
    ],
    ids=["after the copy", "across its end"],
)
@pytest.mark.parametrize(
    ("unit", "when"),
    [
        ("sentence", "blocking"),
        ("record", "blocking"),
        ("answer", "blocking"),
        ("prefix", "parallel"),
        ("prefix", "final"),
        ("sentence", "final"),
    ],
)
@on_both_loops
async def test_a_scanner_denies_it(unit, when, copied, alone, ids_change):
    gate = Gate(NO_RULES, unit=unit, scanners=[Scanner(forbid, when=when)])
    sent, outcome = await relay(gate, events(copied, alone, ids_change))
    assert outcome.reason == "blocked"
    assert when != "blocking" or b'"bid"' not in sent


@either_id
@on_both_loops
async def test_a_scanner_gets_sentences_and_each_only_once(ids_change):
    seen = []

    async def note(candidate):
        seen.append((candidate.text, candidate.text_so_far))
        return Verdict.allow()

    stream = events(["Hm", ". "], ["The ", "for", "bid", "den ", "plan. ", "Go."], ids_change)
    sent, _ = await relay(Gate(NO_RULES, unit="sentence", scanners=[Scanner(note)]), stream)
    assert sent == b"".join(stream)
    assert [text for text, _ in seen] == ["Hm. ", "The forbidden plan. ", "Go."]
    assert seen[-1][1] == "Hm. The forbidden plan. Go."


@on_both_loops
async def test_its_findings_count_once_and_complete_a_set():
    rules = [Rule(name, terms=[name], action="flag") for name in ("salary", "merger")]
    stream = events(["The salary"], [" and the ", "mer", "ger."])
    _, outcome = await relay(Gate(Policy(rules)), stream)
    assert (outcome.reason, outcome.findings) == ("released", {"salary": 1, "merger": 1})
    both = Policy([*rules, Rule("both", together=["salary", "merger"])])
    assert (await relay(Gate(both), stream))[1].reason == "blocked"
