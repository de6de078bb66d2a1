"""The streams of `holdback verify`, and scanners that misbehave, for your own tests."""

from ._cases import MARKER, Case, cases
from ._scanners import failing_scanner, slow_scanner, unknown_verdict_scanner

__all__ = ["MARKER", "Case", "cases", "failing_scanner", "slow_scanner", "unknown_verdict_scanner"]
