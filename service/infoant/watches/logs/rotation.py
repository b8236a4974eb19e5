"""Works out which file now holds each log that was being read.

Names and inodes only suggest where to look: a log is known by its content, which survives
renaming, copying and compression.
Each log is in one file, so two files that start alike are both read.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from infoant.torrents.hashfiles.lines import DamagedArchive, NotAList, Stream, open_binary, unpacked
from infoant.watches.logs.cursor import Checksum, Cursor, beginning_of
from infoant.watches.logs.paths import (
    Folder,
    Stamp,
    is_surely_rotated,
    originals_of,
    stamp_of,
    stem_of,
)

_UNREADABLE = (OSError, NotAList, DamagedArchive)
_END_BYTES = 1024


@dataclass(eq=False)
class Log:
    """One log that is being followed, and the file that holds it now."""

    path: str
    stamp: Stamp  # of its file, when it was last opened
    is_read: bool = False  # whether it was read to the end that it had then
    cursor: Cursor = field(default_factory=Cursor)
    gone_at: float | None = None  # since when no file has held it

    @classmethod
    def from_json(cls, saved: list[Any]) -> "Log":
        path, stamp, is_read, cursor, gone_at = saved
        return cls(path, Stamp(*stamp), is_read, Cursor.from_json(cursor), gone_at)

    def to_json(self) -> list[Any]:
        return [self.path, self.stamp, self.is_read, self.cursor.to_json(), self.gone_at]


def locate(logs: list[Log], listed: dict[str, Stamp], now: float) -> list[Log]:
    """Updates each log's path, or marks it as gone. Returns the logs that are new.

    `listed` has the files that the source matches now.
    """
    # The files that no log has been matched to yet.
    free = listed | {
        log.path: stamp
        for log in logs
        if not (log.gone_at or log.path in listed) and (stamp := stamp_of(log.path))
    }
    changed = []
    for log in logs:
        if not log.gone_at and free.get(log.path) == log.stamp:
            del free[log.path]
        else:
            changed.append(log)
    unseen = _add_rotated(free, [log for log in changed if not log.gone_at], logs)
    # Each log that has been read, by the root and the extension of the name that it had.
    by_name: defaultdict[tuple[str, str], list[Log]] = defaultdict(list)
    for log in logs:
        if log.cursor.offset:
            by_name[os.path.splitext(log.path)].append(log)  # noqa: PTH122
    finder = _Finder(free)
    # A log of which nothing was read cannot be recognised, so it comes back as a new one.
    lost = finder.place([log for log in changed if log.cursor.offset])
    for log in lost + [log for log in changed if not log.cursor.offset]:
        log.gone_at = log.gone_at or now

    new = []
    for path in sorted(free.keys() & (listed.keys() | unseen)):
        related = (log for name in originals_of(path) for log in by_name.get(name, ()))
        original = next((log for log in related if finder.starts_like(path, log)), None)
        if not original:
            new.append(Log(path, free[path]))
        elif not _is_copy(path, free[path], original):
            holds_what_was_read = _fits(original.cursor, path)
            cursor = replace(original.cursor) if holds_what_was_read else Cursor()
            new.append(Log(path, free[path], cursor=cursor))
        elif original.gone_at:  # it is remembered for as long as its copy is there
            original.gone_at = max(original.gone_at, now // 86_400 * 86_400)
    return new


def _is_copy(path: str, stamp: Stamp, original: Log) -> bool:
    """Returns whether a file that starts like a log has no line of its own.

    A file that cannot be read counts as a copy for now, since it may be half written.
    """
    try:
        length, end = _end_of(path, stamp)
        if original.gone_at:
            return length < original.cursor.offset
        return _checksum_before(original.path, original.stamp, length, end.length) == end
    except _UNREADABLE:
        return True


# Cached by the stamp, so that an unchanged copy is not unpacked at every reading.
@lru_cache(1024)
def _end_of(path: str, stamp: Stamp) -> tuple[int, Checksum]:
    """Returns the length of a file's text, and the checksum of its end."""
    with _opened(path) as stream:
        length = stream.seek(0, os.SEEK_END)
    return length, _checksum_before(path, stamp, length, min(length, _END_BYTES))


