"""Runs one process's sending and receiving of chunks in a cluster."""

import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress

from infoant.core.periodic import PeriodicTask
from infoant.core.timers import timers
from infoant.jobs.cluster.announcements import Announcements, WaitingJobs
from infoant.jobs.cluster.connection import RedisUnavailable
from infoant.jobs.cluster.delivery import ChunkDelivery
from infoant.jobs.cluster.member import ClusterMember
from infoant.jobs.cluster.queues import ChunkQueues
from infoant.jobs.cluster.sender import ChunkSender
from infoant.jobs.ledger.leases import ChunkSource, Leases
from infoant.jobs.worker.context import Broker

_UPKEEP_SECONDS = 1
_TURN_MILLISECONDS = 900  # a little less, so that the turn is free again at the next upkeep
_GATHER_SECONDS = 0.15  # after each sending, so that a burst of changes costs one more


class Messaging(Broker):
    """A cluster's `Broker`, and the tasks that it needs."""

    def __init__(self, member: ClusterMember, leases: Leases, on_news: Callable[[], None]) -> None:
        """`on_news` is called when jobs with free chunks are announced."""
        super().__init__(leases)
        self._redis = member.redis
        self._on_news = on_news
        self._queues = ChunkQueues(self._redis)
        self._delivery = ChunkDelivery(self._redis, leases, self._queues)
        announcements = Announcements(self._redis, self._hear)
        self._sender = ChunkSender(leases, self._queues, announcements, member.nodes)
        self._sending = PeriodicTask("sending chunks", self._send, every=_UPKEEP_SECONDS)
        self._has_changed = threading.Event()
        self._has_jobs = True
        self.tasks = [
            announcements.task,
            self._sending,
            PeriodicTask("keeping messages", self._keep_messages, every=timers.lease / 3),
        ]

    @property
    def announces_jobs(self) -> bool:
        return self._redis.is_up

    def chunk_source(self) -> ChunkSource:
        """Returns where a node gets its chunks: from messages, or without Redis from the ledger."""
        return self._delivery if self._redis.is_up else self._leases

    def lanes_to_poll(self, lanes: Collection[str]) -> Collection[str]:
        """Returns them all, since looking for messages costs the ledger nothing."""
        return lanes

    def note_change(self) -> None:
        self._has_changed.set()
        self._sending.wake()

    def note_jobs(self, has_jobs: bool) -> None:
        self._has_jobs = has_jobs

    def _hear(self, waiting: WaitingJobs) -> None:
        self._delivery.hear(waiting)
        if waiting:
            self._on_news()

    def _send(self) -> None:
        """Sends after this process's own changes.

        Once a second, one of the processes also sends for the leases and pauses that have run out.
        """
        has_changed = self._has_changed.is_set()
        self._has_changed.clear()
        with suppress(RedisUnavailable), self._redis.using():
            self._delivery.acknowledge_ended()
            turn = f"{self._redis.namespace}:upkeep"
            has_turn = bool(self._redis.client.set(turn, 1, px=_TURN_MILLISECONDS, nx=True))
            if has_changed or (has_turn and self._has_jobs):
                self._sender.send(always_announce=has_turn)
            if has_turn and (job_ids := self._queues.job_ids()):
                self._queues.delete_ended(self._leases.running(job_ids))
        time.sleep(_GATHER_SECONDS)

    def _keep_messages(self) -> None:
        with suppress(RedisUnavailable), self._redis.using():
            self._queues.keep_messages()
