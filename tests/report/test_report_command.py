import asyncio
import gzip
import json
import os
import random
import subprocess
import sys
import tracemalloc
from contextlib import suppress

import pytest
from audit_records import line, of_first_release, record, traffic
from holdback import Done, Gate, Policy, Rule, Withheld
from holdback._report.reading import MAX_LINE_CHARS
from holdback.audit import JSONLinesSink
from manual_pages import samples
from report_kit import report, shown, squeezed

GOOD = record(random.Random(0), reason="released", findings={}, findings_by_channel={})
POLICY = Policy([Rule("case-id", pattern="CASE-[0-9]{6}")], packs=["pii"])
ANSWERS = ["Hello.", "Mail jo@acme.io or al@acme.io.", "See CASE-123456.", "Bye."]


@pytest.fixture
def audit(tmp_path):
    path = tmp_path / "audit.jsonl"
    path.write_text("".join(map(line, traffic(0, 40, 3600))))
    return path


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """(audit, evidence), from an enforcing gate and one in shadow mode."""
    folder = tmp_path_factory.mktemp("real")
    paths = folder / "audit.jsonl", folder / "evidence.jsonl"
    sinks = dict(zip(("audit", "evidence"), map(JSONLinesSink, paths), strict=True))

    async def source(text):
        yield text
        yield Done("stop")

    async def answer(gate, text):
        with suppress(Withheld):
            async with gate.text(source(text), recipient="u1") as attempt:
                async for _ in attempt:
                    pass
        return attempt.id

    async def run():
        gate = Gate(POLICY, unit="answer", digest_key=b"k" * 32, **sinks)
        ids = [await answer(gate, text) for text in ANSWERS]
        await gate.check("I am jo@acme.io", recipient="u2")
        await gate.replay(ids[0], recipient="u1")
        await answer(Gate(POLICY, shadow=True, **sinks), ANSWERS[2])

    asyncio.run(run())
    return paths


def test_the_records_of_real_gates(real):
    result = report(real[0])
    assert (result.exit_code, result.stderr) == (0, "")
    text = squeezed(result.stdout)
    assert text.startswith("7 records, ")
    assert "Skipped" not in text
    answers, shadow = text.split("Answers, in shadow mode: 1\n")
    shadow, checks = shadow.split("Prompts and checks: 1\n")
    checks, replays = checks.split("Replays: 1\n")
    assert " released 3 75.0%\n with findings 1 25.0%\n blocked 1 25.0%\n" in answers
    assert " pii.email 2 1 25.0% 0\n channels: text 2\n" in answers
    assert " case-id 1 1 25.0% 1\n" in answers
    assert " u1 4 100.0% 2 1\n" in answers
    assert "Time to first text" in answers
    assert "Would have ended as Attempts Share\n blocked 1 100.0%" in shadow
    assert "Would have withheld\n case-id 1 1 100.0% 1" in shadow
    assert " u2 1 100.0% 1 0" in checks
    assert " released 1 100.0%" in replays
    for kept in map(json.loads, real[1].read_text().splitlines()):
        assert f"look up: {kept['attempt_id']}" in text


def test_evidence_is_never_shown(real, tmp_path):
    audit, evidence = real
    assert "CASE-123456" in evidence.read_text()
    alone = report(evidence)
    assert alone.exit_code == 2
    assert "this is evidence" in alone.stderr
    both = report(audit, evidence, "--html", tmp_path / "page.html")
    assert f"Skipped 2 lines: evidence (first at {evidence}:1)" in both.stdout
    assert "CASE-" not in alone.output + both.output + (tmp_path / "page.html").read_text()


def test_records_of_the_first_release_and_of_later_ones():
    found = GOOD | {"findings": {"r": 2}, "findings_by_channel": {"tool": {"r": 2}}}
    old = shown([of_first_release(found)])
    assert " r 2 1 100.0% 0\n look up" in old
    assert "Route" not in old
    mixed = shown([of_first_release(found), found | {"new": [{}]}, found | {"kind": "batch"}])
    assert "channels: tool 2, not recorded 2" in mixed
    assert "Records of other kinds: 1" in mixed


def test_counts_may_have_a_point_and_may_be_nought():
    text = shown([GOOD | {"findings": {"r": 2.0, "none": 0}}])
    assert " r 2 1 100.0% 0\n" in text
    assert "none" not in text


def test_refused_routes_are_no_answers():
    refused = GOOD | {"kind": "route", "reason": "unauthorized", "route": "POST /v1/files"}
    text = shown([GOOD, refused, refused, refused | {"shadow": True}])
    assert "Answers: 1\n" in text
    assert "Refused routes: 2\n" in text
    assert "Routes that would have been refused, in shadow mode: 1\n" in text
    assert " POST /v1/files 2 100.0%\n" in text


def changed(**changes):
    return line(GOOD | changes)


