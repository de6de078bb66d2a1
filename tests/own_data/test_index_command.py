"""`holdback index`: the CSV files that it reads, and the file that it writes."""

import base64
import hashlib
import io
import os
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from holdback import Policy, PolicyError, Rule, _core
from holdback._cli import _csv_columns, _index, main

KEY = "a key of sixteen bytes or more"
SALT = bytes(range(16))
VALUES = ["617326624931", "Ann Lee", "004418273655", "Núñez, José"]
CLEAN = 'account,name,city\n617326624931,Ann Lee,Leeds\n004418273655,"Núñez, José",Cádiz\n'
HEADER, FIRST, SECOND = CLEAN.splitlines(keepends=True)
BOTH = "--column account --column name"

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and terminals")


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_key(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOLDBACK_INDEX_KEY", KEY)


@pytest.fixture
def _fixed_salt(monkeypatch):
    monkeypatch.setattr(_index, "token_bytes", lambda size: SALT[:size])


def index(content, options=BOTH, output="c.idx"):
    Path("c.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return CliRunner().invoke(main, f"index c.csv {options} -o {output}", catch_exceptions=False)


def index_of(values):
    writer = _core.IndexWriter(KEY.encode(), SALT)
    writer.add(values)
    return writer.finish()[0]


def found(text, path="c.idx", key=KEY):
    policy = Policy([Rule("customer", index=path, index_key=key)])
    return [text[finding.start : finding.end] for finding in policy.scan(text)]


def with_separator(separator):
    return CLEAN.replace(",", separator).replace(f"Núñez{separator}", "Núñez,")


def workbook():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", CLEAN)
    return content.getvalue()


def test_from_a_csv_file_to_findings():
    result = index(CLEAN)
    assert result.exit_code == 0
    assert result.stdout.endswith("Wrote c.idx: 4 distinct values\n")
    assert "Warning" not in result.stderr
    text = "ANN\nLEE of Leeds has 6173 2662 4931, and Nunez Jose has no account."
    assert found(text) == ["ANN\nLEE", "6173 2662 4931", "Nunez Jose"]


SAME = {
    "semicolons": with_separator(";").replace('"', ""),
    "tabs": with_separator("\t"),
    "bars": with_separator("|"),
    "a sep= line": "sep=;\r\n" + with_separator(";"),
    "a sep= line for a rare separator": '"sep=^"\n' + with_separator("^"),
    "a mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    "a title": 'Customers; all, "new\n\n,,\n' + CLEAN,
    "comments": "# a, b, c\n" * 5 + CLEAN,
    "empty rows": f"\n{HEADER},,\n{FIRST}\n  \n , ,,,\n{SECOND}\n\n",
    "stray spaces": with_separator(" , ").replace("\n", " \n"),
    "spaces of other kinds": CLEAN.replace("name", "\xa0name\t").replace('é"', 'é"\xa0'),
    "quoted line breaks": CLEAN.replace("Ann Lee", '"Ann\r\nLee"').replace("city", '"home\ncity"'),
    "quotes in a cell": CLEAN.replace("Leeds", '"the ""Old"" town"').replace("Cádiz", '5" disk'),
    "header case": CLEAN.replace("account,name", "ACCOUNT,Name"),
    "joined files": f'{HEADER}{FIRST}\ufeff"Account","Name","City"\n{SECOND}',
    "two of a column that is not indexed": CLEAN.replace("city", "city,city"),
    "short rows": CLEAN.replace(",Leeds", ""),
    "a separator after each row": HEADER + (FIRST + SECOND).replace("\n", ",\n"),
    "row numbers": f",{HEADER}0,{FIRST}1,{SECOND}",
    "Excel's text formula": CLEAN.replace("004418273655", '="004418273655"'),
    "Excel's text formula in quotes": CLEAN.replace("004418273655", '"=""004418273655"""'),
    "an apostrophe": CLEAN.replace("\n0", "\n'0"),
    "words for no value": CLEAN + "NULL,#VALUE!,York\n",
    "damage in a column that is not indexed": CLEAN.replace("Leeds", "1.5E+11"),
    "rows in another order, and twice": HEADER + SECOND + FIRST + SECOND,
}


@pytest.mark.usefixtures("_fixed_salt")
@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_file_as_people_save_it_gives_the_same_index(content):
    result = index(content)
    assert result.exit_code == 0, result.stderr
    assert Path("c.idx").read_bytes() == index_of(VALUES)


@pytest.mark.usefixtures("_fixed_salt")
@pytest.mark.parametrize(
    ("content", "options"),
    [
        ('name\nAnn Lee\n\n"Núñez, José"\nName\n', ""),
        ("name\nAnn Lee,,\nNúñez; José\n\n", ""),
        ("name\nAnn Lee\nNúñez, José\n", "--separator tab"),
        ("Name\n" + with_separator(";"), ""),
        ("Name,Head office,\n\n" + CLEAN, ""),
        ("kind,name,note\nname,Ann Lee,\nname,Núñez José,\n", ""),
    ],
)
def test_one_column(content, options):
    result = index(content, f"--column name {options}")
    assert result.exit_code == 0, result.stderr
    assert Path("c.idx").read_bytes() == index_of(VALUES[1::2])


@pytest.mark.usefixtures("_fixed_salt")
def test_rows_are_not_lost_between_blocks_or_batches(monkeypatch):
    monkeypatch.setattr(_csv_columns, "_BLOCK_CHARS", 7)
    monkeypatch.setattr(_csv_columns, "_BATCH_ROWS", 3)
    numbers = [str(617326624000 + n) for n in range(250)]
    content = "account,note\r\n" + "".join(f'{number},"a\r\nb"\r\n' for number in numbers)
    assert index(content, "--column account").exit_code == 0
    assert Path("c.idx").read_bytes() == index_of(numbers)
    assert "c.csv:502: column" in index(content + "6.1E+11,c", "--column account").stderr
    assert "c.csv:502: this is not" in index(content.encode() + b"\xe9", "--column account").stderr


def account(cell):
    return CLEAN.replace("004418273655", cell)


REFUSED = {
    "an exponent": (account("6.17327E+11"), ":3: column 'account' has a number in scientific"),
    "a decimal comma": (account('"6,17327E+11"'), ":3: column 'account' has a number in scien"),
    "a round exponent": (account("6E+11"), "with the column as text"),
    "an exponent without a sign": (account("'6.17326624931e11"), "scientific"),
    "a float": (account("617326624931.0"), ":3: column 'account' has a whole number with a dec"),
    "a number format": (account('"617,326,624,931.00"'), "--as-written"),
    "garbled text": (CLEAN.encode().decode("latin-1"), ":3: column 'name' has characters that"),
    "lost characters": (CLEAN.replace("ú", "\ufffd"), "garbled"),
    "a quote that is never closed": (CLEAN + '55512,"Bo Chen,York\n' + FIRST, ":4: a quote"),
    "a quote that the next one closes": (CLEAN.replace("Ann", '"Ann'), ":2: a quote"),
    "a quote in the header": (CLEAN.replace("city", '"city'), ":1: a quote"),
    "a separator in a value": (CLEAN.replace('"', ""), ":3: this row has 4 cells, but the header"),
    "that, before an empty cell": (f"{HEADER}{FIRST}55512,Chen, Bo,\n", ":3: this row has 4"),
    "that, in the first row": (f"{HEADER}55512,Chen, Bo,\n{FIRST}", ":2: this row has 4"),
    "another separator": (HEADER + FIRST.replace(",", ";"), ":2: this row is one cell"),
    "a row in quotes": (f'{HEADER}"{FIRST.strip()}"', ":2: this row is one cell"),
    "a second header": (CLEAN + "name,account,city\n", ":4: this is a second header"),
    "a sorted file": (FIRST + SECOND + FIRST + HEADER + SECOND, ":4: there are rows above"),
    "a name twice": (CLEAN.replace("city", "Name"), ":1: cells 2 and 3 of the header are both"),
    "a missing column": (CLEAN.replace("name", "who"), ":1: there is no column 'name' in this"),
    "a misspelt column": (CLEAN.replace("name", "names"), "cell 2 is spelled almost like 'name'"),
    "no header": (FIRST + SECOND, "add a header line"),
    "a header too far down": ("\n" * 99 + "Title\n" + CLEAN, "in the first 100 lines"),
    "Windows-1252": (CLEAN.encode("cp1252"), ":3: this is not UTF-8"),
    "UTF-16": (CLEAN.encode("utf-16"), ":1: this is not UTF-8"),
    "UTF-16 without a mark": ((HEADER + FIRST).encode("utf-16-le"), ":1: this is not UTF-8"),
    ".xlsx": (workbook(), "workbook"),
    ".xls": (bytes.fromhex("d0cf11e0a1b11ae1"), "workbook"),
    "a long line": (CLEAN + "a," * 500_000 + "a\n", ":4: this line is longer than 1,000,000"),
    "a long cell": (CLEAN + '"' + "Ann Lee\n" * 125_001, ":4: a cell is longer than 1,000,000"),
    "an empty file": ("\ufeff\n", "empty"),
    "only a header": (HEADER, "no value to index"),
    "only short values": (HEADER + "1234,Bo,Leeds\n", "no value to index"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_a_file_that_would_be_misread_is_refused_without_showing_a_cell(content, message):
    Path("c.idx").write_bytes(b"old")
    result = index(content)
    assert result.exit_code == 2
    assert message in result.stderr
    shown = (result.stdout + result.stderr).lower()
    cells = ("1732", "4418", "555", "ann", "lee", "jos", "chen", "cádiz", "e+11")
    assert [cell for cell in cells if cell in shown] == []
    assert sorted(os.listdir()) == ["c.csv", "c.idx"]
    assert Path("c.idx").read_bytes() == b"old"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("account\n617326624931\n6,17327E+11\n", ":3: column 'account' has a number in scientific"),
        ("account\n617326624931\nLee, Ann\n", "--separator"),
        ("Account\n\nnumber;name\n617326624931;Ann Lee\n", ":3: this row has 2 cells"),
    ],
)
def test_a_header_of_one_cell_over_wider_rows(content, message):
    result = index(content, "--column account")
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize("cell", ["12345E67", "617.326.000", "250.000", "10.20.30.0", "6173.25"])
def test_numbers_that_are_not_damaged(cell):
    assert index(account(cell)).exit_code == 0
    assert found(f"It is {cell}.") == [cell]


def test_as_written_is_for_one_column():
    content = CLEAN.replace("Leeds", "52000.00")
    assert index(content, "--column account --as-written city").exit_code == 0
    assert found("617326624931 earns 52,000.00") == ["617326624931", "52,000.00"]
    assert index(content, "--as-written account --column city").exit_code == 2


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (
            "\nAll customers\n" + CLEAN,
            "above the header, which were left out: 1, the first at line 2",
        ),
        (CLEAN + "55512345,Bo\nChen,York\n", "fewer cells than the header: 2, the first at line 4"),
        (CLEAN + '55512345,Bo Chen,"York\n5,Al Wu,Ely"\n', "stray quotes may have made of rows"),
        (CLEAN + "55512,Bo Chen,York\n", "numbers under 8 digits"),
        (CLEAN + "Total,,2\n", '"Total", which were indexed too: 1, the first at line 4'),
        (HEADER + "617326624931,Bo,Leeds\n", "column 'name' has no value to index"),
    ],
)
def test_what_may_have_been_meant_otherwise_gets_a_warning(content, warning):
    result = index(content)
    assert result.exit_code == 0
    assert [warning in line for line in result.stderr.splitlines() if "Warning" in line] == [True]


