"""Accepts jobs into the ledger, cuts them short, and prunes them."""

import json
import math
import time
import uuid
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from sqlalchemy import (
    Connection,
    Row,
    Text,
    bindparam,
    cast,
    delete,
    exists,
    func,
    insert,
    select,
    update,
)

from infoant.catalogue.target import Target
from infoant.core.errors import BadParameter, Busy, InfoantError, QueueFull
from infoant.core.masking.addresses import origin_of
from infoant.core.sql.database import Database
from infoant.core.timers import timers
from infoant.jobs.ledger.chunks import add_items, open_last_chunks
from infoant.jobs.ledger.completion import cancel, cut_short, expire_overdue, lock_job
from infoant.jobs.ledger.counters import add_to_counters
from infoant.jobs.ledger.frontier import Frontier, taken_among
from infoant.jobs.ledger.misses import give_password_to_misses
from infoant.jobs.ledger.outbox import enqueue_callback, give_up_callback, split_credentials
from infoant.jobs.ledger.progress import SMALL_JOB_ITEMS, Progress
from infoant.jobs.ledger.repeats import earlier_jobs, is_recent, read_earlier_jobs
from infoant.jobs.ledger.tables import chunk, job, outbox
from infoant.jobs.ledger.vault import SEALED, Vault, WrongKey
from infoant.jobs.work import EarlierJob, JobOptions, NewItem, Outcome

InSameTransaction = Callable[
    [Connection, int], object
]  # gets the new job's id; if it raises, there is no job


_PRUNED_AT_ONCE = 100
_DERIVED = ("secrets", "own_settings")  # options that are no part of the request itself
_LATEST = (
    select(*job.c["id", "fingerprint", "finished_at", "progress", "database_secret"])
    .where(job.c.master == bindparam("master"), job.c.session_id == bindparam("session"))
    .order_by(job.c.id.desc())
    .limit(1)
)
_QUEUED = select(func.sum(job.c.open)).where(job.c.finished_at.is_(None))
_INSERT = insert(job)
_OUTSTANDING = select(
    exists().where(job.c.finished_at.is_(None)), select(func.min(outbox.c.due_at)).scalar_subquery()
)


@dataclass(frozen=True)
class Submission:
    """A request for a job, as the ledger takes it."""

    master: str
    session_id: int
    items: list[NewItem]
    database: Target
    timeout: int
    callback: str = field(repr=False)
    options: JobOptions = field(default_factory=JobOptions)
    retry_of: int | None = None  # a job has one retry, however often that is asked for
    is_once: bool = False  # its session id stands for this request, so a repeat does nothing

    @property
    def is_later_try(self) -> bool:
        """Whether the service made it, to try the waiting misses again."""
        return bool(self.options.get("is_retry"))


