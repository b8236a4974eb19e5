"""Reads page records back from a catalogue."""

import json
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select

from infoant.catalogue.tables import page_record, page_search
from infoant.core.sql.bulk import rows_among

PAGES = "pages"  # the stored name of the backfill that indexes older records
POSITION_DIGITS = 15  # Its position is this many digits of the last `url_hash` that it has done.

RECORD_COLUMNS = (
    "url",
    "profile",
    "first_seen",
    "crawled_at",
    "changed_at",
    "gone_at",
    "url_hash",
    "fields",
)

_RECORDS = select(*page_record.c[RECORD_COLUMNS])
_INDEXED = _RECORDS.add_columns(page_search.c.id).where(
    page_search.c.url_hash == page_record.c.url_hash
)
_PAGES_AT_ONCE = 100


def share_indexed(after_id: int) -> float:
    """Returns how far that backfill has come, from 0 to 1. Hashes are spread evenly."""
    return after_id / (1 << 4 * POSITION_DIGITS)


def read_indexed_records(connection: Connection, ids: Sequence[int]) -> list[dict[str, Any]]:
    """Returns the records with these ids in the search index, in the order of `ids`."""
    by_id = {row.id: row for row in rows_among(connection, _INDEXED, page_search.c.id, ids)}
    return [_record(by_id[each]) for each in ids if each in by_id]


def any_records(connection: Connection) -> bool:
    live = select(page_record.c.url_hash).where(page_record.c.gone_at.is_(None))
    return connection.scalar(live.limit(1)) is not None


def list_rows_among(connection: Connection, url_hashes: Sequence[str]) -> set[str]:
    """Returns the keys of those records that are rows of a list, and not whole pages."""
    rows = select(page_record.c.url_hash).where(page_record.c.position.is_not(None))
    return {
        row.url_hash for row in rows_among(connection, rows, page_record.c.url_hash, url_hashes)
    }


def records_after(
    connection: Connection, after: str, *chosen: ColumnElement[bool]
) -> tuple[list[dict[str, Any]], str]:
    """Returns the records of the next few pages, and the `after` for the next call.

    Pages are in the order of their hashes, and a list's records in the order that it shows them.
    """
    page = page_record.c.page_hash
    pages = (
        select(page).distinct().where(page > after, *chosen).order_by(page).limit(_PAGES_AT_ONCE)
    )
    hashes = connection.scalars(pages).all()
    if not hashes:
        return [], after
    query = _RECORDS.where(page.in_(hashes), *chosen).order_by(page, page_record.c.position)
    return list(map(_record, connection.execute(query))), hashes[-1]


def _record(row: Row[Any]) -> dict[str, Any]:
    return dict(zip(RECORD_COLUMNS, row, strict=False)) | {"fields": json.loads(row.fields)}
