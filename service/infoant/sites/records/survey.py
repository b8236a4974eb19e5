"""Reads the records that a crawl answers for: those that were found from its start addresses."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, partial
from threading import Event
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, case, func, select

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.tables import page_record
from infoant.core.sql.bulk import rows_among
from infoant.jobs.work import Count
from infoant.sites.records.batch import Crawl, Record
from infoant.sites.records.starts import forget_pages, pages_from

_PAGES_AT_ONCE = 1000
_RECORDS_AT_ONCE = 500
_RECORDS = select(page_record)
_IS_LIVE = page_record.c.gone_at.is_(None)


class Survey:
    """One crawl's records, read a few at a time, each time in a transaction of its own."""

    def __init__(
        self, catalogue: Catalogue, crawl: Crawl, starts: Collection[str], stopped: Event
    ) -> None:
        self._catalogue = catalogue
        self._crawl = crawl
        self._starts = starts
        self._stopped = stopped

    @cached_property
    def start_of_page(self) -> dict[str, str]:
        """One of the starts from which each page was found, by the page's hash."""
        return self._catalogue.read(partial(pages_from, starts=self._starts), self._stopped)

    def unconfirmed_pages(self) -> Iterator[tuple[str, str]]:
        """Yields the hash and the address of each page with a live record that was not seen."""
        query = (
            select(page_record.c.page_hash, func.coalesce(*page_record.c["read_from", "url"]))
            .where(_IS_LIVE, page_record.c.crawled_at < self._crawl.began)
            .where(page_record.c.held_by.is_(None) | (page_record.c.held_by != self._crawl.uuid))
            .distinct()
        )
        yield from map(tuple, self._of_its_pages(query))

    def forget_empty_pages(self) -> None:
        """Forgets the pages whose records were all gone, or had moved, before this crawl."""
        is_current = _IS_LIVE | (page_record.c.gone_at >= self._crawl.began)
        query = select(page_record.c.page_hash).where(is_current).distinct()
        empty = self.start_of_page.keys() - {page for (page,) in self._of_its_pages(query)}
        if empty:
            self._catalogue.write(partial(forget_pages, page_hashes=empty), self._stopped)

    def counts(self) -> Counter[Count]:
        """Counts the records that the crawl has seen, and those that are new, changed or gone."""
        began = self._crawl.began
        is_seen = _IS_LIVE & (page_record.c.crawled_at >= began)
        is_new = page_record.c.first_seen >= began
        conditions = {
            Count.RECORDS: is_seen,
            Count.NEW: is_seen & is_new,
            Count.CHANGED: is_seen & ~is_new & (page_record.c.changed_at >= began),
            Count.GONE: page_record.c.gone_at >= began,
        }
        query = select(*(func.count(case((each, 1))) for each in conditions.values()))
        counts = Counter(dict.fromkeys(conditions, 0))
        for row in self._of_its_pages(query):
            counts.update(dict(zip(conditions, row, strict=True)))
        return counts

    def held_records(self) -> Iterator[list[Record]]:
        """Yields the records whose changes the crawl has held back."""
        for records in self._records(page_record.c.held_by == self._crawl.uuid):
            yield [each for each in records if each.held_by == self._crawl.uuid]

    def live_records(self, *conditions: ColumnElement[bool]) -> Iterator[list[Record]]:
        for pages in self._groups_of_pages():
            yield from self._records(page_record.c.page_hash.in_(pages), _IS_LIVE, *conditions)

    def _records(self, *conditions: ColumnElement[bool]) -> Iterator[list[Record]]:
        """Yields the matching records in groups. Their keys are read first, as they are small."""
        query = select(page_record.c.url_hash).where(*conditions)
        keys = self._catalogue.read(lambda db: db.scalars(query).all(), self._stopped)
        for start in range(0, len(keys), _RECORDS_AT_ONCE):
            read = partial(_records_with, keys[start : start + _RECORDS_AT_ONCE])
            yield self._catalogue.read(read, self._stopped)

    def _of_its_pages(self, query: "Select[*tuple[Any, ...]]") -> Iterator[Row[*tuple[Any, ...]]]:
        """Yields the rows that a query gives for each group of the crawl's pages."""
        for pages in self._groups_of_pages():
            read = partial(
                rows_among, statement=query, column=page_record.c.page_hash, values=pages
            )
            yield from self._catalogue.read(read, self._stopped)

    def _groups_of_pages(self) -> Iterator[list[str]]:
        pages = list(self.start_of_page)
        for start in range(0, len(pages), _PAGES_AT_ONCE):
            yield pages[start : start + _PAGES_AT_ONCE]


def _records_with(keys: Sequence[str], connection: Connection) -> list[Record]:
    return list(map(Record._make, rows_among(connection, _RECORDS, page_record.c.url_hash, keys)))
