"""What the commands share: options, exit statuses and the reading of files."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any, TypeVar, get_args

import click

from .._disclosure import unaccepted_risk
from .._errors import PolicyError
from .._guards import Truncation, Unit
from .._policy import Policy

_Command = TypeVar("_Command", bound=Callable[..., None])

_TRUNCATED = "--release-truncated"

EXIT_WITHHELD = 1
"""The exit status when a response was withheld or something was found."""


class InputError(click.ClickException):
    """A mistake in a policy or an input file: one message, no traceback, exit status 2."""

    exit_code = 2


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turns a failure to read or decode the named file into an `InputError`."""
    try:
        yield
    except PolicyError as error:
        raise InputError(str(error)) from None
    except UnicodeDecodeError:
        raise InputError(f"{name}: this is not UTF-8 text; save it as UTF-8") from None
    except BrokenPipeError:
        raise  # the reader of our output has left, and click ends quietly
    except OSError as error:
        raise InputError(f"{error.filename or name}: {error.strerror or error}") from None


def refuse_nul(name: object, data: str | bytes) -> None:
    """UTF-16 or UTF-32 without a byte-order mark decodes as UTF-8 too, and would seem clean."""
    if "\0" in data if isinstance(data, str) else 0 in data:
        raise InputError(
            f"{name}: this is not UTF-8 text (it holds NUL bytes); save it as UTF-8, without them"
        )


def warn(message: object, *_origin: object, **_named: object) -> None:
    """One line on standard error. It can stand in for `warnings.showwarning`."""
    click.echo(f"Warning: {message}", err=True)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def load_policy(path: str | None) -> Policy:
    """The policy in a file, or without one the default policy."""
    with reading(path):
        return Policy.default() if path is None else Policy.load(path)


policy_option = click.option(
    "--policy",
    type=click.Path(dir_okay=False),
    callback=lambda _context, _parameter, path: load_policy(path),
    help="A policy in TOML.  [default: the built-in policy]",
)
"""Gives a command the argument `policy: Policy`."""


def check_needs_no_request(policy: Policy) -> None:
    for rule in policy.rules:
        if rule.documents_from:
            raise InputError(
                f"rule {rule.id!r}: documents_from reads a request, and this command has none; "
                "use holdback serve, or give the rule the text as documents_files instead"
            )


class ReleaseCommand(click.Command):
    """For `release_options`: a file's name after `--release-truncated` is not its value."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelled = [
            f"{word}=settled" if word == _TRUNCATED and following != "all" else word
            for word, following in zip_longest(args, args[1:])
        ]
        return super().parse_args(ctx, spelled)


def release_options(command: _Command) -> _Command:
    """Gives a command `unit` and the flags about release, named as on the gate."""
    flags = {
        "--split-events": "Send an event's approved start at once, and its rest in another event.",
        "--allow-non-text": "Pass inline audio and images unchecked.",
        "--lenient-endings": "Take [DONE] or a whole body for completion, without a finish reason.",
        "--accept-disclosure": "Needed for --unit immediate and --release-truncated=all.",
    }
    for flag, meaning in flags.items():
        command = click.option(flag, is_flag=True, help=meaning)(command)
    command = click.option(
        _TRUNCATED,
        type=click.Choice(["settled", "all"]),
        callback=lambda _context, _parameter, value: "all" if value == "all" else bool(value),
        metavar="[all]",
        help="Pass settled text at a length limit. With 'all', pass its tail too.",
    )(command)
    return click.option(
        "--unit",
        type=click.Choice(get_args(Unit)),
        default="prefix",
        show_default=True,
        help="How much is approved at a time.",
    )(command)


def check_disclosure(unit: Unit, release_truncated: Truncation, accept_disclosure: bool) -> None:
    options = {"unit": unit, "release_truncated": release_truncated}
    if found := unaccepted_risk(options | {"accept_disclosure": accept_disclosure}):
        key, value, risk = found
        flag = "--" + key.replace("_", "-")
        raise click.UsageError(f"{flag}={value} {risk}; add --accept-disclosure to confirm")


def json_lines(path: str) -> Iterator[tuple[int, Any]]:
    """The number and the value of each line that is not blank. `-` is standard input."""
    with reading(path), click.open_file(path, encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            refuse_nul(path, line)
            try:
                value = json.loads(line)
            except (ValueError, RecursionError):
                raise InputError(
                    f"{path}:{number}: this line is not JSON; write one JSON value on each line"
                ) from None
            yield number, value
