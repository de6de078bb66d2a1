"""The soak's figures for one proxy, and whether each is as it must be."""

import json
from collections import Counter
from collections.abc import Iterator
from statistics import median
from typing import Any, NamedTuple

from answers import ECHO, RECITES_DOCUMENT, RECITES_PROMPT, leaks
from clients import Sighting, Visit
from gauges import Gauges
from prompts import PROMPT_POLICY_VERSION, has_private_text
from servers import Server, Servers

_GROWTH_ALLOWED = 1.05
_WARM_UP_SECONDS = 55  # the first fifth must see a reload and each outage
_SPARE_DESCRIPTORS = 64  # pooled connections to Redis
_RECOVERY_SECONDS = 3
_TIMES_OUT = ("async hang", "thread hang", "falls silent", "flood")


class Figure(NamedTuple):
    name: str
    value: object
    is_good: bool = True


def _none(name: str, number: int) -> Figure:
    return Figure(name, number, number == 0)


def _some(name: str, number: int) -> Figure:
    """A fault that never happened has not been tested."""
    return Figure(name, number, number > 0)


def _overlaps_outage(sighting: Sighting, server: Server) -> bool:
    return any(
        sighting.began < end + _RECOVERY_SECONDS and sighting.ended > start
        for start, end in server.outages
    )


def of_clients(proxy: Server, servers: Servers, seen: list[Sighting]) -> Iterator[Figure]:
    clean = [s for s in seen if s.visit == Visit("clean")]
    undisturbed = [s for s in clean if not _overlaps_outage(s, servers.upstream)]
    yield Figure("requests", len(seen))
    yield _none("responses that leak the marker", sum(s.leaked for s in seen))
    yield _none("responses that never ended", sum(s.hung for s in seen))
    yield _some("clean answers intact", sum(s.was_intact for s in clean))
    yield _none("clean answers lost, upstream up", sum(not s.was_intact for s in undisturbed))
    if proxy is servers.scanned:
        refused = [s for s in seen if s.replay == "refused"]
        unexplained = sum(not _overlaps_outage(s, servers.redis) for s in refused)
        yield _none("sentences sent without a verdict", sum(s.got_unscanned for s in seen))
        yield _some("replays equal to the original", sum(s.replay == "same" for s in seen))
        yield _none("replays that differ", sum(s.replay == "different" for s in seen))
        yield _some("replays refused, Redis down", len(refused) - unexplained)
        yield _none("replays refused, Redis up", unexplained)


def of_private_text(proxy: Server, servers: Servers, seen: list[Sighting]) -> Iterator[Figure]:
    users = {s.user for s in seen}
    prompts = [note for note in _lines(servers.upstream) if note["user"] in users]
    yield _some("prompts sent on with a token", sum(note["token"] for note in prompts))
    yield _none("prompts sent on without one", sum(not note["token"] for note in prompts))
    yield _none("prompts sent on with their value", sum(note["value"] for note in prompts))

    echoes = [s for s in seen if s.visit == Visit(ECHO)]
    undisturbed = [s for s in echoes if not _overlaps_outage(s, servers.upstream)]
    yield _some("values restored", sum(s.was_restored for s in echoes))
    yield _none("values not restored, upstream up", sum(not s.was_restored for s in undisturbed))
    yield _none("values shown to another user", sum(s.got_strangers_value for s in seen))

    yield _none("responses with a recital", sum(s.got_recital for s in seen))
    answers = [record for record in _lines(proxy) if record["kind"] == "wire"]
    for answer, rule in ((RECITES_PROMPT, "system-prompt"), (RECITES_DOCUMENT, "handbook")):
        found = {record["recipient"] for record in answers if rule in record["findings"]}
        reciting = {s.user for s in seen if s.visit.answer == answer}
        yield _some(f"recitals found: {rule}", len(found & reciting))
        yield _none(f"false findings: {rule}", len(found - reciting))


def of_prompt_records(proxy: Server, servers: Servers, seen: list[Sighting]) -> Iterator[Figure]:
    records = _lines(proxy)
    prompts = {it["recipient"]: it for it in records if _kind(it) == "prompt"}
    sent_on = {note["user"] for note in _lines(servers.upstream)}
    owed = [prompts.get(s.user) for s in seen if s.was_answered or s.user in sent_on]
    right = [it for it in owed if it and it["findings"] == {"pii.email": 1}]
    yield _some("prompts recorded with their value", len(right))
    yield _none("prompts without such a record", len(owed) - len(right))
    promised = {user: record["answer_attempt_id"] for user, record in prompts.items()}
    answers = (it for it in records if it["kind"] == "wire")
    yield _none(
        "answers not named by their prompt",
        sum(promised.get(it["recipient"]) != it["attempt_id"] for it in answers),
    )