WRONG = {
    "kind": [None, 1, ["wire"]],
    "reason": [None, {}],
    "attempt_id": [None, 7],
    "shadow": ["false", 0],
    "recipient": [7, ["u1"]],
    "started_at": [0, "2026-02-30T00:00:00Z", "2026-03-02T00:00:00", "9999-12-31T23:59:59-23:00"],
    "first_release_seconds": [-1, "1", True, 1e300, 10**400],
    "findings": [[], "r", {"r": "1"}, {"r": True}, {"r": -1}, {"r": 1.5}, {"r": 10**30}, {"r": {}}],
    "findings_by_channel": [{"text": 1}, {"text": {"r": None}}, {"text": {"r": {}}}],
}
BAD_LINES = {
    "torn or not JSON": [
        changed()[:200] + "\n",
        changed()[:200] + changed(),
        changed(first_release_seconds=float("nan")),
        changed(total_seconds=float("inf")),
        "[" * 100_000 + "\n",
        "9" * 5000 + "\n",
        "\0" * 100 + "\n",
    ],
    "not an audit record": [
        *("null\n", "[]\n", "{}\n", '"text"\n'),
        changed(first_release_seconds=0.25).replace("0.25", "1e999"),
        *(changed(**{field: value}) for field, values in WRONG.items() for value in values),
    ],
    "not UTF-8": [changed(recipient="@").replace("@", "\udce9")],
    "longer than 1,000,000 characters": ["x" * (MAX_LINE_CHARS + 1) + "\n"],
}


@pytest.mark.parametrize("cause", BAD_LINES)
def test_bad_lines_are_counted_and_skipped(cause):
    bad = BAD_LINES[cause]
    data = "".join([changed(), "\n", *bad, changed()]).encode(errors="surrogateescape")
    result = report("-", input=data)
    first, second = result.stdout.splitlines()[:2]
    assert (result.exit_code, first.split(",")[0]) == (0, "2 records")
    assert second.startswith(f"Skipped {len(bad)} line")
    assert second.endswith(f": {cause} (first at standard input:3)")


def test_a_line_at_the_limit_is_read_and_its_names_are_cut():
    longest = changed(recipient="x" * (MAX_LINE_CHARS + 1 - len(changed(recipient=""))))
    for ending in ("\n", ""):
        text = report("-", input=changed() + longest[:-1] + ending).stdout
        assert text.startswith("2 records")
        assert f" {'x' * 197}... " in text


def test_a_huge_line_is_not_kept(audit):
    with audit.open("r+b") as file:
        file.truncate(2**26)
    tracemalloc.start()
    try:
        assert "Skipped 1 line: longer than" in report(audit).stdout
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


def test_files_as_people_save_them(audit):
    expected, data = report(audit).stdout, audit.read_bytes()
    bom = "\ufeff".encode()
    for ending in (b"\r\n", b"\r", b"\n\n", b" \t\n ", b"\n" + bom):
        assert report("-", input=bom + data.replace(b"\n", ending)).stdout == expected
    assert report(audit, audit.parent / "." / audit.name).stdout == expected


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "this is empty"),
        (b"\n \n", "this is empty"),
        (b"a,b\n1,2\n", "there are no audit records"),
        (changed().encode("utf-16"), "in UTF-8"),
        (gzip.compress(changed().encode(), mtime=0), "not compressed"),
    ],
    ids=["empty", "blank", "csv", "utf-16", "gzip"],
)
def test_a_file_without_records(data, message, audit, tmp_path):
    (path := tmp_path / "other").write_bytes(data)
    alone = report(path, "--html", tmp_path / "page.html")
    assert (alone.exit_code, alone.stdout) == (2, "")
    assert not (tmp_path / "page.html").exists()
    beside = report(audit, path)
    assert (beside.exit_code, beside.stdout[:10]) == (0, "40 records")
    assert message in alone.stderr
    assert message in beside.stderr


def test_paths_that_cannot_be_used(audit, tmp_path):
    pages = [tmp_path / "no" / "page.html", tmp_path, "-", ""]
    for arguments in [[tmp_path / "missing"], [tmp_path], *([audit, "--html", it] for it in pages)]:
        result = report(*arguments)
        assert (result.exit_code, result.stdout) == (2, ""), arguments


def test_the_page_overwrites_only_a_page(audit, tmp_path):
    before = audit.read_bytes()
    (link := tmp_path / "link.html").symlink_to(audit)
    os.link(audit, hard := tmp_path / "hard.html")
    for target in (audit, link, hard):
        assert "would overwrite an input" in report(audit, "--html", target).stderr
    assert "not a page" in report("-", "--html", audit, input=before).stderr
    assert audit.read_bytes() == before
    for _ in range(2):
        assert report(audit, "--html", tmp_path / "page.html").exit_code == 0


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_users_strings_cannot_steer_the_terminal(encoding):
    name = "a\x1b[2J\n\x9b\u202e\ud800é語"
    fields = dict.fromkeys(["recipient", "model", "route", "reason", "attempt_id"], name)
    text = changed(**fields, findings={name: 1}, findings_by_channel={name: {name: 1}})
    run = subprocess.run(
        [sys.executable, "-m", "holdback", "report", "-"],
        input=text.encode(),
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": encoding},
    )
    output = run.stdout.decode(encoding)
    assert output.count(r"a\x1b[2J\n\x9b\u202e\ud800é") == 7, run.stderr
    assert output.replace("\n", "").isprintable()


def test_the_manual_shows_todays_report():
    rng, entries = random.Random(0), []
    for minute in range(400):
        rule = "case-id" if minute % 100 == 0 else "pii.email"
        findings = {rule: 2} if minute % 10 == 0 else {}
        entry = record(rng, 60 * minute, shadow=True, findings=findings)
        entry["reason"] = "blocked" if rule == "case-id" else "released"
        entries.append(line(entry | {"findings_by_channel": {"text": findings}}))
    example = samples("docs/tuning.md", "")[0].code.removesuffix("...\n")
    assert report("-", input="".join(entries)).stdout.startswith(example)
