"""Makes the scanners that a configuration names."""

import os
import re
from collections.abc import Hashable, Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from .. import scanners
from .._gate import Scanner
from .._policy._checks import suggestion
from .keys import key_of
from .schema import SCANNER_OPTIONS, SCANNER_TYPES
from .settings import Settings, blaming

_MODELS = {"entities": "Entities", "presidio": "Presidio"}
_REQUIRED = {"moderation": ("base_url",), "llama-guard": ("base_url", "model")}
_PLAIN_URL = re.compile(r"https?://[^\s/@?#]+(?:/[^\s@?#]*)?")


class Scanners:
    """Upstreams share a scanner, and a model that was `loaded` for the last settings is kept."""

    def __init__(
        self,
        defined: Mapping[str, Settings],
        loaded: Mapping[Hashable, Any],
        cleanup: AsyncExitStack,
    ) -> None:
        self.models: dict[Hashable, Any] = {}
        self._defined, self._loaded, self._cleanup = defined, loaded, cleanup
        self._made: dict[tuple[str, str], Scanner] = {}

    def listed(self, upstream: Settings, key: str) -> list[Scanner]:
        """`key` is `scanners` or `input_scanners`."""
        names = self.names(upstream, key)
        for name in names:
            if (name, key) not in self._made:
                self._made[name, key] = self._scanner(self._defined[name], key == "input_scanners")
        return [self._made[name, key] for name in names]

    def names(self, upstream: Settings, key: str) -> tuple[str, ...]:
        names = upstream[key] or ()
        for name in names:
            if name not in self._defined:
                advice = suggestion(name, self._defined) if self._defined else "add a [[scanner]]"
                raise upstream.mistake(f"no scanner has the name {name!r}; {advice}", key)
            if names.count(name) > 1:
                raise upstream.mistake(f"{name!r} is listed twice; remove one", key)
        return names

    def check_all_are_used(self) -> None:
        """Or the operator would count on a check that never runs."""
        used = {name for name, _ in self._made}
        for name, own in self._defined.items():
            if name not in used:
                raise own.mistake("no upstream uses it; list it in scanners or input_scanners")

    def _scanner(self, own: Settings, is_for_prompts: bool) -> Scanner:
        options = own.some(*SCANNER_TYPES[own["type"]].keys() - {"api_key_env"})
        if own["type"] in _MODELS:
            function = self._model(own, options)
        else:
            function = self._endpoint(own, options, is_for_prompts)
        with blaming(own.place):
            scanner = Scanner(function, **own.some(*SCANNER_OPTIONS))
        if own["type"] in _MODELS and own["action"] != "deny" and scanner.when != "blocking":
            raise own.mistake('only a blocking scanner can redact; add action = "deny"', "when")
        return scanner

    def _model(self, own: Settings, options: dict[str, Any]) -> Any:
        with blaming(own.place):
            identity = (own["type"], frozenset(options.items()), _last_change(own["model"]))
            function = self.models.get(identity) or self._loaded.get(identity)
            function = function or getattr(scanners, _MODELS[own["type"]])(**options)
        self.models[identity] = function
        return function

    def _endpoint(self, own: Settings, options: dict[str, Any], is_for_prompts: bool) -> Any:
        for key in _REQUIRED[own["type"]]:
            if key not in options:
                raise own.mistake(f"it needs a {key}")
        if not _PLAIN_URL.fullmatch(own["base_url"]):
            raise own.mistake(
                "write an http:// or https:// URL without credentials or a query; "
                "name the variable that holds a key in api_key_env",
                "base_url",
            )
        options["api_key"] = key_of(own, "api_key")
        with blaming(own.place):
            function = (
                scanners.Moderation(**options)
                if own["type"] == "moderation"
                else scanners.LlamaGuard(**options, role="user" if is_for_prompts else "assistant")
            )
        self._cleanup.push_async_callback(function.aclose)
        return function


def _last_change(model: str | None) -> int:
    """Of a model in a folder, which may have been replaced under the same name."""
    if model is None or not os.path.isdir(model):
        return 0
    return max((it.stat().st_ctime_ns for it in Path(model).rglob("*") if it.is_file()), default=0)
