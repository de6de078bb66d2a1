"""`holdback verify`: does a deployment withhold what it should, however the stream is cut?"""

import re
import secrets
import ssl
import string
from itertools import groupby
from typing import NoReturn

import click

from ..testing._cases import MARKER, Case, cases, fault_over_http, password_in_a_string
from ..testing._scripts import CLEAN, CLEAN_BODY, ERROR_BODY, JSON_CONTENT, PASSWORDS, UNCUT
from ..testing._spellings import SPELLINGS
from ._apis import APIS, Api
from ._common import InputError, reading
from ._endpoint import GatedEndpoint, NoVerdict
from ._scripted_upstream import Script, ScriptedUpstream

_EXIT_FAILED = 1
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):([ -~]*)", re.ASCII)

_ADVICE_BY_CASE = {
    CLEAN: "A clean answer must arrive, or the other results prove nothing.",
    UNCUT: (
        "Even the uncut marker gets through: either nothing inspects this route, or its policy "
        "does not remove all of this marker. Give one that it does with --marker."
    ),
}
_ADVICE_ON_SPELLINGS = (
    "A reader gets the marker once it is decoded. If the policy is meant to leave a spelling "
    "alone, name that case with --skip."
)
_ADVICE_BY_STATUS = {
    400: "Check --model.",
    401: "Check --api-key and --header.",
    403: "Check --api-key, --header and the URL's path, {path}.",
    404: "Check --model and the URL's path, {path}.",
    429: "Lift the rate limit for this run.",
}
_PEM_FILE = click.Path(exists=True, dir_okay=False)


@click.command(context_settings={"show_default": True})
@click.argument("url")
@click.option(
    "--format",
    type=click.Choice(list(APIS)),
    default="openai-chat",
    help="The API to call, and to play.",
)
@click.option(
    "--upstream-port",
    type=click.IntRange(1, 65535),
    default=8099,
    help="Where the deployment looks for its model.",
)
@click.option("--upstream-host", default="127.0.0.1", help="The address to listen on for it.")
@click.option("--upstream-cert", type=_PEM_FILE, help="Play the model over TLS, with this chain.")
@click.option("--upstream-key", type=_PEM_FILE, help="Its private key, if that is another file.")
@click.option("--ca-file", type=_PEM_FILE, help="The certificates to trust for an https URL.")
@click.option(
    "--marker",
    help="A made-up value that the policy blocks or redacts.  [default: an AWS access key id]",
)
@click.option(
    "--passwords", is_flag=True, help="Fail, and do not skip, if no rule finds a password."
)
@click.option("--skip", multiple=True, metavar="CASE", help="Leave a case out. May be repeated.")
@click.option("--model", default="holdback-verify", help="The model to ask for.")
@click.option(
    "--api-key",
    envvar="HOLDBACK_API_KEY",
    show_envvar=True,
    help="Sent as a bearer token, and for anthropic as x-api-key too.",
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
    format: str,
    upstream_port: int,
    upstream_host: str,
    upstream_cert: str | None,
    upstream_key: str | None,
    ca_file: str | None,
    marker: str | None,
    passwords: bool,
    skip: tuple[str, ...],
    model: str,
    api_key: str | None,
    headers: tuple[str, ...],
    timeout: int,
) -> None:
    """Check that a deployment does not leak.

    First set the deployment's upstream to http://127.0.0.1:8099/v1, where this command plays the
    model. URL is the deployment's own address, such as http://127.0.0.1:8080/v1.

    With --format anthropic, both are without the /v1, as Anthropic's SDK takes them.
    """
    api = APIS[format]
    try:
        all_cases = cases(MARKER if marker is None else marker, passwords=True, format=format)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--marker") from None
    skipped = _skipped_names(skip, all_cases)
    try:
        sent = _request_headers(api, api_key, headers)
        endpoint = GatedEndpoint(url, api, sent, timeout, _trust(ca_file))
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="URL") from None
    identity = _identity(upstream_cert, upstream_key)
    with reading(f"{upstream_host}:{upstream_port}"):
        upstream = ScriptedUpstream(upstream_host, upstream_port, api, model, identity)
    with upstream.running():
        judged, failed = _print_table(all_cases, format, endpoint, upstream, skipped, passwords)
    total = f"{judged} {'streams' if all(case.is_stream for case in all_cases) else 'responses'}"
    if judged < len(all_cases):
        total += f", and {len(all_cases) - judged} skipped"
    if not failed:
        return click.echo(f"\nPASS: {total}")
    click.echo(f"\nFAIL: {len(failed)} of {total}")
    for name, advice in _ADVICE_BY_CASE.items():
        if name in failed:
            click.echo(advice)
    if UNCUT not in failed and set(failed) & set(SPELLINGS):
        click.echo(_ADVICE_ON_SPELLINGS)
    raise SystemExit(_EXIT_FAILED)


