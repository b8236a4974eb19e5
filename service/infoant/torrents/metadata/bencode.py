"""Decodes bencode from outside, such as torrents and trackers' replies, in bounded time."""

import re
from typing import Any

from bencodepy.decoder import BencodeDecoder

MAX_DEPTH = 100

# How a file's entry in a torrent nearly always starts.
_USUAL_FILE = re.compile(rb"d6:lengthi(0|[1-9][0-9]{0,18})e4:pathl(\d{1,9}):")
_LENGTH = re.compile(rb"(\d{1,9}):")
_COLON = ord(":")


class _GuardedDecoder(BencodeDecoder):
    """bencode.py's decoder, with checked string lengths and a fast path for lists of files.

    As in the library, `x` is the data and `f` an offset, and each method returns a value and the
    offset after it.
    """

    def decode_string(self, x: bytes, f: int, depth: int = 0, kind: str = "") -> tuple[bytes, int]:
        """Decodes a string. The library would accept a negative length, and loop for ever."""
        start = x.index(_COLON, f) + 1
        end = start + int(x[f : start - 1])
        if not start <= end <= len(x):
            raise ValueError("a string runs out of bounds")
        return x[start:end], end

    def decode_dict(self, x: bytes, f: int, depth: int = 0) -> tuple[dict[bytes, Any], int]:
        """Decodes a dictionary. Most are file entries, which a pattern reads faster."""
        entry = _USUAL_FILE.match(x, f)
        if entry:
            start = entry.end()
            end = start + int(entry[2])
            parts = [x[start:end]]
            while x[end : end + 2] != b"ee" and (length := _LENGTH.match(x, end)):
                start = length.end()
                end = start + int(length[1])
                parts.append(x[start:end])
            if x[end : end + 2] == b"ee" and depth < MAX_DEPTH:
                return {b"length": int(entry[1]), b"path": parts}, end + 2
        decoded: tuple[dict[bytes, Any], int] = super().decode_dict(x, f, depth=depth)
        return decoded


decoder = _GuardedDecoder(max_depth=MAX_DEPTH)
