"""`holdback bench`: a policy's throughput and hold-back on this machine."""

import json
import random
import statistics
import sys
import timeit
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from time import perf_counter, process_time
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
# CPU time leaves out what else the machine does. Windows counts it in steps that are too long.
_clock = perf_counter if sys.platform == "win32" else process_time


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
    Events are made up, once all of one shape and once each of its own. Real streams mix the two.
    Rules with documents_from protect a made-up request.
    """
    texts = _workload.sample_answers() if corpus is None else _read_corpus(corpus)
    try:
        report = _measure(policy, texts) | {"made_up_corpus": corpus is None}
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
            _push_all(partial(TextGuard, policy, unit=unit), _workload.deltas(text))

    # Each figure has texts of its own, which the policy has not streamed before.
    first, second, third = (passing[start::3] or passing for start in range(3))
    text_runs = list(_text_runs(policy, unit, _progress("Streaming text deltas", first)))
    wire_runs = list(_wire_runs(policy, unit, _progress("Streaming OpenAI events", second)))
    parsed_runs = list(
        _wire_runs(policy, unit, _progress("Streaming reshaped events", third), reshape=True)
    )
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
        "microseconds_per_parsed_event": _microseconds_a_push(parsed_runs),
        "text_streams": len(text_runs),
        "event_streams": len(wire_runs),
        "parsed_event_streams": len(parsed_runs),
        "held_characters": _workload.hold_back_summary(held) if held else None,
        "request": request,
    }


def _answering(policy: Policy) -> tuple[Policy, dict[str, Any]]:
    """The policy for the answer to a made-up request, and the figures of that request."""
    body = _workload.sample_request()
    seconds = timeit.repeat(
        lambda: policy._answering(body), timer=_clock, number=1, repeat=_REQUESTS
    )
    return policy._answering(body), {
        "parts": sorted({part for rule in policy.rules for part in rule.documents_from or ()}),
        "characters_per_part": _workload.PROMPT_CHARS,
        "microseconds": statistics.median(seconds) * 1e6,
    }


def _scan_speed(policy: Policy, texts: Iterable[str]) -> float:
    size, seconds = 0, 0.0
    for text in texts:
        started = _clock()
        policy.scan(text)
        seconds += _clock() - started
        size += len(text.encode())
    return size / seconds / 1e6


def _push_all(make: Callable[[], Any], chunks: list[Any]) -> tuple[list[Any], str | None, _Run]:
    """The output, the guard's reason and the time, in which making the guard is included."""
    started = _clock()
    guard = make()
    push = guard.push
    output = [push(chunk) for chunk in chunks]
    output.append(guard.finish())
    run = _Run(len(chunks), _clock() - started)
    return output, guard.reason, run


def _text_runs(policy: Policy, unit: Unit, texts: Iterable[str]) -> Iterator[_Run]:
    for text in texts:
        output, _, run = _push_all(partial(TextGuard, policy, unit=unit), _workload.deltas(text))
        if "".join(output) != policy.redact(text):
            raise click.ClickException(
                "a stream's output differs from Policy.redact, which is a fault in holdback; "
                "please report it"
            )
        yield run


def _wire_runs(
    policy: Policy, unit: Unit, texts: Iterable[str], *, reshape: bool = False
) -> Iterator[_Run]:
    """A rule may also match an event's other members, and a stream that it stops costs nothing."""
    rng = random.Random(0)
    for text in texts:
        events = _workload.openai_events(_workload.deltas(text), rng)
        events = _workload.reshaped(events, rng) if reshape else events
        output, reason, run = _push_all(
            partial(WireGuard, policy, "openai-chat", unit=unit), events
        )
        content = _workload.streamed_content(b"".join(output))
        if reason == "released" and content == policy.redact(text):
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

    event = "an OpenAI event like the one before"
    if (parsed := report["microseconds_per_parsed_event"]) is not None:
        event += f", {parsed:.2f} µs one that is parsed in full"
    held = report["held_characters"]
    rows = {
        "Corpus": f"{report['texts']:,} texts, {report['bytes']:,} bytes, "
        f"{report['texts_with_findings']:,} with findings"
        + "; made up, so give --corpus for true figures"
        * report["made_up_corpus"],
        "Policy.scan": f"{report['scan_mb_per_second']:,.0f} MB/s "
        f"({report['cold_scan_mb_per_second']:,.0f} MB/s from cold)",
        "TextGuard.push": cost(
            "microseconds_per_delta", f"a {_workload.DELTA_CHARS}-character delta"
        ),
        "WireGuard.push": cost("microseconds_per_event", event),
        "Characters held": "not measured: every text has a finding"
        if held is None
        else f"{held['mean']:.1f} on average, {held['p99']} at p99, {held['max']} at most",
    }
    if streams:
        events = report["event_streams"] + report["parsed_event_streams"]
        rows["Output checked"] = (
            f"{count(streams, 'stream')} of deltas and {events:,} of events "
            "gave what Policy.redact does; only these are timed"
        )
    if request := report["request"]:
        rows["documents_from"] = (
            f"measured with {request['characters_per_part']:,} made-up characters for each of: "
            f"{', '.join(request['parts'])}; {request['microseconds']:,.0f} µs a request"
        )
    return "\n".join(f"{name:<17}{value}" for name, value in rows.items())
