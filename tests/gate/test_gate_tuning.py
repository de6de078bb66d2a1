"""What a gate reports for tuning: findings by channel, all of them in shadow mode, and evidence."""

import dataclasses
import json
import multiprocessing
import random

import pytest
import wire_streams
from gate_kit import (
    HANG,
    POLICY,
    STOP,
    Script,
    allow,
    audited,
    chat,
    deny_on,
    is_idle,
    on_both_loops,
    read_text,
    read_wire,
    tool_call,
    turns,
)
from holdback import Gate, Limits, Policy, Rule, Scanner, Vault, Verdict, Withheld
from holdback.audit import JSONLinesSink
from wire_kit import FORMATS

NAME, CASE = "Project Nightjar", "CASE-123456"
MIXED = chat({"reasoning_content": f"{NAME}. "}, f"{NAME}, {NAME}. ", tool_call(f'["{NAME}"]'))
PAIR = Policy(
    [
        *POLICY.rules,
        Rule("one", terms=["alpha"], action="flag"),
        Rule("two", terms=["omega"], action="flag"),
        Rule("both", together=["one", "two"]),
    ]
)
ONLY_FLAGS = Policy(
    [Rule("codename", terms=[NAME], action="flag")]
    + [dataclasses.replace(rule, action="flag") for rule in PAIR.rules if rule.id != "codename"]
)


def redacting(word):
    async def redact(candidate):
        at = candidate.text.find(word)
        return Verdict.allow() if at < 0 else Verdict.redact([(at, at + len(word), "[x]")])

    return Scanner(redact, name="words", channels=["text", "reasoning"])


@on_both_loops
async def test_findings_are_recorded_and_counted_by_channel():
    sdk = pytest.importorskip("opentelemetry.sdk.metrics")
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader

    reader = InMemoryMetricReader()
    provider = sdk.MeterProvider(metric_readers=[reader])
    gate, records = audited(unit="sentence", scanners=[redacting(",")], meter_provider=provider)
    await read_wire(gate.wire(Script(*MIXED), "openai-chat"))
    await read_text(gate.text(Script(CASE, STOP)))

    assert records[0]["findings"] == {"codename": 4, "scanner:words": 1}
    assert records[0]["findings_by_channel"] == {
        "text": {"codename": 2, "scanner:words": 1},
        "reasoning": {"codename": 1},
        "tool": {"codename": 1},
    }
    metrics = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    [points] = [it.data.data_points for it in metrics if it.name == "holdback.findings"]
    keys = "rule", "action", "channel"
    assert {tuple(it.attributes[key] for key in keys): it.value for it in points} == {
        ("codename", "redact", "text"): 2,
        ("codename", "redact", "reasoning"): 1,
        ("codename", "redact", "tool"): 1,
        ("scanner:words", "redact", "text"): 1,
        ("case-id", "block", "text"): 1,
    }


@on_both_loops
async def test_every_way_in_records_a_request_id():
    gate, records = audited(store=None)
    attempt = gate.text(Script("Hi", STOP), recipient="u1", request_id="a")
    await read_text(attempt)
    await read_wire(gate.wire(Script(*chat("Hi")), "openai-chat", request_id="b"))
    await gate.check("Hi", request_id="c")
    await gate.replay(attempt.id, recipient="u1", request_id="d")
    await gate.check("Hi")
    assert [record["request_id"] for record in records] == ["a", "b", "c", "d", None]
    with pytest.raises(TypeError, match="request_id"):
        gate.text(Script(), request_id=7)


def random_steps(rng):
    def pieces(text):
        cuts = sorted(rng.sample(range(len(text)), 4))
        return [text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]

    def words():
        return " ".join(rng.choices([NAME, CASE, "alpha", "omega", "and so on."], k=5)) + " "

    arguments = json.dumps({"note": words()})
    return wire_streams.text(*pieces(words())), wire_streams.call(*pieces(arguments))


