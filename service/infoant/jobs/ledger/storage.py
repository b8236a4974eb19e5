"""Opens the ledger's database: an SQLite file, or a cluster's PostgreSQL."""

import sqlite3
from pathlib import Path

from sqlalchemy import create_engine, event, inspect, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from infoant.catalogue.errors import describe
from infoant.core.errors import BadSetting, DatabaseUnusable, InfoantError
from infoant.core.files import make_private_file
from infoant.core.sql.database import POSTGRESQL_OPTIONS, Database
from infoant.core.sql.migrations import Migrations
from infoant.core.sql.sqlite import inode_of, sqlite_engine
from infoant.jobs.ledger.tables import metadata

MIGRATIONS = Migrations(Path(__file__).with_name("migrations"), "ledger_version")

_STALL_SECONDS = 5  # a frozen node may hold up a job this long, by a lock on its row
_CONNECTING = {"connect_timeout": "5", "tcp_user_timeout": "10000", "keepalives_idle": "5"}


def open_ledger(path: Path) -> Database:
    """Opens the ledger's file, and makes or migrates it if need be. Close it before forking.

    It keeps to this one file. In another, the ids of this process's jobs would mean other jobs.
    """
    try:
        if not path.exists():
            for ending in ("-wal", "-shm"):  # a deleted ledger's, which workers may still hold
                path.with_name(path.name + ending).unlink(missing_ok=True)
            make_private_file(path)
    except OSError as error:
        raise InfoantError(f"cannot use the job ledger {path}: {error.strerror}") from None
    engine = sqlite_engine(path, secure_delete=True)
    opened = inode_of(path)

    @event.listens_for(engine, "do_connect")
    def refuse_another_file(*_: object) -> None:
        if inode_of(path) != opened:
            raise sqlite3.OperationalError(f"the job ledger {path} was deleted or replaced")

    return _up_to_date(Database(engine), str(path))


def open_shared_ledger(address: str) -> Database:
    """As `open_ledger`, from INFOANT_LEDGER."""
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = None
    backends = ("postgresql", "postgres")
    if not url or url.get_backend_name() not in backends or "@" in (url.host or ""):
        problem = "is not a URL like postgresql://user:password@host/name"
        raise BadSetting("INFOANT_LEDGER", f"{problem} (in a password, write @ as %40)")
    defaults = POSTGRESQL_OPTIONS | _CONNECTING
    engine = create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args={name: defaults[name] for name in defaults if name not in url.query},
        pool_size=4,
        max_overflow=4,
        pool_timeout=10,
        pool_pre_ping=True,
        pool_use_lifo=True,
        hide_parameters=True,
    )
    database = Database(engine, stall_limit=_STALL_SECONDS, reads_autocommit=True)
    return _up_to_date(database, "in INFOANT_LEDGER")


def _up_to_date(database: Database, place: str) -> Database:
    """Returns the database, migrated. Raises InfoantError if it holds someone else's tables."""
    try:
        with database.read() as connection:
            names = inspect(connection).get_table_names()
            made = MIGRATIONS.version_table in names
            if not made and (taken := metadata.tables.keys() & names):
                problem = f"it already has a table {min(taken)}, which is not infoant's"
                raise DatabaseUnusable(f"{problem}; give the ledger a database of its own")
            version = MIGRATIONS.version(connection) if made else None
        if version != MIGRATIONS.head:
            MIGRATIONS.upgrade(database)
    except (DBAPIError, DatabaseUnusable) as error:
        raise InfoantError(f"cannot use the job ledger {place}: {describe(error)}") from None
    return database
