"""`holdback check`: is a policy sound, and what will it hold back?"""

import click

from .._errors import Withheld
from .._policy import Policy
from .._policy._examples import failures
from .._policy._lints import lints
from .._policy._summaries import DocumentsSummary, ValuesSummary
from ._common import InputError, count, load_policy, warn

_OWN_DATA_HOLDS = {
    "values": "the start of a value",
    "index": "a run of digits, or words that may start a value",
    "documents": "the tail that occurs in a document",
}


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
    summaries = policy._summaries()
    for position, rule in enumerate(policy.rules):
        summary = summaries.get(rule.id)
        held = _OWN_DATA_HOLDS[summary.kind] if summary else _hold_back(policy, position)
        click.echo(f"{rule.id:{width}}  {rule.action:6}  {held}")
    for rule_id, summary in summaries.items():
        click.echo(f"rule {rule_id!r} protects {_protected(summary)}")
        for document in summary.too_short if isinstance(summary, DocumentsSummary) else ():
            warn(f"rule {rule_id!r}: {document} is shorter than min_chars, so it is never found")
    for rule in policy.rules:
        for lint in lints(rule):
            warn(f"rule {rule.id!r}: {lint}")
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
    click.echo(f"OK: {count(len(policy.rules), 'rule')}, {count(examples, 'example')}")


def _hold_back(policy: Policy, position: int) -> str:
    rule = policy.rules[position]
    if rule.engine == "regex":
        return "the whole answer"
    if rule.together is not None:
        return "as its members"
    characters = policy._compiled.hold_back(position)
    return "unbounded" if characters is None else count(characters, "character")


def _protected(summary: ValuesSummary | DocumentsSummary) -> str:
    if isinstance(summary, ValuesSummary):
        values = count(summary.kept, "value") + " in an index" * (summary.kind == "index")
        if not (summary.too_short or summary.too_long):
            return values
        return f"{values}; left out: {summary.too_short:,} too short, {summary.too_long:,} too long"
    sources = []
    if summary.documents:
        sources.append(f"{count(summary.documents, 'document')} ({count(summary.size, 'byte')})")
    if summary.parts:
        sources.append(f"each request's text from {', '.join(summary.parts)}")
    return f"{' and '.join(sources)}, in runs of {summary.min_chars} letters and digits or more"
