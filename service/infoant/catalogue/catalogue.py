"""One catalogue's connection pool, and transactions that retry after transient errors."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import AbstractContextManager, suppress
from typing import TypeVar

from sqlalchemy import Connection, Engine, false, insert, select, update
from sqlalchemy.exc import IntegrityError, SQLAlchemyError

from infoant import events
from infoant.catalogue.errors import (
    HostUnreachable,
    NoCatalogue,
    WriteRefused,
    describe,
    is_transient,
)
from infoant.catalogue.schema import MIGRATIONS, schema_version
from infoant.catalogue.tables import receipt
from infoant.catalogue.target import Target
from infoant.catalogue.videos import prepare_video_table, video_table_problem
from infoant.errors import DatabaseUnusable, InfoantError
from infoant.sql.database import Database
from infoant.util.backoff import backoff
from infoant.util.steps import in_background

T = TypeVar("T")

# A unique key fails when another job stored the same torrent first; the next try finds it known.
_RACES_BEFORE_REFUSAL = 10
_PROBE_SECONDS = 5


class Catalogue:
    def __init__(self, target: Target, engine: Engine, *, patience: float) -> None:
        self.target = target
        self.database = Database(engine)
        self._patience = patience

    def check(
        self,
        *,
        migrate: bool,
        create: bool = True,
        writable: bool = True,
        videos: bool = False,
        within: float | None = None,
    ) -> None:
        """Raises DatabaseUnusable, after `within` seconds at the latest."""

        def check() -> None:
            self._check(migrate, create, writable)
            if videos:
                prepare_video_table(self.database, create=migrate, alter=False)

        try:
            _call_within(within, check)
        except NoCatalogue:
            raise
        except (SQLAlchemyError, InfoantError, OSError, TypeError) as error:
            # TypeError is how a driver refuses an unknown option.
            raise DatabaseUnusable(describe(error, self.target.password)) from None

    def _check(self, migrate: bool, create: bool, writable: bool) -> None:
        with self.database.read() as connection:
            version = schema_version(connection)
        if version != MIGRATIONS.head:
            if not (version or (migrate and create)):
                kind = DatabaseUnusable if create else NoCatalogue
                raise kind("it has no catalogue; run `infoant migrate`")
            if not migrate:
                raise DatabaseUnusable(f"its schema is at version {version}; run `infoant migrate`")
            if MIGRATIONS.upgrade(self.database):
                events.db_migrated(database=self.target, version=MIGRATIONS.head)
        if writable:
            self._try_writing()

    def may_write(self) -> bool:
        """False for a login that may only read."""
        with suppress(SQLAlchemyError, InfoantError):
            _call_within(_PROBE_SECONDS, self._try_writing)
            return True
        return False

    def _try_writing(self) -> None:
        if not self.database.is_sqlite:  # on SQLite this would wait for other writers
            with self.database.write() as connection:
                no_rows = select(receipt).where(false())
                connection.execute(insert(receipt).from_select(receipt.c.keys(), no_rows))
                connection.execute(update(receipt).where(false()).values(outcomes=""))

    def video_problem(self) -> str:
        """What is wrong with the master's own `video` table, if it has one."""
        with suppress(SQLAlchemyError, InfoantError):
            return _call_within(1.5, lambda: video_table_problem(self.database))
        return ""

    def extend_video_table(self) -> None:
        """Creates `video`, or adds our columns to the master's. Raises DatabaseUnusable."""
        try:
            prepare_video_table(self.database, create=True, alter=True)
        except SQLAlchemyError as error:
            raise DatabaseUnusable(describe(error, self.target.password)) from None

    def close(self) -> None:
        """Closes the idle connections. A job that still holds this catalogue can go on using it."""
        self.database.engine.dispose()

    def read(self, step: Callable[[Connection], T], stopped: threading.Event | None = None) -> T:
        """As `write`, for a step that changes nothing."""
        return self._retry(self.database.read, step, stopped or threading.Event())

    def write(self, step: Callable[[Connection], T], stopped: threading.Event | None = None) -> T:
        """Runs `step` in a transaction, again after a deadlock, a key conflict or a lost
        connection.

        Raises WriteRefused for a permanent error, and DatabaseUnusable after INFOANT_DB_PATIENCE or
        once `stopped` is set. A commit whose reply was lost is repeated, so `step` must be
        idempotent.
        """
        return self._retry(self.database.write, step, stopped or threading.Event())

    def _retry(
        self,
        transaction: Callable[[], AbstractContextManager[Connection]],
        step: Callable[[Connection], T],
        stopped: threading.Event,
    ) -> T:
        def once() -> T:
            with transaction() as connection:
                return step(connection)

        give_up_at = time.monotonic() + self._patience
        races = failures = 0
        while True:
            try:
                return _call_within(max(give_up_at - time.monotonic(), 1), once)
            except (SQLAlchemyError, InfoantError) as error:
                cause = describe(error, self.target.password)
                statement = getattr(error, "statement", None)
                if isinstance(error, IntegrityError) and races < _RACES_BEFORE_REFUSAL:
                    races += 1
                    continue
                if not is_transient(error, self.database.engine.dialect.name):
                    events.store_failed(database=self.target, cause=cause, statement=statement)
                    raise WriteRefused(cause) from None

            failures += 1
            if time.monotonic() >= give_up_at:
                events.db_connect_failed(database=self.target, cause=cause)
                events.store_failed(database=self.target, cause=cause, statement=statement)
                raise DatabaseUnusable(f"gave up after {self._patience:g} s: {cause}")
            events.store_retry(database=self.target, retry=failures, cause=cause)
            if stopped.wait(backoff(failures, first=0.05, longest=2)):
                raise DatabaseUnusable(cause)


def _call_within(seconds: float | None, call: Callable[[], T]) -> T:
    """Drivers cannot all be interrupted, so a call that is late is left behind on its thread."""
    if seconds is None:
        return call()
    answer = in_background(call, "sql")
    if not wait([answer], seconds).done:
        raise HostUnreachable(f"no answer within {seconds:.0f} s")
    return answer.result()
