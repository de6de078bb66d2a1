"""The package's exceptions. None of them ever holds candidate text."""

from typing import Any

FAILURE_MESSAGE = "The response could not be released."


class PolicyError(ValueError):
    """A policy cannot be honoured. The message names the rule, the cause and the way out."""


class Withheld(Exception):
    """A response, or the rest of it, was not released.

    `reason` is a reason code. `retract` is true when text already sent should leave the screen.
    """

    def __init__(self, reason: str, *, attempt_id: str | None = None, retract: bool = False):
        super().__init__(reason)
        self.reason = reason
        self.attempt_id = attempt_id
        self.retract = retract

    def __str__(self) -> str:
        return f"{FAILURE_MESSAGE} Reason: {self.reason}."

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.reason,), self.__dict__
