"""Stores an index's rows, a batch to a transaction.

It keeps no position. A row that is there already changes nothing, so an import can be run again.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial

from sqlalchemy import Connection, bindparam, false, or_, update

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.errors import WriteRefused
from infoant.catalogue.tables import MOMENT, torrent, utc_now
from infoant.core.errors import InfoantError
from infoant.jobs.work import Outcome
from infoant.torrents.imports.preparing import Prepared, prepared_batches
from infoant.torrents.imports.rows import BadRow, IndexRow
from infoant.torrents.reading import Reader, Skip
from infoant.torrents.storage.blocks import blocked_positions
from infoant.torrents.storage.inserting import (
    KnownTorrent,
    NewTorrent,
    find_known,
    insert_torrents,
    replace_metadata,
)
from infoant.torrents.storage.rows import History

# This bounds the memory. It must stay below 1,000, since SQL Server takes 2,100 parameters and a
# row may have two hashes.
_ROWS_IN_A_BATCH = 300
_FILES_IN_A_BATCH = 10_000
_COUNTS = ("seeders", "leechers", "counted_at", "counted_by")
_UNVERIFIED = update(torrent).where(torrent.c.id == bindparam("of"), torrent.c.verified == false())
# A count without a time replaces only another such count, which an earlier dump gave.
_RECOUNT = _UNVERIFIED.where(
    or_(torrent.c.counted_at.is_(None), torrent.c.counted_at < bindparam("at", type_=MOMENT))
)
_SEEN_LATER = _UNVERIFIED.where(torrent.c.last_seen < bindparam("at")).values(
    last_seen=bindparam("at")
)
_MORE_HITS = _UNVERIFIED.where(torrent.c.hits < bindparam("count")).values(hits=bindparam("count"))


class Importer:
    """Imports rows into one catalogue, and counts their outcomes."""

    def __init__(self, catalogue: Catalogue, reader: Reader) -> None:
        self.outcomes: Counter[str] = Counter()
        self.skips: Counter[str] = Counter()  # by cause
        self._catalogue = catalogue
        self._reader = reader
        self._began = utc_now()

    def run(
        self, rows: Iterable[IndexRow | BadRow], fail: Callable[[BadRow], None]
    ) -> Iterator[None]:
        """Imports the rows, and yields after each batch. `fail` gets those that give no torrent."""
        for batch in prepared_batches(_batches(rows, fail), self._reader, self._catalogue.settings):
            self._store(batch, fail)
            yield

    def _store(self, batch: Sequence[Prepared], fail: Callable[[BadRow], None]) -> None:
        for _, prepared in batch:
            if isinstance(prepared, Skip):
                self._count_skip(prepared.cause)
        self._write([(at, each) for at, each in batch if isinstance(each, NewTorrent)], fail)

    def _write(
        self, batch: Sequence[tuple[int, NewTorrent]], fail: Callable[[BadRow], None]
    ) -> None:
        """Writes a batch in one transaction, or in halves if the database refuses a row."""
        try:
            torrents = [each for _, each in batch]
            outcomes = self._catalogue.write(partial(_write_new, torrents, self._began))
        except WriteRefused as refusal:
            if len(batch) == 1:
                fail(BadRow(batch[0][0], str(refusal)))
                return
            self._write(batch[: len(batch) // 2], fail)
            self._write(batch[len(batch) // 2 :], fail)
            return
        for outcome in outcomes:
            if outcome == Outcome.SKIPPED:
                self._count_skip("blocked")
            else:
                self.outcomes[outcome] += 1

    def _count_skip(self, cause: str) -> None:
        self.outcomes[Outcome.SKIPPED] += 1
        self.skips[cause] += 1


def _batches(
    rows: Iterable[IndexRow | BadRow], fail: Callable[[BadRow], None]
) -> Iterator[list[IndexRow]]:
    batch: list[IndexRow] = []
    files = 0
    try:
        for row in rows:
            if isinstance(row, BadRow):
                fail(row)
                continue
            batch.append(row)
            files += len(row.files)
            if len(batch) == _ROWS_IN_A_BATCH or files >= _FILES_IN_A_BATCH:
                yield batch
                batch = []
                files = 0
    except InfoantError:
        yield batch  # The rows before the damage are good.
        raise
    yield batch


def _write_new(
    batch: Sequence[NewTorrent], began: datetime, connection: Connection
) -> list[Outcome]:
    """Stores the torrents that are new or better known, and returns each one's outcome."""
    records = [each.record for each in batch]
    known = find_known(connection, [each.infohash for each in records])
    blocked = blocked_positions(connection, [(each.infohash, each) for each in records])
    new: dict[str, NewTorrent] = {}
    better = {}
    histories = {}
    outcomes = []
    for position, each in enumerate(batch):
        record = each.record
        row = known.get(record.infohash)
        if position in blocked:
            outcomes.append(Outcome.SKIPPED)
        elif row and _says_more(each, row):
            better[row.id] = record, each.words
            outcomes.append(Outcome.STORED)
        elif row or record.infohash in new:
            outcomes.append(Outcome.KNOWN)
        else:
            new[record.infohash] = each
            outcomes.append(Outcome.STORED)
        if row and not row.verified:
            histories[row.id] = each.history
    _update_histories(connection, histories, began)
    replace_metadata(connection, better)
    insert_torrents(connection, list(new.values()))
    return outcomes


def _update_histories(connection: Connection, by_id: dict[int, History], began: datetime) -> None:
    """Gives unverified rows the newer counts, times and hits that an index has for them."""
    recounts = []
    sightings = []
    hits = []
    for torrent_id, history in sorted(by_id.items()):
        if history.counted_by:
            counts = {name: getattr(history, name) for name in _COUNTS}
            recounts.append(counts | {"of": torrent_id, "at": history.counted_at})
        if history.last_seen < began:  # Otherwise the index has given no time.
            sightings.append({"of": torrent_id, "at": history.last_seen})
        if history.hits:
            hits.append({"of": torrent_id, "count": history.hits})
    for statement, rows in ((_RECOUNT, recounts), (_SEEN_LATER, sightings), (_MORE_HITS, hits)):
        if rows:
            connection.execute(statement, rows)


def _says_more(new: NewTorrent, row: KnownTorrent) -> bool:
    """Returns whether a row should replace an unverified one: it is verified, or adds the files."""
    adds_files = bool(new.record.file_count and not row.file_count)
    return not row.verified and (new.record.verified or adds_files)
