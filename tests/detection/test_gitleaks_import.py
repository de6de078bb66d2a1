"""`Policy.from_gitleaks`."""

import random
import re
import string
import tomllib
from re import _constants as sre
from re import _parser

import pytest
from detection_runs import assert_at_every_cut, streamed, values
from holdback import Policy, PolicyError
from holdback._policy._examples import expand
from shared_data import answers, shared_path


@pytest.fixture
def imported(tmp_path):
    def write_and_import(content, **options):
        (tmp_path / "gitleaks.toml").write_text(content, encoding="utf-8")
        return Policy.from_gitleaks(tmp_path / "gitleaks.toml", **options)

    return write_and_import


def rule(regex, rest="", name="r"):
    return f"[[rules]]\nid = '{name}'\nregex = '''{regex}'''\n{rest}\n"


@pytest.mark.parametrize(
    ("regex", "rest", "text", "expected"),
    [
        (r"k=(\w+)", "", "k=ab1é", ["ab1"]),
        (r"\bk\d\b", "", "ék1é k٣", ["k1"]),
        (r"k=(?P<name>\w+)-(\d+)", "", "k=ab-12", ["ab"]),
        (r"(k|j)=(\w+)", "secretGroup = 2", "k=ab", ["ab"]),
        (r"k='(\w+)'|j=(\w+)", "", "k='ab' j=cd", ["ab", "cd"]),
        (r"(live|test)_\w+", "", "live_ab", ["live_ab"]),
        (r"k-(\w\w-){2}\d+", "", "k-ab-cd-12", ["k-ab-cd-12"]),
        (r"k=(\w*)", "", "k=ab", ["k=ab"]),
        (r"\${\w+}|a{,2}|\<b\>", "", "${k} a{,2} <b>", ["${k}", "a{,2}", "<b>"]),
        (r"k[\w-.[&&~~]+", "", "ka-.[&~]", ["ka-.[&~"]),
        (r"\Qa.b\E\101[[:digit:]][^]x]", "", "a.bA1y axbA1y", ["a.bA1y"]),
        (r"k(?i)ey", "", "kEY Key", ["kEY"]),
        (r"k=(\w+)", "entropy = 2", "k=abcd k=abcde", ["abcde"]),
        (r"k=(\w+)", "[rules.allowlist]\nregexes = ['^ab$']", "k=ab k=abc", ["abc"]),
        (r"k=(\w+)", "[[rules.allowlists]]\nstopwords = ['TEST']", "k=atests k=b", ["b"]),
        (r"k=(\w+)", "[allowlist]\nregexes = ['a']\nregexTarget = 'match'", "k=a k=b", ["b"]),
        (r"\w=(\w+)", "[[allowlists]]\nregexes = ['k=']\nregexTarget = 'match'", "k=a j=b", ["b"]),
        (r"k=(\w+)", "[[allowlists]]\nregexes = ['a']\ntargetRules = ['s']", "k=a", ["a"]),
        (
            r"k=(\w+)",
            "[allowlist]\ncondition = 'AND'\nregexes = ['a']\npaths = ['b']",
            "k=a",
            ["a"],
        ),
        (r"k=(\w+)", "", "k=a # gitleaks:allow", ["a"]),
    ],
)
def test_meaning(imported, regex, rest, text, expected):
    assert values(imported(rule(regex, rest), decode=[]), text) == expected


@pytest.mark.parametrize(
    ("rest", "note"),
    [
        ("keywords = ['vendor']", "none of its keywords"),
        ("[[rules.allowlists]]\nregexTarget = 'line'\nregexes = ['a']", "whole line"),
        ("[rules.allowlist]\ncondition = '&&'\nregexes = ['a']\nstopwords = ['b']", "both"),
        ("[[rules.required]]\nid = 'other'", "requires"),
        ("skipReport = true", "skipReport"),
    ],
)
def test_what_a_stream_cannot_honour_finds_more_and_is_noted(imported, rest, note):
    policy = imported(rule(r"key=(\w+)", rest))
    assert values(policy, "key=ab") == ["ab"]
    assert [note in line for line in policy._notes] == [True]


def test_a_keyword_that_every_match_holds_needs_no_note(imported):
    assert imported(rule(r"(?:sk|rk)_[lt]\w+", "keywords = ['SK_', 'rk_l', 'rk_t']"))._notes == ()


