"""Writes a job's items to a catalogue: each new torrent, and a hit for each known one."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import date, datetime
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select, update

from infoant.catalogue.tables import torrent, utc_now
from infoant.core.sql.bulk import execute_among
from infoant.search.writing import Words
from infoant.torrents.storage.blocks import blocked_among, blocked_positions
from infoant.torrents.storage.demand import DemandKey, add_demand
from infoant.torrents.storage.hits import (
    HitRules,
    claim_hits_of_later_tries,
    note_stored_by_later_try,
)
from infoant.torrents.storage.inserting import (
    HASH_COLUMNS,
    KnownTorrent,
    NewTorrent,
    find_known,
    insert_torrents,
    replace_metadata,
)
from infoant.torrents.storage.receipts import Receipts, WriteResult
from infoant.torrents.storage.rows import History, TorrentRecord

_ANY = select(torrent.c.id).limit(1)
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
    words: Words | None = None  # the record's, made beforehand to keep the transaction short
    seen: datetime | None = None  # by a log's own clock
    demand: Mapping[tuple[date, str], int] | None = None  # sightings, by day and country
    is_missed: bool = False  # No source has it, so an unverified row must do.


def any_known(connection: Connection, hashes: Collection[str]) -> bool:
    """Whether any of them is catalogued or blocked."""
    short = [each[:40] for each in hashes]
    lookups = (execute_among(connection, _ANY, key, short).first() for key in HASH_COLUMNS)
    return any(lookups) or bool(blocked_among(connection, short))


def write_entries(
    connection: Connection, job: str, entries: Sequence[Entry], rules: HitRules
) -> list[WriteResult | None]:
    """Counts a hit for each known torrent, and stores each new one that has a record.

    A record replaces a row that is not verified.
    None stands for an unknown hash without a record. Writing an entry twice changes nothing.
    An entry may cost three of SQL Server's 2,100 parameters, so give no more than 600.
    """
    receipts = Receipts(connection, job)
    receipts.load({str(entry.chunk) for entry in entries})
    asked = {entry.infohash for entry in entries}
    rows = find_known(connection, asked | {_key(entry) for entry in entries})
    # A v2 torrent has several hashes, and with `aliases` any torrent may have several names.
    # A job that uses them all is still one hit.
    records = [entry.record for entry in entries if entry.record]
    candidates: list[KnownTorrent | TorrentRecord] = [*rows.values(), *records]
    receipts.load({each.infohash for each in candidates if rules.aliases or each.infohash_v2})

    blocked = _blocked(connection, entries)
    hits: dict[str, int] = {}  # ids, by infohash
    new: dict[str, Entry] = {}
    verified: dict[int, tuple[TorrentRecord, Words]] = {}  # by the id of the row to replace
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
        row = _row_of(entry, rows)
        subject = row or entry.record
        if not subject:
            return None
        if row and not (row.verified or entry.record or entry.is_missed):
            return WriteResult.UNVERIFIED
        counted = subject.infohash in new or receipts.get(subject.infohash)
        if row and row.infohash in rules.counted:
            written = WriteResult.REPEATED
        else:
            written = WriteResult.KNOWN if row or subject.infohash in new else WriteResult.STORED
        if row and written == WriteResult.KNOWN and not counted:
            hits[row.infohash] = row.id
        elif entry.record and not row:
            new.setdefault(subject.infohash, entry)
        if row and entry.record and entry.words and not (row.verified or row.id in verified):
            verified[row.id] = entry.record, entry.words
            written = WriteResult.STORED
        # What adds neither a row nor a count is harmless to write again, and needs no receipt.
        if rules.adds_hits or entry.demand or written == WriteResult.STORED:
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
    replace_metadata(connection, verified)
    now = utc_now()
    insert_torrents(connection, [_as_new(new[each], seen.get(each), now) for each in sorted(new)])
    add_demand(connection, demand)
    receipts.save()
    return outcomes


def _blocked(connection: Connection, entries: Sequence[Entry]) -> set[tuple[int, int]]:
    """The positions of the entries that have a blocked hash or keyword."""
    blocked = blocked_positions(connection, [(each.infohash, each.record) for each in entries])
    return {(entries[at].chunk, entries[at].position) for at in blocked}


def _key(entry: Entry) -> str:
    return entry.record.infohash if entry.record else entry.infohash


def _row_of(entry: Entry, rows: Mapping[str, KnownTorrent]) -> KnownTorrent | None:
    """Returns the entry's row among the known ones, if it has one."""
    if _key(entry) in rows:
        return rows[_key(entry)]
    # An imported v2 or hybrid torrent may be known only by the first 40 digits of its v2 hash.
    row = rows.get(entry.infohash[:40])
    return row if row and not row.verified and not row.infohash_v2 else None


def _count_hits(connection: Connection, ids: list[int]) -> None:
    if not ids:
        return
    if connection.dialect.name == "postgresql":  # its UPDATE locks rows in no set order
        execute_among(connection, _LOCK, torrent.c.id, ids)
    execute_among(connection, _HIT, torrent.c.id, ids, now=utc_now())


def _backdate(connection: Connection, sightings: Sequence[tuple[KnownTorrent, datetime]]) -> None:
    earlier = sorted((row.id, seen) for row, seen in sightings if seen < row.first_seen)
    if earlier:
        connection.execute(_BACKDATE, [{"of": each, "seen": seen} for each, seen in earlier])


def _as_new(entry: Entry, seen: datetime | None, now: datetime) -> NewTorrent:
    assert entry.record
    assert entry.words
    return NewTorrent(entry.record, entry.words, History(1, min(seen or now, now), now))
