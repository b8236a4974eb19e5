"""What runs again and again, one run at a time among all processes, under a fenced lease."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, select, update
from sqlalchemy.dialects import postgresql, sqlite

from infoant.core.errors import Superseded
from infoant.core.masking.addresses import masked
from infoant.core.sql.database import Database
from infoant.core.text import storable
from infoant.jobs.ledger.tables import LEASE_SECONDS, schedule

State = dict[str, Any]


class ScheduleReport(NamedTuple):
    name: str
    fence: int = 0
    free_at: float = 0
    requested_at: float | None = None
    started_at: float | None = None
    ended_at: float | None = None  # None while a run is under way, and after one was interrupted
    result: str = ""
    error: str = ""  # of the last run that ended
    jobs_error: str = ""  # what is wrong with the jobs that it has submitted

    @property
    def is_running(self) -> bool:
        """A lease that ends too far ahead is from before the clock went back, and not renewed."""
        return 0 < self.free_at - time.time() <= 2 * LEASE_SECONDS

    def due_at(self, every: float) -> float:
        """However many turns were missed, that is one run."""
        if self.requested_at or not (self.started_at and self.ended_at):
            return 0
        if self.started_at > time.time() + LEASE_SECONDS:  # the clock has gone back
            return 0
        return self.started_at + every


@dataclass(eq=False)
class Claim:
    name: str
    fence: int
    state: State


class Schedules:
    def __init__(self, database: Database) -> None:
        self._database = database

    def reports(self, names: Collection[str]) -> dict[str, ScheduleReport]:
        if not names:
            return {}
        query = select(*schedule.c[ScheduleReport._fields]).where(schedule.c.name.in_(names))
        with self._database.read() as connection:
            stored = {row.name: ScheduleReport(*row) for row in connection.execute(query)}
        return {name: stored.get(name) or ScheduleReport(name) for name in names}

    def request(self, name: str) -> int:
        """Makes it due now. Returns the last fence: the run with the next one answers this."""
        with self._database.write() as connection:
            self._make_row(connection, name)
            ours = schedule.c.name == name
            connection.execute(update(schedule).where(ours), {"requested_at": time.time()})
            return int(connection.execute(select(schedule.c.fence).where(ours)).scalar_one())

    def claim(self, seen: ScheduleReport) -> Claim | None:
        """None if another process has begun or renewed a run since `seen` was read."""
        now, ours = time.time(), schedule.c.name == seen.name
        unchanged = ours & (schedule.c.fence == seen.fence) & (schedule.c.free_at == seen.free_at)
        changes = {"fence": seen.fence + 1, "free_at": now + LEASE_SECONDS, "started_at": now}
        with self._database.write() as connection:
            self._make_row(connection, seen.name)
            begin = update(schedule).where(unchanged).values(requested_at=None, ended_at=None)
            if not connection.execute(begin, changes).rowcount:
                return None
            state = connection.execute(select(schedule.c.state).where(ours)).scalar_one()
        return Claim(seen.name, seen.fence + 1, state)

    def change(self, claim: Claim, **changes: object) -> None:
        """As `change_claimed`, in a transaction of its own."""
        with self._database.write() as connection:
            change_claimed(connection, claim, **changes)

    def renew(self, claim: Claim) -> None:
        self.change(claim, free_at=time.time() + LEASE_SECONDS)

    def release(self, claim: Claim) -> None:
        """For a run that is not over. Another process goes on with it at once."""
        self.change(claim, free_at=0, fence=claim.fence + 1)

    def end(self, claim: Claim, result: str, error: str) -> None:
        texts = {"result": storable(masked(result)), "error": storable(masked(error))}
        self.change(claim, free_at=0, ended_at=time.time(), **texts)

    def note_jobs_error(self, seen: ScheduleReport, error: str) -> bool:
        """False if nothing has changed, or another process has noted a change since `seen`."""
        error = storable(masked(error))
        if error == seen.jobs_error:
            return False
        unchanged = (schedule.c.name == seen.name) & (schedule.c.jobs_error == seen.jobs_error)
        with self._database.write() as connection:
            change = update(schedule).where(unchanged).values(jobs_error=error)
            return bool(connection.execute(change).rowcount)

    def _make_row(self, connection: Connection, name: str) -> None:
        insert: Any = sqlite.insert if self._database.is_sqlite else postgresql.insert
        connection.execute(insert(schedule).values(name=name).on_conflict_do_nothing())


def change_claimed(connection: Connection, claim: Claim, **changes: object) -> None:
    """Raises Superseded once the run has ended, or another process has taken it over."""
    held = schedule.c.name == claim.name, schedule.c.fence == claim.fence
    change = update(schedule).where(*held, schedule.c.ended_at.is_(None))
    if not connection.execute(change, {"fence": claim.fence} | changes).rowcount:
        raise Superseded
