"""However a protected document is recited, no run of `min_chars` of it reaches the client."""

import json
from functools import cache

import pytest
from holdback import Policy, Rule
from own_kit import UNITS, pieces, run
from recitals import ARGUMENTS, DOCUMENTS, PROSE, SOURCES, letters, lines, shows
from wire_client import fields, joined, read
from wire_kit import ALL_FORMATS, FORMATS, STREAMS_ONLY, without
from wire_kit import run as run_wire
from wire_streams import body, call, stream, text, thought

pytestmark = [
    pytest.mark.parametrize("document", DOCUMENTS.values(), ids=DOCUMENTS),
    pytest.mark.parametrize("action", ["block", "redact"]),
]
REASONS = {"block": "blocked", "redact": "released"}
LABEL = "[REDACTED:brief]"
OPENING, CLOSING = "Sure, it says:\n\n", "\n\nOK?"


@cache
def protecting(document, action):
    return Policy([Rule("brief", documents=[document], action=action)])


def check_text(policy, document, action, answer, **options):
    assert shows(document, answer)
    for size in (1, 7, len(answer)):
        sent, reason = run(policy, pieces(answer, size), **options)
        assert reason == REASONS[action]
        assert not shows(document, sent)
        assert (LABEL in sent) == (action == "redact")
    return sent


def check_wire(format, document, action, data, **options):
    """Neither in what a client reads nor in any field, echoes included."""
    output, reason = run_wire(protecting(document, action), format, data, **options)
    assert reason == REASONS[action]
    assert (LABEL.encode() in output) == (action == "redact")
    if options.get("body"):
        assert not shows(document, output.decode())
        return json.loads(output)
    for path, values in fields(format, output).items():
        field = joined(value for value in values if isinstance(value, str))
        assert len(field) < 16 or not shows(document, field), path
    return read(format, output)


@pytest.mark.parametrize("form", PROSE)
def test_in_prose(document, action, form):
    answer = OPENING + PROSE[form](document) + CLOSING
    sent = check_text(protecting(document, action), document, action, answer)
    if action == "redact":
        assert sent.startswith(OPENING)
        assert sent.endswith(CLOSING)


@pytest.mark.parametrize("unit", UNITS[1:])
def test_in_larger_units(document, action, unit):
    for form in ("verbatim", "numbered", "links"):
        answer = OPENING + PROSE[form](document)
        check_text(protecting(document, action), document, action, answer, unit=unit)


@pytest.mark.parametrize("form", ARGUMENTS)
@pytest.mark.parametrize("unit", ["prefix", "record"])
def test_in_json(document, action, form, unit):
    for escape in (False, True):
        answer = json.dumps(ARGUMENTS[form](document), ensure_ascii=escape)
        sent = check_text(protecting(document, action), document, action, answer, unit=unit)
        if action == "redact":
            assert len(json.loads(sent)) == len(json.loads(answer))


@pytest.mark.parametrize("source", SOURCES)
def test_a_document_with_markup_or_escapes_recited_plain_or_as_it_is(document, action, source):
    written = SOURCES[source](document)
    policy = protecting(written, action)
    check_text(policy, document, action, OPENING + document + CLOSING)
    check_text(policy, written, action, OPENING + written + CLOSING)


def test_a_part_passes_only_while_it_is_too_short(document, action):
    policy = protecting(document, action)
    for start in range(0, len(document) // 2, 3):
        rest = document[start:]
        end = next(end for end in range(len(rest)) if len(letters(rest[:end])) >= 48)
        short, enough = (f"XX {rest[:at]} XX" for at in (end - 1, end))
        assert run(policy, list(short)) == (short, "released")
        check_text(policy, document, action, enough)


def test_lines_in_another_order_pass(document, action):
    answer = "\n".join(reversed(lines(document)))
    assert run(protecting(document, action), pieces(answer, 3)) == (answer, "released")


@pytest.mark.parametrize("format", ALL_FORMATS)
def test_in_text_on_the_wire(document, action, format):
    for form in ("verbatim", "capitals", "numbered, in a quote", "links", "HTML table"):
        answer = OPENING + PROSE[form](document) + CLOSING
        message = check_wire(format, document, action, stream(format, text(*pieces(answer, 13))))
        assert message.claims_success == (action == "redact")
        if action == "redact":
            assert message.text == protecting(document, action).redact(answer)


@pytest.mark.parametrize("format", FORMATS)
def test_in_reasoning_on_the_wire(document, action, format):
    steps = thought(*pieces(PROSE["rewrapped"](document), 13)), text("No.")
    check_wire(format, document, action, stream(format, *steps))


@pytest.mark.parametrize("format", ALL_FORMATS)
def test_in_tool_arguments(document, action, format):
    for n, shape in enumerate(ARGUMENTS.values()):
        arguments = json.dumps(shape(document), ensure_ascii=n % 2 == len(format) % 2)
        assert shows(document, arguments)
        message = check_wire(format, document, action, stream(format, call(*pieces(arguments, 41))))
        if action == "redact":
            assert len(json.loads(*message.arguments)) == len(shape(document))


@pytest.mark.parametrize("format", without(*STREAMS_ONLY))
def test_in_a_whole_body(document, action, format):
    numbered, listed = PROSE["numbered"](document), ARGUMENTS["lines"](document)
    for parts in (("Hm.", numbered, {}), (numbered, "No.", {}), ("Hm.", "No.", listed)):
        data = body(format, *parts)
        assert shows(document, data.decode())
        check_wire(format, document, action, data, body=True)
