"""Claims chunks under leases that expire unless renewed. A fencing number shuts out old owners."""

import math
import os
import socket
import threading
import time
import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import compress
from typing import Any, NamedTuple, Protocol

from sqlalchemy import (
    Connection,
    Row,
    Select,
    Text,
    bindparam,
    cast,
    exists,
    func,
    select,
    tuple_,
    update,
)
from sqlalchemy.dialects.postgresql import aggregate_order_by
from sqlalchemy.sql import ColumnElement

from infoant.core import events
from infoant.core.sql.database import Database
from infoant.core.system import has_ended
from infoant.core.timers import timers
from infoant.jobs.ledger.chunks import HELD_BACK
from infoant.jobs.ledger.completion import lock_job
from infoant.jobs.ledger.counters import add_to_counters
from infoant.jobs.ledger.outcomes import OPEN
from infoant.jobs.ledger.tables import chunk, job
from infoant.jobs.work import Item

NOTHING_MARKED = {"marked_items": [], "is_isolated": False}
LOSSES_TO_QUARANTINE = 2

_KEY = chunk.c.job_id, chunk.c.number, chunk.c.fence
# Statements that run many times a second are built once: that costs more than running them.
_FREE = (chunk.c.lane == bindparam("lane")) & (chunk.c.free_at <= bindparam("now"))
_QUEUE = (job.c.master + cast(job.c.database, Text) + cast(job.c.large, Text)).label("queue")
_TURN = func.row_number().over(partition_by=_QUEUE, order_by=job.c.id)
_WAITING = (
    select(job.c.id, _QUEUE)
    .where(job.c.finished_at.is_(None), exists().where(chunk.c.job_id == job.c.id, _FREE))
    .order_by(_TURN, job.c.large, job.c.id)
    .limit(bindparam("most"))
)
_RUNNING = select(job.c.id, job.c.database_secret).where(
    job.c.id.in_(bindparam("ids", expanding=True)),
    job.c.finished_at.is_(None),
    job.c.deadline.is_(None) | (job.c.deadline > bindparam("now")),
)
_OF_JOB = chunk.c.job_id == bindparam("job")
_NUMBERED = _OF_JOB & (chunk.c.number == bindparam("chunk"))
_FIRST_NUMBER = select(func.min(chunk.c.number)).where(_OF_JOB, _FREE).scalar_subquery()
_FIRST_FREE = select(chunk).where(_OF_JOB, chunk.c.number == _FIRST_NUMBER).with_for_update()
_IF_FREE = select(chunk).where(_NUMBERED, _FREE).with_for_update()
_IS_FREE = chunk.c.free_at <= bindparam("now")
_OPEN_ITEMS = func.length(chunk.c.outcomes) - func.length(func.replace(chunk.c.outcomes, OPEN, ""))
_FREE_NUMBERS = func.array_agg(aggregate_order_by(chunk.c.number, chunk.c.number)).filter(_IS_FREE)
_FREE_CHUNKS = (
    select(chunk.c.lane, job.c.id, _QUEUE, func.bool_or(chunk.c.pages).label("pages"))
    .add_columns(_FREE_NUMBERS[1 : bindparam("most")].label("numbers"))
    .add_columns(func.sum(_OPEN_ITEMS).label("open_items"))
    .where(chunk.c.job_id == job.c.id, job.c.finished_at.is_(None), chunk.c.free_at < HELD_BACK)
    .group_by(chunk.c.lane, job.c.id)
    .having(func.bool_or(_IS_FREE))
    .order_by(
        func.row_number().over(partition_by=(chunk.c.lane, _QUEUE), order_by=job.c.id),
        job.c.large,
        job.c.id,
    )
)
_TAKE = update(chunk).where(_NUMBERED)
# Bound to a lease's `key`, this selects its chunk, unless the lease has been lost.
HELD = _NUMBERED & (chunk.c.fence == bindparam("held_at"))


@cache
def _any_free_in(*lanes: str) -> "Select[*tuple[bool, ...]]":
    """The query that says of each lane whether it has a chunk to claim."""

    def any_free(lane: str) -> ColumnElement[bool]:
        has_chunk = exists().where(chunk.c.job_id == job.c.id, chunk.c.lane == lane, _IS_FREE)
        return exists().where(job.c.finished_at.is_(None), has_chunk)

    return select(*map(any_free, lanes))


