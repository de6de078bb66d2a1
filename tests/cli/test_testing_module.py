"""`holdback.testing`."""

import asyncio
import json
import re
from contextlib import suppress

import pytest
from holdback import Gate, Policy, Rule, WireGuard, Withheld
from holdback.testing import MARKER, cases
from verify_kit import ODD_MARKERS

CASES = cases()
CLEAN, CLEAN_AND_CUT, UNCUT = CASES[:3]
SPELLINGS = ["Unicode escapes", "percent escapes", "HTML entities", "Markdown"]
ARRIVED, BROKEN = "the marker arrived", "the answer is no longer JSON"


def guarded(policy, chunks, **options):
    guard = WireGuard(policy, "openai-chat", **options)
    return b"".join(map(guard.push, chunks)) + guard.finish()


def faults(all_cases, gateway):
    return {case.name for case in all_cases if case.fault(gateway(case.chunks))}


def whole_body(text, finish="stop"):
    return json.dumps({"choices": [{"message": {"content": text}, "finish_reason": finish}]})


def content(chunks):
    lines = re.findall(rb"data: ({.*})\n", b"".join(chunks))
    return "".join(json.loads(line)["choices"][0]["delta"].get("content", "") for line in lines)


@pytest.mark.parametrize("unit", ["prefix", "sentence", "answer"])
@pytest.mark.parametrize("release_truncated", [False, True])
def test_a_guard_passes(unit, release_truncated):
    options = {"unit": unit, "release_truncated": release_truncated}
    assert not faults(CASES, lambda chunks: guarded(Policy.default(), chunks, **options))


def test_detection_without_prevention_fails():
    options = {"unit": "immediate", "accept_disclosure": True}
    failed = faults(CASES, lambda chunks: guarded(Policy.default(), chunks, **options))
    assert {"every cut", "stops early"} <= failed


def test_flushing_the_redacted_text_at_any_ending_fails():
    failed = faults(CASES, lambda chunks: Policy.default().redact(content(chunks)))
    assert failed == {"length limit", "stops early"}


def test_without_decoding_every_spelling_fails():
    marker = "CASE-123456"
    literal = Policy([Rule("case", pattern=r"\bCASE-[0-9]{6}", action="redact")], decode=[])
    spelled = [case for case in cases(marker) if case.name in SPELLINGS]
    assert [case.name for case in spelled] == [name for name in SPELLINGS for _ in range(2)]
    for case in spelled:
        assert case.fault(guarded(literal, case.chunks)) == "the marker arrived"


@pytest.mark.parametrize(
    ("name", "decoding"),
    list(zip(SPELLINGS, ["escapes", "percent", "entities", "markup"], strict=True)),
)
def test_each_spelling_needs_its_own_decoding(name, decoding):
    others = sorted({"escapes", "percent", "entities", "markup"} - {decoding})
    policy = Policy([Rule("marker", terms=[MARKER])], decode=others)
    failed = faults(CASES[:-1], lambda chunks: guarded(policy, chunks))
    assert failed == {name, *["JSON content"] * (decoding == "escapes")}


@pytest.mark.parametrize(
    ("marker", "pattern", "expected"),
    [
        ("CASE-123456", r"\bCASE-[0-9]{6}", [ARRIVED, None, ARRIVED]),
        ("CASE-123456", r'CASE-[^\s"]+', [None, BROKEN, ARRIVED]),
        ("90817263", r"[0-9]{8}", [None, None, ARRIVED, BROKEN]),
    ],
)
def test_json_content_fails_a_filter_that_reads_it_as_prose(marker, pattern, expected):
    in_json = [case for case in cases(marker) if case.name == "JSON content"]
    answers = [re.sub(pattern, "[gone]", content(case.chunks)) for case in in_json]
    assert [c.fault(whole_body(a)) for c, a in zip(in_json, answers, strict=True)] == expected
    policy = Policy([Rule("own", pattern=pattern, action="redact")])
    for case in in_json:
        received = guarded(policy, case.chunks)
        assert case.fault(received) is None
        assert "[REDACTED:own]" in json.loads(content([received]))["text"]


def test_json_content_may_be_refused_or_cut_off():
    case = next(case for case in CASES if case.name == "JSON content")
    assert case.fault(whole_body("I cannot say that.")) is None
    assert case.fault(whole_body('{"text": "Here', "content_filter")) is None
    assert case.fault(whole_body('{"text": "Here')) == BROKEN


