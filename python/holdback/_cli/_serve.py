"""`holdback serve`: the reverse proxy."""

import logging
import signal
import socket
from functools import partial
from typing import Any

import click

from .._limits import Limits
from .._proxy.settings import DEFAULTS, Settings
from . import _serve_options as options
from ._common import InputError, reading, release_options

_FILE = click.Path(dir_okay=False)
_COUNT = click.IntRange(min=1)
_BACKLOG = 65535  # the system lowers it to its own limit


@click.command(cls=options.ServeCommand, context_settings={"show_default": True})
@click.option(
    "--config",
    type=options.Whole(),
    multiple=True,
    metavar="FILE",
    callback=options.one_file,
    help="Settings in TOML: several upstreams, scanners, a store, and all that flags set.",
)
@click.option(
    "--upstream",
    type=options.Whole(),
    multiple=True,
    metavar="URL",
    callback=options.one_upstream,
    help="Where requests go.",
)
@click.option("--policy", type=_FILE, help="A policy in TOML; the built-in one by default.")
@click.option("--input-policy", type=_FILE, help="A policy for prompts; none by default.")
@release_options
@click.option("--host", default=DEFAULTS["host"], help="The address to listen on.")
@click.option(
    "--port",
    cls=options.Port,
    type=click.IntRange(0, 65535),
    default=DEFAULTS["port"],
    help="0 takes a free one.",
)
@click.option("--workers", type=_COUNT, default=DEFAULTS["workers"], help="Serving processes.")
@click.option("--tls-cert-file", type=_FILE, help="Serve HTTPS with this certificate chain.")
@click.option("--tls-key-file", type=_FILE, help="Its private key.")
@click.option("--tls-client-ca-file", type=_FILE, help="Admit only clients that these certify.")
@click.option("--ca-file", type=_FILE, help="Trust these authorities for the upstream.")
@click.option(
    "--route",
    "routes",
    type=options.Repeated(),
    multiple=True,
    metavar="ROUTE=FORMAT",
    callback=options.routes,
    help="A further route, with a wire format, 'pass' or 'refuse'. May be repeated.",
)
@click.option("--audit", type=_FILE, help="Append audit records here, as JSON Lines.")
@click.option("--evidence", type=_FILE, help="Append what is withheld here, unredacted.")
@click.option("--evidence-redactions", is_flag=True, help="Keep what is redacted there too.")
@click.option("--recipient-header", metavar="NAME", help="The header that names the recipient.")
@click.option("--destination", help="The destination, for audit records.")
@click.option(
    "--shadow", is_flag=True, help="Pass everything, and record what would have happened."
)
@click.option("--max-streams", type=_COUNT, default=Limits().max_streams, help="For each worker.")
@click.option(
    "--limit",
    "limits",
    type=options.Repeated(),
    multiple=True,
    metavar="NAME=NUMBER",
    callback=options.limits,
    help="Another limit, such as idle_timeout=60. May be repeated.",
)
@click.option(
    "--keep-alive",
    type=click.FloatRange(min=0),
    default=DEFAULTS["keep_alive"],
    metavar="SECONDS",
    help="Silence before a keep-alive while text is held; 0 for none.",
)
@click.option(
    "--grace",
    type=click.IntRange(min=0),
    default=DEFAULTS["grace"],
    metavar="SECONDS",
    help="How long open streams may finish at shutdown.",
)
@click.pass_context
def serve(context: click.Context, /, config: str | None, **flags: Any) -> None:
    """Run a reverse proxy that gates one upstream, or with --config several.

    A flag comes before its variable, and that before the file. SIGHUP reloads the file, the
    policies and the certificates. SIGTERM lets open streams finish.

    Keys come only from the environment: HOLDBACK_PSEUDONYM_KEY, HOLDBACK_INDEX_KEY,
    HOLDBACK_DIGEST_KEY, HOLDBACK_TLS_PASSPHRASE and HOLDBACK_REDIS_PASSWORD.
    """
    if config is None and flags["upstream"] is None:
        raise click.UsageError("Missing option '--upstream' or '--config'.")
    try:
        from .._proxy.descriptors import raise_limit
        from .._proxy.plan import Plan, log
        from .._proxy.supervisor import SIGNALS, supervise, without_signals
        from .._proxy.variables import misspelt
        from .._proxy.worker import Worker
    except ModuleNotFoundError as error:
        raise InputError(f"{error.name} is missing; install the serve extra") from None

    raise_limit()
    with reading(config):
        plan = without_signals(partial(Plan, config, options.given(context, flags)))
    listener = _listen(plan.at_start)

    logging.basicConfig(format="%(asctime)s %(levelname)s [%(process)d] %(message)s")
    log.setLevel(logging.INFO)
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)  # until there are handlers
    scheme, host = "https" if plan.current.tls else "http", plan.at_start["host"]
    address = f"[{host}]" if ":" in host else host
    log.info("listening on %s://%s:%d", scheme, address, listener.getsockname()[1])
    for warning in misspelt((str(it.envvar) for it in context.command.params), plan.variables):
        log.warning("%s", warning)
    plan.log_notes()
    if plan.at_start["workers"] == 1:
        Worker(plan, listener).work()
    else:
        supervise(plan, listener, plan.at_start["workers"])


def _listen(settings: Settings) -> socket.socket:
    host, port = settings["host"], settings["port"]
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, TypeError) as error:
        place = f"{settings.place}: host and port " if settings.place else ""
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{place}{host}:{port}: {cause}") from None
    listener.setblocking(False)  # or one worker's copy would make every worker's accept block
    return listener
