"""`holdback scan`: where a policy finds something in files."""

import json
from collections.abc import Iterator

import click

from .._errors import Withheld
from .._limits import Limits
from .._policy import Finding, Policy
from ._common import (
    EXIT_WITHHELD,
    InputError,
    check_needs_no_request,
    policy_option,
    reading,
    refuse_nul,
)

_MAX_CHARS = Limits().max_total_bytes


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@policy_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each finding.")
def scan(files: tuple[str, ...], policy: Policy, as_json: bool) -> None:
    """List findings as file:line:column: rule, never their values.

    `-` is standard input. A file that cannot be scanned is reported, the others are still scanned,
    and the exit status is 2.
    """
    check_needs_no_request(policy)
    status = 0
    for name in files:
        try:
            text, findings = _scan_file(name, policy)
        except InputError as error:
            error.show()
            status = error.exit_code
            continue
        shown = click.format_filename(name)
        for line, column, finding in _positions(text, findings):
            status = status or EXIT_WITHHELD
            if as_json:
                place = {"file": shown, "line": line, "column": column}
                click.echo(json.dumps(place | finding._asdict()))
            else:
                click.echo(f"{shown}:{line}:{column}: {finding.rule}")
    raise SystemExit(status)


def _scan_file(name: str, policy: Policy) -> tuple[str, list[Finding]]:
    with reading(name), click.open_file(name, encoding="utf-8-sig") as file:
        text = file.read(_MAX_CHARS + 1)
    if len(text) > _MAX_CHARS:
        raise InputError(f"{name}: this is longer than {_MAX_CHARS:,} characters; split it")
    refuse_nul(name, text)
    try:
        return text, policy.scan(text)
    except Withheld as error:
        raise InputError(f"{name}: the scan did not finish ({error.reason})") from None


def _positions(text: str, findings: list[Finding]) -> Iterator[tuple[int, int, Finding]]:
    line, line_start, counted = 1, 0, 0
    for finding in findings:
        line += text.count("\n", counted, finding.start)
        line_start = max(line_start, text.rfind("\n", counted, finding.start) + 1)
        counted = finding.start
        yield line, finding.start - line_start + 1, finding
