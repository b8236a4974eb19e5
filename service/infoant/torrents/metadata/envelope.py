"""Finds the `info` dictionary in a .torrent file, and verifies its original bytes.

Encoding `info` again would sort its keys, and so change the hash of some real files.
"""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from bencodepy import BencodeDecodeError
from bencodepy.decoder import BencodeDecoder

from infoant.core.errors import InfoantError

MAX_TORRENT_BYTES = 32 * 2**20
MAX_DEPTH = 100

# the usual form of a file's entry
_USUAL_FILE = re.compile(rb"d6:lengthi(0|[1-9][0-9]{0,18})e4:pathl")
_LENGTH = re.compile(rb"(\d{1,9}):")
_TOKEN = re.compile(rb"(\d{1,9}):|i[^e]{0,40}e|([dl])|(e)")


class NotATorrent(InfoantError):
    """No `info` can be found in these bytes."""


@dataclass(slots=True)
class Envelope:
    info_bytes: bytes
    info: dict[bytes, Any] | None  # None when the bytes do not decode
    encoding: bytes  # lies outside `info`, so the hash does not verify it
    sha1: str

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.info_bytes).hexdigest()

    def matches(self, infohash: str) -> bool:
        """`infohash` is 40 or 64 lower-case hex digits."""
        return self.sha1 == infohash or self.sha256.startswith(infohash)


class _Decoder(BencodeDecoder):
    def decode_string(self, x: bytes, f: int, depth: int = 0, kind: str = "") -> tuple[bytes, int]:
        """The library's own takes a key of negative length, and then loops for ever."""
        start = x.index(58, f) + 1  # ":"
        end = start + int(x[f : start - 1])
        if not start <= end <= len(x):
            raise ValueError("a string runs out of bounds")
        return x[start:end], end

    def decode_dict(self, x: bytes, f: int, depth: int = 0) -> tuple[dict[bytes, Any], int]:
        if entry := _USUAL_FILE.match(x, f):
            parts, end = [], entry.end()
            while length := _LENGTH.match(x, end):
                end = (start := length.end()) + int(length[1])
                parts.append(x[start:end])
            if x[end : end + 2] == b"ee" and depth < MAX_DEPTH:
                return {b"length": int(entry[1]), b"path": parts}, end + 2
        decoded: tuple[dict[bytes, Any], int] = super().decode_dict(x, f, depth=depth)
        return decoded


_decoder = _Decoder(max_depth=MAX_DEPTH)


def open_envelope(data: bytes) -> Envelope:
    """Raises NotATorrent. Whatever follows `info` may be damaged, or not bencode at all."""
    if not data.startswith(b"d"):
        raise NotATorrent(_what_it_is(data))
    info_bytes, info, encoding = b"", None, b""
    position = 1
    try:
        while data[position : position + 1] != b"e":
            key, start = _decoder.decode_string(data, position)
            if key == b"info" and not info_bytes:
                info, position = _decode_info(data, start)
                info_bytes = data[start:position]
            elif key == b"encoding" and data[start : start + 1].isdigit():
                encoding, position = _decoder.decode_string(data, start)
            else:
                position = _end_of_value(data, start)
    except ValueError:
        if not info_bytes:
            raise NotATorrent("damaged or cut short") from None
    if not info_bytes:
        raise NotATorrent("bencode without an info dictionary")
    sha1 = hashlib.sha1(info_bytes, usedforsecurity=False).hexdigest()
    return Envelope(info_bytes, info, encoding, sha1)


def _decode_info(data: bytes, start: int) -> tuple[dict[bytes, Any] | None, int]:
    if data[start : start + 1] == b"d":
        with suppress(BencodeDecodeError, KeyError, ValueError):
            info, end = _decoder.decode_dict(data, start)
            return info, end
    # Unreadable, but the hash can still tell whether these are the right bytes.
    return None, _end_of_value(data, start)


def _end_of_value(data: bytes, position: int) -> int:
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
    if not data:
        return "empty"
    return "a web page" if b"<" in data[:64] else "not bencode"
