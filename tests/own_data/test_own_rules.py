"""The keys of rules on values, indexes and documents: checks, files, overrides and digests."""

import copy
import dataclasses
import json
import pickle
import subprocess
import sys

import pytest
from holdback import Policy, PolicyError, Rule, Withheld, _core
from holdback._policy._examples import failures

KEY = "the key of these tests"
VARIABLE = "HOLDBACK_INDEX_KEY"
NAME, ACCOUNT = "Ann Kestrel", "617326624931"
TERMS = "The supplier shall deliver the goods no later than the thirtieth day after the order"
PRICES = "Prices stay as they are listed in the second annex until both parties agree otherwise"
ALL_CHANNELS = ("text", "reasoning", "tool", "other")


def write_index(path, values, key=KEY):
    writer = _core.IndexWriter(key.encode(), b"s" * 16)
    writer.add(values)
    path.with_suffix(".new").write_bytes(writer.finish()[0])
    return path.with_suffix(".new").replace(path)


def policy_of(**keys):
    return Policy([Rule("r", **keys)])


def found(policy, text, channel="text"):
    return [text[finding.start : finding.end] for finding in policy.scan(text, channel=channel)]


def prompt(system):
    return json.dumps({"messages": [{"role": "system", "content": system}]}).encode()


def refusal(build):
    """The message, once no exception in its chain, shown or not, is seen to hold a secret."""
    with pytest.raises(PolicyError) as raised:
        build()
    error, shown = raised.value, []
    while error:
        shown.append(repr(error))
        error = error.__context__
    assert not [word for word in ("Kestrel", "61732", "supplier", KEY) if word in str(shown)]
    return str(raised.value)


@pytest.fixture
def folder(tmp_path):
    """Its name would be a glob, and it is not the working directory."""
    path = tmp_path / "policies [live]"
    path.mkdir()
    return path


@pytest.fixture
def load(folder):
    def write_and_load(keys, before=""):
        (folder / "policy.toml").write_text(f"{before}\n[[rule]]\nid = 'r'\n{keys}", "utf-8")
        return Policy.load(folder / "policy.toml")

    return write_and_load


