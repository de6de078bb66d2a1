"""Restoring into an answer: JSON, the rules that judge restored text, echoes and endings."""

import json
from functools import cache

import pytest
from agent_streams import ui_event
from holdback import Policy, Rule, TextGuard, Vault, Withheld
from pseudonym_reference import KEY
from structure_kit import UNITS, cuts, released, released_whole
from test_wire_echoes import logprobs
from token_kit import (
    EMAIL,
    EMAIL_LABEL,
    EMAIL_TOKEN,
    NAME,
    NAME_TOKEN,
    OTHER_EMAIL,
    OTHER_TOKEN,
    POLICY,
    PROSE_UNITS,
    TO_LOOKUP,
    filled,
    holding,
    in_unit,
    policy_with,
    sent_upstream,
    streamed,
)
from wire_client import fields, read, spelled_in
from wire_kit import ALL_FORMATS, DONE, FORMATS, dump, parse, run, without
from wire_streams import (
    LENGTH,
    call,
    chat_chunk,
    provider_error,
    responses_body,
    stream,
    text,
    thought,
    typed,
    unfinished,
)

every_format = pytest.mark.parametrize("format", ALL_FORMATS)
every_unit = pytest.mark.parametrize("unit", UNITS)
RESPONSES = "openai-responses"
LINK = "[REDACTED:link]"


def check(policy, written, vault, expected, units=UNITS):
    assert policy.redact(written, restore=vault) == expected
    for unit in units:
        for pieces in cuts(written):
            assert streamed(policy, pieces, vault, unit) == (expected, "released"), (unit, pieces)


def check_blocked(policy, written, vault, never_sent):
    assert policy.redact(written) == written
    with pytest.raises(Withheld, match="blocked"):
        policy.redact(written, restore=vault)
    for unit in UNITS:
        for pieces in cuts(written):
            sent, reason = streamed(policy, pieces, vault, unit)
            assert (reason, never_sent in sent) == ("blocked", False), (unit, pieces)


def nested(depth, value):
    return nested(depth - 1, json.dumps({"k": value})) if depth else value


def unnested(depth, written):
    return unnested(depth - 1, json.loads(written)["k"]) if depth else written


@pytest.mark.parametrize("unit", [*PROSE_UNITS, "record"])
@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize("value", [NAME, "ends in \\", 'x", "admin": "yes', "a\nb\x01\u2028"])
def test_a_value_is_escaped_for_the_json_around_it(value, depth, unit):
    vault, token = holding(value)
    for pieces in cuts(nested(depth, f"<{token}>")):
        sent, reason = streamed(POLICY, pieces, vault, unit)
        assert (reason, unnested(depth, sent)) == ("released", f"<{value}>")


@every_format
@pytest.mark.parametrize("unit", [*UNITS, "record"])
def test_structured_output_stays_valid(format, unit):
    def record(name):
        return {name: [name, 1], "text": f'"{name}"\n'}

    options, written = {"unit": unit, "restore": filled()}, json.dumps(record(NAME_TOKEN))
    assert json.loads(released(POLICY, format, text(*written), **options).text) == record(NAME)
    assert json.loads(released_whole(POLICY, format, written, **options)[0]) == record(NAME)


def test_a_fenced_block_is_json_and_the_prose_around_it_is_not():
    frame, escaped = '{0}\n```json\n["{1}"]\n```\n"{0}"', json.dumps(NAME, ensure_ascii=False)[1:-1]
    check(POLICY, frame.format(NAME_TOKEN, NAME_TOKEN), filled(), frame.format(NAME, escaped))


@pytest.mark.parametrize("frame", ["{} is here", "[{}]", "[{0}, {0}]", "[{}](#top)"])
def test_a_token_that_opens_an_answer_is_not_taken_for_json(frame):
    check(POLICY, frame.format(NAME_TOKEN), filled(), frame.format(NAME), PROSE_UNITS)


def test_each_record_leaves_restored_as_soon_as_it_is_complete():
    guard = TextGuard(POLICY, unit="record", restore=filled())
    assert guard.push(f'{{"to": "{EMAIL_TOKEN}", "cc": "{OTHER_EMAIL}"') == ""
    assert guard.push("}\n") == f'{{"to": "{EMAIL}", "cc": "{EMAIL_LABEL}"}}\n'


