"""`split_events` on a gate: with scanners, the store, shadow mode and `derive`."""

import pytest
from gate_kit import (
    WHO,
    Script,
    allow,
    chat,
    chunk,
    content,
    deny_on,
    is_idle,
    on_both_loops,
    read_wire,
)
from holdback import Gate, Scanner
from holdback.stores import MemoryStore
from vault_kit import ADDRESS, POLICY, filled, finding
from wire_client import read
from wire_kit import FORMATS, REDACT
from wire_streams import stream, text

CHAT = "openai-chat"


async def pieces_from(gate, format, *pieces, **options):
    attempt = gate.wire(Script(*stream(format, text(*pieces))), format, **options)
    return attempt, [piece for piece in read(format, await read_wire(attempt)).texts if piece]


@on_both_loops
async def test_derive_keeps_the_option_or_changes_it():
    gate, parts = Gate(REDACT, split_events=True), ["See ", "CASE", "-x"]
    for derived, expected in [
        (gate, parts),
        (gate.derive(policy=REDACT), parts),
        (gate.derive(store=False), parts),
        (Gate(REDACT).derive(split_events=True), parts),
        (gate.derive(split_events=False), ["See CASE", "-x"]),
        (gate.derive(shadow=True), ["See CASE", "-x"]),
    ]:
        assert (await pieces_from(derived, CHAT, "See CASE", "-x"))[1] == expected


@pytest.mark.parametrize("format", FORMATS)
@on_both_loops
async def test_each_sentence_leaves_as_its_scanner_has_edited_it(format):
    gate = Gate(REDACT, unit="sentence", scanners=[finding("Ann", "X")], split_events=True)
    _, pieces = await pieces_from(gate, format, "One Ann. Two. Thr", "ee Ann.")
    assert (pieces[0], "".join(pieces)) == ("One X. ", "One X. Two. Three X.")
    assert is_idle(gate)


@on_both_loops
async def test_a_denied_sentence_stays_back_though_its_event_has_begun_to_leave():
    gate = Gate(REDACT, unit="sentence", scanners=[Scanner(deny_on("Bad"))], split_events=True)
    attempt = gate.wire(Script(*chat("Good. Bad. Good.")), CHAT)
    sent = await read_wire(attempt)
    assert (content(sent), b"Bad" in sent) == ("Good. ", False)
    assert attempt.outcome.reason != "released"


@pytest.mark.parametrize("split_events", [False, True])
@on_both_loops
async def test_a_start_is_retracted_like_any_text(split_events):
    gate = Gate(REDACT, scanners=[Scanner(allow, when="final")], split_events=split_events)
    sent = await read_wire(gate.wire(Script(chunk("See CASE-12")), CHAT))
    message = read(CHAT, sent)
    assert (message.text, message.error["retract"]) == ("See " * split_events, split_events)


@pytest.mark.parametrize("format", FORMATS)
@on_both_loops
async def test_the_store_has_starts_with_tokens_and_a_replay_restores_them(format):
    (vault, token), store = filled(), MemoryStore()
    gate = Gate(POLICY, store=store, split_events=True)
    written = f"Hi {token}, or {token[:5]}", token[5:9], f"{token[9:]}, or {token[:3]}", token[3:]
    attempt, pieces = await pieces_from(gate, format, *written, restore=vault, **WHO)
    restored = f"Hi {ADDRESS}, or {ADDRESS}, or {ADDRESS}"
    assert (pieces[0], "".join(pieces)) == (f"Hi {ADDRESS}, or ", restored)
    assert read(format, await gate.replay(attempt.id, **WHO)).text == "".join(written)
    assert read(format, await gate.replay(attempt.id, restore=vault, **WHO)).text == restored
