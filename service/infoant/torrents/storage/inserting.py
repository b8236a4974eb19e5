"""Writes torrents' rows with all that belongs to them: files, release fields and words."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, select, update

from infoant.catalogue.tables import VIDEO, search, torrent
from infoant.core.sql.bulk import execute_among, insert_rows
from infoant.search.writing import Words, add_words
from infoant.torrents.storage.files import add_files, replace_files
from infoant.torrents.storage.releases import add_releases, drop_releases
from infoant.torrents.storage.rows import History, TorrentRecord

HASH_COLUMNS = (torrent.c.infohash, torrent.c.infohash_v2_short)

_OF_RECORD = tuple(each.name for each in fields(TorrentRecord) if each.name in torrent.c)
_METADATA = (*_OF_RECORD, "infohash_v2_short")
_values_of = attrgetter(*_OF_RECORD)
_IDS = select(torrent.c.infohash, torrent.c.id)
_CHANGE = update(torrent).where(torrent.c.id == bindparam("of"))
_DELETE_WORDS = delete(search)


class KnownTorrent(NamedTuple):
    """What a write needs to know of a torrent that is in the catalogue."""

    id: int
    infohash: str
    infohash_v2: str | None
    category: str | None
    first_seen: datetime
    verified: bool
    file_count: int


_FIND = select(*torrent.c[KnownTorrent._fields])


class NewTorrent(NamedTuple):
    """All that is stored of a torrent."""

    record: TorrentRecord
    words: Words
    history: History


def find_known(connection: Connection, hashes: Collection[str]) -> dict[str, KnownTorrent]:
    """The catalogued torrents among `hashes`, under each of their hashes."""
    missing = {infohash[:40] for infohash in hashes}
    rows: dict[str, KnownTorrent] = {}
    for key in HASH_COLUMNS:
        found = execute_among(connection, _FIND, key, sorted(missing)).all()
        for row in map(KnownTorrent._make, found):
            rows[row.infohash] = row
            if row.infohash_v2:
                rows[row.infohash_v2] = rows[row.infohash_v2[:40]] = row
        missing = missing - rows.keys()
        if not missing:
            break
    return rows


def insert_torrents(connection: Connection, new: Sequence[NewTorrent]) -> None:
    """Inserts torrents, which get their ids in this order."""
    if not new:
        return
    rows = [(*_metadata_of(each.record), *each.history) for each in new]
    insert_rows(connection, torrent, (*_METADATA, *History._fields), rows)
    hashes = [each.record.infohash for each in new]
    ids = dict(execute_among(connection, _IDS, torrent.c.infohash, hashes).all())
    records = {ids[each.record.infohash]: each.record for each in new}
    add_files(connection, records)
    _add_derived(connection, records, {ids[each.record.infohash]: each.words for each in new})


def replace_metadata(
    connection: Connection, by_id: Mapping[int, tuple[TorrentRecord, Words]]
) -> None:
    """Gives stored torrents other metadata. Their ids, hits, times and counts stay."""
    if not by_id:
        return
    records = {each: by_id[each][0] for each in sorted(by_id)}
    rows = [
        dict(zip(_METADATA, _metadata_of(record), strict=True), of=torrent_id)
        for torrent_id, record in records.items()
    ]
    connection.execute(_CHANGE, rows)
    replace_files(connection, records)
    drop_releases(connection, records)
    execute_among(connection, _DELETE_WORDS, search.c.torrent_id, records)
    _add_derived(connection, records, {each: by_id[each][1] for each in by_id})


def _metadata_of(record: TorrentRecord) -> tuple[object, ...]:
    return *_values_of(record), record.infohash_v2 and record.infohash_v2[:40]


def _add_derived(
    connection: Connection, records: Mapping[int, TorrentRecord], words: dict[int, Words]
) -> None:
    videos = {each: record.release for each, record in records.items() if record.category == VIDEO}
    add_releases(connection, videos)
    add_words(connection, words)
