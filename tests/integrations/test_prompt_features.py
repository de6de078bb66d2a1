"""The check of a prompt, with the gate's other features and in unusual bodies."""

import asyncio
import base64
import copy
import dataclasses
import gzip
import hashlib
import hmac
import json
import random

import pytest
from holdback import Gate, Limits, Policy, Rule, Scanner, Verdict, Withheld
from holdback.routing import Choice, Request
from holdback.stores import MemoryStore
from holdback.testing import failing_scanner
from http_kit import chat_body
from prompt_kit import (
    CALLS,
    CARD,
    CARD_LABEL,
    DEFAULT,
    EMAIL,
    EMAIL_LABEL,
    GATE,
    RESULTS,
    both_transports,
    encoded,
    forwarded,
    gemini_turn,
    is_untouched,
    send,
    turn,
)

MIB = 2**20
CASES = Policy([Rule("case", pattern="CASE-[0-9]{6}")], packs=["pii"], version="v1")


def user(text):
    return turn("user", text)


def scanning(function, **options):
    return Gate(DEFAULT, unit="answer", scanners=[Scanner(function, name="s")], **options)


def hiding(*words, replacement="[x]"):
    def hide(candidate):
        text = candidate.text
        starts = [
            (at, word) for word in words for at in range(len(text)) if text.startswith(word, at)
        ]
        spans = sorted((at, at + len(word), replacement) for at, word in starts)
        return Verdict.redact(spans) if spans else Verdict.allow()

    return hide


@both_transports
@pytest.mark.parametrize(
    ("unit", "when"),
    [("answer", "blocking"), ("sentence", "blocking"), ("prefix", "parallel"), ("prefix", "final")],
)
def test_a_prompt_costs_a_scanner_one_call_for_each_kind_of_channel(blocking, unit, when):
    calls = []

    def note(candidate):
        calls.append((candidate.channel, candidate.text))
        return Verdict.allow()

    gate = Gate(DEFAULT, unit=unit, scanners=[Scanner(note, when=when)])
    messages = []
    for number in range(20):
        thinking = {"type": "thinking", "thinking": f"Thought {number}.", "signature": "c2ln"}
        messages += turn("assistant", [thinking])["messages"]
        messages += user(f"Question {number}. Ask {EMAIL}.")["messages"]
        messages += CALLS["openai-chat"]({"q": f"Call {number}."})["messages"]
    assert send({"messages": messages}, gate, blocking=blocking).response.status_code == 200
    assert sorted(channel for channel, _ in calls) == ["reasoning", "text"]
    text, reasoning = dict(calls)["text"], dict(calls)["reasoning"]
    assert [text.count(it) for it in ("Question", "Call", EMAIL_LABEL, "Thought")] == [
        20,
        20,
        20,
        0,
    ]
    assert (reasoning.count("Thought"), "c2ln" in reasoning) == (20, False)
    calls.clear()
    assert is_untouched(user("One. Two."), gate, blocking=blocking)
    assert calls == [("text", "One. Two.")]


@pytest.mark.parametrize("holder", (CALLS | RESULTS).values(), ids=list(CALLS | RESULTS))
def test_a_scanners_spans_are_applied_where_they_stand(holder):
    def prompt(name, number, address):
        data = {"é😀": f'卡\n"{name}"', "n": number, "to": address, name: [name, 7]}
        return {"system": f"😀 {address} {name}.", **holder(data), "user": name}

    replacement = 'a "b"\\'
    gate = scanning(hiding("Zoë", "90210", replacement=replacement))
    sent = forwarded(prompt("Zoë", 90210, EMAIL), gate)
    expected = prompt(replacement, replacement, EMAIL_LABEL)
    assert decoded(sent) == decoded(expected)


def decoded(value):
    """With JSON in strings parsed, since its needless escapes may go."""
    if isinstance(value, str) and value.startswith("{"):
        return "JSON", decoded(json.loads(value))
    if isinstance(value, dict):
        return {key: decoded(inner) for key, inner in value.items()}
    return list(map(decoded, value)) if isinstance(value, list) else value


