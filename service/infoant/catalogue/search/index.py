"""Keeps each torrent's row of words. A deleted torrent's row goes with it, by the foreign key."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from infoant.catalogue.records import FileRecord
from infoant.catalogue.revisions import Stored
from infoant.catalogue.search.spelling import spell, with_joined_forms
from infoant.catalogue.tables import search
from infoant.sql.bulk import insert_rows

MAX_CHARACTERS = 32_000  # of a torrent's name and its distinct folder and file names


class Words(NamedTuple):
    name_words: str
    all_words: str


def label(kind: str | None) -> str:
    """A category or language as a word that no text can spell, so that the index can filter."""
    return f"={kind}"


def words_of(
    name: str, files: Iterable[FileRecord], category: str | None, language: str | None
) -> Words:
    name = name.replace("\n", " ")
    parts = "/".join([file.path for file in files]).replace("\n", " ").split("/")
    text = with_joined_forms("\n".join(dict.fromkeys([name, *parts])))[:MAX_CHARACTERS]
    labels = label(category), label(language)
    return Words(_spaced(spell(with_joined_forms(name))), _spaced(spell(text), *labels))


def _spaced(*parts: str) -> str:
    return f" {' '.join(filter(None, parts))} "


def add_words(connection: Connection, by_id: dict[int, Words]) -> None:
    rows = [(each, *by_id[each]) for each in sorted(by_id)]
    insert_rows(connection, search, ("torrent_id", *Words._fields), rows)


def reindex(connection: Connection, torrents: Sequence[Stored]) -> None:
    """Writes only the rows that are missing or out of date."""
    due = {
        each.id: words_of(each.name, each.files, each.category, each.language) for each in torrents
    }
    stale = []
    for torrent_id, *words in connection.execute(
        select(search).where(search.c.torrent_id.in_(due))
    ).all():
        if due[torrent_id] == tuple(words):
            del due[torrent_id]
        else:
            stale.append(torrent_id)
    if stale:
        connection.execute(delete(search).where(search.c.torrent_id.in_(stale)))
    add_words(connection, due)
