"""Policies past the limits on patterns, terms and files."""

import tempfile
from pathlib import Path

from holdback import Policy, PolicyError, Rule
from oversteps import MIB, refused

EXPLODING = "((a{1000}){1000}){1000}"


def built(**keys):
    try:
        return repr(Policy([Rule("big", **keys)]))
    except PolicyError as error:
        return str(error)


def loaded(content):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "policy.toml")
        path.write_text(content)
        try:
            return repr(Policy.load(path))
        except PolicyError as error:
            return str(error).replace(folder, "")


@refused("rule 'big': the pattern has more than 20000 parts")
def exploding_pattern():
    return built(pattern=EXPLODING)


@refused("rule 'big': the pattern has more than 20000 parts")
def exploding_pattern_in_the_regex_engine():
    import regex  # noqa: F401

    return built(pattern=EXPLODING, engine="regex")


@refused("rule 'big': allow: the patterns are too large")
def exploding_allow_pattern():
    return built(pattern="a", allow=[EXPLODING])


@refused("more than 20000 parts")
def exploding_gitleaks_rule():
    return loaded(f"[[rules]]\nid = 'big'\nregex = '{EXPLODING}'")


@refused("rule 'big': the pattern is longer than 65536 bytes")
def long_pattern():
    return built(pattern="a" * MIB)


@refused("nested parentheses/brackets (250)")
def deep_pattern():
    return built(pattern="(" * 20_000 + "a" + ")" * 20_000)


@refused("rule 'big': more than 256 look-arounds")
def many_look_arounds():
    return built(pattern="(?<!b)a" * 257)


@refused("rule 'big': term 1 is longer than 1024 characters")
def long_term():
    return built(terms=["a" * 1025])


@refused("rule 'big': the terms have more than")
def terms_past_7_million_characters():
    return built(terms=[f"{number} {'a' * 1000}" for number in range(20_000)])


@refused("is longer than 67,108,864 characters")
def long_file():
    return loaded("#" * (64 * MIB + 1))


@refused("is nested too deeply")
def deep_file():
    return loaded("packs = " + "[" * 100_000)


@refused("extends more than 2 files deep")
def gitleaks_file_that_extends_itself():
    return loaded("[extend]\npath = 'policy.toml'")
