"""Reads the state of jobs and their items from the ledger."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from sqlalchemy import Connection, Row, func, select

from infoant.catalogue.target import Target
from infoant.core.masking.addresses import origin_of
from infoant.core.sql.database import Database
from infoant.jobs.ledger.counters import read_figures
from infoant.jobs.ledger.job_filters import STATES, Condition, JobState
from infoant.jobs.ledger.outcomes import (
    FAILURES,
    LETTERS,
    OPEN,
    OUTCOME_OF_LETTER,
    REFUSED,
    RETRYABLE,
)
from infoant.jobs.ledger.progress import Progress
from infoant.jobs.ledger.tables import chunk, job, outbox
from infoant.jobs.ledger.vault import Vault
from infoant.jobs.work import JobOptions, NewItem, Outcome

MAX_FAILURES_REPORTED = 1000
PENDING = "pending"  # what an item is reported as until it has an outcome
READ = "read"  # what a page that was read is reported as, where all pages are listed
# Names that pick the items of several outcomes.
GROUPS: dict[str, Collection[str]] = {"failed": FAILURES, "retryable": RETRYABLE}


@dataclass(frozen=True)
class ItemReport:
    """One item, as it may be shown."""

    item: str
    outcome: str
    reason: str


@dataclass(frozen=True)
class JobReport:
    """One job and its callback, as they may be shown."""

    id: int
    uuid: str
    master: str
    session_id: int
    state: JobState
    progress: Progress
    target: Target  # without its password
    options: JobOptions
    accepted_at: float
    finished_at: float | None
    callback_url: str  # only its origin
    callback_login: bool
    callback_state: str
    callback_attempts: int
    callback_error: str
    callback_log: list[tuple[int, float, str]]  # the latest attempts: number, time and error
    lane: str  # of its first item
    retry_of: int | None
    retried_as: int | None

    @property
    def database(self) -> str:
        return str(self.target)

    @property
    def status(self) -> int | None:
        return self.progress.status if self.finished_at else None

    @property
    def rows_by_outcome(self) -> Counter[str]:
        """How many rows `Reports.items` has under each outcome, when it lists all pages."""
        pages = self.progress.pages.copy()
        pages[READ] = pages.pop(Outcome.STORED, 0)
        return self.progress.counts + pages + Counter({PENDING: self.progress.open})


_RETRIES = job.alias("retries")
_RETRIED_AS = select(func.min(_RETRIES.c.id)).where(_RETRIES.c.retry_of == job.c.id)


class Reports:
    """The read-only queries on jobs and their items."""

    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault

    def job(self, job_id: int) -> JobReport:
        return self.jobs(job_id=job_id, limit=1)[0]

    def jobs(
        self,
        *conditions: Condition,
        master: str | None = None,
        session_id: int | None = None,
        job_id: int | None = None,
        state: JobState | None = None,
        offset: int = 0,
        limit: int,
    ) -> list[JobReport]:
        """The jobs that match, newest first. With no `master`, they are everyone's."""
        wanted = [
            job.c.master == master if master is not None else None,
            job.c.session_id == session_id if session_id is not None else None,
            job.c.id == job_id if job_id is not None else None,
            STATES[state] if state else None,
            *conditions,
        ]
        query = (
            select(job, *outbox.c["state", "attempts", "last_error", "log"])
            .add_columns(_RETRIED_AS.scalar_subquery().label("retried_as"))
            .outerjoin_from(job, outbox)
            .where(*(each for each in wanted if each is not None))
            .order_by(job.c.id.desc())
            .offset(offset)
            .limit(limit)
        )
        with self._database.read() as connection:
            return [_report(row) for row in connection.execute(query)]

    def count_jobs(self, *conditions: Condition, master: str | None) -> int:
        query = select(func.count()).select_from(job.outerjoin(outbox)).where(*conditions)
        with self._database.read() as connection:
            query = query if master is None else query.where(job.c.master == master)
            return connection.execute(query).scalar_one()

    def masters(self) -> list[str]:
        with self._database.read() as connection:
            return list(connection.scalars(select(job.c.master).distinct().order_by(job.c.master)))

    def items(
        self,
        job_id: int,
        choice: str | Collection[str] = "",
        *,
        offset: int = 0,
        limit: int,
        all_pages: bool = False,
    ) -> list[ItemReport]:
        """A job's items in the order in which they came: all, or those of one outcome or group.

        Of pages, only those that failed are listed, unless `all_pages` is set.
        """
        with self._database.read() as connection:
            items = _items(connection, self._vault, job_id, choice, offset, all_pages=all_pages)
            return list(islice(items, limit))

    def last_retry(self, report: JobReport) -> JobReport | None:
        """Returns the job's retry, or that one's own retry and so on, if it has any."""
        retry = None
        while report.retried_as and (found := self.jobs(job_id=report.retried_as, limit=1)):
            retry = report = found[0]
        return retry

    def failures(
        self, report: JobReport, *, limit: int = MAX_FAILURES_REPORTED
    ) -> list[ItemReport]:
        any_failed = report.progress.failed or report.progress.pages_failed
        return self.items(report.id, "failed", limit=limit) if any_failed else []

    def to_try_again(self, job_id: int, hopeless: Collection[Outcome]) -> list[NewItem]:
        """A finished job's failed items, and those still open when it was cut short.

        It leaves out rows that the database refuses, and `hopeless` outcomes of all but pages.
        """
        of_pages = {OPEN, *(LETTERS[each] for each in FAILURES if each != Outcome.INVALID)}
        others = of_pages - {LETTERS[each] for each in hopeless}
        query = select(chunk).where(chunk.c.job_id == job_id).order_by(chunk.c.number)
        with self._database.read() as connection:
            return [
                NewItem(row["lane"], text, row["payloads"].get(str(at)), page=row["pages"])
                for row in connection.execute(query).mappings()
                for at, text in enumerate(row["items"])
                if row["outcomes"][at] in (of_pages if row["pages"] else others)
            ]

    def figures(self) -> dict[str, Counter[str]]:
        with self._database.read(snapshot=True) as connection:
            return read_figures(connection)


