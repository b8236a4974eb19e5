"""Decides when each request may be sent. Until then it is a place in a queue, and holds nothing.

Each host has a queue, in which jobs take turns. A request with a crawl delay first goes through
another queue for that delay, which the host's other requests never enter.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from infoant.core.fair_queue import FairQueue
from infoant.net.transfer import Request

_SHORTEST_POLL_SECONDS = 0.004
_LONGEST_POLL_SECONDS = 0.1
_FEW_HOSTS = 4
# A job's requests wait while it has this much in large replies that no thread has taken yet.
_MAX_UNREAD_BYTES = 16 * 2**20
_LARGE_REPLY_BYTES = 2**17


class HostGate(Protocol):
    """Keeps one host's limits among all processes. One thread uses it, and waits for no turn."""

    def try_enter(self, gap: float) -> float | None:
        """Takes a connection permit and the next turn, `gap` seconds after the last one.

        Returns the seconds until that turn, or None if no permit is free.
        """

    def leave(self) -> None:
        """Gives one permit back."""

    def tend(self) -> bool:
        """Renews or frees what it holds, and returns whether it is idle and can be dropped.

        It is called several times a second.
        """


@dataclass(eq=False)
class _Queue:
    """The requests that wait for one host, or for one crawl delay at that host."""

    name: str
    gate: HostGate
    gap: float
    is_delay: bool
    waiting: FairQueue[Request] = field(default_factory=FairQueue)  # by lane and job
    under_way: int = 0
    has_permit: bool = False  # Whether it has reserved a connection for its turn at `due_at`.
    due_at: float = 0
    refused_since: float = 0
    # For a delay's queue: whether its last request still waits in the host's queue.
    is_held: bool = False


