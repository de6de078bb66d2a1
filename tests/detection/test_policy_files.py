"""Policies, their files and term files, and what is said about mistakes in them."""

import copy
import pickle

import pytest
from detection_runs import values
from holdback import Finding, Policy, PolicyError, Rule, Withheld

POLICY = """\
version = "2026-12"
packs = ["pii"]

[[override]]
match = "pii.*"
channels = ["text"]

[[override]]
match = "pii.phone"
enabled = false

[[rule]]
id = "case-id"
pattern = 'CASE-[0-9]{6}'

[[rule]]
id = "codename"
terms = ["Project Nightjar"]
action = "redact"
replacement = "[internal]"

[[rule]]
id = "deal"
terms = ["acquisition", "merger"]
action = "flag"

[[rule]]
id = "deal-leak"
together = ["codename", "deal"]
"""
RULE = "[[rule]]\nid = 'a'\npattern = 'a+'\n"


@pytest.fixture
def load(tmp_path):
    def write_and_load(content):
        path = tmp_path / "policy.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Policy.load(path)

    return write_and_load


@pytest.mark.parametrize("content", [POLICY, "\ufeff" + POLICY.replace("\n", " \r\n\r\n")])
def test_a_policy_file(load, content):
    policy = load(content)
    assert policy.version == "2026-12"
    assert policy.scan("é CASE-123456") == [Finding("case-id", 2, 13, "block")]
    assert policy.redact("project nightjar, a@b.io") == "[internal], [REDACTED:pii.email]"
    assert policy.redact("a merger, a@b.io", channel="tool") == "a merger, a@b.io"
    assert policy.scan("+1 415 555 0132") == []
    with pytest.raises(Withheld):
        policy.redact("The merger is Project Nightjar.")


def test_defaults_apply_to_the_rules_that_do_not_say(load):
    second = "[[rule]]\nid = 'b'\npattern = 'b'\naction = 'flag'"
    policy = load(f"[defaults]\naction = 'redact'\n{RULE}{second}")
    assert [rule.action for rule in policy.rules] == ["redact", "flag"]


def test_a_together_rule_takes_only_the_defaults_that_it_can(load):
    policy = load(POLICY + "[defaults]\nreplacement = '[x]'\nallow = ['z']\naction = 'flag'")
    together = policy.rules[3]
    assert (together.action, together.replacement, together.allow) == ("flag", None, ())
    assert (policy.rules[0].replacement, policy.rules[0].allow) == ("[x]", ("z",))