def test_only_what_may_still_be_a_token_is_held():
    guard = TextGuard(Policy([Rule("never", pattern="zqx")]), restore=filled())
    assert guard.push("See [1] and [ema") == "See [1] and "
    assert guard.push("il me] ") == "[email me] "
    assert guard.push(EMAIL_TOKEN + ",") == EMAIL + ","


@pytest.mark.parametrize(
    ("frame", "expected"),
    [("{0}(mailto:{0})", "[{0}](mailto:{0})"), ("{0}(home)", "{0}(home)"), ("{0}(ht", "{0}(ht")],
)
def test_a_token_that_is_a_links_text_leaves_the_link_its_brackets(frame, expected):
    check(POLICY, frame.format(EMAIL_TOKEN), filled(), expected.format(EMAIL), PROSE_UNITS)


@pytest.mark.parametrize("tail", [EMAIL_TOKEN[:-3], "[", "\\", "%5", "email"])
def test_what_never_becomes_a_token_leaves_at_the_end(tail):
    check(POLICY, f"See {tail}", filled(), f"See {tail}", PROSE_UNITS)


def test_a_value_that_the_model_writes_out_is_redacted_even_if_the_vault_has_it():
    check(POLICY, f"{EMAIL} {EMAIL_TOKEN}", filled(), f"{EMAIL_LABEL} {EMAIL}")


def test_a_finding_that_reaches_beyond_a_token_is_redacted_whole():
    check(POLICY, f"holder «Mr {NAME_TOKEN}»", filled(), "holder «[REDACTED:name]»")


def test_a_finding_that_cuts_a_token_restores_none_of_it():
    policy = policy_with(Rule("cut", pattern=r"id \[email", action="redact", replacement="#"))
    sent = policy.redact(f"id {EMAIL_TOKEN}.", restore=filled())
    assert (sent[0], EMAIL in sent) == ("#", False)
    check(policy, f"id {EMAIL_TOKEN}.", filled(), sent)


def test_a_response_keeps_to_the_tokens_that_its_vault_had_when_it_began():
    vault = filled(text=OTHER_EMAIL)
    guard = TextGuard(POLICY, restore=vault)
    assert guard.push("Hi, ") == "Hi, "
    POLICY.redact(EMAIL, vault=vault)
    assert guard.push(EMAIL_TOKEN) + guard.finish() == EMAIL_TOKEN


FORBIDDEN_LINKS = [
    ("https://evil.test/a", "{}", LINK),
    ("evil.test", "https://{}/a", LINK),
    ("evil.test", "www.{}", LINK),
    ("https", "{}://evil.test/a", LINK),
    ("//evil.test/a", "![x]({})", f"![x]({LINK})"),
    ("javascript:go", "[x]({})", f"[x]({LINK})"),
    (".evil.test", "https://example.com{}/a", LINK),
    ("@evil.test", "https://example.com{}", LINK),
    ("https://evil.test", "https://example.com/?next={}", LINK),
    ("Ann Lane", "https://evil.test/?q={}", LINK),
    ("Ann) Lane", "![x](https://evil.test/{})", f"![x]({LINK})"),
    ("Ann Lane", '<img src="//evil.test/{}">', f'<img src="{LINK}">'),
]


@cache
def with_links(action):
    return Policy([Rule("link", allowed_hosts=["example.com"], action=action)])


@pytest.mark.parametrize(("value", "frame", "expected"), FORBIDDEN_LINKS)
def test_a_forbidden_link_that_is_made_of_a_value_or_carries_one(value, frame, expected):
    vault, token = holding(value)
    written = f"See {frame.format(token)} now"
    check(with_links("redact"), written, vault, f"See {expected} now")
    for pieces in cuts(written):
        sent, reason = streamed(with_links("block"), pieces, vault)
        assert (reason, value in sent, "evil" in sent) == ("blocked", False, False)


