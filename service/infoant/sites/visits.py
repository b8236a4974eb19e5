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
    url: str  # its canonical form
    state: PageState | None  # None forgets the page
    is_state_new: bool = True
    records: PageRecords | None = None  # if they were read anew


def write_visits(
    connection: Connection, visits: Sequence[Visit], began: datetime, mask: RecordMask
) -> list[StoredPage]:
    """Gives a stored page for each visit that has records."""
    stored = write_page_records(
        connection, [each.records for each in visits if each.records], began, mask
    )
    where, states = iter(stored), {}
    for visit in visits:
        state = visit.state
        if visit.records and (url := next(where).url) and state:
            other = mask.text(url) if url != visit.url else ""
            state = state._replace(records_hash=hash_of(url), records_url=other)
        if visit.is_state_new:
            states[hash_of(visit.url)] = state.packed() if state else None
    # The next crawl reads these again, and finds their records at their own addresses.
    states |= {hash_of(page.displaced): None for page in stored if page.displaced}
    write_states(connection, states)
    unchanged = {each.state.records_hash for each in visits if each.state and not each.records}
    confirm_records(connection, unchanged - {""})
    return stored


def count_records(
    result: Result, page_hash: str, records: Sequence[Times], began: datetime
) -> None:
    """By their times, so that a page which is stored again after a crash counts the same."""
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
