"""Hands out the archive's files, for the torrents of one catalogue."""

from functools import partial
from typing import Any

from infoant.api.search import trackers_for
from infoant.catalogue.catalogue import Catalogue
from infoant.torrents.sources.archive import Archive, torrent_file
from infoant.torrents.storage.reads import read_torrent


def has_usable_file(row: dict[str, Any], archive: Archive | None) -> bool:
    """Returns whether the archive has a file with which a client can start this torrent.

    The archive keeps neither a private torrent's tracker nor a v2 torrent's piece layers.
    """
    return bool(
        archive and not (row["private"] or row["infohash_v2"]) and archive.has(row["infohash"])
    )


def read_file(catalogue: Catalogue, archive: Archive, infohash: str) -> tuple[str, bytes] | None:
    """Returns a torrent's name and its file, or None if the catalogue or the archive lacks it.

    The archive also has the torrents of other masters' catalogues, which are not handed out.
    """
    row = catalogue.read(partial(read_torrent, infohash=infohash))
    envelope = row and archive.read(row["infohash"])
    if not (row and envelope):
        return None
    return row["name"], torrent_file(envelope, trackers_for(row, catalogue))
