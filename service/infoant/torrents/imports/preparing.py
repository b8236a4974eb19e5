"""Applies the rules to an index's rows, and makes their words for the search index.

That is most of an import's work, so in a long one a second process takes a share.
"""

import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from datetime import datetime
from itertools import islice

from infoant.catalogue.tables import VIDEO, join_labels, split_labels, utc_at
from infoant.core.errors import InfoantError
from infoant.core.settings import Settings
from infoant.core.stages import Staged, run_together
from infoant.search.writing import words_of
from infoant.torrents.imports.rows import IndexRow
from infoant.torrents.metadata.parsing import Metadata, is_padding_path
from infoant.torrents.reading import Reader, Skip, skip_for
from infoant.torrents.rules import load_rules
from infoant.torrents.rules.ruleset import are_too_few
from infoant.torrents.storage.inserting import NewTorrent
from infoant.torrents.storage.rows import History
from infoant.torrents.trackers.counts import IMPORTED

Prepared = tuple[int, NewTorrent | Skip]  # with the number of its row

_BATCHES_ALONE = 10  # A second process would take longer to start than these do.
_BATCHES_AHEAD = 3  # that it is given, so that it never waits

_helpers_reader: Reader  # exists only in the second process


def prepared_batches(
    batches: Iterator[list[IndexRow]], reader: Reader, settings: Settings
) -> Iterator[list[Prepared]]:
    """Yields what to store for each batch, in their order."""
    for batch in islice(batches, _BATCHES_ALONE):
        yield _prepare(reader, batch)
    waiting = deque[Future[list[Prepared]]]()
    spawning = multiprocessing.get_context("spawn")  # A fork would copy our threads' locks.
    with ProcessPoolExecutor(1, spawning, _start_helper, (settings,)) as helper:
        try:
            for batch in batches:
                if sum(not each.done() for each in waiting) < _BATCHES_AHEAD:
                    waiting.append(helper.submit(_prepare_in_helper, batch))
                else:
                    waiting.append(Future())
                    waiting[-1].set_result(_prepare(reader, batch))
                # Only one is stored at a time, or the second process would run out meanwhile.
                if waiting[0].done() or len(waiting) > 2 * _BATCHES_AHEAD:
                    yield waiting.popleft().result()
        except InfoantError:
            yield from map(Future.result, waiting)  # The rows before the source's fault are good.
            raise
        yield from map(Future.result, waiting)


def _start_helper(settings: Settings) -> None:
    global _helpers_reader
    _helpers_reader = Reader(load_rules(settings.rules), settings)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The command itself answers Ctrl-C.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _prepare_in_helper(rows: list[IndexRow]) -> list[Prepared]:
    return _prepare(_helpers_reader, rows)


def _prepare(reader: Reader, rows: Sequence[IndexRow]) -> list[Prepared]:
    """Returns what to store of each row, or why it is skipped."""
    now = time.time()
    prepared = run_together(_prepared(reader, row, now) for row in rows)
    return [(row.number, each) for row, each in zip(rows, prepared, strict=True)]


def _prepared(reader: Reader, row: IndexRow, now: float) -> Staged[NewTorrent | Skip]:
    files = row.files
    total_size = row.total_size
    padding = [] if row.is_our_export else [file for file in files if is_padding_path(file[1])]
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
    record = yield from reader.record_of(metadata, files, row.file_count - len(padding), row.source)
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
    words = yield from words_of(record)
    return NewTorrent(record, words, _history_of(row, now))


def _history_of(row: IndexRow, now: float) -> History:
    def moment(seconds: float) -> datetime:
        return utc_at(min(seconds, now))

    first_seen = moment(row.first_seen or now)
    last_seen = max(moment(row.last_seen), first_seen) if row.last_seen else first_seen
    # Our export has a time without a count for a torrent that no tracker knew.
    is_counted = row.seeders is not None or row.is_our_export
    counted_at = moment(row.counted_at) if row.counted_at and is_counted else None
    if row.seeders is None:
        return History(row.hits, first_seen, last_seen, counted_at=counted_at)
    return History(row.hits, first_seen, last_seen, row.seeders, row.leechers, counted_at, IMPORTED)
