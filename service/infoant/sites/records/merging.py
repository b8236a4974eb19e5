"""What profiles have read from a site's pages: stored once each, with when it changed or went."""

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

_ROWS, _DELETE = select(page_record), delete(page_record)
_TIMES = select(*page_record.c["page_hash", "first_seen", "changed_at", "gone_at"])
_CONFIRM = update(page_record).values(crawled_at=bindparam("now"))
_CONFIRM_LIVE = _CONFIRM.where(page_record.c.gone_at.is_(None))


class PageRecords(NamedTuple):
    """What one page gave."""

    url: str
    profile: str = ""
    fields: Mapping[str, str] = MappingProxyType({})  # JSON, by a name within the page, or ""
    canonical: str | None = None  # the address that it names as its own
    is_whole: bool = True  # so the records that it had and now lacks are gone
    redirected_from: Sequence[str] = ()
    redirects_to: str | None = None  # then it has no records of its own


class Times(NamedTuple):
    first_seen: datetime
    changed_at: datetime
    gone_at: datetime | None


class StoredPage(NamedTuple):
    url: str
    records: list[Times]
    displaced: str | None = None  # a page whose record was wrongly at this address


class _RecordRow(NamedTuple):
    """As in the table."""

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
    times = defaultdict(list)
    for page_hash, *moments in rows_among(connection, _TIMES, page_record.c.page_hash, page_hashes):
        times[page_hash].append(Times(*moments))
    return times


def confirm_records(connection: Connection, page_hashes: Collection[str]) -> None:
    """For pages that have not changed."""
    rows_among(connection, _CONFIRM_LIVE, page_record.c.page_hash, page_hashes, now=utc_now())


def write_page_records(
    connection: Connection, pages: Sequence[PageRecords], began: datetime, mask: RecordMask
) -> list[StoredPage]:
    """`began` is when the crawl did. Writing a page twice changes only `crawled_at`."""
    batch = _Batch(connection, pages, began, mask)
    stored = list(map(batch.add, pages))
    for page in pages:  # only now, since the target may be in this batch
        if page.redirects_to:
            batch.merge_redirect(page.url, page.redirects_to)
    batch.save(connection)
    return stored


