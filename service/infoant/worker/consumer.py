"""Claims one lane's chunks for this process, and gives each job's to an executor.

Each lane has its own threads and its own limit on jobs, so slow work holds up no other kind.
"""

from dataclasses import replace
from typing import Any

from sqlalchemy import Row

from infoant import events
from infoant.catalogue.target import Target
from infoant.errors import DatabaseFault
from infoant.ledger.leases import Lease
from infoant.ledger.vault import WrongKey
from infoant.settings import Settings
from infoant.work import Job, Kind, Shared
from infoant.worker.context import WorkerContext
from infoant.worker.executor import JobExecutor
from infoant.worker.periodic import IDLE_SECONDS, PeriodicTask
from infoant.worker.pool import FairThreadPool

_NEW_JOBS_AT_A_TIME = 200


class Consumer:
    def __init__(
        self, kind: Kind[Shared], shared: Shared, settings: Settings, context: WorkerContext
    ) -> None:
        self._kind: Kind[Any] = kind
        self._shared = shared
        self._context = context
        self._executors: dict[int, JobExecutor] = {}  # changed only by the thread of `task`
        self.task = PeriodicTask(f"claiming {kind.lane}", self.claim, every=IDLE_SECONDS)
        threads, per_job, self._max_busy_large_jobs, self._max_jobs = kind.concurrency(settings)
        self._pool = FairThreadPool(threads, per_job or threads, self.task.wake)

    @property
    def executors(self) -> list[JobExecutor]:
        return list(self._executors.values())

    def claim(self) -> None:
        """Ends the executors that have nothing left, and claims chunks where there is room."""
        leases, chunks, lane = self._context.leases, self._context.chunks, self._kind.lane
        if not self._kind.is_enabled(self._shared):
            for job_id, executor in list(self._executors.items()):
                self._end_executor(job_id)
                leases.release(executor.leases)
            return
        unfinished = leases.unfinished(self._executors.keys()) if self._executors else set()
        for job_id, executor in list(self._executors.items()):
            # An executor that an error has stopped lets its leases expire.
            if job_id not in unfinished or executor.job.stopped.is_set():
                self._end_executor(job_id)

        for job_id, large in chunks.waiting_jobs(lane, len(self._executors) + _NEW_JOBS_AT_A_TIME):
            if self._has_room_for(job_id, large) and (claimed := chunks.claim(job_id, lane)):
                self._execute(*claimed)
        for job_id, executor in list(self._executors.items()):
            if not executor.leases:
                self._end_executor(job_id)

    def _has_room_for(self, job_id: int, large: bool) -> bool:
        if executor := self._executors.get(job_id):
            return executor.wants_more
        if len(self._executors) >= self._max_jobs:
            return False
        busy = (each.large and each.is_busy for each in self._executors.values())
        is_full = large and sum(busy) >= self._max_busy_large_jobs
        return not (is_full or self._context.failover.was_handed_off(job_id))

    def _execute(self, row: Row[Any], lease: Lease) -> None:
        for item in lease.open_items.values():
            item.brief = self._kind.read_brief(item.brief)
            item.decisive = self._kind.is_decisive(item.brief)
        try:
            if row.id not in self._executors:
                self._executors[row.id] = self._new_executor(row)
        except (WrongKey, DatabaseFault) as error:
            with events.in_session(row.session_id):
                self._context.give_up(row.id, [lease], error)
        else:
            self._executors[row.id].take(lease)

    def _new_executor(self, row: Row[Any]) -> JobExecutor:
        password = self._context.vault.unseal(row.database_secret)
        database = replace(Target(**row.database), password=password)
        job = Job(row.uuid, row.session_id, row.accepted_at, database, row.options)
        with events.in_session(job.session_id):
            work = self._kind.work(self._shared, job)
        return JobExecutor(
            row.id, job, work, self._context, self._pool, self.task.wake, large=row.large
        )

    def _end_executor(self, job_id: int) -> None:
        self._executors.pop(job_id).stop()
        self._context.on_executor_end()
