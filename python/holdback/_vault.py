"""Reversible pseudonyms: the values that a request's tokens stand for."""

from typing import Self

from . import _core

_MIN_KEY_BYTES = 16
_MAKE_A_KEY = "make one with secrets.token_hex(32), and keep it with your other secrets"


class Vault(_core.Vault):
    """Makes tokens of a prompt's values, and restores those tokens, and no others, in the answer.

    A token depends only on `key`, `scope` and the value, so it is the same in every turn and
    process. Make a vault for each request or conversation, and give each tenant its own `scope`.
    Raises `ValueError` for a key of under 16 bytes.
    """

    __slots__ = ()

    def __new__(cls, key: str | bytes, *, scope: str = "") -> Self:
        if not isinstance(scope, str):
            raise TypeError(f"scope must be a str, not {type(scope).__name__}; write str(scope)")
        return super().__new__(cls, checked_key(key), _encoded(scope))

    def __repr__(self) -> str:
        return f"<Vault {'empty' if self.is_empty else 'in use'}>"


def checked_key(key: str | bytes) -> bytes:
    if not isinstance(key, str | bytes):
        raise TypeError(
            f"a pseudonym key must be str or bytes, not {type(key).__name__}; {_MAKE_A_KEY}"
        )
    # Read from a file it ends in a line break, and must still give another replica's tokens.
    encoded = _encoded(key.strip()) if isinstance(key, str) else key
    if len(encoded) < _MIN_KEY_BYTES:
        raise ValueError(f"a pseudonym key needs at least {_MIN_KEY_BYTES} bytes; {_MAKE_A_KEY}")
    return encoded


def _encoded(text: str) -> bytes:
    # An environment variable can hold lone surrogates, and a UnicodeEncodeError would hold the key.
    return text.encode(errors="surrogatepass")
