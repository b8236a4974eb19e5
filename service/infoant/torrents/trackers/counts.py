"""Which torrents to ask trackers about, and the counts of their swarms."""

from collections.abc import Collection, Mapping
from datetime import datetime
from itertools import chain, zip_longest
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, false, func, select, update

from infoant.catalogue.tables import torrent, utc_now
from infoant.core.sql.bulk import execute_among

IMPORTED = "import"  # stands for the tracker of a count that came with an import

# A private torrent's hash must reach no tracker but its own.
_PUBLIC = torrent.c.private == false()
_CANDIDATES = select(*torrent.c["id", "infohash", "hits"]).where(_PUBLIC)
_COUNTED = select(*torrent.c["id", "seeders", "leechers", "counted_by"]).where(
    torrent.c.seeders.is_not(None)
)
_SET = update(torrent).where(torrent.c.id == bindparam("of"))
_LARGEST = 2**31 - 1


class Counts(NamedTuple):
    """The size of a torrent's swarm."""

    seeders: int
    leechers: int
    tracker: str | None = None  # the name of the one that gave `seeders`


def counts_if_known(seeders: int, leechers: int, completed: int) -> Counts | None:
    """Returns a tracker's counts, or None for the zeros that it gives an unknown torrent."""
    return Counts(max(seeders, 0), max(leechers, 0)) if seeders or leechers or completed else None


def count_public(connection: Connection) -> int:
    return connection.execute(select(func.count()).where(_PUBLIC)).scalar_one()


def due_torrents(connection: Connection, before: datetime, most: int) -> dict[int, str]:
    """Returns up to `most` hashes, by id, of public torrents not counted since `before`.

    The most hit and the newest alternate.
    """
    at = torrent.c.counted_at
    newest = _CANDIDATES.where(at.is_(None)).order_by(torrent.c.id.desc())
    new = connection.execute(newest.limit(most)).all()
    stale = connection.execute(_CANDIDATES.where(at < before).order_by(at).limit(most)).all()
    # These are all that are due, so sorting them here spares the database a scan by hits.
    if len(new) < most and len(stale) < most:
        popular = sorted([*new, *stale], key=lambda row: (row.hits, row.id), reverse=True)
    else:
        by_hits = _CANDIDATES.order_by(torrent.c.hits.desc(), torrent.c.id.desc())
        popular = list(connection.execute(by_hits.where(at.is_(None) | (at < before)).limit(most)))
    in_turn = {row.id: row.infohash for row in chain(*zip_longest(popular, new)) if row}
    return dict(list(in_turn.items())[:most])


def stored_counts(connection: Connection, ids: Collection[int]) -> dict[int, Counts]:
    """Returns the counts of those torrents that have any, by id."""
    rows = execute_among(connection, _COUNTED, torrent.c.id, ids)
    return {row.id: Counts(row.seeders, row.leechers or 0, row.counted_by) for row in rows}


def write_counts(connection: Connection, by_id: Mapping[int, Counts | None]) -> None:
    """Stores the counts of torrents, by id, with the present time. None is for an unknown one."""
    now = utc_now()
    rows = [
        {
            "of": each,
            "seeders": counts and min(counts.seeders, _LARGEST),
            "leechers": counts and min(counts.leechers, _LARGEST),
            "counted_by": counts and counts.tracker,
            "counted_at": now,
        }
        for each, counts in sorted(by_id.items())
    ]
    connection.execute(_SET, rows)
