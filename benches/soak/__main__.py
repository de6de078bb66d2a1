"""Mixed load through two proxies while things around them fail. See docs/operations.md."""

import asyncio
import os
import secrets
import shutil
import signal
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import mkdtemp
from time import monotonic

import aiohttp
import click
import findings
import uvloop
from clients import Clients
from gauges import Gauges, read_gauges
from servers import Server, Servers

_UPSTREAM_PERIOD, _REDIS_PERIOD, _RELOAD_PERIOD = 47, 37, 29  # seconds; primes, so overlaps vary
_RELOAD_SECONDS = 5  # for the last one to show in the records
_IDLE_SECONDS = 32  # for the proxies' idle upstream connections to close


async def _every(seconds: float, until: float, action: Callable[[], Awaitable[None]]) -> None:
    due = monotonic()
    while (due := due + seconds) < until:
        await asyncio.sleep(due - monotonic())
        await action()


async def _soak(servers: Servers, seconds: int, rate: float, seed: int) -> bool:
    async def sample() -> None:
        for proxy in servers.proxies:
            gauges[proxy].append(await read_gauges(monitor, proxy))

    gauges: dict[Server, list[Gauges]] = {proxy: [] for proxy in servers.proxies}
    async with aiohttp.ClientSession() as monitor:
        await sample()
        until = monotonic() + seconds
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            clients = Clients(session, servers, seed)
            await asyncio.gather(
                clients.run(seconds, rate),
                _every(1, until, sample),
                _every(_RELOAD_PERIOD, until - _RELOAD_SECONDS, servers.reload),
                _every(_UPSTREAM_PERIOD, until, lambda: servers.upstream.restart(frozen=0, dead=1)),
                _every(_REDIS_PERIOD, until, lambda: servers.redis.restart(frozen=3, dead=2)),
            )
        await asyncio.sleep(_IDLE_SECONDS)
        await sample()

    restarts = len(servers.upstream.outages), len(servers.redis.outages)
    click.echo("{} s; the upstream was killed {} times and Redis {}".format(seconds, *restarts))
    click.echo(f"requests left at most {clients.worst_delay:.1f} s late")
    is_good = True
    for proxy, (before, *during, after) in gauges.items():
        seen = [sighting for sighting in clients.sightings if sighting.proxy is proxy]
        click.echo(f"\n{proxy.name}")
        for figure in (
            *findings.of_clients(proxy, servers, seen),
            *findings.of_private_text(proxy, servers, seen),
            *findings.of_prompt_records(proxy, servers, seen),
            *findings.of_records(proxy, seen, after, has_deadlines=proxy is servers.scanned),
            *(findings.of_reloads(servers) if proxy is servers.serve else ()),
            *findings.of_gauges(before, during, after),
        ):
            click.echo(f"  {figure.name:38}{figure.value}{'' if figure.is_good else '  FAIL'}")
            is_good &= figure.is_good
    return is_good


@click.command(context_settings={"show_default": True})
@click.option(
    "--seconds", type=click.IntRange(min=40), default=600, help="How long the load lasts."
)
@click.option("--rate", type=click.FloatRange(min=1), default=30, help="Requests a second.")
@click.option("--seed", default=0, help="For the order of the requests.")
def main(seconds: int, rate: float, seed: int) -> None:
    """Soak the proxy. Exit status 1 if a figure is not as it must be."""
    if shutil.which("redis-server") is None:
        raise click.UsageError("the soak needs redis-server on the PATH")
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = "127.0.0.1"
    os.environ["HOLDBACK_PSEUDONYM_KEY"] = secrets.token_hex(32)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    folder = Path(mkdtemp(prefix="holdback-soak-"))

    async def run() -> bool:
        with ExitStack() as cleanup:
            servers = Servers(folder)
            await servers.start(cleanup)
            return await _soak(servers, seconds, rate, seed)

    if not uvloop.run(run()):
        raise click.ClickException(f"the soak failed; its logs and audit records are in {folder}")
    shutil.rmtree(folder)
    click.echo("\nPASS")


main()
