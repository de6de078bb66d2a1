"""In shadow mode the last event says how the stream ended, as it does when the gate enforces."""

import pytest
from gate_kit import POLICY, STOP, Script, chat, chunk, on_both_loops, read_events, read_text
from holdback import Done, Gate

ERROR = b'data: {"error": {"message": "Busy"}}\n\n'
CASES = [
    ("released", ["One ", STOP], {}),
    ("truncated", ["One ", Done("length")], {}),
    ("truncated", ["One ", Done("max_tokens")], {}),
    ("refused", ["One ", Done("content_filter")], {}),
    ("incomplete", ["One ", Done("unheard of")], {}),
    ("incomplete", ["One "], {}),
    ("released", ["One "], {"complete_on_exhaustion": True}),
    *(
        (reason, script, {"format": "openai-chat"})
        for reason, script in [
            ("released", chat("One ")),
            ("truncated", chat("One ", finish="length")),
            ("refused", chat("One ", finish="content_filter")),
            ("incomplete", [chunk("One ")]),
            ("upstream_error", [chunk("One "), ERROR]),
            ("invalid_event", [chunk("One "), b"data: {broken\n\n"]),
        ]
    ),
]


@pytest.mark.parametrize(("reason", "script", "options"), CASES)
@on_both_loops
async def test_the_last_event(reason, script, options):
    for shadow in (False, True):
        attempt = Gate(POLICY, shadow=shadow).text(Script(*script), **options)
        *_, text, end = await read_events(attempt)
        assert (text.text, end.kind, end.reason) == ("One ", "end", reason)
        assert attempt.outcome.reason == reason
    plain = Gate(POLICY, shadow=True).text(Script(*script), **options)
    assert await read_text(plain) == ("One ", None)


@on_both_loops
async def test_it_is_the_streams_ending_and_not_the_verdict():
    attempt = Gate(POLICY, shadow=True).text(Script("CASE-123456 ", Done("length")))
    assert ((await read_events(attempt))[-1].reason, attempt.outcome.reason) == (
        "truncated",
        "blocked",
    )
