"""`holdback bench`."""

import json
import random

import pytest
from click.testing import CliRunner
from holdback._cli import _workload, main


@pytest.fixture
def bench(tmp_path):
    policy = tmp_path / "policy.toml"
    policy.write_text('[[rule]]\nid = "case-id"\npattern = "CASE-[0-9]{6}"\n')

    def run(name, corpus, *arguments):
        if corpus is not None:
            (tmp_path / name).write_bytes(corpus)
        options = [f"--policy={policy}", f"--corpus={tmp_path / name}", *arguments]
        return CliRunner().invoke(main, ["bench", *options], catch_exceptions=False)

    return run


def test_it_needs_no_arguments_and_shows_progress():
    result = CliRunner().invoke(main, ["bench"], catch_exceptions=False)
    assert result.exit_code == 0
    assert all(part in result.stdout for part in ("MB/s", "µs an OpenAI event", "at p99"))
    assert all(part in result.stdout for part in ("parsed in full", "made up"))
    assert "Streaming text deltas" in result.stderr


@pytest.mark.parametrize(("start", "line_end"), [("", "\n"), ("\ufeff", " \r\n\r\n")])
def test_figures_for_a_corpus(bench, start, line_end):
    texts = ["ab CASE-12 ok", "CASE-123456", "", "é"]
    corpus = start + "".join(json.dumps({"text": text}) + line_end for text in texts)
    report = json.loads(bench("corpus.jsonl", corpus.encode(), "--json").stdout)
    assert (report["texts"], report["bytes"], report["texts_with_findings"]) == (3, 26, 1)
    # After "ab C", "ASE-", "12 o", "k" and "é", this many wait: 1, 5, 0, 0 and 0.
    assert report["held_characters"] == {"mean": 1.2, "p99": 5, "max": 5}
    assert report["scan_mb_per_second"] > 0


def test_plain_text_is_a_corpus(bench):
    report = json.loads(bench("corpus.md", b"Some prose. " * 500, "--json").stdout)
    assert (report["bytes"], report["held_characters"]["max"]) == (6000, 0)
    assert report["microseconds_per_delta"] > 0
    assert report["microseconds_per_event"] > 0
    assert report["microseconds_per_parsed_event"] > 0
    assert not report["made_up_corpus"]


def test_reshaped_events_mean_the_same_in_other_orders():
    rng = random.Random(0)
    *events, done = _workload.openai_events(["é\n", '"b'] * 20, rng)
    *reshaped, end = _workload.reshaped([*events, done], rng)
    values = [json.loads(event[6:]) for event in reshaped]
    assert (values, end) == ([json.loads(event[6:]) for event in events], done)
    assert len({tuple(value) for value in values}) == len(events)


def test_a_corpus_that_is_all_blocked(bench):
    result = bench("corpus.txt", b"CASE-123456")
    assert result.exit_code == 0
    assert result.stdout.count("not measured") == 3


@pytest.mark.parametrize(
    ("name", "corpus", "named"),
    [
        ("absent.txt", None, "absent.txt"),
        ("empty.txt", b"", "no text"),
        ("wide.txt", "text".encode("utf-16"), "UTF-8"),
        ("bad.jsonl", b'{"text": "a"}\n{CASE-123456\n', "bad.jsonl:2"),
        ("key.jsonl", b'{"answer": "CASE-123456"}\n', '"text"'),
    ],
)
def test_a_bad_corpus_exits_with_2_and_names_the_cause(bench, name, corpus, named):
    result = bench(name, corpus)
    assert (result.exit_code, result.stdout) == (2, "")
    assert named in result.stderr
    assert "123456" not in result.stderr


def test_a_policy_that_needs_whole_texts_is_measured_in_the_answer_unit(bench, tmp_path):
    pytest.importorskip("regex")
    rule = "[[rule]]\nid = 'twice'\npattern = '(z)\\1'\nengine = 'regex'"
    (tmp_path / "policy.toml").write_text(rule)
    report = json.loads(bench("corpus.txt", b"twelve chars", "--json").stdout)
    assert report["held_characters"]["max"] == 12


DOCUMENT = "The supplier shall deliver the goods within thirty days of each written order."


@pytest.mark.parametrize(
    ("keys", "recited", "clean", "held"),
    [
        ("values = ['617326624931']", "6173 2662 4931", "so 61732 ok", 5),
        (f"documents = ['{DOCUMENT}']", DOCUMENT.upper(), "supplier fax", 8),
    ],
)
def test_rules_on_own_data_are_measured(bench, tmp_path, keys, recited, clean, held):
    (tmp_path / "policy.toml").write_text(f"[[rule]]\nid = 'own'\naction = 'redact'\n{keys}")
    corpus = "\n".join(json.dumps({"text": text}) for text in (clean, recited))
    report = json.loads(bench("corpus.jsonl", corpus.encode(), "--json").stdout)
    counts = [report[key] for key in ("texts_with_findings", "text_streams", "event_streams")]
    assert (counts, report["request"]) == ([1, 1, 1], None)
    assert report["held_characters"]["max"] == held


@pytest.mark.parametrize(("number", "part"), [(0, "system"), (1, "user"), (2, "tool")])
def test_documents_from_protects_a_request_and_the_report_says_so(bench, tmp_path, number, part):
    (tmp_path / "policy.toml").write_text(f"[[rule]]\nid = 'p'\ndocuments_from = ['{part}']")
    prompt = json.loads(_workload.sample_request())["messages"][number]["content"]
    output = bench("corpus.txt", prompt[:200].encode()).stdout
    assert "1 with findings" in output
    assert f"5,000 made-up characters for each of: {part};" in output


def test_events_that_the_policy_stops_are_not_timed(bench, monkeypatch):
    def with_a_member(*arguments):
        return [b'data: {"choices":[],"note":"CASE-123456 "}\n\n', *events(*arguments)]

    events = _workload.openai_events
    monkeypatch.setattr(_workload, "openai_events", with_a_member)
    output = bench("corpus.txt", b"Some prose.").stdout
    assert "WireGuard.push   not measured: the policy stops or alters every stream" in output
    assert "1 stream of deltas and 0 of events" in output


def test_a_wrong_output_gives_no_figures(bench, monkeypatch):
    monkeypatch.setattr(_workload, "deltas", lambda text: [text[1:]])
    result = bench("corpus.txt", b"Some prose.")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "differs from Policy.redact" in result.stderr
