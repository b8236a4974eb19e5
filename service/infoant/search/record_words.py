"""Writes each page record's row of words, as `writing.py` does for torrents."""

import json
from collections.abc import Mapping

from sqlalchemy import Connection, delete, select

from infoant.catalogue.tables import page_posting, page_search
from infoant.core.sql.bulk import insert_rows, rows_among
from infoant.core.stages import run_alone
from infoant.core.text import MAX_UTF16_UNITS
from infoant.search.postings import add_postings, uses_postings
from infoant.search.writing import Words, words_in

_WORDS = select(*page_search.c["id", "name_words", "all_words"])
_INDEXED = select(*page_search.c["url_hash", "name_words", "all_words"])
_DELETE = delete(page_search)


def values_in(fields: str) -> list[str]:
    """Returns the values in a record's JSON as texts, in the order of its profile's fields."""
    values = json.loads(fields).values()
    lists = (each if isinstance(each, list) else [each] for each in values)
    return [str(one) for each in lists for one in each if one is not None]


def _words_of(fields: str) -> Words:
    """Returns the row of words for a record's JSON. Its first value counts as its name."""
    name, *others = values_in(fields) or [""]
    if len(name) > MAX_UTF16_UNITS:  # A name is cut there, so the rest is indexed as other text.
        others = [name, *others]
    return run_alone(words_in(name[:MAX_UTF16_UNITS], others))


def reindex_records(connection: Connection, fields_by_hash: Mapping[str, str]) -> None:
    """Brings records' rows of words up to date, writing only those that are missing or differ."""
    due = dict(fields_by_hash)
    for url_hash, *words in rows_among(connection, _INDEXED, page_search.c.url_hash, due):
        if _words_of(due[url_hash]) == tuple(words):
            del due[url_hash]
    rows_among(connection, _DELETE, page_search.c.url_hash, due)
    add_page_words(connection, due)


def add_page_words(connection: Connection, fields_by_hash: Mapping[str, str]) -> None:
    """Indexes records, given their JSON by URL hash."""
    rows = [(key, *_words_of(fields_by_hash[key])) for key in sorted(fields_by_hash)]
    insert_rows(connection, page_search, ("url_hash", *Words._fields), rows)
    if uses_postings(connection):
        added = rows_among(connection, _WORDS, page_search.c.url_hash, fields_by_hash)
        add_postings(
            connection, page_posting, [(row.id, row.name_words, row.all_words) for row in added]
        )
