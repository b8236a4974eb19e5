"""The Dramatiq queues that carry chunks: one for each job and lane.

So a node can take a message for a job that it has room for, and leave the other jobs' alone.
Beside them, Redis holds a mark for each chunk that has a message, and a list of the queues.
"""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

from dramatiq import Consumer, Message, MessageProxy
from dramatiq.brokers.redis import RedisBroker

from infoant.core.timers import timers
from infoant.jobs.cluster.connection import RedisConnection

_MARK_SECONDS = 3600  # Only a mark of a job that was cut short lives this long.
_ALWAYS = 1_000_000  # as Dramatiq's chance that a call looks for dead workers' messages


class ChunkId(NamedTuple):
    """What a message holds."""

    lane: str
    job_id: int
    number: int


@dataclass(eq=False)
class Delivery:
    """A message that this process has taken, and not yet acknowledged."""

    chunk: ChunkId
    consumer: Consumer
    message: MessageProxy


class ChunkQueues:
    """Sends, takes and acknowledges messages. Call its methods within `RedisConnection.using`."""

    def __init__(self, redis: RedisConnection) -> None:
        self._client = redis.client
        self._namespace = redis.namespace
        self._list_key = f"{redis.namespace}:queues"  # scored by when their job last was running
        self._broker = RedisBroker(  # type: ignore[no-untyped-call]
            client=redis.client_for_dramatiq(),
            namespace=redis.namespace,
            middleware=[],
            # A dead node's messages come back as its leases end. By default it takes minutes.
            heartbeat_timeout=timers.lease * 1000,
            maintenance_chance=_ALWAYS,
        )

    def send(self, chunks: Sequence[ChunkId]) -> bool:
        """Sends a message for each of the chunks that has none. Returns whether there was any."""
        marks = cast(list[object], self._client.mget(map(self._mark_of, chunks))) if chunks else []
        unmarked = [chunk for chunk, mark in zip(chunks, marks, strict=True) if not mark]
        if unmarked:
            names = (_queue_of(each.lane, each.job_id) for each in unmarked)
            self._client.zadd(self._list_key, dict.fromkeys(names, time.time()))
        for chunk in unmarked:
            if self._client.set(self._mark_of(chunk), 1, ex=_MARK_SECONDS, nx=True):
                queue = _queue_of(chunk.lane, chunk.job_id)
                self._broker.enqueue(Message(queue, "crawl_chunk", chunk, {}, {}))
        return bool(unmarked)

    def take(self, lane: str, job_id: int) -> Delivery | None:
        """Returns the job's next message, if it has one."""
        # A consumer fetches until it holds `prefetch` messages, so each message gets its own.
        consumer = self._broker.consume(_queue_of(lane, job_id), prefetch=1, timeout=1)
        message = next(consumer)
        return Delivery(ChunkId(*message.args), consumer, message) if message else None

    def acknowledge(self, delivery: Delivery) -> None:
        """Ends a message. If its chunk is ever free again, that gets a new one."""
        self._client.delete(self._mark_of(delivery.chunk))
        delivery.consumer.ack(delivery.message)

    def keep_messages(self) -> None:
        """Shows Dramatiq that this process is alive. Any call does, so it asks an empty queue."""
        self.take("none", 0)

    def job_ids(self) -> set[int]:
        """Returns the jobs that have a queue."""
        return set(map(_job_of, self._names()))

    def delete_ended(self, running: Collection[int]) -> None:
        """Deletes the queues of the jobs that are not `running`.

        It waits until a node that died with one of their messages counts as dead, since Dramatiq
        cleans up after that node only when the queue is used.
        """
        now = time.time()
        in_use = [name for name in self._names() if _job_of(name) in running]
        if in_use:
            self._client.zadd(self._list_key, dict.fromkeys(in_use, now))
        for name in self._names(until=now - 2 * timers.lease):
            self._broker.flush(name)
            self._client.zrem(self._list_key, name)

    def _names(self, until: float = float("inf")) -> list[str]:
        names = cast(list[bytes], self._client.zrangebyscore(self._list_key, 0, until))
        return [name.decode() for name in names]

    def _mark_of(self, chunk: ChunkId) -> str:
        return f"{self._namespace}:sent:{chunk.job_id}:{chunk.number}"


def _queue_of(lane: str, job_id: int) -> str:
    return f"{lane}.{job_id}"


def _job_of(queue: str) -> int:
    return int(queue.rpartition(".")[2])
