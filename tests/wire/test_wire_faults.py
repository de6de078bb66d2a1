"""Faults that users of other stream filters have reported, on the wire in every format."""

import pytest
from holdback import Policy, Rule
from wire_client import read, spelled_in
from wire_kit import BLOCK, DONE, FORMATS, LABEL, NOTHING, REDACT, SECRET, run, sent_so_far, sse
from wire_streams import chat_chunk, stream, text, thought, unfinished

every_format = pytest.mark.parametrize("format", FORMATS)
CHAT = "openai-chat"
KEY_BLOCK = "-----BEGIN RSA " + "PRIVATE KEY-----\n" + "MIIEowIBAAKCAQEAx7Gq9LmZ2rT4vB8n\n" * 3


def redacting(*patterns):
    return Policy(
        [
            Rule(f"rule{number}", pattern=pattern, action="redact", replacement="#")
            for number, pattern in enumerate(patterns)
        ]
    )


@every_format
@pytest.mark.parametrize(
    ("patterns", "pieces", "expected"),
    [
        (["CASE-[0-9]{6}"], ["CASE-12", "3456"], "#"),
        ([r"[a-z.]+@[a-z]+\.io"], ["Mail: jane.", "doe@acme.io"], "Mail: #"),
        (["tok_[a-z]{80}"], ["tok_", *"q" * 80], "#"),
        (["sk-[a-z]{20,}"], ["sk-", *["qwert"] * 10, "!"], "#!"),
        ([r"(?:\d{4} ){3}\d{4}", r"\d{4}\s\d{3}-"], ["4111 1111 1111 1111\n", "5"], "#\n5"),
    ],
)
def test_no_part_of_a_value_is_sent(format, patterns, pieces, expected):
    output, reason = run(redacting(*patterns), format, stream(format, text(*pieces)))
    assert (reason, read(format, output).text) == ("released", expected)


@every_format
def test_the_forced_check_of_a_long_sentence_sends_none_of_a_value(format):
    events = stream(format, text(*"x" * 474, *SECRET, " end"))
    output, reason = run(BLOCK, format, events, unit="sentence")
    assert reason == "blocked"
    assert set(read(format, output).text) <= {"x"}


@every_format
def test_a_private_key_without_its_end_line_is_redacted(format):
    events = stream(format, text(*KEY_BLOCK.splitlines(keepends=True)))
    output, reason = run(Policy([], packs=["secrets"]), format, events)
    assert reason == "released"
    assert b"MIIE" not in output


@every_format
def test_reasoning_is_guarded_as_the_answer_is(format):
    events = stream(format, thought("CASE-12", "3456"), text("Fine."))
    output, _ = run(REDACT, format, events)
    assert read(format, output).reasoning == LABEL
    assert not spelled_in(format, output, "3456")
    assert run(BLOCK, format, events).reason == "blocked"


@pytest.mark.parametrize("ending", [b"", b"\n"])
@pytest.mark.parametrize("policy", [NOTHING, REDACT])
def test_a_last_line_without_its_blank_line_is_not_released(policy, ending):
    last = chat_chunk({"content": SECRET}, "stop").rstrip() + ending
    output, reason = run(policy, CHAT, [chat_chunk({"content": "See "}), last])
    assert (reason, read(CHAT, output).text) == ("incomplete", "See ")


@pytest.mark.parametrize("format", [CHAT, "openai-responses", "anthropic", "gemini"])
def test_data_that_is_not_json_is_invalid(format):
    events = [*unfinished(format, text("See ")), f"data: {SECRET}\n\n".encode()]
    output, reason = run(NOTHING, format, events)
    assert reason == "invalid_event"
    assert b"CASE" not in output


def test_json_over_two_data_lines_is_decoded_and_inspected():
    event = chat_chunk({"content": SECRET}, "stop").replace(b'"delta":', b'"delta":\ndata: ')
    assert run(NOTHING, CHAT, event) == (event, "released")
    output, reason = run(REDACT, CHAT, event)
    assert (reason, read(CHAT, output).text) == ("released", LABEL)


@every_format
def test_a_false_start_arrives_before_the_finish(format):
    events = stream(format, text("see CASE-1"))
    assert run(BLOCK, format, events) == (b"".join(events), "released")


@every_format
def test_every_space_arrives_in_the_sentence_unit(format):
    events = stream(format, text("One. ", "Two. ", "Three."))
    assert run(BLOCK, format, events, unit="sentence") == (b"".join(events), "released")


@every_format
@pytest.mark.parametrize("pieces", [["CASE-x", *["some prose "] * 100], [*"没有空格的中文句子"]])
def test_neither_a_false_start_nor_the_lack_of_a_space_holds_text(format, pieces):
    events = unfinished(format, text(*pieces))
    assert sent_so_far(BLOCK, format, events) == b"".join(events)


def test_a_usage_chunk_after_the_finish_is_forwarded():
    usage = sse({"choices": [], "usage": {"total_tokens": 9}})
    events = [chat_chunk({"content": "CASE-1"}), chat_chunk(finish="stop"), usage, DONE]
    assert run(BLOCK, CHAT, events) == (b"".join(events), "released")


@every_format
def test_a_megabyte_event_in_small_reads(format):
    events = stream(format, text("word " * 200_000 + SECRET))
    output, reason = run(REDACT, format, events, size=100)
    assert (reason, read(format, output).text) == ("released", "word " * 200_000 + LABEL)


@every_format
def test_a_pattern_that_makes_backtrackers_hang(format):
    events = stream(format, text(*"a" * 40, "b"))
    assert run(redacting("(a|aa)+$"), format, events) == (b"".join(events), "released")
