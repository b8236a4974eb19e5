"""Keeps account of a file's lines that gave no hash, or not all that they were meant to."""

from collections.abc import Sequence
from itertools import groupby

from infoant.core.text import counted, shorten
from infoant.torrents.hashfiles.near_misses import NearMiss

MOST_KEPT = 10_000  # of each kind, for one file; the rest are only counted

_MOST_LISTED_SINGLY = 100


class Notes:
    """What the user should know about the lines of one file."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._clear()

    def _clear(self) -> None:
        self.lines_without_hash = 0
        self.numbers: list[int] = []  # of those lines
        self.near_misses: list[tuple[int, NearMiss]] = []  # with their lines
        self._near_miss_count = 0
        self._unread_times = 0
        self._first_unread_time = ""

    def add_line_without_hash(self, number: int) -> None:
        self.lines_without_hash += 1
        if len(self.numbers) < MOST_KEPT:
            self.numbers.append(number)

    def add_near_misses(self, number: int, misses: Sequence[NearMiss]) -> None:
        self._near_miss_count += len(misses)
        for text, cause in misses[: MOST_KEPT - len(self.near_misses)]:
            self.near_misses.append((number, NearMiss(shorten(text, 80), cause)))

    def add_unread_time(self, number: int, text: str, problem: str) -> None:
        self._unread_times += 1
        if not self._first_unread_time:
            self._first_unread_time = f"line {number}: {shorten(text, 40)!r} {problem}"

    def take(self) -> list[str]:
        """Returns the notes on the lines that were read since the last call."""
        notes = [f"line {line} has {miss.cause}: {miss.text}" for line, miss in self.near_misses]
        more = self._near_miss_count - len(self.near_misses)
        if more:
            notes.append(f"and {more:,} more that are nearly hashes")
        if self._unread_times:
            times = counted(self._unread_times, "time was", "times were")
            notes.append(f"{times} left out (first: {self._first_unread_time})")
        if self.lines_without_hash:
            first, *others = self.numbers
            unlisted = self.lines_without_hash - len(self.numbers)
            also = ", ".join([*_listed(others), *[f"and {unlisted:,} more"] * bool(unlisted)])
            lines = counted(self.lines_without_hash, "line")
            notes.append(f"{lines} held no hash (first: line {first}{also and '; also '}{also})")
        self._clear()
        return [f"{self._name}: {each}" for each in notes]


def _listed(numbers: list[int]) -> list[str]:
    """Returns the lines in words. Where there are many, those in a row are named as a range."""
    if len(numbers) <= _MOST_LISTED_SINGLY:
        return [f"line {number}" for number in numbers]
    groups = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    runs = ([number for _, number in pairs] for _, pairs in groups)
    return [f"lines {run[0]} to {run[-1]}" if run[1:] else f"line {run[0]}" for run in runs]
