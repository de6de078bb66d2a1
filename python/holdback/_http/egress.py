"""The way out to the upstream: the environment's proxies, and the transports that use them."""

from typing import Any
from urllib.request import getproxies, proxy_bypass

_POOL = {"max_connections": 1000, "max_keepalive_connections": 100}  # as in the official SDKs


def environment_proxies() -> dict[str, str]:
    """URLs by the scheme that they serve: `http`, `https` or `all`."""
    return {
        scheme: url if "://" in url else f"http://{url}"
        for scheme, url in getproxies().items()
        if scheme in ("http", "https", "all")
    }


def is_exempt(host: str, authority: str) -> bool:
    """`NO_PROXY` may name a host with its port, or a bare IPv6 address."""
    return any(map(proxy_bypass, (authority, host)))


class Egress:
    """The user's transport, or else ours, through the proxy that the environment names.

    A client stops reading `HTTPS_PROXY` and its kin once it is given a transport.
    """

    def __init__(self, library: Any, given: Any, prefix: str) -> None:
        base_class = getattr(library, f"{prefix}BaseTransport")
        default_class = getattr(library, f"{prefix}HTTPTransport")
        if given is not None and not isinstance(given, base_class):
            raise TypeError(f"transport must be an {library.__name__}.{base_class.__name__}")
        limits = library.Limits(**_POOL)
        self._direct = given or default_class(limits=limits)
        proxies = environment_proxies() if given is None else {}
        self._proxied = {
            scheme: default_class(limits=limits, proxy=url) for scheme, url in proxies.items()
        }
        self.transports: list[Any] = [self._direct, *self._proxied.values()]

    def transport_for(self, url: Any) -> Any:
        proxied = self._proxied.get(url.scheme) or self._proxied.get("all")
        if proxied is None or is_exempt(url.host, url.netloc.decode()):
            return self._direct
        return proxied
