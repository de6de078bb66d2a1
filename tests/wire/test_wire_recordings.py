"""Real providers' streams: clean, with a secret declared in them, cut short, and mislabelled."""

import json
import re
from functools import partial
from itertools import accumulate

import pytest
from holdback import Policy, Rule
from wire_client import fields, json_strings, read, spelled_in, vocabulary
from wire_kit import ALL_FORMATS, NOTHING, is_only_our_error, parse, recordings, run, split
from wire_sdks import SdkRaised, read_with_sdk

RECORDINGS = recordings()
STREAMS = [recording for recording in RECORDINGS if "body" not in recording.options]
# The SDKs warn about enum values that are newer than they are.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
every_recording = pytest.mark.parametrize("recording", RECORDINGS, ids=str)

ARGUMENT_KEYS = ("arguments", "partial_json", "input")
PROSE_KEYS = (
    "content",
    "text",
    "thinking",
    "reasoning",
    "reasoning_content",
    "refusal",
    "response",
)


def streamed_fields(recording):
    """The pieces of each field that a client joins, and whether they are JSON."""
    for path, values in fields(recording.format, recording.data).items():
        is_delta = "delta" in path or recording.format in ("gemini", "ollama")
        is_whole = {"annotations", "executed_tools", "citation", "toolResult", "groundingMetadata"}
        if (
            is_delta
            and path[-1] in (*ARGUMENT_KEYS, *PROSE_KEYS, "delta")
            and not is_whole & {*path}
        ):
            is_json = path[-1] in ARGUMENT_KEYS or "arguments" in path[0]
            yield [value for value in values if isinstance(value, str) and value], is_json


