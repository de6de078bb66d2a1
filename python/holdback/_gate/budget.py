"""The load that a gate and the gates derived from it carry together."""


class Budget:
    """Live counts: `open_streams` attempts retain `buffered_bytes`."""

    __slots__ = ("__weakref__", "buffered_bytes", "open_streams")

    def __init__(self) -> None:
        self.open_streams = 0
        self.buffered_bytes = 0
