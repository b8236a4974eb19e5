"""Remembers from which URL each row of our own table of videos got its details.

It is kept in the catalogue, since the master may have made the table of videos.
"""

import hashlib

from sqlalchemy import Connection, delete, false, insert, select

from infoant.catalogue.tables import video_origin

# They need the same rights as a job, and touch no row.
TRIAL_WRITES = (
    delete(video_origin).where(false()),
    insert(video_origin).from_select(video_origin.c.keys(), select(video_origin).where(false())),
)


def hash_of(url: str) -> str:
    """Returns a URL as it is stored. The URL itself may hold a key."""
    return hashlib.sha256(url.strip().encode(errors="replace")).hexdigest()


def replace_origin(connection: Connection, video_id: int, url: str) -> str | None:
    """Notes `url` as a row's origin. Returns the hash of the one before, if that is known."""
    its_row = video_origin.c.video_id == video_id
    before: str | None = connection.scalar(select(video_origin.c.url_hash).where(its_row))
    if before != hash_of(url):
        connection.execute(delete(video_origin).where(its_row))
        connection.execute(insert(video_origin), {"video_id": video_id, "url_hash": hash_of(url)})
    return before
