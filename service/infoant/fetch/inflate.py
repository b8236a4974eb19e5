"""Undoes gzip, within a limit."""

import zlib

from infoant.errors import InfoantError

_GZIP_MAGIC = b"\x1f\x8b"


class BadContent(InfoantError):
    """Its message says what the content is instead."""


def inflated(content: bytes, limit: int) -> bytes:
    # Caches send gzip with or without saying so, and some gzip their gzipped files.
    for _ in range(2):
        if len(content) <= limit and content.startswith(_GZIP_MAGIC):
            try:
                content = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(content, limit + 1)
            except zlib.error:
                raise BadContent("damaged gzip") from None
    if len(content) > limit:
        raise BadContent(f"larger than {limit // 2**20} MiB")
    return content
