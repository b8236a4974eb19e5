"""What runs again and again, one run at a time among all processes, under a fenced lease."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, select, update
from sqlalchemy.dialects import postgresql, sqlite

from infoant.core.masking.addresses import masked
from infoant.core.sql.database import Database
from infoant.core.text import storable
from infoant.core.timers import timers
from infoant.jobs.ledger.claims import Claim, LeasedRows, is_leased
from infoant.jobs.ledger.tables import schedule

State = dict[str, Any]

_LEASES = LeasedRows(schedule, schedule.c.name, schedule.c.free_at, schedule.c.ended_at.is_(None))


class ScheduleReport(NamedTuple):
    """A schedule's row: its latest run, and whether another has been asked for."""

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
        return is_leased(self.free_at)

    def due_at(self, every: float) -> float:
        """When the next run is due. However many turns were missed, one run makes up for them."""
        if self.requested_at or not (self.started_at and self.ended_at):
            return 0
        if self.started_at > time.time() + timers.lease:  # the clock has gone back
            return 0
        return self.started_at + every


@dataclass(eq=False)
class ClaimedRun:
    """A run that this process has claimed, with the state that the last run left."""

    claim: Claim
    state: State


class Schedules:
    """Reads and claims the schedules in the ledger."""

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

    def claim(self, seen: ScheduleReport) -> ClaimedRun | None:
        """Begins a run. None if another process has begun or renewed one since `seen` was read."""
        begun = {"started_at": time.time(), "requested_at": None, "ended_at": None}
        with self._database.write() as connection:
            self._make_row(connection, seen.name)
            claim = _LEASES.take(connection, seen.name, seen.fence, seen.free_at, **begun)
            state = select(schedule.c.state).where(schedule.c.name == seen.name)
            return ClaimedRun(claim, connection.execute(state).scalar_one()) if claim else None

    def change(self, run: ClaimedRun, **changes: object) -> None:
        """As `change_claimed`, in a transaction of its own."""
        with self._database.write() as connection:
            change_claimed(connection, run, **changes)

    def renew(self, run: ClaimedRun) -> bool:
        """Extends the run's lease. False if it has ended, or another process has taken it over."""
        with self._database.write() as connection:
            return bool(_LEASES.renew(connection, [run.claim]))

    def release(self, run: ClaimedRun) -> None:
        """Gives up a run that is not over. Another process goes on with it at once."""
        with self._database.write() as connection:
            _LEASES.release(connection, [run.claim])

    def end(self, run: ClaimedRun, result: str, error: str) -> None:
        """Records how a run ended. Raises Superseded."""
        texts = {"result": storable(masked(result)), "error": storable(masked(error))}
        self.change(run, free_at=0, ended_at=time.time(), **texts)

    def note_jobs_error(self, seen: ScheduleReport, error: str) -> bool:
        """Stores what is wrong with a watch's jobs, and says whether this call changed it."""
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


def change_claimed(connection: Connection, run: ClaimedRun, **changes: object) -> None:
    """Changes the run's row. Raises Superseded once it has ended, or has been taken over."""
    _LEASES.change(connection, run.claim, **changes)
