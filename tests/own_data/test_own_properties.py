"""Random values, documents, texts and cuts against the whole-text reference."""

import json
from collections import Counter

import own_reference
import pytest
import reference
from holdback import Rule, TextGuard, Withheld
from own_cases import ALPHABETS, generators
from own_kit import build, indexed, run, single_cuts
from reference_decoding import DEFAULT, EVERYTHING
from structure_kit import released
from wire_kit import FORMATS
from wire_streams import Step

every_kind = pytest.mark.parametrize("kind", ["values", "index", "documents"])
every_alphabet = pytest.mark.parametrize("alphabet", ALPHABETS)
every_decoding = pytest.mark.parametrize(
    "decode", [(), DEFAULT, EVERYTHING], ids=["literal", "default", "everything"]
)


@pytest.fixture
def cases(kind, tmp_path):
    """Yields (generator, rules for the reference, the same for the product), for each alphabet."""

    def make(count, alphabets=ALPHABETS, **options):
        for generator in generators(kind.replace("index", "values"), count, alphabets):
            rules = generator.rules(**options)
            given = [indexed(rule, tmp_path) if kind == "index" else rule for rule in rules]
            yield generator, rules, given

    return make


def check_whole(policy, rules, text):
    case = f"{rules=} {text=}"
    assert sorted(map(tuple, policy.scan(text))) == sorted(own_reference.scan(rules, text)), case
    approved, blocked = own_reference.result(rules, text)
    if blocked:
        with pytest.raises(Withheld, match="blocked"):
            policy.redact(text)
    else:
        assert policy.redact(text) == approved, case


def check_streams(policy, rules, expected, cuttings, unit="prefix", **options):
    """However the text is cut: the same result, and no early byte."""
    approved, blocked = expected
    for chunks in cuttings:
        sent, reason = run(policy, chunks, unit=unit, **options)
        if blocked:
            right = reason == "blocked" and (approved * (unit != "answer")).startswith(sent)
        else:
            right = (sent, reason) == (approved, "released")
        assert right, f"{rules=} {chunks=} {unit=}: {sent=} {reason=}, {approved=} {blocked=}"


def whole_result(policy, rules, text):
    """As `own_reference.result`, from what the product finds in the whole text."""
    found = policy.scan(text)
    stop = reference.blocked_at(rules, found)
    if stop is None:
        return policy.redact(text), False
    return reference.render(rules, text, found, stop), True


def covered(findings):
    return {(it.rule, at) for it in findings for at in range(it.start, it.end)}


@pytest.mark.parametrize("kind", ["values", "documents"])
@every_alphabet
def test_the_cases_have_every_outcome_and_overlaps_and_holds(cases, alphabet):
    seen = Counter()
    for generator, rules, _ in cases(40, [alphabet]):
        for text in (generator.text() for _ in range(4)):
            approved, blocked = own_reference.result(rules, text)
            matches = {it[:2] for it in own_reference.search(rules[0], text) if it.end}
            seen["all"] += 1
            seen["blocked" if blocked else "clean" if approved == text else "redacted"] += 1
            seen["overlaps"] += len(matches) > len(own_reference.spans(rules[0], text))
            seen["held"] += own_reference.hold_point(rules, text) < len(text)
    outcomes = ("blocked", "clean", "redacted", "overlaps", "held")
    assert min(seen[it] for it in outcomes) > seen["all"] / 40, seen


@every_kind
@every_alphabet
def test_scan_and_redact(cases, alphabet):
    for generator, rules, given in cases(40, [alphabet]):
        policy = build(given, decode=generator.rng.choice([(), DEFAULT]))
        for _ in range(6):
            check_whole(policy, rules, generator.text())


@every_kind
@every_alphabet
def test_every_single_cut_and_random_cuts(cases, alphabet):
    for generator, rules, given in cases(15, [alphabet]):
        policy = build(given, decode=generator.rng.choice([(), DEFAULT]))
        for text in (generator.text() for _ in range(2)):
            cuttings = [*single_cuts(text), list(text), generator.cut(text)]
            check_streams(policy, rules, own_reference.result(rules, text), cuttings)


@every_kind
@pytest.mark.parametrize(
    "options",
    [{"unit": "sentence"}, {"unit": "sentence", "max_sentence_chars": 4}, {"unit": "answer"}],
    ids=["sentence", "short sentences", "answer"],
)
def test_larger_units(cases, options):
    for generator, rules, given in cases(6):
        policy = build(given)
        for text in (generator.text() for _ in range(3)):
            cuttings = [[text], list(text), generator.cut(text)]
            check_streams(policy, rules, own_reference.result(rules, text), cuttings, **options)