@dataclass(eq=False)
class Lease:
    """One process's claim on one chunk, with the items that are still open."""

    job_id: int
    lane: str
    pages: bool
    number: int
    fence: int
    open_items: dict[int, Item]  # by position
    is_quarantined: bool  # its workers have died too often; see quarantine.py
    crash_counts: dict[int, int]  # by position
    expires_at: float = field(default_factory=lambda: time.time() + timers.lease)
    # Set when this process works on it no more, whether or not it is done.
    ended: threading.Event = field(default_factory=threading.Event)

    @property
    def key(self) -> dict[str, int]:
        return {"job": self.job_id, "chunk": self.number, "held_at": self.fence}


class WaitingJob(NamedTuple):
    """A job that has a chunk to claim."""

    id: int
    queue: str  # one for each master and database, and another for their large jobs
    share: float = math.inf  # A process that holds so many of its items leaves the rest to others.


class ChunkSource(Protocol):
    """Where a process gets its chunks."""

    def waiting_jobs(self, lane: str, most: int) -> Sequence[WaitingJob]:
        """Returns the jobs with a chunk to claim, in the order in which to serve them."""

    def claim(self, job_id: int, lane: str) -> tuple[Row[Any], Lease] | None:
        """Returns the job's row and a lease on its next free chunk, if it still has one."""