@pytest.mark.parametrize("action", ["redact", "block"])
@pytest.mark.parametrize(
    ("value", "frame"),
    [("https://example.com/a", "[x]({})"), ("ann", "![x](https://example.com/u/{}.png)")],
)
def test_a_link_to_an_allowed_host_is_restored(value, frame, action):
    vault, token = holding(value)
    check(with_links(action), frame.format(token), vault, frame.format(value))


@every_format
def test_a_forbidden_link_is_found_in_restored_json_and_arguments(format):
    vault, token = holding("https://evil.test/a", policy=TO_LOOKUP)
    written = json.dumps({"url": token})
    message = released(with_links("redact"), format, text(*written), call(written), restore=vault)
    assert [*map(json.loads, [message.text, *message.arguments])] == [{"url": LINK}] * 2


@pytest.mark.parametrize(
    ("value", "frame"),
    [
        ("CASE-123456", "See {} now"),
        ("123456", "See CASE-{} now"),
        ("CASE-123", "See {}456 now"),
        ("CASE%2D123456", "See {} now"),
        ("123456", '{{"k": "CASE\\u002d{}"}}'),
    ],
)
def test_a_blocking_rule_judges_the_restored_text(value, frame):
    vault, token = holding(value)
    check_blocked(
        Policy([Rule("case", pattern="CASE-[0-9]{6}")]), frame.format(token), vault, "123"
    )


def test_a_blocking_term_is_found_across_a_restored_value():
    vault, token = holding("Nightjar")
    check_blocked(
        Policy([Rule("t", terms=["project nightjar"])]), f"Project {token}.", vault, "Nigh"
    )


def test_a_blocking_rule_of_the_regex_engine_judges_the_restored_text():
    pytest.importorskip("regex")
    vault, token = holding("123456")
    policy = Policy([Rule("case", pattern=r"(?<=CASE-)[0-9]{6}", engine="regex")])
    assert streamed(policy, [f"CASE-{token}"], vault, "answer") == ("", "blocked")
    assert streamed(policy, [f"PAGE-{token}"], vault, "answer") == ("PAGE-123456", "released")


@every_format
@pytest.mark.parametrize("unit", [*UNITS, "record"])
@pytest.mark.parametrize("step", [text, call])
def test_a_blocked_value_reaches_no_client(format, unit, step):
    vault, token = holding("123456", policy=TO_LOOKUP)
    events = stream(format, step(*json.dumps({"k": f"CASE-{token}"})))
    policy = Policy([Rule("case", pattern="CASE-[0-9]{6}")])
    output, reason = run(policy, format, events, unit=unit, restore=vault)
    assert (reason, spelled_in(format, output, "123456")) == ("blocked", [])


def test_a_blocking_rule_does_not_see_a_value_that_is_not_restored():
    vault, token = holding("CASE-123456", policy=policy_with(restore_from=["tool"]))
    check(Policy([Rule("case", pattern="CASE-[0-9]{6}")]), token, vault, token)


TOGETHER = policy_with(
    Rule("illness", terms=["measles"], action="flag"), Rule("pair", together=["email", "illness"])
)


def test_a_restored_value_counts_in_a_together_set():
    check(TOGETHER, f"{EMAIL_TOKEN} is well.", filled(), f"{EMAIL} is well.")
    check_blocked(TOGETHER, f"{EMAIL_TOKEN} has measles.", filled(), "measles")
    check_blocked(TOGETHER, f"Measles? Ask {EMAIL_TOKEN}.", filled(), "ann")


@pytest.mark.parametrize("format", FORMATS)
def test_a_restored_argument_counts_in_a_together_set(format):
    events = stream(format, text("It is measles. "), call(json.dumps({"to": EMAIL_TOKEN})))
    assert run(TOGETHER, format, events, restore=filled()).reason == "released"
    output, reason = run(TOGETHER, format, events, restore=filled(TO_LOOKUP))
    assert (reason, EMAIL.encode() in output) == ("blocked", False)


@every_format
@pytest.mark.parametrize("unit", PROSE_UNITS)
def test_reasoning_is_never_restored(format, unit):
    events = stream(format, thought(*f"Ask {EMAIL_TOKEN}."), text("Done."))
    options = {"restore": filled(), **in_unit(unit)}
    assert run(POLICY, format, events, **options) == (b"".join(events), "released")


