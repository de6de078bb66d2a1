"""A policy's verdict on the fields of one log record or span."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, repeat

from .. import _core
from .._errors import PolicyError, Withheld
from .._limits import Limits
from .._policy import Policy
from .document import MAX_CHARS, Document, Field, StandIn, TooLarge, without_surrogates

PolicySource = Policy | str | os.PathLike[str] | None

UNPRINTABLE = "unprintable"
# Room for a document at its own limits, in which every character is escaped.
_LIMITS = Limits(max_event_bytes=8 * MAX_CHARS, max_held_bytes=16 * MAX_CHARS)


def placeholder(reason: str) -> StandIn:
    return StandIn(f"[WITHHELD:{reason}]")


class Redactor:
    """Safe to share between threads."""

    def __init__(self, policy: PolicySource) -> None:
        if policy is None:
            policy = Policy.default()
        elif isinstance(policy, str | os.PathLike):
            policy = Policy.load(policy)
        elif not isinstance(policy, Policy):
            raise TypeError(f"policy must be a Policy or a path, not {type(policy).__name__}")
        for rule in policy.rules:
            if rule.documents_from:
                raise PolicyError(
                    f"rule {rule.id!r}: documents_from reads a request, and logs and spans have "
                    "none; give the rule the text as documents or documents_files instead"
                )
        policy._compiled.prepare()  # or the first record would build tables, perhaps on a loop
        self._policy = policy
        self._options = _core.Options(policy._compiled, unit="answer", limits=_LIMITS)

    def fields(self, fields: list[Field]) -> list[Field]:
        """Approved copies, in order. It raises nothing: a value that fails is a placeholder.

        The fields are read together, as each may be another's context. Those that are at fault
        are then left out, and if the rest still fail, as under a `together` rule, all are withheld.
        """
        if not isinstance(approved := self._judge(fields), str):
            return approved
        alone = [self._judge([field]) for field in fields]
        rest = self._judge([it for it, own in zip(fields, alone, strict=True) if type(own) is list])
        verdicts: Iterator[Field | str] = repeat(rest) if isinstance(rest, str) else iter(rest)
        outcomes = (own if isinstance(own, str) else next(verdicts) for own in alone)
        return [
            self._withheld(*field, outcome) if isinstance(outcome, str) else outcome
            for field, outcome in zip(fields, outcomes, strict=True)
        ]

    def groups(self, groups: list[list[Field]]) -> list[list[Field]]:
        """As `fields`, for several lists that are read together."""
        approved = iter(self.fields(list(chain(*groups))))
        return [list(islice(approved, len(group))) for group in groups]

    def name(self, name: object) -> object:
        """The approved form of a value that has no context. It raises nothing."""
        with suppress(Withheld):
            if type(name) is str and len(name) <= MAX_CHARS:
                return self._redact(name)
        return self.fields([("", name)])[0][1]

    def _redact(self, text: str) -> str:
        approved = self._policy.redact(readable := without_surrogates(text))
        return text if approved == readable else approved

    def _withheld(self, key: object, value: object, reason: str) -> Field:
        approved = self._judge([(key, None)])
        key = placeholder(approved) if isinstance(approved, str) else approved[0][0]
        return key, None if value is None else placeholder(reason)

    def _judge(self, fields: list[Field]) -> list[Field] | str:
        """The approved fields, or the reason why there are none."""
        try:
            document = Document(fields)
            body = document.json
        except TooLarge:
            return "too_large"
        except Exception:
            return UNPRINTABLE
        try:
            session = _core.Session(self._options, document="error")  # JSON with nothing exempt
            approved = session.push(body) + session.finish()
            if session.reason != "released":
                return session.reason or "incomplete"
            return document.copy(None if approved == body else approved, self._redact)
        except TooLarge:
            return "too_large"
        except Withheld as error:
            return error.reason
        except Exception:
            return "scanner_failed"
