"""The work of a `run` job."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from infoant.catalogue.faults import WriteRefused
from infoant.catalogue.pools import Catalogues
from infoant.errors import DatabaseUnusable
from infoant.torrents.archive import ARCHIVE, Archive
from infoant.torrents.caches import Caches, Verified
from infoant.torrents.filing import Filing
from infoant.torrents.infohash import parse_infohash
from infoant.torrents.reading import Reader
from infoant.work import Found, GiveUp, Item, Job, Later, Outcome, Result

LANE = "torrents"

_NOT_A_HASH = "not 40 or 64 hex digits, 32 base32 characters, or a magnet link with a hash"


class TorrentCrawl:
    def __init__(
        self,
        job: Job,
        *,
        catalogues: Catalogues,
        caches: Caches,
        reader: Reader,
        archive: Archive | None,
    ) -> None:
        self._job = job
        self._caches = caches
        self._reader = reader
        self._archive = archive
        with _database_ends_job():
            self._filing = Filing(catalogues.get(job.database), job, archive)

    def screen(self, items: Sequence[Item]) -> list[Result]:
        hashes, invalid = [], []
        for item in items:
            if parse_infohash(item.text):
                hashes.append(item)
            else:
                invalid.append(Result(item, Outcome.INVALID, _NOT_A_HASH))
        with _database_ends_job():
            return invalid + self._filing.settle_known(hashes)

    def attempt(self, item: Item) -> Result | Found | Later:
        if self._archive and item.notes is None and (kept := self._archive.find(item.text)):
            return self._reader.read(item, kept, ARCHIVE)
        answer = self._caches.find(item, self._job)
        if not isinstance(answer, Verified):
            return answer
        return self._reader.read(item, answer.envelope, answer.source)

    def store(self, found: Sequence[Found]) -> list[Result]:
        with _database_ends_job():
            return self._filing.store(found)


@contextmanager
def _database_ends_job() -> Iterator[None]:
    try:
        yield
    except (DatabaseUnusable, WriteRefused) as error:
        raise GiveUp(Outcome.DATABASE_ERROR, str(error)) from None
