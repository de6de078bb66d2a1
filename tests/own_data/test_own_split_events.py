"""`split_events` with values, an index and documents."""

from holdback import TextGuard, WireGuard
from test_own_properties import build, cases, every_kind  # noqa: F401  (a fixture)
from wire_client import read
from wire_kit import FORMATS
from wire_streams import stream, text


@every_kind
def test_the_wire_has_at_each_event_what_a_text_guard_has(cases):  # noqa: F811
    changed = 0
    for generator, rules, given in cases(8, actions=("redact",)):
        policy, format, answer = build(given), generator.rng.choice(FORMATS), generator.prose()
        guard, text_guard = WireGuard(policy, format, split_events=True), TextGuard(policy)
        output, expected = b"", ""
        for event in stream(format, text(*generator.cut(answer))):
            output += guard.push(event)
            if piece := "".join(read(format, event).texts):
                expected += text_guard.push(piece)
                assert read(format, output).text == expected, f"{rules=} {format=} {answer=}"
        assert read(format, output + guard.finish()).text == policy.redact(answer)
        changed += policy.redact(answer) != answer
    assert changed > 10
