"""What profiles have read from a site's pages. A page that is read again replaces its row."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert

from infoant.catalogue.tables import page_record, utc_now
from infoant.util.text import storable, without_keys


class PageRecord(NamedTuple):
    url: str
    profile: str
    fields: str  # JSON


def write_page_records(connection: Connection, records: Sequence[PageRecord]) -> None:
    now = utc_now()
    by_hash = {hashlib.sha256(record.url.encode()).hexdigest(): record for record in records}
    connection.execute(delete(page_record).where(page_record.c.url_hash.in_(by_hash)))
    rows = [
        record._asdict() | {"url_hash": key, "url": storable(without_keys(record.url))}
        for key, record in sorted(by_hash.items())
    ]
    connection.execute(insert(page_record), [row | {"crawled_at": now} for row in rows])
