"""What a catalogue remembers of each address, so that a later crawl fetches only what changed."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from infoant.catalogue.backfills import run_backfills
from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.tables import page_record
from infoant.core.sql.bulk import rows_among
from infoant.jobs.work import Item, Job
from infoant.sites.links import read_link
from infoant.sites.records.backfills import page_backfills
from infoant.sites.records.keys import hash_of
from infoant.sites.states import PageState, read_states, write_states

_LIVE = func.count() - func.count(page_record.c.gone_at)
_RECORDS = select(
    page_record.c.page_hash,
    _LIVE,
    func.count(page_record.c.held_by),
    func.count(page_record.c.read_from),
).group_by(page_record.c.page_hash)


class Remembered(NamedTuple):
    """An address's stored state, and how its records stand now."""

    state: PageState = PageState()
    records_hash: str = ""
    live: int = 0
    held: int = 0
    read_elsewhere: int = 0  # records that another address than their own has given


class Memory:
    """Reads and writes page states for one job, in one lane."""

    def __init__(self, catalogue: Catalogue, job: Job[Any]) -> None:
        self._catalogue = catalogue
        self._stopped = job.stopped

    def recall(
        self, items: Sequence[Item[Any, Any]], records_hash_of: Callable[[Any], str] = lambda _: ""
    ) -> dict[Item[Any, Any], Remembered]:
        """Returns what is remembered of each item's address, which may be nothing.

        `records_hash_of` tells from an item's payload where its records are, if it knows that.
        """
        keys = {item: hash_of(link.canonical) for item in items if (link := read_link(item.text))}

        def read(connection: Connection) -> dict[Item[Any, Any], Remembered]:
            stored = read_states(connection, keys.values())
            states = {item: stored.get(key, PageState()) for item, key in keys.items()}
            pages = {
                item: records_hash_of(item.payload) or states[item].records_hash or key
                for item, key in keys.items()
            }
            rows = rows_among(connection, _RECORDS, page_record.c.page_hash, set(pages.values()))
            counts = {page: rest for page, *rest in rows}
            return {
                item: Remembered(states[item], page, *counts.get(page, ()))
                for item, page in pages.items()
            }

        # Records from before an upgrade cannot be merged until the backfill has reached them.
        for _ in run_backfills(self._catalogue, page_backfills(self._catalogue), self._stopped):
            pass
        return self._catalogue.read(read, self._stopped)

    def keep(self, by_url: Mapping[str, PageState]) -> None:
        """Stores these states, by canonical address."""
        states = {hash_of(url): state for url, state in by_url.items()}
        self._catalogue.write(lambda db: write_states(db, states), self._stopped)
