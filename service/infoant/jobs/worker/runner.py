"""Starts and stops a worker's background threads, and renews leases and enforces deadlines."""

import time

from infoant.core import events
from infoant.core.periodic import IDLE_SECONDS, POLL_SECONDS, PeriodicTask
from infoant.core.timers import timers
from infoant.jobs.worker.callbacks import CallbackDispatcher
from infoant.jobs.worker.consumer import Consumer
from infoant.jobs.worker.context import WorkerContext
from infoant.jobs.worker.executor import JobExecutor

_PRUNE_SECONDS = 5
_QUIET_POLL_SECONDS = 2  # while nothing is due, and a broker would announce a new job


class Runner:
    """The set of one worker's background threads."""

    def __init__(
        self,
        context: WorkerContext,
        dispatcher: CallbackDispatcher,
        consumers: list[Consumer],
        tasks: list[PeriodicTask],
        *,
        keep_seconds: float,
    ) -> None:
        """`tasks` are the process's other periodic tasks, which start and stop with these."""
        self._context = context
        self._dispatcher = dispatcher
        self._consumers = consumers
        self._dispatching = PeriodicTask("sending callbacks", self._dispatch, every=IDLE_SECONDS)
        self._pruning = PeriodicTask("pruning jobs", self._prune, every=_PRUNE_SECONDS)
        self._keep_seconds = keep_seconds
        self._others = tasks
        self._watching = PeriodicTask("watching the ledger", self._watch, every=POLL_SECONDS)
        self._tasks = [
            *(consumer.task for consumer in consumers),
            self._dispatching,
            self._watching,
            PeriodicTask("renewing leases", self._renew, every=timers.lease_renewal),
            self._pruning,
        ]

    def start(self) -> None:
        with events.surviving("looking for abandoned work"):
            self._context.leases.expire_dead_owners()
        for task in (*self._others, *self._tasks):
            task.start()

    def wake(self) -> None:
        """Looks for work now and not at the next poll, since the ledger has just changed."""
        self._dispatching.wake()
        self._resume_watching()
        for consumer in self._consumers:
            consumer.review_jobs()

    def poll_now(self) -> None:
        """Brings the next poll of the ledger forward, which costs less than `wake`."""
        self._watching.wake()

    def wake_consumers(self) -> None:
        """Has them claim chunks now, since some have been announced."""
        self._resume_watching()
        for consumer in self._consumers:
            consumer.task.wake()

    def stop(self) -> None:
        """Hands all work back to the ledger, for another process to go on with at once."""
        for task in self._tasks:
            task.stop()
        executors = self._executors()
        for executor in executors:
            executor.stop()
        with events.surviving("handing work on"):
            self._context.leases.release([lease for each in executors for lease in each.leases])
            self._dispatcher.hand_over(grace=1)
        for task in self._others:
            task.stop()

    def _resume_watching(self) -> None:
        if self._watching.interval > POLL_SECONDS:
            self._watching.wake()

    def _executors(self) -> list[JobExecutor]:
        return [executor for consumer in self._consumers for executor in consumer.executors]

    def _dispatch(self) -> None:
        self._dispatcher.dispatch(on_done=self._dispatching.wake)

    def _watch(self) -> None:
        """Polls for all the others, so that an idle process makes one small query at a time."""
        has_jobs, callback_in = self._context.ledger.outstanding()
        has_callbacks = callback_in <= 0
        self._context.broker.note_jobs(has_jobs)
        is_quiet = not has_jobs and callback_in > _QUIET_POLL_SECONDS
        may_rest = is_quiet and self._context.broker.announces_jobs
        self._watching.interval = _QUIET_POLL_SECONDS if may_rest else POLL_SECONDS
        if has_jobs:
            has_callbacks |= self._context.ledger.expire_overdue()
        if has_callbacks:
            self._dispatching.wake()
        lanes = self._context.broker.lanes_to_poll(self._context.lanes) if has_jobs else ()
        for consumer in self._consumers:
            # One that has executors must notice when their jobs end or are cancelled.
            if consumer.executors or consumer.lane in lanes:
                consumer.review_jobs()

    def _prune(self) -> None:
        """Deletes some old jobs, and runs again until none is left.

        It pauses in between, to leave the ledger to others for most of the time.
        """
        began = time.monotonic()
        if self._context.ledger.prune(self._keep_seconds):
            time.sleep(min(3 * (time.monotonic() - began), 1))
            self._pruning.wake()

    def _renew(self) -> None:
        holders = {lease: executor for executor in self._executors() for lease in executor.leases}
        for lease in self._context.leases.renew(holders):
            holders[lease].forget(lease)
        self._dispatcher.renew()
