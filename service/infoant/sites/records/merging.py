"""Merges the records that a crawl has read into the catalogue's page_record table.

Each record is stored once, with the times when it was first seen, changed and went. One page may
have several addresses: the one that was requested, its canonical URL, those that redirect to it,
and variants that differ only by tracking parameters and the like. Its records are kept under one of
them.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from types import MappingProxyType
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, select, update

from infoant.catalogue.tables import page_record, utc_now
from infoant.core.masking.records import RecordMask
from infoant.core.sql.bulk import insert_rows, rows_among
from infoant.core.text import storable
from infoant.search.record_words import add_page_words, values_in
from infoant.sites.records.keys import hash_of, is_masked, plain_address

_ROWS = select(page_record)
_DELETE = delete(page_record)
_TIMES = select(*page_record.c["page_hash", "first_seen", "changed_at", "gone_at"])
_CONFIRM = update(page_record).values(crawled_at=bindparam("now"))
_CONFIRM_LIVE = _CONFIRM.where(page_record.c.gone_at.is_(None))


class PageRecords(NamedTuple):
    """The records that were read from one page, and the page's other addresses."""

    url: str
    profile: str = ""
    # Each record's fields as JSON, by its name within the page. The name is "" unless the page is a
    # list.
    fields: Mapping[str, str] = MappingProxyType({})
    canonical: str | None = None  # The page's rel=canonical URL, if that can be believed.
    is_whole: bool = True  # Whether every row was read. Only then are missing records marked gone.
    redirected_from: Sequence[str] = ()
    redirects_to: str | None = None  # If set, the page has no records of its own.


class Times(NamedTuple):
    """When a record was first seen, last changed, and found to be gone."""

    first_seen: datetime
    changed_at: datetime
    gone_at: datetime | None


class StoredPage(NamedTuple):
    """The address under which a page's records were stored, and their times."""

    url: str
    records: list[Times]
    displaced: str | None = None  # Another page, whose record was moved away from this address.


class _RecordRow(NamedTuple):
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
    plain_hash: str


def record_times(connection: Connection, page_hashes: Collection[str]) -> dict[str, list[Times]]:
    """Returns the times of each page's records, by the page's hash."""
    times = defaultdict(list)
    for page_hash, *moments in rows_among(connection, _TIMES, page_record.c.page_hash, page_hashes):
        times[page_hash].append(Times(*moments))
    return times


def confirm_records(connection: Connection, page_hashes: Collection[str]) -> None:
    """Sets `crawled_at` to now for the live records of pages that have not changed."""
    rows_among(connection, _CONFIRM_LIVE, page_record.c.page_hash, page_hashes, now=utc_now())


def write_page_records(
    connection: Connection, pages: Sequence[PageRecords], began: datetime, mask: RecordMask
) -> list[StoredPage]:
    """Stores the pages' records, and returns a StoredPage for each page.

    `began` is when the crawl began. Writing a page twice changes only `crawled_at`.
    """
    batch = _Batch(connection, pages, began, mask)
    stored = list(map(batch.add, pages))
    for page in pages:  # Redirects are merged last, since their targets may be in this batch.
        if page.redirects_to:
            batch.merge_redirect(page.url, page.redirects_to)
    batch.save(connection)
    return stored


