"""The work of the downloads lane: the address of a .torrent file in, a catalogued torrent out."""

from collections.abc import Sequence
from functools import partial
from urllib.parse import urlsplit

from infoant.fetch.errors import Redirected
from infoant.fetch.fetcher import Document, host_of
from infoant.pages.extraction import Mismatch, mismatched
from infoant.pages.fetcher import PageFetcher
from infoant.pages.links import Link, key_of, read_link
from infoant.pages.redirects import is_same, redirected
from infoant.pages.scope import Scope
from infoant.torrents.envelope import MAX_TORRENT_BYTES, NotATorrent, open_envelope
from infoant.torrents.reading import Reader
from infoant.torrents.store import TorrentStore
from infoant.work import Found, Item, Job, Later, NewItem, Outcome, Result

LANE = "downloads"


def new_item(link: Link, redirected_from: Sequence[str] | None = None) -> NewItem:
    return NewItem(LANE, link.url, redirected_from, key=key_of(f"{LANE} {link.canonical}"))


class Downloads:
    """No hash was asked for, so a torrent is stored under the hash that it has."""

    def __init__(self, job: Job, pages: PageFetcher, store: TorrentStore, reader: Reader) -> None:
        self._scope = Scope(job.options)
        self._pages = pages
        self._store = store
        self._reader = reader

    def screen(self, items: Sequence[Item]) -> list[Result]:
        return []

    def attempt(self, item: Item) -> Result | Found | Later:
        here = read_link(item.text)
        assert here
        try:
            document = self._pages.get(
                item, here.url, limit=MAX_TORRENT_BYTES, follows=partial(is_same, here)
            )
        except Redirected as redirect:
            return self._redirected(item, [*(item.brief or ()), here.canonical], redirect.url)
        if not isinstance(document, Document):
            return document
        try:
            envelope = open_envelope(document.body)
        except NotATorrent as error:
            return Result(item, Outcome.NOT_FOUND, f"the answer is {error}")
        item.text = envelope.sha1  # from here on, the log and the catalogue know it by its hash
        return self._reader.read(item, envelope, host_of(urlsplit(document.url)))

    def store(self, found: Sequence[Found]) -> list[Result]:
        return self._store.store(found)

    def _redirected(self, item: Item, redirected_from: list[str], url: str) -> Result:
        def onward(link: Link) -> NewItem | None:
            return None if self._scope.denies(link) else new_item(link, redirected_from)

        try:
            return redirected(item, redirected_from, url, onward)
        except Mismatch as mismatch:
            return mismatched(item, mismatch)
