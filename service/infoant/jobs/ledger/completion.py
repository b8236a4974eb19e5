"""Saves a job's progress. The last outcome finishes the job and queues its callback."""

import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, bindparam, exists, select, update

from infoant.core import events
from infoant.core.masking.addresses import masked
from infoant.core.sql.database import Database
from infoant.core.text import counted, storable
from infoant.core.timers import timers
from infoant.jobs.ledger.chunks import erase_from_payloads
from infoant.jobs.ledger.counters import add_to_counters
from infoant.jobs.ledger.history import NODE, add_to_history
from infoant.jobs.ledger.misses import queue_misses
from infoant.jobs.ledger.outbox import enqueue_callback
from infoant.jobs.ledger.progress import SMALL_JOB_ITEMS, Progress
from infoant.jobs.ledger.tables import chunk, job
from infoant.jobs.work import Outcome

_OVERDUE = select(job).where(job.c.finished_at.is_(None), job.c.deadline <= bindparam("now"))
_LOCK = (
    select(job).where(job.c.id == bindparam("job"), job.c.finished_at.is_(None)).with_for_update()
)
_CHANGE = update(job).where(job.c.id == bindparam("job"))


@dataclass(frozen=True)
class Completion:
    """A job's end, to be logged once its transaction has committed."""

    uuid: str
    session_id: int
    progress: Progress
    keeps_trying: bool  # so its misses are expected, and nobody is notified of them

    def announce(self) -> None:
        """Logs how the job ended. Its plain misses get one line, and so do its timeouts."""
        progress = self.progress
        with events.in_session(self.session_id):
            misses = (progress.counts + progress.verdicts)[Outcome.NOT_FOUND]
            if misses and not self.keeps_trying:
                cause = f"no source has {counted(misses, 'item')}"
                first = progress.causes.get(Outcome.NOT_FOUND)
                events.fetch_failed(notFound=misses, cause=cause, first=first)
            timeouts = (progress.counts + progress.pages)[Outcome.TIMEOUT]
            if timeouts:
                events.fetch_failed(timedOut=timeouts, cause=progress.causes.get(Outcome.TIMEOUT))
            event = events.job_failed if progress.status else events.job_succeeded
            event(jobId=self.uuid, status=progress.status, message=progress.message)


def lock_job(connection: Connection, job_id: int) -> Row[Any] | None:
    """Locks and returns an unfinished job's row. Every change to a job or its chunks does this."""
    return connection.execute(_LOCK, {"job": job_id}).first()


def save_progress(
    connection: Connection, row: Row[Any], progress: Progress, node: str = ""
) -> Completion | None:
    """Finishes the job if no item is open. The history counts the new outcomes under `node`."""
    before = Progress.from_json(row.progress)
    new_outcomes = progress.counts + progress.pages - before.counts - before.pages
    del new_outcomes[Outcome.CANCELLED]  # no work was done on those
    add_to_history(connection, NODE, node, new_outcomes)
    changes: dict[str, object] = {"progress": progress.to_json(), "open": progress.open}
    # a site crawl grows as it finds links
    if progress.total + progress.pages_total > SMALL_JOB_ITEMS:
        changes["large"] = True
    if not progress.open:
        changes |= {"finished_at": time.time(), "status": progress.status, "database_secret": None}
        erase_from_payloads(connection, row.id, row.options.get("erases", ()))
        if row.options.get("keep_trying"):
            queue_misses(connection, row.id)
    connection.execute(_CHANGE, changes | {"job": row.id})
    if progress.open:
        return None
    if row.callback_url:
        enqueue_callback(connection, row.id, row.callback_url)
    add_to_counters(connection, "items", progress.counts)
    add_to_counters(connection, "jobs", {str(progress.status): 1})
    return Completion(row.uuid, row.session_id, progress, bool(row.options.get("keep_trying")))


def cancel(database: Database, job_id: int, reason: str) -> None:
    """Ends a job as cancelled, once its workers have recorded the writes that are under way.

    It gives the job a deadline of now, so that `expire_overdue` ends it if this process dies.
    """
    with database.write() as connection:
        row = lock_job(connection, job_id)
        if not row:
            return
        ending = {"cut_outcome": Outcome.CANCELLED, "cut_reason": reason, "deadline": time.time()}
        connection.execute(_CHANGE, ending | {"job": job_id})
    give_up_at = time.monotonic() + timers.drain
    while time.monotonic() < give_up_at and _is_held(database, job_id):
        time.sleep(0.02)
    cut_short(database, job_id, Outcome.CANCELLED, reason)


def expire_overdue(database: Database) -> bool:
    """Ends the jobs whose deadline has passed, as `cancel` does. True if there were any."""
    with database.read() as connection:
        overdue = connection.execute(_OVERDUE, {"now": time.time()}).all()
    for row in overdue:
        if time.time() > row.deadline + timers.drain or not _is_held(database, row.id):
            _expire(database, row.id)
    return bool(overdue)


def timeout_reason(row: Row[Any], awaited: str) -> str:
    """The reason of an item that was waiting for `awaited` at its job's deadline."""
    return f"the job's {row.deadline - row.accepted_at:.0f} s ran out while it waited for {awaited}"


def _expire(database: Database, job_id: int) -> None:
    """Finishes an overdue job, with the reason that `cancel` or one of its workers has left."""
    with database.write() as connection:
        row = lock_job(connection, job_id)
        if not row:
            return
        outcome = Outcome(row.cut_outcome or Outcome.TIMEOUT)
        reason = row.cut_reason or timeout_reason(row, "a free worker")
        completion = _finish_early(connection, row, outcome, masked(reason))
    if completion:
        completion.announce()


def _is_held(database: Database, job_id: int) -> bool:
    """Whether a live worker has a chunk of the job."""
    held = chunk.c.owner.is_not(None) & (chunk.c.free_at > time.time())
    with database.read() as connection:
        return bool(connection.scalar(select(exists().where(chunk.c.job_id == job_id, held))))


def cut_short(database: Database, job_id: int, outcome: Outcome, reason: str) -> None:
    """Finishes a job now: its open items get `outcome`. A finished job stays as it is."""
    with database.write() as connection:
        row = lock_job(connection, job_id)
        completion = _finish_early(connection, row, outcome, masked(reason)) if row else None
    if completion:
        completion.announce()


def _finish_early(
    connection: Connection, row: Row[Any], outcome: Outcome, reason: str
) -> Completion | None:
    """Gives the open items `outcome`, and takes the chunks from their workers."""
    progress = Progress.from_json(row.progress)
    progress.cut(outcome, reason)
    cut = {"cut_outcome": outcome, "cut_reason": storable(reason)}
    connection.execute(_CHANGE, cut | {"job": row.id})
    held = (chunk.c.job_id == row.id) & chunk.c.owner.is_not(None)
    connection.execute(update(chunk).where(held).values(owner=None, is_isolated=False))
    return save_progress(connection, row, progress)