def _report(row: Row[Any]) -> JobReport:
    """Makes a report from a job's row, joined with its callback's."""
    unfinished = JobState.RUNNING if row.started_at else JobState.QUEUED
    return JobReport(
        id=row.id,
        uuid=row.uuid,
        master=row.master,
        session_id=row.session_id,
        state=JobState.FINISHED if row.finished_at else unfinished,
        progress=Progress.from_json(row.progress),
        target=Target(**row.database),
        options=row.options,
        accepted_at=row.accepted_at,
        finished_at=row.finished_at,
        callback_url=origin_of(row.callback_url),
        callback_login=row.callback_login,
        callback_state=row.state or ("waiting" if row.callback_url else "none"),
        callback_attempts=row.attempts or 0,
        callback_error=row.last_error or "",
        # A callback that is sent again counts its attempts anew.
        callback_log=[(row.log[0][0] + at, *rest) for at, (_, *rest) in enumerate(row.log or [])],
        lane=row.lane,
        retry_of=row.retry_of,
        retried_as=row.retried_as,
    )


def _items(
    connection: Connection,
    vault: Vault,
    job_id: int,
    choice: str | Collection[str],
    skip: int,
    *,
    all_pages: bool,
) -> Iterator[ItemReport]:
    """Yields the chosen items after the first `skip`. It reads only the chunks that hold them."""
    cut = connection.execute(select(job).where(job.c.id == job_id)).one()
    # The outcome that each letter is reported as. A letter that is left out is not listed.
    of_items: dict[str, str] = {**OUTCOME_OF_LETTER, OPEN: cut.cut_outcome or PENDING}
    if choice == "retryable":
        del of_items[REFUSED]
    if all_pages:
        of_pages = of_items | {LETTERS[Outcome.STORED]: READ}
    else:
        of_pages = {letter: name for letter, name in of_items.items() if name in FAILURES}
    outcomes = GROUPS.get(choice, [choice]) if isinstance(choice, str) else choice
    ours = chunk.c.job_id == job_id
    overview = select(*chunk.c["number", "pages", "outcomes"]).where(ours).order_by(chunk.c.number)
    for number, pages, marks in connection.execute(overview).all():
        names = of_pages if pages else of_items
        letters = {letter for letter, name in names.items() if not choice or name in outcomes}
        if skip >= (matches := sum(map(marks.count, letters))):
            skip -= matches
            continue
        items, payloads, reasons = connection.execute(
            select(*chunk.c["items", "payloads", "reasons"]).where(ours, chunk.c.number == number)
        ).one()
        for position in [at for at, letter in enumerate(marks) if letter in letters][skip:]:
            reason = reasons.get(str(position))
            if marks[position] == OPEN and not (reason and cut.cut_outcome == Outcome.TIMEOUT):
                reason = cut.cut_reason if cut.cut_outcome else ""
            outcome = str(names[marks[position]])
            item = vault.shown_item(items[position], payloads.get(str(position)))
            yield ItemReport(item, outcome, reason or "")
        skip = 0
