"""Policies with the user's own data, and running a TextGuard."""

import os
from typing import NamedTuple

from holdback import Policy, Rule, TextGuard, Withheld, _core

KEY = b"a key for these tests only"
UNITS = ("prefix", "sentence", "answer")


class Run(NamedTuple):
    sent: str
    reason: str


def run(policy, chunks, *, done="stop", **options):
    guard, sent = TextGuard(policy, **options), []
    try:
        for chunk in chunks:
            sent.append(guard.push(chunk))
        sent.append(guard.finish(done))
    except Withheld as withheld:
        return Run("".join(sent), withheld.reason)
    return Run("".join(sent), guard.reason)


def found(policy, text, **options):
    """The text of each finding."""
    return [text[it.start : it.end] for it in policy.scan(text, **options)]


def pieces(text, size):
    return [text[at : at + size] for at in range(0, len(text), size)]


def single_cuts(text):
    return [[text[:place], text[place:]] for place in range(len(text) + 1)]


def index_bytes(values):
    writer = _core.IndexWriter(KEY, os.urandom(16))
    writer.add(values)
    return writer.finish()[0]


def indexed(rule, folder):
    """The rule with its `values` in a new index."""
    if "values" not in rule:
        return rule
    path = folder / f"{os.urandom(8).hex()}.idx"
    path.write_bytes(index_bytes(rule["values"]))
    rest = {key: value for key, value in rule.items() if key != "values"}
    return rest | {"index": path, "index_key": KEY}


def build(rules, **options):
    return Policy([Rule(**rule) for rule in rules], **options)
