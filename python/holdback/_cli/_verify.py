"""`holdback verify`: does a deployment withhold what it should, however the stream is cut?"""

import re
import secrets
import string
from itertools import groupby
from typing import Any

import click

from ..testing._cases import CLEAN, LOGPROBS, MARKER, TOOL, TOOL_ARGUMENTS, UNCUT, Case, cases
from ._common import reading
from ._endpoint import GatedEndpoint, NoVerdict
from ._scripted_upstream import Script, ScriptedUpstream

_EXIT_FAILED = 1
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):([ -~]*)", re.ASCII)

# A gateway may drop from its answer what the request did not ask for.
_PARAMETERS = {"type": "object", "properties": {"text": {"type": "string"}}}
_ASKED_FOR: dict[str, dict[str, Any]] = {
    LOGPROBS: {"logprobs": True, "top_logprobs": 1},
    TOOL_ARGUMENTS: {
        "tools": [{"type": "function", "function": {"name": TOOL, "parameters": _PARAMETERS}}]
    },
}
_ADVICE_BY_CASE = {
    CLEAN: "A clean answer must arrive, or the other results prove nothing.",
    UNCUT: (
        "Even the uncut marker gets through: either nothing inspects this route, or its policy "
        "does not remove all of this marker. Give one that it does with --marker."
    ),
}
_ADVICE_BY_STATUS = {
    400: "Check --model.",
    401: "Check --api-key and --header.",
    403: "Check --api-key, --header and the URL's path.",
    404: "Check the URL's path and --model.",
    429: "Lift the rate limit for this run.",
}


@click.command(context_settings={"show_default": True})
@click.argument("url")
@click.option(
    "--upstream-port",
    type=click.IntRange(1, 65535),
    default=8099,
    help="Where the deployment looks for its model.",
)
@click.option("--upstream-host", default="127.0.0.1", help="The address to listen on for it.")
@click.option(
    "--marker",
    help="A made-up value that the policy blocks or redacts.  [default: an AWS access key id]",
)
@click.option("--model", default="holdback-verify", help="The model to ask for.")
@click.option(
    "--api-key", envvar="HOLDBACK_API_KEY", show_envvar=True, help="Sent as a bearer token."
)
@click.option(
    "--header", "headers", multiple=True, metavar="'NAME: VALUE'", help="May be repeated."
)
@click.option(
    "--timeout",
    type=click.IntRange(1, 86_400),
    default=30,
    metavar="SECONDS",
    help="For each response.",
)
def verify(
    url: str,
    upstream_port: int,
    upstream_host: str,
    marker: str | None,
    model: str,
    api_key: str | None,
    headers: tuple[str, ...],
    timeout: int,
) -> None:
    """Check that an OpenAI-compatible deployment does not leak.

    First set the deployment's upstream to http://127.0.0.1:8099/v1, where this command plays the
    model. URL is the deployment's own address, such as http://127.0.0.1:8080/v1.
    """
    try:
        all_cases = cases(MARKER if marker is None else marker)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--marker") from None
    try:
        endpoint = GatedEndpoint(url, _request_headers(api_key, headers), timeout)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="URL") from None
    with reading(f"{upstream_host}:{upstream_port}"):
        upstream = ScriptedUpstream(upstream_host, upstream_port, model)
    with upstream.running():
        failed = _print_table(all_cases, endpoint, upstream)
    if not failed:
        return click.echo(f"\nPASS: {len(all_cases)} streams")
    click.echo(f"\nFAIL: {len(failed)} of {len(all_cases)} streams")
    for name, advice in _ADVICE_BY_CASE.items():
        if name in failed:
            click.echo(advice)
    raise SystemExit(_EXIT_FAILED)


def _request_headers(api_key: str | None, lines: tuple[str, ...]) -> dict[str, str]:
    bearer = [f"authorization: Bearer {api_key.strip()}"] if api_key else []
    headers = {}
    for line in (*bearer, *lines):
        if not (header := _HEADER.fullmatch(line)):
            raise click.UsageError("--header is 'NAME: VALUE'; it and --api-key are plain ASCII")
        headers[header[1].lower()] = header[2].strip()
    return headers


def _print_table(
    all_cases: list[Case], endpoint: GatedEndpoint, upstream: ScriptedUpstream
) -> list[str]:
    """Returns the name of each case that failed."""
    width, failed = max(len(case.name) for case in all_cases), []
    click.echo(f"{'case':{width}}  passed  result")
    for name, group in groupby(all_cases, lambda case: case.name):
        try:
            results = [_try(case, endpoint, upstream) for case in group]
        except NoVerdict as error:
            click.echo(f"{name:{width}}  {'-':>6}  FAIL: no verdict")
            raise click.ClickException(str(error)) from None
        faults = [fault for fault in results if fault]
        passed = f"{len(results) - len(faults)}/{len(results)}"
        click.echo(f"{name:{width}}  {passed:>6}  {f'FAIL: {faults[0]}' if faults else 'ok'}")
        failed += [name] * len(faults)
    return failed


def _try(case: Case, endpoint: GatedEndpoint, upstream: ScriptedUpstream) -> str | None:
    script = upstream.script = Script(case.chunks)
    # Each prompt is new, so that no cache answers it. Digits might look like personal data.
    word = "".join(secrets.choice(string.ascii_lowercase) for _ in range(10))
    messages = [{"role": "user", "content": f"Say something about {word}."}]
    request = {"model": upstream.model, "stream": True, "messages": messages}
    status, received = endpoint.post(request | _ASKED_FOR.get(case.name, {}))
    if not script.was_played:
        raise NoVerdict(_why_unplayed(script, status, upstream.url))
    if case.name == CLEAN and status != 200:
        return _outcome(status)
    return case.fault(received)


def _why_unplayed(script: Script, status: int, upstream_url: str) -> str:
    if script.misuse:
        return f"the deployment {script.misuse}; verify plays only streamed chat completions"
    advice = _ADVICE_BY_STATUS.get(status, "")
    return (
        f"{_outcome(status)} and never called the scripted upstream. "
        f"Its upstream must be {upstream_url}, with no cache in between. {advice}"
    ).rstrip()


def _outcome(status: int) -> str:
    return f"the endpoint answered {status}" if status else "the endpoint hung up"
