"""Writes the fixtures with the holdback that is installed. See fixtures/README.md."""

import asyncio
import json
from tempfile import TemporaryDirectory

from holdback.stores import MemoryStore, RedisStore
from redis import Redis
from release_redis import redis_server
from release_surface import surface
from release_uses import (
    FIXTURES,
    FORMATS,
    POLICIES,
    WHO,
    gate_with,
    judgements,
    store_results,
    write_records,
)


def write(name, lines):
    (FIXTURES / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


async def record_results(name, store, formats, entry_of):
    rows = []
    for result, attempt_id in (await store_results(store, formats)).items():
        key, value = await entry_of(attempt_id)
        replayed = await gate_with(store=store).replay(attempt_id, **WHO)
        row = {"name": result, "id": attempt_id, "key": key, "value": value.decode("latin-1")}
        is_text = isinstance(replayed, str)
        rows.append(row | ({"text": replayed} if is_text else {"wire": replayed.decode("latin-1")}))
    write(name, map(json.dumps, rows))


async def record_stores(url):
    async def in_memory(attempt_id):
        return attempt_id, await memory.get(attempt_id)

    async def in_redis(attempt_id):
        with Redis.from_url(url) as client:
            [key] = client.keys(f"*{attempt_id}*")
            return key.decode(), client.get(key)

    memory, redis = MemoryStore(), RedisStore(url)
    await record_results("memory.jsonl", memory, FORMATS, in_memory)
    await record_results("redis.jsonl", redis, ["ollama"], in_redis)
    await redis.aclose()


if __name__ == "__main__":
    write(
        "surface.txt",
        (" ".join([name, *sorted(facts)]) for name, facts in sorted(surface().items())),
    )
    found = (row for name in POLICIES for row in judgements(name).items())
    write("findings.jsonl", (json.dumps(row, ensure_ascii=False) for row in found))
    for name in ("audit.jsonl", "evidence.jsonl"):
        (FIXTURES / name).unlink(missing_ok=True)
    asyncio.run(write_records(FIXTURES))
    with TemporaryDirectory() as folder, redis_server(folder) as url:
        asyncio.run(record_stores(url))
