"""Keeps a job's score, and finishes the job together with posting its callback."""

import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, bindparam, select, update

from infoant import events
from infoant.jobs.history import NODE, add_to_history
from infoant.jobs.outbox import post_callback
from infoant.jobs.score import SMALL_JOB_ITEMS, Score
from infoant.jobs.tables import chunk, job
from infoant.jobs.tally import add_to_tally
from infoant.text import counted, storable
from infoant.work import Outcome

_LOCK = (
    select(job).where(job.c.id == bindparam("job"), job.c.finished_at.is_(None)).with_for_update()
)
_CHANGE = update(job).where(job.c.id == bindparam("job"))


@dataclass(frozen=True)
class Ending:
    """To be announced once its transaction has committed."""

    uuid: str
    session_id: int
    score: Score

    def announce(self) -> None:
        score = self.score
        with events.in_session(self.session_id):
            if misses := (score.counts + score.verdicts)[Outcome.NOT_FOUND]:
                cause = f"no source has {counted(misses, 'item')}"
                first = score.causes.get(Outcome.NOT_FOUND)
                events.fetch_failed(notFound=misses, cause=cause, first=first)
            event = events.job_failed if score.status else events.job_succeeded
            event(jobId=self.uuid, status=score.status, message=score.message)


def lock_job(connection: Connection, job_id: int) -> Row[Any] | None:
    """The job's row, unless it has finished. Every change to a job or its chunks starts here."""
    return connection.execute(_LOCK, {"job": job_id}).first()


def save_score(
    connection: Connection, row: Row[Any], score: Score, node: str = ""
) -> Ending | None:
    """The last outcome finishes the job. `node` gets the credit for the new outcomes."""
    before = Score.from_json(row.score)
    add_to_history(
        connection, NODE, node, score.counts + score.pages - before.counts - before.pages
    )
    changes: dict[str, object] = {"score": score.to_json(), "open": score.open}
    if score.total + score.pages_total > SMALL_JOB_ITEMS:  # as a crawl may grow to be
        changes["large"] = True
    if not score.open:
        changes |= {"finished_at": time.time(), "database_secret": None}
    connection.execute(_CHANGE, changes | {"job": row.id})
    if score.open:
        return None
    if row.callback_url:
        post_callback(connection, row.id, row.callback_url)
    add_to_tally(connection, "items", score.counts)
    add_to_tally(connection, "jobs", {str(score.status): 1})
    return Ending(row.uuid, row.session_id, score)


def finish_early(
    connection: Connection, row: Row[Any], outcome: Outcome, reason: str
) -> Ending | None:
    score = Score.from_json(row.score)
    score.cut(outcome, reason)
    connection.execute(
        update(job).where(job.c.id == row.id),
        {"cut_outcome": outcome, "cut_reason": storable(reason)},
    )
    held = (chunk.c.job_id == row.id) & chunk.c.owner.is_not(None)
    connection.execute(update(chunk).where(held).values(owner=None, on_trial_alone=False))
    return save_score(connection, row, score)
