"""Migrates one catalogue in the background, and gives way to whoever has its tables locked."""

import threading
import time
from concurrent.futures import wait
from contextlib import suppress

from sqlalchemy import bindparam, text
from sqlalchemy.exc import SQLAlchemyError

from infoant.catalogue.errors import describe, is_lock_conflict
from infoant.catalogue.layout import Layout
from infoant.catalogue.tables import REQUIRED_TABLES
from infoant.catalogue.target import Target
from infoant.core import events
from infoant.core.backoff import backoff
from infoant.core.sql.database import Database
from infoant.core.sql.migrations import Migrations
from infoant.core.steps import in_background
from infoant.core.text import shorten

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 2
# Only PostgreSQL tells an ordinary login who holds a lock.
_LOCK_HOLDERS = text(
    "SELECT DISTINCT pid, application_name FROM pg_locks JOIN pg_stat_activity USING (pid) "
    "JOIN pg_class ON pg_class.oid = relation "
    "WHERE granted AND database = datid AND datname = current_database() "
    "AND relname IN :names AND pid <> pg_backend_pid() ORDER BY pid LIMIT 3"
).bindparams(bindparam("names", expanding=True))


class Upgrade:
    """A migration that is under way. It uses one connection, however many callers wait for it."""

    def __init__(
        self,
        target: Target,
        database: Database,
        layout: Layout,
        migrations: Migrations,
        version: str | None,
    ) -> None:
        """Starts it. `version` is the catalogue's, or None where there is none yet."""
        self._target = target
        self._database = database
        self._layout = layout
        self._migrations = migrations
        self.version = version
        self._waits_for = ""
        self._tried = threading.Condition()
        self._result = in_background(self._run, "migrating")
        self._result.add_done_callback(lambda _: self._announce_try())

    @property
    def is_running(self) -> bool:
        return not self._result.done()

    @property
    def state(self) -> str:
        """What it is doing, in words."""
        doing = "its tables are being made"
        if self.version:
            doing = f"its schema is being upgraded from {self.version} to {self._migrations.head}"
        return f"{doing}, which waits for {self._waits_for}" if self._waits_for else doing

    def wait(self, seconds: float) -> bool:
        """Returns whether it has succeeded within `seconds`. Raises its error if it has failed."""
        if wait([self._result], seconds).done:
            self._result.result()
            return True
        return False

    def wait_for_next_try(self, seconds: float) -> bool:
        """As `wait`, but it returns as soon as a try has met a lock."""
        with self._tried:
            if self.is_running:
                self._tried.wait(seconds)
        return self.wait(0)

    def _run(self) -> None:
        # Each revision of an existing catalogue commits alone, so that a lock on a table which a
        # later one needs does not undo an index that took minutes to build.
        versions = self._migrations.versions
        due = versions[versions.index(self.version) + 1 :] if self.version else versions[-1:]
        applied = [self._migrate(to) for to in due]
        if any(applied):
            events.db_migrated(database=self._target, version=self._migrations.head)

    def _migrate(self, to: str) -> bool:
        """Tries until it gets the locks that it needs. False if another process did it."""
        failures = 0
        while True:
            try:
                applied = self._migrations.upgrade(self._database, to, gives_way=True)
            except SQLAlchemyError as error:
                if not is_lock_conflict(error, self._database.engine.dialect.name):
                    raise
                self._waits_for = self._describe_lock(error)
            else:
                self._waits_for = ""
                return applied
            failures += 1
            if failures == 1:
                events.db_migration_waiting(database=self._target, cause=self.state)
            self._announce_try()
            time.sleep(
                backoff(failures, first=_FIRST_PAUSE_SECONDS, longest=_LONGEST_PAUSE_SECONDS)
            )

    def _announce_try(self) -> None:
        with self._tried:
            self._tried.notify_all()

    def _describe_lock(self, error: SQLAlchemyError) -> str:
        holder = self._lock_holders() or "another session, such as a backup or a long query"
        statement = " ".join(str(getattr(error, "statement", "") or describe(error)).split())
        return f"a lock that is held by {holder} ({shorten(statement, 60)})"

    def _lock_holders(self) -> str:
        """The sessions that hold locks on the catalogue's tables, if the server names them."""
        if self._database.engine.dialect.name != "postgresql":
            return ""
        names = [self._layout.prefix + name for name in REQUIRED_TABLES]
        with suppress(SQLAlchemyError), self._database.read() as connection:
            holders = connection.execute(_LOCK_HOLDERS, {"names": names})
            return ", ".join(f"{program or 'a client'} with pid {pid}" for pid, program in holders)
        return ""
