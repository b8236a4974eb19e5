"""Collects hashes from the DHT in batches, for a `dht` watch and for `infoant harvest`."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import closing
from typing import Self

from infoant.core.steps import in_background
from infoant.core.timers import timers
from infoant.torrents.dht.harvester import SAMPLES_PER_SECOND, Harvester
from infoant.torrents.dht.node import Node
from infoant.torrents.hashfiles.sightings import Sighting

_BATCHES_WAITING = 2


class Harvest:
    """A context manager that collects hashes, and closes `node` when the collecting ends.

    It collects on a thread of its own, so the node keeps answering while the service is busy.
    """

    def __init__(
        self,
        node: Node,
        stopped: threading.Event,
        *,
        batch_size: int,
        with_addresses: bool,
        rate: float = SAMPLES_PER_SECOND,
        duration: float | None = None,
        limit: int | None = None,
        on_step: Callable[["Harvest"], None] = lambda _: None,
        on_end: Callable[[], None] = lambda: None,
    ) -> None:
        """Collecting ends when `stopped` is set, after `duration` seconds, or at `limit` hashes.

        `on_step` and `on_end` are called on the collecting thread.
        """
        self._node = node
        self._harvester = Harvester(node, samples_per_second=rate, with_addresses=with_addresses)
        self.counts = self._harvester.counts
        self.backlog: deque[Sighting] = deque()
        self._stopped = stopped
        self._batch_size = batch_size
        self._end_at = time.monotonic() + (duration or math.inf)
        self._limit = limit or 2**63
        self._on_step = on_step
        self._on_end = on_end

    def __enter__(self) -> Self:
        self._collecting = in_background(self._collect, "harvest")
        return self

    def __exit__(self, *_: object) -> None:
        self._end_at = 0
        wait([self._collecting])

    def batches(self) -> Iterator[list[Sighting]]:
        """Yields what was collected every few seconds, even if that is nothing, until the end."""
        while not self._collecting.done() or self.backlog:
            send_at = time.monotonic() + timers.harvest_batch
            while time.monotonic() < send_at and not self._is_batch_ready():
                wait([self._collecting], timers.harvest_batch / 30)
            count = min(len(self.backlog), self._batch_size)
            yield [self.backlog.popleft() for _ in range(count)]
        self._collecting.result()  # raises the thread's error, if it had one

    def _is_batch_ready(self) -> bool:
        return self._collecting.done() or len(self.backlog) >= self._batch_size

    def _is_over(self) -> bool:
        if self._stopped.is_set() or time.monotonic() >= self._end_at:
            return True
        return self.counts["new"] >= self._limit

    def _collect(self) -> None:
        with closing(self._node):
            while not self._is_over():
                room_in_backlog = _BATCHES_WAITING * self._batch_size - len(self.backlog)
                room = min(room_in_backlog, self._limit - self.counts["new"])
                for infohash, address in self._harvester.step(room=room):
                    self.backlog.append(Sighting(infohash, None, address))
                self._on_step(self)
            self._on_end()
