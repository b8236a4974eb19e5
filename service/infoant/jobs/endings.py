"""Counts outcomes on a job, and finishes it together with posting its callback."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, select, update

from infoant import events
from infoant.jobs.outbox import post_callback
from infoant.jobs.outcomes import message_of, status_of
from infoant.jobs.tables import chunk, job
from infoant.jobs.tally import add_to_tally
from infoant.text import counted
from infoant.work import Outcome, Result


@dataclass(frozen=True)
class Ending:
    """To be announced once its transaction has committed."""

    uuid: str
    session_id: int
    counts: dict[str, int]
    causes: dict[str, str]

    def announce(self) -> None:
        status = status_of(self.counts)
        message = message_of(self.counts, self.causes, sum(self.counts.values()))
        with events.in_session(self.session_id):
            if misses := self.counts.get(Outcome.NOT_FOUND):
                cause = f"no source has {counted(misses, 'item')}"
                events.fetch_failed(
                    notFound=misses, cause=cause, first=self.causes.get(Outcome.NOT_FOUND)
                )
            event = events.job_failed if status else events.job_succeeded
            event(jobId=self.uuid, status=status, message=message)


def lock_job(connection: Connection, job_id: int) -> Row[Any] | None:
    """The job's row, unless it has finished. Every change to a job or its chunks starts here."""
    query = select(job).where(job.c.id == job_id, job.c.finished_at.is_(None)).with_for_update()
    return connection.execute(query).first()


def count_results(
    connection: Connection, row: Row[Any], results: Sequence[Result]
) -> Ending | None:
    """The last outcome finishes the job."""
    counts = dict(Counter(row.counts) + Counter(result.outcome.value for result in results))
    causes = {each.outcome.value: each.reason for each in results[::-1] if each.reason} | row.causes
    left = row.open - len(results)
    connection.execute(
        update(job).where(job.c.id == row.id), {"counts": counts, "causes": causes, "open": left}
    )
    return None if left else _close(connection, row, counts, causes)


def finish_early(connection: Connection, row: Row[Any], outcome: Outcome, reason: str) -> Ending:
    counts = dict(Counter(row.counts) + Counter({outcome.value: row.open}))
    causes = row.causes | {outcome.value: reason}
    changes = {
        "counts": counts,
        "causes": causes,
        "open": 0,
        "cut_outcome": outcome,
        "cut_reason": reason,
    }
    connection.execute(update(job).where(job.c.id == row.id), changes)
    held = (chunk.c.job_id == row.id) & chunk.c.owner.is_not(None)
    connection.execute(update(chunk).where(held).values(owner=None, on_trial_alone=False))
    return _close(connection, row, counts, causes)


def _close(
    connection: Connection, row: Row[Any], counts: dict[str, int], causes: dict[str, str]
) -> Ending:
    connection.execute(
        update(job).where(job.c.id == row.id), {"finished_at": time.time(), "database_secret": None}
    )
    if row.callback_url:
        post_callback(connection, row.id, row.callback_url)
    add_to_tally(connection, "items", counts)
    add_to_tally(connection, "jobs", {str(status_of(counts)): 1})
    return Ending(row.uuid, row.session_id, counts, causes)
