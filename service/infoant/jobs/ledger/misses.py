"""The items that jobs with `keep_trying` have missed, until they are found or given up.

An item waits once for each database. Every change to a database's misses first locks its row in
`miss_database`, which also counts them, and is deleted with its password when none is left.
"""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, delete, func, select, text, update

from infoant.catalogue.target import Target
from infoant.core.errors import Superseded
from infoant.core.sql.bulk import execute_among, insert_rows
from infoant.core.sql.database import Database
from infoant.jobs.ledger.counters import add_to_counters
from infoant.jobs.ledger.outcomes import OPEN, OUTCOME_OF_LETTER, REFUSED, RETRYABLE
from infoant.jobs.ledger.tables import chunk, job, miss, miss_database
from infoant.jobs.ledger.vault import Vault, WrongKey
from infoant.jobs.work import Outcome

MAX_MISSES = 1_000_000  # of all databases together

_MISSED = {Outcome.NOT_FOUND, *RETRYABLE}
_FOUND = {Outcome.STORED, Outcome.KNOWN}
_DROPPED_AT_ONCE = 10_000

_OURS = miss.c.database == bindparam("of")
_WAITING = select(miss.c.item).where(_OURS)
_FORGET = delete(miss).where(_OURS)
_POSTPONE = update(miss).where(_OURS).values(tries=miss.c.tries + 1, missed_at=bindparam("now"))
_LOCK = text(
    "INSERT INTO miss_database (name, database, waiting) VALUES (:name, :database, 0) "
    "ON CONFLICT (name) DO UPDATE SET waiting = miss_database.waiting"
).bindparams(bindparam("database", type_=miss_database.c.database.type))


class Due(NamedTuple):
    """One database's misses that are due for another try."""

    database: Row[Any]  # of `miss_database`
    items: list[tuple[str, Any]]  # each with its payload


def queue_misses(connection: Connection, job_id: int) -> None:
    """Queues what a job with `keep_trying` has missed, and forgets what it has found.

    Call it in the transaction that ends the job.
    """
    row = connection.execute(select(job).where(job.c.id == job_id)).one()
    name = Target(**row.database).key
    is_retry = row.options.get("is_retry")
    now = time.time()
    missed = {}
    settled = list[str]()
    found = list[str]()
    for item, payload, outcome in _items(connection, row):
        if outcome not in _MISSED:
            (found if outcome in _FOUND else settled).append(item)
        elif is_retry or outcome != Outcome.CANCELLED:  # whoever cancels a job wants no more of it
            missed[item] = payload

    connection.execute(_LOCK, {"name": name, "database": row.database})
    late = execute_among(connection, _FORGET, miss.c.item, found, of=name).rowcount
    given_up = execute_among(connection, _FORGET, miss.c.item, settled, of=name).rowcount
    new = []
    changes = dict[str, Any]()
    if is_retry:
        execute_among(connection, _POSTPONE, miss.c.item, missed, of=name, now=now)
        changes["job_id"] = None
    else:
        waiting = set(execute_among(connection, _WAITING, miss.c.item, missed, of=name).scalars())
        new = [(name, each, json.dumps(missed[each]), 0, now) for each in missed.keys() - waiting]
        insert_rows(connection, miss, tuple(miss.c.keys()), sorted(new))
        # A password that is there already is the newest that a request has brought.
        kept = miss_database.c.database_secret
        changes["database_secret"] = func.coalesce(kept, row.database_secret)
    _recount(connection, name, len(new) - late - given_up, changes)
    add_to_counters(connection, "misses", {"queued": len(new), "found": late, "given_up": given_up})


def give_password_to_misses(connection: Connection, target: Target, vault: Vault) -> None:
    """Gives a password that has just worked to a database's misses, and to their try under way."""
    ours = miss_database.c.name == target.key
    waiting = connection.execute(select(miss_database).where(ours)).first()
    if not waiting:
        return
    with suppress(WrongKey):
        if vault.unseal(waiting.database_secret) == target.password:
            return
    secret = {"database_secret": vault.seal(target.password)}
    # The job's row is locked first, as it is when a job ends.
    its_try = (job.c.id == waiting.job_id) & job.c.finished_at.is_(None)
    connection.execute(update(job).where(its_try), secret)
    connection.execute(update(miss_database).where(ours), secret)


