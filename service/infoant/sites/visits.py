"""Stores what a crawl's pages gave: their records, their states, and where they were found from."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, update

from infoant.catalogue.tables import page_record
from infoant.core.masking.records import RecordMask
from infoant.core.sql.bulk import rows_among
from infoant.sites.records.batch import Crawl
from infoant.sites.records.keys import hash_of
from infoant.sites.records.merging import Merger
from infoant.sites.records.pages import PageAway, PageRecords, StoredPage
from infoant.sites.records.starts import note_starts
from infoant.sites.states import PageState, write_states

_CONFIRM = (
    update(page_record).where(page_record.c.gone_at.is_(None)).values(crawled_at=bindparam("now"))
)


class Visit(NamedTuple):
    """What must be stored for one address before its page has an outcome."""

    url: str  # normalised
    start: str  # from which the crawl has come here; see records/starts.py
    state: PageState | None = None  # None leaves the stored one.
    records: PageRecords | PageAway | None = None
    confirms: str = ""  # for an unchanged page, the `page_hash` of its records


class Stored(NamedTuple):
    """A page's stored records, as its result counts them."""

    page: StoredPage
    seen: int
    new: int
    changed: int
    is_blank_list: bool  # It is a list's page that has no rows, and has never had any.


def write_visits(
    connection: Connection, visits: Sequence[Visit], crawl: Crawl, mask: RecordMask
) -> list[Stored | None]:
    """Stores the visits, and returns what has become of each one's records, if it has any."""
    merger = Merger(connection, [each.records for each in visits if each.records], crawl, mask)
    batch = merger.batch
    results: list[Stored | None] = []
    states = {}
    found = {(visit.confirms, visit.start) for visit in visits if visit.confirms}
    for visit in visits:
        state = visit.state
        stored = None
        if visit.records:
            page = merger.add(visit.records)
            records = batch.on_page(page.page_hash)
            pages = (page.page_hash, *page.other_pages) if records else page.other_pages
            found |= {(each, visit.start) for each in pages}
            seen = list(filter(batch.is_confirmed, records)) if page.is_source else []
            new = sum(each.first_seen >= crawl.began for each in seen)
            changed = sum(each.first_seen < crawl.began <= each.changed_at for each in seen)
            is_read = isinstance(visit.records, PageRecords)
            is_blank = isinstance(visit.records, PageRecords) and not (
                visit.records.fields or records
            )
            stored = Stored(page, len(seen), new, changed, is_blank)
            state = _state_after(state, stored) if state and is_read else state
        if state:
            states[hash_of(visit.url)] = state
        results.append(stored)
    note_starts(connection, found)
    batch.save()
    write_states(connection, states)
    unchanged = {visit.confirms for visit in visits if visit.confirms}
    rows_among(connection, _CONFIRM, page_record.c.page_hash, unchanged, now=batch.now)
    return results


def _state_after(state: PageState, stored: Stored) -> PageState | None:
    """Returns what to remember of a page whose records have been merged, or None if it failed."""
    if stored.page.refusals:
        return None
    state = state._replace(records_hash=stored.page.page_hash)
    # A variant must be read each time, since it gives the record as soon as its source is gone.
    if stored.is_blank_list or not stored.page.is_source:
        return state._replace(conditions=(), lastmod="")
    return state
