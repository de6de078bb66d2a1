"""A filter for `logging` handlers, which applies a policy to each record."""

import logging
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ._telemetry.document import REDACTED, Field, StandIn, as_dict, is_container
from ._telemetry.redactor import UNPRINTABLE, PolicySource, Redactor, placeholder

__all__ = ["PolicyFilter"]

_NAMES = ("name", "threadName", "processName", "taskName")
_STANDARD = {*vars(logging.makeLogRecord({})), *_NAMES, "message"}
_MAX_SEARCHED_ARGUMENTS = 64  # each costs a pass over the message
# An object may log as it is printed, and the filter prints the objects of that record too.
_MAX_NESTING = 2
_format_exception = logging.Formatter().formatException


class PolicyFilter(logging.Filter):
    """Redacts a record's message, arguments, traceback and `extra` fields. Add it to a handler.

    `policy` is a `Policy` or a file's path; without it the policy is `Policy.default()`.
    Every record passes. A part that is blocked, too large or unprintable becomes a placeholder.
    """

    def __init__(self, policy: PolicySource = None) -> None:
        super().__init__()
        self._redactor = Redactor(policy)
        self._thread = threading.local()

    def filter(self, record: logging.LogRecord) -> bool:
        # In place, since Python 3.11 and some handlers would ignore a copy and write the original.
        fields = vars(record)
        extra = {key: value for key, value in fields.items() if key not in _STANDARD}
        nesting = getattr(self._thread, "nesting", 0)
        try:
            self._thread.nesting = nesting + 1
            if nesting >= _MAX_NESTING:
                raise RecursionError
            approved = self._approved(record, extra)
        except Exception:
            withheld = placeholder(UNPRINTABLE)
            approved = {"msg": withheld, "message": withheld, "args": ()}
            approved |= dict.fromkeys(("exc_info", "exc_text", "stack_info"))
            approved |= dict.fromkeys(_NAMES, withheld)
        finally:
            self._thread.nesting = nesting
        for key in extra.keys() - approved.keys():
            del fields[key]
        fields.update(approved)
        return True

    def _approved(self, record: logging.LogRecord, extra: dict[str, Any]) -> dict[str, Any]:
        # As structlog logs.
        is_event = isinstance(record.msg, dict) and is_container(record.msg) and not record.args
        event = dict(record.msg) if isinstance(record.msg, dict) and is_event else {}
        # A formatter would fetch this exception for itself, after us.
        event_error = event.pop("exc_info") if event.get("exc_info") else None
        message = "" if is_event else _message(record)
        (kind, traceback), event_failure = _failure(record.exc_info), _failure(event_error)
        texts = (message, record.exc_text or traceback, record.stack_info, kind, *event_failure)
        groups = [
            [("", text) for text in texts],
            _arguments(record.args),
            list(event.items()),
            list(extra.items()),
        ]
        own, arguments, members, extras = self._redactor.groups(groups)
        text, traceback, stack, kind, event_kind, event_traceback = (value for _, value in own)
        approved = as_dict(extras) | {"exc_text": traceback, "stack_info": stack}
        approved["exc_info"] = _exc_info(kind, traceback)
        if is_event:
            approved["msg"] = as_dict(members)
            if event_error:
                approved["msg"]["exc_info"] = _exc_info(event_kind, event_traceback)
            text = str(approved["msg"])
        else:
            approved["msg"], approved["args"] = _template(record, message, text, arguments)
        if hasattr(record, "message"):  # an earlier handler's formatter has left it
            approved["message"] = str(text)
        # Apart from the rest, so that a withheld record still says where it came from.
        names = {key: name for key in _NAMES if (name := getattr(record, key, None))}
        return approved | {key: self._redactor.name(name) for key, name in names.items()}


class RedactedError(Exception):
    """Holds an approved traceback, for formatters that read `exc_info` and not `exc_text`."""

    def __reduce__(self) -> tuple[type[Exception], tuple[Any, ...]]:
        return RedactedError, self.args  # a subclass cannot be imported


def _message(record: logging.LogRecord) -> str:
    try:
        return str.__str__(record.getMessage())  # no subclass
    except Exception:
        return placeholder(UNPRINTABLE)


def _failure(error: Any) -> tuple[str | None, str | None]:
    """The name of the exception's class, and its traceback."""
    if not error:
        return None, None
    try:
        if isinstance(error, BaseException):
            error = type(error), error, error.__traceback__
        elif not isinstance(error, tuple):
            error = sys.exc_info()
        is_ours = isinstance(error[1], RedactedError)
        return type(error[1]).__name__, str(error[1]) if is_ours else _format_exception(error)
    except Exception:
        return None, placeholder(UNPRINTABLE)


def _exc_info(kind: str | None, traceback: str | None) -> tuple[type, Exception, None] | None:
    stand_in = _stand_in_for(kind) if kind else RedactedError
    return (stand_in, stand_in(traceback), None) if traceback else None


@lru_cache(256)
def _stand_in_for(kind: str) -> type[RedactedError]:
    """Of the same name, by which log pipelines group errors."""
    return type(str(kind), (RedactedError,), {})


def _arguments(arguments: Any) -> list[Field]:
    if isinstance(arguments, Mapping):
        return list(arguments.items())
    if isinstance(arguments, tuple):
        return [("", argument) for argument in arguments]
    return [("", arguments)] if arguments else []


def _template(
    record: logging.LogRecord, message: str, approved: str, arguments: list[Field]
) -> tuple[str, Any]:
    """A `msg` and `args` that give `approved`. `args` keeps its shape, which formatters unpack."""
    if not arguments:
        return str(approved), ()
    is_mapping = isinstance(record.args, Mapping)

    def shaped(fields: list[Field]) -> Any:
        return as_dict(fields) if is_mapping else tuple(value for _, value in fields)

    with suppress(Exception):
        if type(record.msg) is str and record.msg % shaped(arguments) == approved:
            return record.msg, shaped(arguments)

    # An argument may be secret only in its place, so it stays only if the message still shows it.
    def if_shown(value: object) -> object:
        if isinstance(approved, StandIn):  # a placeholder
            return approved
        if approved == message and not is_mapping:
            return value
        if len(arguments) > _MAX_SEARCHED_ARGUMENTS:
            return StandIn(REDACTED)
        text = str(value)
        is_shown = not text or approved.count(text) >= max(message.count(text), 1)
        return value if is_shown else StandIn(REDACTED)

    unprinted = "" if is_mapping else "%.0s" * len(arguments)
    kept = [(key, if_shown(value)) for key, value in arguments]
    return approved.replace("%", "%%") + unprinted, shaped(kept)
