"""Delivers chunks to the nodes as Dramatiq messages, on one queue that they all consume.

A message names a chunk, and stays with Dramatiq until that chunk's outcomes are recorded. The actor
still claims the chunk in the ledger, whose fence makes a second delivery harmless.
"""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import dramatiq
from dramatiq.brokers.redis import RedisBroker

from infoant.core import events
from infoant.core.backoff import backoff
from infoant.core.timers import timers
from infoant.jobs.cluster.connection import RedisConnection, RedisUnavailable
from infoant.jobs.cluster.sender import ChunkMessage, ChunkSender
from infoant.jobs.ledger.leases import Lease, Leases, WaitingJob
from infoant.jobs.worker.consumer import Consumer

_THREADS = 16
_MAX_HELD = 12  # the other threads stay free for the messages of new jobs
_MAX_WAITING = 1  # messages that may wait here for room; the rest go back at once
_WAIT_SECONDS = 1
_POLL_MILLISECONDS, _STOP_MILLISECONDS = 100, 1000


class ChunkDelivery:
    """Receives chunks as Dramatiq messages, in one process of a node. `consumers` are by lane."""

    def __init__(
        self, redis: RedisConnection, leases: Leases, consumers: Mapping[str, Consumer]
    ) -> None:
        self._leases = leases
        self._consumers = consumers
        self._holding = threading.Semaphore(_MAX_HELD)
        self._waiting = threading.Semaphore(_MAX_WAITING)
        broker = RedisBroker(  # type: ignore[no-untyped-call]
            client=redis.client_for_dramatiq(),
            namespace=redis.namespace,
            middleware=[],
            # A dead node's messages come back as its leases end. By default it takes minutes.
            heartbeat_timeout=timers.lease * 1000,
            maintenance_chance=1_000_000,
        )
        actor = dramatiq.actor(actor_name="crawl_chunk", broker=broker)(self._receive)
        self.sender = ChunkSender(redis, leases, actor)
        self._worker = dramatiq.Worker(
            broker, worker_threads=_THREADS, worker_timeout=_POLL_MILLISECONDS
        )
        self._worker.queue_prefetch = _THREADS  # one for each thread, so none waits for a thread

    def start(self) -> None:
        self._worker.start()
        self.sender.task.start()

    def stop(self) -> None:
        self.sender.task.stop()
        self._worker.stop(_STOP_MILLISECONDS)

    def _receive(self, *fields: object, deliveries: int = 1) -> None:
        """The actor. Dramatiq acknowledges the message when this returns."""
        message = ChunkMessage._make(fields)
        try:
            free_at = self._crawl(message)
        except Exception as error:  # most likely the ledger's
            free_at = 0
            if deliveries == 1:
                events.unexpected(error, "claiming a chunk")
        if free_at is None:
            return
        # Under a lease, nothing can be done with it until that ends.
        delay = max(free_at - time.time(), backoff(deliveries, first=0.1, longest=0.8))
        with suppress(RedisUnavailable):
            self.sender.send_back(message, delay, deliveries + 1)

    def _crawl(self, message: ChunkMessage) -> float | None:
        """Returns when the chunk can next be claimed, or None once it needs no more work."""
        lane, job_id, queue, number = message
        free_at = self._leases.free_at(job_id, number)
        if free_at is None or free_at > time.time():
            return free_at
        with _if_free(self._waiting) as may_wait:
            wait = _WAIT_SECONDS if may_wait else 0
            lease = self._consumers[lane].offer(WaitingJob(job_id, queue), number, wait)
        if not lease:
            return free_at
        self.sender.wake()
        with _if_free(self._holding) as may_hold:
            if may_hold:
                self._hold(message, lease)
        return self._leases.free_at(job_id, number) if lease.open_items else None

    def _hold(self, message: ChunkMessage, lease: Lease) -> None:
        """A lease expires here when this node has lost the ledger. Then another should go on."""
        while not lease.ended.wait(0.5) and time.time() < lease.expires_at:
            with suppress(RedisUnavailable):
                self.sender.renew_mark(message)


@contextmanager
def _if_free(places: threading.Semaphore) -> Iterator[bool]:
    has_place = places.acquire(blocking=False)
    try:
        yield has_place
    finally:
        if has_place:
            places.release()
