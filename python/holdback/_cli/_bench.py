"""`holdback bench`: a policy's throughput and hold-back on this machine."""

import json
import random
import statistics
import sys
import timeit
from collections.abc import Iterable, Iterator
from time import perf_counter
from typing import Any, NamedTuple

import click

from .._errors import Withheld
from .._guards import TextGuard, Unit, WireGuard
from .._policy import Policy
from . import _workload
from ._common import InputError, count, json_lines, policy_option, reading

_MAX_CORPUS_CHARS = 8_000_000
_PIECE_CHARS = 2_000  # a typical answer
_REQUESTS = 9


class _Run(NamedTuple):
    pushes: int
    seconds: float


@click.command()
@policy_option
@click.option(
    "--corpus",
    type=click.Path(dir_okay=False),
    help='Answers to measure on: a .jsonl or .ndjson file with a "text" on each line, or any other '
    f"file as UTF-8 text. The first {_MAX_CORPUS_CHARS:,} characters are used.  "
    "[default: made-up text]",
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def bench(policy: Policy, corpus: str | None, as_json: bool) -> None:
    """Measure a policy's throughput and hold-back on this machine.

    One half of the corpus warms the policy up and gives the cold figure. The other half is timed.
    Rules with documents_from protect a made-up request.
    """
    texts = _workload.sample_answers() if corpus is None else _read_corpus(corpus)
    try:
        report = _measure(policy, texts)
    except Withheld as withheld:
        raise InputError(f"the policy could not scan this corpus ({withheld.reason})") from None
    click.echo(json.dumps(report, indent=2) if as_json else _describe(report))


def _read_corpus(path: str) -> list[str]:
    lines = path.lower().endswith((".jsonl", ".ndjson"))
    texts, room = [], _MAX_CORPUS_CHARS
    for text in _listed_texts(path) if lines else _pieces(path):
        if text:
            texts.append(text[:room])
            room -= len(text)
        if room <= 0:
            break
    if not texts:
        raise InputError(f"{path}: the corpus holds no text")
    return texts


def _listed_texts(path: str) -> Iterator[str]:
    for number, row in json_lines(path):
        text = row.get("text") if isinstance(row, dict) else None
        if not isinstance(text, str):
            raise InputError(f'{path}:{number}: expected an object with a string in "text"')
        yield text.encode(errors="replace").decode()  # JSON can spell half a surrogate pair


def _pieces(path: str) -> Iterator[str]:
    with reading(path), click.open_file(path, encoding="utf-8-sig") as file:
        yield from iter(lambda: file.read(_PIECE_CHARS), "")


def _progress(label: str, texts: list[str]) -> Iterator[str]:
    with click.progressbar(texts, label=f"{label:<28}", file=sys.stderr) as bar:
        yield from bar


def _measure(policy: Policy, texts: list[str]) -> dict[str, Any]:
    request = None
    if policy._compiled.needs_request:
        policy, request = _answering(policy)
    warm_up, timed = texts[::2], texts[1::2] or texts
    cold = _scan_speed(policy, _progress("Warming up", warm_up))
    warm = _scan_speed(policy, _progress("Scanning whole texts", timed))

    unit: Unit = "answer" if policy._has_slow_rules else "prefix"
    actions = {text: {finding.action for finding in policy.scan(text)} for text in texts}
    passing = [text for text in timed if "block" not in actions[text]]
    clean = [text for text in texts if not actions[text]]
    for text in warm_up:  # streams reach states that whole texts do not
        if "block" not in actions[text]:
            _push_all(TextGuard(policy, unit=unit), _workload.deltas(text))

    text_runs = list(_text_runs(policy, unit, _progress("Streaming text deltas", passing)))
    wire_runs = list(_wire_runs(policy, unit, _progress("Streaming OpenAI events", passing)))
    held = _workload.held_after_each_delta(
        policy, _progress("Measuring hold-back", clean), unit=unit
    )
    return {
        "texts": len(texts),
        "bytes": sum(len(text.encode()) for text in texts),
        "texts_with_findings": len(texts) - len(clean),
        "scan_mb_per_second": warm,
        "cold_scan_mb_per_second": cold,
        "microseconds_per_delta": _microseconds_a_push(text_runs),
        "microseconds_per_event": _microseconds_a_push(wire_runs),
        "text_streams": len(text_runs),
        "event_streams": len(wire_runs),
        "held_characters": _workload.hold_back_summary(held) if held else None,
        "request": request,
    }


def _answering(policy: Policy) -> tuple[Policy, dict[str, Any]]:
    """The policy for the answer to a made-up request, and the figures of that request."""
    body = _workload.sample_request()
    seconds = timeit.repeat(lambda: policy._answering(body), number=1, repeat=_REQUESTS)
    return policy._answering(body), {
        "parts": sorted({part for rule in policy.rules for part in rule.documents_from or ()}),
        "characters_per_part": _workload.PROMPT_CHARS,
        "microseconds": statistics.median(seconds) * 1e6,
    }


def _scan_speed(policy: Policy, texts: Iterable[str]) -> float:
    size, seconds = 0, 0.0
    for text in texts:
        started = perf_counter()
        policy.scan(text)
        seconds += perf_counter() - started
        size += len(text.encode())
    return size / seconds / 1e6


def _push_all(guard: TextGuard | WireGuard, chunks: list[Any]) -> tuple[list[Any], _Run]:
    push = guard.push
    started = perf_counter()
    output = [push(chunk) for chunk in chunks]
    output.append(guard.finish())
    return output, _Run(len(chunks), perf_counter() - started)


def _text_runs(policy: Policy, unit: Unit, texts: Iterable[str]) -> Iterator[_Run]:
    for text in texts:
        output, run = _push_all(TextGuard(policy, unit=unit), _workload.deltas(text))
        if "".join(output) != policy.redact(text):
            raise click.ClickException(
                "a stream's output differs from Policy.redact, which is a fault in holdback; "
                "please report it"
            )
        yield run


def _wire_runs(policy: Policy, unit: Unit, texts: Iterable[str]) -> Iterator[_Run]:
    """A rule may also match an event's other members, and a stream that it stops costs nothing."""
    rng = random.Random(0)
    for text in texts:
        guard = WireGuard(policy, "openai-chat", unit=unit)
        output, run = _push_all(guard, _workload.openai_events(_workload.deltas(text), rng))
        content = _workload.streamed_content(b"".join(output))
        if guard.reason == "released" and content == policy.redact(text):
            yield run


def _microseconds_a_push(runs: list[_Run]) -> float | None:
    pushes = sum(run.pushes for run in runs)
    return sum(run.seconds for run in runs) / pushes * 1e6 if pushes else None


def _describe(report: dict[str, Any]) -> str:
    streams = report["text_streams"]

    def cost(key: str, of: str) -> str:
        value = report[key]
        if value is not None:
            return f"{value:.2f} µs {of}"
        cause = "the policy stops or alters every stream" if streams else "every text is blocked"
        return f"not measured: {cause}"

    held = report["held_characters"]
    rows = {
        "Corpus": f"{report['texts']:,} texts, {report['bytes']:,} bytes, "
        f"{report['texts_with_findings']:,} with findings",
        "Policy.scan": f"{report['scan_mb_per_second']:,.0f} MB/s "
        f"({report['cold_scan_mb_per_second']:,.0f} MB/s from cold)",
        "TextGuard.push": cost(
            "microseconds_per_delta", f"a {_workload.DELTA_CHARS}-character delta"
        ),
        "WireGuard.push": cost("microseconds_per_event", "an OpenAI event"),
        "Characters held": "not measured: every text has a finding"
        if held is None
        else f"{held['mean']:.1f} on average, {held['p99']} at p99, {held['max']} at most",
    }
    if streams:
        rows["Output checked"] = (
            f"{count(streams, 'stream')} of deltas and {report['event_streams']:,} of events "
            "gave what Policy.redact does; only these are timed"
        )
    if request := report["request"]:
        rows["documents_from"] = (
            f"measured with {request['characters_per_part']:,} made-up characters for each of: "
            f"{', '.join(request['parts'])}; {request['microseconds']:,.0f} µs a request"
        )
    return "\n".join(f"{name:<17}{value}" for name, value in rows.items())
