"""Uses of the release's API. `record_release.py` runs them on the release, the tests on today's."""

import json
from contextlib import suppress
from pathlib import Path

import wire_streams
from holdback import Done, Gate, Policy, Scanner, Verdict, Withheld
from holdback.audit import JSONLinesSink

FIXTURES = Path(__file__).parent / "fixtures"
POLICIES = ("policy.toml", "engines.toml", "gitleaks.toml")
FORMATS = ("openai-chat", "openai-responses", "anthropic", "gemini", "ollama", "bedrock")
WHO = {"recipient": "u1", "destination": "portal"}
TEXTS = (
    "Grüße: see CASE-123456, and ＣＡＳＥ-65\u200b4321.",
    "CASE-000000 is a blank form, and the walrus has retired.",
    "PROJECT NIGHTJAR meets at cafe\u0301 d’or, 在夜鷹旁.",
    "Code names: blue heron, #hashtag and Smith, Jones.",
    'A customer: Acme, Inc. or The "Best" Shop, but no Globexes.',
    "[a](https://docs.example.com/a) [b](https://other.test/b) [c](mailto:x) http://localhost:81",
    "Badge: qwertyui, old badge: asdfghjk, badge: aaaabbbb.",
    "Members 123456782 and 123456789.",
    "Globex has member 123456782.",
    "Write to jane@example.com or call +44 20 7946 0958.",
    "Card 4111 1111 1111 1111, account GB82 WEST 1234 5698 7654 32.",
    "PIN: '4821' and PIN: \"4821'.",
    "See ticket T-4821, ticket T-1234, ticket T-9876 and ticket T-0000.",
)
PIECES = ("Grüße to jane@exa", "mple.com from Project Night", "jar.")


def lines_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def judgements(name):
    """For each text and channel with findings: the output, or None if blocked, and the findings."""
    policy = Policy.load(FIXTURES / name)
    found = {}
    for text in TEXTS:
        for channel in ("text", "reasoning", "tool", "other"):
            if findings := policy.scan(text, channel=channel):
                output = None
                with suppress(Withheld):
                    output = policy.redact(text, channel=channel)
                found[f"{name}, {channel}: {text}"] = [output, *map(list, findings)]
    return found


def gate_with(**options):
    return Gate(Policy.load(FIXTURES / "policy.toml"), **options)


async def source(*items):
    for item in items:
        yield item


async def read(attempt):
    with suppress(Withheld):
        async with attempt:
            async for _ in attempt:
                pass
    return attempt.id


def stream_of(format, *pieces):
    return source(*wire_streams.stream(format, wire_streams.text(*pieces)))


async def store_results(store, formats):
    """The id of each kind of result."""
    gate = gate_with(store=store)
    attempts = {
        "text": gate.text(source(*PIECES, Done("stop")), **WHO),
        "answer": gate.derive(unit="answer").text(source(*PIECES, Done("stop")), **WHO),
        "records": gate.derive(unit="record").text(
            source('{"to": "jane@exa', 'mple.com"}\n{"n": 2}\n', Done("stop")), **WHO
        ),
        "text of a stream": gate.text(stream_of("anthropic", *PIECES), "anthropic", **WHO),
    }
    for format in formats:
        body = wire_streams.body(format, "Hm.", "".join(PIECES), {"to": "jane@example.com"})
        attempts[f"{format} stream"] = gate.wire(stream_of(format, *PIECES), format, **WHO)
        attempts[f"{format} body"] = gate.wire(source(body), format, body=True, **WHO)
    return {name: await read(attempt) for name, attempt in attempts.items()}


async def on_topic(candidate):
    if "sue" in candidate.text:
        return Verdict.deny("legal-advice")
    return Verdict.redact([(0, 4)]) if candidate.text.startswith("Jane") else Verdict.allow()


async def write_records(folder):
    """Attempts of every kind, between them with a value in each field of a record."""
    sinks = {name: JSONLinesSink(folder / f"{name}.jsonl") for name in ("audit", "evidence")}
    gate = gate_with(**sinks)
    scanner = {"labels": ["legal-advice"], "version": "3"}
    blocking = gate_with(unit="sentence", scanners=[Scanner(on_topic, **scanner)], **sinks)
    final = gate_with(scanners=[Scanner(on_topic, when="final", **scanner)], **sinks)
    stop, blocked = Done("stop"), ("See CASE-12", "3456.")

    await gate.replay(await read(gate.text(source(*PIECES, stop), **WHO)), **WHO)
    await gate.check("Write to jane@example.com.")
    await read(gate.wire(stream_of("openai-chat", *PIECES), "openai-chat", **WHO))
    await read(blocking.text(source("Jane is here. ", "Good.", stop)))
    await read(gate_with(digest_key=b"fixture" * 5, **sinks).text(source(*PIECES, stop)))

    await read(gate.text(source(*blocked, stop)))
    await read(gate.wire(stream_of("openai-chat", *blocked), "openai-chat"))
    await read(gate.wire(stream_of("bedrock", *blocked), "bedrock"))
    await read(final.text(source("You should sue. ", "Really.", stop)))
    await read(gate_with(shadow=True, **sinks).text(source(*blocked, stop)))
    await read(gate.text(source("It was cut")))
    await read(gate.text(source("It was long", Done("length"))))
    await read(gate.wire(source(b"data: {\n\n"), "openai-chat"))
    with suppress(Withheld):
        await gate.replay("0" * 32, **WHO)
    async with gate.text(source(*PIECES, stop)) as attempt:
        attempt.cancel()
