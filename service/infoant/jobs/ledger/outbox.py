"""Callbacks that are owed, kept in the ledger until they are acknowledged."""

import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any
from urllib.parse import urlsplit

from sqlalchemy import Connection, bindparam, insert, select, text, update

from infoant.core.backoff import backoff
from infoant.core.errors import Superseded
from infoant.core.masking.addresses import masked, origin_of
from infoant.core.sql.database import Database
from infoant.core.text import storable
from infoant.core.timers import timers
from infoant.jobs.ledger.claims import Claim, LeasedRows
from infoant.jobs.ledger.counters import add_to_counters
from infoant.jobs.ledger.tables import job, outbox

_ATTEMPTS_LOGGED = 20
_NEW_SECONDS = 10
# Steps through the index from one receiver to the next, however many callbacks each is owed.
_DUE_RECEIVERS = text(
    "WITH RECURSIVE owed (name) AS ("
    "SELECT min(receiver) FROM outbox WHERE due_at IS NOT NULL UNION ALL "
    "SELECT (SELECT min(receiver) FROM outbox WHERE due_at IS NOT NULL AND receiver > name) "
    "FROM owed WHERE name IS NOT NULL) SELECT name FROM owed "
    "WHERE (SELECT min(due_at) FROM outbox WHERE due_at IS NOT NULL AND receiver = name) <= :now"
)
_LONGEST_DUE = (
    select(outbox, *job.c["callback_sealed", "callback_secret"])
    .join_from(outbox, job)
    .where(outbox.c.receiver == bindparam("receiver"), outbox.c.due_at <= bindparam("now"))
    .order_by(outbox.c.due_at)
    .limit(1)
)
_NEW = _LONGEST_DUE.where(outbox.c.due_at > bindparam("since"), outbox.c.attempts == 0)
_NEWEST = _NEW.order_by(None).order_by(outbox.c.due_at.desc())
_LEASES = LeasedRows(outbox, outbox.c.job_id, outbox.c.due_at)


class DeliveryState(StrEnum):
    """How the delivery of a callback stands."""

    PENDING = "pending"
    DELIVERED = "delivered"
    ABANDONED = "abandoned"


@dataclass(frozen=True)
class Delivery:
    """One attempt at a callback, which this process has claimed."""

    claim: Claim
    job_id: int
    receiver: str
    attempt: int
    give_up_at: float
    sealed_url: str | None
    secret: str | None
    log: list[Any] = field(compare=False)


def split_credentials(url: str) -> tuple[str, str]:
    """The URL without its `user:password`, and that part."""
    parts = urlsplit(url)
    credentials, _, host = parts.netloc.rpartition("@")
    return parts._replace(netloc=host).geturl(), credentials


def join_credentials(url: str, credentials: str) -> str:
    return url.replace("://", f"://{credentials}@", 1) if credentials else url


def enqueue_callback(connection: Connection, job_id: int, url: str) -> None:
    """Makes the job's callback due now, whether or not it has been delivered before."""
    now = time.time()
    fresh = {
        "state": DeliveryState.PENDING,
        "due_at": now,
        "give_up_at": now + timers.callback_patience,
        "attempts": 0,
        "last_error": "",
    }
    again = update(outbox).where(outbox.c.job_id == job_id).values(fence=outbox.c.fence + 1)
    if not connection.execute(again, fresh).rowcount:
        # A master that puts the job's id in the path is still one receiver.
        row = {"job_id": job_id, "receiver": origin_of(url).lower(), "fence": 0}
        connection.execute(insert(outbox), fresh | row)


def give_up_callback(connection: Connection, job_id: int, reason: str) -> bool:
    """Abandons a job's callback, and erases its login. False if it was not owed."""
    owed = update(outbox).where(outbox.c.job_id == job_id, outbox.c.due_at.is_not(None))
    changes = {"state": DeliveryState.ABANDONED, "due_at": None, "last_error": reason}
    if not connection.execute(owed.values(fence=outbox.c.fence + 1), changes).rowcount:
        return False
    connection.execute(update(job).where(job.c.id == job_id), {"callback_secret": None})
    add_to_counters(connection, "callbacks", {DeliveryState.ABANDONED: 1})
    return True


class Outbox:
    """Claims callbacks, and records how each attempt went."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def due_receivers(self) -> list[str]:
        with self._database.read() as connection:
            return list(connection.scalars(_DUE_RECEIVERS, {"now": time.time()}))

    def claim(self, receiver: str, *, only_new: bool = False) -> Delivery | None:
        """Claims one of the receiver's callbacks that are due.

        That of a job just ended comes first.
        """
        due = {"receiver": receiver, "now": time.time(), "since": time.time() - _NEW_SECONDS}
        with self._database.read() as connection:
            queries = [_NEWEST] if only_new else [_NEW, _LONGEST_DUE]
            query = next((each for each in queries if connection.execute(each, due).first()), None)
        if query is None:
            return None
        with self._database.write() as connection:
            locking = query.with_for_update(of=outbox, skip_locked=True)
            row = connection.execute(locking, due).first()
            if row is None:
                return None
            attempt = row.attempts + 1
            claim = _LEASES.take(connection, row.job_id, row.fence, row.due_at, attempts=attempt)
        if claim is None:
            return None
        return Delivery(
            claim,
            row.job_id,
            row.receiver,
            attempt,
            row.give_up_at,
            row.callback_sealed,
            row.callback_secret,
            row.log,
        )

    def renew(self, deliveries: Collection[Delivery]) -> None:
        """Keeps other processes from claiming these for a while longer."""
        if deliveries:
            with self._database.write() as connection:
                _LEASES.renew(connection, [each.claim for each in deliveries])

    def release(self, deliveries: Collection[Delivery]) -> None:
        """Lets any process try these again at once."""
        if deliveries:
            with self._database.write() as connection:
                _LEASES.release(connection, [each.claim for each in deliveries])

    def settle(
        self, delivery: Delivery, error: str = "", *, retry_after: float = 0
    ) -> DeliveryState:
        """Records an attempt, and schedules the next if it had an `error`.

        Returns the new state.
        """
        now = time.time()
        error = storable(masked(error))
        due_at = None
        if not error:
            state = DeliveryState.DELIVERED
        elif now >= delivery.give_up_at:
            state = DeliveryState.ABANDONED
        else:
            state = DeliveryState.PENDING
            asked = min(retry_after, delivery.give_up_at - now)
            due_at = now + max(backoff(delivery.attempt, first=1, longest=240), asked)
        changes = {
            "state": state,
            "due_at": due_at,
            "last_error": error,
            "log": [*delivery.log, (delivery.attempt, now, error)][-_ATTEMPTS_LOGGED:],
            "fence": delivery.claim.fence + 1,
        }
        with self._database.write() as connection:
            add_to_counters(connection, "callbacks", {"retried" if due_at else state: 1})
            with suppress(Superseded):
                _LEASES.change(connection, delivery.claim, **changes)
                if due_at is None:
                    its_job = update(job).where(job.c.id == delivery.job_id)
                    connection.execute(its_job, {"callback_secret": None})
        return state