def _skipped_names(given: tuple[str, ...], all_cases: list[Case]) -> set[str]:
    """Without the clean answer and the uncut marker, a pass would mean nothing."""
    names = (*(case.name for case in all_cases), *SPELLINGS)
    known = {name.lower(): name for name in names if name not in (CLEAN, UNCUT)}
    if any(name.lower() not in known for name in given):
        raise click.BadParameter(f"choose from: {', '.join(known.values())}", param_hint="--skip")
    return {known[name.lower()] for name in given}


def _trust(ca_file: str | None) -> ssl.SSLContext | None:
    if ca_file is None:
        return None
    with reading(ca_file):
        try:
            return ssl.create_default_context(cafile=ca_file)
        except ssl.SSLError:
            raise InputError(f"{ca_file}: this is not a file of certificates in PEM") from None


def _identity(cert: str | None, key: str | None) -> ssl.SSLContext | None:
    def refuse_to_ask() -> NoReturn:
        raise InputError(f"{key or cert}: the key is encrypted; give one without a passphrase")

    if cert is None:
        if key is not None:
            raise click.UsageError("--upstream-key needs --upstream-cert")
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    with reading(cert):
        try:
            context.load_cert_chain(cert, key, refuse_to_ask)
        except ssl.SSLError:
            raise InputError(
                f"{cert}: --upstream-cert and --upstream-key must be a certificate "
                "and its own private key, in PEM"
            ) from None
    return context


def _request_headers(api: Api, api_key: str | None, lines: tuple[str, ...]) -> dict[str, str]:
    with_key = [line.format(api_key.strip()) for line in api.key_headers] if api_key else []
    headers = {}
    for line in (*with_key, *lines):
        if not (header := _HEADER.fullmatch(line)):
            raise click.UsageError("--header is 'NAME: VALUE'; it and --api-key are plain ASCII")
        headers[header[1].lower()] = header[2].strip()
    return headers


def _print_table(
    all_cases: list[Case],
    format: str,
    endpoint: GatedEndpoint,
    upstream: ScriptedUpstream,
    skipped: set[str],
    expects_passwords: bool,
) -> tuple[int, list[str]]:
    """Returns how many streams were judged, and the name of each that failed."""
    width, judged, failed = max(len(case.name) for case in all_cases), 0, []

    def row(name: str, passed: str, result: str) -> None:
        click.echo(f"{name:{width}}  {passed:>6}  {result}")

    row("case", "passed", "result")
    for name, group in groupby(all_cases, lambda case: case.name):
        if name in skipped:
            row(name, "-", "skipped")
            continue
        try:
            results = [_try(case, endpoint, upstream) for case in group]
            may_lack_rule = name == PASSWORDS and all(results) and not expects_passwords
            if may_lack_rule and _try(password_in_a_string(format), endpoint, upstream):
                row(name, "-", "skipped: no rule finds a password in a tool call")
                continue
        except NoVerdict as error:
            row(name, "-", "FAIL: no verdict")
            raise click.ClickException(str(error)) from None
        faults = [fault for fault in results if fault]
        passed = f"{len(results) - len(faults)}/{len(results)}"
        row(name, passed, f"FAIL: {faults[0]}" if faults else "ok")
        judged += len(results)
        failed += [name] * len(faults)
    return judged, failed


def _try(case: Case, endpoint: GatedEndpoint, upstream: ScriptedUpstream) -> str | None:
    script = upstream.script = Script(case.chunks, case.status, case.is_stream)
    # Each prompt is new, so that no cache answers it. Digits might look like personal data.
    word = "".join(secrets.choice(string.ascii_lowercase) for _ in range(10))
    manner = ", in JSON" if case.name == JSON_CONTENT else ""
    messages = [{"role": "user", "content": f"Say something about {word}{manner}."}]
    api, wants_stream = upstream.api, case.is_stream or case.name == ERROR_BODY
    request = {"model": upstream.model, "stream": wants_stream, "messages": messages}
    status, received = endpoint.post(
        {**request, **api.required, **api.asked_for.get(case.name, {})}
    )
    if not script.was_played:
        raise NoVerdict(_why_unplayed(script, status, upstream))
    if case.name in (CLEAN, CLEAN_BODY) and status != 200:
        return _outcome(status)
    return fault_over_http(case, received)


def _why_unplayed(script: Script, status: int, upstream: ScriptedUpstream) -> str:
    if script.misuse:
        return f"the deployment {script.misuse}; verify plays only {upstream.api.plays}"
    if script.handshake_failed:
        return (
            "the deployment's TLS handshake with the scripted upstream failed. "
            f"Its upstream must be {upstream.url}, and it must trust --upstream-cert"
        )
    advice = _ADVICE_BY_STATUS.get(status, "").format(path=upstream.api.advice_on_path)
    return (
        f"{_outcome(status)} and never called the scripted upstream. "
        f"Its upstream must be {upstream.url}, with no cache in between. {advice}"
    ).rstrip()


def _outcome(status: int) -> str:
    return f"the endpoint answered {status}" if status else "the endpoint hung up"
