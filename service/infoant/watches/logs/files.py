"""Reads logs in a file, a folder or a glob."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from infoant.core.errors import InfoantError
from infoant.core.timers import timers
from infoant.torrents.hashfiles.lines import DamagedArchive, NotAList, open_binary, unpacked
from infoant.torrents.hashfiles.sightings import Sighting
from infoant.watches.logs.cursor import Checksum, LineReader, Note
from infoant.watches.logs.paths import files_in, is_glob, stamp_of
from infoant.watches.logs.protocol import State
from infoant.watches.logs.rotation import Log, locate

# A log that is gone may come back, as when a network share is mounted again.
_REMEMBER_SECONDS = 30 * 86_400


class FileLogs:
    """The `HashLog` for a path. Its state lists each file that it has seen, with a cursor."""

    def __init__(self, source: str, state: State, note: Note) -> None:
        self._source = str(Path(source).expanduser().absolute())
        self._logs = list(map(Log.from_json, state.get("files", [])))
        self._note = note
        self._reading: tuple[Log, LineReader] | None = None

    def state(self) -> State:
        if self._reading:
            log, reading = self._reading
            log.cursor = reading.cursor
        return {"files": [log.to_json() for log in self._logs]}

    def lines(self) -> Iterator[list[Sighting]]:
        """Yields the new lines of all files, oldest file first. A bad file stops no other."""
        problems = []
        now = time.time()
        try:
            listed = files_in(self._source)
            self._logs += locate(self._logs, listed, now)
        except OSError as error:
            raise InfoantError(f"cannot read {error.filename}: {error.strerror}") from None
        self._logs = [log for log in self._logs if _is_worth_keeping(log, now)]
        unread = [log for log in self._logs if not (log.is_read or log.gone_at)]
        for log in sorted(unread, key=lambda each: each.stamp.modified_ns):
            try:
                yield from self._read(log)
            except InfoantError as error:
                problems.append(error)
            finally:
                if self._reading:
                    log.cursor = self._reading[1].cursor
                    self._reading = None
        if not (listed or unread or is_glob(self._source) or Path(self._source).is_dir()):
            what = "is not a regular file" if Path(self._source).exists() else "does not exist"
            raise InfoantError(f"{self._source} {what}")
        if problems:
            more = f" (and {len(problems) - 1} more)" if problems[1:] else ""
            raise InfoantError(f"{problems[0]}{more}")
        if not any(log.cursor.has_hash for log in self._logs):
            for log in self._logs:
                if not (log.gone_at or log.cursor.is_empty):
                    raise InfoantError(f"{log.path} has text, but no hash so far")

    def _read(self, log: Log) -> Iterator[list[Sighting]]:
        """Yields one file's new lines, and marks it as read if it has reached the end."""
        is_quiet = abs(time.time() - log.stamp.modified_ns / 1e9) > timers.log_quiet
        try:
            with open_binary(log.path) as file:
                stream = unpacked(log.path, file)
                stamp = stamp_of(file.fileno())
                if not (stamp and stamp.inode == log.stamp.inode and log.cursor.fits(stream)):
                    return  # It has just been rotated, and the next reading will find it.
                is_packed = stream is not file
                reading = LineReader(log.path, stream, log.cursor, self._note, is_local=True)
                self._reading = log, reading
                yield from reading.lines(
                    is_finished=is_packed or (is_quiet and stamp == log.stamp),
                    is_same=lambda: is_packed or _still_holds(file.fileno(), reading),
                )
                log.is_read = not reading.is_waiting
        except NotAList as error:
            if log.path == self._source:
                raise
            log.is_read = True
            self._note(str(error))
        except DamagedArchive:
            if is_quiet:  # Otherwise it may still be being written.
                raise
        except FileNotFoundError:
            pass
        except OSError as error:
            raise InfoantError(f"cannot read {log.path}: {error.strerror}") from None


def _is_worth_keeping(log: Log, now: float) -> bool:
    """Returns whether a log stays in the state: it exists, or was read and may come back."""
    return not log.gone_at or (log.cursor.offset > 0 and now < log.gone_at + _REMEMBER_SECONDS)


def _still_holds(descriptor: int, reading: LineReader) -> bool:
    """Returns False once the file has been truncated, even if it has grown again."""
    cursor = reading.cursor
    marks = ((cursor.head, 0), (cursor.tail, cursor.offset - cursor.tail.length))
    return all(Checksum.of(_read_at(descriptor, at, mark.length)) == mark for mark, at in marks)


def _read_at(descriptor: int, offset: int, length: int) -> bytes:
    """Reads bytes from the file itself, since a buffer might still hold its old content."""
    position = os.lseek(descriptor, 0, os.SEEK_CUR)
    try:
        os.lseek(descriptor, offset, os.SEEK_SET)
        return os.read(descriptor, length)
    finally:
        os.lseek(descriptor, position, os.SEEK_SET)
