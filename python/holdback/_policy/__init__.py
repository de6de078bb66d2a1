"""Policies: rules, their files and packs, gitleaks imports, other engines and evaluation."""

from ._policy import Policy
from ._rule import CHANNELS, Finding, Rule, ids_matching

__all__ = ["CHANNELS", "Finding", "Policy", "Rule", "ids_matching"]