def test_cells_that_are_left_out_are_counted_for_each_column():
    rows = ["1234,,York", "12,NULL,York", f"\u2003,{'long ' * 99},York", FIRST]
    result = index(CLEAN + "\n".join(rows), f"{BOTH} --column NAME")
    assert [line.split() for line in result.stdout.splitlines()] == [
        ["column", "values", "too", "short", "too", "long", "empty"],
        ["account", "3", "2", "0", "1"],
        ["NAME", "3", "0", "1", "2"],
        ["Wrote", "c.idx:", "4", "distinct", "values"],
    ]


def test_standard_input():
    result = CliRunner().invoke(main, f"index - {BOTH} -o c.idx", CLEAN, catch_exceptions=False)
    assert result.exit_code == 0
    assert found("Ann Lee") == ["Ann Lee"]


@pytest.mark.parametrize("key", [None, "", "fifteen bytes.."])
def test_it_needs_a_key(key, monkeypatch):
    monkeypatch.delenv("HOLDBACK_INDEX_KEY")
    if key is not None:
        monkeypatch.setenv("HOLDBACK_INDEX_KEY", key)
    result = index(CLEAN)
    assert (result.exit_code, os.listdir()) == (2, ["c.csv"])
    assert "HOLDBACK_INDEX_KEY" in result.stderr
    assert "fifteen" not in result.stderr


