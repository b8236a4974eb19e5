"""The work of the downloads lane: the address of a .torrent file in, a catalogued torrent out."""

from collections.abc import Sequence
from functools import partial
from urllib.parse import urlsplit

from infoant.fetch.errors import Redirected
from infoant.fetch.fetcher import Document, host_of
from infoant.pages.extraction import Mismatch, mismatched
from infoant.pages.links import Link, key_of, read_link
from infoant.pages.redirects import is_same, redirected
from infoant.pages.scope import Scope
from infoant.pages.visits import Visits
from infoant.torrents.envelope import MAX_TORRENT_BYTES, NotATorrent, open_envelope
from infoant.torrents.filing import Filing
from infoant.torrents.reading import Reader
from infoant.work import Found, Item, Job, Later, NewItem, Outcome, Result

LANE = "downloads"


def new_item(link: Link, came_by: Sequence[str] | None = None) -> NewItem:
    return NewItem(LANE, link.url, came_by, key=key_of(f"{LANE} {link.canonical}"))


class Downloads:
    """No hash was asked for, so a torrent is stored under the hash that it has."""

    def __init__(self, job: Job, visits: Visits, filing: Filing, reader: Reader) -> None:
        self._scope = Scope(job.options)
        self._visits = visits
        self._filing = filing
        self._reader = reader

    def screen(self, items: Sequence[Item]) -> list[Result]:
        return []

    def attempt(self, item: Item) -> Result | Found | Later:
        here = read_link(item.text)
        assert here
        try:
            document = self._visits.get(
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
        return self._filing.store(found)

    def _redirected(self, item: Item, came_by: list[str], url: str) -> Result:
        def onward(link: Link) -> NewItem | None:
            return None if self._scope.denies(link) else new_item(link, came_by)

        try:
            return redirected(item, came_by, url, onward)
        except Mismatch as mismatch:
            return mismatched(item, mismatch)
