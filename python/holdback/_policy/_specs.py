"""Rules as the core takes them."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from .._errors import PolicyError
from ._checks import located, suggestion
from ._mask import mask_spec
from ._own_data import Documents, Index, Loaded, OwnData, Terms, Values
from ._rule import Rule
from ._table import RuleTable

if TYPE_CHECKING:
    from .._core import RuleSpec
    from ._regex_engine import RegexEngine


def external_engine(table: RuleTable) -> "RegexEngine | None":
    """The matcher for those of the table's own rules that the core does not match."""
    if all(rule.engine == "native" for rule in table.own):
        return None
    from ._regex_engine import RegexEngine

    return RegexEngine(table.own, table.first)


def own_specs(table: RuleTable, data: OwnData, built_in: Iterable[Rule] = ()) -> list["RuleSpec"]:
    specs = []
    # An override can add to `allow`, but to no other list of patterns.
    tested = {rule.id for rule in built_in if table.by_id[rule.id].allow == rule.allow}
    for rule in table.own:
        with located(f"rule {rule.id!r}"):
            spec = spec_of(rule, data.get(rule.id))
            spec["is_tested"] = rule.id in tested
            if rule.together is not None:
                for member in rule.together:
                    _check_member(member, table.by_id)
                spec["together"] = [table.numbers[member] for member in rule.together]
            specs.append(spec)
    return specs


def _check_member(member: str, by_id: Mapping[str, Rule]) -> None:
    if member not in by_id:
        raise PolicyError(
            f"together names {member!r}, which is no rule; {suggestion(member, by_id)}"
        )
    if by_id[member].together is not None:
        raise PolicyError(f"together does not nest; list the members of {member!r} instead")
    if not by_id[member].enabled:
        raise PolicyError(f"its member {member!r} is disabled; enable that, or disable this rule")


def _terms(rule: Rule, data: Loaded | None) -> list[str]:
    terms = [term.strip() for term in rule.terms or ()]
    if isinstance(data, Terms):
        terms += data.lines.splitlines()
    # Editors and models both choose an apostrophe as they like.
    swaps = (("'", "’"), ("’", "'"))
    return terms + [term.replace(old, new) for old, new in swaps for term in terms if old in term]


def spec_of(rule: Rule, data: Loaded | None) -> "RuleSpec":
    pattern = rule.pattern if rule.engine == "native" else None
    hosts = None
    if rule.allowed_hosts is not None:
        from . import _links

        pattern, hosts = _links.PATTERN, _links.spellings(rule.allowed_hosts)
    documents: tuple[list[str], list[str], int] | None = None
    if isinstance(data, Documents):
        documents = data.texts, list(rule.documents_from or ()), data.min_chars
    return {
        "id": rule.id,
        "action": rule.action,
        "replacement": rule.replacement or f"[REDACTED:{rule.id}]",
        "channels": list(rule.channels),
        "pattern": pattern,
        "terms": _terms(rule, data) or None,
        "values": data.members if isinstance(data, Values | Index) else None,
        "documents": documents,
        "together": None,
        "external": rule.engine == "regex",
        "allow": list(rule.allow),
        "allow_match": list(rule.allow_match),
        "allowed_hosts": hosts,
        "min_entropy": rule.min_entropy,
        "validate": rule.validate,
        "validate_unless": list(rule.validate_unless),
        "headers": list(rule.headers),
        "is_tested": False,
        "allow_values": list(rule.allow_values),
        "allow_from": list(rule.allow_from),
        "tools": list(rule.tools or ()),
        "except_tools": list(rule.except_tools),
        "mask": None if rule.mask is None else mask_spec(rule.mask),
        "pseudonym": (list(rule.restore_to), list(rule.restore_from)) if rule.pseudonym else None,
    }
