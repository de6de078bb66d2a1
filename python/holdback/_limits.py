"""Size and time limits."""

from dataclasses import dataclass, fields

_MIB = 1024 * 1024


@dataclass(frozen=True, kw_only=True, slots=True)
class Limits:
    """Bounds on one response and on a gate. Exactly at a limit passes. Times are in seconds."""

    max_event_bytes: int = 8 * _MIB
    max_total_bytes: int = 128 * _MIB
    max_held_bytes: int = 64 * _MIB
    max_buffered_bytes: int = 512 * _MIB
    max_streams: int = 16_384
    scanner_timeout: float = 5.0
    idle_timeout: float = 600.0
    total_timeout: float = 3600.0

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            whole = field.type is int
            if isinstance(value, bool) or not isinstance(value, int if whole else int | float):
                kind = "a whole number" if whole else "a number of seconds"
                raise TypeError(f"Limits.{field.name} must be {kind}")
            if not 0 < value < 2**62:
                raise ValueError(f"Limits.{field.name} must be above 0 and below 2**62")
