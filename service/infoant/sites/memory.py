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
    conditions: Sequence[str] = ()  # header lines that ask for it only if it has changed
    lastmod: str = ""  # that its sitemap gave
    profile: str = ""  # the digest of the one that read it
    records_hash: str = ""  # the `page_hash` of its records
    records_url: str = ""  # their address, if it is another
    infohash: str = ""  # if it is a torrent
    has_keys: bool = False  # some of its links are masked
    page_links: PageLinks = PageLinks()

    @classmethod
    def of(cls, page_links: PageLinks, profile: str, mask: RecordMask) -> "PageState":
        masked = page_links.masked(mask)
        return cls(profile=profile, has_keys=masked is not page_links, page_links=masked)

    def packed(self) -> bytes | None:
        return pack([*self[:-1], self.page_links._replace(listed=dict(self.page_links.listed))])

    @classmethod
    def unpacked(cls, packed: bytes) -> "PageState":
        *values, page_links = unpack(packed)
        return cls._make([*values, PageLinks._make(page_links)])


class Remembered(NamedTuple):
    state: PageState
    records: list[Times]


class Memory:
    """One job's view of it, in one lane."""

    def __init__(self, catalogue: Catalogue, job: Job[Any]) -> None:
        self._catalogue = catalogue
        self._stopped = job.stopped

    def recall(self, items: Sequence[Item[Any, Any]]) -> dict[Item[Any, Any], Remembered]:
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
        states = {hash_of(url): state.packed() for url, state in by_url.items()}
        self._catalogue.write(lambda db: write_states(db, states), self._stopped)
