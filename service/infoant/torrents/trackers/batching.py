"""Asks one tracker about many torrents, in requests as large as it proves to take.

Some trackers refuse a long request. Others answer for only a few of its hashes, which over HTTP
looks the same as not knowing the rest. So until a size of request is trusted, each answer that
leaves hashes out is checked in two ways:

- A hash that it knows is put last and then first in such a request. It must know it both times.
- The hashes that it left out are asked for in smaller requests. It must know none of them.
"""

import time
from collections.abc import Sequence
from threading import Event
from typing import Protocol

from infoant.net.errors import Cancelled, FetchError, Throttled
from infoant.torrents.trackers.counts import Counts

BATCH = 50  # This many hashes fit one UDP packet, and the request line of most trackers.

_USUAL_CAPS = (20, 10, 5, 2)
_SHRINK = 5  # Smaller requests are this many times smaller.
_ENTRIES_TO_TRUST = 5  # A size is trusted once answers with this many entries have proved whole.


Entries = dict[str, Counts | None]  # None says that the tracker does not know the torrent.


class Tracker(Protocol):
    """A client for one tracker."""

    def scrape(self, hashes: Sequence[str]) -> Entries:
        """Makes one request, and returns the entries in its answer. Raises FetchError."""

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
        self._proven_size = 1  # what `_longest_read` has found
        self._checked_entries = 0  # in the answers of this size that have proved whole

    def scrape(self, hashes: Sequence[str]) -> dict[str, Counts]:
        """Returns the counts of those torrents that it knows. Raises FetchError."""
        entries: Entries = {}
        waiting = list(hashes)
        while waiting:
            asked = waiting[: self._size]
            answer, is_whole = self._scrape_some(asked)
            entries |= answer
            settled = asked if is_whole else answer
            waiting = [each for each in waiting if each not in settled]
        return {infohash: counts for infohash, counts in entries.items() if counts}

    def _scrape_some(self, asked: Sequence[str]) -> tuple[Entries, bool]:
        """Returns the entries for some hashes, and False if it had to make requests smaller."""
        try:
            answer = self._ask(asked)
        except FetchError as fault:
            if len(asked) == 1 or isinstance(fault, Throttled):
                raise
            answer = self._ask(asked[:1])  # If this fails too, the length was not the cause.
            self._set_size(len(asked) // 2)
            return answer, False
        left_out = [each for each in asked if each not in answer]
        if len(asked) == 1 or self._checked_entries >= _ENTRIES_TO_TRUST:
            return answer, True
        if answer and left_out and len(asked) > self._proven_size:
            self._proven_size = self._longest_read(asked, next(iter(answer)))
            if self._proven_size < len(asked):
                self._set_size(self._proven_size)
                return answer, False
        smaller = max(len(asked) // _SHRINK, 1)
        for start in range(0, len(left_out), smaller):
            more = self._ask(left_out[start : start + smaller])
            if more:
                self._set_size(smaller)
                return answer | more, False
        if len(asked) == self._size:
            self._checked_entries += len(answer)
        return answer, True

    def _longest_read(self, asked: Sequence[str], known: str) -> int:
        """Returns a size of request in which it finds a known hash, whether first or last."""
        others = [each for each in asked if each != known]
        for size in (len(asked), *(each for each in _USUAL_CAPS if each < len(asked))):
            some = others[: size - 1]
            if known in self._ask([*some, known]) and known in self._ask([known, *some]):
                return size
        return 1

    def _set_size(self, size: int) -> None:
        self._size = size
        self._checked_entries = 0

    def _ask(self, hashes: Sequence[str]) -> Entries:
        if self._stopped.wait(max(self._next_at - time.monotonic(), 0)):
            raise Cancelled
        self._next_at = time.monotonic() + self._gap
        return self._tracker.scrape(hashes)
