"""Writes each page record's row of words, as `writing.py` does for torrents."""

import json
from collections.abc import Mapping

from sqlalchemy import Connection, select

from infoant.catalogue.tables import page_posting, page_search
from infoant.core.sql.bulk import insert_rows, rows_among
from infoant.core.text import MAX_UTF16_UNITS
from infoant.search.postings import add_postings, uses_postings
from infoant.search.writing import Words, words_in

_WORDS = select(*page_search.c["id", "name_words", "all_words"])


def values_in(fields: str) -> list[str]:
    """Returns the values in a record's JSON as texts, in the order of its profile's fields."""
    values = json.loads(fields).values()
    lists = (each if isinstance(each, list) else [each] for each in values)
    return [str(one) for each in lists for one in each if one is not None]


def add_page_words(connection: Connection, fields_by_hash: Mapping[str, str]) -> None:
    """Indexes records, given their JSON by URL hash. A record's first value counts as its name."""
    rows = []
    for url_hash in sorted(fields_by_hash):
        name, *others = values_in(fields_by_hash[url_hash]) or [""]
        if len(name) > MAX_UTF16_UNITS:  # A long text is no name, and the index bounds the others.
            others = [name, *others]
        rows.append((url_hash, *words_in(name[:MAX_UTF16_UNITS], others)))
    insert_rows(connection, page_search, ("url_hash", *Words._fields), rows)
    if uses_postings(connection):
        added = rows_among(connection, _WORDS, page_search.c.url_hash, fields_by_hash)
        add_postings(
            connection, page_posting, [(row.id, row.name_words, row.all_words) for row in added]
        )
