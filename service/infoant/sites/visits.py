"""Stores what a crawl's pages gave, and counts their records."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from infoant.core.masking.records import RecordMask
from infoant.jobs.work import Count, Result
from infoant.sites.links import key_of
from infoant.sites.memory import PageState
from infoant.sites.records.keys import hash_of
from infoant.sites.records.merging import (
    PageRecords,
    StoredPage,
    Times,
    confirm_records,
    write_page_records,
)
from infoant.sites.states import write_states


@dataclass(slots=True)
class Visit:
    """A page's result, and what must be stored before it."""

    result: Result
    url: str  # The page's normalised address.
    state: PageState | None  # None deletes the page's stored state.
    is_state_new: bool = True
    records: PageRecords | None = None  # None if the page's records were not read again.


def write_visits(
    connection: Connection, visits: Sequence[Visit], began: datetime, mask: RecordMask
) -> list[StoredPage]:
    """Stores the visits' records and states. Returns a StoredPage for each visit with records."""
    stored = write_page_records(
        connection, [each.records for each in visits if each.records], began, mask
    )
    stored_pages = iter(stored)
    states = {}
    for visit in visits:
        state = visit.state
        url = next(stored_pages).url if visit.records else ""
        if url and state:
            other = mask.text(url) if url != visit.url else ""
            state = state._replace(records_hash=hash_of(url), records_url=other)
        if visit.is_state_new:
            states[hash_of(visit.url)] = state.packed() if state else None
    # A page whose record was moved back to its own address has a wrong state. Deleting that makes
    # the next crawl read the page again.
    states |= {hash_of(page.displaced): None for page in stored if page.displaced}
    write_states(connection, states)
    unchanged = {each.state.records_hash for each in visits if each.state and not each.records}
    confirm_records(connection, unchanged - {""})
    return stored


def count_records(
    result: Result, page_hash: str, records: Sequence[Times], began: datetime
) -> None:
    """Adds a page's new, changed and gone records to its result's counts.

    They are judged by their times, so that a page which is stored again after a crash counts the
    same.
    """
    counts = Counter(result.counts)
    for first_seen, changed_at, gone_at in records:
        if gone_at:
            counts[Count.GONE] += gone_at >= began
        else:
            counts[Count.RECORDS] += 1
            counts[Count.NEW] += first_seen >= began
            counts[Count.CHANGED] += first_seen < began <= changed_at
    result.counts = counts
    result.counts_key = key_of(f"records {page_hash}") if records else None