@pytest.mark.parametrize("format", FORMATS)
@on_both_loops
async def test_shadow_mode_counts_as_flags_do_and_judges_as_enforcing_does(format):
    rng, blocked = random.Random(format), 0
    for _ in range(12):
        events = wire_streams.stream(format, *random_steps(rng))
        options = {
            "unit": rng.choice(["prefix", "sentence", "answer", "immediate"]),
            "accept_disclosure": True,
            "scanners": rng.choice([[], [Scanner(allow, when="final")]]),
        }
        gate, records = audited(PAIR, **options)
        for judge in (gate, gate.derive(policy=ONLY_FLAGS), gate.derive(shadow=True)):
            sent = await read_wire(judge.wire(Script(*events), format))
        enforced, flagged, shadowed = records
        assert sent == b"".join(events)
        for key in ("reason", "retract", "bytes_inspected", "bytes_released"):
            assert shadowed[key] == enforced[key]
        assert shadowed["findings_by_channel"] == flagged["findings_by_channel"]
        assert is_idle(gate)
        blocked += enforced["findings"] != flagged["findings"]
    assert blocked > 3


@pytest.mark.parametrize("when", ["blocking", "parallel", "final"])
@on_both_loops
async def test_shadow_mode_counts_after_a_scanner_denies(when):
    scanners = [Scanner(deny_on("Stop"), when=when, name="judge")]
    gate, records = audited(unit="sentence", scanners=scanners, shadow=True)
    deltas = ["Stop here. Then ", 0.02, f"{NAME}. ", 0.02, f"And {NAME}."]
    await read_text(gate.text(Script(*deltas, STOP)))
    await read_wire(gate.wire(Script(*chat(*deltas[::2])), "openai-chat"))
    for record in records:
        assert (record["reason"], record["denied_by"]) == ("blocked", "judge")
        assert record["findings"] == {"codename": 2}
    assert len(records) == 2


@pytest.mark.parametrize("ending", [[ValueError()], [], [HANG], [STOP, "late"]])
@on_both_loops
async def test_the_block_stays_the_reason_however_the_rest_ends(ending):
    gate, records = audited(shadow=True)
    attempt, sent = gate.text(Script(f"{CASE} ", f"{CASE} and ", *ending)), ""
    with pytest.raises((ValueError, EOFError)):  # noqa: PT012
        async with attempt:
            async for text in attempt:
                sent += text
                if ending == [HANG] and "and" in sent:
                    break
        raise EOFError
    assert [(it["reason"], it["findings"]) for it in records] == [("blocked", {"case-id": 2})]
    assert is_idle(gate)


@on_both_loops
async def test_shadow_mode_counts_all_of_a_long_text_and_of_a_prompt():
    gate, records = audited(shadow=True)
    text = f"{CASE} {'filler ' * 30_000}{NAME} {CASE}"
    assert await gate.check(text) == text
    assert await gate.check(text, vault=Vault(b"k" * 32)) == text
    assert [it["findings"] for it in records] == [{"case-id": 2, "codename": 1}] * 2


@on_both_loops
async def test_counting_gives_way_to_the_budget_and_changes_no_verdict():
    gate, records = audited(unit="answer", shadow=True, limits=Limits(max_buffered_bytes=3000))
    await read_text(gate.text(Script("x " * 1000, STOP)))
    await read_text(gate.text(Script("x " * 1000, f"{CASE} ", f"{NAME} ", STOP)))
    assert [it["reason"] for it in records] == ["released", "blocked"]
    assert is_idle(gate)


@pytest.mark.parametrize(
    ("unit", "limits", "deltas"),
    [
        ("answer", Limits(max_buffered_bytes=5000), ["x " * 500, f"{CASE} "]),
        ("prefix", Limits(max_held_bytes=5000), [f"{CASE} ", *["x " * 500] * 12]),
    ],
)
@on_both_loops
async def test_counting_leaves_evidence_and_digests_as_enforcing_has_them(unit, limits, deltas):
    kept = []
    gate, records = audited(unit=unit, limits=limits, evidence=kept.append, digest_key=b"k")
    for judge in gate, gate.derive(shadow=True):
        await read_text(judge.text(Script(*deltas, STOP)))
    assert CASE in kept[0].text
    assert kept[0].data == kept[1].data
    assert records[0]["input_digest"] == records[1]["input_digest"]