def _items(connection: Connection, row: Row[Any]) -> Iterator[tuple[str, Any, Outcome | None]]:
    outcomes = {**OUTCOME_OF_LETTER, OPEN: row.cut_outcome, REFUSED: Outcome.INVALID}
    query = select(*chunk.c["items", "payloads", "outcomes"]).where(
        chunk.c.job_id == row.id, chunk.c.lane.in_(row.options["keep_trying"])
    )
    for items, payloads, letters in connection.execute(query).all():
        for position, letter in enumerate(letters):
            if letter in outcomes:  # or it has moved to another lane
                yield items[position], payloads.get(str(position)), outcomes[letter]


def _recount(connection: Connection, name: str, more: int, changes: dict[str, Any]) -> None:
    ours = miss_database.c.name == name
    waiting = miss_database.c.waiting
    connection.execute(update(miss_database).where(ours).values(waiting=waiting + more, **changes))
    connection.execute(delete(miss_database).where(ours, waiting <= 0))


class Misses:
    """Reads and trims the queue of misses."""

    def __init__(self, database: Database, vault: Vault, delays: Sequence[float]) -> None:
        """`delays` are the seconds before each later try, from the miss before it."""
        self._database = database
        self._vault = vault
        self._delays = delays

    def due(self, most: int) -> Iterator[Due]:
        """Yields up to `most` misses for each database that has no try under way, the least tried
        first.
        """
        for database in self._databases():
            items: list[tuple[str, Any]] = []
            with self._database.read() as connection:
                for tries, delay in enumerate(self._delays if database.job_id is None else ()):
                    query = (
                        select(miss.c.item, miss.c.payload)
                        .where(miss.c.database == database.name, miss.c.tries == tries)
                        .where(miss.c.missed_at <= time.time() - delay)
                        .order_by(miss.c.missed_at)
                        .limit(most - len(items))
                    )
                    items += [
                        (item, json.loads(payload)) for item, payload in connection.execute(query)
                    ]
            if items:
                yield Due(database, items)

    def target_of(self, due: Due) -> Target:
        """The database with its password. Raises WrongKey."""
        password = self._vault.unseal(due.database.database_secret)
        return replace(Target(**due.database.database), password=password)

    def begin_try(self, due: Due, connection: Connection, job_id: int) -> None:
        """Marks a database's try as under way, in the transaction that accepts its job.

        Raises Superseded if another process has begun one.
        """
        name = due.database.name
        (first, _) = due.items[0]
        is_free = (miss_database.c.name == name) & miss_database.c.job_id.is_(None)
        begun = connection.execute(
            update(miss_database).where(is_free), {"job_id": job_id}
        ).rowcount
        query = select(miss.c.tries, miss.c.missed_at).where(_OURS, miss.c.item == first)
        row = connection.execute(query, {"of": name}).first()
        delay = self._delays[row.tries] if row and row.tries < len(self._delays) else float("inf")
        if not (begun and row and row.missed_at + delay <= time.time()):
            raise Superseded

    def trim(self) -> int:
        """Gives up some that have had all their tries, and drops some that are over the bound.

        Returns how many it dropped: the most tried and oldest, of the database that has most.
        """
        databases = self._databases()
        for each in databases:
            self._remove(each.name, len(self._delays), _DROPPED_AT_ONCE, "given_up")
        excess = sum(each.waiting for each in databases) - MAX_MISSES
        if excess <= 0:
            return 0
        fullest = max(databases, key=lambda each: each.waiting).name
        return self._remove(fullest, 0, min(excess, _DROPPED_AT_ONCE), "dropped")

    def _databases(self) -> Sequence[Row[Any]]:
        with self._database.read() as connection:
            return connection.execute(select(miss_database)).all()

    def _remove(self, name: str, least_tries: int, most: int, event: str) -> int:
        """Deletes up to `most` of a database's most tried misses, and counts them as `event`."""
        ours = miss.c.database == name
        with self._database.read() as connection:
            tries = connection.scalar(select(func.max(miss.c.tries)).where(ours))
            if tries is None or tries < least_tries:
                return 0
            oldest = (
                select(miss.c.item).where(ours, miss.c.tries == tries).order_by(miss.c.missed_at)
            )
            items = connection.scalars(oldest.limit(most)).all()
        with self._database.write() as connection:
            lock = select(miss_database.c.name).where(miss_database.c.name == name)
            connection.execute(lock.with_for_update())
            removed = execute_among(connection, _FORGET, miss.c.item, items, of=name).rowcount
            _recount(connection, name, -removed, {})
            add_to_counters(connection, "misses", {event: removed})
        return removed
