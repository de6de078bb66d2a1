"""A policy that makes tokens, a filled vault and scanners, for the gate's tests of pseudonyms."""

import re

from holdback import Policy, Rule, Scanner, Vault, Verdict

KEY = "k" * 32
ADDRESS = "ann@home.test"
STRANGER = "bob@work.test"
TOKEN = re.compile(r"\[[a-z_]+_[0-9a-z]{10}\]")
EMAIL = Rule(
    "email",
    pattern=r"[a-z]{1,12}@[a-z]{1,12}\.test",
    action="redact",
    pseudonym=True,
    restore_to=["send.to", "lookup.to"],
)
POLICY = Policy([EMAIL, Rule("case-id", pattern="CASE-[0-9]{6}")])
UNITS = ["prefix", "sentence", "record", "answer", "immediate"]


def filled(value=ADDRESS, scope=""):
    """A vault, and the one token that it has made."""
    vault = Vault(KEY, scope=scope)
    token = POLICY.redact(value, vault=vault)
    assert TOKEN.fullmatch(token)
    return vault, token


def in_unit(unit):
    return {"unit": unit, "accept_disclosure": unit == "immediate"}


def pieces(text, size=3):
    return [text[at : at + size] for at in range(0, len(text), size)]


def finding(pattern, replacement=None, **options):
    """A scanner that redacts the matches of `pattern`."""

    async def find(candidate):
        matches = re.finditer(pattern, candidate.text)
        return Verdict.redact((*match.span(), replacement) for match in matches)

    return Scanner(find, **{"name": "person"} | options)


def watching(seen, **options):
    """A scanner that allows everything, and appends each candidate to `seen`."""

    async def watch(candidate):
        seen.append(candidate)
        return Verdict.allow()

    return Scanner(watch, **options)
