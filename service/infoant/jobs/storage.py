"""Opens the ledger's database."""

from pathlib import Path

from sqlalchemy import inspect
from sqlalchemy.exc import DBAPIError

from infoant.errors import DatabaseUnusable, InfoantError
from infoant.sql.database import Database
from infoant.sql.migrations import Migrations
from infoant.sql.sqlite import sqlite_engine

MIGRATIONS = Migrations(Path(__file__).with_name("migrations"), "ledger_version")


def open_ledger(path: Path) -> Database:
    """Makes or migrates it if need be. Close it before forking."""
    database = Database(sqlite_engine(path, secure_delete=True))
    try:
        if not path.exists():  # touching an open file would drop this process's locks on it
            path.touch(mode=0o600)
        with database.read() as connection:
            made = inspect(connection).has_table(MIGRATIONS.version_table)
            version = MIGRATIONS.version(connection) if made else None
        if version != MIGRATIONS.head:
            MIGRATIONS.upgrade(database)
    except (DBAPIError, DatabaseUnusable, OSError) as error:
        cause = error.orig if isinstance(error, DBAPIError) else error
        raise InfoantError(f"cannot use the job ledger {path}: {cause}") from None
    return database
