"""What a catalogue remembers of each address, so that a later crawl fetches only what changed."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection

from infoant.catalogue.backfills import pending_backfills
from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.page_backfill import PAGES, update_old_pages
from infoant.catalogue.page_keys import hash_of
from infoant.catalogue.page_records import Times, record_times
from infoant.catalogue.page_states import pack, read_states, unpack, write_states
from infoant.catalogue.record_masks import RecordMask
from infoant.pages.links import read_link
from infoant.pages.outline import Outline
from infoant.work import Item, Job


class PageState(NamedTuple):
    conditions: Sequence[str] = ()  # header lines that ask for it only if it has changed
    lastmod: str = ""  # that its sitemap gave
    profile: str = ""  # the digest of the one that read it
    records_hash: str = ""  # the `page_hash` of its records
    records_url: str = ""  # their address, if it is another
    infohash: str = ""  # if it is a torrent
    has_keys: bool = False  # some of its links are masked
    outline: Outline = Outline()

    @classmethod
    def of(cls, outline: Outline, profile: str, mask: RecordMask) -> "PageState":
        masked = outline.masked(mask)
        return cls(profile=profile, has_keys=masked is not outline, outline=masked)

    def packed(self) -> bytes | None:
        return pack([*self[:-1], self.outline._replace(listed=dict(self.outline.listed))])

    @classmethod
    def unpacked(cls, packed: bytes) -> "PageState":
        *values, outline = unpack(packed)
        return cls._make([*values, Outline._make(outline)])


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

        def read(connection: Connection) -> dict[str, Remembered] | None:
            if PAGES in pending_backfills(connection):
                return None
            packed = read_states(connection, keys.values())
            states = {key: PageState.unpacked(each) for key, each in packed.items()}
            times = record_times(connection, {each.records_hash for each in states.values()} - {""})
            return {
                key: Remembered(each, times.get(each.records_hash, []))
                for key, each in states.items()
            }

        # Records from before an upgrade cannot be merged until the backfill has reached them.
        while (found := self._catalogue.read(read, self._stopped)) is None:
            update_old_pages(self._catalogue, self._stopped)
        return {item: found[key] for item, key in keys.items() if key in found}

    def keep(self, by_url: Mapping[str, PageState]) -> None:
        states = {hash_of(url): state.packed() for url, state in by_url.items()}
        self._catalogue.write(lambda db: write_states(db, states), self._stopped)
