"""Keeps account of a file's lines that gave no hash, or not all that they were meant to."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from infoant.core.text import counted, shorten
from infoant.torrents.hashfiles.near_misses import NearMiss
from infoant.torrents.hashfiles.sightings import address_in
from infoant.torrents.hashfiles.words import without_secrets

MOST_KEPT = 10_000  # of each kind, for one file; the rest are only counted

_MOST_LISTED_SINGLY = 100
_LONGEST_KEPT = 300


class Notes:
    """What the user should know about the lines of one file."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._clear()

    def _clear(self) -> None:
        self.lines_without_hash = 0
        self._lines: dict[int, str] = {}  # the start of each of those, by its number
        self.near_misses: list[tuple[int, NearMiss]] = []  # with their lines
        self._near_miss_count = 0
        self._unread: Counter[str] = Counter()  # values that were left out, by their kind
        self._first_unread: dict[str, str] = {}

    @property
    def numbers(self) -> list[int]:
        """The numbers of the first lines without a hash."""
        return list(self._lines)

    def add_line_without_hash(self, number: int, text: str) -> None:
        self.lines_without_hash += 1
        if len(self._lines) < MOST_KEPT:
            self._lines[number] = text[:_LONGEST_KEPT]

    def add_near_misses(self, number: int, misses: Sequence[NearMiss]) -> None:
        self._near_miss_count += len(misses)
        for text, cause in misses[: MOST_KEPT - len(self.near_misses)]:
            self.near_misses.append((number, NearMiss(shorten(text, 80), cause)))

    def add_unread(self, kind: str, number: int, text: str, problem: str) -> None:
        """Notes a value that was left out. `kind` is a noun, such as "time"."""
        self._unread[kind] += 1
        self._first_unread.setdefault(kind, f"line {number}: {shorten(text, 40)!r} {problem}")

    def bad_lines(self) -> list[str]:
        """Returns an entry for each line without a hash or with a near miss, in order."""
        causes = {number: [_in_brief(text)] for number, text in self._lines.items()}
        for number, group in groupby(self.near_misses, lambda pair: pair[0]):
            causes[number] = [f"{miss.text} ({miss.cause})" for _, miss in group]
        entries = [f"line {number}: {'; '.join(causes[number])}" for number in sorted(causes)]
        unlisted = self.lines_without_hash - len(self._lines)
        if unlisted > 0:
            entries.append(f"{counted(unlisted, 'more line')} without a hash")
        return [f"{self._name}, {each}" for each in entries]

    @property
    def about_values(self) -> list[str]:
        """A note for each kind of value that could not be read."""
        return [
            f"{counted(count, f'{kind} was', f'{kind}s were')} left out "
            f"(first: {self._first_unread[kind]})"
            for kind, count in self._unread.items()
        ]

    def take(self) -> list[str]:
        """Returns the notes on the lines that were read since the last call."""
        notes = [f"line {line} has {miss.cause}: {miss.text}" for line, miss in self.near_misses]
        more = self._near_miss_count - len(self.near_misses)
        if more:
            notes.append(f"and {more:,} more that are nearly hashes")
        notes += self.about_values
        if self.lines_without_hash:
            first, *others = self.numbers
            unlisted = self.lines_without_hash - len(self._lines)
            rest = _listed(others)
            if unlisted:
                rest.append(f"and {unlisted:,} more")
            also = f"; also {', '.join(rest)}" if rest else ""
            lines = counted(self.lines_without_hash, "line")
            notes.append(f"{lines} held no hash (first: line {first}{also})")
        self._clear()
        return [f"{self._name}: {each}" for each in notes]


def _in_brief(line: str) -> str:
    """Returns enough of a line to know it by. Keys and people's IP addresses are not kept."""
    if address_in(line):
        return "(not shown, since it has an IP address)"
    # The reader takes each byte for a character, since hashes are ASCII.
    text = line.encode("latin-1", "replace").decode(errors="replace")
    return shorten(without_secrets(text), 80) or "(an address)"


def _listed(numbers: list[int]) -> list[str]:
    """Returns the lines in words. Where there are many, those in a row are named as a range."""
    if len(numbers) <= _MOST_LISTED_SINGLY:
        return [f"line {number}" for number in numbers]
    groups = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    runs = ([number for _, number in pairs] for _, pairs in groups)
    return [f"lines {run[0]} to {run[-1]}" if run[1:] else f"line {run[0]}" for run in runs]
