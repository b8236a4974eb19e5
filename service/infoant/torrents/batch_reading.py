"""Collects a job's fetched torrents, and reads them many at a time. core/stages.py says why."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from infoant.core.stages import Staged, run_together
from infoant.jobs.work import Found, Item, Result
from infoant.torrents.reading import ParsedTorrent, Reader
from infoant.torrents.sources.protocol import Offer

# A torrent takes several times more memory before it is read than after, so few may wait.
_BATCH_BYTES = 4 * 2**20


@dataclass(slots=True, eq=False)
class FetchedTorrent:
    """An item's verified torrent. It has its `offer` until it is read, and then its `answer`."""

    item: Item
    offer: Offer | None
    answer: Found[ParsedTorrent] | Result | None = None


class BatchReader:
    """Reads torrents once there are enough of them, or once they are needed.

    Any thread may use it.
    """

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._lock = threading.Lock()
        self._waiting: dict[FetchedTorrent, int] = {}  # each one's size in bytes

    def add(self, item: Item, offer: Offer) -> FetchedTorrent:
        """Adds a torrent to the next batch, and reads that batch if it is full."""
        torrent = FetchedTorrent(item, offer)
        with self._lock:
            self._waiting[torrent] = len(offer.envelope.info_bytes)
            if sum(self._waiting.values()) >= _BATCH_BYTES:
                # An error may be another item's. `answers` will meet it again, for the right one.
                with suppress(Exception):
                    self._read(list(self._waiting))
        return torrent

    def answers(self, torrents: Sequence[FetchedTorrent]) -> list[Found[ParsedTorrent] | Result]:
        """Returns what `Reader.read` gives for each torrent. It reads those that still wait."""
        with self._lock:
            self._read(torrents)
        return [each.answer for each in torrents if each.answer]

    def _read(self, torrents: Sequence[FetchedTorrent]) -> None:
        for each in torrents:
            self._waiting.pop(each, None)
        run_together(map(self._read_one, torrents))

    def _read_one(self, torrent: FetchedTorrent) -> Staged[None]:
        if torrent.offer:
            torrent.answer = yield from self._reader.read(torrent.item, *torrent.offer)
            torrent.offer = None
