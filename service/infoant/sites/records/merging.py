"""Merges what a crawl's pages have given into the catalogue's page_record table.

One page may have several addresses: the one that was requested, its canonical URL, and variants
that differ only by "www." and the like. Its record is kept under one of them, and only one of them
gives its fields. The page's own address comes before a variant that names it as canonical.
"""

from collections.abc import Sequence

from sqlalchemy import Connection

from infoant.catalogue.tables import page_record
from infoant.core.masking.records import RecordMask
from infoant.core.text import storable
from infoant.sites.records.batch import Crawl, Record, RecordBatch, first_value
from infoant.sites.records.changes import apply_fields, refusal_of_new
from infoant.sites.records.holds import Change, Hold
from infoant.sites.records.keys import (
    are_alike,
    hash_of,
    is_masked,
    plain_hash,
    plain_hash_to_store,
    usual_spellings,
    without_tracking,
)
from infoant.sites.records.lists import hold_as_missing, merge_list, name_hashes, rows_of
from infoant.sites.records.pages import PageAway, PageRecords, StoredPage


class Merger:
    """Merges one batch of pages, within one transaction. Merging a page twice does no harm."""

    def __init__(
        self,
        connection: Connection,
        pages: Sequence[PageRecords | PageAway],
        crawl: Crawl,
        mask: RecordMask,
    ) -> None:
        """Loads and locks the records that these pages may affect."""
        self.batch = RecordBatch(connection, crawl)
        self._mask = mask
        read = [page for page in pages if isinstance(page, PageRecords)]
        urls = {page.url for page in pages} | {page.canonical for page in read if page.canonical}
        earlier = {page.records_hash for page in pages if isinstance(page, PageAway)}
        names = {name for page in read if page.is_list for name in name_hashes(page)}
        spellings = {url for page in read for url in _spellings_to_merge(page)}
        self.batch.load(page_record.c.page_hash, {*map(hash_of, urls | spellings), *earlier})
        self.batch.load(page_record.c.plain_hash, {*map(plain_hash, urls), *names})
        # A row that has been renamed still has the key of its first name.
        self.batch.load(
            page_record.c.url_hash, [name for name in names if not self.batch.get(name)]
        )

    def add(self, page: PageRecords | PageAway) -> StoredPage:
        if isinstance(page, PageAway):
            return self._add_away(page)
        if page.is_list:
            return merge_list(self.batch, page, self._masked(page.url))
        hold_as_missing(self.batch, rows_of(self.batch, page.url))  # It was a list before.
        if page.canonical and page.canonical != page.url:
            return self._add_variant(page, page.canonical)
        displaced = self._undo_wrong_merge(page)
        return self._store(page, page.url)._replace(other_pages=displaced)

    def _add_variant(self, page: PageRecords, canonical: str) -> StoredPage:
        """Stores the record of a page that names another address as canonical."""
        batch = self.batch
        there = batch.get(hash_of(canonical))
        if not there or self._may_replace(there, page, canonical):
            return self._store(page, canonical)
        is_same = are_alike(canonical, page.url) or _has_first_value(there, page.fields[""])
        if is_same and not batch.is_gone(there):
            for record in self._records_at(page.url):
                if not record.gone_at:
                    batch.mark_merged(record)
            return StoredPage(there.page_hash, is_source=False)
        # Some sites name one URL on many pages. But both may also have just got a new title.
        stored = self._store(page, page.url)
        own = batch.get(stored.page_hash)
        if own and not (own.held or batch.is_gone(there)):
            batch.hold(own, Hold(Change.VARIANT, target=there.url_hash))
        return stored

    def _may_replace(self, there: Record, page: PageRecords, canonical: str) -> bool:
        """Returns whether a page may give the fields of the record at its canonical URL."""
        if there.read_from == self._masked(page.url):
            return True
        return are_alike(canonical, page.url) and not self.batch.is_confirmed(there)

    def _store(self, page: PageRecords, url: str) -> StoredPage:
        """Stores a page's record at `url`. It inherits the history of its other addresses."""
        batch = self.batch
        key = hash_of(url)
        fields = page.fields[""]
        earlier = self._under_other_addresses(page, url)
        record = batch.get(key)
        if earlier and (not record or batch.is_gone(record)):
            record = max(earlier, key=lambda each: each.crawled_at)._replace(returned_at=batch.now)
        if not record:
            refusal = refusal_of_new(batch, page, fields)
            if refusal:
                return StoredPage(key, refusals=(refusal,))
            record = batch.new_record(key, page.profile, fields)
        for each in earlier:
            batch.mark_merged(each)
        record = record._replace(
            url_hash=key,
            url=self._masked(url),
            first_seen=min(each.first_seen for each in (record, *earlier)),
            read_from=self._masked(page.url) if url != page.url else None,
            page_hash=key,
            plain_hash=plain_hash_to_store(url),
        )
        refusal = apply_fields(batch, record, page, fields)
        return StoredPage(key, refusals=(refusal,) if refusal else ())

    def _under_other_addresses(self, page: PageRecords, url: str) -> list[Record]:
        """Returns the page's live records that are not stored at `url`."""
        records = self._records_at(page.url)
        if url == page.canonical:
            for address in (url, page.url):
                records += self.batch.with_plain_hash(plain_hash(address))
            for address in _spellings_to_merge(page):
                records += self.batch.on_page(hash_of(address))
        others = {each.url_hash: each for each in records if not (each.gone_at or each.is_row)}
        others.pop(hash_of(url), None)
        return list(others.values())

    def _records_at(self, url: str) -> list[Record]:
        """Returns the record at an address, and those that were stored there with session ids."""
        shown = self._masked(url)
        return [
            record
            for record in {
                *self.batch.on_page(hash_of(url)),
                *self.batch.with_plain_hash(plain_hash(url)),
            }
            if not record.is_row
            and (record.page_hash == hash_of(url) or without_tracking(record.url) == shown)
        ]

    def _undo_wrong_merge(self, page: PageRecords) -> tuple[str, ...]:
        """Moves another page's record away from this page's URL, and returns its new hash.

        The other page named this URL as canonical, so its record was stored here. Now that this
        page proves to hold a different record, the other goes back to where it was read from.
        """
        batch = self.batch
        record = batch.get(hash_of(page.url))
        url = record and not record.gone_at and record.read_from
        if not (record and url) or is_masked(url) or page.looks_like_error:
            return ()
        if are_alike(url, page.url) or _has_first_value(record, page.fields[""]):
            return ()
        key = hash_of(url)
        batch.load(page_record.c.url_hash, [key])
        batch.remove(record.url_hash)
        moved = record._replace(url_hash=key, url=url, read_from=None, page_hash=key)
        moved = moved._replace(plain_hash=plain_hash_to_store(url), returned_at=batch.now)
        batch.hold(moved, Hold(Change.VARIANT, target=record.url_hash))
        return (key,)

    def _add_away(self, page: PageAway) -> StoredPage:
        """Notes that a page is gone or redirects, for the records that it has given."""
        batch = self.batch
        detour = hash_of(page.target) if page.target and not page.is_permanent else ""
        hold_as_missing(batch, rows_of(batch, page.url), detour=detour)
        for record in self._records_at(page.url):
            if record.read_from or record.gone_at:
                continue  # A record that another page gives stands or falls with that one.
            if page.target:
                change = Change.MOVED if page.is_permanent else Change.REDIRECTED
                batch.hold(record, Hold(change, target=hash_of(page.target)))
            else:
                batch.hold(record, Hold(Change.BROKEN if page.is_linked else Change.REMOVED))
        given = batch.get(page.records_hash)
        if not given or given.gone_at or given.read_from != self._masked(page.url):
            return StoredPage(hash_of(page.url))
        # It was a variant, and the canonical page itself may still be there.
        if is_masked(given.url):
            batch.mark_gone(given)
            return StoredPage(given.page_hash)
        batch.put(given._replace(read_from=None))
        return StoredPage(given.page_hash, ask_next=given.url)

    def _masked(self, url: str) -> str:
        return storable(self._mask.text(url))


def _spellings_to_merge(page: PageRecords) -> list[str]:
    """Returns the addresses whose records a page takes over, if it names a canonical URL."""
    if page.is_list or not page.canonical:
        return []
    addresses = dict.fromkeys((page.canonical, page.url))
    return [each for url in addresses for each in usual_spellings(url)]


def _has_first_value(record: Record, fields: str) -> bool:
    """Returns whether a record has the first value of `fields`, or is about to get it."""
    held = Hold.unpacked(record.held).fields if record.held else ""
    return first_value(fields) in map(first_value, filter(None, (record.fields, held)))
