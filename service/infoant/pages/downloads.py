"""The work of the downloads lane: the address of a .torrent file in, a catalogued torrent out."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from infoant.fetch.fetcher import Document, host_of
from infoant.pages.links import Link, key_of
from infoant.pages.visits import Visits
from infoant.torrents.envelope import MAX_TORRENT_BYTES, NotATorrent, open_envelope
from infoant.torrents.filing import Filing
from infoant.torrents.reading import Reader
from infoant.work import Found, Item, Later, NewItem, Outcome, Result

LANE = "downloads"


def new_item(link: Link) -> NewItem:
    return NewItem(LANE, link.url, key=key_of(f"{LANE} {link.canonical}"))


class Downloads:
    """No hash was asked for, so a torrent is stored under the hash that it has."""

    def __init__(self, visits: Visits, filing: Filing, reader: Reader) -> None:
        self._visits = visits
        self._filing = filing
        self._reader = reader

    def screen(self, items: Sequence[Item]) -> list[Result]:
        return []

    def attempt(self, item: Item) -> Result | Found | Later:
        document = self._visits.get(item, item.text, limit=MAX_TORRENT_BYTES)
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
