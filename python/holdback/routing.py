"""What an integration's `choose` callback is given, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ._gate import Gate
from ._gate.values import check_request_id
from ._vault import Vault

__all__ = ["Choice", "Request"]


@dataclass(frozen=True, kw_only=True, slots=True)
class Request:
    """A request on its way upstream. Its `repr` shows no header, query or body.

    Header names are in lower case. `json` is the parsed body, or None. `native` is the
    integration's own object: an httpx request, an ASGI scope or LiteLLM's `UserAPIKeyAuth`.
    """

    method: str
    path: str
    query: str = field(default="", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    json: Any = field(default=None, repr=False)
    native: Any = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True, slots=True)
class Choice:
    """How one request is gated. A gate that is left out is the integration's own.

    `vault` takes the place of the one that `pseudonym_key` gives each request. Keep one for a
    conversation whose history the provider stores, since later requests do not repeat its values.
    `request_id` takes the place of the `X-Request-Id` header in audit records.
    """

    gate: Gate | None = None
    input_gate: Gate | None = None
    recipient: str | None = None
    destination: str | None = None
    context: Any = field(default=None, repr=False)
    vault: Vault | None = None
    request_id: str | None = None

    def __post_init__(self) -> None:
        check_request_id(self.request_id)
        if not isinstance(self.vault, Vault | None):
            raise TypeError("vault takes a Vault, such as Vault(key, scope=user_id)")