class _Batch:
    """Works on the rows in memory, since several of its pages may be one."""

    def __init__(
        self,
        connection: Connection,
        pages: Sequence[PageRecords],
        began: datetime,
        mask: RecordMask,
    ) -> None:
        self._mask = mask
        self._began, self._now = began, max(utc_now(), began)
        urls = {
            url
            for page in pages
            for url in (page.url, page.canonical, page.redirects_to, *page.redirected_from)
            if url
        }
        named = {url for page in pages if page.canonical for url in (page.url, page.canonical)}
        found = rows_among(connection, _ROWS, page_record.c.page_hash, map(hash_of, urls))
        found += rows_among(
            connection, _ROWS, page_record.c.plain_hash, set(map(_plain_hash, named))
        )
        self._before = {row.url_hash: _RecordRow._make(row) for row in found}
        self._pages: defaultdict[str, dict[str, _RecordRow]] = defaultdict(dict)  # by page_hash
        self._variants: defaultdict[str, set[str]] = defaultdict(set)  # page_hashes, by plain_hash
        for row in self._before.values():
            self._put(row)

    def add(self, page: PageRecords) -> StoredPage:
        if page.redirects_to:
            return StoredPage(page.url, [])
        may_take = page.canonical and self._may_take(page, page.canonical)
        url = page.canonical if page.canonical and may_take else page.url
        displaced = self._displace(page) if url == page.url else None
        self._replace_rows(page, url)
        for old_url in page.redirected_from:
            self.merge_redirect(old_url, url)
        rows = self._pages[hash_of(url)].values()
        times = [Times(row.first_seen, row.changed_at, row.gone_at) for row in rows]
        return StoredPage(url, times, displaced)

    def save(self, connection: Connection) -> None:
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
        page_hash, now = hash_of(url), self._now
        earlier = self._take_variants(page, url) if url == page.canonical else []
        old = self._pages.pop(page_hash, {})
        # A variant's record lends its times to the same record at this address.
        inherited = {row.fields if row.position is not None else "": row for row in earlier}
        read_from = self._shown(page.url) if url != page.url else None
        for position, (name, fields) in enumerate(page.fields.items()):
            url_hash = hash_of(f"{url}#{name}") if name else page_hash
            row = _RecordRow(
                *(url_hash, self._shown(url), page.profile, fields, now, now, now, None, None),
                *(read_from, position if name else None, page_hash, _plain_hash(url)),
            )
            if before := old.pop(url_hash, None) or inherited.get(name and fields):
                row = row._replace(first_seen=before.first_seen)
            if before and _are_equal(before.fields, fields):
                is_back = before.gone_at or before.url_hash != url_hash
                returned_at = now if is_back else before.returned_at
                row = row._replace(changed_at=before.changed_at, returned_at=returned_at)
            self._put(row)
        for row in old.values():
            goes = page.is_whole and not row.gone_at
            self._put(row._replace(gone_at=now, crawled_at=now) if goes else row)

    def _record_at(self, url: str) -> _RecordRow | None:
        """Its one record, unless that is gone."""
        row = self._pages[key := hash_of(url)].get(key)
        return row if row and not row.gone_at else None

    def _may_take(self, page: PageRecords, canonical: str) -> bool:
        """Not if another page's record is there: many pages may wrongly name one address."""
        row = self._record_at(canonical)
        if not row or row.read_from == self._shown(page.url):
            return True
        return _is_same_thing(row, page.url, page.fields.get("", "{}"))

    def _displace(self, page: PageRecords) -> str | None:
        """Moves back the record of a page that this crawl believed when it named this address."""
        row, fields = self._record_at(page.url), page.fields.get("")
        if not (row and fields and row.read_from and row.crawled_at >= self._began):
            return None
        url = row.read_from
        if is_masked(url) or _is_same_thing(row, url, fields):
            return None
        del self._pages[row.page_hash][row.url_hash]
        key, plain = hash_of(url), _plain_hash(url)
        self._put(
            row._replace(url_hash=key, url=url, read_from=None, page_hash=key, plain_hash=plain)
        )
        return url

    def merge_redirect(self, old_url: str, url: str) -> None:
        """A redirect to another thing, such as a login page, leaves the record alone."""
        old, new = self._record_at(old_url), self._record_at(url)
        if old and new and old is not new and _is_same_thing(new, old_url, old.fields):
            del self._pages[old.page_hash][old.url_hash]
            is_same = _are_equal(old.fields, new.fields)
            changed_at = min(old.changed_at, new.changed_at) if is_same else new.changed_at
            first_seen = min(old.first_seen, new.first_seen)
            self._put(
                new._replace(first_seen=first_seen, changed_at=changed_at, returned_at=self._now)
            )

    def _take_variants(self, page: PageRecords, url: str) -> list[_RecordRow]:
        """Removes the rows that are under this page's other addresses. The oldest is last."""
        keys = {
            hash_of(page.url),
            *self._variants[_plain_hash(url)],
            *self._variants[_plain_hash(page.url)],
        }
        rows = [row for key in keys - {hash_of(url)} for row in self._pages.pop(key, {}).values()]
        return sorted(rows, key=lambda row: row.first_seen, reverse=True)

    def _shown(self, url: str) -> str:
        return storable(self._mask.text(url))

    def _put(self, row: _RecordRow) -> None:
        self._pages[row.page_hash][row.url_hash] = row
        self._variants[row.plain_hash].add(row.page_hash)


def _is_same_thing(row: _RecordRow, url: str, fields: str) -> bool:
    """By its plain address, or by its first field."""
    return _plain_hash(url) == row.plain_hash or values_in(row.fields)[:1] == values_in(fields)[:1]


def _plain_hash(url: str) -> str:
    return hash_of(plain_address(url))


def _are_equal(fields: str, others: str) -> bool:
    return fields == others or json.loads(fields) == json.loads(others)
