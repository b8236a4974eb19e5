"""A host's limits among the processes of one machine.

The state is in file locks, which the kernel frees when their holder is killed.
"""

import fcntl
import hashlib
import os
import struct
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from infoant.fetch.errors import Cancelled
from infoant.fetch.limits import Leave, nap

_POLL_SECONDS = 0.005
# How long one pass through the turnstile lasts when there is no rate to keep. Longer saves
# system calls; shorter lets another process in sooner.
_PASS_SECONDS = 0.02
_MOMENT = struct.Struct("d")


class FileGate:
    """A connection is a locked byte of one file. A second file is a turnstile, and holds the time
    of the last request: a process waits inside it, so a busy neighbour cannot starve it.
    """

    def __init__(self, folder: Path, connections: int, host: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        stem = folder / hashlib.sha256(host.encode()).hexdigest()[:24]
        self._slots = os.open(stem.with_suffix(".slots"), os.O_RDWR | os.O_CREAT, 0o600)
        self._turnstile = os.open(stem.with_suffix(".turn"), os.O_RDWR | os.O_CREAT, 0o600)
        self._passed_until = 0.0
        self._not_ours = deque(range(connections))  # the slot freed last is the likeliest free
        self._freed = threading.Event()

    def enter(self, cancelled: Callable[[], bool], gap: float) -> Leave:
        has_pass = not gap and time.monotonic() < self._passed_until
        if not has_pass or (slot := self._try_slots()) is None:
            slot = self._pass_turnstile(cancelled, gap)
        return partial(self._leave, slot)

    def close(self) -> None:
        os.close(self._slots)
        os.close(self._turnstile)

    def _leave(self, slot: int) -> None:
        fcntl.lockf(self._slots, fcntl.LOCK_UN, 1, slot)
        self._not_ours.append(slot)
        self._freed.set()

    def _pass_turnstile(self, cancelled: Callable[[], bool], gap: float) -> int:
        fcntl.flock(self._turnstile, fcntl.LOCK_EX)
        try:
            nap(self._seconds_to_next_request(gap), cancelled)
            while not cancelled():
                self._freed.clear()
                if (slot := self._try_slots()) is not None:
                    self._note_request()
                    return slot
                self._freed.wait(_POLL_SECONDS)
            raise Cancelled
        finally:
            fcntl.flock(self._turnstile, fcntl.LOCK_UN)

    def _try_slots(self) -> int | None:
        for _ in range(len(self._not_ours)):
            slot = self._not_ours.pop()
            try:
                fcntl.lockf(self._slots, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, slot)
            except (BlockingIOError, PermissionError):
                self._not_ours.appendleft(slot)
            else:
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
