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
from infoant.ledger.leases import Lease
from infoant.ledger.vault import WrongKey
from infoant.work import Job, WorkFactory
from infoant.worker.executor import JobExecutor, WorkerContext
from infoant.worker.periodic import POLL_SECONDS, PeriodicTask
from infoant.worker.pool import FairThreadPool

_MAX_JOBS = 100
# Large jobs go oldest first, but a few at once, so that one huge job does not hold all the rest.
_MAX_BUSY_LARGE_JOBS = 4


class Consumer:
    def __init__(
        self,
        name: str,
        work: WorkFactory,
        context: WorkerContext,
        *,
        threads: int,
        threads_per_job: int | None = None,
        is_open: Callable[[], bool] = lambda: True,
    ) -> None:
        """This process holds the lane's chunks only while `is_open()`."""
        self._name = name
        self._work = work
        self._context = context
        self._is_open = is_open
        self._executors: dict[int, JobExecutor] = {}  # changed only by the chore
        self.task = PeriodicTask(f"claiming {name}", self._claim, every=POLL_SECONDS)
        self._pool = FairThreadPool(threads, threads_per_job or threads, self.task.wake)

    @property
    def executors(self) -> list[JobExecutor]:
        return list(self._executors.values())

    def _claim(self) -> None:
        leases, chunks = self._context.leases, self._context.chunks
        if not self._is_open():
            for job_id, executor in list(self._executors.items()):
                self._end_executor(job_id)
                leases.release(executor.leases)
            return
        unfinished = leases.unfinished(self._executors.keys()) if self._executors else set()
        for job_id, executor in list(self._executors.items()):
            # One that an error has stopped leaves its leases to run out.
            if job_id not in unfinished or executor.job.stopped.is_set():
                self._end_executor(job_id)

        for job_id, large in chunks.waiting_jobs(self._name, _MAX_JOBS * 2):
            if self._has_room_for(job_id, large) and (claimed := chunks.claim(job_id, self._name)):
                self._hand_out(*claimed)
        for job_id in [
            job_id for job_id, executor in self._executors.items() if not executor.leases
        ]:
            self._end_executor(job_id)

    def _has_room_for(self, job_id: int, large: bool) -> bool:
        if executor := self._executors.get(job_id):
            return executor.wants_more
        busy = sum(each.large and each.is_busy for each in self._executors.values())
        is_full = len(self._executors) >= _MAX_JOBS or (large and busy >= _MAX_BUSY_LARGE_JOBS)
        return not (is_full or self._context.failover.was_handed_off(job_id))

    def _hand_out(self, row: Row[Any], lease: Lease) -> None:
        try:
            if row.id not in self._executors:
                self._executors[row.id] = self._new_executor(row)
        except (WrongKey, DatabaseFault) as error:
            with events.in_session(row.session_id):
                self._context.give_up(row.id, [lease], error)
        else:
            self._executors[row.id].take(lease)

    def _new_executor(self, row: Row[Any]) -> JobExecutor:
        database = replace(
            Target(**row.database), password=self._context.vault.unseal(row.database_secret)
        )
        job = Job(row.uuid, row.session_id, row.accepted_at, database, row.options)
        with events.in_session(job.session_id):
            work = self._work(job)
        return JobExecutor(
            row.id, job, work, self._context, self._pool, self.task.wake, large=row.large
        )

    def _end_executor(self, job_id: int) -> None:
        self._executors.pop(job_id).stop()
        self._context.on_executor_end()
