"""What a catalogue remembers of each address, so that a later crawl fetches only what changed."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection

from infoant.catalogue.backfills import run_backfills
from infoant.catalogue.catalogue import Catalogue
from infoant.core.masking.records import RecordMask
from infoant.jobs.work import Item, Job
from infoant.sites.links import read_link
from infoant.sites.page_links import PageLinks
from infoant.sites.records.backfills import page_backfills
from infoant.sites.records.keys import hash_of
from infoant.sites.records.merging import Times, record_times
from infoant.sites.states import pack, read_states, unpack, write_states


class PageState(NamedTuple):
    """What a crawl learnt at one address. It is stored as a list, so keep the fields' order."""

    conditions: Sequence[str] = ()  # Header lines for a conditional request.
    lastmod: str = ""  # As its sitemap gave it.
    profile: str = ""  # The digest of the profile that read it.
    records_hash: str = ""  # the `page_hash` of its records
    records_url: str = ""  # The address of its records, if that is not its own.
    infohash: str = ""  # Set if the address gave a torrent.
    has_masked_links: bool = False
    page_links: PageLinks = PageLinks()

    @classmethod
    def of(cls, page_links: PageLinks, profile: str, mask: RecordMask) -> "PageState":
        """Returns the state of a page that has just been read, with its links masked."""
        masked = page_links.masked(mask)
        return cls(profile=profile, has_masked_links=masked is not page_links, page_links=masked)

    def packed(self) -> bytes | None:
        """Returns the stored form, or None if that is too large to keep."""
        return pack([*self[:-1], self.page_links._replace(listed=dict(self.page_links.listed))])

    @classmethod
    def unpacked(cls, packed: bytes) -> "PageState":
        *values, page_links = unpack(packed)
        return cls._make([*values, PageLinks._make(page_links)])


class Remembered(NamedTuple):
    """A page's stored state, and the times of its records."""

    state: PageState
    records: list[Times]


class Memory:
    """Reads and writes page states for one job, in one lane."""

    def __init__(self, catalogue: Catalogue, job: Job[Any]) -> None:
        self._catalogue = catalogue
        self._stopped = job.stopped

    def recall(self, items: Sequence[Item[Any, Any]]) -> dict[Item[Any, Any], Remembered]:
        """Returns what is remembered for each of the items that an earlier crawl visited."""
        keys = {item: hash_of(link.canonical) for item in items if (link := read_link(item.text))}

        def read(connection: Connection) -> dict[str, Remembered]:
            packed = read_states(connection, keys.values())
            states = {key: PageState.unpacked(each) for key, each in packed.items()}
            times = record_times(connection, {each.records_hash for each in states.values()} - {""})
            return {
                key: Remembered(each, times.get(each.records_hash, []))
                for key, each in states.items()
            }

        # Records from before an upgrade cannot be merged until the backfill has reached them.
        for _ in run_backfills(self._catalogue, page_backfills(self._catalogue), self._stopped):
            pass
        found = self._catalogue.read(read, self._stopped)
        return {item: found[key] for item, key in keys.items() if key in found}

    def keep(self, by_url: Mapping[str, PageState]) -> None:
        """Stores these states, by canonical address."""
        states = {hash_of(url): state.packed() for url, state in by_url.items()}
        self._catalogue.write(lambda db: write_states(db, states), self._stopped)