@every_kind
def test_immediate_detects_what_the_other_units_prevent(cases):
    for generator, rules, given in cases(6):
        policy = build(given)
        for text in (generator.text() for _ in range(3)):
            is_clean = own_reference.result(rules, text) == (text, False)
            sent, reason = run(policy, list(text), unit="immediate", accept_disclosure=True)
            assert reason == ("released" if is_clean else "blocked"), f"{rules=} {text=}"
            assert sent == text if is_clean else text.startswith(sent), f"{rules=} {text=}"


@every_kind
def test_a_record_with_one_string_is_redacted_as_that_string(cases):
    for generator, rules, given in cases(6, actions=("redact", "redact", "flag")):
        texts = [generator.text() for _ in range(3)]
        escape = generator.chance(0.5)
        lines = "".join(json.dumps({"z": text}, ensure_ascii=escape) + "\n" for text in texts)
        expected = [{"z": own_reference.result(rules, text)[0]} for text in texts]
        sent, reason = run(build(given), generator.cut(lines, 20), unit="record")
        received = [json.loads(line) for line in sent.split("\n") if line]
        assert (reason, received) == ("released", expected), f"{rules=} {texts=}"


@pytest.mark.parametrize("kind", ["values", "documents"])
@every_alphabet
def test_exactly_the_tail_that_may_match_is_held(cases, alphabet):
    for generator, rules, given in cases(25, [alphabet]):
        text = generator.text()
        for chunks, decode in ((text, ()), (generator.cut(text), DEFAULT)):
            guard, arrived, sent = TextGuard(build(given, decode=decode)), "", ""
            for chunk in chunks:
                arrived += chunk
                if own_reference.result(rules, arrived)[1]:
                    break
                sent += guard.push(chunk)
                assert sent == own_reference.due(rules, arrived), f"{rules=} {arrived=} {decode=}"


@pytest.mark.parametrize("kind", ["documents"])
def test_a_document_blocks_as_soon_as_the_run_is_long_enough(cases):
    blocks = 0
    for generator, rules, given in cases(10, actions=("block",)):
        text, guard = generator.text(), TextGuard(build(given))
        ends = (end for end in range(len(text) + 1) if own_reference.scan(rules, text[:end]))
        if end := next(ends, None):
            blocks += 1
            guard.push(text[: end - 1])
            with pytest.raises(Withheld, match="blocked"):
                guard.push(text[end - 1])
    assert blocks > 20


@pytest.mark.parametrize("kind", ["index"])
def test_an_index_holds_nothing_after_more_separators_than_any_value_has(cases):
    for generator, rules, given in cases(10, actions=("redact",)):
        text, guard = generator.text() + ";" * 17, TextGuard(build(given))
        sent = "".join(map(guard.push, generator.cut(text)))
        assert sent == own_reference.result(rules, text)[0], f"{rules=} {text=}"


@every_kind
def test_long_texts(cases):
    for generator, rules, given in cases(1, actions=("redact", "redact", "flag")):
        fillers = ("XYZ, xyz; " * generator.rng.choice([0, 1, 30, 300]) for _ in range(12))
        text = "".join(f"{filler}X {generator.text()}" for filler in fillers)
        policy = build(given)
        check_whole(policy, rules, text)
        cuttings = [generator.cut(text, longest) for longest in (60, 5_000)]
        check_streams(policy, rules, own_reference.result(rules, text), cuttings)


@every_kind
def test_rules_added_by_extend(cases):
    never = {"id": "never", "pattern": "zqx[0-9]{4}"}
    for generator, rules, given in cases(6):
        base = build([never, *given[:-1]])
        policy = base.extend([Rule(**given[-1])])
        for text in (generator.text() for _ in range(3)):
            check_whole(policy, rules, text)
            check_whole(base, rules[:-1], text)
            cuttings = [list(text), generator.cut(text)]
            check_streams(policy, rules, own_reference.result(rules, text), cuttings)


@every_kind
def test_beside_the_default_packs(cases):
    packs, both = build([], packs=["secrets", "pii"]), 0
    for generator, rules, given in cases(5, actions=("redact",)):
        policy = packs.extend([Rule(**rule) for rule in given])
        if generator.chance(0.1):
            policy = build(given, packs=["secrets", "pii"])
        for value in ("x@acme.io", "x 4111 1111 1111 1111 x"):
            text = generator.text() + value + generator.text()
            theirs, ours = packs.scan(text), own_reference.scan(rules, text)
            assert sorted(map(tuple, policy.scan(text))) == sorted(map(tuple, theirs + ours))
            cuttings = [list(text), generator.cut(text)]
            check_streams(policy, rules, (policy.redact(text), False), cuttings)
            both += bool(theirs and ours)
    assert both > 20


