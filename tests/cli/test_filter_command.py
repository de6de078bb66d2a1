"""`holdback filter`, and what all commands share."""

import csv
import io
import json
import subprocess
import sys

import pytest
from click.testing import CliRunner
from holdback import SSEDecoder, __version__
from holdback._cli import main
from shared_data import shared_path

RULE = '[[rule]]\nid = "case-id"\npattern = "CASE-[0-9]{{6}}"\naction = "{action}"\n'
COMMAND = [sys.executable, "-m", "holdback", "filter"]


@pytest.fixture
def policy(tmp_path):
    def write(action):
        path = tmp_path / f"{action}.toml"
        path.write_text(RULE.format(action=action))
        return f"--policy={path}"

    return write


def holdback(*arguments, stdin=b""):
    return CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)


def openai_stream(*deltas, finish="stop"):
    choices = [{"delta": {"content": delta}, "finish_reason": None} for delta in deltas]
    choices += [{"delta": {}, "finish_reason": finish}] * bool(finish)
    events = [json.dumps({"choices": [{"index": 0, **choice}]}) for choice in choices]
    return "".join(f"data: {data}\n\n" for data in events + ["[DONE]"] * bool(finish)).encode()


def content(stream):
    chunks = [json.loads(e.data) for e in SSEDecoder().push(stream) if e.data != "[DONE]"]
    choices = [choice for chunk in chunks for choice in chunk.get("choices", ())]
    return "".join(choice["delta"].get("content") or "" for choice in choices)


def test_help_lists_every_command_and_version_is_the_packages():
    commands = holdback("--help").stdout.partition("Commands:")[2]
    for name in ("filter", "scan", "check", "bench", "eval", "serve", "verify"):
        assert f"\n  {name} " in commands
    assert __version__ in holdback("--version").stdout
    assert holdback("filtre").exit_code == 2


@pytest.mark.parametrize("text", ["", "plain é 中\n", "\ufeffBOM\r\n\r\n  CASE-1", "é" * 100_001])
def test_clean_text_leaves_byte_for_byte(policy, text, tmp_path):
    data = b"x" * (len(text) > 100_000) + text.encode()  # a read then ends inside a character
    (tmp_path / "in.txt").write_bytes(data)
    for source in ([], ["-"], [tmp_path / "in.txt"]):
        result = holdback("filter", *source, policy("block"), stdin=data)
        assert (result.exit_code, result.stdout_bytes, result.stderr) == (0, data, "")


def test_text_is_redacted(policy):
    result = holdback("filter", policy("redact"), stdin=b"Case CASE-123456 ready.")
    assert (result.exit_code, result.stdout) == (0, "Case [REDACTED:case-id] ready.")


def test_a_block_exits_with_1_and_shows_no_value(policy):
    result = holdback("filter", policy("block"), stdin=b"Case CASE-123456 ready.")
    assert result.exit_code == 1
    assert "Case ".startswith(result.stdout)
    assert result.stderr == "holdback: withheld (blocked).\n"


def test_the_default_policy_applies_without_one():
    result = holdback("filter", stdin=b"Card 4111 1111 1111 1111.")
    assert result.exit_code == 0
    assert result.stdout.startswith("Card [REDACTED:")
    assert "1111" not in result.stdout


def test_a_value_cut_across_events(policy):
    stream = openai_stream("Case CASE-12", "34", "56 ready.")
    result = holdback("filter", "--format=openai-chat", policy("redact"), stdin=stream)
    assert (result.exit_code, content(result.stdout_bytes)) == (0, "Case [REDACTED:case-id] ready.")
    result = holdback("filter", "--format=openai-chat", policy("block"), stdin=stream)
    assert (result.exit_code, content(result.stdout_bytes)) == (1, "")
    assert '"error"' in result.stdout
    assert "[DONE]" not in result.stdout


@pytest.mark.parametrize(
    ("stream", "reason"),
    [
        (openai_stream("see ", "CASE-1", finish=None), "incomplete"),
        (openai_stream("see ", "CASE-1", finish="length"), "truncated"),
        (b"data: CASE-123456\n\n", "invalid_event"),
    ],
)
def test_a_stream_that_does_not_end_normally(policy, stream, reason):
    result = holdback("filter", "--format=openai-chat", policy("block"), stdin=stream)
    assert result.exit_code == 1
    assert f"withheld ({reason})" in result.stderr
    assert "CASE" not in result.output


def test_a_length_limit_fails_even_when_settled_text_passes(policy):
    stream = openai_stream("see ", "CASE-1", finish="length")
    options = ["--format=openai-chat", "--unit=answer", "--release-truncated"]
    result = holdback("filter", *options, policy("block"), stdin=stream)
    assert (result.exit_code, "see " in result.stdout, "CASE" in result.output) == (1, True, False)
    assert "--release-truncated" not in result.stderr


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--release-truncated"], ""),
        (["--release-truncated=all", "--accept-disclosure"], "CASE-1"),
        (["--accept-disclosure", "--release-truncated", "all"], "CASE-1"),
    ],
)
def test_release_truncated_takes_all_or_no_value(policy, tmp_path, options, expected):
    (path := tmp_path / "stream").write_bytes(openai_stream("CASE-1", finish="length"))
    result = holdback("filter", "--format=openai-chat", policy("block"), *options, path)
    assert (result.exit_code, content(result.stdout_bytes)) == (1, expected)


