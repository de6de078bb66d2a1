"""Gives each of `holdback serve`'s flags a variable, and tells the given ones from defaults."""

import re
from contextlib import suppress
from typing import Any

import click
from click.core import ParameterSource

from .._errors import PolicyError
from .._policy._checks import check_keys
from .._proxy import schema
from .._proxy.settings import Layer, Setting
from ._common import ReleaseCommand

# The keys of a configuration file, where they are not the parameter's name.
_KEYS = {
    "upstream": "url",
    "max_streams": "limits.max_streams",
    **{f"tls_{key}": f"tls.{key}" for key in ("cert_file", "key_file", "client_ca_file")},
}
_TABLES = ("routes", "limits")
_CHECKS = {**schema.UPSTREAM, **schema.TOP}
# Scripts pass these empty, for no input policy, every address and so on.
_MAY_BE_EMPTY = ("--input-policy", "--audit", "--recipient-header", "--destination", "--host")


class ServeCommand(ReleaseCommand):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        for option in self.params:
            assert isinstance(option, click.Option)
            option.envvar = "HOLDBACK_" + option.opts[0].removeprefix("--").upper().replace(
                "-", "_"
            )
            option.show_envvar = True
            if option.name == "release_truncated":
                option.type = _Truncation()


class Port(click.Option):
    """Beside a service named holdback, Kubernetes sets `HOLDBACK_PORT` to that service's URL."""

    def resolve_envvar_value(self, ctx: click.Context) -> str | None:
        value = super().resolve_envvar_value(ctx)
        return None if value and value.startswith("tcp://") else value


class _Truncation(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "all"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if (word := str(value).strip()) in ("settled", "all"):
            return word
        with suppress(click.BadParameter):
            if word:
                return click.BOOL.convert(word, param, ctx)
        self.fail("write all, true or false", param, ctx)


class Repeated(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """In a variable, commas or lines part the values, since one may have a space in it."""

    name = "text"

    def split_envvar_value(self, rv: str) -> list[str]:
        return [value.strip() for value in re.split(r"[,\n]", rv) if value.strip()]


class Whole(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """For an option that is `multiple` only to notice that it was given twice."""

    name = "text"

    def split_envvar_value(self, rv: str) -> list[str]:
        return re.split(r"[,\s]+(?=https?://)", rv.strip())


def one_upstream(_context: object, _parameter: object, values: tuple[str, ...]) -> str | None:
    if len(values) > 1:
        raise click.BadParameter(
            "it was given twice; for several upstreams, give each a prefix in a file, "
            "and name that as --config"
        )
    return values[0] if values else None


def one_file(_context: object, _parameter: object, values: tuple[str, ...]) -> str | None:
    if len(values) > 1:
        raise click.BadParameter("it was given twice; put everything in one file")
    try:
        return schema.path("it", values[0]) if values else None
    except PolicyError as error:
        raise click.BadParameter(str(error)) from None


def routes(_context: object, _parameter: object, values: tuple[str, ...]) -> dict[str, str]:
    pairs = [value.rpartition("=") for value in values]
    if not all(route for route, _, _ in pairs):
        raise click.BadParameter(
            "write ROUTE=FORMAT, as in '/chat=openai-chat' or '/v1/files=pass'"
        )
    return {route: treatment.strip() for route, _, treatment in pairs}


def limits(_context: object, _parameter: object, values: tuple[str, ...]) -> dict[str, float]:
    found = {}
    try:
        for name, _, number in (value.partition("=") for value in values):
            check_keys({(name := name.strip().replace("-", "_")): number}, schema.LIMITS)
            found[name] = schema.LIMITS[name](name, _number(number))
    except PolicyError as error:
        raise click.BadParameter(str(error)) from None
    return found


def _number(written: str) -> float:
    try:
        return float(written) if "." in written else int(written)
    except ValueError:
        raise click.BadParameter("write NAME=NUMBER, as in 'idle_timeout=60'") from None


def given(context: click.Context, values: dict[str, Any]) -> Layer:
    """The settings that a flag or a variable gave, checked as a file's. Raises `PolicyError`."""
    layer: Layer = {}
    for origin in (ParameterSource.ENVIRONMENT, ParameterSource.COMMANDLINE):
        for option in context.command.params:
            name = option.name or ""
            if name not in values or context.get_parameter_source(name) is not origin:
                continue
            source = option.opts[0] if origin is ParameterSource.COMMANDLINE else str(option.envvar)
            if name in _TABLES:
                layer |= {f"{name}.{k}": Setting(v, source) for k, v in values[name].items()}
            else:
                key, value = _KEYS.get(name, name), values[name]
                if value != "" or source not in _MAY_BE_EMPTY:
                    value = _CHECKS[key](source, value)
                layer[key] = Setting(value, source)
    return layer