@lru_cache(1024)
def _checksum_before(path: str, _stamp: Stamp, offset: int, length: int) -> Checksum:
    """Returns the checksum of the `length` bytes before `offset`. The stamp is only a cache key."""
    with _opened(path) as stream:
        stream.seek(offset - length)
        return Checksum.of(stream.read(length))


def _add_rotated(free: dict[str, Stamp], changed: list[Log], logs: list[Log]) -> set[str]:
    """Adds to `free` the files that the changed logs may have moved to.

    Returns those among them that have unread lines.
    """
    folder_at = cache(Folder)
    taken = {log.path for log in logs if not log.gone_at} - {log.path for log in changed}
    candidates: dict[str, Stamp] = {}
    related = {
        (parent, stem): folder_at(parent).with_stem(stem)
        for parent, stem in {(Path(log.path).parent, stem_of(log.path)) for log in changed}
    }
    by_time: defaultdict[int, set[str]] = defaultdict(set)
    for files in related.values():
        candidates |= files
        for path, stamp in files.items():
            by_time[stamp.modified_ns].add(path)
    unseen = set()
    for log in changed:
        parent = Path(log.path).parent
        moved = folder_at(parent).with_inode(log.stamp.inode)
        candidates |= moved
        later = folder_at(parent).starting_with(log.path)
        if not log.cursor.offset:  # It has no content to be known by, but its inode or its time.
            alike = related[parent, stem_of(log.path)]
            paths = (*moved, *by_time[log.stamp.modified_ns])
            later |= {path: alike[path] for path in paths if path in alike}
        unseen |= {path for path, stamp in later.items() if _is_unseen(path, stamp, log)}
    free |= {path: stamp for path, stamp in candidates.items() if path not in taken}
    return unseen - taken


def _is_unseen(path: str, stamp: Stamp, log: Log) -> bool:
    """Returns whether a file was rotated away before it could be read.

    Older rotations are left alone.
    """
    if is_surely_rotated(path, log.path) and stamp.modified_ns > log.stamp.modified_ns:
        return True
    is_same = stamp.inode == log.stamp.inode or stamp.modified_ns == log.stamp.modified_ns
    return is_same and not log.cursor.offset and stamp.modified_ns >= log.stamp.modified_ns


class _Finder:
    """Matches logs to the files that hold them now, by their content."""

    def __init__(self, free: dict[str, Stamp]) -> None:
        """`free` has the files that no log is known to be in. Placing a log takes its file out."""
        self._free = free
        self._beginning = lru_cache(16)(_beginning)

    def place(self, logs: list[Log]) -> list[Log]:
        """Finds each log's file, by inode, then by name, then among all.

        Returns the logs that no file holds.
        """
        by_inode = {stamp.inode: path for path, stamp in self._free.items()}
        logs = [log for log in logs if not self._try(log, by_inode.get(log.stamp.inode, ""))]
        logs = [log for log in logs if not self._try(log, log.path)]
        by_head: defaultdict[Checksum, list[Log]] = defaultdict(list)
        for log in logs:
            by_head[log.cursor.head].append(log)
        lengths = sorted({head.length for head in by_head}, reverse=True)
        placed = set()
        for path in list(self._free):
            heads = (Checksum.of(self._beginning(path)[:length]) for length in lengths)
            for log in (log for head in heads for log in by_head.get(head, ())):
                if log not in placed and self._try(log, path):
                    placed.add(log)
                    break
        return [log for log in logs if log not in placed]

    def starts_like(self, path: str, log: Log) -> bool:
        return log.cursor.starts_like(self._beginning(path))

    def _try(self, log: Log, path: str) -> bool:
        """Moves the log to `path` if that file holds what was read of it.

        Returns whether it did.
        """
        if not (path in self._free and self.starts_like(path, log) and _fits(log.cursor, path)):
            return False
        stamp = self._free.pop(path)
        log.is_read = log.is_read and stamp == log.stamp
        log.path = path
        log.stamp = stamp
        log.gone_at = None
        return True


@contextmanager
def _opened(path: str) -> Iterator[Stream]:
    with open_binary(path) as file:
        yield unpacked(path, file)


def _beginning(path: str) -> bytes:
    with suppress(*_UNREADABLE), _opened(path) as stream:
        return beginning_of(stream)
    return b""


def _fits(cursor: Cursor, path: str) -> bool:
    with suppress(*_UNREADABLE), _opened(path) as stream:
        return cursor.fits(stream)
    return False
