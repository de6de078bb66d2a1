"""`restore=`: the reader gets values, while scanners, the store and the records get tokens."""

import hmac
import json
import logging

import pytest
from gate_kit import (
    STOP,
    WHO,
    Script,
    audited,
    chat,
    content,
    is_idle,
    on_both_loops,
    read_events,
    read_text,
    read_wire,
    tool_call,
)
from holdback import Gate, Vault, Withheld
from holdback.audit import JSONLinesSink
from holdback.stores import MemoryStore
from vault_kit import (
    ADDRESS,
    KEY,
    POLICY,
    STRANGER,
    UNITS,
    filled,
    finding,
    in_unit,
    pieces,
    watching,
)
from wire_client import read
from wire_kit import FORMATS
from wire_streams import call, stream, text, thought

LABEL = "[REDACTED:email]"


def answer(first, second):
    """Both prose and a record, so that every unit takes it."""
    return json.dumps({"note": f"Write to {first} now. Not to {second} though."}) + "\n"


async def text_of_deltas(gate, said, **options):
    attempt = gate.text(Script(*pieces(said), STOP), **options)
    sent, withheld = await read_text(attempt)
    assert withheld is None
    return attempt, sent


async def text_of_bytes(gate, said, **options):
    attempt = gate.text(Script(*chat(*pieces(said))), "openai-chat", **options)
    sent, withheld = await read_text(attempt)
    assert withheld is None
    return attempt, sent


async def items(gate, said, **options):
    attempt = gate.text(Script(*pieces(said), STOP), **options)
    events = await read_events(attempt)
    return attempt, "".join(e.text + "\n" * (e.kind == "record") for e in events)


async def wire(gate, said, **options):
    attempt = gate.wire(Script(*chat(*pieces(said))), "openai-chat", **options)
    return attempt, content(await read_wire(attempt))


in_every_way = pytest.mark.parametrize("way", [text_of_deltas, text_of_bytes, items, wire])
in_every_unit = pytest.mark.parametrize("unit", UNITS)
in_whole_units = pytest.mark.parametrize("unit", ["sentence", "record", "answer"])


@in_every_way
@in_every_unit
@on_both_loops
async def test_only_the_vaults_own_tokens_become_values(unit, way):
    (vault, token), (_, foreign) = filled(), filled(scope="another tenant")
    gate = Gate(POLICY, **in_unit(unit))
    _, sent = await way(gate, answer(token, foreign), restore=vault)
    assert sent == answer(ADDRESS, foreign)
    _, sent = await way(gate, answer(token, foreign))
    assert sent == answer(token, foreign)
    assert is_idle(gate)


@in_every_way
@pytest.mark.parametrize("unit", ["prefix", "sentence", "record", "answer"])
@on_both_loops
async def test_a_value_that_the_model_brings_up_is_redacted_and_not_learnt(unit, way):
    vault, token = filled()
    _, unknown = filled(STRANGER)
    gate = Gate(POLICY, unit=unit, scanners=[watching([], when="final")])
    _, sent = await way(gate, answer(token, STRANGER), restore=vault)
    assert sent == answer(ADDRESS, LABEL)
    assert POLICY.redact(unknown, restore=vault) == unknown


@in_every_way
@in_every_unit
@on_both_loops
async def test_scanners_see_tokens(unit, way):
    vault, token = filled()
    whens = ["parallel", "final", *["blocking"] * (unit not in ("prefix", "immediate"))]
    seen = {when: [] for when in whens}
    scanners = [watching(seen[when], when=when) for when in whens]
    gate = Gate(POLICY, scanners=scanners, **in_unit(unit))
    _, sent = await way(gate, answer(token, "me"), restore=vault)
    assert sent == answer(ADDRESS, "me")
    for candidates in seen.values():
        assert token in candidates[-1].text_so_far
        assert not any(ADDRESS in candidate.text_so_far for candidate in candidates)


