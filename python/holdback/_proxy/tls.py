"""TLS contexts: the listener's, and one for an upstream with a private certificate."""

import re
import ssl
from pathlib import Path

from .keys import key_of, variable_of
from .settings import Settings, blaming

_PROTOCOLS = ["http/1.1"]
_BASE64 = re.compile(r"[A-Za-z0-9+/]{60}")


def listener_context(settings: Settings) -> ssl.SSLContext | None:
    if not settings.table("tls"):
        return None
    if not settings["tls.cert_file"]:
        raise settings.mistake(f"TLS needs a certificate; add {settings.name('tls.cert_file')}")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.set_alpn_protocols(_PROTOCOLS)
    _trust(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), settings, "tls.cert_file")
    _load_key(context, settings)
    if settings["tls.client_ca_file"]:
        context.verify_mode = ssl.CERT_REQUIRED
        _trust(context, settings, "tls.client_ca_file")
    return context


def client_authorities(settings: Settings) -> bytes | None:
    """To tell whether a reload has changed who is admitted."""
    if not (path := settings["tls.client_ca_file"]):
        return None
    with blaming(settings.source("tls.client_ca_file")):
        return Path(path).read_bytes()


def upstream_context(settings: Settings) -> ssl.SSLContext | None:
    """It trusts the authorities in `ca_file` and no others."""
    if not settings["ca_file"]:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # the file may hold an intermediate
    context.set_alpn_protocols(_PROTOCOLS)
    _trust(context, settings, "ca_file")
    return context


def check_authorities_are_used(upstreams: list[Settings]) -> None:
    """Or the operator would take a plain connection for a secured one."""
    secured = [own for own in upstreams if own["url"].strip().lower().startswith("https:")]
    used = {own.source("ca_file") for own in secured}
    for own in upstreams:
        if own["ca_file"] and own.source("ca_file") not in used:
            raise own.mistake("it has no use, since the URL is not https://", "ca_file")


def _readable(settings: Settings, key: str) -> str:
    """OpenSSL's errors do not say which file they mean."""
    path = str(settings[key])
    try:
        with Path(path).open("rb"):
            return path
    except OSError as error:
        name = "the file that it names" if _BASE64.search(path) else path  # it may be a key
        raise settings.mistake(f"{name}: {error.strerror}", key) from None


def _trust(context: ssl.SSLContext, settings: Settings, key: str) -> None:
    path = _readable(settings, key)
    try:
        context.load_verify_locations(path)
    except OSError:
        raise settings.mistake(f"{path} holds no certificate in PEM", key) from None


def _load_key(context: ssl.SSLContext, settings: Settings) -> None:
    key = "tls.key_file" if settings["tls.key_file"] else "tls.cert_file"
    path, passphrase = _readable(settings, key), key_of(settings, "tls.passphrase")
    is_encrypted = False

    def ask() -> bytes:  # without it, OpenSSL would ask on the terminal
        nonlocal is_encrypted
        is_encrypted = True
        return (passphrase or "").rstrip("\r\n").encode(errors="surrogateescape")

    try:
        return context.load_cert_chain(settings["tls.cert_file"], path, ask)
    except (OSError, ValueError) as error:
        reason = getattr(error, "reason", None)
    if reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED", "KEY_TYPE_MISMATCH"):
        cause = "is not the key of the certificate"
    elif is_encrypted:
        cause = f"is encrypted; set {variable_of(settings, 'tls.passphrase')} to its passphrase"
    elif reason and reason != "PEM_LIB":
        cause = f"or its certificate is refused by OpenSSL ({reason})"
    else:
        cause = f"holds no private key in PEM; name one as {settings.name('tls.key_file')}"
    raise settings.mistake(f"{path} {cause}", key)
