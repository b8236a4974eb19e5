"""Decompresses a reply's body, up to a limit of size.

libcurl could do it, but it accepts gzip that is cut short, and refuses a body that is labelled gzip
and is not.
"""

import re
import zlib
from collections.abc import Callable

import brotli

from infoant.core.errors import InfoantError

ACCEPTED_CODINGS = "gzip, deflate, br"

_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_FORMAT = 16 + zlib.MAX_WBITS  # As `wbits`, this makes zlib expect gzip's header and trailer.
_GZIP_STEP_BYTES = 2**14
_PADDING = re.compile(rb"\0*")
_MAX_CODINGS = 3


class BadContent(InfoantError):
    """The body cannot be used. The message completes the words "the answer is"."""


class Unreadable(BadContent):
    """The content may be good, but it is cut short or in an unknown coding."""


def inflated(content: bytes, limit: int, codings: str = "") -> bytes:
    """Returns the whole decoded body. Raises BadContent, also for more than `limit` bytes.

    `codings` is the value of Content-Encoding.
    """
    if len(content) <= limit:
        content = decode(content, limit + 1, codings)
    if len(content) > limit:
        raise BadContent(f"larger than {limit // 2**20} MiB")
    return content


def decode(content: bytes, most: int, codings: str) -> bytes:
    """Returns the decoded body, cut off once it has `most` bytes or so. Raises BadContent."""
    if not (codings or _is_gzip(content)):
        return content
    names = [name.strip() for name in codings.lower().split(",")] if codings and content else []
    if len(names) > _MAX_CODINGS:
        raise BadContent(f"in more than {_MAX_CODINGS} content codings")
    # Caches send gzip with or without saying so, and some gzip their gzipped files.
    for name in [*reversed(names), "gzip", "gzip"]:
        if name not in _DECODERS:
            raise Unreadable(f"in the unknown content coding {name[:40]!r}")
        try:
            content = _DECODERS[name](content, most)
        except EOFError:
            raise Unreadable(f"{name} that is cut short") from None
        except (zlib.error, brotli.error):
            raise BadContent(f"damaged {name}") from None
        if len(content) >= most:
            break
    return content


def peek_into_gzip(start: bytes, most: int) -> bytes | None:
    """Returns up to `most` bytes of what the start of a gzipped body holds, or None for no gzip."""
    content = None
    for _ in range(2):  # A .gz file may be gzipped again on its way.
        if not _is_gzip(start):
            break
        try:
            content = start = zlib.decompressobj(_GZIP_FORMAT).decompress(start, most)
        except zlib.error:
            break
    return content


def _is_gzip(content: bytes, position: int = 0) -> bool:
    return content.startswith(_GZIP_MAGIC, position)


def _gzip(content: bytes, most: int) -> bytes:
    """Unpacks all members of a gzip file, and ignores stray bytes after the last one.

    Content that is not gzip is returned as it is.
    """
    if not _is_gzip(content):
        return content
    result = bytearray()
    position = 0
    while _is_gzip(content, position):
        member = zlib.decompressobj(_GZIP_FORMAT)
        while not member.eof:
            # The steps are small because zlib copies all the input that follows a member's end.
            piece = content[position : position + _GZIP_STEP_BYTES]
            if not piece:
                raise EOFError
            result += member.decompress(piece, most + 1 - len(result))
            if len(result) >= most:
                return bytes(result)
            position += len(piece) - len(member.unused_data)
        padding = _PADDING.match(content, position)
        if padding:
            position = padding.end()
    return bytes(result)


def _deflate(content: bytes, most: int) -> bytes:
    # The standard asks for zlib's header, which some servers leave out. That header names method 8,
    # and its two bytes are a multiple of 31.
    has_header = content[:1] and content[0] & 15 == 8 and int.from_bytes(content[:2]) % 31 == 0
    decoder = zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
    result = decoder.decompress(content, most)
    if len(result) < most and not decoder.eof:
        raise EOFError
    return result


def _brotli(content: bytes, most: int) -> bytes:
    decoder = brotli.Decompressor()
    result: bytes = decoder.process(content, output_buffer_limit=most)
    if len(result) < most and not decoder.is_finished():
        raise EOFError
    return result


_DECODERS: dict[str, Callable[[bytes, int], bytes]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    # What misconfigured servers write for no coding, and browsers accept.
    **dict.fromkeys(
        ("", "identity", "none", "utf-8", "binary", "8bit"), lambda content, _: content
    ),
}
