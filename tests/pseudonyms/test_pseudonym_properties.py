"""Seeded random conversations: upstream sees no value, and the client gets each one back."""

import json
import random
import re
from functools import cache
from itertools import compress, pairwise

import pytest
import wire_client
from holdback import Limits, Policy, Rule, Vault, Withheld, _core
from pseudonym_reference import KEY, PARTS, Reference, mapped, token
from request_shapes import SHAPES, called, model, request, result, shape_of, system, user
from structure_kit import released, released_whole
from test_wire_properties import cut
from token_kit import (
    MANGLINGS,
    PROSE_UNITS,
    filled,
    in_unit,
    policy_with,
    sent_upstream,
    streamed,
)
from wire_kit import ALL_FORMATS, FORMATS
from wire_streams import call, stream, text, thought

# No value is part of another.
EMAILS = ["ann@home.org", "bo.b@work.org", "cy@mail.org", "email@name.org", "null@true.org"]
NAMES = [
    'O"Neil Jr',
    "CORP\\nova",
    "Zoë Åberg",
    "山田 太郎",
    "fox 😀 den",
    "a&b <c> 5%",
    "tab\there",
]
FILLER = ["Hi", "name", "email_", "[", "]", "[name", "50%", "é", "中", "😀", '"', "\\", "_", "[1]"]
GAPS = [" ", " ", " ", ", ", ". ", "\n", " (", ") ", "! "]
RESTORE_FROM = [("user",), ("user",), ("user", "tool"), ("system",), PARTS]
POLICIES = {it: policy_with(restore_to=["lookup.to"], restore_from=it) for it in RESTORE_FROM}
every_unit = pytest.mark.parametrize("unit", [*PROSE_UNITS, "record"])


def sentence(rng, *writers):
    words = [rng.choice([*writers, lambda: rng.choice(FILLER)])() for _ in range(rng.randint(1, 7))]
    return "".join(rng.choice(GAPS) + word for word in words).lstrip() + rng.choice(["", "", "."])


def cued(value):
    return value if value in EMAILS else f"holder «{value}»"


class Exchange:
    """A random conversation that has gone upstream, and the answers that a model may give."""

    def __init__(self, rng, shape):
        self.rng, scope, parts = rng, rng.choice(["", "tenant-7", "é"]), rng.choice(RESTORE_FROM)
        self.policy = POLICIES[parts]
        self.vault, self.reference = Vault(KEY, scope=scope), Reference(scope, parts)
        self.values, self.introduced = rng.sample(EMAILS + NAMES, 6), set()

        turns = [[system(self.said()), user(f"{cued(self.values[0])} {self.said()}")]]
        for _ in range(rng.randint(0, 2)):
            one, other = self.said(), self.said()
            turns.append(
                rng.choice([[called({"to": one}), result(other)], [model(one), user(other)]])
            )
        prompt = request(shape, *(message for turn in turns for message in turn))
        body = json.dumps(prompt, ensure_ascii=rng.random() < 0.5).encode()
        self.upstream = json.loads(sent_upstream(self.policy, body, self.vault))
        self.expected_upstream = request(shape, *self.reference.hide(turns))

    def said(self):
        return sentence(self.rng, self._mention)

    def _mention(self):
        """Once a value has had its cue, it may come without."""
        value = self.rng.choice(self.values)
        is_bare = value in self.introduced and self.rng.random() < 0.7
        self.introduced.add(value)
        return value if is_bare else cued(value)

    def _token(self):
        written = self.rng.choice(list(self.reference.tokens.values()))
        written = self.rng.choice(list(MANGLINGS.values()))(written)
        return cued(written) if self.rng.random() < 0.2 else written

    def _foreign_token(self):
        return token("name", self.rng.choice(self.values), "another tenant")

    def _own_value(self):
        return cued(self.rng.choice([it for it in EMAILS + NAMES if it not in self.values]))

    def prose(self, unit):
        # In `immediate` a value of the model's own would block.
        own = [] if unit == "immediate" else [self._own_value]
        return sentence(self.rng, self._token, self._token, self._foreign_token, *own)

    def as_json(self, value):
        return json.dumps(value, ensure_ascii=self.rng.random() < 0.5)

    def answer(self, unit):
        """What the model writes, how a client reads it, and what that should give."""
        if unit != "record" and self.rng.random() < 0.7:
            written = self.prose(unit)
            return written, str, self.reference.restored(written)
        value = [{"a": self.prose(unit), "n": 1}, {"b": [self.prose(unit)]}]
        return self.as_json(value), json.loads, mapped(self.reference.restored, value)

    def arguments(self, unit, format):
        """MCP's structured content is part of the answer, and no call."""
        to, note, reference = self.prose(unit), self.prose(unit), self.reference
        unnamed = reference.restored if format == "mcp" else reference.redacted
        return {"to": to, "note": note}, {"to": reference.restored(to), "note": unnamed(note)}


