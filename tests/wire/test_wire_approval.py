"""A gated session releases nothing until a commit, and then exactly the units that it offered.

Each letter of a random response is a character that occurs nowhere else in it. So whatever field
carries one out, it is known whether its unit was committed.
"""

import json
import random
import re
from collections import defaultdict, deque
from functools import partial
from itertools import accumulate, count

import pytest
from holdback import Limits, Policy, Rule, _core
from test_wire_dialects import DIALECTS, STOP
from wire_client import fields, joined, read, spelled_in
from wire_kit import FORMATS, NOTHING, parse, recordings, sse
from wire_streams import call, chat_chunk, stream, text, thought

CHAT = "openai-chat"
UNITS = ("prefix", "sentence", "answer", "record", "immediate")
LETTER = "[\u4e00-\u9fff]"
REDACTING = Policy([Rule("pair", pattern=f"{LETTER}{{2}}7", action="redact", replacement="<>")])


split_or_not = pytest.mark.parametrize("split_events", [False, True], ids=["whole", "split"])


def gated(policy, format, unit, *, wire=True, split_events=False):
    settings = {"accept_disclosure": True, "max_sentence_chars": 12, "split_events": split_events}
    options = _core.Options(policy._compiled, unit=unit, limits=Limits(), **settings)
    return _core.Session(options, format, wire=wire, gated=True)


def letters_in(output):
    """Whether they stand plain or behind escapes."""
    if isinstance(output, bytes):
        is_binary = output.startswith(b"\0")  # its checksums could read as letters
        output = json.dumps(parse("bedrock-invoke", output)) if is_binary else output.decode()
    escaped = (chr(int(code, 16)) for code in re.findall(r"\\u([4-9][0-9a-f]{3})", output))
    return {*re.findall(LETTER, output), *escaped}


class Writer:
    def __init__(self, rng):
        self.rng = rng
        self.fresh = map(chr, count(0x4E00))

    def piece(self):
        marks = self.rng.choices(["", "", " ", ". ", "7", "\n"], k=self.rng.randint(1, 3))
        return "".join(next(self.fresh) + mark for mark in marks)

    def pieces(self):
        return [self.piece() for _ in range(self.rng.randint(1, 8))]

    def json_pieces(self):
        inner = [json.dumps(piece, ensure_ascii=False)[1:-1] for piece in self.pieces()]
        return ['{"k":"', *inner, '"}']


class Approver:
    """Commits late and at random, and sometimes redacts, as a scanner does."""

    def __init__(self, session, rng, *, redacts):
        self.session, self.rng, self.redacts = session, rng, redacts
        self.waiting = deque()
        self.approved = defaultdict(str)  # by kind and id of channel
        self.outputs = []

    def take(self, output):
        self.outputs.append(output)
        assert letters_in(output) <= letters_in("".join(self.approved.values()))

    def commit(self, eagerness):
        while self.session.reason is None and self.rng.random() < eagerness:
            self.waiting += iter(self.session.next_pending, None)
            if not self.waiting:
                return
            unit = self.waiting.popleft()
            letters = [found.span() for found in re.finditer(LETTER, unit.text)]
            spans, final = [], unit.text
            if letters and self.redacts and self.rng.random() < 0.3:
                start, end = self.rng.choice(letters)
                spans, final = [(start, end, "#")], f"{final[:start]}#{final[end:]}"
            if unit.kind != "end":
                self.approved[unit.channel, unit.channel_id] += unit.repeated + final
            self.take(self.session.commit(unit.number, spans))
            assert (self.session.reason is None) == (unit.kind != "end")

    def run(self, chunks, done=None):
        eagerness = self.rng.choice([0, 0.5, 1])  # at 0, all the input precedes the first commit
        for chunk in chunks:
            self.take(self.session.push(chunk))
            self.commit(eagerness)
        self.take(self.session.finish(done))
        self.commit(1)
        assert self.session.reason == "released"
        return self.outputs[0][:0].join(self.outputs)

    def texts(self, kind):
        return [text for (own, _), text in self.approved.items() if own == kind]


def policy_for(unit):
    """In `immediate` a redaction would block."""
    return NOTHING if unit == "immediate" else REDACTING


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("format", FORMATS)
@split_or_not
def test_each_format_releases_what_was_committed(format, unit, split_events):
    rng = random.Random(f"{format} {unit}")
    for _ in range(40):
        writer = Writer(rng)
        answer = writer.json_pieces() if unit == "record" else writer.pieces()
        steps = thought(*writer.pieces()), text(*answer), call(*writer.json_pieces())
        wire = rng.random() < 0.8
        session = gated(policy_for(unit), format, unit, wire=wire, split_events=split_events)
        approver = Approver(session, rng, redacts=True)
        output = approver.run(stream(format, *steps))
        if not wire:
            assert [output] == approver.texts("text")
            continue
        message = read(format, output)
        assert [message.reasoning] == approver.texts("reasoning")
        assert [message.text] == approver.texts("text")
        # In `ai-sdk` the parsed input follows the deltas, and is approved on its own.
        parsed = [event["input"] for _, event in parse(format, output) if "input" in event]
        sent, calls = [*map(json.loads, message.arguments), *parsed], approver.texts("tool")
        assert sorted(map(str, sent)) == sorted(str(json.loads(call)) for call in calls)


