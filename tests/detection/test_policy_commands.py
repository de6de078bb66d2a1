"""`holdback scan`, `holdback check` and `holdback eval`."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from holdback._cli import main

RULES = """\
[[rule]]
id = "case-id"
pattern = 'CASE-[0-9]{6}'
must_match = ["see CASE-{{digits:6}}"]
must_not_match = ["CASE-12"]

[[rule]]
id = "key"
pattern = 'key-[a-z]+'
action = "redact"
"""


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_policy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.toml").write_text(RULES)


def holdback(command, stdin=None):
    result = CliRunner().invoke(main, command, stdin, catch_exceptions=False)
    return result.exit_code, result.output


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_scan_gives_places_and_no_values(mark, newline):
    lines = ["é CASE-123456 key-abc", "", "key-abc"]
    Path("a.txt").write_bytes((mark + newline.join(lines)).encode())
    expected = "a.txt:1:3: case-id\na.txt:1:15: key\na.txt:3:1: key\n"
    assert holdback("scan a.txt --policy p.toml") == (1, expected)


def test_scan_json_and_clean_input():
    status, output = holdback("scan - --json", "Hi\nto a@b.io")
    place = {"file": "-", "line": 2, "column": 4, "start": 6, "end": 12}
    assert (status, json.loads(output)) == (1, place | {"rule": "pii.email", "action": "redact"})
    assert holdback("scan -", "nothing here") == (0, "")


def test_scan_goes_on_after_a_file_that_it_cannot_read():
    Path("wide.txt").write_bytes("a@b.io".encode("utf-16-le"))
    Path("a.txt").write_text("a@b.io")
    status, output = holdback("scan missing.txt wide.txt a.txt")
    assert status == 2
    assert all(part in output for part in ("missing.txt: No", "as UTF-8", "a.txt:1:1: pii.email"))


def test_check_prints_hold_back():
    status, output = holdback("check p.toml")
    rows = [line.split() for line in output.splitlines()]
    assert status == 0
    assert rows[1:3] == [["case-id", "block", "11", "characters"], ["key", "redact", "unbounded"]]
    assert output.endswith("OK: 2 rules, 2 examples\n")


def test_check_runs_examples_without_showing_them():
    Path("p.toml").write_text(RULES + 'must_match = ["key-a", "KEY-b"]\nmust_not_match = ["key-c"]')
    status, output = holdback("check p.toml")
    assert status == 2
    assert "p.toml: rule 'key': item 2 of must_match is not found" in output
    assert "p.toml: rule 'key': item 1 of must_not_match is found" in output
    assert "key-c" not in output


def test_check_reports_a_mistake():
    Path("p.toml").write_text(RULES + "acton = 'flag'")
    message = "Error: p.toml: rule 'key': unknown key 'acton'; did you mean 'action'?\n"
    assert holdback("check p.toml") == (2, message)


def test_check_lists_what_an_import_cannot_honour():
    rules = "[[rules]]\nid = 'a'\nregex = 'a+'\nkeywords = ['b']\n[[rules]]\nid = 'c'\npath = 'd'"
    Path("gitleaks.toml").write_text(rules)
    status, output = holdback("check gitleaks.toml")
    assert status == 0
    assert "note: rule 'a': also matches where none of its keywords" in output
    assert "note: rule 'c': left out" in output


OWN_DATA = """\
[[rule]]
id = "listed"
values = ["Ann Lee", "ann lee", "Bo"]
must_match = ["ANN LEE"]

[[rule]]
id = "indexed"
index = "c.idx"

