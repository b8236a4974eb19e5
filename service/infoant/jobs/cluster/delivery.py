"""Gives a node's consumers their chunks as Dramatiq messages.

A consumer asks only when it has room, and the rest wait in Redis. A message stays unacknowledged
until its chunk's outcomes are recorded, so Dramatiq delivers it again if the node dies. The chunk
is still claimed in the ledger, whose fence makes a second delivery harmless.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Row

from infoant.core.timers import timers
from infoant.jobs.cluster.announcements import WaitingJobs
from infoant.jobs.cluster.connection import RedisConnection, RedisUnavailable
from infoant.jobs.cluster.queues import ChunkQueues, Delivery
from infoant.jobs.ledger.leases import Lease, Leases, WaitingJob

_Queue = tuple[str, int]  # a lane and a job's id


class ChunkDelivery:
    """A cluster's `ChunkSource`."""

    def __init__(self, redis: RedisConnection, leases: Leases, queues: ChunkQueues) -> None:
        self._redis = redis
        self._leases = leases
        self._queues = queues
        self._waiting: WaitingJobs = {}
        self._emptied: set[_Queue] = set()  # since the last announcement
        self._empty_since: dict[_Queue, float] = {}  # though they were announced again and again
        self._held: dict[Delivery, Lease | None] = {}

    def hear(self, waiting: WaitingJobs) -> None:
        """Takes in an announcement."""
        announced = {(lane, job.id) for lane, jobs in waiting.items() for job in jobs}
        self._waiting = waiting
        self._emptied = set()
        self._empty_since = {
            queue: since for queue, since in self._empty_since.copy().items() if queue in announced
        }

    def waiting_jobs(self, lane: str, most: int) -> Sequence[WaitingJob]:
        jobs = self._waiting.get(lane, ())
        return [job for job in jobs if (lane, job.id) not in self._emptied][:most]

    def claim(self, job_id: int, lane: str) -> tuple[Row[Any], Lease] | None:
        """Takes the job's next message whose chunk is free, and claims that chunk."""
        queue = lane, job_id
        emptied = self._emptied  # An announcement that comes meanwhile must not be lost.
        with suppress(RedisUnavailable), self._redis.using():
            while delivery := self._queues.take(lane, job_id):
                self._empty_since.pop(queue, None)
                claimed = None
                try:
                    claimed = self._leases.claim(job_id, lane, delivery.chunk.number)
                finally:
                    self._held[delivery] = claimed[1] if claimed else None
                if claimed:
                    return claimed
        emptied.add(queue)
        # A message is lost if its sender dies between marking the chunk and sending it.
        is_lost = self._empty_since.setdefault(queue, time.monotonic()) < (
            time.monotonic() - timers.message_lost
        )
        return self._leases.claim(job_id, lane) if is_lost else None

    def acknowledge_ended(self) -> None:
        """Ends the messages whose chunks this process has finished, let go or failed to claim.

        A lease expires here when this node has lost the ledger. Then another should go on.
        """
        for delivery, lease in self._held.copy().items():
            if not lease or lease.ended.is_set() or lease.expires_at < time.time():
                self._queues.acknowledge(delivery)
                del self._held[delivery]
