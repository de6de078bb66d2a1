"""`split_events` with a vault: no start ends inside a token, or has a value where it must not."""

import json

import pytest
from holdback import Limits, _core
from request_shapes import shape_of
from test_pseudonym_properties import exchanges
from test_wire_properties import cut
from token_kit import in_unit
from wire_client import read
from wire_kit import FORMATS, parse
from wire_streams import call, stream, text, thought


@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_the_client_gets_each_value_back_in_place(format, gated):
    split = 0
    for unit in ("prefix", "sentence", "record", "immediate"):
        for it in exchanges(6, shape_of(format), format, unit, gated):
            rng, reasoning = it.rng, it.prose(unit)
            written, read_answer, expected = it.answer(unit)
            arguments, expected_arguments = it.arguments(unit, format)
            steps = [thought(*cut(rng, reasoning)), text(*cut(rng, written))]
            events = stream(format, *steps, call(*cut(rng, it.as_json(arguments))))
            settings = {"limits": Limits(), "split_events": True, **in_unit(unit)}
            options = _core.Options(it.policy._compiled, **settings)
            session = _core.Session(options, format, wire=True, gated=gated, vault=it.vault)
            output = b""
            for event in [*events, None]:
                output += session.push(event) if event else session.finish()
                for pending in iter(session.next_pending, None):
                    output += session.commit(pending.number)
            message = read(format, output)
            assert (session.reason, read_answer(message.text)) == ("released", expected), steps
            assert message.reasoning == it.reference.redacted(reasoning), steps
            assert json.loads(*message.arguments) == expected_arguments, steps
            split += len(parse(format, output)) > len(parse(format, b"".join(events)))
    assert split > 8