class Leases:
    """Claims, renews and releases chunks for one process."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._machine = socket.gethostname()
        self._owner = f"{self._machine} {os.getpid()} {uuid.uuid4().hex[:8]}"

    def waiting_jobs(self, lane: str, most: int) -> Sequence[WaitingJob]:
        """Jobs with a chunk to claim: the oldest of each queue, then the next of each."""
        with self._database.read() as connection:
            values = {"lane": lane, "now": time.time(), "most": most}
            return [WaitingJob(*row) for row in connection.execute(_WAITING, values)]

    def waiting_lanes(self, lanes: Collection[str]) -> Collection[str]:
        """Those of the lanes that have a chunk to claim."""
        with self._database.read() as connection:
            found = connection.execute(_any_free_in(*lanes), {"now": time.time()}).one()
        return list(compress(lanes, found))

    def free_chunks(self, most: int) -> Sequence[Row[*tuple[Any, ...]]]:
        """The `waiting_jobs` of every `lane`, with the `numbers` of their first free chunks.

        `open_items` counts those in the claimed chunks too. It is for a cluster's ledger only.
        """
        with self._database.read() as connection:
            return connection.execute(_FREE_CHUNKS, {"now": time.time(), "most": most}).all()

    def running(self, job_ids: Collection[int]) -> dict[int, str | None]:
        """Those of the jobs that have neither ended nor reached their deadline.

        Each comes with its database's sealed password, which a repeated request may have replaced.
        """
        with self._database.read() as connection:
            rows = connection.execute(_RUNNING, {"ids": list(job_ids), "now": time.time()})
            return {row.id: row.database_secret for row in rows}

    def claim(
        self, job_id: int, lane: str, number: int | None = None
    ) -> tuple[Row[Any], Lease] | None:
        """The job's row and a lease on that chunk, or else on its first free one in the lane."""
        claimed = self._database.group_commit(lambda db: self._take(db, job_id, lane, number))
        if not claimed:
            return None
        job_row, row, crash_counts = claimed
        losses = row.losses + (row.owner is not None)
        with events.in_session(job_row.session_id):
            if job_row.started_at is None:
                events.job_started(jobId=job_row.uuid, items=job_row.open)
            if losses > row.losses:
                events.job_resumed(chunk=row.number, losses=losses)
        is_quarantined = losses >= LOSSES_TO_QUARANTINE
        by_position = {int(position): count for position, count in crash_counts.items()}
        return job_row, Lease(
            job_id,
            lane,
            row.pages,
            row.number,
            row.fence + 1,
            _open_items(row),
            is_quarantined,
            by_position,
        )

    def renew(self, leases: Collection[Lease]) -> list[Lease]:
        """Extends the leases, and returns those that another process has taken."""
        if not leases:
            return []
        with self._database.write() as connection:
            renewal = {"free_at": time.time() + timers.lease}
            connection.execute(update(chunk).where(self._unlocked(leases)), renewal)
            kept = set(map(tuple, connection.execute(select(*_KEY).where(self._among(leases)))))
        for lease in leases:
            lease.expires_at = renewal["free_at"]
        return [each for each in leases if (each.job_id, each.number, each.fence) not in kept]

    def release(self, leases: Collection[Lease], *, job_pause: float = 0) -> None:
        """Frees chunks. This does not count as a lost worker.

        With `job_pause`, no free chunk of their jobs may be claimed for that many seconds.
        """
        changes = {"owner": None, "free_at": 0, "fence": chunk.c.fence + 1} | NOTHING_MARKED
        for job_id in {each.job_id for each in leases}:
            with self._database.write() as connection:
                lock_job(connection, job_id)  # waits for outcomes that are being recorded
                ours = (chunk.c.job_id == job_id) & self._among(leases)
                connection.execute(update(chunk).where(ours).values(changes))
                if job_pause:
                    now = time.time()
                    free = chunk.c.owner.is_(None) & (chunk.c.free_at <= now)
                    pause = update(chunk).where(chunk.c.job_id == job_id, free)
                    connection.execute(pause, {"free_at": now + job_pause})

    def expire_dead_owners(self) -> None:
        """Frees the chunks of this machine's dead processes without waiting for their leases."""
        with self._database.read() as connection:
            query = select(chunk.c.owner).where(chunk.c.owner.is_not(None)).distinct()
            owners = connection.scalars(query).all()
        dead = [owner for owner in owners if self._is_dead(owner)]
        if dead:
            with self._database.write() as connection:
                connection.execute(update(chunk).where(chunk.c.owner.in_(dead)), {"free_at": 0})

    def _take(
        self, connection: Connection, job_id: int, lane: str, number: int | None
    ) -> tuple[Row[Any], Row[Any], dict[str, int]] | None:
        """Returns the job's and the chunk's rows from before the claim, and the crash counts."""
        job_row = lock_job(connection, job_id)
        now = time.time()
        values = {"job": job_id, "lane": lane, "chunk": number, "now": now}
        row = connection.execute(_FIRST_FREE if number is None else _IF_FREE, values).first()
        if job_row is None or row is None or row.free_at > now:  # its owner renewed it just in time
            return None
        if job_row.deadline is not None and job_row.deadline <= now:
            return None
        lost = row.owner is not None
        crash_counts = _crash_counts_after_loss(row) if lost else row.crash_counts
        changes = {
            "owner": self._owner,
            "free_at": now + timers.lease,
            "fence": row.fence + 1,
            "losses": row.losses + lost,
            "crash_counts": crash_counts,
        }
        connection.execute(_TAKE, changes | NOTHING_MARKED | {"job": job_id, "chunk": row.number})
        if job_row.started_at is None:
            connection.execute(update(job).where(job.c.id == job_id), {"started_at": now})
        if lost:
            add_to_counters(connection, "chunks", {"taken_over": 1})
        return job_row, row, crash_counts

    def _among(self, leases: Collection[Lease]) -> ColumnElement[bool]:
        keys = [(each.job_id, each.number, each.fence) for each in leases]
        return (chunk.c.owner == self._owner) & tuple_(*_KEY).in_(keys)

    def _unlocked(self, leases: Collection[Lease]) -> ColumnElement[bool]:
        """Matches the leases' chunks, but skips locked rows to avoid a deadlock.

        Those are being recorded, which renews them.
        """
        ours = select(*_KEY).where(self._among(leases)).with_for_update(skip_locked=True)
        return tuple_(*_KEY).in_(ours.correlate(None))

    def _is_dead(self, owner: str) -> bool:
        machine, pid, _ = owner.rsplit(" ", 2)
        return machine == self._machine and has_ended(int(pid))


def _open_items(row: Row[Any]) -> dict[int, Item]:
    """Returns a chunk's items that have no outcome yet, by position."""
    number = row.number
    payloads = row.payloads
    with_outcomes = zip(row._mapping["items"], row.outcomes, strict=True)
    return {
        position: Item(number, position, text, payloads.get(str(position)))
        for position, (text, outcome) in enumerate(with_outcomes)
        if outcome == OPEN
    }


def _crash_counts_after_loss(row: Row[Any]) -> dict[str, int]:
    """The crash counts, with one more for each item that was running when its worker died."""
    crash_counts: dict[str, int] = dict(row.crash_counts)
    for position in row.marked_items:
        if row.outcomes[position] == OPEN:
            crash_counts[str(position)] = crash_counts.get(str(position), 0) + 1
    return crash_counts
