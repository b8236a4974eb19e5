"""The work of the downloads lane: fetches the .torrent files that pages link, and stores them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

from infoant.core.stages import run_alone
from infoant.core.steps import Later, Steps
from infoant.jobs.work import Found, Item, Job, NewItem, Outcome, Result, resume
from infoant.net.fetcher import Document, host_of
from infoant.profiles.extraction import Mismatch, mismatched
from infoant.sites.fetcher import Gone, PageFetcher, Unchanged
from infoant.sites.links import Link, key_of, read_link
from infoant.sites.memory import Memory
from infoant.sites.redirects import fetch_or_redirect
from infoant.sites.scope import CrawlOptions, Scope
from infoant.sites.states import PageKind, PageState
from infoant.torrents.metadata.envelope import MAX_TORRENT_BYTES, NotATorrent, open_envelope
from infoant.torrents.reading import ParsedTorrent, Reader
from infoant.torrents.storage.store import TorrentStore
from infoant.torrents.withholding import UNREAD_FILE_KEY, left_out_key

LANE = "downloads"

RedirectedFrom = Sequence[str] | None
# None stands for a file that has not changed since its torrent was stored.
Download = Found[ParsedTorrent | None]
DownloadItem = Item[RedirectedFrom, Steps[Result | Download]]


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
        self._remembered: dict[DownloadItem, PageState] = {}
        # The address of each item that waits to be stored, and what to remember of it.
        self._downloaded: dict[DownloadItem, tuple[Link, PageState]] = {}
        self._scope = Scope(job.options)
        self._pages = pages
        self._store = store
        self._reader = reader

    def screen(self, items: Sequence[DownloadItem]) -> list[Result]:
        """Loads what each address gave before. One that names its own hash needs no request."""
        if not self._is_full:
            self._remembered |= {
                item: old.state for item, old in self._memory.recall(items).items()
            }
        hashes = {item: self._remembered.get(item, PageState()).infohash for item in items}
        named = [item for item in items if hashes[item] and hashes[item] in item.text.lower()]
        results = self._settle_known(named)
        for item in named:  # If its torrent is no longer stored, it is downloaded whole.
            del self._remembered[item]
        return results

    def attempt(self, item: DownloadItem) -> Result | Download | Later:
        answer = resume(item, self._download)
        # A 404 says that there is no file, and one that was read and left out has its own key. Any
        # other outcome, such as a login page or a ban by robots.txt, leaves the torrent unknown.
        if isinstance(answer, Result) and answer.outcome and not isinstance(answer, Gone):
            answer.keys = answer.keys or [UNREAD_FILE_KEY]
        return answer

    def store(self, found: Sequence[Download]) -> list[Result]:
        """Stores the torrents, and remembers which address gave each."""
        unchanged = [each.item for each in found if not each.value]
        results = self._settle_known(unchanged)
        settled = {result.item for result in results}
        # The others' torrents have been deleted. Their addresses are forgotten, and asked again.
        deleted = {item: self._downloaded[item][0] for item in unchanged if item not in settled}
        results += [
            Result(item, None, follow=[new_item(link)._replace(key=None)])
            for item, link in deleted.items()
        ]
        new = [Found(each.item, each.value) for each in found if each.value]
        states = dict(self._downloaded[each.item] for each in new) | dict.fromkeys(
            deleted.values(), PageState()
        )
        if states:
            self._memory.keep({link.canonical: state for link, state in states.items()})
        results += map(_noting_if_left_out, self._store.store(new) if new else ())
        for each in found:
            del self._downloaded[each.item]
            self._remembered.pop(each.item, None)
        return results

    def _settle_known(self, items: Sequence[DownloadItem]) -> list[Result]:
        """Gives a result to those items whose remembered torrent is still stored."""
        by_hash = {replace(item, text=self._remembered[item].infohash): item for item in items}
        known = self._store.settle_known(list(by_hash)) if by_hash else []
        return [replace(each, item=by_hash[each.item]) for each in known]

    def waiting_for(self, item: DownloadItem) -> str:
        return self._pages.waiting_for(item.text)

    def _download(self, item: DownloadItem) -> Steps[Result | Download]:
        here = read_link(item.text)
        get = partial(self._pages.get, limit=MAX_TORRENT_BYTES)
        assert here
        old = self._remembered.get(item, PageState())
        conditions = old.conditions if old.infohash else ()
        try:
            document = yield from fetch_or_redirect(
                item, here, item.payload or (), get, self._target, conditions=conditions
            )
            if not isinstance(document, Document):
                return document
            envelope = open_envelope(document.body)
        except Unchanged:
            self._downloaded[item] = (here, old)
            return Found(item, None)
        except Mismatch as mismatch:
            return mismatched(item, mismatch)
        except NotATorrent as error:
            return Result(item, Outcome.NOT_FOUND, f"the answer is {error}")
        address = item.text
        item.text = envelope.sha1  # From here on, the log and the catalogue know it by its hash.
        try:
            answer = run_alone(self._reader.read(item, envelope, host_of(urlsplit(document.url))))
        except Exception:
            item.text = address  # After a shortage of memory, the download starts again.
            raise
        if isinstance(answer, Result):
            return _noting_if_left_out(answer)
        state = PageState(_conditions_for(document), infohash=item.text, kind=PageKind.TORRENT)
        self._downloaded[item] = (here, state)
        return Found(item, answer.value)

    def _target(self, link: Link, redirected_from: list[str]) -> NewItem | None:
        return None if self._scope.denies(link) else new_item(link, redirected_from)


def _conditions_for(document: Document) -> list[str]:
    """Returns the header lines that ask for a file only if it has changed since this reply."""
    sent_at = document.headers.get("date")
    return document.conditions or ([f"If-Modified-Since: {sent_at}"] if sent_at else [])


def _noting_if_left_out(result: Result) -> Result:
    """Marks the hash of a torrent that was read but left out as done.

    Otherwise a magnet link to the same torrent would ask the caches for it.
    """
    if result.outcome not in (Outcome.STORED, Outcome.KNOWN):
        result.keys = [left_out_key(result.item.text)]
    return result