[[rule]]
id = "prompt"
documents = ["Answer only questions about invoices.", "Be brief."]
documents_from = ["system", "tool"]
min_chars = 20
must_match = ["answer ONLY questions about"]
must_not_match = ["Be brief."]
"""


def test_check_describes_rules_on_own_data_without_showing_it(monkeypatch):
    monkeypatch.setenv("HOLDBACK_INDEX_KEY", "a key of sixteen bytes or more")
    Path("p.toml").write_text(OWN_DATA)
    assert holdback("index - --column n -o c.idx", "n\n617326624931\n55512\n12\n13\n")[0] == 0
    result = CliRunner().invoke(main, "check p.toml", catch_exceptions=False)
    assert result.stdout.splitlines()[1:] == [
        "listed   block   the start of a value",
        "indexed  block   a run of digits, or words that may start a value",
        "prompt   block   the tail that occurs in a document",
        "rule 'listed' protects 1 value; left out: 1 too short, 0 too long",
        "rule 'indexed' protects 2 values in an index; left out: 2 too short, 0 too long",
        "rule 'prompt' protects 2 documents (46 bytes) and each request's text from system, tool, "
        "in runs of 20 letters and digits or more",
        "OK: 3 rules, 3 examples",
    ]
    values, document = result.stderr.splitlines()
    assert values.startswith("Warning: rule 'listed': some values are left out: 1 too short")
    assert document.startswith("Warning: rule 'prompt': item 2 of documents is shorter than")

    monkeypatch.setenv("HOLDBACK_INDEX_KEY", "another key of sixteen bytes")
    status, output = holdback("check p.toml")
    assert status == 2
    assert "Error: p.toml: rule 'indexed': index " in output


def test_check_takes_a_rule_that_has_only_a_request():
    Path("p.toml").write_text("[[rule]]\nid = 'prompt'\ndocuments_from = ['system']")
    status, output = holdback("check p.toml")
    assert status == 0
    assert "protects each request's text from system, in runs of 48" in output


@pytest.mark.parametrize("command", ["scan -", "filter", "filter --format openai-chat", "eval -"])
def test_a_command_without_a_request_refuses_documents_from(command):
    rule = "[[rule]]\nid = 'prompt'\ndocuments_from = ['system']\n"
    Path("p.toml").write_text(rule)
    status, output = holdback(f"{command} --policy p.toml", labelled("fine"))
    assert status == 2
    assert output.startswith("Error: rule 'prompt': documents_from reads a request")
    Path("p.toml").write_text(f"{RULES}{rule}enabled = false")
    assert "documents_from" not in holdback(f"{command} --policy p.toml", labelled("fine"))[1]


@pytest.mark.parametrize("command", ["scan -", "filter", "eval -", "bench --corpus -"])
def test_a_warning_is_one_plain_line(command):
    Path("p.toml").write_text("[[rule]]\nid = 'name'\nvalues = ['Ann Lee', 'Xu']")
    result = CliRunner().invoke(main, f"{command} --policy p.toml", labelled("fine"))
    assert result.exit_code == 0
    assert result.stderr.startswith("Warning: rule 'name': some values are left out: 1 too short")
    assert not any(part in result.stderr for part in (".py", "UserWarning", "Xu"))


def labelled(text, *spans):
    keys = ("start", "end", "type")
    return json.dumps({"text": text, "spans": [dict(zip(keys, s, strict=True)) for s in spans]})


LABELLED = "\n".join(
    [
        labelled("CASE-123456 and CASE-654321", (2, 7, "CASE_ID")),
        labelled("CASE 123456", (0, 11, "case-id")),
        labelled("key-abc, next", (7, 9, "key"), (0, 3, "TOKEN")),
        "",
        labelled("CASE-111111", (0, 4, "PERSON")),
        labelled("a key-word"),
        labelled("fine"),
        labelled("also fine"),
    ]
)


def test_eval_figures():
    status, output = holdback("eval - --policy p.toml --json", "\ufeff" + LABELLED)
    figures = json.loads(output)
    assert status == 0
    assert figures["rules"]["case-id"]["precision"] == pytest.approx(1 / 3)
    assert figures["rules"]["case-id"]["recall"] == 1 / 2
    assert figures["rules"]["key"]["f1"] == 0
    assert (figures["total"]["precision"], figures["total"]["recall"]) == (1 / 5, 1 / 3)
    assert (figures["false_block_rate"], figures["false_redaction_rate"]) == (1 / 4, 1 / 4)
    assert figures["unscored_labels"] == {"PERSON": 1, "TOKEN": 1}


def test_eval_table_with_a_mapped_type():
    status, output = holdback("eval - --policy p.toml --type TOKEN=k*", LABELLED)
    assert status == 0
    assert output.splitlines()[2].split() == ["key", "2", "2", "0.500", "0.500", "0.500"]
    assert "false-block rate: 0.250" in output
    assert "123456" not in output


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "no texts"),
        ("CASE-123456", "-:1: this line is not JSON"),
        ('{"text": "CASE-123456"}', "-:1: this needs a text and a list of spans"),
        (labelled("CASE-123456", (0, 12, "key")), "-:1: the span 0 to 12 is not inside"),
        (labelled("CASE-123456", ("0", 2, "key")), "-:1: a span needs"),
        (labelled("CASE-123456\ud800"), "-:1: the text has half a surrogate"),
    ],
)
def test_eval_refuses_bad_lines(line, message):
    status, output = holdback("eval -", line)
    assert status == 2
    assert message in output
    assert "123456" not in output
