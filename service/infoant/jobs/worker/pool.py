"""A thread pool in which jobs take turns, one item at a time."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from heapq import heappop, heappush
from itertools import count
from typing import Any, NamedTuple, Protocol

from infoant.core.errors import NoThread
from infoant.core.fair_queue import FairQueue, Groups
from infoant.core.priority import priority
from infoant.core.threads import schedule_for_throughput, start_thread
from infoant.jobs.work import Item

_SOON_SECONDS = 2
_RESUMING_SECONDS = 0.01  # the longest that resumed items go before new ones


class TaskOwner(Hashable, Protocol):
    """What submits items to the pool: a job's executor."""

    @property
    def groups(self) -> Groups: ...

    def attempt(self, item: Item) -> Future[Any] | None:
        """Runs an item's next step, and never raises.

        If it returns a future, the item stays under way, and runs again when that is done.
        """


class _Task(NamedTuple):
    """An item in the pool's queues."""

    owner: TaskOwner
    item: Item
    isolated: bool


class FairThreadPool:
    """A thread pool in which owners take turns.

    Up to `size` threads, started at first use. One owner has at most `share` items under way.

    `on_low_backlog` is called when an owner's ready items are nearly used up. `enough` is as in
    `Concurrency`.
    """

    def __init__(
        self,
        size: int,
        share: int,
        on_low_backlog: Callable[[], None],
        enough: float = float("inf"),
    ) -> None:
        self._enough = enough
        self._size = size
        self._share = share
        self._low_backlog = max(share // 2, 32)
        self._on_low_backlog = on_low_backlog
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._ready: FairQueue[_Task] = FairQueue()
        self._resumed: FairQueue[_Task] = FairQueue()
        self._isolated: deque[_Task] = deque()
        self._later: list[tuple[float, int, _Task]] = []
        self._serial = count()
        self._threads: list[threading.Thread] = []
        self._starting = threading.Lock()
        self._under_way: Counter[Hashable] = Counter()  # items, by owner
        self._at_share: set[Hashable] = set()  # owners that may start no more
        self._is_isolating = False
        self._resuming_until = 0.0

    def submit(
        self, owner: TaskOwner, items: Sequence[Item], *, isolated: bool = False, after: float = 0
    ) -> None:
        """An `isolated` item runs while no other is under way. `after` is a delay in seconds."""
        with self._lock:
            for item in items:
                task = _Task(owner, item, isolated)
                if after:
                    heappush(self._later, (time.monotonic() + after, next(self._serial), task))
                else:
                    self._enqueue(task)
            self._changed.notify(len(items))
        if items and not self._threads:
            self.start_threads()

    def start_threads(self) -> None:
        """Starts the threads that are missing. Call it now and then, since some may have died."""
        with self._starting, suppress(NoThread):
            self._threads = [thread for thread in self._threads if thread.is_alive()]
            while len(self._threads) < self._size:
                self._threads.append(start_thread(self._work, "crawl"))

    def backlog(self, owner: TaskOwner) -> int:
        with self._lock:
            return self._ready.count(owner)

    def is_running_low(self, owner: TaskOwner, per_second: float) -> bool:
        """Whether the owner should claim more, given that it finishes `per_second` items.

        A slow process must not take on what a faster one would finish first.
        """
        backlog = self.backlog(owner)
        wanted = max(self._enough, per_second * _SOON_SECONDS)
        return backlog <= self._low_backlog and backlog + self._under_way[owner] <= wanted

    def cancel(self, owner: TaskOwner) -> None:
        """Drops the owner's items, except those under way."""
        with self._lock:
            self._ready.discard(owner)
            self._isolated = deque(task for task in self._isolated if task.owner is not owner)
            self._later = sorted(each for each in self._later if each[2].owner is not owner)
            self._changed.notify_all()

    def _work(self) -> None:
        """One thread's loop."""
        schedule_for_throughput()
        ended: _Task | None = None
        while True:
            with self._lock:
                if ended:
                    self._end(ended)
                task, running_low = self._next_task()
                if self._later:  # another thread must take over the wait for delayed items
                    self._changed.notify()
            if running_low:
                self._on_low_backlog()
            priority.give_way()
            pending = task.owner.attempt(task.item)
            if pending:
                pending.add_done_callback(partial(self._resume, task))
            ended = None if pending else task

    def _resume(self, task: _Task, _: object) -> None:
        with self._lock:
            self._resumed.push(task.owner, task, task.owner.groups)
            self._changed.notify()

    def _next_task(self) -> tuple[_Task, bool]:
        """Waits for a task. Returns it, and whether its owner's backlog has just become low."""
        while True:
            now = time.monotonic()
            while self._later and self._later[0][0] <= now:
                self._enqueue(heappop(self._later)[2])
                self._changed.notify()
            # Steps of one kind take less CPU when they follow each other. So all the new items that
            # may start do so, and then the resumed ones have a turn. That turn is short, since new
            # items only send a request, which keeps the connections busy.
            if now >= self._resuming_until or not self._resumed:
                task = self._start()
                if task:
                    self._resuming_until = 0
                    return task, self._ready.count(task.owner) == self._low_backlog
                self._resuming_until = now + _RESUMING_SECONDS
            task = self._resumed.pop()
            if task:
                return task, False
            self._changed.wait(self._later[0][0] - now if self._later else None)

    def _start(self) -> _Task | None:
        """Takes a new task, if the shares and any isolated item allow one to start."""
        if self._isolated and not self._under_way:
            task = self._isolated.popleft()
            self._is_isolating = True
        elif self._isolated or self._is_isolating:
            return None
        elif ready := self._ready.pop(self._at_share.__contains__):
            task = ready
        else:
            return None
        self._under_way[task.owner] += 1
        if self._under_way[task.owner] >= self._share:
            self._at_share.add(task.owner)
        return task

    def _end(self, task: _Task) -> None:
        self._at_share.discard(task.owner)
        self._under_way[task.owner] -= 1
        if not self._under_way[task.owner]:
            del self._under_way[task.owner]
        if task.isolated:
            self._is_isolating = False
            self._changed.notify_all()

    def _enqueue(self, task: _Task) -> None:
        if task.isolated:
            self._isolated.append(task)
        else:
            self._ready.push(task.owner, task, task.owner.groups)