@pytest.mark.parametrize("unit", UNITS)
def test_plain_text_releases_what_was_committed(unit):
    rng = random.Random(unit)
    for _ in range(100):
        writer = Writer(rng)
        approver = Approver(gated(policy_for(unit), None, unit, wire=False), rng, redacts=True)
        output = approver.run(writer.json_pieces() if unit == "record" else writer.pieces(), "stop")
        assert [output] == approver.texts("text")


def chat_event(piece, names, provider):
    """One piece in each of the fields that `names` lists."""
    delta = dict.fromkeys(names & {"reasoning_content", "reasoning", "content", "odd"}, piece)
    if details := [{name: piece} for name in sorted(names & {"text", "summary"})]:
        delta["reasoning_details"] = details
    choice = {"index": 0, "delta": delta}
    if "choice text" in names:
        choice["text"] = piece
    if "logprobs" in names:
        choice["logprobs"] = {"content": [{"token": piece, "logprob": -0.1}]}
    return sse({"id": "c", "provider": provider, "choices": [choice]})


# Where a client finds each field that can repeat another, from the top of an event.
COPIES = {
    "reasoning": ("choices", 0, "delta", "reasoning"),
    "text": ("choices", 0, "delta", "reasoning_details", "text"),
    "summary": ("choices", 0, "delta", "reasoning_details", "summary"),
    "choice text": ("choices", 0, "text"),
}


@pytest.mark.parametrize("has_template", [True, False], ids=["one shape", "changing shapes"])
@pytest.mark.parametrize("unit", ["prefix", "sentence", "answer", "immediate"])
@split_or_not
def test_fields_that_copy_each_other_and_then_part(unit, has_template, split_events):
    rng = random.Random(f"{unit} {has_template}")
    everywhere, parted = [*COPIES, "reasoning_content", "content", "odd"], 0
    for _ in range(150):
        writer, events, alone = Writer(rng), [], {}
        for _ in range(rng.randint(2, 4)):
            names = set(rng.sample(everywhere, rng.choice([1, 1, 2, 3])))
            pieces = writer.pieces()
            if len(names) == 1:
                alone = dict.fromkeys(names & COPIES.keys(), pieces[0]) | alone
            names |= {"logprobs"} if rng.random() < 0.2 else set()
            for piece in pieces:
                events.append(chat_event(piece, names, "c" if has_template else str(len(events))))
        redacts = rng.random() < 0.5
        session = gated(NOTHING, CHAT, unit, split_events=split_events)
        approver = Approver(session, rng, redacts=redacts)
        found = fields(CHAT, approver.run(events + STOP))
        for name, first_own_piece in () if redacts else alone.items():
            # What it only repeated before that was offered in the original's channel.
            [offered] = (text for text in approver.approved.values() if first_own_piece in text)
            assert joined(found[COPIES[name]]).endswith(offered)
            parted += 1
    assert parted > 30


def without_commits(session, events):
    output = b"".join([*map(session.push, events), session.finish()])
    assert session.reason != "released"
    return output


@pytest.mark.parametrize("unit", ["prefix", "sentence", "answer", "immediate"])
@pytest.mark.parametrize("events", DIALECTS.values(), ids=list(DIALECTS))
@split_or_not
def test_no_dialect_releases_text_without_a_commit(events, unit, split_events):
    assert spelled_in(CHAT, b"".join(events), "See")
    session = gated(NOTHING, CHAT, unit, split_events=split_events)
    assert not spelled_in(CHAT, without_commits(session, events + STOP), "See")


@pytest.mark.parametrize("answer", [["[", "]"], [" ", "\n"], ["[]\n"]])
def test_a_list_without_records_waits_for_the_ending(answer):
    session = gated(NOTHING, CHAT, "record")
    events = [*(chat_chunk({"content": piece}) for piece in answer), *STOP]
    assert without_commits(session, events) == b""
    assert session.commit(session.next_pending().number) == b"".join(events)


@pytest.mark.parametrize(
    ("unit", "split_events"),
    [("prefix", False), ("sentence", False), ("answer", False), ("sentence", True)],
)
def test_recordings_release_what_was_committed(unit, split_events):
    rng, checked = random.Random(unit), 0
    session = partial(gated, NOTHING, unit=unit, split_events=split_events)
    for recording in recordings():
        format, sent = recording.format, read(recording.format, recording.data)
        held = read(format, without_commits(session(format), [recording.data]))
        reasoning = "" if format == "mcp" else held.reasoning  # a log line meets the rules alone
        assert (held.text, reasoning, "".join(held.arguments)) == ("", "", ""), recording.name
        if recording.reasons == ("released",) and sent.text and not recording.options:
            approver = Approver(session(format), rng, redacts=False)
            approver.take = approver.outputs.append  # real text repeats its letters
            ends = list(accumulate(rng.randint(1, 900) for _ in range(len(recording.data) // 400)))
            cuts = zip([0, *ends], [*ends, None], strict=True)
            output = approver.run(recording.data[start:end] for start, end in cuts)
            assert read(format, output).text in approver.texts("text"), recording.name
            checked += 1
    assert checked > 100
