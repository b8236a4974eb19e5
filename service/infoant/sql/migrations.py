"""Runs a folder of Alembic revisions, safely when several processes arrive together.

Alembic's `op` is a global, which threads that migrate different databases cannot share. So each
revision's `upgrade` is handed its own.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import StringIO
from pathlib import Path
from typing import Any

from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext, MigrationStep, RevisionStep
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, Dialect, column, select, table, text
from sqlalchemy.exc import DBAPIError

from infoant.errors import DatabaseUnusable
from infoant.sql.database import Database
from infoant.sql.sqlite import use_write_ahead_log

# Each waits for the lock. SQLite needs none, since it has one writer.
LOCK_STATEMENTS = {
    "postgresql": "SELECT pg_advisory_xact_lock(8710)",
    "mysql": "SELECT GET_LOCK(CONCAT('infoant.', MD5(DATABASE())), 3600)",
    "mssql": "EXEC sp_getapplock @Resource = N'infoant', @LockMode = N'Exclusive', "
    "@LockTimeout = -1",
}
_MYSQL_UNLOCK = "SELECT RELEASE_LOCK(CONCAT('infoant.', MD5(DATABASE())))"


class Migrations:
    def __init__(self, folder: Path, version_table: str) -> None:
        self.version_table = version_table
        self._scripts = ScriptDirectory(folder, version_locations=[folder])
        self.versions = [script.revision for script in self._scripts.walk_revisions()][::-1]
        self.head = self.versions[-1]

    def version(self, connection: Connection) -> str | None:
        """Read from the version table, which must exist. Refuses a version from the future."""
        query = select(table(self.version_table, column("version_num")))
        version: str | None = connection.scalar(query)
        if version is not None and version not in self.versions:
            raise DatabaseUnusable(
                f"its schema version {version} is newer than this infoant's ({self.head}); "
                "upgrade infoant"
            )
        return version

    def upgrade(self, database: Database, to: str = "head") -> bool:
        """Returns False if another process has already done it."""
        if database.is_sqlite:
            use_write_ahead_log(database.engine)
        with database.write() as connection, schema_lock(connection):
            applied: list[object] = []
            self._run(to, connection, on_version_apply=[lambda step, **_: applied.append(step)])
        return bool(applied)

    def as_sql(self, dialect: Dialect, since: str | None = None) -> str:
        """The script that brings a database from version `since`, or from nothing, up to date."""
        script = StringIO()
        self._run(
            "head",
            dialect=dialect,
            as_sql=True,
            literal_binds=True,
            starting_rev=since,
            output_buffer=script,
        )
        return script.getvalue()

    def _run(
        self,
        to: str,
        connection: Connection | None = None,
        dialect: Dialect | None = None,
        **options: Any,
    ) -> None:
        def steps(current: tuple[str, ...], _: MigrationContext) -> list[RevisionStep]:
            scripts = list(self._scripts.iterate_revisions(to, current or "base"))
            revisions = self._scripts.revision_map
            return [MigrationStep.upgrade_from_script(revisions, each) for each in scripts[::-1]]

        options |= {"version_table": self.version_table, "fn": steps}
        context = MigrationContext.configure(connection, dialect=dialect, opts=options)
        with context.begin_transaction():
            context.run_migrations(op=Operations(context))


@contextmanager
def schema_lock(connection: Connection) -> Iterator[None]:
    """Keeps other processes from changing this database's schema meanwhile."""
    dialect = connection.dialect.name
    if dialect in LOCK_STATEMENTS:
        connection.execute(text(LOCK_STATEMENTS[dialect]))
    try:
        yield
        if dialect == "mysql":  # the next process to get the lock must see the new version
            connection.exec_driver_sql("COMMIT")
    finally:
        if dialect == "mysql":  # MySQL's lock outlives the transaction
            with suppress(DBAPIError):
                connection.execute(text(_MYSQL_UNLOCK))
