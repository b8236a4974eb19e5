"""Copies torrents and blocks from one catalogue into another, a page to a transaction."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, select, text, update

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.copying import copy_table
from infoant.catalogue.errors import WriteRefused
from infoant.catalogue.tables import (
    VIDEO,
    block,
    search,
    torrent,
)
from infoant.core.sql.bulk import execute_among, insert_rows
from infoant.core.stages import run_alone
from infoant.search.writing import Words, add_words, words_of
from infoant.torrents.storage.blocks import any_blocks, blocked_among, blocked_keywords
from infoant.torrents.storage.files import add_files, adverts_of, files_of
from infoant.torrents.storage.reads import page_of_ids
from infoant.torrents.storage.releases import add_releases, releases_of
from infoant.torrents.storage.rows import FileRecord, RawFile, raw_names
from infoant.torrents.storage.stored import delete_torrents, last_id, with_ids

_PAGES_AT_ONCE = 3  # so that one is read while the server writes others
_COLUMNS = tuple(torrent.c.keys())
_MERGED = ("hits", "first_seen", "last_seen", "seeders", "leechers", "counted_at", "counted_by")
_ROWS = select(torrent).order_by(torrent.c.id)
_WORDS = select(search)
_PRESENT = select(*torrent.c[("id", "infohash", "verified", *_MERGED)])
_IDS = select(torrent.c.infohash, torrent.c.id)
_MERGE = update(torrent).where(torrent.c.id == bindparam("of"))
_RESERVE_IDS = text(
    "SELECT setval(sequence, :last) FROM pg_get_serial_sequence(:table, 'id') AS sequence "
    "WHERE COALESCE(pg_sequence_last_value(CAST(sequence AS regclass)), 0) < :last"
)


class _Files(NamedTuple):
    """One torrent's two lists of files."""

    files: list[FileRecord]
    adverts: list[RawFile]


class TorrentCopy:
    """Copies the torrents with their files, words and release fields."""

    def __init__(
        self, source: Catalogue, target: Catalogue, counts: Counter[str], notes: list[str]
    ) -> None:
        """It adds to `counts`, and to `notes` for the user."""
        self.counts = counts
        self.notes = notes
        self._source = source
        self._target = target
        self._highest_kept_id = self._last_id = source.read(last_id)

    def run(self) -> Iterator[int]:
        """Copies the blocks and the torrents.

        It yields the number gone through, after each page.
        """
        self.counts["blocks"] += copy_table(self._source, self._target, block, None, 500)
        self._reserve_ids()
        done = 0
        for counts in self._copy_pages():
            self.counts.update(counts)
            yield (done := done + counts.total())

    def _reserve_ids(self) -> None:
        """Prepares the target to take the source's ids, or else lets it give new ones.

        PostgreSQL's sequence must be moved past them, and SQL Server needs the right to ALTER.
        """
        dialect = self._target.database.engine.dialect
        name = dialect.identifier_preparer.format_table(torrent)

        def move_sequence(connection: Connection) -> None:
            connection.execute(_RESERVE_IDS, {"table": name, "last": self._highest_kept_id})

        def try_identity_insert(connection: Connection) -> None:
            for state in ("ON", "OFF"):
                connection.exec_driver_sql(f"SET IDENTITY_INSERT {name} {state}")

        step = {"postgresql": move_sequence, "mssql": try_identity_insert}.get(dialect.name)
        try:
            if step:
                self._target.write(step)
        except WriteRefused:
            self._highest_kept_id = 0
            self.notes.append("the torrents got new ids, since this login may not choose them")

    def _copy_pages(self) -> Iterator[Counter[str]]:
        """Copies a few pages at once, and yields the counts of each."""
        # The last goes first, so that one whose id is taken does not get an id that others need.
        last = self._source.read(partial(_page_after, self._last_id - 1))[:1]
        if last:
            yield self._copy_torrents(last)
        after_id = 0
        under_way = deque[Future[Counter[str]]]()
        with ThreadPoolExecutor(_PAGES_AT_ONCE) as threads:
            while rows := self._source.read(partial(_page_after, after_id)):
                after_id = rows[-1].id
                rows = [row for row in rows if row.id != self._last_id]
                under_way.append(threads.submit(self._copy_torrents, rows))
                if len(under_way) == _PAGES_AT_ONCE:
                    yield under_way.popleft().result()
            yield from map(Future.result, under_way)

    def _copy_torrents(self, rows: Sequence[Row[Any]]) -> Counter[str]:
        """Inserts one page's new torrents, and merges those that are there already."""
        present = self._target.read(partial(_present, rows))
        new_ids = [row.id for row in rows if _is_wanted(row, present.get(row.infohash))]
        files, words = self._source.read(partial(_files_and_words, new_ids))
        releases = self._source.read(partial(releases_of, ids=new_ids))

        def write(connection: Connection) -> Counter[str]:
            present = _present(rows, connection)  # again, since a job may have stored some
            new = [
                row
                for row in rows
                if _is_wanted(row, present.get(row.infohash)) and row.id in words
            ]
            # A verified row takes an imported one's place, and is then merged with its history.
            replaced = {
                row.infohash: present.pop(row.infohash) for row in new if row.infohash in present
            }
            delete_torrents(connection, [row.id for row in replaced.values()])
            allowed = _not_blocked(connection, new, files)
            ids = self._insert(connection, allowed)
            add_files(connection, {ids[row.infohash]: files[row.id] for row in allowed})
            videos = [row for row in allowed if row.category == VIDEO]
            add_releases(connection, {ids[row.infohash]: releases.get(row.id) for row in videos})
            add_words(connection, {ids[row.infohash]: words[row.id] for row in allowed})
            earlier = list(replaced.values())
            _merge(connection, earlier, _present(earlier, connection))
            updated = _merge(connection, rows, present)
            return Counter(
                copied=len(allowed),
                updated=updated,
                unchanged=len(present) - updated,
                blocked=len(new) - len(allowed),
            )

        return self._target.write(write)

    def _insert(self, connection: Connection, rows: Sequence[Row[Any]]) -> dict[str, int]:
        """Inserts the rows, and returns their ids by hash.

        Each keeps its id if that is free, since the operator's own tables may refer to it.
        """
        taken = execute_among(connection, _IDS, torrent.c.id, [row.id for row in rows]).all()
        free = {row.id for row in rows if row.id <= self._highest_kept_id}
        free -= {row.id for row in taken}
        insert_rows(connection, torrent, _COLUMNS, [tuple(row) for row in rows if row.id in free])
        ids = {row.infohash: row.id for row in rows if row.id in free}
        others = [row for row in rows if row.id not in free]
        if others:
            insert_rows(connection, torrent, _COLUMNS[1:], [row[1:] for row in others])
            hashes = [row.infohash for row in others]
            ids |= dict(execute_among(connection, _IDS, torrent.c.infohash, hashes).all())
        return ids


