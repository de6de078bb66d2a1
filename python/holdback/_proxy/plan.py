"""The last settings that loaded, and their reload."""

import logging

from .._gate import Gate
from .._limits import Limits
from .._policy import Policy
from .config_file import read_configuration
from .deployment import Deployment
from .metrics import Exposition
from .settings import Configuration, Layer, Settings, merged

log = logging.getLogger("holdback")

_NEED_A_RESTART = ("host", "port", "workers", "scanner_threads")
# A derived gate can only lower these, and a reload may raise them.
_NO_BUDGET = Limits(max_streams=2**61, max_buffered_bytes=2**61)


class Plan:
    """Raises `PolicyError`. Workers fork from it, each with a budget and metrics of its own."""

    def __init__(self, path: str | None, flags: Layer) -> None:
        self._path, self._flags = path, flags
        configuration = self._read()
        self.at_start, self.variables = configuration.process, configuration.variables()
        self.metrics = Exposition()
        self._root = Gate(
            Policy(),  # without rules, or the first policy's indexes would stay mapped for ever
            limits=_NO_BUDGET,
            store=False,
            max_workers=self.at_start["scanner_threads"],
            meter_provider=self.metrics.provider,
        )
        self.adopt(Deployment(configuration, self._root, {}))

    def _read(self) -> Configuration:
        file = read_configuration(self._path) if self._path else Configuration(Settings({}))
        return merged(file, self._flags)

    def load_again(self) -> Deployment | None:
        """Slow, and changes nothing, so a thread may run it. Logs why if it fails."""
        try:
            fresh = Deployment(self._read(), self._root, self.current.models)
        except Exception as error:
            log.error("keeping the old policy: %s", error)
            return None
        stale = [key for key in _NEED_A_RESTART if fresh.settings[key] != self.at_start[key]]
        if (fresh.tls is None) != (self.current.tls is None):  # clients know the URL's scheme
            stale.append("tls")
            fresh.tls, fresh.client_authorities = self.current.tls, self.current.client_authorities
        fresh.notes += [f"the change of {key} needs a restart" for key in stale]
        return fresh

    def adopt(self, deployment: Deployment) -> None:
        self.current = deployment
        self._root._settings.runner.max_strays = deployment.max_streams

    def log_notes(self) -> None:
        for note in self.current.notes:
            log.warning("%s", note)
        for prefix, upstream in self.current.upstreams.items():
            if upstream["shadow"]:
                log.warning("shadow mode: nothing is withheld%s", self._at(prefix))

    def log_reload(self) -> None:
        log.info("reloaded the policy, %s", self.state())

    def state(self) -> str:
        """For the log, where the processes can be compared."""
        upstreams = self.current.upstreams.items()
        versions = (f"{it['policy_version']!r}{self._at(prefix)}" for prefix, it in upstreams)
        return f"version {', '.join(versions)}, loaded at {self.current.loaded_at}"

    def _at(self, prefix: str) -> str:
        return "" if list(self.current.upstreams) == ["/"] else f" at {prefix}"

    def health(self) -> dict[str, object]:
        upstreams = self.current.upstreams
        return {
            "status": "ok",
            "policy_version": next(iter(upstreams.values()))["policy_version"],
            "loaded_at": self.current.loaded_at,
            "upstreams": upstreams,
        }
