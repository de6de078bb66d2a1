"""The pseudonym key: where it comes from, and the mistakes that show at start-up."""

import os

from .._gate import Gate
from .._vault import checked_key

KEY_VARIABLE = "HOLDBACK_PSEUDONYM_KEY"
HOW_TO_MAKE_A_KEY = "a secret of 16 bytes or more, such as the output of `openssl rand -hex 32`"


def key_from_environment() -> bytes | None:
    if not (key := os.environ.get(KEY_VARIABLE)):
        return None
    try:
        return checked_key(key)
    except ValueError:
        raise ValueError(f"{KEY_VARIABLE} is too short; set it to {HOW_TO_MAKE_A_KEY}") from None


def check_key_suits(key: bytes | None, input_gate: Gate | None) -> None:
    """For an integration without `choose`, which could bring an input gate or a vault."""
    if key is not None and input_gate is None:
        raise ValueError(
            "pseudonym_key needs input_gate, which turns a prompt's values into tokens; "
            "without one, prompts go upstream as they are"
        )
    if key is None and input_gate is not None and input_gate._makes_tokens:
        raise ValueError(
            f"the input gate makes pseudonyms, so it needs pseudonym_key: {HOW_TO_MAKE_A_KEY}"
        )
