"""Tells whether a cache's refusal or web page means that it lacks a torrent.

Some caches answer so for every hash that they lack. But so does one that has banned us, or is
closed for maintenance. The answer is a miss only if the cache gives a torrent after it, and then
refuses the same hash again: a ban may have ended just before that torrent.
"""

import math
import threading
import time
from collections.abc import Callable

from infoant.core.steps import Later, Steps
from infoant.core.timers import timers

_LOOK_AGAIN_SECONDS = 0.05
_REFUSALS_FOR_A_MISS = 2
# A cache that also answers 404 has shown how it says no. Its refusals are likelier a rate limit.
_REFUSALS_BESIDE_404 = 5


class GivingRecord:
    """What this process knows of whether one cache is giving torrents. Any thread may use it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.answers_404 = False  # or 410
        self.has_refused_and_given = False  # one and the same torrent
        self._given_hash = ""  # the latest
        # These are the times at which requests began.
        self._given_at = -math.inf
        self._control_at = -math.inf
        self._control_failed_at = -math.inf

    @property
    def refusals_for_a_miss(self) -> int:
        """How often it must refuse one hash, with torrents in between, for that to be a miss."""
        return _REFUSALS_BESIDE_404 if self.answers_404 else _REFUSALS_FOR_A_MISS

    @property
    def refusals_are_bans(self) -> bool:
        """Whether it has shown both how it says no, and that it refuses torrents which it has."""
        return self.answers_404 and self.has_refused_and_given

    def note_given(self, infohash: str, asked_at: float) -> None:
        with self._lock:
            self._given_hash = infohash
            self._given_at = max(self._given_at, asked_at)

    def gives_after(
        self, refused_at: float, ask: Callable[[str], Steps[bool]], is_busy: Callable[[], bool]
    ) -> Steps[bool]:
        """Returns whether the cache gives a torrent that it is asked for after `refused_at`.

        If no other item gets one soon, a control request asks for the last torrent that it gave.
        `ask` makes that request, and `is_busy` tells whether any request is under way.
        """
        while self._given_at < refused_at:
            waited = time.monotonic() - refused_at
            is_due = waited > timers.cache_control_gap
            has_no_hope = is_due and (not is_busy() or waited > timers.cache_doubt)
            if self._control_failed_at >= refused_at or (has_no_hope and not self._given_hash):
                return False
            if is_due and self._take_control():
                began = time.monotonic()
                if not (yield from ask(self._given_hash)):
                    self._control_failed_at = max(self._control_failed_at, began)
            else:
                yield Later(_LOOK_AGAIN_SECONDS)
        return True

    def _take_control(self) -> bool:
        """Returns whether the caller may make a control request. One serves all waiting items."""
        with self._lock:
            now = time.monotonic()
            is_free = bool(self._given_hash) and now > self._control_at + timers.cache_control_gap
            if is_free:
                self._control_at = now
            return is_free
