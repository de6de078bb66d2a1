"""Data-loss prevention for a language model's streamed output."""

from ._core import SSEDecoder, SSEEvent, __version__
from ._errors import PolicyError, Withheld
from ._gate import Attempt, Candidate, Done, Event, Gate, Outcome, Scanner, Scope, Verdict
from ._guards import TextGuard, WireGuard
from ._limits import Limits
from ._policy import Finding, Policy, Rule
from ._vault import Vault

__all__ = [
    "Attempt",
    "Candidate",
    "Done",
    "Event",
    "Finding",
    "Gate",
    "Limits",
    "Outcome",
    "Policy",
    "PolicyError",
    "Rule",
    "SSEDecoder",
    "SSEEvent",
    "Scanner",
    "Scope",
    "TextGuard",
    "Vault",
    "Verdict",
    "WireGuard",
    "Withheld",
    "__version__",
]
