"""Reading and decompressing bodies under a cap."""

import zlib
from collections.abc import AsyncIterable, AsyncIterator
from io import BytesIO

from .._errors import Withheld
from .headers import Headers, value_of

_PIECE = 32 * 1024
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


async def once(body: bytes) -> AsyncIterator[bytes]:
    yield body


async def read_whole(chunks: AsyncIterable[bytes], limit: int) -> bytes:
    body = BytesIO()
    async for chunk in chunks:
        if body.tell() + len(chunk) > limit:
            raise Withheld("too_large")
        if body.tell():
            body.write(chunk)
        else:  # so a body in one chunk is never copied
            (body := BytesIO(chunk)).seek(len(chunk))
    return body.getvalue()


def decoded(chunks: AsyncIterable[bytes], headers: Headers, limit: int) -> AsyncIterable[bytes]:
    """The body without its content encoding, in pieces small enough for the reader to cap."""
    if value_of(headers, b"content-range") or b"byteranges" in value_of(headers, b"content-type"):
        raise Withheld("invalid_event")  # a range may begin or end inside a finding
    encoding = value_of(headers, b"content-encoding")
    if encoding in (b"", b"identity"):
        return chunks
    if encoding not in (b"gzip", b"x-gzip", b"deflate"):
        raise Withheld("invalid_event")
    return _inflate(chunks, limit)


async def _inflate(chunks: AsyncIterable[bytes], limit: int) -> AsyncIterator[bytes]:
    inflater, taken = zlib.decompressobj(_GZIP_OR_ZLIB), 0
    async for chunk in chunks:
        if (taken := taken + len(chunk)) > limit:  # compressed input can yield nothing for ever
            raise Withheld("too_large")
        for start in range(0, len(chunk), _PIECE):
            data, piece = chunk[start : start + _PIECE], b""
            while data or (len(piece) == _PIECE and not inflater.eof):
                if inflater.eof:  # gzip allows several members
                    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
                try:
                    piece = inflater.decompress(data, _PIECE)
                except zlib.error:
                    raise Withheld("invalid_event") from None
                data = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
                yield piece
    if taken and not inflater.eof:
        raise Withheld("incomplete")
