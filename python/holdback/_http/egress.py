"""Which inner transport makes the real call for a gate's transport."""

from typing import Any
from urllib.request import getproxies, proxy_bypass

_POOL = {"max_connections": 1000, "max_keepalive_connections": 100}  # as in the official SDKs


class Egress:
    """The user's transport, or else ours, through the proxy that the environment names.

    A client stops reading `HTTPS_PROXY` and its kin once it is given a transport.
    """

    def __init__(self, library: Any, given: Any, default_class: Any) -> None:
        limits = library.Limits(**_POOL)
        self._direct = given or default_class(limits=limits)
        self._proxied = {
            scheme: default_class(limits=limits, proxy=url if "://" in url else f"http://{url}")
            for scheme, url in getproxies().items()
            if given is None and scheme in ("http", "https", "all")
        }

    def transport_for(self, url: Any) -> Any:
        proxied = self._proxied.get(url.scheme) or self._proxied.get("all")
        # `NO_PROXY` may name a host with its port, or a bare IPv6 address.
        if proxied is None or any(map(proxy_bypass, (url.netloc.decode(), url.host))):
            return self._direct
        return proxied

    def transports(self) -> list[Any]:
        return [self._direct, *self._proxied.values()]