@on_both_loops
async def test_evidence_that_does_not_fit_does_not_stop_the_counting():
    limits = Limits(max_buffered_bytes=4000)
    gate, records = audited(shadow=True, limits=limits, evidence=[].append)
    await read_text(gate.text(Script("x " * 1300, f"{CASE} ", *[f"{NAME}. "] * 5, STOP)))
    assert records[0]["findings"] == {"case-id": 1, "codename": 5}


@on_both_loops
async def test_a_stream_that_is_only_counted_takes_no_slot():
    gate, records = audited(shadow=True, limits=Limits(max_streams=1))
    async with gate.text(Script(f"{CASE} ", HANG)) as blocked:
        await anext(blocked)
        await turns()
        await read_text(gate.text(Script("Fine.", STOP)))
    assert [record["reason"] for record in records] == ["released", "blocked"]


@pytest.mark.parametrize("shadow", [False, True])
@on_both_loops
async def test_redacted_answers_are_evidence_only_when_asked_for(shadow):
    kept = []
    gate = Gate(PAIR, unit="sentence", scanners=[redacting("Ann")], evidence=kept.append)
    texts = [f"About {NAME}.", "Ann wrote.", "Clean.", "Only alpha.", CASE]
    for wanted, expected in [(False, [CASE]), (True, [*texts[:2], CASE])]:
        kept.clear()
        judge = gate.derive(evidence_redactions=wanted, shadow=shadow)
        for text in texts:
            await read_text(judge.text(Script(text, STOP)))
        assert [entry.text for entry in kept] == expected
    assert [entry.reason for entry in kept] == ["released", "released", "blocked"]
    attempt = judge.wire(Script(*MIXED), "openai-chat")
    await read_wire(attempt)
    assert (kept[-1].attempt_id, kept[-1].data) == (attempt.id, b"".join(MIXED))


@on_both_loops
async def test_evidence_of_a_redaction_changes_neither_output_nor_store():
    gate = Gate(POLICY, evidence=[].append, evidence_redactions=True)
    attempt = gate.text(Script(f"About {NAME}.", STOP), recipient="u1")
    assert await read_text(attempt) == ("About [internal].", None)
    assert await gate.replay(attempt.id, recipient="u1") == "About [internal]."
    with pytest.raises(Withheld):
        await gate.check(CASE)


def test_evidence_redactions_needs_a_sink():
    with pytest.raises(ValueError, match="set evidence too"):
        Gate(POLICY, evidence_redactions=True)
    with pytest.raises(TypeError, match="True or False"):
        Gate(POLICY, evidence=print, evidence_redactions="false")


def write_past_a_size_limit(path):
    import resource
    import signal

    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    sink, (_, hard) = JSONLinesSink(path), resource.getrlimit(resource.RLIMIT_FSIZE)
    sink({"n": 1})
    resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 4, hard))
    with pytest.raises(OSError, match="too large"):
        sink({"n": 2})
    resource.setrlimit(resource.RLIMIT_FSIZE, (hard, hard))
    sink({"n": 3})


def write_many(path):
    sink = JSONLinesSink(path)
    for _ in range(500):
        sink({"filler": "x" * 9000})


def in_processes(function, path, count):
    context = multiprocessing.get_context("spawn")
    processes = [context.Process(target=function, args=(path,)) for _ in range(count)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * count
    return path.read_text().splitlines()


def test_the_record_after_a_write_that_was_cut_short_is_whole(tmp_path):
    pytest.importorskip("resource")
    path = tmp_path / "audit.jsonl"
    assert in_processes(write_past_a_size_limit, path, 1) == ['{"n":1}', '{"n"', '{"n":3}']


def test_a_write_in_progress_is_not_taken_for_a_torn_line(tmp_path):
    lines = in_processes(write_many, tmp_path / "audit.jsonl", 3)
    assert lines.count('{"filler":"%s"}' % ("x" * 9000)) == 1500
    assert len(lines) < 1505  # a writer that is kept from running leaves a blank line
