"""The `holdback` command."""

import warnings
from importlib import import_module

import click

from .._core import __version__
from ._common import warn

# Command: (module, function). A module is imported only when its command is asked for.
_COMMANDS = {
    "filter": ("_filter", "filter_stream"),
    "scan": ("_scan", "scan"),
    "check": ("_check", "check"),
    "index": ("_index", "index"),
    "bench": ("_bench", "bench"),
    "eval": ("_eval", "evaluate"),
    "report": ("_report", "report"),
    "serve": ("_serve", "serve"),
    "verify": ("_verify", "verify"),
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, function = _COMMANDS[cmd_name]
        command: click.Command = getattr(import_module(f".{module}", __name__), function)
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="holdback")
@click.pass_context
def main(context: click.Context) -> None:
    """Data-loss prevention for a language model's streamed output.

    Exit status: 0 released or clean, 1 withheld, findings or failed, 2 usage or policy error.
    """
    context.with_resource(warnings.catch_warnings(action="default", category=UserWarning))
    warnings.showwarning = warn