def test_a_scanners_span_in_part_of_a_number_makes_it_a_string():
    for holder in CALLS.values():
        sent = forwarded(holder({"n": 12902103}), scanning(hiding("90210")))
        assert decoded(sent) == decoded(holder({"n": "12[x]3"}))


@pytest.mark.parametrize("format", ["anthropic", "openai-chat"])
def test_a_scanners_span_in_json_in_arguments(format):
    sent = forwarded(CALLS[format]({"a": "[90210]"}), scanning(hiding("90210")))
    assert sent == CALLS[format]({"a": '["[x]"]'})


def test_a_scanner_may_redact_all_that_it_sees():
    gate = scanning(lambda candidate: Verdict.redact([(0, len(candidate.text), "[x]")]))
    prompt = {"system": "One", **CALLS["openai-chat"]({"a": "Two", "b": [1]})}
    sent = forwarded(prompt, gate)
    arguments = json.loads(sent["messages"][0]["tool_calls"][0]["function"]["arguments"])
    assert sent["system"] == "[x]"
    assert "Two" not in str(arguments)
    assert sent["messages"][0]["role"] == "assistant"


def test_a_scanners_span_in_a_schema():
    def tool(**part):
        return {"tools": [{"input_schema": {"type": "object", **part}}]}

    gate = scanning(hiding("Ann"))
    assert forwarded(tool(description="Ask Ann"), gate) == tool(description="Ask [x]")
    for part in ({"enum": ["Ann"]}, {"properties": {"Ann": {}}}):
        assert send(tool(**part), gate).refusal == (403, "blocked")


def test_a_scanner_for_text_leaves_signed_reasoning_alone():
    def prompt(name):
        thinking = {"type": "thinking", "thinking": "Ask Ann.", "signature": "c2ln"}
        return turn("assistant", [thinking, {"type": "text", "text": name}])

    gate = Gate(DEFAULT, unit="answer", scanners=[Scanner(hiding("Ann"), channels=["text"])])
    assert forwarded(prompt("Ann"), gate) == prompt("[x]")


def test_a_second_scanner_reads_what_the_first_left():
    first, second = Scanner(hiding("Ann"), name="a"), Scanner(hiding("[x] Lee", "Bo"), name="b")
    gate = Gate(DEFAULT, unit="answer", scanners=[first, second])
    prompt = {"system": "Ann Lee, Ann", **CALLS["openai-chat"]({"a": "Ann\nBo"})}
    expected = {"system": "[x], [x]", **CALLS["openai-chat"]({"a": "[x]\n[x]"})}
    assert forwarded(prompt, gate) == expected


@both_transports
def test_a_scanner_that_denies_or_fails_stops_the_request(blocking):
    denying = scanning(lambda _: Verdict.deny("no"))
    assert send(user("Hi"), denying, blocking=blocking).refusal == (403, "blocked")
    failing = scanning(failing_scanner)
    assert send(user("Hi"), failing, blocking=blocking).refusal == (502, "scanner_failed")
    assert (failing.open_streams, failing.buffered_bytes) == (0, 0)


@both_transports
@pytest.mark.parametrize("prompt", [user(EMAIL), {"model": "m"}], ids=["text", "no text"])
def test_the_authorizer_decides_on_a_prompt(blocking, prompt):
    gate = Gate(DEFAULT, authorize=lambda scope: (scope.recipient, scope.context) == ("ann", 7))

    def as_user(name):
        return send(
            prompt, gate, blocking=blocking, choose=lambda _: Choice(recipient=name, context=7)
        )

    assert as_user("ann").body == encoded(prompt).replace(EMAIL.encode(), EMAIL_LABEL.encode())
    assert as_user("bo").refusal == (403, "unauthorized")


