"""Streams that the fuzz targets in rust/fuzz found a fault with."""

import pytest
from wire_client import read
from wire_kit import BLOCK, LABEL, NOTHING, REDACT, run
from wire_streams import typed

RESPONSES = "openai-responses"
COMPLETED = typed("response.completed", response={"status": "completed"})
PART = {"type": "output_text", "text": "!"}


@pytest.mark.parametrize(
    "snapshot",
    [
        typed("response.content_part.added", part=PART),
        typed("response.output_item.added", item={"type": "message", "content": [PART]}),
        typed("response.output_text.unheard_of", text="!"),
    ],
    ids=["part", "item", "unknown"],
)
def test_a_snapshot_between_two_deltas_does_not_part_them(snapshot):
    first, second = (typed("response.output_text.delta", delta=d) for d in ("CASE-12", "3456"))
    events = [first, snapshot, second, COMPLETED]
    assert run(NOTHING, RESPONSES, events) == (b"".join(events), "released")
    assert read(RESPONSES, run(REDACT, RESPONSES, events).output).text == LABEL
    assert run(BLOCK, RESPONSES, events).reason == "blocked"


def test_a_call_announced_again_between_two_deltas_does_not_part_them():
    name = "response.function_call_arguments.delta"
    first, second = (typed(name, output_index=0, delta=d) for d in ('["CASE-12', '3456"]'))
    item = {"type": "function_call"}
    again = typed("response.output_item.added", output_index=0, item={**item, "arguments": "x"})
    done = typed("response.output_item.done", output_index=0, item=item)
    output, _ = run(REDACT, RESPONSES, [first, again, second, done, COMPLETED])
    assert read(RESPONSES, output).arguments == [f'["{LABEL}"]']


def test_the_text_that_a_part_opens_with_is_joined_to_its_deltas():
    opening = typed("response.content_part.added", part={**PART, "text": "CASE-12"})
    events = [opening, typed("response.output_text.delta", delta="3456"), COMPLETED]
    assert run(BLOCK, RESPONSES, events).reason == "blocked"


def test_a_part_that_opens_twice_in_one_shape_is_not_continued():
    first, again = (
        typed("response.content_part.added", part={**PART, "text": text})
        for text in ("CASE-12", "!")
    )
    rest = typed("response.output_text.delta", delta="3456")
    events = [typed("response.created", response={}), first, again, rest, COMPLETED]
    assert run(BLOCK, RESPONSES, events).reason == "blocked"
