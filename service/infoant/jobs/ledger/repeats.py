"""Finds the earlier jobs that a job repeats, so that one request gives a torrent one hit.

A job repeats the one that it is a retry of, and those with its session id that ended in the last
ten minutes. The ledger says which items they had, and their receipts in the catalogue say which of
those were written.
"""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, bindparam, select

from infoant.catalogue.tables import utc_at
from infoant.core.errors import Busy
from infoant.core.timers import timers
from infoant.jobs.ledger.outcomes import OPEN
from infoant.jobs.ledger.tables import chunk, job
from infoant.jobs.work import EarlierJob

# These bound the work for a master that gives every job the same session id, or sends one request
# again for days. The latest tries of a request know of the hits that the earlier ones added.
_MOST_RECENT = 100
_MOST_TRIES = 20
_JOBS = select(*job.c["id", "master", "session_id", "fingerprint", "finished_at", "earlier"])
_OF_SESSION = (
    _JOBS.where(job.c.master == bindparam("master"), job.c.session_id == bindparam("session"))
    .order_by(job.c.id.desc())
    .limit(_MOST_RECENT)
)


def is_recent(finished_at: float | None) -> bool:
    """Whether a job ended within the window, on either side, since a clock may be set back."""
    return finished_at is not None and abs(time.time() - finished_at) < timers.repeat_window


def earlier_jobs(
    connection: Connection, master: str, session_id: int, fingerprint: str, retry_of: int | None
) -> list[tuple[int, bool]]:
    """The ids of the jobs that a new job repeats, and whether each is the same request.

    Raises Busy while one of them runs, since two at once could both add a hit.
    """
    session = _of_session(connection, master, session_id)
    recent = [row for row in session if is_recent(row.finished_at)]
    same = [row for row in recent if row.fingerprint == fingerprint]
    if retry_of:
        original = connection.execute(_JOBS.where(job.c.id == retry_of)).one()
        resent = _of_session(connection, original.master, original.session_id)
        same += [original, *(row for row in resent if [retry_of, True] in row.earlier)]
    # A retry in the console may have a session id of its own.
    same += _retries_of(connection, same)
    if any(row.finished_at is None for row in same):
        raise Busy("another job is trying the same request again; send it when that has ended")
    earlier = dict.fromkeys((row.id for row in recent + _retries_of(connection, recent)), False)
    for row in recent:
        earlier |= {job_id: False for job_id, is_same in row.earlier if is_same}
    for row in same:
        earlier[row.id] = True
        for job_id, is_same in row.earlier:
            earlier[job_id] = is_same or earlier.get(job_id, False)
    kept = {row.id for row in recent}
    kept.update(sorted(earlier.keys() - kept)[-_MOST_TRIES:])
    return [(job_id, earlier[job_id]) for job_id in sorted(kept)]


def _of_session(connection: Connection, master: str, session_id: int) -> Sequence[Row[Any]]:
    return connection.execute(_OF_SESSION, {"master": master, "session": session_id}).all()


def _retries_of(connection: Connection, jobs: Sequence[Row[Any]]) -> list[Row[Any]]:
    """The retries of these jobs, the retries of those, and so on."""
    retries: list[Row[Any]] = []
    while jobs:
        ids = [row.id for row in jobs]
        jobs = connection.execute(_JOBS.where(job.c.retry_of.in_(ids))).all()
        retries += jobs
    return retries


def read_earlier_jobs(connection: Connection, job_id: int) -> list[EarlierJob]:
    """The jobs that this one repeats, with their items, as far as they have not been pruned."""
    is_same = dict(connection.scalar(select(job.c.earlier).where(job.c.id == job_id)) or ())
    found = []
    for row in connection.execute(select(job).where(job.c.id.in_(is_same))).all():
        query = select(*chunk.c["number", "items", "outcomes"])
        chunks = connection.execute(query.where(chunk.c.job_id == row.id, ~chunk.c.pages)).all()
        found.append(
            EarlierJob(
                row.uuid,
                is_same[row.id],
                {number: items for number, items, _ in chunks},
                [number for number, _, outcomes in chunks if row.finished_at and OPEN in outcomes],
                utc_at(row.accepted_at) if row.options.get("keep_trying") else None,
            )
        )
    return found
