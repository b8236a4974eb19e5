"""The one way in which torrents enter a catalogue, on every database."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from datetime import date, datetime
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select, update

from infoant.catalogue.tables import VIDEO, torrent, utc_now
from infoant.core.sql.bulk import execute_among, insert_rows
from infoant.search.writing import Words, add_words, words_of
from infoant.torrents.storage.blocks import any_blocks, blocked_among, blocked_keywords
from infoant.torrents.storage.demand import DemandKey, add_demand
from infoant.torrents.storage.files import add_files
from infoant.torrents.storage.hits import (
    HitRules,
    claim_hits_of_later_tries,
    note_stored_by_later_try,
)
from infoant.torrents.storage.receipts import Receipts, WriteResult
from infoant.torrents.storage.releases import add_releases
from infoant.torrents.storage.rows import TorrentRecord, raw_names

_GIVEN = tuple(each.name for each in fields(TorrentRecord) if each.name in torrent.c)
_DERIVED = ("infohash_v2_short", "hits", "first_seen", "last_seen")
_HASH_COLUMNS = (torrent.c.infohash, torrent.c.infohash_v2_short)
_as_given = attrgetter(*_GIVEN)
_ANY = select(torrent.c.id).limit(1)
_FIND = select(*torrent.c["id", "infohash", "infohash_v2", "category", "first_seen"])
_IDS = select(torrent.c.infohash, torrent.c.id)
_LOCK = select(torrent.c.id).order_by(torrent.c.id).with_for_update(key_share=True)
_HIT = update(torrent).values(hits=torrent.c.hits + 1, last_seen=bindparam("now"))
_BACKDATE = (
    update(torrent)
    .where(torrent.c.id == bindparam("of"), torrent.c.first_seen > bindparam("seen"))
    .values(first_seen=bindparam("seen"))
)


class Entry(NamedTuple):
    """One item of a job. Without a record, it only asks whether the hash is known."""

    chunk: int
    position: int
    infohash: str
    record: TorrentRecord | None = None
    words: Words | None = None
    seen: datetime | None = None  # by a log's own clock
    demand: Mapping[tuple[date, str], int] | None = None  # sightings, by day and country

    @classmethod
    def of(cls, chunk: int, position: int, infohash: str, record: TorrentRecord | None) -> "Entry":
        """Makes an entry. The index words are computed here, to keep the transaction short."""
        return cls(chunk, position, infohash, record, words_of(record) if record else None)


class _KnownTorrent(NamedTuple):
    """What a write needs to know of a torrent that is in the catalogue."""

    id: int
    infohash: str
    infohash_v2: str | None
    category: str | None
    first_seen: datetime


def any_known(connection: Connection, hashes: Collection[str]) -> bool:
    """Whether any of them is catalogued or blocked."""
    short = [each[:40] for each in hashes]
    lookups = (execute_among(connection, _ANY, key, short).first() for key in _HASH_COLUMNS)
    return any(lookups) or bool(blocked_among(connection, short))


def write_entries(
    connection: Connection, job: str, entries: Sequence[Entry], rules: HitRules
) -> list[WriteResult | None]:
    """Counts a hit for each known torrent, and stores each new one that has a record.

    None stands for an unknown hash without a record. Writing an entry twice changes nothing.
    An entry may cost three of SQL Server's 2,100 parameters, so give no more than 600.
    """
    receipts = Receipts(connection, job)
    receipts.load({str(entry.chunk) for entry in entries})
    rows = _find(connection, {_key(entry) for entry in entries})
    # A v2 torrent has several hashes, and with `aliases` any torrent may have several names.
    # A job that uses them all is still one hit.
    records = [entry.record for entry in entries if entry.record]
    candidates: list[_KnownTorrent | TorrentRecord] = [*rows.values(), *records]
    receipts.load({each.infohash for each in candidates if rules.aliases or each.infohash_v2})

    blocked = _blocked(connection, entries)
    hits: dict[str, int] = {}  # ids, by infohash
    new: dict[str, Entry] = {}
    seen: dict[str, datetime] = {}  # the earliest, by infohash
    demand: Counter[DemandKey] = Counter()

    def write_one(entry: Entry) -> WriteResult | None:
        mark = receipts.get(str(entry.chunk), entry.position)
        if mark:
            return WriteResult(mark)
        if str(entry.chunk) in receipts.closed:
            return WriteResult.TAKEN_OVER
        if (entry.chunk, entry.position) in blocked:
            return WriteResult.BLOCKED
        row = rows.get(_key(entry))
        subject = row or entry.record
        if not subject:
            return None
        counted = subject.infohash in new or receipts.get(subject.infohash)
        if row and row.infohash in rules.counted:
            written = WriteResult.REPEATED
        else:
            written = WriteResult.KNOWN if row or subject.infohash in new else WriteResult.STORED
        if row and written == WriteResult.KNOWN and not counted:
            hits[row.infohash] = row.id
        elif entry.record and not row:
            new.setdefault(subject.infohash, entry)
        if (rules.aliases or subject.infohash_v2) and not counted:
            receipts.put(subject.infohash, 0, written)
        receipts.put(str(entry.chunk), entry.position, written)
        if entry.seen:
            seen[subject.infohash] = min(entry.seen, seen.get(subject.infohash, entry.seen))
        if entry.demand and written != WriteResult.REPEATED:
            for (day, country), total in entry.demand.items():
                demand[day, country, subject.category or "other"] += total
        return written

    outcomes = [write_one(entry) for entry in entries]
    if rules.is_later_try:
        note_stored_by_later_try(connection, new)
    if rules.keeps_trying_since:
        for infohash in claim_hits_of_later_tries(connection, hits, rules.keeps_trying_since):
            del hits[infohash]
    # Keys are taken in order, so that jobs which overlap wait for each other and do not deadlock.
    _count_hits(connection, sorted(hits.values()) if rules.adds_hits else [])
    _backdate(connection, [(rows[each], seen[each]) for each in seen if each in rows])
    _insert(connection, [new[infohash] for infohash in sorted(new)], seen)
    add_demand(connection, demand)
    receipts.save()
    return outcomes


def _blocked(connection: Connection, entries: Sequence[Entry]) -> set[tuple[int, int]]:
    """The positions of the entries that have a blocked hash or keyword."""

    def hashes(entry: Entry) -> set[str]:
        others = (entry.record.infohash, entry.record.infohash_v2) if entry.record else ()
        return {each[:40] for each in (entry.infohash, *others) if each}

    def has_keyword(record: TorrentRecord | None) -> bool:
        if not record:
            return False
        return keywords.occur_in(raw_names(record.raw_name, record.files, record.adverts))

    if not any_blocks(connection):
        return set()
    listed = blocked_among(connection, set().union(*map(hashes, entries)))
    keywords = blocked_keywords(connection)
    return {
        (entry.chunk, entry.position)
        for entry in entries
        if (listed and listed & hashes(entry)) or has_keyword(entry.record)
    }


def _key(entry: Entry) -> str:
    return entry.record.infohash if entry.record else entry.infohash


def _find(connection: Connection, hashes: Collection[str]) -> dict[str, _KnownTorrent]:
    """The catalogued torrents among `hashes`, under each of their hashes."""
    missing = {infohash[:40] for infohash in hashes}
    rows: dict[str, _KnownTorrent] = {}
    for key in _HASH_COLUMNS:
        found = execute_among(connection, _FIND, key, sorted(missing)).all()
        for row in map(_KnownTorrent._make, found):
            rows[row.infohash] = row
            if row.infohash_v2:
                rows[row.infohash_v2] = rows[row.infohash_v2[:40]] = row
        missing = missing - rows.keys()
        if not missing:
            break
    return rows


def _count_hits(connection: Connection, ids: list[int]) -> None:
    if not ids:
        return
    if connection.dialect.name == "postgresql":  # its UPDATE locks rows in no set order
        execute_among(connection, _LOCK, torrent.c.id, ids)
    execute_among(connection, _HIT, torrent.c.id, ids, now=utc_now())


def _backdate(connection: Connection, sightings: Sequence[tuple[_KnownTorrent, datetime]]) -> None:
    earlier = sorted((row.id, seen) for row, seen in sightings if seen < row.first_seen)
    if earlier:
        connection.execute(_BACKDATE, [{"of": each, "seen": seen} for each, seen in earlier])


def _insert(connection: Connection, entries: list[Entry], seen: Mapping[str, datetime]) -> None:
    """Inserts new torrents with their files, release fields and words."""
    records = [entry.record for entry in entries if entry.record]
    if not records:
        return
    now = utc_now()
    rows = [
        (
            *_as_given(each),
            each.infohash_v2 and each.infohash_v2[:40],
            1,
            min(seen.get(each.infohash, now), now),
            now,
        )
        for each in records
    ]
    insert_rows(connection, torrent, (*_GIVEN, *_DERIVED), rows)
    hashes = [record.infohash for record in records]
    ids = dict(execute_among(connection, _IDS, torrent.c.infohash, hashes).all())
    add_files(connection, {ids[record.infohash]: record for record in records})
    videos = {ids[each.infohash]: each.release for each in records if each.category == VIDEO}
    add_releases(connection, videos)
    add_words(connection, {ids[_key(entry)]: entry.words for entry in entries if entry.words})
