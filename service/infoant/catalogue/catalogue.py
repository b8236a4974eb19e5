"""One catalogue's connection pool, and transactions that retry after transient errors."""

import time
from collections.abc import Callable, Collection
from functools import cache, partial
from threading import Event
from typing import TypeVar

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError, IntegrityError, SQLAlchemyError

from infoant.catalogue import sql_server
from infoant.catalogue.errors import (
    DatabaseUnavailable,
    LoginRefused,
    NoCatalogue,
    OnlyForTorrents,
    SchemaOutdated,
    Upgrading,
    WriteRefused,
    describe,
    is_transient,
)
from infoant.catalogue.layout import Layout
from infoant.catalogue.logins import LoginThrottle
from infoant.catalogue.schema_gate import SchemaGate
from infoant.catalogue.target import Target
from infoant.catalogue.upgrade import Upgrade
from infoant.catalogue.watchdog import WATCHDOG, Watchdog, note_answers_of
from infoant.core import events
from infoant.core.backoff import backoff
from infoant.core.errors import DatabaseUnusable, InfoantError
from infoant.core.settings import Settings
from infoant.core.sql.database import Database

T = TypeVar("T")
U = TypeVar("U")
Step = Callable[[Connection], T]

# A unique key fails when another job stored the same torrent first; the next try finds it known.
_RACES_BEFORE_REFUSAL = 10