@pytest.fixture
def index(folder, monkeypatch):
    monkeypatch.setenv(VARIABLE, KEY)
    return write_index(folder / "people.idx", [NAME, ACCOUNT])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"values": NAME}, "values must be a list of strings"),
        ({"values": [NAME, int(ACCOUNT)]}, "item 2 of values must be a string"),
        ({"values": [NAME + "\ud83d"]}, "item 1 of values has half of a surrogate pair"),
        ({"values": []}, "values is empty; list at least one value"),
        ({"values": ["", " "]}, "no value is left, since all are blank"),
        ({"values": ["Al", "1234", "Kestrel" * 40]}, "no value is left: 2 too short ("),
        ({"values_file": [NAME]}, "values_file must be a string, not list"),
        ({"values_file": f"{NAME}\n{ACCOUNT}"}, "values_file must be a path"),
        ({"index": ""}, "index must be a path"),
        ({"index": "a\0"}, "index must be a path"),
        ({"index": "a", "index_key": "Kestrel" + " " * 16}, "index_key needs at least 16 bytes"),
        ({"index": "a", "index_key": int(ACCOUNT)}, "index_key must be str or bytes, not int"),
        ({"values": [NAME], "index_key": KEY}, "index_key is for an index"),
        ({"documents": TERMS}, "documents must be a list of strings"),
        ({"documents": [TERMS.encode()]}, "item 1 of documents must be a string"),
        ({"documents": [], "documents_from": []}, "documents is empty"),
        ({"documents_files": []}, "documents_files is empty"),
        ({"documents_files": "*.md"}, "documents_files must be a list of paths or globs"),
        ({"documents_files": [TERMS + "\n"]}, "item 1 of documents_files must be a path"),
        ({"documents_from": "system"}, "documents_from must be a list"),
        ({"documents_from": ["user", TERMS]}, "item 2 of documents_from is no part of a request"),
        ({"documents_from": ["assistant"]}, "use one of system, user, tool"),
        *(
            ({"documents": [TERMS], "min_chars": count}, "min_chars must be a whole number from 4")
            for count in (3, 1001, "48", 48.0, True)
        ),
        ({"values": [NAME], "min_chars": 48}, "min_chars is for documents"),
        ({"values": [NAME], "terms": [NAME]}, "it has both terms and values"),
        ({"values_file": "a", "index": "b"}, "it has both values_file and index"),
        ({"index": "a", "documents_from": ["user"]}, "it has both index and documents_from"),
        ({"documents": [TERMS], "together": ["a", "b"]}, "it has both documents and together"),
        ({"values": [NAME], "validate": "luhn"}, "validate is for a pattern"),
        ({"documents": [TERMS], "engine": "regex"}, 'engine = "regex" is for a pattern'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_names_the_rule_and_shows_no_secret(keys, message):
    said = refusal(lambda: policy_of(**keys))
    assert said.startswith("rule 'r': ")
    assert message in said


@pytest.mark.parametrize("count", [4, 1000])
def test_min_chars_at_its_limits(count):
    policy = policy_of(documents=["x" * 1000], min_chars=count)
    assert (found(policy, "x" * (count - 1)), found(policy, "x" * count)) == ([], ["x" * count])


def test_min_chars_is_48_by_default():
    policy = policy_of(documents=["x" * 99])
    assert (found(policy, "x" * 47), found(policy, "x" * 48)) == ([], ["x" * 48])


def test_values_that_are_left_out_are_counted_in_a_warning():
    rule = Rule("r", values=[NAME, NAME.upper(), "", " ", "Zed", "9876", "Kestrel" * 40])
    for build in (Policy, Policy.default().extend):
        with pytest.warns(UserWarning, match="rule 'r': .*2 too short.* 1 too long") as warned:
            policy = build([rule])
        [warning] = warned
        assert warning.filename == __file__
        assert not any(word in str(warning.message) for word in ("Zed", "9876", "Kestrel"))
        assert policy._summaries() == {"r": ("values", 1, 2, 1)}


@pytest.mark.parametrize(
    "content",
    [
        f"{NAME}\n{ACCOUNT}\nNúñez, José",
        f"\ufeff{NAME}\r\n{ACCOUNT}\r\nNúñez, José\r\n",
        f"# Customers\r\r {NAME}\t\r\ufeff6173 2662 4931\r\u200b\rNu\u0301n\u0303ez, José\r",
        f'{NAME},,\r\n"{ACCOUNT}",,\r\n,,\r\n"Núñez, José",,\r\n',
    ],
    ids=range(4),
)
def test_value_files_as_people_save_them(folder, load, content, recwarn):
    (folder / "values.txt").write_bytes(content.encode())
    policy = load("values = ['Initech']\nvalues_file = 'values.txt'")
    text = "Customers: ann kestrel, with 6173-2662-4931, Nunez Jose of Initech"
    assert found(policy, text) == ["ann kestrel", "6173-2662-4931", "Nunez Jose", "Initech"]
    assert not recwarn


def test_a_value_file_keeps_the_wide_gaps_of_a_value(folder):
    (folder / "values.txt").write_text("Ann      Kestrel")
    policy = policy_of(values_file=folder / "values.txt")
    assert found(policy, "Ann      Kestrel") == ["Ann      Kestrel"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n# none\n", "holds no values"),
        (f"{NAME} Núñez".encode("cp1252"), "save it as UTF-8"),
        (NAME.encode("utf-16"), "save it as UTF-8"),
        (NAME.encode("utf-16-le"), "save it as UTF-8"),
        (f"name\n{NAME};{ACCOUNT}".encode(), "line 2 has several columns; keep one value a line"),
        *(
            (f"{NAME}\n{number}".encode(), "line 2 is a number that a spreadsheet has rewritten")
            for number in ("6.17327E+11", '"6,17327E+11"', "6e+11", f"{ACCOUNT}.0")
        ),
    ],
    ids=range(9),
)
def test_a_value_file_that_would_be_misread_is_refused(folder, load, content, message):
    (folder / "values.csv").write_bytes(content)
    said = refusal(lambda: load("values_file = 'values.csv'"))
    assert f"policy.toml: rule 'r': values_file {folder / 'values.csv'}: " in said
    assert message in said


