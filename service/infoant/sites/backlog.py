"""Limits a job's queued requests to a slow site, so that they cannot hold up its other links."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from infoant.core.steps import Later, Steps
from infoant.net.health import RemoteHealth

_QUICK_SECONDS = 2


class Backlog:
    """One job's unfinished requests to one site: at most `most`, unless it answers quickly."""

    def __init__(self, most: int, health: RemoteHealth) -> None:
        self._most = most
        self._health = health
        # The lock is reentrant because the garbage collector closes abandoned generators. That
        # runs the end of `request` in any thread, even in one that already holds the lock.
        self._lock = threading.RLock()
        self._queued = 0
        self._room: Future[None] | None = None  # Done when the waiting items should look again.

    def wait_for_room(self) -> Steps[None]:
        """Waits until another request may be queued."""
        while not self._has_room():
            with self._lock:
                room = self._room = self._room or Future()
            # A request that ended before the future existed has woken nobody, so look once more.
            if not self._has_room():
                yield Later(until=room)

    @contextmanager
    def request(self) -> Iterator[None]:
        """Counts a request while the block runs, and notes how long it took."""
        began = time.monotonic()
        with self._lock:
            self._queued += 1
        try:
            yield
        finally:
            self._end_request(time.monotonic() - began)

    def _end_request(self, seconds: float) -> None:
        room = None
        with self._lock:
            self._queued -= 1
            self._health.latest_request_seconds = seconds
            if self._is_quick() or self._queued <= self._most // 2:
                room = self._room
                self._room = None
        if room:
            room.set_result(None)

    def _has_room(self) -> bool:
        return self._is_quick() or self._queued < self._most

    def _is_quick(self) -> bool:
        return self._health.latest_request_seconds < _QUICK_SECONDS
