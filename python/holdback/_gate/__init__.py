"""The gate: admission, deadlines, scanners, authorization and audit around the core."""

from .attempt import Attempt
from .gate import Gate
from .review.scanner import Candidate, Scanner, Verdict
from .values import Done, Event, Outcome, Scope

__all__ = [
    "Attempt",
    "Candidate",
    "Done",
    "Event",
    "Gate",
    "Outcome",
    "Scanner",
    "Scope",
    "Verdict",
]
