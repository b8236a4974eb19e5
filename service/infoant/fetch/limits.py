"""Per-host limits on connections and request rate, shared by all processes on this machine.

The state is in file locks, which the kernel frees when their holder is killed.
"""

import fcntl
import hashlib
import os
import struct
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from infoant.fetch.errors import Withdrawn
from infoant.rotation import Rotation

_POLL_SECONDS = 0.005
_NAP_SECONDS = 0.25
# How long one pass through the turnstile lasts when there is no rate to keep. Longer saves
# system calls; shorter lets another process in sooner.
_PASS_SECONDS = 0.02
_MAX_IDLE_HOSTS = 64
_MOMENT = struct.Struct("d")


class HostLimits:
    def __init__(self, folder: Path, *, connections: int, rate: float) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._connections = connections
        self._interval = 1 / rate if rate else 0
        self._hosts: dict[str, _Host] = {}
        self._lock = threading.Lock()

    @contextmanager
    def permit(
        self, host: str, job: Hashable, withdrawn: Callable[[], bool], gap: float = 0
    ) -> Iterator[None]:
        """Waits until `host` may be sent a request, at least `gap` after the last. Jobs take turns.

        Raises Withdrawn once `withdrawn()` is true.
        """
        gate = self._join(host)
        try:
            slot = gate.enter(job, withdrawn, max(gap, self._interval))
            try:
                yield
            finally:
                gate.leave(slot)
        finally:
            with self._lock:
                gate.users -= 1

    def _join(self, host: str) -> "_Host":
        with self._lock:
            if host not in self._hosts:
                if len(self._hosts) >= _MAX_IDLE_HOSTS:
                    self._close_idle_hosts()
                stem = self._folder / hashlib.sha256(host.encode()).hexdigest()[:24]
                self._hosts[host] = _Host(stem, self._connections)
            gate = self._hosts[host]
            gate.users += 1
            return gate

    def _close_idle_hosts(self) -> None:
        for host in [host for host, gate in self._hosts.items() if not gate.users]:
            self._hosts.pop(host).close()


class _Host:
    """A connection is a locked byte of one file. A second file is a turnstile, and holds the time
    of the last request: a process waits inside it, so a busy neighbour cannot starve it.
    """

    def __init__(self, stem: Path, connections: int) -> None:
        self.users = 0
        self._slots = os.open(stem.with_suffix(".slots"), os.O_RDWR | os.O_CREAT, 0o600)
        self._turnstile = os.open(stem.with_suffix(".turn"), os.O_RDWR | os.O_CREAT, 0o600)
        self._passed_until = 0.0
        self._not_ours = list(range(connections))  # the slot freed last is the likeliest free
        self._freed = threading.Event()
        self._turns = _Turns()

    def enter(self, job: Hashable, withdrawn: Callable[[], bool], gap: float) -> int:
        self._turns.wait(job)
        try:
            if withdrawn():
                raise Withdrawn
            has_pass = not gap and time.monotonic() < self._passed_until
            if has_pass and (slot := self._try_slots()) is not None:
                return slot
            return self._pass_turnstile(withdrawn, gap)
        finally:
            self._turns.pass_on()

    def leave(self, slot: int) -> None:
        fcntl.lockf(self._slots, fcntl.LOCK_UN, 1, slot)
        self._not_ours.append(slot)
        self._freed.set()

    def close(self) -> None:
        os.close(self._slots)
        os.close(self._turnstile)

    def _pass_turnstile(self, withdrawn: Callable[[], bool], gap: float) -> int:
        fcntl.flock(self._turnstile, fcntl.LOCK_EX)
        try:
            due = time.monotonic() + self._seconds_to_next_request(gap)
            while (left := due - time.monotonic()) > 0 and not withdrawn():
                time.sleep(min(left, _NAP_SECONDS))
            while not withdrawn():
                self._freed.clear()
                if (slot := self._try_slots()) is not None:
                    self._note_request()
                    return slot
                self._freed.wait(_POLL_SECONDS)
            raise Withdrawn
        finally:
            fcntl.flock(self._turnstile, fcntl.LOCK_UN)

    def _try_slots(self) -> int | None:
        for slot in self._not_ours[::-1]:
            try:
                fcntl.lockf(self._slots, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, slot)
            except (BlockingIOError, PermissionError):
                continue
            self._not_ours.remove(slot)
            return slot
        return None

    def _seconds_to_next_request(self, gap: float) -> float:
        saved = os.pread(self._turnstile, _MOMENT.size, 0)
        last: float = _MOMENT.unpack(saved)[0] if saved else 0
        return min(max(last + gap - time.time(), 0), gap)  # clocks jump

    def _note_request(self) -> None:
        self._passed_until = time.monotonic() + _PASS_SECONDS
        with suppress(OSError):  # a full disk must not leak the slot
            os.pwrite(self._turnstile, _MOMENT.pack(time.time()), 0)


class _Turns:
    """A lock that goes to each waiting job in turn."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._taken = False
        self._waiting: Rotation[threading.Lock] = Rotation()

    def wait(self, job: Hashable) -> None:
        with self._lock:
            if not self._taken:
                self._taken = True
                return
            signal = threading.Lock()
            signal.acquire()
            self._waiting.push(job, signal)
        signal.acquire()

    def pass_on(self) -> None:
        with self._lock:
            if signal := self._waiting.pop():
                signal.release()
            else:
                self._taken = False
