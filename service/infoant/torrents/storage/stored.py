"""Reads stored torrents a page at a time, and changes or deletes them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, fields

from sqlalchemy import ColumnElement, Connection, bindparam, delete, false, func, select, update

from infoant.catalogue.backfills import Backfill, PageDone, Position
from infoant.catalogue.tables import VIDEO, torrent
from infoant.core.sql.bulk import execute_among
from infoant.torrents.storage.files import adverts_of, files_of, replace_files
from infoant.torrents.storage.releases import releases_of
from infoant.torrents.storage.rows import FileRecord, RawFile, Release, raw_names

PAGE = 250
# The columns that the rules give, and that `reclassify` may change.
DERIVED_COLUMNS = ("name", "category", "subcategory", "language", "labels")

_DELETE = delete(torrent)
_UNVERIFIED = _DELETE.where(torrent.c.verified == false())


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
    private: bool
    labels: str | None
    subcategory: str | None
    files: list[FileRecord]
    adverts: list[RawFile]
    release: Release | None

    @property
    def raw_files(self) -> list[RawFile]:
        """All its files that have a row, in the torrent's order."""
        listed = (RawFile(file.position, file.raw_path, file.size) for file in self.files)
        return sorted([*listed, *self.adverts])

    @property
    def raw_names(self) -> Iterator[str]:
        return raw_names(self.raw_name, self.files, self.adverts)


_COLUMNS = [torrent.c[each.name] for each in fields(StoredTorrent) if each.name in torrent.c]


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


def revise(connection: Connection, changes: Sequence[tuple[StoredTorrent, StoredTorrent]]) -> None:
    """Writes what the rules have changed. Each change is a torrent before and after."""
    rows = [
        {"of": new.id} | {name: getattr(new, name) for name in DERIVED_COLUMNS}
        for _, new in changes
    ]
    if rows:
        connection.execute(update(torrent).where(torrent.c.id == bindparam("of")), rows)
    replace_files(connection, {new.id: new for old, new in changes if new.files != old.files})


def delete_torrents(connection: Connection, ids: Collection[int]) -> None:
    """Deletes torrents. Their files go with them, by the foreign key."""
    if ids:
        execute_among(connection, _DELETE, torrent.c.id, ids)


def delete_unverified(connection: Connection, hashes: Collection[str]) -> None:
    execute_among(connection, _UNVERIFIED, torrent.c.infohash, [each[:40] for each in hashes])


def _load(
    connection: Connection, chosen: ColumnElement[bool], limit: int | None
) -> list[StoredTorrent]:
    """The chosen torrents with their files and release fields, in the order of their ids."""
    rows = connection.execute(
        select(*_COLUMNS).where(chosen).order_by(torrent.c.id).limit(limit)
    ).all()
    files = files_of(connection, [row.id for row in rows])
    adverts = adverts_of(connection, [row.id for row in rows])
    releases = releases_of(connection, [row.id for row in rows if row.category == VIDEO])
    return [
        StoredTorrent(
            **row._mapping,
            files=files[row.id],
            adverts=adverts[row.id],
            release=releases.get(row.id),
        )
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
