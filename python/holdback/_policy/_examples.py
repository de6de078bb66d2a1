"""Runs the examples that rules carry."""

import functools
import random
import re
import string
from collections.abc import Iterator

from ._policy import Policy
from ._rule import Rule

_ALNUM = string.ascii_letters + string.digits
_ALPHABETS = {
    "alnum": _ALNUM,
    "alpha": string.ascii_letters,
    "base32": string.ascii_uppercase + "234567",
    "base64": _ALNUM + "+/",
    "base64url": _ALNUM + "-_",
    "digits": string.digits,
    "hex": "0123456789abcdef",
    "lower": string.ascii_lowercase + string.digits,
}
_FILLER = re.compile(rf"\{{\{{({'|'.join(_ALPHABETS)}):([0-9]{{1,4}})\}}\}}")


def expand(example: str, *, seed: int = 0) -> str:
    """Fills in `{{hex:32}}` and the like, so that no policy has to hold a key that looks live."""
    source = random.Random(f"{seed} {example}")
    return _FILLER.sub(lambda m: "".join(source.choices(_ALPHABETS[m[1]], k=int(m[2]))), example)


def failures(policy: Policy) -> Iterator[str]:
    """A line for each example that fails. It gives the example's number, never its text."""
    policy = policy._without_request()
    # An example is usually a sample value, and a pack's cannot be edited to suit an override.
    strict = functools.cache(lambda: policy._without_exceptions()._without_request())
    for rule in policy.rules:
        remark = " (examples are run without a request)" if rule.documents_from else ""
        for number, example in enumerate(map(expand, rule.must_match), 1):
            if not (_matches(policy, rule, example) or _matches(strict(), rule, example)):
                yield f"rule {rule.id!r}: item {number} of must_match is not found{remark}"
        for number, example in enumerate(map(expand, rule.must_not_match), 1):
            if _matches(policy, rule, example):
                yield f"rule {rule.id!r}: item {number} of must_not_match is found"


def _matches(policy: Policy, rule: Rule, text: str) -> bool:
    return any(finding.rule == rule.id for finding in policy.scan(text, channel=rule.channels[0]))
