"""Sample values and their tokens, and the way of a prompt through the core."""

import json
import re

from holdback import Limits, Policy, Rule, TextGuard, Vault, Withheld, _core
from pseudonym_reference import KEY, PATTERNS, token

EMAIL, OTHER_EMAIL = "ann@home.org", "bo@work.org"
NAME = 'Zoë "Z" CORP\\nova 中😀'
CUED_NAME = f"holder «{NAME}»"
EMAIL_TOKEN, OTHER_TOKEN = token("email", EMAIL), token("email", OTHER_EMAIL)
NAME_TOKEN = token("name", NAME)
EMAIL_LABEL = "[REDACTED:email]"
PROSE_UNITS = ("prefix", "sentence", "answer", "immediate")

MANGLINGS = {
    "as it is": lambda it: it,
    "upper case": str.upper,
    "title case": str.title,
    "without brackets": lambda it: it[1:-1],
    "upper case without brackets": lambda it: it[1:-1].upper(),
    "for Markdown": lambda it: re.sub(r"[][_]", r"\\\g<0>", it),
    "for Markdown without brackets": lambda it: it[1:-1].replace("_", "\\_"),
    "for JSON": lambda it: re.sub(r"[][_]", lambda mark: f"\\u{ord(mark[0]):04x}", it),
    "for a URL": lambda it: it.replace("[", "%5B").replace("]", "%5d"),
}


def policy_with(*more: Rule, **keys) -> Policy:
    """The reference's rules, with these keys, and any more."""
    keys = {"action": "redact", "pseudonym": True, **keys}
    return Policy([*(Rule(id, pattern=it, **keys) for id, it in PATTERNS.items()), *more])


POLICY = policy_with()
TO_LOOKUP = policy_with(restore_to=["lookup"])


def filled(policy=POLICY, text=f"{EMAIL} {CUED_NAME}", scope="") -> Vault:
    """A vault after a user has written `text`."""
    vault = Vault(KEY, scope=scope)
    policy.redact(text, vault=vault)
    return vault


def holding(*values: str, policy=POLICY) -> tuple:
    """A vault of these values, and then their tokens."""
    vault = filled(policy, " ".join(f"holder «{value}»" for value in values))
    return vault, *(token("name", value) for value in values)


def sent_upstream(policy, prompt: dict | bytes, vault) -> bytes:
    options = _core.Options(policy._compiled, unit="answer", limits=Limits())
    session = _core.Session(options, document="prompt", vault=vault)
    body = prompt if isinstance(prompt, bytes) else json.dumps(prompt).encode()
    output = session.push(body) + session.finish()
    if session.reason != "released":
        raise Withheld(session.reason)
    return output


def in_unit(unit) -> dict:
    return {"unit": unit, "accept_disclosure": unit == "immediate"}


def streamed(policy, pieces, vault, unit="prefix", finish="stop", **options) -> tuple[str, str]:
    """What a `TextGuard` sends, and its reason."""
    guard, sent = TextGuard(policy, restore=vault, **in_unit(unit) | options), ""
    try:
        for piece in pieces:
            sent += guard.push(piece)
        sent += guard.finish(finish)
    except Withheld as withheld:
        return sent, withheld.reason
    return sent, guard.reason
