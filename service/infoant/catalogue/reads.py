"""Reads torrents back from a catalogue."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, or_, select

from infoant.catalogue.tables import torrent, torrent_file

_PUBLIC_COLUMNS = [column for column in torrent.c if column is not torrent.c.infohash_v2_short]


def read_torrent(connection: Connection, infohash: str) -> dict[str, Any] | None:
    """A torrent's row, with its `files`, by any of its hashes."""
    short = infohash[:40]
    query = select(*_PUBLIC_COLUMNS).where(
        or_(torrent.c.infohash == short, torrent.c.infohash_v2_short == short)
    )
    row = connection.execute(query).mappings().first()
    if row is None or (len(infohash) == 64 and row["infohash_v2"] != infohash):
        return None
    files = connection.execute(
        select(*torrent_file.c["position", "raw_path", "path", "size"])
        .where(torrent_file.c.torrent_id == row["id"])
        .order_by(torrent_file.c.position)
    )
    return {**row, "files": [dict(file) for file in files.mappings()]}


def list_torrents(connection: Connection) -> Sequence[Row[Any]]:
    """All of them, so only for a small catalogue."""
    return connection.execute(select(torrent).order_by(torrent.c.category, torrent.c.name)).all()
