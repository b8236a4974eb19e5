"""Keeps one process supplied with work, and keeps the ledger's clocks: leases and deadlines."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sqlalchemy import Row

from infoant import events
from infoant.catalogue.target import Target
from infoant.jobs.chore import Chore
from infoant.jobs.courier import Courier
from infoant.jobs.crew import Crew
from infoant.jobs.leases import Lease, Leases
from infoant.jobs.ledger import Ledger
from infoant.jobs.shift import Shift, Workshop
from infoant.jobs.suspects import Trials
from infoant.jobs.vault import Vault, WrongKey
from infoant.sql.database import Database
from infoant.work import GiveUp, Job, Outcome, WorkFactory

_MAX_JOBS = 100
# Large jobs go oldest first, but a few at once, so that one huge job does not hold all the rest.
_MAX_BUSY_LARGE_JOBS = 4
_POLL_SECONDS = 0.2
_RENEW_SECONDS = 1
_PRUNE_SECONDS = 5


class Runner:
    def __init__(
        self,
        database: Database,
        ledger: Ledger,
        vault: Vault,
        courier: Courier,
        kinds: Mapping[str, WorkFactory],
        *,
        threads: int,
        keep_seconds: float,
    ) -> None:
        self._ledger = ledger
        self._vault = vault
        self._courier = courier
        self._kinds = kinds
        self._leases = Leases(database)
        self._shifts: dict[int, Shift] = {}  # changed only by the claiming chore
        self._claiming = Chore("claiming work", self._claim, every=_POLL_SECONDS)
        self._posting = Chore("sending callbacks", self._post, every=_POLL_SECONDS)
        self._chores = [
            self._claiming,
            self._posting,
            Chore("keeping deadlines", self._expire, every=_POLL_SECONDS),
            Chore("renewing leases", self._renew, every=_RENEW_SECONDS),
            Chore("pruning jobs", lambda: ledger.prune(keep_seconds), every=_PRUNE_SECONDS),
        ]
        crew = Crew(threads, self._claiming.wake)
        self._shop = Workshop(ledger, self._leases, Trials(database), crew, self._claiming.wake)

    def start(self) -> None:
        with events.surviving("looking for abandoned work"):
            self._leases.expire_dead_neighbours()
        for chore in self._chores:
            chore.start()

    def wake(self) -> None:
        """The ledger has just changed, so there is no need to wait for the next poll."""
        self._claiming.wake()
        self._posting.wake()

    def stop(self) -> None:
        """Hands all work back to the ledger, for another process to go on with at once."""
        for chore in self._chores:
            chore.stop()
        shifts = list(self._shifts.values())
        for shift in shifts:
            shift.stop()
        with events.surviving("handing work on"):
            self._leases.release([lease for shift in shifts for lease in shift.leases])
            self._courier.hand_over(grace=1)

    def _claim(self) -> None:
        unfinished = self._leases.unfinished(self._shifts.keys()) if self._shifts else set()
        for job_id, shift in list(self._shifts.items()):
            if job_id not in unfinished:
                self._shifts.pop(job_id).stop()
                self._posting.wake()
            elif shift.job.stopped.is_set():  # by an error, so its leases are left to run out
                del self._shifts[job_id]

        for job_id, large in self._leases.waiting_jobs(_MAX_JOBS * 2):
            if self._has_room_for(job_id, large) and (claimed := self._leases.claim(job_id)):
                self._hand_out(*claimed)
        for job_id in [job_id for job_id, shift in self._shifts.items() if not shift.leases]:
            self._shifts.pop(job_id).stop()
            self._posting.wake()

    def _has_room_for(self, job_id: int, large: bool) -> bool:
        if shift := self._shifts.get(job_id):
            return shift.wants_more
        busy = sum(each.large and each.is_busy for each in self._shifts.values())
        return len(self._shifts) < _MAX_JOBS and not (large and busy >= _MAX_BUSY_LARGE_JOBS)

    def _hand_out(self, row: Row[Any], lease: Lease) -> None:
        try:
            if row.id not in self._shifts:
                self._shifts[row.id] = self._begin_shift(row)
        except WrongKey as error:
            self._ledger.cut_short(row.id, Outcome.DATABASE_ERROR, str(error))
        except GiveUp as cause:
            self._ledger.cut_short(row.id, cause.outcome, str(cause))
        else:
            self._shifts[row.id].take(lease)

    def _begin_shift(self, row: Row[Any]) -> Shift:
        database = replace(Target(**row.database), password=self._vault.unseal(row.database_secret))
        job = Job(row.uuid, row.session_id, row.accepted_at, database)
        with events.in_session(job.session_id):
            return Shift(row.id, job, self._kinds[row.kind](job), self._shop, large=row.large)

    def _post(self) -> None:
        self._courier.dispatch(when_done=self._posting.wake)

    def _expire(self) -> None:
        if self._ledger.expire_overdue():
            self.wake()

    def _renew(self) -> None:
        holders = {lease: shift for shift in list(self._shifts.values()) for lease in shift.leases}
        for lease in self._leases.renew(holders):
            holders[lease].forget(lease)
        self._courier.renew()