@pytest.mark.parametrize(
    ("pattern", "expected", "count"),
    [
        (r"Ann(?=\[)", f"to X{ADDRESS}Lee now", 1),
        (r"(?<=\])Lee", f"to Ann{ADDRESS}X now", 1),
        (r"Ann\[ema", f"to X{ADDRESS}Lee now", 1),
        (r"...\]Lee", f"to Ann{ADDRESS}X now", 1),
        (r"Ann.*Lee", f"to X{ADDRESS}X now", 1),
        (r"\[.*\]", f"to Ann{ADDRESS}Lee now", None),
        (r"email", f"to Ann{ADDRESS}Lee now", None),
    ],
    ids=["before", "after", "into", "out of", "across", "exactly", "inside"],
)
@in_every_way
@in_whole_units
@on_both_loops
async def test_a_scanner_redacts_around_a_token(unit, way, pattern, expected, count):
    vault, token = filled()
    gate = Gate(POLICY, unit=unit, scanners=[finding(pattern, "X")])
    attempt, sent = await way(gate, f'{{"a": "to Ann{token}Lee now"}}\n', restore=vault)
    assert sent == f'{{"a": "{expected}"}}\n'
    assert attempt.outcome.findings.get("scanner:person") == count


@in_whole_units
@on_both_loops
async def test_a_pseudonym_scanner_makes_no_tokens_in_an_answer(unit):
    vault = Vault(KEY)
    gate = Gate(POLICY, unit=unit, scanners=[finding("Ann", pseudonym=True)])
    _, sent = await text_of_deltas(gate, answer("Ann", "me"), restore=vault)
    assert sent == answer("[REDACTED:person]", "me")
    assert vault.is_empty


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("unit", ["prefix", "sentence", "answer", "immediate"])
@on_both_loops
async def test_channels_and_their_replay_in_every_format(unit, format):
    vault, token = filled()
    arguments = json.dumps({"to": token, "body": token})
    steps = thought(*pieces(token)), text(*pieces(f"Hi {token}.")), call(*pieces(arguments))
    seen = []
    gate = Gate(POLICY, scanners=[watching(seen, when="final")], **in_unit(unit))
    attempt = gate.wire(Script(*stream(format, *steps)), format, restore=vault, **WHO)
    sent = await read_wire(attempt)
    assert not any(ADDRESS in candidate.text for candidate in seen)
    for output, value in [
        (sent, ADDRESS),
        (await gate.replay(attempt.id, restore=vault, **WHO), ADDRESS),
        (await gate.replay(attempt.id, **WHO), token),
    ]:
        message = read(format, output)
        assert (message.reasoning, message.text) == (token, f"Hi {value}.")
        assert [*map(json.loads, message.arguments)] == [{"to": value, "body": token}]


@in_every_unit
@on_both_loops
async def test_a_tool_call_as_an_event(unit):
    vault, token = filled()
    events = chat(tool_call(json.dumps({"to": token, "body": token})), finish="tool_calls")
    attempt = Gate(POLICY, **in_unit(unit)).text(Script(*events), "openai-chat", restore=vault)
    (event,) = [event for event in await read_events(attempt) if event.kind == "tool_call"]
    assert (event.name, json.loads(event.text)) == ("send", {"to": ADDRESS, "body": token})


@in_every_way
@in_every_unit
@on_both_loops
async def test_the_store_keeps_tokens_and_a_replay_restores_its_own(unit, way):
    (vault, token), (other, _) = filled(), filled(scope="another tenant")
    store = MemoryStore()
    gate = Gate(POLICY, store=store, **in_unit(unit))
    attempt, _ = await way(gate, answer(token, "me"), restore=vault, **WHO)

    async def replayed(restore):
        result = await gate.replay(attempt.id, restore=restore, **WHO)
        return content(result) if way is wire else result

    assert await replayed(vault) == answer(ADDRESS, "me")
    assert await replayed(filled()[0]) == answer(ADDRESS, "me")  # as another process would
    for stranger in (other, filled(STRANGER)[0], Vault(KEY), None):
        assert await replayed(stranger) == answer(token, "me")
    assert ADDRESS.encode() not in await store.get(attempt.id)
    assert is_idle(gate)