def test_lenient_endings_and_the_hint_that_names_it(policy):
    stream = openai_stream("CASE-1", finish=None) + b"data: [DONE]\n\n"
    command = ["filter", "--format=openai-chat", policy("block")]
    assert "--lenient-endings" in holdback(*command, stdin=stream).stderr
    result = holdback(*command, "--lenient-endings", stdin=stream)
    assert (result.exit_code, result.stdout_bytes) == (0, stream)


def test_split_events_send_the_start_of_an_event_that_never_leaves(policy):
    stream = openai_stream("See CASE-1", finish=None)
    command = ["filter", "--format=openai-chat", policy("block")]
    assert content(holdback(*command, stdin=stream).stdout_bytes) == ""
    assert content(holdback(*command, "--split-events", stdin=stream).stdout_bytes) == "See "


def test_recordings_from_openai_pass_byte_for_byte(policy):
    streams = shared_path("data", "streams")
    with (streams / "INDEX.tsv").open(encoding="utf-8") as index:
        paths = [
            streams / row["file"]
            for row in csv.DictReader(index, delimiter="\t")
            if row["file"].startswith("openai-chat/")
            and (row["vendor"], row["reason"]) == ("openai", "released")
        ]
    assert paths
    for path in paths:
        result = holdback("filter", path, "--format=openai-chat", policy("block"))
        assert (result.exit_code, result.stdout_bytes) == (0, path.read_bytes()), path.name


@pytest.mark.parametrize(
    ("arguments", "stdin", "named"),
    [
        (["absent.txt"], b"", "absent.txt"),
        (["."], b"", "'.'"),
        (["--policy=absent.toml"], b"", "absent.toml"),
        (["--format=openai"], b"", "openai-chat"),
        (["--unit=immediate"], b"", "--accept-disclosure"),
        (["--release-truncated=all"], b"", "--accept-disclosure"),
        ([], "text".encode("utf-16"), "UTF-8"),
        ([], "é".encode()[:1], "UTF-8"),
    ],
)
def test_mistakes_exit_with_2_and_name_the_cause(arguments, stdin, named):
    result = holdback("filter", *arguments, stdin=stdin)
    assert (result.exit_code, result.stdout) == (2, "")
    assert named in result.stderr


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "utf-32"])
@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("text", "Write to jane@acme.io"),
        ("text", "Пишите jane@acme.io"),
        ("openai-chat", openai_stream("Write to jane@acme.io").decode()),
    ],
    ids=["Latin", "Cyrillic", "wire"],
)
def test_wide_text_is_refused_before_any_byte_is_written(format, text, encoding):
    data = text.encode(encoding)
    result = holdback("filter", "--format", format, stdin=data)
    assert (result.exit_code, result.stdout_bytes) == (2, b"")
    assert "save it as UTF-8" in result.stderr
    assert "save it as UTF-8" in holdback("scan", "-", stdin=data).stderr


def test_wide_text_is_refused_when_it_arrives_bytewise():
    class Trickle(io.BytesIO):
        def read1(self, _size):
            return self.read(1)

    result = holdback("filter", stdin=Trickle("! jane@acme.io".encode("utf-16-le")))
    assert (result.exit_code, result.stdout_bytes) == (2, b"")


def test_wide_text_that_follows_other_text_stops_the_output():
    result = holdback("filter", stdin=b"Fine. " * 20_000 + "jane@acme.io".encode("utf-16-le"))
    assert result.exit_code == 2
    assert set(result.stdout) <= set("Fine. ")


def test_a_policy_mistake_names_the_file_and_the_rule(policy):
    result = holdback("filter", policy("blok"))
    assert result.exit_code == 2
    assert all(word in result.stderr for word in ("blok.toml", "case-id", "'block'"))


def test_text_leaves_as_it_arrives_and_a_block_does_not_wait_for_the_end(policy):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([*COMMAND, policy("block")], **pipes) as process:
        process.stdin.write(b"Case CASE-12")
        assert process.stdout.read(100) == b"Case "
        process.stdin.write(b"3456 ready.")
        assert process.wait(timeout=30) == 1
        assert process.stdout.read() == b""


def test_a_reader_that_leaves_causes_no_traceback(policy, tmp_path):
    (tmp_path / "in.txt").write_text("words " * 500_000)
    command = [*COMMAND, policy("block"), tmp_path / "in.txt"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.read(5) == b"words"
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    ("text", "hint"), [(b"Prose.", "needs JSON"), (b'{"a": 1', "ended inside")]
)
def test_the_record_unit_says_what_is_wrong_with_its_input(text, hint):
    result = holdback("filter", "--unit=record", stdin=text)
    assert (result.exit_code, result.stdout) == (1, "")
    assert hint in result.stderr
