"""Data-loss prevention for a language model's streamed output."""

from ._core import SSEDecoder, SSEEvent, __version__
from ._errors import PolicyError, Withheld
from ._guards import TextGuard, WireGuard
from ._limits import Limits
from ._policy import Policy
from ._rule import Finding, Rule

__all__ = [
    "Finding",
    "Limits",
    "Policy",
    "PolicyError",
    "Rule",
    "SSEDecoder",
    "SSEEvent",
    "TextGuard",
    "WireGuard",
    "Withheld",
    "__version__",
]
