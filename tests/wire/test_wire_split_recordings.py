"""`split_events` on real streams: the same message, and little more held than of plain text."""

from collections import Counter
from functools import partial
from itertools import groupby

import pytest
from holdback import Policy, TextGuard, WireGuard
from test_wire_recordings import PHRASES, STREAMS, policy_for
from wire_client import fields, joined, read, spelled_in, vocabulary
from wire_kit import parse, run, split
from wire_sdks import SdkRaised, assembled_by_sdk, read_with_sdk

DEFAULT = Policy.default()
RELEASED = [recording for recording in STREAMS if recording.reasons == ("released",)]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# What says whose text an event has, or is padding. No client adds these up.
LABELS = {"type", "event_type", "index", "contentBlockIndex", "thought", "item_id", "output_index"}
LABELS |= {"content_index", "summary_index", "id", "responseId", "object", "model", "modelVersion"}
LABELS |= {"created", "created_at", "createTime", "system_fingerprint", "service_tier", "provider"}
LABELS |= {"obfuscation", "p", "done", "<key>", "sequence_number"}


def policies_for(recording):
    """One that finds little, and one for each phrase that spans events."""
    return [DEFAULT, *(policy_for(phrase, "redact") for phrase in PHRASES[recording.name])]


def outputs(policy, recording):
    """Without splitting and with it."""
    events = split(recording.format, recording.data)
    guard = partial(run, policy, recording.format, events, **recording.options)
    whole, parted = guard(), guard(split_events=True)
    assert parted.reason == whole.reason
    return whole.output, parted.output


def added_up(format, data):
    """Each field's strings joined, and its other values one by one. Labels may repeat."""
    found = {}
    for path, values in fields(format, data).items():
        if path[-1] in LABELS or (path[-1] == "role" and format != "openai-chat"):
            if path[-1] not in ("<key>", "sequence_number"):
                found[path] = [value for value, _ in groupby(values)]
        elif strings := joined(value for value in values if isinstance(value, str)):
            found[path] = strings
        elif others := [value for value in values if value != ""]:
            found[path] = others
    return found


@pytest.mark.parametrize("recording", STREAMS, ids=str)
def test_every_field_arrives_once_and_none_spells_a_planted_value(recording):
    format, tokens = recording.format, vocabulary(recording.format, recording.data)
    phrases = [None, *PHRASES[recording.name]]
    for policy, phrase in zip(policies_for(recording), phrases, strict=True):
        whole, parted = outputs(policy, recording)
        assert not (phrase and spelled_in(format, parted, phrase, tokens)), phrase
        if read(format, whole).error:
            assert read(format, parted).text.startswith(read(format, whole).text), phrase
        else:
            assert added_up(format, parted) == added_up(format, whole), phrase


@pytest.mark.parametrize("recording", RELEASED, ids=str)
def test_the_sdk_assembles_the_same_message(recording):
    format, policies = recording.format, policies_for(recording)
    try:
        assembled_by_sdk(format, recording.data)
    except Exception as error:
        pytest.skip(f"the SDK's helper cannot read the recording itself: {type(error).__name__}")
    for policy in [DEFAULT, *policies[1:][-1:]]:
        whole, parted = outputs(policy, recording)
        assert parted == whole or assembled_by_sdk(format, parted) == assembled_by_sdk(
            format, whole
        )
    for phrase in PHRASES[recording.name][:1]:
        with pytest.raises(SdkRaised, match="could not be released"):
            read_with_sdk(format, outputs(policy_for(phrase, "block"), recording)[1])


def test_responses_stay_numbered_in_their_order():
    renumbered = 0
    for recording in (it for it in RELEASED if it.format == "openai-responses"):
        whole, parted = (
            [event.get("sequence_number") for _, event in parse(recording.format, output)]
            for output in outputs(DEFAULT, recording)
        )
        if whole == [*range(len(whole))]:
            assert parted == [*range(len(parted))], recording.name
            renumbered += parted != whole
    assert renumbered > 10


def held_after_each_event(recording):
    """The characters that wait after each event with text, summed, in three kinds of guard."""
    format, held, sent = recording.format, Counter(), Counter()
    guards = {
        name: WireGuard(DEFAULT, format, split_events=name == "split", **recording.options)
        for name in ("whole", "split")
    }
    text_guard, last_kind, arrived = TextGuard(DEFAULT), None, 0
    for event in split(format, recording.data):
        for name, guard in guards.items():
            message = read(format, guard.push(event))
            sent[name] += len(message.reasoning + message.text)
        message = read(format, event)
        for kind, piece in enumerate([message.reasoning, message.text]):
            if piece and kind != last_kind:
                sent["text"] += len(text_guard.finish())
                text_guard, last_kind = TextGuard(DEFAULT), kind
            arrived += len(piece)
            sent["text"] += len(text_guard.push(piece))
        if message.reasoning or message.text:
            held.update({name: arrived - sent[name] for name in (*guards, "text")})
    return held


def is_clean(recording):
    """A redaction changes lengths, which are then no measure of what waits."""
    return run(DEFAULT, recording.format, recording.data, **recording.options)[0] == recording.data


@pytest.mark.parametrize("format", sorted({it.format for it in RELEASED} - {"mcp"}))
def test_little_more_is_held_than_of_plain_text(format):
    own = [it for it in RELEASED if it.format == format and is_clean(it)]
    held = sum(map(held_after_each_event, own), Counter())
    assert 0 < held["split"] <= 1.2 * held["text"] < held["whole"], held