class HostLimits:
    """The queues of all hosts. Only the fetch loop's thread uses it."""

    def __init__(
        self, gate_for: Callable[[str], HostGate], *, rate: float, per_lane: int, in_all: int
    ) -> None:
        self.due_at = 0.0  # when to call `take_due` again, if any request waits
        self._gate_for = gate_for
        self._gap = 1 / rate if rate else 0
        self._per_lane = per_lane
        self._in_all = in_all
        self._queues: dict[str, _Queue] = {}
        # The queues that have requests, as an ordered set: the longest unserved comes first.
        self._waiting: dict[_Queue, None] = {}
        self._under_way: set[Request] = set()
        self._by_lane: Counter[str] = Counter()
        # The size of each large reply that its caller has not taken.
        self._unread: dict[Request, int] = {}
        # For each request that has passed its crawl delay and waits for its host, the delay's
        # queue.
        self._delayed_by: dict[Request, _Queue] = {}

    @property
    def is_idle(self) -> bool:
        return not (self._queues or self._unread)

    @property
    def has_waiting(self) -> bool:
        return bool(self._waiting)

    def add(self, request: Request) -> None:
        self._enqueue(request, request.crawl_delay)

    def take_due(self) -> Iterator[Request]:
        """Yields the requests to send now, one from each host in turn. Call `end` for each."""
        queues = list(self._waiting)
        while queues:
            served = []
            for queue in queues:
                request = self._take(queue)
                if request:
                    served.append(queue)
                    if queue.is_delay:
                        queue.gate.leave()
                        queue.is_held = True
                        self._delayed_by[request] = queue
                        served.append(self._enqueue(request, 0))
                    else:
                        self._release_delay(request)
                        queue.under_way += 1
                        self._by_lane[request.lane] += 1
                        self._under_way.add(request)
                        yield request
            queues = list(dict.fromkeys(served))
        self.due_at = min((queue.due_at for queue in self._waiting if queue.due_at), default=0)

    def end(self, request: Request, size: int = 0) -> None:
        """Frees a request's connection. `size` is that of its reply, in bytes."""
        queue = self._queues[request.host]
        queue.under_way -= 1
        self._by_lane[request.lane] -= 1
        self._under_way.remove(request)
        queue.gate.leave()
        if not queue.has_permit:
            queue.due_at = 0
        if size >= _LARGE_REPLY_BYTES:
            self._unread[request] = size

    def sweep(self) -> list[Request]:
        """Drops the idle hosts. Removes and returns the requests that are no longer wanted."""
        unwanted = []
        for queue in list(self._queues.values()):
            unwanted += queue.waiting.remove(lambda request: request.is_unwanted())
            if not queue.waiting:
                self._stop_waiting(queue)
            if queue.gate.tend() and not (queue.waiting or queue.under_way or queue.is_held):
                del self._queues[queue.name]
        for request in unwanted:
            self._release_delay(request)
        for request in [each for each in self._unread if each.is_read or each.is_stopped()]:
            del self._unread[request]
        return unwanted

    def clear(self) -> list[Request]:
        """Removes every request, waiting or under way, and returns them."""
        requests = list(self._under_way)
        for request in requests:
            self.end(request)
        for queue in list(self._waiting):
            requests += queue.waiting.remove(lambda _: True)
            self._stop_waiting(queue)
        for request in requests:
            self._release_delay(request)
        return requests

    def _release_delay(self, request: Request) -> None:
        """Starts the crawl delay that follows a request, now that it leaves its host's queue.

        If the delay started earlier, requests would pile up there while the host is slow.
        """
        queue = self._delayed_by.pop(request, None)
        if queue:
            queue.is_held = False
            queue.due_at = time.monotonic() + queue.gap

    def _must_wait(self, queue: _Queue, owner: Any) -> bool:
        """Returns whether the lane, the process or the job's unread replies are at a limit."""
        lane, job = owner
        # With many hosts, a quarter of the lane's connections is reserved for those that have no
        # request under way, so that slow hosts cannot take them all.
        reserved = self._per_lane // 4 if queue.under_way and len(self._queues) > _FEW_HOSTS else 0
        if self._by_lane[lane] >= self._per_lane - reserved or len(self._under_way) >= self._in_all:
            return True
        return bool(self._unread) and self._unread_bytes(job) > _MAX_UNREAD_BYTES

    def _unread_bytes(self, job: str) -> int:
        return sum(n for each, n in self._unread.items() if each.job == job and not each.is_read)

    def _enqueue(self, request: Request, delay: float) -> _Queue:
        name = f"{request.host} every {delay} s" if delay else request.host
        queue = self._queues.get(name)
        if not queue:
            queue = _Queue(name, self._gate_for(name), delay or self._gap, bool(delay))
            self._queues[name] = queue
        queue.waiting.push((request.lane, request.job), request, request.groups)
        self._waiting[queue] = None
        return queue

    def _take(self, queue: _Queue) -> Request | None:
        """Returns the queue's next request if that may go now.

        Otherwise notes when to look again.
        """
        now = time.monotonic()
        if now < queue.due_at or queue.is_held or not queue.waiting:
            return None
        must_wait = partial(self._must_wait, queue)
        if not queue.waiting.has_next(must_wait):
            queue.due_at = now + _SHORTEST_POLL_SECONDS if self._unread else 0
            return None
        if not queue.has_permit:
            wait = queue.gate.try_enter(queue.gap)
            if wait is None:
                # Another process may free a permit. The longer none comes, the less often it asks.
                queue.refused_since = queue.refused_since or now
                pause = max((now - queue.refused_since) / 10, _SHORTEST_POLL_SECONDS)
                queue.due_at = now + min(pause, _LONGEST_POLL_SECONDS)
                return None
            queue.has_permit = True
            queue.refused_since = 0
            if wait > 0:
                queue.due_at = now + wait
                return None
        request = queue.waiting.pop(must_wait)
        queue.has_permit = False
        queue.due_at = 0
        del self._waiting[queue]
        if queue.waiting:
            self._waiting[queue] = None
        return request

    def _stop_waiting(self, queue: _Queue) -> None:
        """Gives back the permit of a queue that has become empty."""
        self._waiting.pop(queue, None)
        if queue.has_permit:
            queue.gate.leave()
        queue.has_permit = False
        queue.due_at = 0
        queue.refused_since = 0