@both_transports
def test_a_shadow_input_gate_changes_nothing_and_records(blocking):
    records = []
    scanner = Scanner(hiding("Ann"), name="s")
    gate = Gate(CASES, shadow=True, unit="answer", scanners=[scanner], audit=records.append)
    for prompt in (
        CALLS["openai-chat"]({"v": f"Ann,\n{EMAIL}"}),
        user("CASE-123456"),
        json.dumps(user(EMAIL)).encode("utf-16"),
    ):
        assert is_untouched(prompt, gate, blocking=blocking)
    assert [(it["shadow"], it["reason"], it["findings"]) for it in records] == [
        (True, "released", {"pii.email": 1, "scanner:s": 1}),
        (True, "blocked", {"case": 1}),
        (True, "released", {"pii.email": 1}),
    ]
    for unreadable in (b"prompt=Hi", b'{"a":1,"a":2}', b"[" * 200 + b"]" * 200):
        assert is_untouched(unreadable, gate, blocking=blocking)


@both_transports
def test_the_audit_record_and_the_evidence_of_a_prompt(blocking):
    records, evidence = [], []
    gate = Gate(CASES, audit=records.append, evidence=evidence.append, digest_key=b"k")
    options = {"blocking": blocking, "choose": lambda _: Choice(recipient="u1", destination="d")}
    prompt = {"system": EMAIL, **CALLS["openai-chat"]({"v": f"Hi,\n{EMAIL}", "card": int(CARD)})}
    sent = send(prompt, gate, **options)
    [record] = records
    expected = {
        "kind": "check",
        "reason": "released",
        "recipient": "u1",
        "destination": "d",
        "policy_version": "v1",
        "findings": {"pii.email": 2, "pii.credit_card": 1},
        "input_digest": hmac.new(b"k", encoded(prompt), hashlib.sha256).hexdigest(),
        "output_digest": hmac.new(b"k", sent.body, hashlib.sha256).hexdigest(),
    }
    assert {key: record[key] for key in expected} == expected
    assert min(record["bytes_inspected"], record["bytes_released"]) > 0
    assert evidence == []

    prompt = CALLS["anthropic"]({"v": "CASE-123456"})
    error = send(prompt, gate, **options).response.json()["error"]
    record, [kept] = records[1], evidence
    assert (record["reason"], record["bytes_released"], record["retract"]) == ("blocked", 0, False)
    assert error["attempt_id"] == record["attempt_id"] == kept.attempt_id
    assert (kept.reason, kept.data) == ("blocked", encoded(prompt))
    assert not any(value in json.dumps([records, error]) for value in ("CASE-", "jane", CARD))
    assert (gate.open_streams, gate.buffered_bytes) == (0, 0)


@both_transports
def test_the_answer_is_replayed_and_the_prompt_is_not(blocking):
    records = []
    gate = Gate(DEFAULT, audit=records.append, store=MemoryStore())
    options = {"gate": gate, "blocking": blocking, "choose": lambda _: Choice(recipient="u1")}
    send(user(EMAIL), gate, **options)
    check, answer = records
    assert (check["kind"], check["result"]) == ("check", None)
    assert asyncio.run(gate.replay(answer["result"], recipient="u1")) == chat_body("Hi")
    with pytest.raises(Withheld, match="unauthorized"):
        asyncio.run(gate.replay(check["attempt_id"], recipient="u1"))


def chosen_request(prompt, **options):
    requests = []
    send(prompt, choose=requests.append, **options)
    return requests[0]


@both_transports
def test_choose_reads_the_prompt_as_it_came_and_picks_its_gate(blocking):
    def choose(request):
        assert isinstance(request, Request)
        assert request.json is request.json
        assert request.json["messages"][0]["content"] == f"{EMAIL} CASE-123456"
        assert "jane" not in repr(request)
        return Choice(input_gate=Gate(CASES)) if request.json["model"] == "strict" else None

    prompt, options = user(f"{EMAIL} CASE-123456"), {"blocking": blocking, "choose": choose}
    assert forwarded(prompt, **options) == user(f"{EMAIL_LABEL} CASE-123456")
    assert send(prompt | {"model": "strict"}, **options).refusal == (403, "blocked")