def test_values_that_only_resemble_damaged_numbers(folder):
    values = ["12345E67", "617.326.000", "10.20.30.0", "12500.50", "12500 00"]
    (folder / "values.txt").write_text("\n".join(values))
    assert found(policy_of(values_file=folder / "values.txt"), " and ".join(values)) == values


def test_a_hundred_thousand_values(folder):
    (folder / "values.txt").write_text("\n".join(map(str, range(500_000, 600_000))))
    policy = policy_of(values_file=folder / "values.txt")
    assert found(policy, "500000 or 599 999 or 600000") == ["500000", "599 999"]


def test_loading_a_policy_again_opens_its_index_anew(index, load):
    before = load("index = 'people.idx'")
    write_index(index, ["Initech"])
    after = load("index = 'people.idx'")
    text = f"{NAME} of Initech"
    assert (found(before, text), found(after, text)) == ([NAME], ["Initech"])
    assert before.detectors["rule:r"] != after.detectors["rule:r"]


@pytest.mark.parametrize("key", [KEY, KEY.encode(), KEY + "\n"])
def test_a_given_key_takes_the_place_of_the_variable(index, monkeypatch, key):
    monkeypatch.setenv(VARIABLE, "another key, and long enough")
    assert found(policy_of(index=index, index_key=key), NAME) == [NAME]


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("", f"{VARIABLE} is not set"),
        ("Kestrel", f"{VARIABLE} needs at least 16 bytes"),
        ("Kestrel" * 3, "it was built with another key"),
    ],
)
def test_a_missing_or_wrong_key(index, load, monkeypatch, key, message):
    monkeypatch.setenv(VARIABLE, key)
    assert f"rule 'r': index {index}: {message}" in refusal(lambda: load("index = 'people.idx'"))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "cannot be read (No such file"),
        (lambda path: path.unlink() or path.mkdir(), "cannot be read ("),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "cut off"),
        (lambda path: path.write_bytes(path.read_bytes()[:-8] + bytes(8)), "damaged"),
        (lambda path: path.write_text(f"{NAME},{ACCOUNT}\n" * 20), "holdback index"),
        (lambda path: path.write_text(""), "holdback index"),
        (lambda path: write_index(path, ["Al"]), "no value is left: 1 too short"),
    ],
    ids=["missing", "folder", "cut", "damaged", "foreign", "empty", "no values"],
)
def test_an_index_that_cannot_be_used(index, load, spoil, message):
    spoil(index)
    said = refusal(lambda: load("index = 'people.idx'"))
    assert f"policy.toml: rule 'r': index {index}: " in said
    assert message in said


@pytest.mark.parametrize("table", ["", "[defaults]", "[[override]]", "[[rule]]\nid = 'a'"])
def test_a_policy_file_cannot_hold_the_key(index, load, table):
    said = refusal(lambda: load("index = 'people.idx'", f"{table}\nindex_key = '{KEY}'"))
    assert f"index_key is a secret; remove it from the file, and set {VARIABLE}" in said


@pytest.mark.parametrize(
    ("globs", "expected"),
    [
        (["docs/*"], [TERMS]),
        (["docs/terms [final].md"], [TERMS]),
        (["docs/*/*.md"], [PRICES]),
        (["docs/**"], [TERMS, PRICES]),
        (["**/*.md", "docs/old/../*.md"], [TERMS, PRICES]),
    ],
)
def test_globs_are_relative_to_the_policy_file_and_read_a_file_once(folder, load, globs, expected):
    (folder / "docs/old").mkdir(parents=True)
    (folder / "docs/terms [final].md").write_text(TERMS)
    (folder / "docs/old/prices.md").write_bytes(f"\ufeff{PRICES}".replace(" ", "\r\n").encode())
    policy = load(f"documents_files = {globs}")
    assert found(policy, f"{TERMS}? Well: {PRICES}") == expected
    assert policy._summaries()["r"].documents == len(expected)


