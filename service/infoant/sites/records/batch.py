"""The rows of page_record that one transaction may affect, changed in memory and then saved.

They are changed in memory because several addresses in one batch may prove to be one page.
"""

import json
from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Column, Connection, bindparam, delete, select, update

from infoant.catalogue.tables import page_record, utc_now
from infoant.core.sql.bulk import insert_rows, rows_among
from infoant.search.record_words import add_page_words
from infoant.sites.records.holds import REMOVALS, Hold
from infoant.sites.records.starts import forget_pages

_LOCKED = select(page_record).with_for_update().with_hint(page_record, "WITH (UPDLOCK)", "mssql")
_DELETE = delete(page_record)
_CONFIRM = update(page_record).values(crawled_at=bindparam("now"))
_CHANGE = update(page_record).where(page_record.c.url_hash == bindparam("of"))


class Crawl(NamedTuple):
    """The crawl on whose behalf records are written."""

    uuid: str
    began: datetime
    is_full: bool = False  # It accepts what the site says, and holds back no change of fields.


class Record(NamedTuple):
    """A row of page_record."""

    url_hash: str
    url: str
    profile: str
    fields: str
    crawled_at: datetime
    first_seen: datetime
    changed_at: datetime
    gone_at: datetime | None
    returned_at: datetime | None
    read_from: str | None
    position: int | None
    page_hash: str
    plain_hash: str | None  # See `plain_hash_to_store`. A list's row has its name's hash.
    held: str | None = None
    held_by: str | None = None

    @property
    def is_row(self) -> bool:
        """Whether it is one of a list's rows, and not a page's only record."""
        return self.position is not None

    def released(self) -> "Record":
        return self._replace(held=None, held_by=None)


class RecordBatch:
    """Loads and locks records, and writes back those that have changed."""

    def __init__(self, connection: Connection, crawl: Crawl) -> None:
        self.crawl = crawl
        self.now = max(utc_now(), crawl.began)
        self._connection = connection
        self._stored: dict[str, Record] = {}
        self._records: dict[str, Record] = {}
        # The keys of the records, by `page_hash` and by `plain_hash`. Dicts keep their order.
        self._by_page: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._by_plain: defaultdict[str | None, dict[str, None]] = defaultdict(dict)
        self._merged_pages: set[str] = set()

    def load(self, column: Column[Any], values: Collection[str]) -> None:
        """Adds the records whose `column` has one of these values."""
        for row in rows_among(self._connection, _LOCKED, column, values):
            if row.url_hash not in self._stored:
                self._stored[row.url_hash] = Record._make(row)
                self.put(self._stored[row.url_hash])

    def get(self, url_hash: str) -> Record | None:
        return self._records.get(url_hash)

    def has_key(self, url_hash: str) -> bool:
        return url_hash in self._records

    def new_record(self, url_hash: str, profile: str, fields: str) -> Record:
        """Returns a record that is first seen now. The caller gives it its addresses."""
        now = self.now
        return Record(url_hash, "", profile, fields, now, now, now, None, None, None, None, "", "")

    def on_page(self, page_hash: str) -> list[Record]:
        return [self._records[key] for key in self._by_page.get(page_hash, ())]

    def with_plain_hash(self, plain_hash: str) -> list[Record]:
        return [self._records[key] for key in self._by_plain.get(plain_hash, ())]

    def is_confirmed(self, record: Record) -> bool:
        """Whether this crawl has seen the record as it is stored."""
        return not record.gone_at and record.crawled_at >= self.crawl.began

    def is_gone(self, record: Record) -> bool:
        """Whether the record is gone, or this crawl has found that its page is."""
        if record.held and record.held_by == self.crawl.uuid:
            return Hold.unpacked(record.held).change in REMOVALS
        return bool(record.gone_at)

    def put(self, record: Record) -> None:
        self.remove(record.url_hash)
        self._records[record.url_hash] = record
        self._by_page[record.page_hash][record.url_hash] = None
        self._by_plain[record.plain_hash][record.url_hash] = None

    def remove(self, url_hash: str) -> None:
        old = self._records.pop(url_hash, None)
        if old:
            del self._by_page[old.page_hash][url_hash]
            del self._by_plain[old.plain_hash][url_hash]

    def accept(self, record: Record, profile: str, fields: str) -> None:
        """Stores what a page has given for a record, with the times that follow from that."""
        now = self.now
        new = record.released()._replace(
            profile=profile, fields=fields, crawled_at=now, gone_at=None
        )
        if not are_equal(record.fields, fields):
            new = new._replace(changed_at=now, returned_at=None)
        elif record.gone_at:
            new = new._replace(returned_at=now)
        self.put(new)

    def hold(self, record: Record, hold: Hold) -> None:
        self.put(record._replace(held=hold.packed(), held_by=self.crawl.uuid))

    def mark_gone(self, record: Record) -> None:
        gone_at = record.gone_at or self.now
        crawled_at = record.crawled_at if record.gone_at else self.now
        self.put(record.released()._replace(gone_at=gone_at, crawled_at=crawled_at))

    def mark_merged(self, record: Record) -> None:
        """Leaves a gone row where a record was before it went to another address.

        A mirror learns of the move by that row, but the crawl does not count it as gone.
        """
        self.mark_gone(record)
        self._merged_pages.add(record.page_hash)

    def save(self) -> None:
        """Writes the differences. A record whose words have changed is deleted and inserted."""
        confirmed = []
        updated = []
        inserted = []
        for key, record in sorted(self._records.items()):
            old = self._stored.get(key)
            if record == old:
                continue
            if not old or (old.fields, old.gone_at) != (record.fields, record.gone_at):
                inserted.append(record)
            elif old._replace(crawled_at=self.now) == record:
                confirmed.append(key)
            else:
                others = record._asdict()
                del others["fields"], others["url_hash"]
                updated.append(others | {"of": key})
        replaced = {each.url_hash for each in inserted} & self._stored.keys()
        removed = self._stored.keys() - self._records.keys()
        connection = self._connection
        rows_among(connection, _CONFIRM, page_record.c.url_hash, confirmed, now=self.now)
        if updated:
            connection.execute(_CHANGE, updated)
        rows_among(connection, _DELETE, page_record.c.url_hash, replaced | removed)
        insert_rows(connection, page_record, Record._fields, inserted)
        add_page_words(
            connection, {each.url_hash: each.fields for each in inserted if not each.gone_at}
        )
        empty = [
            page for page in self._merged_pages if all(each.gone_at for each in self.on_page(page))
        ]
        forget_pages(connection, empty)


def are_equal(fields: str, others: str) -> bool:
    """Returns whether two JSON texts hold the same fields, in any order."""
    return fields == others or json.loads(fields) == json.loads(others)


def first_value(fields: str) -> Any:
    """Returns a record's first field, which counts as its name."""
    return next(iter(json.loads(fields).values()), None)