def test_a_policy_reads_the_variable_as_the_command_does(monkeypatch):
    monkeypatch.setenv("HOLDBACK_INDEX_KEY", " ключ из шестнадцати байт\n")
    assert index(CLEAN).exit_code == 0
    assert found("Ann Lee", key=None) == ["Ann Lee"]


@pytest.mark.parametrize(
    ("options", "output", "message"),
    [
        ("", "c.idx", "--column"),
        ("--column ''", "c.idx", "--column"),
        (f"{BOTH} --separator ';;'", "c.idx", "one character"),
        (BOTH, "./c.csv", "this is the input"),
        (BOTH, "absent/c.idx", "absent/c.idx: No such file"),
        (BOTH, "absent/", "regular file"),
        (BOTH, "-", "regular file"),
    ],
)
def test_mistakes_in_the_arguments(options, output, message):
    result = index(CLEAN, options, output)
    assert (result.exit_code, result.stdout, os.listdir()) == (2, "", ["c.csv"])
    assert message in result.stderr
    assert Path("c.csv").read_bytes() == CLEAN.encode()


def test_it_does_not_replace_a_policy():
    Path("c.toml").write_text("packs = []")
    assert "this is no index" in index(CLEAN, output="c.toml").stderr
    assert Path("c.toml").read_text() == "packs = []"


