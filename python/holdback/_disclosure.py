"""The settings that the commands take only with `accept_disclosure`."""

from collections.abc import Mapping

_RISKS = (
    ("release_truncated", "all", "sends a tail that may be most of a secret"),
    ("unit", "immediate", "sends text before it is checked"),
)


def unaccepted_risk(options: Mapping[str, object]) -> tuple[str, str, str] | None:
    """The option's name, its value and what it risks."""
    if options.get("accept_disclosure"):
        return None
    return next((risk for risk in _RISKS if options.get(risk[0]) == risk[1]), None)
