"""Today's package opens what the release read and wrote."""

import asyncio
import re
import shutil

import pytest
from click.testing import CliRunner
from holdback import Withheld
from holdback._cli import main
from holdback.stores import MemoryStore, RedisStore
from release_redis import redis_server
from release_uses import FIXTURES, POLICIES, WHO, gate_with, judgements, lines_of, write_records

# These differ from run to run, or with the packs. Only their types are compared.
VARYING = {
    *("attempt_id", "result", "started_at", "released_at", "detector_versions"),
    *("first_release_seconds", "scan_seconds", "total_seconds"),
}


@pytest.mark.parametrize("name", POLICIES)
def test_a_policy_file_gives_the_same_findings_and_output(name):
    if name == "engines.toml":
        pytest.importorskip("hyperscan")
        pytest.importorskip("regex")
    rows = lines_of(FIXTURES / "findings.jsonl")
    released = {case: judgement for case, judgement in rows if case.startswith(f"{name},")}
    assert released
    assert judgements(name) == released
    assert CliRunner().invoke(main, ["check", str(FIXTURES / name)]).exit_code == 0


async def assert_replays(store, row):
    gate = gate_with(store=store)
    released = row["text"] if "text" in row else row["wire"].encode("latin-1")
    assert await gate.replay(row["id"], **WHO) == released
    with pytest.raises(Withheld, match="unauthorized"):
        await gate.replay(row["id"], **WHO | {"recipient": "u2"})


@pytest.mark.parametrize("row", lines_of(FIXTURES / "memory.jsonl"), ids=lambda row: row["name"])
def test_a_stored_result_replays_the_same(row):
    store = MemoryStore()
    asyncio.run(store.put(row["key"], row["value"].encode("latin-1")))
    asyncio.run(assert_replays(store, row))


def test_results_in_redis_replay_the_same(tmp_path_factory):
    redis = pytest.importorskip("redis")
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed")
    rows = lines_of(FIXTURES / "redis.jsonl")

    async def replay_all():
        store = RedisStore(url)
        for row in rows:
            await assert_replays(store, row)
        await store.aclose()

    with redis_server(tmp_path_factory.mktemp("redis")) as url, redis.Redis.from_url(url) as client:
        client.mset({row["key"]: row["value"].encode("latin-1") for row in rows})
        asyncio.run(replay_all())


def shape(value):
    return {type(member) for member in value.values()} if isinstance(value, dict) else type(value)


@pytest.mark.parametrize("name", ["audit.jsonl", "evidence.jsonl"])
def test_records_keep_every_field(name, tmp_path):
    asyncio.run(write_records(tmp_path))
    for released, today in zip(lines_of(FIXTURES / name), lines_of(tmp_path / name), strict=True):
        compared = [
            {
                field: shape(record[field]) if field in VARYING else record[field]
                for field in released
            }
            for record in (released, today)
        ]
        assert compared[1] == compared[0]
        assert [type(today[field]) for field in released] == list(map(type, released.values()))


def test_the_report_counts_its_records():
    report = CliRunner().invoke(main, ["report", str(FIXTURES / "audit.jsonl")])
    assert (report.exit_code, report.stderr) == (0, "")
    assert report.stdout.startswith("16 records")
    titles = re.findall(r"(?m)^(.*): (\d+)\n=", report.stdout)
    assert [int(count) for _, count in titles] == [12, 1, 1, 2]  # answers, shadow, checks, replays
    rows = [line.split()[:2] for line in report.stdout.partition(titles[1][0])[0].splitlines()]
    counts = {"released": 4, "blocked": 4, "truncated": 1, "case-id": 3, "scanner:on_topic": 1}
    assert [name for name, count in counts.items() if [name, str(count)] not in rows] == []
