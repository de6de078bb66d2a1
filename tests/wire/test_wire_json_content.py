"""An answer is read as its reader decodes it, and one that is JSON stays JSON."""

import json
import random
import re
import string

import pytest
from holdback import Policy, Rule
from shared_data import shared_path
from structure_kit import (
    CARD,
    CARD_LABEL,
    DEFAULT,
    EMAIL,
    EMAIL_LABEL,
    PASSWORD,
    PASSWORD_LABEL,
    UNITS,
    cuts,
    released,
    released_whole,
)
from wire_client import read, spelled_in
from wire_kit import FORMATS, dump, run, sent_so_far
from wire_sdks import read_with_sdk
from wire_streams import call, responses_body, stream, text, thought, unfinished

every_format = pytest.mark.parametrize("format", FORMATS)

DOCUMENTS = {
    rf'{{"v":"card:\n{CARD}"}}': {"v": f"card:\n{CARD_LABEL}"},
    rf'{{"v":"Regards,\n{EMAIL}"}}': {"v": f"Regards,\n{EMAIL_LABEL}"},
    f'{{"card": {CARD}}}': {"card": CARD_LABEL},
    f'{{"a":[1,{CARD},true]}}': {"a": [1, CARD_LABEL, True]},
    r'{"v":"\tjane\u0040acme.io\""}': {"v": f'\t{EMAIL_LABEL}"'},
    rf'{{"v":"\ud83d\ude00{CARD}"}}': {"v": f"😀{CARD_LABEL}"},
    f'{{"{EMAIL}":null}}': {EMAIL_LABEL: None},
    f'{{"password":"{PASSWORD}"}}': {"password": PASSWORD_LABEL},
    json.dumps({"v": json.dumps([f"x\n{EMAIL}"])}): {"v": json.dumps([f"x\n{EMAIL_LABEL}"])},
    json.dumps({"v": f"[{CARD}]"}): {"v": json.dumps([CARD_LABEL])},
    r'{"code":"x\n@pytest.fixture"}': {"code": "x\n@pytest.fixture"},
}


@every_format
@pytest.mark.parametrize("unit", [*UNITS, "record"])
def test_json_content_is_redacted_and_valid_at_every_cut(format, unit):
    for document, expected in DOCUMENTS.items():
        for pieces in cuts(document):
            answer = released(DEFAULT, format, text(*pieces), unit=unit).text
            assert json.loads(answer) == expected, pieces
        assert json.loads(released_whole(DEFAULT, format, document, unit=unit)[0]) == expected


@every_format
def test_json_content_a_byte_at_a_time_and_through_the_sdk(format):
    for document, expected in DOCUMENTS.items():
        events = stream(format, text(document[:13], document[13:]))
        output, _ = run(DEFAULT, format, events, size=1)
        assert output == run(DEFAULT, format, events).output
        assert json.loads(read_with_sdk(format, output).text) == expected


@every_format
def test_reasoning_and_fenced_blocks_stay_json_too(format):
    fenced = 'So:\n```json\n{"card": %s}\n```\n'
    for pieces in cuts(fenced % CARD):
        message = released(DEFAULT, format, thought(*pieces), text(*pieces))
        assert message.reasoning == message.text == fenced % f'"{CARD_LABEL}"', pieces


@every_format
def test_a_later_block_may_start_json(format):
    for unit in UNITS:
        steps = text("Let me look."), call("{}"), text('{"card": ', CARD, "}")
        answer = released(DEFAULT, format, *steps, unit=unit).text
        assert answer == f'Let me look.{{"card": "{CARD_LABEL}"}}', unit


@every_format
def test_a_json_string_streams_before_it_ends(format):
    events = unfinished(format, text('{"v":"One, two; ', "three; ", "four"))
    opening = events[: next(n for n, event in enumerate(events) if b"four" in event) + 1]
    assert read(format, sent_so_far(DEFAULT, format, opening)).text.startswith('{"v":"One, two; ')


@every_format
def test_a_replacement_is_escaped(format):
    replacement = 'a "b"\\\n'
    policy = Policy([Rule("n", pattern="[0-9]{4}", action="redact", replacement=replacement)])
    for pieces in cuts('{"s":"x1234","n":1234}'):
        message = released(policy, format, text(*pieces), call(*pieces))
        expected = {"s": f"x{replacement}", "n": replacement}
        assert json.loads(message.text) == json.loads(*message.arguments) == expected, pieces


@every_format
@pytest.mark.parametrize("unit", UNITS)
def test_a_decoded_finding_blocks_before_any_of_it_leaves(format, unit):
    policy = Policy([Rule("card", pattern=r"\b4[0-9]{15}\b")])
    for pieces in cuts(rf'{{"v":"card:\n{CARD}"}}'):
        output, reason = run(policy, format, stream(format, text(*pieces)), unit=unit)
        assert reason == "blocked", pieces
        assert "4" not in read(format, output).text