@every_kind
@every_decoding
def test_a_stream_with_escapes_and_markup_equals_redact(cases, decode):
    changed = 0
    for generator, rules, given in cases(8):
        policy = build(given, decode=decode)
        for text in (generator.prose() for _ in range(3)):
            expected = whole_result(policy, rules, text)
            halves = generator.rng.choices(single_cuts(text), k=4)
            check_streams(policy, rules, expected, [list(text), generator.cut(text), *halves])
            check_streams(policy, rules, expected, [generator.cut(text)], "sentence")
            changed += expected[0] != text
    assert changed > 30


@every_kind
@every_decoding
def test_json_stays_json_and_streams_as_redact_gives_it(cases, decode):
    changed = 0
    for generator, rules, given in cases(5, actions=("redact",)):
        policy = build(given, decode=decode)
        for text in (generator.json() for _ in range(2)):
            approved = policy.redact(text)
            assert type(json.loads(approved)) is type(json.loads(text)), f"{rules=} {text=}"
            check_streams(policy, rules, (approved, False), [list(text), generator.cut(text)])
            changed += approved != text
    assert changed > 10


@every_kind
def test_decoding_adds_findings_and_loses_none(cases):
    seen = Counter()
    for generator, rules, given in cases(12):
        policy = build(given, decode=EVERYTHING)
        for text in (generator.prose() for _ in range(3)):
            found, literal = policy.scan(text), own_reference.scan(rules, text)
            for finding in literal:
                assert covered([finding]) & covered(found), f"{rules=} {text=}"
            # The part of an escape that only the literal reading takes for text may stay.
            if not set(text) & set("\\%&\x1b"):
                assert covered(literal) <= covered(found), f"{rules=} {text=}"
            seen.update(literal=bool(literal), more=bool(covered(found) - covered(literal)))
    assert min(seen.values()) > 30, seen


@every_kind
@pytest.mark.parametrize("spelling", ["escapes", "tags"])
def test_what_is_found_plain_is_found_spelled(cases, spelling):
    findings = 0
    for generator, rules, given in cases(8):
        rules, given = ([rule | {"allow": []} for rule in each] for each in (rules, given))
        plain = "Z " + generator.text()
        spell = generator.escaped if spelling == "escapes" else "<b>{}</b>".format
        parts = [spell(it) if it.isalnum() and generator.chance(0.3) else it for it in plain]
        text = "".join(parts)
        found = covered(build(given).scan(text))
        for rule, at in covered(own_reference.scan(rules, plain)):
            middle = len("".join(parts[:at])) + (len(parts[at]) - 1) // 2
            assert (rule, middle) in found, f"{rules=} {text=}"
            findings += text != plain
    assert findings > 100


@pytest.mark.parametrize("kind", ["index"])
@every_decoding
def test_an_index_finds_what_the_same_values_do_under_any_spelling(cases, decode):
    findings = 0
    for generator, rules, given in cases(8):
        listed, hashed = build(rules, decode=decode), build(given, decode=decode)
        for text in (generator.prose(), generator.prose(), generator.json()):
            assert hashed.scan(text) == listed.scan(text), f"{rules=} {text=}"
            findings += len(listed.scan(text))
    assert findings > 50


@pytest.mark.parametrize("kind", ["documents"])
def test_a_document_with_escapes_or_tags_protects_its_plain_text(cases):
    findings = 0
    for generator, rules, _ in cases(8):
        rule, spell = rules[0], generator.rng.choice([generator.escaped, "<td>{}</td>".format])
        written = [
            "".join(spell(it) if it.isalnum() and generator.chance(0.3) else it for it in document)
            for document in rule["documents"]
        ]
        policy, text = build([rule | {"documents": written}]), generator.text()
        expected = covered(own_reference.scan([rule], text))
        assert expected <= covered(policy.scan(text)), f"{rule=} {written=} {text=}"
        findings += bool(expected)
    assert findings > 15


@every_kind
def test_text_on_the_wire_equals_redact_and_arguments_stay_json(cases):
    changed = Counter()
    for generator, rules, given in cases(8, actions=("redact",)):
        policy, format = build(given), generator.rng.choice(FORMATS)
        answer, items = generator.prose(), [generator.json_value(1) for _ in range(4)]
        arguments = json.dumps({"z": items}, ensure_ascii=generator.chance(0.5))
        steps = Step("text", generator.cut(answer)), Step("call", generator.cut(arguments, 30))
        message = released(policy, format, *steps)
        case = f"{rules=} {format=} {steps=}"
        assert message.text == policy.redact(answer), case
        [received] = json.loads(*message.arguments).values()
        assert len(received) == len(items), case
        changed.update(text=message.text != answer, arguments=received != items)
    assert min(changed.values()) > 10, changed