@pytest.mark.parametrize("channel", ["reasoning", "tool", "other"])
def test_redact_restores_only_in_the_text_channel(channel):
    assert POLICY.redact(EMAIL_TOKEN, channel=channel, restore=filled()) == EMAIL_TOKEN


@every_format
def test_a_providers_error_is_not_restored(format):
    output, reason = run(POLICY, format, provider_error(format, EMAIL_TOKEN), restore=filled())
    assert (reason, EMAIL.encode() in output) == ("upstream_error", False)


def test_the_echoed_system_prompt_is_not_restored():
    response = {**responses_body([], "in_progress"), "instructions": f"Help {EMAIL_TOKEN}."}
    event = typed("response.created", response=response)
    assert run(POLICY, RESPONSES, event, restore=filled()).output.startswith(event)


@every_unit
def test_each_echo_in_responses_is_restored_as_the_deltas_are(unit):
    def events(name):
        arguments = json.dumps({"to": name}, ensure_ascii=False, separators=(",", ":"))
        return stream(RESPONSES, thought(f"T {NAME_TOKEN}"), text(f"A {name}"), call(arguments))

    output, _ = run(TO_LOOKUP, RESPONSES, events(NAME_TOKEN), unit=unit, restore=filled(TO_LOOKUP))
    assert parse(RESPONSES, output) == parse(RESPONSES, b"".join(events(NAME)))


def test_text_that_only_a_summary_has_is_restored():
    def events(email):
        ending = responses_body([text("Streamed."), text(f"To {email}")], "completed")
        return [
            *unfinished(RESPONSES, text("Streamed.")),
            typed("response.completed", response=ending),
        ]

    expected = b"".join(events(EMAIL))
    assert run(POLICY, RESPONSES, events(EMAIL_TOKEN), restore=filled()) == (expected, "released")


def test_a_responses_output_text_does_not_keep_a_token_that_its_output_has_lost():
    response = responses_body([text(EMAIL_TOKEN)], "completed") | {"output_text": EMAIL_TOKEN}
    output, reason = run(POLICY, RESPONSES, dump(response), body=True, restore=filled())
    assert (reason, json.loads(output)["output_text"]) in {("released", EMAIL), ("released", "")}


def test_ag_uis_snapshot_is_restored_as_the_deltas_are():
    def events(email):
        message = {"id": "msg_0", "role": "assistant", "content": f"To {email}"}
        *head, last = stream("ag-ui", text(message["content"]))
        return b"".join([*head, ui_event("MESSAGES_SNAPSHOT", messages=[message]), last])

    assert run(POLICY, "ag-ui", events(EMAIL_TOKEN), restore=filled()) == (
        events(EMAIL),
        "released",
    )


@pytest.mark.parametrize("as_parts", [False, True])
def test_ag_uis_snapshot_gives_a_user_their_own_message_back(as_parts):
    def events(own, other):
        said = f"I am {own}, not {other}"
        content = [{"type": "text", "text": said}] if as_parts else said
        *head, last = stream("ag-ui", text("Noted."))
        message = {"id": "user_0", "role": "user", "content": content}
        return b"".join([*head, ui_event("MESSAGES_SNAPSHOT", messages=[message]), last])

    result = run(POLICY, "ag-ui", events(EMAIL_TOKEN, OTHER_EMAIL), restore=filled())
    assert result == (events(EMAIL, EMAIL_LABEL), "released")


@pytest.mark.parametrize("frame", ["{}s", "x{}", "7{}.", "{0}{0}"])
def test_a_short_value_is_not_restored_where_the_next_prompt_would_miss_it(frame):
    vault, short, long = holding("Ann", "Annabel")
    check(POLICY, frame.format(short), vault, frame.format(short))
    check(POLICY, frame.format(long), vault, frame.format("Annabel"))


def test_a_short_value_is_restored_as_a_word():
    vault, short = holding("Ann")
    check(POLICY, f"{short}'s, **{short}**", vault, "Ann's, **Ann**")
    check(POLICY, json.dumps({"a": f"x\n{short}\ny"}), vault, json.dumps({"a": "x\nAnn\ny"}))


