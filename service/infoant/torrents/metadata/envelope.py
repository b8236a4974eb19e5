"""Finds the `info` dictionary in a .torrent file, and verifies its original bytes.

Encoding `info` again would sort its keys, and so change the hash of some real files.
"""

import hashlib
import re
from dataclasses import dataclass

from infoant.core.errors import InfoantError
from infoant.torrents.metadata.bencode import decode_dictionary, decoder

MAX_TORRENT_BYTES = 32 * 2**20

_LONGEST_ENCODING = 40
# A string's length, an integer, the start of a dictionary or a list, or the end of one. Like the
# decoder, it takes any length that `int` can read, such as "+1".
_TOKEN = re.compile(rb"([\d\s+-][^:]{0,40}):|i[^e]*e|([dl])|(e)")


class NotATorrent(InfoantError):
    """No `info` can be found in these bytes."""


@dataclass(slots=True)
class Envelope:
    """The parts of a .torrent file that are used: `info` and its encoding."""

    info_bytes: bytes
    encoding: bytes  # This lies outside `info`, so the hash does not verify it.
    sha1: str

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.info_bytes).hexdigest()

    def matches(self, infohash: str) -> bool:
        """Returns whether this torrent has `infohash`, which is 40 or 64 lower-case hex digits."""
        return self.sha1 == infohash or self.sha256.startswith(infohash)


def open_envelope(data: bytes, infohash: str = "") -> Envelope:
    """Finds `info` in a .torrent file. Raises NotATorrent.

    Whatever follows `info` may be damaged, or not bencode at all. Giving the expected `infohash`
    often makes this faster. A torrent with another hash is no error.
    """
    if not data.startswith(b"d"):
        raise NotATorrent(_what_it_is(data))
    return (_find_by_hash(data, infohash) if infohash else None) or _find_by_keys(data)


def _find_by_hash(data: bytes, infohash: str) -> Envelope | None:
    """Finds an `info` that comes last, as most do, and has this hash. It need not be decoded."""
    key_at = data.find(b"4:infod")
    if key_at < 0:
        return None
    info_bytes = data[key_at + len(b"4:info") : -1]
    if _sha1(info_bytes) != infohash:
        return None
    other_keys = decode_dictionary(data[:key_at] + b"e")  # The "e" ends the file before `info`.
    encoding = None if other_keys is None else other_keys.get(b"encoding", b"")
    if not isinstance(encoding, bytes):  # Anything irregular is left to `_find_by_keys`.
        return None
    return Envelope(info_bytes, encoding[:_LONGEST_ENCODING], infohash)


def _find_by_keys(data: bytes) -> Envelope:
    """Finds `info` by going from one key of the file to the next. Raises NotATorrent."""
    info_bytes = b""
    encoding = b""
    position = 1
    try:
        while data[position : position + 1] != b"e":
            key, start = decoder.decode_string(data, position)
            position = _end_of_value(data, start)
            if key == b"info" and not info_bytes:
                info_bytes = data[start:position]
            elif key == b"encoding" and data[start : start + 1].isdigit():
                encoding, _ = decoder.decode_string(data, start)
    except ValueError:
        if not info_bytes:
            raise NotATorrent("damaged or cut short") from None
    if not info_bytes:
        raise NotATorrent("bencode without an info dictionary")
    return Envelope(info_bytes, encoding[:_LONGEST_ENCODING], _sha1(info_bytes))


def _sha1(data: bytes) -> str:
    return hashlib.sha1(data, usedforsecurity=False).hexdigest()


def _end_of_value(data: bytes, position: int) -> int:
    """Returns where the value at `position` ends, without decoding it. Raises ValueError."""
    depth = 0
    while token := _TOKEN.match(data, position):
        length, opening, closing = token.groups()
        position = token.end() + int(length or 0)
        depth += bool(opening) - bool(closing)
        if depth < 0 or not token.end() <= position <= len(data):
            break
        if depth == 0:
            return position
    raise ValueError("not bencode")


def _what_it_is(data: bytes) -> str:
    """Describes bytes that are no torrent, for an error message."""
    if not data:
        return "empty"
    return "a web page" if b"<" in data[:64] else "not bencode"