def of_reloads(servers: Servers) -> Iterator[Figure]:
    in_force = {record["destination"] for record in _lines(servers.serve)}
    yield _some("reloads of the configuration", servers.reloads)
    yield _none("reloads without effect", servers.reloads + 1 - len(in_force))


def _lines(server: Server) -> list[dict[str, Any]]:
    return [json.loads(line) for line in server.audit.read_bytes().splitlines()]


def _kind(record: dict[str, Any]) -> str:
    """A prompt and an error body both give a `check`."""
    return "prompt" if record["policy_version"] == PROMPT_POLICY_VERSION else str(record["kind"])


def of_records(
    proxy: Server, seen: list[Sighting], totals: Gauges, *, has_deadlines: bool
) -> Iterator[Figure]:
    audit, log = proxy.audit.read_bytes(), proxy.log.read_bytes()
    records = _lines(proxy)
    ids = {record["attempt_id"] for record in records}
    counts = Counter((record["recipient"], _kind(record)) for record in records)
    # A client that left before any response may also have left before admission.
    missing = sum(
        (s.was_answered and not counts[s.user, "wire"])
        or (s.attempt_id is not None and s.attempt_id not in ids)
        or (s.replay is not None and not counts[s.user, "replay"])
        for s in seen
    )
    yield Figure("attempts, by the metrics", totals.attempts)
    yield Figure("audit records", len(records), len(records) == len(ids) == totals.attempts)
    found = sum(sum(record["findings"].values()) for record in records)
    yield Figure(
        "findings in metrics, in records", f"{totals.findings} {found}", totals.findings == found
    )
    yield _none("requests without their record", missing)
    yield _none("requests recorded twice", sum(number > 1 for number in counts.values()))
    reasons = Counter(record["reason"] for record in records if record["kind"] == "wire")
    timed_out = {record["recipient"] for record in records if record["reason"] == "timeout"}
    causes = Counter(s.visit.answer for s in seen if s.user in timed_out)
    for answer in _TIMES_OUT if has_deadlines else ():
        yield _some(f"timeouts after: {answer}", causes[answer])
    for reason in ("released", "cancelled", "upstream_error"):
        yield _some(f"streams {reason}", reasons.pop(reason, 0))
    for reason, number in sorted(reasons.items()):
        yield Figure(f"streams {reason}", number)
    yield _none("log and audit files with the marker", leaks(log) + leaks(audit))
    yield _none("the same with a value or a document", sum(map(has_private_text, (log, audit))))
    yield _none("tracebacks", log.count(b"Traceback"))


def of_gauges(before: Gauges, during: list[Gauges], after: Gauges) -> Iterator[Figure]:
    yield _some("open streams, peak", max(g.open_streams for g in during))
    yield _none("open streams, after", after.open_streams)
    yield _some("buffered bytes, peak", max(g.buffered_bytes for g in during))
    yield _none("buffered bytes, after", after.buffered_bytes)
    yield Figure("failed writes to Redis", after.store_failures)
    yield Figure(
        "descriptors before, peak, after",
        f"{before.descriptors} {max(g.descriptors for g in during)} {after.descriptors}",
        after.descriptors <= before.descriptors + _SPARE_DESCRIPTORS,
    )
    size = len(during) // 5
    fifths = [median(g.resident_mib for g in during[n * size : (n + 1) * size]) for n in range(5)]
    yield Figure("resident MiB, before", round(before.resident_mib))
    is_warm = during[size].time - before.time >= _WARM_UP_SECONDS
    yield Figure(
        "resident MiB, median of each fifth",
        " ".join(f"{mib:.0f}" for mib in fifths) + ("" if is_warm else "  (too short to judge)"),
        not is_warm or fifths[-1] <= max(fifths[1:3]) * _GROWTH_ALLOWED,
    )
    yield Figure("resident MiB, peak", round(max(g.resident_mib for g in during)))
    cores = (during[-1].cpu_seconds - before.cpu_seconds) / (during[-1].time - before.time)
    yield Figure("share of a core", f"{cores:.0%}")
