"""Where released results wait for `Gate.replay`."""

import math
import threading
from collections import OrderedDict
from time import monotonic
from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    from redis.asyncio import Redis

__all__ = ["MemoryStore", "RedisStore", "Store"]


@runtime_checkable
class Store(Protocol):
    """Opaque values by attempt id. The store expires them; the gate decides who may read them."""

    async def put(self, key: str, value: bytes, /) -> None: ...
    async def get(self, key: str, /) -> bytes | None: ...
    async def delete(self, key: str, /) -> None: ...


def _check_positive(**values: float) -> None:
    for name, value in values.items():
        if not 0 < value < math.inf:
            raise ValueError(f"{name} must be a finite number above 0")


class MemoryStore:
    """Results of this process for `ttl` seconds. When it is full, the oldest go first."""

    def __init__(
        self, *, ttl: float = 300.0, max_bytes: int = 64 * 1024 * 1024, max_results: int = 16_384
    ) -> None:
        _check_positive(ttl=ttl, max_bytes=max_bytes, max_results=max_results)
        self._ttl = ttl
        self._max_bytes = max_bytes
        self._max_results = max_results
        self._entries: OrderedDict[str, tuple[float, bytes]] = OrderedDict()  # oldest first
        self._bytes = 0
        self._lock = threading.Lock()

    async def put(self, key: str, value: bytes, /) -> None:
        if len(value) > self._max_bytes:
            raise OverflowError("the result is larger than the store's max_bytes")
        with self._lock:
            self._remove(key)
            self._entries[key] = (monotonic() + self._ttl, value)
            self._bytes += len(value)
            self._evict()

    async def get(self, key: str, /) -> bytes | None:
        with self._lock:
            self._evict()
            entry = self._entries.get(key)
        return None if entry is None else entry[1]

    async def delete(self, key: str, /) -> None:
        with self._lock:
            self._remove(key)

    def _remove(self, key: str) -> None:
        if entry := self._entries.pop(key, None):
            self._bytes -= len(entry[1])

    def _evict(self) -> None:
        now = monotonic()
        while self._entries:
            key, (expiry, _) = next(iter(self._entries.items()))
            full = self._bytes > self._max_bytes or len(self._entries) > self._max_results
            if expiry > now and not full:
                break
            self._remove(key)


class RedisStore:
    """Results in Redis for `ttl` seconds, for replicas to share. Needs `holdback[redis]`.

    `redis` is a URL or a `redis.asyncio` client that does not decode responses.
    """

    def __init__(
        self, redis: "str | Redis", *, ttl: float = 300.0, prefix: str = "holdback:result:"
    ) -> None:
        _check_positive(ttl=ttl)
        self._owns_client = isinstance(redis, str)
        if isinstance(redis, str):
            try:
                from redis.asyncio import BlockingConnectionPool, Redis
            except ImportError:
                raise ImportError("RedisStore needs the extra holdback[redis]") from None
            # A burst of endings waits for a connection instead of failing.
            redis = Redis.from_pool(BlockingConnectionPool.from_url(redis))
        if redis.get_encoder().decode_responses:  # type: ignore[no-untyped-call]
            raise ValueError("RedisStore needs a client with decode_responses=False")
        self._redis = redis
        self._ttl_ms = math.ceil(ttl * 1000)
        self._prefix = prefix

    async def put(self, key: str, value: bytes, /) -> None:
        await self._redis.set(self._prefix + key, value, px=self._ttl_ms)

    async def get(self, key: str, /) -> bytes | None:
        value = await self._redis.get(self._prefix + key)
        return value if isinstance(value, bytes) else None

    async def delete(self, key: str, /) -> None:
        await self._redis.delete(self._prefix + key)

    async def aclose(self) -> None:
        """Closes the connections, if this store made the client."""
        if self._owns_client:
            await self._redis.aclose()
