"""Copies one catalogue into another, a page to a transaction.

It keeps no position: what is there already is merged by rules that change nothing the second
time. So an interrupted copy is resumed by running it again.
"""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from sqlalchemy import Connection, Row, bindparam, select, text, update

from infoant.catalogue.backfills import catch_up, pending_backfills, restart_backfill
from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.copying import copy_table
from infoant.catalogue.errors import WriteRefused
from infoant.catalogue.tables import (
    VIDEO,
    block,
    demand,
    page_record,
    page_state,
    search,
    torrent,
    torrent_file,
)
from infoant.core.sql.bulk import execute_among, insert_rows
from infoant.search.writing import Words, add_words, words_of
from infoant.sites.records.backfills import LINKS, PAGES, page_backfills
from infoant.torrents.reclassify import CLASSIFY
from infoant.torrents.releases import FILL_RELEASES
from infoant.torrents.storage.blocks import any_blocks, blocked_among, blocked_keywords
from infoant.torrents.storage.reads import page_of_ids
from infoant.torrents.storage.releases import add_releases, releases_of
from infoant.torrents.storage.rows import FileRecord, raw_names
from infoant.torrents.storage.stored import files_of, last_id, with_ids
from infoant.videos.copying import copy_videos

_PAGES_AT_ONCE = 3  # so that one is read while the server writes others
_COLUMNS = tuple(torrent.c.keys())
_MERGED = ("hits", "first_seen", "last_seen", "seeders", "leechers", "counted_at")
_ROWS, _WORDS = select(torrent).order_by(torrent.c.id), select(search)
_PRESENT = select(*torrent.c[("id", "infohash", *_MERGED)])
_IDS = select(torrent.c.infohash, torrent.c.id)
_MERGE = update(torrent).where(torrent.c.id == bindparam("of"))
_RESERVE_IDS = text(
    "SELECT setval(sequence, :last) FROM pg_get_serial_sequence(:table, 'id') AS sequence "
    "WHERE COALESCE(pg_sequence_last_value(CAST(sequence AS regclass)), 0) < :last"
)


