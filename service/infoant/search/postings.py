"""The text index of MySQL and SQL Server: a row for each word of each torrent or record.

Their own full-text indexes split words in their own ways, or are an optional install.
"""

from collections.abc import Iterable

from sqlalchemy import Connection, Table

from infoant.catalogue.tables import POSTING_LENGTH
from infoant.core.sql.bulk import insert_rows
from infoant.search.spelling import BREAK

DIALECTS = {"mysql", "mssql"}


def uses_postings(connection: Connection) -> bool:
    """Returns whether this database's text index is our own table of postings."""
    return connection.dialect.name in DIALECTS


def add_postings(
    connection: Connection, table: Table, rows: Iterable[tuple[int, str, str]]
) -> None:
    """Indexes rows of words, where postings are used. Each is an id, name words and all words."""
    if uses_postings(connection):
        postings = []
        for words_id, name_words, all_words in rows:
            in_name = _distinct(name_words)
            postings += [(word, word in in_name, words_id) for word in _distinct(all_words)]
        insert_rows(connection, table, ("word", "in_name", "words_id"), sorted(postings))


def _distinct(words: str) -> set[str]:
    return {word[:POSTING_LENGTH] for word in words.split()} - {BREAK}
