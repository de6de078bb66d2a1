"""The settings of `holdback serve`. Each knows where it was written, for the sake of errors."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from .._errors import PolicyError

DEFAULTS: Mapping[str, Any] = {
    "host": "127.0.0.1",
    "port": 8080,
    "workers": 1,
    "scanner_threads": 16,
    "grace": 30,
    "keep_alive": 10,
    "prefix": "/",
}
"""Those of a gate, its limits and its scanners are their own."""


class Setting(NamedTuple):
    value: Any
    source: str  # such as `--unit`, `HOLDBACK_UNIT` or `holdback.toml: upstream '/a': unit`


Layer: TypeAlias = dict[str, Setting]
"""By a flat key, such as `unit`, `tls.cert_file` or `routes.POST /v1/files`."""


@contextmanager
def blaming(source: str) -> Iterator[None]:
    """Makes a `PolicyError` that starts with `source` of whatever a bad setting raises."""
    try:
        yield
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except (ValueError, TypeError, ImportError, OverflowError) as error:
        cause = str(error)
    else:
        return
    raise PolicyError(f"{source}: {cause}" if source else cause) from None


@dataclass(frozen=True, repr=False)
class Settings:
    """Those of the process, of one upstream or of one scanner."""

    given: Layer
    place: str = ""  # of the table in the file; empty without a file

    def __getitem__(self, key: str) -> Any:
        return self.given[key].value if key in self.given else DEFAULTS.get(key)

    def source(self, key: str) -> str:
        return self.given[key].source if key in self.given else self.place

    def name(self, key: str) -> str:
        """As the operator would write it."""
        return key if self.place else "--" + key.replace("_", "-").replace(".", "-")

    def table(self, name: str) -> dict[str, Any]:
        start = name + "."
        return {
            k.removeprefix(start): v.value for k, v in self.given.items() if k.startswith(start)
        }

    def some(self, *keys: str) -> dict[str, Any]:
        return {key: self[key] for key in keys if key in self.given}

    def mistake(self, message: str, key: str = "") -> PolicyError:
        source = self.source(key)
        return PolicyError(f"{source}: {message}" if source else message)


@dataclass(frozen=True, repr=False)
class Configuration:
    process: Settings
    upstreams: list[Settings] = field(default_factory=list)
    scanners: dict[str, Settings] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # what flags and variables have overridden

    def variables(self) -> set[str]:
        """Those that it names for keys."""
        tables = (self.process, *self.upstreams, *self.scanners.values())
        return {own[key] for own in tables for key in own.given if key.endswith("_env")}


def merged(file: Configuration, flags: Layer) -> Configuration:
    """A flag or a variable comes before an upstream's own key, and that before the top's.

    `--upstream` is the URL for the prefix `/`.
    """
    flags, upstreams = dict(flags), list(file.upstreams)
    url, notes = flags.pop("url", None), []
    if url and not any(upstream["prefix"] == "/" for upstream in upstreams):
        upstreams.append(Settings({}, file.process.place))

    def over(own: Settings, top: Layer, flags: Layer) -> Settings:
        for key in sorted(flags.keys() & own.given.keys()):
            if flags[key].value == "" and own[key]:  # as from a script's unset variable
                raise PolicyError(
                    f"{flags[key].source} is empty and would cancel {own.source(key)}; "
                    "give it a value, or remove one of them"
                )
            if flags[key].value != own[key]:
                notes.append(f"{flags[key].source} overrides {own.source(key)}")
        # The order is that of precedence too, since the first route that matches counts.
        return Settings(flags | own.given | top | own.given | flags, own.place)

    return Configuration(
        over(file.process, {}, flags),
        [
            over(
                it,
                file.process.given,
                flags | ({"url": url} if url and it["prefix"] == "/" else {}),
            )
            for it in upstreams
        ],
        file.scanners,
        notes,
    )
