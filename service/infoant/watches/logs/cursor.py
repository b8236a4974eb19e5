"""Records how far a log has been read, with checksums that identify it under another name."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from infoant.torrents.hashfiles.lines import Stream, blocks
from infoant.torrents.hashfiles.reader import START, HashLines
from infoant.torrents.hashfiles.sightings import Sighting

Note = Callable[[str], None]

_LONGEST_HEAD = 2**16
_LONGEST_TAIL = 2**10
_TAIL_LINES = 4
_NOTES_AT_A_TIME = 20


class Checksum(NamedTuple):
    """The length and digest of some of a log's bytes.

    The bytes themselves are not stored, since they may hold IP addresses.
    """

    length: int = 0
    digest: str = ""

    @classmethod
    def of(cls, content: bytes) -> "Checksum":
        return cls(len(content), hashlib.sha256(content).hexdigest()[:24]) if content else cls()


@dataclass
class Cursor:
    """A position in a log, and the checksums and parser state needed to go on from there."""

    offset: int = 0  # in the unpacked text
    head: Checksum = field(default_factory=Checksum)  # up to the end of the first line with a hash
    tail: Checksum = field(default_factory=Checksum)  # what comes just before `offset`
    place: list[Any] = field(default_factory=lambda: list(START))  # the parser's state

    @classmethod
    def from_json(cls, saved: list[Any]) -> "Cursor":
        offset, head, tail, place = saved
        return cls(offset, Checksum(*head), Checksum(*tail), place)

    def to_json(self) -> list[Any]:
        return [self.offset, self.head, self.tail, self.place]

    @property
    def has_hash(self) -> bool:
        return bool(HashLines("", self.place).has_hash)

    @property
    def is_empty(self) -> bool:
        """Whether the lines so far were all comments, blank or a header."""
        return bool(HashLines("", self.place).is_empty)

    def starts_like(self, beginning: bytes) -> bool:
        """Returns whether a file with this beginning starts as the log did."""
        return Checksum.of(beginning[: self.head.length]) == self.head

    def fits(self, stream: Stream) -> bool:
        """Returns whether the stream holds the log that was read.

        If so, it is left at the offset.
        """
        stream.seek(0)
        if not self.starts_like(stream.read(self.head.length)):
            return False
        stream.seek(self.offset - self.tail.length)
        return Checksum.of(stream.read(self.tail.length)) == self.tail


def beginning_of(stream: Stream) -> bytes:
    stream.seek(0)
    return stream.read(_LONGEST_HEAD)


class LineReader:
    """Reads a stream's lines from a cursor that fits it, and keeps that cursor up to date."""

    def __init__(
        self, name: str, stream: Stream, cursor: Cursor, note: Note, *, is_local: bool
    ) -> None:
        self.has_unread_text = False  # in a last line without an end and without a hash
        self.is_waiting = False  # for the end of a last line that has a hash already
        self._stream = stream
        self._note = note
        self._lines = HashLines(name, cursor.place, is_local=is_local, stream=stream)
        self._open_row: list[bytes] = []  # The cursor stays before a row that is not yet whole.
        self._offset = cursor.offset
        self._head = cursor.head
        self._beginning = beginning_of(stream)[: cursor.offset] if not self._lines.has_hash else b""
        stream.seek(cursor.offset - cursor.tail.length)
        self._recent = deque([stream.read(cursor.tail.length)], _TAIL_LINES)

    @property
    def cursor(self) -> Cursor:
        """The cursor just after the line that `lines` yielded last."""
        head = Checksum.of(self._beginning[:_LONGEST_HEAD]) if self._beginning else self._head
        tail = Checksum.of(b"".join(self._recent)[-_LONGEST_TAIL:])
        return Cursor(self._offset, head, tail, self._lines.place)

    def lines(
        self, *, is_finished: bool, is_same: Callable[[], bool] = lambda: True
    ) -> Iterator[list[Sighting]]:
        """Yields the sightings of each line that has any.

        A last line without its end counts only if the log `is_finished`. The reading stops as soon
        as `is_same()` is false, since a file may be rewritten while it is read.
        """
        reader = self._lines
        for lines, is_ended in blocks(self._stream):
            if not is_same():
                break
            if not is_ended:
                trial = HashLines("", reader.place)
                has_hash = any(map(trial.read, [*self._open_row, *lines]))
                self.has_unread_text = not (has_hash or trial.is_empty)
                self.is_waiting = has_hash and not is_finished
                if self.is_waiting or not has_hash:
                    break
            for line in lines:
                if not reader.has_hash and len(self._beginning) < _LONGEST_HEAD:
                    self._beginning += line
                sightings = reader.read(line)
                if sightings or not reader.is_within_row:
                    self._pass_open_row()
                self._open_row.append(line)
                if not reader.is_within_row:
                    self._pass_open_row()
                if sightings:
                    yield sightings
        if reader.is_within_row and is_finished:
            sightings = reader.finish()
            self._pass_open_row()
            yield sightings
        self.is_waiting |= reader.is_within_row
        notes = reader.notes.take()
        # The last note may be a total, so it is always passed on.
        for text in notes[:-1][:_NOTES_AT_A_TIME] + notes[-1:]:
            self._note(text)

    def _pass_open_row(self) -> None:
        """Moves the cursor past the lines that have been read."""
        for line in self._open_row:
            self._offset += len(line)
            self._recent.append(line)
        self._open_row.clear()