COPIES = {
    "copy": copy.copy,
    "replace": lambda request: dataclasses.replace(request, query="a=1"),
    "deepcopy": lambda request: copy.deepcopy(dataclasses.replace(request, native=None)),
    "fields": lambda it: Request(**{f.name: getattr(it, f.name) for f in dataclasses.fields(it)}),
}


@pytest.mark.parametrize("duplicate", COPIES.values(), ids=list(COPIES))
def test_a_copy_of_the_request_has_its_json(duplicate):
    request = duplicate(chosen_request(user("Hi")))
    assert (request.json, request.path) == (user("Hi"), "/v1/chat/completions")


def test_the_request_is_a_frozen_value():
    request = chosen_request(user("Hi"))
    assert dataclasses.replace(request, json=1).json == 1
    assert copy.copy(request) == request
    assert not hasattr(request, "other")
    with pytest.raises(dataclasses.FrozenInstanceError):
        request.json = {}
    assert chosen_request(b"prompt=Hi", input_gate=None).json is None


@both_transports
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_prompt_in_another_encoding(blocking, encoding):
    def prompt(text):
        return json.dumps(user(f"é😀\n{text}"), ensure_ascii=False).encode(encoding)

    assert is_untouched(prompt("Hi"), blocking=blocking)
    sent = send(prompt(EMAIL), blocking=blocking)
    assert json.loads(sent.body) == user(f"é😀\n{EMAIL_LABEL}")
    assert sent.request.headers["content-length"] == str(len(sent.body))
    assert forwarded(prompt("Ann"), scanning(hiding("Ann")), blocking=blocking) == user("é😀\n[x]")
    assert send(prompt("CASE-123456"), Gate(CASES), blocking=blocking).refusal == (403, "blocked")
    assert chosen_request(prompt("Hi"), blocking=blocking).json == user("é😀\nHi")


@pytest.mark.parametrize("constant", ["NaN", "Infinity", "-Infinity", "1e999"])
def test_numbers_that_python_writes_and_json_lacks(constant):
    def prompt(text):
        return f'{{"temperature":{constant},"metadata":{{"a":[{constant},"{text}"]}}}}'.encode()

    assert is_untouched(prompt("Hi"))
    assert send(prompt(EMAIL)).body == prompt(EMAIL_LABEL)
    assert send(prompt("Ann"), scanning(hiding("Ann"))).body == prompt("[x]")


@pytest.mark.parametrize(
    ("given", "left"),
    [(int(CARD), CARD_LABEL), ("x\n@pytest.fixture",) * 2],
    ids=["number", "escape"],
)
def test_nan_in_earlier_arguments_ends_nothing(given, left):
    for format in ("anthropic", "gemini", "ollama", "bedrock"):
        prompt, expected = (CALLS[format]({"a": float("nan"), "v": it}) for it in (given, left))
        assert send(prompt).body == encoded(expected)


def test_nan_in_earlier_arguments_hides_nothing():
    for holder in (CALLS | RESULTS).values():
        given, left = ({"a": float("nan"), "v": f"x\n{it}"} for it in (CARD, CARD_LABEL))
        assert send(holder(given)).body == encoded(holder(left))


def test_half_a_surrogate_pair_neither_blocks_nor_hides():
    """A client that shortens a tool's output in UTF-16 leaves one."""
    for holder in (CALLS | RESULTS).values():
        assert is_untouched(holder({"v": "cut \ud83d"}))
        body = send(holder({"v": f"\ud83d {EMAIL}"})).body
        assert b"jane" not in body
        assert EMAIL_LABEL in str(json.loads(body))


