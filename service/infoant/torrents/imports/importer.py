"""Applies the rules to an index's rows, and stores them a batch to a transaction.

It keeps no position. A row that is there already changes nothing, so an import can be run again.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial

from sqlalchemy import Connection, bindparam, false, or_, update

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.errors import WriteRefused
from infoant.catalogue.tables import VIDEO, join_labels, split_labels, torrent, utc_at
from infoant.core.errors import InfoantError
from infoant.jobs.work import Outcome
from infoant.search.writing import words_of
from infoant.torrents.imports.rows import BadRow, IndexRow
from infoant.torrents.metadata.parsing import Metadata, is_padding_path
from infoant.torrents.reading import Reader, Skip, skip_for
from infoant.torrents.rules.ruleset import are_too_few
from infoant.torrents.storage.blocks import blocked_positions
from infoant.torrents.storage.inserting import (
    KnownTorrent,
    NewTorrent,
    find_known,
    insert_torrents,
    replace_metadata,
)
from infoant.torrents.storage.rows import History
from infoant.torrents.trackers.counts import IMPORTED

_ROWS_IN_A_BATCH = 1000  # SQL Server takes 2,100 parameters, and a row may have two hashes.
_FILES_IN_A_BATCH = 20_000
_COUNTS = ("seeders", "leechers", "counted_at", "counted_by")
_RECOUNT = update(torrent).where(
    torrent.c.id == bindparam("of"),
    torrent.c.verified == false(),
    or_(torrent.c.counted_at.is_(None), torrent.c.counted_at < bindparam("at")),
)

Prepared = tuple[int, NewTorrent | Skip]  # with the number of its row


class Importer:
    """Imports rows into one catalogue, and counts their outcomes."""

    def __init__(self, catalogue: Catalogue, reader: Reader) -> None:
        self.outcomes: Counter[str] = Counter()
        self.skips: Counter[str] = Counter()  # by cause
        self._catalogue = catalogue
        self._reader = reader

    def run(
        self, rows: Iterable[IndexRow | BadRow], fail: Callable[[BadRow], None]
    ) -> Iterator[None]:
        """Imports the rows, and yields after each batch. `fail` gets those that give no torrent."""
        for batch in _batches(rows, fail):
            self._store(prepare(self._reader, batch), fail)
            yield

    def _store(self, batch: Sequence[Prepared], fail: Callable[[BadRow], None]) -> None:
        for _, skip in batch:
            if isinstance(skip, Skip):
                self._count_skip(skip.cause)
        self._write([(at, each) for at, each in batch if isinstance(each, NewTorrent)], fail)

    def _write(
        self, batch: Sequence[tuple[int, NewTorrent]], fail: Callable[[BadRow], None]
    ) -> None:
        """Writes a batch in one transaction, or in halves if the database refuses a row."""
        try:
            outcomes = self._catalogue.write(partial(_write_new, [each for _, each in batch]))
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


def prepare(reader: Reader, rows: Iterable[IndexRow]) -> list[Prepared]:
    """Returns what to store of each row, or why it is skipped."""
    now = time.time()
    return [(row.number, _prepared(reader, row, now)) for row in rows]


def _prepared(reader: Reader, row: IndexRow, now: float) -> NewTorrent | Skip:
    files = row.files
    total_size = row.total_size
    padding = [file for file in files if is_padding_path(file[1])] if row.category is None else ()
    if padding:
        content = (file for file in files if not is_padding_path(file[1]))
        files = [(at, path, size) for at, (_, path, size) in enumerate(content)]
        total_size = max(total_size - sum(size for _, _, size in padding), 0)
    metadata = Metadata(
        infohash=row.infohash,
        infohash_v2=row.infohash_v2,
        name=row.name,
        files=[],
        total_size=total_size,
        private=row.private,
        undecodable=False,
    )
    record = reader.record_of(metadata, files, row.file_count - len(padding), row.source)
    if isinstance(record, Skip):
        return record
    if row.category and len(files) < row.file_count:
        # The exporting catalogue saw all the files, so its judgement stands.
        known = [each for each in row.labels if each in reader.rules.labels]
        label = reader.rules.skipping(known)
        if label:
            return skip_for(label)
        record.labels = join_labels([*split_labels(record.labels), *known])
        if are_too_few(files, total_size):
            record.category = row.category
            record.subcategory = row.subcategory
    record.release = (record.release or row.release) if record.category == VIDEO else None
    record.verified = row.verified
    return NewTorrent(record, words_of(record), _history_of(row, now))


def _history_of(row: IndexRow, now: float) -> History:
    def moment(seconds: float) -> datetime:
        return utc_at(min(seconds, now))

    first_seen = moment(row.first_seen or now)
    last_seen = max(moment(row.last_seen), first_seen) if row.last_seen else first_seen
    is_counted = row.seeders is not None or row.category is not None
    counted_at = moment(row.counted_at) if row.counted_at and is_counted else None
    if row.seeders is None:
        return History(row.hits, first_seen, last_seen, counted_at=counted_at)
    return History(row.hits, first_seen, last_seen, row.seeders, row.leechers, counted_at, IMPORTED)


def _write_new(batch: Sequence[NewTorrent], connection: Connection) -> list[Outcome]:
    """Stores the torrents that are new or better known, and returns each one's outcome."""
    records = [each.record for each in batch]
    known = find_known(connection, [each.infohash for each in records])
    blocked = blocked_positions(connection, [(each.infohash, each) for each in records])
    new: dict[str, NewTorrent] = {}
    better = {}
    recounts = []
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
        if row and not row.verified and each.history.counted_by and each.history.counted_at:
            counts = {name: getattr(each.history, name) for name in _COUNTS}
            recounts.append(counts | {"of": row.id, "at": each.history.counted_at})
    replace_metadata(connection, better)
    if recounts:
        connection.execute(_RECOUNT, recounts)
    insert_torrents(connection, list(new.values()))
    return outcomes


def _says_more(new: NewTorrent, row: KnownTorrent) -> bool:
    """Returns whether a row should replace an unverified one: it is verified, or adds the files."""
    adds_files = bool(new.record.file_count and not row.file_count)
    return not row.verified and (new.record.verified or adds_files)
