"""Finds the `info` dictionary in a .torrent file, and verifies its original bytes.

Encoding `info` again would sort its keys, and so change the hash of some real files.
"""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from bencodepy import BencodeDecodeError

from infoant.core.errors import InfoantError
from infoant.torrents.metadata.bencode import decoder

MAX_TORRENT_BYTES = 32 * 2**20

_LONGEST_ENCODING = 40
# A string's length, an integer, the start of a dictionary or a list, or the end of one.
_TOKEN = re.compile(rb"(\d{1,9}):|i[^e]{0,40}e|([dl])|(e)")


class NotATorrent(InfoantError):
    """No `info` can be found in these bytes."""


@dataclass(slots=True)
class Envelope:
    """The parts of a .torrent file that are used: `info` and its encoding."""

    info_bytes: bytes
    encoding: bytes  # This lies outside `info`, so the hash does not verify it.
    sha1: str
    decoded: dict[bytes, Any] | None = None  # `info`, if it had to be decoded to find its end

    def info(self) -> dict[bytes, Any] | None:
        """Returns `info` decoded, or None if its bytes are not one valid dictionary."""
        if self.decoded is not None:
            return self.decoded
        info, end = _decode_dictionary(self.info_bytes, 0)
        return info if end == len(self.info_bytes) else None

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.info_bytes).hexdigest()

    def matches(self, infohash: str) -> bool:
        """Returns whether this torrent has `infohash`, which is 40 or 64 lower-case hex digits."""
        return self.sha1 == infohash or self.sha256.startswith(infohash)


def open_envelope(data: bytes, infohash: str = "") -> Envelope:
    """Finds `info` in a .torrent file. Raises NotATorrent.

    Whatever follows `info` may be damaged, or not bencode at all. Giving the expected
    `infohash` often spares decoding the torrent here. A torrent with another hash is no error.
    """
    if not data.startswith(b"d"):
        raise NotATorrent(_what_it_is(data))
    info_bytes = b""
    info = None
    encoding = b""
    position = 1
    try:
        while data[position : position + 1] != b"e":
            key, start = decoder.decode_string(data, position)
            if key == b"info" and not info_bytes:
                # Most often `info` comes last, and then its hash shows where it ends.
                rest = data[start:-1] if infohash else b""
                if rest and _sha1(rest) == infohash:
                    return Envelope(rest, encoding, infohash)
                info, position = _decode_dictionary(data, start)
                if info is None:  # Its hash can still tell whether these are the right bytes.
                    position = _end_of_value(data, start)
                info_bytes = data[start:position]
            elif key == b"encoding" and data[start : start + 1].isdigit():
                encoding, position = decoder.decode_string(data, start)
                encoding = encoding[:_LONGEST_ENCODING]
            else:
                position = _end_of_value(data, start)
    except ValueError:
        if not info_bytes:
            raise NotATorrent("damaged or cut short") from None
    if not info_bytes:
        raise NotATorrent("bencode without an info dictionary")
    return Envelope(info_bytes, encoding, _sha1(info_bytes), info)


def _sha1(data: bytes) -> str:
    return hashlib.sha1(data, usedforsecurity=False).hexdigest()


def _decode_dictionary(data: bytes, start: int) -> tuple[dict[bytes, Any] | None, int]:
    """Returns the dictionary at `start` and where it ends, or None and 0 if it does not decode."""
    if data[start : start + 1] == b"d":
        with suppress(BencodeDecodeError, KeyError, ValueError):
            return decoder.decode_dict(data, start)
    return None, 0


def _end_of_value(data: bytes, position: int) -> int:
    """Returns where the value at `position` ends, without decoding it. Raises ValueError."""
    depth = 0
    while token := _TOKEN.match(data, position):
        length, opening, closing = token.groups()
        position = token.end() + int(length or 0)
        depth += bool(opening) - bool(closing)
        if depth < 0 or position > len(data):
            break
        if depth == 0:
            return position
    raise ValueError("not bencode")


def _what_it_is(data: bytes) -> str:
    """Describes bytes that are no torrent, for an error message."""
    if not data:
        return "empty"
    return "a web page" if b"<" in data[:64] else "not bencode"