def _is_wanted(row: Row[Any], present: Row[Any] | None) -> bool:
    """Whether the target lacks a torrent, or has only an imported row for a verified one."""
    return not present or (row.verified and not present.verified)


def _page_after(after_id: int, connection: Connection) -> Sequence[Row[Any]]:
    return execute_among(connection, _ROWS, torrent.c.id, page_of_ids(connection, after_id)).all()


def _present(rows: Sequence[Row[Any]], connection: Connection) -> dict[str, Row[Any]]:
    found = execute_among(connection, _PRESENT, torrent.c.infohash, [row.infohash for row in rows])
    return {row.infohash: row for row in found}


def _files_and_words(
    ids: list[int], connection: Connection
) -> tuple[dict[int, _Files], dict[int, Words]]:
    indexed = execute_among(connection, _WORDS, search.c.torrent_id, ids)
    words = {torrent_id: Words(*rest) for torrent_id, *rest in indexed}
    unindexed = with_ids(connection, [each for each in ids if each not in words])
    words |= {each.id: run_alone(words_of(each)) for each in unindexed}
    files = files_of(connection, ids)
    adverts = adverts_of(connection, ids)
    return {each: _Files(files[each], adverts[each]) for each in ids}, words


def _not_blocked(
    connection: Connection, rows: list[Row[Any]], files: dict[int, _Files]
) -> list[Row[Any]]:
    """The rows that the target's blocks do not match."""
    if not (rows and any_blocks(connection)):
        return rows
    hashes = {row: {row.infohash, row.infohash_v2_short or row.infohash} for row in rows}
    listed = blocked_among(connection, set().union(*hashes.values()))
    keywords = blocked_keywords(connection)
    return [
        row
        for row in rows
        if not (listed & hashes[row] or keywords.occur_in(raw_names(row.raw_name, *files[row.id])))
    ]


def _merge(connection: Connection, rows: Sequence[Row[Any]], present: dict[str, Row[Any]]) -> int:
    """Gives present rows the larger hits, wider times and newer counts.

    Returns how many changed.
    """
    changes = []
    for row in rows:
        old = present.get(row.infohash)
        if old:
            is_fresher = row.counted_at and not (
                old.counted_at and old.counted_at >= row.counted_at
            )
            counted = row if is_fresher else old
            merged = (
                max(row.hits, old.hits),
                min(row.first_seen, old.first_seen),
                max(row.last_seen, old.last_seen),
                counted.seeders,
                counted.leechers,
                counted.counted_at,
                counted.counted_by,
            )
            if list(merged) != list(old)[-len(_MERGED) :]:
                changes.append(dict(zip(_MERGED, merged, strict=True), of=old.id))
    if changes:
        connection.execute(_MERGE, sorted(changes, key=lambda each: each["of"]))
    return len(changes)
