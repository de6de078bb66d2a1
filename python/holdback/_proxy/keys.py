"""Keys, which come only from the environment: a file is copied, and a flag shows in `ps`."""

import os

from .._errors import PolicyError
from .._http.pseudonyms import KEY_VARIABLE
from .._policy._index_key import VARIABLE as INDEX_VARIABLE
from .settings import Settings

# The setting `X_env` may name another variable for X.
VARIABLES = {
    "pseudonym_key": KEY_VARIABLE,
    "digest_key": "HOLDBACK_DIGEST_KEY",
    "tls.passphrase": "HOLDBACK_TLS_PASSPHRASE",
    "store.password": "HOLDBACK_REDIS_PASSWORD",
}
_ADVICE = {
    **{key.rpartition(".")[2]: f"set {variable}" for key, variable in VARIABLES.items()},
    "index_key": f"set {INDEX_VARIABLE}",
    "api_key": "name its variable in a scanner's api_key_env; an upstream's is sent by the client",
    "key": "name a variable or a file that holds it",
}


def refuse_written_key(key: str) -> None:
    if advice := _ADVICE.get(key.rpartition(".")[2].lower()):
        raise PolicyError(f"{key} is a secret; remove it from the file, and {advice}")


def variable_of(settings: Settings, key: str) -> str:
    return str(settings[f"{key}_env"] or VARIABLES.get(key, ""))


def key_of(settings: Settings, key: str) -> str | None:
    """A variable that the file names must be set. Its name is not quoted, as it may be the key."""
    value = os.environ.get(variable_of(settings, key))
    if settings[f"{key}_env"] and not (value and value.strip()):
        raise settings.mistake("the variable that it names is not set", f"{key}_env")
    return value or None
