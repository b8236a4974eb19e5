"""Per-host limits on connections and request rate. Jobs take turns at each host's gate."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Protocol

from infoant.fetch.errors import Cancelled
from infoant.util.fair_queue import FairQueue

_MAX_IDLE_HOSTS = 64
_NAP_SECONDS = 0.25

Leave = Callable[[], None]


class Gate(Protocol):
    """Keeps one host's limits among all processes. One thread at a time enters."""

    def enter(self, cancelled: Callable[[], bool], gap: float) -> Leave: ...

    def close(self) -> None: ...


class HostLimits:
    def __init__(self, gate_for: Callable[[str], Gate], *, rate: float) -> None:
        self._gate_for = gate_for
        self._interval = 1 / rate if rate else 0
        self._hosts: dict[str, _Host] = {}
        self._lock = threading.Lock()

    @contextmanager
    def permit(
        self, host: str, job: Hashable, cancelled: Callable[[], bool], gap: float = 0
    ) -> Iterator[None]:
        """Waits until `host` may be sent a request, at least `gap` after the last.

        Raises Cancelled once `cancelled()` is true.
        """
        place = self._join(host)
        try:
            leave = place.enter(job, cancelled, max(gap, self._interval))
            try:
                yield
            finally:
                leave()
        finally:
            with self._lock:
                place.users -= 1

    def _join(self, name: str) -> "_Host":
        with self._lock:
            if name not in self._hosts:
                if len(self._hosts) >= _MAX_IDLE_HOSTS:
                    self._close_idle_hosts()
                self._hosts[name] = _Host(self._gate_for(name))
            host = self._hosts[name]
            host.users += 1
            return host

    def _close_idle_hosts(self) -> None:
        for name in [name for name, host in self._hosts.items() if not host.users]:
            self._hosts.pop(name).gate.close()


class _Host:
    """Its gate goes to each waiting job in turn."""

    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        self.users = 0
        self._lock = threading.Lock()
        self._taken = False
        self._waiting: FairQueue[threading.Lock] = FairQueue()

    def enter(self, job: Hashable, cancelled: Callable[[], bool], gap: float) -> Leave:
        self._wait_for_turn(job)
        try:
            if cancelled():
                raise Cancelled
            return self.gate.enter(cancelled, gap)
        finally:
            self._pass_on()

    def _wait_for_turn(self, job: Hashable) -> None:
        with self._lock:
            if not self._taken:
                self._taken = True
                return
            signal = threading.Lock()
            signal.acquire()
            self._waiting.push(job, signal)
        signal.acquire()

    def _pass_on(self) -> None:
        with self._lock:
            if signal := self._waiting.pop():
                signal.release()
            else:
                self._taken = False


def nap(seconds: float, cancelled: Callable[[], bool]) -> None:
    """Ends early once `cancelled()` is true."""
    due = time.monotonic() + seconds
    while (left := due - time.monotonic()) > 0 and not cancelled():
        time.sleep(min(left, _NAP_SECONDS))