def exchanges(count, shape, *seed):
    rng = random.Random(repr((shape, *seed)))
    return (Exchange(rng, shape) for _ in range(count))


@pytest.mark.parametrize("shape", SHAPES)
def test_upstream_sees_a_token_in_place_of_each_value(shape):
    for it in exchanges(40, shape):
        assert it.upstream == it.expected_upstream
        seen = "".join(str(leaf) for _, leaf in wire_client.leaves(it.upstream))
        for value in it.values:
            assert value not in seen
            assert json.dumps(value)[1:-1] not in seen


@every_unit
def test_redact_and_a_text_guard_agree_with_the_reference(unit):
    for it in exchanges(40, "openai-chat", unit):
        for _ in range(4):
            written, read, expected = it.answer(unit)
            whole = it.policy.redact(written, restore=it.vault)
            assert read(whole) == expected, written
            at = it.rng.randrange(len(written))
            for pieces in ([written], written, [written[:at], "", written[at:]]):
                sent, reason = streamed(it.policy, pieces, it.vault, unit)
                assert reason == "released", pieces
                assert read(sent) == expected if unit == "record" else sent == whole, pieces


@every_unit
@pytest.mark.parametrize("format", ALL_FORMATS)
def test_the_client_of_a_stream_gets_each_value_back_in_place(format, unit):
    for it in exchanges(4, shape_of(format), format, unit, "stream"):
        for size in (None, 1, 7, 200):
            rng, reasoning = it.rng, it.prose(unit)
            written, read, expected = it.answer(unit)
            arguments, expected_arguments = it.arguments(unit, format)
            steps = [thought(*cut(rng, reasoning)), text(*cut(rng, written))]
            steps.append(call(*cut(rng, it.as_json(arguments))))
            options = {"restore": it.vault, "size": size, **in_unit(unit)}
            message = released(it.policy, format, *steps, **options)
            assert message.reasoning == it.reference.redacted(reasoning), steps
            assert read(message.text) == expected, steps
            assert json.loads(*message.arguments) == expected_arguments, steps


@every_unit
@pytest.mark.parametrize("format", ALL_FORMATS)
def test_the_client_of_a_whole_body_gets_each_value_back_in_place(format, unit):
    for it in exchanges(4, shape_of(format), format, unit, "body"):
        for size in (None, 5):
            written, read, expected = it.answer(unit)
            arguments, expected_arguments = it.arguments(unit, format)
            options = {"restore": it.vault, "size": size, **in_unit(unit)}
            answer, received = released_whole(it.policy, format, written, arguments, **options)
            assert (read(answer), received) == (expected, expected_arguments), (written, arguments)


@every_unit
@pytest.mark.parametrize("format", ALL_FORMATS)
def test_an_approver_is_offered_tokens_and_what_it_commits_is_restored(format, unit):
    for it in exchanges(4, shape_of(format), format, unit, "approval"):
        written, read_answer, expected = it.answer(unit)
        arguments, expected_arguments = it.arguments(unit, format)
        steps = text(*cut(it.rng, written)), call(*cut(it.rng, it.as_json(arguments)))
        options = _core.Options(it.policy._compiled, limits=Limits(), **in_unit(unit))
        session = _core.Session(options, format, wire=True, gated=True, vault=it.vault)
        output = offered = b""
        for event in [*stream(format, *steps), None]:
            output += session.push(event) if event else session.finish()
            for pending in iter(session.next_pending, None):
                offered += pending.text.encode()
                output += session.commit(pending.number)
        message = wire_client.read(format, output)
        assert (session.reason, read_answer(message.text)) == ("released", expected), steps
        assert json.loads(*message.arguments) == expected_arguments, steps
        assert offered
        assert not any(value.encode() in offered for value in it.values), steps


@pytest.mark.parametrize("shape", SHAPES)
def test_a_history_reaches_upstream_as_the_model_wrote_it(shape):
    rng, policy = random.Random(shape), policy_with(restore_to=["lookup"])
    for _ in range(6):
        values = rng.sample(EMAILS + NAMES, 8)
        history, tokens, earlier = [system(cued(values.pop()))], [], b""
        as_written = [system(policy.redact(history[0].content, vault=Vault(KEY)))]
        tokens.append(re.search(r"\[.*\]", as_written[0].content)[0])
        for value in values[:5]:
            tokens.append(token("email" if value in EMAILS else "name", value))
            history.append(user(cued(value)))
            as_written.append(user(cued(value).replace(value, tokens[-1])))
            vault = Vault(KEY)
            body = sent_upstream(policy, request(shape, *history), vault)
            assert json.loads(body) == request(shape, *as_written)
            assert body.startswith(earlier)
            earlier = body.removesuffix(b"]}")

            answer = sentence(rng, lambda: rng.choice([str, cued])(rng.choice(tokens)))  # noqa: B023
            restored = policy.redact(answer, restore=vault)
            say = rng.choice([model, lambda it: called({"to": it})])
            history.append(say(restored))
            as_written.append(say(answer))


