"""Asks one tracker about many torrents, in requests as large as it proves to take.

Some trackers refuse a long request. Others answer only for its first hashes, which over HTTP looks
the same as not knowing the rest. So a request ends with a hash that the tracker has answered for
before: if it answers for that one, it has read them all.
"""

import time
from collections.abc import Sequence
from threading import Event
from typing import Protocol

from infoant.net.errors import Cancelled, FetchError, Throttled
from infoant.torrents.trackers.counts import Counts

BATCH = 50  # This many hashes fit one UDP packet, and the request line of most trackers.


class Tracker(Protocol):
    """A client for one tracker."""

    def scrape(self, hashes: Sequence[str]) -> dict[str, Counts | None]:
        """Makes one request, and returns the entries in its answer. Raises FetchError.

        None is an entry which says that the tracker does not know the torrent.
        """

    def close(self) -> None: ...


class BatchingTracker:
    """Makes a tracker's requests, at least `gap` seconds apart."""

    def __init__(self, tracker: Tracker, gap: float, stopped: Event) -> None:
        self.close = tracker.close
        self._tracker = tracker
        self._gap = gap
        self._stopped = stopped
        self._next_at = 0.0
        self._size = BATCH  # the most hashes to put in a request
        self._proven = 1  # It is known to read this many.
        self._answered_for = ""  # a hash

    def scrape(self, hashes: Sequence[str]) -> dict[str, Counts]:
        """Returns the counts of those torrents that it knows. Raises FetchError."""
        entries: dict[str, Counts | None] = {}
        done = 0
        while done < len(hashes):
            done += self._scrape_some(hashes[done:], entries)
        return {each: counts for each in hashes if (counts := entries.get(each))}

    def _scrape_some(self, hashes: Sequence[str], entries: dict[str, Counts | None]) -> int:
        """Asks about the first hashes, and returns how many of them are settled."""
        own = hashes[: self._size]
        needs_proof = len(own) > self._proven and self._answered_for not in ("", *own)
        asked = [*own[: self._size - 1], self._answered_for] if needs_proof else own
        try:
            answer = self._ask(asked)
        except FetchError as fault:
            if len(asked) <= self._proven or isinstance(fault, Throttled):
                raise
            self._ask(asked[:1])  # If this fails too, the length was not the cause.
            self._size = max(len(asked) // 2, self._proven)
            return 0
        entries |= answer
        for position, infohash in enumerate(asked, 1):
            if infohash in answer:
                self._proven = max(self._proven, position)
        if needs_proof and self._proven < len(asked):
            self._size = max(len(asked) // 2, self._proven)
        self._answered_for = self._answered_for or next(iter(answer), "")
        if not self._answered_for:  # Nothing can show yet how much it reads.
            return len(asked)
        return min(self._proven, len(asked) - needs_proof)

    def _ask(self, hashes: Sequence[str]) -> dict[str, Counts | None]:
        if self._stopped.wait(max(self._next_at - time.monotonic(), 0)):
            raise Cancelled
        self._next_at = time.monotonic() + self._gap
        return self._tracker.scrape(hashes)
