"""A partitioned Bloom filter: a set in bounded memory that may wrongly say "seen", never "new"."""

import math
import struct
from functools import partial
from hashlib import shake_128


class BloomFilter:
    """A split Bloom filter: each hash function has a slice of its own. It is not thread-safe."""

    def __init__(self, capacity: int, error_rate: float) -> None:
        """With `capacity` keys in it, it errs on at most `error_rate` of other keys."""
        if capacity < 1 or not 0 < error_rate < 1:
            raise ValueError("the capacity must be positive, and the error rate between 0 and 1")
        self.slices = math.ceil(-math.log2(error_rate))
        fullest = error_rate ** (1 / self.slices)  # the share of a slice's bits that may be set
        self.slice_bits = math.ceil(-capacity / math.log1p(-fullest)) + 1
        self._starts = range(0, self.slices * self.slice_bits, self.slice_bits)
        self._bits = bytearray(math.ceil(self.slices * self.slice_bits / 8))
        # Independent hashes. Deriving them from two would put a floor under the error rate.
        self._hashes = struct.Struct(f"<{self.slices}Q")

    def __contains__(self, key: bytes) -> bool:
        bits = self._bits
        return all(bits[place >> 3] >> (place & 7) & 1 for place in self._positions(key))

    @property
    def size_in_bytes(self) -> int:
        return len(self._bits)

    def add(self, key: bytes) -> None:
        for place in self._positions(key):
            self._bits[place >> 3] |= 1 << (place & 7)

    def expected_error_rate(self, keys: int) -> float:
        return float((1 - (1 - 1 / self.slice_bits) ** keys) ** self.slices)

    def _positions(self, key: bytes) -> list[int]:
        values = self._hashes.unpack(shake_128(key).digest(self._hashes.size))
        size = self.slice_bits
        return [start + value % size for start, value in zip(self._starts, values, strict=True)]


class RecentKeys:
    """Remembers at least the last `capacity` keys, and at most twice as many."""

    def __init__(self, capacity: int, error_rate: float) -> None:
        self._capacity = capacity
        self._new_filter = partial(BloomFilter, capacity, error_rate / 2)
        self._older, self._newer = self._new_filter(), self._new_filter()
        self._added = 0

    def __contains__(self, key: bytes) -> bool:
        return key in self._newer or key in self._older

    def add(self, key: bytes) -> None:
        if self._added and not self._added % self._capacity:
            self._older, self._newer = self._newer, self._new_filter()
        self._newer.add(key)
        self._added += 1
