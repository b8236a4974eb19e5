"""The work of the downloads lane: fetches the .torrent files that pages link, and stores them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

from infoant.core.steps import Later, Steps
from infoant.jobs.work import Found, Item, Job, NewItem, Outcome, Result, resume
from infoant.net.fetcher import Document, host_of
from infoant.profiles.extraction import Mismatch, mismatched
from infoant.sites.fetcher import PageFetcher
from infoant.sites.links import Link, key_of, read_link
from infoant.sites.memory import Memory, PageState
from infoant.sites.redirects import fetch_or_redirect
from infoant.sites.scope import CrawlOptions, Scope
from infoant.torrents.crawl import left_out_key
from infoant.torrents.metadata.envelope import MAX_TORRENT_BYTES, NotATorrent, open_envelope
from infoant.torrents.reading import ParsedTorrent, Reader
from infoant.torrents.storage.store import TorrentStore

LANE = "downloads"

RedirectedFrom = Sequence[str] | None
DownloadItem = Item[RedirectedFrom, Steps[Result | Found[ParsedTorrent]]]


def new_item(link: Link, redirected_from: RedirectedFrom = None) -> NewItem:
    """Returns the item that downloads a link."""
    return NewItem(LANE, link.url, redirected_from, key=key_of(f"{LANE} {link.canonical}"))


class Downloads:
    """The `Work` for one job's torrent files.

    Each is stored under whatever hash it proves to have.
    """

    def __init__(
        self,
        job: Job[CrawlOptions],
        memory: Memory,
        pages: PageFetcher,
        store: TorrentStore,
        reader: Reader,
    ) -> None:
        self._is_full = job.options.get("full", False)
        self._memory = memory
        # The address of each item that waits to be stored.
        self._addresses: dict[DownloadItem, str] = {}
        self._scope = Scope(job.options)
        self._pages = pages
        self._store = store
        self._reader = reader

    def screen(self, items: Sequence[DownloadItem]) -> list[Result]:
        """Settles the addresses that gave an earlier crawl a torrent which is still stored."""
        remembered = self._memory.recall(items)
        by_hash = {
            replace(item, text=old.state.infohash): item
            for item, old in remembered.items()
            if old.state.infohash and not self._is_full
        }
        known = self._store.settle_known(list(by_hash)) if by_hash else []
        return [replace(each, item=by_hash[each.item]) for each in known]

    def attempt(self, item: DownloadItem) -> Result | Found[ParsedTorrent] | Later:
        return resume(item, self._download)

    def store(self, found: Sequence[Found[ParsedTorrent]]) -> list[Result]:
        """Stores the torrents, and remembers which address gave each."""
        states = {self._addresses[each.item]: PageState(infohash=each.item.text) for each in found}
        self._memory.keep(states)
        results = list(map(_covering_its_hash, self._store.store(found)))
        for each in found:
            del self._addresses[each.item]
        return results

    def waiting_for(self, item: DownloadItem) -> str:
        return self._pages.waiting_for(item.text)

    def _download(self, item: DownloadItem) -> Steps[Result | Found[ParsedTorrent]]:
        here = read_link(item.text)
        get = partial(self._pages.get, limit=MAX_TORRENT_BYTES)
        assert here
        try:
            document = yield from fetch_or_redirect(
                item, here, item.payload or (), get, self._target
            )
            if not isinstance(document, Document):
                return document
            envelope = open_envelope(document.body)
        except Mismatch as mismatch:
            return mismatched(item, mismatch)
        except NotATorrent as error:
            return Result(item, Outcome.NOT_FOUND, f"the answer is {error}")
        address = item.text
        item.text = envelope.sha1  # From here on, the log and the catalogue know it by its hash.
        try:
            answer = self._reader.read(item, envelope, host_of(urlsplit(document.url)))
        except Exception:
            item.text = address  # After a shortage of memory, the download starts again.
            raise
        if isinstance(answer, Result):
            return _covering_its_hash(answer)
        self._addresses[item] = here.canonical
        return answer

    def _target(self, link: Link, redirected_from: list[str]) -> NewItem | None:
        return None if self._scope.denies(link) else new_item(link, redirected_from)


def _covering_its_hash(result: Result) -> Result:
    """Marks the hash of a torrent that was read but left out as done.

    Otherwise a magnet link to the same torrent would ask the caches for it.
    """
    if result.outcome not in (Outcome.STORED, Outcome.KNOWN):
        result.covers = left_out_key(result.item.text)
    return result