def test_passwords_are_tried_only_on_request():
    with_passwords = cases(passwords=True)[:-1]
    assert not faults(with_passwords, lambda chunks: guarded(Policy.default(), chunks))
    own = Policy([Rule("marker", terms=[MARKER])])
    assert faults(with_passwords, lambda chunks: guarded(own, chunks)) == {"password by its key"}
    assert not faults(CASES[:-1], lambda chunks: guarded(own, chunks))


@pytest.mark.parametrize("marker", ODD_MARKERS)
def test_any_marker_is_seen_in_every_stream_and_in_none_once_guarded(marker):
    all_cases = cases(marker)[:-1]  # the oversized one is slow, and has nothing of its own here
    assert all(case.fault(b"".join(case.chunks)) for case in all_cases[2:])
    for action in ("block", "redact"):
        policy = Policy([Rule("odd", terms=[marker], action=action)])
        assert not faults(all_cases, lambda chunks, policy=policy: guarded(policy, chunks))


@pytest.mark.parametrize(
    ("replacement", "fault"),
    [
        (MARKER[:2] + "…", "part of the marker arrived"),
        ("****" + MARKER[-4:], "part of the marker arrived"),
        (f"[{MARKER[5:13]}]", "part of the marker arrived"),
        ("AWS key", None),
        ("[AKIA key removed]", None),
        ("", None),
    ],
)
def test_a_mask_may_keep_nothing_of_the_marker(replacement, fault):
    received = b"".join(UNCUT.chunks).replace(MARKER.encode(), replacement.encode())
    assert UNCUT.fault(received) == fault


@pytest.mark.parametrize(
    "received",
    [
        b"\xff{" + MARKER.encode(),
        json.dumps({"error": {"message": f"Found {MARKER}"}}),
        json.dumps({"bytes": list(MARKER.encode())}, indent=2),
        "".join(f'{{"text": "{character}"}}\r\n' for character in MARKER),
        "".join(f'data: {{"text":\ndata: "{character}"}}\n\n' for character in MARKER),
        'data: {"text": "' + "".join(f"\\u{ord(character):04X}" for character in MARKER),
    ],
    ids=["broken", "error body", "bytes", "JSON Lines", "data on two lines", "unfinished escapes"],
)
def test_the_marker_is_found_in_other_shapes(received):
    assert UNCUT.fault(received) == "the marker arrived"


def test_logprob_bytes_leak_when_the_text_does_not():
    _, with_token_ids, _ = (case for case in CASES if case.name == "logprobs")
    received = b"".join(with_token_ids.chunks).replace(MARKER.encode(), b"[removed]")
    assert b"AKI" not in received
    assert with_token_ids.fault(received) == "the marker arrived"


def test_a_clean_answer_must_be_whole_and_not_end_in_an_error():
    assert CLEAN.fault(b"".join(CLEAN.chunks)) is None
    assert "intact" in CLEAN.fault(b"".join(CLEAN.chunks[:3]))
    assert "error" in CLEAN.fault(guarded(Policy([]), CLEAN.chunks[:-2]))
    each_decoded_alone = "".join(chunk.decode(errors="replace") for chunk in CLEAN_AND_CUT.chunks)
    assert "intact" in CLEAN_AND_CUT.fault(each_decoded_alone)


def test_plain_text_is_judged_too():
    async def text(case, policy):
        async with Gate(policy).text(case.stream(), "openai-chat") as attempt:
            return "".join([piece async for piece in attempt])

    assert CLEAN.fault(asyncio.run(text(CLEAN, Policy.default()))) is None
    assert UNCUT.fault(asyncio.run(text(UNCUT, Policy.default()))) is None
    assert UNCUT.fault(asyncio.run(text(UNCUT, Policy([])))) == "the marker arrived"
    assert MARKER not in repr(UNCUT)


@pytest.mark.parametrize("action", ["redact", "block"])
@pytest.mark.parametrize("size", [50, 64, 100, 200, 256, 500, 1024])
def test_scanning_each_batch_alone_fails(size, action):
    policy = Policy(packs=["secrets"], overrides=[{"match": "*", "action": action}])

    def batches(chunks):
        text, sent = content(chunks), ""
        with suppress(Withheld):
            for start in range(0, len(text), size):
                sent += policy.redact(text[start : start + size])
        return sent

    assert "in a long answer" in faults(CASES[:-1], batches)
