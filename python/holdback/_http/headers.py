"""Headers as lists of byte pairs with lower-case names, and their correction."""

import re
from collections.abc import Container, Iterable
from typing import TypeAlias
from urllib.parse import unquote_to_bytes

Headers: TypeAlias = list[tuple[bytes, bytes]]

ATTEMPT_ID = b"holdback-attempt-id"

_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    b"transfer-encoding upgrade".split()
)
# These describe bytes that decoding or a redaction may have changed.
_ABOUT_THE_BYTES = frozenset(
    b"content-length content-encoding content-md5 content-range content-digest repr-digest digest "
    b"etag accept-ranges x-amz-crc32 transfer-encoding trailer".split()
)
# SigV4 and its kin list what they sign in `Authorization`, or in a presigned URL's query.
_SIGNED_HEADERS = re.compile(rb"signedheaders=([^\s,&]*)")
# So does the draft of HTTP message signatures, which Oracle uses. The RFC has `Signature-Input`.
_SIGNED_IN_DRAFT = re.compile(rb'\Asignature .*?\bheaders="([^"]*)"')


def lowered(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    return [(name.lower(), value) for name, value in headers]


def as_text(headers: Headers) -> dict[str, str]:
    """Repeated headers are joined, or `choose` might judge another one than the server reads."""
    values: dict[str, list[str]] = {}
    for name, value in headers:
        values.setdefault(name.decode("latin-1"), []).append(value.decode("latin-1"))
    return {name: ("; " if name == "cookie" else ", ").join(each) for name, each in values.items()}


def value_of(headers: Headers, wanted: bytes) -> bytes:
    """In lower case, with repeated headers joined."""
    return b",".join(value for name, value in headers if name == wanted).strip().lower()


def without(headers: Headers, names: Container[bytes]) -> Headers:
    return [header for header in headers if header[0] not in names]


def with_header(headers: Headers, name: bytes, value: bytes) -> Headers:
    return [*without(headers, (name,)), (name, value)]


def end_to_end(headers: Headers) -> Headers:
    named = {name.strip() for name in value_of(headers, b"connection").split(b",")}
    return without(headers, _HOP_BY_HOP | named)


def for_new_body(headers: Headers, body: bytes | None = None) -> Headers:
    """For a decoded body that may have been edited. None stands for a stream."""
    length = [] if body is None else [(b"content-length", b"%d" % len(body))]
    return without(headers, _ABOUT_THE_BYTES) + length


def signed_names(headers: Headers, query: str) -> set[bytes]:
    """The headers that a request's signature covers. Empty if it has none."""
    authorization = value_of(headers, b"authorization")
    lists = [
        *_SIGNED_HEADERS.findall(authorization + b" " + unquote_to_bytes(query).lower()),
        *_SIGNED_IN_DRAFT.findall(authorization),
        value_of(headers, b"signature-input"),
    ]
    return set(re.findall(rb"[\w-]+", b" ".join(lists)))


def for_inspection(headers: Headers, query: str) -> Headers:
    """A request's headers, asking for the whole response in an encoding that can be read.

    Signed ones stay. `bodies.decoded` withholds an answer that is then partial or unreadable.
    """
    signed = signed_names(headers, query)
    if b"accept-encoding" not in signed:
        headers = with_header(headers, b"accept-encoding", b"identity")
    return without(headers, {b"range", b"if-range"} - signed)
