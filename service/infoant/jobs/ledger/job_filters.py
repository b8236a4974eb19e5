"""The conditions by which jobs are listed."""

import time
from collections.abc import Collection
from enum import StrEnum

from sqlalchemy import ColumnElement, false

from infoant.jobs.ledger.outcomes import FAILURES
from infoant.jobs.ledger.tables import job, outbox
from infoant.jobs.work import Outcome

Condition = ColumnElement[bool]


class JobState(StrEnum):
    """How far a job has come."""

    QUEUED = "queued"
    RUNNING = "running"
    FINISHED = "finished"


STATES: dict[str, Condition] = {
    "unfinished": job.c.finished_at.is_(None),
    JobState.QUEUED: job.c.finished_at.is_(None) & job.c.started_at.is_(None),
    JobState.RUNNING: job.c.finished_at.is_(None) & job.c.started_at.is_not(None),
    JobState.FINISHED: job.c.finished_at.is_not(None),
    "failed": job.c.status.not_in([0, FAILURES[Outcome.CANCELLED]]),
    "owed": outbox.c.due_at.is_not(None),
}
SPANS = {"last_hour": 3600, "last_day": 86_400, "last_week": 7 * 86_400}


def known_as(text: str) -> Condition:
    """Matches a job by its session id, its job id, or the start of its job id."""
    is_number = text.isascii() and text.removeprefix("-").isdigit() and len(text) < 21
    by_session = (
        job.c.session_id == int(text) if is_number and -(2**63) <= int(text) < 2**63 else false()
    )
    is_long = len(text) >= 8 and text.isprintable()
    return by_session | (
        job.c.uuid.startswith(text.lower(), autoescape=True) if is_long else false()
    )


def not_after(job_id: int) -> Condition:
    return job.c.id <= job_id


def of_masters(names: Collection[str]) -> Condition:
    return job.c.master.in_(names)


def begun_in(lanes: Collection[str]) -> Condition:
    return job.c.lane.in_(lanes)


def ended_in(span: str) -> Condition:
    return job.c.finished_at >= time.time() - SPANS[span]