class Ledger:
    """The operations on whole jobs."""

    def __init__(
        self,
        database: Database,
        vault: Vault,
        *,
        max_queue: int,
        frontier: Frontier | None = None,
        chunk_divisor: Callable[[], int] = lambda: 1,
    ) -> None:
        self._frontier = frontier or Frontier()
        self._chunk_divisor = chunk_divisor
        self._database = database
        self._vault = vault
        self._max_queue = max_queue

    def accept(
        self,
        submission: Submission,
        check: Callable[[], object] = lambda: None,
        also: InSameTransaction | None = None,
    ) -> None:
        """Stores a job, unless the request repeats one. When this returns, the job is on disk.

        A repeat with a new password gives that to the unfinished job. `check` may refuse a new job
        or a new password, and `also` commits together with a new job. Raises BadParameter when the
        session id belongs to another unfinished job, and Busy.
        """
        fingerprint = self._fingerprint(submission)
        chunk_divisor = self._chunk_divisor()
        with self._database.read() as connection:
            if _was_sent_before(connection, submission):
                return
            repeated = self._repeated_job(connection, submission, fingerprint)
            if repeated is None:
                self._require_room(connection, submission)  # before `check`, which makes tables
        is_checked = repeated is None or repeated.fingerprint != fingerprint
        if is_checked:  # outside any transaction, since this may take seconds
            check()

        def step(connection: Connection) -> InfoantError | None:
            """Returns a refusal: raising it would roll back the other steps of the group commit."""
            if _was_sent_before(connection, submission):
                return None
            try:
                earlier = self._repeated_job(connection, submission, fingerprint)
                if earlier is None:
                    job_id = self._insert(connection, submission, fingerprint, chunk_divisor)
                    if also:
                        also(connection, job_id)
                elif earlier.finished_at is not None and submission.callback:
                    self._resend(connection, earlier.id, submission.callback)
                elif earlier.fingerprint != fingerprint and is_checked:
                    self._replace_password(connection, earlier.id, submission, fingerprint)
                # A later try of the misses brings only the password that they already have.
                if is_checked and submission.database.host and not submission.is_later_try:
                    give_password_to_misses(connection, submission.database, self._vault)
            except (BadParameter, Busy) as refusal:
                return refusal
            return None

        refusal = self._database.group_commit(step, exclusive=True)
        if refusal:
            raise refusal

    def resend(self, job_id: int, callback: str) -> None:
        """Queues a finished job's callback again. It keeps its stored login unless given one."""
        with self._database.write() as connection:
            self._resend(connection, job_id, callback)

    def give_up_callback(self, job_id: int, reason: str) -> bool:
        """Stops trying to deliver a job's callback. False if it was not owed."""
        with self._database.write() as connection:
            return give_up_callback(connection, job_id, reason)

    def cancel(self, job_id: int, reason: str) -> None:
        cancel(self._database, job_id, reason)

    def cut_short(self, job_id: int, outcome: Outcome, reason: str) -> None:
        cut_short(self._database, job_id, outcome, reason)

    def callback_address(self, job_id: int) -> str:
        """The whole address, but for its login. Raises WrongKey."""
        query = select(job.c.callback_sealed).where(job.c.id == job_id)
        with self._database.read() as connection:
            return self._vault.unseal(connection.scalar(query))

    def earlier_jobs(self, job_id: int) -> list[EarlierJob]:
        with self._database.read() as connection:
            return read_earlier_jobs(connection, job_id)

    def taken_among(self, job_id: int, keys: Collection[bytes]) -> set[bytes]:
        with self._database.read() as connection:
            return taken_among(connection, job_id, list(keys))

    def is_unattended(self, job_id: int) -> bool:
        """Whether it keeps trying, and nobody waits for its end, as with a watch's job."""
        with self._database.read() as connection:
            row = connection.execute(select(job).where(job.c.id == job_id)).one()
        is_young = time.time() < row.accepted_at + timers.unattended_patience
        is_awaited = row.callback_url or row.deadline or row.options.get("is_retry")
        return bool(row.options.get("keep_trying")) and is_young and not is_awaited

    def outstanding(self) -> tuple[bool, float]:
        """Whether any job is unfinished, and the seconds until the next callback is due."""
        with self._database.read() as connection:
            has_jobs, due_at = connection.execute(_OUTSTANDING).one()
        return has_jobs, math.inf if due_at is None else due_at - time.time()

    def open_items(self, master: str | None = None) -> int:
        """The number of items without an outcome, in one master's jobs or in all."""
        query = _QUEUED if master is None else _QUEUED.where(job.c.master == master)
        with self._database.read() as connection:
            return connection.scalar(query) or 0

    def expire_overdue(self) -> bool:
        """Ends the jobs whose deadline has passed. True if there were any."""
        return expire_overdue(self._database)

    def prune(self, older_than: float) -> bool:
        """Forgets a few finished jobs whose callbacks are over. False if there were none."""
        pending = exists().where(outbox.c.job_id == job.c.id, outbox.c.due_at.is_not(None))
        old = (job.c.finished_at < time.time() - older_than) & ~pending
        query = select(job.c.id, job.c.large).where(old).limit(_PRUNED_AT_ONCE)
        with self._database.read() as connection:
            rows = connection.execute(query).all()
        # So few that `run` never waits long for the lock: the small ones, or else one large one.
        ids = [job_id for job_id, large in rows if not large] or [row.id for row in rows[:1]]
        if ids:
            with self._database.write() as connection:
                connection.execute(delete(job).where(job.c.id.in_(ids), old))
        return bool(ids)

    def forget(self, master: str, session_id: int) -> None:
        """Deletes a session's finished jobs."""
        of_session = (job.c.master == master) & (job.c.session_id == session_id)
        with self._database.write() as connection:
            connection.execute(delete(job).where(of_session, job.c.finished_at.is_not(None)))

    def check_writable(self) -> None:
        """Commits a real write."""
        with self._database.write() as connection:
            add_to_counters(connection, "health", {"checks": 1})

    def _resend(self, connection: Connection, job_id: int, callback: str) -> None:
        url, credentials = split_credentials(callback)
        enqueue_callback(connection, job_id, url)
        secret = self._vault.seal(credentials)
        if secret:
            login = {"callback_secret": secret, "callback_login": True}
            connection.execute(update(job).where(job.c.id == job_id), login)

    def _replace_password(
        self, connection: Connection, job_id: int, submission: Submission, fingerprint: str
    ) -> None:
        """Gives an unfinished job a new password, and ends any pause that the old one caused."""
        if not lock_job(connection, job_id):
            return
        secret = self._vault.seal(submission.database.password)
        changes = {"database_secret": secret, "fingerprint": fingerprint}
        connection.execute(update(job).where(job.c.id == job_id), changes)
        now = time.time()
        paused = chunk.c.owner.is_(None) & chunk.c.free_at.between(now, now + timers.refusal_pause)
        connection.execute(update(chunk).where(chunk.c.job_id == job_id, paused), {"free_at": 0})

    def _fingerprint(self, submission: Submission) -> str:
        """A digest by which the same request is known when it is sent again."""
        target = submission.database
        database = [
            target.type,
            target.name,
            target.host,
            target.port,
            target.user,
            target.password,
        ]
        options = {name: each for name, each in submission.options.items() if name not in _DERIVED}
        request = [options, database, submission.timeout, submission.callback]
        lanes = sorted({item.lane for item in submission.items})
        texts = sorted([item.text for item in submission.items])
        return self._vault.sign("\n".join([json.dumps([request, lanes]), *texts]))

    def _repeated_job(
        self, connection: Connection, submission: Submission, fingerprint: str
    ) -> Row[Any] | None:
        """The job that this request repeats, if it does."""
        session = {"master": submission.master, "session": submission.session_id}
        row = connection.execute(_LATEST, session).first()
        if row is None:
            return None
        same = row.fingerprint == fingerprint
        if row.finished_at is None:
            if not (same or self._differs_only_in_password(row, submission)):
                problem = f"{submission.session_id} is an unfinished job with a different request"
                raise BadParameter("sessionId", problem)
            return row
        has_succeeded = Progress.from_json(row.progress).status == 0
        return row if same and is_recent(row.finished_at) and has_succeeded else None

    def _differs_only_in_password(self, row: Row[Any], submission: Submission) -> bool:
        try:
            password = self._vault.unseal(row.database_secret)
        except WrongKey:
            return False
        as_before = replace(submission, database=replace(submission.database, password=password))
        return bool(row.fingerprint == self._fingerprint(as_before))

    def _require_room(self, connection: Connection, submission: Submission) -> None:
        queued = connection.scalar(_QUEUED)
        # An empty queue takes any job: "try again later" would never come true.
        if queued and queued + len(submission.items) > self._max_queue:
            raise QueueFull(self._max_queue)

    def _insert(
        self, connection: Connection, submission: Submission, fingerprint: str, chunk_divisor: int
    ) -> int:
        """Writes a new job's row and chunks, and returns its id."""
        items = submission.items
        now = time.time()
        self._require_room(connection, submission)
        url, credentials = split_credentials(submission.callback)
        inserted = connection.execute(
            _INSERT,
            {
                "uuid": str(uuid.uuid4()),
                "master": submission.master,
                "session_id": submission.session_id,
                "options": self._vault.seal_options(submission.options),
                "fingerprint": fingerprint,
                "database": asdict(submission.database) | {"password": ""},
                "database_secret": self._vault.seal(submission.database.password),
                "callback_url": origin_of(url),
                "callback_sealed": self._vault.seal(url),
                "earlier": earlier_jobs(
                    connection,
                    submission.master,
                    submission.session_id,
                    fingerprint,
                    submission.retry_of,
                ),
                "callback_secret": self._vault.seal(credentials),
                "callback_login": bool(credentials),
                "lane": items[0].lane,
                "retry_of": submission.retry_of,
                "large": len(items) > SMALL_JOB_ITEMS,
                "open": len(items),
                "progress": {},
                "accepted_at": now,
                "deadline": now + submission.timeout if submission.timeout else None,
            },
        )
        assert inserted.inserted_primary_key
        [job_id] = inserted.inserted_primary_key
        progress = Progress(is_strict=submission.options.get("strict", False))
        items, _ = self._frontier.admit(connection, job_id, submission.options, items, progress)
        add_items(connection, job_id, map(self._vault.seal_item, items), progress, chunk_divisor)
        if any(item.last for item in items):
            open_last_chunks(connection, job_id)
        changes = {"progress": progress.to_json(), "open": progress.open}
        connection.execute(update(job).where(job.c.id == job_id), changes)
        return int(job_id)


def _was_sent_before(connection: Connection, submission: Submission) -> bool:
    """Whether this is the second click on a retry, or on a form that may act only once."""
    if submission.retry_of:
        return bool(
            connection.scalar(select(exists().where(job.c.retry_of == submission.retry_of)))
        )
    session = {"master": submission.master, "session": submission.session_id}
    return submission.is_once and connection.execute(_LATEST, session).first() is not None


def count_sealed_jobs(database: Database) -> int:
    """The number of jobs that still need the key: for a password, a callback, or an address."""
    owed = exists().where(outbox.c.job_id == job.c.id, outbox.c.due_at.is_not(None))
    secrets = func.coalesce(*job.c["database_secret", "callback_secret", "callback_sealed"])
    has_sealed_item = exists().where(
        chunk.c.job_id == job.c.id, cast(chunk.c.payloads, Text).contains(SEALED)
    )
    query = (
        select(func.count())
        .select_from(job)
        .where(job.c.finished_at.is_(None) | owed, secrets.is_not(None) | has_sealed_item)
    )
    with database.read() as connection:
        return connection.execute(query).scalar_one()
