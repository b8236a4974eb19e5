"""Opens a list of hashes, compressed or not, and cuts it into lines of a bounded length."""

import gzip
import io
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from w3lib.encoding import read_bom
from xopen import xopen

from infoant.core.errors import UsageError

Stream: TypeAlias = "io.BufferedReader[Any]"

_LINE_ENDS = (b"\n", b"\r")
_BLOCK_BYTES = 2**18
_LONGEST_LINE = 2**18  # a longer one, such as a JSON array, comes in pieces
_OTHER_FORMATS = {
    b"PK\x03\x04": "a spreadsheet or a zip archive; save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "a spreadsheet or an Office document; save it as CSV",
    b"%PDF": "a PDF; save it as text",
    b"SQLite format": "a database; use `infoant import`, or export its hashes as text",
}
_TORRENT = re.compile(rb"d\d{1,2}:[a-z]")


class NotAList(UsageError):
    """The file is not a list of hashes."""


class _IsATorrent(NotAList):
    """The file is bencode."""


class DamagedArchive(UsageError):
    """A compressed file is corrupt or incomplete."""


@contextmanager
def open_binary(path: str) -> Iterator[Stream]:
    """Opens a file for `unpacked`. Raises OSError.

    The stream has no name, since xopen would trust a name's extension over the content.
    """
    with Path(path).open("rb") as named, open(named.fileno(), "rb", closefd=False) as file:
        yield file


@contextmanager
def standard_input() -> Iterator[Stream]:
    """Gives a copy of all standard input, which unlike a pipe can be read twice."""
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(sys.stdin.buffer, copy)
        copy.seek(0)
        with open(copy.fileno(), "rb", closefd=False) as file:
            yield file


def as_text(stream: Stream) -> io.TextIOWrapper:
    """Returns the stream's text, which is UTF-8 unless a BOM says otherwise.

    Bytes that do not decode become lone surrogates.
    """
    encoding, bom = read_bom(stream.peek(4))
    stream.read(len(bom or b""))
    return io.TextIOWrapper(stream, encoding or "utf-8", "surrogateescape")


def unpacked(name: str, file: Stream) -> Stream:
    """Returns a stream of the file's text, which is `file` itself unless that is compressed.

    Raises NotAList. This call, and any use of the stream, may raise DamagedArchive.
    """
    opened: object = xopen(file, "rb", threads=0)  # Only without threads can the stream seek.
    if isinstance(opened, gzip.GzipFile):
        # If a file is cut short, xopen's reader loses up to 256 KiB of the lines before the cut.
        opened = gzip.GzipFile(fileobj=file)
    stream = file if opened is file else io.BufferedReader(_Decompressed(name, opened))
    beginning = stream.peek(16)
    for magic, what in _OTHER_FORMATS.items():
        if beginning.startswith(magic):
            raise NotAList(f"{name} is not a list of hashes: it is {what}")
    if _TORRENT.match(beginning):
        raise _IsATorrent(f"{name} is a torrent, not a list of hashes; use `infoant import`")
    return stream


def is_torrent_file(path: Path) -> bool:
    """Returns whether a file begins like a torrent, once it is unpacked."""
    try:
        with open_binary(str(path)) as file:
            unpacked("", file)
    except (OSError, UsageError) as error:
        return isinstance(error, _IsATorrent)
    return False


def blocks(stream: Stream) -> Iterator[tuple[list[bytes], bool]]:
    """Yields lists of lines with their ends, as soon as they arrive.

    Each list comes with True, except a last line without an end, which comes alone with False.
    """
    rest = b""
    while block := stream.read1(_BLOCK_BYTES):
        lines = (rest + block).splitlines(keepends=True)
        rest = b"" if lines[-1].endswith(_LINE_ENDS) else lines.pop()
        if len(rest) > _LONGEST_LINE:
            # Cut after the last separator, so that no hash is cut in two.
            cut = max(map(rest.rfind, (b",", b" ", b"\t", b";"))) + 1 or len(rest)
            lines.append(rest[:cut])
            rest = rest[cut:]
        yield lines, True
    if rest:
        yield [rest], False


class _Decompressed(io.RawIOBase):
    """Wraps a stream from xopen, whose decompressors each raise errors of their own types."""

    def __init__(self, name: str, stream: Any) -> None:
        self._name = name
        self._stream = stream

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with self._reporting_damage():
            return int(self._stream.readinto1(buffer))

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with self._reporting_damage():
            return int(self._stream.seek(offset, whence))

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, MemoryError) or getattr(error, "errno", None):
                raise  # The fault is the machine's, not the file's.
            kind = "gzip" if isinstance(self._stream, gzip.GzipFile) else "compressed data"
            raise DamagedArchive(f"{self._name} is damaged {kind}: {error}") from None
