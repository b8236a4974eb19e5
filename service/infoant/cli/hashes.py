"""Gathers the hashes that the command line names, on disk, however many there are."""

import io
import sqlite3
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, cast

from infoant.cli.output import note
from infoant.errors import UsageError
from infoant.torrents.hashfile import HashFile
from infoant.torrents.infohash import parse_infohash
from infoant.util.text import counted, shorten


class Hashes:
    """Each hash once, in order. All sources are read first, so a bad one stops the crawl whole."""

    def __init__(self, sources: Iterable[str]) -> None:
        self.lines_without_hash = 0
        self._spool = sqlite3.connect("")  # a temporary file that SQLite deletes
        self._spool.execute("CREATE TABLE hashes (hash BLOB UNIQUE)")
        for source in sources:
            rows = ((bytes.fromhex(each),) for each in self._read(source))
            self._spool.executemany("INSERT OR IGNORE INTO hashes VALUES (?)", rows)
        self.count: int = self._spool.execute("SELECT count(*) FROM hashes").fetchone()[0]

    def batches(self, size: int) -> Iterator[list[str]]:
        cursor = self._spool.execute("SELECT hash FROM hashes ORDER BY rowid")
        while rows := cursor.fetchmany(size):
            yield [row[0].hex() for row in rows]

    def _read(self, source: str) -> Iterator[str]:
        if infohash := parse_infohash(source.strip()):
            yield infohash
        elif source == "-":
            yield from self._read_file("standard input", cast(Any, sys.stdin.buffer))
        elif source.lower().startswith("magnet:"):
            raise UsageError("a magnet link holds no infohash; is it in quotes, and whole?")
        else:
            try:
                with Path(source).open("rb") as stream:
                    yield from self._read_file(source, stream)
            except IsADirectoryError:
                raise UsageError(
                    f"{source} is a folder; for .torrent files use `infoant import`"
                ) from None
            except OSError as error:
                name = shorten(source, 200)
                raise UsageError(
                    f"{name} is not a hash, and cannot be read as a file: {error.strerror}"
                ) from None

    def _read_file(self, name: str, stream: "io.BufferedReader[Any]") -> Iterator[str]:
        file = HashFile(name, stream)
        yield from file
        if file.is_empty:
            note(f"{name} is empty, or all comments: nothing to do for it")
        for line, miss in file.near_misses:
            note(f"{name}: line {line} has {miss.cause}: {miss.text}")
        if more := file.near_miss_count - len(file.near_misses):
            note(f"{name}: and {more:,} more that are nearly hashes")
        if count := file.lines_without_hash:
            self.lines_without_hash += count
            first = file.first_line_without_hash
            note(f"{name}: {counted(count, 'line')} held no hash (first: line {first})")
