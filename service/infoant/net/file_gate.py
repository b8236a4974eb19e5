"""Host limits among the processes of one machine, as locks on ranges of two empty files.

The kernel frees a killed process's locks. A frozen process keeps its locks, so they are leases: the
place of each lock moves with the clock, and only a running process moves along with it. No process
ever waits for a lock.
"""

import hashlib
import os
import time
from collections import deque
from pathlib import Path

from infoant.core.files import make_private_folder
from infoant.core.system import lock_range, unlock_range

_PERIOD_SECONDS = 1.5  # a lease covers this period and the next
_PERIODS, _LEASE_BITS = 2**16, 46  # a lease's offset is its period, then its number

# A host's leases are numbered: its connections, then a mark for each process that waits for one.
_MAX_CONNECTIONS, _MAX_PROCESSES = 4096, 256
_MAX_TRIES = 16  # locks to try in one call
_SHARE_SECONDS = 0.05  # how often a process works out its share of the connections
_ROTATION_SECONDS = 0.25  # how long it gets a connection that cannot be shared out evenly

_TICKS_PER_SECOND, _TICK_BITS = 10_000, 36  # a turn's offset is its host, then its time


class FileGates:
    """Make one in a process: closing a file drops all of the process's locks on it."""

    def __init__(self, folder: Path, connections: int) -> None:
        make_private_folder(folder)
        self._connections = connections
        flags = os.O_RDWR | os.O_CREAT
        self._files = [os.open(folder / name, flags, 0o600) for name in ("connections", "turns")]
        self._leases, self._turns = _Leases(self._files[0]), self._files[1]

    def close(self) -> None:
        while self._files:
            os.close(self._files.pop())

    def __call__(self, host: str, connections: int | None = None) -> "FileGate":
        digest = int.from_bytes(hashlib.blake2b(host.encode(), digest_size=4).digest())
        return FileGate(self._leases, self._turns, digest, connections or self._connections)


class FileGate:
    def __init__(self, leases: "_Leases", turns: int, host: int, connections: int) -> None:
        self._leases, self._turns, self._connections = leases, turns, connections
        first = host * (_MAX_CONNECTIONS + _MAX_PROCESSES)
        self._ours: list[int] = []  # a connection's lease is kept a moment, for the next request
        self._others = deque(range(first, first + connections))  # the last is the likeliest free
        self._in_use = 0
        self._marks = range(first + _MAX_CONNECTIONS, first + _MAX_CONNECTIONS + _MAX_PROCESSES)
        self._mark: int | None = None
        self._was_refused = False
        self._share, self._share_until = connections, 0.0
        self._timeline = (host >> 6) << _TICK_BITS
        self._next_turn = 0  # in ticks; 0 when it holds no turn

    def try_enter(self, gap: float) -> float | None:
        self._refresh()
        if self._in_use < self._share and (self._in_use < len(self._ours) or self._take_lease()):
            if (wait := self._take_turn(gap) if gap else 0) is not None:
                self._in_use += 1
            return wait
        self._was_refused = True
        if self._mark is None:
            self._mark = next(filter(self._leases.take, self._marks), None)
        return None

    def leave(self) -> None:
        self._in_use -= 1
        self._refresh()
        self._keep(max(self._in_use, self._share))

    def tend(self) -> bool:
        self._leases.renew()
        self._keep(self._in_use)
        if self._mark is not None and not self._was_refused:
            self._leases.drop(self._mark)
            self._mark = None
        self._was_refused = False
        if self._next_turn and self._next_turn <= time.time() * _TICKS_PER_SECOND:
            unlock_range(self._turns, self._timeline, 1 << _TICK_BITS)
            self._next_turn = 0
        return not (self._ours or self._next_turn) and self._mark is None

    def _refresh(self) -> None:
        """Processes that wait share the connections equally, or a busy one would keep them all."""
        if (now := time.monotonic()) < self._share_until:
            return
        self._leases.renew()
        self._others += (lost := [each for each in self._ours if each not in self._leases.held])
        self._ours = [each for each in self._ours if each not in lost]
        if self._mark not in self._leases.held:
            self._mark = None
        place = len(self._marks) if self._mark is None else self._marks.index(self._mark)
        rank = self._leases.count_held(self._marks[:place])
        processes = rank + 1 + self._leases.count_held(self._marks[place + 1 :])
        share, left_over = divmod(self._connections, processes)
        gets_extra = (rank + int(time.time() / _ROTATION_SECONDS)) % processes < left_over
        self._share, self._share_until = share + gets_extra, now + _SHARE_SECONDS

    def _take_lease(self) -> bool:
        for _ in range(min(len(self._others), _MAX_TRIES)):
            if self._leases.take(self._others[-1]):
                self._ours.append(self._others.pop())
                return True
            self._others.rotate()
        return False

    def _keep(self, count: int) -> None:
        while len(self._ours) > count:
            self._others.append(self._ours.pop())
            self._leases.drop(self._others[-1])

    def _take_turn(self, gap: float) -> float | None:
        """A turn is a lock on its span of time, so no two overlap."""
        now, length = int(time.time() * _TICKS_PER_SECOND), max(round(gap * _TICKS_PER_SECOND), 1)
        start = min(max(now, self._next_turn), now + length)  # clocks jump
        if past := now % (1 << _TICK_BITS):
            unlock_range(self._turns, self._timeline, past)
        for _ in range(_MAX_TRIES):
            if lock_range(self._turns, self._timeline + start % (1 << _TICK_BITS), length):
                self._next_turn = start + length
                return (start - now) / _TICKS_PER_SECOND
            start += length - start % length  # on a grid, the processes' turns leave no gaps
        return None


class _Leases:
    """Numbered locks that end within two periods unless they are renewed."""

    def __init__(self, file: int) -> None:
        self.held: set[int] = set()
        self._file = file
        self._period = 0

    def take(self, number: int) -> bool:
        self.renew()
        if lock_range(self._file, self._offset(number), 1):
            if lock_range(self._file, self._offset(number, ahead=1), 1):
                self.held.add(number)
                return True
            self.drop(number)
        return False

    def drop(self, number: int) -> None:
        self.held.discard(number)
        for ahead in (0, 1):
            unlock_range(self._file, self._offset(number, ahead), 1)

    def renew(self) -> None:
        """One that another process has taken meanwhile leaves `held`."""
        before, self._period = self._period, int(time.time() / _PERIOD_SECONDS)
        if before != self._period:
            self.held = {number for number in self.held.copy() if self.take(number)}
            for period in {before, before + 1} - {self._period, self._period + 1}:
                start = period % _PERIODS << _LEASE_BITS
                unlock_range(self._file, start, 1 << _LEASE_BITS)

    def count_held(self, numbers: range) -> int:
        """Of numbers that are not this process's. It stops at the last one that is held."""
        count = 0
        while numbers and self._is_any_held(numbers):
            count += self._is_any_held(numbers[:1])
            numbers = numbers[1:]
        return count

    def _is_any_held(self, numbers: range) -> bool:
        start = self._offset(numbers.start)
        if is_free := lock_range(self._file, start, len(numbers), shared=True):
            unlock_range(self._file, start, len(numbers))
        return not is_free

    def _offset(self, number: int, ahead: int = 0) -> int:
        return ((self._period + ahead) % _PERIODS << _LEASE_BITS) + number
