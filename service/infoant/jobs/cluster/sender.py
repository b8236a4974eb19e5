"""Sends a message for each job's next few free chunks, so that no job fills the queue.

A mark in Redis says that a chunk has its message. Marks expire unless a node that has the message
renews them, so whatever Redis loses is sent again.
"""

import threading
from collections import defaultdict
from contextlib import suppress
from typing import Any, NamedTuple

from dramatiq import Actor

from infoant.core.periodic import POLL_SECONDS, PeriodicTask
from infoant.core.timers import timers
from infoant.jobs.cluster.connection import RedisConnection, RedisUnavailable
from infoant.jobs.ledger.leases import Leases

_JOBS_PER_LANE = 200
_CHUNKS_PER_JOB, _CHUNKS_PER_LANE = 12, 96  # but each job gets one


class ChunkMessage(NamedTuple):
    """What a message holds: which chunk is free."""

    lane: str
    job_id: int
    queue: str  # the ledger's, as in WaitingJob
    number: int


class ChunkSender:
    """Sends a Dramatiq message for each of the ledger's next free chunks."""

    def __init__(self, redis: RedisConnection, leases: Leases, actor: Actor[..., None]) -> None:
        self._redis = redis
        self._leases = leases
        self._actor = actor
        self._has_news = threading.Event()
        self.task = PeriodicTask("sending chunks", self._send_in_turn, every=POLL_SECONDS)

    def wake(self) -> None:
        """Looks for free chunks now, since this process has claimed one or may have added some."""
        self._has_news.set()
        self.task.wake()

    def send_back(self, message: ChunkMessage, seconds: float, deliveries: int) -> None:
        """Puts a message back on the queue, to be delivered later. Raises RedisUnavailable."""
        with self._redis.using():
            self._actor.send_with_options(
                args=message, kwargs={"deliveries": deliveries}, delay=int(seconds * 1000)
            )
        self.renew_mark(message)

    def renew_mark(self, message: ChunkMessage) -> None:
        """Renews the note in Redis that this chunk has a message. Raises RedisUnavailable."""
        with self._redis.using():
            self._redis.client.set(self._mark_of(message), 1, ex=timers.message_resend)

    def _send_in_turn(self) -> None:
        """Sends messages if this process has news, or else if no other has read the ledger in this
        interval.
        """
        has_news = self._has_news.is_set()
        self._has_news.clear()
        with suppress(RedisUnavailable), self._redis.using():
            turn = f"{self._redis.namespace}:sending"
            if self._redis.client.set(turn, 1, px=int(POLL_SECONDS * 900), nx=not has_news):
                self._send(self._next_chunks())

    def _next_chunks(self) -> list[ChunkMessage]:
        """The first of each job, then the second of each."""
        lanes: defaultdict[str, list[Any]] = defaultdict(list)
        for row in self._leases.free_chunks(_CHUNKS_PER_JOB):
            lanes[row.lane].append(row)
        ranked = [
            (rank, ChunkMessage(job.lane, job.id, job.queue, number))
            for jobs in lanes.values()
            for job in jobs[:_JOBS_PER_LANE]
            for rank, number in enumerate(job.numbers[: max(_CHUNKS_PER_LANE // len(jobs), 1)])
        ]
        return [message for _, message in sorted(ranked, key=lambda each: each[0])]

    def _send(self, messages: list[ChunkMessage]) -> None:
        marking = self._redis.client.pipeline(transaction=False)
        for message in messages:
            marking.set(self._mark_of(message), 1, ex=timers.message_resend, nx=True)
        for message, is_new in zip(messages, marking.execute(), strict=True):
            if is_new:
                self._actor.send(*message)

    def _mark_of(self, message: ChunkMessage) -> str:
        return f"{self._redis.namespace}:sent:{message.job_id}:{message.number}"
