"""`Candidate.tool`."""

import json

import pytest
from gate_kit import POLICY, Script, chat, on_both_loops, read_wire
from holdback import Candidate, Gate
from vault_kit import UNITS, in_unit, watching
from wire_kit import FORMATS
from wire_streams import call, stream, text, thought

SCHEDULES = [
    (unit, when)
    for unit in UNITS
    for when in ("blocking", "parallel", "final")
    if when != "blocking" or unit not in ("prefix", "immediate")
]


@pytest.mark.parametrize(("unit", "when"), SCHEDULES)
@on_both_loops
async def test_each_call_has_its_own_name(unit, when):
    def calling(index, name):
        function = {"name": name, "arguments": json.dumps({"for": name})}
        return {"tool_calls": [{"index": index, "id": f"c{index}", "function": function}]}

    seen = []
    gate = Gate(POLICY, scanners=[watching(seen, when=when)], **in_unit(unit))
    events = chat('{"for": null}\n', calling(0, "send"), calling(1, "find"), finish="tool_calls")
    await read_wire(gate.wire(Script(*events), "openai-chat"))
    named = {(c.tool, json.loads(c.text)["for"]) for c in seen if c.text.rstrip().endswith("}")}
    assert named == {(None, None), ("send", "send"), ("find", "find")}


@pytest.mark.parametrize("format", FORMATS)
@on_both_loops
async def test_in_every_format(format):
    seen = []
    gate = Gate(POLICY, unit="sentence", scanners=[watching(seen)])
    events = stream(format, thought("Hm."), text("Yes."), call('{"q": ', '"x"}'))
    await read_wire(gate.wire(Script(*events), format))
    assert {c.tool for c in seen if '"q"' in c.text} == {"lookup"}
    assert {c.tool for c in seen if c.channel != "tool"} == {None}


def test_a_candidate_for_a_scanners_own_tests():
    assert Candidate("{}", channel="tool", tool="send").tool == "send"
    assert Candidate("Hello.").tool is None
