"""A circuit breaker: stops sending requests to a source that keeps failing."""

import threading
import time

from infoant.core import events
from infoant.net.errors import Throttled, TransientError

_FAULTS_TO_TRIP = 5
_FIRST_WAIT_SECONDS = 2.0
_LONGEST_WAIT_SECONDS = 15.0
_LONGEST_RETRY_AFTER_SECONDS = 3600.0


class CircuitBreaker:
    """One per source and process. While the source is down, one request at a time probes it."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._lock = threading.Lock()
        self._faults = 0
        self._wait = _FIRST_WAIT_SECONDS
        self.down_since: float | None = None
        self.last_fault = ""
        self.next_probe_at = 0.0
        self.paused_until = 0.0  # at the source's own request, so not even a probe goes out

    @property
    def paused(self) -> bool:
        return time.monotonic() < self.paused_until

    @property
    def available(self) -> bool:
        return self.down_since is None and not self.paused

    def take_probe(self) -> bool:
        """True for one caller each time that a probe is due."""
        with self._lock:
            now = time.monotonic()
            if now < max(self.next_probe_at, self.paused_until):
                return False
            self._wait = min(self._wait * 2, _LONGEST_WAIT_SECONDS)
            self.next_probe_at = now + self._wait
            return True

    def answered(self) -> None:
        if not self._faults:
            return
        with self._lock:
            if self.down_since is not None:
                events.cache_recovered(cache=self._name)
            self._faults, self._wait = 0, _FIRST_WAIT_SECONDS
            self.down_since, self.next_probe_at = None, 0

    def failed(self, fault: TransientError, *, first_try: bool) -> None:
        """Only first tries count, since one bad item says nothing about its source."""
        with self._lock:
            now = time.monotonic()
            self._faults += first_try
            self.last_fault = str(fault)
            if self._faults >= _FAULTS_TO_TRIP and self.down_since is None:
                self.down_since, self.next_probe_at = now, now + self._wait
                events.cache_resting(cache=self._name, cause=fault)
            if isinstance(fault, Throttled) or self.down_since is not None:
                pause = min(fault.retry_after, _LONGEST_RETRY_AFTER_SECONDS)
                self.paused_until = max(self.paused_until, now + pause)