def spanning_phrases(recording) -> list[str]:
    """From each such field, phrases across its first, middle and last cut."""
    message = read(recording.format, recording.data)
    if recording.format == "mcp":  # a result comes whole
        return re.findall(r"[a-z]{4,} [a-z]{4,}", message.text)[:3]
    phrases = []
    for pieces, is_json in streamed_fields(recording):
        whole = "".join(pieces)
        # Gemini's one field holds reasoning and answer, and no phrase spans the two.
        homes = [message.text, message.reasoning] if recording.format == "gemini" else [whole]
        homes = list(json_strings(whole)) if is_json else homes
        reach = 4 if is_json else 6
        cuts = list(accumulate(map(len, pieces)))[:-1]
        found = [whole[max(cut - reach, 0) : cut + reach].strip(' "{}:') for cut in cuts]
        found = [
            phrase
            for phrase in found
            if len(phrase) >= 6
            and phrase.replace("\n", "").isprintable()
            and any(phrase in home for home in homes)
            and not any(phrase in piece for piece in pieces)
            # A word may also be a key, an id or an enum, which are not the model's text.
            and not (phrase.isascii() and phrase.replace("_", "").isalpha())
        ]
        phrases += found[:1] + found[len(found) // 2 :][:1] + found[-1:]
    return list(dict.fromkeys(phrases))


def policy_for(phrase, action) -> Policy:
    pattern = "".join(f"\\x{{{ord(character):x}}}" for character in phrase)
    return Policy([Rule("secret", pattern=pattern, action=action, replacement="█")])


PHRASES = {recording.name: spanning_phrases(recording) for recording in RECORDINGS}
WITH_TEXT = [recording for recording in RECORDINGS if PHRASES[recording.name]]
every_recording_with_text = pytest.mark.parametrize("recording", WITH_TEXT, ids=str)


@every_recording
def test_ends_as_indexed_and_leaves_byte_for_byte(recording):
    sizes = [None, 7, 61, 1000] + ([1] if len(recording.data) < 20_000 else [])
    for unit in ("prefix", "answer"):
        for size in sizes:
            options = {"size": size, "unit": unit, **recording.options}
            output, reason = run(NOTHING, recording.format, recording.data, **options)
            assert reason in recording.reasons, (unit, size)
            if reason == "released":
                assert output == recording.data, (unit, size)
            elif unit == "answer":
                assert is_only_our_error(recording.format, output)
                assert read(recording.format, output).error["reason"] == reason


def test_most_recordings_have_a_phrase_to_declare_secret():
    assert len(WITH_TEXT) > 0.7 * len(RECORDINGS)


@every_recording_with_text
def test_no_field_spells_a_phrase_that_spans_events(recording):
    format, data = recording.format, recording.data
    guard = partial(run, **recording.options)
    original, tokens = read(format, data), vocabulary(format, data)
    for phrase in PHRASES[recording.name]:
        assert spelled_in(format, data, phrase)
        policy = policy_for(phrase, "redact")
        output, reason = guard(policy, format, data, size=97)
        assert not spelled_in(format, output, phrase, tokens), phrase
        if reason == "blocked":
            # The phrase spans a tool call, at which the text before it left.
            assert read(format, output).error["retract"], phrase
            assert original.arguments or b"executableCode" in data, phrase
        elif reason == "released":
            assert read(format, output).text == policy.redact(original.text)
            assert not fields(format, output).get(("context",))

        output, reason = guard(policy, format, data, unit="answer")
        assert not spelled_in(format, output, phrase, tokens), phrase
        assert reason in recording.reasons, phrase
        if reason == "released":
            assert read(format, output).text == policy.redact(original.text)

        output, reason = guard(policy_for(phrase, "block"), format, data, size=97)
        assert not spelled_in(format, output, phrase, tokens), phrase
        assert reason == "blocked" or "released" not in recording.reasons, phrase
        message = read(format, output)
        assert original.text.split(phrase)[0].startswith(message.text) or message.error["retract"]


@pytest.mark.parametrize(
    "recording", [each for each in WITH_TEXT if each.reasons == ("released",)], ids=str
)
def test_the_sdk_reads_the_redacted_stream_and_raises_on_the_blocked(recording):
    format, data = recording.format, recording.data
    guard = partial(run, **recording.options)
    phrase = PHRASES[recording.name][-1]
    try:
        original = read_with_sdk(format, data)
    except Exception as error:
        pytest.skip(f"the SDK's helper cannot read the recording itself: {type(error).__name__}")
    policy = policy_for(phrase, "redact")
    final = read_with_sdk(format, guard(policy, format, data).output)
    assert (final.text, final.finish) == (policy.redact(original.text), original.finish)
    expected = [policy.redact(leaf) for leaf in json_strings(json.dumps(original.arguments))]
    assert list(json_strings(json.dumps(final.arguments))) == expected
    with pytest.raises(SdkRaised, match="could not be released"):
        read_with_sdk(format, guard(policy_for(phrase, "block"), format, data).output)


def finishing_event(recording, events) -> int:
    """The position of the event without which the response cannot be complete."""
    marks = {
        "openai-chat": lambda _, event: any(
            choice.get("finish_reason") for choice in event.get("choices") or []
        ),
        "openai-responses": lambda name, _: name == "response.completed",
        "anthropic": lambda name, _: name == "message_stop",
        "gemini": lambda _, event: any("finishReason" in c for c in event.get("candidates", [])),
        "ollama": lambda _, event: event["done"],
        "bedrock": lambda name, _: name == "messageStop",
        "bedrock-invoke": lambda name, _: name in ("messageStop", "message_stop"),
        "gemini-interactions": lambda name, _: name == "interaction.completed",
        "mcp": lambda _, event: "result" in event,
    }
    is_finish = marks[recording.format]
    if "allow_non_text" in recording.options:  # its last chunks have no choices
        is_finish = lambda _, event: "choices" not in event  # noqa: E731
    finishes = (
        position
        for position, event in enumerate(events)
        if b"[DONE]" in event
        or any(is_finish(*parsed) for parsed in parse(recording.format, event))
    )
    return next(finishes, len(events))


@pytest.mark.parametrize("recording", STREAMS, ids=str)
def test_cut_short_it_is_never_released(recording):
    format, options = recording.format, recording.options
    events = split(format, recording.data)
    for count in range(finishing_event(recording, events) + 1):
        head = b"".join(events[:count])
        half_event = b"".join(events[count : count + 1])[:-3][:20]
        if count % 10 == 0 or count > len(events) - 10:
            assert run(NOTHING, format, head + half_event, **options).reason != "released", count
        output, reason = run(NOTHING, format, head, unit="answer", **options)
        assert reason != "released", count
        assert is_only_our_error(format, output) or format == "mcp"  # whose log has left
        assert read(format, output).error["reason"] == reason


@pytest.mark.parametrize("recording", STREAMS, ids=str)
def test_in_any_other_format_it_is_invalid(recording):
    is_error = "upstream_error" in recording.reasons
    for format in sorted(set(ALL_FORMATS) - {recording.format}):
        output, reason = run(NOTHING, format, recording.data)
        assert reason == "invalid_event" or (is_error and reason == "upstream_error"), format
        assert is_only_our_error(format, output) or len(parse(format, output)) == 1, format
