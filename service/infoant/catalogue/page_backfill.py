"""The backfills that bring an earlier release's page records and remembered links up to date.

A pass's position is the first digits of the last `url_hash` that it has done, as a number.
"""

import json
import threading
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection, Row, Table, bindparam, delete, select, update

from infoant.catalogue.backfills import lock_backfill, pending_backfills
from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.page_index import add_page_words
from infoant.catalogue.page_keys import hash_of, plain_address
from infoant.catalogue.page_states import pack, unpack
from infoant.catalogue.record_masks import RecordMask
from infoant.catalogue.stored import PAGE
from infoant.catalogue.tables import backfill, page_record, page_search, page_state
from infoant.sql.bulk import rows_among
from infoant.sql.sqlite import erase_free_space
from infoant.util.masking import MASK
from infoant.util.text import storable

PAGES = "pages"  # masks and indexes the records
LINKS = "page links"  # masks what crawls remember

_DIGITS = 15
_STATES_AT_ONCE = 50  # each may hold a sitemap
_INDEXED = select(page_search.c.url_hash)
_CHANGE_RECORD = update(page_record).where(page_record.c.url_hash == bindparam("of"))
_CHANGE_STATE = update(page_state).where(page_state.c.url_hash == bindparam("of"))
_MASKED_RECORD = (
    select(page_record.c.url_hash)
    .where(page_record.c.page_hash == bindparam("page"))
    .where(page_record.c.url.contains(MASK) | page_record.c.fields.contains(MASK))
    .limit(1)
)
_OPTIMISE_SQLITE_INDEX = "INSERT INTO infoant_page_fts (infoant_page_fts) VALUES ('optimize')"


def update_old_pages(
    catalogue: Catalogue,
    stopped: threading.Event | None = None,
    *,
    more_secrets: Collection[str] = (),
) -> bool:
    """Does one transaction's worth of the backfills. False when nothing is left to do."""
    pending = catalogue.read(pending_backfills, stopped)
    if not pending.keys() & {PAGES, LINKS}:
        return False
    mask = RecordMask([*catalogue.known_secrets(), *more_secrets])
    step = _update_records if PAGES in pending else _update_states
    has_more = catalogue.write(partial(step, mask=mask), stopped)
    if not has_more and step is _update_states and catalogue.database.is_sqlite:
        # The text index and the file's free pages still hold what was masked.
        catalogue.write(lambda db: db.exec_driver_sql(_OPTIMISE_SQLITE_INDEX), stopped)
        erase_free_space(catalogue.database.engine)
    return True


def share_indexed(after_id: int) -> float:
    return after_id / (1 << 4 * _DIGITS)


def _next_rows(connection: Connection, name: str, table: Table, most: int) -> Sequence[Row[Any]]:
    """Advances the pass over the rows that it returns, or ends it."""
    if not (position := lock_backfill(connection, name)):
        return []
    last_done = f"{position.after_id:0{_DIGITS}x}".ljust(64, "f") if position.after_id else ""
    query = select(table).where(table.c.url_hash > last_done).order_by(table.c.url_hash)
    rows = connection.execute(query.limit(most)).all()
    ours = backfill.c.name == name
    if rows:
        after_id = int(rows[-1].url_hash[:_DIGITS], 16)
        connection.execute(update(backfill).where(ours), {"after_id": after_id})
    else:
        connection.execute(delete(backfill).where(ours))
    return rows


def _update_records(connection: Connection, mask: RecordMask) -> bool:
    rows = _next_rows(connection, PAGES, page_record, PAGE)
    keys = [row.url_hash for row in rows]
    indexed = {key for (key,) in rows_among(connection, _INDEXED, page_search.c.url_hash, keys)}
    changes, to_index = [], {}
    for row in rows:
        new = _up_to_date(row, mask)
        if any(row._mapping[name] != value for name, value in new.items()):
            changes.append(new | {"of": row.url_hash})
        if not row.gone_at and (row.url_hash not in indexed or new["fields"] != row.fields):
            to_index[row.url_hash] = new["fields"]
    if changes:
        connection.execute(_CHANGE_RECORD, changes)
    if to_index:
        connection.execute(delete(page_search).where(page_search.c.url_hash.in_(to_index)))
        add_page_words(connection, to_index)
    return bool(rows)


def _up_to_date(row: Row[Any], mask: RecordMask) -> dict[str, Any]:
    fields = json.loads(row.fields)
    masked = mask.value(fields)
    # A masked address stands for many, so it is merged with none.
    plain_hash = row.url_hash if MASK in row.url else hash_of(plain_address(row.url))
    return {
        "url": storable(mask.text(row.url)),
        "read_from": row.read_from and storable(mask.text(row.read_from)),
        "fields": row.fields if masked == fields else json.dumps(masked, ensure_ascii=False),
        "plain_hash": row.plain_hash or plain_hash,
    }


def _update_states(connection: Connection, mask: RecordMask) -> bool:
    """The format is that of `PageState` in pages/memory.py."""
    rows = _next_rows(connection, LINKS, page_state, _STATES_AT_ONCE)
    for row in rows:
        old = unpack(row.state)
        conditions, lastmod, profile, page, records_url, infohash, has_keys, outline = old
        # Earlier releases masked more, such as ?productKey=17. Without the digest of its profile,
        # the next crawl reads the page again, and brings that back.
        if page and connection.scalar(_MASKED_RECORD, {"page": page}):
            profile = ""
        masked = _masked_outline(outline, mask)
        has_keys = has_keys or masked != outline
        new = [
            conditions,
            lastmod,
            profile,
            page,
            mask.text(records_url),
            infohash,
            has_keys,
            masked,
        ]
        if new != old:
            connection.execute(_CHANGE_STATE, {"of": row.url_hash, "state": pack(new) or row.state})
    return bool(rows)


def _masked_outline(outline: list[Any], mask: RecordMask) -> list[Any]:
    base, encoding, pages, torrents, hashes, moves_to, listed, sitemaps, keys = outline
    return [
        mask.text(base),
        encoding,
        mask.value(pages),
        mask.value(torrents, set(torrents)),
        hashes,
        mask.text(moves_to),
        {mask.text(link): lastmod for link, lastmod in listed.items()},
        mask.value(sitemaps),
        keys,
    ]