def test_own_rules_come_before_packs():
    policy = Policy([Rule("mine", pattern="a@b.io", action="redact")], packs=["pii"])
    assert policy.redact("a@b.io") == "[REDACTED:mine]"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no rules"),
        ("version = '2026-12'\n[defaults]\naction = 'redact'", "has no rules"),
        ("pack = ['pii']", "unknown key 'pack'; did you mean 'packs'"),
        (RULE.replace("[rule]", "[rules]"), "did you mean 'rule'"),
        (RULE.replace("[[rule]]", "[rule]"), r"start each with \[\[rule\]\]"),
        ("packs = 'pii'", r"write packs = \["),
        ("packs = ['secret']", "unknown pack 'secret'; did you mean 'secrets'"),
        ("version = 3\n" + RULE, "version must be a string"),
        (RULE + "packs = ['pii']", "rule 'a': packs belongs to the policy"),
        (RULE + "acton = 'flag'", "rule 'a': unknown key 'acton'; did you mean 'action'"),
        (RULE + "action = 'Redact'", "rule 'a': unknown action 'Redact'; did you mean 'redact'"),
        (RULE + "channels = ['answer']", "rule 'a': unknown channel"),
        (RULE + "enabled = 'no'", "rule 'a': enabled must be true or false"),
        (RULE + "min_entropy = nan", "rule 'a': min_entropy must be a number"),
        (RULE + "replacement = ''", "rule 'a': replacement is empty"),
        (RULE + "terms = ['b']", "rule 'a': it has both pattern and terms"),
        (RULE + "validate = 'lun'", "rule 'a': .*luhn"),
        (RULE + RULE, "rule 'a': duplicate id"),
        (RULE + "[[rule]]\npattern = 'b'", "rule number 2: it needs an id"),
        ("[[rule]]\nid = 'a'", "rule 'a': it has nothing to look for"),
        ("[[rule]]\nid = 'a'\nterms = []", "rule 'a': terms is empty"),
        ("[[rule]]\nid = 'a'\nterms = ['b', 7]", "rule 'a': item 2 of terms must be a string"),
        ("[[rule]]\nid = 'a'\nterms_file = 'no.txt'", "rule 'a': terms_file .*no.txt: cannot be"),
        ("[[rule]]\nid = 'a'\npattern = '('", "rule 'a': invalid pattern"),
        ("[[rule]]\nid = 'a'\npattern = 'a*'", "rule 'a': .*empty string"),
        ("[[rule]]\nid = 'a'\npattern = \"\\d\"", "line 3.*single quotes"),
        (RULE + "[[rule]]\nid = 'b'\ntogether = ['a', 'c']", "rule 'b': together names 'c'"),
        (RULE + "[[rule]]\nid = 'b'\ntogether = ['a', 'b']", "rule 'b': together does not nest"),
        (RULE + "[[rule]]\nid = 'b'\ntogether = ['a', 'a']", "rule 'b': .*two or more"),
        (POLICY + "[[override]]\nmatch = 'deal'\nenabled = false", "member 'deal' is disabled"),
        (POLICY + "[[override]]\nmatch = '*'\naction = 'redact'", "'deal-leak': .*blocks or flags"),
        (RULE + "[[override]]\nmatch = 'pii.*'\naction = 'flag'", "number 1: .*matches no rule"),
        (RULE + "[[override]]\nmatch = 'a'", "override number 1: it changes nothing"),
        (RULE + "[[override]]\naction = 'flag'", "override number 1: it needs a rule id"),
        (RULE.encode("utf-16"), "save it as UTF-8"),
        (RULE.encode("utf-16-le"), "save it as UTF-8"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_names_the_file_the_rule_and_the_fix(load, content, message):
    with pytest.raises(PolicyError, match=rf"policy\.toml: .*{message}"):
        load(content)


def test_a_policy_is_immutable_and_shows_no_terms():
    terms = ["Nightjar"]
    policy = Policy([Rule("a", terms=terms), Rule("b", pattern="Kestrel")])
    terms.append("Osprey")
    assert policy.rules[0].terms == ("Nightjar",)
    assert copy.deepcopy(policy) is policy
    assert pickle.loads(pickle.dumps(policy.rules)) == policy.rules
    with pytest.raises(AttributeError):
        policy.version = "2"
    with pytest.raises(AttributeError):
        policy.rules[0].action = "flag"
    shown = repr((policy, policy.rules, policy.scan("Nightjar Kestrel")))
    assert "Nightjar" not in shown
    assert "Kestrel" not in shown


@pytest.mark.parametrize(
    "content",
    [
        "Acme Corp\nSmith, Jane\nŁódź",
        "\ufeffAcme Corp\r\nSmith, Jane\r\nŁódź\r\n",
        "Acme Corp\rSmith, Jane\rŁódź\r",
        "# Customers\n\n  Acme \u00a0Corp\t\n\nSmith, Jane \n\ufeffŁódź\nAcme Corp\n\u200b\n",
        'Acme Corp,,\r\n"Smith, Jane",,\r\n,,\r\n"Łódź",,\r\n',
    ],
)
def test_term_files_as_people_save_them(tmp_path, load, content):
    (tmp_path / "terms.txt").write_bytes(content.encode())
    policy = load("[[rule]]\nid = 'a'\nterms = ['Initech']\nterms_file = 'terms.txt'")
    text = "# Customers: ACME corp, Smith, Jane of łódź and Initech, but not Acme Corporation"
    assert values(policy, text) == ["ACME corp", "Smith, Jane", "łódź", "Initech"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("terms.txt", b"\n# none\n", "holds no terms"),
        ("terms.txt", "Łódź".encode("cp1250"), "save it as UTF-8"),
        ("terms.txt", "Acme".encode("utf-16"), "save it as UTF-8"),
        ("terms.txt", b"Initech\nAcme\t1999", "line 2 has several columns"),
        ("terms.csv", b'"Acme\nCorp"', "line 1 opens a quote"),
        ("terms.csv", b'"Acme","1999"', "line 1 has several columns"),
    ],
)
def test_a_term_file_that_would_be_misread_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(PolicyError, match=message) as raised:
        Policy([Rule("a", terms_file=tmp_path / name)])
    assert "Acme" not in str(raised.value)


def test_a_hundred_thousand_terms(tmp_path):
    (tmp_path / "terms.txt").write_text("\n".join(f"client {n:x}" for n in range(100_000)))
    policy = Policy([Rule("a", terms_file=tmp_path / "terms.txt")])
    assert values(policy, "Client 0, client 1869F, client 186a0") == ["Client 0", "client 1869F"]


@pytest.mark.parametrize("keys", [r'pattern = "\bx\b"', 'pattern = "x"\n' + r'allow = ["\bx"]'])
def test_a_word_boundary_in_double_quotes_is_not_taken_for_a_backspace(load, keys):
    with pytest.raises(PolicyError, match=r"policy.toml: rule 'a': .* backspace.*single quotes"):
        load(f"[[rule]]\nid = 'a'\n{keys}")


def test_a_policy_may_say_that_it_has_no_rules(load):
    assert load("packs = []").redact("a@b.io") == "a@b.io"


@pytest.mark.parametrize("term", ["O'Brien", "O’Brien"])
def test_a_term_matches_with_either_apostrophe(term):
    policy = Policy([Rule("name", terms=[term], action="redact", replacement="X")])
    assert policy.redact("O'Brien, o’brien, OBrien") == "X, X, OBrien"