def test_placeholders_are_no_values():
    assert index(CLEAN + "#WERT!,Unknown,York\nNONE,(blank),Ely\n").exit_code == 0
    assert found("Wert, unknown, none, blank, Ann Lee") == ["Ann Lee"]


@posix_only
def test_it_replaces_neither_a_link_to_its_input_nor_a_pipe():
    os.symlink("c.csv", "link")
    os.mkfifo("pipe")
    assert "this is the input" in index(CLEAN, output="link").stderr
    assert "regular file" in index(CLEAN, output="pipe").stderr


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize(
    ("failure", "status"), [(OSError(28, "No space left on device"), 2), (KeyboardInterrupt(), 1)]
)
def test_a_failure_while_writing_leaves_only_the_old_index(step, failure, status, monkeypatch):
    def fail(*_):
        raise failure

    Path("c.idx").write_bytes(b"old")
    monkeypatch.setattr(os, step, fail)
    result = index(CLEAN)
    assert (result.exit_code, sorted(os.listdir())) == (status, ["c.csv", "c.idx"])
    assert Path("c.idx").read_bytes() == b"old"
    assert "Wrote" not in result.stdout


@posix_only
def test_a_new_index_has_ordinary_permissions_and_a_later_one_keeps_the_old():
    index(CLEAN)
    assert os.stat("c.idx").st_mode == os.stat("c.csv").st_mode
    os.chmod("c.idx", 0o640)
    os.symlink("c.idx", "current")
    assert index(HEADER + FIRST, output="current").exit_code == 0
    assert stat.S_IMODE(os.stat("c.idx").st_mode) == 0o640
    assert found("617326624931 or 004418273655") == ["617326624931"]


@posix_only
def test_a_policy_keeps_the_index_that_it_opened():
    index(HEADER + FIRST)
    policy = Policy([Rule("customer", index="c.idx", action="redact", replacement="X")])
    index(HEADER + SECOND)
    assert policy.redact("Ann Lee or Núñez José") == "X or Núñez José"
    assert found("Ann Lee or Núñez José") == ["Núñez José"]


