"""Keeps each video's release fields, or else its place among those that wait for the model."""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection, delete, func, select

from infoant.catalogue.tables import release, unparsed
from infoant.core.sql.bulk import execute_among, insert_rows
from infoant.torrents.storage.rows import Release

_ROWS = select(*release.c[("torrent_id", *Release._fields)])
_DELETIONS = [(delete(table), table.c.torrent_id) for table in (release, unparsed)]


def releases_of(connection: Connection, ids: Collection[int]) -> dict[int, Release]:
    rows = execute_among(connection, _ROWS, release.c.torrent_id, ids) if ids else ()
    return {torrent_id: Release(*fields) for torrent_id, *fields in rows}


def add_releases(connection: Connection, videos: Mapping[int, Release | None]) -> None:
    in_order = sorted(videos.items())
    rows = [(torrent_id, *fields) for torrent_id, fields in in_order if fields]
    insert_rows(connection, release, ("torrent_id", *Release._fields), rows)
    waiting = [(torrent_id,) for torrent_id, fields in in_order if not fields]
    insert_rows(connection, unparsed, ("torrent_id",), waiting)


def drop_releases(connection: Connection, ids: Collection[int]) -> None:
    for statement, key in _DELETIONS if ids else ():
        execute_among(connection, statement, key, sorted(ids))


def latest_unparsed(connection: Connection, most: int) -> list[int]:
    ids = select(unparsed.c.torrent_id).order_by(unparsed.c.torrent_id.desc()).limit(most)
    return list(connection.scalars(ids))


def count_unparsed(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(unparsed)).scalar_one()