@pytest.mark.parametrize(
    ("glob", "message"),
    [
        ("docs/*.txt", "*.txt: matches no file; check the path"),
        ("docs", "docs: matches no file; add /* or /**"),
        ("docs/*.md", "wide.md: is not UTF-8 text"),
        ("docs/*.lnk", "gone.lnk: cannot be read"),
        ("", "item 2 of documents_files must be a path"),
    ],
)
def test_documents_are_never_passed_over(folder, load, glob, message):
    (folder / "docs").mkdir()
    (folder / "docs/terms.md").write_text(TERMS)
    (folder / "docs/wide.md").write_text(TERMS, "utf-16")
    (folder / "docs/gone.lnk").symlink_to("nowhere")
    assert message in refusal(lambda: load(f"documents_files = ['docs/terms.md', '{glob}']"))


def test_a_disabled_rule_reads_no_file(load):
    policy = load("index = 'none.idx'", "[[override]]\nmatch = 'r'\nenabled = false")
    assert (policy.rules, policy.detectors, policy._summaries()) == ((), {}, {})


def test_a_summary_names_the_documents_that_are_too_short(folder):
    (folder / "short.md").write_text("")
    texts = ["x" * 29, "x" * 30, "あ" * 9, "あ" * 10, "-" * 5000 + "x" * 30, ""]
    keys = {"documents_files": [folder / "short.md"], "documents_from": ["user"], "min_chars": 30}
    summary = policy_of(documents=texts, **keys)._summaries()["r"]
    short = (*(f"item {number} of documents" for number in (1, 3, 6)), str(folder / "short.md"))
    assert (summary.kind, *summary) == ("documents", 7, 5146, short, ("user",), 30)


def test_only_documents_skip_channel_other_and_only_by_default(load):
    terms = Rule("t", terms=[NAME])
    assert terms.channels == Rule("v", values=[NAME]).channels == ALL_CHANNELS
    assert found(policy_of(documents=[TERMS]), TERMS, "other") == []
    assert found(policy_of(documents=[TERMS], channels=terms.channels), TERMS, "other") == [TERMS]
    policy = load(f"documents = ['{TERMS}']", "[defaults]\nchannels = ['other']")
    assert policy.rules[0].channels == ("other",)


@pytest.mark.parametrize(
    ("changes", "channels"),
    [({"action": "flag"}, ALL_CHANNELS[:3]), ({"channels": ALL_CHANNELS}, ALL_CHANNELS)],
)
def test_a_changed_rule_keeps_its_channels_unless_they_are_changed(changes, channels):
    rule = Rule("r", documents=[TERMS], min_chars=20)
    [changed] = Policy([rule], overrides=[{"match": "*", **changes}]).rules
    assert changed == dataclasses.replace(rule, **changes)
    assert (changed.channels, changed.min_chars) == (channels, 20)


def test_overrides_and_examples_do_not_open_an_index_again(index):
    rule = Rule("r", index=index, must_match=[NAME, "Initech"], must_not_match=[ACCOUNT])
    overrides = [{"match": "r", "action": "redact"}, {"match": "r", "allow_values": [NAME]}]
    policy = Policy([rule], overrides=overrides)
    index.unlink()
    assert policy.extend(allow_values=["x"]).redact(f"{NAME} {ACCOUNT}") == f"{NAME} [REDACTED:r]"
    assert list(failures(policy)) == [
        "rule 'r': item 2 of must_match is not found",
        "rule 'r': item 1 of must_not_match is found",
    ]


def test_examples_run_without_a_request():
    policy = policy_of(documents=[TERMS], documents_from=["user"], must_match=[TERMS, PRICES])
    assert list(failures(policy)) == [
        "rule 'r': item 2 of must_match is not found (examples are run without a request)"
    ]


@pytest.fixture(params=["native", "hyperscan"])
def engine(request):
    if request.param == "hyperscan":
        pytest.importorskip("hyperscan")
    return request.param


def test_both_engines_find_every_kind(engine, index):
    rules = [Rule("v", values=["Initech"]), Rule("i", index=index), Rule("d", documents=[TERMS])]
    policy = Policy([*rules, Rule("p", pattern="x[0-9]")], engine=engine)
    texts = ["INITECH", "6173 2662 4931", "x1", TERMS.replace(" ", "\n")]
    assert found(policy, " so ".join(texts)) == texts


