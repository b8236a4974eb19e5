"""Keeps each torrent's row of words. A deleted torrent's row goes with it, by the foreign key."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from infoant.catalogue.records import TorrentRecord
from infoant.catalogue.spelling import BREAK, spell, with_joined_forms
from infoant.catalogue.stored import StoredTorrent
from infoant.catalogue.tables import search
from infoant.sql.bulk import insert_rows

MAX_CHARACTERS = 32_000  # of a torrent's distinct folder and file names

SIZE_CLASSES = range(22, 38)  # by the number of bits


class Words(NamedTuple):
    name_words: str
    all_words: str


def words_of(torrent: TorrentRecord | StoredTorrent) -> Words:
    parts = "/".join([file.path for file in torrent.files]).replace("\n", " ").split("/")
    labels = map(label, (torrent.category, torrent.language, size_class(torrent.total_size)))
    return words_in(torrent.name, parts, *labels)


def words_in(name: str, others: Iterable[str], *labels: str) -> Words:
    """No phrase matches across two of the texts."""
    name = name.replace("\n", " ")
    rest = "\n".join([each for each in dict.fromkeys(others) if each != name])
    name_words = spell(with_joined_forms(name))
    other_words = rest and spell(with_joined_forms(rest)[:MAX_CHARACTERS])
    return Words(_spaced(name_words), _spaced(name_words, BREAK, other_words, *labels))


def label(kind: object) -> str:
    """A filter as an index word that no name can contain, so that the text index can filter too."""
    return f"={kind}"


def size_class(size: int) -> int:
    return min(max(size.bit_length(), SIZE_CLASSES[0]), SIZE_CLASSES[-1])


def _spaced(*parts: str) -> str:
    return f" {' '.join(filter(None, parts))} "


def add_words(connection: Connection, by_id: dict[int, Words]) -> None:
    rows = [(each, *by_id[each]) for each in sorted(by_id)]
    insert_rows(connection, search, ("torrent_id", *Words._fields), rows)


def reindex(connection: Connection, torrents: Sequence[StoredTorrent]) -> None:
    """Writes only the rows that are missing or out of date."""
    due = {each.id: words_of(each) for each in torrents}
    stale = []
    query = select(search).where(search.c.torrent_id.in_(due))
    for torrent_id, *words in connection.execute(query).all():
        if due[torrent_id] == tuple(words):
            del due[torrent_id]
        else:
            stale.append(torrent_id)
    if stale:
        connection.execute(delete(search).where(search.c.torrent_id.in_(stale)))
    add_words(connection, due)
