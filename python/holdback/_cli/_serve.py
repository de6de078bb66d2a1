"""`holdback serve`: the reverse proxy."""

import gc
import logging
import signal
import socket
from contextlib import suppress
from typing import Any

import click

from .._http.pseudonyms import HOW_TO_MAKE_A_KEY, KEY_VARIABLE, key_from_environment
from .._limits import Limits
from .._policy import Policy
from ._common import (
    InputError,
    ReleaseCommand,
    check_disclosure,
    load_policy,
    reading,
    release_options,
)

_FILE = click.Path(dir_okay=False)
_COUNT = click.IntRange(min=1)
_BACKLOG = 2048


def _routes(_context: object, _parameter: object, values: tuple[str, ...]) -> dict[str, str]:
    pairs = [value.rpartition("=") for value in values]
    if not all(route for route, _, _ in pairs):
        raise click.BadParameter(
            "write ROUTE=FORMAT, as in '/chat=openai-chat' or '/v1/files=pass'"
        )
    return {route: treatment.strip() for route, _, treatment in pairs}


@click.command(cls=ReleaseCommand, context_settings={"show_default": True})
@click.option("--upstream", required=True, metavar="URL", help="Where requests go.")
@click.option("--policy", type=_FILE, help="A policy in TOML.  [default: the built-in policy]")
@click.option("--input-policy", type=_FILE, help="A policy for prompts.  [default: none]")
@release_options
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8080, help="0 takes a free one.")
@click.option("--workers", type=_COUNT, default=1, help="Serving processes.")
@click.option(
    "--route",
    "routes",
    multiple=True,
    metavar="ROUTE=FORMAT",
    callback=_routes,
    help="A further route, with a wire format, 'pass' or 'refuse'. May be repeated.",
)
@click.option("--audit", type=_FILE, help="Append audit records here, as JSON Lines.")
@click.option("--recipient-header", metavar="NAME", help="The header that names the recipient.")
@click.option("--destination", help="The destination, for audit records.")
@click.option(
    "--shadow", is_flag=True, help="Pass everything, and record what would have happened."
)
@click.option("--max-streams", type=_COUNT, default=Limits().max_streams, help="For each worker.")
@click.option(
    "--keep-alive",
    type=click.FloatRange(min=0),
    default=10,
    metavar="SECONDS",
    help="Silence before a keep-alive while text is held; 0 for none.",
)
@click.option(
    "--grace",
    type=click.IntRange(min=0),
    default=30,
    metavar="SECONDS",
    help="How long open streams may finish at shutdown.",
)
def serve(
    upstream: str,
    policy: str | None,
    input_policy: str | None,
    host: str,
    port: int,
    workers: int,
    routes: dict[str, str],
    audit: str | None,
    recipient_header: str | None,
    destination: str | None,
    max_streams: int,
    keep_alive: float,
    grace: int,
    **gate_options: Any,
) -> None:
    """Run a reverse proxy that gates one upstream.

    SIGHUP reloads the policies and the files that they name. SIGTERM lets open streams finish.

    Pseudonyms in --input-policy take their key from HOLDBACK_PSEUDONYM_KEY.
    """
    try:
        from .._proxy.supervisor import SIGNALS, supervise
        from .._proxy.worker import Plan, Policies, Worker, log
    except ModuleNotFoundError as error:
        raise InputError(f"{error.name} is missing; install the serve extra") from None
    from ..audit import JSONLinesSink

    key = _pseudonym_key()

    def load() -> Policies:
        loaded = Policies(load_policy(policy), load_policy(input_policy) if input_policy else None)
        _check_pseudonyms(*loaded, key)
        return loaded

    with reading(audit):
        sink = JSONLinesSink(audit) if audit else None
    check_disclosure(
        gate_options["unit"], gate_options["release_truncated"], gate_options["accept_disclosure"]
    )
    plan = Plan(
        load=load,
        policies=load(),
        gate_options=gate_options
        | {"audit": sink, "store": False, "limits": Limits(max_streams=max_streams)},
        proxy_options={
            "upstream": upstream,
            "routes": routes,
            "keep_alive": keep_alive or None,
            "pseudonym_key": key,
        },
        recipient_header=recipient_header and recipient_header.strip().lower(),
        destination=destination,
        grace=grace,
    )
    try:
        worker = Worker(plan)  # with several workers too, so that a mistake shows here
    except ValueError as error:
        raise InputError(str(error)) from None
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with reading(f"{host}:{port}"):
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    listener.setblocking(False)  # or one worker's copy would make every worker's accept block
    _allow_many_connections()

    logging.basicConfig(format="%(asctime)s %(levelname)s [%(process)d] %(message)s")
    log.setLevel(logging.INFO)
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)  # until there are handlers
    address = f"[{host}]" if ":" in host else host
    log.info("listening on http://%s:%d", address, listener.getsockname()[1])
    if gate_options["shadow"]:
        log.warning("shadow mode: nothing is withheld")
    if workers == 1:
        worker.run(listener)
    else:
        del worker  # or every worker would keep the first policy's indexes mapped for ever
        gc.collect()
        supervise(plan, listener, workers)


def _pseudonym_key() -> bytes | None:
    """Never an option, which a list of processes would show."""
    try:
        return key_from_environment()
    except ValueError as error:
        raise InputError(str(error)) from None


def _check_pseudonyms(answers: Policy, prompts: Policy | None, key: bytes | None) -> None:
    if prompts is None and (key or answers._makes_tokens):
        cause = "--policy has pseudonyms" if answers._makes_tokens else f"{KEY_VARIABLE} is set"
        raise InputError(
            f"{cause}, but prompts would go upstream as they are; "
            "name a policy with pseudonyms as --input-policy"
        )
    if prompts is not None and prompts._makes_tokens and not key:
        raise InputError(
            f"--input-policy has pseudonyms, so set {KEY_VARIABLE} to {HOW_TO_MAKE_A_KEY}"
        )


def _allow_many_connections() -> None:
    """A stream takes two descriptors, and the usual soft limit is 1,024."""
    import resource

    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
