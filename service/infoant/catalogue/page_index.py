"""Keeps each page record's row of words, as `search_index.py` does for torrents."""

import json
from collections.abc import Mapping

from sqlalchemy import Connection, bindparam, delete, exists, select, update

from infoant.catalogue.backfills import lock_backfill
from infoant.catalogue.page_keys import hash_of, plain_address
from infoant.catalogue.postings import add_postings, uses_postings
from infoant.catalogue.search_index import Words, words_in
from infoant.catalogue.stored import PAGE
from infoant.catalogue.tables import backfill, page_posting, page_record, page_search
from infoant.sql.bulk import insert_rows, rows_among

PAGES = "pages"  # the backfill; its position is a `url_hash`'s first digits, as a number

_DIGITS = 15
_WORDS = select(*page_search.c["id", "name_words", "all_words"])
_SET_PLAIN = update(page_record).where(page_record.c.url_hash == bindparam("of"))


def values_in(fields: str) -> list[str]:
    """A record's values as texts, in the order of its profile's fields."""
    values = json.loads(fields).values()
    lists = (each if isinstance(each, list) else [each] for each in values)
    return [str(one) for each in lists for one in each if one is not None]


def add_page_words(connection: Connection, fields_by_hash: Mapping[str, str]) -> None:
    """The first value counts as the name."""
    rows = []
    for url_hash in sorted(fields_by_hash):
        name, *others = values_in(fields_by_hash[url_hash]) or [""]
        rows.append((url_hash, *words_in(name, others)))
    insert_rows(connection, page_search, ("url_hash", *Words._fields), rows)
    if uses_postings(connection):
        added = rows_among(connection, _WORDS, page_search.c.url_hash, fields_by_hash)
        add_postings(
            connection, page_posting, [(row.id, row.name_words, row.all_words) for row in added]
        )


def index_old_records(connection: Connection) -> bool:
    """Does a page of the backfill. False when none is left."""
    if not (position := lock_backfill(connection, PAGES)):
        return False
    has_words = exists().where(page_search.c.url_hash == page_record.c.url_hash)
    query = (
        select(*page_record.c["url_hash", "url", "fields", "gone_at", "plain_hash"])
        .where(page_record.c.url_hash >= f"{position.after_id:0{_DIGITS}x}")
        .where(page_record.c.plain_hash.is_(None) | (page_record.c.gone_at.is_(None) & ~has_words))
    )
    rows = connection.execute(query.order_by(page_record.c.url_hash).limit(PAGE)).all()
    ours = backfill.c.name == PAGES
    if not rows:
        connection.execute(delete(backfill).where(ours))
        return False
    connection.execute(
        update(backfill).where(ours), {"after_id": int(rows[-1].url_hash[:_DIGITS], 16)}
    )
    # A masked address stands for many, so it is merged with none.
    plain = [
        {
            "of": row.url_hash,
            "plain_hash": row.url_hash if "***" in row.url else hash_of(plain_address(row.url)),
        }
        for row in rows
        if not row.plain_hash
    ]
    if plain:
        connection.execute(_SET_PLAIN, plain)
    connection.execute(
        delete(page_search).where(page_search.c.url_hash.in_([row.url_hash for row in rows]))
    )
    add_page_words(connection, {row.url_hash: row.fields for row in rows if not row.gone_at})
    return True


def share_indexed(after_id: int) -> float:
    return after_id / (1 << 4 * _DIGITS)
