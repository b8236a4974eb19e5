"""Notices that a source is dead, and rests it."""

import threading
import time

from infoant import events
from infoant.fetch.errors import Throttled, TransientError

_FAULTS_TO_REST = 5
_FIRST_REST_SECONDS = 2.0
_LONGEST_REST_SECONDS = 15.0
_LONGEST_RETRY_AFTER_SECONDS = 3600.0


class CircuitBreaker:
    """One process's view of one source. While the source rests, one request at a time probes it."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._lock = threading.Lock()
        self._faults = 0
        self._rest = _FIRST_REST_SECONDS
        self.down_since: float | None = None
        self.rests_until = 0.0
        self.paused_until = 0.0  # at the source's own request, so not even a probe goes out

    @property
    def paused(self) -> bool:
        return time.time() < self.paused_until

    @property
    def available(self) -> bool:
        return self.down_since is None and not self.paused

    def take_probe(self) -> bool:
        """True for one caller each time that a rest ends."""
        with self._lock:
            now = time.time()
            if now < max(self.rests_until, self.paused_until):
                return False
            self._rest = min(self._rest * 2, _LONGEST_REST_SECONDS)
            self.rests_until = now + self._rest
            return True

    def answered(self) -> None:
        if not self._faults:
            return
        with self._lock:
            if self.down_since is not None:
                events.cache_recovered(cache=self._name)
            self._faults, self._rest = 0, _FIRST_REST_SECONDS
            self.down_since, self.rests_until = None, 0

    def failed(self, fault: TransientError, *, first_try: bool) -> None:
        """Only first tries count, since one bad item says nothing about its source."""
        with self._lock:
            now = time.time()
            self._faults += first_try
            if self._faults >= _FAULTS_TO_REST and self.down_since is None:
                self.down_since, self.rests_until = now, now + self._rest
                events.cache_resting(cache=self._name, cause=fault)
            if isinstance(fault, Throttled) or self.down_since is not None:
                pause = min(fault.retry_after, _LONGEST_RETRY_AFTER_SECONDS)
                self.paused_until = max(self.paused_until, now + pause)
