"""`holdback filter`: gates a file or standard input as it arrives."""

import codecs
import sys
from collections.abc import Iterator
from io import BufferedReader

import click

from .._core import FORMATS
from .._errors import Withheld
from .._guards import TextGuard, Truncation, Unit, WireGuard
from .._policy import Policy
from ._common import (
    EXIT_WITHHELD,
    ReleaseCommand,
    check_disclosure,
    check_needs_no_request,
    policy_option,
    reading,
    refuse_nul,
    release_options,
)

_READ_BYTES = 64 * 1024
_BINARY_FORMATS = ("bedrock", "bedrock-invoke")

_TEXT_HINTS = {
    "incomplete": "The input ended inside a JSON record.",
    "invalid_event": "--unit record needs JSON: one object, an array, or a value on each line.",
}
_WIRE_HINTS = {
    "incomplete": (
        "The input ended before the format's completion signal; check --format. "
        "A server that gives no finish reason needs --lenient-endings."
    ),
    "invalid_event": "The input is not a valid stream of this format; check --format.",
    "truncated": "The model hit a length limit; --release-truncated passes what is settled.",
    "upstream_error": "The response reports an error of its own.",
    "non_text": "The response holds audio or an image; --allow-non-text passes it unchecked.",
}


@click.command("filter", cls=ReleaseCommand)
@click.argument("file", type=click.File("rb"), default="-")
@policy_option
@click.option(
    "--format",
    type=click.Choice(["text", *FORMATS]),
    default="text",
    show_default=True,
    help="A provider's wire format, or UTF-8 text, which is complete at its end.",
)
@release_options
def filter_stream(
    file: BufferedReader,
    policy: Policy,
    format: str,
    unit: Unit,
    accept_disclosure: bool,
    release_truncated: Truncation,
    lenient_endings: bool,
    allow_non_text: bool,
    split_events: bool,
) -> None:
    """Gate FILE or standard input to standard output as it arrives."""
    check_disclosure(unit, release_truncated, accept_disclosure)
    check_needs_no_request(policy)
    name = getattr(file, "name", "<stdin>")
    chunks = _chunks(file, name, format)
    try:
        if format == "text":
            text_guard = TextGuard(policy, unit=unit, accept_disclosure=accept_disclosure)
            approved = _approved_text(text_guard, chunks)
        else:
            wire_guard = WireGuard(
                policy,
                format,
                unit=unit,
                accept_disclosure=accept_disclosure,
                release_truncated=release_truncated,
                lenient_endings=lenient_endings,
                allow_non_text=allow_non_text,
                split_events=split_events,
            )
            approved = _approved_wire(wire_guard, chunks)
    except ValueError as error:
        raise click.UsageError(str(error)) from None

    try:
        with reading(name):
            for data in approved:
                sys.stdout.buffer.write(data)
                sys.stdout.buffer.flush()
    except Withheld as withheld:
        hint = (_TEXT_HINTS if format == "text" else _WIRE_HINTS).get(withheld.reason, "")
        if withheld.reason == "truncated" and release_truncated:
            passed = "its text" if release_truncated == "all" else "what was settled"
            hint = f"The model hit a length limit; {passed} has passed."
        click.echo(f"holdback: withheld ({withheld.reason}). {hint}".rstrip(), err=True)
        sys.exit(EXIT_WITHHELD)


def _chunks(file: BufferedReader, name: str, format: str) -> Iterator[bytes]:
    chunk = file.read1(_READ_BYTES)
    if len(chunk) == 1:  # it may be half of a character in UTF-16
        chunk += file.read1(_READ_BYTES)
    if format not in _BINARY_FORMATS:
        refuse_nul(name, chunk[:4])  # a later one is for the format's reader to judge
    while chunk:
        if format == "text":
            refuse_nul(name, chunk)
        yield chunk
        chunk = file.read1(_READ_BYTES)


def _approved_text(guard: TextGuard, chunks: Iterator[bytes]) -> Iterator[bytes]:
    for text in codecs.iterdecode(chunks, "utf-8"):
        yield guard.push(text).encode()
    yield guard.finish().encode()


def _approved_wire(guard: WireGuard, chunks: Iterator[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        yield guard.push(chunk)
        if guard.reason not in (None, "released"):
            break  # do not wait for the rest of a response that has failed
    yield guard.finish()
    if guard.reason != "released":
        raise Withheld(guard.reason or "incomplete")
