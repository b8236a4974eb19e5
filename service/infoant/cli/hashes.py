"""Gathers the hashes that the command line names in a temporary database, so any number fit."""

import io
import sqlite3
import time
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

from infoant.cli.output import note
from infoant.core.errors import InfoantError, UsageError
from infoant.core.masking.addresses import masked
from infoant.core.text import shorten
from infoant.net.errors import FetchError
from infoant.net.fetcher import OwnRequests
from infoant.torrents.hashfiles.lines import NotAList, Stream, open_binary, standard_input
from infoant.torrents.hashfiles.reader import HashFile
from infoant.torrents.hashfiles.sightings import Sighting
from infoant.torrents.infohash import parse_infohash
from infoant.watches.logs.addresses import address_at, download, is_address
from infoant.watches.logs.paths import files_in, is_glob
from infoant.watches.logs.sources import FetcherFor

_TABLES = """
CREATE TABLE hashes (hash BLOB UNIQUE, time INTEGER);
CREATE TABLE addresses (hash BLOB, time INTEGER, address TEXT);
CREATE INDEX by_hash ON addresses (hash);
"""
_ADD_HASH = """
INSERT INTO hashes VALUES (?, ?) ON CONFLICT (hash) DO UPDATE SET time = excluded.time
WHERE excluded.time < time OR (time IS NULL AND excluded.time IS NOT NULL)
"""
_IN_ORDER = """
SELECT hashes.hash, hashes.time, addresses.time, address
FROM hashes LEFT JOIN addresses USING (hash) ORDER BY hashes.rowid
"""
_ROWS_AT_ONCE = 10_000


class Hashes:
    """The distinct hashes of some sources, in the order of their first appearance.

    All sources are read first, so a bad one stops the crawl before it starts.
    """

    def __init__(
        self, sources: Iterable[str], fetcher_for: FetcherFor, *, with_addresses: bool = False
    ) -> None:
        self.lines_without_hash = 0
        self._fetcher_for = fetcher_for
        self._spool = sqlite3.connect("")  # a temporary file that SQLite deletes
        self._spool.executescript(_TABLES)
        sightings = (each for source in sources for each in self._read(source))
        while some := list(islice(sightings, _ROWS_AT_ONCE)):
            rows = [(bytes.fromhex(infohash), seen, address) for infohash, seen, address in some]
            self._spool.executemany(_ADD_HASH, [row[:2] for row in rows])
            if with_addresses:
                self._spool.executemany(
                    "INSERT INTO addresses VALUES (?, ?, ?)", filter(itemgetter(2), rows)
                )
        self.count: int = self._spool.execute("SELECT count(*) FROM hashes").fetchone()[0]

    def __iter__(self) -> Iterator[str]:
        return (
            row[0].hex() for row in self._spool.execute("SELECT hash FROM hashes ORDER BY rowid")
        )

    def batches(self, size: int) -> Iterator[list[str]]:
        """Yields lists of up to `size` sightings as text.

        The sightings of one hash stay in one batch if they fit, so that they add only one hit.
        """
        batch: list[str] = []
        for (digest, earliest), rows in groupby(self._spool.execute(_IN_ORDER), itemgetter(0, 1)):
            texts = _texts(digest.hex(), earliest, rows)
            while some := list(islice(texts, size)):
                if len(batch) + len(some) > size:
                    yield batch
                    batch = []
                batch += some
        if batch:
            yield batch

    def _read(self, source: str) -> Iterator[Sighting]:
        infohash = parse_infohash(source.strip())
        if infohash:
            yield Sighting(infohash)
        elif source == "-":
            with standard_input() as stream:
                yield from self._read_file("standard input", stream)
        elif source.lower().startswith("magnet:"):
            raise UsageError("a magnet link holds no infohash; is it in quotes, and whole?")
        elif is_address(source):
            yield from self._read_address(address_at(source, time.time()))
        else:
            try:
                yield from self._read_path(source)
            except OSError as error:
                name = shorten(error.filename or source, 200)
                raise UsageError(
                    f"{name} is not a hash, and cannot be read as a file: {error.strerror}"
                ) from None

    def _read_address(self, url: str) -> Iterator[Sighting]:
        name = masked(url)
        try:
            body = download(self._fetcher_for(url), url, OwnRequests()).body
        except FetchError as error:
            raise InfoantError(f"cannot get {name}: {error}") from None
        return self._read_file(name, io.BufferedReader(io.BytesIO(body)), is_local=False)

    def _read_path(self, source: str) -> Iterator[Sighting]:
        """Reads a file, a folder or a glob.

        A file that is not a list is skipped, unless none is a list.
        """
        paths = list(files_in(source)) if Path(source).is_dir() or is_glob(source) else [source]
        if not paths and is_glob(source):
            raise UsageError(f"{shorten(source, 200)} is not a hash, and matches no file")
        if not paths:
            note(f"{source} is empty: nothing to do for it")
        not_lists = []
        for path in paths:
            try:
                with open_binary(path) as stream:
                    yield from self._read_file(path, stream)
            except NotAList as error:
                not_lists.append(error)
        if not_lists and len(not_lists) == len(paths):
            raise not_lists[0]
        for each in not_lists:
            note(f"Passed over: {each}")

    def _read_file(self, name: str, stream: Stream, *, is_local: bool = True) -> Iterator[Sighting]:
        file = HashFile(name, stream, is_local=is_local)
        yield from file.sightings()
        if file.is_empty:
            note(f"{name} is empty, or all comments: nothing to do for it")
        self.lines_without_hash += file.notes.lines_without_hash
        for text in file.notes.take():
            note(text)


def _texts(infohash: str, earliest: int | None, rows: Iterable[tuple[Any, ...]]) -> Iterator[str]:
    """Yields one hash's sightings as text: each with an address, and one with its earliest time."""
    has_earliest = False
    for _, _, seen, address in rows:
        if address:
            has_earliest |= seen == earliest
            yield str(Sighting(infohash, seen, address))
    if not has_earliest:
        yield str(Sighting(infohash, earliest)) if earliest else infohash
