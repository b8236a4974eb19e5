"""Reads stored torrents a page at a time, and changes or deletes them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, select, update

from infoant.catalogue.backfills import Backfill, PageDone, Position
from infoant.catalogue.tables import VIDEO, torrent, torrent_file
from infoant.core.sql.bulk import execute_among
from infoant.torrents.storage.releases import releases_of
from infoant.torrents.storage.rows import FileRecord, Release

PAGE = 250

_FILES = select(torrent_file).order_by(*torrent_file.primary_key)


@dataclass(frozen=True, slots=True)
class StoredTorrent:
    """A catalogued torrent, with what the rules and the index need of it."""

    id: int
    infohash: str
    infohash_v2: str | None
    raw_name: str
    name: str
    category: str | None
    language: str | None
    total_size: int
    file_count: int
    files: list[FileRecord]
    release: Release | None


_COLUMNS = torrent.c[
    "id",
    "infohash",
    "infohash_v2",
    "raw_name",
    "name",
    "category",
    "language",
    "total_size",
    "file_count",
]


def last_id(connection: Connection) -> int:
    return connection.scalar(select(func.max(torrent.c.id))) or 0


def page_after(connection: Connection, after_id: int) -> list[StoredTorrent]:
    return _load(connection, torrent.c.id > after_id, PAGE)


def with_ids(connection: Connection, ids: Collection[int]) -> list[StoredTorrent]:
    return _load(connection, torrent.c.id.in_(ids), None) if ids else []


def with_hashes(connection: Connection, hashes: Collection[str]) -> list[StoredTorrent]:
    short = [each[:40] for each in hashes]
    has_one = torrent.c.infohash.in_(short) | torrent.c.infohash_v2_short.in_(short)
    return _load(connection, has_one, None)


def files_of(connection: Connection, ids: Collection[int]) -> defaultdict[int, list[FileRecord]]:
    files: defaultdict[int, list[FileRecord]] = defaultdict(list)
    if ids:
        rows = execute_among(connection, _FILES, torrent_file.c.torrent_id, ids).all()
        for torrent_id, position, raw_path, path, size in rows:
            files[torrent_id].append(FileRecord(position, raw_path, path, size))
    return files


def revise(connection: Connection, changes: Sequence[tuple[StoredTorrent, StoredTorrent]]) -> None:
    """Writes changed names, categories and files.

    Each change is a torrent before and after. Files can be renamed or dropped, but not added.
    """
    headings = []
    renamed = []
    dropped = []
    for old, new in changes:
        headings.append(
            {"of": new.id, "name": new.name, "category": new.category, "language": new.language}
        )
        paths = {file.position: file.path for file in new.files}
        for file in old.files:
            key = {"of": old.id, "at": file.position}
            if file.position not in paths:
                dropped.append(key)
            elif paths[file.position] != file.path:
                renamed.append(key | {"path": paths[file.position]})
    the_file = (torrent_file.c.torrent_id == bindparam("of")) & (
        torrent_file.c.position == bindparam("at")
    )
    if headings:
        connection.execute(update(torrent).where(torrent.c.id == bindparam("of")), headings)
    if renamed:
        connection.execute(update(torrent_file).where(the_file), renamed)
    if dropped:
        connection.execute(delete(torrent_file).where(the_file), dropped)


def delete_torrents(connection: Connection, ids: Collection[int]) -> None:
    """Deletes torrents. Their files go with them, by the foreign key."""
    if ids:
        connection.execute(delete(torrent).where(torrent.c.id.in_(ids)))


def _load(
    connection: Connection, chosen: ColumnElement[bool], limit: int | None
) -> list[StoredTorrent]:
    """The chosen torrents with their files and release fields, in the order of their ids."""
    rows = connection.execute(
        select(*_COLUMNS).where(chosen).order_by(torrent.c.id).limit(limit)
    ).all()
    files = files_of(connection, [row.id for row in rows])
    releases = releases_of(connection, [row.id for row in rows if row.category == VIDEO])
    return [
        StoredTorrent(**row._mapping, files=files[row.id], release=releases.get(row.id))
        for row in rows
    ]


def torrent_backfill(
    name: str, treat: Callable[[Connection, list[StoredTorrent]], Counter[str]]
) -> Backfill:
    """A pass that gives `treat` each page of the torrents that were stored when it became due."""

    def do_page(connection: Connection, position: Position) -> PageDone | None:
        following = page_after(connection, position.after_id)
        page = [each for each in following if each.id <= position.until_id]
        return PageDone(page[-1].id, treat(connection, page)) if page else None

    return Backfill(name, do_page)
