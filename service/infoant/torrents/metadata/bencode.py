"""Decodes bencode from outside, such as torrents and trackers' replies, in bounded time."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from bencodepy import BencodeDecodeError
from bencodepy.decoder import BencodeDecoder

MAX_DEPTH = 100

_COLON = ord(":")


class _GuardedDecoder(BencodeDecoder):
    """bencode.py's decoder, with checked string lengths.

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


decoder = _GuardedDecoder(max_depth=MAX_DEPTH)


def _load_fast_decoder() -> Callable[..., dict[bytes, Any]] | None:
    """Returns fastbencode's decoder, or None where that package has not been compiled.

    It then warns, and offers a Python version, which a negative length can send round in a loop.
    """
    with suppress(UserWarning), warnings.catch_warnings(action="error", category=UserWarning):
        import fastbencode

        decode: Callable[..., dict[bytes, Any]] = fastbencode.bdecode
        return decode
    return None


_fast_decode = _load_fast_decoder()


def decode_dictionary(data: bytes) -> dict[bytes, Any] | None:
    """Returns the dictionary that `data` encodes, or None if it is anything else.

    fastbencode is several times faster, but it refuses unsorted keys, which real torrents have.
    bencode.py reads those.
    """
    if not data.startswith(b"d"):
        return None
    if _fast_decode:
        with suppress(ValueError, RecursionError):
            return _fast_decode(data, max_depth=MAX_DEPTH)
    with suppress(BencodeDecodeError, KeyError, ValueError):
        dictionary: dict[bytes, Any]
        dictionary, end = decoder.decode_dict(data, 0)
        return dictionary if end == len(data) else None
    return None