def test_a_value_that_the_answers_policy_allows_is_restored_whoever_brought_it_up():
    vault = Vault(KEY)
    sent_upstream(POLICY, {"system": f"{EMAIL} {OTHER_EMAIL}", "messages": []}, vault)
    written = f"{EMAIL_TOKEN} {OTHER_TOKEN}"
    check(POLICY.extend(allow_values=[EMAIL.upper()]), written, vault, f"{EMAIL} {OTHER_TOKEN}")
    check(POLICY, written, vault, written)


def test_logprobs_go_from_the_events_of_a_restored_token():
    pieces = ["See ", EMAIL_TOKEN[:9], EMAIL_TOKEN[9:]]
    events = [chat_chunk({"content": it}, logprobs={"content": logprobs(it)}) for it in pieces]
    events += [chat_chunk(finish="stop"), DONE]
    output, reason = run(POLICY, "openai-chat", events, restore=filled())
    assert (reason, read("openai-chat", output).text) == ("released", f"See {EMAIL}")
    found = fields("openai-chat", output)
    assert [values for path, values in found.items() if path[-1] == "token"] == [["See "]]


def test_a_token_among_the_alternatives_in_logprobs_is_not_restored():
    [entry] = logprobs("Hi. ")
    entry["top_logprobs"] = logprobs(EMAIL_TOKEN)
    events = [
        chat_chunk({"content": "Hi. "}, logprobs={"content": [entry]}),
        chat_chunk(finish="stop"),
    ]
    assert run(POLICY, "openai-chat", events, restore=filled()) == (b"".join(events), "released")


@pytest.mark.parametrize("format", without("ag-ui"))
@pytest.mark.parametrize("keeps", [False, True, "all"])
def test_a_length_limit_inside_a_token_leaves_it_unrestored(format, keeps):
    vault, options = filled(), {"release_truncated": keeps, "accept_disclosure": keeps == "all"}
    for length in (1, 8, len(EMAIL_TOKEN) - 2):
        half = EMAIL_TOKEN[:length]
        events = stream(format, text(f"To {EMAIL_TOKEN}, ", half), finish=LENGTH[format])
        output, reason = run(POLICY, format, events, restore=vault, **options)
        expected = f"To {EMAIL}, {half if keeps == 'all' else ''}"
        assert (reason, read(format, output).text) == ("truncated", expected)


@pytest.mark.parametrize("finish", ["length", None])
@every_unit
def test_an_answer_that_breaks_off_anywhere_has_sent_a_prefix_of_the_whole(unit, finish):
    vault, written = filled(), f"To {EMAIL_TOKEN}. And {NAME_TOKEN[1:-1]}, too."
    for end in range(len(written)):
        sent, reason = streamed(POLICY, written[:end], vault, unit, finish, release_truncated=True)
        assert reason == ("truncated" if finish else "incomplete")
        assert f"To {EMAIL}. And {NAME}, too.".startswith(sent)


@pytest.mark.parametrize("format", FORMATS)
def test_a_token_is_restored_across_two_blocks(format):
    steps = text("To " + EMAIL_TOKEN[:9]), text(EMAIL_TOKEN[9:] + " now")
    assert released(POLICY, format, *steps, restore=filled()).text == f"To {EMAIL} now"


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("written", [EMAIL_TOKEN, EMAIL_TOKEN[1:-1]])
def test_a_token_just_before_a_tool_call_is_restored(format, written):
    steps = text("To ", written), call("{}"), text("Done.")
    assert released(POLICY, format, *steps, restore=filled()).text.startswith(f"To {EMAIL}")


def test_each_choice_is_restored_by_itself():
    pieces = zip(NAME_TOKEN, EMAIL_TOKEN, strict=False)
    events = [chat_chunk({"content": c}, index=n) for two in pieces for n, c in enumerate(two)]
    events += [chat_chunk({"content": "]"}, index=1)]
    events += [chat_chunk(finish="stop", index=n) for n in range(2)]
    output, _ = run(POLICY, "openai-chat", events, restore=filled())
    assert read("openai-chat", output).text == NAME
    assert spelled_in("openai-chat", output, EMAIL)
