"""The key of an index, read alike by what writes one and by what opens it."""

import os

from .._errors import PolicyError

VARIABLE = "HOLDBACK_INDEX_KEY"

_MIN_BYTES = 16
_MAKE_A_KEY = "make one with secrets.token_hex(32), and keep it with your other secrets"


def index_key() -> bytes:
    """The key in the environment."""
    if not os.environ.get(VARIABLE):
        raise PolicyError(
            f"{VARIABLE} is not set; set it to the index's key. For a new one, {_MAKE_A_KEY}"
        )
    return checked_index_key(VARIABLE, os.environ[VARIABLE])


def checked_index_key(name: str, key: object) -> bytes:
    if isinstance(key, str):
        # Read from a file it ends in a line break, and from the environment it can hold surrogates.
        key = key.strip().encode(errors="surrogatepass")
    if not isinstance(key, bytes):
        raise PolicyError(f"{name} must be str or bytes, not {type(key).__name__}; {_MAKE_A_KEY}")
    if len(key) < _MIN_BYTES:
        raise PolicyError(f"{name} needs at least {_MIN_BYTES} bytes; {_MAKE_A_KEY}")
    return key
