"""Hands chunks to the nodes through Dramatiq.

Each job has a queue for each of its lanes, which all nodes share, and a board lists the queues in
the ledger's fair order. A message is a ticket for the job's next free chunk. A sweep keeps a few
tickets in each queue, and so also replaces any that Redis has lost.

Nodes take messages themselves, when they have room for that job. Dramatiq's own worker would fetch
ahead, so that a slow node hoarded chunks, and would hold a thread for each.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from dramatiq import Message
from dramatiq.brokers.redis import RedisBroker
from sqlalchemy import Row

from infoant.cluster.connection import RedisConnection, RedisUnavailable
from infoant.ledger.leases import Lease, Leases, WaitingJob
from infoant.worker.periodic import POLL_SECONDS

_TICKETS_PER_JOB = 32
_JOBS_PER_LANE = 200

Board = dict[str, list[tuple[int, str]]]  # for each lane, its WaitingJobs


class Queues:
    """While Redis is unavailable, nodes ask the ledger, as they do outside a cluster."""

    def __init__(self, redis: RedisConnection, leases: Leases) -> None:
        self._redis = redis
        self._leases = leases
        self._board_key = f"{redis.namespace}:board"
        # With these two, a ticket that a node took and died with comes back in 5 s, not 80.
        self._broker: Any = RedisBroker(  # type: ignore[no-untyped-call]
            client=redis.client,
            namespace=redis.namespace,
            middleware=[],
            heartbeat_timeout=5000,
            maintenance_chance=1_000_000,
        )

    def waiting_jobs(self, lane: str, most: int) -> Sequence[WaitingJob]:
        with suppress(RedisUnavailable), self._redis.using():
            return list(map(WaitingJob._make, self._board().get(lane, [])[:most]))
        return self._leases.waiting_jobs(lane, most)

    def claim(self, job_id: int, lane: str) -> tuple[Row[Any], Lease] | None:
        consumer, ticket = self._broker.consume(_queue(lane, job_id), timeout=0), None
        with suppress(RedisUnavailable), self._redis.using():
            if not (ticket := next(consumer)):
                return None
        try:
            return self._leases.claim(job_id, lane)
        finally:  # from here on, it is the lease that brings back a dead node's chunk
            with suppress(RedisUnavailable), self._redis.using():
                if ticket:
                    consumer.ack(ticket)

    def sweep(self, *, urgent: bool) -> None:
        """Every process calls this, but unless it is `urgent`, only one sweeps in each interval."""
        with suppress(RedisUnavailable), self._redis.using():
            turn = f"{self._redis.namespace}:sweep"
            if self._redis.client.set(turn, 1, px=int(POLL_SECONDS * 900), nx=not urgent):
                self._sweep()

    def _sweep(self) -> None:
        before = self._board()
        board: Board = {}
        for lane, job_id, ledger_queue, free in self._leases.free_chunks():
            if len(jobs := board.setdefault(lane, [])) < _JOBS_PER_LANE:
                jobs.append((job_id, ledger_queue))
                self._top_up(lane, job_id, min(free, _TICKETS_PER_JOB))
        self._redis.client.set(self._board_key, json.dumps(board))
        for queue in _queues(before) - _queues(board):
            self._broker.flush(queue)

    def _top_up(self, lane: str, job_id: int, tickets: int) -> None:
        queue = _queue(lane, job_id)
        for _ in range(tickets - self._broker.do_qsize(queue)):
            self._broker.enqueue(Message(queue, "claim", (job_id, lane), {}, {}))

    def _board(self) -> Board:
        saved: Any = self._redis.client.get(self._board_key)
        board: Board = json.loads(saved or "{}")
        return board


def _queue(lane: str, job_id: int) -> str:
    return f"{lane}-{job_id}"


def _queues(board: Board) -> set[str]:
    return {_queue(lane, job_id) for lane, jobs in board.items() for job_id, _ in jobs}
