"""Runs a folder of Alembic revisions, safely when several processes arrive together.

Alembic's `op` is a global, which threads that migrate different databases cannot share. So each
revision's `upgrade` is handed its own.

Alembic is slow to import, so it is imported only when a migration runs.
"""

import hashlib
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Dialect, column, inspect, select, table, text
from sqlalchemy.exc import DBAPIError, SQLAlchemyError
from sqlalchemy.schema import CreateSchema

from infoant.core.errors import DatabaseUnusable
from infoant.core.sql.database import Database
from infoant.core.sql.sqlite import use_write_ahead_log

if TYPE_CHECKING:
    from alembic.operations import Operations
    from alembic.runtime.migration import MigrationContext
    from alembic.script import ScriptDirectory

# Each waits for the lock. SQLite needs none, since it has one writer.
LOCK_STATEMENTS = {
    "postgresql": "SELECT pg_advisory_xact_lock(8710)",
    "mysql": "SELECT GET_LOCK(:name, 3600)",
    "mssql": "EXEC sp_getapplock @Resource = N'infoant', @LockMode = N'Exclusive', "
    "@LockTimeout = -1",
}
# The statement that shortens the wait for a table's lock, and the one that undoes it.
LOCK_WAIT_STATEMENTS = {
    "postgresql": ("SET LOCAL lock_timeout = '250ms'", ""),
    "mysql": ("SET SESSION lock_wait_timeout = 1", "SET SESSION lock_wait_timeout = DEFAULT"),
    "mssql": ("SET LOCK_TIMEOUT 250", "SET LOCK_TIMEOUT -1"),
}


_LOADING_SCRIPTS = threading.Lock()  # Alembic cannot load revisions in several threads at once


@cache
def _scripts_in(folder: Path) -> "ScriptDirectory":
    """Returns the folder's revisions, all loaded. Call it with `_LOADING_SCRIPTS` held."""
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory(folder, version_locations=[folder])
    list(scripts.walk_revisions())
    return scripts


@cache
def _versions_in(folder: Path) -> list[str]:
    """Returns the folder's versions in order. Each file's name starts with its revision."""
    return sorted(path.name.partition("_")[0] for path in folder.glob("[0-9]*.py"))


def _plain_operations(context: "MigrationContext") -> "Operations":
    from alembic.operations import Operations

    return Operations(context)


@dataclass(frozen=True)
class Migrations:
    """The revisions in one folder, and the table that records which of them a database has."""

    folder: Path
    version_table: str
    schema: str | None = None  # made if it is missing
    operations: Callable[["MigrationContext"], "Operations"] = _plain_operations

    @property
    def versions(self) -> list[str]:
        return _versions_in(self.folder)

    @property
    def head(self) -> str:
        return self.versions[-1]

    def version(self, connection: Connection) -> str | None:
        """Returns the version in the version table, which must exist. Refuses a newer one."""
        query = select(table(self.version_table, column("version_num"), schema=self.schema))
        version: str | None = connection.scalar(query)
        if version is not None and version not in self.versions:
            raise DatabaseUnusable(
                f"its schema version {version} is newer than this infoant's ({self.head}); "
                "upgrade infoant"
            )
        return version

    def upgrade(self, database: Database, to: str = "head", *, gives_way: bool = False) -> bool:
        """Returns False if another process has already done it.

        With `gives_way`, a statement that must wait for a table's lock fails instead.
        """
        if database.is_sqlite:
            use_write_ahead_log(database.engine)
        with (
            database.write() as connection,
            schema_lock(connection, self.schema),
            _short_lock_waits(connection) if gives_way else nullcontext(),
        ):
            # Not IF NOT EXISTS, which needs the right to create even when the schema exists.
            if self.schema and not inspect(connection).has_schema(self.schema):
                connection.execute(CreateSchema(self.schema))
            applied: list[object] = []
            self._run(to, connection, on_version_apply=[lambda step, **_: applied.append(step)])
        return bool(applied)

    def statements(self, dialect: Dialect, since: str | None = None) -> list[str]:
        """Returns the SQL that upgrades a database from version `since`, or from nothing."""
        output = StringIO()
        self._run(
            "head",
            dialect=dialect,
            as_sql=True,
            literal_binds=True,
            starting_rev=since,
            output_buffer=output,
            transactional_ddl=False,
            mssql_batch_separator="",
        )
        # Alembic ends each statement with a semicolon and an empty line, and adds comments.
        text = re.sub(r"(?m)^--.*$", "", output.getvalue())
        return [each.strip() for each in text.split(";\n\n") if each.strip()]

    def _run(
        self,
        to: str,
        connection: Connection | None = None,
        dialect: Dialect | None = None,
        **options: Any,
    ) -> None:
        with _LOADING_SCRIPTS:
            folder = _scripts_in(self.folder)
        from alembic.runtime.migration import MigrationContext, MigrationStep, RevisionStep

        def steps(current: tuple[str, ...], _: MigrationContext) -> list[RevisionStep]:
            done = self.versions.index(current[0]) + 1 if current else 0
            last = self.versions.index(self.head if to == "head" else to)
            due = map(folder.get_revision, self.versions[done : last + 1])
            return [MigrationStep.upgrade_from_script(folder.revision_map, each) for each in due]

        options |= {"version_table": self.version_table, "version_table_schema": self.schema}
        context = MigrationContext.configure(
            connection, dialect=dialect, opts=options | {"fn": steps}
        )
        with context.begin_transaction():
            context.run_migrations(op=self.operations(context))


@contextmanager
def _short_lock_waits(connection: Connection) -> Iterator[None]:
    """Limits how long a statement waits for a lock, since all other queries queue behind it."""
    limit, reset = LOCK_WAIT_STATEMENTS.get(connection.dialect.name, ("", ""))
    if limit:
        connection.exec_driver_sql(limit)
    try:
        yield
    finally:
        if reset:
            with suppress(SQLAlchemyError):
                connection.exec_driver_sql(reset)


@contextmanager
def schema_lock(connection: Connection, schema: str | None = None) -> Iterator[None]:
    """Keeps other processes from changing this database's schema meanwhile."""
    dialect = connection.dialect.name
    lock = {}
    if dialect == "mysql":  # its locks are the whole server's, and their names are short
        place = schema or connection.dialect.default_schema_name or ""
        lock["name"] = f"infoant.{hashlib.md5(place.encode(), usedforsecurity=False).hexdigest()}"
    if dialect in LOCK_STATEMENTS:
        connection.execute(text(LOCK_STATEMENTS[dialect]), lock)
    try:
        yield
        if dialect == "mysql":  # the next process to get the lock must see the new version
            connection.exec_driver_sql("COMMIT")
    finally:
        if dialect == "mysql":  # MySQL's lock outlives the transaction
            with suppress(DBAPIError):
                connection.execute(text("SELECT RELEASE_LOCK(:name)"), lock)
