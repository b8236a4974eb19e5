"""Reads torrents back from a catalogue."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, func, or_, select

from infoant.catalogue.tables import torrent, torrent_file

_PUBLIC_COLUMNS = [column for column in torrent.c if column is not torrent.c.infohash_v2_short]


def torrent_id(connection: Connection, infohash: str) -> int | None:
    """Finds a torrent by any of its hashes."""
    short = infohash[:40]
    row = connection.execute(
        select(torrent.c.id, torrent.c.infohash_v2).where(
            or_(torrent.c.infohash == short, torrent.c.infohash_v2_short == short)
        )
    ).first()
    return row.id if row and infohash in (short, row.infohash_v2) else None


def read_torrents(connection: Connection, ids: Sequence[int]) -> list[dict[str, Any]]:
    """The torrents' rows, in the order of the ids."""
    rows = connection.execute(select(*_PUBLIC_COLUMNS).where(torrent.c.id.in_(ids))).mappings()
    by_id = {row["id"]: dict(row) for row in rows}
    return [by_id[each] for each in ids if each in by_id]


def read_torrent(connection: Connection, infohash: str) -> dict[str, Any] | None:
    """A torrent's row, with its `files`."""
    found = torrent_id(connection, infohash)
    for row in read_torrents(connection, [found] if found else []):
        files = connection.execute(
            select(*torrent_file.c["position", "raw_path", "path", "size"])
            .where(torrent_file.c.torrent_id == found)
            .order_by(torrent_file.c.position)
        )
        return row | {"files": [dict(file) for file in files.mappings()]}
    return None


def count_kinds(connection: Connection) -> dict[str, Counter[str]]:
    """Torrents by category and by language. This reads the whole table."""
    kinds = torrent.c.category, torrent.c.language
    counts: dict[str, Counter[str]] = {"category": Counter(), "language": Counter()}
    query = select(*kinds, func.count()).group_by(*kinds)
    for category, language, count in connection.execute(query):
        counts["category"][category or "other"] += count
        counts["language"][language or "other"] += count
    return counts