@in_every_way
@in_whole_units
@on_both_loops
async def test_the_store_keeps_what_was_redacted_redacted(unit, way):
    vault, token = filled()
    gate = Gate(POLICY, unit=unit, scanners=[finding(r"Ann.*Lee", "X")])
    attempt, _ = await way(gate, answer(f"Ann{token}Lee", STRANGER), restore=vault, **WHO)
    result = await gate.derive(scanners=[], policy=POLICY).replay(attempt.id, **WHO)
    assert (content(result) if way is wire else result) == answer(f"X{token}X", LABEL)


@in_every_way
@on_both_loops
async def test_an_answer_with_an_empty_vault_is_stored(way):
    gate = Gate(POLICY)
    attempt, _ = await way(gate, "Hello.", restore=Vault(KEY), **WHO)
    result = await gate.replay(attempt.id, **WHO)
    assert (content(result) if way is wire else result) == "Hello."


@in_every_unit
@on_both_loops
async def test_digests_are_of_what_came_and_what_was_sent(unit):
    def digest(data):
        return hmac.new(b"key", data.encode(), "sha256").hexdigest()

    vault, token = filled()
    gate, records = audited(POLICY, digest_key=b"key", **in_unit(unit))
    attempt, sent = await text_of_deltas(gate, answer(token, "me"), restore=vault, **WHO)
    assert records[0]["input_digest"] == digest(answer(token, "me"))
    assert records[0]["output_digest"] == digest(answer(ADDRESS, "me"))
    assert attempt.outcome.bytes_released == len(sent)


@in_every_unit
@on_both_loops
async def test_no_record_log_or_repr_has_a_value(unit, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    vault, token = filled()
    audit, evidence, seen = tmp_path / "audit", tmp_path / "evidence", []
    sinks = {"audit": JSONLinesSink(audit), "evidence": JSONLinesSink(evidence)}
    gate = Gate(POLICY, scanners=[watching(seen, when="parallel")], **sinks, **in_unit(unit))
    released, _ = await text_of_deltas(gate, answer(token, "me"), restore=vault, **WHO)
    await gate.replay(released.id, restore=vault, **WHO)
    blocked = gate.text(Script(answer(token, "me"), answer("CASE-123456", "me")), restore=vault)
    _, withheld = await read_text(blocked)
    assert withheld.reason == "blocked"
    assert token in evidence.read_text()
    assert len(audit.read_text().splitlines()) == 3
    shown = repr([gate, released, released.outcome, blocked._order, withheld, seen, vault])
    for place in (shown, audit.read_text(), evidence.read_text(), caplog.text):
        assert ADDRESS not in place
        assert KEY not in place


@on_both_loops
async def test_a_vault_opens_nobody_elses_result():
    vault, token = filled()
    gate = Gate(POLICY)
    attempt, _ = await text_of_deltas(gate, token, restore=vault, **WHO)
    with pytest.raises(Withheld, match="unauthorized"):
        await gate.replay(attempt.id, recipient="u2", destination="portal", restore=vault)


@on_both_loops
async def test_a_key_is_not_a_vault():
    gate = Gate(POLICY)
    message = "^(restore|vault) must be a Vault or None, not str$"
    with pytest.raises(TypeError, match=message):
        gate.text(Script(), restore=KEY)
    with pytest.raises(TypeError, match=message):
        gate.wire(Script(), "openai-chat", restore=KEY)
    with pytest.raises(TypeError, match=message):
        await gate.replay("0" * 32, restore=KEY)
    with pytest.raises(TypeError, match=message):
        await gate.check("Hello.", vault=KEY)