@both_transports
def test_a_compressed_prompt(blocking):
    options = {"blocking": blocking, "headers": {"content-encoding": "gzip"}}
    clean = gzip.compress(encoded(CALLS["openai-chat"]({"code": "x\n@pytest.fixture"})))
    sent = send(clean, **options)
    assert (sent.body, sent.request.headers["content-encoding"]) == (clean, "gzip")
    sent = send(gzip.compress(json.dumps(user(EMAIL)).encode("utf-16")), **options)
    assert json.loads(sent.body) == user(EMAIL_LABEL)
    assert "content-encoding" not in sent.request.headers
    assert send(clean[:-9], **options).request is None


MEDIA = {
    "openai-chat image": lambda it: {"image_url": {"url": f"data:image/png;base64,{it}"}},
    "openai-chat audio": lambda it: {"input_audio": {"data": it, "format": "wav"}},
    "openai-chat file": lambda it: {"file": {"file_data": f"data:application/pdf;base64,{it}"}},
    "openai-responses": lambda it: {"image_url": f"data:image/png;base64,{it}"},
    "anthropic": lambda it: {"source": {"type": "base64", "media_type": "image/png", "data": it}},
    "gemini": lambda it: {"inlineData": {"mimeType": "image/png", "data": it}},
    "ollama": lambda it: {"images": [it]},
    "bedrock": lambda it: {"image": {"format": "png", "source": {"bytes": it}}},
}
PICTURE = base64.b64encode(random.Random(1).randbytes(3 * MIB // 4 + 1)).decode()
SMALL = Limits(max_held_bytes=MIB // 8, max_event_bytes=MIB // 8)


@pytest.mark.parametrize("write", MEDIA.values(), ids=list(MEDIA))
def test_media_do_not_count_as_held_text(write):
    def prompt(text):
        return turn("user", [write(PICTURE), {"type": "text", "text": text}])

    for options in ({}, {"blocking": False}):
        assert is_untouched(prompt("Hi"), Gate(DEFAULT, limits=SMALL), **options)
    gate = scanning(hiding("Ann"), limits=SMALL, evidence=lambda _: None)
    assert forwarded(prompt(f"Ann, {EMAIL}"), gate) == prompt(f"[x], {EMAIL_LABEL}")
    assert (gate.open_streams, gate.buffered_bytes) == (0, 0)


def test_text_counts_as_held_even_under_the_name_of_media():
    gate, prose = Gate(DEFAULT, limits=SMALL), "word " * (MIB // 32)
    for prompt in (user(prose), gemini_turn("user", MEDIA["gemini"](prose))):
        assert send(prompt, gate).refusal == (413, "too_large")
    short = gemini_turn("user", MEDIA["gemini"](f"{'A' * 200} {EMAIL}"))
    assert b"jane" not in send(short).body


@both_transports
def test_a_prompt_over_a_mebibyte(blocking):
    def prompt(last):
        history = CALLS["openai-chat"]({"code": "x = 1\n@pytest.fixture\n" * 500})["messages"] * 90
        return {"messages": history + user(last)["messages"]}

    assert len(encoded(prompt(""))) > MIB
    assert is_untouched(prompt("Hi"), blocking=blocking)
    assert forwarded(prompt(CARD), blocking=blocking) == prompt(CARD_LABEL)
    assert send(prompt("CASE-123456"), Gate(CASES), blocking=blocking).refusal == (403, "blocked")
    assert chosen_request(prompt("Hi"), blocking=blocking, input_gate=None).json == prompt("Hi")
    assert (GATE.open_streams, GATE.buffered_bytes) == (0, 0)


def test_commas_and_brackets_count_only_outside_strings():
    table = 'a,b,[,{,\\",\n' * 170_000
    assert table.count(",") + table.count("[") + table.count("{") > 1_000_000
    assert forwarded(user(table + EMAIL)) == user(table + EMAIL_LABEL)

    def tokens(marks):
        return b'{"prompt":[' + b"1," * (marks - 2) + b"1]}"

    assert is_untouched(tokens(1_000_000))
    assert send(tokens(1_000_001)).refusal == (413, "too_large")
    assert is_untouched(tokens(1_000_001), None)
