"""Every kind of policy gives the same results in another process."""

import copy
import multiprocessing
import os
import pickle
import shutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest
from click.testing import CliRunner
from holdback import Finding, Policy, PolicyError, Rule, TextGuard, Vault, Withheld
from holdback._cli import main

KEY, VARIABLE = "the key of this test's index", "HOLDBACK_INDEX_KEY"
CONTRACT = "The supplier grants a discount of 14% on all orders placed before the end of March."
TEXT = (
    "jane@acme.io, help@acme.io, jo%40acme.io, a@example.com, 4111 1111 1111 1111, CASE-123456, "
    f"Nightjar, Ann’s plan, Ann Lee, 6173 2662 4931, tok_abcd1234, xyxy, http://evil.io. {CONTRACT}"
)
FILE = """\
version = "7"
[defaults]
action = "redact"
[define]
digits = '[0-9]{6}'
[[rule]]
id = "case"
pattern = 'CASE-(?&digits)'
[[rule]]
id = "term"
terms_file = "terms.txt"
[[rule]]
id = "value"
values_file = "values.txt"
[[rule]]
id = "document"
documents_files = ["*.md"]
[[rule]]
id = "link"
allowed_hosts = []
[[rule]]
id = "both"
together = ["case", "term"]
action = "flag"
"""


class Labelled(Policy):
    def __init__(self, label):
        super().__init__([Rule("term", terms=["Nightjar"], action="redact")])
        vars(self)["label"] = label


def behaviour(policy):
    unit = "answer" if any(rule.engine == "regex" for rule in policy.rules) else "prefix"
    guard = TextGuard(policy, unit=unit)
    return {
        "findings": policy.scan(TEXT),
        "tokens": policy.redact(TEXT, vault=Vault(KEY)),
        "stream": [*map(guard.push, TEXT), guard.finish()],
        "described": (policy.version, policy.rules, dict(policy.detectors), policy._notes),
        "types": (type(policy), type(policy._matcher), getattr(policy, "label", None)),
    }


@pytest.fixture(scope="module")
def elsewhere():
    """Calls a function in a process that shares nothing, not even an index's key."""
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as pool:
        pool.submit(os.getpid).result()
        yield lambda *call: pool.submit(*call).result()


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch, elsewhere):
    monkeypatch.chdir(tmp_path)
    Path("files").mkdir()
    for name, text in {
        "p.toml": FILE,
        "terms.txt": "Nightjar\nAnn's plan\n",
        "values.txt": "Ann Lee\n617326624931\n",
        "contract.md": CONTRACT,
        "gitleaks.toml": "[[rules]]\nid = 'tok'\nregex = 'tok_(\\w{8})'\nkeywords = ['other']\n",
    }.items():
        Path("files", name).write_text(text)


def write_index(value):
    Path("a.csv").write_text(f"name\n{value}\n")
    command = "index a.csv --column name -o a.idx"
    assert CliRunner().invoke(main, command, env={VARIABLE: KEY}).exit_code == 0


def redacting(name, **keys):
    return Rule(name, action="redact", **keys)


def with_index():
    write_index("Ann Lee")
    return Policy([redacting("customer", index="a.idx", index_key=KEY)])


def with_engine(module, *rules, **keys):
    pytest.importorskip(module)
    return Policy(rules, **keys)


KINDS = {
    "default": Policy.default,
    "options": lambda: Policy(
        packs=["pii"],
        decode=[],
        allow_samples=True,
        cache_bytes=2**16,
        overrides=[
            {"match": "pii.email", "allow_values": ["help@acme.io"], "pseudonym": True},
            {"match": "pii.credit_card", "mask": {"keep_last": 4}},
            {"match": "pii.phone", "enabled": False},
        ],
    ),
    "files": lambda: Policy.load("files/p.toml"),
    "gitleaks": lambda: Policy.load("files/gitleaks.toml"),
    "lists": lambda: Policy(
        [redacting("v", values=["Ann\nLee"]), redacting("d", documents=[CONTRACT])]
    ),
    "index": with_index,
    "extended": lambda: (
        Policy(packs=["pii"])
        .extend(allow_values=["jane@acme.io"])
        .extend([redacting("t", terms_file="files/terms.txt")], allow_values=["help@acme.io"])
        .extend([redacting("d", documents_files=["files/*.md"])])
    ),
    "regex": lambda: with_engine("regex", redacting("r", pattern=r"(xy)\1", engine="regex")),
    "hyperscan": lambda: with_engine(
        "hyperscan", redacting("r", pattern="CASE-[0-9]+"), engine="hyperscan"
    ),
    "subclass": lambda: Labelled("mine"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_policy_is_the_same_elsewhere_and_without_its_files(elsewhere, kind):
    policy = KINDS[kind]()
    Path("files/terms.txt").write_text("Osprey\n")
    changed = elsewhere(copy.copy, policy)  # there and back
    shutil.rmtree("files")
    assert policy.scan(TEXT)
    assert elsewhere(behaviour, policy) == behaviour(changed) == behaviour(policy)
    assert copy.copy(policy) is copy.deepcopy(policy) is policy


def test_a_rule_that_needs_a_request_still_does():
    policy = pickle.loads(pickle.dumps(Policy([Rule("prompt", documents_from=["system"])])))
    with pytest.raises(ValueError, match="request"):
        policy.scan(CONTRACT)
    answering = policy._answering(f'{{"system": "{CONTRACT}"}}'.encode())
    assert answering.scan(CONTRACT)
    with pytest.raises(TypeError, match="one request"):
        pickle.dumps(answering.extend(allow_values=["jane@acme.io"]))


def test_an_index_needs_its_key_and_its_very_file(monkeypatch):
    write_index("Ann Lee")
    monkeypatch.setenv(VARIABLE, KEY)
    pickled = pickle.dumps(Policy([Rule("customer", index="a.idx")]))
    assert KEY.encode() not in pickled
    assert pickle.loads(pickled).scan("Ann Lee")
    write_index("Bob Lee")
    with pytest.raises(PolicyError, match=r"a\.idx: it was replaced"):
        pickle.loads(pickled)
    monkeypatch.delenv(VARIABLE)
    with pytest.raises(PolicyError, match=VARIABLE):
        pickle.loads(pickled)
    os.remove("a.idx")
    with pytest.raises(PolicyError, match="cannot be read"):
        pickle.loads(pickled)


def test_a_policy_that_comes_again_is_not_compiled_again():
    first, second = (pickle.dumps(Policy([Rule("r", terms=[it])])) for it in ("one", "two"))
    assert pickle.loads(first) is pickle.loads(first)
    assert pickle.loads(second).scan("one two") == [Finding("r", 4, 7, "block")]


def test_errors_come_back(elsewhere):
    with pytest.raises(Withheld) as raised:
        elsewhere(Policy([Rule("r", terms=["Nightjar"])]).redact, TEXT)
    assert raised.value.reason == "blocked"
    with pytest.raises(PolicyError, match="nothing to look for"):
        elsewhere(Rule, "r")
    for duplicate in (copy.copy, copy.deepcopy, lambda it: elsewhere(copy.copy, it)):
        error = duplicate(Withheld("timeout", attempt_id="a", retract=True))
        assert (error.reason, error.attempt_id, error.retract) == ("timeout", "a", True)
