"""Headers as lists of byte pairs with lower-case names, and their correction."""

from collections.abc import Container, Iterable
from typing import TypeAlias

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


def for_inspection(headers: Headers) -> Headers:
    """A request's headers, asking for the whole response in an encoding that can be read."""
    return with_header(without(headers, (b"range", b"if-range")), b"accept-encoding", b"identity")
