"""A thread pool in which jobs take turns, one item at a time."""

import os
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple, Protocol

from infoant.util.fair_queue import FairQueue
from infoant.work import Item


class TaskOwner(Hashable, Protocol):
    def attempt(self, item: Item) -> None:
        """Never raises."""


class _Task(NamedTuple):
    owner: TaskOwner
    item: Item
    isolated: bool


class FairThreadPool:
    """Up to `size` threads, started when needed. One owner gets at most `share` of them.

    `on_low_backlog` is called when a owner's ready items are nearly used up.
    """

    def __init__(self, size: int, share: int, on_low_backlog: Callable[[], None]) -> None:
        self._size = size
        self._share = share
        self._low_backlog = max(share // 2, 32)
        self._on_low_backlog = on_low_backlog
        self._changed = threading.Condition(threading.Lock())
        self._ready: FairQueue[_Task] = FairQueue()
        self._isolated: deque[_Task] = deque()
        self._later: list[tuple[float, int, _Task]] = []
        self._serial = count()
        self._threads = 0
        self._busy: Counter[Hashable] = Counter()  # threads in use, by owner
        self._at_share: set[Hashable] = set()  # owners that may take no more threads
        self._is_isolating = False

    def submit(
        self, owner: TaskOwner, items: Sequence[Item], *, isolated: bool = False, after: float = 0
    ) -> None:
        """An `isolated` item runs while no other does. `after` is a delay in seconds."""
        with self._changed:
            for item in items:
                task = _Task(owner, item, isolated)
                if after:
                    heappush(self._later, (time.monotonic() + after, next(self._serial), task))
                else:
                    self._enqueue(task)
            self._changed.notify(len(items))
            wanted = min(self._share * (len(self._busy) + len(self._ready) or 1), self._size)
            new_threads = max(min(len(items), wanted - self._threads), 0)
            self._threads += new_threads
        for _ in range(new_threads):
            threading.Thread(target=self._work, name="crawl", daemon=True).start()

    def backlog(self, owner: TaskOwner) -> int:
        with self._changed:
            return self._ready.count(owner)

    def is_running_low(self, owner: TaskOwner) -> bool:
        return self.backlog(owner) <= self._low_backlog

    def cancel(self, owner: TaskOwner) -> None:
        with self._changed:
            self._ready.discard(owner)
            self._isolated = deque(task for task in self._isolated if task.owner is not owner)
            self._later = sorted(each for each in self._later if each[2].owner is not owner)
            self._changed.notify_all()

    def _work(self) -> None:
        _lower_priority()
        while True:
            with self._changed:
                task = self._next_task()
                self._occupy(task.owner, +1)
                if self._later:  # another thread must take over the wait for delayed items
                    self._changed.notify()
                running_low = self._ready.count(task.owner) == self._low_backlog
            if running_low:
                self._on_low_backlog()
            task.owner.attempt(task.item)
            with self._changed:
                self._occupy(task.owner, -1)
                if task.isolated:
                    self._is_isolating = False
                    self._changed.notify_all()

    def _next_task(self) -> _Task:
        while True:
            now = time.monotonic()
            while self._later and self._later[0][0] <= now:
                self._enqueue(heappop(self._later)[2])
                self._changed.notify()
            if self._isolated and not self._busy:
                self._is_isolating = True
                return self._isolated.popleft()
            is_open = not (self._isolated or self._is_isolating)
            if is_open and (task := self._ready.pop(self._at_share)):
                return task
            self._changed.wait(self._later[0][0] - now if self._later else None)

    def _occupy(self, owner: TaskOwner, change: int) -> None:
        self._busy[owner] += change
        if self._busy[owner] < self._share:
            self._at_share.discard(owner)
        else:
            self._at_share.add(owner)
        if not self._busy[owner]:
            del self._busy[owner]

    def _enqueue(self, task: _Task) -> None:
        if task.isolated:
            self._isolated.append(task)
        else:
            self._ready.push(task.owner, task)


def _lower_priority() -> None:
    """On Linux, keeps this thread from interrupting another each time that it wakes. Otherwise
    every short system call hands the GIL over, and crawling is a quarter slower.
    """
    with suppress(AttributeError, OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
