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

_PERIOD_SECONDS = 1.5  # A lease covers the current period and the next.
# A lease's offset in the file has its period in the high bits, and its number in the low ones.
_PERIODS = 2**16
_LEASE_BITS = 46

# Each host has a block of lease numbers: one for each connection, and then one for each process
# that is waiting for a connection, called its mark.
_MAX_CONNECTIONS = 4096
_MAX_PROCESSES = 256
_MAX_TRIES = 16  # The most locks to try in one call.
_SHARE_SECONDS = 0.05  # how often a process works out its share of the connections
# Connections that cannot be shared out evenly pass to another process this often.
_ROTATION_SECONDS = 0.25

# A turn is a time slot for one request. Its offset in the file has the host in the high bits, and
# the time, in ticks, in the low ones.
_TICKS_PER_SECOND = 10_000
_TICK_BITS = 36


class FileGates:
    """Makes the gate for each host.

    A process must have only one of these, since closing a file drops all of its locks on that file.
    """

    def __init__(self, folder: Path, connections: int) -> None:
        make_private_folder(folder)
        self._connections = connections
        flags = os.O_RDWR | os.O_CREAT
        self._files = [os.open(folder / name, flags, 0o600) for name in ("connections", "turns")]
        self._leases = _Leases(self._files[0])
        self._turns = self._files[1]

    def close(self) -> None:
        while self._files:
            os.close(self._files.pop())

    def __call__(self, host: str, connections: int | None = None) -> "FileGate":
        digest = int.from_bytes(hashlib.blake2b(host.encode(), digest_size=4).digest())
        return FileGate(self._leases, self._turns, digest, connections or self._connections)


class FileGate:
    """One host's `HostGate`, shared through the lock files."""

    def __init__(self, leases: "_Leases", turns: int, host: int, connections: int) -> None:
        self._leases = leases
        self._turns = turns
        self._connections = connections
        first = host * (_MAX_CONNECTIONS + _MAX_PROCESSES)
        # The connection leases that this process holds. One is kept for a moment after its request,
        # for the next.
        self._held: list[int] = []
        # The other connection leases. The last is the likeliest to be free.
        self._not_held = deque(range(first, first + connections))
        self._in_use = 0
        self._marks = range(first + _MAX_CONNECTIONS, first + _MAX_CONNECTIONS + _MAX_PROCESSES)
        self._mark: int | None = None
        self._was_refused = False
        self._share = connections
        self._share_until = 0.0
        self._timeline = (host >> 6) << _TICK_BITS
        self._next_turn = 0  # In ticks, or 0 if it holds no turn.

    def try_enter(self, gap: float) -> float | None:
        self._refresh()
        if self._in_use < self._share and (self._in_use < len(self._held) or self._take_lease()):
            wait = self._take_turn(gap) if gap else 0
            if wait is not None:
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
        return not (self._held or self._next_turn) and self._mark is None

    def _refresh(self) -> None:
        """Renews the leases, and works out this process's share of the connections.

        The waiting processes get equal shares, since a busy one would otherwise keep them all.
        """
        now = time.monotonic()
        if now < self._share_until:
            return
        self._leases.renew()
        lost = [each for each in self._held if each not in self._leases.held]
        self._not_held += lost
        self._held = [each for each in self._held if each not in lost]
        if self._mark not in self._leases.held:
            self._mark = None
        place = len(self._marks) if self._mark is None else self._marks.index(self._mark)
        rank = self._leases.count_held(self._marks[:place])
        processes = rank + 1 + self._leases.count_held(self._marks[place + 1 :])
        share, left_over = divmod(self._connections, processes)
        gets_extra = (rank + int(time.time() / _ROTATION_SECONDS)) % processes < left_over
        self._share = share + gets_extra
        self._share_until = now + _SHARE_SECONDS

    def _take_lease(self) -> bool:
        """Tries to take one more connection lease, and returns whether it could."""
        for _ in range(min(len(self._not_held), _MAX_TRIES)):
            if self._leases.take(self._not_held[-1]):
                self._held.append(self._not_held.pop())
                return True
            self._not_held.rotate()
        return False

    def _keep(self, count: int) -> None:
        """Gives up all but `count` of the connection leases."""
        while len(self._held) > count:
            self._not_held.append(self._held.pop())
            self._leases.drop(self._not_held[-1])

    def _take_turn(self, gap: float) -> float | None:
        """Reserves the next free time slot, and returns the seconds until it, or None.

        The slot is a lock on its span of ticks, so no two overlap.
        """
        now = int(time.time() * _TICKS_PER_SECOND)
        length = max(round(gap * _TICKS_PER_SECOND), 1)
        # The upper bound guards against a clock that was set back.
        start = min(max(now, self._next_turn), now + length)
        past = now % (1 << _TICK_BITS)
        if past:
            unlock_range(self._turns, self._timeline, past)
        for _ in range(_MAX_TRIES):
            if lock_range(self._turns, self._timeline + start % (1 << _TICK_BITS), length):
                self._next_turn = start + length
                return (start - now) / _TICKS_PER_SECOND
            # Moving to a multiple of the length packs all processes' slots without gaps.
            start += length - start % length
        return None


class _Leases:
    """Numbered locks that end within two periods unless they are renewed."""

    def __init__(self, file: int) -> None:
        self.held: set[int] = set()
        self._file = file
        self._period = 0

    def take(self, number: int) -> bool:
        """Locks a number for this period and the next, and returns whether it could."""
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
        """Moves the leases on to the current period, and drops those that another process took."""
        before = self._period
        self._period = int(time.time() / _PERIOD_SECONDS)
        if before != self._period:
            self.held = {number for number in self.held.copy() if self.take(number)}
            for period in {before, before + 1} - {self._period, self._period + 1}:
                start = period % _PERIODS << _LEASE_BITS
                unlock_range(self._file, start, 1 << _LEASE_BITS)

    def count_held(self, numbers: range) -> int:
        """Returns how many of `numbers` other processes hold. None may be this process's."""
        count = 0
        while numbers and self._is_any_held(numbers):
            count += self._is_any_held(numbers[:1])
            numbers = numbers[1:]
        return count

    def _is_any_held(self, numbers: range) -> bool:
        start = self._offset(numbers.start)
        is_free = lock_range(self._file, start, len(numbers), shared=True)
        if is_free:
            unlock_range(self._file, start, len(numbers))
        return not is_free

    def _offset(self, number: int, ahead: int = 0) -> int:
        return ((self._period + ahead) % _PERIODS << _LEASE_BITS) + number