class Copy:
    def __init__(self, source: Catalogue, target: Catalogue) -> None:
        self.counts: Counter[str] = Counter()
        self.notes: list[str] = []
        self._source, self._target = source, target
        self._unfinished = source.read(pending_backfills).keys()
        self._highest_kept_id = self._last_id = source.read(last_id)

    def run(self) -> Iterator[int]:
        """Yields the number of torrents gone through, after each page."""
        self.counts["blocks"] += copy_table(self._source, self._target, block, None, 500)
        self._reserve_ids()
        done = 0
        for counts in self._copy_pages():
            self.counts.update(counts)
            yield (done := done + counts.total())
        for name in self._unfinished & {CLASSIFY, FILL_RELEASES.name}:
            self._target.write(partial(restart_backfill, name=name))
        self._copy_pages_of_sites()
        self._copy_demand()
        self.counts["videos"], left_out = copy_videos(self._source, self._target)
        if left_out:
            self.notes.append(left_out)

    def _copy_pages_of_sites(self) -> None:
        """The records go first, since a page that is remembered is not read again."""
        source, target = self._source, self._target
        self.counts["pageRecords"] += copy_table(
            source, target, page_record, page_record.c.crawled_at, 200
        )
        self.counts["pagesRemembered"] += copy_table(
            source, target, page_state, page_state.c.read_at, 50
        )
        for name in {PAGES} | (self._unfinished & {LINKS}):
            target.write(partial(restart_backfill, name=name))
        secrets = source.known_secrets() if self._unfinished & {PAGES, LINKS} else ()
        catch_up(target, page_backfills(target, secrets))

    def _reserve_ids(self) -> None:
        """PostgreSQL alone does not move its sequence past an id that it is given."""
        if (dialect := self._target.database.engine.dialect).name != "postgresql":
            return
        name = dialect.identifier_preparer.format_table(torrent)
        values = {"table": name, "last": self._highest_kept_id}
        try:
            self._target.write(lambda db: db.execute(_RESERVE_IDS, values))
        except WriteRefused:
            self._highest_kept_id = 0
            self.notes.append("the torrents got new ids, since this login may not set the sequence")

    def _copy_pages(self) -> Iterator[Counter[str]]:
        # The last goes first, so that one whose id is taken does not get an id that others need.
        if last := self._source.read(partial(_page_after, self._last_id - 1))[:1]:
            yield self._copy_torrents(last)
        after_id, under_way = 0, deque[Future[Counter[str]]]()
        with ThreadPoolExecutor(_PAGES_AT_ONCE) as threads:
            while rows := self._source.read(partial(_page_after, after_id)):
                after_id = rows[-1].id
                rows = [row for row in rows if row.id != self._last_id]
                under_way.append(threads.submit(self._copy_torrents, rows))
                if len(under_way) == _PAGES_AT_ONCE:
                    yield under_way.popleft().result()
            yield from map(Future.result, under_way)

    def _copy_torrents(self, rows: Sequence[Row[Any]]) -> Counter[str]:
        present = self._target.read(partial(_present, rows))
        new_ids = [row.id for row in rows if row.infohash not in present]
        files, words = self._source.read(partial(_files_and_words, new_ids))
        releases = self._source.read(partial(releases_of, ids=new_ids))

        def write(connection: Connection) -> Counter[str]:
            present = _present(rows, connection)  # again, since a job may have stored some
            new = [row for row in rows if row.infohash not in present and row.id in words]
            allowed = _not_blocked(connection, new, files)
            ids = self._insert(connection, allowed)
            entries = [(ids[row.infohash], *file) for row in allowed for file in files[row.id]]
            insert_rows(connection, torrent_file, ("torrent_id", *FileRecord._fields), entries)
            videos = [row for row in allowed if row.category == VIDEO]
            add_releases(connection, {ids[row.infohash]: releases.get(row.id) for row in videos})
            add_words(connection, {ids[row.infohash]: words[row.id] for row in allowed})
            updated = _merge(connection, rows, present)
            return Counter(
                copied=len(allowed),
                updated=updated,
                unchanged=len(present) - updated,
                blocked=len(new) - len(allowed),
            )

        return self._target.write(write)

    def _insert(self, connection: Connection, rows: Sequence[Row[Any]]) -> dict[str, int]:
        """Each keeps its id if that is free, since the operator's own tables may refer to it."""
        taken = execute_among(connection, _IDS, torrent.c.id, [row.id for row in rows]).all()
        free = {row.id for row in rows if row.id <= self._highest_kept_id}
        free -= {row.id for row in taken}
        insert_rows(connection, torrent, _COLUMNS, [tuple(row) for row in rows if row.id in free])
        ids = {row.infohash: row.id for row in rows if row.id in free}
        if others := [row for row in rows if row.id not in free]:
            insert_rows(connection, torrent, _COLUMNS[1:], [row[1:] for row in others])
            hashes = [row.infohash for row in others]
            ids |= dict(execute_among(connection, _IDS, torrent.c.infohash, hashes).all())
        return ids

    def _copy_demand(self) -> None:
        """Either database may have a table of the master's under that name."""
        try:
            if self._source.read(lambda db: db.execute(select(demand).limit(1)).first()):
                self.counts["demand"] += copy_table(
                    self._source, self._target, demand, demand.c.total, 10
                )
        except WriteRefused as refusal:
            self.notes.append(f"demand was not copied: {refusal}")


def _page_after(after_id: int, connection: Connection) -> Sequence[Row[Any]]:
    return execute_among(connection, _ROWS, torrent.c.id, page_of_ids(connection, after_id)).all()


def _present(rows: Sequence[Row[Any]], connection: Connection) -> dict[str, Row[Any]]:
    found = execute_among(connection, _PRESENT, torrent.c.infohash, [row.infohash for row in rows])
    return {row.infohash: row for row in found}


def _files_and_words(
    ids: list[int], connection: Connection
) -> tuple[dict[int, list[FileRecord]], dict[int, Words]]:
    indexed = execute_among(connection, _WORDS, search.c.torrent_id, ids)
    words = {torrent_id: Words(*rest) for torrent_id, *rest in indexed}
    unindexed = with_ids(connection, [each for each in ids if each not in words])
    return files_of(connection, ids), words | {each.id: words_of(each) for each in unindexed}


def _not_blocked(
    connection: Connection, rows: list[Row[Any]], files: dict[int, list[FileRecord]]
) -> list[Row[Any]]:
    if not (rows and any_blocks(connection)):
        return rows
    hashes = {row: {row.infohash, row.infohash_v2_short or row.infohash} for row in rows}
    listed = blocked_among(connection, set().union(*hashes.values()))
    keywords = blocked_keywords(connection)
    return [
        row
        for row in rows
        if not (listed & hashes[row] or keywords.occur_in(raw_names(row.raw_name, files[row.id])))
    ]


def _merge(connection: Connection, rows: Sequence[Row[Any]], present: dict[str, Row[Any]]) -> int:
    changes = []
    for row in rows:
        if old := present.get(row.infohash):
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
            )
            if list(merged) != list(old)[2:]:
                changes.append(dict(zip(_MERGED, merged, strict=True), of=old.id))
    if changes:
        connection.execute(_MERGE, sorted(changes, key=lambda each: each["of"]))
    return len(changes)
