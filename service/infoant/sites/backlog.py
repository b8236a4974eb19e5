"""Counts a job's requests to one site, so that a slow one cannot hold up its other links."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from infoant.core.steps import Later, Steps

_QUICK_SECONDS = 2


class Backlog:
    """Unless the site answers quickly, only `most` are queued at a time."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._lock = threading.Lock()
        self._queued, self._is_quick = 0, False
        self._room: Future[None] | None = None

    def wait_for_room(self) -> Steps[None]:
        while True:
            with self._lock:
                if self._is_quick or self._queued < self._most:
                    return
                room = self._room = self._room or Future()
            yield Later(until=room)

    @contextmanager
    def request(self) -> Iterator[None]:
        began, room = time.monotonic(), None
        with self._lock:
            self._queued += 1
        try:
            yield
        finally:
            with self._lock:
                self._queued -= 1
                self._is_quick = time.monotonic() - began < _QUICK_SECONDS
                if self._is_quick or self._queued <= self._most // 2:
                    room, self._room = self._room, None
            if room:
                room.set_result(None)
