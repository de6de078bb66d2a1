"""The Redis store, from which a gate in another process can replay what the proxy released."""

from contextlib import AsyncExitStack
from urllib.parse import unquote, urlsplit

from ..stores import RedisStore
from .keys import key_of, variable_of
from .settings import Settings, blaming


def redis_store(settings: Settings, cleanup: AsyncExitStack) -> RedisStore | None:
    """It connects at its first use."""
    if not (options := settings.table("store")):
        return None
    if not (url := settings["store.url"]):
        raise settings.mistake('store needs a url; add one, such as url = "redis://localhost"')
    password = key_of(settings, "store.password")
    with blaming(settings.source("store.url")):
        if _has_password(url):
            variable = variable_of(settings, "store.password")
            raise ValueError(f"a password is a secret; remove it from the URL, and set {variable}")
        try:
            from redis.asyncio import BlockingConnectionPool, Redis
        except ImportError:
            raise ImportError("the store needs the extra holdback[redis]") from None
        try:
            # A burst of endings waits for a connection instead of failing.
            pool = BlockingConnectionPool.from_url(
                url, password=password and password.strip("\r\n")
            )
            pool.make_connection()  # type: ignore[no-untyped-call]  # it checks the URL's options
        except Exception:  # its message may quote the URL
            raise ValueError(
                "write redis://HOST:PORT/DB, rediss://HOST:PORT/DB or unix://PATH, "
                "with only redis-py's options in the query"
            ) from None
        client = Redis.from_pool(pool)
        cleanup.push_async_callback(client.aclose)
        return RedisStore(
            client, **{key: options[key] for key in options.keys() & {"ttl", "prefix"}}
        )


def _has_password(url: str) -> bool:
    """By its text, since a password with `/` or `#` in it is parsed as something else."""
    login = url.partition("://")[2].rpartition("@")[0]
    try:
        return ":" in login or "password" in unquote(urlsplit(url).query).lower()
    except ValueError:
        return False
