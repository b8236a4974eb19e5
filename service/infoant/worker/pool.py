"""The crawl threads of one process. Jobs take turns at them, an item at a time."""

import heapq
import os
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from itertools import count
from typing import NamedTuple, Protocol

from infoant.util.fair_queue import FairQueue
from infoant.work import Item


class TaskSource(Hashable, Protocol):
    def attempt(self, item: Item) -> None:
        """Never raises."""


class _Task(NamedTuple):
    source: TaskSource
    item: Item
    alone: bool


class FairThreadPool:
    """Up to `size` threads, started as they are needed, of which one employer gets `share`.

    `on_low_backlog` is called as an employer's backlog nears its end.
    """

    def __init__(self, size: int, share: int, on_low_backlog: Callable[[], None]) -> None:
        self._size = size
        self._share = share
        self._low_backlog = max(share // 2, 32)
        self._on_low_backlog = on_low_backlog
        self._changed = threading.Condition(threading.Lock())
        self._ready: FairQueue[_Task] = FairQueue()
        self._solos: deque[_Task] = deque()
        self._later: list[tuple[float, int, _Task]] = []
        self._serial = count()
        self._threads = 0
        self._busy: Counter[Hashable] = Counter()  # threads, by employer
        self._sated: set[Hashable] = set()  # employers that have their share
        self._solo_running = False

    def assign(
        self, source: TaskSource, items: Sequence[Item], *, alone: bool = False, after: float = 0
    ) -> None:
        """An item assigned `alone` runs while no other does."""
        with self._changed:
            for item in items:
                task = _Task(source, item, alone)
                if after:
                    heapq.heappush(
                        self._later, (time.monotonic() + after, next(self._serial), task)
                    )
                else:
                    self._enqueue(task)
            self._changed.notify(len(items))
            wanted = min(self._share * (len(self._busy) + len(self._ready) or 1), self._size)
            hired = max(min(len(items), wanted - self._threads), 0)
            self._threads += hired
        for _ in range(hired):
            threading.Thread(target=self._work, name="crawl", daemon=True).start()

    def backlog(self, source: TaskSource) -> int:
        with self._changed:
            return self._ready.count(source)

    def is_running_low(self, source: TaskSource) -> bool:
        return self.backlog(source) <= self._low_backlog

    def dismiss(self, source: TaskSource) -> None:
        with self._changed:
            self._ready.discard(source)
            self._solos = deque(task for task in self._solos if task.source is not source)
            self._later = sorted(each for each in self._later if each[2].source is not source)
            self._changed.notify_all()

    def _work(self) -> None:
        _give_way()
        while True:
            with self._changed:
                task = self._next_task()
                self._occupy(task.source, +1)
                if self._later:  # this thread may have been the one that watched the clock
                    self._changed.notify()
                running_low = self._ready.count(task.source) == self._low_backlog
            if running_low:
                self._on_low_backlog()
            task.source.attempt(task.item)
            with self._changed:
                self._occupy(task.source, -1)
                if task.alone:
                    self._solo_running = False
                    self._changed.notify_all()

    def _next_task(self) -> _Task:
        while True:
            now = time.monotonic()
            while self._later and self._later[0][0] <= now:
                self._enqueue(heapq.heappop(self._later)[2])
                self._changed.notify()
            if self._solos and not self._busy:
                self._solo_running = True
                return self._solos.popleft()
            if not (self._solos or self._solo_running) and (task := self._ready.pop(self._sated)):
                return task
            self._changed.wait(self._later[0][0] - now if self._later else None)

    def _occupy(self, source: TaskSource, change: int) -> None:
        self._busy[source] += change
        if self._busy[source] < self._share:
            self._sated.discard(source)
        else:
            self._sated.add(source)
        if not self._busy[source]:
            del self._busy[source]

    def _enqueue(self, task: _Task) -> None:
        if task.alone:
            self._solos.append(task)
        else:
            self._ready.push(task.source, task)


def _give_way() -> None:
    """On Linux, keeps this thread from interrupting another each time that it wakes. Otherwise
    every short system call hands the GIL over, and crawling is a quarter slower.
    """
    with suppress(AttributeError, OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
