"""Tells one list of values or documents from another, without showing anything of it."""

import os
from collections.abc import Sequence

from .._errors import PolicyError
from ._index_key import index_key

_PROCESS_KEY = os.urandom(32)


def digest(heading: str, texts: Sequence[str]) -> str:
    """It is keyed, since the plain hash of a short list or a templated prompt can be guessed.

    Processes agree on it if they have the same key in their environment.
    """
    import hmac
    from array import array

    try:
        key = index_key()
    except PolicyError:
        key = _PROCESS_KEY
    # The same key serves indexes, which derive theirs from other messages.
    result = hmac.new(key, f"digest of a rule: {heading} {len(texts)}\n".encode(), "sha256")
    result.update(array("Q", map(len, texts)))
    result.update(b"".join(map(str.encode, texts)))
    return result.hexdigest()
