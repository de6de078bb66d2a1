"""`holdback check`: is a policy sound, and what will it hold back?"""

import click

from .._errors import Withheld
from .._policy import Policy
from .._policy._examples import failures
from ._common import InputError, load_policy


@click.command()
@click.argument("path", metavar="[POLICY]", required=False, type=click.Path(dir_okay=False))
def check(path: str | None) -> None:
    """Validate a policy, run its examples, and print each rule's worst-case hold-back.

    POLICY may also be a gitleaks configuration; what cannot be honoured on a stream is listed.
    """
    policy = load_policy(path)
    name = path or "the default policy"
    width = max(len(label) for label in ("rule", *(rule.id for rule in policy.rules)))
    click.echo(f"{'rule':{width}}  action  holds back at most")
    for position, rule in enumerate(policy.rules):
        click.echo(f"{rule.id:{width}}  {rule.action:6}  {_hold_back(policy, position)}")
    for note in policy._notes:
        click.echo(f"note: {note}")
    try:
        failed = list(failures(policy))
    except Withheld as error:
        raise InputError(f"{name}: an example did not finish ({error.reason})") from None
    if failed:
        advice = "correct the rule or the example"
        raise InputError("\n".join(f"{name}: {failure}; {advice}" for failure in failed))
    examples = sum(len(rule.must_match) + len(rule.must_not_match) for rule in policy.rules)
    click.echo(f"OK: {_count(len(policy.rules), 'rule')}, {_count(examples, 'example')}")


def _hold_back(policy: Policy, position: int) -> str:
    rule = policy.rules[position]
    if rule.engine == "regex":
        return "the whole answer"
    if rule.together is not None:
        return "as its members"
    characters = policy._compiled.hold_back(position)
    return "unbounded" if characters is None else _count(characters, "character")


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
