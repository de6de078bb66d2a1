"""Drives a TextGuard and compares what it does with the reference."""

from typing import NamedTuple

import pytest
import reference
from holdback import TextGuard, Withheld


class Run(NamedTuple):
    sent: str
    reason: str
    retract: bool = False


def run(policy, chunks, *, done="stop", **options):
    guard, sent = TextGuard(policy, **options), []
    try:
        for chunk in chunks:
            sent.append(guard.push(chunk))
        sent.append(guard.finish(done))
    except Withheld as withheld:
        assert guard.reason == withheld.reason  # noqa: PT017
        return Run("".join(sent), withheld.reason, withheld.retract)
    return Run("".join(sent), guard.reason)


def check_whole(policy, rules, text, meaning=reference):
    """`Policy.scan` and `Policy.redact` agree with the reference."""
    case = f"{rules=} {text=} {meaning}"
    found, expected = policy.scan(text), meaning.scan(rules, text)
    sets = {rule["id"] for rule in rules if "together" in rule}
    assert sorted(tuple(f) for f in found if f.rule not in sets) == sorted(expected), case
    assert [f.start for f in found] == sorted(f.start for f in found), case
    completed = {rule["id"] for rule, _ in reference.completed_sets(rules, expected)}
    assert {f.rule for f in found} & sets == completed, case

    approved, blocked = meaning.result(rules, text)
    if blocked:
        with pytest.raises(Withheld, match="blocked"):
            policy.redact(text)
    else:
        assert policy.redact(text) == approved, case


def check_streams(policy, rules, text, cuttings, unit="prefix", meaning=reference, **options):
    """However `text` is cut: the same result, and no early byte."""
    approved, blocked = meaning.result(rules, text)
    for chunks in cuttings:
        sent, reason, _ = run(policy, chunks, unit=unit, **options)
        if blocked:
            right = reason == "blocked" and (approved * (unit != "answer")).startswith(sent)
        else:
            right = reason == "released" and sent == approved
        assert right, (
            f"{rules=} {chunks=} {unit=} {meaning}: {sent=} {reason=}, {approved=} {blocked=}"
        )


def check_no_wait(policy, rules, chunks):
    """After each chunk, all that the reference calls due has been sent."""
    guard, arrived, sent = TextGuard(policy), "", ""
    for chunk in chunks:
        arrived += chunk
        if reference.result(rules, arrived)[1]:
            return  # a block, certain or not, is the other properties' subject
        sent += guard.push(chunk)
        due = reference.due(rules, arrived)
        assert sent.startswith(due), f"{rules=} {arrived=}: {sent=}, {due=}"
