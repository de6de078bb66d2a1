"""`holdback eval`: how well a policy does on labelled texts."""

import json
from dataclasses import asdict
from typing import Any

import click

from .._errors import Withheld
from .._policy import Policy, ids_matching
from .._policy._evaluation import Evaluation, Label, Score
from ._common import InputError, check_needs_no_request, json_lines, policy_option

_SHAPE = '{"text": "...", "spans": [{"start": 0, "end": 3, "type": "pii.email"}]}'


@click.command("eval")
@click.argument("files", metavar="LABELLED...", nargs=-1, required=True)
@policy_option
@click.option(
    "--type",
    "types",
    metavar="TYPE=RULE",
    multiple=True,
    help="Score a label type against a rule id or glob. May be repeated.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as one JSON object.")
def evaluate(files: tuple[str, ...], policy: Policy, types: tuple[str, ...], as_json: bool) -> None:
    """Measure precision, recall and the false-block rate on labelled JSON Lines.

    Each line has a "text" and its "spans", each with a "start", an "end" and a "type". A type is
    a rule's id, its last part, or Presidio's name for it.
    """
    check_needs_no_request(policy)
    evaluation = Evaluation(policy, dict(_mapping(pair, policy) for pair in types))
    for path in files:
        for number, record in json_lines(path):
            try:
                evaluation.add(*_labelled(record, f"{path}:{number}"))
            except Withheld as error:
                cause = f"the scan did not finish ({error.reason})"
                raise InputError(f"{path}:{number}: {cause}") from None
    if not evaluation.texts:
        raise InputError(f"{', '.join(files)}: there are no texts; write lines like {_SHAPE}")
    click.echo(json.dumps(_figures(evaluation), indent=2) if as_json else _table(evaluation))


def _mapping(pair: str, policy: Policy) -> tuple[str, str]:
    name, _, glob = pair.partition("=")
    if not ids_matching(glob, (rule.id for rule in policy.rules)):
        raise InputError(f"--type {pair}: this names no rule; write it like MAIL=pii.email")
    return name, glob


def _labelled(record: object, place: str) -> tuple[str, list[Label]]:
    match record:
        case {"text": str(text), "spans": list(spans)}:
            try:
                text.encode()
            except UnicodeEncodeError:
                raise InputError(f"{place}: the text has half a surrogate pair; mend it") from None
            return text, [_label(span, len(text), place) for span in spans]
    raise InputError(f"{place}: this needs a text and a list of spans, like {_SHAPE}")


def _label(span: object, length: int, place: str) -> Label:
    match span:
        case {"start": int(start), "end": int(end), "type": str(name)}:
            if not 0 <= start < end <= length:
                raise InputError(
                    f"{place}: the span {start} to {end} is not inside the text's {length} "
                    "characters; count characters from 0, not bytes"
                )
            return Label(start, end, name)
    raise InputError(f"{place}: a span needs a whole start and end, and a type, like {_SHAPE}")


def _figures(evaluation: Evaluation) -> dict[str, Any]:
    def row(score: Score) -> dict[str, Any]:
        return asdict(score) | {
            "precision": score.precision,
            "recall": score.recall,
            "f1": score.f1,
        }

    clean = evaluation.clean_texts
    return {
        "rules": {name: row(score) for name, score in sorted(evaluation.scores.items())},
        "total": row(evaluation.total),
        "texts": evaluation.texts,
        "clean_texts": clean,
        "false_block_rate": evaluation.clean_blocked / clean if clean else None,
        "false_redaction_rate": evaluation.clean_redacted / clean if clean else None,
        "unscored_labels": dict(sorted(evaluation.unscored.items())),
    }


def _table(evaluation: Evaluation) -> str:
    def ratio(value: float | None) -> str:
        return "-" if value is None else f"{value:.3f}"

    rows = [*sorted(evaluation.scores.items()), ("total", evaluation.total)]
    width = max(len(name) for name, _ in rows)
    lines = [f"{'rule':{width}}  labels  findings  precision  recall     F1"]
    lines += [
        f"{name:{width}}  {score.labels:6}  {score.findings:8}  {ratio(score.precision):>9}  "
        f"{ratio(score.recall):>6}  {ratio(score.f1):>5}"
        for name, score in rows
    ]
    figures = _figures(evaluation)
    lines += [
        "",
        f"texts: {evaluation.texts}, of which {evaluation.clean_texts} have no scored label",
        f"false-block rate: {ratio(figures['false_block_rate'])}",
        f"false-redaction rate: {ratio(figures['false_redaction_rate'])}",
    ]
    if evaluation.unscored:
        names = ", ".join(map(json.dumps, sorted(evaluation.unscored)))
        lines.append(f"not scored, since no rule has their name (see --type): {names}")
    return "\n".join(lines)