@every_format
@pytest.mark.parametrize("unit", UNITS)
def test_a_term_in_markup(format, unit):
    policy = Policy([Rule("name", terms=["Ada Quill"], action="redact", replacement="N")])
    for written in ("_Ada Quill_", "__Ada Quill__", "**Ada** Quill", "Ada&#32;Quill"):
        expected = policy.redact(f"Ask {written}.")
        assert not re.search("Ada|Quill", expected)
        assert released_whole(policy, format, f"Ask {written}.", unit=unit)[0] == expected
        for pieces in cuts(f"Ask {written}."):
            assert released(policy, format, text(*pieces), unit=unit).text == expected, pieces


@pytest.mark.parametrize("is_streamed", [True, False])
@pytest.mark.parametrize("format", ["openai-chat", "openai-responses", "anthropic"])
def test_the_sdks_parse_redacted_structured_output(format, is_streamed):
    httpx2, pydantic = map(pytest.importorskip, ("httpx2", "pydantic"))
    from holdback import Gate
    from holdback.httpx2 import GateTransport
    from structure_kit import body_of_blocks

    class Note(pydantic.BaseModel):
        v: str
        card: str

    document = rf'{{"v":"Regards,\n{EMAIL}","card": {CARD}}}'
    if is_streamed:
        content = b"".join(stream(format, text(*document)))
    elif format == "openai-chat":
        message = {"role": "assistant", "content": document}
        content = dump({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})
    elif format == "openai-responses":
        content = dump(responses_body([text(document)], "completed"))
    else:
        content = body_of_blocks(format, text(document))
    headers = {"content-type": "text/event-stream" if is_streamed else "application/json"}
    upstream = httpx2.MockTransport(
        lambda _: httpx2.Response(200, headers=headers, content=content)
    )
    http = httpx2.Client(transport=GateTransport(Gate(DEFAULT), transport=upstream))
    options = {"api_key": "none", "base_url": "http://127.0.0.1/v1", "http_client": http}
    messages = [{"role": "user", "content": "Hello"}]
    if format == "anthropic":
        api = pytest.importorskip("anthropic").Anthropic(**options).messages
        request = {"messages": messages, "max_tokens": 9, "output_format": Note}
        final, parsed = "get_final_message", lambda message: message.parsed_output
    elif format == "openai-responses":
        api = pytest.importorskip("openai").OpenAI(**options).responses
        request = {"input": messages, "text_format": Note}
        final, parsed = "get_final_response", lambda response: response.output_parsed
    else:
        api = pytest.importorskip("openai").OpenAI(**options).chat.completions
        request = {"messages": messages, "response_format": Note}
        final, parsed = "get_final_completion", lambda answer: answer.choices[0].message.parsed
    with http:
        if is_streamed:
            with api.stream(model="m", **request) as events:
                result = getattr(events, final)()
        else:
            result = api.parse(model="m", **request)
    assert parsed(result) == Note(v=f"Regards,\n{EMAIL_LABEL}", card=CARD_LABEL)


def decoding_cases():
    """Each text with what must go and what must stay. `{{alnum:N}}` is a random run."""

    def run_of(found):
        letters = string.ascii_letters + string.digits
        return "".join(random.Random(found[0]).choices(letters, k=int(found[1])))

    lines = shared_path("cases.jsonl").read_text(encoding="utf-8").splitlines()
    rows = [json.loads(re.sub(r"\{\{alnum:(\d+)\}\}", run_of, line)) for line in lines if line]
    rows = [row for row in rows if row["topic"] == "decoding"]
    assert rows
    return [(row["text"], row["hide"], row["keep"]) for row in rows]


@every_format
@pytest.mark.parametrize("unit", UNITS)
def test_the_shared_decoding_cases_as_answers(format, unit):
    for sample, hide, keep in decoding_cases():
        expected = DEFAULT.redact(sample)
        assert [value for value in hide + keep if value in expected] == keep
        assert released_whole(DEFAULT, format, sample, unit=unit)[0] == expected
        for pieces in cuts(sample):
            assert released(DEFAULT, format, text(*pieces), unit=unit).text == expected, pieces
        output, _ = run(DEFAULT, format, stream(format, thought(*sample), text(*sample)), unit=unit)
        assert not any(spelled_in(format, output, value) for value in hide), sample


@every_format
def test_the_shared_decoding_cases_as_arguments(format):
    for sample, hide, keep in decoding_cases():
        arguments = json.dumps({"v": sample})
        [sent] = released(DEFAULT, format, call(*arguments)).arguments
        assert json.loads(sent) == released_whole(DEFAULT, format, arguments={"v": sample})[1]
        value = json.loads(sent)["v"]
        assert [each for each in hide + keep if each in value] == keep, sample
        if sample.startswith("{"):
            assert json.loads(value).keys() == json.loads(sample).keys()
