"""All that one reading of the settings makes. A request stays with the one that it began under."""

import asyncio
from collections.abc import Hashable, Mapping
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from typing import Any

from .._gate import Gate
from .._http.routes import Routes
from .._http.serving import AsgiScope, Receive, Send
from .._limits import Limits
from ..proxy import Proxy, _base_url
from .descriptors import room
from .gates import GateMaker, Gating, check_key_is_used
from .prefixes import Prefixes, repeats_prefix
from .scanners import Scanners
from .settings import Configuration, Settings, blaming
from .sinks import check_evidence_is_apart, check_sinks_are_no_inputs
from .store import redis_store
from .tls import check_authorities_are_used, client_authorities, listener_context, upstream_context
from .unrouted import Unrouted


class Deployment:
    """Making one reads files and may load models. It opens no connection, so it can be forked."""

    def __init__(
        self, configuration: Configuration, root: Gate, models: Mapping[Hashable, Any]
    ) -> None:
        process, upstreams = configuration.process, configuration.upstreams
        if not upstreams:
            raise process.mistake("it has no upstream; add an [[upstream]] with a url")
        self.settings, self.notes = process, list(configuration.notes)
        self._cleanup = AsyncExitStack()
        self._requests, self._is_idle = 0, asyncio.Event()

        wanted = process["limits.max_streams"] or Limits().max_streams
        self.max_streams = min(wanted, room().streams)
        if self.max_streams < wanted:
            self.notes.append(f"the limit on open files allows {self.max_streams:,} streams")
        self.tls, self.client_authorities = listener_context(process), client_authorities(process)
        check_evidence_is_apart([process, *upstreams])
        scanners = Scanners(configuration.scanners, models, self._cleanup)
        maker = GateMaker(root, scanners, redis_store(process, self._cleanup), self.max_streams)
        gatings = {own["prefix"]: maker.for_upstream(own) for own in upstreams}
        maker.check_defaults(process)
        check_sinks_are_no_inputs([process, *upstreams], maker.policies.values())
        scanners.check_all_are_used()
        check_key_is_used(process, list(gatings.values()))
        self.models = scanners.models

        self._proxies = Prefixes(
            {own["prefix"]: self._proxy(own, gatings[own["prefix"]]) for own in upstreams}
        )
        check_authorities_are_used(upstreams)
        upstream_context(process)  # checked even if every upstream has its own
        unrouted = maker.for_unrouted(process, gatings[upstreams[0]["prefix"]])
        self._unrouted = Unrouted(unrouted, gatings.values(), **_request_limit(process))
        self.upstreams = {prefix: _summary(gating) for prefix, gating in gatings.items()}
        self.loaded_at = datetime.now(UTC).isoformat(timespec="milliseconds")

    def _proxy(self, own: Settings, gating: Gating) -> Proxy:
        with blaming(own.source("url")):
            _base_url(own["url"])
        for route, treatment in own.table("routes").items():
            with blaming(own.source(f"routes.{route}")):
                Routes({route: treatment})
            if repeats_prefix(route, own["prefix"]):  # no error, since /v1/v1/files may be meant
                self.notes.append(
                    f"{own.source(f'routes.{route}')}: {route!r} starts with the prefix "
                    f"{own['prefix']}, which is taken off before routes are matched; "
                    "write the route without it"
                )
        context = upstream_context(own)
        with blaming(own.place):
            proxy = Proxy(
                gating.output,
                upstream=own["url"],
                routes=own.table("routes"),
                ssl_context=context,
                choose=gating.choose,
                keep_alive=own["keep_alive"] or None,
                pseudonym_key=gating.pseudonym_key,
                **_request_limit(own),
            )
        self._cleanup.push_async_callback(proxy.aclose)
        return proxy

    async def __call__(self, scope: AsgiScope, receive: Receive, send: Send) -> None:
        app, scope = self._proxies.find(scope) or (self._unrouted, scope)
        self._requests += 1
        try:
            await app(scope, receive, send)
        finally:
            self._requests -= 1
            if not self._requests:
                self._is_idle.set()

    async def close_when_idle(self) -> None:
        """Closes the connections to upstreams, scanners and the store. No request may follow."""
        while self._requests:
            self._is_idle.clear()
            await self._is_idle.wait()
        await self._cleanup.aclose()


def _request_limit(own: Settings) -> dict[str, Any]:
    limit = own["limits.max_request_bytes"]
    return {"max_request_bytes": limit} if limit else {}


def _summary(gating: Gating) -> dict[str, Any]:
    """For `/healthz`. A digest of values or documents is keyed, so it tells nothing of them."""
    answers, prompts = gating.output.policy, gating.input and gating.input.policy
    return {
        "policy_version": answers.version,
        "detector_versions": dict(answers.detectors),
        "input_policy_version": prompts.version if prompts else None,
        "input_detector_versions": dict(prompts.detectors) if prompts else None,
        "shadow": gating.output.shadow,
    }
