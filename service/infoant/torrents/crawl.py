"""The work of the torrents lane: hashes, from the archive or the caches."""

from collections.abc import Sequence

from infoant.torrents.archive import ARCHIVE, Archive
from infoant.torrents.caches import Caches, Verified
from infoant.torrents.infohash import parse_infohash
from infoant.torrents.peers import NOT_ASKED, given_up, to_peers
from infoant.torrents.reading import Reader
from infoant.torrents.store import TorrentStore
from infoant.work import Found, Item, Job, Later, Outcome, Result

LANE = "torrents"

_NOT_A_HASH = "not 40 or 64 hex digits, 32 base32 characters, or a magnet link with a hash"


class TorrentCrawl:
    def __init__(
        self,
        job: Job,
        store: TorrentStore,
        reader: Reader,
        archive: Archive | None,
        caches: Caches,
        *,
        ask_peers: bool,
    ) -> None:
        self._job = job
        self._store = store
        self._reader = reader
        self._archive = archive
        self._caches = caches
        self._ask_peers = ask_peers

    def screen(self, items: Sequence[Item]) -> list[Result]:
        hashes, invalid = [], []
        for item in items:
            if parse_infohash(item.text):
                hashes.append(item)
            else:
                invalid.append(Result(item, Outcome.INVALID, _NOT_A_HASH))
        return invalid + self._store.settle_known(hashes)

    def attempt(self, item: Item) -> Result | Found | Later:
        if self._archive and item.notes is None and (kept := self._archive.find(item.text)):
            return self._reader.read(item, kept, ARCHIVE)
        match self._caches.find(item, self._job):
            case Verified(envelope, source):
                return self._reader.read(item, envelope, source)
            case Result() as missed if self._ask_peers:
                return to_peers(missed)
            case Result(outcome=outcome, reason=reason):
                return given_up(item, outcome or Outcome.NOT_FOUND, reason, NOT_ASKED)
            case later:
                return later

    def store(self, found: Sequence[Found]) -> list[Result]:
        return self._store.store(found)
