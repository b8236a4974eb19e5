"""Opens a list of hashes, packed or not, and cuts it into lines of a bounded length."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from typing import Any, TypeAlias

from infoant.core.errors import UsageError

Stream: TypeAlias = "io.BufferedReader[Any] | gzip.GzipFile"

LINE_ENDS = (b"\n", b"\r")
BROKEN_GZIP = (gzip.BadGzipFile, zlib.error, EOFError)

_BLOCK_BYTES = 2**18
_LONGEST_LINE = 2**18  # a longer one, such as a JSON array, comes in pieces
_OTHER_FORMATS = {
    b"PK\x03\x04": "a spreadsheet or a zip archive; save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "a spreadsheet or an Office document; save it as CSV",
    b"BZh9": "bzip2; unpack it, or use gzip",
    b"\xfd7zXZ": "xz; unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "zstd; unpack it, or use gzip",
    b"%PDF": "a PDF; save it as text",
    b"SQLite format": "a database; export its hashes as text",
}
_TORRENT = re.compile(rb"d\d{1,2}:[a-z]")


class NotAList(UsageError):
    """The file is of another kind."""


def unpacked(name: str, file: "io.BufferedReader[Any]") -> Stream:
    """Raises NotAList, or one of BROKEN_GZIP."""
    stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    beginning = stream.peek(16)
    for magic, what in _OTHER_FORMATS.items():
        if beginning.startswith(magic):
            raise NotAList(f"{name} is not a list of hashes: it is {what}")
    if _TORRENT.match(beginning):
        raise NotAList(f"{name} is a torrent, not a list of hashes; use `infoant import`")
    return stream


def blocks(stream: Stream) -> Iterator[tuple[list[bytes], bool]]:
    """Lines with their ends, as soon as they arrive. False marks a last line without an end."""
    rest = b""
    while block := stream.read1(_BLOCK_BYTES):
        lines = (rest + block).splitlines(keepends=True)
        rest = b"" if lines[-1].endswith(LINE_ENDS) else lines.pop()
        if len(rest) > _LONGEST_LINE:
            cut = max(map(rest.rfind, (b",", b" ", b"\t", b";"))) + 1 or len(rest)
            lines, rest = [*lines, rest[:cut]], rest[cut:]
        yield lines, True
    if rest:
        yield [rest], False
