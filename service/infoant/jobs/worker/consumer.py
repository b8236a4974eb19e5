"""Claims one lane's chunks for this process, and gives each job's to an executor.

Each lane has its own threads. Each of the ledger's queues (see `WaitingJob`) has its own limit on
jobs, so those that wait for one database leave room for the others.
"""

import threading
import time
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

from sqlalchemy import Row

from infoant.catalogue.target import Target
from infoant.core import events
from infoant.core.errors import DatabaseFault
from infoant.core.fair_queue import BACKGROUND
from infoant.core.periodic import IDLE_SECONDS, PeriodicTask
from infoant.core.settings import Settings
from infoant.jobs.ledger.leases import ChunkSource, Lease, WaitingJob
from infoant.jobs.work import Job, Kind, Outcome, Shared
from infoant.jobs.worker.context import WorkerContext
from infoant.jobs.worker.executor import JobExecutor
from infoant.jobs.worker.guarded import SHORTAGES, GuardedWork
from infoant.jobs.worker.pool import FairThreadPool

_MAX_JOBS = 2000  # in all queues together; each has a thread
_NEW_JOBS_AT_A_TIME = 200


class Consumer:
    """One lane's share of a worker: its thread pool, and an executor for each of its jobs."""

    def __init__(
        self, kind: Kind[Shared], shared: Shared, settings: Settings, context: WorkerContext
    ) -> None:
        self.lane = kind.lane
        self._kind: Kind[Any] = kind
        self._shared = shared
        self._context = context
        self._reviews_asked = 0
        self._reviews_done = 0
        self._lock = threading.RLock()  # guards the next four
        self._is_enabled = False
        self._executors: dict[int, JobExecutor] = {}
        self._queue_of: dict[int, str] = {}
        self._running: Counter[str] = Counter()  # jobs, by queue
        self.task = PeriodicTask(
            f"claiming {kind.lane}", self.claim, every=IDLE_SECONDS, on_stop=self._disable
        )
        threads, per_job, self._jobs_per_queue, enough = kind.concurrency(settings)
        self._pool = FairThreadPool(threads, per_job or threads, self.task.wake, enough)

    @property
    def executors(self) -> list[JobExecutor]:
        return list(self._executors.values())

    def review_jobs(self) -> None:
        """Wakes the consumer, which then checks in the ledger that its jobs are still running.

        It is also woken for each chunk and batch, which would be too often for that query.
        """
        self._reviews_asked += 1
        self.task.wake()

    def claim(self) -> None:
        """Claims chunks where there is room, and ends the executors that have nothing left."""
        with self._lock:
            self._is_enabled = self._kind.is_enabled(self._shared)
            asked = self._reviews_asked
            if asked != self._reviews_done or not self._is_enabled:
                self._end_unwanted()
                self._reviews_done = asked
        if self._is_enabled:
            self._claim_from(self._context.broker.chunk_source())
        with self._lock:
            for job_id, executor in list(self._executors.items()):
                if not executor.leases:
                    self._end_executor(job_id)

    def _end_unwanted(self) -> None:
        """Ends the executors whose job has ended, has failed here, or whose lane is paused.

        One whose job has a new password ends too, and its chunks are claimed again with that.
        """
        if not self._executors:
            return
        self._pool.start_threads()
        running = self._context.leases.running(self._executors.keys())
        for job_id, executor in list(self._executors.items()):
            if not self._is_enabled or job_id not in running:
                with events.surviving("explaining a timeout"):
                    executor.note_waits()
            if not self._is_enabled:
                self._end_executor(job_id)
                self._context.leases.release(executor.leases)
            elif job_id not in running or running[job_id] != executor.sealed_password:
                executor.drain()
                self._end_executor(job_id)
            elif executor.job.stopped.is_set():
                # An executor that an error has stopped lets its leases expire.
                self._end_executor(job_id)

    def _claim_from(self, source: ChunkSource) -> None:
        """Claims one more chunk of each waiting job that there is room for."""
        began = time.monotonic()
        most = len(self._executors) + _NEW_JOBS_AT_A_TIME
        waiting = source.waiting_jobs(self.lane, most)
        listing_took = time.monotonic() - began
        for job in waiting:
            with self._lock:
                has_room = self._is_enabled and self._has_room_for(job)
                claimed = source.claim(job.id, self.lane) if has_room else None
                if claimed:
                    self._execute(job, *claimed)
                    self._context.broker.note_change()
        if len(waiting) == most:  # sorting thousands of jobs must not take all of the time
            time.sleep(min(3 * listing_took, 0.5))

    def _disable(self) -> None:
        with self._lock:
            self._is_enabled = False

    def _has_room_for(self, job: WaitingJob) -> bool:
        executor = self._executors.get(job.id)
        if executor:
            return executor.wants_more(job.share)
        if self._running[job.queue] >= self._jobs_per_queue or len(self._executors) >= _MAX_JOBS:
            return False
        return not self._context.failover.was_handed_off(job.id)

    def _execute(self, job: WaitingJob, row: Row[Any], lease: Lease) -> None:
        """Hands a claimed chunk to its job's executor, which is started if need be."""
        with events.in_session(row.session_id):
            try:
                if job.id not in self._executors:
                    self._executors[job.id] = self._new_executor(row)
                    self._queue_of[job.id] = job.queue
                    self._running[job.queue] += 1
            except DatabaseFault as error:
                self._context.give_up(job.id, row.database_secret, [lease], error)
            except SHORTAGES:
                self._context.leases.release([lease])
                raise
            except Exception as error:
                cause = events.unexpected(error, "starting a job")
                self._context.ledger.cut_short(job.id, Outcome.CRASHED, cause)
            else:
                self._executors[job.id].take(lease)
                return
            lease.ended.set()

    def _new_executor(self, row: Row[Any]) -> JobExecutor:
        """Builds the job's work and executor from its row in the ledger."""
        self._context.require_settings(row.master, row.options)
        vault = self._context.vault
        groups = (BACKGROUND if row.options.get("is_retry") else row.master, row.large)
        database = replace(Target(**row.database), password=vault.unseal(row.database_secret))
        job = Job(
            row.uuid,
            row.session_id,
            row.accepted_at,
            database,
            vault.unseal_options(row.options),
            master=row.master,
            deadline=row.deadline,
            groups=groups,
            has_taken=self._context.recorder.frontier.has_taken(row.id),
            taken_among=partial(self._context.ledger.taken_among, row.id),
            earlier_jobs=partial(self._context.ledger.earlier_jobs, row.id),
        )
        work = GuardedWork(self._kind.work(self._shared, job), self._kind, job, vault)
        return JobExecutor(
            row.id,
            job,
            work,
            self._context,
            self._pool,
            self.task.wake,
            sealed_password=row.database_secret,
        )

    def _end_executor(self, job_id: int) -> None:
        self._executors.pop(job_id).stop()
        self._running -= Counter([self._queue_of.pop(job_id)])
        self._context.on_executor_end()
