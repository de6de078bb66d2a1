"""Finds misspelt variables, each of which would leave its setting at the default."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches

from .._policy._index_key import VARIABLE as INDEX_VARIABLE
from .keys import VARIABLES

_START = "HOLDBACK_"
_OF_VERIFY = "HOLDBACK_API_KEY"
# For a service named holdback, or holdback-redis and the like.
_OF_KUBERNETES = re.compile(r"_(?:SERVICE_(?:HOST|PORT\w*)|PORT_\d+_(?:TCP|UDP|SCTP)\w*)\Z")
_SERVICE_URLS = ("tcp://", "udp://", "sctp://")


def misspelt(of_flags: Iterable[str], named_in_file: Collection[str]) -> Iterator[str]:
    """A warning for each. It has no value, which may be a key."""
    real = {*of_flags, *VARIABLES.values(), INDEX_VARIABLE}
    endings = [name.removeprefix(_START) for name in real]
    for name in sorted(os.environ.keys() - real - {_OF_VERIFY, *named_in_file}):
        is_service = _OF_KUBERNETES.search(name) or (
            name.endswith("_PORT") and os.environ[name].startswith(_SERVICE_URLS)
        )
        if name.upper().startswith(_START) and not is_service:
            for close in get_close_matches(name[len(_START) :].upper(), endings, n=1, cutoff=0.7):
                yield f"unknown variable {name!r} is ignored; did you mean {_START}{close}?"