class Rubble:
    """Tokens, parts of them and marks, with nothing between. The reference is `redact`."""

    MARKS = (*'[]\\%_" \n{}:,.aen1', "%5", "\\u005", '{"k":"', '"}', "**", "\u200b", "é", ". ")
    MORE = (
        *MARKS,
        "holder «",
        "»",
        "@home.org",
        "ann",
        "https://",
        "example.com/",
        "(http",
        "STOP",
    )
    VALUES = ("ann@home.org", 'O"Neil\\', "evil.test", "ST", "OP 12")
    RULES = (
        Rule("stop", pattern="STOP"),
        Rule("digits", pattern="[0-9]{2}", action="redact"),
        Rule("word", pattern=r"\][a-z]+", action="redact"),
        Rule("link", allowed_hosts=["example.com"], action="redact"),
        Rule("seen", pattern="Neil", action="flag"),
    )

    def __init__(self, rng):
        self.rng, self.policy = rng, policy_of(tuple(rng.random() < 0.4 for _ in self.RULES))
        self.vault = filled(text=" ".join(map(cued, self.VALUES)))
        self.tokens = [token("email" if it in EMAILS else "name", it) for it in self.VALUES]

    def piece(self):
        if self.rng.random() < 0.6:
            return self.rng.choice(self.MORE)
        whole = self.rng.choice(list(MANGLINGS.values()))(self.rng.choice(self.tokens))
        return whole if self.rng.random() < 0.8 else whole[: self.rng.randrange(len(whole))]

    def text(self):
        return "".join(self.piece() for _ in range(self.rng.randint(1, 8)))

    def expected(self, whole):
        try:
            return self.policy.redact(whole, restore=self.vault)
        except Withheld:
            return None


@cache
def policy_of(has_rule):
    return policy_with(*compress(Rubble.RULES, has_rule))


@pytest.mark.parametrize("unit", ["prefix", "sentence", "answer"])
def test_any_text_at_any_cut_streams_as_redact_gives_it(unit):
    rng = random.Random(unit)
    for rubble in (Rubble(rng) for _ in range(20)):
        for whole in (rubble.text() for _ in range(60)):
            expected = rubble.expected(whole)
            bounds = pairwise([0, *sorted(rng.choices(range(len(whole) + 1), k=3)), len(whole)])
            for pieces in (whole, [whole[start:end] for start, end in bounds]):
                sent, reason = streamed(rubble.policy, pieces, rubble.vault, unit)
                if expected is None:
                    assert (reason, "STOP" in sent) == ("blocked", False), pieces
                else:
                    assert (reason, sent) == ("released", expected), pieces


@pytest.mark.parametrize("format", FORMATS)
def test_any_text_in_any_events_reaches_the_client_as_redact_gives_it(format):
    rng = random.Random(format)
    for rubble in (Rubble(rng) for _ in range(4)):
        for whole in (rubble.text() for _ in range(30)):
            if (expected := rubble.expected(whole)) is not None:
                step, unit = text(*cut(rng, whole)), rng.choice(["prefix", "sentence", "answer"])
                message = released(rubble.policy, format, step, unit=unit, restore=rubble.vault)
                assert message.text == expected, (step, unit)


def test_json_with_any_text_in_its_strings_stays_json():
    rng = random.Random("json")
    for rubble in (Rubble(rng) for _ in range(20)):
        for _ in range(40):
            inner = json.dumps({"k": rubble.text()})
            whole = json.dumps({"a": rubble.text(), "b": inner}, ensure_ascii=rng.random() < 0.5)
            if (sent := rubble.expected(whole)) is not None:
                *_, inner = json.loads(sent).values()
                # A finding that runs in from the member before takes the string's start with it.
                assert inner.startswith("[REDACTED") or json.loads(inner), whole


def test_an_empty_vault_changes_nothing():
    rng, policy, vault = random.Random("empty"), Policy.default(), Vault(KEY)
    rubble = Rubble(rng)
    for whole in (rubble.text() for _ in range(200)):
        assert streamed(policy, whole, vault) == (policy.redact(whole), "released")