class Catalogue:
    """A database with a catalogue. Its `read` and `write` wait until the schema is current."""

    def __init__(
        self,
        target: Target,
        engine: Engine,
        layout: Layout,
        logins: LoginThrottle,
        settings: Settings,
        *,
        known_secrets: Callable[[], Collection[str]],
    ) -> None:
        """`known_secrets` gives the tokens that an earlier release may have left in records."""
        self.settings = settings
        self.target = target
        self.database = Database(engine)
        note_answers_of(engine)
        self.layout = layout
        self.logins = logins
        self.gate = SchemaGate(
            target,
            self.database,
            layout,
            migrate=settings.auto_migrate,
            on_open=self._request_maintenance,
        )
        self.known_secrets = cache(known_secrets)
        self.maintenance_due_at = 0.0
        self.stored_at = 0.0  # when this process last stored torrents there
        self.has_unparsed = False  # as far as this process knows
        self._patience = settings.db_patience
        # Apart, since a database that is locked or full still answers reads.
        self._read_outage = self._write_outage = ""

    @property
    def outage(self) -> str:
        """Why the latest transaction had to wait, until one like it succeeds."""
        return self._write_outage or self._read_outage

    def try_once(self, step: Callable[["Catalogue"], T], within: float | None = None) -> T:
        """Runs a step without retries, for a caller who waits up to `within` seconds.

        Raises DatabaseUnusable. That is DatabaseUnavailable if a later try may do better, and
        cannot lock the login.
        """
        try:
            return step(self) if within is None else Watchdog(within).run(lambda: step(self))
        except (NoCatalogue, OnlyForTorrents, Upgrading):
            raise
        except (SQLAlchemyError, InfoantError, OSError) as error:
            upgrade = self.gate.upgrade
            if upgrade:
                raise Upgrading(upgrade.state) from None
            may_pass = self._is_transient(error) and not self.logins.was_refused
            raise (DatabaseUnavailable if may_pass else DatabaseUnusable)(
                self.describe(error)
            ) from None

    def pass_gate(self, *, create: bool, seconds: float | None) -> None:
        """A step for `try_once`: checks the schema anew, and waits up to `seconds` for a migration.

        With a limit, it gives up as soon as the migration has met a lock.
        """
        while upgrade := self.gate.try_opening(create=create):
            if seconds is None:
                upgrade.wait(1)
            elif not upgrade.wait_for_next_try(seconds):
                raise Upgrading(upgrade.state)

    def confirm_login(self) -> None:
        """A step for `try_once`: logs in anew, since open connections outlive their password."""
        if self.database.is_sqlite or self.gate.upgrade or not self.logins.needs_confirming:
            return
        spare_pool = self.database.engine.pool.recreate()
        try:
            spare_pool.connect().close()
        except self.database.engine.dialect.loaded_dbapi.Error as error:
            if self.logins.was_refused:
                raise DatabaseUnusable(self.describe(error)) from None
            # The server may only lack room for one more. So the next step logs in for itself.
            self.close()
        finally:
            spare_pool.dispose()

    def describe(self, error: Exception) -> str:
        cause = describe(error, self.target.password)
        hint = self.target.type == "mssql" and sql_server.likely_cause(self.target, cause)
        return f"{cause} ({hint})" if hint else cause

    def close(self) -> None:
        """Closes the idle connections. A job that still holds this catalogue can go on using it."""
        self.database.engine.dispose()

    def read(self, step: Step[T], stopped: Event | None = None, *, gated: bool = True) -> T:
        """As `write`, for a step that changes nothing."""
        return self._retry(step, stopped, writes=False, gated=gated)

    def write(self, step: Step[T], stopped: Event | None = None, *, gated: bool = True) -> T:
        """Runs `step` in a transaction, again after a deadlock, a key conflict or a lost
        connection. Only a step on the master's own tables may pass the gate by.

        Raises WriteRefused for a permanent error, and DatabaseUnavailable after INFOANT_DB_PATIENCE
        or once `stopped` is set. A commit whose reply was lost is repeated, so `step` must be
        idempotent.
        """
        return self._retry(step, stopped, writes=True, gated=gated)

    def _retry(self, step: Step[T], stopped: Event | None, *, writes: bool, gated: bool) -> T:
        """Passes the gate and runs a transaction, again after each transient error.

        Only a job gives `stopped`. After a refused login it waits out the patience, since its
        master may send a new password, whereas any other caller fails at once.
        """
        is_for_job = stopped is not None
        stopped = stopped or Event()

        def once(watchdog: Watchdog) -> T:
            transaction = self.database.write(is_batch=True) if writes else self.database.read()
            with transaction as connection:
                connection.info[WATCHDOG] = watchdog
                return step(connection)

        def in_time(call: Callable[[Watchdog], U]) -> U:
            seconds = max(give_up_at - time.monotonic(), 1)
            watchdog = Watchdog(seconds, partial(self._note_outage, writes=writes))
            return watchdog.run(partial(call, watchdog))

        give_up_at = time.monotonic() + self._patience
        races = failures = 0
        while True:
            try:
                while gated and not self.gate.is_open:
                    upgrade = in_time(lambda _: self.gate.try_opening(create=True))
                    if upgrade:
                        give_up_at += self._wait_for(upgrade, stopped)
                result = in_time(once)
                self._note_outage("", writes=writes)
                return result
            except (SQLAlchemyError, InfoantError) as error:
                cause = self.describe(error)
                statement = getattr(error, "statement", None)
                if isinstance(error, IntegrityError) and races < _RACES_BEFORE_REFUSAL:
                    races += 1
                    continue
                if not self._is_transient(error):
                    if isinstance(error, LoginRefused):
                        self._note_outage(cause, writes=writes)
                    if isinstance(error, LoginRefused) or (gated and not self.gate.is_open):
                        events.db_connect_failed(database=self.target, cause=cause)
                        if isinstance(error, LoginRefused) and is_for_job:
                            stopped.wait(give_up_at - time.monotonic())
                        raise DatabaseUnusable(cause) from None
                    events.store_failed(database=self.target, cause=cause, statement=statement)
                    raise WriteRefused(cause) from None

            failures += 1
            self._note_outage(cause, writes=writes)
            if time.monotonic() >= give_up_at:
                events.db_connect_failed(database=self.target, cause=cause)
                events.store_failed(database=self.target, cause=cause, statement=statement)
                raise DatabaseUnavailable(f"gave up after {self._patience:g} s: {cause}")
            if not stopped.is_set():
                events.store_retry(database=self.target, retry=failures, cause=cause)
            if stopped.wait(backoff(failures, first=0.05, longest=2)):
                raise DatabaseUnavailable(cause)

    def _wait_for(self, upgrade: Upgrade, stopped: Event) -> float:
        """Waits for a migration, however long it takes. Returns the seconds that it took."""
        began = time.monotonic()
        try:
            while not upgrade.wait(1):
                self._note_outage(upgrade.state, writes=False)
                if stopped.is_set():
                    raise Upgrading(upgrade.state)
        except DBAPIError as error:
            # The login may lack the right, and then the job waits a while for a DBA to migrate.
            problem = f"its schema cannot be upgraded: {self.describe(error)}"
            raise SchemaOutdated(f"{problem}; run `infoant migrate`") from None
        self._note_outage("", writes=False)
        return time.monotonic() - began

    def _note_outage(self, cause: str, *, writes: bool) -> None:
        """An empty `cause` notes a success."""
        if writes:
            self._write_outage = cause
        if not (writes and cause):
            self._read_outage = cause

    def _is_transient(self, error: Exception) -> bool:
        return is_transient(error, self.database.engine.dialect.name)

    def _request_maintenance(self) -> None:
        self.maintenance_due_at = 0
