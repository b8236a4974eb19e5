"""Keeps one process supplied with one kind of work.

Each lane has its own threads and its own room for jobs, so that slow work holds up no other kind.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sqlalchemy import Row

from infoant import events
from infoant.catalogue.target import Target
from infoant.errors import DatabaseFault
from infoant.jobs.chore import POLL_SECONDS, Chore
from infoant.jobs.crew import Crew
from infoant.jobs.leases import Lease
from infoant.jobs.shift import Shift, Workshop
from infoant.jobs.vault import WrongKey
from infoant.work import Job, WorkFactory

_MAX_JOBS = 100
# Large jobs go oldest first, but a few at once, so that one huge job does not hold all the rest.
_MAX_BUSY_LARGE_JOBS = 4


class Lane:
    def __init__(
        self,
        name: str,
        work: WorkFactory,
        shop: Workshop,
        *,
        threads: int,
        threads_a_job: int | None = None,
        is_open: Callable[[], bool] = lambda: True,
    ) -> None:
        """This process holds the lane's chunks only while `is_open()`."""
        self._name = name
        self._work = work
        self._shop = shop
        self._is_open = is_open
        self._shifts: dict[int, Shift] = {}  # changed only by the chore
        self.chore = Chore(f"claiming {name}", self._claim, every=POLL_SECONDS)
        self._crew = Crew(threads, threads_a_job or threads, self.chore.wake)

    @property
    def shifts(self) -> list[Shift]:
        return list(self._shifts.values())

    def _claim(self) -> None:
        leases, supply = self._shop.leases, self._shop.supply
        if not self._is_open():
            for job_id, shift in list(self._shifts.items()):
                self._end_shift(job_id)
                leases.release(shift.leases)
            return
        unfinished = leases.unfinished(self._shifts.keys()) if self._shifts else set()
        for job_id, shift in list(self._shifts.items()):
            # One that an error has stopped leaves its leases to run out.
            if job_id not in unfinished or shift.job.stopped.is_set():
                self._end_shift(job_id)

        for job_id, large in supply.waiting_jobs(self._name, _MAX_JOBS * 2):
            if self._has_room_for(job_id, large) and (claimed := supply.claim(job_id, self._name)):
                self._hand_out(*claimed)
        for job_id in [job_id for job_id, shift in self._shifts.items() if not shift.leases]:
            self._end_shift(job_id)

    def _has_room_for(self, job_id: int, large: bool) -> bool:
        if shift := self._shifts.get(job_id):
            return shift.wants_more
        busy = sum(each.large and each.is_busy for each in self._shifts.values())
        is_full = len(self._shifts) >= _MAX_JOBS or (large and busy >= _MAX_BUSY_LARGE_JOBS)
        return not (is_full or self._shop.relief.was_passed_on(job_id))

    def _hand_out(self, row: Row[Any], lease: Lease) -> None:
        try:
            if row.id not in self._shifts:
                self._shifts[row.id] = self._begin_shift(row)
        except (WrongKey, DatabaseFault) as error:
            with events.in_session(row.session_id):
                self._shop.give_up(row.id, [lease], error)
        else:
            self._shifts[row.id].take(lease)

    def _begin_shift(self, row: Row[Any]) -> Shift:
        database = replace(
            Target(**row.database), password=self._shop.vault.unseal(row.database_secret)
        )
        job = Job(row.uuid, row.session_id, row.accepted_at, database, row.options)
        with events.in_session(job.session_id):
            work = self._work(job)
        return Shift(row.id, job, work, self._shop, self._crew, self.chore.wake, large=row.large)

    def _end_shift(self, job_id: int) -> None:
        self._shifts.pop(job_id).stop()
        self._shop.when_shift_ends()