def test_extend(tmp_path, imported):
    base = rule(r"a=(\w+)", "[rules.allowlist]\nstopwords = ['x']", "a") + rule("b+", name="b")
    (tmp_path / "base.toml").write_text(base)
    extend = "[extend]\npath = 'base.toml'\ndisabledRules = ['b']\n"
    policy = imported(extend + "[[rules]]\nid = 'a'\n[rules.allowlist]\nstopwords = ['y']")
    assert values(policy, "a=x a=y a=z b") == ["z"]


def test_the_last_rule_of_an_id_wins_and_takes_nothing_from_the_first(tmp_path, imported):
    first = rule(r"a=(\w+)", "entropy = 3\n[rules.allowlist]\nstopwords = ['x']")
    policy = imported(first + rule(r"b=(\w+)"))
    assert values(policy, "a=0123456789 b=x") == ["x"]
    assert policy._notes == ("rule 'r': its id is repeated, and only the last counts",)
    (tmp_path / "base.toml").write_text(rule(r"c=(\w+)"))
    last = "[[rules]]\nid = 'r'\n[rules.allowlist]\nstopwords = ['y']"
    policy = imported("[extend]\npath = 'base.toml'\n" + first + last)
    assert values(policy, "a=0123456789 c=x c=y") == ["x"]


def test_the_secrets_pack_stands_in_for_the_default_rules(imported):
    policy = imported("[extend]\nuseDefault = true\n" + rule("k[0-9]"), action="block")
    found = policy.scan(expand("k1 ghp_{{alnum:36}}"))
    assert [(f.rule, f.action) for f in found] == [
        ("r", "block"),
        ("secrets.github_token", "block"),
    ]
    assert "useDefault" in policy._notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (rule("(a"), "rule 'r': a regex is not valid"),
        (rule("a(?=b)"), "rule 'r': a regex is not valid"),
        (rule("(a+)", "secretGroup = 2"), "rule 'r': secretGroup"),
        (rule("a", "entropy = '3'"), "rule 'r': entropy"),
        (rule("a") + rule("b", name=""), "rule number 2: it has no id"),
        ("[[rules]]\nid = 'r'", "rule 'r': it has no regex"),
        ("[extend]\npath = 'gitleaks.toml'", "files deep"),
        ("title = 'none'", "has no rule"),
    ],
)
def test_mistakes(imported, content, message):
    with pytest.raises(PolicyError, match=rf"gitleaks\.toml: .*{message}"):
        imported(content)


@pytest.fixture(scope="module")
def default_rules():
    return Policy.from_gitleaks(shared_path("data", "gitleaks.toml"))


def sample(parsed, rng):
    """A random string that a pattern, as parsed by Python, is likely to match."""
    text = ""
    for kind, argument in parsed:
        if kind is sre.LITERAL:
            text += chr(argument)
        elif kind is sre.BRANCH:
            text += sample(rng.choice(argument[1]), rng)
        elif kind is sre.SUBPATTERN:
            text += sample(argument[3], rng)
        elif kind in (sre.MAX_REPEAT, sre.MIN_REPEAT):
            least, most, body = argument
            count = rng.randint(least, min(most, least + 8))
            text += "".join(sample(body, rng) for _ in range(count))
        elif kind is not sre.AT:
            one = re._compiler.compile(_parser.SubPattern(parsed.state, [(kind, argument)]))
            text += rng.choice(list(filter(one.match, string.printable[:97])))
    return text


def test_every_rule_of_the_default_configuration_finds_and_streams(default_rules):
    rng = random.Random(0)
    document = tomllib.loads(shared_path("data", "gitleaks.toml").read_text(encoding="utf-8"))
    originals = {table["id"]: table["regex"] for table in document["rules"] if "path" not in table}
    assert [rule.id for rule in default_rules.rules] == list(originals)
    assert len(originals) == 217
    for name, regex in originals.items():
        for python in (("(?i)", ""), (r"\z", r"\Z"), ("[:alnum:]", "A-Za-z0-9")):
            regex = regex.replace(*python)
        parsed = _parser.parse(regex)
        texts = (f"So {sample(parsed, rng)} it is." for _ in range(50))
        text = next((t for t in texts if name in [f.rule for f in default_rules.scan(t)]), None)
        assert text is not None, name
        assert streamed(default_rules, text) == (default_rules.redact(text), True), name


@pytest.mark.parametrize("after", [".", ")", "**", "。", " ", ""])
def test_a_token_in_prose(default_rules, after):
    text = expand("Use npm_{{lower:36}}") + after
    assert_at_every_cut(default_rules, text, f"Use [REDACTED:npm-access-token]{after}")


def test_real_answers_stay_nearly_untouched(default_rules):
    assert sum(len(default_rules.scan(text)) for text in answers()) <= 5
