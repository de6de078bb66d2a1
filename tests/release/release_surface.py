"""The installed package's public surface, as facts by name. A later version may only add to it."""

import ast
import inspect
import typing
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import click
import holdback.testing
from holdback._cli import main

MODULES = (
    *("holdback", "holdback.asgi", "holdback.audit", "holdback.browser", "holdback.httpx"),
    *("holdback.httpx2", "holdback.proxy", "holdback.routing", "holdback.scanners"),
    *("holdback.stores", "holdback.testing"),
)
# Limits may be tuned, and the marker looks like a key.
FREE_DEFAULTS = (holdback.Limits, holdback.testing.cases)


def unpacked(parameter, function):
    """The keywords of `**options: Unpack[Options]`."""
    annotation = parameter.annotation
    if isinstance(annotation, str):
        annotation = eval(annotation, vars(inspect.getmodule(function)))
    if typing.get_origin(annotation) is not typing.Unpack:
        return set()
    return set(typing.get_args(annotation)[0].__annotations__)


def arguments(function):
    """Each argument's position and keyword, its default, and which ones a call needs."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # a built-in base's
        return set()
    facts, needed = set(), []
    for position, each in enumerate(parameters):
        if each.kind == each.VAR_KEYWORD:
            facts |= unpacked(each, function)
        if each.name.startswith("_") or each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            continue
        if each.kind != each.KEYWORD_ONLY:
            facts.add(f"{position}:{each.name}")
        if each.kind != each.POSITIONAL_ONLY:
            facts.add(each.name)
        if each.default is each.empty:
            needed.append(each.name)
        elif isinstance(each.default, str | int | float | None) and function not in FREE_DEFAULTS:
            facts.add(f"{each.name}={each.default!r}")
    kind = "async" if inspect.iscoroutinefunction(function) else "plain"
    return facts | {f"{kind}({','.join(needed)})"}


def python_names(module):
    for name in module.__all__:
        path, value = f"{module.__name__}.{name}", getattr(module, name)
        if typing.is_typeddict(value):
            yield path, set(value.__annotations__)
        elif inspect.isclass(value):
            ours = [base for base in value.__mro__ if base.__module__.startswith("holdback")]
            members = {member for base in ours for member in vars(base) if member[0] != "_"}
            made = set() if inspect.isabstract(value) else arguments(value)
            yield path, made | {f".{member}" for member in members}
            for member in members:
                if inspect.isroutine(method := getattr(value, member)):
                    yield f"{path}.{member}", arguments(method)
        else:
            yield path, arguments(value) if callable(value) else {type(value).__name__}


def guardrail_keywords():
    """From the source, since the module needs LiteLLM."""
    module = ast.parse(Path(find_spec("holdback.litellm").origin).read_bytes())
    [guardrail] = (node for node in module.body if getattr(node, "name", "") == "Guardrail")
    [init] = (node for node in guardrail.body if getattr(node, "name", "") == "__init__")
    return {keyword.arg for keyword in init.args.kwonlyargs}


def needs_value(command, flag):
    try:
        command.make_context(command.name, [flag])
    except click.UsageError as error:
        return isinstance(error, click.BadOptionUsage)
    return False


def flags(command):
    for parameter in command.params:
        if isinstance(parameter, click.Argument):
            yield f"arguments:{parameter.nargs}"
            continue
        for flag in (*parameter.opts, *parameter.secondary_opts):
            yield f"{flag}=" if needs_value(command, flag) else flag
            if parameter.multiple:
                yield f"{flag}..."
            yield from (f"{flag}:{choice}" for choice in getattr(parameter.type, "choices", ()))


def surface():
    found = {"holdback.litellm.Guardrail": guardrail_keywords()}
    for module in MODULES:
        found.update(python_names(import_module(module)))
    context = click.Context(main)
    for name in main.list_commands(context):
        found[f"command:{name}"] = set(flags(main.get_command(context, name)))
    for pack in ("secrets", "pii", "national_ids"):
        rules = holdback.Policy(packs=[pack]).rules
        found[f"pack:{pack}"] = {f"{rule.id}:{rule.action}" for rule in rules}
    return found