def test_documents_from_needs_a_request(engine):
    policy = Policy([Rule("r", documents=[PRICES], documents_from=["system"])], engine=engine)
    for run in (policy.scan, policy.redact, policy.extend([Rule("t", terms=["a"])]).scan):
        with pytest.raises(ValueError, match="rule 'r': documents_from reads the request"):
            run("")
    text = f"{TERMS}? Well: {PRICES}"
    assert found(policy._without_request(), text) == [PRICES]
    assert found(policy._answering(prompt(TERMS)), text) == [TERMS, PRICES]
    assert found(policy._answering(prompt("Hi"), prompt(TERMS)), text) == [TERMS, PRICES]
    assert found(policy._answering(prompt("Hi")), text) == [PRICES]
    with pytest.raises(Withheld, match="invalid_event"):
        policy._answering(TERMS.encode())


def test_a_policy_that_reads_no_request_stays_itself():
    policy = policy_of(documents=[TERMS])
    assert policy._without_request() is policy._answering(prompt(PRICES)) is policy


def test_extend_adds_data_and_digests_and_leaves_its_base(index):
    base = Policy([Rule("i", index=index)], packs=["pii"], version="7")
    mine = base.extend([Rule("d", documents=[TERMS])]).extend([Rule("v", values=["Initech"])])
    text = f"{NAME} of Initech: {TERMS}"
    assert (found(base, text), found(mine, text)) == ([NAME], [NAME, "Initech", TERMS])
    assert (mine.version, list(mine.detectors)) == ("7", ["pii", "rule:i", "rule:d", "rule:v"])
    assert list(base.detectors) == ["pii", "rule:i"]
    assert [it.kind for it in mine._summaries().values()] == ["index", "documents", "values"]


def test_a_digest_follows_what_is_protected(folder):
    (folder / "a.txt").write_text(TERMS)
    kinds = [
        {"values": [NAME]},
        {"values": [NAME, ACCOUNT]},
        {"values": [NAME + ACCOUNT[:2], ACCOUNT[2:]]},
        {"documents": [NAME]},
        {"documents": [NAME], "min_chars": 47},
        {"documents": [NAME], "documents_from": ["user"]},
        {"documents": [NAME], "documents_from": ["tool"]},
        {"values_file": folder / "a.txt"},
        {"documents_files": [folder / "a.txt"]},
    ]
    digests = [policy_of(**keys).detectors["rule:r"] for keys in kinds]
    assert len(set(digests)) == len(kinds)
    (folder / "a.txt").write_text(PRICES)
    again = [policy_of(**keys).detectors["rule:r"] for keys in kinds]
    assert again[:-2] == digests[:-2]
    assert set(again[-2:]).isdisjoint(digests)
    assert policy_of(terms=[NAME]).detectors == {}


def test_only_who_has_the_key_can_repeat_a_digest(monkeypatch):
    code = f"from holdback import *; print(Policy([Rule('r', values=['{NAME}'])]).detectors)"

    def here():
        return str(policy_of(values=[NAME]).detectors)

    def elsewhere():
        return subprocess.check_output([sys.executable, "-c", code], text=True)

    assert here() != elsewhere().strip()
    monkeypatch.setenv(VARIABLE, KEY)
    keyed = here()
    assert keyed == elsewhere().strip()
    monkeypatch.setenv(VARIABLE, KEY.upper())
    assert here() != keyed


def test_a_rule_is_a_value_that_shows_nothing(index):
    rules = [
        Rule("v", values=iter([NAME])),
        Rule("i", index=index, index_key=KEY),
        Rule("d", documents=[TERMS], documents_files=[], documents_from=["user"], min_chars=9),
    ]
    for rule in rules:
        copies = [copy.deepcopy(rule), pickle.loads(pickle.dumps(rule)), dataclasses.replace(rule)]
        assert len({rule, *copies}) == 1
    assert rules[0] != dataclasses.replace(rules[0], values=[ACCOUNT])
    assert rules[1] == Rule("i", index=str(index), index_key=KEY.encode())
    policy = Policy(rules)
    shown = repr([rules, policy, policy.detectors, policy._own_data, policy._summaries()])
    assert not any(secret in shown for secret in ("Kestrel", "supplier", KEY))
