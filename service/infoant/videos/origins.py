"""Remembers from which URL each row of our own table of videos got its details.

It is kept in the catalogue, since the master may have made the table of videos.
"""

import hashlib

from sqlalchemy import Connection, delete, insert, select

from infoant.catalogue.tables import video_origin


def hash_of(url: str) -> str:
    """Returns a URL as it is stored. The URL itself may hold a key."""
    return hashlib.sha256(url.strip().encode(errors="replace")).hexdigest()


def origin_of(connection: Connection, video_id: int) -> str | None:
    """Returns the hash of the URL that a row's details came from, if that is known."""
    query = select(video_origin.c.url_hash).where(video_origin.c.video_id == video_id)
    url_hash: str | None = connection.scalar(query)
    return url_hash


def note_origin(connection: Connection, video_id: int, url: str) -> None:
    connection.execute(delete(video_origin).where(video_origin.c.video_id == video_id))
    connection.execute(insert(video_origin), {"video_id": video_id, "url_hash": hash_of(url)})
