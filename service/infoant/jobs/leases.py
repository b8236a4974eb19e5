"""Claims chunks under a renewed lease, and records their outcomes behind a fencing number."""

import os
import socket
import time
import uuid
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, exists, func, select, tuple_, update

from infoant import events
from infoant.jobs.endings import count_results, lock_job
from infoant.jobs.outbox import LEASE_SECONDS
from infoant.jobs.outcomes import LETTERS, OPEN
from infoant.jobs.suspects import LOSSES_TO_WATCH, strikes_after_loss
from infoant.jobs.tables import chunk, job
from infoant.jobs.tally import add_to_tally
from infoant.sql.database import Database
from infoant.text import storable
from infoant.work import Item, Result

_NO_TRIAL = {"trial": [], "on_trial_alone": False}


@dataclass(eq=False)
class Lease:
    job_id: int
    number: int
    fence: int
    open_items: dict[int, Item]  # by position
    watched: bool  # it has lost its worker too often; see suspects.py
    strikes: dict[int, int]

    @property
    def held(self) -> ColumnElement[bool]:
        return (
            (chunk.c.job_id == self.job_id)
            & (chunk.c.number == self.number)
            & (chunk.c.fence == self.fence)
        )


class Leases:
    """One process's dealings with the ledger's chunks."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._machine = socket.gethostname()
        self._owner = f"{self._machine} {os.getpid()} {uuid.uuid4().hex[:8]}"

    def waiting_jobs(self, most: int) -> Sequence[Row[int, bool]]:
        """Jobs that have a chunk to claim: small ones first, then oldest first."""
        claimable = exists().where(chunk.c.job_id == job.c.id, chunk.c.free_at <= time.time())
        query = select(job.c.id, job.c.large).where(job.c.finished_at.is_(None), claimable)
        with self._database.read() as connection:
            return connection.execute(query.order_by(job.c.large, job.c.id).limit(most)).all()

    def unfinished(self, job_ids: Collection[int]) -> set[int]:
        query = select(job.c.id).where(job.c.id.in_(job_ids), job.c.finished_at.is_(None))
        with self._database.read() as connection:
            return set(connection.scalars(query))

    def claim(self, job_id: int) -> tuple[Row[Any], Lease] | None:
        """The job's row and its first free chunk, if it still has one."""
        with self._database.write() as connection:
            now = time.time()
            job_row = lock_job(connection, job_id)
            ours = chunk.c.job_id == job_id
            first = select(func.min(chunk.c.number)).where(ours, chunk.c.free_at <= now)
            row = connection.execute(
                select(chunk).where(ours, chunk.c.number == first.scalar_subquery())
            ).first()
            if job_row is None or row is None:
                return None
            lost = row.owner is not None
            strikes = strikes_after_loss(row) if lost else row.strikes
            changes = {
                "owner": self._owner,
                "free_at": now + LEASE_SECONDS,
                "fence": row.fence + 1,
                "losses": row.losses + lost,
                "strikes": strikes,
            }
            connection.execute(
                update(chunk).where(ours, chunk.c.number == row.number), changes | _NO_TRIAL
            )
            if job_row.started_at is None:
                connection.execute(update(job).where(job.c.id == job_id), {"started_at": now})
            if lost:
                add_to_tally(connection, "chunks", {"taken_over": 1})

        with events.in_session(job_row.session_id):
            if job_row.started_at is None:
                events.job_started(jobId=job_row.uuid, items=job_row.total)
            if lost:
                events.job_resumed(chunk=row.number, losses=row.losses + 1)
        open_items = {
            position: Item(row.number, position, text)
            for position, text in enumerate(row._mapping["items"])
            if row.outcomes[position] == OPEN
        }
        watched = row.losses + lost >= LOSSES_TO_WATCH
        by_position = {int(position): count for position, count in strikes.items()}
        return job_row, Lease(job_id, row.number, row.fence + 1, open_items, watched, by_position)

    def renew(self, leases: Collection[Lease]) -> list[Lease]:
        """Returns those that are no longer ours."""
        if not leases:
            return []
        with self._database.write() as connection:
            renewal = (
                update(chunk)
                .where(self._among(leases))
                .returning(chunk.c.job_id, chunk.c.number, chunk.c.fence)
            )
            kept = set(
                map(tuple, connection.execute(renewal, {"free_at": time.time() + LEASE_SECONDS}))
            )
        return [each for each in leases if (each.job_id, each.number, each.fence) not in kept]

    def release(self, leases: Collection[Lease]) -> None:
        """Hands chunks back at once, and without blame."""
        if leases:
            changes = {"owner": None, "free_at": 0, "fence": chunk.c.fence + 1} | _NO_TRIAL
            with self._database.write() as connection:
                connection.execute(update(chunk).where(self._among(leases)).values(changes))

    def expire_dead_neighbours(self) -> None:
        """Spares the chunks of this machine's dead processes the wait for their leases' end."""
        with self._database.read() as connection:
            owners = connection.scalars(
                select(chunk.c.owner).where(chunk.c.owner.is_not(None)).distinct()
            ).all()
        if dead := [owner for owner in owners if self._is_dead(owner)]:
            with self._database.write() as connection:
                connection.execute(update(chunk).where(chunk.c.owner.in_(dead)), {"free_at": 0})

    def record(self, leases: Mapping[int, Lease], results: Sequence[Result]) -> None:
        """One job's results, and its `leases` by chunk number. Lost chunks' are dropped."""
        by_lease: defaultdict[Lease, list[Result]] = defaultdict(list)
        for result in results:
            result.reason = storable(result.reason)
            by_lease[leases[result.item.chunk]].append(result)
        with self._database.write() as connection:
            job_row = lock_job(connection, next(iter(by_lease)).job_id)
            if job_row is None:
                return
            new = [
                each
                for lease, some in by_lease.items()
                for each in _write_outcomes(connection, lease, some)
            ]
            ending = count_results(connection, job_row, new)
        if ending:
            ending.announce()

    def _among(self, leases: Collection[Lease]) -> ColumnElement[bool]:
        keys = [(each.job_id, each.number, each.fence) for each in leases]
        return (chunk.c.owner == self._owner) & tuple_(
            chunk.c.job_id, chunk.c.number, chunk.c.fence
        ).in_(keys)

    def _is_dead(self, owner: str) -> bool:
        machine, pid, _ = owner.rsplit(" ", 2)
        if machine != self._machine:
            return False
        try:
            os.kill(int(pid), 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
        return False


def _write_outcomes(connection: Connection, lease: Lease, results: list[Result]) -> list[Result]:
    """Returns the results that were news to the chunk."""
    row = connection.execute(select(*chunk.c["outcomes", "reasons"]).where(lease.held)).first()
    if row is None:
        return []
    letters, reasons, new = list(row.outcomes), row.reasons, []
    for result in results:
        position = result.item.position
        if letters[position] == OPEN:
            letters[position] = LETTERS[result.outcome]
            new.append(result)
            if result.reason:
                reasons[str(position)] = result.reason
    changes: dict[str, Any] = {"outcomes": "".join(letters), "reasons": reasons}
    if OPEN not in letters:
        changes |= {"owner": None, "free_at": None} | _NO_TRIAL
    connection.execute(update(chunk).where(lease.held), changes)
    return new
