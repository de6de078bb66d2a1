"""A field that begins as a copy of another, and goes on alone, meets scanners as any text does."""

import json

import pytest
from gate_kit import Script, on_both_loops, read_wire
from holdback import Gate, Limits, Policy, Rule, Scanner, Verdict

NO_RULES = Policy([])
either_id = pytest.mark.parametrize("ids_change", [False, True], ids=["one id", "changing ids"])


def events(copied, alone, ids_change=False):
    deltas = [{"reasoning_content": piece, "reasoning": piece} for piece in copied]
    deltas += [{"reasoning": piece} for piece in alone]
    return stream_of(deltas, ids_change)


def stream_of(deltas, ids_change=False, **last):
    choices = [{"index": 0, **(d if "delta" in d else {"delta": d})} for d in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": "stop", **last})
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


def both(piece):
    return {"reasoning_content": piece, "reasoning": piece}


def details(piece):
    return {"reasoning_details": [{"type": "reasoning.text", "text": piece}]}


async def hide(candidate):
    at = candidate.text.find("forbidden")
    return Verdict.redact([(at, at + len("forbidden"))]) if at >= 0 else Verdict.allow()


@pytest.mark.parametrize(
    "deltas",
    [
        [both("The for"), {"reasoning_content": "-"}, both("bidden plan.")],
        [
            {"reasoning_content": "The for", **details("The for")},
            {"reasoning": "bidden plan.", **details("bidden plan.")},
        ],
    ],
    ids=["it skips a piece", "it changes its source"],
)
@pytest.mark.parametrize(
    ("unit", "when"), [("sentence", "blocking"), ("answer", "blocking"), ("prefix", "final")]
)
@on_both_loops
async def test_a_copy_that_spells_a_new_text_is_scanned(deltas, unit, when):
    gate = Gate(NO_RULES, unit=unit, scanners=[Scanner(forbid, when=when)])
    assert (await relay(gate, stream_of(deltas)))[1].reason == "blocked"


@pytest.mark.parametrize("unit", ["sentence", "record", "answer"])
@on_both_loops
async def test_an_echo_of_it_does_not_undo_a_redaction(unit):
    pieces = ["The forbidden ", "plan."]
    stream = stream_of(map(both, pieces), message=both("".join(pieces)))
    sent, outcome = await relay(Gate(NO_RULES, unit=unit, scanners=[Scanner(hide)]), stream)
    assert (outcome.reason, b"forbidden" in sent) == ("released", False)


@pytest.mark.parametrize("when", ["blocking", "parallel", "final"])
@on_both_loops
async def test_its_context_does_not_show_a_later_scanner_what_was_redacted(when):
    seen = []

    async def note(candidate):
        seen.append(candidate.text_so_far)
        return Verdict.allow()

    gate = Gate(NO_RULES, unit="sentence", scanners=[Scanner(hide), Scanner(note, when=when)])
    await relay(gate, events(["The forbidden plan. "], ["Next one."]))
    assert "The [REDACTED:hide] plan. Next one." in seen
    assert "forbidden" not in "".join(seen)


@on_both_loops
async def test_a_long_copy_is_not_retained():
    gate = Gate(NO_RULES, authorize=lambda _: True, limits=Limits(max_held_bytes=10_000))
    stream = events(["word " * 100] * 1000, [])
    assert (await relay(gate, stream))[0] == b"".join(stream)


@on_both_loops
async def test_logprobs_ahead_of_their_text_go_with_its_redaction():
    def piece(text, token):
        return {"delta": {"content": text}, "logprobs": {"content": [{"token": token}]}}

    stream = stream_of([piece("Fine. ", "Fine. The forbidden"), piece("The forbidden.", ".")])
    sent, outcome = await relay(Gate(NO_RULES, unit="answer", scanners=[Scanner(hide)]), stream)
    assert (outcome.reason, b"forbidden" in sent) == ("released", False)
