"""The backfills that bring an earlier release's page records and remembered links up to date.

A pass's position is the first digits of the last `url_hash` that it has done, as a number.
"""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Connection, Row, Table, bindparam, select, update

from infoant.catalogue.backfills import Backfill, PageDone, Position
from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.space import merge_text_index
from infoant.catalogue.tables import page_record, page_state
from infoant.core.masking.records import RecordMask
from infoant.core.sql.sqlite import erase_free_space
from infoant.core.text import storable
from infoant.search.matching import RECORDS
from infoant.search.record_words import reindex_records
from infoant.sites.records.keys import (
    is_masked,
    plain_hash,
    plain_hash_to_store,
    site_of,
    without_tracking,
)
from infoant.sites.records.reads import PAGES, POSITION_DIGITS
from infoant.sites.records.starts import note_starts, unknown_start
from infoant.sites.states import PageState
from infoant.torrents.storage.stored import PAGE

# The pass PAGES masks the records, indexes their words, and gives them a start.
LINKS = "page links"  # This pass masks the links that crawls remember.

_STATES_AT_ONCE = 50  # Few, since each may hold a whole sitemap.
_CHANGE_RECORD = update(page_record).where(page_record.c.url_hash == bindparam("of"))
_CHANGE_STATE = update(page_state).where(page_state.c.url_hash == bindparam("of"))


def page_backfills(catalogue: Catalogue, more_secrets: Collection[str] = ()) -> list[Backfill]:
    """Returns the two passes, which mask the catalogue's known secrets and `more_secrets`."""

    @cache
    def mask() -> RecordMask:
        return RecordMask([*catalogue.known_secrets(), *more_secrets])

    return [
        Backfill(PAGES, lambda db, position: _update_records(db, position, mask())),
        Backfill(LINKS, lambda db, position: _update_states(db, position, mask()), _erase_traces),
    ]


def _erase_traces(catalogue: Catalogue) -> None:
    """Removes the secrets that SQLite's text index and free pages still hold after masking."""
    if catalogue.database.is_sqlite:
        merge_text_index(catalogue, RECORDS.fts)
        erase_free_space(catalogue.database.engine)


def _next_rows(
    connection: Connection, table: Table, position: Position, most: int
) -> Sequence[Row[Any]]:
    """Returns the table's next rows after `position`, in the order of their hashes."""
    last_done = (
        f"{position.after_id:0{POSITION_DIGITS}x}".ljust(64, "f") if position.after_id else ""
    )
    query = select(table).where(table.c.url_hash > last_done).order_by(table.c.url_hash)
    return connection.execute(query.limit(most)).all()


def _done(rows: Sequence[Row[Any]]) -> PageDone | None:
    return (
        PageDone(int(rows[-1].url_hash[:POSITION_DIGITS], 16), Counter(seen=len(rows)))
        if rows
        else None
    )


def _update_records(
    connection: Connection, position: Position, mask: RecordMask
) -> PageDone | None:
    """Masks and indexes the next batch of records. Returns None when none is left."""
    rows = _next_rows(connection, page_record, position, PAGE)
    changes = []
    to_index = {}
    for row in rows:
        new = _up_to_date(row, mask)
        if any(row._mapping[name] != value for name, value in new.items()):
            changes.append(new | {"of": row.url_hash})
        if not row.gone_at:
            to_index[row.url_hash] = new["fields"]
    if changes:
        connection.execute(_CHANGE_RECORD, changes)
    live = [row for row in rows if not row.gone_at]
    note_starts(connection, {(row.page_hash, unknown_start(site_of(row.url))) for row in live})
    reindex_records(connection, to_index)
    return _done(rows)


def _up_to_date(row: Row[Any], mask: RecordMask) -> dict[str, Any]:
    """Returns the values that a record's row should have, for the columns that may change."""
    fields = json.loads(row.fields)
    masked = mask.value(fields)
    return {
        "url": storable(mask.text(row.url)),
        "read_from": row.read_from and storable(mask.text(row.read_from)),
        "fields": row.fields if masked == fields else json.dumps(masked, ensure_ascii=False),
        "plain_hash": _plain_hash_of(row),
    }


def _plain_hash_of(row: Row[Any]) -> str | None:
    """Returns a record's `plain_hash` by today's rules for addresses."""
    stored: str | None = row.plain_hash
    # A masked address may stand for several pages, and a list's row has the hash of its name.
    if is_masked(without_tracking(row.url)) or (stored and row.position is not None):
        return stored
    # A row that has the hash keeps having it, so that an upgrade need not rewrite every record.
    return plain_hash(row.url) if stored else plain_hash_to_store(row.url)


def _update_states(connection: Connection, position: Position, mask: RecordMask) -> PageDone | None:
    """Masks the next batch of page states."""
    rows = _next_rows(connection, page_state, position, _STATES_AT_ONCE)
    for row in rows:
        old = PageState.unpacked(row.state)
        masked = old.page_links.masked(mask)
        new = old._replace(
            records_url=mask.text(old.records_url),
            has_masked_links=old.has_masked_links or masked is not old.page_links,
            page_links=masked,
        )
        if new != old:
            connection.execute(
                _CHANGE_STATE, {"of": row.url_hash, "state": new.packed() or row.state}
            )
    return _done(rows)