@posix_only
def test_a_terminal_gets_a_progress_bar():
    Path("c.csv").write_bytes(CLEAN.replace("\n", "\r\n").encode())
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "holdback", "index", "c.csv", *BOTH.split(), "-o", "c.idx"]
    try:
        subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
        shown = os.read(screen, 4096)
    finally:
        os.close(screen)
        os.close(terminal)
    assert b" 0%" in shown
    assert b"100%" in shown


# Indexes that people have built must stay readable: a change to these bytes needs a new version.
PINNED_VALUES = [*VALUES, "山田太郎", "AB-12345", "Straße 7"]
PINNED = bytes.fromhex(
    "686f6c646261636b20696e6465780d0a01000000000000000001020304050607"
    "08090a0b0c0d0e0f145e870ce697bb6fb15b530efc8191bf0700000000000000"
    "0000000000000000000000000000000004000000000000000700000000000000"
    "18000000000000002200000000000000ac000000000000000010000000000000"
    "5a4c8a3a000000005aac35f6da9612847b126d4f347f86370140000564064200"
    "004000f034c6002100084091000180800185e9921c408c409a1d3bac705bb007"
    "4ec78913988e234d25897b2d4d79eb555fdaa9ee86426956ff87dd8e7367ac89"
    "f783883e1e8ca5c55c35b9de9ce5ffc7"
)


def test_the_format_is_pinned():
    assert index_of(PINNED_VALUES) == PINNED


def test_a_stored_index_finds_its_values():
    Path("c.idx").write_bytes(PINNED)
    spelled = ["6173-2662-4931", "ann lee", "004418273655", "NUNEZ JOSE", "山田太郎", "ab12345"]
    assert found(", or ".join([*spelled, "STRASSE 7", "Ann Li"])) == [*spelled, "STRASSE 7"]


def test_each_index_has_its_own_salt():
    index(CLEAN, output="a.idx")
    index(CLEAN, output="b.idx")
    first, second = Path("a.idx").read_bytes(), Path("b.idx").read_bytes()
    assert first[-48:-32] != second[-48:-32]


def test_the_file_holds_no_value_and_no_key():
    index(CLEAN)
    content = Path("c.idx").read_bytes()
    words = [*VALUES, KEY, "annlee", "nunez", "Núñez", "jose", "José", "617326", "273655"]
    spellings = {case(word) for word in words for case in (str, str.lower, str.upper)}
    codecs = ("utf-8", "latin-1", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
    forms = {spelling.encode(codec) for spelling in spellings for codec in codecs}
    for plain in list(forms):
        forms |= {plain.hex().encode(), base64.b64encode(plain)[:-2]}
        forms |= {hashlib.new(name, plain).digest()[:8] for name in ("md5", "sha1", "sha256")}
    forms |= {int(VALUES[0]).to_bytes(5, order) for order in ("little", "big")}
    assert [form for form in forms if form in content] == []


def refusal(content, key=KEY):
    Path("c.idx").write_bytes(content)
    with pytest.raises(PolicyError, match=r"rule 'customer'.*c\.idx") as raised:
        Policy([Rule("customer", index="c.idx", index_key=key)])
    return str(raised.value)


def test_a_wrong_key_is_refused():
    message = refusal(PINNED, key=KEY + "!")
    assert "key" in message
    assert KEY not in message


def test_a_file_that_is_cut_off_anywhere_or_runs_on_is_refused():
    for length in range(len(PINNED)):
        refusal(PINNED[:length])
    refusal(PINNED + b"\0")


@pytest.mark.parametrize("bits", [0x01, 0x80])
def test_a_file_with_any_byte_changed_is_refused(bits):
    for position, byte in enumerate(PINNED):
        refusal(PINNED[:position] + bytes([byte ^ bits]) + PINNED[position + 1 :])


@pytest.mark.parametrize("content", [b"", CLEAN.encode() * 9, bytes(4096), workbook()], ids=len)
def test_a_foreign_file_is_refused_without_being_shown(content):
    message = refusal(content)
    assert "holdback index" in message
    assert "account" not in message


def test_a_newer_version_is_refused():
    assert PINNED[16] == 1
    assert "upgrade holdback" in refusal(PINNED[:16] + b"\x02" + PINNED[17:])
