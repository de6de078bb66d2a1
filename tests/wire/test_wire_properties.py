"""Seeded random responses, rules and cuts: the client gets what `Policy.redact` gives."""

import json
import random
from itertools import pairwise

import pytest
from holdback import Policy, Rule, TextGuard, WireGuard, Withheld
from wire_client import leaves, read
from wire_kit import ALL_FORMATS, FORMATS, parse, run, without
from wire_streams import LENGTH, call, stream, text, thought, unfinished

WORDS = [*"abc12 -.\n", "ab", "abc", "12", ". ", "é", "中", "😀", '"', "\\", "\u200b", "１"]
# No rule matches a key, an enum or the tool's name in the streams around the text.
PATTERNS = [
    "abc",
    r"\bab\b",
    "[12]{3}",
    "a[bc]+1",
    "c-+[12]",
    r"b\. ?a",
    "中.{0,3}😀",
    "😀+",
    r'"[ab]*\\',
    r"ab[\s\S]*?12",
    "1 (?P<value>[abc]{2})",
    "é$",
]
every_format = pytest.mark.parametrize("format", FORMATS)
split_or_not = pytest.mark.parametrize("split_events", [False, True], ids=["whole", "split"])


def random_policy(rng, actions=("redact",)):
    rules = [
        Rule(f"r{n}", pattern=pattern, action=(action := rng.choice(actions)), **label(action, n))
        for n, pattern in enumerate(rng.sample(PATTERNS, rng.randint(1, 4)))
    ]
    return Policy(rules)


def label(action, number):
    return {"replacement": "<" + "#" * number + ">"} if action == "redact" else {}


def random_text(rng):
    return "".join(rng.choices(WORDS, k=rng.randint(1, 30)))


def cut(rng, whole):
    """Pieces cut between UTF-16 units, as a JavaScript server cuts them."""
    units = whole.encode("utf-16-le")
    cuts = sorted(rng.choices(range(0, len(units) + 1, 2), k=rng.randint(0, 12)))
    bounds = pairwise([0, *cuts, len(units)])
    return [units[start:end].decode("utf-16-le", "surrogatepass") for start, end in bounds]


def redacted_or_none(policy, whole):
    try:
        return policy.redact(whole)
    except Withheld:
        return None


@every_format
@pytest.mark.parametrize(("seed", "split_events"), [(0, False), (1, False), (2, True)])
def test_the_client_joins_the_redacted_text(format, seed, split_events):
    rng = random.Random(f"{format} {seed}")
    for _ in range(100):
        policy = random_policy(rng, ("redact",) * 6 + ("block", "flag"))
        wholes = [random_text(rng) for _ in range(3)]
        arguments = json.dumps({"k": wholes[2]}, ensure_ascii=rng.random() < 0.5)
        steps = [thought(*cut(rng, wholes[0])), text(*cut(rng, wholes[1]))]
        events = stream(format, *steps, call(*cut(rng, arguments)))
        unit = rng.choice(["prefix", "prefix", "sentence", "answer"])
        options = {"unit": unit, "size": rng.choice([None, 3, 200]), "split_events": split_events}
        output, reason = run(policy, format, events, **options)
        message, expected = read(format, output), [redacted_or_none(policy, w) for w in wholes]
        if None in expected:
            assert (reason, message.claims_success, message.arguments) == ("blocked", False, [])
            continue
        received = [message.reasoning, message.text, json.loads(*message.arguments)["k"]]
        assert (reason, received) == ("released", expected), (wholes, unit)
        assert split_events or (output == b"".join(events)) == (expected == wholes)
        if format == "openai-responses":
            summary = parse(format, output)[-1][1]
            assert [value for path, value in leaves(summary) if path[-1] == "text"] == expected[:2]


@every_format
@pytest.mark.parametrize("unit", ["prefix", "sentence"])
def test_split_events_send_at_each_event_what_a_text_guard_does(format, unit):
    """No early byte, no needless wait, and no tail when the stream breaks."""
    rng, split = random.Random(f"{format} {unit}"), 0
    for _ in range(60):
        policy, kind = random_policy(rng, ("redact",) * 6 + ("block",)), rng.choice([text, thought])
        options = {"unit": unit, "max_sentence_chars": 9}
        guard = WireGuard(policy, format, split_events=True, **options)
        text_guard, expected, output = TextGuard(policy, **options), "", b""
        pieces = cut(rng, random_text(rng) + random_text(rng))
        for event in unfinished(format, kind(*pieces)):
            output += guard.push(event)
            arrived = read(format, event)
            try:
                expected += text_guard.push("".join(arrived.texts + arrived.thoughts))
            except Withheld:
                assert guard.reason == "blocked", pieces
                break
            sent = read(format, output)
            assert sent.text + sent.reasoning == expected, pieces
        sent = read(format, output + guard.finish())
        assert sent.error
        assert guard.reason == "blocked" or sent.text + sent.reasoning == expected, pieces
        split += any(piece not in pieces for piece in sent.texts + sent.thoughts if piece)
    assert split > 20


@pytest.mark.parametrize("format", without("ag-ui"))
@split_or_not
def test_a_truncated_stream_is_a_prefix_of_what_the_whole_would_be(format, split_events):
    rng = random.Random(format)
    for _ in range(100):
        policy, head = random_policy(rng), random_text(rng)
        events = stream(format, text(*cut(rng, head)), finish=LENGTH[format])
        options = {"release_truncated": rng.random() < 0.5, "split_events": split_events}
        output, reason = run(policy, format, events, **options)
        assert reason == "truncated"
        for rest in ("", random_text(rng)):
            assert policy.redact(head + rest).startswith(read(format, output).text), head


@pytest.mark.parametrize("format", ALL_FORMATS)
def test_damaged_bytes_end_in_a_reason_and_never_in_an_exception(format):
    rng = random.Random(format)
    noise = [b"", b'"', b"{", b"}", b"[", b"]", b",", b"\n\n", b"\\", b"\\ud83d", b"-1", b"\xff"]
    policy = random_policy(rng)
    for _ in range(500):
        steps = [kind(*cut(rng, random_text(rng))) for kind in (thought, text)]
        events = stream(format, *steps, call('{"k":', '"abc"}'))
        for _ in range(rng.randint(1, 3)):
            at, other = rng.randrange(len(events)), rng.randrange(len(events))
            if rng.random() < 0.5:
                events.insert(other, events[at] if rng.random() < 0.5 else events.pop(at))
            else:
                start = rng.randrange(len(events[at]) + 1)
                end = start + rng.randint(0, 3)
                events[at] = events[at][:start] + rng.choice(noise) + events[at][end:]
        ways = [{}, {"size": 11}, {"split_events": True}]
        reasons = {run(policy, format, events, **way).reason for way in ways}
        assert len(reasons) == 1
        assert None not in reasons
