"""Reads torrents back from a catalogue."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, or_, select

from infoant.catalogue.tables import VIDEO, split_labels, torrent
from infoant.core.sql.bulk import execute_among
from infoant.torrents.storage.files import files_of
from infoant.torrents.storage.releases import releases_of

PUBLIC_COLUMNS = [
    each for each in torrent.c if each.name not in ("infohash_v2_short", "counted_by")
]
_ROWS = select(*PUBLIC_COLUMNS)
_PAGE_TORRENTS, _PAGE_FILES = 1000, 20_000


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
    rows = execute_among(connection, _ROWS, torrent.c.id, ids).mappings()
    by_id = {row["id"]: dict(row, labels=split_labels(row["labels"]), release=None) for row in rows}
    videos = [each for each, row in by_id.items() if row["category"] == VIDEO]
    for each, release in releases_of(connection, videos).items():
        by_id[each]["release"] = release._asdict()
    return [by_id[each] for each in ids if each in by_id]


def read_torrent(connection: Connection, infohash: str) -> dict[str, Any] | None:
    """A torrent's row, with its `files`."""
    found = torrent_id(connection, infohash)
    rows = read_torrents(connection, [found] if found else [])
    return with_files(connection, rows)[0] if rows else None


def with_files(connection: Connection, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    files = files_of(connection, [row["id"] for row in rows])
    return [row | {"files": [file._asdict() for file in files[row["id"]]]} for row in rows]


def page_of_ids(connection: Connection, after_id: int, *chosen: ColumnElement[bool]) -> list[int]:
    """The next torrents' ids: so few that they fit in memory with their files."""
    query = select(torrent.c.id, torrent.c.file_count).where(torrent.c.id > after_id, *chosen)
    rows = connection.execute(query.order_by(torrent.c.id).limit(_PAGE_TORRENTS)).all()
    files_before = accumulate((row.file_count for row in rows), initial=0)
    return [row.id for row, files in zip(rows, files_before, strict=False) if files < _PAGE_FILES]


def count_torrents(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(torrent)).scalar_one()


def count_kinds(connection: Connection) -> dict[str, Counter[str]]:
    """Torrents by category and by language. This reads the whole table."""
    kinds = torrent.c.category, torrent.c.language
    counts: dict[str, Counter[str]] = {"category": Counter(), "language": Counter()}
    query = select(*kinds, func.count()).group_by(*kinds)
    for category, language, count in connection.execute(query):
        counts["category"][category or "other"] += count
        counts["language"][language or "other"] += count
    return counts