class _Batch:
    """The stored rows that a batch of pages may affect, changed in memory and then saved.

    They are merged in memory because several addresses in one batch may prove to be one page.
    """

    def __init__(
        self,
        connection: Connection,
        pages: Sequence[PageRecords],
        began: datetime,
        mask: RecordMask,
    ) -> None:
        self._mask = mask
        self._began = began
        self._now = max(utc_now(), began)
        urls = {
            url
            for page in pages
            for url in (page.url, page.canonical, page.redirects_to, *page.redirected_from)
            if url
        }
        with_canonical = {
            url for page in pages if page.canonical for url in (page.url, page.canonical)
        }
        found = rows_among(connection, _ROWS, page_record.c.page_hash, map(hash_of, urls))
        found += rows_among(
            connection, _ROWS, page_record.c.plain_hash, set(map(_plain_hash, with_canonical))
        )
        self._before = {row.url_hash: _RecordRow._make(row) for row in found}
        self._pages: defaultdict[str, dict[str, _RecordRow]] = defaultdict(dict)  # by page_hash
        self._variants: defaultdict[str, set[str]] = defaultdict(set)  # page_hashes, by plain_hash
        for row in self._before.values():
            self._put(row)

    def add(self, page: PageRecords) -> StoredPage:
        """Puts a page's records under its canonical URL if it may, and else under its own."""
        if page.redirects_to:
            return StoredPage(page.url, [])
        url = page.url
        if page.canonical and self._may_use_canonical(page, page.canonical):
            url = page.canonical
        displaced = self._undo_wrong_merge(page) if url == page.url else None
        self._replace_rows(page, url)
        for old_url in page.redirected_from:
            self.merge_redirect(old_url, url)
        rows = self._pages[hash_of(url)].values()
        times = [Times(row.first_seen, row.changed_at, row.gone_at) for row in rows]
        return StoredPage(url, times, displaced)

    def save(self, connection: Connection) -> None:
        """Writes the differences: a new `crawled_at` by an update, and other rows anew."""
        after = {key: row for rows in self._pages.values() for key, row in rows.items()}
        differing = {key: row for key, row in after.items() if row != self._before.get(key)}
        confirmed = {
            key
            for key, row in differing.items()
            if (old := self._before.get(key)) and old._replace(crawled_at=self._now) == row
        }
        new = sorted(row for key, row in differing.items() if key not in confirmed)
        kept = (after.keys() - differing.keys()) | confirmed
        rows_among(connection, _CONFIRM, page_record.c.url_hash, confirmed, now=self._now)
        rows_among(connection, _DELETE, page_record.c.url_hash, self._before.keys() - kept)
        insert_rows(connection, page_record, _RecordRow._fields, new)
        add_page_words(connection, {row.url_hash: row.fields for row in new if not row.gone_at})

    def _replace_rows(self, page: PageRecords, url: str) -> None:
        """Replaces the rows at `url` with the page's records, and keeps their history."""
        page_hash = hash_of(url)
        now = self._now
        earlier = self._take_variants(page, url) if url == page.canonical else []
        old = self._pages.pop(page_hash, {})
        # A record that was stored under another of the page's addresses passes its times on. A row
        # of a list is matched by its fields, since its key depends on the address.
        inherited = {row.fields if row.position is not None else "": row for row in earlier}
        read_from = self._masked(page.url) if url != page.url else None
        for position, (name, fields) in enumerate(page.fields.items()):
            url_hash = hash_of(f"{url}#{name}") if name else page_hash
            row = _RecordRow(
                url_hash=url_hash,
                url=self._masked(url),
                profile=page.profile,
                fields=fields,
                crawled_at=now,
                first_seen=now,
                changed_at=now,
                gone_at=None,
                returned_at=None,
                read_from=read_from,
                position=position if name else None,
                page_hash=page_hash,
                plain_hash=_plain_hash(url),
            )
            before = old.pop(url_hash, None) or inherited.get(fields if name else "")
            if before:
                row = row._replace(first_seen=before.first_seen)
            if before and _are_equal(before.fields, fields):
                is_back = before.gone_at or before.url_hash != url_hash
                returned_at = now if is_back else before.returned_at
                row = row._replace(changed_at=before.changed_at, returned_at=returned_at)
            self._put(row)
        for row in old.values():
            is_newly_gone = page.is_whole and not row.gone_at
            self._put(row._replace(gone_at=now, crawled_at=now) if is_newly_gone else row)

    def _record_at(self, url: str) -> _RecordRow | None:
        """Returns the record of a page that is not a list, or None if it has none or it is gone."""
        key = hash_of(url)
        row = self._pages[key].get(key)
        return row if row and not row.gone_at else None

    def _may_use_canonical(self, page: PageRecords, canonical: str) -> bool:
        """Returns whether the page's record may be stored under its canonical URL.

        It may not if a different record is there, since some sites name one URL on many pages.
        """
        row = self._record_at(canonical)
        if not row or row.read_from == self._masked(page.url):
            return True
        return _is_same_record(row, page.url, page.fields.get("", "{}"))

    def _undo_wrong_merge(self, page: PageRecords) -> str | None:
        """Moves another page's record away from this page's URL, and returns that page's URL.

        Earlier in this crawl, the other page named this URL as canonical, so its record was stored
        here. Now that this page proves to hold a different record, the other goes back to the
        address that it was read from. Returns None if there is nothing to undo.
        """
        row = self._record_at(page.url)
        fields = page.fields.get("")
        if not (row and fields and row.read_from and row.crawled_at >= self._began):
            return None
        url = row.read_from
        if is_masked(url) or _is_same_record(row, url, fields):
            return None
        del self._pages[row.page_hash][row.url_hash]
        key = hash_of(url)
        plain = _plain_hash(url)
        self._put(
            row._replace(url_hash=key, url=url, read_from=None, page_hash=key, plain_hash=plain)
        )
        return url

    def merge_redirect(self, old_url: str, url: str) -> None:
        """Merges the record at `old_url` into the one at `url`, to which it now redirects.

        If the two are different records, as after a redirect to a login page, both are left alone.
        """
        old = self._record_at(old_url)
        new = self._record_at(url)
        if old and new and old is not new and _is_same_record(new, old_url, old.fields):
            del self._pages[old.page_hash][old.url_hash]
            is_same = _are_equal(old.fields, new.fields)
            changed_at = min(old.changed_at, new.changed_at) if is_same else new.changed_at
            first_seen = min(old.first_seen, new.first_seen)
            self._put(
                new._replace(first_seen=first_seen, changed_at=changed_at, returned_at=self._now)
            )

    def _take_variants(self, page: PageRecords, url: str) -> list[_RecordRow]:
        """Removes and returns the rows under this page's other addresses, the oldest last."""
        keys = {
            hash_of(page.url),
            *self._variants[_plain_hash(url)],
            *self._variants[_plain_hash(page.url)],
        }
        rows = [row for key in keys - {hash_of(url)} for row in self._pages.pop(key, {}).values()]
        return sorted(rows, key=lambda row: row.first_seen, reverse=True)

    def _masked(self, url: str) -> str:
        return storable(self._mask.text(url))

    def _put(self, row: _RecordRow) -> None:
        self._pages[row.page_hash][row.url_hash] = row
        self._variants[row.plain_hash].add(row.page_hash)


def _is_same_record(row: _RecordRow, url: str, fields: str) -> bool:
    """Returns whether the row has the same plain address as `url`, or the same first field."""
    return _plain_hash(url) == row.plain_hash or values_in(row.fields)[:1] == values_in(fields)[:1]


def _plain_hash(url: str) -> str:
    return hash_of(plain_address(url))


def _are_equal(fields: str, others: str) -> bool:
    """Returns whether two JSON texts hold the same fields, in any order."""
    return fields == others or json.loads(fields) == json.loads(others)
