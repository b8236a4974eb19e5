"""Runs one process's share of one job: screens its chunks, attempts, stores and records items."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from itertools import count
from typing import Any

from infoant.core import events
from infoant.core.backoff import backoff
from infoant.core.errors import DatabaseFault
from infoant.core.sql.database import is_outage
from infoant.core.steps import Later
from infoant.core.threads import start_thread
from infoant.jobs.ledger.leases import Lease
from infoant.jobs.ledger.quarantine import MAX_CRASHES
from infoant.jobs.work import Found, Item, Job, Outcome, Result, Unread, with_last_error
from infoant.jobs.worker.answers import Answer, PendingAnswers
from infoant.jobs.worker.context import WorkerContext
from infoant.jobs.worker.guarded import GuardedWork, isolating
from infoant.jobs.worker.pool import FairThreadPool

_FLUSH_SECONDS = 0.2
# After this many items an executor commits less often, since each commit rewrites index pages.
_QUICKLY_FLUSHED_ITEMS = 100
_LATER_FLUSH_SECONDS = 0.5

# Bounds the memory that a job holds while its database or its caches are stalled.
_MAX_OPEN_ITEMS = 1500
_WAIT_FOR_QUARANTINE = Later(0.3)


class JobExecutor:
    """Runs the chunks of one job that this process has claimed in one lane.

    Its own thread does all that touches the job's database, so a stalled database holds up no other
    job. Items are attempted on the lane's thread pool.
    """

    def __init__(
        self,
        job_id: int,
        job: Job,
        work: GuardedWork,
        context: WorkerContext,
        pool: FairThreadPool,
        on_progress: Callable[[], None],
        *,
        sealed_password: str | None,
    ) -> None:
        self.job = job
        self.sealed_password = sealed_password  # of the job's database, as the ledger had it
        self.groups = job.groups
        self._job_id = job_id
        self._work = work
        self._context = context
        self._pool = pool
        self._on_progress = on_progress
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._leases: dict[int, Lease] = {}  # by chunk number
        self._unscreened: deque[Lease] = deque()
        self._pending = PendingAnswers()
        self._flushing: Sequence[Answer] = ()
        self._marked: set[Item] = set()  # in quarantine
        self._flush_at = 0.0
        self._is_draining = False
        self._awaited = 0  # items that the pool has yet to finish
        self._finished = 0
        self._began = time.monotonic()
        start_thread(self._run, "executor")

    @property
    def leases(self) -> list[Lease]:
        with self._lock:
            return [lease for lease in self._leases.values() if lease.open_items]

    def wants_more(self, share: float) -> bool:
        """Whether it should get another chunk, given that it may hold `share` open items."""
        held = sum(len(lease.open_items) for lease in self.leases)
        if self._unscreened or held >= min(share, _MAX_OPEN_ITEMS) or self.job.stopped.is_set():
            return False
        return self._pool.is_running_low(
            self, self._finished / (time.monotonic() - self._began + 0.1)
        )

    def take(self, lease: Lease) -> None:
        with self._lock:
            self._leases[lease.number] = lease
            self._unscreened.append(lease)
            self._changed.notify()

    def forget(self, lease: Lease) -> None:
        """Drops a chunk whose lease another process has taken."""
        with self._lock:
            self._drop(lease)

    def note_waits(self) -> None:
        """Writes to the ledger what each open item waits for, to explain the job's deadline."""
        with self._lock:
            at_database = {each.item for each in (*self._pending, *self._flushing)}
            unscreened = set(self._unscreened)
            open_items = {lease: list(lease.open_items.values()) for lease in self._leases.values()}
        target = self.job.database
        database = with_last_error(f"the database {target}", self._context.outage_of(target))

        def awaited(lease: Lease, item: Item) -> str:
            is_at_database = lease in unscreened or item in at_database
            return database if is_at_database else self._work.waiting_for(item)

        waits = {
            lease: {item.position: awaited(lease, item) for item in items}
            for lease, items in open_items.items()
            if items
        }
        if waits:
            self._context.recorder.note_waits(waits)

    def drain(self) -> None:
        """Lets a write that is under way still be recorded after `stop`, and then frees the chunks.

        It is for a job that must end, so that stored items are not reported as cancelled.
        """
        self._is_draining = True

    def stop(self) -> None:
        """Drops whatever has not been recorded. Receipts make it safe to run those again."""
        self.job.stopped.set()
        self._pool.cancel(self)
        with self._lock:
            for lease in self._leases.values():
                lease.ended.set()
            self._changed.notify()

    def attempt(self, item: Item) -> Future[Any] | None:
        with events.in_session(self.job.session_id):
            try:
                return self._attempt(item)
            except Exception as error:
                self._fail(error)
                return None

    def _attempt(self, item: Item) -> Future[Any] | None:
        """Runs an item's next step.

        Returns the future that it waits for while it is being fetched.
        """
        lease = self._leases.get(item.chunk)
        answer: Answer | Later | None = None
        if lease and lease.open_items.get(item.position) is item and not self.job.stopped.is_set():
            batch_taken = self._pending.next_batch_taken  # read first, or it could be missed
            if self._pending.has_too_many_rows:
                answer = Later(until=batch_taken)
            elif lease.is_quarantined:
                answer = self._try_in_quarantine(lease, item)
            else:
                answer = self._work.attempt(item)
        if not isinstance(answer, Later):
            item.notes = None  # or a generator and its item keep each other, and a reply, in memory
            self._collect([answer] if answer else [], finished=1)
            if self._pending.has_too_many_unread:
                self._read_early()
        elif answer.under_way:
            return answer.until
        elif lease:
            self._postpone(item, answer, isolated=item.position in lease.crash_counts)
        return None

    def _postpone(self, item: Item, later: Later, *, isolated: bool) -> None:
        def again(_: object = None) -> None:
            self._pool.submit(self, [item], isolated=isolated, after=later.seconds)

        if later.until:
            later.until.add_done_callback(again)
        else:
            again()

    def _try_in_quarantine(self, lease: Lease, item: Item) -> Answer | Later | None:
        """Attempts an item of a chunk that has lost its workers, marked in the ledger meanwhile."""
        isolated = item.position in lease.crash_counts
        quarantine = self._context.quarantine
        if item not in self._marked:
            if not quarantine.begin(lease, item.position, isolated=isolated):
                return _WAIT_FOR_QUARANTINE
            self._marked.add(item)
        answer = self._work.attempt(item)
        is_waiting = isinstance(answer, Later)
        # It stays marked while it is fetched, and until it is stored: either may be what crashes.
        if answer.under_way if isinstance(answer, Later) else not isolated:
            return answer
        if not isinstance(answer, Later):
            self._flush([answer])
        quarantine.end(lease, item.position)
        self._marked.remove(item)
        return answer if is_waiting else None

    def _collect(self, answers: Sequence[Answer], *, finished: int) -> None:
        """Adds the answers of `finished` items to the next batch. An item may have none."""
        with self._lock:
            self._awaited -= finished
            self._finished += finished
            begins_a_batch = bool(answers) and not self._pending
            if begins_a_batch:
                is_early = self._finished <= _QUICKLY_FLUSHED_ITEMS
                wait = _FLUSH_SECONDS if is_early else _LATER_FLUSH_SECONDS
                self._flush_at = time.monotonic() + wait
            for answer in answers:
                self._pending.add(answer)
            if begins_a_batch or self._has_full_batch():
                self._changed.notify()

    def _read_early(self) -> None:
        """Takes the unread items out of the next batch, reads them, and adds their answers."""
        with self._lock:
            unread = self._pending.take_unread()
            self._awaited += len(unread)
            self._finished -= len(unread)
        self._collect(self._work.read(unread), finished=len(unread))

    def _has_full_batch(self) -> bool:
        """Whether the batch has its largest size, or no item is left that could join it."""
        return self._pending.fills_a_batch or not (self._awaited or self._unscreened)

    def _run(self) -> None:
        """The executor's thread: screens chunks, and stores and records batches, until it is
        stopped.
        """
        with events.in_session(self.job.session_id):
            try:
                while not self.job.stopped.is_set():
                    batch = self._wait_for_work()
                    if self._unscreened and not self.job.stopped.is_set():
                        self._screen(self._unscreened[0])
                        self._unscreened.popleft()
                    self._flush(batch)
                    self._flushing = ()
                    self._on_progress()
            except Exception as error:
                self._fail(error)
            if self._is_draining:
                with events.surviving("ending a job"):
                    self._context.leases.release(self.leases)

    def _wait_for_work(self) -> list[Answer]:
        """Returns when there is a chunk to screen or a batch to flush, with that batch."""
        with self._lock:
            while not self.job.stopped.is_set():
                wait = self._flush_at - time.monotonic()
                if self._pending and (self._has_full_batch() or wait <= 0):
                    self._flushing = batch = self._pending.take_batch()
                    return batch
                if self._unscreened:
                    break
                self._changed.wait(wait if self._pending else None)
        return []

    def _screen(self, lease: Lease) -> None:
        """Records the items that need no attempt, and hands the others to the pool."""
        items = list(lease.open_items.values())
        results = self._work.screen(items)
        settled = {result.item for result in results}
        healthy = []
        suspects = []
        for item in items:
            if item in settled:
                continue
            crash_counts = lease.crash_counts.get(item.position)
            if not crash_counts:
                healthy.append(item)
            elif crash_counts < MAX_CRASHES:
                suspects.append(item)
            else:
                reason = "its worker died each time that it was tried, even alone"
                events.item_crashed(item=item.text, cause=reason)
                results.append(Result(item, Outcome.CRASHED, reason))
        with self._lock:
            self._awaited += len(healthy) + len(suspects)
        self._pool.submit(self, suspects, isolated=True)
        self._pool.submit(self, healthy)
        self._record(results)

    def _flush(self, batch: list[Answer]) -> None:
        """Reads, stores and records a batch."""
        read = self._work.read([each for each in batch if isinstance(each, Unread)])
        # This frees the fetched bytes, since the database may keep the batch waiting.
        batch[:] = [each for each in batch if not isinstance(each, Unread)] + read
        # Failures first: they are certain, whereas the database may keep the rest waiting.
        self._record([each for each in batch if isinstance(each, Result)])
        found = [each for each in batch if isinstance(each, Found)]
        if found and not self.job.stopped.is_set():
            self._record(self._work.store(found))

    def _record(self, results: Sequence[Result]) -> None:
        """Writes results to the ledger, and lets go of the chunks that they complete."""
        with self._lock:
            leases = dict(self._leases)
        results = [result for result in results if result.item.chunk in leases]
        if not results or (self.job.stopped.is_set() and not self._is_draining):
            return

        def write(some: Sequence[Result]) -> list[Result]:
            self._write_outcomes(leases, some)
            return []

        def write_as_crashed(result: Result, error: Exception) -> list[Result]:
            return write([self._work.crashed(result.item, error, "recording an outcome")])

        isolating(write, results, write_as_crashed)
        with self._lock:
            for result in results:
                lease = leases[result.item.chunk]
                lease.open_items.pop(result.item.position, None)
                if not lease.open_items:
                    self._drop(lease)
        self._context.broker.note_change()

    def _drop(self, lease: Lease) -> None:
        lease.ended.set()
        if self._leases.get(lease.number) is lease:
            del self._leases[lease.number]

    def _write_outcomes(self, leases: dict[int, Lease], results: Sequence[Result]) -> None:
        """Records results.

        It waits for a ledger that is away or full, so that nothing is fetched again.
        """
        for result in results:  # or the job would wait for ever for a lane that nobody claims
            unknown = {new.lane for new in result.follow}.difference(self._context.lanes)
            if unknown:
                result.outcome = Outcome.CRASHED
                result.follow = ()
                result.reason = f"no kind of work has the lane {min(unknown)}"
        for failures in count(1):
            try:
                self._context.recorder.record(leases, results)
                return
            except Exception as error:
                if not is_outage(error):
                    raise
                if failures == 1:
                    events.unexpected(error, "recording outcomes")
            if self.job.stopped.wait(backoff(failures, first=0.1, longest=1)):
                return

    def _fail(self, error: Exception) -> None:
        """Ends this executor. A fault of the job's database also ends the job."""
        if not isinstance(error, DatabaseFault):  # most likely the ledger's; the chunks come again
            events.unexpected(error, "working on a job")
        elif not self.job.stopped.is_set():
            with events.surviving("working on a job"):
                self._context.give_up(self._job_id, self.sealed_password, self.leases, error)
        self.stop()
