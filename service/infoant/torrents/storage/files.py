"""Keeps each torrent's files: those that are listed, and those that are advertising."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from sqlalchemy import Connection, delete, select

from infoant.catalogue.tables import advert, torrent_file
from infoant.core.sql.bulk import execute_among, insert_rows
from infoant.torrents.storage.rows import FileRecord, RawFile

_FILES = select(torrent_file).order_by(*torrent_file.primary_key)
_ADVERTS = select(advert).order_by(*advert.primary_key)
_DELETIONS = [(delete(table), table.c.torrent_id) for table in (torrent_file, advert)]


class WithFiles(Protocol):
    """A torrent, new or stored, with both its lists of files."""

    @property
    def files(self) -> Sequence[FileRecord]: ...
    @property
    def adverts(self) -> Sequence[RawFile]: ...


def files_of(connection: Connection, ids: Collection[int]) -> defaultdict[int, list[FileRecord]]:
    files: defaultdict[int, list[FileRecord]] = defaultdict(list)
    if ids:
        rows = execute_among(connection, _FILES, torrent_file.c.torrent_id, ids).all()
        for torrent_id, position, raw_path, path, size in rows:
            files[torrent_id].append(FileRecord(position, raw_path, path, size))
    return files


def adverts_of(connection: Connection, ids: Collection[int]) -> defaultdict[int, list[RawFile]]:
    adverts: defaultdict[int, list[RawFile]] = defaultdict(list)
    if ids:
        for torrent_id, *file in execute_among(connection, _ADVERTS, advert.c.torrent_id, ids):
            adverts[torrent_id].append(RawFile(*file))
    return adverts


def add_files(connection: Connection, by_id: Mapping[int, WithFiles]) -> None:
    files = [(each, *file) for each in by_id for file in by_id[each].files]
    insert_rows(connection, torrent_file, ("torrent_id", *FileRecord._fields), files)
    adverts = [(each, *file) for each in by_id for file in by_id[each].adverts]
    insert_rows(connection, advert, ("torrent_id", *RawFile._fields), adverts)


def replace_files(connection: Connection, by_id: Mapping[int, WithFiles]) -> None:
    for statement, key in _DELETIONS if by_id else ():
        execute_among(connection, statement, key, sorted(by_id))
    add_files(connection, by_id)
